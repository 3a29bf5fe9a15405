"""The metrics of the judge's verdict."""

from collections.abc import Iterator
from datetime import datetime

from sidecar.decode.events import NOT_KNOWN
from sidecar.judge.verdict import Finding, Verdict
from sidecar.metrics import catalog as m
from sidecar.metrics.families import Family, single, values

MAX_PROBLEMS = 500  # twice what a kubelet runs; past it, the oldest are shown


def problems(verdict: Verdict, now: datetime) -> Iterator[Family]:
    shown = reversed(verdict.problems[:MAX_PROBLEMS])  # of two with one name, the older stays
    yield values(
        m.POD_PROBLEM,
        {(*_pod_labels(one), one.trouble.value, one.reason): one.age(now) for one in shown},
    )
    ailing = verdict.device_problems[:MAX_PROBLEMS]
    yield values(
        m.DEVICE_PROBLEM, {(one.device, one.ailment.value): one.age(now) for one in ailing}
    )
    yield single(m.DRIVER_UP, verdict.driver_up)
    if verdict.knows_pods:
        yield single(m.CLAIMS_PREPARED, verdict.claims_prepared)
        yield single(m.PODS_WAITING, len(verdict.waits))
        yield single(m.OLDEST_WAITING, verdict.waits[0].age(now) if verdict.waits else 0)


def setups(verdict: Verdict) -> Family:
    by_labels = {tuple(pod.split("/")): seconds for pod, seconds in verdict.setups.items()}
    return values(m.POD_SETUP_TIME, by_labels)


def _pod_labels(finding: Finding) -> tuple[str, str]:
    """A pod whose name is not known goes by a claim, since no UID may be a label."""
    if finding.is_named:
        namespace, _, name = finding.pod.rpartition("/")
        return namespace or NOT_KNOWN, name
    namespace, _, claim = next(iter(finding.claims), "").rpartition("/")
    return namespace or NOT_KNOWN, f"claim/{claim}" if claim else NOT_KNOWN
