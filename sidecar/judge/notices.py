"""What the kubelet's Events say about a pod that has no sandbox yet."""

import re
from collections.abc import Iterable
from datetime import datetime
from enum import Enum

from msgspec import Struct

from sidecar.devices.model import NodePod, Notice
from sidecar.dranet.reasons import OTHER, reason_for
from sidecar.judge.verdict import DRIVER_DOWN

CNI_FAILED = "CNIFailed"

_PREPARE_FAILED = "FailedPrepareDynamicResources"
_SANDBOX_FAILED = "FailedCreatePodSandBox"
_VOLUME_FAILED = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
# The pod's condition stays false while its first image is being pulled, though its sandbox is up.
_PAST_THE_SANDBOX = ("Pulling", "Pulled", "Created", "Started", "ErrImageNeverPull", "BackOff")

_UNREGISTERED = re.compile(r"DRA driver (\S+) is not registered|plugin name (\S+) not found")
_UNREACHABLE = re.compile(r"dial unix \S*/plugins/([^/\s]+)/")
_NAMED_CLAIM = re.compile(r"failed for (?:ResourceClaim|claim) (?:[^/\s]+/)?([^/\s:]+): ")
_WRAPPING = re.compile(r"^.*(?:failed for (?:ResourceClaim|claim) \S+:|NRI \w+ failed:) ")
_GRPC = re.compile(r"rpc error: code = \w+ desc = ")
_CNI = re.compile(r"set ?up network for sandbox|create pod network sandbox")


class Stage(Enum):
    """How far the kubelet had got."""

    VOLUME = "it waited for a volume, and had not called any driver"
    PREPARE = "a prepare call failed"
    SANDBOX = "the claims were prepared, and the sandbox failed"
    CONTAINERS = "the sandbox was up"


class Blame(Enum):
    OURS = "this driver, or the pod's network"
    UNCLEAR = "one of the pod's several drivers"
    OTHER = "something else, or nothing"


class Reading(Struct, frozen=True):
    time: datetime
    stage: Stage
    blame: Blame = Blame.OTHER
    reason: str = ""
    cause: str = ""


def read(notices: Iterable[Notice], pod: NodePod, driver: str) -> list[Reading]:
    """Those of the pod's present wait that say something, the latest last."""
    current = (one for one in notices if pod.waiting_since and one.time >= pod.waiting_since)
    readings = filter(None, (_read(one, pod, driver) for one in current))
    # Times are whole seconds. Within one, the later stage is the later news.
    return sorted(readings, key=lambda one: (one.time, list(Stage).index(one.stage)))


def _read(notice: Notice, pod: NodePod, driver: str) -> Reading | None:
    if notice.reason == _PREPARE_FAILED:
        return _failed_prepare(notice, pod, driver)
    if notice.reason == _SANDBOX_FAILED:
        return _failed_sandbox(notice)
    if notice.reason in _VOLUME_FAILED:
        return Reading(notice.time, Stage.VOLUME)
    if notice.reason in _PAST_THE_SANDBOX:
        return Reading(notice.time, Stage.CONTAINERS)
    return None


def _failed_prepare(notice: Notice, pod: NodePod, driver: str) -> Reading:
    cause = _unwrapped(notice.message)
    if absent := _UNREGISTERED.search(cause) or _UNREACHABLE.search(cause):
        blame = Blame.OURS if driver in absent.groups() else Blame.OTHER
        return Reading(notice.time, Stage.PREPARE, blame, DRIVER_DOWN, cause)
    blame = Blame.UNCLEAR if pod.mixed_claims else Blame.OURS
    if named := _NAMED_CLAIM.search(notice.message):
        claim = f"{pod.name.partition('/')[0]}/{named[1]}"
        if all(allocation.claim != claim for allocation in pod.allocations):
            blame = Blame.OTHER
        elif claim not in pod.mixed_claims:
            blame = Blame.OURS
    return Reading(notice.time, Stage.PREPARE, blame, reason_for(cause), cause)


def _failed_sandbox(notice: Notice) -> Reading:
    cause = _unwrapped(notice.message)
    reason = reason_for(cause)
    if _CNI.search(cause):
        return Reading(notice.time, Stage.SANDBOX, Blame.OURS, CNI_FAILED, cause)
    # The runtime's own failures, such as the sandbox's image, have no reason that we know.
    is_ours = "NRI" in notice.message or reason not in (OTHER, "Timeout", "ProfileFailed")
    return Reading(
        notice.time, Stage.SANDBOX, Blame.OURS if is_ours else Blame.OTHER, reason, cause
    )


def _unwrapped(message: str) -> str:
    return _GRPC.sub("", _WRAPPING.sub("", message))
