"""This node's ResourceSlices of one driver."""

import sys

from sidecar.api.client import Client
from sidecar.api.objects import ResourceSlice, SliceDevice
from sidecar.api.watch import Mirror
from sidecar.devices.model import Device, Slice, qualified


def mirror(client: Client, node: str, driver: str) -> Mirror[ResourceSlice, Slice]:
    selector = f"spec.nodeName={node},spec.driver={driver}"
    return Mirror(client, f"{client.resources()}/resourceslices", selector, ResourceSlice, convert)


def convert(published: ResourceSlice) -> Slice:
    spec = published.spec
    devices = tuple(_device(device, spec.pool.name, spec.driver) for device in spec.devices or ())
    return Slice(spec.pool.name, spec.pool.generation, spec.pool.resource_slice_count, devices)


def _device(device: SliceDevice, pool: str, driver: str) -> Device:
    fields = device.basic or device
    attributes = {
        sys.intern(qualified(name, driver)): value
        for name, typed in (fields.attributes or {}).items()
        for value in typed.values()
    }
    tainted = any(taint.effect in ("NoSchedule", "NoExecute") for taint in fields.taints or ())
    return Device(pool, device.name, attributes, tainted)
