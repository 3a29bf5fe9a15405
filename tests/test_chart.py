"""The chart and the post-renderer, with a real Helm and API server. tests/node runs their pods."""

import base64
import json
import ssl

import pytest
import yaml

from sidecar.settings.load import parse
from tests.support.cluster import Cluster, thing
from tests.support.manifests import CHART, DRIVER, MANIFESTS, RULES, find, helm, renamed, render
from tests.support.programs import need, sh, shared, until

IMAGE = "--set=image.repository=registry.example/sidecar"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("helm"), APISERVER_ONLY="1") as cluster:
        for name in ("net", "watch", "tenant"):
            cluster.apply(thing("v1", "Namespace", name))
        yield cluster


def with_values(api, values):
    file = api.folder / "values.yaml"
    file.write_text(yaml.safe_dump(values))
    return "dranet-sidecar", CHART, IMAGE, "-f", file


def template(api, **values):
    """As Argo CD renders it, with no look-ups."""
    return helm(api, "template", *with_values(api, values), "-n", "watch").stdout


def dry_run(api, namespace="watch", **values):
    flags = ("-n", namespace, "--dry-run=server", "-o", "json")
    return json.loads(helm(api, "install", *with_values(api, values), *flags).stdout)["manifest"]


def settings_of(rendered):
    return parse(find(rendered, "ConfigMap")["data"]["config.yaml"].encode(), "", {})


def driver_in(namespace, name, **pod):
    account, daemonset = yaml.safe_load_all(renamed(DRIVER, name).replace("kube-system", namespace))
    daemonset["spec"]["template"]["spec"] |= pod
    return account, daemonset


def test_the_chart_takes_the_drivers_namespace_nodes_and_account(api):
    tolerations = [{"key": "gpu", "operator": "Exists"}]
    api.apply(*driver_in("net", "fabric", tolerations=tolerations))
    api.apply(*driver_in("tenant", "impostor", hostNetwork=False))
    try:
        rendered = dry_run(api)
        assert settings_of(rendered).event_paths == ("/var/log/pods/net_*/dranet/*.log",)
        pod = find(rendered, "DaemonSet")["spec"]["template"]["spec"]
        assert (pod["nodeSelector"], pod["tolerations"]) == ({"has-driver": "yes"}, tolerations)
        assert "-l app=fabric " in " ".join(rendered.split())

        rendered = dry_run(api, "net", form="sidecar", monitoring={"kind": "plain"})
        (subject,) = find(rendered, "ClusterRoleBinding", "net-dranet-sidecar")["subjects"]
        assert subject["name"] == "fabric" and "kind: DaemonSet" not in rendered

        for values in ({"form": "sidecar"}, {"driver": {"namespace": "watch"}}):
            with pytest.raises(AssertionError, match="the driver is in net, not in watch"):
                dry_run(api, **values)
        narrowed = find(dry_run(api, nodeSelector={"zone": "a"}), "DaemonSet")["spec"]["template"]
        assert narrowed["spec"]["nodeSelector"] == {"has-driver": "yes", "zone": "a"}

        api.apply(*driver_in("tenant", "impostor"))
        with pytest.raises(AssertionError, match="net, tenant each have a driver"):
            dry_run(api)
        assert "net_*" in dry_run(api, driver={"namespace": "net"})
    finally:
        api.kubectl("delete", "daemonsets", "--all", "--all-namespaces")


def test_with_no_look_up_it_fits_dranets_install_and_takes_no_more_than_the_sidecar(api):
    rendered = template(api)
    assert settings_of(rendered).event_paths == ("/var/log/pods/kube-system_*/dranet/*.log",)
    pod = find(rendered, "DaemonSet")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    mounts = {one["name"]: one.get("readOnly", False) for one in container["volumeMounts"]}
    on_host = {one["hostPath"]["path"]: mounts[one["name"]] for one in pod["volumes"][2:]}
    assert on_host == {"/var/lib/dranet-sidecar": False, "/var/log/pods": True}
    theirs = render("overlays/cert-manager")
    for name in ("dranet-sidecar", "dranet-sidecar-cluster", "dranet-sidecar-scraper"):
        rules = find(rendered, "ClusterRole", f"watch-{name}")["rules"]
        assert rules == find(theirs, "ClusterRole", name)["rules"]
    quiet = find(
        template(api, settings={"pod_events": False}), "ClusterRole", "watch-dranet-sidecar"
    )
    assert [rule["verbs"] for rule in quiet["rules"] if "events" in rule["resources"]] == [["list"]]


def test_a_generated_certificate_is_kept_until_its_name_changes(api):
    def upgrade(**values):
        helm(api, "upgrade", "--install", *with_values(api, values), "-n", "watch")
        return api.get("secret", "dranet-sidecar-tls", "-n", "watch")["data"]

    try:
        first = upgrade()
        assert upgrade(port=9180) == first != upgrade(tls={"serverName": "other.example"})
    finally:
        helm(api, "uninstall", "dranet-sidecar", "-n", "watch")
    ssl.create_default_context(cadata=base64.b64decode(first["ca.crt"]).decode())


def test_cert_manager_and_a_secret_of_ones_own(api):
    monitoring = {"kind": "operator"}
    managed = template(api, tls={"source": "cert-manager"}, monitoring=monitoring)
    certificate = find(managed, "Certificate")["spec"]
    own = {"source": "secret", "secretName": "mine", "serverName": "n.example"}
    for rendered, secret, name in (
        (managed, certificate["secretName"], *certificate["dnsNames"]),
        (template(api, tls=own, monitoring=monitoring), "mine", "n.example"),
    ):
        assert "tls.key" not in rendered
        tls = find(rendered, "ServiceMonitor")["spec"]["endpoints"][0]["tlsConfig"]
        volumes = find(rendered, "DaemonSet")["spec"]["template"]["spec"]["volumes"]
        assert {"name": "tls", "secret": {"secretName": secret}} in volumes
        assert (tls["ca"]["secret"]["name"], tls["serverName"]) == (secret, name)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"folowPods": "all"}, "folowPods"),
        ({"settings": {"health": {"flap": 3}}}, "flap"),
        ({"tls": {"source": "secret"}}, "set tls.secretName"),
        ({"tls": {"secretName": "mine"}}, "set tls.source"),
        ({"form": "sidecar", "tls": {"source": "secret", "secretName": "x"}}, "dranet-sidecar-tls"),
        ({"port": 9178}, "port"),  # the scheduler would keep a driver with a sidecar off the node
        ({"monitoring": {"interval": "5m"}}, "interval"),
    ],
)
def test_a_mistake_in_the_values_is_named(api, values, words):
    with pytest.raises(AssertionError, match=f"(?s)Error.*{words}"):
        template(api, **values)


def test_plain_prometheus_gets_files_that_promtool_accepts(api, tmp_path):
    need("promtool")
    rendered = template(api, monitoring={"runbookUrl": "https://docs.example/runbook"})
    files = find(rendered, "ConfigMap", "dranet-sidecar-prometheus")["data"]
    authority = base64.b64decode(find(rendered, "Secret", "dranet-sidecar-tls")["data"]["ca.crt"])
    config = yaml.safe_load(files["scrape.yaml"])
    for job in config["scrape_configs"]:
        # Debian 12's promtool is built without it. tests/node loads the whole file.
        del job["kubernetes_sd_configs"]
    files["scrape.yaml"] = yaml.safe_dump(config)
    for name, text in (files | {"token": "t", "ca.crt": authority.decode()}).items():
        (tmp_path / name).write_text(text)
    sh("promtool", "check", "config", tmp_path / "scrape.yaml")
    sh("promtool", "check", "rules", tmp_path / "rules.yaml")
    rules = yaml.safe_load(files["rules.yaml"])
    for rule in (rule for group in rules["groups"] for rule in group["rules"] if "alert" in rule):
        url = rule["annotations"].pop("runbook_url")
        assert url == f"https://docs.example/runbook#{rule['alert'].lower()}"
    assert rules == RULES


def test_gke_keeps_the_tenants_namespace_and_may_read_only_two_secrets(api):
    flags = ("-n", "watch", "--api-versions=monitoring.googleapis.com/v1/ClusterPodMonitoring")
    rendered = helm(api, "template", *with_values(api, {}), *flags).stdout
    spec = find(rendered, "ClusterPodMonitoring")["spec"]
    assert spec["targetLabels"] == {"metadata": ["node"]}
    pod = find(rendered, "DaemonSet")["spec"]["template"]
    assert spec["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    (endpoint,) = spec["endpoints"]
    secrets = (endpoint["authorization"]["credentials"], endpoint["tls"]["ca"])
    (rule,) = find(rendered, "Role", "dranet-sidecar-collector")["rules"]
    assert rule["resourceNames"] == [one["secret"]["name"] for one in secrets]
    assert find(rendered, "ClusterRules")["spec"] == RULES


def test_the_operators_objects_get_the_labels_that_prometheus_selects_by(api):
    api.kubectl("apply", "--server-side", "-f", shared("crds"))
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": anything},
    }
    names = {"kind": "Prometheus", "plural": "prometheuses"}
    group = "monitoring.coreos.com"
    spec = {"group": group, "names": names, "scope": "Namespaced", "versions": [version]}
    kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    api.apply(thing(*kind, f"prometheuses.{group}", spec=spec))
    selectors = {
        "serviceMonitorSelector": {"matchLabels": {"release": "stack"}},
        "ruleSelector": {},
    }
    until(lambda: api.apply(thing(f"{group}/v1", "Prometheus", "main", spec=selectors)) is None)

    def releases(rendered):
        objects = (find(rendered, kind) for kind in ("ServiceMonitor", "PrometheusRule"))
        return [one["metadata"]["labels"].get("release") for one in objects]

    rendered = dry_run(api)
    assert releases(rendered) == ["stack", None]
    assert releases(dry_run(api, monitoring={"labels": {"release": "mine"}})) == ["mine", "mine"]
    api.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", input=rendered)
    endpoints = find(rendered, "ServiceMonitor")["spec"]["endpoints"]
    theirs = json.dumps(find(render("base"), "ServiceMonitor")["spec"]["endpoints"])
    assert endpoints == json.loads(theirs.replace("kube-system", "watch"))


def test_a_tag_of_digits_is_kept_whole(api):
    flags = (IMAGE, "-f", "-")
    rendered = helm(api, "template", CHART, *flags, input="image: {tag: 20270104}").stdout
    assert '"registry.example/sidecar:20270104"' in rendered


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("stok", "no component stok"),
        ("stock", "give image="),
        ("follow-pods image=x", "must come after"),
        ("stock json image=x", "only one"),
    ],
)
def test_the_post_renderer_refuses_what_would_stall_the_driver(arguments, words):
    need("kubectl")
    refusal = sh(MANIFESTS / "post-renderer/render", *arguments.split(), input=DRIVER, check=False)
    assert (refusal.returncode, refusal.stdout) == (2, "") and words in refusal.stderr


def test_the_post_renderer_adds_the_sidecar_and_the_flag_and_upgrades_go_on(api, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: driver, version: 1.0.0}")
    driver = renamed(DRIVER, "rails").replace("kube-system", "net")
    (tmp_path / "templates/all.yaml").write_text(driver.replace("--v=4", "--v={{ .Values.v }}"))
    helm(api, "plugin", "install", MANIFESTS / "post-renderer")

    def upgrade(level, *components):
        renderer = [f"--post-renderer-args={one}" for one in components]
        renderer += ["--post-renderer=dranet-sidecar"] if components else []
        helm(
            api,
            "upgrade",
            "--install",
            "rails",
            tmp_path,
            "-n",
            "net",
            f"--set=v={level}",
            *renderer,
        )
        pod = api.get("daemonset", "rails", "-n", "net")["spec"]["template"]["spec"]
        return pod["containers"]

    try:
        for level in (4, 5):
            driver, sidecar = upgrade(level, "stock", "verbose", "image=registry.example/sidecar:2")
            assert driver["args"] == [f"--v={level}", "--vmodule=nonblockinggrpcserver=6"]
            assert sidecar["image"] == "registry.example/sidecar:2"
        assert [one["args"] for one in upgrade(4)] == [["--v=4"]]

        # The way back from `kubectl patch`, as docs/dranet.md gives it.
        flag = [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--x"}]
        api.kubectl("patch", "ds/rails", "-n", "net", "--type=json", "-p", json.dumps(flag))
        with pytest.raises(AssertionError, match="conflict"):
            upgrade(4)
        helm(api, "upgrade", "rails", tmp_path, "-n", "net", "--set=v=4", "--force-conflicts")
        for level in (4, 5):
            assert [len(one["args"]) for one in upgrade(level, "verbose")] == [2]
    finally:
        helm(api, "uninstall", "rails", "-n", "net")
