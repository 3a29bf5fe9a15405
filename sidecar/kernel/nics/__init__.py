"""Which of a NIC's ethtool counters are exported, and what each means.

Each driver has a table, checked against drivers/net/ethernet in Linux 7.3-rc7. To add one, write
its file and name it in `TABLES`.

A counter is known by its whole name, whichever driver shows it. So tables that share a name must
agree on it, and no text that a driver or its firmware made up becomes a label.
"""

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
MAX_COUNTERS = 64  # for each link


def is_physical_error(counter: str) -> bool:
    """Whether it counts damage that was not mended. One frame can raise several such counters."""
    return KINDS.get(counter) is Kind.PHYSICAL


def choose(names: Sequence[str]) -> dict[str, int]:
    """The position of each counter worth a series. The cap cuts the physical errors last."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in KINDS:
            positions.setdefault(name, position)
    known = sorted(positions, key=lambda name: not is_physical_error(name))
    return {name: positions[name] for name in known[:MAX_COUNTERS]}
