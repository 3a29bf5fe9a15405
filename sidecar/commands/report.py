"""`report`: saved logs in, a summary or one pod's timeline out."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from sidecar.commands import saved
from sidecar.errors import UserError
from sidecar.pipeline.logs import Logs
from sidecar.pipeline.window import Window
from sidecar.report import text, timeline
from sidecar.report.summary import Summary, summarise
from sidecar.settings.load import load
from sidecar.settings.model import Settings
from sidecar.tail.pipes import rereadable
from sidecar.track.history import History

Edge = datetime | timedelta | None  # a length is counted back from the last event

_EARLIEST = datetime.min.replace(tzinfo=UTC)


def main(args: Namespace) -> int:
    settings = load(args.config, {})
    is_relative = any(isinstance(edge, timedelta) for edge in (args.since, args.until))
    width = max(80, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 80
    with rereadable(args.files) if is_relative else nullcontext(args.files) as files:
        end = _last_event(files, settings) if is_relative else datetime.now(UTC)
        window = Window(_resolve(args.since, end), _resolve(args.until, end))
        if window.since and window.until and window.since > window.until:
            raise UserError("--since is later than --until")
        result: Summary | timeline.Timeline
        if args.pod:
            result = _timeline(files, settings, args.pod, window)
            drawn = timeline.render(result, width)
        else:
            result = _summary(files, settings, window)
            drawn = text.render(result, width)
    if args.json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    else:
        sys.stdout.write(drawn)
    return 0


def _resolve(edge: Edge, end: datetime) -> datetime | None:
    if not isinstance(edge, timedelta):
        return edge
    try:
        return end - edge
    except OverflowError:
        return _EARLIEST


def _last_event(files: Sequence[str], settings: Settings) -> datetime:
    logs = Logs(settings)
    saved.read(files, logs, saved.Telling.NOTHING)
    return logs.view().counts.last_event or datetime.now(UTC)


def _timeline(
    files: Sequence[str], settings: Settings, pod: str, window: Window
) -> timeline.Timeline:
    logs = Logs(settings)
    saved.read(files, logs, new_history=lambda: History(partial(_is_meant, pod)))
    found = timeline.assemble(pod, logs.histories(), logs.take_missed(), window)
    if not found.steps:
        raise UserError(f"no calls for {pod} here; give NAMESPACE/NAME, a UID or NAMESPACE/CLAIM")
    return found


def _is_meant(asked: str, name: str) -> bool:
    """Metrics call a pod that has no known name `claim/NAME`, without the namespace."""
    return name == asked or (asked.startswith("claim/") and name.endswith(asked[len("claim") :]))


def _summary(files: Sequence[str], settings: Settings, window: Window) -> Summary:
    logs = Logs(settings, window=window, keep_samples=True)
    saved.read(files, logs)
    view = logs.view()
    ran_past = any(pipeline.ran_past_window for pipeline in logs.pipelines.values())
    now = (window.until if ran_past else None) or view.counts.last_event or datetime.now(UTC)
    return summarise(view, view.own_verdict(now), now)
