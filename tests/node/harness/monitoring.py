"""Prometheus, set up as the Prometheus Operator would from our ServiceMonitor and rules."""

from contextlib import contextmanager

from tests.node.harness.deploy import secret
from tests.support.manifests import find, render, write_rules
from tests.support.prometheus import prometheus

_META = "__meta_kubernetes_"
# What the operator adds to every series. `pod` and `namespace` compete with the sidecar's own.
_OPERATOR_LABELS = {
    "job": "service_name",
    "service": "service_name",
    "namespace": "namespace",
    "pod": "pod_name",
    "container": "pod_container_name",
}


@contextmanager
def monitoring(cluster, folder):
    (endpoint,) = find(render("base"), "ServiceMonitor")["spec"]["endpoints"]
    token = endpoint["authorization"]["credentials"]
    tls = endpoint["tlsConfig"]
    authority = tls["ca"]["secret"]
    relabelings = [
        {"action": "keep", "source_labels": [f"{_META}service_name"], "regex": "dranet-sidecar"},
        {
            "action": "keep",
            "source_labels": [f"{_META}endpointslice_port_name"],
            "regex": endpoint["port"],
        },
        *({"source_labels": [_META + v], "target_label": k} for k, v in _OPERATOR_LABELS.items()),
        *(
            {"source_labels": r["sourceLabels"], "target_label": r["targetLabel"]}
            for r in endpoint["relabelings"]
        ),
    ]
    job = {
        "job_name": "dranet-sidecar",
        "kubernetes_sd_configs": [
            {"role": "endpointslice", "kubeconfig_file": str(cluster.kubeconfig)}
        ],
        "relabel_configs": relabelings,
        "scheme": endpoint["scheme"],
        "honor_labels": endpoint["honorLabels"],
        "authorization": {"credentials": secret(cluster, token["name"], token["key"])},
        "tls_config": {
            "server_name": tls["serverName"],
            "ca": secret(cluster, authority["name"], authority["key"]),
        },
        # More often than deployed, to catch a false problem that lasts only a moment.
        "scrape_interval": "3s",
    }
    with prometheus(folder, [job], [write_rules(folder)]) as query:
        yield query
