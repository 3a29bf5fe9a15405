"""Each operation at its usual size and at ten times that."""

import json
import sys
import time
import uuid
from functools import partial

import msgspec
from msgspec import structs

from sidecar.api import objects, slices
from sidecar.checkpoint import file as checkpoint
from sidecar.checkpoint.keeper import Keeper
from sidecar.devices.inventory import Inventory
from sidecar.judge.facts import Socket
from sidecar.judge.judge import judge
from sidecar.metrics import catalog
from sidecar.metrics.exposition import Exposition
from sidecar.metrics.families import values
from sidecar.settings.model import Profile, Settings
from sidecar.tail import succession
from sidecar.tail.state import TailState
from sidecar.track.histogram import Histogram
from tests.bench.fleet import populate
from tests.bench.meters import best_of, run_once
from tests.bench.node import nic
from tests.support.cluster import resource_slice
from tests.support.facts import facts, pending
from tests.support.process import Sidecar
from tests.support.programs import ROOT, SIDECAR, sh, until
from tests.support.story import Replay, Story
from tests.support.ward import Ward
from tests.support.workload import Node

HEAD = ("Operation", "Usual size", "Ten times", "Growth")


def row(name, measure, size):
    small, large = measure(size), measure(size * 10)
    return name, _shown(small), _shown(large), f"{large / small:.1f}"


def _shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def scaling(cluster, folder, seed):
    def log_of(pods):
        log = folder / f"pods-{pods}/log/events.jsonl"
        if not log.exists():
            log.parent.mkdir(parents=True)
            log.write_bytes(b"".join(Node(seed).run(pods).lines()))
        return log

    def command(*words):
        return lambda pods: min(run_once(SIDECAR, *words, log_of(pods))[1] for _ in range(3))

    def start_up(pods):
        sidecar = Sidecar(log_of(pods).parents[1])
        began = time.perf_counter()
        with sidecar:
            until(lambda: sidecar.scrape()("sidecar_events_total"), every=0.01)
            return time.perf_counter() - began

    def save(pods):
        story = Story()
        for n in range(pods):
            story.prepare(f"trainer-{n:030}")
        done = Replay().feed(bytes(story))
        state = checkpoint.State(TailState(), done.logs.state(), Histogram.empty([1]))
        encode = partial(checkpoint.Encoded, state)
        return best_of(5, lambda: Keeper(str(folder), checkpoint.FILE).save(encode))

    def update(count):
        texts = [
            json.dumps(resource_slice("n", [nic(n) for n in range(at, at + 128)]))
            for at in range(0, count, 128)
        ]
        settings, inventory = (
            Settings(profiles={"p": Profile(2, {"rdma": True}, "numaNode")}),
            Inventory(),
        )

        def work():
            found = [
                slices.convert(msgspec.json.decode(t, type=objects.ResourceSlice)) for t in texts
            ]
            inventory.update(found, [], settings)

        return best_of(5, work)

    def check_devices(count):
        ward = Ward()
        for n in range(count):
            ward.add(f"nic{n}").hold(f"nic{n}", f"pod{n}")
        ward.wait()
        return best_of(5, ward.wait)

    def judge_pods(count):
        pods = [
            structs.replace(pending(), uid=f"uid-{n}", name=f"ns/pod-{n}") for n in range(count)
        ]
        now = facts(pods=pods, socket=Socket.CLOSED, details=None)
        assert len(judge(now).problems) == count
        return best_of(5, lambda: judge(now))

    def write_links(count):
        rows = {f"dev-{n}": 10**9 + n for n in range(count)}
        families = [values(metric, rows) for metric in catalog.LINK_COUNTERS.values()]
        exposition = Exposition()
        return best_of(5, lambda: exposition.whole(families))

    def explain_job(count):
        """Each node has two pods, and no driver."""
        names = [f"job{count}-{n}" for n in range(count)]
        populate(cluster, names, f"job{count}")
        command = (SIDECAR, "explain", "--kubeconfig", cluster.kubeconfig, f"default/job{count}-*")
        seconds = best_of(3, lambda: sh(*command, check=False))
        assert sh(*command, check=False).stdout.count("starting") >= 2 * count
        return seconds

    def list_pod_logs(count):
        root = folder / f"pod-logs-{count}"
        for n in range(count):
            namespace, container = ("net", "dranet") if n == 0 else (f"team{n % 10}", "main")
            log = root / f"{namespace}_pod{n}-bbbbb_{uuid.uuid4()}" / container / "0.log"
            log.parent.mkdir(parents=True)
            log.touch()
        return best_of(5, lambda: succession.expand([f"{root}/net_*/dranet/*.log"]))

    def emitter(*program):
        def hooks(count):
            runs = (
                sh(*program, folder / "emitted", 1 << 24, count // 8).stdout.split()
                for _ in range(5)
            )
            return min(float(seconds) for dropped, seconds in runs if dropped == "0")

        return hooks

    help_time = min(run_once(SIDECAR, "--help")[1] for _ in range(5))
    yield "`--help`", _shown(help_time), "", ""
    yield row("Start to first counts, 10,000 events in the log", start_up, 540)
    yield row("`replay`, 100,000 events", command("replay"), 5400)
    yield row("`report`, 100,000 events", command("report"), 5400)
    yield row("`report --pod`, 100,000 events", command("report", "--pod", "ml/trainer-7"), 5400)
    yield row("Checkpoint, 100 open pods", save, 100)
    yield row("Slice update, 128 devices", update, 128)
    yield row("Slice update, 1,280 devices", update, 1280)
    yield row("Check and judge 16 held devices", check_devices, 16)
    yield row("Check and judge 128 held devices", check_devices, 128)
    yield row("Judge 25 waiting pods", judge_pods, 25)
    yield row("Write the counters of 128 links", write_links, 128)
    yield row("`explain`, 16 pods on 8 nodes, without logs", explain_job, 8)
    yield row("Find the driver's log among 110 pods'", list_pod_logs, 110)
    sh("go", "build", "-o", folder / "driver", ".", cwd=ROOT / "tests/programs/driver")
    yield row("400 hooks through the Go emitter", emitter(folder / "driver", "flood"), 400)
    yield row(
        "400 hooks through the Python emitter",
        emitter(sys.executable, ROOT / "tests/programs/flood.py"),
        400,
    )
