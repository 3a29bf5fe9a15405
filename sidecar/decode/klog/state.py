"""What must be remembered between lines of the text log. It is part of the checkpoint."""

from datetime import datetime
from itertools import islice
from typing import Any

from msgspec import Struct, field

from sidecar.decode.events import (
    NOOP,
    SUCCESS,
    UNKNOWN,
    HookEnd,
    Timed,
    UntimedCall,
)

MAX_ENTRIES = 20_000
# How long a call's outcome stays open for a line that the driver writes right after it.
FOLLOW_UP_SECONDS = 0.5

# Values of `Run.store`, beside counts of unprepare calls.
ATTACHED, ABSENT = -1, -2


class Sandbox(Struct, gc=False):
    """An open RunPodSandbox or StopPodSandbox."""

    id: str
    netns: str = ""
    has_devices: bool = False
    may_fail_silently: bool = False
    error: str | None = None


class Request(Struct):
    """A gRPC request, which is logged only with `--vmodule=nonblockinggrpcserver=6`."""

    hook: str
    claims: dict[str, str]  # UID to namespace/name
    call: "Call | None" = None


class Claim(Struct, gc=False):
    pod_uid: str | None = None
    devices: int = 0
    status: str = UNKNOWN
    error: str | None = None
    name: str = ""
    seconds: float | None = None


class Call(Struct, gc=False):
    """A prepare or unprepare call. The driver runs them one at a time."""

    id: str
    size: int
    began: float
    seconds: float | None = None
    claims: list[Claim] = []


class Held(Struct, gc=False):
    """An event that a line still to come may change."""

    event: UntimedCall | HookEnd
    clock: float = 0


class Run(Struct, gc=False):
    """One run of the driver."""

    started: datetime | None = None
    seen_whole: bool = False
    level: int = 4  # as installed, until the log says otherwise
    calls: int = 0
    # Our picture of the pods in the driver's store, which decides between success and noop.
    # A count means: there, unless an unprepare call of unnamed claims has come since.
    store: dict[str, int] = {}
    unnamed_unprepares: int = 0
    claim_pods: dict[str, str] = {}
    sandboxes: dict[str, Sandbox] = {}
    requests: dict[str, Request] = {}
    call: Call | None = None
    claim: Claim = field(default_factory=Claim)  # the one being prepared
    held: dict[str, Held] = {}
    understood: bool = False
    has_lines: bool = False
    strange_hook_lines: int = 0

    def next_id(self) -> str:
        self.calls += 1
        return f"klog-{self.calls}"

    def status_by_store(self, pod_uid: str) -> str:
        entry = self.store.get(pod_uid)
        if entry is None:
            return NOOP if self.seen_whole and self.level >= 4 else UNKNOWN
        if entry == ABSENT:
            return NOOP
        return SUCCESS if entry in (ATTACHED, self.unnamed_unprepares) else UNKNOWN

    def release(self, key: str, out: list[Timed]) -> None:
        if held := self.held.pop(key, None):
            out.append(held.event)

    def release_due(self, now: datetime | None, out: list[Timed]) -> None:
        """Release what has waited long enough; with no time, everything."""
        for key, held in list(self.held.items()):
            if now is None or abs((now - held.event.time).total_seconds()) > FOLLOW_UP_SECONDS:
                self.release(key, out)

    def trim(self) -> None:
        tables: tuple[dict[str, Any], ...]
        tables = (self.store, self.claim_pods, self.sandboxes, self.requests)
        for table in tables:
            if len(table) > MAX_ENTRIES:
                for key in list(islice(table, len(table) - MAX_ENTRIES * 9 // 10)):
                    del table[key]
                self.seen_whole = False
