"""An unmodified DraNet's text log, as a `Dialect`."""

import re
from datetime import datetime
from functools import cache

from sidecar.decode.dialect import NumberedLines
from sidecar.decode.events import Event
from sidecar.decode.klog import Grammar
from sidecar.dranet import dra, rules
from sidecar.dranet.reader import Reader, ReaderState
from sidecar.formats import recast

_STRANGE_LIMIT = 3  # lines that name a hook and fit no rule, between two calls that we know


@cache
def _grammar() -> Grammar:
    return Grammar(rules.RULES, {"nri_hooks.go": rules.STRANGE_HOOK_LINE})


@cache
def _own_messages() -> re.Pattern[str]:
    return re.compile("|".join(pattern for pattern, _ in rules.OWN_RULES))


def is_own_line(line: str) -> bool:
    """Whether no other driver would write it."""
    head, _, message = line.partition("] ")
    return any(file in head for file in rules.OWN_FILES) or bool(_own_messages().match(message))


class DraNet:
    def __init__(self, state: object = None) -> None:
        """`state` is what `save` gave, or the same in plain JSON values."""
        self._reader = Reader(ReaderState() if state is None else recast(state, ReaderState))

    def read(self, lines: NumberedLines) -> list[Event]:
        _grammar().read(lines, self._reader)
        return self._take()

    def tick(self, now: datetime) -> list[Event]:
        latest = self._reader.latest
        if latest and now > latest:
            self._reader.decide_due(now)
        return self._take()

    def finish(self) -> list[Event]:
        self._reader.decide_all()
        return self._take()

    def gap(self) -> list[Event]:
        reader = self._reader
        reader.decide_all()
        if reader.latest:
            dra.cut_short(reader, reader.latest)
        reader.folding = None
        reader.run.forget_at_gap()
        return self._take()

    @property
    def is_understood(self) -> bool:
        return True  # it is chosen for a line that only DraNet writes

    def blindness(self) -> str | None:
        run = self._reader.run
        if run.level is not None and run.level < 2:
            return f"the driver logs at --v={run.level}, which hides its calls; use --v=4"
        if run.misses_prepares:
            return "the driver's prepare lines are not recognised; is it DraNet v1.0.0 or later?"
        if run.strange_lines >= _STRANGE_LIMIT:
            return "the driver's hook lines are not recognised; their wording may have changed"
        return None

    def save(self) -> object:
        return self._reader.state()

    def _take(self) -> list[Event]:
        events = self._reader.out
        self._reader.out = []
        return events
