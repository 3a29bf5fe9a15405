"""Turn finished calls and claims into counts."""

from collections.abc import Callable, Iterable

from sidecar.decode.events import (
    FAILED,
    NOT_KNOWN,
    PREPARE,
    RUN,
    SUCCESS,
    UNKNOWN,
    ClaimResult,
    HookEnd,
    HookStart,
    UntimedCall,
)
from sidecar.limits import MAX_ERROR_LENGTH
from sidecar.track.counts import ByStatus, Counts, HookCounts, Tally, bump
from sidecar.track.labels import OVERFLOW, Labels

Ended = tuple[HookEnd, HookStart | None, float | None]  # with its duration


class Counting:
    def __init__(self, counts: Counts, labels: Labels, reason_for: Callable[[str | None], str]):
        self.counts = counts
        self.reason_for = reason_for
        self._labels = labels

    def hook(self, name: str) -> HookCounts:
        hooks = self.counts.hooks
        return hooks.get(name) or hooks.setdefault(self._admit("hook", name), HookCounts())

    # Calls and claims are counted a batch at a time, and each look-up that usually succeeds is
    # written out. Together that spares every event several function calls.
    def calls(self, ended: Iterable[Ended]) -> None:
        counts = self.counts
        hooks = counts.hooks
        for end, start, seconds in ended:
            status = end.status
            table = (hooks.get(end.hook) or self.hook(end.hook)).calls
            histogram = table.get(status) or counts.histogram(table, status)
            if seconds is None:
                histogram.untimed += 1
                continue
            pod = start.pod if start else None
            histogram.observe(seconds, pod, end.time)
            if end.hook == RUN:
                handler = (start and start.runtime_handler) or NOT_KNOWN
                table = counts.sandboxes.get(handler) or self._sandboxes(handler)
                histogram = table.get(status) or counts.histogram(table, status)
                histogram.observe(seconds, pod, end.time)

    def claims(self, results: Iterable[ClaimResult]) -> None:
        counts = self.counts
        hooks = counts.hooks
        for result in results:
            status = result.status
            table = (hooks.get(result.hook) or self.hook(result.hook)).claims
            histogram = table.get(status) or counts.histogram(table, status)
            if result.duration_seconds is None:
                histogram.untimed += 1
            else:
                histogram.observe(result.duration_seconds, result.pod, result.time)
            if result.devices and status == SUCCESS and result.hook == PREPARE:
                counts.devices_prepared += len(result.devices)

    def untimed_call(self, call: UntimedCall) -> None:
        hook = self.counts.hooks.get(call.hook) or self.hook(call.hook)
        self.counts.histogram(hook.calls, call.status).untimed += 1
        if call.unnamed_claims:
            self.counts.histogram(hook.claims, UNKNOWN).untimed += call.unnamed_claims
        if call.status == FAILED:
            self.call_error(call.hook, call.error, through_claim=False)

    def call_error(self, name: str, error: str | None, through_claim: bool) -> str:
        """Returns its reason, as a label."""
        hook = self.hook(name)
        reason = self._failure(hook, hook.errors, self.reason_for(error), error)
        if not through_claim:
            bump(hook.own_errors, reason)
        return reason

    def claim_failure(self, result: ClaimResult) -> str:
        """Returns its reason, as a label."""
        hook = self.hook(result.hook)
        reason = result.reason or self.reason_for(result.error)
        return self._failure(hook, hook.claim_failures, reason, result.error)

    def _failure(self, hook: HookCounts, tally: Tally, reason: str, error: str | None) -> str:
        reason = self._admit("reason", reason)
        bump(tally, reason)
        if error:
            hook.examples[reason] = error[:MAX_ERROR_LENGTH]
        return reason

    def _sandboxes(self, handler: str) -> ByStatus:
        return self.counts.sandboxes.setdefault(self._admit("runtime_handler", handler), {})

    def _admit(self, label: str, value: str) -> str:
        admitted = self._labels.admit(label, value)
        if admitted == OVERFLOW:
            bump(self.counts.limits, label)
        return admitted
