"""The driver's log: tail, decode, track, and save."""

import glob
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

from sidecar.decode import jsonl
from sidecar.decode.decoder import Decoder
from sidecar.errors import UserError
from sidecar.metrics import catalog, events
from sidecar.metrics.families import Family, single
from sidecar.report.summary import Summary, summarise
from sidecar.settings.live import LiveSettings
from sidecar.sources import checkpoint
from sidecar.sources.base import Source
from sidecar.tail import paths
from sidecar.tail.follow import Follower
from sidecar.tail.scan import Gap
from sidecar.tail.wake import Waker
from sidecar.track.counts import PodNote
from sidecar.track.histogram import Histogram
from sidecar.track.pods import LivePod
from sidecar.track.tracker import Tracker

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
_RELIST_SECONDS = 5.0  # with inotify at work, names are listed only in case it missed something
_SAVE_SECONDS = 30.0


class EventsSource(Source[bool]):
    name = "events"
    replaceable = False

    def __init__(self, settings: LiveSettings) -> None:
        super().__init__(settings)
        current = settings.current
        saved = checkpoint.load(current.state_dir) if current.state_dir else None
        self._missed: list[PodNote] = []
        self._follower = Follower([], jsonl.is_whole, saved.tail if saved else None)
        self._decoder = Decoder(saved.decoder if saved else None)
        self._tracker = Tracker(current, saved.tracker if saved else None, self._missed.append)
        self.pod_ready = saved.pod_ready if saved else Histogram.empty(current.pod_buckets)
        self.pod_ready.rebound(current.pod_buckets)
        self.live_pods: Mapping[str, LivePod] | None = None
        self._waker = Waker()
        # Held only for work in memory, so a scrape that takes it never waits for the disk.
        self._lock = threading.Lock()
        self._turnstile = threading.Lock()
        self._stopping, self._stopped = False, threading.Event()
        self._restored, self._caught_up, self._watched = saved is not None, False, False
        self._lag, self._save_failed, self._save_soon, self._saved_at = 0, False, False, 0.0
        self._saved = 0
        self._quiet_since = (-1, datetime.now(UTC))

    def snapshots(self) -> Iterator[bool]:
        rescan, next_tick, next_listing = True, 0.0, 0.0
        while True:
            self.begin()
            started, now = time.monotonic(), datetime.now(UTC)
            if tick := self._stopping or started >= next_tick:
                next_tick = started + POLL_SECONDS
                rescan |= self._configure() or not self._watched or started >= next_listing
            if rescan:
                next_listing = started + _RELIST_SECONDS
                self._watch()
            for item in self._follower.poll(rescan):
                if isinstance(item, Gap):
                    log.warning("lines may be lost (%s): %s", item.reason, item.where)
                    with self._lock:
                        self._tracker.note_gap(item.reason)
                else:
                    with self._turnstile:
                        pass  # held this briefly, so that a scrape gets it at its first try
                    with self._lock:
                        self._tracker.apply(self._decoder.decode(item.lines, item.log.origin), now)
                if self._stopping or time.monotonic() >= next_tick:  # a long backlog
                    next_tick = time.monotonic() + POLL_SECONDS
                    self._lag = self._follower.lag
                    self._tell()
                    self._save_if_due()
                    yield True
            self._lag = self._follower.lag
            # A restored counter that has not caught up is lower than what was served before.
            self._caught_up |= not (self._follower.files.unreadable and self._restored)
            if tick:
                self._tick(now)
            self._tell()
            if self._follower.files.problem:
                raise UserError(self._follower.files.problem)
            yield True
            rescan = self._waker.wait(max(0.0, next_tick - time.monotonic()))

    def pause(self, seconds: float) -> None:
        self._waker.wait(seconds)

    def _configure(self) -> bool:
        self._tracker.configure(self.settings)
        patterns = [paths.with_restarts(path) for path in self.settings.event_paths]
        changed, self._follower.files.patterns = patterns != self._follower.files.patterns, patterns
        return changed

    def _watch(self) -> None:
        folders = {os.path.dirname(pattern) or "." for pattern in self._follower.files.patterns}
        folders = {found for folder in folders for found in glob.glob(folder)}
        folders |= {
            os.path.dirname(os.path.realpath(h.log.path)) for h in self._follower.files.handles
        }
        try:
            self._waker.watch(folders)
            self._watched = bool(folders)
        except OSError as error:
            self._watched = False
            log.info("no inotify (%s): the log is polled each %g s", error, POLL_SECONDS)

    def _tick(self, now: datetime) -> None:
        """What only the passing of time changes. `now` is from before the log was last read."""
        live, counts = self.live_pods, self._tracker.counts
        # A log may reach us late. Its clock has moved on only by as long as we have seen no event.
        if counts.events != self._quiet_since[0]:
            self._quiet_since = (counts.events, now)
        if counts.last_event and counts.last_event < self._quiet_since[1]:
            now = counts.last_event + (now - self._quiet_since[1])
        with self._lock:
            self._tracker.apply(self._decoder.flush(now), now)
            self._tracker.live_pods = live or {}
            if not self._follower.files.problem:
                self._tracker.sweep(now)
            if live is not None:
                self._tracker.pods.reconcile(now, live)
        if blindness := self._decoder.blindness():
            log.warning("%s", blindness)
        self._save_if_due()

    def _tell(self) -> None:
        for note in self._missed:
            log.warning("pod %s started without its network: %s", note.pod, note.detail)
        self._missed.clear()

    def _save_if_due(self) -> None:
        stopping, folder = self._stopping, self.settings.state_dir
        due = stopping or self._save_soon or time.monotonic() > self._saved_at + _SAVE_SECONDS
        if folder and due:
            self._save(folder)
        if stopping:
            self._stopped.set()

    def _save(self, folder: str) -> None:
        self._save_soon, self._saved_at = False, time.monotonic()
        with self._lock:
            encoded = checkpoint.encode(
                checkpoint.State(
                    self._follower.state, self._decoder.state, self._tracker.state, self.pod_ready
                )
            )
        try:
            if (digest := hash(encoded)) != self._saved:
                checkpoint.save(folder, encoded)
            self._saved, self._save_failed = digest, False
        except OSError as error:
            self._save_failed = True
            log.warning("the checkpoint cannot be saved, so a restart counts afresh: %s", error)

    def stop(self) -> None:
        """Have the tailer save between two chunks, where its state is consistent."""
        self._stopping = True
        self._waker.wake()
        self._stopped.wait(5)

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Hold the tailer between two chunks: two busy threads would share one interpreter."""
        with self._turnstile:
            yield

    def families(self) -> list[Family]:
        found = [single(catalog.LAG, self._lag)]
        if self.settings.state_dir:
            found.append(single(catalog.CHECKPOINT_ERROR, self._save_failed))
        if not self._caught_up:
            return found
        with self._lock:
            found += [*events.totals(self._tracker.counts), *events.decoding(self._decoder)]
            if self.up:
                found += events.present(self._tracker, datetime.now(UTC))
        # What was served should outlive a crash, even one that the log does not survive.
        self._save_soon = True
        return found

    def summary(self) -> Summary:
        with self._lock:
            return summarise(self._tracker, self._decoder, datetime.now(UTC))
