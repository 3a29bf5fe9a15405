"""Keep the files of some paths open, each matched to the stream that it holds."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from sidecar.tail import paths
from sidecar.tail.handle import Handle
from sidecar.tail.stream import HEAD, Fit, Stream

MAX_FILES = 500
GAP_REASONS = ("file_gone", "truncated", "damaged_gzip")
_REMEMBERED_STREAMS = 32
_LISTING_TRIES = 5


class Gap(NamedTuple):
    """Lines may have been written that will never be read."""

    reason: str
    where: str


class TailState(Struct):
    streams: list[Stream] = []


class OpenFiles:
    def __init__(self, patterns: Sequence[str], state: TailState) -> None:
        self.patterns, self.state = patterns, state
        self.handles: list[Handle] = []  # in the order in which to read them
        self.problem: str | None = None
        self.unreadable = False  # whether the problem is with files that are there

    def close(self) -> None:
        for handle in self.handles:
            handle.close()
        self.handles = []

    def drop(self, handle: Handle) -> None:
        """Let go of a deleted file that has been read to its end."""
        self.handles.remove(handle)
        handle.close()
        if handle.stream and all(other.stream is not handle.stream for other in self.handles):
            handle.stream.expects_more = False

    def rescan(self, now: float) -> Iterator[Gap]:
        before = {handle.stream for handle in self.handles if handle.listed}
        # Files rotate while we list and open them; a second listing that agrees proves the first.
        for _ in range(_LISTING_TRIES):
            listing = self._list()
            self._open(listing, now)
            truncated = self._bind(now)
            if listing == self._list():
                break
        if self.unreadable:
            return  # a stream without a file may be in one that we cannot open
        held = {handle.stream for handle in self.handles}
        streams = self.state.streams
        for stream in streams:
            if stream not in held and not stream.gone and stream.expects_more:
                stream.gone = True  # before the yield, so that a checkpoint has both or neither
                yield Gap("truncated" if stream in truncated else "file_gone", stream.family)
            stream.gone = stream not in held
        # We still hold a deleted file, but so many rotations passed that others came and went.
        listed = {handle.stream for handle in self.handles if handle.listed}
        for family in {stream.family for stream in before if stream}:
            mine = [h for h in self.handles if h.log.family == family]
            if (
                not any(stream and stream.family == family for stream in before & listed)
                and any(h.listed and not h.log.is_live for h in mine)
                and any(not h.listed and h.stream in before for h in mine)
            ):
                yield Gap("file_gone", family)
        # A file that was only out of sight must not be read again when it returns.
        gone = [stream for stream in streams if stream.gone and stream.is_telling]
        keep = set(gone[-_REMEMBERED_STREAMS:])
        streams[:] = [stream for stream in streams if not stream.gone or stream in keep]

    def _list(self) -> list[tuple[paths.LogPath, tuple[int, int]]]:
        listing = []
        for log in paths.expand(self.patterns):
            try:
                stat = os.stat(log.path)
            except FileNotFoundError:
                continue
            listing.append((log, (stat.st_dev, stat.st_ino)))
        return listing

    def _open(self, listing: list[tuple[paths.LogPath, tuple[int, int]]], now: float) -> None:
        """An open descriptor keeps its inode from being reused, so here inodes can be trusted."""
        self.problem, self.unreadable = None, True
        if len(listing) > MAX_FILES:
            self.problem = f"{len(listing)} files match, and the limit is {MAX_FILES}"
            return
        old = {handle.inode: handle for handle in self.handles}
        new: dict[tuple[int, int], Handle] = {}
        for log, inode in listing:
            if inode in new:
                continue
            try:
                handle = old.pop(inode, None) or Handle(log, now)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.problem = f"{log.path}: {error.strerror}"
                continue
            if handle.inode != inode:  # renamed under us: the next listing has it
                handle.close()
                continue
            handle.log, handle.listed = log, True
            new[inode] = handle
        for handle in [handle for handle in old.values() if handle.listed]:
            handle.refresh(now)
            handle.listed, handle.changed_at = False, now
            # Its gzipped twin has its place in the order, which a deleted file has lost.
            if any(map(handle.is_gzipped_as, new.values())):
                old.pop(handle.inode).close()
        self.handles = [*old.values(), *new.values()]
        self.unreadable = self.problem is not None
        if not self.handles and not self.problem:
            self.problem = "; ".join(map(paths.why_empty, self.patterns)) or "no log is set"

    def _bind(self, now: float) -> set[Stream]:
        """Match files to the streams they hold. Returns the streams that files have lost."""
        lost = set()
        # Newest first: a live file that is found truncated has been copied by then.
        for handle in reversed(self.handles):
            handle.refresh(now)
            stream = handle.stream
            if stream and handle.unread and self._fit(stream, handle) is not Fit.YES:
                lost.add(stream)
                handle.stream, handle.behind, handle.rest = None, False, b""
            elif stream and handle.unread:
                handle.behind = False
        for handle in self.handles:
            if handle.stream is None and handle.unread:
                handle.mark()
                self.identify(handle)
                handle.release()
        # JSON first, since it decides whether the same driver's text log counts.
        is_json = {
            handle.log.family: handle.file.read_at(0, 1) == b"{"
            for handle in self.handles
            if not handle.log.compressed and handle.size
        }
        order = {
            family: rank
            for rank, family in enumerate(dict.fromkeys(h.log.family for h in self.handles))
        }
        self.handles.sort(key=lambda h: (not is_json.get(h.log.family), order[h.log.family]))
        return lost

    @staticmethod
    def _fit(stream: Stream, handle: Handle) -> Fit:
        return stream.fit(handle.file, handle.file.read_at(0, HEAD))

    def identify(self, handle: Handle) -> None:
        first_bytes = handle.file.read_at(0, HEAD)
        taken = {other.stream for other in self.handles}
        best: tuple[int, int] = (Fit.NO.value, 0)
        for stream in self.state.streams:
            if not stream.is_telling and stream in taken:
                continue
            fit = stream.fit(handle.file, first_bytes) if stream.head else Fit.NO
            if fit is not Fit.NO and (fit.value, stream.offset) > best:
                best = (fit.value, stream.offset)
                handle.stream, handle.behind = stream, fit is Fit.SHORTER
