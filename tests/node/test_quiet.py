"""Ordinary life, and troubles that are not the network's. None may be reported."""

from contextlib import suppress

import pytest

from tests.node.harness.expect import GRACE, MISSED
from tests.node.harness.pods import IMAGE, NIC, claim_spec, container
from tests.node.harness.waiting import eventually
from tests.support.cluster import API


@pytest.fixture
def expect_quiet(expect, stuck, missed):
    def check(*pods, prepared):
        expect.value("claims_prepared", prepared)
        expect.problems(waiting=[stuck])
        expect.never_a_problem(*pods, control=stuck)
        expect.value(MISSED, missed)

    return check


def test_waiting_for_a_volume_an_image_or_an_init_container(pods, machine, expect_quiet):
    volumes = [{"name": "absent", "configMap": {"name": pods.name("absent")}}]
    mounting = container() | {"volumeMounts": [{"name": "absent", "mountPath": "/absent"}]}
    absent_image = f"localhost/{pods.name('absent')}:1"
    until_told = container("init", "trap exit TERM; mkfifo /tmp/go; cat /tmp/go & wait")
    volume = pods.start("volume", volumes=volumes, containers=[mounting])
    image = pods.start("image", containers=[container(image=absent_image)])
    init = pods.start("init", initContainers=[until_told])

    volume.wait_for_event("FailedMount")
    image.wait_for_event("ErrImageNeverPull")
    assert NIC in init.links_at_start("-c", "init")
    init.wait_until_older(GRACE + 5)
    expect_quiet(volume, image, init, prepared=2)

    # They are old by now, but their network's set-up is not.
    pods.create("v1", "ConfigMap", "absent")
    machine.ctr("images", "tag", IMAGE, absent_image)
    with suppress(AssertionError):  # the container's end can kill the command that caused it
        init.kubectl("exec", "-c", "init", "--", "sh", "-c", "echo >/tmp/go")
    for pod in (volume, image, init):
        pod.wait_until_attached()
    expect_quiet(volume, image, init, prepared=3)


def test_crash_loop_and_finished_job(pods, machine, expect_quiet):
    on_host = machine.links()
    crashing = pods.start("crashing", containers=[container(script="exit 1")])
    job = pods.start_job("job", "exit 0")

    eventually(lambda: job.get()["status"]["phase"] == "Succeeded")
    eventually(lambda: crashing.container_status()["restartCount"] >= 2)
    for pod in (crashing, job):
        assert NIC in pod.links_at_start()
    # The job's link is back on the host, as that of an unattached pod would be.
    assert len(on_host - machine.links()) == 1
    job.wait_until_older(GRACE + 5)
    expect_quiet(crashing, job, prepared=1)


def test_deletion_while_starting_and_a_claim_used_in_turn(pods, machine, expect_quiet):
    with machine.gate(pods.name("deleted")) as gate:
        deleted = pods.start("deleted")
        gate.wait_for_arrival()
        deleted.delete("--wait=false")

    pods.create(API, "ResourceClaim", "shared", spec=claim_spec(link="eth1"))
    shared = [{"name": "nic", "resourceClaimName": pods.name("shared")}]
    first = pods.start("first", resourceClaims=shared)
    first.wait_until_attached()
    first.delete()
    second = pods.start("second", resourceClaims=shared)
    second.wait_until_attached()

    eventually(lambda: not deleted.kubectl("get", "--ignore-not-found"))
    expect_quiet(deleted, first, second, prepared=1)


def test_restart_of_the_kubelet_and_the_runtime(pods, machine, daemon, driver, expect_quiet):
    old = [pods.start("old"), pods.start("no-status", driver.without_status)]
    for pod in old:
        pod.wait_until_attached()

    for program in ("kubelet", "containerd"):
        machine.restart(program)
        daemon.wait_until_serving()
    new = pods.start("new")
    new.wait_until_attached()
    for pod in old:
        assert NIC in pod.links()
    expect_quiet(*old, new, prepared=3)


def test_log_gap_over_a_healthy_start(pods, machine, daemon, sidecar, expect, expect_quiet):
    gaps = sidecar.metrics()("sidecar_log_gaps_total") or 0
    with machine.gate(pods.name("unlogged")) as gate:
        pod = pods.start("unlogged")
        gate.wait_for_arrival()
        eventually(lambda: pod.name in daemon.read_log())
        sidecar.metrics()  # a scrape reads the log to its end, so the prepare has been seen
        with daemon.frozen("sidecar"):
            gate.open()
            pod.wait_until_attached()
            daemon.erase_log()

    expect.above("sidecar_log_gaps_total", gaps)
    pod.wait_until_older(GRACE + 5)
    expect_quiet(pod, prepared=1)
