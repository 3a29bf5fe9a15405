"""Which of DraNet's messages mean something, and who reads each."""

import re
from collections.abc import Callable

from sidecar.decode.events import Timed
from sidecar.decode.klog import dra, nri
from sidecar.decode.klog.state import Run

Handler = Callable[..., None] | None  # None marks the driver's start, which begins a new Run

START_LENGTH = 4
# Printable ASCII but `"`; a UID also ends at `]`, since old versions print a list of them.
_POD, _UID = "([!#-~]{1,512}+)", r"([!#-\\^-~]{1,128}+)"
_ANY_POD = "[!#-~]++"
_METHOD = r'method="[^"]*/(Node(?:Prepare|Unprepare)Resources)"'


def _level(run: Run, out: list[Timed], head: str, level: str) -> None:
    run.level = int(level)


def _known(run: Run, out: list[Timed], head: str) -> None:
    """A line that shows the wording is still ours, and tells nothing more."""


def _hook_rules(hook: str) -> list[tuple[str, Handler]]:
    ended = f'finished" pod="{_ANY_POD}" podUID="{_UID}" duration="([^"]+)"'
    return [
        (rf"({hook}) Pod {_POD} UID {_UID}(?:\s*$| Container )", nri.started),
        (rf"({hook}) Pod {_ANY_POD} UID {_UID} took (\S+)", nri.finished),
        (f'"({hook})" pod="{_POD}" podUID="{_UID}"', nri.started),
        (f'"({hook}) {ended}', nri.finished),
    ]


def _rules() -> list[tuple[str, Handler]]:
    """Each pattern, which starts with plain text, and the handler that takes its groups."""
    run, stop = "RunPodSandbox", "StopPodSandbox"
    with_uid = f' pod="{_ANY_POD}" podUID="{_UID}"'
    plain: list[tuple[str, Handler]] = [
        ("dranet go ", None),
        (r'FLAG: --v="(\d{1,9})"', _level),
        (r"Got \d+ devices from inventory", _known),
        (r"Publishing resources", _known),
        (f"PodConfigStore: loaded checkpoint for pod {_UID}", nri.restored),
        (rf'SetPodNetNs: setting NetNS for pod {_UID} to "([^"]{{0,512}})"', nri.namespace_set),
        (f"{run} processing ()(?:device|Network device): (.*)", nri.device_begun),
        (f"{run} processing RDMA", _known),
        (f"{run} ((?:error|for pod .* failed) .*)", nri.run_failed),
        (r"(error disabling ebpf programs .*)", nri.run_failed),
        (r"(fail to return \w+ device .*)", nri.stop_failed),
        (f"Pod {_UID} hit CreateContainer", nri.created),
        (f'"{run} processing [A-Za-z ]*device"{with_uid}(.*)', nri.device_begun),
        (f'"{run} ((?:error|failed) .*?){with_uid}', nri.run_failed),
        (f'"(Error disabling ebpf programs.*?){with_uid}', nri.run_failed),
        (f'"(Failed to return .*?){with_uid}', nri.stop_failed),
        (f'"Updating activity timestamp after CreateContainer"{with_uid}', nri.created),
        (
            f'"Event occurred" object="{_POD}" .{{0,200}}reason="NetworkDeviceAttachFailed" '
            'message="(.*)"',
            nri.attach_event,
        ),
        (r"PrepareResourceClaims is called: number of claims: (\d{1,4})\s*$", dra.prepare_called),
        (rf"PrepareResourceClaim Claim {_POD} +took (\S+)", dra.claim_finished),
        (rf"Claim Resources for pods? \[?{_UID}", dra.device_prepared),
        (rf"IB-only claim resources for pods? \[?{_UID}", dra.device_prepared),
        (r"no pods allocated to claim ", dra.claim_unused),
        (r"claim \S+ contain errors: (.*)", dra.claim_failed),
        (
            r"UnprepareResourceClaims is called: number of claims: (\d{1,4})\s*$",
            dra.unprepare_called,
        ),
        (rf"error unpreparing res+ources for claim {_POD} : (.*)", dra.unprepare_failed),
        (rf'"handling request" logger="dra" requestID=(\d{{1,20}}) {_METHOD}(.*)', dra.requested),
        (r'"handling request succeeded" logger="dra" requestID=(\d+) (.*)', dra.answered),
        (
            rf'"handling request failed" err="(.*)" logger="dra" requestID=(\d+) {_METHOD}',
            dra.refused,
        ),
    ]
    hooks = (run, stop, "CreateContainer", "RemovePodSandbox")
    return [rule for hook in hooks for rule in _hook_rules(hook)] + plain


def by_start() -> dict[str, list[tuple[re.Pattern[str], Handler]]]:
    """Most lines are noise, and one look-up of their first characters dismisses them."""
    table: dict[str, list[tuple[re.Pattern[str], Handler]]] = {}
    for pattern, handler in _rules():
        start = pattern.replace("(", "")[:START_LENGTH]
        table.setdefault(start, []).append((re.compile(pattern), handler))
    return table
