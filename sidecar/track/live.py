"""Mend what the log cannot tell, from the API's list of this node's pods."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec import Struct

from sidecar.track.phases import WAITS, Phase, Signal
from sidecar.track.pods import Pods

# After a pod has left the API, when it stops waiting and when it is forgotten.
_GONE = timedelta(seconds=30)
_FORGOTTEN = timedelta(seconds=600)


class LivePod(Struct, frozen=True):
    name: str
    claims: tuple[str, ...]
    ending: bool


def reconcile(pods: Pods, live: Mapping[str, LivePod], now: datetime) -> None:
    """`live` is by UID."""
    by_name = {name: pod for pod in live.values() for name in (pod.name, *pod.claims)}
    for pod in list(pods.all.values()):
        names = [pod.key] if pod.is_identified else pod.claims.values()
        known = live.get(pod.key) or next(filter(None, map(by_name.get, names)), None)
        if known is None and now - pod.last > _FORGOTTEN:
            pods.forget(pod)
        elif known.ending if known else now - pod.last > _GONE:
            if pod.phase in WAITS:
                pods.signal(pod, Signal.UNPREPARED_UNNAMED, now)
        elif known:
            pod.name = pod.name or known.name
            if pod.phase is Phase.RELEASED and not pod.had_sandbox:
                pods.signal(pod, Signal.PREPARING, now)
