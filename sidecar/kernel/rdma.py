"""One picture of the node's RDMA devices, joined to their DRA devices."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.devices.model import Identity
from sidecar.kernel import rdma_netlink, rdma_sysfs
from sidecar.kernel.guarded import GuardedFiles
from sidecar.kernel.rdma_model import RdmaDevice
from sidecar.settings.model import Settings

log = logging.getLogger(__name__)


class RdmaView(NamedTuple):
    mode: str | None
    devices: list[RdmaDevice]
    owners: dict[str, Identity]  # by RDMA device name
    away: frozenset[str]  # DRA devices whose RDMA device is nowhere to be seen


class RdmaReader:
    def __init__(self, files: GuardedFiles | None = None) -> None:
        self._files = files or GuardedFiles()
        self._owners: dict[str, str] = {}

    def poll(self, settings: Settings, identities: Sequence[Identity]) -> RdmaView:
        devices = self._files.run(lambda read: rdma_sysfs.read_devices(settings.sysfs, read))
        on_host = {device.name: device for device in devices}
        mode = None
        try:
            # Opening the socket makes the kernel load its RDMA modules, so only ask with cause.
            if devices or self._owners or any(one.rdma_device for one in identities):
                mode, extras = rdma_netlink.read_namespace()
                for extra in extras:
                    if device := on_host.get(extra.name):
                        _merge(device, extra)
            if mode == "exclusive":
                in_pods = rdma_netlink.read_pods(settings.rdma.netns_dir)
                devices += {d.name: d for d in in_pods if d.name not in on_host}.values()
        except OSError as error:
            what = "devices in pods (they need SYS_ADMIN)" if mode else "resource counts"
            log.info("RDMA %s are not reported: %s", what, error)
        owners = self._join(devices, identities)
        named = {one.device for one in identities if one.rdma_device} | set(self._owners.values())
        return RdmaView(
            mode, devices, owners, frozenset(named - {o.device for o in owners.values()})
        )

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


def _merge(device: RdmaDevice, extra: RdmaDevice) -> None:
    device.resources = extra.resources
    interfaces = {port.number: port.interface for port in extra.ports}
    for port in device.ports:
        port.interface = interfaces.get(port.number) or port.interface
