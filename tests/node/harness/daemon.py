"""The DaemonSet's pod, and what can befall its two containers. Nothing here asks the driver."""

from contextlib import contextmanager, suppress

from tests.node.harness.deploy import add_sidecar
from tests.node.harness.waiting import eventually
from tests.support.manifests import driver_pod, render

BOTH = ("dranet", "sidecar")


class Daemon:
    def __init__(
        self, cluster, machine, driver, namespace="kube-system", name="dranet", containers=BOTH
    ):
        self.namespace = namespace
        self._name = name
        self._containers = containers
        self._cluster = cluster
        self._machine = machine
        self.driver = driver

    def pod(self):
        """Fails while a rollout is under way."""
        return driver_pod(self._cluster, list(self._containers), self.namespace, self._name)

    def running(self, container):
        """The container's id, or None."""
        for status in self.pod()["status"].get("containerStatuses", ()):
            if status["name"] == container and "running" in status["state"]:
                return status["containerID"].partition("://")[2]
        return None

    def kubectl(self, verb, container, *arguments):
        name = self.pod()["metadata"]["name"]
        where = ("-n", self.namespace, name, "-c", container)
        return self._cluster.try_kubectl(verb, *where, *arguments)

    def wait_until_serving(self):
        """Until the kubelet and the runtime are connected to the driver, and it has a slice."""
        eventually(lambda: self.running("dranet"))
        eventually(lambda: {"dra.sock", "nri.sock"} <= self._machine.connected_sockets())
        eventually(lambda: self._cluster.get("resourceslices")["items"])

    def _signal(self, container_id, signal):
        self._machine.ctr("tasks", "kill", "--signal", signal, container_id)

    @contextmanager
    def frozen(self, container):
        container_id = eventually(lambda: self.running(container))
        self._signal(container_id, "SIGSTOP")
        try:
            yield
        finally:
            with suppress(AssertionError):  # a waker was first, and it has exited since
                self._signal(container_id, "SIGCONT")

    def waker(self, container, pod):
        """A call that ends a freeze just as the pod starts. `ctr` would take a second longer."""
        container_id = self.running(container)
        tasks = (line.split() for line in self._machine.ctr("tasks", "list").splitlines())
        pid = next(task[1] for task in tasks if task[0] == container_id)
        has_started = f"grep -qs eth0 /var/log/pods/*_{pod.name}_*/main/0.log"
        script = f"until {has_started}; do sleep 0.1; done; kill -CONT {pid}"
        return lambda: self._machine.run("timeout", "180", "bash", "-c", script)

    @contextmanager
    def driver_down(self):
        """Kills the driver. Its image is hidden meanwhile, so the kubelet cannot restart it."""
        image = self.driver.image
        hidden = f"{image}-hidden"
        container_id = eventually(lambda: self.running("dranet"))
        self._machine.ctr("images", "tag", "--force", image, hidden)
        self._machine.ctr("images", "remove", image)
        try:
            self._signal(container_id, "SIGKILL")
            eventually(lambda: not self.running("dranet"))
            yield
        finally:
            self._machine.ctr("images", "tag", "--force", hidden, image)
            self.wait_until_serving()

    def restart_sidecar(self):
        """The container alone: its state folder and the log stay."""
        old = eventually(lambda: self.running("sidecar"))
        self._signal(old, "SIGTERM")
        eventually(lambda: self.running("sidecar") not in (None, old))

    @contextmanager
    def _replaced(self):
        old = self.pod()["metadata"]["uid"]
        yield
        eventually(
            lambda: self.pod()["metadata"]["uid"] != old and self.running(self._containers[-1])
        )

    def roll_out(self, how="restart"):
        """A new pod, with no checkpoint and an empty log."""
        with self._replaced():
            self._cluster.kubectl("rollout", how, f"daemonset/{self._name}", "-n", self.namespace)

    @contextmanager
    def following_pods(self, scratch):
        """Rolls out a sidecar that has NET_ADMIN, and afterwards one without it again."""
        with self._replaced():
            add_sidecar(self._cluster, render(self.driver.variant, scratch, "follow-pods"))
        try:
            yield
        finally:
            self.roll_out("undo")

    def _on_log(self, command):
        files = self.driver.log.format(uid=self.pod()["metadata"]["uid"])
        return self._machine.run("bash", "-c", f"{command} {files}")

    def read_log(self):
        return self._on_log("cat")

    def erase_log(self):
        self._on_log("truncate --no-create --size 0")
