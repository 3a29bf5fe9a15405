"""What the API says that a device is being used for."""

from collections.abc import Iterable
from enum import Enum

from msgspec import Struct

from sidecar.devices.model import NodePod


class Role(Enum):
    UNKNOWN = "the pods cannot be listed"
    FREE = "no pod holds it"
    CHANGING = "a pod that holds it is starting or ending, so its link may move at any moment"
    IN_USE = "it is held by running pods"


class Use(Struct, frozen=True):
    role: Role
    holders: tuple[str, ...] = ()  # UIDs

    @property
    def is_held(self) -> bool:
        return bool(self.holders)


def holders(pods: Iterable[NodePod]) -> dict[str, list[NodePod]]:
    """By the device's name."""
    found: dict[str, list[NodePod]] = {}
    for pod in pods:
        for device in {allocation.device for allocation in pod.holdings}:
            found.setdefault(device, []).append(pod)
    return found


def use_by(pods: list[NodePod]) -> Use:
    if not pods:
        return Use(Role.FREE)
    is_changing = all(pod.sandbox_ready is None or pod.is_ending for pod in pods)
    return Use(Role.CHANGING if is_changing else Role.IN_USE, tuple(sorted(p.uid for p in pods)))
