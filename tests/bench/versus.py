"""The sidecar beside mtail and node_exporter. Each function yields rows of the table."""

import random
import re
import statistics
import time

from tests.bench.meters import Scraper, cpu, mtail, mtail_once, p99, run_once
from tests.bench.node import full_node
from tests.support.metrics import Metrics
from tests.support.peers import node_exporter
from tests.support.programs import SIDECAR, memory_mib, until
from tests.support.recorded import recorded
from tests.support.workload import Node

HEAD = ("Measure", "Sidecar", "Peer", "Ratio", "Goal")
CALLS = "hook_calls_total"
PROBE = (
    b'{"time":"2027-01-02T00:00:00Z","event":"hook_end","id":"x","hook":"Probe%d",'
    b'"status":"noop","duration_seconds":0.1}\n'
)


def rate_row(name, events, ours, theirs, goal):
    shown = (f"{events / seconds:,.0f}" for seconds in (ours, theirs))
    return f"Events per CPU second, {name}", *shown, f"{theirs / ours:.1f}", goal


def time_row(name, ours, theirs, goal):
    return name, f"{ours * 1000:.1f} ms", f"{theirs * 1000:.1f} ms", f"{ours / theirs:.2f}", goal


def replay_cost(log, program):
    """The median CPU of three turns each, and the events that the sidecar counted."""
    turns = [(run_once(SIDECAR, "replay", log), mtail_once(program, log)) for _ in range(3)]
    ours, theirs = (Metrics(turn[2]) for turn in turns[0])
    refused_early = ours(CALLS, hook="NodePrepareResources") or 0
    assert ours(CALLS) - refused_early == theirs(CALLS) > 0
    return ours("sidecar_events_total"), *(
        statistics.median(t[side][0] for t in turns) for side in (0, 1)
    )


def tail_cost(sidecar, data, events, program):
    """Both follow the same file as it grows."""
    start = sidecar.scrape()("sidecar_events_total")
    with mtail(sidecar.events, program) as peer:
        before = cpu(sidecar.process), cpu(peer)
        sidecar.write(data)
        until(lambda: sidecar.scrape()("sidecar_events_total") == start + events, every=1)
        ours = cpu(sidecar.process) - before[0]
        lines = data.count(b"\n")
        until(lambda: peer.scrape()("mtail_lines_total") == lines, timeout=300, every=1)
        return ours, cpu(peer) - before[1]


def throughput(cluster, folder, seed):
    logs = {"JSON": (b"".join(Node(seed).run(108_000).lines()), "peer.mtail", "4")}
    logs |= {
        f"DraNet {run}": (recorded(run) * 1500, "stock.mtail", "2") for run in ("v1.4.0", "main")
    }
    for n, (name, (data, program, goal)) in enumerate(logs.items()):
        (log := folder / "saved.log").write_bytes(data)
        events, ours, theirs = replay_cost(log, program)
        log.unlink()
        yield rate_row(f"{name}, `replay`", events, ours, theirs, goal)
        with full_node(cluster, folder / f"rate-{n}", 16, 8) as sidecar:
            yield rate_row(
                f"{name}, `run`", events, *tail_cost(sidecar, data, events, program), goal
            )
            sidecar.events.unlink()


def latency(cluster, folder, seed):
    dice = random.Random(seed)
    with full_node(cluster, folder / "latency", 16, 8) as sidecar, mtail(sidecar.events) as peer:
        sidecar.write(b"".join(Node(seed).run(200).lines()))
        medians = []
        for url in (sidecar.url, peer.url):
            scraper, delays = Scraper(url), []
            for n in range(1, 41):
                shown = re.compile(rb'calls_total\{hook="Probe%d"[^}]*\} %d\b' % (len(medians), n))
                time.sleep(dice.uniform(0.05, 0.3))
                began = time.perf_counter()
                sidecar.write(PROBE % len(medians))
                while not shown.search(scraper.get(compressed=False)):
                    pass
                delays.append(time.perf_counter() - began)
            medians.append(statistics.median(delays))
    yield time_row("Median from a write to a scrape that shows it", *medians, "0.1")


def large_node(cluster, folder, seed):
    with (
        full_node(cluster, folder / "large", 512, 128) as sidecar,
        mtail(sidecar.events) as tailer,
        node_exporter("--collector.netclass.netlink", f"--path.sysfs={sidecar.sysfs}") as exporter,
    ):
        lines = Node(seed).run(300).lines()
        sidecar.write(b"".join(lines[:3000]))
        sidecar.wait("sidecar_events_total", 3000)
        processes = (sidecar.process, tailer, exporter)
        scrapers = [Scraper(one.url) for one in (sidecar, tailer, exporter)]
        time.sleep(2)
        before, began = [cpu(process) for process in processes], time.monotonic()
        for tenth, line in enumerate(lines[3000:3600]):
            sidecar.write(line)
            for scraper in scrapers if tenth % 150 == 75 else ():
                scraper.get()
            time.sleep(max(0, began + (tenth + 1) / 10 - time.monotonic()))
        ours, *theirs = (cpu(process) - at for process, at in zip(processes, before, strict=True))
        yield time_row("CPU for a steady minute", ours, sum(theirs), "0.5")

        turns = [(scrapers[0].seconds(), scrapers[2].seconds()) for _ in range(200)]
        at_rest, exporters = zip(*turns, strict=True)
        yield time_row("Scrape time, median", *map(statistics.median, (at_rest, exporters)), "0.5")
        yield time_row("Scrape time, p99", p99(at_rest), p99(exporters), "0.5")

        peers = memory_mib(tailer.pid) + memory_mib(exporter.pid)
        tailer.kill()
        backlog = Node(seed + 1).run(54_000).lines()
        data, total, busy, memory = b"".join(backlog), 3600, [], []
        while total < 10_000_000:
            sidecar.write(data)
            total += len(backlog)
            done = re.compile(rb"^dranet_sidecar_events_total (\S+)", re.MULTILINE)
            while float(done.search(scrapers[0].get(compressed=False))[1]) < total:
                time.sleep(0.02)
                busy.append(scrapers[0].seconds())
            memory.append(memory_mib(sidecar.process.pid))
        sidecar.events.unlink()
        yield time_row("Scrape p99 during a backlog (peer: at rest)", p99(busy), p99(at_rest), "3")
        shown = f"{memory[0]:.1f}, then {memory[-1]:.1f} MiB"
        name = "Resident memory after 1 and 10 million events"
        yield name, shown, f"{peers:.1f} MiB", f"{memory[-1] / peers:.2f}", "64 MiB"
