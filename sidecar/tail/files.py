"""Read by offset from a plain file, a gzip file or a pipe."""

import gzip
import io
import os
import zlib
from typing import IO, Protocol

_WINDOW = 4096  # how far back a forward-only file can be read without starting over


class Readable(Protocol):
    def read_at(self, offset: int, size: int) -> bytes:
        """Fewer than `size` bytes only at the end of the file."""


class Plain:
    def __init__(self, fd: int) -> None:
        self._fd = fd

    def read_at(self, offset: int, size: int) -> bytes:
        return os.pread(self._fd, size, offset)


class Forward:
    """Keeps the last bytes read, since the reader overlaps each read with the one before."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile) -> None:
        self._file = file
        self._start, self._buffer = 0, b""

    def read_at(self, offset: int, size: int) -> bytes:
        while True:
            drop = min(max(0, offset - _WINDOW - self._start), len(self._buffer))
            self._start, self._buffer = self._start + drop, self._buffer[drop:]
            missing = offset + size - self._start - len(self._buffer)
            if missing <= 0 or not (more := self._read(min(missing, 1 << 20))):
                return self._buffer[offset - self._start :][:size]
            self._buffer += more

    def _read(self, size: int) -> bytes:
        return self._file.read(size)


class Compressed(Forward):
    """A file that is still being written, or is damaged, gives what it holds up to there."""

    def __init__(self, fd: int) -> None:
        self._raw = io.FileIO(fd, closefd=False)
        self.rewind()

    def rewind(self) -> None:
        self._raw.seek(0)
        self._gzip = gzip.GzipFile(fileobj=self._raw)
        self.damage: str | None = None
        super().__init__(self._gzip)

    def read_at(self, offset: int, size: int) -> bytes:
        if offset < self._start:
            self.rewind()
        return super().read_at(offset, size)

    def _read(self, size: int) -> bytes:
        if self.damage:
            return b""
        try:
            return self._gzip.read1(size)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            self.damage = str(error)
            return b""
