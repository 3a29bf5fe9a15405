"""How many pods of one shape the free devices can take.

The scheduler gives each pod the first devices that will do, in an order that depends on its
version. It does not look for the best packing. So a figure is given only if every order leads to
it, and is None otherwise. There is no search here: the work grows in step with the devices, and a
few figures that a search could prove are None too.

The scheduler can also miss devices that would do, since it does not undo all of a failed try. A
device that it rejects for a taint or a `match` keeps its counters for the rest of that pod's
search, and a list stays narrowed by a device that was put back. There is no figure where either
can happen.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from sidecar.devices.counters import Counters
from sidecar.devices.model import Device, Value, members, qualified
from sidecar.settings.model import Profile

# Each with its type: in Python, True equals 1, and to the scheduler it does not.
_Values = frozenset[tuple[type, Value]]


def pods_that_fit(
    profile: Profile, offered: Iterable[Device], driver: str, counters: Counters
) -> int | None:
    """`offered` are the devices that the scheduler would consider, tainted or not."""
    selected = list(offered)
    for name, value in profile.attributes.items():
        name = qualified(name, driver)
        selected = [one for one in selected if _has(one.attributes.get(name), value)]
    if any(one.pool in counters.unsure_pools for one in selected):
        return None
    match = profile.match and qualified(profile.match, driver)
    usable = []
    may_lose_counters = False
    for one in selected:
        if not counters.allow(one) and not one.is_shareable:  # which pays its counters only once
            continue
        if one.tainted or (match and not members(one.attributes.get(match))):
            may_lose_counters |= bool(one.consumes)
        else:
            usable.append(one)
    if any(one.is_shareable for one in usable):
        return None  # how many pods share one depends on the capacity that each asks for

    values = [_typed(one.attributes[match]) for one in usable] if match else []
    if profile.count > 1 and values and not frozenset.intersection(*values):
        pods = _in_groups(values, profile.count)
        may_lose_counters |= any(one.consumes for one in usable)
    else:
        together = available(usable, counters)
        pods = None if together is None else together // profile.count
    return None if pods and may_lose_counters else pods


def available(free: Sequence[Device], counters: Counters) -> int | None:
    """How many of these devices can be allocated together."""
    if any(one.pool in counters.unsure_pools for one in free):
        return None
    if not counters.needs:
        return len(free)
    needs = _contested([counters.needed_by(one) for one in free if counters.allow(one)], counters)
    total = len(needs)
    for rivals in _connected(needs):
        need = needs[rivals[0]]
        if any(needs[other] != need for other in rivals):
            return None
        total -= len(rivals) - min(counters.left[at] // amount for at, amount in need.items())
    return total


def _contested(needs: list[dict[int, int]], counters: Counters) -> list[dict[int, int]]:
    """The same needs, without the counters of which there is enough for all."""
    demand: Counter[int] = Counter()
    for need in needs:
        for at, amount in need.items():
            demand[at] += amount
    short = {at for at, amount in demand.items() if amount > counters.left[at]}
    return [{at: need[at] for at in short.intersection(need) if need[at]} for need in needs]


def _in_groups(values: Sequence[_Values], count: int) -> int | None:
    """How many times `count` devices with a value in common can be had. `count` is at least 2."""
    pods = 0
    for group in _connected(values):
        holders = Counter(value for device in group for value in values[device])
        most = max(holders.values())
        if most < count:
            continue
        # With a value common to all, any of them will do. Without one, only a first pair is sure.
        is_one_pair = count == 2 and len(group) < 4
        if most < len(group) and not is_one_pair:
            return None
        pods += len(group) // count
    return pods


def _connected(ties: Sequence[Collection[object]]) -> Iterator[list[int]]:
    """The indexes, split into the sets that common ties join. One with no tie is in none."""
    tied: dict[object, list[int]] = {}
    for index, own in enumerate(ties):
        for tie in own:
            tied.setdefault(tie, []).append(index)
    seen: set[int] = set()
    for start, own in enumerate(ties):
        if start in seen or not own:
            continue
        found = [start]
        seen.add(start)
        for index in found:  # which grows as we go
            for tie in ties[index]:
                if tie in tied:
                    new = [other for other in tied.pop(tie) if other not in seen]
                    seen.update(new)
                    found += new
        yield found


def _typed(value: Value) -> _Values:
    return frozenset((type(one), one) for one in members(value))


def _has(have: Value | None, want: Value) -> bool:
    return any(type(one) is type(want) and one == want for one in members(have))
