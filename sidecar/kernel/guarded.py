"""Read sysfs so that a file that fails or hangs costs only itself.

A read in the kernel cannot be cancelled. So the scan runs in a thread of its own; if that
sticks, it is left behind with its file, and the scan starts again without that file.

A failing read can also write to the kernel's log each time. So a file that fails or hangs is
left alone for a while, and for twice as long after each further failure.
"""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import NamedTuple, TypeVar

from sidecar.errors import UserError

log = logging.getLogger(__name__)

T = TypeVar("T")
Read = Callable[[str], str | None]

MAX_STUCK = 64
FIRST_WAIT_SECONDS = 10.0
LONGEST_WAIT_SECONDS = 900.0


class _LeftBehind(Exception):
    pass


class _Failure(NamedTuple):
    at: float
    wait: float


class _BackOff:
    """Used by one thread at a time: the scan's, or the caller's once the scan is over or stuck."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._failures: dict[str, _Failure] = {}

    def is_waiting(self, path: str) -> bool:
        last = self._failures.get(path)
        return last is not None and self._clock() < last.at + last.wait

    def failed(self, path: str, why: str) -> None:
        if last := self._failures.get(path):
            seconds = min(2 * last.wait, LONGEST_WAIT_SECONDS)
        else:
            seconds = FIRST_WAIT_SECONDS
            log.warning("%s: %s; it is tried ever more seldom until it answers", path, why)
        self._failures[path] = _Failure(self._clock(), seconds)

    def answered(self, path: str) -> None:
        self._failures.pop(path, None)

    def keep_only(self, keep: Callable[[str], bool]) -> None:
        self._failures = {path: last for path, last in self._failures.items() if keep(path)}


class GuardedFiles:
    def __init__(self, patience: float = 2.0, clock: Callable[[], float] = time.monotonic) -> None:
        self._patience = patience
        self._back_off = _BackOff(clock)
        self.stuck: set[str] = set()

    def run(self, scan: Callable[[Read], T]) -> T:
        while len(self.stuck) < MAX_STUCK:
            attempt = _Attempt(self.stuck, self._back_off)
            result: Future[T] = Future()
            threading.Thread(target=attempt.run, args=[scan, result], daemon=True).start()
            seen = None
            while not wait([result], self._patience).done:
                with attempt.lock:
                    if attempt.path and attempt.path == seen:
                        self._back_off.failed(attempt.path, "does not answer")
                        self.stuck.add(attempt.path)
                        attempt.left_behind = True
                        break
                    seen = attempt.path
            else:
                found = result.result()
                # A file that is no longer asked for has gone with its device.
                self._back_off.keep_only(attempt.asked.__contains__)
                return found
        raise UserError(f"{len(self.stuck)} sysfs files do not answer")

    def try_again(self, folder: str) -> None:
        """Forget the failures of a folder's files. A scan may call this between two reads."""
        self._back_off.keep_only(lambda path: not path.startswith(f"{folder}/"))


class _Attempt:
    def __init__(self, stuck: set[str], back_off: _BackOff) -> None:
        self._stuck = stuck
        self._back_off = back_off
        self.asked: set[str] = set()
        self.lock = threading.Lock()
        self.path: str | None = None
        self.left_behind = False

    def run(self, scan: Callable[[Read], T], result: Future[T]) -> None:
        try:
            result.set_result(scan(self._read))
        except Exception as error:
            result.set_exception(error)

    def _read(self, path: str) -> str | None:
        self.asked.add(path)
        if path in self._stuck or self._back_off.is_waiting(path):
            return None
        try:
            text = self._read_watched(path)
        except FileNotFoundError:
            return None  # no driver was asked, so trying again does no harm
        except OSError as error:
            self._back_off.failed(path, error.strerror or "cannot be read")
            return None
        self._back_off.answered(path)
        return text

    def _read_watched(self, path: str) -> str:
        self.path = path
        try:
            fd = os.open(path, os.O_RDONLY)
            try:
                return os.read(fd, 4096).decode(errors="replace").strip()
            finally:
                os.close(fd)
        finally:
            with self.lock:
                self.path = None
                if self.left_behind:
                    self._stuck.discard(path)
                    raise _LeftBehind
