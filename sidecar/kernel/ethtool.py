"""What ethtool tells of the devices' links, on the host or in pods.

Each call holds the kernel's lock on all links, and may wait for a NIC's firmware. So a link is
asked only for its speed and its counters at each poll. The counters' names, which can be
thousands, are read when their number changes, and otherwise once a minute.
"""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from sidecar.kernel import links, netns, nics
from sidecar.kernel.ethtool_ioctl import CountChanged, DriverInfo, Ethtool
from sidecar.kernel.guarded import Ask, Guard
from sidecar.kernel.links import Link
from sidecar.kernel.locate import Located
from sidecar.settings.model import Settings

log = logging.getLogger(__name__)

# Names can change while their number does not: mlx5 lists only the priorities that have PFC.
NAMES_LAST_SECONDS = 60.0


class LinkDetails(NamedTuple):
    speed: float | None  # bytes a second; None if unknown or the link is down
    driver: str | None
    firmware: str | None
    counters: dict[str, int]


class _Layout(NamedTuple):
    info: DriverInfo
    positions: dict[str, int]  # of the known counters
    read_at: float


class _Still(NamedTuple):
    """The details of a link with no counter, which change only when its carrier does."""

    carrier_changes: int
    is_up: bool
    details: LinkDetails


class EthtoolReader:
    def __init__(self, patience: float = 2.0, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._guard = Guard(patience, clock)
        self._last: dict[str, Located] = {}
        self._layouts: dict[str, _Layout] = {}
        self._still: dict[str, _Still] = {}
        self._may_enter_pods = True
        self._bad_folder: str | None = None

    def poll(self, settings: Settings, found: Mapping[str, Located]) -> dict[str, LinkDetails]:
        """By device. A link that fails, is out of reach or has just moved is left out."""
        exclude = settings.links.exclude
        wanted = {name: at for name, at in found.items() if not _is_excluded(exclude, name, at)}
        self._forget_changed(wanted)
        # On a node with 128 virtual links, asking each at every poll was a third of all our CPU.
        still = {name: self._still[name] for name, at in wanted.items() if self._is_still(name, at)}
        due = {name: at for name, at in wanted.items() if name not in still}
        read = self._guard.run(partial(self._scan, settings.rdma.netns_dir, due))
        self._still = still | {
            name: _Still(due[name].link.carrier_changes, due[name].link.up, details)
            for name, details in read.items()
            if not details.counters
        }
        return {name: one.details for name, one in still.items()} | read

    def _is_still(self, device: str, at: Located) -> bool:
        last = self._still.get(device)
        layout = self._layouts.get(device)
        if last is None or layout is None or self._is_old(layout):
            return False
        return (last.carrier_changes, last.is_up) == (at.link.carrier_changes, at.link.up)

    def _is_old(self, layout: _Layout) -> bool:
        return self._clock() >= layout.read_at + NAMES_LAST_SECONDS

    def _forget_changed(self, wanted: dict[str, Located]) -> None:
        """A link that has moved or come up may be another, or may have failed only while down."""
        same = {
            device
            for device, at in wanted.items()
            if device in self._last and not _starts_anew(self._last[device], at)
        }
        self._layouts = {name: one for name, one in self._layouts.items() if name in same}
        changed = {_subject(device) for device in wanted.keys() - same}
        self._guard.try_again(changed.__contains__)
        self._last = wanted

    def _scan(self, netns_dir: str, wanted: dict[str, Located], ask: Ask) -> dict[str, LinkDetails]:
        by_namespace: dict[int | None, dict[str, Link]] = defaultdict(dict)
        for device, at in wanted.items():
            by_namespace[at.namespace][device] = at.link
        details: dict[str, LinkDetails] = {}

        def read_here(namespace: int | None) -> None:
            for device, link in by_namespace.pop(namespace, {}).items():
                if one := ask(_subject(device), partial(self._read, device, link)):
                    details[device] = one

        read_here(None)
        if by_namespace and self._may_enter_pods:
            self._visit_pods(netns_dir, by_namespace.__contains__, read_here)
        return details

    def _visit_pods(
        self, folder: str, is_wanted: Callable[[int], bool], read_here: Callable[[int], None]
    ) -> None:
        def read(descriptor: int) -> None:
            namespace = links.namespace_id(host, descriptor)
            if namespace is None or not is_wanted(namespace):
                return
            if netns.enter(descriptor):
                read_here(namespace)

        try:
            with links.route_socket() as host:
                netns.visit(folder, read)
        except OSError as error:
            if isinstance(error, PermissionError) and error.filename is None:
                self._may_enter_pods = False
                log.info("no SYS_ADMIN capability: ethtool reads links only while on the host")
            elif folder != self._bad_folder:
                self._bad_folder = folder
                log.info(
                    "ethtool reads links in pods only with SYS_ADMIN and %s: %s", folder, error
                )

    def _read(self, device: str, seen: Link) -> LinkDetails | None:
        link = _read_again(seen)
        if link is None:
            return None
        try:
            with Ethtool(link.key[0]) as ethtool:
                info, counters = self._read_counters(device, ethtool)
                speed = ethtool.speed() if link.up else None
        except OSError:
            if _read_again(seen) is None:
                return None  # it left in the meantime, which is no fault
            raise
        return LinkDetails(speed, info.driver, info.firmware, counters)

    def _read_counters(self, device: str, ethtool: Ethtool) -> tuple[DriverInfo, dict[str, int]]:
        layout = self._layouts.get(device)
        try:
            if layout is None or self._is_old(layout):
                layout = self._read_layout(device, ethtool)
            return layout.info, _counters(ethtool, layout)
        except CountChanged:
            layout = self._read_layout(device, ethtool)
            return layout.info, _counters(ethtool, layout)

    def _read_layout(self, device: str, ethtool: Ethtool) -> _Layout:
        info = ethtool.driver_info()
        names = ethtool.names(info.counters) if info.counters else []
        layout = _Layout(info, nics.positions(names), self._clock())
        self._layouts[device] = layout
        return layout


def _counters(ethtool: Ethtool, layout: _Layout) -> dict[str, int]:
    if not layout.positions:
        return {}
    values = ethtool.values(layout.info.counters)
    return nics.capped({name: values[at] for name, at in layout.positions.items()})


def _read_again(seen: Link) -> Link | None:
    """The link was found some seconds ago. Another may have its place by now."""
    with links.route_socket() as socket:
        now = links.read_link(socket, seen.key[0])
    is_same = now and (now.key, now.parent, now.macs) == (seen.key, seen.parent, seen.macs)
    return now if is_same else None


def _starts_anew(before: Located, now: Located) -> bool:
    has_moved = (before.namespace, before.link.key) != (now.namespace, now.link.key)
    return has_moved or (now.link.up and not before.link.up)


def _is_excluded(pattern: str | None, device: str, at: Located) -> bool:
    names = (device, at.link.key[1])
    return pattern is not None and any(re.fullmatch(pattern, name) for name in names)


def _subject(device: str) -> str:
    return f"ethtool on {device}"
