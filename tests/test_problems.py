"""Problems, from a real API server and real links to metrics, Events, the page and `doctor`.

No kubelet runs here, so the tests write the pod's status. tests/node has the same with one.
"""

import socket
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from msgspec import structs

from sidecar.api import objects, pods
from sidecar.api.client import ApiError
from sidecar.decode.events import CREATE, RUN, STOP
from sidecar.judge.verdict import Finding, Trouble
from sidecar.judge.warnings import NOT_ATTACHED, PodWarning
from sidecar.metrics.problems import MAX_PROBLEMS
from sidecar.pipeline.corrections import Corrections, Corrector
from sidecar.settings.live import LiveSettings
from sidecar.sources.details import DetailsSource, Wanted
from tests.support import facts
from tests.support.cluster import device, resource_slice, thing
from tests.support.klog import Klog
from tests.support.metrics import fetch
from tests.support.programs import SIDECAR, sh, until
from tests.support.story import Replay, Story

PROBLEM = "pod_problem_seconds"
MISSED = "pod_attach_missed_total"


def stamp(seconds_ago):
    return f"{datetime.now(UTC) - timedelta(seconds=seconds_ago):%Y-%m-%dT%H:%M:%SZ}"


def condition(kind, status, seconds_ago):
    return {"type": kind, "status": status, "lastTransitionTime": stamp(seconds_ago)}


@pytest.fixture
def pod(cluster, node, net):
    """It holds the link nic0, which is on the host. Gives its name."""
    cluster.apply(resource_slice(node, [device("dev0", ifName="nic0", mac=net.veth("nic0"))]))
    cluster.add_pod(node, node)
    assert cluster.is_placed(node)
    return node


@pytest.fixture
def watch(start, cluster, node):
    def started(**settings):
        sidecar = start(kubeconfig=cluster.kubeconfig, node_name=node, **settings)
        sidecar.write(b"")
        return sidecar

    return started


def set_sandbox(cluster, pod, is_up, seconds_ago=100):
    conditions = [condition("PodReadyToStartContainers", str(is_up), seconds_ago)]
    cluster.set_status("pod", pod, phase="Running" if is_up else "Pending", conditions=conditions)


def our_events(cluster, pod):
    selector = f"involvedObject.name={pod},reason=NetworkDeviceNotAttached"
    return cluster.get("events", "--field-selector", selector)["items"]


def doctor(sidecar):
    return sh(SIDECAR, "doctor", "--config", sidecar.config, check=False)


def test_a_running_pod_whose_link_is_on_the_host(watch, cluster, pod, net, tmp_path):
    set_sandbox(cluster, pod, True)
    sidecar = watch(state_dir=tmp_path / "state")
    labels = {"namespace": "default", "pod": pod, "problem": "unattached"}
    assert sidecar.wait(MISSED, 1)(PROBLEM, **labels) >= 100
    (event,) = until(lambda: our_events(cluster, pod))
    assert event["type"] == "Warning" and "dev0" in event["message"]
    assert sidecar.log.count(f"default/{pod}") == 1
    page = fetch(f"{sidecar.url}/").decode()
    assert page.index(f"default/{pod}") < page.index("Sources")
    diagnosis = doctor(sidecar)
    assert diagnosis.returncode == 1 and f"FAIL  pod default/{pod}: unattached" in diagnosis.stdout

    sidecar.kill()
    fresh = watch()
    for again in (sidecar.start(), fresh):
        until(lambda: again.scrape()(PROBLEM, **labels))  # noqa: B023
        assert again.wait(MISSED, 1)("claims_prepared") == 1
    assert [one["count"] for one in our_events(cluster, pod)] == [1]

    net.ip("netns add inside", "link set nic0 netns inside", "-n inside link set nic0 up")
    assert sidecar.wait(PROBLEM, None)(MISSED) == 1
    assert "All is well" in doctor(sidecar).stdout


def test_events_and_the_kernels_word_can_be_turned_off(watch, cluster, pod):
    set_sandbox(cluster, pod, True)
    silent = watch(pod_events=False)
    silent.wait(MISSED, 1)
    assert doctor(silent).returncode == 1
    trusting = watch(links={"move_into_pods": False})
    assert "All is well" in doctor(trusting).stdout
    assert our_events(cluster, pod) == []


def test_a_waiting_pod_is_explained_by_its_event(watch, cluster, pod):
    set_sandbox(cluster, pod, False)
    uid = cluster.get("pod", pod)["metadata"]["uid"]
    reason, message = facts.EVENTS["bad route"]
    about = {"kind": "Pod", "namespace": "default", "name": pod, "uid": uid}
    fields = {"reason": reason, "message": message + "<b>\x1b[2J", "lastTimestamp": stamp(5)}
    cluster.create(thing("v1", "Event", pod, involvedObject=about, **fields))
    sidecar = watch()
    metrics = sidecar.wait("pods_waiting_for_network", 1)
    assert metrics(PROBLEM, pod=pod, problem="waiting", reason="RouteFailed") >= 100
    assert sidecar.log.count(f"pod default/{pod} waits for its network (RouteFailed)") == 1
    for shown in (sidecar.log, fetch(f"{sidecar.url}/").decode(), doctor(sidecar).stdout):
        assert r"\x1b[2J" in shown and "\x1b" not in shown
    cluster.delete_pod(pod)
    assert sidecar.wait(PROBLEM, None)("pods_waiting_for_network") == 0


def test_an_account_that_may_not_list_events_still_writes_them(cluster, node, tmp_path):
    account = f"system:serviceaccount:default:{node}"
    cluster.kubectl("create", "serviceaccount", node)
    cluster.kubectl("create", "role", node, "--verb=create", "--resource=events")
    cluster.kubectl("create", "rolebinding", node, "--role", node, "--user", account)
    (tmp_path / "token").write_text(cluster.kubectl("create", "token", node).strip())
    flags = {"kubeconfig": str(cluster.kubeconfig_for(tmp_path / "token")), "node_name": node}
    source = DetailsSource(LiveSettings(None, flags))
    waiting = structs.replace(facts.pending(), waiting_since=datetime(2020, 1, 1, tzinfo=UTC))
    warning = PodWarning(f"default/{node}", "uid", NOT_ATTACHED, NOT_ATTACHED, "It lacks dev0.")
    source.want(Wanted([waiting], frozenset({waiting.uid}), [warning]))
    until(lambda: cluster.kubectl("auth", "can-i", "create", "events", f"--as={account}"))
    with pytest.raises(ApiError, match="cannot list"):
        list(source.snapshots())
    assert len(our_events(cluster, node)) == 1


def test_the_driver_is_down_once_its_socket_has_gone(start, tmp_path, monkeypatch):
    sidecar = start(driver="test.example.com")
    assert sidecar.wait("sidecar_source_up", 1, source="sockets")("driver_up") is None
    (tmp_path / "plugins/test.example.com").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("./plugins/test.example.com/dra.sock")
        sidecar.wait("driver_up", 1)
    sidecar.wait("driver_up", 0)
    assert "the driver is down" in sidecar.log


def test_a_pod_that_was_running_before_us_is_not_timed_when_it_turns_ready(
    watch, cluster, pod, tmp_path
):
    cluster.set_status("pod", pod, phase="Running", conditions=[condition("Ready", "False", 9)])
    sidecar = watch()
    sidecar.wait("pods", 1, phase="Running")
    container = {"name": "main", "image": "x", "imageID": "x", "ready": True, "restartCount": 0}
    statuses = [container | {"state": {"running": {}}}]
    cluster.set_status(
        "pod", pod, conditions=[condition("Ready", "True", 0)], containerStatuses=statuses
    )
    sidecar.wait("pod_containers_running", 1)
    assert sidecar.scrape()("pod_ready_duration_seconds_count") == 0


def test_a_pods_time_to_ready_outlives_a_kill(watch, cluster, pod, tmp_path):
    sidecar = watch(state_dir=tmp_path / "state")
    sidecar.wait("pods", 1, phase="Pending")
    cluster.set_status("pod", pod, phase="Running", conditions=[condition("Ready", "True", 0)])
    sidecar.wait("pod_ready_duration_seconds_count", 1)
    sidecar.kill()
    sidecar.start().wait("pod_ready_duration_seconds_count", 1)


def test_without_the_api_no_uid_is_a_label():
    metrics = Klog().boot().prepare("a", "Link not found").wait(40).metrics()
    assert metrics(PROBLEM, namespace="ns", pod="claim/a-nic", reason="DeviceNotFound") >= 40


def test_the_series_of_problems_are_capped():
    story = Story()
    for n in range(MAX_PROBLEMS + 9):
        story.prepare(f"p{n}")
    metrics = story.wait(40).metrics()
    assert len(metrics.matching(PROBLEM)) == MAX_PROBLEMS
    assert metrics("pods_waiting_for_network") == MAX_PROBLEMS + 9


LACK = Finding(Trouble.UNATTACHED, "ns/a", True, "uid-a", (), ("nic0",), facts.NOW, "r", "cause")


@pytest.mark.parametrize("judge_first", [True, False])
def test_a_missed_attach_that_both_the_log_and_the_judge_see_counts_once(judge_first):
    story = Story().prepare()
    replay = Replay().feed(bytes(story))
    corrector = Corrector(replay.logs)
    steps = [
        lambda: corrector.apply(Corrections([facts.running()], [LACK], {}), facts.NOW),
        lambda: replay.feed(bytes(Story().wait(9).hook(CREATE))),
    ]
    for step in (steps if judge_first else steps[::-1]) * 2:
        step()
    assert replay.metrics()(MISSED) == len(replay.logs.take_missed()) == 1


def test_a_pod_that_the_judge_found_unattached_stays_so_while_the_api_is_down():
    replay = Replay().feed(bytes(Story(facts.ago(9)).prepare()))
    Corrector(replay.logs).apply(Corrections([facts.running()], [LACK], {}), facts.NOW)
    assert replay.metrics(facts.ago(-60))(PROBLEM, problem="unattached") == 60


def test_a_wait_for_the_driver_is_part_of_the_setup_time():
    story, replay = Story(facts.NOW).prepare().hook(RUN), Replay()
    replay.logs.waits_began = {"uid-a": facts.ago(77)}
    setup = replay.feed(bytes(story)).metrics()("pod_network_setup_duration_seconds_sum")
    assert setup == pytest.approx(77.2)


def test_a_force_deleted_pod_keeps_its_teardown_time_and_is_forgotten_only_later():
    replay = Replay().feed(bytes(Story(facts.ago(86400)).started("a").started("b")))
    corrector, none = Corrector(replay.logs), Corrections([], [], {})
    corrector.apply(none, facts.NOW)
    corrector.apply(none, facts.ago(-5))
    metrics = replay.feed(bytes(Story(facts.ago(-5)).hook(STOP).unprepare())).metrics()
    assert metrics("pod_network_teardown_duration_seconds_count") == metrics("claims_prepared") == 1
    corrector.apply(none, facts.ago(-601))
    assert not replay.pods.all


def ended(code):
    return {"state": {"terminated": {"exitCode": code}}}


RUNS = {"state": {"running": {}}}


@pytest.mark.parametrize(
    ("policy", "status", "is_ending"),
    [
        ("Always", {"containerStatuses": [ended(0)]}, False),
        ("OnFailure", {"containerStatuses": [ended(1)]}, False),
        ("OnFailure", {"containerStatuses": [ended(0)]}, True),
        ("Never", {"containerStatuses": [ended(1)]}, True),
        ("Never", {"containerStatuses": [ended(1), RUNS]}, False),
        ("Never", {"initContainerStatuses": [ended(0)], "containerStatuses": [{}]}, False),
        ("Never", {"initContainerStatuses": [ended(1)], "containerStatuses": [{}]}, True),
        ("Always", {"conditions": [condition("DisruptionTarget", "True", 0)]}, True),
    ],
)
def test_a_pod_is_ending_before_its_phase_says_so(policy, status, is_ending):
    fields = {"spec": {"restartPolicy": policy}, "status": {"phase": "Running", **status}}
    pod = msgspec.convert(thing("v1", "Pod", "a", **fields), objects.Pod)
    assert pods.node_pod(pod, {}).is_ending is is_ending
