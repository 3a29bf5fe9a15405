"""This node's ResourceSlices: our driver's, and of the GPU drivers' only where each device is."""

import logging
import sys
from collections.abc import Collection, Iterable
from functools import partial

import msgspec
from msgspec import structs

from sidecar.api.client import Client
from sidecar.api.objects import (
    Consumption,
    CounterSet,
    ResourceSlice,
    SliceDevice,
    SliceDriver,
    SliceSpec,
)
from sidecar.api.quantity import billionths
from sidecar.api.watch import Mirror
from sidecar.devices.alignment import PLACE_ATTRIBUTES
from sidecar.devices.model import Amounts, Device, Slice, qualified

log = logging.getLogger(__name__)


def mirror(
    client: Client, node: str, driver: str, gpu_drivers: Collection[str] = ()
) -> Mirror[ResourceSlice, Slice]:
    # A selector cannot name several drivers, and one watch costs the server less than one for each.
    selector = f"spec.nodeName={node}" + ("" if gpu_drivers else f",spec.driver={driver}")
    path = f"{client.resources()}/resourceslices"
    return Mirror(client, path, selector, ResourceSlice, partial(keep, driver, gpu_drivers))


def keep(driver: str, gpu_drivers: Collection[str], published: ResourceSlice) -> Slice | None:
    owner = msgspec.json.decode(published.spec, type=SliceDriver).driver
    if owner == driver:
        return convert(published)
    if owner not in gpu_drivers:
        return None
    try:
        return _places_only(convert(published))
    except msgspec.ValidationError as error:
        log.warning("skipping the slice %s of %s: %s", published.metadata.name, owner, error)
        return None


def convert(published: ResourceSlice) -> Slice:
    spec = msgspec.json.decode(published.spec, type=SliceSpec)
    pool = spec.pool
    devices = tuple(_device(device, pool.name, spec.driver) for device in spec.devices or ())
    counters = _amounts(spec.shared_counters or ())
    size = pool.resource_slice_count
    return Slice(spec.driver, pool.name, pool.generation, size, devices, counters)


def _places_only(whole: Slice) -> Slice:
    names = {qualified(name, whole.driver) for name in PLACE_ATTRIBUTES}
    devices = tuple(
        Device(one.pool, one.name, {k: v for k, v in one.attributes.items() if k in names})
        for one in whole.devices
    )
    return structs.replace(whole, devices=devices, counters={})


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
