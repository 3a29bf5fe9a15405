"""The whole cluster's claims that have no allocation, and the pods that may wait for them.

Only `run --cluster` watches these.
"""

from typing import NamedTuple

from sidecar.api.client import Client
from sidecar.api.objects import Pod, ResourceClaim
from sidecar.api.pods import claim_names
from sidecar.api.watch import Mirror


class OpenClaim(NamedTuple):
    name: str  # with its namespace
    device_classes: frozenset[str]
    created: float


class UnstartedPod(NamedTuple):
    uid: str
    claims: tuple[str, ...]
    is_gated: bool  # held back from the scheduler, as by a job queue
    since: float


def claims(client: Client) -> Mirror[ResourceClaim, OpenClaim]:
    path = f"{client.resources()}/resourceclaims"
    return Mirror(client, path, None, ResourceClaim, _if_open, is_of_one_node=False)


def pods(client: Client) -> Mirror[Pod, UnstartedPod]:
    selector = "status.phase=Pending"
    return Mirror(client, "/api/v1/pods", selector, Pod, _if_claiming, is_of_one_node=False)


def _if_open(claim: ResourceClaim) -> OpenClaim | None:
    about = claim.metadata
    if claim.status.allocation or about.deletion_timestamp or about.creation_timestamp is None:
        return None
    classes = frozenset(
        asked.device_class_name
        for request in claim.spec.devices.requests or ()
        for asked in (request, request.exactly, *request.first_available)
        if asked.device_class_name
    )
    name = f"{about.namespace}/{about.name}"
    return OpenClaim(name, classes, about.creation_timestamp.timestamp())


def _if_claiming(pod: Pod) -> UnstartedPod | None:
    about = pod.metadata
    names = tuple(f"{about.namespace}/{name}" for name in claim_names(pod))
    if not names or about.deletion_timestamp or about.creation_timestamp is None:
        return None
    is_gated = bool(pod.spec.scheduling_gates)
    return UnstartedPod(about.uid, names, is_gated, about.creation_timestamp.timestamp())
