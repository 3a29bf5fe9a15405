"""What the logs show at one moment. It is a copy, so any thread may read it."""

from datetime import datetime

from msgspec import Struct

from sidecar.pipeline.pipeline import Pipeline
from sidecar.settings.model import DEADLINES
from sidecar.track.counts import Counts, PodNote
from sidecar.track.labels import CAPS, OVERFLOW
from sidecar.track.phases import WAITS, Phase

_MAX_HOOKS = len(DEADLINES) + CAPS["hook"]
_MAY_BE_DELETED = "an unprepare call since may have been for it"


class InFlight(Struct):
    calls: int = 0
    oldest: datetime | None = None


class Wait(Struct, frozen=True):
    pod: str
    since: datetime
    detail: str


class View(Struct):
    counts: Counts
    in_flight: dict[str, InFlight] = {}  # by hook label
    waits: list[Wait] = []
    claims_prepared: int = 0
    blindness: str | None = None

    @classmethod
    def of(cls, counts: Counts) -> "View":
        return cls(counts, {name: InFlight() for name in counts.hooks})

    def include(self, pipeline: Pipeline) -> None:
        """Add what is open in this log."""
        for start in pipeline.tracker.calls.starts.values():
            has_room = start.hook in self.in_flight or len(self.in_flight) < _MAX_HOOKS
            flight = self.in_flight.setdefault(start.hook if has_room else OVERFLOW, InFlight())
            flight.calls += 1
            flight.oldest = min(flight.oldest or start.time, start.time)
        pods = pipeline.tracker.pods.all.values()
        self.claims_prepared += sum(len(p.prepared) for p in pods if p.phase is not Phase.RELEASED)
        self.waits += _waits(pipeline)
        self.blindness = self.blindness or pipeline.decoder.blindness()

    def waiting(self, now: datetime) -> list[PodNote]:
        """The pods that wait for their network, the longest wait first."""
        return [
            PodNote(wait.pod, wait.since, max(0.0, (now - wait.since).total_seconds()), wait.detail)
            for wait in sorted(self.waits, key=lambda wait: wait.since)
        ]


def _waits(pipeline: Pipeline) -> list[Wait]:
    pods = pipeline.tracker.pods
    waits = {}
    for key, pod in pods.unsettled.items():
        if pod.phase in WAITS:
            doubt = f"({_MAY_BE_DELETED}) " if pod.suspicions else ""
            waits[key] = Wait(pod.label, pod.began, (doubt + pod.problem).strip())
    for start in pipeline.tracker.calls.starts.values():
        key = start.pod_uid or start.pod or ""
        if wait := waits.get(key):
            waits[key] = Wait(wait.pod, wait.since, f"{start.hook} is running")
    return list(waits.values())
