"""RDMA devices as plain data. `vendors` says what their counters mean."""

from msgspec import Struct


class Port(Struct):
    number: str
    up: bool | None = None
    rate: float | None = None  # bytes a second
    link_layer: str | None = None
    interface: str | None = None
    counters: dict[str, int | None] = {}  # None: there, but it could not be read


class RdmaDevice(Struct):
    name: str
    ports: list[Port]
    pci_address: str | None = None
    resources: dict[str, int] = {}
    in_pod: bool = False
