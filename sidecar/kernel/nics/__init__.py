"""Which of a NIC's ethtool counters are exported, and what each means.

Each driver has a table, checked against drivers/net/ethernet in Linux 7.3-rc7. To add one, write
its file and name it in `TABLES`.

A counter is known by its whole name, whichever driver shows it. So tables that share a name must
agree on it, and no text that a driver or its firmware made up becomes a label.
"""

import re
from collections.abc import Sequence

from sidecar.kernel.nics import (
    bnxt_en,
    ena,
    gve,
    hns3,
    i40e,
    iavf,
    ice,
    idpf,
    intel,
    ionic,
    mana,
    mlx4,
    mlx5,
)
from sidecar.kernel.nics.table import Kind

TABLES = (
    bnxt_en.TABLE,
    ena.TABLE,
    gve.TABLE,
    hns3.TABLE,
    i40e.TABLE,
    iavf.TABLE,
    ice.TABLE,
    idpf.TABLE,
    intel.TABLE,
    ionic.TABLE,
    mana.TABLE,
    mlx4.TABLE,
    mlx5.TABLE,
)
KINDS = {name: kind for table in TABLES for name, kind in table.items()}
_OF_ONE_PRIORITY = {name for name in KINDS if re.search(r"\d(?!us)", name)}  # `1us` is a unit
MAX_COUNTERS = 40  # for each link; a node with 8 cards then stays under 1,500 series


def is_physical_error(counter: str) -> bool:
    """Whether it counts damage that was not mended. One frame can raise several such counters."""
    return KINDS.get(counter) is Kind.PHYSICAL


def positions(names: Sequence[str]) -> dict[str, int]:
    """Where each known counter is among a driver's names."""
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in KINDS:
            found.setdefault(name, position)
    return found


def capped(counters: dict[str, int]) -> dict[str, int]:
    """Those that are worth a series. The first to go are of priorities that are not in use."""
    if len(counters) <= MAX_COUNTERS:
        return counters

    def rank(name: str) -> tuple[bool, bool, bool]:
        return not is_physical_error(name), counters[name] == 0, name in _OF_ONE_PRIORITY

    return {name: counters[name] for name in sorted(counters, key=rank)[:MAX_COUNTERS]}
