"""What the scheduler could still hand out, given the slices and the devices that are taken."""

from collections.abc import Iterable, Sequence, Set

from msgspec import Struct

from sidecar.devices.counters import account
from sidecar.devices.fits import available, pods_that_fit
from sidecar.devices.model import Device, DeviceKey, Slice, qualified
from sidecar.settings.model import Settings

FeatureCounts = dict[tuple[str, bool | None], int]  # None: the device's attributes were never seen


class Supply(Struct, frozen=True):
    """A figure that cannot be known is left out."""

    free: FeatureCounts = {}
    fits: dict[str, int] = {}


def supply(
    slices: Sequence[Slice], incomplete: Set[str], taken: Set[DeviceKey], settings: Settings
) -> Supply:
    """`slices` are those of each pool's highest generation."""
    published = {device.key: device for one in slices for device in one.devices}
    counters = account(slices, taken, incomplete)
    found = Supply()
    free = (device for key, device in published.items() if key not in taken)
    for feature, devices in by_feature(free, settings).items():
        if (number := available(devices, counters)) is not None:
            found.free[feature] = number
    # A pool with counters may be whole to the scheduler, which sees slices of no single node too.
    skipped = incomplete - counters.unsure_pools
    offered = [
        device
        for key, device in published.items()
        if device.pool not in skipped and (device.is_shareable or key not in taken)
    ]
    for name, profile in settings.profiles.items():
        if (number := pods_that_fit(profile, offered, settings.driver, counters)) is not None:
            found.fits[name] = number
    return found


def by_feature(
    devices: Iterable[Device], settings: Settings
) -> dict[tuple[str, bool | None], list[Device]]:
    """For each feature, the devices with it and those without."""
    listed = list(devices)
    found: dict[tuple[str, bool | None], list[Device]] = {}
    for feature, attribute in settings.features.items():
        name = qualified(attribute, settings.driver)
        found[feature, True] = []
        found[feature, False] = []
        for device in listed:
            found[feature, device.attributes.get(name) in (True, "true")].append(device)
    return found
