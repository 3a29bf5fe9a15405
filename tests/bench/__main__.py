"""The benchmark. Needs root and tests/install; prints Markdown tables."""

import argparse
import compileall
import random
import tempfile
from pathlib import Path

from tests.bench import fleet, reports, scaling, soak, throughput, versus
from tests.support import network
from tests.support.cluster import Cluster
from tests.support.programs import ROOT, prepare_environment

PARTS = {
    "current": (versus.HEAD, versus.current),
    "ordinary-node": (versus.HEAD, versus.ordinary_node),
    "large-node": (versus.HEAD, versus.large_node),
    "throughput": (versus.HEAD, throughput.throughput),
    "scaling": (scaling.HEAD, scaling.scaling),
    "reports": (reports.HEAD, reports.reports),
    "soak": (soak.HEAD, soak.soak),
    "soak-text": (soak.HEAD, soak.soak_text),
    "fleet": (fleet.HEAD, fleet.fleet),
}
USUAL = list(PARTS)[:4]

parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: the first four")
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
args = parser.parse_args()
if unknown := set(args.parts) - PARTS.keys():
    parser.error(f"no such part: {', '.join(unknown)}")
prepare_environment()
# As in the image. Under PYTHONDONTWRITEBYTECODE, each start would compile the source again.
compileall.compile_dir(ROOT / "sidecar", quiet=1)
network.isolate()
if not network.outside:
    parser.error("root is needed, to make a network namespace")
print(f"Seed {args.seed}")
with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder, "cluster")) as cluster:
    last_head = None
    for head, measure in (PARTS[name] for name in PARTS if name in (args.parts or USUAL)):
        if head != last_head:
            print(f"\n| {' | '.join(head)} |\n{'| --- ' * len(head)}|")
        last_head = head
        for row in measure(cluster, Path(folder), args.seed):
            print(f"| {' | '.join(row)} |", flush=True)
