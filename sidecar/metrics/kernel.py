"""The metrics of links and RDMA devices."""

from collections.abc import Iterator

from sidecar.decode.events import NOT_KNOWN
from sidecar.kernel import vendors
from sidecar.kernel.locate import Placement
from sidecar.kernel.rdma import RdmaView
from sidecar.metrics import catalog as m
from sidecar.metrics.families import Family, single, values


def links(placement: Placement) -> Iterator[Family]:
    found = [(device, at.link) for device, at in placement.found.items()]
    yield values(m.LINK_UP, {device: link.up for device, link in found})
    yield values(m.LINK_MTU, {device: link.mtu for device, link in found})
    yield values(m.LINK_CARRIER, {device: link.carrier_changes for device, link in found})
    for name, metric in m.LINK_COUNTERS.items():
        yield values(metric, {device: getattr(link.counters, name) for device, link in found})
    yield values(
        m.LINK_INFO,
        {
            (device, at.link.key[1], "host" if at.namespace is None else "pod"): 1
            for device, at in placement.found.items()
        },
    )


def rdma(view: RdmaView) -> Iterator[Family]:
    yield single(m.RDMA_DEVICES, len(view.devices))
    yield values(m.RDMA_MODE, {view.mode: 1} if view.mode else {})
    ports = {(device.name, port.number): port for device in view.devices for port in device.ports}
    yield values(m.RDMA_UP, {key: port.up for key, port in ports.items()})
    yield values(
        m.RDMA_STATE,
        {
            (*key, *(name or NOT_KNOWN for name in port.state_names)): 1
            for key, port in ports.items()
            if port.state is not None
        },
    )
    yield values(m.RDMA_RATE, {key: port.rate for key, port in ports.items()})
    totals = {key: vendors.traffic(port.counters) for key, port in ports.items()}
    for name, metric in m.RDMA_TRAFFIC.items():
        yield values(metric, {key: found.get(name) for key, found in totals.items()})
    yield values(
        m.RDMA_EVENTS,
        {
            (*key, name): count
            for key, port in ports.items()
            for name, count in vendors.events(port.counters).items()
        },
    )
    yield values(
        m.RDMA_RESOURCES,
        {(d.name, kind): count for d in view.devices for kind, count in d.resources.items()},
    )
    info = {}
    for device in view.devices:
        owner = view.owners.get(device.name)
        for port in device.ports:
            interface = port.interface or (owner and owner.interface)
            joined = (owner and owner.device, interface, port.link_layer)
            place = "pod" if device.in_pod else "host"
            info[device.name, port.number, *(text or NOT_KNOWN for text in joined), place] = 1
    yield values(m.RDMA_INFO, info)
