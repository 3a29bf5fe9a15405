"""What is remembered of a device, since the kernel shows only its present."""

from datetime import datetime

from msgspec import Struct

from sidecar.devices.model import Identity
from sidecar.health.model import Ailment, PcieLink, Topology


class Rise(Struct, gc=False):
    at: datetime
    amount: int


class PortPast(Struct):
    read_at: datetime
    medium: str
    has_been_up: bool = False
    best_speed: float | None = None
    counts: dict[str, int] = {}  # as last read
    rises: dict[str, list[Rise]] = {}  # by counter, within the window; the oldest first


class Symptom(Struct, frozen=True):
    since: datetime
    counts_from: datetime  # until then it may be a pod's start or end, and is no problem yet
    cause: str


class Past(Struct):
    identity: Identity
    is_drivers: bool  # False for an RDMA device that no slice names
    model: str | None = None  # None if it was never seen on the PCI bus
    is_removable: bool = False
    topology: Topology = Topology()
    driver: str | None = None
    firmware: str | None = None
    rdma_device: str | None = None
    has_link: bool = False
    has_rdma: bool = False
    best_pcie: PcieLink | None = None
    ports: dict[str, PortPast] = {}
    whereabouts: str = ""  # who holds it and where its link is; only compared with the next
    moved_at: datetime | None = None
    held_at: datetime | None = None  # when a pod last held it; None once it is back on the host
    listed_at: datetime | None = None  # when a slice or a claim last named it
    symptoms: dict[Ailment, Symptom] = {}
