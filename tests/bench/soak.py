"""10 million events, 1,000 rotations and 100 SIGKILLs, for the sidecar and for mtail."""

import random
import time
from collections import Counter
from contextlib import ExitStack

from tests.bench.meters import mtail
from tests.support.process import Sidecar
from tests.support.programs import memory_mib, until
from tests.support.rotation import Writer
from tests.support.workload import Node

HEAD = ("Soak", "Sidecar", "mtail")
ROUNDS, ROTATIONS_A_ROUND, PODS_A_ROUND, KILLS = 100, 10, 5450, 100
PACE_SECONDS = 0.3  # between rotations: longer than mtail's poll
CALLS = "hook_calls_total"


def soak(cluster, folder, seed):
    dice, expected, events = random.Random(seed), Counter(), 0
    # The last third has no kills, to show memory in one long life.
    calm_from = ROUNDS * ROTATIONS_A_ROUND * 2 // 3
    kills = set(dice.sample(range(calm_from), KILLS))
    sidecar = Sidecar(folder / "soak", settings={"state_dir": folder / "soak/state"})
    writer = Writer(sidecar.events, numbered=False, keep=40)
    peer_calls, falls, highest, memory = 0, 0, {}, []
    with sidecar, ExitStack() as peer_life:
        peer = peer_life.enter_context(mtail(sidecar.events))
        for round_number in range(ROUNDS):
            node = Node(seed + round_number).run(PODS_A_ROUND)
            lines = node.lines()
            expected.update(node.expected)
            events += len(lines)
            for part in range(ROTATIONS_A_ROUND):
                piece = lines[
                    part * len(lines) // ROTATIONS_A_ROUND : (part + 1)
                    * len(lines)
                    // ROTATIONS_A_ROUND
                ]
                if killed := writer.rotations in kills:
                    peer_calls += peer.scrape()(CALLS) or 0
                writer.write(b"".join(piece[:-20]))
                if killed:
                    time.sleep(dice.uniform(0, 0.01))  # in the middle of reading it
                    sidecar.kill()
                    peer_life.close()
                else:
                    time.sleep(PACE_SECONDS / 2)
                if dice.random() < 0.7:
                    writer.rename(last_words=b"".join(piece[-20:]))
                else:
                    writer.write(b"".join(piece[-20:]))
                    writer.copy_and_truncate()
                if dice.random() < 0.05:
                    writer.compress()
                if killed:
                    sidecar.start()
                    peer = peer_life.enter_context(mtail(sidecar.events))
                time.sleep(PACE_SECONDS / 2)
                counters = until(
                    lambda: (now := sidecar.scrape())(CALLS) is not None and now.counters()
                )
                falls += any(counters.get(key, 0) < value for key, value in highest.items())
                highest = counters
                if writer.rotations > calm_from + 30:
                    memory.append(memory_mib(sidecar.process.pid))
        final = sidecar.wait("sidecar_events_total", events)
        time.sleep(2)
        peer_calls += peer.scrape()(CALLS)
    assert (final.differences(expected), falls) == ({}, 0)
    calls = sum(count for key, count in expected.items() if CALLS in key)
    yield (
        f"Calls counted, of {calls:,} in {events:,} events",
        f"{final(CALLS):,.0f}",
        f"{peer_calls:,.0f}",
    )
    yield "Scrapes with a counter lower than before", str(falls), "after each kill"
    yield "Gaps reported", f"{final('sidecar_log_gaps_total'):.0f}", ""
    yield "Memory over the last 3 million events", f"{memory[0]:.1f}, then {memory[-1]:.1f} MiB", ""
