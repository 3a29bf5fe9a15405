"""Prometheus, set up from our ServiceMonitor as the Operator would, or as the chart says."""

from contextlib import contextmanager

import yaml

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


@contextmanager
def plain_monitoring(cluster, folder, namespace, name):
    """With the four files that docs/scraping.md names."""
    files = cluster.get("configmap", f"{name}-prometheus", "-n", namespace)["data"]
    files["token"] = secret(cluster, f"{name}-scraper", "token", namespace)
    files["ca.crt"] = secret(cluster, f"{name}-tls", "ca.crt", namespace)
    config = yaml.safe_load(files["scrape.yaml"])
    for job in config["scrape_configs"]:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(cluster.kubeconfig)
        job["scrape_interval"] = "3s"
    files["scrape.yaml"] = yaml.safe_dump(config)
    (folder / "dranet").mkdir(parents=True)
    for file, text in files.items():
        (folder / "dranet" / file).write_text(text)
    scrapes = ["dranet/scrape.yaml"]
    with prometheus(folder, [], ["dranet/rules.yaml"], scrape_config_files=scrapes) as query:
        yield query
