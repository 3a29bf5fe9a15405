"""The kubelet's calls. Claims are known by name: the log at level 4 seldom has their UIDs."""

import re
from datetime import datetime

from sidecar.decode.events import (
    FAILED,
    NOT_KNOWN,
    PREPARE,
    SUCCESS,
    UNKNOWN,
    UNPREPARE,
    ClaimResult,
    HookEnd,
    HookStart,
    Timed,
    UntimedCall,
)
from sidecar.decode.klog import times
from sidecar.decode.klog.state import ABSENT, ATTACHED, Call, Claim, Held, Request, Run
from sidecar.decode.reasons import MAX_ERROR_LENGTH

_HOOK_BY_METHOD = {"NodePrepareResources": PREPARE, "NodeUnprepareResources": UNPREPARE}
# Protobuf's text format, inside a quoted Go string. Its spacing varies on purpose.
_ASKED = re.compile(
    r'namespace:\\"([^\\]{1,63})\\" +uid:\\"([^\\]{1,64})\\" +name:\\"([^\\]{1,253})\\"'
)
_REFUSED = re.compile(r'key:\\"([^\\]{1,64})\\" +value:\{error:\\"(.{0,500})')


def prepare_called(run: Run, out: list[Timed], head: str, size: str) -> None:
    time = times.event_time(head)
    call = Call(run.next_id(), int(size), times.clock(head))
    out.append(HookStart(time, call.id, PREPARE))
    run.call, run.claim = call, Claim()
    if not call.size:
        _finish(out, time, PREPARE, call)
        run.call = None


def device_prepared(run: Run, out: list[Timed], head: str, pod_uid: str) -> None:
    run.claim.pod_uid, run.claim.status = pod_uid, SUCCESS
    run.claim.devices += 1
    if run.store.get(pod_uid) != ATTACHED:
        run.store[pod_uid] = run.unnamed_unprepares


def claim_unused(run: Run, out: list[Timed], head: str) -> None:
    run.claim.status = SUCCESS


def claim_failed(run: Run, out: list[Timed], head: str, error: str) -> None:
    run.claim.status, run.claim.error = FAILED, error[:MAX_ERROR_LENGTH]


def claim_finished(run: Run, out: list[Timed], head: str, name: str, took: str) -> None:
    time, seconds = times.event_time(head), times.go_duration(took)
    claim, run.claim, call = run.claim, Claim(), run.call
    claim.name, claim.seconds = name, seconds
    if claim.pod_uid and run.requests:
        run.claim_pods[name] = claim.pod_uid
    if call is None:
        out += _results(time, PREPARE, run.next_id(), [claim])
        return
    call.claims.append(claim)
    if len(call.claims) < call.size:
        return
    call.seconds, run.call = times.since(call.began, head), None
    for request in run.requests.values():
        if request.hook == PREPARE and not request.call and name in request.claims.values():
            request.call = call  # its response will tell each outcome
            return
    _finish(out, time, PREPARE, call)


def unprepare_called(run: Run, out: list[Timed], head: str, size: str) -> None:
    time = times.event_time(head)
    for request in run.requests.values():
        if request.hook == UNPREPARE and not request.call and len(request.claims) == int(size):
            request.call = Call(run.next_id(), int(size), times.clock(head))
            out.append(HookStart(time, request.call.id, UNPREPARE))
            return
    run.unnamed_unprepares += 1
    run.release(UNPREPARE, out)
    run.held[UNPREPARE] = Held(UntimedCall(time, UNPREPARE, UNKNOWN, unnamed_claims=int(size)))


def unprepare_failed(run: Run, out: list[Timed], head: str, name: str, error: str) -> None:
    held = run.held.get(UNPREPARE)
    if held and isinstance(call := held.event, UntimedCall) and call.unnamed_claims:
        time, error = times.event_time(head), error[:MAX_ERROR_LENGTH]
        call.status, call.error = FAILED, error
        call.unnamed_claims -= 1
        out.append(ClaimResult(time, run.next_id(), UNPREPARE, FAILED, name, name, error=error))


def requested(run: Run, out: list[Timed], head: str, number: str, method: str, text: str) -> None:
    claims = {uid: f"{namespace}/{name}" for namespace, uid, name in _ASKED.findall(text)}
    if claims:
        run.requests[number] = Request(_HOOK_BY_METHOD[method], claims)


def answered(run: Run, out: list[Timed], head: str, number: str, text: str) -> None:
    time = times.event_time(head)
    request = run.requests.pop(number, None)
    if request is None or (call := request.call) is None:
        return
    errors = {request.claims.get(uid): error for uid, error in _refusals(text)}
    if request.hook == UNPREPARE:
        call.seconds = times.since(call.began, head)
        for name in request.claims.values():
            call.claims.append(Claim(name=name))
            if name not in errors and (pod_uid := run.claim_pods.pop(name, None)):
                run.store[pod_uid] = ABSENT
            elif name not in errors:
                run.unnamed_unprepares += 1  # prepared before this log: any pod's
    for claim in call.claims:
        claim.status = FAILED if claim.name in errors else SUCCESS
        claim.error = claim.error or errors.get(claim.name)
    _finish(out, time, request.hook, call)


def _refusals(response: str) -> list[tuple[str, str]]:
    return [
        (match[1], match[2].partition('\\"}')[0].partition("\\\\n")[0].replace("\\", ""))
        for entry in response.split("claims:{")
        if (match := _REFUSED.match(entry))
    ]


def refused(run: Run, out: list[Timed], head: str, error: str, number: str, method: str) -> None:
    """The request never reached the driver's handler, so it counts under the gRPC method's name."""
    out.append(UntimedCall(times.event_time(head), method, FAILED, error=error[:MAX_ERROR_LENGTH]))
    run.requests.pop(number, None)


def cut_short(run: Run, out: list[Timed], time: datetime) -> None:
    """The driver died in a prepare call. The claims that it had finished still count."""
    for call in (run.call, *(request.call for request in run.requests.values())):
        if call:
            out += _results(time, PREPARE, call.id, call.claims)


def _results(time: datetime, hook: str, call_id: str, claims: list[Claim]) -> list[ClaimResult]:
    # A call is for one pod, but only a claim that got as far as a device names it.
    pod_uid = next((claim.pod_uid for claim in claims if claim.pod_uid), None)
    return [
        ClaimResult(
            *(time, call_id, hook, claim.status, claim.name, claim.name, claim.seconds),
            pod_uid=claim.pod_uid or pod_uid,
            devices=(NOT_KNOWN,) * claim.devices,
            error=claim.error,
        )
        for claim in claims
    ]


def _finish(out: list[Timed], time: datetime, hook: str, call: Call) -> None:
    status, error = SUCCESS, None
    for claim in call.claims:
        if claim.status != SUCCESS and status != FAILED:
            status, error = claim.status, claim.error
    out += _results(time, hook, call.id, call.claims)
    out.append(HookEnd(time, call.id, hook, status, call.seconds, error))
