"""What the handlers of DraNet's lines share: the run's state, and the way out for events.

Two kinds of call are decided by what follows their last line: a CreateContainer, by whether a
second line comes, and a RunPodSandbox with a VRF, by what the runtime does next. Each waits in
`Run.undecided` until a line about its pod decides it, or until `FOLLOW_UP_SECONDS` have passed
on the log's clock. No other event waits for it, and no event is dated before the one before it.
"""

from contextlib import suppress
from datetime import datetime

from msgspec import Struct, field

from sidecar.decode import times
from sidecar.decode.events import (
    CREATE,
    NOOP,
    RUN,
    SUCCESS,
    UNKNOWN,
    DriverFatal,
    Event,
    HookEnd,
    LostLine,
    UntimedCall,
)
from sidecar.decode.klog import Folding
from sidecar.dranet.run import QuietSandbox, Run, Undecided
from sidecar.dranet.store import Stored
from sidecar.limits import MAX_OPEN_CALLS

FOLLOW_UP_SECONDS = 0.5


class ReaderState(Struct):
    run: Run = field(default_factory=Run)
    calls: int = 0
    latest: datetime | None = None  # the time of the last line that gave an event
    folding: Folding | None = None


class Reader:
    """It copies the state's fields, since a plain class is quicker to use than a Struct."""

    def __init__(self, state: ReaderState) -> None:
        self.run = state.run
        self.calls = state.calls
        self.latest = state.latest
        self.folding = state.folding
        self.out: list[Event] = []  # emptied after each read, and so not saved

    def state(self) -> ReaderState:
        return ReaderState(self.run, self.calls, self.latest, self.folding)

    def next_id(self) -> str:
        self.calls += 1
        return f"klog-{self.calls}"

    def at(self, head: str) -> datetime:
        """The line's time. What was due before it is decided first."""
        time = times.event_time(head)
        if self.run.undecided:
            self.decide_due(time)
        self.latest = time
        return time

    def wait_for_follow_up(self, pod_uid: str, call: Undecided) -> None:
        self.decide_by_silence(pod_uid)
        self.run.undecided[pod_uid] = call
        if len(self.run.undecided) > MAX_OPEN_CALLS:
            self.decide_by_silence(next(iter(self.run.undecided)))

    def decide_due(self, now: datetime) -> None:
        undecided = self.run.undecided
        while undecided:
            pod_uid, oldest = next(iter(undecided.items()))
            if abs((now - oldest.time).total_seconds()) <= FOLLOW_UP_SECONDS:
                return
            self.decide_by_silence(pod_uid)

    def decide_all(self) -> None:
        for pod_uid in list(self.run.undecided):
            self.decide_by_silence(pod_uid)

    def decide_by_silence(self, pod_uid: str) -> None:
        call = self.run.undecided.pop(pod_uid, None)
        if call is None:
            return
        time = self.latest or call.time
        if isinstance(call, QuietSandbox):
            self.out.append(HookEnd(time, call.id, RUN, UNKNOWN, call.seconds))
        else:
            status = self._container_status(pod_uid)
            self.out.append(UntimedCall(time, CREATE, status, pod_uid, call.pod))

    def _container_status(self, pod_uid: str) -> str:
        """With no second line. Releases before v1.1.0 never write one."""
        if self.run.logs_containers:
            return NOOP
        if self.run.store.of(pod_uid) is Stored.DOUBTFUL:
            return SUCCESS  # a pod that gets a container has not been unprepared
        return self.run.status_by_store(pod_uid)

    def died(self, line: str, last_words: str) -> None:
        # A panic that `kubectl logs` shows has no time of its own.
        with suppress(ValueError, IndexError):
            self.at(line)
        if self.latest:
            self.decide_all()
            self.out.append(DriverFatal(self.latest, last_words))

    def bad_line(self, index: int, problem: str) -> None:
        self.out.append(LostLine("bad_value", problem, index))
