"""Read saved logs for `replay`, `report` and `doctor`, through the same code as `run`."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from enum import Enum
from itertools import groupby

from sidecar.decode import frames
from sidecar.decode.events import LostLine
from sidecar.errors import UserError
from sidecar.logs import printable
from sidecar.pipeline import related
from sidecar.pipeline.logs import Logs
from sidecar.tail import paths, pipes
from sidecar.tail.follow import Follower
from sidecar.tail.items import Gap, Item, Lines
from sidecar.track.history import History

_PROGRESS_SECONDS = 0.5


class Telling(Enum):
    NOTHING = "say nothing of bad lines and gaps"
    TOTALS = "name each gap, and count the bad lines"
    EACH_LINE = "name each bad line too"


def read(
    names: Sequence[str],
    logs: Logs,
    telling: Telling = Telling.TOTALS,
    new_history: Callable[[], History] | None = None,
) -> None:
    """Feed these files and pipes to `logs`, and finish it. Raises if one holds nothing of use."""
    console = _Console(telling)
    read_as: dict[str, str] = {}
    for item in _items(names):
        if item.log not in read_as:
            read_as[item.log] = _predecessor(item, logs) or item.log
            if item.log not in logs.pipelines and read_as[item.log] == item.log:
                logs.open(item.log, new_history() if new_history else None)
        console.saw(item, logs.feed(item._replace(log=read_as[item.log])))
    console.end_progress()
    logs.finish()
    _refuse_useless(names, logs, console.first_problem)
    for name in logs.drop_twins():
        console.say(f"{name} is passed over: its driver also wrote {logs.twins[name]}")
    for pipeline in logs.pipelines.values():
        if blindness := pipeline.decoder.blindness():
            console.say(blindness)
    if console.bad_lines and telling is Telling.TOTALS:
        console.say(f"bad lines skipped: {console.bad_lines}; `replay --strict` names each")


def _predecessor(first: Item, logs: Logs) -> str | None:
    """The log just read, if this one goes on from it."""
    if not logs.pipelines or not isinstance(first, Lines):
        return None
    name, latest = next(reversed(logs.pipelines.items()))
    return name if related.is_sequel(first.data, latest) else None


def _refuse_useless(names: Sequence[str], logs: Logs, first_problem: str) -> None:
    useless = {name: one for name, one in logs.pipelines.items() if not one.is_recognised}
    if useless or not logs.pipelines:
        blind = (pipeline.decoder.blindness() for pipeline in useless.values())
        why = first_problem or next(filter(None, blind), "it is empty")
        listed = ", ".join(useless or names)
        raise UserError(f"{listed}: no JSON events and no DraNet log lines ({why})")


def _items(names: Sequence[str]) -> Iterator[Item]:
    for name in names:
        if not pipes.is_pipe(name) and not paths.expand([name]):
            raise UserError(paths.why_empty(name))
    for are_pipes, group in groupby(names, pipes.is_pipe):
        if are_pipes:
            for name in group:
                yield from pipes.items(name)
            continue
        with closing(Follower(list(group), frames.continues)) as follower:
            yield from follower.poll(final=True)
            if follower.files.problem:
                raise UserError(follower.files.problem.text)


class _Console:
    """Standard error: bad lines, gaps, and on a terminal the progress."""

    def __init__(self, telling: Telling) -> None:
        self._telling = telling
        self.bad_lines = 0
        self.first_problem = ""
        self._path = ""
        self._line = 1
        self._bytes = 0
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS
        self._shows_progress = False

    def saw(self, item: Item, bad_lines: list[LostLine]) -> None:
        if isinstance(item, Gap):
            self.say(item.where)
            return
        if item.path != self._path:
            self._path = item.path
            self._line = 1
        self.bad_lines += len(bad_lines)
        if bad_lines:
            self.first_problem = self.first_problem or bad_lines[0].detail
        if self._telling is Telling.EACH_LINE:
            for bad in bad_lines:
                self.say(f"{item.path}:{self._line + bad.index}: {bad.detail}")
            self._line += item.data.count(b"\n") if isinstance(item, Lines) else 1
        if isinstance(item, Lines):
            self._bytes += len(item.data)
            self._show_progress()

    def say(self, message: str) -> None:
        if self._telling is not Telling.NOTHING:
            self.end_progress()
            print(printable(message), file=sys.stderr)

    def end_progress(self) -> None:
        if self._shows_progress:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._shows_progress = False

    def _show_progress(self) -> None:
        if time.monotonic() > self._next_progress and sys.stderr.isatty():
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            self._shows_progress = True
            text = f"{os.path.basename(self._path)}: {self._bytes >> 20} MiB read"
            print(f"\r\x1b[K{printable(text)}", end="", file=sys.stderr, flush=True)
