"""The checks that need a kernel with RDMA. test_rdma.py runs this in the VM."""

import json
import subprocess
import tempfile
from pathlib import Path

from sidecar.kernel import rdma_netlink
from tests.support.metrics import Metrics, fetch
from tests.support.network import ip
from tests.support.peers import node_exporter
from tests.support.process import Sidecar
from tests.support.programs import running, sh, until

PINGPONG = ["ibv_rc_pingpong", "-d", "rxe0", "-g", "1", "-n", "200"]


def rdma(command):
    return json.loads(sh("rdma", "-j", *command.split()).stdout)[0]


def traffic_and_resources(sidecar):
    idle = rdma("resource show rxe0")
    assert sidecar.wait("rdma_resources", idle["qp"], resource="qp")("rdma_devices") == 1
    with running(*PINGPONG, stdout=subprocess.DEVNULL) as server:
        busy = until(lambda: (now := rdma("resource show rxe0"))["qp"] > idle["qp"] and now)
        for resource in ("qp", "cq", "mr"):
            assert busy[resource] == idle[resource] + 1
            sidecar.wait("rdma_resources", busy[resource], resource=resource)
        until(lambda: sh(*PINGPONG, "127.0.0.1"))
        assert server.wait() == 0
    sidecar.wait("rdma_resources", idle["qp"], resource="qp")
    truth = rdma("statistic show link rxe0/1")
    assert truth["sent_pkts"] >= 2000
    sidecar.wait("rdma_port_transmit_packets_total", truth["sent_pkts"])
    metrics = sidecar.wait("rdma_port_receive_packets_total", truth["rcvd_pkts"])
    events = {s.labels["counter"]: s.value for s in metrics.matching("rdma_port_events_total")}
    assert len(events) >= 8 and events == {name: truth[name] for name in events}
    assert metrics("rdma_port_receive_bytes_total") is None  # soft-RoCE counts no bytes
    assert metrics("rdma_port_info", interface="nic0", link_layer="Ethernet", location="host") == 1
    assert metrics("rdma_netns_mode_info", mode="shared") == metrics("rdma_port_up") == 1
    rate = float(Path("/sys/class/infiniband/rxe0/ports/1/rate").read_text().split()[0])
    assert metrics("rdma_port_rate_bytes_per_second") == rate * 1e9 / 8
    with node_exporter() as peer:
        theirs = Metrics(fetch(peer.url).decode())
    assert theirs("node_network_mtu_bytes", device="nic0") == metrics(
        "link_mtu_bytes", device="nic0"
    )
    return truth


def reading_inside_a_namespace(truth):
    """Soft-RoCE cannot be moved, but in shared mode every namespace shows it."""
    ip("netns add pod", "link add outer type veth peer name inner netns pod")
    (seen,) = rdma_netlink.read_pods("/run/netns", lambda name: True)
    assert (seen.name, seen.in_pod, seen.ports[0].up) == ("rxe0", True, True)
    assert seen.ports[0].counters["sent_pkts"] == truth["sent_pkts"]
    ip("netns delete pod")
    until(lambda: "outer" not in ip("link show"))


def main():
    ip("link add nic0 type dummy", "address add 192.0.2.1/24 dev nic0", "link set nic0 up")
    sh("rdma", "link", "add", "rxe0", "type", "rxe", "netdev", "nic0")
    often = {"poll_seconds": 1}
    settings = {"links": often, "rdma": often | {"netns_dir": "/run/netns"}}
    with Sidecar(Path(tempfile.mkdtemp()), settings=settings) as sidecar:
        reading_inside_a_namespace(traffic_and_resources(sidecar))
        until(lambda: sh("rdma", "system", "set", "netns", "exclusive"))
        ip("netns add other")
        assert sidecar.wait("rdma_netns_mode_info", 1, mode="exclusive")("rdma_devices") == 1
        ip("link set nic0 down")
        sidecar.wait("rdma_port_up", 0)
        assert "RDMA" not in sidecar.log, sidecar.log
    print("every check ran")


if __name__ == "__main__":
    main()
