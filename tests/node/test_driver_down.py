"""A driver that is down logs nothing, so all of this must come from elsewhere."""

import time

from tests.node.harness.expect import MISSED, SETUP
from tests.node.harness.faults import wait_for_refusal


def test_pod_comes_while_the_driver_is_down(pods, daemon, sidecar, expect, stuck):
    expect.value("driver_up", 1)
    with daemon.driver_down():
        # It can be scheduled because the kubelet leaves a dead driver's slice for 30 s.
        pod = pods.start("no-driver")
        refused = wait_for_refusal(pod)

        expect.value("driver_up", 0)
        expect.waiting(pod, "DriverDown")
        expect.alert("DranetDriverDown", states="pending|firing")
        expect.named(pod)

        for forget in (daemon.restart_sidecar, daemon.roll_out):
            forget()
            expect.waiting(pod, "DriverDown")
            expect.problems(waiting=[stuck, pod])
            expect.value("driver_up", 0)

        missed = sidecar.value(MISSED)
        before = sidecar.metrics()
        waited = time.time() - refused

    pod.nudge()
    pod.wait_until_attached()
    expect.value("driver_up", 1)
    expect.problems(waiting=[stuck])
    expect.observed(SETUP, before, count=1, at_least=waited)
    expect.value(MISSED, missed)
    expect.no_alert("DranetDriverDown")
