"""Devices and pods, with the real scheduler allocating the claims."""

import itertools

import pytest
import yaml

from tests.support.cluster import Cluster, consuming, device, resource_slice, sharing, where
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
    sidecar = watch()
    whole = start("--cluster", kubeconfig=cluster.kubeconfig)
    assert usage(sidecar.wait("free_devices", 3, **RDMA)) == [3, 0, 3]

    cluster.add_pod("first", node, {"count": 2, **where("a.rdma")})
    sidecar.wait("pods", 1, phase="Pending")
    metrics = sidecar.wait("allocated_devices", 2, **RDMA)
    assert usage(metrics) == [3, 2, 1]
    assert metrics("device_allocation_info", namespace="default", pod="first") == 2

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
    sidecar.wait("device_allocation_info", 2, pod="second")
    metrics = sidecar.wait("allocated_devices", 2, **RDMA)
    assert usage(metrics) == [3, 2, 1]
    assert metrics("pods", phase="Succeeded") == metrics("pod_ready_duration_seconds_count") == 1

    cluster.delete_pod("first")
    cluster.delete_pod("second")
    sidecar.wait("pods", 0)
    metrics = sidecar.wait("allocated_devices", 0, **RDMA)
    assert usage(metrics) == [3, 0, 3] and metrics("device_allocation_info") is None


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """Taints, shared devices and counters are behind feature gates in Kubernetes 1.34."""
    gates = "DRADeviceTaints=true,DRAConsumableCapacity=true,DRAPartitionableDevices=true"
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


def two_ports(node):
    """Six functions on each port. The left has the rate for five, and the right for two."""
    devices = [
        consuming(device(f"{port}-{n}", rdma=True, port=port), **{port: {"rate": "1500M"}})
        for port in ("left", "right")
        for n in range(6)
    ]
    return sharing(resource_slice(node, devices), left={"rate": "7Gi"}, right={"rate": "3G"})


def test_shared_counters_limit_the_figures_as_they_limit_the_scheduler(start, gated):
    gated.add_node("counters")
    gated.apply(two_ports("counters"))
    profiles = {"pair": {"count": 2}}
    sidecar = start(kubeconfig=gated.kubeconfig, node_name="counters", profiles=profiles)
    for placed in range(4):
        metrics = sidecar.wait("allocated_devices", 2 * placed, **RDMA)
        assert metrics("profile_fits") == 3 - placed
        assert metrics("free_devices", **RDMA) == 7 - 2 * placed
        gated.add_pod(f"c{placed}", "counters", {"count": 2})
        assert gated.is_placed(f"c{placed}") == (placed < 3)


def test_no_figure_where_a_failed_match_costs_the_scheduler_counters(start, gated):
    gated.add_node("matched")
    gated.apply(two_ports("matched"))
    for n in range(3):
        same = [{"matchAttribute": "dra.net/port"}]
        gated.add_pod(f"m{n}", "matched", {"count": 2}, constraints=same)
        assert gated.is_placed(f"m{n}") == (n < 2)
    pair = {"count": 2, "match": "port"}
    profiles = {"pair": pair, "right": pair | {"attributes": {"port": "right"}}}
    sidecar = start(kubeconfig=gated.kubeconfig, node_name="matched", profiles=profiles)
    assert sidecar.wait("profile_fits", 1, profile="right")("profile_fits", profile="pair") is None
    # The pair that the third pod did not get was there all along.
    right = {"count": 2, **where('a.port == "right"')}
    gated.add_pod("m-right", "matched", right, constraints=same)
    assert gated.is_placed("m-right")


def test_no_figure_where_a_tainted_device_costs_the_scheduler_counters(start, gated):
    devices = [consuming(device(name, rdma=True), card={"lanes": 1}) for name in "ab"]
    devices[0]["taints"] = [{"key": "example.com/broken", "effect": "NoSchedule"}]
    gated.add_node("tainted")
    gated.apply(sharing(resource_slice("tainted", devices), card={"lanes": 1}))
    gated.add_pod("t", "tainted")
    assert not gated.is_placed("t")
    sidecar = start(kubeconfig=gated.kubeconfig, node_name="tainted", profiles={"one": {}})
    assert sidecar.wait("allocated_devices", 0, **RDMA)("profile_fits") is None


def test_a_card_and_its_parts_exclude_each_other(start, gated):
    devices = [consuming(device("whole", rdma=True, part=False), card={"lanes": 2})]
    devices += [consuming(device(name, rdma=True, part=True), card={"lanes": 1}) for name in "ab"]
    gated.add_node("parts")
    gated.apply(sharing(resource_slice("parts", devices), card={"lanes": 2}))
    profiles = {"whole": {"attributes": {"part": False}}, "any": {}}
    sidecar = start(kubeconfig=gated.kubeconfig, node_name="parts", profiles=profiles)
    metrics = sidecar.wait("profile_fits", 1, profile="whole")
    # One pod or two, by what the scheduler picks first.
    assert metrics("profile_fits", profile="any") is None
    assert metrics("free_devices", **RDMA) is None

    gated.add_pod("part", "parts", where("a.part"))
    metrics = sidecar.wait("profile_fits", 0, profile="whole")
    assert metrics("profile_fits", profile="any") == metrics("free_devices", **RDMA) == 1
    gated.add_pod("whole", "parts", where("!a.part"))
    assert not gated.is_placed("whole")
    gated.add_pod("any", "parts")
    assert gated.is_placed("any")
    sidecar.wait("free_devices", 0, **RDMA)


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
    profiles = {"one": {"attributes": {"rdma": True}}, "any": {}}
    sidecar = start(kubeconfig=gated.kubeconfig, node_name="shared", profiles=profiles)
    sidecar.wait("pods", 3)
    metrics = sidecar.wait("allocated_devices", 1, feature="rdma")
    assert metrics("profile_fits", profile="one") == 1
    assert metrics("profile_fits", profile="any") is None  # the shared one has room for more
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
    cluster.add_claim("named")
    cluster.add_pod_with("ours", node, "named")
    sidecar = watch()
    sidecar.wait("allocated_devices", 1, **RDMA)
    metrics = sidecar.wait("pods", 1)
    (info,) = metrics.matching("device_allocation_info")
    assert info.labels == {"device": "nic", "namespace": "default", "pod": "ours", "claim": "named"}
    sidecar.configure(allocation_info=False)
    sidecar.wait("device_allocation_info", None)


def test_node_info(watch, cluster, node):
    cluster.add_node(node, {"topology.kubernetes.io/zone": "z1", "pool": "gpu"})
    watch(node_labels={"provisioner": ["absent", "pool"]}).wait(
        "node_info", 1, node=node, zone="z1", instance_type="<n/a>", provisioner="gpu"
    )
