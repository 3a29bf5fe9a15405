"""This node's pods that have claims. Claims cannot be selected by node, so each is fetched."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.api.client import ApiError, Client
from sidecar.api.objects import Pod, ResourceClaim
from sidecar.api.watch import Mirror
from sidecar.devices.model import Allocation, NodePod

_RETRY_SECONDS = 5.0


def mirror(client: Client, node: str) -> Mirror[Pod, Pod]:
    return Mirror(client, "/api/v1/pods", f"spec.nodeName={node}", Pod, _if_claiming)


def _if_claiming(pod: Pod) -> Pod | None:
    has_claims = pod.spec.resource_claims or _claim_names(pod)
    return pod if has_claims else None


def _claim_names(pod: Pod) -> list[str]:
    """A claim made from a template is named only in the status."""
    status = pod.status
    named = (
        *pod.spec.resource_claims,
        *status.resource_claim_statuses,
        status.extended_resource_claim_status,
    )
    return list(dict.fromkeys(n.resource_claim_name for n in named if n.resource_claim_name))


class _Fetched(NamedTuple):
    allocations: tuple[Allocation, ...] | None  # None: absent, or not allocated
    while_pending: bool
    at: float


class Claims:
    """An allocation cannot change while a pod holds it, so it is kept as long as the pod."""

    def __init__(self, driver: str) -> None:
        self._driver = driver
        self._fetched: dict[tuple[str, str], _Fetched] = {}

    def resolve(self, client: Client, pods: Sequence[Pod]) -> list[NodePod]:
        uids = {pod.metadata.uid for pod in pods}
        self._fetched = {key: kept for key, kept in self._fetched.items() if key[0] in uids}
        return [self._node_pod(client, pod) for pod in pods]

    def _node_pod(self, client: Client, pod: Pod) -> NodePod:
        metadata, status, names = pod.metadata, pod.status, _claim_names(pod)
        containers = (*status.container_statuses, *status.init_container_statuses)
        return NodePod(
            metadata.uid,
            f"{metadata.namespace}/{metadata.name}",
            status.phase,
            metadata.deletion_timestamp is not None,
            tuple(f"{metadata.namespace}/{name}" for name in names),
            tuple(one for name in names for one in self._allocations(client, pod, name)),
            sum(container.state.running is not None for container in containers),
            pod.since("PodReadyToStartContainers"),
        )

    def _allocations(self, client: Client, pod: Pod, name: str) -> tuple[Allocation, ...]:
        key, phase, now = (pod.metadata.uid, name), pod.status.phase, time.monotonic()
        known = self._fetched.get(key)
        if known is None:
            due = True
        elif known.allocations is None:
            due = phase in ("Pending", "Running") and now - known.at > _RETRY_SECONDS
        else:
            # Once more when the pod runs: the driver has by then reported the address it set.
            due = known.while_pending and phase == "Running" and bool(known.allocations)
        if known is None or due:
            allocations = self._fetch(client, pod.metadata.namespace, name)
            known = self._fetched[key] = _Fetched(allocations, phase == "Pending", now)
        return known.allocations or ()

    def _fetch(self, client: Client, namespace: str, name: str) -> tuple[Allocation, ...] | None:
        path = f"{client.resources()}/namespaces/{namespace}/resourceclaims/{name}"
        try:
            status = client.get(path, ResourceClaim).status
        except ApiError as error:
            if error.code == 404:
                return None
            raise
        if status.allocation is None:
            return None
        macs = {
            (one.pool, one.device): one.network_data.hardware_address
            for one in status.devices
            if one.network_data and one.driver == self._driver
        }
        return tuple(
            Allocation(
                one.pool,
                one.device,
                f"{namespace}/{name}",
                bool(one.admin_access),
                macs.get((one.pool, one.device)),
            )
            for one in status.allocation.devices.results
            if one.driver == self._driver
        )
