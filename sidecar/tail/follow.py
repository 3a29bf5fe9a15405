"""Follow log files through rotation and restarts, and hand over each line once."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sidecar.tail import paths
from sidecar.tail.handle import Handle
from sidecar.tail.scan import Gap, OpenFiles, TailState
from sidecar.tail.stream import MAX_LINE, Replaced, Stream

# How long a writer may pause in a file that was renamed or deleted before we call it finished.
LINGER_SECONDS = 30.0
MAX_DELETED = 8  # held open at once: each keeps its disk space from the driver
_READ_TRIES = 5


class Chunk(NamedTuple):
    lines: bytes | None  # None for one line that was too long
    log: paths.LogPath
    raw: bytes  # as they stand in this file

    @property
    def line_count(self) -> int:
        return 1 if self.lines is None else self.raw.count(b"\n")


class Follower:
    def __init__(
        self,
        patterns: Sequence[str],
        is_whole: Callable[[bytes], bool],
        state: TailState | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.state = state or TailState()
        self.files = OpenFiles(patterns, self.state)
        self._is_whole, self._clock = is_whole, clock

    @property
    def lag(self) -> int:
        return sum(handle.lag for handle in self.files.handles)

    def poll(self, rescan: bool = True, final: bool = False) -> Iterator[Chunk | Gap]:
        """What is new, oldest first. `state` is consistent with all that was yielded so far.

        Without `rescan`, names are looked up again only if a file's content calls for it.
        With `final`, nothing more will be written, so a last line needs no newline.
        """
        now = self._clock()
        for handle in self.files.handles:
            if handle.refresh(now) and (handle.stream is None or handle.behind):
                rescan = True
        for _ in range(_READ_TRIES):
            if rescan:
                yield from self.files.rescan(now)
            try:
                yield from self._read_all(now, final)
                return
            except Replaced:
                rescan = True

    def close(self) -> None:
        self.files.close()

    def _read_all(self, now: float, final: bool) -> Iterator[Chunk | Gap]:
        handles = list(self.files.handles)
        torn: dict[str, list[Handle]] = {}  # by family: files since the last whole line
        for handle in handles:
            before = torn.setdefault(handle.log.family, [])
            if handle.unread:
                yield from self._read(handle, before)
                handle.release()
            if handle.stream and not handle.behind:
                before.clear()
            if handle.rest:
                before.append(handle)
        newest = {handle.log.family: handle for handle in handles}
        surplus = sum(not handle.listed for handle in handles) - MAX_DELETED
        for handle in handles:
            last = newest[handle.log.family]
            if stream := handle.stream:
                stream.expects_more = stream is last.stream or (
                    stream.expects_more and last.stream is None
                )
            idle = now - handle.changed_at > LINGER_SECONDS
            if not handle.listed and surplus > 0:
                idle, surplus = True, surplus - 1
            if final or (idle and not (handle is last and handle.listed)):
                yield from self._finish(handle)

    def _read(self, handle: Handle, torn: list[Handle]) -> Iterator[Chunk]:
        if handle.stream is None:
            if not handle.size:
                handle.unread, handle.rest = False, b""
                return
            if not handle.is_as_marked():
                raise Replaced  # copied and truncated while we read the files before it
            self.files.identify(handle)  # an older copy may have been read since the listing
        stream = handle.stream or Stream(handle.log.family)
        while not handle.behind:
            lines, passed = stream.peek(handle.file)
            if not passed:
                handle.rest = lines or b""
                break
            if lines and torn and not stream.head:
                lines = self._mend(torn, lines)
            handle.rest = b""
            self._advance(handle, stream, passed, too_long=lines is None)
            if lines != b"":
                yield Chunk(lines, handle.log, passed)
            # Stop at the size we saw, so that a busy writer cannot keep us from the other files.
            if stream.offset >= handle.size and not handle.log.compressed:
                break
        handle.unread = False

    def _advance(
        self, handle: Handle, stream: Stream, passed: bytes, too_long: bool = False
    ) -> None:
        stream.advance(passed, too_long)
        if handle.stream is None and stream.head:
            handle.stream = stream
            self.state.streams.append(stream)

    def _mend(self, torn: list[Handle], lines: bytes) -> bytes:
        """Copy-and-truncate can fall in the middle of a line, whose end then starts a file."""
        for skipped in range(len(torn)):
            start = b"".join(handle.rest for handle in torn[skipped:])
            if len(start) < MAX_LINE and self._is_whole(start + lines[: lines.find(b"\n")]):
                for handle in torn[skipped:]:
                    self._pass_rest(handle)
                return start + lines
        return lines

    def _pass_rest(self, handle: Handle) -> None:
        if handle.stream:
            handle.stream.advance(handle.rest)
        handle.rest = b""

    def _finish(self, handle: Handle) -> Iterator[Chunk | Gap]:
        if rest := handle.rest:
            self._advance(handle, handle.stream or Stream(handle.log.family), rest)
            handle.rest = b""
            yield Chunk(rest + b"\n", handle.log, rest)
        if handle.damage and not handle.damage_told and not handle.behind:
            handle.damage_told = True
            yield Gap("damaged_gzip", f"{handle.log.path}: {handle.damage}")
        if not handle.listed:
            self.files.drop(handle)
