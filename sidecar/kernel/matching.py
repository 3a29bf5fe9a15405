"""Decide which link is which device's, from what was read. No I/O.

A PCI address is good evidence, and so is a name on the host. A MAC address is not: a child link
borrows it, and a pod can set any. So a link that has only the address must also be one that the
device's last link could have become. When two links fit equally well, the device gets neither.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from sidecar.devices.model import Identity
from sidecar.kernel.links import Link

_NO_ADDRESS = "00:00:00:00:00:00"
_IMMOVABLE = ("bond", "bridge", "team")  # one in a pod was made there, with a port's address
_LOST_AFTER = 2  # polls; one can miss a link that is on its way back to the host

Place = tuple[int | None, int]  # a namespace, or None for the host, and a link's index in it


class Sighting(NamedTuple):
    link: Link
    namespace: int | None
    pci_address: str | None
    indexes: frozenset[int]  # of all links that were read in its namespace

    @property
    def place(self) -> Place:
        return self.namespace, self.link.key[0]


class Trace(NamedTuple):
    """What is remembered of a device's link."""

    last: Sighting
    misses: int = 0
    is_claimed_anew: bool = False  # a claim has reported an address since; the link may be new


class Fit(NamedTuple):
    """Evidence that a link is a device's. Fits compare by their fields, the weightiest first."""

    same_pci: bool
    name_holds: bool  # the same name on the host, and no address says otherwise
    stayed: bool
    same_mac: bool
    follows: bool
    permanent_mac: bool
    same_name: bool

    @property
    def is_sure(self) -> bool:
        """Whether no namespace is worth reading for a better one."""
        return self.name_holds or self.stayed or (self.same_pci and self.same_mac)


class Match(NamedTuple):
    fit: Fit
    device: str
    seen: Sighting


def match(
    wanted: Sequence[Identity], traces: Mapping[str, Trace], sightings: Iterable[Sighting]
) -> list[Match]:
    by_clue: dict[str | None, list[Sighting]] = defaultdict(list)
    for seen in sightings:
        for clue in {seen.link.key[1], seen.pci_address, *seen.link.macs} - {None}:
            by_clue[clue].append(seen)
    candidates = []
    for one in wanted:
        trace = traces.get(one.device)
        macs = {*one.macs, *(trace.last.link.macs if trace else ())} - {_NO_ADDRESS}
        clues = {*macs, one.pci_address, one.interface}
        near = {seen.place: seen for clue in clues for seen in by_clue.get(clue, ())}
        fits = {place: fit for place, seen in near.items() if (fit := _fit(one, macs, trace, seen))}
        for place, fit in fits.items():
            if fit.is_sure or _lower_place(near[place]) not in fits:
                candidates.append(Match(fit, one.device, near[place]))
    return _best_without_ties(candidates)


def _fit(one: Identity, macs: set[str], trace: Trace | None, seen: Sighting) -> Fit | None:
    link = seen.link
    on_host = seen.namespace is None
    if one.pci_address and seen.pci_address and one.pci_address != seen.pci_address:
        return None
    same_pci = one.pci_address is not None and one.pci_address == seen.pci_address
    same_name = on_host and link.key[1] == one.interface
    same_mac = not macs.isdisjoint(link.macs)
    follows = trace is not None and _could_be(trace, seen)
    if not (same_pci or same_name):
        if not same_mac:
            return None
        if not follows and not _may_be_new(one, trace, seen):
            return None
    return Fit(
        same_pci=same_pci,
        name_holds=same_name and (same_mac or not one.macs),
        stayed=same_mac and follows and trace is not None and trace.last.place == seen.place,
        same_mac=same_mac,
        follows=follows,
        permanent_mac=not macs.isdisjoint(link.macs[1:]),
        same_name=same_name,
    )


def _could_be(trace: Trace, seen: Sighting) -> bool:
    """Whether the link that was last seen can have become this one."""
    last = trace.last.link
    link = seen.link
    if (last.kind, last.parent) != (link.kind, link.parent):
        return False
    if link.carrier_changes < last.carrier_changes:
        return False  # nothing resets this count
    if trace.misses >= _LOST_AFTER and not link.parent:
        return False
    # A link keeps its index when it moves, unless that is taken. On the host most are taken,
    # and all VLANs of a NIC have its address.
    if link.key[0] == last.key[0]:
        return True
    return seen.namespace is not None and last.key[0] in seen.indexes


def _may_be_new(one: Identity, trace: Trace | None, seen: Sighting) -> bool:
    """Whether the address alone will do, since no history speaks against it."""
    if seen.namespace is None or seen.link.kind in _IMMOVABLE:
        return False
    if one.pci_address and seen.link.kind:
        return False  # a virtual link is no PCI device
    return trace is None or trace.is_claimed_anew


def _lower_place(seen: Sighting) -> Place | None:
    if seen.link.lower is None:
        return None
    namespace, index = seen.link.lower
    return (seen.namespace if namespace is None else namespace), index


def _best_without_ties(candidates: list[Match]) -> list[Match]:
    """A device or a link that is in a tie is used up by it, so no worse fit can have it."""
    devices: set[str] = set()
    places: set[Place] = set()
    matches = []
    candidates.sort(key=lambda one: one.fit, reverse=True)
    for fit, equals in groupby(candidates, key=lambda one: one.fit):
        free = [one for one in equals if one.device not in devices and one.seen.place not in places]
        for_device = Counter(one.device for one in free)
        for_place = Counter(one.seen.place for one in free)
        for one in free:
            # Two devices that both name one link on the host are that link under two names.
            if for_device[one.device] == 1 and (for_place[one.seen.place] == 1 or fit.same_name):
                matches.append(one)
        devices.update(for_device)
        places.update(for_place)
    return matches
