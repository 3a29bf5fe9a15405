"""JSON lines: what is valid, and what a bad line costs."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.decode import jsonl
from sidecar.decode.events import KINDS
from sidecar.dranet.reasons import reason_for
from tests.support.programs import ROOT
from tests.support.story import Replay, Story

SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "schemas/event.schema.json").read_text())
)
EXAMPLE = (ROOT / "schemas/examples/events.jsonl").read_bytes()
LINES = EXAMPLE.splitlines(keepends=True)
END = {
    "time": "2027-01-02T09:00:00Z",
    "event": "hook_end",
    "id": "1",
    "hook": "H",
    "status": "noop",
}

KEYS = sorted({key for line in LINES for key in json.loads(line)} | {"v", "reason", "extra"})
TIMES = st.from_regex(
    r"(0000|1900|2000|2027|2028)-[01][0-3]-[023][0189][Tt _][012][034]:[056][09]:[056][09]"
    r"(\.[0-9]{0,10})?(Z|z|[+-][02][34]:?[056]0)?",
    fullmatch=True,
)
VALUES = st.one_of(
    st.sampled_from([None, True, 0, 1, 1.0, 2, -1, 86400, 86401, "", "x" * 512, "x" * 513]),
    st.sampled_from([[], ["a"], [1], {}, "success", "unknown", "untimed_call", *KINDS]),
    st.text(max_size=5),
    st.floats(allow_nan=False, allow_infinity=False),
)


def accepts(value):
    try:
        jsonl.decode_one(json.dumps(value).encode())
    except jsonl.BadLine:
        return False
    return True


@given(
    line=st.sampled_from(LINES),
    changed=st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2),
    removed=st.sets(st.sampled_from(KEYS), max_size=1),
)
def test_schema_and_decoder_agree(line, changed, removed):
    value = {key: v for key, v in (json.loads(line) | changed).items() if key not in removed}
    assert accepts(value) == SCHEMA.is_valid(value)


@given(time=TIMES)
def test_schema_and_decoder_agree_on_times(time):
    assert accepts(END | {"time": time}) == SCHEMA.is_valid(END | {"time": time})


def test_the_example_is_valid():
    assert all(SCHEMA.is_valid(json.loads(line)) for line in LINES)
    assert len(jsonl.decode_all(EXAMPLE)) == len(LINES)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"time":"2027-01-02T09:0', "not_json"),
        (b"plain text", "not_json"),
        (b"[" * 100_000, "not_json"),
        (b'{"event":"x","y":"\xff"}', "bad_utf8"),
        (b"[1]", "not_an_event"),
        (b'{"event":7}', "not_an_event"),
        (b'{"event":"driver_start"}', "missing_key"),
        (END | {"id": 7}, "bad_value"),
        (END | {"status": "unknown"}, "bad_value"),
        (END | {"time": "2027-01-02T09:00:00"}, "bad_time"),
        (END | {"duration_seconds": -1}, "bad_duration"),
        (END | {"duration_seconds": 1e300}, "bad_duration"),
        (END | {"duration_seconds": True}, "bad_duration"),
        (END | {"v": 2}, "unknown_version"),
    ],
    ids=range(14),
)
def test_a_bad_line_is_counted_by_reason_and_costs_nothing_else(bad, reason):
    bad = bad if isinstance(bad, bytes) else json.dumps(bad).encode()
    clean = Replay().feed(EXAMPLE).metrics()
    for at in range(len(LINES)):
        dirty = Replay().feed(b"".join([*LINES[:at], bad, b"\n", *LINES[at:]])).metrics()
        changed = {key: value for key, value in dirty.items() if clean[key] != value}
        assert changed == {f'dranet_sidecar_discarded_lines_total{{reason="{reason}"}}': 1}


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + EXAMPLE,
        EXAMPLE.replace(b"\n{", b"\n\xef\xbb\xbf{"),
        EXAMPLE.replace(b"\n", b"\r\n"),
        EXAMPLE.replace(b"\n", b"\n \n\n"),
        EXAMPLE.replace(b"\n", b"\n\0\0\0"),
        EXAMPLE.replace(b"02T09", b"02 11").replace(b'Z"', b'+02:00"'),
        EXAMPLE.replace(b"02T09", b"02t08").replace(b'Z"', b'-0100"'),
        EXAMPLE.replace(b"}\n", b', "v": 1, "extra": {"a": []}}\n{"event": "new_kind"}\n'),
    ],
    ids=["bom", "joined", "crlf", "blank", "nul", "offset", "compact-offset", "unknown"],
)
def test_other_spellings_give_the_same_result(saved):
    assert Replay().feed(saved).metrics() == Replay().feed(EXAMPLE).metrics()


def test_an_event_that_follows_a_torn_one_on_its_line_is_kept():
    metrics = Replay().feed(LINES[1][:30] + EXAMPLE).metrics()
    assert metrics("sidecar_events_total") == len(LINES)
    assert metrics("sidecar_discarded_lines_total") == 1


def test_broken_lines_cannot_add_up_to_good_ones_in_a_batch():
    start = LINES[0].strip()
    assert jsonl.decode_all(start + b"," + start + b"\n" + start[:-1] + b',"x":[{}\n{}]}\n') is None


def test_label_text_stays_text():
    hook = 'a"b\\c\nd{e}'
    assert Story().hook(hook).metrics()("hook_calls_total", hook=hook) == 1


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ('fail to get configuration via DHCP for "eth1": context deadline exceeded', "DHCPTimeout"),
        ("failed to create DHCP client on interface eth1: permission denied", "DHCPFailed"),
        ("error moving network device x: failed to get link: Link not found", "DeviceNotFound"),
        ("error moving network device x: failed to set up interface x: busy", "MoveFailed"),
        ("routes[0].gateway: invalid IP address format 'x'", "InvalidConfig"),
        ("error moving RDMA device mlx5_0 to namespace x: busy", "RDMAFailed"),
        ("Link\u00a0not  found", "DeviceNotFound"),
        ("something new", "Other"),
        (None, "Other"),
    ],
)
def test_reason_from_error_text(error, reason):
    assert reason_for(error) == reason
