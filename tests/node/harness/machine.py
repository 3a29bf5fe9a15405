"""The VM, seen from outside Kubernetes."""

import hashlib
import json
import re
from contextlib import contextmanager
from pathlib import PurePath

from tests.node.harness.waiting import eventually
from tests.support.programs import ROOT, sh

ADDRESS = "10.99.0.2"
CARDS = ("eth1", "eth2")  # virtio and e1000e


class Machine:
    def __init__(self, folder):
        self.folder = folder

    def _control(self, action, *arguments):
        return sh(ROOT / "tests/node/node-vm.sh", action, self.folder, *arguments).stdout

    def run(self, *command):
        return self._control("guest", *command)

    def ctr(self, *arguments):
        return self.run("ctr", "--namespace", "k8s.io", *arguments)

    def restart(self, program):
        self._control("restart", program)

    @contextmanager
    def kubelet_frozen(self):
        pid = self.run("cat", "/run/kubelet.pid").strip()
        self.run("bash", "-c", f"kill -STOP {pid}")
        try:
            yield
        finally:
            self.run("bash", "-c", f"kill -CONT {pid}")

    def reboot(self):
        self._control("reboot")

    def load_image(self, archive):
        """Imports an archive, unless this VM has it already. Returns its digest."""
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        loaded = self.folder / "state" / f"{archive.stem}.loaded"
        if not loaded.exists() or loaded.read_text() != digest:
            self._control("import", archive)
            loaded.write_text(digest)
        return digest

    def links(self):
        return {link["ifname"] for link in json.loads(self.run("ip", "-json", "link"))}

    def pci_folder(self, link):
        device = self.run("realpath", f"/sys/class/net/{link}/device").strip()
        return PurePath(re.sub(r"/virtio\d+$", "", device))

    @contextmanager
    def pulled(self, *pci_folders):
        """The cards leave the bus, as in a surprise removal, and come back afterwards."""
        try:
            for folder in pci_folders:
                self.run("bash", "-c", f"echo 1 >{folder}/remove")
            yield
        finally:
            self.run("bash", "-c", "echo 1 >/sys/bus/pci/rescan")
            eventually(lambda: set(CARDS) <= self.links())
            for link in CARDS:
                self.run("ip", "link", "set", link, "up")

    def connected_sockets(self):
        """The file names of the Unix sockets that have accepted a connection."""
        rows = [line.split() for line in self.run("cat", "/proc/net/unix").splitlines()]
        return {row[7].rpartition("/")[2] for row in rows if len(row) == 8 and row[5] == "03"}

    def gate(self, *pod_names):
        return Gate(self.folder / "share/gates", pod_names)


class Gate:
    """Holds pods between their prepare and their RunPodSandbox: see ../gate."""

    def __init__(self, folder, pod_names):
        self._closed = [folder / f"{name}.closed" for name in pod_names]
        self._reached = [folder / f"{name}.reached" for name in pod_names]

    def __enter__(self):
        for path in self._closed:
            path.touch()
        return self

    def __exit__(self, *error):
        self.open()

    def wait_for_arrival(self):
        eventually(lambda: all(path.exists() for path in self._reached))

    def open(self):
        for path in self._closed + self._reached:
            path.unlink(missing_ok=True)
