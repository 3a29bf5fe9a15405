"""This node's ResourceSlices of one driver."""

import sys
from collections.abc import Iterable

from sidecar.api.client import Client
from sidecar.api.objects import Consumption, CounterSet, ResourceSlice, SliceDevice
from sidecar.api.quantity import billionths
from sidecar.api.watch import Mirror
from sidecar.devices.model import Amounts, Device, Slice, qualified


def mirror(client: Client, node: str, driver: str) -> Mirror[ResourceSlice, Slice]:
    selector = f"spec.nodeName={node},spec.driver={driver}"
    return Mirror(client, f"{client.resources()}/resourceslices", selector, ResourceSlice, convert)


def convert(published: ResourceSlice) -> Slice:
    spec = published.spec
    devices = tuple(_device(device, spec.pool.name, spec.driver) for device in spec.devices or ())
    pool = spec.pool
    counters = _amounts(spec.shared_counters or ())
    return Slice(pool.name, pool.generation, pool.resource_slice_count, devices, counters)


def _device(device: SliceDevice, pool: str, driver: str) -> Device:
    fields = device.basic or device
    attributes = {
        sys.intern(qualified(name, driver)): value
        for name, typed in (fields.attributes or {}).items()
        for value in typed.values()
    }
    tainted = any(taint.effect in ("NoSchedule", "NoExecute") for taint in fields.taints or ())
    consumes = _amounts(fields.consumes_counters or ())
    is_shareable = bool(fields.allow_multiple_allocations)
    return Device(pool, device.name, attributes, tainted, consumes, is_shareable)


def _amounts(sets: Iterable[CounterSet | Consumption]) -> Amounts:
    return {
        (sys.intern(one.name), sys.intern(name)): billionths(amount.value)
        for one in sets
        for name, amount in (one.counters or {}).items()
    }
