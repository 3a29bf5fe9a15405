"""Which of DraNet's messages mean something, and who reads each."""

import re
from collections.abc import Callable

from sidecar.decode.events import Timed
from sidecar.decode.klog import dra, nri
from sidecar.decode.klog.state import Run

Handler = Callable[..., None]

DRIVER_START = "dranet go "
_POD, _UID = r'([^\s"]{1,512})', r'([^\s"\]]{1,128})'
_ANY_POD = r'[^\s"]+'
_METHOD = r'method="[^"]*/(Node(?:Prepare|Unprepare)Resources)"'


def _level(run: Run, out: list[Timed], head: str, level: str) -> None:
    run.level = int(level)


def _known(run: Run, out: list[Timed], head: str) -> None:
    """A line that shows the wording is still ours, and tells nothing more."""


def _hook_rules(hook: str) -> list[tuple[str, str, Handler]]:
    named = f'pod="{_POD}" podUID="{_UID}"'
    return [
        (hook, rf"({hook}) Pod {_POD} UID {_UID}(?:$| Container )", nri.started),
        (hook, rf"({hook}) Pod {_ANY_POD} UID {_UID} took (\S+)", nri.finished),
        (f'"{hook}"', f'"({hook})" {named}', nri.started),
        (
            f'"{hook}',
            f'"({hook}) finished" pod="{_ANY_POD}" podUID="{_UID}" duration="([^"]+)"',
            nri.finished,
        ),
    ]


def _rules() -> list[tuple[str, str, Handler]]:
    """Each rule's first word, its pattern, and the handler that takes the pattern's groups."""
    run, stop = "RunPodSandbox", "StopPodSandbox"
    with_uid = f' pod="{_ANY_POD}" podUID="{_UID}"'
    plain: list[tuple[str, Handler]] = [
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
        (r"PrepareResourceClaims is called: number of claims: (\d{1,4})$", dra.prepare_called),
        (rf"PrepareResourceClaim Claim {_POD} +took (\S+)", dra.claim_finished),
        (rf"Claim Resources for pods? \[?{_UID}", dra.device_prepared),
        (rf"IB-only claim resources for pods? \[?{_UID}", dra.device_prepared),
        (r"no pods allocated to claim ", dra.claim_unused),
        (r"claim \S+ contain errors: (.*)", dra.claim_failed),
        (r"UnprepareResourceClaims is called: number of claims: (\d{1,4})$", dra.unprepare_called),
        (rf"error unpreparing res+ources for claim {_POD} : (.*)", dra.unprepare_failed),
        (rf'"handling request" logger="dra" requestID=(\d{{1,20}}) {_METHOD}(.*)', dra.requested),
        (r'"handling request succeeded" logger="dra" requestID=(\d+) (.*)', dra.answered),
        (
            rf'"handling request failed" err="(.*)" logger="dra" requestID=(\d+) {_METHOD}',
            dra.refused,
        ),
    ]
    rules = [
        rule
        for hook in (run, stop, "CreateContainer", "RemovePodSandbox")
        for rule in _hook_rules(hook)
    ]
    return rules + [(p.split()[0].replace("(", ""), p, handler) for p, handler in plain]


def by_first_word() -> dict[str, list[tuple[re.Pattern[str], Handler]]]:
    """Most lines are noise, and one look-up of their first word dismisses them."""
    table: dict[str, list[tuple[re.Pattern[str], Handler]]] = {}
    for word, pattern, handler in _rules():
        table.setdefault(word, []).append((re.compile(pattern), handler))
    return table
