"""The checks that need real NIC drivers. test_ethtool.py runs this in the VM."""

import re
import tempfile
from pathlib import Path

from sidecar.devices.model import Identity
from sidecar.kernel import nics
from sidecar.kernel.ethtool import EthtoolReader
from sidecar.kernel.locate import Locator
from sidecar.kernel.nics.table import Kind
from sidecar.settings.model import Rdma, Settings
from tests.support import ethtool
from tests.support.network import ip, send_packets, statistics
from tests.support.process import Sidecar
from tests.support.programs import sh, until

E1000E_COUNTERS = {
    *("rx_crc_errors", "rx_align_errors", "rx_missed_errors", "rx_no_buffer_count", "tx_dropped"),
    *(f"{way}_flow_control_{what}" for way in ("rx", "tx") for what in ("xon", "xoff")),
}


def link_of(driver):
    (path,) = Path("/sys/bus").glob(f"*/drivers/{driver}/*/net/*")
    pci_address = re.findall(r"\w{4}:\w\w:\w\w\.\d", str(path.resolve()))[-1]
    return path.name, pci_address


def agrees_with_ethtool(sidecar, name, pod=None):
    metrics = sidecar.wait("link_speed_bytes_per_second", 1e9 / 8, device="nic")
    assert ethtool.speed(name, pod) == 1e9 / 8
    ours = {s.labels["counter"]: s.value for s in metrics.matching("link_events_total")}
    theirs = dict(ethtool.statistics(name, pod))
    assert ours == {counter: theirs[counter] for counter in E1000E_COUNTERS}, ours


def the_sidecar_follows_a_nic_into_a_pod_and_back():
    settings = {"links": {"poll_seconds": 0.5}, "rdma": {"netns_dir": "/run/netns"}}
    with Sidecar(Path(tempfile.mkdtemp()), settings=settings) as sidecar:
        agrees_with_ethtool(sidecar, "nic")
        send_packets("nic", 7)
        ip("link set nic down")
        sidecar.wait("link_speed_bytes_per_second", None, device="nic")
        ip("netns add pod", "link set nic netns pod name net1", "-n pod link set net1 up")
        sidecar.wait("link_info", 1, device="nic", location="pod")
        agrees_with_ethtool(sidecar, "net1", "pod")
        ip("netns delete pod")
        until(lambda: "net1" in ip("link show"))  # so nothing held the namespace


def both_are_found_by_pci_address_alone(addresses):
    ip("netns add held", "link set net1 netns held", "link set virt netns held")
    mac = statistics("virt", "held")["address"]
    ip(f"link add twin address {mac} type dummy", "netns add other", "link set twin netns other")
    wanted = [Identity(name, pci_address=address) for name, address in addresses.items()]
    found = Locator().poll(wanted, None).found
    assert {name: at.link.key[1] for name, at in found.items()} == {"nic": "net1", "virt": "virt"}
    assert found["virt"].link.parent.startswith("virtio")
    # QEMU's card has no errors or pauses, so the traffic shows that names and values line up.
    nics.KINDS |= dict.fromkeys(("tx_packets", "tx_bytes"), Kind.DISCARD)
    details = EthtoolReader(patience=600).poll(Settings(rdma=Rdma(netns_dir="/run/netns")), found)
    for device, at in found.items():
        truth = ethtool.driver_info(at.link.key[1], "held")
        assert details[device].driver == truth["driver"]
        assert details[device].firmware == (truth["firmware-version"] or None)
    assert details["nic"].counters.items() <= set(ethtool.statistics("net1", "held"))
    assert details["nic"].counters["tx_packets"] >= 7


def children_are_passed_over():
    """The kernel outside the VM may have no ipvlan or VLAN."""
    ip("link add lower type dummy", "netns add parent")
    wanted = [Identity("lower", "lower", (statistics("lower")["address"],))]
    ip("link add vlan link lower type vlan id 5", "link add child link lower type ipvlan")
    ip("link set vlan netns other", "link set child netns other", "link set lower netns parent")
    assert Locator().poll(wanted, None).found["lower"].link.key[1] == "lower"


def main():
    sh("modprobe", "-a", "e1000e", "virtio_net", "ipvlan", "8021q")
    addresses = {}
    for name, driver in {"nic": "e1000e", "virt": "virtio_net"}.items():
        link, addresses[name] = link_of(driver)
        ip(f"link set {link} name {name}", f"link set {name} up")
    the_sidecar_follows_a_nic_into_a_pod_and_back()
    both_are_found_by_pci_address_alone(addresses)
    children_are_passed_over()
    ethtool.check_that_more_queues_do_not_overflow()
    print("every check ran")


if __name__ == "__main__":
    main()
