"""A pod's NICs against its GPUs. Sysfs is a folder, since the machine has no such devices."""

import json
from functools import partial

import msgspec
import pytest
import yaml

from sidecar.api import objects, slices
from sidecar.devices.alignment import alignments
from sidecar.devices.model import Allocation, NodePod
from sidecar.kernel import pci
from sidecar.settings.model import Settings
from tests.support.cluster import called, device, resource_slice
from tests.support.programs import shared, until

NET, NVIDIA, AMD = "dra.net", "gpu.nvidia.com", "gpu.amd.com"
ROOT, BUS_ID, NUMA = (f"resource.kubernetes.io/{n}" for n in ("pcieRoot", "pciBusID", "numaNode"))


def add_function(sysfs, address, root, numa_node):
    folder = sysfs / "devices" / root / address
    folder.mkdir(parents=True)
    (folder / "numa_node").write_text(f"{numa_node}\n")
    (sysfs / "bus/pci/devices").mkdir(parents=True, exist_ok=True)
    (sysfs / "bus/pci/devices" / address).symlink_to(folder)


def publish(cluster, node, driver, **devices):
    listed = [device(name, id=name, **attributes) for name, attributes in devices.items()]
    cluster.apply(resource_slice(node, listed, f"{node}-{driver}", driver))


def expect(sidecar, expected):
    """Waits until these are all the series, by pod, device and boundary."""

    def reached():
        samples = sidecar.scrape().matching("device_gpu_misaligned", namespace="default")
        names = ("pod", "device", "boundary")
        assert {tuple(s.labels[name] for name in names): s.value for s in samples} == expected
        return True

    until(reached)


def test_from_slices_claims_and_sysfs(start, cluster, node, tmp_path):
    sysfs = tmp_path / "sys"
    add_function(sysfs, "0000:11:00.0", "pci0000:10", 0)
    add_function(sysfs, "0000:12:00.0", "pci0000:10", 0)
    add_function(sysfs, "0000:8a:00.0", "pci0000:80", -1)
    publish(
        cluster,
        node,
        NET,
        near={"pciAddress": "0000:11:00.0"},
        far={ROOT: "pci0000:90", "numaNode": 1},
        virtual={},
        other={ROOT: "pci0000:10", "numaNode": 0},
        plain={ROOT: "pci0000:10", "numaNode": 0},
    )
    publish(cluster, node, NVIDIA, gpu={BUS_ID: "0000:12:00.0"})
    publish(cluster, node, AMD, gpu={"pciAddr": "0000:8a:00.0"})
    publish(cluster, node, "disk.example.com", disk={ROOT: "pci0000:f0", "numaNode": 3})
    cluster.add_claim("nics", *(called(NET, name) for name in ("near", "far", "virtual")))
    cluster.add_claim("gpu", called(NVIDIA, "gpu"))
    cluster.add_pod_with("apart", node, "nics", "gpu")
    cluster.add_claim("both", called(NET, "other"), called(AMD, "gpu"))
    cluster.add_pod_with("mixed", node, "both")
    cluster.add_claim("storage", called(NET, "plain"), called("disk.example.com", "disk"))
    cluster.add_pod_with("no-gpu", node, "storage")

    sidecar = start(kubeconfig=cluster.kubeconfig, node_name=node, sysfs=sysfs)
    sidecar.wait("pods", 3)
    metrics = sidecar.wait("allocated_devices", 5, feature="rdma")
    assert (metrics("resource_slices"), metrics("published_devices", feature="rdma")) == (1, 5)
    apart = {
        ("apart", "near", "pcie_root"): 0,
        ("apart", "near", "numa_node"): 0,
        ("apart", "far", "pcie_root"): 1,
        ("apart", "far", "numa_node"): 1,
    }
    expect(sidecar, apart | {("mixed", "other", "pcie_root"): 1})
    cluster.kubectl("delete", "resourceslice", f"{node}-{AMD}")
    expect(sidecar, apart)
    cluster.set_status("pod", "apart", phase="Succeeded")
    expect(sidecar, {})


def test_a_real_nodes_pair_of_slices(start, cluster, node, tmp_path):
    for name in ("aks-gb300.yaml", "aks-gb300-gpu.yaml"):
        document = yaml.safe_load((shared("slices") / name).read_text())
        for item in document.get("items", [document]):
            driver = item["spec"]["driver"]
            devices = item["spec"]["devices"]
            for one in devices:
                one["attributes"]["id"] = {"string": one["name"]}
            cluster.apply(resource_slice(node, devices, f"{node}-{driver}", driver))
    # The NICs' slice has no root and the GPUs' has no NUMA node. These values are made up.
    sysfs = tmp_path / "sys"
    add_function(sysfs, "0008:06:00.0", "pci0008:00", 0)
    add_function(sysfs, "0101:00:00.0", "pci0101:00", 0)
    nics = ["pci-0101-00-00-0", "pci-0103-00-00-0"]
    cluster.add_claim("all", called(NVIDIA, "gpu-0"), *(called(NET, name) for name in nics))
    cluster.add_pod_with("job", node, "all")
    expected = {
        ("job", nics[0], "pcie_root"): 1,
        ("job", nics[0], "numa_node"): 0,
        ("job", nics[1], "numa_node"): 1,
    }
    expect(start(kubeconfig=cluster.kubeconfig, node_name=node, sysfs=sysfs), expected)


def kept(driver, *devices):
    text = json.dumps(resource_slice("n", devices, driver=driver))
    return slices.keep(NET, [NVIDIA], msgspec.json.decode(text, type=objects.ResourceSlice))


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        ([{NUMA: 0}, {NUMA: 1}], False),
        ([{NUMA: 0}, {NUMA: 2}], True),
        ([{NUMA: 1}, {}], False),
        ([{NUMA: 0}, {}], None),
        ([{NUMA: [0, 1]}], False),
        ([{NUMA: [0, 1], "numaNode": 0}], True),
        ([{"numa": -1}], None),
        ([{"numaNode": True}], None),
        ([{"numaNode": "0"}], None),
        ([{"pcieBusID": "00000000:3B:00.0"}], True),
        ([{"parentPciAddr": "0000:3b:00.0", "numaNode": -1}], True),
        ([{BUS_ID: "../0000:3b:00.0"}], None),
        ([{BUS_ID: 7}], None),
    ],
)
def test_a_nic_on_numa_node_1(gpus, expected, tmp_path):
    add_function(tmp_path, "0000:3b:00.0", "pci0000:3a", 0)
    (nic,) = kept(NET, device("nic", numaNode=1)).devices
    listed = kept(NVIDIA, *(device(f"gpu{n}", **one) for n, one in enumerate(gpus))).devices
    by_key = {(NVIDIA, "n", one.name): one for one in listed}
    held = (Allocation("n", "nic", "ns/claim"),)
    pod = NodePod("uid", "ns/pod", "Running", allocations=held, other_devices=tuple(by_key))
    topology = partial(pci.topology, str(tmp_path))
    found = alignments([pod], {nic.key: nic}, by_key, Settings(), topology)
    assert [one.is_misaligned for one in found] == ([] if expected is None else [expected])


def test_little_is_kept_of_other_drivers():
    gpu = device("gpu", uuid="GPU-1", **{ROOT: "pci0000:00"})
    assert kept(NVIDIA, gpu).devices[0].attributes == {ROOT: "pci0000:00"}
    assert kept("compute-domain.nvidia.com", gpu) is None


def test_another_drivers_slice_that_cannot_be_read_is_skipped():
    """Today's API server would refuse this one."""
    odd = {"name": "odd", "attributes": {"heat": {"float": 0.5}}}
    assert kept(NVIDIA, odd) is None
    assert kept("disk.example.com", odd) is None
