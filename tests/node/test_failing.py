"""Pods that cannot start, because the driver refuses them again and again."""

from tests.node.harness.expect import GRACE, MISSED


def test_sandbox_keeps_failing_while_healthy_pods_are_deleted(pods, faults, expect, stuck, missed):
    healthy = [pods.start("healthy-a"), pods.start("healthy-b", link="eth1")]
    for pod in healthy:
        pod.wait_until_attached()
    failing = faults.failing_sandbox()
    expect.waiting(failing, "RouteFailed")

    for pod in healthy:
        pod.delete()
    # Old enough that the age of its latest attempt cannot pass for its own.
    failing.wait_until_older(GRACE + 10)
    assert "waiting" in failing.container_status()["state"]
    expect.waiting(failing, "RouteFailed")
    expect.problems(waiting=[stuck, failing])
    expect.value("claims_prepared", 1)
    expect.never_a_problem(*healthy, control=failing)

    failing.delete()
    expect.problems(waiting=[stuck])
    expect.value(MISSED, missed)


def test_prepare_keeps_failing(faults, expect, stuck):
    pod = faults.failing_prepare()

    expect.waiting(pod, "InvalidConfig")
    expect.problems(waiting=[stuck, pod])
    expect.named(pod)
    expect.value("claims_prepared", 0)

    pod.delete()
    expect.problems(waiting=[stuck])
