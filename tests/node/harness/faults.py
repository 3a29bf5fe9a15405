"""Stage faults, and prove from the pod and its Events that they happened."""

import time

from tests.node.harness.pods import BAD_ADDRESS, BAD_ROUTE, NIC
from tests.node.harness.waiting import eventually

PREPARE_FAILED = "FailedPrepareDynamicResources"
NO_DRIVER = "is not registered|connection refused|no such file"


class Faults:
    def __init__(self, pods, machine, daemon):
        self._pods = pods
        self._machine = machine
        self._daemon = daemon

    def failing_prepare(self, stem="bad-address"):
        pod = self._pods.start(stem, BAD_ADDRESS)
        pod.wait_for_event(PREPARE_FAILED, "invalid IP CIDR format")
        return pod

    def failing_sandbox(self):
        pod = self._pods.start("bad-route", BAD_ROUTE)
        pod.wait_for_event("FailedCreatePodSandBox", "routes.*network is unreachable")
        return pod

    def killed_after_prepare(self, **claims):
        """Running pods that never got their NICs. Each keyword is a pod's `start` options."""
        with self._machine.gate(*map(self._pods.name, claims)) as gate:
            pods = [self._pods.start(stem, **options) for stem, options in claims.items()]
            gate.wait_for_arrival()
            with self._daemon.driver_down():
                gate.open()
                for pod in pods:
                    pod.wait_until_running()
        for pod in pods:
            assert pod.links() == {"lo", "eth0"}
        return pods

    def frozen_after_prepare(self):
        """A pod whose NIC came a moment after its container had started."""
        with self._machine.gate(self._pods.name("late")) as gate:
            pod = self._pods.start("late")
            gate.wait_for_arrival()
            wake_when_started = self._daemon.waker("dranet", pod)
            # For about 8 s: the runtime's deadline, and then the container's start.
            with self._daemon.frozen("dranet"):
                gate.open()
                wake_when_started()
        pod.wait_until_running()
        assert pod.links_at_start() == {"lo", "eth0"}
        eventually(lambda: NIC in pod.links())
        self._daemon.wait_until_serving()
        return pod


def wait_for_refusal(pod):
    """Until the kubelet has found no driver for the pod. Returns a time no earlier than that."""
    pod.wait_for_event(PREPARE_FAILED, NO_DRIVER)
    return time.time()
