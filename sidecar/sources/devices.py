"""The inventory, kept up to date by the threads that read slices, pods and claims."""

import threading
import time
from collections.abc import Iterable, Iterator

from sidecar.devices.inventory import Inventory
from sidecar.devices.model import Identity
from sidecar.health.ledger import Listing
from sidecar.metrics import devices
from sidecar.metrics.families import Family
from sidecar.settings.live import LiveSettings
from sidecar.sources.api import PodsSource, SlicesSource
from sidecar.sources.events import EventsSource
from sidecar.sources.lingering import LingeringSource

_FIRST_LIST_SECONDS = 12  # for each of two, within the time after which a source counts as hung


class Devices:
    def __init__(self, settings: LiveSettings, events: EventsSource, use_api: bool) -> None:
        self._settings = settings
        self.uses_api = use_api
        self._inventory = Inventory()
        self._remembered: tuple[Identity, ...] = ()
        self._lock = threading.Lock()
        self.slices = SlicesSource(settings, self.refresh)
        self.pods = PodsSource(settings, self.refresh, events)
        self.lingering = LingeringSource(settings, self.refresh)

    @property
    def identities(self) -> tuple[Identity, ...] | None:
        """Of the devices to look for in the kernel. None if there is nothing to go by."""
        listed = self._inventory.identities
        names = {one.device for one in listed or ()}
        others = tuple(one for one in self._remembered if one.device not in names)
        return (*(listed or ()), *others) if others else listed

    def remember(self, identities: Iterable[Identity]) -> None:
        """These are looked for even while no slice or claim names them."""
        self._remembered = tuple(identities)

    def listing(self) -> Listing:
        with self._lock:
            slices = self.slices.snapshot
            pods = self.pods.snapshot
            is_failing = self.uses_api and (slices is None or pods is None)
            return Listing(self._inventory.identities or (), pods, bool(slices), is_failing)

    def wait_for_api(self) -> None:
        if self.uses_api:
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

    def came_back(self, names: set[str], released_before: float) -> None:
        with self._lock:
            self._inventory.came_back(names, released_before)

    def families(self) -> Iterator[Family]:
        if (view := self._inventory.view) is not None:
            yield from devices.devices(view)
