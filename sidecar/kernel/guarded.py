"""Read from drivers so that a file or a link that fails or hangs costs only itself.

A read in the kernel cannot be cancelled. So the scan runs in a thread of its own; if that
sticks, it is left behind with its read, and the scan starts again without that read.

A failing read can also write to the kernel's log each time. So one that fails or hangs is
left alone for a while, and for twice as long after each further failure.
"""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple, Protocol

from sidecar.errors import UserError

log = logging.getLogger(__name__)

Read = Callable[[str], str | None]

MAX_STUCK = 64
FIRST_WAIT_SECONDS = 10.0
LONGEST_WAIT_SECONDS = 900.0


class Ask(Protocol):
    def __call__[T](self, key: str, read: Callable[[], T | None], /) -> T | None:
        """What `read` gives, or None if it fails or is left alone. The log shows `key`."""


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

    def is_waiting(self, key: str) -> bool:
        last = self._failures.get(key)
        return last is not None and self._clock() < last.at + last.wait

    def failed(self, key: str, why: str) -> None:
        if last := self._failures.get(key):
            seconds = min(2 * last.wait, LONGEST_WAIT_SECONDS)
        else:
            seconds = FIRST_WAIT_SECONDS
            log.warning("%s: %s; it is tried ever more seldom until it answers", key, why)
        self._failures[key] = _Failure(self._clock(), seconds)

    def answered(self, key: str) -> None:
        self._failures.pop(key, None)

    def keep_only(self, keep: Callable[[str], bool]) -> None:
        self._failures = {key: last for key, last in self._failures.items() if keep(key)}


class Guard:
    def __init__(self, patience: float = 2.0, clock: Callable[[], float] = time.monotonic) -> None:
        self._patience = patience
        self._back_off = _BackOff(clock)
        self.stuck: set[str] = set()

    def run[T](self, scan: Callable[[Ask], T]) -> T:
        while len(self.stuck) < MAX_STUCK:
            attempt = _Attempt(self.stuck, self._back_off)
            result: Future[T] = Future()
            threading.Thread(target=attempt.run, args=[scan, result], daemon=True).start()
            while not wait([result], self._patience - attempt.reading_for()).done:
                with attempt.lock:
                    if attempt.key and attempt.reading_for() >= self._patience:
                        self._back_off.failed(attempt.key, "does not answer")
                        self.stuck.add(attempt.key)
                        attempt.left_behind = True
                        break
            else:
                found = result.result()
                # What is no longer asked for has gone with its device.
                self._back_off.keep_only(attempt.asked.__contains__)
                return found
        raise UserError(f"{len(self.stuck)} reads from the kernel do not answer")

    def try_again(self, is_meant: Callable[[str], bool]) -> None:
        """Forget the failures of some keys. A scan may call this between two reads."""
        self._back_off.keep_only(lambda key: not is_meant(key))


class GuardedFiles:
    def __init__(self, patience: float = 2.0, clock: Callable[[], float] = time.monotonic) -> None:
        self._guard = Guard(patience, clock)
        self.stuck = self._guard.stuck

    def run[T](self, scan: Callable[[Read], T]) -> T:
        return self._guard.run(lambda ask: scan(partial(_read_file, ask)))

    def try_again(self, folder: str) -> None:
        self._guard.try_again(lambda path: path.startswith(f"{folder}/"))


def _read_file(ask: Ask, path: str) -> str | None:
    return ask(path, partial(_text_of, path))


def _text_of(path: str) -> str:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 4096).decode(errors="replace").strip()
    finally:
        os.close(fd)


class _Attempt:
    def __init__(self, stuck: set[str], back_off: _BackOff) -> None:
        self._stuck = stuck
        self._back_off = back_off
        self.asked: set[str] = set()
        self.lock = threading.Lock()
        self.key: str | None = None
        self.left_behind = False
        self._began = 0.0

    def reading_for(self) -> float:
        return time.monotonic() - self._began if self.key else 0.0

    def run[T](self, scan: Callable[[Ask], T], result: Future[T]) -> None:
        try:
            result.set_result(scan(self._ask))
        except Exception as error:
            result.set_exception(error)

    def _ask[T](self, key: str, read: Callable[[], T | None]) -> T | None:
        self.asked.add(key)
        if key in self._stuck or self._back_off.is_waiting(key):
            return None
        try:
            answer = self._watch(key, read)
        except FileNotFoundError:
            return None  # no driver was asked, so trying again does no harm
        except OSError as error:
            self._back_off.failed(key, error.strerror or "cannot be read")
            return None
        self._back_off.answered(key)
        return answer

    def _watch[T](self, key: str, read: Callable[[], T]) -> T:
        self._began = time.monotonic()
        self.key = key
        try:
            return read()
        finally:
            with self.lock:
                self.key = None
                if self.left_behind:
                    self._stuck.discard(key)
                    raise _LeftBehind
