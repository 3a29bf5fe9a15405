"""After a reboot the kubelet starts every pod again, and may do so before the driver."""

import time

from tests.node.harness.expect import GRACE, MISSED, SETUP
from tests.node.harness.faults import wait_for_refusal
from tests.node.harness.pods import NIC
from tests.node.harness.waiting import eventually


def test_pod_waits_for_the_driver_after_a_reboot(pods, machine, daemon, sidecar, expect, stuck):
    pod = pods.start("rebooted", link="eth1")
    pod.wait_until_attached()

    with daemon.driver_down():
        rebooted = time.time()
        machine.reboot()
        refused = wait_for_refusal(pod)
        assert "eth1" in machine.links()

        expect.value("driver_up", 0)
        expect.waiting(pod, "DriverDown", began=rebooted, began_by=refused)
        expect.problems(waiting=[stuck, pod])

        # Long enough that a set-up time without the wait cannot pass for one with it.
        eventually(lambda: time.time() - refused > GRACE)
        missed = sidecar.value(MISSED)
        before = sidecar.metrics()
        waited = time.time() - refused

    pod.nudge()
    eventually(lambda: pod.container_status()["restartCount"] == 1)
    pod.wait_until_attached()
    assert NIC in pod.links()
    expect.problems(waiting=[stuck])
    expect.observed(SETUP, before, count=1, at_least=waited)
    expect.value("claims_prepared", 1)
    expect.value(MISSED, missed)
    expect.never_unattached(pod)
