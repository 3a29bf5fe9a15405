"""The runtime's hooks: printf style up to DraNet v1.4.0, structured after it.

RunPodSandbox and StopPodSandbox have a first and a last line, and any error in between.
CreateContainer has a second line only for a pod with devices, and only from v1.1.0 on.
RemovePodSandbox has one line. What the lines leave open, the picture of the store decides.
"""

import re

from sidecar.decode import times
from sidecar.decode.events import (
    CREATE,
    FAILED,
    NOOP,
    REMOVE,
    RUN,
    STOP,
    SUCCESS,
    UNKNOWN,
    CallNote,
    HookEnd,
    HookStart,
    Note,
    UntimedCall,
)
from sidecar.dranet.reader import Reader
from sidecar.dranet.run import Link, NewContainer, QuietSandbox, Run, Sandbox, put
from sidecar.dranet.store import Sign, Stored
from sidecar.limits import MAX_ERROR_LENGTH

_HOST_NETWORK = "no device was touched: the pod is on the host network"
_SILENT_VRF = "the runtime stopped the sandbox at once; a VRF is the one step that fails unlogged"
_HAS_VRF = "VRFConfig)(0x"
_CLAIM = re.compile(r'Namespace:\\?"([^"\\]{1,63})\\?", Name:\\?"([^"\\]{1,253})')


def run_started(reader: Reader, head: str, pod: str, uid: str) -> None:
    time = reader.at(head)
    run = reader.run
    run.strange_lines = 0
    reader.decide_by_silence(uid)
    call = Sandbox(reader.next_id())
    put(run.runs, uid, call)
    reader.out.append(HookStart(time, call.id, RUN, uid, pod))
    if run.link is Link.DROPPED:
        reader.out.append(CallNote(time, call.id, Note.UNHEARD))


def namespace_set(reader: Reader, head: str, uid: str, netns: str) -> None:
    if call := reader.run.runs.get(uid):
        call.netns = netns
        call.has_devices = True


def device_begun(reader: Reader, head: str, uid: str, config: str) -> None:
    if call := _open_call(reader.run.runs, uid):
        call.has_devices = True
        if _HAS_VRF in config:
            claim = _CLAIM.search(config)
            call.vrf_claim = f"{claim[1]}/{claim[2]}" if claim else ""


def run_failed(reader: Reader, head: str, text: str, uid: str = "") -> None:
    if call := _open_call(reader.run.runs, uid, text):
        call.error = _plain(text)


def run_finished(reader: Reader, head: str, uid: str, took: str) -> None:
    seconds = times.go_duration(took)
    time = reader.at(head)
    run = reader.run
    call = run.runs.pop(uid, None)
    if call is None:
        reader.out.append(HookEnd(time, reader.next_id(), RUN, UNKNOWN, seconds))
        return
    status = _run_status(run, uid, call)
    if call.has_devices and run.status_by_store(uid) == NOOP and run.is_full:
        run.misses_prepares = True
    if status != UNKNOWN:
        run.store.note(uid, Sign.TAKEN if status == NOOP else Sign.FOUND)
    if status == SUCCESS and call.vrf_claim is not None:
        reader.out.append(CallNote(time, call.id, Note.RETURNED))
        quiet = QuietSandbox(time, call.id, seconds, call.vrf_claim, call.netns)
        reader.wait_for_follow_up(uid, quiet)
    else:
        error = call.error or (_HOST_NETWORK if status == FAILED else None)
        reader.out.append(HookEnd(time, call.id, RUN, status, seconds, error))


def _run_status(run: Run, uid: str, call: Sandbox) -> str:
    if call.error:
        return FAILED
    if call.has_devices:
        return SUCCESS
    if run.is_quiet:
        return UNKNOWN
    # For a pod in the store, the one way to return before any line is the host network.
    return NOOP if run.store.of(uid) in (Stored.ABSENT, Stored.UNSEEN) else FAILED


def status_written(reader: Reader, head: str, claim: str) -> None:
    """The driver writes a claim's status only after every device is attached."""
    run = reader.run
    for call in run.runs.values():
        if call.vrf_claim == claim:
            call.vrf_claim = None  # the writer's goroutine was ahead of the call's last line
    for uid, quiet in list(run.undecided.items()):
        if isinstance(quiet, QuietSandbox) and quiet.claim == claim:
            reader.at(head)
            _decide_sandbox(reader, uid, SUCCESS)


def attach_event(reader: Reader, head: str, message: str) -> None:
    """From v1.4.0 on, a failed VRF shows in the Kubernetes Event that the driver logs."""
    if "configuring VRF" not in message:
        return
    error = message[:MAX_ERROR_LENGTH]
    for call in reader.run.runs.values():
        if call.vrf_claim is not None and call.netns in message:
            call.error = error
    for uid, quiet in list(reader.run.undecided.items()):
        if isinstance(quiet, QuietSandbox) and quiet.netns in message:
            reader.at(head)
            _decide_sandbox(reader, uid, FAILED, error)


def _decide_sandbox(reader: Reader, uid: str, status: str, error: str | None = None) -> None:
    """A line about the pod has come. It decides a quiet sandbox, and ends any other wait."""
    call = reader.run.undecided.get(uid)
    if isinstance(call, QuietSandbox):
        del reader.run.undecided[uid]
        time = reader.latest or call.time
        reader.out.append(HookEnd(time, call.id, RUN, status, call.seconds, error))
    elif call:
        reader.decide_by_silence(uid)


def create_started(reader: Reader, head: str, pod: str, uid: str) -> None:
    clock = times.clock(head)
    time = reader.at(head)
    reader.run.strange_lines = 0
    _decide_sandbox(reader, uid, SUCCESS)
    if reader.run.status_by_store(uid) == NOOP:
        reader.out.append(UntimedCall(time, CREATE, NOOP, uid, pod))
    else:
        reader.wait_for_follow_up(uid, NewContainer(time, pod, clock))


def create_finished(reader: Reader, head: str, uid: str) -> None:
    time = reader.at(head)
    run = reader.run
    run.logs_containers = True
    run.store.note(uid, Sign.FOUND)
    call = run.undecided.get(uid)
    if isinstance(call, NewContainer):
        seconds = times.since(call.clock, head)
        del run.undecided[uid]
        call_id = reader.next_id()
        reader.out.append(HookStart(time, call_id, CREATE, uid, call.pod))
        reader.out.append(HookEnd(time, call_id, CREATE, SUCCESS, seconds))


def stop_started(reader: Reader, head: str, pod: str, uid: str) -> None:
    time = reader.at(head)
    reader.run.strange_lines = 0
    _decide_sandbox(reader, uid, FAILED, _SILENT_VRF)
    call = Sandbox(reader.next_id())
    put(reader.run.stops, uid, call)
    reader.out.append(HookStart(time, call.id, STOP, uid, pod))


def stop_failed(reader: Reader, head: str, text: str, uid: str = "") -> None:
    if call := _open_call(reader.run.stops, uid, text):
        call.error = _plain(text)


def stop_finished(reader: Reader, head: str, uid: str, took: str) -> None:
    seconds = times.go_duration(took)
    time = reader.at(head)
    run = reader.run
    call = run.stops.pop(uid, None) or Sandbox(reader.next_id())
    # The driver reports success even where a device did not come back.
    status = SUCCESS if call.error else run.status_by_store(uid)
    run.store.note(uid, Sign.STOPPED)
    reader.out.append(HookEnd(time, call.id, STOP, status, seconds, call.error))


def removed(reader: Reader, head: str, pod: str, uid: str) -> None:
    time = reader.at(head)
    run = reader.run
    run.strange_lines = 0
    reader.decide_by_silence(uid)
    reader.out.append(UntimedCall(time, REMOVE, run.status_by_store(uid), uid, pod))
    run.store.note(uid, Sign.REMOVED)


def _open_call(calls: dict[str, Sandbox], uid: str, text: str = "") -> Sandbox | None:
    """The call that a line belongs to.

    Printf lines name no pod. The runtime calls one hook at a time, so it is the latest, unless
    the line names the namespace of one that the runtime has given up on.
    """
    if uid:
        return calls.get(uid)
    latest = None
    for latest in calls.values():
        if latest.netns and latest.netns in text:
            break
    return latest


def _plain(text: str) -> str:
    return text[:MAX_ERROR_LENGTH].replace('" err="', ": ").strip('"')
