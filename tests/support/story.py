"""Write a short event log by hand, and see its metrics without starting a process."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from prometheus_client import generate_latest

from sidecar.decode.decoder import Decoder
from sidecar.decode.events import PREPARE, RUN, UNPREPARE
from sidecar.metrics import events
from sidecar.metrics.families import Families
from sidecar.settings.model import Settings
from sidecar.track.tracker import Tracker
from tests.support.metrics import Metrics


class Story:
    def __init__(self, start=datetime(2027, 1, 2, tzinfo=UTC)):
        self.now, self.lines, self._ids = start, [], itertools.count()

    def __bytes__(self):
        return b"".join(self.lines)

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self

    def event(self, event, **fields):
        line = json.dumps({"time": self.now.isoformat(), "event": event, **fields})
        self.lines.append(line.encode() + b"\n")
        return self

    def start(self, hook, pod=None, **fields):
        call = {"id": str(next(self._ids)), "hook": hook}
        self.event("hook_start", **call, **named(pod), **fields)
        return call

    def hook(self, hook, pod="a", status="success", took=0.1, error=None, **fields):
        call = self.start(hook, pod, **fields)
        return self.wait(took).event("hook_end", **call, status=status, error=error)

    def claims(self, hook, pod, status, claims, /, **fields):
        call = self.start(hook)
        for claim in claims:
            name = f"{pod}-{claim}"
            self.wait(0.1).event(
                "claim_result", **call, status=status, claim_uid=name, claim=f"ns/{name}", **fields
            )
        return self.event("hook_end", **call, status=status)

    def prepare(self, pod="a", status="success", claims=("nic",), anonymous=False, **fields):
        return self.claims(
            PREPARE, pod, status, claims, **named(None if anonymous else pod), **fields
        )

    def unprepare(self, pod="a", status="success", claims=("nic",)):
        return self.claims(UNPREPARE, pod, status, claims)

    def started(self, pod="a"):
        return self.prepare(pod).hook(RUN, pod)

    def metrics(self, **settings):
        return Pipeline(**settings).feed(bytes(self)).metrics(self.now)


def named(pod):
    return {"pod_uid": f"uid-{pod}", "pod": f"ns/{pod}"} if pod else {}


class Pipeline:
    def __init__(self, **settings):
        self.decoder, self.tracker = Decoder(), Tracker(Settings(**settings))

    def feed(self, data, origin=""):
        self.tracker.apply(self.decoder.decode(data, origin))
        return self

    def metrics(self, now=None):
        tracker = self.tracker
        tracker.apply(self.decoder.flush())
        now = now or tracker.counts.last_event or datetime.now(UTC)
        tracker.sweep(now)
        families = events.of_saved_log(tracker, self.decoder, now)
        return Metrics(generate_latest(Families(families)).decode())
