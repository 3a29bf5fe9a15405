"""One picture of the node's RDMA devices, joined to their DRA devices.

On some GPU servers each read of another port's counters writes to the kernel's log. So the
devices are first listed and joined, and only then are the chosen ones read. A device that is
not read still counts as present.
"""

import logging
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sidecar.devices.model import Identity
from sidecar.kernel import rdma_netlink, rdma_sysfs
from sidecar.kernel.guarded import GuardedFiles, Read
from sidecar.kernel.rdma_model import RdmaDevice
from sidecar.settings.model import Settings

log = logging.getLogger(__name__)


class RdmaView(NamedTuple):
    mode: str | None
    devices: list[RdmaDevice]  # those that were read
    owners: dict[str, Identity]  # by RDMA device name
    on_host: frozenset[str]  # the names of all RDMA devices there, read or not


class RdmaReader:
    def __init__(self, files: GuardedFiles | None = None, with_counters: bool = True) -> None:
        self._files = files or GuardedFiles()
        self._with_counters = with_counters
        self._owners: dict[str, str] = {}
        # The names of the driver's RDMA devices. One stays here while it is on the host, since a
        # slice goes whenever its driver is down. None: there never was a slice.
        self._of_driver: set[str] | None = None
        self._down: set[str] = set()  # the folders of ports that were last seen down

    def poll(self, settings: Settings, identities: Sequence[Identity] | None) -> RdmaView:
        """`identities` is None when there is no slice to go by."""
        published = identities or ()
        on_host = rdma_sysfs.list_devices(settings.sysfs)
        mode = None
        # Opening the socket makes the kernel load its RDMA modules, so only ask with cause.
        if on_host or self._owners or any(one.rdma_device for one in published):
            mode = _add_from_netlink(settings, on_host)
        owners = self._join(on_host, published)
        if identities is not None:
            earlier = {device.name for device in on_host} & (self._of_driver or set())
            by_name = {one.rdma_device for one in identities if one.rdma_device}
            self._of_driver = earlier | by_name | set(self._owners)

        devices = [device for device in on_host if self._is_wanted(settings, device.name)]
        self._files.run(partial(self._read_ports, settings.sysfs, devices))
        if mode == "exclusive":
            # A device in a pod shows no PCI address. So while a published device is not found,
            # and has no RDMA name to go by, any device in a pod could be it.
            placed = set(self._owners.values())
            in_doubt = any(not one.rdma_device and one.device not in placed for one in published)
            wanted = partial(self._is_wanted, settings, in_doubt=in_doubt)
            in_pods = _read_pods(settings, on_host, wanted)
            owners |= self._join(in_pods, published)
            devices += [device for device in in_pods if wanted(device.name)]
        return RdmaView(mode, devices, owners, frozenset(device.name for device in on_host))

    def _is_wanted(self, settings: Settings, name: str, in_doubt: bool = False) -> bool:
        if _is_excluded(settings, name):
            return False
        if settings.rdma.all_devices or self._of_driver is None or in_doubt:
            return True
        return name in self._of_driver

    def _read_ports(self, sysfs: str, devices: list[RdmaDevice], read: Read) -> None:
        down = set()
        for device in devices:
            device.firmware = rdma_sysfs.read_firmware(sysfs, device, read)
            for port in device.ports:
                folder = rdma_sysfs.port_folder(sysfs, device, port)
                port.state = rdma_sysfs.read_state(folder, "state", read)
                port.physical_state = rdma_sysfs.read_state(folder, "phys_state", read)
                if port.up is False:
                    down.add(folder)
                elif port.up and folder in self._down:
                    # Its files may have failed only because it was down.
                    self._down.remove(folder)
                    self._files.try_again(folder)
                port.rate = rdma_sysfs.read_rate(folder, read)
                port.link_layer = rdma_sysfs.read_link_layer(folder, read)
                if self._with_counters:
                    port.counters = rdma_sysfs.read_counters(folder, read)
        self._down = down

    def _join(
        self, devices: list[RdmaDevice], identities: Sequence[Identity]
    ) -> dict[str, Identity]:
        """Remembered, since a soft-RoCE device no longer names an interface that is in a pod."""
        by_device = {one.device: one for one in identities}
        by_rdma = {one.rdma_device: one for one in identities if one.rdma_device}
        by_pci = {one.pci_address: one for one in identities if one.pci_address}
        by_interface = {one.interface: one for one in identities if one.interface}
        owners = {}
        for device in devices:
            interfaces = [] if device.in_pod else [port.interface or "" for port in device.ports]
            owner = (
                by_rdma.get(device.name)
                or by_pci.get(device.pci_address or "")
                or by_device.get(self._owners.get(device.name, ""))
                or next((by_interface[name] for name in interfaces if name in by_interface), None)
            )
            if owner:
                owners[device.name] = owner
        self._owners = {name: owner for name, owner in self._owners.items() if owner in by_device}
        self._owners |= {name: owner.device for name, owner in owners.items()}
        return owners


def _is_excluded(settings: Settings, name: str) -> bool:
    pattern = settings.rdma.exclude
    return pattern is not None and re.fullmatch(pattern, name) is not None


def _add_from_netlink(settings: Settings, on_host: list[RdmaDevice]) -> str | None:
    """Gives the namespace mode. It reads no counter, and the join needs each port's interface."""
    try:
        mode, extras = rdma_netlink.read_namespace(lambda name: not _is_excluded(settings, name))
    except OSError as error:
        log.info("RDMA resource counts are not reported: %s", error)
        return None
    by_name = {device.name: device for device in on_host}
    for extra in extras:
        if device := by_name.get(extra.name):
            _merge(device, extra)
    return mode


def _read_pods(
    settings: Settings, on_host: list[RdmaDevice], wanted: rdma_netlink.Wanted
) -> list[RdmaDevice]:
    host_names = {device.name for device in on_host}
    try:
        # The host's own namespace may be in the folder too.
        found = rdma_netlink.read_pods(
            settings.rdma.netns_dir, lambda name: name not in host_names and wanted(name)
        )
    except OSError as error:
        log.info("RDMA devices in pods (they need SYS_ADMIN) are not reported: %s", error)
        return []
    return list({one.name: one for one in found if one.name not in host_names}.values())


def _merge(device: RdmaDevice, extra: RdmaDevice) -> None:
    device.resources = extra.resources
    interfaces = {port.number: port.interface for port in extra.ports}
    for port in device.ports:
        port.interface = interfaces.get(port.number) or port.interface
