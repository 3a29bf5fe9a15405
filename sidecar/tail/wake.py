"""Wake the tailer when a log's folder changes. It is a hint: the tailer also polls."""

import os
import threading
import time
from collections.abc import Iterable
from queue import Empty, SimpleQueue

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
    """Uses watchdog's inotify layer: its Observer passes each event through four threads."""

    def __init__(self) -> None:
        self._hints: SimpleQueue[bool] = SimpleQueue()
        self._inotify: InotifyFD | None = None
        self._watches: dict[tuple[str, int], WatchDescriptor] = {}

    def wake(self, rescan: bool = False) -> None:
        self._hints.put(rescan)

    def wait(self, seconds: float) -> bool:
        """Whether names may have changed. False too when only time has passed."""
        try:
            rescan = self._hints.get(timeout=seconds)
        except Empty:
            return False
        while not self._hints.empty():
            rescan |= self._hints.get()
        return rescan

    def watch(self, folders: Iterable[str]) -> None:
        """A folder that was made again has a new inode, and so gets a new watch."""
        wanted = {(path, os.stat(path).st_ino) for path in folders if os.path.isdir(path)}
        if wanted == self._watches.keys():
            return
        if self._inotify is None:
            self._inotify = InotifyFD()
            threading.Thread(target=self._listen, args=[self._inotify], daemon=True).start()
        for key in self._watches.keys() - wanted:
            self._inotify.remove_callbacks([(self._watches.pop(key), CallbackId(hash(key)))])
        for key in wanted - self._watches.keys():
            mask = Mask(_NAMES | InotifyConstants.IN_MODIFY)
            self._watches[key] = self._inotify.add_callback(
                os.fsencode(key[0]), mask, self, CallbackId(hash(key))
            )
            self.wake(rescan=True)

    def _listen(self, inotify: InotifyFD) -> None:
        while True:
            for event in inotify.read_events():
                inotify.handle_event(event)
            time.sleep(_GATHER_SECONDS)

    def on_event(self, event: InotifyEvent) -> None:
        self.wake(rescan=not event.is_modify)

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        # The next folder of this name may even get the same inode.
        self._watches = {key: other for key, other in self._watches.items() if other != wd}
        self.wake(rescan=True)

    def on_queue_overflow(self) -> None:
        self.wake(rescan=True)

    def on_events_lost(self) -> None:
        """Already handled as the overflow."""
