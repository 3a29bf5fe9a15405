"""The shape of a NIC driver's table."""

from enum import Enum

PRIORITIES = range(8)


class Kind(Enum):
    """What it means when a counter rises."""

    PHYSICAL = "physical"  # damaged frames: a cable or a transceiver
    CORRECTED = "corrected"  # FEC mended the damage, as it does on every healthy fast link
    PAUSE = "pause"  # flow control frames, which are normal on a busy lossless fabric
    PAUSE_TIME = "pause_time"
    PAUSE_STORM = "pause_storm"  # the NIC has paused its peer for very long
    DISCARD = "discard"  # whole frames that were dropped, most often for want of a buffer
    PCIE = "pcie"  # the bus between the NIC and the host stalled or had errors
    ALLOWANCE = "allowance"  # the cloud queued or dropped packets beyond the instance's limits


Table = dict[str, Kind]


def table(*rows: tuple[Kind, str]) -> Table:
    """Each row has names with spaces between. `{d}` is rx and tx, and `{p}` is each priority."""
    return {
        name.format(d=direction, p=priority): kind
        for kind, names in rows
        for name in names.split()
        for priority in PRIORITIES
        for direction in ("rx", "tx")
    }
