"""What the judge returns."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from sidecar.devices.model import NodePod
from sidecar.health.model import Ailment

# A start that is merely in progress is no problem. The kubelet's first retry comes later than this.
GRACE_SECONDS = 30.0

DRIVER_DOWN = "DriverDown"


class Trouble(StrEnum):
    WAITING = "waiting"
    UNATTACHED = "unattached"


class Finding(Struct, frozen=True):
    """Something that is the case for one pod."""

    trouble: Trouble
    pod: str  # namespace/name; else its UID, or `claim` and a claim's name
    is_named: bool  # whether it is the first of those
    uid: str | None  # if the API has the pod
    claims: tuple[str, ...]
    devices: tuple[str, ...]
    since: datetime
    reason: str  # one of a few words
    cause: str  # for a person

    def age(self, now: datetime) -> float:
        return max(0.0, (now - self.since).total_seconds())


class DeviceFinding(Struct, frozen=True):
    device: str
    ailment: Ailment
    since: datetime
    cause: str
    holders: tuple[NodePod, ...]
    knows_holders: bool = True

    @property
    def held(self) -> str:
        if self.holders:
            return "held by " + ", ".join(pod.name for pod in self.holders)
        return "not held" if self.knows_holders else "holder not known"

    def age(self, now: datetime) -> float:
        return max(0.0, (now - self.since).total_seconds())


class Verdict(Struct):
    knows_pods: bool = False  # False while neither the log nor the API can be had
    problems: list[Finding] = []  # the oldest first
    waits: list[Finding] = []  # likewise; with the waits that are too young to be problems
    missed: list[Finding] = []  # pods that started without a device, even if they have it now
    lost: list[Finding] = []  # pods that were seen to have a device, and lack it now
    devices_checked: int | None = None  # None while they cannot be read
    devices_unseen: int = 0  # those of them with no link or port in sight
    device_problems: list[DeviceFinding] = []  # the oldest first
    setups: dict[str, float] = {}  # seconds, by the name of a pod that holds a device
    claims_prepared: int = 0
    driver_up: bool | None = None
    driver_evidence: str = ""
    unexplained: set[str] = set()  # UIDs of waiting pods whose Events may tell why
