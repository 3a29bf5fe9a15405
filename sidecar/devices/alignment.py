"""Whether a pod's NICs are near its GPUs.

A device's place comes from its slice. What the slice does not say comes from the kernel, by the
device's PCI address.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from sidecar.devices.model import Device, DeviceKey, ForeignKey, NodePod, members, qualified
from sidecar.settings.model import Settings

_PCIE_ROOT = ("resource.kubernetes.io/pcieRoot",)
# A driver's own name comes first: the standard one may list nearby nodes too.
_NUMA_NODE = ("numaNode", "numa", "resource.kubernetes.io/numaNode")
_PCI_ADDRESS = (
    "resource.kubernetes.io/pciBusID",
    "pcieBusID",  # NVIDIA's, before it took up the standard name
    "pciAddr",  # AMD's
    "parentPciAddr",  # AMD's, for a partition
    "pciAddress",
)
PLACE_ATTRIBUTES = (*_PCIE_ROOT, *_NUMA_NODE, *_PCI_ADDRESS)

# NVIDIA's library pads the domain to eight digits, and the kernel to four.
_ADDRESS = re.compile(r"0{0,4}([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")
_ROOT = re.compile(r"pci[0-9a-f]{4,8}:[0-9a-f]{2}")


class Boundary(StrEnum):
    PCIE_ROOT = "pcie_root"
    NUMA_NODE = "numa_node"


class Topology(Protocol):
    """What the kernel says of a PCI address."""

    @property
    def pcie_root(self) -> str | None: ...

    @property
    def numa_node(self) -> int | None: ...


class Alignment(NamedTuple):
    device: str
    pod: str
    boundary: Boundary
    is_misaligned: bool


_Place = dict[Boundary, set[str | int]]  # a set is empty where nothing tells


def alignments(
    pods: Iterable[NodePod],
    nics: Mapping[DeviceKey, Device],
    gpus: Mapping[ForeignKey, Device],
    settings: Settings,
    topology: Callable[[str], Topology],
) -> Iterator[Alignment]:
    """For each held NIC of a pod with GPUs, and each boundary for which the answer is known."""
    for pod in pods:
        keys = [key for key in pod.other_devices if key[0] in settings.gpu_drivers]
        if not keys or not pod.holdings:
            continue
        places = [_place(gpus.get(key), key[0], _PCI_ADDRESS, topology) for key in keys]
        addresses = (settings.attributes.pci_address, *_PCI_ADDRESS)
        for held in pod.holdings:
            nic = _place(nics.get((held.pool, held.device)), settings.driver, addresses, topology)
            for boundary, own in nic.items():
                theirs = [place[boundary] for place in places]
                if any(own & one for one in theirs):
                    yield Alignment(held.device, pod.name, boundary, False)
                elif own and all(theirs):
                    yield Alignment(held.device, pod.name, boundary, True)


def _place(
    device: Device | None,
    driver: str,
    address_names: Sequence[str],
    topology: Callable[[str], Topology],
) -> _Place:
    attributes = device.attributes if device else {}

    def first(names: Sequence[str], is_valid: Callable[[str | int], object]) -> set[str | int]:
        values = (members(attributes.get(qualified(name, driver))) for name in names)
        return next(filter(None, (set(filter(is_valid, some)) for some in values)), set())

    roots = first(_PCIE_ROOT, lambda value: _ROOT.fullmatch(str(value)))
    nodes = first(_NUMA_NODE, lambda value: type(value) is int and value >= 0)
    if not roots or not nodes:
        named = (str(attributes.get(qualified(name, driver))).lower() for name in address_names)
        if address := next(filter(None, map(_ADDRESS.fullmatch, named)), None):
            found = topology(address[1])
            if not roots and found.pcie_root is not None:
                roots = {found.pcie_root}
            if not nodes and found.numa_node is not None:
                nodes = {found.numa_node}
    return {Boundary.PCIE_ROOT: roots, Boundary.NUMA_NODE: nodes}
