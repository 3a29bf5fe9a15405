"""The shape of a vendor's table."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    """What it means when an event counter rises."""

    PHYSICAL = "physical"  # damaged signals or packets: a cable or a transceiver
    LINK_DOWN = "link_down"  # the link fell, or had to train again
    TRANSPORT = "transport"  # packets were lost, or a peer did not answer
    RETRANSMIT = "retransmit"  # routine resending: only its share of the traffic tells of a fault
    CONGESTION = "congestion"  # normal on a healthy, busy fabric
    WORKLOAD = "workload"  # a program's doing: no buffer posted, a bad key, a job that ended
    UNKNOWN = "unknown"  # only its name suggests trouble


class Event(NamedTuple):
    kind: Kind
    bits: int | None = None  # only for a narrow counter that stops when it is full

    @property
    def full_at(self) -> int | None:
        return None if self.bits is None else (1 << self.bits) - 1


class Total(NamedTuple):
    """Counters whose sum, times the unit, is a number of bytes or packets."""

    parts: tuple[str, ...]
    unit: int


class Table(NamedTuple):
    driver: str
    traffic: Mapping[str, Total]  # by the total's name in the metrics
    events: Mapping[str, Event]
    left_out: frozenset[str] = frozenset()  # named like errors, but not worth a series


def total(*parts: str, unit: int = 1) -> Total:
    return Total(parts, unit)


PHYSICAL = Event(Kind.PHYSICAL)
TRANSPORT = Event(Kind.TRANSPORT)
RETRANSMIT = Event(Kind.RETRANSMIT)
CONGESTION = Event(Kind.CONGESTION)
WORKLOAD = Event(Kind.WORKLOAD)
UNKNOWN = Event(Kind.UNKNOWN)
