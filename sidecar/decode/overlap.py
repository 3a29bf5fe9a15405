"""Count a driver once when it writes both JSON events and DraNet's text log.

JSON wins, for each run of the driver in which it appears. Runs are told apart by time,
since the two logs may be separate files that are read one after the other.
"""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from sidecar.decode.events import DriverStart, Event, LostLine, Timed

_SLACK_SECONDS = 1.0  # between the two lines for one call
_START_SECONDS = 60.0  # between the two lines for one start


class Overlap(Struct):
    first_json: datetime | None = None
    last_json: datetime | None = None
    # Set while the last event handed on is a start from the text log.
    text_start: datetime | None = None

    def json_covers(self, run_started: datetime | None) -> bool:
        if self.last_json is None or run_started is None:
            return self.last_json is not None
        return (run_started - self.last_json).total_seconds() < _SLACK_SECONDS

    def from_json(self, events: Sequence[Event]) -> list[Event]:
        out = list(events)
        first = next((event for event in out if not isinstance(event, LostLine)), None)
        if first is None:
            return out
        last = next(event for event in reversed(out) if not isinstance(event, LostLine))
        self.first_json, self.last_json = self.first_json or first.time, last.time
        started, self.text_start = self.text_start, None
        if (
            started
            and isinstance(first, DriverStart)
            and abs((first.time - started).total_seconds()) < _START_SECONDS
        ):
            out.remove(first)
        return out

    def from_text(self, events: Sequence[Timed], run_started: datetime | None) -> list[Event]:
        if (first := self.first_json) and self.json_covers(run_started):
            events = [
                event
                for event in events
                if (first - event.time).total_seconds()
                > (_START_SECONDS if isinstance(event, DriverStart) else _SLACK_SECONDS)
            ]
        if events:
            self.text_start = events[-1].time if isinstance(events[-1], DriverStart) else None
        return list(events)
