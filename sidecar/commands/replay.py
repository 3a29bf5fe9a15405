"""`replay`: saved logs in, Prometheus text out."""

import sys
from argparse import Namespace
from datetime import UTC, datetime

from prometheus_client.exposition import generate_latest

from sidecar.commands import saved
from sidecar.metrics.families import Families
from sidecar.metrics.saved import of_saved_log
from sidecar.pipeline.logs import Logs
from sidecar.settings.load import load


def main(args: Namespace) -> int:
    logs = Logs(load(args.config, {}))
    saved.read(args.files, logs, saved.Telling.EACH_LINE if args.strict else saved.Telling.TOTALS)
    view = logs.view()
    now = view.counts.last_event or datetime.now(UTC)
    sys.stdout.buffer.write(generate_latest(Families(of_saved_log(view, now))))
    return int(args.strict and bool(view.counts.discarded or view.counts.gaps))
