"""Render the manifests, and stand in for the driver's own."""

import os

import yaml

from tests.support.programs import ROOT, need, sh

MANIFESTS = ROOT / "manifests"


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
    rules = yaml.safe_load((MANIFESTS / "base/rules.yaml").read_text())["spec"]
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    return folder / "rules.yaml"


def patch_driver(cluster, patch):
    cluster.kubectl("patch", "daemonset", "dranet", "-n", "kube-system", "--patch", patch)


def driver_pod(cluster, containers):
    """The pod that the DaemonSet controller has made from the current template."""
    daemonset = cluster.get("daemonset", "dranet", "-n", "kube-system")
    pods = cluster.get("pods", "-n", "kube-system", "-l", "app=dranet")["items"]
    assert len(pods) == 1, "the DaemonSet is rolling"
    (pod,) = pods
    generation = str(daemonset["metadata"]["generation"])
    assert pod["metadata"]["labels"]["pod-template-generation"] == generation
    assert [c["name"] for c in pod["spec"]["containers"]] == containers
    return pod
