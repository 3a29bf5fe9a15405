"""RDMA devices as plain data. `vendors` says what their counters mean."""

from msgspec import Struct

# By their numbers in the kernel's enums ib_port_state and ib_port_phys_state.
STATES = {1: "Down", 2: "Init", 3: "Armed", 4: "Active", 5: "ActiveDefer"}
PHYSICAL_STATES = {
    1: "Sleep",
    2: "Polling",
    3: "Disabled",
    4: "PortConfigurationTraining",
    5: "LinkUp",
    6: "LinkErrorRecovery",
    7: "PhyTest",
}
_ACTIVE = 4


class Port(Struct):
    number: str
    state: int | None = None
    physical_state: int | None = None
    rate: float | None = None  # bytes a second
    link_layer: str | None = None
    interface: str | None = None
    counters: dict[str, int | None] = {}  # None: there, but it could not be read

    @property
    def up(self) -> bool | None:
        return None if self.state is None else self.state == _ACTIVE

    @property
    def state_names(self) -> tuple[str | None, str | None]:
        return STATES.get(self.state or 0), PHYSICAL_STATES.get(self.physical_state or 0)


class RdmaDevice(Struct):
    name: str
    ports: list[Port]
    pci_address: str | None = None
    resources: dict[str, int] = {}
    in_pod: bool = False
    firmware: str | None = None
