"""The whole job on real parts: a Go driver, interfaces, the control plane and Prometheus."""

import json

from tests.support.cluster import device, resource_slice
from tests.support.manifests import write_rules
from tests.support.metrics import fetch
from tests.support.programs import sh, until
from tests.support.prometheus import job, prometheus
from tests.support.sysfs import add_rdma_device


def test_from_the_driver_to_promql(start, net, cluster, node, go_driver, tmp_path):
    add_rdma_device(tmp_path / "sys", "mlx5_0")
    nics = [
        device(f"dev-{n}", ifName=f"nic{n}", mac=net.veth(f"nic{n}"), rdma=n < 2) for n in range(3)
    ]
    nics[0]["attributes"]["rdmaDevice"] = {"string": "mlx5_0"}
    cluster.apply(resource_slice(node, nics))
    api = {"kubeconfig": cluster.kubeconfig, "node_name": node}
    sidecar = start(**api, sysfs=tmp_path / "sys", profiles={"any": {}})
    sidecar.events.touch()
    jobs = [job("dranet-sidecar", sidecar.port, node=node)]
    cluster.add_pod("placed", node)
    assert cluster.is_placed("placed")

    with prometheus(tmp_path / "prometheus", jobs, [write_rules(tmp_path)]) as query:

        def expect(expression, value):
            def holds():
                assert [found for _, found in query(expression)] == [value], expression
                return True

            until(holds)

        expect("sum(dranet_hook_calls_total)", 0)
        net.ip("netns add a", "netns add b")
        sh(go_driver, "cycle", sidecar.events, "a", "nic1")
        sh(go_driver, "cycle", sidecar.events, "a", "absent")
        expect("dranet_pod_network_setup_duration_seconds_count", 1)
        sh(go_driver, "cycle", sidecar.events, "b", "nic2")
        sh(go_driver, "attach", sidecar.events, "b", "nic0")
        until(lambda: net.statistics("nic0-peer")["operstate"] == "UP")
        net.send_packets("nic0-peer", 10, size=1000)

        expect('dranet_hook_calls_total{hook="RunPodSandbox",status="success"}', 3)
        expect('sum(dranet_hook_calls_total{status="success"})', 15)
        expect('dranet_claim_results_total{reason="DeviceNotFound"}', 1)
        expect("dranet_claims_prepared", 1)
        expect('dranet_published_devices{feature="rdma",enabled="true"}', 2)
        expect('sum(dranet_free_devices{feature="rdma"})', 2)
        expect('dranet_link_info{device="dev-0",interface="net1",location="pod"}', 1)
        expect('dranet_link_receive_bytes_total{device="dev-0"}', 10_000)

        written = [json.loads(line) for line in sidecar.events.read_text().split("\n") if line]
        took = [
            e["duration_seconds"]
            for e in written
            if e["event"] == "hook_end" and e["hook"] == "RunPodSandbox"
        ]
        buckets = 'dranet_hook_duration_seconds_bucket{hook="RunPodSandbox",status="success"}'
        ((_, median),) = query(f"histogram_quantile(0.5, {buckets})")
        assert sorted(took)[1] / 5 <= median <= sorted(took)[1] * 5  # within its bucket
        assert b"default/b" in fetch(
            f"{query.url}/api/v1/query_exemplars?query=dranet_hook_duration_seconds_bucket"
        )
