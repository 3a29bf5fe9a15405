"""What is left of the counters that partitionable devices share.

A slice defines sets of counters, and a device names what it consumes of them. The scheduler
allocates a device only if that is left. In Kubernetes 1.34 a set belongs to the device's own slice.
Later versions keep a pool's sets in slices of their own. Both are read here.
"""

from collections.abc import Container, Sequence

from msgspec import Struct

from sidecar.devices.model import CounterName, Device, DeviceKey, Slice


class Counters(Struct, frozen=True):
    """A counter is known by its place in `left`."""

    left: list[int] = []
    needs: dict[DeviceKey, dict[int, int]] = {}
    # Pools whose counters do not add up. What the scheduler makes of one depends on its version.
    unsure_pools: set[str] = set()

    def needed_by(self, device: Device) -> dict[int, int]:
        return self.needs.get(device.key, {})

    def allow(self, device: Device) -> bool:
        return all(amount <= self.left[at] for at, amount in self.needed_by(device).items())


def account(
    slices: Sequence[Slice], taken: Container[DeviceKey], incomplete: Container[str]
) -> Counters:
    """`slices` are those of each pool's highest generation."""
    counters = Counters()
    pools: dict[str, list[Slice]] = {}
    for one in slices:
        pools.setdefault(one.pool, []).append(one)
    for pool, parts in pools.items():
        if not any(device.consumes for one in parts for device in one.devices):
            continue
        # A slice that we do not see may hold counters, or devices that have consumed them.
        if pool in incomplete or not _add_pool(counters, parts, taken):
            counters.unsure_pools.add(pool)
    return counters


def _add_pool(counters: Counters, slices: Sequence[Slice], taken: Container[DeviceKey]) -> bool:
    """False if a counter is missing, ambiguous, unreadable or overdrawn."""
    left = counters.left
    first = len(left)
    in_slices: list[dict[CounterName, int]] = []
    in_pool: dict[CounterName, list[int]] = {}
    for one in slices:
        in_slices.append({})
        for name, amount in one.counters.items():
            if amount is None:
                return False
            in_slices[-1][name] = len(left)
            in_pool.setdefault(name, []).append(len(left))
            left.append(amount)
    for one, own in zip(slices, in_slices, strict=True):
        for device in one.devices:
            needs = {}
            for name, amount in device.consumes.items():
                places = [own[name]] if name in own else in_pool.get(name, [])
                if amount is None or len(places) != 1:
                    return False
                needs[places[0]] = amount
            counters.needs[device.key] = needs
            if device.key in taken:
                for at, amount in needs.items():
                    left[at] -= amount
    return all(amount >= 0 for amount in left[first:])
