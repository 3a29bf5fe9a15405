"""The problems that the operator has accepted."""

from fnmatch import fnmatchcase

from sidecar.health.model import Ailment
from sidecar.health.past import Past
from sidecar.settings.model import Accepted, Settings


def of_this_node(settings: Settings) -> list[Accepted]:
    node = settings.node_name or ""
    return [one for one in settings.health.accepted if fnmatchcase(node, one.node)]


def fits(entry: Accepted, *names: str | None) -> bool:
    return any(fnmatchcase(name, entry.device) for name in filter(None, names))


def accepted_for(past: Past, settings: Settings) -> set[Ailment]:
    names = (past.identity.device, past.identity.pci_address, past.rdma_device)
    return {Ailment(one.problem) for one in of_this_node(settings) if fits(one, *names)}
