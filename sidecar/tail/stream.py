"""A position in a log, known by the log's content.

Names change at each rotation and inodes are reused, but a renamed, copied or gzipped file
starts with the same bytes, and has the same bytes just before our offset. A stream is that
pair of samples and the offset. Several files can hold one stream at once, as while a file is
being gzipped; whichever is read first moves the offset for all.

Reading takes two steps, so that a checkpoint never runs ahead of what was handed over: `peek`
finds the next piece, and `advance` moves past it.
"""

from enum import Enum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from sidecar.limits import MAX_LINE
from sidecar.tail.files import Readable
from sidecar.tail.items import Item, Lines, LongLine

CHUNK = 1 << 17
HEAD = 1024
_TAIL = 256
_TELLING_HEAD = 48  # shorter than any event, so it may be the end of a line from any file


class Fit(Enum):
    """Whether a file holds a stream. A higher value is a better match."""

    NO = 0
    SHORTER = 1  # a copy, taken before our offset
    YES = 2


class Status(StrEnum):
    NEWEST = "newest"  # the writer may still add to it, so losing it may lose lines
    ROTATED = "rotated"  # the writer has moved on to a later file
    GONE = "gone"  # no file holds it; remembered in case one returns


class Change(Enum):
    IS_LAST = "no later file has content"
    HAS_SUCCESSOR = "a later file has content"
    LET_GO = "we read it to its end, and closed it"
    VANISHED = "no file holds it"


_NEXT_STATUS = {
    Change.IS_LAST: Status.NEWEST,
    Change.HAS_SUCCESSOR: Status.ROTATED,
    Change.LET_GO: Status.GONE,
    Change.VANISHED: Status.GONE,
}
_LOSES_LINES = {(Status.NEWEST, Change.VANISHED)}


class Kind(Enum):
    """What stands at a stream's offset."""

    LINES = "whole lines"
    CUT_BY_NULS = "the start of a line, and then NULs, as a crash leaves"
    TOO_LONG = "the start of a line past the limit"
    FILLER = "NULs, or more of a line past the limit"
    END = "the end of the file, with any unfinished line"


class Piece(NamedTuple):
    kind: Kind
    data: bytes

    def as_item(self, log: str, path: str, start_of_line: bytes = b"") -> Item | None:
        if self.kind is Kind.LINES:
            return Lines(log, path, start_of_line + self.data)
        if self.kind is Kind.CUT_BY_NULS:
            return Lines(log, path, start_of_line + self.data + b"\n")
        if self.kind is Kind.TOO_LONG:
            return LongLine(log, path)
        return None


class Replaced(Exception):
    """The file no longer holds what was read from it."""


class Stream(Struct, eq=False):
    log: str  # the name of the log that it is a part of
    offset: int = 0  # at the start of a line, unless `in_long_line`
    start: int = 0  # where `head` stands: after any leading NULs
    head: bytes = b""
    tail: bytes = b""
    in_long_line: bool = False
    starts_mid_line: bool = False  # its first line began in the file before
    status: Status = Status.NEWEST

    @property
    def is_telling(self) -> bool:
        """Whether enough has been read to tell this stream from others."""
        own = self.head.partition(b"\n")[2] if self.starts_mid_line else self.head
        return len(own) >= _TELLING_HEAD or len(self.head) == HEAD

    def undergo(self, change: Change) -> bool:
        """Returns whether lines may have been lost by it."""
        loses_lines = (self.status, change) in _LOSES_LINES
        self.status = _NEXT_STATUS[change]
        return loses_lines

    def fit(self, file: Readable, first_bytes: bytes) -> Fit:
        head = first_bytes if self.start == 0 else file.read_at(self.start, HEAD)
        if not head.startswith(self.head):
            # A few bytes, or an unfinished first line, look like the start of any log.
            telling = b"\n" in head[_TELLING_HEAD - 1 :]
            return Fit.SHORTER if telling and self.head.startswith(head) else Fit.NO
        tail = file.read_at(self.offset - len(self.tail), len(self.tail))
        if tail == self.tail:
            return Fit.YES
        return Fit.SHORTER if self.tail.startswith(tail) else Fit.NO

    def peek(self, file: Readable) -> Piece:
        data = self._read(file, CHUNK)
        if data.startswith(b"\0"):
            nuls = len(data) - len(data.lstrip(b"\0"))
            return Piece(Kind.FILLER, data[:nuls])
        if self.in_long_line and data:
            line, newline, _ = data.partition(b"\n")
            return Piece(Kind.FILLER, (line + newline).partition(b"\0")[0])
        piece = _first_piece(data)
        if piece.kind is Kind.END and len(data) == CHUNK:
            piece = _first_piece(self._read(file, MAX_LINE + 1))
        return piece

    def advance(self, piece: Piece) -> None:
        data = piece.data
        if not self.head and data.startswith(b"\0"):
            self.start += len(data)
        elif len(self.head) < HEAD:
            self.head += data[: HEAD - len(self.head)]
        self.offset += len(data)
        self.tail = (self.tail + data[-_TAIL:])[-_TAIL:]
        if piece.kind is Kind.TOO_LONG:
            self.in_long_line = True
        elif data.endswith((b"\n", b"\0")):
            self.in_long_line = False

    def _read(self, file: Readable, size: int) -> bytes:
        """Each read overlaps the last, which proves that it is still the same content."""
        overlap = len(self.tail)
        data = file.read_at(self.offset - overlap, overlap + size)
        if not data.startswith(self.tail):
            raise Replaced
        return data[overlap:]


def _first_piece(data: bytes) -> Piece:
    if end := data.rfind(b"\n") + 1:
        return Piece(Kind.LINES, data[:end])
    if (end := data.find(b"\0")) > 0:
        return Piece(Kind.CUT_BY_NULS, data[:end])
    return Piece(Kind.TOO_LONG if len(data) > MAX_LINE else Kind.END, data)
