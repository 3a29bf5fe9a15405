"""Sources that raise or hang, and `doctor`."""

import os
import threading
import urllib.error
from datetime import UTC, datetime

import pytest
import trustme

from sidecar.serve import server
from sidecar.serve.routes import Routes
from sidecar.settings.live import LiveSettings
from sidecar.sources.base import MAX_THREADS, Source
from sidecar.sources.sidecar import Sidecar
from sidecar.tail.scan import MAX_FILES
from tests.support.klog import Klog
from tests.support.metrics import fetch
from tests.support.programs import ROOT, SIDECAR, sh, until
from tests.support.recorded import recorded
from tests.support.story import Story


class Scripted(Source):
    name = "scripted"

    def __init__(self, *steps):
        super().__init__(LiveSettings(None, {}))
        self.steps, self.release, self.allowed = list(steps), threading.Event(), 3600

    def snapshots(self):
        while self.steps and (step := self.steps.pop(0)) != "hang":
            if isinstance(step, Exception):
                raise step
            yield step
        self.release.wait()
        yield "late"
        threading.Event().wait()

    def families(self):
        return []

    def patience(self):
        return self.allowed

    def retry_delay(self, failures, error):
        return 0


def test_a_source_that_raises_is_reported_once_and_retried(caplog):
    source = Scripted(KeyError("x"), KeyError("x"), "fresh")
    source.start()
    until(lambda: source.snapshot == "fresh")
    assert [r.getMessage() for r in caplog.records] == ["source scripted is down: KeyError: 'x'"]


def test_a_hung_source_is_replaced_and_only_a_hopeless_one_fails_healthz():
    source, sidecar = Scripted("stale"), Sidecar(LiveSettings(None, {}), use_api=False)
    sidecar.sources = [source]
    sockets = server.bind("127.0.0.1", 0)
    server.Server(Routes(sidecar, secure=False), None).start(sockets)
    health = f"http://127.0.0.1:{sockets[0].getsockname()[1]}/healthz"
    source.allowed = 0
    source.start()
    until(lambda: source.snapshot == "stale")
    for _ in range(MAX_THREADS - 1):
        source.check()
        assert not source.up and "no answer" in source.error
        assert fetch(health) == b"ok\n"
    source.check()
    with pytest.raises(urllib.error.HTTPError, match="500"):
        fetch(health)
    source.release.set()
    until(lambda: source.up and fetch(health))


def test_gauges_go_away_while_the_log_cannot_be_read_and_counters_stay(start):
    sidecar = start()
    sidecar.write(bytes(Story(datetime.now(UTC)).prepare()))
    sidecar.wait("pods_waiting_for_network", 1)
    for n in range(MAX_FILES):
        sidecar.events.with_suffix(f".jsonl.{n}").touch()
    down = sidecar.wait("sidecar_source_up", 0, source="events")
    assert (down("hooks_in_flight"), down("hook_calls_total")) == (None, 1)


def test_a_message_that_repeats_is_logged_once(start):
    sidecar = start()
    sidecar.write(recorded("main").replace(b'--v="4"', b'--v="0"'))
    for _ in range(3):  # each scrape makes the sidecar look again
        sidecar.wait("sidecar_log_unrecognized", 1)
    assert sidecar.log.count("--v=0") == 1


def test_a_scrape_shows_every_event_written_before_it(start):
    sidecar = start()
    sidecar.write(b"")
    sidecar.wait("sidecar_source_up", 1, source="events")
    for n in range(1, 50):
        sidecar.write(bytes(Story().wait(n).event("driver_start")))
        assert sidecar.scrape()("driver_starts_total") == n


def doctor(*flags, prefix=()):
    done = sh(*prefix, SIDECAR, "doctor", *flags, check=False)
    lines = done.stdout.splitlines()
    failures = [i for i, line in enumerate(lines) if line.startswith("FAIL")]
    assert all(lines[i + 1].startswith("      fix: ") for i in failures)
    assert done.returncode == bool(failures)
    return [lines[i].removeprefix("FAIL  ") for i in failures]


def test_doctor_finds_each_fault(tmp_path):
    good = ["--events", ROOT / "schemas/examples/events.jsonl"]
    assert doctor(*good, "--state-dir", tmp_path / "new") == []
    (tmp_path / "bad.yaml").write_text("oops: 1")
    (tmp_path / "quiet.log").write_bytes(bytes(Klog().boot(level=1)))
    (tmp_path / "stuck.log").write_bytes(
        bytes(Klog(datetime.now(UTC)).wait(-99).prepare("a").fail_sandbox("a"))
    )
    for flags, start, words in (
        (["--config", tmp_path / "bad.yaml"], "settings", "oops"),
        (["--events", tmp_path / "none"], "log files", "no such file"),
        (["--events", tmp_path / "quiet.log"], "log lines", "--v=1"),
        (["--events", tmp_path / "stuck.log"], "pod ns/a", "RouteFailed"),
        (["--events", tmp_path / "bad.yaml"], "log lines", "not JSON"),
        ([*good, "--state-dir", tmp_path / "bad.yaml/x"], "state folder", "Not a directory"),
        ([*good, "--sysfs", tmp_path / "none"], "RDMA", "no such folder"),
        ([*good, "--kubeconfig", tmp_path / "none"], "API", "kube-config"),
        ([*good, "--listen", "0.0.0.0:1"], "certificate", "tls.crt"),
    ):
        (failure,) = doctor(*flags)
        assert failure.startswith(start) and words in failure


def test_a_log_that_may_not_be_read_is_named_and_read_once_it_may(start, net):
    unprivileged = ["setpriv", "--bounding-set=-all"]
    sidecar = start(prefix=unprivileged)
    sidecar.events.touch(0)
    sidecar.write((ROOT / "schemas/examples/events.jsonl").read_bytes())
    assert "Permission denied" in doctor("--events", sidecar.events, prefix=unprivileged)[0]
    until(lambda: "Permission denied" in sidecar.log)
    os.chmod(sidecar.events, 0o644)
    sidecar.wait("sidecar_events_total", 16)


def test_doctor_checks_the_certificates_dates(tmp_path):
    flags = [
        "--events",
        ROOT / "schemas/examples/events.jsonl",
        "--listen",
        ":1",
        "--config",
        tmp_path / "c",
    ]
    (tmp_path / "c").write_text(f"tls: {{cert_file: {tmp_path}/pem, key_file: {tmp_path}/pem}}")
    trustme.CA().issue_cert("a").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    assert doctor(*flags) == []
    expired = trustme.CA().issue_cert("a", not_after=datetime(2020, 1, 1))
    expired.private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    assert "expired" in doctor(*flags)[0]
