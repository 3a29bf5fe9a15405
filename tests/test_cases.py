"""Logs of faults, each with its right value. docs/dranet.md says where they come from."""

import json

import pytest

from tests.support.metrics import Metrics, replay
from tests.support.programs import ROOT, SIDECAR, sh

CASES = ROOT / "tests/data/cases"
RUN = "RunPodSandbox"


def summary(case, *flags):
    return json.loads(sh(SIDECAR, "report", "--json", CASES / case, *flags).stdout)


def names(notes):
    return [note["pod"] for note in notes]


def test_stuck_pods_wait_on_while_healthy_ones_are_deleted():
    during = summary("real-node.log.gz", "--until", "2027-01-02T15:51:30Z")["waiting_pods"]
    assert [round(pod["seconds"]) for pod in during] == [99, 99, 98]
    assert "default/hostclaim" in names(summary("real-node.log.gz")["waiting_pods"])


def test_the_counts_on_a_real_node_are_the_drivers_own():
    ours = replay(CASES / "real-node.log.gz")
    theirs = Metrics((CASES / "real-node.prom").read_text())
    counted = [sample for sample in theirs.samples if sample.name.endswith("requests_total")]
    assert len(counted) == 12
    for sample in counted:
        hook, status = sample.labels["method"], sample.labels["status"]
        known = ours("hook_calls_total", hook=hook, status=status)
        unknown = ours("hook_calls_total", hook=hook, status="unknown") or 0
        assert known <= sample.value <= known + unknown
        assert not unknown or hook in ("UnprepareResourceClaims", "RemovePodSandbox")
    assert ours("hook_calls_total") == sum(sample.value for sample in counted)
    assert ours("pod_attach_missed_total") == 0


def test_a_pod_that_the_runtime_started_while_the_driver_was_frozen():
    assert replay(CASES / "real-nri-timeout.log.gz")("driver_runtime_disconnects_total") == 1
    assert names(summary("real-nri-timeout.log.gz")["missed_pods"]) == ["default/slow2"]
    drawn = sh(SIDECAR, "report", CASES / "real-nri-timeout.log.gz", "--pod", "default/slow2")
    assert "Started without its network" in drawn.stdout


def test_a_pod_is_found_by_the_name_that_its_metric_has():
    (sample,) = replay(CASES / "held-events.log").matching("pod_problem_seconds")
    assert len(summary("held-events.log", "--pod", sample.labels["pod"])["steps"]) == 3


def test_a_pod_that_started_while_the_driver_was_down():
    found = summary("hooks-skipped.log")
    assert (names(found["missed_pods"]), found["waiting_pods"]) == (["ml/a"], [])


def test_a_stuck_pod_after_a_deleted_one():
    (pod,) = summary("held-events.log")["waiting_pods"]
    assert (pod["pod"], round(pod["seconds"])) == ("claim ml/new-nic", 600)


def test_an_error_over_several_lines():
    metrics = replay(CASES / "multi-line-error.log")
    assert metrics("hook_errors_total", hook=RUN, reason="RouteFailed") == 2
    assert metrics("pods_waiting_for_network") == 1


def test_a_prepare_that_waited_for_its_turn_is_past_its_deadline():
    metrics = replay(CASES / "queued.log")
    assert metrics("hook_deadline_exceeded_total") == 1
    assert metrics("hook_duration_seconds_sum") == pytest.approx(0.002)


def test_the_last_words_of_a_driver_that_keeps_dying():
    shown = sh(SIDECAR, "report", CASES / "fatal-start.log").stdout
    assert "driver failed to start: context deadline exceeded" in shown


def test_a_pod_that_the_driver_pruned():
    metrics = replay(CASES / "v1.3.0-pruned.log")
    assert metrics("hook_calls_total", hook=RUN, status="noop") == 1
    assert (metrics("pod_attach_missed_total"), metrics("hook_errors_total")) == (1, 0)


def test_a_vrf_that_fails_unlogged():
    metrics = replay(CASES / "v1.3.0-vrf.log")
    assert metrics("hook_calls_total", hook=RUN, status="failed") == 3
    assert metrics("pods_waiting_for_network") == 1


def test_a_release_with_one_line_for_a_container():
    metrics = replay(CASES / "v1.0.1.log")
    assert metrics("hook_calls_total", hook="CreateContainer", status="success") == 1
