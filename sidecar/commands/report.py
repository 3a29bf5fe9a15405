"""`report`: saved logs in, a summary or one pod's timeline out."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from itertools import chain

import msgspec

from sidecar.commands.saved import SavedLogs, rereadable
from sidecar.decode.events import Event, LostLine
from sidecar.errors import UserError
from sidecar.report import text, timeline
from sidecar.report.summary import Summary, summarise
from sidecar.settings.load import load
from sidecar.settings.model import Settings
from sidecar.track.counts import Counts
from sidecar.track.tracker import Tracker, TrackerState

Window = tuple[datetime | None, datetime | None]


def main(args: Namespace) -> int:
    settings = load(args.config, {})
    relative = any(isinstance(edge, timedelta) for edge in (args.since, args.until))
    width = max(80, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 80
    with rereadable(args.files) if relative or args.pod else nullcontext(args.files) as files:
        end = _last_time(files) if relative else datetime.now(UTC)
        since, until = (
            end - e if isinstance(e, timedelta) else e for e in (args.since, args.until)
        )
        if since and until and since > until:
            raise UserError("--since is later than --until")
        result: Summary | timeline.Timeline
        if args.pod:
            result = _timeline(files, args.pod, (since, until))
            drawn = timeline.render(result, width)
        else:
            result = _summary(files, settings, (since, until))
            drawn = text.render(result, width)
    if args.json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    else:
        sys.stdout.write(drawn)
    return 0


def _events(files: Sequence[str], quiet: bool = True) -> Iterator[Event]:
    return chain.from_iterable(SavedLogs(files, quiet=quiet).batches())


def _last_time(files: Sequence[str]) -> datetime:
    times = (event.time for event in _events(files) if not isinstance(event, LostLine))
    return max(times, default=datetime.now(UTC))


def _timeline(files: Sequence[str], pod: str, window: Window) -> timeline.Timeline:
    uids, claims = timeline.identify(_events(files), pod)
    found = timeline.collect(_events(files, quiet=False), pod, uids, claims)
    since, until = window
    found.steps = [s for s in found.steps if (since or s.start) <= s.start <= (until or s.start)]
    if not found.steps:
        raise UserError(f"no calls for {pod} here; give NAMESPACE/NAME, a UID or a claim")
    return found


def _summary(files: Sequence[str], settings: Settings, window: Window) -> Summary:
    since, until = window
    logs = SavedLogs(files)
    tracker = Tracker(settings, keep_samples=True)
    ran_past = False
    for batch in logs.batches():
        if until:
            kept = [event for event in batch if isinstance(event, LostLine) or event.time <= until]
            ran_past, batch = ran_past or len(kept) < len(batch), kept
        if since:
            times = ((i, e.time) for i, e in enumerate(batch) if not isinstance(e, LostLine))
            first = next((i for i, time in times if time >= since), None)
            tracker.apply(batch[:first])
            if first is None:
                continue
            tracker, batch, since = _count_afresh(tracker, settings), batch[first:], None
        tracker.apply(batch)
    if since:
        tracker = _count_afresh(tracker, settings)
    for gap in logs.gaps:
        tracker.note_gap(gap.reason)
    now = (until if ran_past else None) or tracker.counts.last_event or datetime.now(UTC)
    tracker.sweep(now)
    return summarise(tracker, logs.decoder, now)


def _count_afresh(tracker: Tracker, settings: Settings) -> Tracker:
    """Earlier events still pair with later ones, but count for nothing themselves."""
    counts = Counts.empty(settings.buckets, settings.pod_buckets, keep_samples=True)
    return Tracker(settings, TrackerState(counts, tracker.state.calls, set(), tracker.state.pods))
