"""Devices and their holders, as plain data."""

from datetime import datetime

from msgspec import Struct

Value = bool | int | str | tuple[bool | int | str, ...]
DeviceKey = tuple[str, str]  # pool and name


def qualified(attribute: str, driver: str) -> str:
    """An attribute without a domain is the driver's."""
    return attribute if "/" in attribute else f"{driver}/{attribute}"


class Device(Struct, frozen=True):
    pool: str
    name: str
    attributes: dict[str, Value]
    tainted: bool = False


class Slice(Struct, frozen=True):
    pool: str
    generation: int
    pool_size: int
    devices: tuple[Device, ...]


class Allocation(Struct, frozen=True):
    pool: str
    device: str
    claim: str
    admin_access: bool = False
    mac: str | None = None  # inside the pod, once the driver has reported it


class NodePod(Struct, frozen=True):
    uid: str
    name: str
    phase: str
    deleting: bool = False
    claims: tuple[str, ...] = ()
    allocations: tuple[Allocation, ...] = ()  # of our driver only
    running_containers: int = 0
    sandbox_ready: datetime | None = None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def holdings(self) -> list[Allocation]:
        return [] if self.finished else [one for one in self.allocations if not one.admin_access]


class Identity(Struct, frozen=True):
    """How to find a DRA device in the kernel."""

    device: str
    interface: str | None = None
    macs: tuple[str, ...] = ()
    pci_address: str | None = None
    rdma_device: str | None = None
