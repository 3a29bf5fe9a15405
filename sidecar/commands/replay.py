"""`replay`: saved logs in, Prometheus text out."""

import sys
from argparse import Namespace
from datetime import UTC, datetime

from prometheus_client.exposition import generate_latest

from sidecar.commands.saved import SavedLogs
from sidecar.metrics import events
from sidecar.metrics.families import Families
from sidecar.settings.load import load
from sidecar.track.tracker import Tracker


def main(args: Namespace) -> int:
    tracker = Tracker(load(args.config, {}))
    logs = SavedLogs(args.files, args.strict)
    for batch in logs.batches():
        tracker.apply(batch)
    for gap in logs.gaps:
        tracker.note_gap(gap.reason)
    now = tracker.counts.last_event or datetime.now(UTC)
    tracker.sweep(now)
    families = events.of_saved_log(tracker, logs.decoder, now)
    sys.stdout.buffer.write(generate_latest(Families(families)))
    return int(args.strict and bool(logs.decoder.state.discarded or logs.gaps))
