"""Render the manifests, and stand in for the driver's own."""

import os
import re

import yaml

from tests.support.programs import ROOT, need, sh

MANIFESTS = ROOT / "manifests"
CHART = MANIFESTS / "chart"
RULES = yaml.safe_load((CHART / "files/rules.yaml").read_text())["spec"]


# The parts of DraNet's install that the sidecar's manifests rely on.
DRIVER = """
apiVersion: v1
kind: ServiceAccount
metadata: {name: dranet, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: dranet, namespace: kube-system}
spec:
  selector: {matchLabels: {app: dranet}}
  template:
    metadata: {labels: {app: dranet}}
    spec:
      hostNetwork: true
      serviceAccountName: dranet
      terminationGracePeriodSeconds: 0
      nodeSelector: {has-driver: "yes"}
      containers:
        - name: dranet
          image: dranet
          args: [--v=4]
          volumeMounts: [{name: netns, mountPath: /var/run/netns}]
      volumes: [{name: netns, hostPath: {path: /var/run/netns}}]
"""


def render(variant, scratch=None, component=None):
    need("kubectl")
    folder = MANIFESTS / variant
    if component:
        parts = {"resources": folder, "components": MANIFESTS / "pod/components" / component}
        kustomization = {key: [os.path.relpath(path, scratch)] for key, path in parts.items()}
        (scratch / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    return sh("kubectl", "kustomize", scratch if component else folder).stdout


def find(rendered, kind, name="dranet-sidecar"):
    (found,) = (
        o
        for o in yaml.safe_load_all(rendered)
        if (o["kind"], o["metadata"]["name"]) == (kind, name)
    )
    return found


def write_rules(folder):
    (folder / "rules.yaml").write_text(yaml.safe_dump(RULES))
    return folder / "rules.yaml"


def patch_driver(cluster, patch):
    cluster.kubectl("patch", "daemonset", "dranet", "-n", "kube-system", "--patch", patch)


def driver_pod(cluster, containers, namespace="kube-system", name="dranet"):
    """The pod that the DaemonSet controller has made from the current template."""
    daemonset = cluster.get("daemonset", name, "-n", namespace)
    selector = ",".join(map("=".join, daemonset["spec"]["selector"]["matchLabels"].items()))
    pods = cluster.get("pods", "-n", namespace, "-l", selector)["items"]
    assert len(pods) == 1, "the DaemonSet is rolling"
    (pod,) = pods
    generation = str(daemonset["metadata"]["generation"])
    assert pod["metadata"]["labels"]["pod-template-generation"] == generation
    assert [c["name"] for c in pod["spec"]["containers"]] == containers
    return pod


def kustomize(folder, driver, components=(), resources=(), **fields):
    """A user's own kustomization: the driver's install, with folders of manifests/."""
    need("kubectl")

    def paths(names):
        return [os.path.relpath(MANIFESTS / name, folder) for name in names]

    (folder / "install.yaml").write_text(driver)
    fields |= {"resources": ["install.yaml", *paths(resources)], "components": paths(components)}
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(fields))
    return sh("kubectl", "kustomize", folder).stdout


def renamed(driver, name):
    """The driver's install under another name. Its container keeps the name `dranet`."""
    return re.sub(r"(?<!- )\b(name|app|serviceAccountName): dranet\b", rf"\1: {name}", driver)


def without(rendered, group):
    return yaml.safe_dump_all(
        o for o in yaml.safe_load_all(rendered) if group not in o["apiVersion"]
    )


def helm(cluster, *arguments, **options):
    need("helm")
    home = {
        f"HELM_{kind}_HOME": str(cluster.folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")
    }
    environment = os.environ | home
    return sh("helm", "--kubeconfig", cluster.kubeconfig, *arguments, env=environment, **options)
