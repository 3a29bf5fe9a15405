"""Whole lines of any supported log in, events out."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property

from msgspec import Struct, field

from sidecar.decode import frames, jsonl
from sidecar.decode.events import DriverStart, Event, LostLine, Timed
from sidecar.decode.jsonl import BadLine
from sidecar.decode.klog import dra, times
from sidecar.decode.klog import lines as messages
from sidecar.decode.klog.state import Run
from sidecar.decode.overlap import Overlap

DISCARD_REASONS = (
    *("not_json", "bad_utf8", "not_an_event", "missing_key", "bad_value", "bad_time"),
    *("bad_duration", "unknown_version", "too_long"),
)
_TOO_LONG = BadLine("too_long", "longer than the limit of 1 MiB")
_MAX_ORIGINS = 64
# Some lines of nri_hooks.go are noise to us, but not this many between two calls we know.
_STRANGE_LIMIT = 3
_HOOK_NAME = re.compile("PodSandbox|CreateContainer")


class DecoderState(Struct):
    discarded: dict[str, int] = {}
    run: Run = field(default_factory=Run)
    overlap: Overlap = field(default_factory=Overlap)
    parts: dict[str, bytes] = {}
    # In these logs, text that is no event is not an error.
    text_logs: list[str] = []


class Decoder:
    def __init__(
        self,
        state: DecoderState | None = None,
        on_bad_line: Callable[[int, BadLine], None] = lambda index, problem: None,
    ) -> None:
        self.state = state or DecoderState()
        self._on_bad_line = on_bad_line

    @cached_property
    def _rules(self) -> dict[str, list[tuple[re.Pattern[str], messages.Handler]]]:
        return messages.by_start()

    def decode(self, lines: bytes | None, origin: str = "") -> list[Event]:
        """Decode lines that each end in a newline. None stands for one line that was too long."""
        if lines is None:
            return [self._discard(0, _TOO_LONG)]
        if lines.startswith(b"{") and (events := jsonl.decode_all(lines)):
            return self.state.overlap.from_json(events)
        return self._decode_each(lines, origin)

    def flush(self, now: datetime | None = None) -> list[Event]:
        """Events that waited for a line that has not come. With no time, the log is over."""
        out: list[Timed] = []
        self.state.run.release_due(now, out)
        return self.state.overlap.from_text(out, self.state.run.started)

    def recognised(self, events: list[Event], origin: str) -> bool:
        """Whether the lines just decoded come from a driver, even one that had no calls."""
        has_events = any(not isinstance(event, LostLine) for event in events)
        return has_events or (origin in self.state.text_logs and self.state.run.understood)

    def blindness(self) -> str | None:
        """Why the driver's log tells us nothing, if that is so."""
        run = self.state.run
        if self.state.overlap.json_covers(run.started):
            return None
        if run.level < 2:
            return f"the driver logs at --v={run.level}, which hides its calls; use --v=4"
        if run.strange_hook_lines >= _STRANGE_LIMIT:
            return "the driver's hook lines are not recognised; their wording may have changed"
        if run.has_lines and not run.understood:
            return "no line of the driver's log is recognised; is it DraNet, at --v=4?"
        return None

    def _decode_each(self, data: bytes, origin: str) -> list[Event]:
        state = self.state
        data = data.removeprefix(BOM_UTF8)
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        if origin not in state.text_logs and frames.IS_TEXT_LOG.search(data):
            state.text_logs = [*state.text_logs[-_MAX_ORIGINS:], origin]
        events: list[Event] = []
        if origin not in state.text_logs:
            # Latin-1 leaves each byte as it is, so that bad UTF-8 is refused and not altered.
            for index, line in _numbered(data.decode("latin-1")):
                if raw := line.encode("latin-1").removeprefix(BOM_UTF8).strip():
                    events += self._json_line(index, raw, strict=True)
            return state.overlap.from_json(events)
        if state.parts or frames.may_have_parts(data):
            data, too_long = frames.join_parts(data, state.parts, origin)
            events += [self._discard(index, _TOO_LONG) for index in too_long]
            if len(state.parts) > _MAX_ORIGINS:
                del state.parts[next(iter(state.parts))]
        return events + self._text_log(data.decode(errors="replace"))

    def _text_log(self, text: str) -> list[Event]:
        state, rules_for = self.state, self._rules.get
        run, events = state.run, list[Event]()
        out: list[Timed] = []
        skip = 2 + messages.START_LENGTH
        for index, line in _numbered(text):
            end = line.find("] ")
            head = line[:end]
            if end < 0 or "{" in head:
                if payload := frames.json_event(line):
                    # JSON first: it decides whether the text lines before it still count.
                    found = state.overlap.from_json(self._json_line(index, payload, strict=False))
                    events += self._take(out) + found
                continue
            for pattern, handler in rules_for(line[end + 2 : end + skip], ()):
                if (match := pattern.match(line, end + 2)) and ".go:" in head:
                    try:
                        if handler is None:
                            events += self._restart(times.event_time(head), out)
                            run = state.run
                        else:
                            handler(run, out, head, *match.groups())
                    except (ValueError, IndexError) as error:
                        events.append(self._discard(index, BadLine("bad_value", str(error))))
                    run.understood = True
                    break
            else:
                if "nri_hooks" in head:
                    run.strange_hook_lines += bool(_HOOK_NAME.search(line, end, end + 40))
        run.has_lines = True
        if out:
            run.release_due(out[-1].time, out)
        run.trim()
        return events + self._take(out)

    def _take(self, out: list[Timed]) -> list[Event]:
        run = self.state.run
        if out and run.started is None:
            run.started = out[0].time
        events = self.state.overlap.from_text(out, run.started)
        out.clear()
        return events

    def _restart(self, time: datetime, out: list[Timed]) -> list[Event]:
        old = self.state.run
        old.release_due(None, out)
        dra.cut_short(old, out, time)
        events = self._take(out)
        self.state.run = Run(started=time, seen_whole=True)
        return events + self.state.overlap.from_text([DriverStart(time)], time)

    def _json_line(self, index: int, raw: bytes, strict: bool) -> list[Event]:
        try:
            event = jsonl.decode_one(raw)
        except BadLine as problem:
            if problem.reason == "not_an_event" and not strict:
                return []
            torn = problem.reason in ("not_json", "bad_utf8")
            return [self._discard(index, problem), *(jsonl.salvage(raw) if torn else ())]
        return [event] if event else []

    def _discard(self, index: int, problem: BadLine) -> LostLine:
        counts = self.state.discarded
        counts[problem.reason] = counts.get(problem.reason, 0) + 1
        self._on_bad_line(index, problem)
        return LostLine()


def _numbered(text: str) -> Iterable[tuple[int, str]]:
    """A run of NULs, which a crash or a truncation leaves, ends a line too."""
    lines = enumerate(text.split("\n"))
    if "\0" not in text and "\r" not in text:
        return lines
    return ((index, part) for index, line in lines for part in re.split("[\0\r]+", line))
