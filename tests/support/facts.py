"""Build the judge's facts by hand. Times are seconds before `NOW`."""

from datetime import UTC, datetime, timedelta

from sidecar.devices.model import Allocation, HostLink, HostLinks, NodePod, Notice, PodDetails
from sidecar.judge.facts import Facts, Socket
from tests.support.story import Replay, Story

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC)
MAC = "02:00:00:00:00:01"

# The kubelet's Events, in the words of 1.34 with containerd 1.7.
_PREPARE = "Failed to prepare dynamic resources: prepare dynamic resources: "
_SANDBOX = "Failed to create pod sandbox: rpc error: code = Unknown desc = "
_CLAIM = "NodePrepareResources failed for ResourceClaim "
_RPC = "NodePrepareResources: rpc error: code = "
_DIAL = _RPC + "Unavailable desc = dial unix /var/lib/kubelet/plugins/%s/dra.sock: connect: refused"
PREPARE_EVENTS = {
    "bad config": _CLAIM + "a-nic: interface.addresses[0]: invalid IP CIDR format",
    "unregistered": "DRA driver dra.net is not registered",
    "refused": _DIAL % "dra.net",
    "timeout": _RPC + "DeadlineExceeded desc = context deadline exceeded",
    "gpu fails": _CLAIM + "a-gpu: no such device",
    "gpu unregistered": "DRA driver gpu.example.com is not registered",
    "gpu refused": _DIAL % "gpu.example.com",
}
SANDBOX_EVENTS = {
    "bad route": "NRI RunPodSandbox failed: error configuring device x routes on namespace y: no",
    "cni": 'failed to setup network for sandbox "1": plugin type="ptp" failed (add): no address',
    "pause image": 'failed to get sandbox image "pause": context deadline exceeded',
}
EVENTS = {
    **{k: ("FailedPrepareDynamicResources", _PREPARE + v) for k, v in PREPARE_EVENTS.items()},
    **{k: ("FailedCreatePodSandBox", _SANDBOX + v) for k, v in SANDBOX_EVENTS.items()},
    "volume": ("FailedMount", 'MountVolume.SetUp failed for volume "a"'),
    "pulling": ("Pulling", 'Pulling image "large"'),
}


def ago(seconds):
    return None if seconds is None else NOW - timedelta(seconds=seconds)


def nic(ready=None, **fields):
    """With `ready`, the driver has reported it in the claim."""
    reported = {} if ready is None else {"mac": MAC, "ready_at": ago(ready)}
    return Allocation("pool", "nic0", "ns/a-nic", **reported | fields)


def _pod(phase, device, **fields):
    allocations = (device or nic(),)
    return NodePod("uid-a", "ns/a", phase, claims=("ns/a-nic",), allocations=allocations, **fields)


def pending(age=100, device=None, **fields):
    return _pod("Pending", device, waiting_since=ago(age), **fields)


def running(age=100, device=None, phase="Running", **fields):
    return _pod(phase, device, sandbox_ready=ago(age), running_since=ago(age), **fields)


def events(*seen, claims_read=None):
    """Each is the name of an Event and its age."""
    notices = tuple(Notice(*EVENTS[name], ago(age)) for name, age in seen)
    return {"uid-a": PodDetails(notices, NOW, (), ago(claims_read))}


def link(place, age=1, returned=None):
    """`place` is host, pod, or none for a device that has no link."""
    on_host = {"nic0": HostLink((MAC,), ago(returned))} if place == "host" else {}
    device = frozenset({"nic0"})
    kinds = (frozenset(), device) if place == "none" else (device, frozenset())
    return HostLinks(ago(age), on_host, *kinds)


def log(age=100, tell=lambda story: story):
    """What the pipeline makes of a story that began this long ago."""
    story = Story(ago(age)).event("driver_start")
    tell(story)
    return Replay().feed(bytes(story)).view().log


def facts(pod=None, **parts):
    """All sources work and the driver is up, unless `parts` says otherwise."""
    usual = {
        "driver": "dra.net",
        "log": log(),
        "pods": [pod] if pod else [],
        "details": events(),
        "links": link("pod"),
        "has_slices": True,
        "socket": Socket.OPEN,
    }
    return Facts(NOW, **usual | parts)
