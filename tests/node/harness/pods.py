"""Pods that ask for a NIC, and the truth about them. Nothing here asks the sidecar."""

import json
import re
import secrets
import time

from tests.node.harness.waiting import eventually, seconds
from tests.support.cluster import API, thing, where

NAMESPACE = "stories"
NIC = "net1"
IMAGE = "localhost/pause:1"
IDLE = "trap exit TERM; sleep 99999 & wait"

# Claim parameters, in DraNet's words.
BAD_ADDRESS = {"interface": {"name": NIC, "addresses": ["10.88.0.1/99"]}}
BAD_ROUTE = {"routes": [{"destination": "10.66.0.0/24", "gateway": "10.55.0.1"}]}


def container(name="main", script=IDLE, image=IMAGE):
    """Its log starts with the links that it had when it started."""
    command = ["sh", "-c", f"ip -o link; {script}"]
    return {"name": name, "image": image, "imagePullPolicy": "Never", "command": command}


def claim_spec(parameters=None, link="dummy"):
    """Asks for a link whose name on the host starts with `link`."""
    selector = where(f'has(a.ifName) && a.ifName.startsWith("{link}")')
    parameters = {"interface": {"name": NIC}, **(parameters or {})}
    request = {"name": "nic", "exactly": {"deviceClassName": "net", **selector}}
    config = {"opaque": {"driver": "dra.net", "parameters": parameters}}
    return {"devices": {"requests": [request], "config": [config]}}


def link_names(ip_output):
    return set(re.findall(r"^\d+: ([^:@]+)", ip_output, re.MULTILINE))


class Pod:
    def __init__(self, cluster, name):
        self._cluster = cluster
        self.name = name

    def __str__(self):
        return f"{NAMESPACE}/{self.name}"

    def kubectl(self, verb, *arguments):
        return self._cluster.kubectl(verb, "-n", NAMESPACE, f"pod/{self.name}", *arguments)

    def get(self):
        return json.loads(self.kubectl("get", "-o", "json"))

    def condition(self, kind):
        conditions = self.get()["status"].get("conditions", ())
        return next((c for c in conditions if c["type"] == kind), {})

    def has(self, condition):
        return self.condition(condition).get("status") == "True"

    def container_status(self, key="containerStatuses"):
        statuses = self.get()["status"].get(key)
        assert statuses, f"{self} has no {key}"
        return statuses[0]

    def scheduled_at(self):
        eventually(lambda: self.has("PodScheduled"))
        return seconds(self.condition("PodScheduled")["lastTransitionTime"])

    def events(self, reason):
        selector = f"involvedObject.name={self.name},reason={reason}"
        return self._cluster.get("events", "-n", NAMESPACE, "--field-selector", selector)["items"]

    def device(self):
        (named,) = self.get()["status"]["resourceClaimStatuses"]
        claim = self._cluster.get("resourceclaim", named["resourceClaimName"], "-n", NAMESPACE)
        (result,) = claim["status"]["allocation"]["devices"]["results"]
        return result["device"]

    def links(self):
        return link_names(self.kubectl("exec", "--", "ip", "-o", "link"))

    def links_at_start(self, *flags):
        return eventually(lambda: link_names(self.kubectl("logs", *flags)))

    def wait_for_event(self, reason, text=""):
        eventually(lambda: any(re.search(text, e["message"]) for e in self.events(reason)))

    def wait_until_older(self, age):
        scheduled = self.scheduled_at()
        eventually(lambda: time.time() - scheduled > age, timeout=age + 60)

    def wait_until_running(self):
        eventually(lambda: "running" in self.container_status()["state"])

    def wait_until_attached(self):
        self.wait_until_running()
        assert NIC in self.links_at_start(), f"{self} started without its NIC"

    def nudge(self):
        """Has the kubelet try a failed prepare again now, and not in a minute or more."""
        self.kubectl("annotate", "--overwrite", f"nudged={time.time()}")

    def delete(self, *flags):
        self.kubectl("delete", "--timeout=180s", *flags)


class Pods:
    """Makes a story's objects, and deletes them when it ends."""

    def __init__(self, cluster):
        self._cluster = cluster
        # On a node that is reused, an earlier run's Events and log lines must not match.
        self._tag = secrets.token_hex(2)

    def name(self, stem):
        return f"{stem}-{self._tag}"

    def create(self, version, kind, stem, **fields):
        made = thing(version, kind, self.name(stem), **fields)
        made["metadata"] |= {"namespace": NAMESPACE, "labels": {"story": self._tag}}
        self._cluster.create(made)

    def _spec(self, stem, parameters=None, link="dummy", **spec):
        if "resourceClaims" not in spec:
            template = {"spec": claim_spec(parameters, link)}
            self.create(API, "ResourceClaimTemplate", stem, spec=template)
            spec["resourceClaims"] = [{"name": "nic", "resourceClaimTemplateName": self.name(stem)}]
        return {"containers": [container()], "automountServiceAccountToken": False, **spec}

    def start(self, stem, parameters=None, **spec):
        self.create("v1", "Pod", stem, spec=self._spec(stem, parameters, **spec))
        return Pod(self._cluster, self.name(stem))

    def start_job(self, stem, script):
        spec = self._spec(stem, containers=[container(script=script)], restartPolicy="Never")
        template = {"metadata": {"labels": {"story": self._tag}}, "spec": spec}
        self.create("batch/v1", "Job", stem, spec={"template": template})
        selector = ("-n", NAMESPACE, "-l", f"job-name={self.name(stem)}")
        (pod,) = eventually(lambda: self._cluster.get("pods", *selector)["items"])
        return Pod(self._cluster, pod["metadata"]["name"])

    def delete_all(self):
        clear(self._cluster, f"--selector=story={self._tag}")


def clear(cluster, which="--all"):
    """A pod goes only after its claims are unprepared, so the next story starts clean."""
    kinds = "jobs,pods,resourceclaims,resourceclaimtemplates,configmaps"
    cluster.kubectl("delete", "-n", NAMESPACE, kinds, which, "--timeout=180s")
