"""A node's first failure and first slow call show in `rate()`: their series were there, at 0."""

import pytest

from sidecar.decode.events import HOOKS, PREPARE, RUN, STOP
from tests.support.story import Story

ERRORS = {PREPARE: "dhcp timed out", RUN: "configuring routes", STOP: "return network device"}


def test_no_counter_or_bucket_of_the_six_hooks_starts_above_0():
    before = Story().event("driver_start").metrics().counters()
    story = Story()
    for status in ("success", "failed"):
        error = "dhcp timed out" if status == "failed" else None
        story.prepare(status=status, error=error).unprepare(status=status)
        for hook in HOOKS:
            story.hook(hook, status=status, took=3, error=error and ERRORS.get(hook, "broken"))
    born = story.metrics().counters().keys() - before.keys()
    # A runtime handler's name cannot be known beforehand.
    assert {key for key in born if not key.startswith("dranet_sandbox_duration")} == set()


@pytest.mark.parametrize("hook", HOOKS)
def test_an_empty_histogram_is_whole(hook):
    metrics = Story().event("driver_start").metrics()
    labels = {"hook": hook, "status": "failed"}
    assert metrics("hook_duration_seconds_bucket", **labels, le="+Inf") == 0
    assert metrics("hook_duration_seconds_count", **labels) == 0
