"""`replay` and `run` against the workload's oracle."""

import gzip
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse

from sidecar.settings.model import BUCKETS
from tests.support.metrics import fetch, replay
from tests.support.programs import SIDECAR, need, sh
from tests.support.story import Replay, Story
from tests.support.workload import Node

OPENMETRICS = {"Accept": "application/openmetrics-text; version=1.0.0"}


@settings(max_examples=40)
@given(seed=st.integers(0, 10**9), durations=st.booleans(), batch=st.integers(1, 300))
def test_any_seed_in_any_batches_gives_the_oracles_values(seed, durations, batch):
    node = Node(seed, durations).run(40)
    lines, pipeline = node.lines(), Replay()
    for at in range(0, len(lines), batch):
        pipeline.feed(b"".join(lines[at : at + batch]))
    metrics = pipeline.metrics()
    assert metrics.differences(node.expected) == {}
    assert metrics("sidecar_events_total") == len(lines)
    for name in ("hooks_in_flight", "claims_prepared", "pods_waiting_for_network"):
        assert metrics(name) == 0
    assert metrics("pod_attach_missed_total") == metrics("sidecar_anomalies_total") == 0
    assert not pipeline.pods.all


@pytest.mark.parametrize("durations", [True, False])
def test_replay_and_run_give_the_oracles_values(start, durations):
    node = Node(11, durations).run(1500)
    lines, sidecar = node.lines(), start()
    sidecar.wait("sidecar_events_total", 0)
    sidecar.write(b"".join(lines))
    assert sidecar.wait("sidecar_events_total", len(lines)).differences(node.expected) == {}
    assert replay(sidecar.events).differences(node.expected) == {}
    assert replay("-", input=b"".join(lines)).differences(node.expected) == {}


@pytest.mark.parametrize("bound", BUCKETS)
def test_a_bucket_holds_its_bound_and_nothing_above(bound):
    story = Story()
    for seconds in (bound, bound * (1 + 1e-9)):
        story.event(
            "hook_end", id="1", hook="RunPodSandbox", status="success", duration_seconds=seconds
        )
    story.hook("StopPodSandbox", took=bound)
    metrics = story.metrics()
    buckets = metrics.matching(
        "hook_duration_seconds_bucket", hook="RunPodSandbox", status="success"
    )
    assert {float(s.labels["le"]): s.value for s in buckets} == {
        edge: (edge >= bound) + (edge > bound) for edge in (*BUCKETS, float("inf"))
    }
    assert metrics("hook_duration_seconds_bucket", hook="StopPodSandbox", le=str(bound)) == 1


def test_known_counters_start_at_zero(start):
    metrics = start().wait("sidecar_events_total", 0)
    assert len(metrics.matching("hook_calls_total", status="failed")) == 6
    assert metrics("claim_results_total", reason="DeviceNotFound") == 0
    assert metrics("last_event_timestamp_seconds") is None
    assert metrics("sidecar_source_up", source="slices") is None


def test_formats_gzip_and_exemplars(start):
    need("promtool")
    sidecar = start()
    sidecar.write(bytes(Story().started("slow").hook("RunPodSandbox", "x" * 300, took=3)))
    sidecar.wait("sidecar_events_total", 7)
    text = gzip.decompress(fetch(f"{sidecar.url}/metrics", {"Accept-Encoding": "gzip"})).decode()
    assert "_created" not in text
    assert "ns/slow" not in text
    for exposed in (text, sh(SIDECAR, "replay", sidecar.events).stdout):
        checked = sh("promtool", "check", "metrics", input=exposed)
        assert checked.stdout + checked.stderr == ""

    families = parse(fetch(f"{sidecar.url}/metrics", OPENMETRICS).decode())
    exemplars = {
        (family.name, s.labels["le"], s.exemplar.labels["pod"][:8])
        for family in families
        for s in family.samples
        if s.exemplar
    }
    assert exemplars >= {
        ("dranet_hook_duration_seconds", "5.0", "ns/xxxxx"),
        ("dranet_sandbox_duration_seconds", "0.1", "ns/slow"),
        ("dranet_pod_network_setup_duration_seconds", "0.25", "ns/slow"),
    }


def test_sigterm_is_a_clean_exit_and_one_error_is_logged_once(start):
    sidecar = start()
    sidecar.wait("sidecar_source_up", 1, source="links")
    sidecar.wait("sidecar_source_up", 0, source="events")
    sidecar.write(bytes(Story().event("driver_start")))
    sidecar.wait("sidecar_source_up", 1, source="events")
    sidecar.process.send_signal(signal.SIGTERM)
    assert sidecar.process.wait(30) == 0
    assert sidecar.log.count("no such file") == 1
    assert "Traceback" not in sidecar.log
