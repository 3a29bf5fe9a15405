"""No input may crash the decoders, the checkpoint or what is shown."""

import gzip
import random
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.checkpoint import file as checkpoint
from sidecar.errors import UserError
from sidecar.pipeline.logs import Logs
from sidecar.report import text
from sidecar.report.summary import summarise
from sidecar.settings import load
from sidecar.settings.model import Settings
from sidecar.tail.state import TailState
from sidecar.track.histogram import Histogram
from tests.support.programs import ROOT
from tests.support.story import Replay

LOGS = [gzip.decompress(f.read_bytes()) for f in sorted(ROOT.glob("tests/data/dranet/*/0.log.gz"))]
LOGS = [
    [line for line in log.splitlines(True) if b" db.go" not in line and b" sysfs.go" not in line]
    for log in LOGS
]
LOGS += [f.read_bytes().splitlines(True) for f in sorted(ROOT.glob("tests/data/cases/*.log"))]
LOGS.append((ROOT / "schemas/examples/events.jsonl").read_bytes().splitlines(True))
SETTINGS = (ROOT / "schemas/examples/settings.yaml").read_bytes()
SPICE = [
    b"",
    b"\xff",
    b"\0",
    b"\r",
    b"\n",
    b'"',
    b"\\",
    b"{",
    b"] ",
    b" P ",
    b"9" * 30,
    b"0",
    b"9",
    b" ",
    b"\x1b",
    "\u0663".encode(),
    b"*a ",
    b"&a ",
    b"- ",
    b": ",
]


def mutate(dice, data, times):
    for _ in range(times):
        at = dice.randrange(min(len(data), dice.choice([80, 300, 10**6])) + 1)
        data = data[:at] + dice.choice(SPICE) + data[at + dice.choice([0, 1, 1, 5, 40]) :]
    return data


def can_be_saved(replay):
    state = checkpoint.State(TailState(), replay.logs.state(), Histogram.empty([1]))
    restored = checkpoint.decode(checkpoint.encode(state))
    return Logs(Settings(), restored.logs).view() == replay.logs.view()


def survive(*chunks):
    replay = Replay()
    for chunk in chunks:
        replay.feed(chunk + b"\n")
    assert can_be_saved(replay)
    view, now = replay.view(), datetime.now(UTC)
    shown = text.render(summarise(view, view.own_verdict(now), now))
    assert shown.replace("\n", "").isprintable()
    metrics = replay.metrics()
    assert min(s.value for s in metrics.samples if "timestamp" not in s.name) >= 0
    return metrics


@given(seed=st.integers(0, 10**9))
def test_mutated_logs(seed):
    dice = random.Random(seed)
    log = dice.choice(LOGS)
    at = dice.randrange(len(log))
    lines = [mutate(dice, line, dice.choice([0, 0, 0, 1, 3])) for line in log[at : at + 80]]
    if dice.random() < 0.3:
        lines = dice.choices(lines, k=80)
    if dice.random() < 0.3:
        lines = [line.partition(b" F ")[2] or line for line in lines]
    survive(b"".join(lines[:40]), b"".join(lines[40:]))


@given(seed=st.integers(0, 10**9))
def test_mutated_settings_load_or_are_refused_in_one_line(seed):
    try:
        settings = load.parse(mutate(random.Random(seed), SETTINGS, 2), "file", {})
    except UserError as error:
        assert str(error).startswith("file:")
    else:
        assert settings.address == ("127.0.0.1", 9178)


@pytest.mark.parametrize("log", range(4))
def test_the_state_can_be_saved_after_any_line(log):
    """An unknown outcome or a bad byte in the state once made the checkpoint unreadable."""
    replay = Replay().feed(b"2027-01-02T00:00:00Z stdout P \xff\n")
    for line in LOGS[log]:
        assert can_be_saved(replay.feed(line))
