"""A sidecar with no history finds the same problems as the one that saw them begin."""

from tests.node.harness.expect import MISSED


def test_problems_outlive_a_sidecar_restart_and_a_rollout(
    pods, faults, machine, daemon, driver, expect, stuck, missed
):
    healthy = [pods.start("healthy"), pods.start("no-status", driver.without_status)]
    for pod in healthy:
        pod.wait_until_attached()
    late = faults.frozen_after_prepare()
    (unattached,) = faults.killed_after_prepare(unattached={})
    failing = faults.failing_sandbox()

    def expect_all():
        stuck.nudge()  # its last attempt may have found no driver
        expect.problems(waiting=[stuck, failing], unattached=[unattached])
        expect.waiting(stuck, "InvalidConfig")
        expect.waiting(failing, "RouteFailed")
        expect.age("pod_oldest_waiting_seconds", stuck.scheduled_at())
        expect.value("claims_prepared", 5)
        expect.alert("DranetAttachMissed", unattached)
        expect.scrapes()
        expect.one_event(unattached)
        expect.one_event(late)

    expect_all()
    expect.value(MISSED, missed + 2)

    daemon.restart_sidecar()
    expect_all()
    expect.value(MISSED, missed + 2)

    # With no driver to refuse it, the failing pod would start. It waits at the gate meanwhile.
    with machine.gate(failing.name) as gate:
        gate.wait_for_arrival()
        daemon.roll_out()
        daemon.wait_until_serving()
    expect_all()
    expect.never_a_problem(*healthy, control=stuck)
    assert unattached.links() == {"lo", "eth0"}
    assert "waiting" in failing.container_status()["state"]
