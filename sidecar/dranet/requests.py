"""The kubelet's gRPC requests, which `--vmodule=nonblockinggrpcserver=6` adds to the log.

A request waits for the ones before it, and the kubelet's patience includes that wait. So the
call is open, and is held to its deadline, from the request on. Its duration stays the time in
the handler, as in the driver's own metrics.
"""

import re

from sidecar.decode import times
from sidecar.decode.events import (
    FAILED,
    PREPARE,
    SUCCESS,
    UNPREPARE,
    CallNote,
    HookStart,
    Note,
    UntimedCall,
)
from sidecar.dranet import dra
from sidecar.dranet.reader import Reader
from sidecar.dranet.run import Claim, Request, Run, put
from sidecar.dranet.store import Sign
from sidecar.limits import MAX_ERROR_LENGTH

_HOOK_BY_METHOD = {"NodePrepareResources": PREPARE, "NodeUnprepareResources": UNPREPARE}
# Protobuf's text format, inside a quoted Go string. Its spacing varies on purpose.
_ASKED = re.compile(
    r'namespace:\\"([^\\]{1,63})\\" +uid:\\"([^\\]{1,64})\\" +name:\\"([^\\]{1,253})\\"'
)
_REFUSED = re.compile(r'key:\\"([^\\]{1,64})\\" +value:\{error:\\"(.{0,500})')


def requested(reader: Reader, head: str, number: str, method: str, text: str) -> None:
    names = {uid: f"{namespace}/{name}" for namespace, uid, name in _ASKED.findall(text)}
    if names:
        time = reader.at(head)
        request = Request(reader.next_id(), _HOOK_BY_METHOD[method], names)
        put(reader.run.requests, number, request)
        reader.out.append(HookStart(time, request.id, request.hook))


def answered(reader: Reader, head: str, number: str, text: str) -> None:
    if number not in reader.run.requests:
        return
    time = reader.at(head)
    request = reader.run.requests.pop(number)
    errors = {request.names.get(uid): error for uid, error in _refusals(text)}
    claims = request.results or [Claim(name) for name in request.names.values()]
    for claim in claims:
        claim.status = FAILED if claim.name in errors else SUCCESS
        claim.error = claim.error or errors.get(claim.name)
    if request.hook == UNPREPARE:
        if request.clock is not None:
            request.seconds = times.since(request.clock, head)
        _take_from_store(reader.run, [claim for claim in claims if claim.status == SUCCESS])
    reader.out.append(CallNote(time, request.id, Note.RETURNED))
    dra.finish(reader, time, request.hook, request.id, claims, request.seconds)


def _take_from_store(run: Run, claims: list[Claim]) -> None:
    for claim in claims:
        if pod_uid := run.claim_pods.pop(claim.name, None):
            run.store.note(pod_uid, Sign.TAKEN)
        else:
            run.store.note_unnamed_unprepare()  # prepared before this run, so any pod's


def _refusals(response: str) -> list[tuple[str, str]]:
    """Each failed claim's UID, and the first line of its error."""
    return [
        (match[1], match[2].partition('\\"}')[0].partition("\\\\n")[0].replace("\\", ""))
        for entry in response.split("claims:{")
        if (match := _REFUSED.match(entry))
    ]


def refused(reader: Reader, head: str, error: str, number: str, method: str) -> None:
    """The request never reached the driver's handler, so it counts under the gRPC method's name."""
    time = reader.at(head)
    if request := reader.run.requests.pop(number, None):
        reader.out.append(CallNote(time, request.id, Note.WITHDRAWN))
    reader.out.append(UntimedCall(time, method, FAILED, error=error[:MAX_ERROR_LENGTH]))
