"""Devices and pods, with the real scheduler allocating the claims."""

import itertools

import pytest
import yaml

from tests.support.cluster import API, Cluster, device, resource_slice, thing, where
from tests.support.programs import shared

RDMA = {"feature": "rdma", "enabled": "true"}


@pytest.fixture
def watch(start, cluster, node):
    return lambda **settings: start(
        **{"kubeconfig": cluster.kubeconfig, "node_name": node} | settings
    )


def usage(metrics, **labels):
    return [
        metrics(f"{kind}_devices", **labels or RDMA) for kind in ("published", "allocated", "free")
    ]


def test_no_slice_an_empty_slice_and_generations(watch, cluster, node):
    sidecar = watch(features={"rdma": "dra.net/rdma", "fast": "example.com/fast"})
    cluster.apply(
        resource_slice(node, [device("gpu", rdma=True)], f"{node}-gpu", "gpu.example.com")
    )
    cluster.apply(resource_slice("elsewhere", [device("x", rdma=True)]))
    assert sidecar.wait("resource_slices", 0)("published_devices") == 0
    cluster.apply(resource_slice(node, None))
    assert sidecar.wait("resource_slices", 1)("published_devices") == 0
    devices = [
        device("a", rdma=True),
        device("b", **{"dra.net/rdma": True, "example.com/fast": True}),
        device("c"),
    ]
    cluster.apply(resource_slice(node, devices))
    metrics = sidecar.wait("published_devices", 2, **RDMA)
    assert metrics("published_devices", feature="fast", enabled="false") == 2
    cluster.apply(resource_slice(node, devices[:1], f"{node}-new", generation=2))
    assert sidecar.wait("published_devices", 1, feature="rdma")("resource_slices") == 1
    cluster.kubectl("delete", "resourceslice", node, f"{node}-new")
    sidecar.wait("resource_slices", 0)


def test_real_nodes_slices(start, cluster):
    for file in shared("slices").iterdir():
        document = yaml.safe_load(file.read_text())
        for item in document.get("items", [document]):
            item["metadata"] = {"name": item["metadata"]["name"]}
            item["spec"]["pool"].setdefault("generation", 1)
            cluster.apply(item)
    for node, count in {"aks-gpu-45139532-vmss000081": 4, "10.140.65.248": 8}.items():
        metrics = start(kubeconfig=cluster.kubeconfig, node_name=node).wait(
            "published_devices", count, **RDMA
        )
        assert metrics("published_devices", feature="rdma") == count
        assert metrics("resource_slices") == 1


def test_gauges_follow_pods_as_they_come_and_go(watch, start, cluster, node):
    cluster.apply(resource_slice(node, [device(f"d{n}", rdma=n < 3) for n in range(4)]))
    sidecar, whole = watch(allocation_info=True), start("--cluster", kubeconfig=cluster.kubeconfig)
    assert usage(sidecar.wait("free_devices", 3, **RDMA)) == [3, 0, 3]

    cluster.add_pod("first", node, {"count": 2, **where("a.rdma")})
    metrics = sidecar.wait("allocated_devices", 2, **RDMA)
    assert usage(metrics) == [3, 2, 1]
    assert metrics("pods", phase="Pending") == 1
    assert metrics("device_allocation_info", pod="default/first") == 2

    cluster.add_pod("second", node, {"count": 2, **where("a.rdma")})
    assert not cluster.is_placed("second")
    pending = whole.wait("pending_claims", 1, device_class="net")
    assert pending("pending_claim_oldest_seconds") > 0 and pending("hook_calls_total") is None

    times = {"PodScheduled": "2027-01-02T00:00:00Z", "Ready": "2027-01-02T00:00:07Z"}
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": at} for kind, at in times.items()
    ]
    container = {"name": "main", "image": "x", "imageID": "x", "ready": True, "restartCount": 0}
    running = [container | {"state": {"running": {}}}]
    cluster.set_status(
        "pod", "first", phase="Running", conditions=conditions, containerStatuses=running
    )
    metrics = sidecar.wait("pods", 1, phase="Running")
    assert (metrics("pod_containers_running"), metrics("pod_ready_duration_seconds_sum")) == (1, 7)
    assert watch().wait("pods", 1, phase="Running")("pod_ready_duration_seconds_count") == 0

    cluster.set_status("pod", "first", phase="Succeeded")
    whole.wait("pending_claims", 0, device_class="net")
    metrics = sidecar.wait("device_allocation_info", 2, pod="default/second")
    assert usage(metrics) == [3, 2, 1]
    assert metrics("pods", phase="Succeeded") == metrics("pod_ready_duration_seconds_count") == 1

    cluster.delete_pod("first")
    cluster.delete_pod("second")
    metrics = sidecar.wait("pods", 0)
    assert usage(metrics) == [3, 0, 3] and metrics("device_allocation_info") is None


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """Taints and shared devices are behind feature gates in Kubernetes 1.34."""
    gates = "DRADeviceTaints=true,DRAConsumableCapacity=true"
    env = {
        "FEATURE_GATES": gates,
        "APISERVER_FLAGS": "--runtime-config=resource.k8s.io/v1alpha3=true",
    }
    with Cluster(tmp_path_factory.mktemp("gated"), **env) as cluster:
        yield cluster


def test_profile_fits_is_what_the_scheduler_then_places(start, gated):
    numa = [0, 0, 0, 0, 0, 1, 1, 1, 2, 3, 3]
    devices = [device(f"d{n}", rdma=n != 0, numaNode=on) for n, on in enumerate(numa)]
    devices[-1]["taints"] = [{"key": "example.com/broken", "effect": "NoSchedule"}]
    devices += [device(f"loose{n}", rdma=True) for n in range(2)]
    gated.add_node("fits")
    gated.apply(resource_slice("fits", devices))
    pair = {"count": 2, "attributes": {"rdma": True}, "match": "numaNode"}
    profiles = {
        "pair": pair,
        "on-1": {"attributes": {"numaNode": 1}},
        "typed": {"attributes": {"rdma": 1}},
    }
    sidecar = start(kubeconfig=gated.kubeconfig, node_name="fits", profiles=profiles)
    metrics = sidecar.wait("profile_fits", 3, profile="on-1")
    assert (
        metrics("profile_fits", profile="typed"),
        metrics("unschedulable_devices", reason="tainted"),
    ) == (0, 1)
    promised, same = (
        metrics("profile_fits", profile="pair"),
        [{"matchAttribute": "dra.net/numaNode"}],
    )
    for placed in itertools.count():
        sidecar.wait("profile_fits", promised - placed, profile="pair")
        gated.add_pod(f"p{placed}", "fits", {"count": 2, **where("a.rdma")}, constraints=same)
        if not gated.is_placed(f"p{placed}"):
            break
    assert placed == promised == 3


def test_admin_access_consumes_nothing_and_a_shared_device_counts_once(start, gated):
    gated.add_node("shared")
    gated.kubectl("label", "namespace", "default", "resource.kubernetes.io/admin-access=true")
    devices = [
        device("one", rdma=True),
        device("many", rdma=False) | {"allowMultipleAllocations": True},
    ]
    gated.apply(resource_slice("shared", devices))
    gated.add_pod("admin", "shared", {"adminAccess": True, **where("a.rdma")})
    for name in ("left", "right"):
        gated.add_pod(name, "shared", where("!a.rdma"))
    metrics = start(kubeconfig=gated.kubeconfig, node_name="shared").wait("pods", 3)
    assert usage(metrics) == [1, 0, 1]
    assert usage(metrics, feature="rdma", enabled="false") == [1, 1, 0]


def test_an_incomplete_pool_is_published_but_promises_nothing(watch, cluster, node):
    sidecar = watch(profiles={"one": {}})
    cluster.apply(resource_slice(node, [device("a", rdma=True)], size=2))
    metrics = sidecar.wait("unschedulable_devices", 1, reason="incomplete_pool")
    assert metrics("published_devices", **RDMA) == 1
    sidecar.wait("profile_fits", 0)
    cluster.apply(resource_slice(node, [device("b", rdma=True)], f"{node}-2", size=2))
    sidecar.wait("profile_fits", 2)


def test_a_device_that_leaves_its_slice_in_a_pod_and_does_not_come_back(watch, net, cluster, node):
    devices = [
        device(f"nic{n}", ifName=f"nic{n}", mac=net.veth(f"nic{n}"), rdma=n == 0) for n in (0, 1)
    ]
    cluster.apply(resource_slice(node, devices))
    sidecar = watch(missing_grace_seconds=3600)
    sidecar.wait("link_info", 2, location="host")
    cluster.add_pod("holder", node, where("a.rdma"))
    sidecar.wait("allocated_devices", 1, **RDMA)
    net.ip("netns add pod", "link set nic0 netns pod name net1")
    cluster.apply(resource_slice(node, devices[1:]))
    sidecar.wait("published_devices", 0, **RDMA)
    metrics = sidecar.wait("link_info", 1, device="nic0", location="pod")
    assert (usage(metrics), metrics("devices_missing")) == ([0, 1, 0], 0)

    # A sidecar that starts now never saw the device, and has only the claim to find it by.
    claim = cluster.get("resourceclaims")["items"][0]["metadata"]["name"]
    reported = {"driver": "dra.net", "pool": node, "device": "nic0"}
    reported["networkData"] = {"hardwareAddress": net.statistics("net1", "pod")["address"]}
    cluster.kubectl(
        "patch",
        "resourceclaim",
        claim,
        "--subresource=status",
        "--type=merge",
        "-p",
        yaml.safe_dump({"status": {"devices": [reported]}}),
    )
    late = watch().wait("link_info", 1, device="nic0", location="pod")
    assert late("allocated_devices", feature="rdma", enabled="<n/a>") == 1

    cluster.delete_pod("holder")
    assert sidecar.wait("allocated_devices", 0)("devices_missing") == 0
    sidecar.configure(missing_grace_seconds=0.1)
    sidecar.wait("devices_missing", 1)
    net.ip(f"-n pod link set net1 netns {sidecar.process.pid} name nic0")
    sidecar.wait("devices_missing", 0)


def test_other_drivers_pods_are_not_ours_and_a_named_claim_is(watch, cluster, node):
    cluster.apply(resource_slice(node, [device("gpu")], driver="gpu.example.com"))
    cluster.add_pod("theirs", node)
    assert cluster.is_placed("theirs")
    cluster.apply(resource_slice(node, [device("nic", rdma=True)], f"{node}-net"))
    request = {"name": "nic", "exactly": {"deviceClassName": "net"}}
    spec = {
        "nodeSelector": {"kubernetes.io/hostname": node},
        "containers": [{"name": "main", "image": "none"}],
    }
    cluster.apply(
        thing(API, "ResourceClaim", "named", spec={"devices": {"requests": [request]}}),
        thing(
            "v1",
            "Pod",
            "ours",
            spec=spec | {"resourceClaims": [{"name": "n", "resourceClaimName": "named"}]},
        ),
    )
    assert watch().wait("allocated_devices", 1, **RDMA)("pods") == 1


def test_node_info(watch, cluster, node):
    cluster.add_node(node, {"topology.kubernetes.io/zone": "z1", "pool": "gpu"})
    watch(node_labels={"provisioner": ["absent", "pool"]}).wait(
        "node_info", 1, node=node, zone="z1", instance_type="<n/a>", provisioner="gpu"
    )
