"""The manifests on a real API server, and the sidecar run as they describe it."""

import json
import os
import re
import shlex
import ssl

import pytest
import trustme
import yaml

from sidecar.settings.load import parse
from tests.support.cluster import Cluster, device, resource_slice, thing
from tests.support.manifests import (
    DRIVER,
    MANIFESTS,
    driver_pod,
    find,
    kustomize,
    patch_driver,
    renamed,
    render,
    without,
)
from tests.support.metrics import status
from tests.support.process import SOURCES
from tests.support.programs import running, shared, until
from tests.support.prometheus import job, prometheus
from tests.support.recorded import recorded

BOTH = ["dranet", "sidecar"]
SERVER_NAME = "dranet-sidecar.kube-system.svc"


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("driven")) as cluster:
        cluster.add_node("n1", {"has-driver": "yes"})
        cluster.kubectl("apply", "-f", "-", input=DRIVER)
        yield cluster


@pytest.mark.parametrize("variant", ["base", "overlays/cert-manager", "overlays/openshift"])
def test_the_api_server_accepts_the_sidecars_objects(driven, variant):
    driven.kubectl("apply", "--server-side", "-f", shared("crds"))
    rendered = without(render(variant), "cert-manager.io")  # whose CRDs we do not have
    until(
        lambda: driven.kubectl(
            "apply", "--dry-run=server", "--validate=strict", "-f", "-", input=rendered
        )
    )
    assert "DaemonSet" not in rendered, "`kubectl delete -k` must not reach the driver"


@pytest.mark.parametrize(
    ("variant", "component", "capabilities"),
    [
        ("stock", None, None),
        ("json", None, None),
        ("openshift", None, None),
        ("stock", "follow-pods", ["NET_ADMIN"]),
        ("json", "exclusive-rdma", ["NET_ADMIN", "SYS_ADMIN"]),
    ],
)
def test_the_controller_makes_a_pod_whose_parts_agree(
    driven, tmp_path, variant, component, capabilities
):
    def template():
        return driven.get("daemonset", "dranet", "-n", "kube-system")["spec"]["template"]

    remove = (MANIFESTS / "pod/remove.yaml").read_text()
    patch_driver(driven, remove)
    before = template()
    assert [c["name"] for c in before["spec"]["containers"]] == ["dranet"]
    patch_driver(driven, render(f"pod/{variant}", tmp_path, component))
    driven.kubectl("apply", "-f", "-", input=DRIVER)  # as an upgrade of the driver would
    pod = until(lambda: driver_pod(driven, BOTH))
    driver, sidecar = pod["spec"]["containers"]
    assert driver["args"] == ["--v=4"] and "initContainers" not in pod["spec"]
    assert not [key for key in sidecar if key.endswith("Probe")]
    security = sidecar["securityContext"]
    assert security["readOnlyRootFilesystem"] and security["capabilities"]["drop"] == ["ALL"]
    assert security["capabilities"].get("add") == capabilities
    assert security["allowPrivilegeEscalation"] is False

    own, flags = render("base"), dict(word.split("=", 1) for word in sidecar["args"][1:])
    service, monitor = find(own, "Service"), find(own, "ServiceMonitor")["spec"]
    (port,), (endpoint,), (exposed,) = (
        sidecar["ports"],
        monitor["endpoints"],
        service["spec"]["ports"],
    )
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert (endpoint["port"], exposed["targetPort"]) == (exposed["name"], port["name"])
    assert flags["--listen"].endswith(f":{port['containerPort']}")
    assert (
        find(own, "ClusterRoleBinding")["subjects"][0]["name"] == pod["spec"]["serviceAccountName"]
    )

    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}

    def mount_of(path, container=sidecar):
        (mount,) = (
            m for m in container["volumeMounts"] if f"{path}/".startswith(m["mountPath"] + "/")
        )
        return volumes[mount["name"]] | mount

    config = find(own, "ConfigMap")
    assert (
        mount_of(flags["--config"])["configMap"].items()
        >= {"name": config["metadata"]["name"], "optional": True}.items()
    )
    settings = parse(config["data"][os.path.basename(flags["--config"])].encode(), "", {})
    secret = mount_of(settings.tls.cert_file)["secret"]
    assert (
        secret["optional"] and secret["secretName"] == endpoint["tlsConfig"]["ca"]["secret"]["name"]
    )
    certificate = find(render("overlays/cert-manager"), "Certificate")["spec"]
    assert (certificate["secretName"], certificate["dnsNames"]) == (
        secret["secretName"],
        [endpoint["tlsConfig"]["serverName"]],
    )
    assert mount_of(flags["--state-dir"])["emptyDir"] == {}
    environment = {variable["name"]: variable.get("value") for variable in sidecar["env"]}
    on_host = mount_of(environment["HOST_STATE_DIR"])["hostPath"]
    assert (on_host["path"], on_host["type"]) == ("/var/lib/dranet-sidecar", "")
    log = mount_of(flags.get("--events", settings.event_paths[0]))
    assert log["readOnly"]
    if variant == "json":
        assert log["name"] == mount_of(settings.event_paths[0], driver)["name"]
    else:
        assert flags["--events"] == f"{log['mountPath']}/{driver['name']}/*.log"
        assert log["subPathExpr"] == "$(POD_NAMESPACE)_$(POD_NAME)_$(POD_UID)"
    used = re.findall(r"\$\((\w+)\)", json.dumps([sidecar["args"], sidecar["volumeMounts"]]))
    assert set(used) <= environment.keys()

    patch_driver(driven, remove)
    assert template() == before


def test_a_patch_over_a_sidecar_that_may_not_be_root_lets_it_start(driven):
    """0.1.0's has `runAsNonRoot`. A patch keeps that, and the kubelet would then refuse user 0."""
    older = yaml.safe_load(render("pod/stock"))
    sidecar = older["spec"]["template"]["spec"]["containers"][1]
    sidecar["securityContext"] |= {"runAsNonRoot": True, "runAsUser": 65532}
    patch_driver(driven, json.dumps(older))
    patch_driver(driven, render("pod/stock"))
    security = until(lambda: driver_pod(driven, BOTH))["spec"]["containers"][1]["securityContext"]
    assert (security["runAsUser"], security["runAsNonRoot"]) == (0, False)


@pytest.mark.parametrize("variant", ["stock", "json", "openshift"])
def test_components_add_to_a_driver_of_any_name_what_the_patch_adds(driven, tmp_path, variant):
    components = [f"pod/components/{variant}", "pod/components/verbose", "components/driver"]
    rendered = kustomize(
        tmp_path, renamed(DRIVER, "fabric"), components, ["overlays/cert-manager"], namespace="net"
    )
    driven.apply(thing("v1", "Namespace", "net"))
    ours = without(without(rendered, "cert-manager.io"), "monitoring.coreos.com")
    driven.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", input=ours)
    driver, sidecar = find(rendered, "DaemonSet", "fabric")["spec"]["template"]["spec"][
        "containers"
    ]
    patch = yaml.safe_load(render(f"pod/{variant}"))
    assert sidecar == patch["spec"]["template"]["spec"]["containers"][1]
    assert driver["args"] == ["--v=4", "--vmodule=nonblockinggrpcserver=6"]
    assert find(rendered, "Service")["spec"]["selector"] == {"app": "fabric"}
    account = {"kind": "ServiceAccount", "name": "fabric", "namespace": "net"}
    assert find(rendered, "ClusterRoleBinding")["subjects"] == [account]


def test_a_namespace_moves_our_subjects_and_no_others(tmp_path):
    rendered = kustomize(tmp_path, "", resources=["overlays/openshift"], namespace="net")
    bindings = (o for o in yaml.safe_load_all(rendered) if "subjects" in o)
    assert {one["name"]: one["namespace"] for o in bindings for one in o["subjects"]} == {
        "dranet": "net",
        "dranet-sidecar-cluster": "net",
        "dranet-sidecar-scraper": "net",
        "prometheus-k8s": "openshift-monitoring",
    }
    assert "stand-in" not in rendered


def project(folder, files):
    """Write a volume as the kubelet does: new files, then one symlink swapped."""
    folder.mkdir(exist_ok=True)
    version = folder / f"..{len(os.listdir(folder))}-{os.urandom(4).hex()}"
    version.mkdir()
    for name, content in files.items():
        (version / name).write_bytes(content)
    (folder / "..new").symlink_to(version.name)
    (folder / "..new").replace(folder / "..data")
    for name in files.keys() - os.listdir(folder):
        (folder / name).symlink_to(f"..data/{name}")


def as_container(spec, volumes, program, env):
    """The container's command, user and mounts, in a mount namespace of its own."""
    steps = [f"mount -t tmpfs tmpfs {folder}" for folder in ("/run", "/var/log", "/var/lib")]
    steps.append("mkdir /run/up /run/work")
    steps.append("mount -t overlay o -o lowerdir=/etc,upperdir=/run/up,workdir=/run/work /etc")
    for mount in spec["volumeMounts"]:
        source = volumes / re.sub(r"(?<=^kube-api-access)-.*", "", mount["name"])
        mode = "ro" if mount.get("readOnly") else "rw"
        steps.append(f"mount --mkdir -o bind,{mode} {source} {mount['mountPath']}")
    user = spec["securityContext"]
    arguments = [re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], word) for word in spec["args"]]
    drop = f"--reuid={user['runAsUser']} --regid={user['runAsGroup']} --clear-groups"
    drop += " --bounding-set=-all"
    steps.append(f"exec setpriv {drop} --no-new-privs {program} {shlex.join(arguments)}")
    return ["unshare", "--mount", "sh", "-ec", "\n".join(steps)]


def test_the_rendered_pod_is_scraped_over_verified_tls(driven, net, from_wheel, tmp_path):
    own = render("base")
    driven.kubectl("apply", "-f", "-", input=without(own, "monitoring.coreos.com"))
    patch_driver(driven, render("pod/stock"))
    driven.apply(resource_slice("n1", [device("a", rdma=True)]))
    spec = until(lambda: driver_pod(driven, BOTH))["spec"]["containers"][1]

    def token(account):
        return driven.kubectl("create", "token", account, "-n", "kube-system").strip()

    def certify(ca):
        issued = ca.issue_cert(SERVER_NAME)
        files = {
            "tls.crt": issued.cert_chain_pems[0].bytes(),
            "tls.key": issued.private_key_pem.bytes(),
        }
        project(tmp_path / "sidecar-tls", files)
        context = ssl.create_default_context()
        context.check_hostname = False
        ca.configure_trust(context)
        return context

    config = find(own, "ConfigMap")["data"]["config.yaml"].encode()
    project(tmp_path / "sidecar-config", {"config.yaml": config})
    account = {
        "token": token("dranet").encode(),
        "ca.crt": (driven.folder / "apiserver.crt").read_bytes(),
    }
    project(tmp_path / "kube-api-access", account)
    (tmp_path / "sidecar-state").mkdir()
    (tmp_path / "sidecar-state").chmod(0o777)
    (tmp_path / "sidecar-host-state").mkdir(0o755)
    log = tmp_path / "sidecar-pod-logs/dranet/0.log"
    log.parent.mkdir(parents=True)
    log.touch(0o640)
    log.write_bytes(recorded("v1.4.0"))
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.crt")
    trusting = certify(ca)

    net.ip("address replace 192.0.2.1/32 dev lo")
    env = {"NODE_NAME": "n1", "NODE_IP": "192.0.2.1", "PATH": os.environ["PATH"]}
    env |= {one["name"]: one["value"] for one in spec["env"] if "value" in one}
    env |= driven.pod_environment()
    endpoint = find(own, "ServiceMonitor")["spec"]["endpoints"][0]
    scraper = find(own, "Secret", endpoint["authorization"]["credentials"]["name"])
    scraper_token = token(scraper["metadata"]["annotations"]["kubernetes.io/service-account.name"])
    scrape = job("dranet-sidecar", 0) | {
        "static_configs": [{"targets": ["192.0.2.1:9178"]}],
        "scheme": endpoint["scheme"],
        "authorization": {"credentials": scraper_token},
        "tls_config": {
            "ca_file": f"{tmp_path}/ca.crt",
            "server_name": endpoint["tlsConfig"]["serverName"],
        },
    }
    url, command = "https://192.0.2.1:9178/metrics", as_container(spec, tmp_path, from_wheel, env)
    with (
        running(*command, env=env, cwd="/", stderr=None) as sidecar,
        prometheus(tmp_path / "prometheus", [scrape]) as query,
    ):
        until(lambda: query(f"sum(dranet_sidecar_source_up) == {SOURCES}"))
        assert query('dranet_hook_calls_total{hook="RunPodSandbox",status="success"} == 7')
        assert query('dranet_profile_fits{profile="one-rdma"} == 1')
        assert query("dranet_sidecar_checkpoint_error == 0")
        until((tmp_path / "sidecar-host-state/devices.json").exists)
        tokens = [None, "nonsense", token("default"), scraper_token]
        assert [status(url, trusting, one) for one in tokens] == [401, 401, 403, 200]

        project(
            tmp_path / "sidecar-config", {"config.yaml": config.replace(b"one-rdma", b"renamed")}
        )
        until(lambda: query('dranet_profile_fits{profile="renamed"} == 1'))
        assert query('dranet_hook_calls_total{hook="RunPodSandbox",status="success"} == 7')
        trusting_new = certify(trustme.CA())
        until(lambda: status(url, trusting_new, scraper_token) == 200)
        assert sidecar.poll() is None
