"""ethtool on real links: veths here, and an e1000e and a virtio NIC in a VM."""

import errno
import os
import sys
import threading
from types import SimpleNamespace

import pytest

from sidecar.kernel import netns, nics
from sidecar.kernel.ethtool import NAMES_LAST_SECONDS, EthtoolReader
from sidecar.kernel.ethtool_ioctl import Ethtool
from sidecar.kernel.guarded import FIRST_WAIT_SECONDS
from sidecar.kernel.locate import Locator
from sidecar.kernel.nics.table import Kind
from sidecar.settings.live import LiveSettings
from sidecar.settings.model import Links, Rdma, Settings
from sidecar.sources.sidecar import Sidecar
from tests.support import ethtool
from tests.support.cluster import device, resource_slice
from tests.support.programs import ROOT, SUPPORT, need, sh, until

SETTINGS = Settings(rdma=Rdma(netns_dir="/run/netns"))
SPEED = "link_speed_bytes_per_second"
VETH_SPEED = 10e9 / 8


@pytest.fixture
def host(net, monkeypatch):
    """A reader on a clock of the test's. No table has a veth's counters, so two are lent to one."""
    monkeypatch.setitem(nics.KINDS, "peer_ifindex", Kind.DISCARD)
    monkeypatch.setitem(nics.KINDS, "tx_queue_0_xdp_xmit", Kind.DISCARD)
    host = SimpleNamespace(now=0.0, locator=Locator())
    host.reader = EthtoolReader(patience=600, clock=lambda: host.now)
    host.find = lambda: host.locator.poll(None, r"nic\d").found
    host.poll = lambda settings=SETTINGS: host.reader.poll(settings, host.find())
    return host


def watch(monkeypatch, owner, name, before=lambda *arguments: None):
    """The calls that are made from now on."""
    calls, real = [], getattr(owner, name)

    def watched(*arguments):
        calls.append(arguments)
        before(*arguments)
        return real(*arguments)

    monkeypatch.setattr(owner, name, watched)
    return calls


def add_nics(net, count):
    for n in range(count):
        net.veth(f"nic{n}")
        until(lambda n=n: net.statistics(f"nic{n}")["operstate"] == "UP")


def test_real_nic_drivers_in_a_vm():
    need("qemu-system-x86_64", "ethtool")
    env = os.environ | {
        "RDMA_VM_KERNEL": str(ROOT / ".tools/debian"),
        "RDMA_VM_NICS": "e1000e virtio-net-pci",
    }
    program = [sys.executable, "-m", "tests.programs.nics_in_vm"]
    assert "every check ran" in sh(SUPPORT / "rdma-vm.sh", *program, env=env, cwd=ROOT).stdout


def test_details_agree_with_the_ethtool_program(net, host):
    add_nics(net, 1)
    details, truth = host.poll()["nic0"], dict(ethtool.statistics("nic0"))
    assert (details.speed, details.driver, details.firmware) == (
        ethtool.speed("nic0"),
        "veth",
        None,
    )
    assert details.counters == {"peer_ifindex": truth["peer_ifindex"], "tx_queue_0_xdp_xmit": 0}
    net.ip("link set nic0 down")
    assert host.poll()["nic0"] == details._replace(speed=None)


def test_a_link_that_knows_no_ethtool_is_no_failure(net, host, caplog):
    assert host.reader.poll(SETTINGS, Locator().poll(None, "lo").found) == {
        "lo": (None, None, None, {})
    }
    assert not caplog.records


def test_a_name_that_is_not_utf_8_is_read(net, host):
    sh("ip", "link", "add", os.fsdecode(b"odd\xff\xfe\xfd\xfc"), "type", "veth", "peer", "peer0")
    try:
        (details,) = host.reader.poll(SETTINGS, Locator().poll(None, "odd.*").found).values()
    finally:
        net.ip("link delete peer0")
    assert details.driver == "veth"


def test_thousands_of_counters_are_read_and_a_wrong_count_is_refused(net):
    ethtool.check_that_more_queues_do_not_overflow()


def test_names_are_read_again_only_when_their_number_changes_or_they_are_old(host, monkeypatch):
    ethtool.add_veth_with_queues("nic0", 64)
    reads = watch(monkeypatch, Ethtool, "names")
    first = host.poll()
    assert (host.poll(), len(reads)) == (first, 1)
    for queues, expected in ((64, 2), (2, 3)):
        ethtool.use_queues("nic0", queues)
        assert (host.poll(), len(reads)) == (first, expected)
    host.now += NAMES_LAST_SECONDS
    assert (host.poll(), len(reads)) == (first, 4)


def test_a_link_with_no_counter_is_asked_only_when_its_carrier_changes(net, host, monkeypatch):
    monkeypatch.setattr(nics, "KINDS", {})
    add_nics(net, 1)
    asked = watch(monkeypatch, Ethtool, "__init__")
    assert ([host.poll()["nic0"].speed for _ in range(3)], len(asked)) == ([VETH_SPEED] * 3, 1)
    host.now += NAMES_LAST_SECONDS
    assert (host.poll()["nic0"].speed, len(asked)) == (VETH_SPEED, 2)
    net.ip("link set nic0-peer down")
    until(lambda: host.poll()["nic0"].speed is None)


def test_a_link_that_fails_is_backed_off_from_and_hides_no_other(net, host, monkeypatch, caplog):
    """No real link here can be made to fail."""
    add_nics(net, 2)
    broken, tries = net.statistics("nic0")["ifindex"], []

    def fail(self, index):
        if index == broken:
            tries.append(host.now)
            raise OSError(errno.EIO, "broken")

    watch(monkeypatch, Ethtool, "__init__", fail)
    for step in range(8):
        host.now = step * FIRST_WAIT_SECONDS
        assert list(host.poll()) == ["nic1"]
    assert tries == [step * FIRST_WAIT_SECONDS for step in (0, 1, 3, 7)]
    assert len(caplog.records) == 1 and "ethtool on nic0: broken" in caplog.text

    broken = None
    net.ip("link set nic0 down")
    assert "nic0" not in host.poll()
    net.ip("link set nic0 up")
    until(lambda: "nic0" in host.poll())  # though the clock stands still


def test_a_link_that_hangs_hides_no_other(net, host, monkeypatch):
    add_nics(net, 2)
    hung, release = net.statistics("nic0")["ifindex"], threading.Event()
    watch(monkeypatch, Ethtool, "__init__", lambda self, index: index != hung or release.wait())
    host.reader = EthtoolReader(patience=0.2)
    try:
        until(lambda: list(host.poll()) == ["nic1"])
    finally:
        release.set()


def test_a_link_that_left_or_was_replaced_since_it_was_found_is_not_read(net, host, caplog):
    add_nics(net, 2)
    found = host.find()
    net.ip("link delete nic0", "link delete nic1")
    net.ip(f"link add nic0 index {found['nic0'].link.key[0]} type veth peer name new-peer")
    assert host.reader.poll(SETTINGS, found) == {}
    assert not caplog.records


def test_an_excluded_link_is_never_asked(net, host, monkeypatch):
    add_nics(net, 3)
    found = {f"dev-{name}": at for name, at in host.find().items()}
    asked = watch(monkeypatch, Ethtool, "__init__")
    settings = Settings(links=Links(exclude="nic0|dev-nic1|nic"))
    assert (list(host.reader.poll(settings, found)), len(asked)) == (["dev-nic2"], 1)
    for bad in ("(", "(.*)*x"):
        with pytest.raises(ValueError, match="`exclude`"):
            Links(exclude=bad)


def test_only_the_pods_that_hold_devices_are_entered_and_none_is_kept(net, host, monkeypatch):
    add_nics(net, 2)
    host.poll()
    net.ip("netns add other", "link add cni0 type veth peer name eth0 netns other")
    for n in range(2):
        net.ip(f"netns add pod{n}", f"link set nic{n} netns pod{n} name net1")
    open("/run/netns/not-mounted", "w").close()
    entered = watch(monkeypatch, netns, "enter")
    details = host.poll()
    os.unlink("/run/netns/not-mounted")
    assert len(entered) == 2
    for n in range(2):
        truth = dict(ethtool.statistics("net1", f"pod{n}"))
        assert details[f"nic{n}"].counters["peer_ifindex"] == truth["peer_ifindex"]
    net.ip("netns delete pod0")
    until(lambda: "nic0-peer" not in net.ip("link show"))


def test_a_missing_folder_of_namespaces_is_logged_once(net, host, caplog):
    caplog.set_level("INFO")
    add_nics(net, 2)
    host.poll()
    net.ip("netns add pod", "link set nic0 netns pod")
    for _ in range(2):
        assert list(host.poll(Settings(rdma=Rdma(netns_dir="/none")))) == ["nic1"]
    assert caplog.text.count("SYS_ADMIN") == 1
    assert len(host.poll()) == 2


@pytest.mark.parametrize("sys_admin", [True, False])
def test_a_held_link_needs_sys_admin(start, net, cluster, node, sys_admin):
    devices = [device(f"dev-{n}", ifName=f"nic{n}", mac=net.veth(f"nic{n}")) for n in range(2)]
    net.veth("other")
    cluster.apply(resource_slice(node, devices))
    sidecar = start(
        kubeconfig=cluster.kubeconfig,
        node_name=node,
        rdma={"netns_dir": "/run/netns"},
        prefix=["setpriv", "--bounding-set=-all,+net_admin" + ",+sys_admin" * sys_admin],
    )
    sidecar.wait(SPEED, 2 * VETH_SPEED)
    net.ip("netns add pod", "link set nic0 netns pod name net1")
    sidecar.wait(SPEED, VETH_SPEED)
    net.ip("-n pod link set net1 up")
    if sys_admin:
        sidecar.wait(SPEED, 2 * VETH_SPEED)
    else:
        until(lambda: "SYS_ADMIN" in sidecar.log)
        assert sidecar.wait(SPEED, VETH_SPEED)("sidecar_source_up", source="ethtool") == 1
    net.ip("netns delete pod")
    until(lambda: "nic0-peer" not in net.ip("link show"))
    assert sidecar.log.count("SYS_ADMIN") == (not sys_admin)


def test_without_the_capability_no_pod_is_visited_again(net, host, monkeypatch):
    def refuse(namespace):
        raise PermissionError(errno.EPERM, "not permitted")

    add_nics(net, 1)
    host.poll()
    net.ip("netns add pod", "link set nic0 netns pod")
    monkeypatch.setattr(netns, "enter", refuse)
    visits = watch(monkeypatch, netns, "visit")
    assert (host.poll(), host.poll(), len(visits)) == ({}, {}, 1)


def test_it_waits_for_the_links_and_with_no_slice_reads_only_hardware(net, monkeypatch):
    monkeypatch.setattr("sidecar.sources.ethtool._FIRST_LINKS_SECONDS", 0)
    net.veth("nic0")
    sources = {one.name: one for one in Sidecar(LiveSettings(None, {}), use_api=False).sources}
    assert sources["ethtool"].read() == {}
    sources["links"].snapshot = sources["links"].read()
    sources["links"].tried.set()
    assert "nic0" in sources["links"].snapshot.found
    assert sources["ethtool"].read() == {}
