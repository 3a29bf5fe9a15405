"""The metrics of saved logs."""

from collections.abc import Iterator
from datetime import datetime

from sidecar.metrics import events, problems
from sidecar.metrics.families import Family
from sidecar.pipeline.view import View


def of_saved_log(view: View, now: datetime) -> Iterator[Family]:
    yield from events.totals(view)
    yield from events.present(view, now)
    yield from problems.problems(view.own_verdict(now), now)
