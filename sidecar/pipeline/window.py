"""The stretch of time that a report counts."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sidecar.decode.events import Event, Timeless


class Window(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None

    def holds(self, time: datetime) -> bool:
        return (self.since or time) <= time <= (self.until or time)

    def opens_at(self, events: Sequence[Event]) -> int | None:
        """The index of the first event that is not before the window."""
        for index, event in enumerate(events):
            if not isinstance(event, Timeless) and event.time >= (self.since or event.time):
                return index
        return None
