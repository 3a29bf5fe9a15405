"""The inventory, kept up to date by the threads that read slices, pods and claims."""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import cache, partial

from sidecar.devices.alignment import Alignment, alignments
from sidecar.devices.inventory import Inventory, newest
from sidecar.devices.model import Identity, NodePod
from sidecar.kernel import pci
from sidecar.metrics import catalog, devices
from sidecar.metrics.families import Family, single
from sidecar.settings.live import LiveSettings
from sidecar.sources.api import PodsSource, SlicesSource
from sidecar.sources.events import EventsSource
from sidecar.sources.lingering import LingeringSource

_FIRST_LIST_SECONDS = 12  # for each of two, within the time after which a source counts as hung


class Devices:
    def __init__(self, settings: LiveSettings, events: EventsSource, use_api: bool) -> None:
        self._settings = settings
        self._use_api = use_api
        self._inventory = Inventory()
        self._alignments: Sequence[Alignment] = ()
        self._lock = threading.Lock()
        self.slices = SlicesSource(settings, self.refresh)
        self.pods = PodsSource(settings, self.refresh, events)
        self.lingering = LingeringSource(settings, self.refresh)

    @property
    def identities(self) -> tuple[Identity, ...] | None:
        return self._inventory.identities

    def wait_for_api(self) -> None:
        if self._use_api:
            self.slices.tried.wait(_FIRST_LIST_SECONDS)
            self.pods.tried.wait(_FIRST_LIST_SECONDS)

    def refresh(self) -> None:
        with self._lock:
            settings = self._settings.current
            pods = self.pods.snapshot
            lingering = None if pods is None else self.lingering.beside(pods)
            self._inventory.update(
                self.slices.snapshot, pods, settings, time.monotonic(), lingering
            )
            self._alignments = self._align(pods or ())

    def _align(self, pods: Sequence[NodePod]) -> list[Alignment]:
        """Done with each change, so that a scrape reads no sysfs."""
        settings = self._settings.current
        gpus = {
            (one.driver, one.pool, device.name): device
            for one in newest(self.slices.gpu_slices)
            for device in one.devices
        }
        topology = cache(partial(pci.topology, settings.sysfs))
        return list(alignments(pods, self._inventory.known, gpus, settings, topology))

    def came_back(self, names: set[str], released_before: float) -> None:
        with self._lock:
            self._inventory.came_back(names, released_before)

    def families(self, away: frozenset[str] | None) -> Iterator[Family]:
        """`away` are the devices that the kernel does not have on the host, if that is known."""
        if (view := self._inventory.view) is None:
            return
        yield from devices.devices(view)
        yield devices.misaligned(self._alignments)
        if view.usage and away is not None:
            due, now = view.usage.expected_from, time.monotonic()
            yield single(catalog.MISSING, sum(due[name] <= now for name in away if name in due))
