"""Logs recorded from the real driver."""

import gzip

from tests.support.programs import ROOT

DATA = ROOT / "tests/data/dranet"


def recorded(run, restart=0):
    return gzip.decompress((DATA / run / f"{restart}.log.gz").read_bytes())
