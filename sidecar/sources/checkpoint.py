"""Positions, counters and open pairings, saved together or not at all."""

import logging
import os
import zlib
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from sidecar.decode.decoder import DecoderState
from sidecar.tail.scan import TailState
from sidecar.track.histogram import Histogram
from sidecar.track.tracker import TrackerState

log = logging.getLogger(__name__)

VERSION = 1
FILE = "checkpoint.json"


class State(Struct):
    tail: TailState
    decoder: DecoderState
    tracker: TrackerState
    pod_ready: Histogram


class _Envelope(Struct):
    version: int
    crc32: int
    state: Raw


def encode(state: State) -> bytes:
    return msgspec.json.encode(state)


def save(folder: str, encoded: bytes) -> None:
    path = os.path.join(folder, FILE)
    os.makedirs(folder, exist_ok=True)
    # It quotes the log, which only root may read.
    with open(f"{path}.tmp", "wb", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
        file.write(msgspec.json.encode(_Envelope(VERSION, zlib.crc32(encoded), Raw(encoded))))
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)


def load(folder: str) -> State | None:
    path = os.path.join(folder, FILE)
    try:
        with open(path, "rb") as file:
            envelope = msgspec.json.decode(file.read(), type=_Envelope)
        if envelope.version != VERSION:
            raise ValueError(f"it has version {envelope.version}, and this release reads {VERSION}")
        if zlib.crc32(envelope.state) != envelope.crc32:
            raise ValueError("its checksum is wrong")
        return msgspec.json.decode(envelope.state, type=State)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, msgspec.DecodeError, RecursionError) as error:
        log.error("%s is set aside as .damaged, and counting starts afresh: %s", path, error)
        with suppress(OSError):
            os.replace(path, f"{path}.damaged")
        return None
