"""How many series a full GPU node has."""

from sidecar.kernel import nics
from tests.support.cluster import called, device, resource_slice
from tests.support.process import SOURCES
from tests.support.story import Story
from tests.support.sysfs import add_pci_function, add_rdma_device
from tests.support.workload import Node

RAILS = 8
NET, GPU = "dra.net", "gpu.nvidia.com"
# For each rail, what only a real card has: ethtool's counters, and the counts of QPs, CQs and MRs.
UNSEEN = nics.USUAL_COUNTERS + 3


def test_a_node_with_8_held_rdma_nics_stays_under_1500_series(start, net, cluster, node, tmp_path):
    sysfs = tmp_path / "sys"
    cards = []
    gpus = []
    for n in range(RAILS):
        address = f"0000:{n + 1:02x}:00.0"
        add_pci_function(sysfs, address)
        add_rdma_device(sysfs, f"mlx5_{n}", pci=address, link_layer="Ethernet")
        link = {"ifName": f"nic{n}", "mac": net.veth(f"nic{n}")}
        cards.append(device(f"dev-{n}", id=f"dev-{n}", pciAddress=address, rdma=True, **link))
        gpus.append(device(f"gpu-{n}", id=f"gpu-{n}", pciAddr=address))
    cluster.apply(resource_slice(node, cards), resource_slice(node, gpus, f"{node}-gpus", GPU))
    for n in range(RAILS):
        cluster.add_claim(f"{node}-{n}", called(NET, f"dev-{n}"), called(GPU, f"gpu-{n}"))
        cluster.add_pod_with(f"{node}-{n}", node, f"{node}-{n}")

    profiles = {"a": {}, "b": {}}
    sidecar = start(kubeconfig=cluster.kubeconfig, node_name=node, sysfs=sysfs, profiles=profiles)
    sidecar.write(b"".join(Node(1).run(500).lines()) + bytes(Story().event("driver_start")))
    sidecar.wait("driver_starts_total", 2)
    for name in ("device_allocation_info", "link_up", "rdma_port_info", "device_info"):
        sidecar.wait(name, RAILS)
    sidecar.wait("device_pcie_lanes", RAILS * 16, link="current")
    sidecar.wait("link_speed_bytes_per_second", RAILS * 1e10 / 8)
    metrics = sidecar.wait("sidecar_source_up", SOURCES)
    assert len(metrics.matching("device_gpu_misaligned")) == 2 * RAILS

    series = len(metrics) + RAILS * UNSEEN
    print(f"{series} series")
    assert series < 1500
