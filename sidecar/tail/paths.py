"""Which files a path stands for, and in which order they were written."""

import glob
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

# PATH.1 is logrotate's, PATH.20270102-120000 the kubelet's; either may be gzipped.
_SIBLING = re.compile(r"(.*?)(?:\.(\d{8}-\d{6})|\.(\d{1,9}))?(\.gz)?", re.DOTALL)
_RESTART = re.compile(r"(\d{1,9})\.log")


class LogPath(NamedTuple):
    """Sorts oldest first within a family."""

    family: str  # the files of one writer
    restart: int
    age: tuple[int, str, int]
    compressed: bool
    path: str
    origin: str  # the path without its rotation suffix

    @property
    def is_live(self) -> bool:
        return self.path == self.origin


def classify(path: str) -> LogPath:
    match = _SIBLING.fullmatch(path)
    assert match
    origin, stamp, number, gz = match.groups()
    age = (0, stamp, 0) if stamp else (1, "", -int(number)) if number else (2, "", 0)
    folder, name = os.path.split(origin)
    restart = _RESTART.fullmatch(name)
    family = os.path.join(folder, "*.log") if restart else origin
    return LogPath(family, int(restart[1]) if restart else 0, age, bool(gz), path, origin)


def with_restarts(pattern: str) -> str:
    """The kubelet's `0.log` is followed by `1.log` when the container restarts."""
    folder, name = os.path.split(pattern)
    return os.path.join(folder, "[0-9]*.log") if _RESTART.fullmatch(name) else pattern


def expand(patterns: Iterable[str]) -> list[LogPath]:
    """Families come in the order of their patterns."""
    families: dict[str, set[LogPath]] = {}
    for pattern in patterns:
        pattern = glob.escape(pattern) if os.path.lexists(pattern) else pattern
        siblings = (classify(path) for path in glob.glob(pattern + ".*"))
        found = [classify(path) for path in glob.glob(pattern) if not path.endswith(".tmp")]
        for log in sorted([*found, *(log for log in siblings if not log.is_live)]):
            if os.path.isfile(log.path):
                families.setdefault(log.family, set()).add(log)
    return [log for family in families.values() for log in sorted(family)]


def why_empty(pattern: str) -> str:
    """glob hides a folder that may not be listed, which is the usual cause."""
    folder = os.path.dirname(pattern) or "."
    while glob.has_magic(folder):
        folder = os.path.dirname(folder) or "."
    try:
        os.listdir(folder)
    except PermissionError as error:
        return f"{folder}: {error.strerror}"
    except OSError:
        pass
    return f"{pattern}: {'is a folder' if os.path.isdir(pattern) else 'no such file'}"
