"""Read saved logs for `replay` and `report`, through the same code as `run`."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from typing import IO

from sidecar.decode import jsonl
from sidecar.decode.decoder import Decoder
from sidecar.decode.events import Event
from sidecar.errors import UserError
from sidecar.logs import printable
from sidecar.tail import paths
from sidecar.tail.files import PIECE, Forward
from sidecar.tail.follow import Chunk, Follower
from sidecar.tail.scan import Gap
from sidecar.tail.stream import Stream

_PROGRESS_SECONDS = 0.5


def _is_pipe(name: str) -> bool:
    return name == "-" or (
        os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))
    )


@contextmanager
def _open_pipe(name: str) -> Iterator[IO[bytes]]:
    with open(0 if name == "-" else name, "rb", closefd=name != "-") as pipe:
        yield pipe


@contextmanager
def rereadable(names: Sequence[str]) -> Iterator[list[str]]:
    """The same logs, with pipes copied to files, for work that takes two passes."""
    with ExitStack() as stack:
        files = list(names)
        for index, name in enumerate(names):
            if _is_pipe(name):
                copy = stack.enter_context(tempfile.NamedTemporaryFile(suffix="-pipe"))
                with _open_pipe(name) as pipe:
                    shutil.copyfileobj(pipe, copy)
                copy.flush()
                files[index] = copy.name
        yield files


class SavedLogs:
    def __init__(self, names: Sequence[str], strict: bool = False, quiet: bool = False) -> None:
        self._names, self._strict, self._quiet = names, strict, quiet
        self.decoder = Decoder(on_bad_line=self._bad_line)
        self.gaps: list[Gap] = []
        self._path, self._line, self._first_problem = "", 1, ""
        self._told_at: float | None = None

    def batches(self) -> Iterator[list[Event]]:
        started, done = time.monotonic(), 0
        useful: dict[str, bool] = {}
        for item in self._chunks():
            if isinstance(item, Gap):
                self.gaps.append(item)
                self._say(item.where)
                continue
            if item.log.path != self._path:
                self._path, self._line = item.log.path, 1
            events = self.decoder.decode(item.lines, item.log.origin)
            if not useful.get(item.log.family):
                useful[item.log.family] = self.decoder.recognised(events, item.log.origin)
            if self._strict:
                self._line += item.line_count
            yield events
            done += len(item.lines or b"")
            if time.monotonic() > (self._told_at or started) + _PROGRESS_SECONDS:
                self._progress(f"{os.path.basename(self._path)}: {done >> 20} MiB read")
        self._progress("")
        yield self.decoder.flush()
        self._check(useful)

    def _check(self, useful: dict[str, bool]) -> None:
        useless = [family for family, found in useful.items() if not found]
        if useless or not useful:
            why = self._first_problem or self.decoder.blindness() or "it is empty"
            name = ", ".join(useless or self._names)
            raise UserError(f"{name}: no JSON events and no DraNet log lines ({why})")
        if self._quiet:
            return
        if blindness := self.decoder.blindness():
            self._say(blindness)
        if (bad := sum(self.decoder.state.discarded.values())) and not self._strict:
            self._say(f"bad lines skipped: {bad}; `replay --strict` names each")

    def _chunks(self) -> Iterator[Chunk | Gap]:
        for name in self._names:
            if not _is_pipe(name) and not paths.expand([name]):
                raise UserError(paths.why_empty(name))
        for is_pipe, group in groupby(self._names, _is_pipe):
            if is_pipe:
                for name in group:
                    yield from _pipe_chunks(name)
                continue
            with closing(Follower(list(group), jsonl.is_whole)) as follower:
                yield from follower.poll(final=True)
                if follower.files.problem:
                    raise UserError(follower.files.problem)

    def _bad_line(self, index: int, problem: jsonl.BadLine) -> None:
        self._first_problem = self._first_problem or str(problem)
        if self._strict:
            self._say(f"{self._path}:{self._line + index}: {problem}")

    def _say(self, message: str) -> None:
        if not self._quiet:
            self._progress("")
            print(printable(message), file=sys.stderr)

    def _progress(self, text: str) -> None:
        if sys.stderr.isatty() and (text or self._told_at):
            print(f"\r\x1b[K{printable(text)}", end="", file=sys.stderr, flush=True)
        if text:
            self._told_at = time.monotonic()


def _pipe_chunks(name: str) -> Iterator[Chunk]:
    log = paths.classify("<stdin>" if name == "-" else name)
    stream = Stream(log.family)
    with _open_pipe(name) as pipe:
        file = Forward(iter(lambda: pipe.read(PIECE), b""))
        while True:
            lines, passed = stream.peek(file)
            if not passed:
                break
            stream.advance(passed, too_long=lines is None)
            if lines != b"":
                yield Chunk(lines, log, passed)
        if lines:
            yield Chunk(lines + b"\n", log, lines)
