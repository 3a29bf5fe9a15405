"""One log's lines in, its events out, in the same order.

A log is taken for JSON events until a line shows it to be a container's log. From then on,
text that is no event is not an error, and goes to the dialect. A driver may print JSON events
there too; `Overlap` then keeps it from counting twice.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from sidecar.decode import frames, jsonl
from sidecar.decode.dialect import Dialect, NumberedLines
from sidecar.decode.events import Event, LostLine, too_long
from sidecar.decode.overlap import Overlap


class Form(StrEnum):
    JSON = "json"
    TEXT = "text"


class DecoderState(Struct):
    form: Form = Form.JSON
    parts: frames.Parts = field(default_factory=frames.Parts)
    overlap: Overlap = field(default_factory=Overlap)


class Decoder:
    def __init__(self, dialect: Dialect, state: DecoderState | None = None) -> None:
        self.dialect = dialect
        self.state = state or DecoderState()

    def decode(self, data: bytes) -> Sequence[Event]:
        """Each line of `data` ends in a newline."""
        is_json = self.state.form is Form.JSON
        if is_json and data.startswith(b"{") and (events := jsonl.decode_all(data)):
            return events
        data = _plain(data)
        if not is_json:
            return self._text(data, 0)
        text_from = frames.first_text_line(data)
        if text_from is None:
            return _json_lines(data)
        self.state.form = Form.TEXT
        before = data[:text_from]
        return _json_lines(before) + self._text(data[text_from:], before.count(b"\n"))

    def tick(self, now: datetime) -> list[Event]:
        return self.state.overlap.from_text(self.dialect.tick(now))

    def finish(self) -> list[Event]:
        return self.state.overlap.from_text(self.dialect.finish())

    def gap(self) -> list[Event]:
        self.state.parts.unfinished.clear()
        return self.state.overlap.from_text(self.dialect.gap())

    def blindness(self) -> str | None:
        """Why the log cannot be read right, if that is so."""
        if self.state.form is Form.JSON or self.state.overlap.json_counts:
            return None
        return self.dialect.blindness()

    def _text(self, data: bytes, first_index: int) -> list[Event]:
        overlap = self.state.overlap
        overlong: list[int] = []
        if self.state.parts.are_needed_for(data):
            data, overlong = self.state.parts.join(data)
        text = data.decode(errors="replace")
        lines = _numbered(text, first_index)
        has_json = data.rfind(b'"event"') >= 0  # `in` takes three times as long
        if not overlong and not has_json:
            return overlap.from_text(self.dialect.read(lines))
        events: list[Event] = []
        for index, line in lines:
            if index - first_index in overlong:
                events.append(too_long(index))
            elif (payload := frames.unframed(line)).startswith("{") and '"event"' in payload:
                events += overlap.from_json(_printed_json(payload, index))
            else:
                events += overlap.from_text(self.dialect.read([(index, line)]))
        return events


def _plain(data: bytes) -> bytes:
    """Without what an editor adds. Files that were joined have a BOM at each seam."""
    if BOM_UTF8[0] in data:  # a search for one byte is many times as fast
        data = data.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data


def _json_lines(data: bytes) -> list[Event]:
    events: list[Event] = []
    # Latin-1 leaves each byte as it is, so that bad UTF-8 is refused and not altered.
    for index, line in _numbered(data.decode("latin-1"), 0):
        if raw := line.encode("latin-1").strip():
            events += jsonl.decode_line(raw, index)
    return events


def _printed_json(payload: str, index: int) -> list[Event]:
    """In a container's log, JSON that is no event is just another line."""
    events = jsonl.decode_line(payload.encode(), index)
    return [e for e in events if not (isinstance(e, LostLine) and e.reason == "not_an_event")]


def _numbered(text: str, first_index: int) -> NumberedLines:
    """A run of NULs, which a crash or a truncation leaves, ends a line too."""
    lines = enumerate(text.split("\n"), first_index)
    if "\0" not in text and "\r" not in text:
        return lines
    return ((index, part) for index, line in lines for part in re.split("[\0\r]+", line))
