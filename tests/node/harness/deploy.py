"""Install the driver and the sidecar, as docs/deploy.md says."""

import base64
import json

import trustme
import yaml

from tests.node.harness.drivers import IMAGES
from tests.node.harness.waiting import eventually
from tests.support.cluster import API, thing
from tests.support.manifests import patch_driver, render

SERVER_NAME = "dranet-sidecar.kube-system.svc"


def deploy(cluster, machine, driver):
    digests = [machine.load_image(archive) for archive in (driver.archive, IMAGES / "sidecar.tar")]
    issue_certificate(cluster)
    # There is no Prometheus Operator here: monitoring.py does its part.
    objects = yaml.safe_load_all(render("base"))
    cluster.apply(*(o for o in objects if not o["apiVersion"].startswith("monitoring.")))
    ours = {"cel": {"expression": 'device.driver == "dra.net"'}}
    cluster.apply(*driver.objects, thing(API, "DeviceClass", "net", spec={"selectors": [ours]}))
    # On a node that is reused, this rolls the pod when an image has changed under its tag.
    add_sidecar(cluster, render(driver.variant), images=" ".join(digests))


def add_sidecar(cluster, rendered, **annotations):
    patch = yaml.safe_load(rendered)
    template = patch["spec"]["template"]
    (sidecar,) = (c for c in template["spec"]["containers"] if c["name"] == "sidecar")
    sidecar["image"] = "localhost/sidecar:test"
    template["metadata"] = {"annotations": annotations}
    patch_driver(cluster, json.dumps(patch))


def secret(cluster, name, key, namespace="kube-system"):
    def read():
        return cluster.get("secret", name, "-n", namespace).get("data", {}).get(key)

    return base64.b64decode(eventually(read)).decode()


def issue_certificate(cluster, namespace="kube-system"):
    name = "dranet-sidecar-tls"
    if cluster.kubectl("get", "secret", name, "-n", namespace, "--ignore-not-found"):
        return
    authority = trustme.CA()
    issued = authority.issue_cert(SERVER_NAME)
    files = {
        "ca.crt": authority.cert_pem,
        "tls.crt": issued.cert_chain_pems[0],
        "tls.key": issued.private_key_pem,
    }
    made = thing("v1", "Secret", name, stringData={k: v.bytes().decode() for k, v in files.items()})
    made["metadata"]["namespace"] = namespace
    cluster.apply(made)
