"""The last part of `doctor`: run the sources once, and print what the judge finds."""

import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from sidecar.api import client
from sidecar.judge.notices import CNI_FAILED
from sidecar.judge.verdict import DRIVER_DOWN, Finding, Trouble, Verdict
from sidecar.judge.waiting import IN_PROGRESS
from sidecar.logs import printable
from sidecar.report.text import duration
from sidecar.settings.live import LiveSettings
from sidecar.sources.sidecar import Sidecar

_PATIENCE_SECONDS = 60.0
_DRIVER_FIX = "see why its container is not running, in its pod's status and its log"


def report(config: str | None, flags: Mapping[str, Any]) -> int:
    """Returns the number of problems."""
    verdict = _verdict(config, flags)
    if verdict is None or not verdict.knows_pods:
        return 0  # the checks before this one have said why
    if verdict.driver_up is False:
        _fail("driver", f"it is down: {verdict.driver_evidence}", _DRIVER_FIX)
    elif verdict.driver_up:
        print(f"ok    driver: {verdict.driver_evidence}")
    for one in verdict.problems:
        age = duration(one.age(datetime.now(UTC)))
        devices = f" ({', '.join(one.devices)})" if one.devices else ""
        what = f"{one.trouble} for {age}{devices}: {one.reason}: {one.cause}"
        _fail(f"pod {one.pod}" if one.is_named else one.pod, what, _fix(one))
    if not verdict.problems:
        print("ok    pods: none lacks its network")
    return len(verdict.problems) + (verdict.driver_up is False)


def _verdict(config: str | None, flags: Mapping[str, Any]) -> Verdict | None:
    """It changes nothing: the running sidecar owns the checkpoint, and writes the Events."""
    logging.disable()
    settings = LiveSettings(config, {**flags, "state_dir": None, "pod_events": False})
    sidecar = Sidecar(settings, client.is_configured(settings.current))
    sidecar.start()
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while not sidecar.has_heard_all() and time.monotonic() < give_up:
        time.sleep(0.05)
    return sidecar.verdict()


def _fail(name: str, what: str, fix: str) -> None:
    print(f"FAIL  {printable(name)}: {printable(what)}\n      fix: {fix}")


def _fix(problem: Finding) -> str:
    if problem.trouble is Trouble.UNATTACHED:
        return "delete the pod, so that it is set up again"
    if problem.reason == DRIVER_DOWN:
        return "once the driver runs, the kubelet tries again within 90 s"
    if problem.reason == IN_PROGRESS:
        return "see `kubectl describe pod`, and whether the driver hangs in that call"
    if problem.reason == CNI_FAILED:
        return "this is the cluster's CNI plugin, not the driver; see that plugin's log"
    return "mend that cause, and the kubelet tries again; `kubectl describe pod` shows each try"
