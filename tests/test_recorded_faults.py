"""What the log alone says of the real-node stories, as stock DraNet wrote them."""

import gzip
import json

import pytest

from tests.support.programs import ROOT, SIDECAR, sh
from tests.support.story import Replay

FAULTS = ROOT / "tests/data/faults"
pytestmark = pytest.mark.parametrize("release", ["v1.4.0", "main"])


def summary(name):
    return json.loads(sh(SIDECAR, "report", "--json", FAULTS / f"{name}.log.gz").stdout)


def names(notes):
    """Without the suffix that each story adds."""
    return sorted(note["pod"].rpartition("-")[0] for note in notes)


def test_pods_that_started_while_the_driver_was_dead(release):
    found = summary(f"{release}-killed")
    assert names(found["missed_pods"]) == ["stories/card", "stories/dummy"]
    assert (found["driver_starts"], found["runtime_disconnects"]) == (2, 0)


def test_the_reasons_of_pods_that_keep_failing(release):
    failures = {(one["hook"], one["reason"]) for one in summary(f"{release}-killed")["failures"]}
    assert {
        ("RunPodSandbox", "RouteFailed"),
        ("PrepareResourceClaims", "InvalidConfig"),
    } <= failures


def test_a_pod_whose_nic_came_after_its_container(release):
    found = summary(f"{release}-frozen")
    assert names(found["missed_pods"]) == ["stories/late"]
    assert found["runtime_disconnects"] == 1
    assert found["waiting_pods"] == []


def test_a_driver_that_has_written_only_its_first_line_is_recognised(release):
    log = gzip.decompress((FAULTS / f"{release}-killed.log.gz").read_bytes())
    first_line = log.splitlines(keepends=True)[0]
    assert Replay().feed(first_line).metrics()("sidecar_log_unrecognized") == 0
