"""The runtime's hooks: printf style up to DraNet v1.4.0, structured after it."""

from sidecar.decode.events import (
    CREATE,
    FAILED,
    NOOP,
    RUN,
    STOP,
    SUCCESS,
    UNKNOWN,
    HookEnd,
    HookStart,
    Timed,
    UntimedCall,
)
from sidecar.decode.klog import times
from sidecar.decode.klog.state import ABSENT, ATTACHED, MAX_ENTRIES, Held, Run, Sandbox
from sidecar.decode.reasons import MAX_ERROR_LENGTH

_HOST_NETWORK = "no device was touched: the pod is on the host network"


def started(run: Run, out: list[Timed], head: str, hook: str, pod: str, uid: str) -> None:
    time = times.event_time(head)
    run.strange_hook_lines = 0
    if uid in run.held:
        run.release(uid, out)
    if hook in (RUN, STOP):
        call = run.sandboxes[hook + uid] = Sandbox(run.next_id())
        out.append(HookStart(time, call.id, hook, uid, pod))
    elif hook == CREATE:
        # Only a pod with devices gets a second line, from level 3 on.
        status = NOOP if run.level >= 3 else UNKNOWN
        run.held[uid] = Held(UntimedCall(time, CREATE, status, uid, pod), times.clock(head))
    else:
        out.append(UntimedCall(time, hook, run.status_by_store(uid), uid, pod))
        if run.store.get(uid) not in (ATTACHED, run.unnamed_unprepares):
            run.store.pop(uid, None)


def created(run: Run, out: list[Timed], head: str, uid: str) -> None:
    held = run.held.get(uid)
    if held and isinstance(call := held.event, UntimedCall):
        time, seconds, call_id = (
            times.event_time(head),
            times.since(held.clock, head),
            run.next_id(),
        )
        del run.held[uid]
        out.append(HookStart(call.time, call_id, CREATE, uid, call.pod))
        out.append(HookEnd(time, call_id, CREATE, SUCCESS, seconds))


def finished(run: Run, out: list[Timed], head: str, hook: str, uid: str, took: str) -> None:
    time, seconds = times.event_time(head), times.go_duration(took)
    call = run.sandboxes.pop(hook + uid, None)
    if call is None:
        out.append(HookEnd(time, run.next_id(), hook, UNKNOWN, seconds))
    elif hook == STOP:
        # The driver reports success even where a device did not come back.
        status = SUCCESS if call.error else run.status_by_store(uid)
        out.append(HookEnd(time, call.id, STOP, status, seconds, call.error))
        if run.store.get(uid) == ATTACHED:
            run.store[uid] = run.unnamed_unprepares
    else:
        end = HookEnd(time, call.id, RUN, _run_status(run, uid, call), seconds, call.error)
        if end.status == FAILED and not end.error:
            end.error = _HOST_NETWORK
        if end.status != UNKNOWN:
            run.store[uid] = ABSENT if end.status == NOOP else ATTACHED
        if call.may_fail_silently and end.status == SUCCESS:
            run.held[uid] = Held(end)
        else:
            out.append(end)


def _run_status(run: Run, uid: str, call: Sandbox) -> str:
    if call.error:
        return FAILED
    if call.has_devices:
        return SUCCESS
    if run.level < 3:
        return UNKNOWN
    # The one way to fail before any line is to be on the host network.
    return NOOP if run.store.get(uid, ABSENT) == ABSENT else FAILED


def _open(run: Run, hook: str, uid: str | None, text: str = "") -> Sandbox | None:
    """The call that a line belongs to. Printf lines name no pod, but some name its namespace."""
    if uid:
        return run.sandboxes.get(hook + uid)
    latest = None
    for count, (key, call) in enumerate(reversed(run.sandboxes.items())):
        if count > 64:
            break
        if key.startswith(hook):
            if call.netns and call.netns in text:
                return call
            latest = latest or call
    return latest


def namespace_set(run: Run, out: list[Timed], head: str, uid: str, netns: str) -> None:
    if call := _open(run, RUN, uid):
        call.netns, call.has_devices = netns, True


def device_begun(run: Run, out: list[Timed], head: str, uid: str | None, config: str) -> None:
    if call := _open(run, RUN, uid):
        call.has_devices = True
        # A failed VRF logs no error; only the Kubernetes event that follows the call tells.
        call.may_fail_silently |= "VRFConfig)(0x" in config


def attach_event(run: Run, out: list[Timed], head: str, pod: str, message: str) -> None:
    if "configuring VRF" not in message:
        return
    # The event's goroutine can be ahead of the call's last line.
    for call in run.sandboxes.values():
        if call.may_fail_silently and call.netns in message:
            call.error = message[:MAX_ERROR_LENGTH]
            return
    for held in run.held.values():
        if held.event.hook == RUN and held.event.status == SUCCESS:
            held.event.status, held.event.error = FAILED, message[:MAX_ERROR_LENGTH]
            return


def run_failed(run: Run, out: list[Timed], head: str, text: str, uid: str | None = None) -> None:
    if call := _open(run, RUN, uid, text):
        call.error = _plain(text)


def stop_failed(run: Run, out: list[Timed], head: str, text: str, uid: str | None = None) -> None:
    if call := _open(run, STOP, uid, text):
        call.error = _plain(text)


def _plain(text: str) -> str:
    return text[:MAX_ERROR_LENGTH].replace('" err="', ": ").strip('"')


def restored(run: Run, out: list[Timed], head: str, uid: str) -> None:
    if len(run.store) < MAX_ENTRIES:
        run.store[uid] = run.unnamed_unprepares
