"""Bad NICs, from sysfs fixtures and real links to real alerts, Events and `doctor`."""

import re
import shutil

import pytest

from sidecar.health.model import PcieLink, Topology
from sidecar.kernel.pci import PciReader
from tests.support.cluster import device, resource_slice, where
from tests.support.manifests import write_rules
from tests.support.metrics import fetch
from tests.support.programs import SIDECAR, sh, until
from tests.support.prometheus import job, prometheus
from tests.support.sysfs import VENDORS, add_pci_function, add_rdma_device, rewrite

PROBLEM = "device_problem_seconds"
HASTY = {"settle_seconds": 0.2}
ADDRESS = "0000:01:00.0"


class Cards:
    """A node's sysfs and slice. A card is named after what will befall it."""

    def __init__(self, sysfs):
        self.sysfs = sysfs
        self.devices = []
        self.functions = {}
        self.ports = {}

    def add(self, name, vendor="mlx5", **counters):
        address = f"0000:{len(self.devices) + 1:02x}:00.0"
        self.functions[name] = add_pci_function(self.sysfs, address, vendor, device=vendor)
        self.ports[name] = add_rdma_device(self.sysfs, f"r_{name}", vendor, address, **counters)
        self.devices.append(device(name, pciAddress=address, role=name))

    def set(self, name, **files):
        for file, value in files.items():
            folder = self.ports[name] if (self.ports[name] / file).exists() else None
            rewrite((folder or self.ports[name] / "counters") / file, value)

    def pull(self, name):
        (self.sysfs / "bus/pci/devices" / self.functions[name].name).unlink()
        shutil.rmtree(self.sysfs / "class/infiniband" / f"r_{name}")
        self.devices = [one for one in self.devices if one["name"] != name]


@pytest.fixture
def cards(tmp_path):
    return Cards(tmp_path / "sys")


@pytest.fixture
def watch(start, cluster, node, cards, tmp_path):
    """Each sidecar is as after a rollout: only the host's folder is the same."""

    def started(**settings):
        usual = {"sysfs": cards.sysfs, "host_state_dir": tmp_path / "host", "health": HASTY}
        sidecar = start(kubeconfig=cluster.kubeconfig, node_name=node, **usual | settings)
        sidecar.write(b"")
        return sidecar

    return started


def expect(sidecar, problems):
    def check():
        found = sidecar.scrape().matching(PROBLEM)
        assert {(one.labels["device"], one.labels["problem"]) for one in found} == set(problems)
        return True

    until(check)


def turns(sidecar, count=3):
    """Until the kernel has been read afresh, and the ledger has taken that in."""
    for source in ("links", "rdma", "health") * count:
        name = "sidecar_source_last_success_timestamp_seconds"
        before = sidecar.scrape()(name, source=source)
        until(lambda: sidecar.scrape()(name, source=source) != before)  # noqa: B023


def test_each_fault_raises_its_alert_and_outlives_a_rollout(watch, cluster, node, cards, tmp_path):
    faults = {
        "lost": ("missing", "DranetDevicesMissing"),
        "down": ("down", "DranetRdmaPortDown"),
        "slow": ("slow", "DranetLinkSlow"),
        "narrow": ("pcie_degraded", "DranetPcieDegraded"),
        "flapping": ("flapping", "DranetLinkFlapping"),
        "noisy": ("errors", "DranetRdmaPortErrors"),
        "full": ("errors", "DranetRdmaPortErrors"),
    }
    for name in faults:
        cards.add(name, link_downed=1, symbol_error=1)
    for vendor in VENDORS:
        cards.add(vendor.replace("_", "-"), vendor)
    cards.add("uncabled", link_downed=0, link_error_recovery=0, port_rcv_packets=0)
    cards.set("uncabled", state="1: DOWN", phys_state="2: Polling", rate="10 Gb/sec (4X SDR)")
    cluster.apply(resource_slice(node, cards.devices))
    cluster.add_pod(node, node, where('a.role == "slow"'))
    assert cluster.is_placed(node)
    sidecar = watch()
    sidecar.wait("device_info", len(cards.devices))
    turns(sidecar)
    expect(sidecar, [])

    cards.pull("lost")
    cluster.apply(resource_slice(node, cards.devices))
    cards.set("down", state="1: DOWN", phys_state="2: Polling")
    cards.set("slow", rate="100 Gb/sec (1X NDR)")
    rewrite(cards.functions["narrow"] / "current_link_width", 8)
    cards.set("flapping", link_downed=18)
    cards.set("noisy", symbol_error=40)
    cards.set("full", local_link_integrity_errors=15)
    # A busy, healthy fabric.
    cards.set("mlx5", port_xmit_wait=10**9, port_rcv_packets=10**9)
    for name in ("np_cnp_sent", "roce_adp_retrans", "req_cqe_flush_error", "out_of_buffer"):
        rewrite(cards.ports["mlx5"] / "hw_counters" / name, 10**6)
    rewrite(cards.ports["efa"] / "hw_counters/retrans_pkts", 10**6)
    problems = [(name, problem) for name, (problem, _) in faults.items()]
    expect(sidecar, problems)

    scrape = job("dranet-sidecar", sidecar.port, node=node)
    with prometheus(tmp_path / "prometheus", [scrape], [write_rules(tmp_path)]) as query:

        def alerts_name_devices_and_holder():
            firing = [labels for labels, _ in query('ALERTS{alertstate="firing"}')]
            found = {(one.get("device"), one["alertname"], one.get("pod")) for one in firing}
            held = {"slow": node}
            assert found == {(name, alert, held.get(name)) for name, (_, alert) in faults.items()}
            return True

        until(alerts_name_devices_and_holder)

    def events():
        selector = f"involvedObject.name={node},reason=NetworkDeviceUnhealthy"
        return cluster.get("events", "--field-selector", selector)["items"]

    assert "r_slow runs at 100 Gb/s, and has run at 400 Gb/s" in until(events)[0]["message"]
    assert f"device slow has a problem (slow), held by default/{node}" in sidecar.log
    page = fetch(sidecar.url).decode()
    assert "port 1 of r_down is down (Down, Polling)" in page
    rows = [re.split("<td[^>]*>", row) for row in page.partition("<h2>Devices")[2].split("<tr>")]
    _, _, holder, _, port, problem = next(row for row in rows if row[1:2] == ["slow"])
    assert (holder, port, problem) == (f"default/{node}", "port 1 of r_slow: up, 100 Gb/s", "slow")
    doctor = sh(SIDECAR, "doctor", "--config", sidecar.config, check=False)
    assert doctor.returncode == 1
    for name, problem in problems:
        assert f"FAIL  device {name}: {problem} for " in doctor.stdout

    age = sidecar.scrape()(PROBLEM, device="lost")
    sidecar.kill()
    cluster.kubectl("delete", "resourceslice", node)  # the driver is down for a while too
    successor = watch()
    expect(successor, problems)
    assert successor.scrape()(PROBLEM, device="lost") > age
    assert successor.scrape()("expected_devices") == len(cards.devices) + 1
    cluster.apply(resource_slice(node, cards.devices))

    cards.set("down", state="4: ACTIVE", phys_state="5: LinkUp")
    successor.configure(health=HASTY | {"accepted": [{"device": "lost", "problem": "missing"}]})
    expect(successor, problems[2:])
    successor.wait("device_info", None, device="lost")
    assert len(events()) == 1


def test_without_the_api_rdma_devices_go_by_their_own_names(start, cards):
    cards.add("a")
    cards.add("b")
    sidecar = start(sysfs=cards.sysfs, health=HASTY)
    sidecar.wait("device_info", 2)
    cards.set("a", rate="100 Gb/sec (1X NDR)")
    cards.pull("b")
    expect(sidecar, [("r_a", "slow"), ("r_b", "missing")])


def test_doctor_with_no_ledger_waits_to_see_that_a_symptom_lasts_and_writes_nothing(
    cards, tmp_path
):
    cards.add("a")
    cards.set("a", state="2: INIT")
    config = tmp_path / "config.yaml"
    config.write_text("{health: {settle_seconds: 2}, links: {poll_seconds: 0.1}}")
    flags = ["--config", config, "--sysfs", cards.sysfs, "--state-dir", tmp_path / "state"]
    found = sh(SIDECAR, "doctor", *flags, check=False).stdout
    assert "FAIL  device r_a: down for " in found and "(Init, LinkUp)" in found
    assert not (tmp_path / "state").exists()


def test_doctor_shows_what_is_accepted_and_an_entry_that_fits_no_device(cards, tmp_path):
    cards.add("a")
    config = tmp_path / "config.yaml"
    entries = "[{device: r_*, problem: slow}, {device: x, problem: down}]"
    config.write_text(f"health:\n  accepted: {entries}")
    found = sh(SIDECAR, "doctor", "--config", config, "--sysfs", cards.sysfs, check=False).stdout
    assert "note  accepted: slow, for r_a\n" in found
    assert "note  accepted: down, for x, which fits no device of this node" in found


def test_a_damaged_ledger_is_set_aside(start, cards, tmp_path):
    cards.add("a")
    (tmp_path / "devices.json").write_text('{"version": 1, "owner": ')
    sidecar = start(sysfs=cards.sysfs, host_state_dir=tmp_path)
    sidecar.wait("device_info", 1)
    assert (tmp_path / "devices.json.damaged").exists() and "set aside" in sidecar.log


def test_a_ledger_that_cannot_be_saved_is_an_alarm_and_stops_nothing(start, cards, tmp_path):
    cards.add("a")
    (tmp_path / "file").touch()
    sidecar = start(sysfs=cards.sysfs, host_state_dir=tmp_path / "file")
    sidecar.wait("sidecar_checkpoint_error", 1)
    sidecar.wait("device_info", 1)


def test_a_real_link_goes_down_flaps_and_is_removed_on_purpose(watch, net, cluster, node, cards):
    cards.sysfs.mkdir()
    links = [device(name, ifName=name, mac=net.veth(name)) for name in ("nic0", "nic1")]
    cluster.apply(resource_slice(node, links))
    sidecar = watch()
    sidecar.wait("link_up", 2)
    turns(sidecar)
    net.ip("link set nic0-peer down", "link set nic1 down")
    expect(sidecar, [("nic0", "down")])
    net.ip("link set nic0-peer up")
    expect(sidecar, [])
    net.ip("link set nic0-peer down")
    until(lambda: sidecar.log.count("device nic0 has a problem (down), not held") == 2)
    net.ip("link set nic0-peer up", "link set nic0-peer down", "link set nic0-peer up")
    expect(sidecar, [("nic0", "flapping")])
    assert "link nic0 fell 3 times" in fetch(sidecar.url).decode()

    net.ip("link delete nic0")
    cluster.apply(resource_slice(node, links[1:]))
    sidecar.wait("device_info", None, device="nic0")
    expect(sidecar, [])


def test_a_card_shows_its_place_and_link(start, cards):
    cards.add("a")
    rewrite(cards.functions["a"] / "current_link_speed", "16.0 GT/s PCIe")
    metrics = start(sysfs=cards.sysfs).wait("device_info", 1)
    place = {"pci_address": ADDRESS, "numa_node": "1", "pcie_root": "pci0000:80"}
    assert metrics("device_info", **place, driver="mlx5", firmware="1", rdma_device="r_a") == 1
    assert metrics("rdma_port_state_info", state="Active", physical_state="LinkUp") == 1
    speeds = [metrics("device_pcie_transfers_per_second", link=one) for one in ("current", "max")]
    assert (speeds, metrics("device_pcie_lanes", link="current")) == ([16e9, 32e9], 16)


@pytest.mark.parametrize(
    ("files", "link", "best"),
    [
        ({"../max_link_width": 8, "current_link_width": 8}, PcieLink(32, 8), PcieLink(32, 8)),
        ({"current_link_speed": "8 GT/s"}, PcieLink(8, 16), PcieLink(32, 16)),
        ({"current_link_speed": "Unknown", "current_link_width": 0}, None, PcieLink(32, 16)),
        ({"current_link_width": 63}, None, PcieLink(32, 16)),
        ({"power_state": "D3hot", "current_link_speed": "2.5 GT/s PCIe"}, None, PcieLink(32, 16)),
        ({"max_link_speed": "Unknown", "max_link_width": 255}, None, None),
        ({"vendor": "0x1d0f", "device": "0xec20"}, None, None),
    ],
    ids=["narrow slot", "old kernel", "no link", "all ones", "asleep", "not PCIe", "ENA"],
)
def test_pcie_files(tmp_path, files, link, best):
    add_pci_function(tmp_path, ADDRESS, **files)
    found = PciReader().poll(str(tmp_path), [ADDRESS])[ADDRESS]
    assert (found.link, found.best_link) == (link, best)


def test_a_vf_an_absent_card_and_no_bus_at_all(tmp_path):
    assert PciReader().poll(str(tmp_path), [ADDRESS]) == {}
    (add_pci_function(tmp_path, ADDRESS, numa_node=-1) / "physfn").symlink_to("../other")
    found = PciReader().poll(str(tmp_path), [ADDRESS, "0000:02:00.0", "../../etc"])
    vf = found.pop(ADDRESS)
    assert (vf.is_removable, vf.topology) == (True, Topology("pci0000:80"))
    assert found == {"0000:02:00.0": None}
