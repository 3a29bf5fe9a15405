"""Wake the tailer when a log's folder changes. It is a hint: the tailer also polls."""

import os
import select
import time
from collections.abc import Iterable

from watchdog.observers.inotify_c import (
    CallbackId,
    InotifyConstants,
    InotifyEvent,
    InotifyFD,
    Mask,
    WatchDescriptor,
)

_NAMES = (
    InotifyConstants.IN_CREATE
    | InotifyConstants.IN_DELETE
    | InotifyConstants.IN_MOVED_FROM
    | InotifyConstants.IN_MOVED_TO
    | InotifyConstants.IN_MOVE_SELF
    | InotifyConstants.IN_DELETE_SELF
)
# The kernel folds the writes of this long into one event, so a burst costs few wake-ups.
_GATHER_SECONDS = 0.005


class Waker:
    """Waits on watchdog's inotify layer itself: its Observer passes events through four threads."""

    def __init__(self) -> None:
        self._inotify: InotifyFD | None = None
        self._watches: dict[tuple[str, int], WatchDescriptor] = {}
        self._bell = os.eventfd(0)
        self._poller = select.poll()
        self._poller.register(self._bell, select.POLLIN)
        self._rescan = False
        self._woken_at = 0.0
        self.is_watching = False

    def wake(self) -> None:
        """May be called from any thread."""
        os.eventfd_write(self._bell, 1)

    def wait(self, seconds: float) -> bool:
        """Whether names may have changed. False too when only time has passed."""
        ready = self._poller.poll(0 if self._rescan else seconds * 1000)
        is_called = any(fd == self._bell for fd, _ in ready)
        early = self._woken_at + _GATHER_SECONDS - time.monotonic()
        if ready and not is_called and early > 0:
            time.sleep(early)
        for fd, _ in ready:
            self._woken_at = time.monotonic()
            if fd == self._bell:
                os.eventfd_read(fd)
            elif self._inotify:
                for event in self._inotify.read_events():
                    if not event.is_modify:
                        self._rescan = True
                        self._inotify.handle_event(event)
        rescan = self._rescan
        self._rescan = False
        return rescan

    def watch(self, folders: Iterable[str]) -> None:
        """A folder that was made again has a new inode, and so gets a new watch."""
        wanted = {(path, os.stat(path).st_ino) for path in folders if os.path.isdir(path)}
        self.is_watching = False
        if wanted != self._watches.keys():
            self._change_watches(wanted)
        self.is_watching = bool(wanted)

    def _change_watches(self, wanted: set[tuple[str, int]]) -> None:
        if self._inotify is None:
            self._inotify = InotifyFD()
            self._poller.register(self._inotify._inotify_fd, select.POLLIN)
        for key in self._watches.keys() - wanted:
            self._inotify.remove_callbacks([(self._watches.pop(key), CallbackId(hash(key)))])
        for key in wanted - self._watches.keys():
            mask = Mask(_NAMES | InotifyConstants.IN_MODIFY)
            self._watches[key] = self._inotify.add_callback(
                os.fsencode(key[0]), mask, self, CallbackId(hash(key))
            )
            self._rescan = True

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        # The next folder of this name may even get the same inode.
        self._watches = {key: other for key, other in self._watches.items() if other != wd}

    def on_event(self, event: InotifyEvent) -> None:
        """This and the next two are watchdog's callbacks for what `wait` has already seen."""

    def on_queue_overflow(self) -> None:
        pass

    def on_events_lost(self) -> None:
        pass
