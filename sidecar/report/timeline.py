"""One pod's calls, picked out of a log and drawn as a waterfall."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from sidecar.decode.events import (
    FAILED,
    ClaimResult,
    DriverStart,
    Event,
    HookEnd,
    HookStart,
    UntimedCall,
)
from sidecar.logs import printable
from sidecar.report.text import clip, duration, moment, wrapped

_GAP_SECONDS = 1.0  # shorter waits are the kubelet's ordinary work
_LONGEST_BAR_SECONDS = 10.0  # a day of running would leave no room for the calls


class Step(Struct):
    hook: str
    start: datetime
    seconds: float | None
    status: str
    errors: list[str] = []


class Timeline(Struct):
    pod: str
    uids: list[str]
    steps: list[Step]


def identify(events: Iterable[Event], name: str) -> tuple[set[str], set[str]]:
    """The UIDs and claims of the pod that a name, UID or claim stands for.

    This is a pass of its own, because a log may name the pod only after its first calls.
    """
    uids, claims = set[str](), {name}
    owners: dict[str, str] = {}
    for event in events:
        if isinstance(event, HookStart | ClaimResult | UntimedCall):
            claim = event.claim if isinstance(event, ClaimResult) else None
            if event.pod_uid and name in (event.pod, event.pod_uid, claim):
                uids.add(event.pod_uid)
            if isinstance(event, ClaimResult) and (owner := event.pod_uid or event.pod):
                owners[event.claim_uid] = owner
    return uids, claims | {claim for claim, owner in owners.items() if owner in {name, *uids}}


def collect(events: Iterable[Event], name: str, uids: set[str], claims: set[str]) -> Timeline:
    steps: list[Step] = []
    starts: dict[str, HookStart] = {}
    ours: dict[str, Step] = {}

    def is_ours(event: HookStart | ClaimResult | UntimedCall) -> bool:
        return event.pod_uid in uids or event.pod == name

    def open_step(call_id: str, hook: str, time: datetime) -> Step:
        if call_id not in ours:
            start = starts[call_id].time if call_id in starts else time
            steps.append(ours.setdefault(call_id, Step(hook, start, None, "no end")))
        return ours[call_id]

    for event in events:
        if isinstance(event, HookStart):
            starts[event.id] = event
            ours.pop(event.id, None)
            if is_ours(event):
                open_step(event.id, event.hook, event.time)
        elif isinstance(event, ClaimResult):
            if is_ours(event) or event.claim_uid in claims or event.claim in claims:
                step = open_step(event.id, event.hook, event.time)
                if event.status == FAILED:
                    step.errors.append(f"{event.claim}: {event.error or event.reason or FAILED}")
        elif isinstance(event, HookEnd):
            start = starts.pop(event.id, None)
            if ended := ours.pop(event.id, None):
                ended.status, ended.seconds = event.status, event.duration_seconds
                if ended.seconds is None and start and event.time >= start.time:
                    ended.seconds = (event.time - start.time).total_seconds()
                if event.error and not ended.errors:
                    ended.errors.append(event.error)
        elif isinstance(event, UntimedCall) and is_ours(event):
            steps.append(Step(event.hook, event.time, None, event.status))
        elif isinstance(event, DriverStart):
            starts.clear()
            ours.clear()
            if steps:
                steps.append(Step("(driver started)", event.time, None, ""))
    steps.sort(key=lambda step: step.start)
    while steps and not steps[-1].status:
        steps.pop()
    return Timeline(name, sorted(uids), steps)


def render(timeline: Timeline, width: int = 80) -> str:
    return "\n".join(line.rstrip() for line in _lines(timeline, width)) + "\n"


def _lines(timeline: Timeline, width: int) -> Iterator[str]:
    origin = timeline.steps[0].start
    yield printable(f"{timeline.pod}, from {moment(origin)}")
    yield from (printable(f"UID {uid}") for uid in timeline.uids)
    yield ""
    yield f"{'AT':>8}  {'CALL':24}{'STATUS':8}{'TOOK':>7}"
    # Each row's real start and length, and its place on an axis whose long waits are cut short.
    rows: list[tuple[Step | None, float, float, float, float]] = []
    reached = cut = 0.0
    for step in timeline.steps:
        at, took = (step.start - origin).total_seconds(), step.seconds or 0.0
        if (gap := at - reached) >= _GAP_SECONDS:
            rows.append((None, reached, gap, reached - cut, min(gap, _LONGEST_BAR_SECONDS)))
            cut += max(0.0, gap - _LONGEST_BAR_SECONDS)
        rows.append((step, at, took, at - cut, took))
        reached = max(reached, at + took)
    room = max(10, width - 51)
    scale = (room - 1) / ((reached - cut) or 1)
    for row, at, took, left, length in rows:
        bar = " " * round(left * scale) + ("#" if row else ".") * max(1, int(length * scale))
        if row is None:
            bar = bar[:-1] + "~" if took > length else bar
            yield f"{'':8}  {'(gap)':32}{duration(took):>7}  {bar}"
            continue
        shown = "-" if row.seconds is None else duration(took)
        offset = "+" + duration(at) if at else "0"
        yield f"{offset:>8}  {clip(row.hook, 23):24}{row.status:8}{shown:>7}  {bar}"
        for error in row.errors:
            yield from wrapped(error, width, 12)
