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
# A counter that is still 0 is exported only while its link has fewer series than this. That keeps
# a node with 8 cards under 1,500 series.
USUAL_COUNTERS = 20
MAX_COUNTERS = 64  # for each link, even if more have risen
_PRIORITY = re.compile(r"\d(?!us)")  # `1us` is a unit
_IDLE_ORDER = {
    name: (bool(_PRIORITY.search(name)), kind is Kind.DISCARD, name) for name, kind in KINDS.items()
}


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
    if len(counters) <= USUAL_COUNTERS:
        return counters
    needed = [name for name, value in counters.items() if value or is_physical_error(name)]
    needed.sort(key=lambda name: not is_physical_error(name))
    idle = sorted(counters.keys() - set(needed), key=_IDLE_ORDER.__getitem__)
    kept = needed[:MAX_COUNTERS] + idle[: max(0, USUAL_COUNTERS - len(needed))]
    return {name: counters[name] for name in kept}
