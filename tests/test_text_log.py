"""What DraNet's text log leaves to be worked out, story by story."""

import gzip

import pytest

from sidecar.decode.decoder import Decoder
from sidecar.decode.events import CREATE, PREPARE, RUN, STOP
from sidecar.decode.klog import Grammar
from sidecar.dranet.dialect import DraNet
from sidecar.dranet.reader import Reader, ReaderState
from sidecar.dranet.store import MAX_PODS
from sidecar.limits import MAX_OPEN_CALLS
from tests.support.klog import Klog
from tests.support.metrics import replay
from tests.support.programs import ROOT
from tests.support.story import Replay, Story

CALLS = "hook_calls_total"
MISSED = "pod_attach_missed_total"
DISCONNECTS = "driver_runtime_disconnects_total"
RECORDED = sorted((ROOT / "tests/data").glob("**/*.log.gz"))


def stuck(*pods):
    log = Klog().boot()
    for pod in pods:
        log.prepare(pod).fail_sandbox(pod)
    return log


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_events_leave_the_decoder_in_the_order_of_time(path):
    decoder = Decoder(DraNet())
    times = [
        e.time for e in [*decoder.decode(gzip.decompress(path.read_bytes())), *decoder.finish()]
    ]
    assert times and times == sorted(times)


def test_an_unprepare_after_a_stop_is_that_pods():
    log = stuck("a").started("b").stop("b").unprepare().wait(600)
    assert (log.waiting(), log.metrics()("claims_prepared")) == (["ns/a"], 1)


def test_an_unprepare_after_the_stop_of_a_pod_from_before_the_log_is_that_pods():
    log = Klog().prepare("a").fail_sandbox("a").stop("old").unprepare().wait(600)
    assert log.waiting() == ["ns/a"]


def test_an_unprepare_is_not_for_a_pod_whose_old_sandbox_was_cleared_away():
    log = stuck("a").started("b").stop("b").remove("b").unprepare().wait(200)
    assert (log.waiting(), log.metrics()("claims_prepared")) == ([], 1)


def test_a_stuck_pod_is_not_released_while_a_running_ones_stop_may_have_been_missed():
    log = Klog().boot().started("b").say("dra.net NRI plugin closed").synchronize("b")
    log.prepare("a").fail_sandbox("a").unprepare()
    assert log.waiting() == ["ns/a"]
    assert log.remove("b").metrics()("claims_prepared") == 1


def test_an_unprepare_is_not_for_a_running_pod_that_was_stopped_long_before():
    log = Klog().boot().started("b").stop("b").wait(100).prepare("a").fail_sandbox("a").unprepare()
    assert log.metrics()("claims_prepared") == 2


def test_of_two_stuck_pods_the_one_that_stops_retrying_was_deleted():
    log = stuck("a", "b").unprepare()
    assert log.waiting() == ["ns/a", "ns/b"]
    for _ in range(14):
        log.wait(14).fail_sandbox("b")
    assert log.waiting() == ["ns/b"]
    assert log.wait(190).waiting() == ["ns/b"]


def test_as_many_unprepares_as_stuck_pods_release_them_all():
    log = stuck("a", "b").unprepare().unprepare()
    assert (log.waiting(), log.metrics()("claims_prepared")) == ([], 0)


def test_a_released_pod_that_tries_again_is_back_with_its_true_age():
    metrics = stuck("a").unprepare().wait(100).fail_sandbox("a").metrics()
    assert metrics("pod_oldest_waiting_seconds") == pytest.approx(100, abs=0.1)


def test_a_claims_name_used_again_starts_a_new_wait():
    log = Klog().boot().prepare("a", "no", names_pod=False).unprepare().wait(100)
    assert log.prepare("a", "no", names_pod=False).metrics()("pod_oldest_waiting_seconds") < 1


@pytest.mark.parametrize(
    ("log", "status"),
    [(Klog().boot(4), "failed"), (Klog().boot(2), "unknown"), (Klog(), "unknown")],
    ids=["full level", "low level", "level not seen"],
)
def test_a_prepare_that_logs_neither_a_device_nor_an_error(log, status):
    metrics = log.prepare("a", names_pod=False).metrics()
    assert metrics(CALLS) == metrics(CALLS, hook=PREPARE, status=status) == 1
    assert metrics("pods_waiting_for_network") == (status == "failed")


def test_a_claim_shared_by_pods_names_none_of_them():
    log = Klog().boot().say("PrepareResourceClaims is called: number of claims: 1")
    log.say("Claim Resources for pods [uid-elsewhere uid-a] : driver.PodConfig{}")
    log.say("PrepareResourceClaim Claim ns/shared  took 1ms").create("a", second_line=False)
    assert (log.waiting(), log.metrics()(CALLS, hook=CREATE, status="success")) == ([], 1)


@pytest.mark.parametrize(
    ("then", "status"),
    [
        (lambda log: log.say("updated status for claim ns/a-nic"), "success"),
        (lambda log: log.create("a"), "success"),
        (lambda log: log.stop("a"), "failed"),
        (lambda log: log.wait(5).stop("a"), "unknown"),
        (lambda log: log.wait(5), "unknown"),
    ],
)
def test_what_follows_decides_a_sandbox_with_a_vrf(then, status):
    metrics = then(Klog().boot().prepare("a").run("a", vrf=True)).metrics()
    assert metrics(CALLS, hook=RUN) == metrics(CALLS, hook=RUN, status=status) == 1
    assert metrics("hook_deadline_exceeded_total") == metrics(MISSED) == 0


def test_one_line_for_an_unknown_pods_container_is_noop_only_in_a_release_that_has_two():
    assert Klog().create("x", False).metrics()(CALLS, status="unknown") == 1
    assert Klog().create("a").create("x", False).metrics()(CALLS, status="noop") == 1


def test_a_silent_sandbox_is_unknown_below_the_full_level():
    assert Klog().boot(2).run("a", devices=False).metrics()(CALLS, status="unknown") == 1


def test_after_a_gap_a_pod_that_we_have_not_seen_may_have_devices():
    after = Replay().feed(bytes(Klog().boot())).gap().feed(bytes(Klog().wait(9).stop("a")))
    assert after.metrics()(CALLS, hook=STOP, status="unknown") == 1


def test_a_gap_inside_a_sandbox_call_may_have_held_its_error():
    lines = Klog().boot().prepare("a").run("a").lines
    metrics = Replay().feed(b"".join(lines[:-1])).gap().feed(lines[-1]).metrics()
    assert metrics(CALLS, hook=RUN, status="success") == 0


def test_each_drop_by_the_runtime_counts_once_and_a_shutdown_does_not():
    log = Klog().boot()
    for _ in range(2):
        log.say("dra.net NRI plugin closed").say("Restarting NRI plugin 0 out of 5").synchronize()
    log.say('Received shutdown signal: "terminated"').say("dra.net NRI plugin closed")
    assert log.metrics()(DISCONNECTS) == 2


def test_a_pod_that_starts_after_the_driver_has_reconnected_missed_nothing():
    log = Klog().boot().prepare("a").say("dra.net NRI plugin closed").synchronize()
    assert log.run("a").create("a").metrics()(MISSED) == 0


@pytest.mark.parametrize("history", [Klog(), Klog().boot().started("a")], ids=["unseen", "seen"])
def test_a_dead_sandbox_that_is_listed_after_a_reboot_is_no_missed_attach(history):
    log = history.boot().prepare("a").synchronize("a")
    assert (log.metrics()(MISSED), log.waiting()) == (0, ["ns/a"])


def test_a_dead_sandbox_of_a_pod_whose_next_one_fails_is_no_missed_attach():
    log = Klog().boot().started("a").stop("a").fail_sandbox("a").boot().synchronize("a")
    assert (log.metrics()(MISSED), log.waiting()) == (0, ["ns/a"])


@pytest.mark.parametrize(
    ("die", "words"),
    [
        (lambda log: log.say("anything at all", severity="F"), "anything at all"),
        (lambda log: log.raw("panic: index out of range [3] with length 2"), "panic: index"),
        (lambda log: log.raw("fatal error: concurrent map writes"), "fatal error: concurrent"),
    ],
)
def test_the_drivers_last_words(die, words):
    log = die(Klog().boot()).say("an INFO line that says F0102 and panic: no")
    assert Replay().feed(bytes(log)).view().counts.last_fatal.error.startswith(words)


def test_two_values_of_several_lines_in_one_entry():
    log = Klog().say('"RunPodSandbox" pod="ns/a" podUID="u"')
    log.say('"RunPodSandbox error moving network device" err=<').raw("\tone").raw(
        "\tLink not found"
    )
    log.raw(" > more=<").raw('\t"quoted"').raw(' > pod="ns/a" podUID="u"')
    log.say('"RunPodSandbox finished" pod="ns/a" podUID="u" duration="1ms"')
    assert log.metrics()("hook_errors_total", reason="DeviceNotFound") == 1


def test_a_value_that_never_ends_costs_no_later_line():
    metrics = Klog().say('"RunPodSandbox error" err=<').raw("\tone").boot().metrics()
    assert metrics("driver_starts_total") == metrics("sidecar_discarded_lines_total") == 1


def test_the_claims_that_a_dying_driver_had_finished_count():
    log = Klog().boot().prepare("a")
    log.lines[2] = log.lines[2].replace(b"claims: 1", b"claims: 2")
    metrics = log.boot().metrics()
    assert metrics("claim_results_total") == metrics("hooks_abandoned_total") == 1


def test_copy_and_truncate_in_the_middle_of_a_line_is_no_missed_attach(tmp_path):
    data = bytes(Klog().boot().started("a"))
    cut = data.index(b"RunPodSandbox Pod ns/a UID uid-a took") + 20
    (tmp_path / "d.log.1").write_bytes(data[:cut])
    (tmp_path / "d.log").write_bytes(data[cut:])
    assert replay(tmp_path / "d.log") == replay("-", input=data)


def test_a_line_that_a_crash_cut_short_is_no_missed_attach(tmp_path):
    lines = Klog().boot().started("a").lines
    (tmp_path / "d.log.1").write_bytes(b"".join(lines[:-2])[:-20])
    (tmp_path / "d.log").write_bytes(b"".join(lines[-2:]))
    assert replay(tmp_path / "d.log")(MISSED) == 0


def test_a_damaged_gzip_is_no_missed_attach(tmp_path):
    log = Klog().boot().prepare("a")
    for n in range(3000):
        log.say(f"noise {n**5}")
    (tmp_path / "d.log.1.gz").write_bytes(gzip.compress(bytes(log.run("a")))[:-2000])
    (tmp_path / "d.log").write_bytes(bytes(Klog(log.now).create("a")))
    metrics = replay(tmp_path / "d.log")
    assert (metrics(MISSED), metrics("sidecar_log_gaps_total")) == (0, 1)


def test_the_decoders_memory_is_capped():
    log = Klog().boot()
    for n in range(MAX_PODS + 100):
        log.say(f"PodConfigStore: loaded checkpoint for pod u{n} (1 devices)")
    for n in range(MAX_OPEN_CALLS + 100):
        log.say(f"RunPodSandbox Pod ns/p UID u{n}").say(f"StopPodSandbox Pod ns/p UID u{n}")
    log.say('"RunPodSandbox error" err=<')
    for _ in range(100):
        log.raw("\t" + "x" * 1000)
    dialect = DraNet()
    Decoder(dialect).decode(bytes(log))
    reader = dialect.save()
    assert len(reader.run.store.pods) <= MAX_PODS and not reader.run.store.is_complete
    assert len(reader.run.runs) == len(reader.run.stops) == MAX_OPEN_CALLS
    assert len(reader.folding.value) < 5000


def test_calls_that_wait_for_a_second_line_are_capped_and_all_count():
    log = Klog()
    for n in range(MAX_OPEN_CALLS + 5):
        log.wait(-0.001).create(n, second_line=False)
    assert Replay().feed(bytes(log)).logs.view().counts.events == 5


def test_the_memory_of_source_lines_is_capped():
    grammar = Grammar([])
    head = "I0102 00:00:00.000000       1 any.go:"
    grammar.read(enumerate(f"{head}{n}] noise" for n in range(10_000)), Reader(ReaderState()))
    assert len(grammar._by_site) < 5000


def test_a_part_of_a_long_line_is_not_joined_across_a_gap():
    part = b"2027-01-02T00:00:00Z stderr P I0102 00:00:00.000000       1 any.go:1] long\n"
    assert (
        Replay().feed(part).gap().feed(bytes(Klog().boot())).metrics()("driver_starts_total") == 1
    )


def test_a_text_call_that_json_takes_over_is_not_late():
    log = Klog().say("RunPodSandbox Pod ns/a UID uid-a")
    for line in Story(log.now).hook(RUN).lines:
        log.raw(line.decode().strip())
    assert log.wait(9).metrics()("hook_deadline_exceeded_total") == 0


def test_a_request_that_never_reached_the_handler_is_not_left_open():
    log = Klog().boot()
    keys = 'logger="dra" requestID=1 method="/v1.DRAPlugin/NodePrepareResources"'
    log.say(rf'"handling request" {keys} request="claims:{{namespace:\"n\" uid:\"u\" name:\"c\"}}"')
    metrics = log.say(f'"handling request failed" err="get resource claims" {keys}').metrics()
    assert (metrics("hooks_in_flight"), metrics(CALLS, status="failed")) == (0, 1)


def test_a_call_across_midnight_has_its_duration():
    metrics = Klog().wait(-0.0015).prepare("a").metrics()
    assert metrics("hook_duration_seconds_sum") == pytest.approx(0.002)


def test_deleted_pods_do_not_pile_up_in_the_picture_of_the_store():
    log = Klog().boot()
    for n in range(1000):
        log.started(n).stop(n).unprepare().remove(n).run(f"plain{n}", devices=False)
        log.remove(f"plain{n}")
    dialect = DraNet()
    Decoder(dialect).decode(bytes(log))
    assert len(dialect.save().run.store.pods) < 600


def test_a_pod_that_gets_a_container_was_not_the_one_unprepared():
    log = Klog().boot().prepare("a").prepare("b").unprepare().create("a", second_line=False)
    assert log.wait(5).metrics()(CALLS, hook=CREATE, status="success") == 1


def test_claims_that_were_finished_before_a_gap_count():
    log = Klog().boot().say("PrepareResourceClaims is called: number of claims: 2")
    log.say("Claim Resources for pod uid-a : driver.DeviceConfig{}")
    log.say("PrepareResourceClaim Claim ns/a-nic  took 1ms")
    metrics = Replay().feed(bytes(log)).gap().metrics()
    assert metrics("claim_results_total", hook=PREPARE, status="success") == 1


def test_a_line_whose_time_has_no_zone_costs_only_itself():
    lines = bytes(Klog().boot().run("a", devices=False)).replace(b"Z stderr", b" stderr", 1)
    later = Klog().wait(1).run("b", devices=False)
    metrics = Replay().feed(bytes(Klog().boot()) + lines + bytes(later)).metrics()
    assert (metrics(CALLS, hook=RUN), metrics("sidecar_discarded_lines_total")) == (2, 1)


def test_a_device_that_is_prepared_again_is_a_success():
    log = Klog().boot().say("PrepareResourceClaims is called: number of claims: 1")
    log.say("device eth1 of pod uid-a is already prepared, reusing the stored configuration")
    metrics = log.say("PrepareResourceClaim Claim ns/a-nic  took 1ms").metrics()
    assert metrics(CALLS, status="success") == metrics("claims_prepared") == 1


def test_a_pods_subinterfaces_are_no_strange_wording_and_their_errors_count():
    keys = 'pod="ns/a" podUID="uid-a"'
    log = Klog().boot().prepare("a").say(f'"StopPodSandbox" {keys}')
    log.say(f'"Failed to delete subinterface" err="link not found" {keys} subInterface="net1"')
    log.say(f'"StopPodSandbox finished" {keys} duration="1ms"').say(f'"RunPodSandbox" {keys}')
    for _ in range(8):
        message = f'"RunPodSandbox creating subinterface on parent device" {keys}'
        log.say(message, file="nri_hooks.go")
    metrics = log.metrics()
    assert (metrics("sidecar_log_unrecognized"), metrics("hook_errors_total")) == (0, 1)


@pytest.mark.parametrize("is_verbose", [False, True])
def test_a_prepare_that_is_refused_for_want_of_the_runtime_has_failed(is_verbose):
    keys = 'logger="dra" requestID=7 method="/k8s.io.DRAPlugin/NodePrepareResources"'
    error = "prepare resource claims: NRI plugin dra.net is not connected to container runtime"
    log = Klog().boot()
    if is_verbose:
        claim = r"claims:{namespace:\"ns\" uid:\"u\" name:\"a-nic\"}"
        log.say(f'"handling request" {keys} request="{claim}"')
    log.say("PrepareResourceClaims is called: number of claims: 1")
    metrics = log.say(f'"handling request failed" err="{error}" {keys}', "E").wait(100).metrics()
    assert metrics(CALLS) == metrics(CALLS, hook=PREPARE, status="failed") == 1
    assert metrics("hook_errors_total", reason="RuntimeDisconnected") == 1
    assert metrics("hooks_in_flight") == metrics("hook_deadline_exceeded_total") == 0
