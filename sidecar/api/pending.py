"""The whole cluster's claims that have no allocation. Only `run --cluster` watches these."""

from typing import NamedTuple

from sidecar.api.client import Client
from sidecar.api.objects import ResourceClaim
from sidecar.api.watch import Mirror


class PendingClaim(NamedTuple):
    device_classes: frozenset[str]
    created: float


def mirror(client: Client) -> Mirror[ResourceClaim, PendingClaim]:
    return Mirror(client, f"{client.resources()}/resourceclaims", None, ResourceClaim, _if_pending)


def _if_pending(claim: ResourceClaim) -> PendingClaim | None:
    created = claim.metadata.creation_timestamp
    if claim.status.allocation or claim.metadata.deletion_timestamp or created is None:
        return None
    classes = frozenset(
        asked.device_class_name
        for request in claim.spec.devices.requests or ()
        for asked in (request, request.exactly, *request.first_available)
        if asked.device_class_name
    )
    return PendingClaim(classes, created.timestamp())
