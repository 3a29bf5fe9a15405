"""A real control plane, and the objects that tests put in it."""

import json
import os

from tests.support.programs import SUPPORT, need, sh, until

API = "resource.k8s.io/v1"


class Cluster:
    def __init__(self, folder, **env):
        need("etcd", "kube-apiserver", "kubectl", "openssl")
        self.folder, self.kubeconfig, self._env = folder, folder / "kubeconfig", env

    def control(self, action, **env):
        sh(SUPPORT / "control-plane.sh", action, self.folder, env=os.environ | self._env | env)

    def __enter__(self):
        self.control("up")
        if "APISERVER_ONLY" in self._env:
            self.kubectl("create", "serviceaccount", "default")
        until(lambda: self.kubectl("get", "serviceaccount", "default"))
        self.apply(thing(API, "DeviceClass", "net", spec={}))
        return self

    def __exit__(self, *error):
        self.control("down")

    @property
    def api_pid(self):
        return int((self.folder / "kube-apiserver.pid").read_text())

    def pod_environment(self):
        """How a pod finds the API server."""
        server = self.kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}")
        host, port = server.removeprefix("https://").split(":")
        return {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}

    def kubectl(self, *arguments, **options):
        return sh("kubectl", "--kubeconfig", self.kubeconfig, *arguments, **options).stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def apply(self, *objects, how=("apply", "--server-side", "--force-conflicts")):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl(*how, "-f", "-", input=listed)

    def create(self, *objects):
        self.apply(*objects, how=["create"])

    def set_status(self, kind, name, **status):
        self.kubectl(
            "patch", kind, name, "--subresource=status", "-p", json.dumps({"status": status})
        )

    def add_node(self, name, labels=None):
        node = thing("v1", "Node", name)
        node["metadata"]["labels"] = {"kubernetes.io/hostname": name, **(labels or {})}
        self.apply(node)
        room = {"pods": "250", "cpu": "64", "memory": "64Gi"}
        self.set_status("node", name, allocatable=room, capacity=room)

    def add_pod(self, name, node, request=None, **devices):
        """A pod with a claim from a template, for the scheduler to place on this node."""
        devices["requests"] = [
            {"name": "nic", "exactly": {"deviceClassName": "net", **(request or {})}}
        ]
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "containers": [{"name": "main", "image": "none"}],
            "resourceClaims": [{"name": "nic", "resourceClaimTemplateName": name}],
        }
        self.apply(
            thing(API, "ResourceClaimTemplate", name, spec={"spec": {"devices": devices}}),
            thing("v1", "Pod", name, spec=spec),
        )

    def add_claim(self, name, *requests):
        """A claim that outlives its pods. Each request is the fields of `exactly`."""
        asked = [
            {"name": f"r{n}", "exactly": {"deviceClassName": "net", **request}}
            for n, request in enumerate(requests or [{}])
        ]
        self.apply(thing(API, "ResourceClaim", name, spec={"devices": {"requests": asked}}))

    def add_pod_with(self, name, node, *claims, **spec):
        spec |= {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "containers": [{"name": "main", "image": "none"}],
            "resourceClaims": [{"name": claim, "resourceClaimName": claim} for claim in claims],
        }
        self.apply(thing("v1", "Pod", name, spec=spec))

    def is_placed(self, pod):
        """Waits for the scheduler's verdict on the pod's devices."""

        def verdict():
            conditions = self.get("pod", pod)["status"].get("conditions", ())
            final = (
                c
                for c in conditions
                if "cannot allocate" in c.get("message", "") or c["status"] == "True"
            )
            return next(final, None)

        return until(verdict)["status"] == "True"

    def delete_pod(self, name):
        self.kubectl("delete", "pod", name, "--force")

    def kubeconfig_for(self, token_file):
        config = json.loads(self.kubectl("config", "view", "--raw", "-o", "json"))
        config["users"][0]["user"] = {"tokenFile": str(token_file)}
        path = token_file.with_suffix(".kubeconfig")
        path.write_text(json.dumps(config))
        return path


def thing(version, kind, name, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def device(name, **attributes):
    return {"name": name, "attributes": {key: _typed(value) for key, value in attributes.items()}}


def _typed(value):
    kinds = {bool: "bool", int: "int", str: "string"}
    if isinstance(value, list):
        return {f"{kinds[type(value[0])]}s": value}
    return {kinds[type(value)]: value}


def consuming(device, **sets):
    """The device, taking these amounts from each counter set."""
    uses = [{"counterSet": name, "counters": _counters(amounts)} for name, amounts in sets.items()]
    return device | {"consumesCounters": uses}


def sharing(published, **sets):
    """The slice, with these counter sets."""
    shared = [{"name": name, "counters": _counters(amounts)} for name, amounts in sets.items()]
    return published | {"spec": published["spec"] | {"sharedCounters": shared}}


def _counters(amounts):
    return {name: {"value": str(amount)} for name, amount in amounts.items()}


def resource_slice(node, devices, name=None, driver="dra.net", pool=None, generation=1, size=1):
    pool = {"name": pool or node, "generation": generation, "resourceSliceCount": size}
    spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": devices}
    return thing(API, "ResourceSlice", name or node, spec=spec)


def called(driver, name):
    """A request's selector for the one device whose `id` attribute is this."""
    cel = f'device.driver == "{driver}" && device.attributes["{driver}"].id == "{name}"'
    return {"selectors": [{"cel": {"expression": cel}}]}


def where(expression):
    """A request's selector; `a` stands for the driver's attributes."""
    cel = expression.replace("a.", 'device.attributes["dra.net"].')
    return {"selectors": [{"cel": {"expression": cel}}]}
