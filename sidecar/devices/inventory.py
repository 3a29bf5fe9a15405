"""Join this node's slices and pods into what is published, held and free."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from sidecar.devices.model import Allocation, Device, DeviceKey, Identity, NodePod, Slice, qualified
from sidecar.devices.supply import FeatureCounts, Supply, by_feature, supply
from sidecar.settings.model import Settings

_PCI_NAME = re.compile(r"(?:pci-)?([0-9a-f]{4})-([0-9a-f]{2})-([0-9a-f]{2})-([0-7])")


class Usage(Struct, frozen=True):
    """What needs the pods as well as the slices. A figure that is not known is left out."""

    allocated: FeatureCounts
    supply: Supply


class View(Struct, frozen=True):
    slices: int
    published: FeatureCounts
    unschedulable: dict[str, int]
    usage: Usage | None


class Inventory:
    def __init__(self) -> None:
        self.view: View | None = None
        # These outlive an API outage, so that links keep their labels. None: no slice to go by.
        self.identities: tuple[Identity, ...] | None = None
        # A device in a pod loses attributes, or leaves its slice altogether.
        self._known: dict[DeviceKey, Device] = {}
        self._held: dict[DeviceKey, str | None] = {}
        # By name, from the ledger of devices, which reaches back before this process.
        self.remembered: Mapping[str, Identity] = {}
        self._supply = Supply()
        self._supply_inputs: Sequence[object] = ()
        self._supply_taken: set[DeviceKey] = set()

    @property
    def known(self) -> Mapping[DeviceKey, Device]:
        """The published devices, and those that are held, as they last were."""
        return self._known

    def update(
        self,
        slices: Sequence[Slice] | None,
        pods: Sequence[NodePod] | None,
        settings: Settings,
        lingering: Sequence[Allocation] | None = (),
    ) -> None:
        """None stands for a source that is down. `lingering` is allocated, though to no pod."""
        if slices is None:
            self.view = None
            return
        current = newest(slices)
        incomplete = _incomplete_pools(current)
        published = {device.key: device for one in current for device in one.devices}
        if pods is not None:
            self._held = {(one.pool, one.device): one.mac for pod in pods for one in pod.holdings}
        self._remember(published)
        keys = sorted(self._known.keys() | self._held.keys())
        self.identities = tuple(self._identity(key, settings) for key in keys)
        if not current and not keys:
            self.identities = None
        unschedulable = {
            "tainted": sum(device.tainted for device in published.values()),
            "incomplete_pool": sum(pool in incomplete for pool, _ in published),
        }
        usage = None
        if pods is not None and lingering is not None:
            kept = {(one.pool, one.device) for one in lingering} & published.keys()
            taken = self._held.keys() | kept
            allocated = _count([self._known.get(key) for key in taken], settings)
            usage = Usage(allocated, self._supply_of(current, incomplete, taken, settings))
        self.view = View(
            len(current), _count(list(published.values()), settings), unschedulable, usage
        )

    def _supply_of(
        self, slices: list[Slice], incomplete: set[str], taken: set[DeviceKey], settings: Settings
    ) -> Supply:
        """Most updates are of a pod's status, and change none of this."""
        # Not by equality, to which an attribute of 1 and one of True are the same.
        inputs = [settings, *slices]
        is_same = list(map(id, inputs)) == list(map(id, self._supply_inputs))
        if not is_same or taken != self._supply_taken:
            self._supply = supply(slices, incomplete, taken, settings)
            self._supply_inputs = inputs
            self._supply_taken = taken
        return self._supply

    def _remember(self, published: dict[DeviceKey, Device]) -> None:
        known = {key: self._known[key] for key in self._held if key in self._known}
        for key, device in published.items():
            if (old := known.get(key)) and old.attributes != device.attributes:
                device = structs.replace(device, attributes=device.attributes | old.attributes)
            known[key] = device
        self._known = known

    def _identity(self, key: DeviceKey, settings: Settings) -> Identity:
        name = key[1]
        claimed_mac = self._held.get(key)
        earlier = self.remembered.get(name) if key in self._held else None
        if key not in self._known and earlier is None:
            return _by_convention(name, claimed_mac)
        attributes = self._known[key].attributes if key in self._known else {}
        earlier = earlier or Identity(name)

        def text(attribute: str) -> str | None:
            value = attributes.get(qualified(attribute, settings.driver))
            return value if value and isinstance(value, str) else None

        names = settings.attributes
        macs = tuple(mac.lower() for mac in (text(names.mac), claimed_mac) if mac)
        return Identity(
            name,
            text(names.interface) or earlier.interface,
            macs or earlier.macs,
            text(names.pci_address) or earlier.pci_address,
            text(names.rdma_device) or earlier.rdma_device,
        )


def _by_convention(device: str, mac: str | None) -> Identity:
    """A held device that no slice has shown us. Drivers name one after its address or its link."""
    macs = (mac.lower(),) if mac else ()
    if pci := _PCI_NAME.fullmatch(device):
        return Identity(device, None, macs, "{}:{}:{}.{}".format(*pci.groups()))
    return Identity(device, device, macs)


def newest(slices: Sequence[Slice]) -> list[Slice]:
    """The slices of each pool's highest generation."""
    highest: dict[tuple[str, str], int] = {}
    for one in slices:
        pool = (one.driver, one.pool)
        highest[pool] = max(one.generation, highest.get(pool, one.generation))
    return [one for one in slices if one.generation == highest[one.driver, one.pool]]


def _incomplete_pools(current: Sequence[Slice]) -> set[str]:
    seen = Counter(one.pool for one in current)
    return {one.pool for one in current if seen[one.pool] < one.pool_size}


def _count(devices: Sequence[Device | None], settings: Settings) -> FeatureCounts:
    known = [device for device in devices if device]
    counts = {feature: len(some) for feature, some in by_feature(known, settings).items()}
    if unseen := len(devices) - len(known):
        counts |= {(feature, None): unseen for feature in settings.features}
    return counts
