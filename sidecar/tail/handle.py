"""One open log file."""

import os

from sidecar.tail.files import Compressed, Plain
from sidecar.tail.paths import LogPath
from sidecar.tail.stream import Stream


class Handle:
    def __init__(self, log: LogPath, now: float) -> None:
        self.log = log
        self._fd = os.open(log.path, os.O_RDONLY | os.O_NONBLOCK)
        stat = os.fstat(self._fd)
        self.inode = (stat.st_dev, stat.st_ino)
        self.file = Compressed(self._fd) if log.compressed else Plain(self._fd)
        self.stream: Stream | None = None
        self.behind = False  # a copy that ends before the stream's offset
        self.listed = True
        self.unread = True
        self._rest = (0, b"")
        self._end = b""
        self.size, self.changed_at, self._modified = stat.st_size, now, stat.st_mtime_ns
        self.damage_told = False

    def refresh(self, now: float) -> bool:
        """Whether the file changed since the last look."""
        stat = os.fstat(self._fd)
        if (stat.st_size, stat.st_mtime_ns) == (self.size, self._modified):
            return False
        self.size, self.changed_at, self._modified = stat.st_size, now, stat.st_mtime_ns
        self.unread = True
        self.release()
        return True

    def release(self) -> None:
        if isinstance(self.file, Compressed):
            self.file.release()

    @property
    def rest(self) -> bytes:
        """The unfinished last line, unless the stream has moved past it through another copy."""
        offset, text = self._rest
        return text if self.stream is None or self.stream.offset == offset else b""

    @rest.setter
    def rest(self, text: bytes) -> None:
        self._rest = (self.stream.offset if self.stream else 0, text)

    def mark(self) -> None:
        """Remember the file as it was listed: it has no stream yet to know it by."""
        self._end = self._read_end()

    def is_as_marked(self) -> bool:
        return self._end == self._read_end()

    def is_gzipped_as(self, other: "Handle") -> bool:
        if self.log.compressed or not other.log.compressed or not self.size:
            return False
        same = other.file.read_at(0, 256) == self.file.read_at(0, 256) and (
            other.file.read_at(max(0, self.size - 256), 257) == self._read_end()
        )
        other.release()
        return same

    def _read_end(self) -> bytes:
        return os.pread(self._fd, min(self.size, 256), max(0, self.size - 256))

    @property
    def lag(self) -> int:
        """Bytes on disk that are still to be read."""
        if not self.unread or self.behind:
            return 0
        if isinstance(self.file, Compressed):
            return max(0, self.size - os.lseek(self._fd, 0, os.SEEK_CUR))
        return max(0, self.size - (self.stream.offset if self.stream else 0))

    @property
    def damage(self) -> str | None:
        return self.file.damage if isinstance(self.file, Compressed) else None

    def close(self) -> None:
        self.release()
        os.close(self._fd)
