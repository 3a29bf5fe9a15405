"""Each pod's way from its first prepare call to its last claim unprepared."""

from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import chain, islice

from msgspec import Struct

from sidecar.decode.events import (
    CREATE,
    FAILED,
    MAX_SECONDS,
    NOOP,
    RUN,
    STOP,
    SUCCESS,
    UNKNOWN,
    ClaimResult,
    HookStart,
)
from sidecar.track.counts import Counts, PodNote, bump

MAX_PODS = 20_000
MAX_CLAIMS_A_POD = 256
NOTED_PODS = 10
# A pod whose prepare results name no pod goes by one of its claims until one does.
NAMELESS = "claim "
_SAME_TEARDOWN_SECONDS = 600
# After a pod has left the API, when it stops waiting and when it is forgotten.
_GONE_SECONDS, _FORGOTTEN_SECONDS = 30, 600


class Pod(Struct, omit_defaults=True, gc=False):
    key: str
    name: str | None
    began: datetime
    last: datetime
    gaps: int  # `PodState.gaps` when it began; any other value means we may have missed a call
    claims: dict[str, str]  # UID to name, of every claim tried
    prepared: set[str]
    timed: bool = True  # whether `began` is the start of a call
    attached: bool = False  # or past caring: missed, or running since before we looked
    missed: bool = False
    doubted: bool = False  # a line was lost while its sandbox was open
    stopped: datetime | None = None
    problem: str = ""

    @property
    def label(self) -> str:
        if self.key.startswith(NAMELESS):
            return NAMELESS + next(iter(self.claims.values()), "")
        return self.name or self.key


class PodState(Struct):
    pods: dict[str, Pod] = {}
    gaps: int = 0


class LivePod(Struct, frozen=True):
    """What the API says of a pod on this node."""

    name: str
    claims: tuple[str, ...]
    ending: bool
    sandbox_ready: datetime | None


class Pods:
    def __init__(self, state: PodState, counts: Counts, on_missed: Callable[[PodNote], None]):
        self.state, self.counts, self._on_missed = state, counts, on_missed
        self.all = state.pods
        # Indexes, so that nothing regular walks the running pods.
        self.waiting = {key: pod for key, pod in self.all.items() if _waits(pod)}
        self._stopped = {key: pod for key, pod in self.all.items() if pod.stopped}
        self._owner = {uid: pod for pod in self.all.values() for uid in pod.claims}

    def prepare_result(self, result: ClaimResult, call: HookStart | None) -> None:
        uid, status = result.claim_uid, result.status
        key = result.pod_uid or (call and (call.pod_uid or call.pod)) or result.pod
        owner = self._owner.get(uid)
        if status != SUCCESS and (status == NOOP or (status == UNKNOWN and not key)):
            return
        key = key or (owner.key if owner else NAMELESS + uid[:256])
        pod = self.all.get(key) or self._add(key, result.pod, call or result)
        if call and not (call.pod and call.pod_uid):
            call.pod_uid = key
            call.pod = pod.name = pod.name or result.pod or call.pod
        pod.last = result.time
        if owner is not pod:
            if len(pod.claims) >= MAX_CLAIMS_A_POD:
                bump(self.counts.limits, "pod_claims")
                return
            if owner:
                self._hand_over(uid, owner, pod)
            self._owner[uid], pod.claims[uid] = pod, result.claim
        if status == SUCCESS:
            pod.prepared.add(uid)
        elif status == FAILED:
            pod.problem = result.reason or (result.error or "")[:200] or "prepare failed"
        if not result.pod_uid and key.startswith(NAMELESS):
            self.waiting.pop(key, None)
            if _waits(pod):
                self.waiting[key] = pod

    def _add(self, key: str, name: str | None, first: HookStart | ClaimResult) -> Pod:
        pod = Pod(key, name, first.time, first.time, self.state.gaps, {}, set())
        if type(first) is not HookStart:
            pod.timed = False
        self.all[key] = self.waiting[key] = pod
        return pod

    def _hand_over(self, uid: str, old: Pod, new: Pod) -> None:
        del old.claims[uid]
        old.prepared.discard(uid)
        if old.key.startswith(NAMELESS) and old.began < new.began:
            new.began, new.timed, new.gaps = old.began, old.timed, old.gaps
        if not old.claims and (old.key.startswith(NAMELESS) or not old.attached):
            self._forget(old)

    def prepare_failed(self, call: HookStart, error: str | None) -> None:
        """A call may fail before it has a result for any claim."""
        if (key := call.pod_uid or call.pod) and key not in self.all:
            self._add(key, call.pod, call).problem = (error or "")[:200] or "prepare failed"

    def unprepare_result(self, result: ClaimResult, call: HookStart | None) -> str | None:
        """Returns the name of the claim's pod, which the result itself lacks."""
        uid = result.claim_uid
        pod = self._owner.get(uid)
        if pod is None:
            return None
        if call and not call.pod:
            call.pod = pod.name
        if result.status != FAILED:
            del self._owner[uid], pod.claims[uid]
            pod.prepared.discard(uid)
            if not pod.prepared:
                if pod.stopped:
                    seconds = (result.time - pod.stopped).total_seconds()
                    if self._usable(seconds):
                        self.counts.teardown.observe(seconds, pod.name, result.time)
                self._forget(pod)
        return pod.name

    def unprepared_unnamed(self, claims: int) -> None:
        """The log does not say whose claims. No teardown is observed on a guess."""
        for pod in islice(self._stopped.values(), 256):
            if len(pod.claims) == claims:
                self._forget(pod)
                return
        fitting = [pod for pod in islice(self.waiting.values(), 256) if len(pod.claims) == claims]
        # Of several, one that is in trouble is likelier to be deleted, and returns if it retries.
        troubled = [pod for pod in fitting if pod.problem]
        if troubled or len(fitting) == 1:
            self._forget(max(troubled or fitting, key=lambda pod: pod.last))

    def hook_ended(
        self, pod: Pod, hook: str, status: str, began: datetime, ended: datetime, error: str | None
    ) -> None:
        pod.last = ended
        if hook == STOP:
            # The kubelet also stops old sandboxes of a pod that goes on running.
            if not pod.stopped or (began - pod.stopped).total_seconds() > _SAME_TEARDOWN_SECONDS:
                pod.stopped = began
                self._stopped[pod.key] = pod
            return
        if hook not in (RUN, CREATE):
            return
        if pod.stopped:
            pod.stopped = None
            del self._stopped[pod.key]
        if hook == CREATE:
            if not pod.attached:
                if pod.gaps == self.state.gaps and not pod.doubted:
                    self._miss(pod, ended, "a container was created with no successful " + RUN)
                self._settle(pod)
        elif status == FAILED:
            pod.problem = (error or "")[:200] or RUN + " failed"
        elif status == NOOP:
            self._miss(pod, ended, RUN + " found nothing to attach")
            self._settle(pod)
        elif not pod.attached:
            self._settle(pod)
            if status == SUCCESS and pod.timed and pod.gaps == self.state.gaps:
                self._observe_setup(pod, ended)

    def _settle(self, pod: Pod) -> None:
        pod.attached, pod.problem = True, ""
        self.waiting.pop(pod.key, None)

    def _observe_setup(self, pod: Pod, time: datetime) -> None:
        seconds = (time - pod.began).total_seconds()
        if not self._usable(seconds):
            return
        self.counts.setup.observe(seconds, pod.name, time)
        slowest = self.counts.slowest
        if len(slowest) < NOTED_PODS or seconds > slowest[-1].seconds:
            slowest.append(PodNote(pod.label, time, seconds))
            slowest.sort(key=lambda note: -note.seconds)
            del slowest[NOTED_PODS:]

    def _usable(self, seconds: float) -> bool:
        if 0 <= seconds <= MAX_SECONDS:
            return True
        bump(self.counts.anomalies, "clock_step")
        return False

    def _miss(self, pod: Pod, time: datetime, evidence: str) -> None:
        if pod.missed or not pod.prepared:
            return
        pod.missed = True
        claims = ", ".join(sorted(pod.claims[uid] for uid in pod.prepared))
        seconds = max(0.0, (time - pod.began).total_seconds())
        note = PodNote(pod.label, time, seconds, f"{evidence} (claims: {claims})")
        self.counts.attach_missed += 1
        self.counts.missed[:] = [*self.counts.missed[1 - NOTED_PODS :], note]
        self._on_missed(note)

    def _forget(self, pod: Pod) -> None:
        del self.all[pod.key]
        self.waiting.pop(pod.key, None)
        self._stopped.pop(pod.key, None)
        for uid in pod.claims:
            del self._owner[uid]

    def expire(self, now: datetime, after: float, live: Mapping[str, LivePod]) -> None:
        """Running pods never expire: a training job may be silent for weeks."""
        for pod in list((self.waiting | self._stopped).values()):
            known = live.get(pod.key)
            if (now - pod.last).total_seconds() > after and (known is None or known.ending):
                bump(self.counts.anomalies, "pod_expired")
                self._forget(pod)

    def trim(self) -> None:
        if (excess := len(self.all) - MAX_PODS) > 0:
            # Pods that are not running go first: a flood of them must not push out real ones.
            candidates = chain(self._stopped, self.waiting, self.all)
            for key in list(islice(candidates, excess)):
                if pod := self.all.get(key):
                    bump(self.counts.limits, "pods")
                    self._forget(pod)

    def reconcile(self, now: datetime, live: Mapping[str, LivePod]) -> None:
        """Mend what the log cannot tell, from the API's list of this node's pods by UID."""
        by_name = {name: pod for pod in live.values() for name in (pod.name, *pod.claims)}
        for pod in list(self.all.values()):
            nameless = pod.key.startswith(NAMELESS)
            known = live.get(pod.key) or by_name.get(
                pod.label.removeprefix(NAMELESS) if nameless else pod.key
            )
            if known is None:
                silent = (now - pod.last).total_seconds()
                if silent > _FORGOTTEN_SECONDS:
                    self._forget(pod)
                elif silent > _GONE_SECONDS:
                    self.waiting.pop(pod.key, None)
                continue
            pod.name = pod.name or known.name
            # A restarted kubelet prepares the claims of running pods again.
            ready = known.sandbox_ready
            if known.ending or (ready and (pod.began - ready).total_seconds() > 2):
                self._settle(pod)
            elif _waits(pod):
                self.waiting[pod.key] = pod  # again, if the API's list was only late


def _waits(pod: Pod) -> bool:
    """No sandbox can be matched to a nameless pod, so it waits only while a claim fails."""
    return not pod.attached and (
        not pod.key.startswith(NAMELESS) or len(pod.prepared) < len(pod.claims)
    )
