"""Times that are easy to lose, or to make up."""

import json

from tests.node.harness.waiting import eventually

READY = "pod_ready_duration_seconds"
TEARDOWN = "pod_network_teardown_duration_seconds"


def test_force_deleted_pod_keeps_its_teardown_time(pods, machine, sidecar, expect):
    pod = pods.start("forced", link="eth1")
    pod.wait_until_attached()
    before = sidecar.metrics()

    # The sidecar sees the pod leave the API before the kubelet has begun to stop it.
    with machine.kubelet_frozen():
        pod.delete("--force", "--grace-period=0")
        expect.value("pods", 0, phase="Running")
        expect.scrapes()
    eventually(lambda: "eth1" in machine.links())
    expect.observed(TEARDOWN, before, count=1)
    expect.value("claims_prepared", 0)


def test_old_pod_that_turns_ready_again_is_not_a_start(pods, daemon, sidecar, expect):
    def set_ready(ready):
        status = {"conditions": [{"type": "test/ready", "status": str(ready)}]}
        old.kubectl("patch", "--subresource=status", "-p", json.dumps({"status": status}))
        eventually(lambda: old.has("Ready") == ready)

    before = sidecar.metrics()
    old = pods.start("old", readinessGates=[{"conditionType": "test/ready"}])
    old.wait_until_attached()
    set_ready(True)
    expect.observed(READY, before, count=1)

    set_ready(False)
    daemon.restart_sidecar()
    expect.value("pods", 1, phase="Running")
    sidecar.value(f"{READY}_count")
    before = sidecar.metrics()
    set_ready(True)

    # Pods come through one watch, in order: once the new one is counted, the old one was seen.
    new = pods.start("new")
    new.wait_until_attached()
    eventually(lambda: new.has("Ready"))
    expect.value("pods", 2, phase="Running")
    expect.scrapes()
    expect.observed(READY, before, count=1)
