"""Write dranet-sidecar's event log, version 1. Copy this file into your driver.

A hook only puts its events on a queue. If the disk is full or slow, events are dropped and
the hook goes on.
"""

import itertools
import json
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

_QUEUE_SIZE = 8192
_KEPT_FILES = 3
_MAX_ERROR_LENGTH = 2048

Fields = dict[str, object]


class Call:
    """Set `status` to "noop" if the pod has none of this driver's devices."""

    def __init__(self, log: "EventLog", names: Fields) -> None:
        self._log, self._names = log, names
        self.status = "success"

    @contextmanager
    def claim(self, uid: str, name: str, **pod: str) -> Iterator[list[str]]:
        """Time one claim. Add its devices to the list; an exception fails it, and the call."""
        devices: list[str] = []
        fields = {**self._names, **pod, "claim_uid": uid, "claim": name, "devices": devices}
        with self.timed("claim_result", fields):
            yield devices

    @contextmanager
    def timed(self, event: str, fields: Fields) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
            fields["status"] = self.status if event == "hook_end" else "success"
        except BaseException as error:
            self.status = fields["status"] = "failed"
            fields["error"] = (str(error) or type(error).__name__)[:_MAX_ERROR_LENGTH]
            raise
        finally:
            fields["duration_seconds"] = round(time.monotonic() - began, 9)
            self._log.put(event, fields)


class EventLog:
    """Safe for use by many threads. Making one records that the driver started."""

    def __init__(self, path: str, max_bytes: int = 10 << 20) -> None:
        self._path, self._max_bytes = path, max_bytes
        self._queue: queue.SimpleQueue[tuple[float, str, Fields] | threading.Event]
        self._queue = queue.SimpleQueue()
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self.dropped = 0
        self.put("driver_start", {})
        threading.Thread(target=self._write, name="dra-events", daemon=True).start()

    @contextmanager
    def hook(self, hook: str, **pod: str) -> Iterator[Call]:
        """Time one call. `pod` may have `pod_uid`, `pod` and `runtime_handler`."""
        names: Fields = {"id": str(next(self._ids)), "hook": hook}
        self.put("hook_start", {**names, **pod})
        call = Call(self, names)
        with call.timed("hook_end", dict(names)):
            yield call

    def runtime_disconnected(self) -> None:
        """Record that the runtime dropped the driver's NRI connection."""
        self.put("runtime_disconnect", {})

    def put(self, event: str, fields: Fields) -> None:
        if self._queue.qsize() < _QUEUE_SIZE:
            self._queue.put((time.time(), event, fields))
        else:
            self._drop()

    def flush(self, timeout: float = 1.0) -> None:
        """Wait until the queue is written, or until the timeout. Call it before exiting."""
        self._queue.put(flushed := threading.Event())
        flushed.wait(timeout)

    def _drop(self) -> None:
        with self._lock:
            self.dropped += 1

    def _write(self) -> None:
        fd, size = None, 0
        while True:
            item = self._queue.get()
            if isinstance(item, threading.Event):
                item.set()
                continue
            stamp = datetime.fromtimestamp(item[0], UTC).isoformat()
            event = {"time": stamp, "event": item[1], **item[2]}
            line = json.dumps(event, ensure_ascii=False, separators=(",", ":"), default=str)
            data = line.encode(errors="replace") + b"\n"
            whole = False
            with suppress(OSError):
                if fd is None:
                    fd = self._open()
                    # The file may end in half a line, from a crash or a full disk.
                    if size := os.fstat(fd).st_size:
                        data = b"\n" + data
                whole = os.write(fd, data) == len(data)
                size += len(data)
            if not whole:
                self._drop()
            if fd is not None and (not whole or size >= self._max_bytes):
                with suppress(OSError):
                    os.close(fd)
                fd = None

    def _open(self) -> int:
        path = self._path
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        if os.path.exists(path) and os.path.getsize(path) >= self._max_bytes:
            for n in range(_KEPT_FILES, 0, -1):
                with suppress(FileNotFoundError):
                    os.replace(f"{path}.{n - 1}" if n > 1 else path, f"{path}.{n}")
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
