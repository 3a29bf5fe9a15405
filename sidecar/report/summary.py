"""The figures of a report, as plain data. `report --json` prints exactly this."""

import math
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import accumulate, chain

from msgspec import Struct

from sidecar.decode.events import FAILED, NOOP, UNKNOWN
from sidecar.judge.verdict import Verdict
from sidecar.pipeline.view import View
from sidecar.track.counts import Fatal, HookCounts, PodNote
from sidecar.track.histogram import Histogram

_QUANTILES = (0.5, 0.95, 0.99)


class Latency(Struct):
    observed: int
    p50: float
    p95: float
    p99: float
    max: float


class HookRow(Struct):
    hook: str
    calls: int
    noop: int
    failed: int
    unknown: int
    failure_rate: float | None  # of the calls that succeeded or failed
    past_deadline: int
    abandoned: int
    in_flight: int
    seconds: Latency | None  # of all but the noop calls, which would hide the rest


class Failure(Struct):
    hook: str
    reason: str
    count: int
    example: str


class Summary(Struct):
    first_event: datetime | None
    last_event: datetime | None
    events: int
    driver_starts: int
    runtime_disconnects: int
    last_fatal: Fatal | None
    exact_percentiles: bool
    hooks: list[HookRow]
    pod_setup_seconds: Latency | None
    pod_teardown_seconds: Latency | None
    failures: list[Failure]
    slowest_pods: list[PodNote]
    waiting_pods: list[PodNote]
    attach_missed: int
    missed_pods: list[PodNote]
    discarded_lines: dict[str, int]
    log_gaps: int
    warning: str | None


def summarise(view: View, verdict: Verdict, now: datetime) -> Summary:
    counts = view.counts
    hooks = counts.hooks.items()
    failures = [failure for name, hook in hooks for failure in _failures(name, hook)]
    return Summary(
        first_event=counts.first_event,
        last_event=counts.last_event,
        events=counts.events,
        driver_starts=counts.driver_starts,
        runtime_disconnects=counts.runtime_disconnects,
        last_fatal=counts.last_fatal,
        exact_percentiles=counts.keeps_samples,
        hooks=[_row(name, hook, view.in_flight[name].calls) for name, hook in hooks],
        pod_setup_seconds=_latency([counts.setup]),
        pod_teardown_seconds=_latency([counts.teardown]),
        failures=sorted(failures, key=lambda failure: -failure.count),
        slowest_pods=counts.slowest,
        waiting_pods=[PodNote(w.pod, w.since, w.age(now), w.cause) for w in verdict.waits],
        attach_missed=counts.attach_missed,
        missed_pods=counts.missed[::-1],
        discarded_lines=counts.discarded,
        log_gaps=sum(counts.gaps.values()),
        warning=view.blindness,
    )


def _row(name: str, hook: HookCounts, in_flight: int) -> HookRow:
    calls = Counter({status: histogram.count for status, histogram in hook.calls.items()})
    decided = calls.total() - calls[NOOP] - calls[UNKNOWN]
    return HookRow(
        hook=name,
        calls=calls.total(),
        noop=calls[NOOP],
        failed=calls[FAILED],
        unknown=calls[UNKNOWN],
        failure_rate=calls[FAILED] / decided if decided else None,
        past_deadline=hook.late,
        abandoned=sum(hook.abandoned.values()),
        in_flight=in_flight,
        seconds=_latency(h for status, h in hook.calls.items() if status != NOOP),
    )


def _failures(name: str, hook: HookCounts) -> list[Failure]:
    """A call that failed through its claims would only repeat their reasons."""
    reasons = Counter(hook.claim_failures) + Counter(hook.own_errors)
    return [Failure(name, r, count, hook.examples.get(r, "")) for r, count in reasons.items()]


def _latency(histograms: Iterable[Histogram]) -> Latency | None:
    """By nearest rank; without samples, by a straight line through the rank's bucket."""
    parts = [histogram for histogram in histograms if histogram.observed]
    if not parts:
        return None
    total, longest = sum(h.observed for h in parts), max(h.longest for h in parts)
    ranks = [math.ceil(round(quantile * total, 6)) for quantile in _QUANTILES]
    if parts[0].samples is not None:
        samples = sorted(chain.from_iterable(h.samples or () for h in parts))
        p50, p95, p99 = (samples[rank - 1] for rank in ranks)
    else:
        p50, p95, p99 = (_estimate(parts, rank, longest) for rank in ranks)
    return Latency(total, p50, p95, p99, longest)


def _estimate(parts: list[Histogram], rank: int, longest: float) -> float:
    counts = [sum(bucket) for bucket in zip(*(h.counts for h in parts), strict=True)]
    edges = [0.0, *parts[0].bounds, math.inf]
    bucket, upto = next((i, n) for i, n in enumerate(accumulate(counts)) if n >= rank)
    low, high = edges[bucket], min(edges[bucket + 1], longest)
    return high - (high - low) * (upto - rank) / counts[bucket]
