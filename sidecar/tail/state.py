"""What the tailer must remember across a restart."""

from msgspec import Struct

from sidecar.tail.items import Gap
from sidecar.tail.stream import Status, Stream

_SPARE_STREAMS = 32
_REMEMBERED_DAMAGE = 64


class TailState(Struct):
    streams: list[Stream] = []
    # Found, but not handed over yet: a gap waits until the lines before it have been read.
    owed_gaps: list[Gap] = []
    told_damage: list[int] = []  # fingerprints of the damaged files that have had their gap
    most_files: int = 0  # held at once

    def forget_old_streams(self) -> None:
        """A file that was only out of sight must not be read again, even if all went at once."""
        gone = [s for s in self.streams if s.status is Status.GONE and s.is_telling]
        kept = set(gone[-(self.most_files + _SPARE_STREAMS) :])
        self.streams = [s for s in self.streams if s.status is not Status.GONE or s in kept]

    def is_new_damage(self, fingerprint: int) -> bool:
        """True once for each damaged file."""
        if fingerprint in self.told_damage:
            return False
        self.told_damage = [*self.told_damage[-_REMEMBERED_DAMAGE - self.most_files :], fingerprint]
        return True
