"""Find each DRA device's link, on the host or in a pod, whatever it is called there."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sidecar.devices.model import Identity
from sidecar.kernel import links
from sidecar.kernel.links import Link, LinkKey
from sidecar.kernel.netlink import Netlink

log = logging.getLogger(__name__)

MAX_UNPUBLISHED = 512
_FULL_READ_EVERY = 12  # polls; an interface that we pass over may have changed its address


class Located(NamedTuple):
    link: Link
    namespace: int | None  # None: the host


class Placement(NamedTuple):
    found: dict[str, Located]
    away: frozenset[str]  # devices that have an interface, which is not on the host


class Locator:
    def __init__(self) -> None:
        self._last: dict[str, Located] = {}
        self._others: set[LinkKey] = set()
        self._wanted: Sequence[Identity] | None = None
        self._polls = 0
        self.may_enter_pods = True

    def poll(self, identities: Sequence[Identity] | None, include: str | None) -> Placement:
        """With no identities, each interface is a device named after it."""
        self._polls += 1
        if identities != self._wanted or identities is None or self._polls % _FULL_READ_EVERY == 0:
            self._others = set()
        if (identities is None) != (self._wanted is None):
            self._last = {}
        self._wanted = identities
        with links.route_socket() as socket:
            host = links.read_links(socket, skip=self._others)
            wanted = self._by_name(host, include) if identities is None else identities
            found = self._match(wanted, host, None)
            self._others |= {link.key for link in host} - {at.link.key for at in found.values()}
            rest = [one for one in wanted if one.device not in found]
            away = frozenset(
                one.device for one in rest if one.interface or one.device in self._last
            )
            if self.may_enter_pods:
                found |= self._search_pods(socket, rest)
        names = set() if identities is None else {one.device for one in identities}
        self._last = {name: at for name, at in self._last.items() if name in names} | found
        return Placement(found, away)

    def _by_name(self, host: list[Link], include: str | None) -> list[Identity]:
        names = {
            link.key[1]
            for link in host
            if (re.fullmatch(include, link.key[1]) if include else not link.plumbing)
        }
        kept = [name for name in self._last if not include or re.fullmatch(include, name)]
        chosen = [*kept, *sorted(names.difference(kept))][:MAX_UNPUBLISHED]
        return [Identity(name, name) for name in chosen]

    def _search_pods(self, socket: Netlink, wanted: list[Identity]) -> dict[str, Located]:
        wanted = [one for one in wanted if one.macs or one.pci_address or one.device in self._last]
        found: dict[str, Located] = {}
        if not wanted:
            return found
        likely = {self._last[one.device].namespace for one in wanted if one.device in self._last}
        try:
            for namespace in sorted(links.namespaces(socket), key=lambda n: (n not in likely, -n)):
                found |= self._match(wanted, links.read_links(socket, namespace), namespace)
                if not (wanted := [one for one in wanted if one.device not in found]):
                    break
        except PermissionError:
            self.may_enter_pods = False
            log.info("no NET_ADMIN capability: links are reported only while on the host")
        return found

    def _match(
        self, wanted: Sequence[Identity], candidates: list[Link], namespace: int | None
    ) -> dict[str, Located]:
        by_clue: dict[str, list[Link]] = defaultdict(list)
        for link in candidates:
            for clue in {link.key[1], link.parent, *link.macs}:
                by_clue[clue].append(link)
        scored = []
        for one in wanted:
            last = self._last[one.device].link if one.device in self._last else None
            macs = {*one.macs, *(last.macs if last else ())} - {"00:00:00:00:00:00"}
            clues = {*macs, one.pci_address, one.interface}
            for link in {link for clue in clues if clue for link in by_clue.get(clue, ())}:
                if score := _score(one, macs, last, link, namespace is None):
                    scored.append((score, one.device, link))
        found: dict[str, Located] = {}
        taken: set[LinkKey] = set()
        for _, device, link in sorted(scored, reverse=True):
            if device not in found and link.key not in taken:
                found[device] = Located(link, namespace)
                taken.add(link.key)
        return found


def _score(one: Identity, macs: set[str], last: Link | None, link: Link, on_host: bool) -> int:
    same_pci = link.parent == one.pci_address
    same_mac = not macs.isdisjoint(link.macs)
    same_name = on_host and link.key[1] == one.interface
    # A link keeps its index when it moves, unless the index is taken there.
    same_index = last is not None and last.key[0] == link.key[0]
    if one.pci_address and ":" in link.parent and not same_pci:
        return 0
    # On the host, a VLAN or bond shares its address with another link.
    if not (same_pci or same_name or (same_mac and (same_index or not on_host))):
        return 0
    return 8 * same_pci + 4 * same_name + 2 * same_mac + same_index
