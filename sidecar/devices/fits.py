"""How many pods of one shape the free devices can take."""

from collections import Counter
from collections.abc import Iterable

from sidecar.devices.model import Device, Value, qualified
from sidecar.settings.model import Profile


def pods_that_fit(profile: Profile, free: Iterable[Device], driver: str) -> int:
    wanted = {qualified(name, driver): value for name, value in profile.attributes.items()}
    fitting = [
        device.attributes
        for device in free
        if all(_same(device.attributes.get(name), value) for name, value in wanted.items())
    ]
    if profile.match is None:
        return len(fitting) // profile.count
    shared = qualified(profile.match, driver)
    groups = Counter(values[shared] for values in fitting if shared in values)
    return sum(size // profile.count for size in groups.values())


def _same(have: Value | None, want: Value) -> bool:
    """In Python, True equals 1; to the scheduler it does not."""
    values = have if isinstance(have, tuple) else (have,)
    return any(type(value) is type(want) and value == want for value in values)
