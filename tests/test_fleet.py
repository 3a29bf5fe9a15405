"""Several sidecars under a real Prometheus with our rules: a rollout, and the dashboard."""

import itertools
import json
import math
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from sidecar.decode.events import PREPARE, RUN
from tests.support import dashboard, facts
from tests.support.cluster import called, device, resource_slice, thing
from tests.support.manifests import write_rules
from tests.support.metrics import Metrics, fetch
from tests.support.process import SOURCES
from tests.support.programs import ROOT, until
from tests.support.prometheus import prometheus
from tests.support.story import Story
from tests.support.sysfs import add_pci_function, add_rdma_device, rewrite

NET, GPU = "dra.net", "gpu.nvidia.com"
WITH_PAUSES = [sys.executable, ROOT / "tests/programs/with_pauses.py"]
LONG_AGO = f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"


class Fleet:
    """Nodes that share one network namespace, and a file of targets for Prometheus."""

    def __init__(self, cluster, net, start, folder):
        self.cluster, self.net, self.start, self.folder = cluster, net, start, folder
        self.targets_file = folder / "targets.json"
        self.targets = {}
        self.sidecars = {}
        self.ports = {}
        self._pods = itertools.count()

    def add_node(self, node, rails=0):
        self.cluster.add_node(node, {"topology.kubernetes.io/zone": "z"})
        (self.folder / node).mkdir()
        cards = []
        for n in range(rails):
            name, address = f"{node}-{n}", f"0000:{n + 1:02x}:00.0"
            add_pci_function(self.folder / node, address)
            self.ports[name] = add_rdma_device(self.folder / node, f"mlx5_{n}", pci=address)
            link = {"ifName": name, "mac": self.net.veth(name)}
            # The first goes into a pod, where a veth is not taken for a device with a PCI address.
            place = {"pciAddress": address} if n else {"rdmaDevice": "mlx5_0", "numaNode": 1}
            cards.append(device(name, id=name, rdma=True, **link, **place))
        if cards:
            gpus = [device("gpu", id=f"{node}-gpu", pciAddr="0000:01:00.0")]
            slices = resource_slice(node, cards), resource_slice(node, gpus, f"{node}-gpu", GPU)
            self.cluster.apply(*slices)

    def add_pod(self, name, node, *requests, has_sandbox=True):
        self.cluster.add_claim(name, *requests)
        self.cluster.add_pod_with(name, node, name)
        assert self.cluster.is_placed(name)
        ready = {"type": "PodReadyToStartContainers", "status": str(has_sandbox)}
        phase = "Running" if has_sandbox else "Pending"
        conditions = [ready | {"lastTransitionTime": LONG_AGO}]
        self.cluster.set_status("pod", name, phase=phase, conditions=conditions)
        return self.cluster.get("pod", name)["metadata"]["uid"]

    def start_sidecar(self, node, has_log=True):
        """As in a new pod: only the host's folder is the same."""
        sidecar = self.sidecars[node] = self.start(
            prefix=WITH_PAUSES,
            kubeconfig=self.cluster.kubeconfig,
            node_name=node,
            sysfs=self.folder / node,
            host_state_dir=self.folder / node / "state",
            health={"settle_seconds": 0.2},
            links={"poll_seconds": 0.5},
            rdma={"poll_seconds": 0.5},
            profiles={"any": {}},
        )
        if has_log:
            sidecar.write(b"")
        return sidecar

    def add_target(self, sidecar, node, job="dranet-sidecar"):
        """With the labels that the Prometheus Operator gives."""
        pod = f"dranet-{next(self._pods)}"
        labels = {"job": job, "node": node, "instance": node, "namespace": "net", "pod": pod}
        self.targets[pod] = {"targets": [f"127.0.0.1:{sidecar.port}"], "labels": labels}
        self.publish_targets()
        return pod

    def publish_targets(self):
        rewrite(self.targets_file, json.dumps(list(self.targets.values())))


@pytest.fixture
def fleet(cluster, node, net, start, tmp_path):
    """`node` is here only to clear the pods afterwards."""
    return Fleet(cluster, net, start, tmp_path)


def stage(fleet):
    """A job on two nodes with a port down, a stuck pod, an unattached one, and a CPU node."""
    for node, rails in {"gpu-a": 4, "gpu-b": 2, "cpu": 0}.items():
        fleet.add_node(node, rails)
    uids = {}
    for rank, node in enumerate(("gpu-a", "gpu-b")):
        held = called(NET, f"{node}-0"), called(GPU, f"{node}-gpu")
        uids[node] = fleet.add_pod(f"run-{rank}", node, *held)
        inside = f"-n {node} link set {node}-0"
        fleet.net.ip(f"netns add {node}", f"link set {node}-0 netns {node}", f"{inside} up")
    fleet.add_pod("unattached", "gpu-a", called(NET, "gpu-a-1"))
    uid = fleet.add_pod("stuck", "gpu-a", called(NET, "gpu-a-2"), has_sandbox=False)
    reason, message = facts.EVENTS["bad route"]
    about = {"kind": "Pod", "namespace": "default", "name": "stuck", "uid": uid}
    fields = {"reason": reason, "message": message, "lastTimestamp": LONG_AGO}
    fleet.cluster.create(thing("v1", "Event", "stuck", involvedObject=about, **fields))
    fleet.cluster.add_pod("too-large", "gpu-b", {"count": 9})
    rewrite(fleet.ports["gpu-b-0"] / "state", "1: DOWN")
    return uids


def set_up(uid, pod, seconds):
    story = Story(datetime.now(UTC) - timedelta(seconds=seconds + 1))
    call = story.start(PREPARE)
    named = {"pod_uid": uid, "pod": f"default/{pod}"}
    story.event("claim_result", **call, **named, status="success", claim_uid=pod, claim=pod)
    story.event("hook_end", **call, status="success").wait(seconds)
    call = {"id": "run", "hook": RUN}
    story.event("hook_start", **call, **named)
    return bytes(story.event("hook_end", **call, status="success"))


def evaluations(query, count):
    """Until Prometheus has scraped, and each group of rules has run, so many times more."""
    for _ in range(count):
        now = time.time()
        name = "prometheus_rule_group_last_evaluation_timestamp_seconds"
        until(lambda: all(one.value > now for one in own_metrics(query).matching(name)))  # noqa: B023


def own_metrics(query):
    return Metrics(fetch(f"{query.url}/metrics").decode())


def alerts(query):
    """When each became active, by its labels."""
    return {json.dumps(labels, sort_keys=True): at for labels, at in query("ALERTS_FOR_STATE")}


def test_the_dashboard_has_data_and_a_rollout_changes_no_alert(fleet, start, tmp_path):
    uids = stage(fleet)
    for node in uids:
        fleet.start_sidecar(node).wait("sidecar_source_up", SOURCES)
    # Its log is missing, which gives an alert that waits out its `for`.
    fleet.start_sidecar("cpu", has_log=False).wait("sidecar_source_up", SOURCES - 1)
    pods = {node: fleet.add_target(sidecar, node) for node, sidecar in fleet.sidecars.items()}
    whole = start("--cluster", kubeconfig=fleet.cluster.kubeconfig)
    whole.wait("pending_claims", 1)
    fleet.add_target(whole, "cpu", "dranet-sidecar-cluster")
    files = [{"files": [str(fleet.targets_file)], "refresh_interval": "1s"}]
    job = {"job_name": "all", "honor_labels": True, "file_sd_configs": files}

    with prometheus(tmp_path / "prometheus", [job], [write_rules(tmp_path)]) as query:
        until(lambda: query("sum(up) == 4"))
        for rank, (node, uid) in enumerate(uids.items()):
            fleet.sidecars[node].write(set_up(uid, f"run-{rank}", seconds=rank + 2))
        failure = Story(datetime.now(UTC)).hook(RUN, None, "failed", error="configuring routes")
        fleet.sidecars["gpu-b"].write(bytes(failure))
        rewrite(fleet.ports["gpu-b-0"] / "counters/port_xmit_data", 10**9)
        rewrite(fleet.ports["gpu-b-0"] / "hw_counters/packet_seq_err", 500)
        rewrite(fleet.ports["gpu-a-0"] / "hw_counters/np_cnp_sent", 500)
        check_dashboard(query)
        check_records(query)

        def expected_alerts():
            found = [labels for labels, _ in query("ALERTS")]
            assert {(one["alertname"], one["node"], one.get("pod")) for one in found} == {
                ("DranetPodStuck", "gpu-a", "stuck"),
                ("DranetAttachMissed", "gpu-a", "unattached"),
                ("DranetRdmaPortDown", "gpu-b", "run-1"),
                ("DranetSidecarBlind", "cpu", None),
            }
            return alerts(query)

        before = until(expected_alerts)
        began = time.time()
        roll_out(fleet, query, pods)
        check_records(query)

        assert alerts(query) == before
        ever = query(f"count_over_time(ALERTS_FOR_STATE[{int(time.time() - began)}s])")
        assert len(ever) == len(before)
        assert own_metrics(query)("prometheus_rule_evaluation_failures_total") == 0


def roll_out(fleet, query, old_pods):
    """The GPU nodes are not scraped for a while. Then each node is scraped twice."""
    away = {old_pods[node]: fleet.targets.pop(old_pods[node]) for node in ("gpu-a", "gpu-b")}
    for sidecar in fleet.sidecars.values():
        sidecar.kill()
    fleet.publish_targets()
    until(lambda: not query("dranet_sidecar_build_info{job='dranet-sidecar'}"))
    evaluations(query, 3)

    fleet.targets |= away
    for node, old in old_pods.items():
        sidecar = fleet.start_sidecar(node, has_log=node != "cpu")
        # On the host's network, the old pod's address is the new one's.
        fleet.targets[old]["targets"] = [f"127.0.0.1:{sidecar.port}"]
        fleet.add_target(sidecar, node)
    until(lambda: query("count(dranet_node_info) == 6"))
    evaluations(query, 3)
    check_records(query)
    for expression in dashboard.queries(node="gpu-b", namespace="default"):
        query(expression)  # a join that meets duplicates is refused

    for old in old_pods.values():
        del fleet.targets[old]
    fleet.publish_targets()
    until(lambda: query("count(dranet_node_info) == 3"))
    evaluations(query, 3)


def check_records(query):
    def values(expression, label):
        return {labels[label]: value for labels, value in query(expression)}

    def are_right():
        assert values("zone_provisioner:dranet_pods:sum > 0", "phase") == {
            "Running": 3,
            "Pending": 1,
        }
        free = 'zone_provisioner:dranet_free_devices:sum{feature="rdma",enabled="true"}'
        assert values(free, "zone") == {"z": 2}
        for name in ("rdma_transmit_bytes", "rdma_errors"):
            assert values(f"namespace_pod:dranet_{name}:rate5m > 0", "pod").keys() == {"run-1"}
        for name in ("link_receive_bytes", "link_errors", "link_pauses", "rdma_receive_bytes"):
            pods = f"count by (namespace) (namespace_pod:dranet_{name}:rate5m)"
            assert values(pods, "namespace") == {"default": 4}
        return True

    until(are_right)


def check_dashboard(query):
    def rows(title, *labels):
        expression = dashboard.queries(title, namespace="default", pod="run-.*")[0]
        return {(*map(found.get, labels),): value for found, value in query(expression)}

    def all_have_data():
        queries = dashboard.queries(node="gpu-b", namespace="default", pod="run-.*")
        assert len(queries) > 40
        assert [q for q in queries if all(math.isnan(value) for _, value in query(q))] == []
        assert rows("Pods and devices in trouble", "problem", "pod", "device").keys() == {
            ("waiting", "stuck", None),
            ("unattached", "unattached", None),
            ("down", "run-1", "gpu-b-0"),
        }
        assert rows("Rails", "pod", "node") == {("run-0", "gpu-a"): 4e11, ("run-1", "gpu-b"): 4e11}
        assert rows("Set-up times", "pod") == {("run-0",): 2, ("run-1",): 3}
        return True

    until(all_have_data, every=1)
