"""Claims whose pods have ended, until the API shows them deallocated.

To the scheduler a device is taken while any claim has it in `status.allocation`. The claim
controller clears that when the claim's last reservation goes. That is usually just after its pod
ends, but never while the claim is reserved for something else, or the controller is down.

So a claim counts as allocated after its pod, until a read of it says otherwise.
"""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from sidecar.devices.model import Allocation, NodePod

# The controller has nearly always finished by then, so that one read is enough.
_FIRST_PAUSE_SECONDS = 1.0


class _Claim(Struct, frozen=True):
    allocations: Sequence[Allocation]
    since: float
    read_at: float  # when to read it next


class Lingering:
    def __init__(self) -> None:
        self._claims: dict[str, _Claim] = {}
        self._in_use: dict[str, list[Allocation]] = {}
        self._finished: set[str] = set()  # UIDs

    @property
    def allocations(self) -> list[Allocation]:
        return [one for claim in self._claims.values() for one in claim.allocations]

    def note(self, pods: Sequence[NodePod], now: float) -> None:
        """Takes all of the node's pods, each time that they change."""
        finished = [pod for pod in pods if pod.finished]
        in_use = _by_claim(one for pod in pods for one in pod.holdings)
        # A pod may have finished before we first saw it.
        ended = _by_claim(
            one for pod in finished if pod.uid not in self._finished for one in pod.allocations
        )
        for name, allocations in (ended | self._in_use).items():
            self._claims[name] = _Claim(allocations, now, now + _FIRST_PAUSE_SECONDS)
        self._claims = {name: one for name, one in self._claims.items() if name not in in_use}
        self._in_use = in_use
        self._finished = {pod.uid for pod in finished}

    def next_read(self) -> tuple[float, str] | None:
        """When to read which claim."""
        return min(((claim.read_at, name) for name, claim in self._claims.items()), default=None)

    def record(
        self, name: str, allocations: Iterable[Allocation], now: float, longest_pause: float
    ) -> None:
        """Takes what the claim now has on this node. It is read again when its age has doubled."""
        claim = self._claims.pop(name, None)
        taken = _by_claim(allocations).get(name)
        if claim and taken:
            pause = min(max(now - claim.since, _FIRST_PAUSE_SECONDS), longest_pause)
            self._claims[name] = _Claim(taken, claim.since, now + pause)


def _by_claim(allocations: Iterable[Allocation]) -> dict[str, list[Allocation]]:
    claims: dict[str, list[Allocation]] = {}
    for one in allocations:
        if not one.admin_access:
            claims.setdefault(one.claim, []).append(one)
    return claims
