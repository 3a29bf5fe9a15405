"""Read sysfs so that a file that fails or hangs costs only itself.

A read in the kernel cannot be cancelled. So the scan runs in a thread of its own; if that
sticks, it is left behind with its file, and the scan starts again without that file.
"""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from sidecar.errors import UserError

log = logging.getLogger(__name__)

T = TypeVar("T")
Read = Callable[[str], str | None]

MAX_STUCK = 64


class _LeftBehind(Exception):
    pass


class GuardedFiles:
    def __init__(self, patience: float = 2.0) -> None:
        self._patience = patience
        self.stuck: set[str] = set()

    def run(self, scan: Callable[[Read], T]) -> T:
        while len(self.stuck) < MAX_STUCK:
            attempt = _Attempt(self.stuck)
            result: Future[T] = Future()
            threading.Thread(target=attempt.run, args=[scan, result], daemon=True).start()
            seen = None
            while not wait([result], self._patience).done:
                with attempt.lock:
                    if attempt.path and attempt.path == seen:
                        log.warning("%s does not answer, and is skipped until it does", seen)
                        self.stuck.add(attempt.path)
                        attempt.left_behind = True
                        break
                    seen = attempt.path
            else:
                return result.result()
        raise UserError(f"{len(self.stuck)} sysfs files do not answer")


class _Attempt:
    def __init__(self, stuck: set[str]) -> None:
        self._stuck = stuck
        self.lock = threading.Lock()
        self.path: str | None = None
        self.left_behind = False

    def run(self, scan: Callable[[Read], T], result: Future[T]) -> None:
        try:
            result.set_result(scan(self._read))
        except Exception as error:
            result.set_exception(error)

    def _read(self, path: str) -> str | None:
        if path in self._stuck:
            return None
        self.path = path
        try:
            fd = os.open(path, os.O_RDONLY)
            try:
                return os.read(fd, 4096).decode(errors="replace").strip()
            finally:
                os.close(fd)
        except OSError:
            return None
        finally:
            with self.lock:
                self.path = None
                if self.left_behind:
                    self._stuck.discard(path)
                    raise _LeftBehind
