"""What a container runtime or `kubectl logs --timestamps` puts around a line."""

import re

MAX_LINE = 1 << 20

_TIME = r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)"
_PREFIX = rf"{_TIME} (?:std(?:out|err) F(?::\S*)?(?: |$))?"
_JSON = re.compile(rf"(?:{_PREFIX})?(?={{)")
_KLOG_HEAD = r"[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] "
IS_TEXT_LOG = re.compile(rf"(?:^|\0)(?:{_TIME} |{_KLOG_HEAD})".encode(), re.MULTILINE)
_PART = re.compile(b"P (?<=[rt] P )")  # from its rarest letter, for speed
_FRAME = re.compile(rf"({_TIME} (stdout|stderr)) ([PF])(?::\S*)? ?".encode())


def json_event(line: str) -> bytes | None:
    """The JSON event that a driver printed among its other lines."""
    start = _JSON.match(line)
    return line[start.end() :].encode() if start and '"event"' in line else None


def may_have_parts(data: bytes) -> bool:
    return _PART.search(data) is not None


def join_parts(data: bytes, parts: dict[str, bytes], origin: str) -> tuple[bytes, list[int]]:
    """Put each long line's `P` parts into the `F` line that ends it, and blank them.

    In bytes, as a part may end inside a character. `parts` keeps what is still unfinished.
    Also returns the places of the lines that are past the limit.
    """
    lines, too_long = data.split(b"\n"), []
    for index, line in enumerate(lines):
        if not (frame := _FRAME.match(line)):
            continue
        key = f"{frame[2].decode()} {origin}"
        if frame[3] == b"F" and key not in parts:
            continue
        text = parts.pop(key, b"")
        if len(text) <= MAX_LINE:
            text += line[frame.end() :]
        lines[index] = b""
        if frame[3] == b"P":
            parts[key] = text
        elif len(text) > MAX_LINE:
            too_long.append(index)
        else:
            lines[index] = b"%b F %b" % (frame[1], text)
    return b"\n".join(lines), too_long
