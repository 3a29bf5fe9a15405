"""`run --cluster`: a claim is pending only while a pod waits for it."""

import json
import time

from tests.support.programs import until

PENDING, LONGEST = "pending_claims", "pending_claim_oldest_seconds"


def test_only_a_pod_that_the_scheduler_may_place_makes_a_claim_pending(start, cluster, node):
    for name in ("unused", "queued", "shared"):
        cluster.add_claim(name)
    cluster.add_pod_with("queued", node, "queued", schedulingGates=[{"name": "example.com/queue"}])
    made = time.time()
    sidecar = start("--cluster", kubeconfig=cluster.kubeconfig)
    assert sidecar.wait("sidecar_source_up", 2)(PENDING) is None

    def waits_since(moment):
        """The API's times are cut to the second."""
        return 0 <= sidecar.wait(PENDING, 1)(LONGEST) <= time.time() - moment + 1

    until(lambda: time.time() > made + 3)  # so that the claims' own age would show
    began = time.time()
    cluster.add_pod_with("a", node, "shared")
    cluster.add_pod_with("b", node, "shared")
    assert waits_since(began)
    cluster.delete_pod("a")
    cluster.delete_pod("b")
    assert sidecar.wait(PENDING, 0)(LONGEST) == 0

    began = time.time()
    lift = [{"op": "remove", "path": "/spec/schedulingGates"}]
    cluster.kubectl("patch", "pod", "queued", "--type=json", "-p", json.dumps(lift))
    assert waits_since(began)
