"""Claims that stay allocated after their pod has ended."""

from itertools import pairwise

import pytest
import yaml

from sidecar.devices.lingering import Lingering
from sidecar.devices.model import Allocation, NodePod
from tests.support.cluster import device, resource_slice
from tests.support.programs import ROOT, until

RDMA = {"feature": "rdma", "enabled": "true"}


@pytest.fixture
def watch(start, cluster, node):
    settings = {"kubeconfig": cluster.kubeconfig, "node_name": node, "profiles": {"one": {}}}
    return lambda **more: start(**settings | more)


@pytest.fixture
def release(cluster, node):
    """The node's one device is held by the pod `holder`, whose claim a job has reserved too."""
    cluster.apply(resource_slice(node, [device("nic", rdma=True, ifName="absent0")]))
    cluster.add_claim("kept")
    cluster.add_pod_with("holder", node, "kept")
    assert cluster.is_placed("holder")
    job = {"apiGroup": "example.com", "resource": "jobs", "name": "job", "uid": "job"}
    cluster.set_status("resourceclaim", "kept", reservedFor=[job])

    def release():
        cluster.set_status("resourceclaim", "kept", reservedFor=None, allocation=None)

    yield release
    release()


def figures(metrics):
    counts = [metrics(f"{kind}_devices", **RDMA) for kind in ("allocated", "free")]
    return [*counts, metrics("profile_fits")]


@pytest.mark.parametrize("end", ["finished", "deleted"])
def test_a_device_is_free_only_when_the_scheduler_can_have_it(watch, cluster, node, release, end):
    sidecar = watch(missing_grace_seconds=0.1)
    sidecar.wait("allocated_devices", 1, **RDMA)
    if end == "finished":
        cluster.set_status("pod", "holder", phase="Succeeded")
    else:
        cluster.delete_pod("holder")
    cluster.add_pod("next", node)
    assert not cluster.is_placed("next")
    # No pod has it, so it is due on the host, whatever the claim says.
    sidecar.wait("device_allocation_info", None)
    assert figures(sidecar.wait("devices_missing", 1)) == [1, 0, 0]

    cluster.delete_pod("next")
    release()
    assert figures(sidecar.wait("free_devices", 1, **RDMA)) == [0, 1, 1]
    cluster.add_pod("last", node)
    assert cluster.is_placed("last")


def test_a_later_sidecar_finds_the_claim_of_a_finished_pod(watch, cluster, release):
    cluster.set_status("pod", "holder", phase="Failed")
    sidecar = watch()
    assert figures(sidecar.wait("allocated_devices", 1, **RDMA)) == [1, 0, 0]
    release()
    sidecar.wait("free_devices", 1, **RDMA)


def test_a_claim_that_moved_to_another_node_is_let_go(watch, cluster, node):
    other = f"{node}-other"
    cluster.add_node(other)
    cluster.apply(*(resource_slice(name, [device("nic", rdma=True)]) for name in (node, other)))
    cluster.add_claim("moving")
    cluster.add_pod_with("here", node, "moving")
    sidecar = watch()
    sidecar.wait("allocated_devices", 1, **RDMA)
    cluster.set_status("pod", "here", phase="Succeeded")
    cluster.add_pod_with("there", other, "moving")
    until(lambda: cluster.get("pod", "there")["spec"].get("nodeName"))
    for one in (sidecar, watch()):
        assert figures(one.wait("free_devices", 1, **RDMA)) == [0, 1, 1]


def test_figures_are_left_out_while_the_claim_cannot_be_read(watch, cluster, release, tmp_path):
    role, binding = yaml.safe_load_all((ROOT / "manifests/base/rbac.yaml").read_text())
    role["metadata"]["name"] = binding["metadata"]["name"] = binding["roleRef"]["name"] = "reader"
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "reader", "namespace": "default"}]
    cluster.kubectl("create", "serviceaccount", "reader")
    cluster.apply(role, binding)
    token = tmp_path / "token"
    token.write_text(cluster.kubectl("create", "token", "reader").strip())
    sidecar = watch(kubeconfig=cluster.kubeconfig_for(token))
    sidecar.wait("allocated_devices", 1, **RDMA)

    rules = [rule for rule in role["rules"] if rule["resources"] != ["resourceclaims"]]
    cluster.apply(role | {"rules": rules})
    cluster.delete_pod("holder")
    sidecar.wait("sidecar_source_up", 0, source="lingering")
    metrics = sidecar.wait("free_devices", None)
    assert figures(metrics) == [None, None, None]
    assert metrics("published_devices", **RDMA) == metrics("sidecar_source_up", source="pods") == 1
    cluster.apply(role)
    assert figures(sidecar.wait("allocated_devices", 1, **RDMA)) == [1, 0, 0]


HELD = (Allocation("pool", "nic", "ns/claim"),)


def pod(uid, phase):
    return NodePod(uid, f"ns/{uid}", phase, allocations=HELD)


def test_a_claim_is_read_ever_less_often():
    claims = Lingering()
    claims.note([pod("a", "Succeeded")], 0)
    reads = []
    while (due := claims.next_read())[0] < 3600:
        reads.append(due[0])
        claims.record("ns/claim", HELD, due[0], longest_pause=120)
    assert reads[0] <= 1 and len(reads) < 50
    assert max(after - before for before, after in pairwise(reads)) <= 120


def test_a_released_claim_is_not_read_again_while_its_finished_pod_stays():
    claims = Lingering()
    claims.note([pod("a", "Running")], 0)
    claims.note([pod("a", "Succeeded")], 1)
    claims.record("ns/claim", (), 2, longest_pause=120)
    claims.note([pod("a", "Succeeded")], 3)
    claims.note([], 4)
    assert claims.next_read() is None


def test_a_claim_that_a_running_pod_holds_is_not_read():
    claims = Lingering()
    claims.note([pod("a", "Succeeded")], 0)
    claims.note([pod("b", "Running")], 1)
    claims.record("ns/claim", HELD, 2, longest_pause=120)  # a read that was under way
    assert claims.next_read() is None
