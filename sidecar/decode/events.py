"""The events. The first four are format version 1; its schema is generated from them."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

PREPARE, UNPREPARE = "PrepareResourceClaims", "UnprepareResourceClaims"
RUN, CREATE = "RunPodSandbox", "CreateContainer"
STOP, REMOVE = "StopPodSandbox", "RemovePodSandbox"
HOOKS = (PREPARE, UNPREPARE, RUN, CREATE, STOP, REMOVE)

SUCCESS, FAILED, NOOP, UNKNOWN = "success", "failed", "noop", "unknown"
NOT_KNOWN = "<n/a>"
MAX_SECONDS = 86400.0

if TYPE_CHECKING:
    Status = str  # the text log adds UNKNOWN, which a driver may not write
else:
    Status = Literal["success", "failed", "noop"]

Time = Annotated[datetime, Meta(tz=True)]
Version = Annotated[float, Meta(ge=1, le=1)]
Duration = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
# These stay in memory while a call or pod is open, so their length is bounded.
Key = Annotated[str, Meta(min_length=1, max_length=512)]
Text = Annotated[str, Meta(max_length=512)]


class _Event(Struct, tag_field="event", gc=False, omit_defaults=True):
    time: Time


class DriverStart(_Event, tag="driver_start"):
    """The driver started. Calls still open are abandoned."""

    v: Version = 1


class HookStart(_Event, tag="hook_start"):
    """A call began."""

    id: Key
    hook: Key
    pod_uid: Text | None = None
    pod: Text | None = None
    runtime_handler: Text | None = None
    v: Version = 1


class HookEnd(_Event, tag="hook_end"):
    """A call returned."""

    id: Key
    hook: Key
    status: Status
    duration_seconds: Duration | None = None
    error: str | None = None
    v: Version = 1


class ClaimResult(_Event, tag="claim_result"):
    """A call finished one of its claims."""

    id: Key
    hook: Key
    status: Status
    claim_uid: Key
    claim: Text
    duration_seconds: Duration | None = None
    pod_uid: Text | None = None
    pod: Text | None = None
    devices: tuple[str, ...] | None = None
    reason: Text | None = None
    error: str | None = None
    v: Version = 1


class UntimedCall(_Event, tag="untimed_call"):
    """A call of which a text log holds one line, and so no duration."""

    hook: str
    status: str
    pod_uid: str | None = None
    pod: str | None = None
    error: str | None = None
    unnamed_claims: int = 0


class LostLine(Struct):
    """A line that could not be used stood here. It has no time of its own."""


Written = DriverStart | HookStart | HookEnd | ClaimResult
Timed = Written | UntimedCall
Event = Timed | LostLine
KINDS = ("driver_start", "hook_start", "hook_end", "claim_result")
