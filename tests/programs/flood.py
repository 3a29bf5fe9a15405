"""flood.py LOG MAX_BYTES N: the Go driver's `flood`, on the Python emitter."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "schemas/emitters/python"))
from dra_events import EventLog


def work(hooks):
    for _ in range(hooks):
        with log.hook("RunPodSandbox", pod='ns/"pod"\n\udcff'):
            pass


log, began = EventLog(sys.argv[1], int(sys.argv[2])), time.monotonic()
with ThreadPoolExecutor(8) as threads:
    list(threads.map(work, [int(sys.argv[3])] * 8))
took = time.monotonic() - began
log.flush(3)
print(log.dropped, took)
