"""Devices as plain data, put before the product's ledger and judge with a clock of our own."""

from datetime import timedelta

from msgspec import structs

from sidecar.checkpoint import devices as saved
from sidecar.devices.model import Allocation, Identity, NodePod
from sidecar.health.checkup import Checkup
from sidecar.health.ledger import Ledger, Listing
from sidecar.health.model import Count, Meaning, Nic, PcieLink, PciFunction, PortState, Presence
from sidecar.judge.facts import Facts
from sidecar.judge.judge import judge
from sidecar.settings.model import Settings
from tests.support.facts import NOW

GIGABIT = 1e9 / 8
FULL_LINK = PcieLink(32, 16)
COUNTS = {
    "link_downed": Count(0, Meaning.FALL, 255),
    "link_error_recovery": Count(0, Meaning.FALL, 255),
    "symbol_error": Count(0, Meaning.DAMAGE, 65535),
    "local_link_integrity_errors": Count(0, Meaning.DAMAGE, 15),
    "port_xmit_discards": Count(0, Meaning.LOSS, 65535),
    "packet_seq_err": Count(0, Meaning.LOSS),
}


class Ward:
    """Healthy Ethernet cards a, b, c and d, each free, on the host and at 400 Gb/s."""

    def __init__(self, **settings):
        self.settings = Settings(node_name="gpu-7", **settings)
        self.now = NOW
        self.nics = {}
        self.listed = set()
        self.pods = {}
        self.is_api_up = True
        self.is_driver_up = True
        self.ledger = Ledger({})
        self.ever = set()  # every problem that any turn has shown
        for name in "abcd":
            self.add(name)

    def add(self, name, model="cx7", kind="card"):
        """`kind` is card, vf or virtual."""
        port = PortState("link", "its port", "Ethernet", True, True, "no carrier")
        port = structs.replace(port, speed=400 * GIGABIT, counts=COUNTS)
        nic = Nic(Identity(name, f"eth-{name}"), link=Presence.HERE, ports=(port,))
        if kind != "virtual":
            link = FULL_LINK if kind == "card" else None
            pci = PciFunction(model, kind == "vf", link=link, best_link=link)
            identity = Identity(name, f"eth-{name}", pci_address=f"0000:0{name}:00.0")
            nic = structs.replace(nic, identity=identity, on_bus=Presence.HERE, pci=pci)
        self.nics[name] = nic
        self.listed.add(name)
        return self

    def set(self, name="a", **fields):
        self.nics[name] = structs.replace(self.nics[name], **fields)
        return self

    def port(self, name="a", **fields):
        return self.set(name, ports=(structs.replace(self.nics[name].ports[0], **fields),))

    def pci(self, name="a", **fields):
        return self.set(name, pci=structs.replace(self.nics[name].pci, **fields))

    def speed(self, gigabits, names="a"):
        for name in names:
            self.port(name, speed=gigabits * GIGABIT)
        return self

    def rise(self, counter, amount=1, name="a"):
        counts = self.nics[name].ports[0].counts
        value = min(counts[counter].value + amount, counts[counter].full_at or float("inf"))
        return self.port(
            name, counts=counts | {counter: structs.replace(counts[counter], value=value)}
        )

    def remove(self, name="a"):
        on_bus = Presence.AWAY if self.nics[name].pci else Presence.UNKNOWN
        return self.set(name, on_bus=on_bus, link=Presence.AWAY, pci=None, ports=())

    def unlist(self, name="a"):
        self.listed.remove(name)
        return self

    def hold(self, name="a", pod="p", is_running=True, is_ending=False):
        allocations = (Allocation("pool", name, "ml/claim"),)
        ready = self.now if is_running else None
        self.pods[name] = NodePod(
            pod, f"ml/{pod}", "Running", (), allocations, sandbox_ready=ready, is_ending=is_ending
        )
        return self

    def release(self, name="a"):
        del self.pods[name]
        return self

    def change(self, **fields):
        vars(self).update(fields)
        return self

    def roll_out(self):
        self.ledger = Ledger(saved.decode(saved.encode(self.ledger.pasts, "us"), "us"))
        return self

    def wait(self, seconds=5, every=5):
        for _ in range(seconds // every):
            self.now += timedelta(seconds=every)
            self._turn()
        return self

    def _turn(self):
        listed = (self.listed if self.is_driver_up else set()) | set(self.pods)
        pods = list(self.pods.values()) if self.is_api_up else None
        listed = sorted(listed) if self.is_api_up else []
        identities = [self.nics[name].identity for name in listed]
        has_slices = self.is_api_up and self.is_driver_up
        nics = [self.nics[name] for name in sorted({*listed, *self.ledger.pasts})]
        listing = Listing(identities, pods, has_slices, not self.is_api_up)
        self.ledger.update(nics, listing, self.settings, self.now)
        pasts = self.ledger.pasts
        kept = (nic for nic in nics if nic.identity.device in pasts)
        checkups = [Checkup.of(nic, pasts[nic.identity.device]) for nic in kept]
        self.verdict = judge(Facts(self.now, "dra.net", pods=pods, checkups=checkups))
        self.ever |= set(self.problems())

    def problems(self):
        return [(one.device, one.ailment.value) for one in self.verdict.device_problems]
