"""Pair starts with ends and count them. `run`, `replay` and `report` all go through here."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import islice

from msgspec import Struct, field

from sidecar.decode.events import (
    CREATE,
    FAILED,
    MAX_SECONDS,
    NOT_KNOWN,
    PREPARE,
    RUN,
    SUCCESS,
    UNKNOWN,
    UNPREPARE,
    ClaimResult,
    DriverStart,
    Event,
    HookEnd,
    HookStart,
    LostLine,
    UntimedCall,
)
from sidecar.decode.reasons import reason_for
from sidecar.settings.model import DEADLINES, Settings
from sidecar.track.counts import LABEL_CAPS, OVERFLOW, Counts, PodNote, bump
from sidecar.track.histogram import Histogram
from sidecar.track.pods import LivePod, Pods, PodState

MAX_OPEN_CALLS = 20_000
ABANDON_REASONS = ("driver_restart", "expired", "id_reused", "limit")
_NEVER = float("inf")


class TrackerState(Struct):
    counts: Counts
    calls: dict[str, HookStart] = {}
    late: set[str] = set()  # open calls that are already counted as past their deadline
    pods: PodState = field(default_factory=PodState)


class Tracker:
    def __init__(
        self,
        settings: Settings,
        state: TrackerState | None = None,
        on_missed: Callable[[PodNote], None] = lambda note: None,
        keep_samples: bool = False,
    ) -> None:
        self.state = state or TrackerState(
            Counts.empty(settings.buckets, settings.pod_buckets, keep_samples)
        )
        self.counts = self.state.counts
        self.counts.rebound(settings.buckets, settings.pod_buckets)
        self.pods = Pods(self.state.pods, self.counts, on_missed)
        self._late, self._pod_by_key = self.state.late, self.pods.all.get
        self.live_pods: Mapping[str, LivePod] = {}
        self._until_sweep = 0
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._deadlines = DEADLINES | settings.deadlines
        self._shortest_deadline = min(self._deadlines.values())

    def apply(self, events: Sequence[Event], not_after: datetime | None = None) -> None:
        """`not_after` is the wall clock, if any: a line from the future must expire nothing."""
        calls, lost = self.state.calls, 0
        for event in events:
            if type(event) is HookStart:
                if event.id in calls:
                    self._abandon(event.id, "id_reused", event.time)
                calls[event.id] = event
            elif type(event) is HookEnd:
                self._end(event, calls.pop(event.id, None))
            elif type(event) is ClaimResult:
                self._claim(event, calls.get(event.id))
            elif type(event) is UntimedCall:
                self._untimed(event)
            elif type(event) is DriverStart:
                self.counts.driver_starts += 1
                for call_id in list(calls):
                    self._abandon(call_id, "driver_restart", event.time)
            else:
                lost += 1
                self._line_lost()
        if len(events) > lost:
            self._after(events, len(events) - lost, not_after)

    def _end(self, end: HookEnd, start: HookStart | None) -> None:
        name, status, seconds, counts = end.hook, end.status, end.duration_seconds, self.counts
        hook = counts.hooks.get(name) or counts.hook(name)
        if start is not None and start.hook != name:
            self.state.calls[end.id], start = start, None
        pod_name = None
        if start is None:
            bump(counts.anomalies, "end_without_start")
            if name == RUN:
                self.note_gap()
        else:
            pod_name = start.pod
            if seconds is None:
                seconds = (end.time - start.time).total_seconds()
                if not 0 <= seconds <= MAX_SECONDS:
                    bump(counts.anomalies, "clock_step")
                    seconds = None
            if pod := self._pod_by_key(start.pod_uid or pod_name or ""):
                if not pod.name:
                    pod.name = pod_name
                if name != PREPARE and (name != CREATE or pod.stopped or not pod.attached):
                    self.pods.hook_ended(pod, name, status, start.time, end.time, end.error)
            elif status == FAILED and name == PREPARE:
                self.pods.prepare_failed(start, end.error)

        histogram = hook.calls.get(status) or counts.histogram(hook.calls, status)
        if seconds is None:
            histogram.untimed += 1
        else:
            histogram.observe(seconds, pod_name, end.time)
            if name == RUN:
                handler = (start and start.runtime_handler) or NOT_KNOWN
                table = counts.sandboxes.get(handler) or self._sandboxes(handler)
                histogram = table.get(status) or counts.histogram(table, status)
                histogram.observe(seconds, pod_name, end.time)
        if self._late and start is not None and end.id in self._late:
            self._late.remove(end.id)
        elif seconds is not None and seconds > self._shortest_deadline:
            hook.late += seconds > self._deadlines.get(name, _NEVER)
        if status == FAILED or end.error:
            counts.failure(hook, hook.errors, reason_for(end.error), end.error)

    def _sandboxes(self, handler: str) -> dict[str, Histogram]:
        return self.counts.sandboxes.setdefault(self.counts.label("runtime_handler", handler), {})

    def _claim(self, result: ClaimResult, call: HookStart | None) -> None:
        name, status, counts, pod_name = result.hook, result.status, self.counts, result.pod
        hook = counts.hooks.get(name) or counts.hook(name)
        if name == PREPARE:
            self.pods.prepare_result(result, call)
            if result.devices and status == SUCCESS:
                counts.devices_prepared += len(result.devices)
        elif name == UNPREPARE:
            pod_name = self.pods.unprepare_result(result, call)
        histogram = hook.claims.get(status) or counts.histogram(hook.claims, status)
        if result.duration_seconds is None:
            histogram.untimed += 1
        else:
            histogram.observe(result.duration_seconds, pod_name, result.time)
        if status == FAILED:
            reason = result.reason or reason_for(result.error)
            counts.failure(hook, hook.claim_failures, reason, result.error)

    def _untimed(self, call: UntimedCall) -> None:
        counts = self.counts
        hook = counts.hook(call.hook)
        counts.histogram(hook.calls, call.status).untimed += 1
        if call.status == FAILED:
            counts.failure(hook, hook.errors, reason_for(call.error), call.error)
        if call.unnamed_claims:
            counts.histogram(hook.claims, UNKNOWN).untimed += call.unnamed_claims
            self.pods.unprepared_unnamed(call.unnamed_claims)
        elif pod := self._pod_by_key(call.pod_uid or ""):
            pod.name = pod.name or call.pod
            self.pods.hook_ended(pod, call.hook, call.status, call.time, call.time, None)

    def note_gap(self, reason: str | None = None) -> None:
        """Events were lost here, so the silence of a pod that is waiting now proves nothing."""
        if reason:
            bump(self.counts.gaps, reason)
        self.state.pods.gaps += 1

    def _line_lost(self) -> None:
        """The line may have been the end of a sandbox that is open now."""
        for call in islice(reversed(self.state.calls.values()), 64):
            if call.hook == RUN and (pod := self._pod_by_key(call.pod_uid or call.pod or "")):
                pod.doubted = True

    def _after(self, events: Sequence[Event], applied: int, not_after: datetime | None) -> None:
        counts, calls = self.counts, self.state.calls
        first = next(event.time for event in events if not isinstance(event, LostLine))
        last = next(event.time for event in reversed(events) if not isinstance(event, LostLine))
        counts.events += applied
        counts.first_event, counts.last_event = counts.first_event or first, last
        if (excess := len(calls) - MAX_OPEN_CALLS) > 0:
            bump(counts.limits, "open_calls", excess)
            for call_id in list(islice(calls, excess)):
                self._abandon(call_id, "limit", None)
        self.pods.trim()
        # A sweep walks all that is open, so it is due only after several times as many events.
        self._until_sweep -= applied
        if self._until_sweep < 0:
            self.sweep(min(first, last, not_after or last))

    def sweep(self, now: datetime) -> None:
        """Count the calls that have passed their deadline by `now`, and expire what is stale."""
        calls, settings = self.state.calls, self._settings
        self._until_sweep = 1000 + 4 * (len(calls) + len(self.pods.all))
        for call in list(calls.values()):
            if (now - call.time).total_seconds() > settings.call_expiry_seconds:
                self._abandon(call.id, "expired", now)
            else:
                self._check_deadline(call, now)
        self.pods.expire(now, settings.pod_expiry_seconds, self.live_pods)

    def _check_deadline(self, call: HookStart, now: datetime) -> None:
        age = (now - call.time).total_seconds()
        if age > self._deadlines.get(call.hook, _NEVER) and call.id not in self._late:
            self._late.add(call.id)
            self.counts.hook(call.hook).late += 1

    def _abandon(self, call_id: str, reason: str, open_until: datetime | None) -> None:
        call = self.state.calls.pop(call_id)
        if open_until:
            self._check_deadline(call, open_until)
        self._late.discard(call_id)
        bump(self.counts.hook(call.hook).abandoned, reason)
        if call.hook == PREPARE:
            self.pods.prepare_failed(call, "the prepare call never ended")

    def in_flight(self) -> dict[str, list[datetime]]:
        """When each open call began, by hook label."""
        began: dict[str, list[datetime]] = {name: [] for name in self.counts.hooks}
        for call in self.state.calls.values():
            room = len(began) < len(DEADLINES) + LABEL_CAPS["hook"]
            began.setdefault(call.hook if room or call.hook in began else OVERFLOW, []).append(
                call.time
            )
        return began

    def waiting(self, now: datetime) -> list[PodNote]:
        """The pods that wait for their network, the longest wait first."""
        found = {key: (pod.label, pod.began, pod.problem) for key, pod in self.pods.waiting.items()}
        for call in self.state.calls.values():
            key = call.pod_uid or call.pod
            if key in found:
                found[key] = (*found[key][:2], f"{call.hook} is running")
            elif key and call.hook == PREPARE and key not in self.pods.all:
                found[key] = (call.pod or key, call.time, f"{call.hook} is running")
        return sorted(
            (
                PodNote(name, began, max(0.0, (now - began).total_seconds()), problem)
                for name, began, problem in found.values()
            ),
            key=lambda note: note.time,
        )
