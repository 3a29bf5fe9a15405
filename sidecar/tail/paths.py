"""Which files a path stands for, and in which order they were written."""

import glob
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

# logrotate numbers its files, or dates them: -20270102, -2027-01-02, with an hour or with
# seconds since 1970. The kubelet adds .20270102-120000. Any of them may be gzipped.
_DATE = r"20\d\d-?[01]\d-?[0-3]\d(?:[-_T]?\d\d){0,5}"
_SIBLING = re.compile(rf"(.*?)(?:[-._]({_DATE}|\d{{10}})|\.(\d{{1,9}}))?(\.gz)?", re.DOTALL)
# With logrotate's `extension`, and in Go's lumberjack, the date goes before the ending.
_DATED_STEM = re.compile(rf"(.+?)[-._]({_DATE}(?:\.\d+)?)(\.[a-z]+)", re.DOTALL)
_RESTART = re.compile(r"(\d{1,9})\.log")


class Age(NamedTuple):
    """Sorts oldest first."""

    rank: int  # dated files, then numbered ones, then the live file
    date: str = ""
    minus_number: int = 0


class LogPath(NamedTuple):
    """Sorts oldest first within a family."""

    family: str  # the files of one writer, which make one log
    restart: int
    age: Age
    compressed: bool
    path: str
    origin: str  # the path without its rotation suffix

    @property
    def is_live(self) -> bool:
        return self.path == self.origin


def classify(path: str) -> LogPath:
    match = _SIBLING.fullmatch(path)
    assert match
    origin, date, number, gz = match.groups()
    if not date and not number and (stem := _DATED_STEM.fullmatch(origin)):
        origin = stem[1] + stem[3]
        date = stem[2]
    if date:
        age = Age(0, date=date)
    elif number:
        age = Age(1, minus_number=-int(number))
    else:
        age = Age(2)
    folder, name = os.path.split(origin)
    if restart := _RESTART.fullmatch(name):
        return LogPath(os.path.join(folder, "*.log"), int(restart[1]), age, bool(gz), path, origin)
    return LogPath(origin, 0, age, bool(gz), path, origin)


def with_restarts(pattern: str) -> str:
    """The kubelet's `0.log` is followed by `1.log` when the container restarts."""
    folder, name = os.path.split(pattern)
    return os.path.join(folder, "[0-9]*.log") if _RESTART.fullmatch(name) else pattern


def expand(patterns: Iterable[str]) -> list[LogPath]:
    """Families come in the order of their patterns."""
    families: dict[str, set[LogPath]] = {}
    for pattern in patterns:
        pattern = glob.escape(pattern) if os.path.lexists(pattern) else pattern
        named = [classify(path) for path in glob.glob(pattern) if not path.endswith(".tmp")]
        for log in sorted([*named, *_rotated_siblings(pattern)]):
            if os.path.isfile(log.path):
                families.setdefault(log.family, set()).add(log)
    return [log for family in families.values() for log in sorted(family)]


def _rotated_siblings(pattern: str) -> list[LogPath]:
    stem, _ = os.path.splitext(pattern)
    nearby = (classify(path) for path in glob.glob(stem + "[-._]*"))
    name = os.path.basename(pattern)
    rotated = (log for log in nearby if not log.is_live)
    return [log for log in rotated if fnmatchcase(os.path.basename(log.origin), name)]


def folders_of(pattern: str) -> list[str]:
    """Its folder's pattern, then each above it up to the first that is no glob."""
    folders = [os.path.dirname(pattern) or "."]
    while glob.has_magic(folders[-1]):
        folders.append(os.path.dirname(folders[-1]) or ".")
    return folders


def why_empty(pattern: str) -> str:
    """glob hides a folder that may not be listed, which is the usual cause."""
    folder = folders_of(pattern)[-1]
    try:
        os.listdir(folder)
    except PermissionError as error:
        return f"{folder}: {error.strerror}"
    except OSError:
        pass
    return f"{pattern}: {'is a folder' if os.path.isdir(pattern) else 'no such file'}"
