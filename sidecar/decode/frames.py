"""What a container runtime or `kubectl logs --timestamps` puts around a line.

The runtime writes `TIME STREAM F TEXT`, and cuts a long line into parts marked `P` before the
last. `kubectl` writes `TIME TEXT`, or the text alone.
"""

import re

from msgspec import Struct

from sidecar.decode import jsonl
from sidecar.limits import MAX_LINE

_TIME = r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)"
_PREFIX = rf"{_TIME} (?:std(?:out|err) F(?::\S*)?(?: |$))?"
_KLOG_HEAD = r"[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] "
_ANY_PREFIX = re.compile(f"(?:{_PREFIX})?")
_ONLY_PREFIX = re.compile(rf"{_TIME} (?:std(?:out|err) [PF](?::\S*)? )?".encode())
_STAMPED = re.compile(f"{_TIME} ".encode())
_KLOG = re.compile(_KLOG_HEAD.encode())
# How Go's structured loggers start a line: zap's JSON, and slog's JSON and text.
_STRUCTURED = (
    r'(?:\{"ts":[\d.]+,"(?:logger|caller)"|\{"time":"[^"]*","level":"[^"]*","msg"|time=\S+ level=)'
    r'(?!.*"event")'
)
_TEXT_LINE = re.compile(
    rf"(?:^|(?<=[\0\r]))(?:{_TIME} |{_KLOG_HEAD}|{_STRUCTURED})".encode(), re.MULTILINE
)
_FRAME = re.compile(rf"({_TIME} (stdout|stderr)) ([PF])(?::\S*)? ?".encode())


def first_text_line(data: bytes) -> int | None:
    """Where the first line starts that only a container's log would hold."""
    match = _TEXT_LINE.search(data)
    return match.start() if match else None


def unframed(line: str) -> str:
    match = _ANY_PREFIX.match(line)
    assert match
    return line[match.end() :]


def continues(start: bytes, following: bytes) -> bool:
    """Whether a file's first line is the rest of the line that ends the file before it."""
    if start.startswith(b"{"):
        return jsonl.is_whole(start + following)
    if _ONLY_PREFIX.fullmatch(start):
        return not _STAMPED.match(following)
    is_event = following.startswith(b"{") and jsonl.is_whole(following)
    return not (is_event or _STAMPED.match(following) or _KLOG.match(following))


class Parts(Struct):
    """The long lines that are still in parts, by the stream that they were written to."""

    unfinished: dict[str, bytes] = {}

    def are_needed_for(self, data: bytes) -> bool:
        return bool(self.unfinished) or data.rfind(b" P ") >= 0  # `in` takes a quarter longer

    def join(self, data: bytes) -> tuple[bytes, list[int]]:
        """Put each long line's parts into the `F` line that ends it, and blank them.

        In bytes, as a part may end inside a character. Also returns the indexes of the lines
        that are past the limit.
        """
        lines = data.split(b"\n")
        too_long = []
        for index, line in enumerate(lines):
            if not (frame := _FRAME.match(line)):
                continue
            stream = frame[2].decode()
            if frame[3] == b"F" and stream not in self.unfinished:
                continue
            text = self.unfinished.pop(stream, b"")
            if len(text) <= MAX_LINE:
                text += line[frame.end() :]
            lines[index] = b""
            if frame[3] == b"P":
                self.unfinished[stream] = text
            elif len(text) > MAX_LINE:
                too_long.append(index)
            else:
                lines[index] = b"%b F %b" % (frame[1], text)
        return b"\n".join(lines), too_long
