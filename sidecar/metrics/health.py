"""The metrics of the ledger of devices. Their problems come with the judge's verdict."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from sidecar.decode.events import NOT_KNOWN
from sidecar.health.checkup import Checkup
from sidecar.health.model import Ailment
from sidecar.metrics import catalog as m
from sidecar.metrics.families import Family, single, values


def devices(checkups: Sequence[Checkup]) -> Iterator[Family]:
    yield values(m.DEVICE_INFO, {_info(one): 1 for one in checkups})
    yield single(m.EXPECTED, sum(one.is_drivers for one in checkups))
    links = {}
    for one in checkups:
        if one.pci:
            links[one.device, "current"] = one.pci.link
            links[one.device, "max"] = one.pci.best_link
    yield values(m.PCIE_LANES, {key: link.width for key, link in links.items() if link})
    yield values(m.PCIE_SPEED, {key: link.speed * 1e9 for key, link in links.items() if link})


def missing(checkups: Sequence[Checkup], held: Collection[str], now: datetime) -> Family:
    """Only a device that a pod has released is given time here."""
    symptoms = ((one, one.symptoms.get(Ailment.MISSING)) for one in checkups)
    count = sum(
        not one.is_due_back or now >= symptom.counts_from
        for one, symptom in symptoms
        if symptom and one.device not in held
    )
    return single(m.MISSING, count)


def _info(one: Checkup) -> tuple[str, ...]:
    numa_node = None if one.topology.numa_node is None else str(one.topology.numa_node)
    place = (one.pci_address, numa_node, one.topology.pcie_root)
    known = (*place, one.driver, one.firmware, one.rdma_device)
    return (one.device, *(text or NOT_KNOWN for text in known))
