"""Everything that only ever grows, and the caps that keep its labels few."""

from collections.abc import Container, Iterator
from datetime import datetime

from msgspec import Struct

from sidecar.decode.events import HOOKS
from sidecar.decode.reasons import MAX_ERROR_LENGTH, REASONS
from sidecar.track.histogram import Histogram

OVERFLOW = "<other>"
LABEL_CAPS = {"hook": 32, "reason": 64, "runtime_handler": 16}
_ALWAYS_ALLOWED: dict[str, Container[str]] = {"hook": HOOKS, "reason": REASONS}


class HookCounts(Struct, gc=False):
    calls: dict[str, Histogram] = {}  # by status
    claims: dict[str, Histogram] = {}  # by status
    errors: dict[str, int] = {}  # by reason
    claim_failures: dict[str, int] = {}  # by reason
    examples: dict[str, str] = {}  # the latest error of each reason
    abandoned: dict[str, int] = {}  # by reason
    late: int = 0


class PodNote(Struct):
    """A pod worth naming in a summary."""

    pod: str
    time: datetime
    seconds: float
    detail: str = ""


class Counts(Struct, gc=False):
    bounds: tuple[float, ...]
    setup: Histogram
    teardown: Histogram
    hooks: dict[str, HookCounts] = {}
    sandboxes: dict[str, dict[str, Histogram]] = {}  # by runtime handler, then status
    labels: dict[str, set[str]] = {}
    gaps: dict[str, int] = {}
    limits: dict[str, int] = {}
    anomalies: dict[str, int] = {}
    events: int = 0
    driver_starts: int = 0
    devices_prepared: int = 0
    attach_missed: int = 0
    first_event: datetime | None = None
    last_event: datetime | None = None
    slowest: list[PodNote] = []
    missed: list[PodNote] = []

    @classmethod
    def empty(
        cls, bounds: tuple[float, ...], pod_bounds: tuple[float, ...], keep_samples: bool
    ) -> "Counts":
        setup, teardown = (Histogram.empty(pod_bounds, keep_samples) for _ in range(2))
        return cls(bounds, setup, teardown, {hook: HookCounts() for hook in HOOKS})

    def label(self, name: str, value: str) -> str:
        """The value, or OVERFLOW once the label has its fill of others."""
        seen = self.labels.setdefault(name, set())
        if value in seen or value in _ALWAYS_ALLOWED.get(name, ()):
            return value
        if len(seen) >= LABEL_CAPS[name]:
            bump(self.limits, name)
            return OVERFLOW
        seen.add(value)
        return value

    def hook(self, name: str) -> HookCounts:
        return self.hooks.get(name) or self.hooks.setdefault(self.label("hook", name), HookCounts())

    def histogram(self, table: dict[str, Histogram], status: str) -> Histogram:
        if status not in table:
            table[status] = Histogram.empty(self.bounds, self.setup.samples is not None)
        return table[status]

    def failure(
        self, hook: HookCounts, table: dict[str, int], reason: str, error: str | None
    ) -> None:
        reason = self.label("reason", reason)
        bump(table, reason)
        if error:
            hook.examples[reason] = error[:MAX_ERROR_LENGTH]

    def rebound(self, bounds: tuple[float, ...], pod_bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.setup.rebound(pod_bounds)
        self.teardown.rebound(pod_bounds)
        for table in self._tables():
            for histogram in table.values():
                histogram.rebound(bounds)

    def _tables(self) -> Iterator[dict[str, Histogram]]:
        yield from self.sandboxes.values()
        for hook in self.hooks.values():
            yield from (hook.calls, hook.claims)


def bump(table: dict[str, int], key: str, by: int = 1) -> None:
    table[key] = table.get(key, 0) + by
