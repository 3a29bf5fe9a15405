"""Real interfaces and namespaces."""

import struct

from sidecar.kernel import links
from tests.support.cluster import device, resource_slice
from tests.support.metrics import Metrics, fetch
from tests.support.peers import node_exporter
from tests.support.programs import until

ONLY_NET_ADMIN = ["setpriv", "--bounding-set=-all,+net_admin"]
NO_CAPABILITIES = ["setpriv", "--bounding-set=-all"]


def test_a_link_keeps_its_series_in_a_pod_and_the_namespace_is_not_held(start, net, cluster, node):
    mac = net.veth("nic0")
    net.veth("other")
    cluster.apply(resource_slice(node, [device("dev-0", ifName="nic0", mac=mac)]))
    sidecar = start(kubeconfig=cluster.kubeconfig, node_name=node, prefix=ONLY_NET_ADMIN)
    net.send_packets("nic0-peer", 3)
    on_host = sidecar.wait("link_receive_packets_total", 3, device="dev-0")
    assert [s.labels for s in on_host.matching("link_info")] == [
        {"device": "dev-0", "interface": "nic0", "location": "host"}
    ]

    net.ip(
        "netns add pod",
        "link set nic0 netns pod name net1",
        "-n pod link set net1 addrgenmode none",
    )
    net.ip("-n pod link set net1 mtu 9000 up")
    until(lambda: net.statistics("nic0-peer")["operstate"] == "UP")
    net.send_packets("nic0-peer", 4, size=500)
    sidecar.wait("link_info", 1, device="dev-0", interface="net1", location="pod")
    in_pod, truth = sidecar.wait("link_receive_packets_total", 7), net.statistics("net1", "pod")
    for ours, theirs in (("receive", "rx"), ("transmit", "tx")):
        for unit, name in {
            "bytes": "bytes",
            "packets": "packets",
            "errors": "errors",
            "drops": "dropped",
        }.items():
            assert in_pod(f"link_{ours}_{unit}_total") == truth["stats64"][theirs][name]
    assert (in_pod("link_receive_bytes_total"), in_pod("link_mtu_bytes")) == (2300, 9000)
    assert in_pod("link_carrier_changes_total") == truth["stats64"]["tx"]["carrier_changes"]

    net.ip("netns delete pod")  # which destroys both ends, unless something holds the namespace
    until(lambda: "nic0-peer" not in net.ip("link show"))
    sidecar.wait("link_up", None)
    assert sidecar.wait("devices_missing", 1)("sidecar_source_up", source="links") == 1


def test_without_net_admin_it_says_so_once_and_reports_the_host(start, net):
    net.veth("nic0")
    sidecar = start(prefix=NO_CAPABILITIES)
    sidecar.wait("link_up", 1, device="nic0")
    net.ip("netns add pod", "link set nic0 netns pod")
    sidecar.wait("link_up", None, device="nic0")
    assert sidecar.wait("link_up", 0, device="nic0-peer")("sidecar_source_up", source="links") == 1
    assert sidecar.log.count("NET_ADMIN") == 1


def test_with_no_slice_links_go_by_name_and_pods_veths_are_left_out(start, net):
    net.ip("netns add pod", "link add cni0 type veth peer name eth0 netns pod")
    net.veth("nic0")
    sidecar = start()
    assert {s.labels["device"] for s in sidecar.wait("link_up", 2).matching("link_up")} == {
        "nic0",
        "nic0-peer",
    }
    net.ip("link set nic0 netns pod name net1")
    sidecar.wait("link_info", 1, device="nic0", interface="net1", location="pod")
    sidecar.configure(links={"include": "cni.*", "poll_seconds": 0.1})
    assert len(sidecar.wait("link_info", 1, device="cni0").matching("link_info")) == 1


def test_state_and_carrier_counts_agree_with_sysfs(net, tmp_path):
    net.veth("nic0")
    net.ip("link set nic0-peer down", "link set nic0-peer up", "link set nic0-peer down")
    with links.route_socket() as socket:
        found = {link.key[1]: link for link in links.read_links(socket)}
    assert (found["nic0"].is_enabled, found["nic0-peer"].is_enabled) == (True, False)
    with net.mounted("sysfs", tmp_path / "sys") as sysfs:
        ups, downs = (
            int((sysfs / f"class/net/nic0/carrier_{way}_count").read_text())
            for way in ("up", "down")
        )
    assert (found["nic0"].carrier_ups, found["nic0"].carrier_downs) == (ups, downs)
    assert downs > ups >= 2


def test_values_agree_with_node_exporter(start, net, tmp_path):
    net.veth("a0")
    net.veth("b0")
    net.ip("link set b0-peer down", "link set a0 mtu 4000")
    net.send_packets("a0", 5, size=321)
    net.send_packets("a0-peer", 2)
    with (
        net.mounted("sysfs", tmp_path / "sys") as sysfs,
        node_exporter(f"--path.sysfs={sysfs}") as peer,
    ):
        ours, theirs = start().wait("link_up", 2), Metrics(fetch(peer.url).decode())
    pairs = {"up": "up", "mtu_bytes": "mtu_bytes", "carrier_changes_total": "carrier_changes_total"}
    for direction in ("receive", "transmit"):
        for unit, name in {
            "bytes": "bytes",
            "packets": "packets",
            "errors": "errs",
            "drops": "drop",
        }.items():
            pairs[f"{direction}_{unit}_total"] = f"{direction}_{name}_total"
    for name in ("a0", "a0-peer", "b0", "b0-peer"):
        for our_name, their_name in pairs.items():
            expected = theirs[f'node_network_{their_name}{{device="{name}"}}']
            assert ours(f"link_{our_name}", device=name) == expected, (name, our_name)


def test_packets_that_the_nic_missed_count_as_drops_and_crc_errors_are_read():
    """A veth misses none, so the kernel's reply is made up."""
    stats = struct.pack("24Q", *range(100, 124))
    link = links._link((1, "a"), 0, {4: bytes(4), 23: stats})
    assert (link.counters.receive_drops, link.crc_errors) == (106 + 115, 112)
