"""A position in a log, known by the log's content.

Names change at each rotation and inodes are reused, but a renamed, copied or gzipped file
starts with the same bytes, and has the same bytes just before our offset.
"""

from enum import Enum

from msgspec import Struct

from sidecar.tail.files import Readable

MAX_LINE = 1 << 20
CHUNK = 1 << 16
HEAD, _TAIL = 1024, 256
_TELLING_HEAD = 48  # shorter than any event, so it may be the end of a line from any file


class Fit(Enum):
    NO = 0
    SHORTER = 1  # a copy, taken before our offset
    YES = 2


class Replaced(Exception):
    """The file no longer holds what was read from it."""


class Stream(Struct, eq=False):
    family: str
    offset: int = 0  # always at the start of a line, except while `skipping`
    start: int = 0  # where `head` stands: after any leading NULs
    head: bytes = b""
    tail: bytes = b""
    skipping: bool = False  # inside a line that is too long
    expects_more: bool = True  # whether losing the file may lose events
    gone: bool = False

    @property
    def is_telling(self) -> bool:
        return len(self.head) >= _TELLING_HEAD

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

    def peek(self, file: Readable) -> tuple[bytes | None, bytes]:
        """The next whole lines, and the bytes that `advance` must pass over for them.

        The lines are None for one that is too long, and empty for NULs or the rest of such a
        line. With no bytes to pass over, the lines are the file's unfinished end.
        """
        size = CHUNK
        while True:
            data = file.read_at(self.offset - len(self.tail), len(self.tail) + size)
            if not data.startswith(self.tail):
                raise Replaced
            data = data[len(self.tail) :]
            if data.startswith(b"\0"):
                return b"", data[: len(data) - len(data.lstrip(b"\0"))]
            if self.skipping:
                return b"", data[: data.find(b"\n") + 1 or None].partition(b"\0")[0]
            if end := data.rfind(b"\n") + 1:
                data = data[:end]
                return data, data
            if (end := data.find(b"\0")) > 0:
                return data[:end] + b"\n", data[:end]
            if len(data) < size:
                return data, b""
            if size > MAX_LINE:
                return None, data
            size = MAX_LINE + 1

    def advance(self, passed: bytes, too_long: bool = False) -> None:
        if not self.head and passed.startswith(b"\0"):
            self.start += len(passed)
        elif len(self.head) < HEAD:
            self.head += passed[: HEAD - len(self.head)]
        self.offset += len(passed)
        self.tail = (self.tail + passed[-_TAIL:])[-_TAIL:]
        self.skipping = too_long or (self.skipping and passed[-1] not in b"\n\0")
