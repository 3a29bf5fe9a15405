"""`devices.json`, version 1: the ledger of devices, as it is saved.

A change to these classes needs a new version, and an upgrade from this one.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

import msgspec

from sidecar.formats import Saved, recast
from sidecar.health import past

FILE = "devices.json"


class Identity(Saved):
    device: str
    interface: str | None
    macs: list[str]
    pci_address: str | None
    rdma_device: str | None


class Topology(Saved):
    pcie_root: str | None
    numa_node: int | None


class PcieLink(Saved):
    speed: float
    width: int


class Rise(Saved):
    at: datetime
    amount: int


class Port(Saved):
    read_at: datetime
    medium: str
    has_been_up: bool
    best_speed: float | None
    counts: dict[str, int]
    rises: dict[str, list[Rise]]


class Symptom(Saved):
    since: datetime
    counts_from: datetime
    cause: str


class Device(Saved):
    identity: Identity
    is_drivers: bool
    model: str | None
    is_removable: bool
    topology: Topology
    driver: str | None
    firmware: str | None
    rdma_device: str | None
    has_link: bool
    has_rdma: bool
    best_pcie: PcieLink | None
    ports: dict[str, Port]
    whereabouts: str
    moved_at: datetime | None
    held_at: datetime | None
    listed_at: datetime | None
    symptoms: dict[str, Symptom]


class Devices(Saved):
    version: Literal[1]
    owner: str  # the node and the driver: a disk image may carry this file to another machine
    devices: dict[str, Device]


def encode(pasts: Mapping[str, past.Past], owner: str) -> bytes:
    return msgspec.json.encode(Devices(1, owner, recast(pasts, dict[str, Device])))


def decode(data: bytes, owner: str) -> dict[str, past.Past]:
    """Raises ValueError, with the cause, if it is damaged or from a later release."""
    try:
        saved = msgspec.json.decode(data, type=Devices)
        return recast(saved.devices, dict[str, past.Past]) if saved.owner == owner else {}
    except msgspec.DecodeError as error:
        raise ValueError(f"it is not in the form of version 1: {error}") from None
