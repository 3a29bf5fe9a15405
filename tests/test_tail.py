"""Each way in which a log can change under its reader."""

import gzip
import os
import random
import shutil

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sidecar.decode import jsonl
from sidecar.decode.decoder import Decoder
from sidecar.settings.model import Settings
from sidecar.sources import checkpoint
from sidecar.tail import paths
from sidecar.tail.follow import LINGER_SECONDS, MAX_DELETED, Follower
from sidecar.tail.scan import Gap, TailState
from sidecar.tail.stream import MAX_LINE
from sidecar.tail.wake import Waker
from sidecar.track.tracker import Tracker
from tests.support.rotation import Writer
from tests.support.story import Pipeline
from tests.support.workload import Node


def lines(*numbers):
    return b"".join(b'{"n":%d,"padding":"%b"}\n' % (n, b"." * 60) for n in numbers)


class Reader:
    def __init__(self, pattern):
        self.pattern, self.now, self.gaps = str(pattern), 0.0, []
        self.follower = Follower([self.pattern], jsonl.is_whole, clock=lambda: self.now)

    def read(self, **options):
        items = list(self.follower.poll(**options))
        self.gaps += [item.reason for item in items if isinstance(item, Gap)]
        return b"".join(i.lines or b"<too long>\n" for i in items if not isinstance(i, Gap))

    def restart(self):
        state = msgspec.json.decode(msgspec.json.encode(self.follower.state), type=TailState)
        self.follower.close()
        self.follower = Follower([self.pattern], jsonl.is_whole, state, lambda: self.now)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "log").mkdir()
    return tmp_path / "log/events.jsonl"


@pytest.fixture
def reader(path):
    """It has read lines 1 and 2."""
    path.write_bytes(lines(1, 2))
    reader = Reader(path)
    assert reader.read() == lines(1, 2)
    yield reader
    reader.follower.close()


def test_a_line_without_its_newline_is_not_finished(path, reader):
    writer = Writer(path)
    writer.write(lines(3)[:-1])
    assert reader.read() == b""
    writer.write(b"\n")
    assert reader.read(rescan=False) == lines(3)


def test_a_file_that_appears_late(path):
    reader = Reader(path)
    assert reader.read() == b"" and "no such file" in reader.follower.files.problem
    path.write_bytes(lines(1))
    assert reader.read() == lines(1) and reader.follower.files.problem is None


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("how", ["rename", "copy_and_truncate"])
def test_several_rotations_between_two_reads(path, reader, how, numbered, restart):
    writer = Writer(path, numbered)
    for n in range(3, 15):
        writer.write(lines(n))
        getattr(writer, how)()
        if n == 8:
            writer.compress()
    writer.write(lines(15))
    if restart:
        reader.restart()
    assert reader.read() == lines(*range(3, 16))
    writer.compress()
    assert (reader.read(), reader.gaps) == (b"", [])


def test_a_writer_that_goes_on_in_the_renamed_file(path, reader):
    old = Writer(path)
    path.rename(f"{path}.1")
    path.write_bytes(lines(3))
    assert reader.read() == lines(3)
    old.write(lines(4))
    assert reader.read(rescan=False) == lines(4)


def test_a_copy_is_not_read_again_while_it_is_made(path, reader):
    for size in (10, 100, len(lines(1, 2))):
        path.with_suffix(".jsonl.1").write_bytes(lines(1, 2)[:size])
        assert reader.read() == b""


def test_copy_and_truncate_under_a_writer_that_keeps_its_offset(path):
    writer, reader = Writer(path, append=False), Reader(path)
    for n in range(0, 9000, 3000):
        writer.write(lines(*range(n, n + 3000)))
        assert reader.read() == lines(*range(n, n + 3000))
        writer.copy_and_truncate()
        reader.restart()


def test_copy_and_truncate_in_the_middle_of_a_line(path, reader):
    writer = Writer(path)
    for piece in (lines(3)[:20], lines(3)[20:40]):
        writer.write(piece)
        writer.copy_and_truncate()
    writer.write(lines(3)[40:] + lines(4))
    assert reader.read() == lines(3, 4)


def test_truncation_to_the_same_size_without_a_copy_is_a_gap(path, reader):
    path.write_bytes(lines(3, 4))
    os.utime(path, ns=(0, 1))
    assert (reader.read(rescan=False), reader.gaps) == (lines(3, 4), ["truncated"])


def test_delete_and_create_loses_nothing_unread(path, reader):
    Writer(path).write(lines(3))
    path.unlink()
    path.write_bytes(lines(4))
    assert reader.read() == lines(3, 4)
    reader.now += LINGER_SECONDS + 1
    assert (reader.read(), reader.read(), reader.gaps) == (b"", b"", [])
    assert len(reader.follower.files.handles) == 1


def test_a_folder_replaced(path, reader):
    shutil.rmtree(path.parent)
    assert reader.read() == b""
    path.parent.mkdir()
    path.write_bytes(lines(3))
    assert reader.read() == lines(3)


def test_a_symlink_replaced(path):
    reader = Reader(path)
    for n in (1, 2):
        (path.parent / f"target-{n}").write_bytes(lines(n))
        path.with_name("new").symlink_to(f"target-{n}")
        path.with_name("new").replace(path)
        assert reader.read() == lines(n)


def test_an_inode_reused_while_we_were_down_is_a_new_file_and_a_gap(path, reader):
    reader.restart()
    path.write_bytes(lines(7, 8, 9))
    assert (reader.read(), reader.read(), reader.gaps) == (lines(7, 8, 9), b"", ["file_gone"])


def test_files_that_came_and_went_unseen_are_a_gap(path, reader):
    writer = Writer(path, keep=1)
    for n in range(3, 8):
        writer.write(lines(n))
        writer.rename()
    assert (reader.read(), reader.read(), reader.gaps) == (lines(3, 6, 7), b"", ["file_gone"])


def test_old_files_that_were_read_may_go_without_a_gap(path, reader):
    writer = Writer(path, keep=1)
    for n in range(3, 8):
        writer.rename()
        writer.write(lines(n))
        assert reader.read() == lines(n)
        reader.restart()
    assert reader.gaps == []


def test_a_file_that_was_out_of_sight_is_not_read_again(path, reader):
    reader.restart()
    path.rename(path.with_name("away"))
    assert reader.read() == b""
    path.with_name("away").rename(path)
    assert reader.read() == b""


def test_the_kubelets_restart_numbers_and_rotation(tmp_path):
    names = ["2.log.20270102-090000.gz", "2.log.20270102-100000", "2.log", "10.log"]
    for n, name in enumerate(names):
        (tmp_path / name).write_bytes(gzip.compress(lines(n)) if n == 0 else lines(n))
    (tmp_path / "2.log.20270102-100000.tmp").write_bytes(b"\x1f\x8b half written")
    assert Reader(paths.with_restarts(f"{tmp_path}/2.log")).read() == lines(0, 1, 2, 3)
    assert Reader(tmp_path / "*").read() == lines(0, 1, 2, 3)


def test_a_gzip_that_is_cut_short_gives_what_it_has_and_is_a_gap(path):
    whole = lines(*range(5000))
    path.with_suffix(".jsonl.1.gz").write_bytes(gzip.compress(whole)[:-3000])
    reader = Reader(path)
    read = reader.read()
    assert read and whole.startswith(read) and reader.gaps == []
    reader.read(final=True)
    assert reader.gaps == ["damaged_gzip"]


def test_the_limit_on_a_lines_length(path, reader):
    longest = b"x" * MAX_LINE + b"\n"
    writer = Writer(path)
    writer.write(longest + b"y" * (3 * MAX_LINE))
    assert reader.read() == longest + b"<too long>\n"
    reader.restart()
    writer.write(b"yyy\n" + lines(3))
    assert reader.read() == lines(3)


def test_a_torn_line_and_a_long_run_of_nuls_cost_no_good_line(path, reader):
    Writer(path).write(b'{"n":' + bytes(3 * MAX_LINE) + lines(3))
    assert reader.read() == b'{"n":\n' + lines(3)


class Process:
    """The event path of `run`, stepped by hand. A crash returns it to its last checkpoint."""

    def __init__(self, path):
        self.path, self.saved, self.follower = str(path), None, None
        self.crash()

    def crash(self):
        if self.follower:
            self.follower.close()
        state = msgspec.json.decode(self.saved, type=checkpoint.State) if self.saved else None
        self.follower = Follower([self.path], jsonl.is_whole, state and state.tail)
        self.pipeline = Pipeline()
        self.pipeline.decoder = Decoder(state and state.decoder)
        self.pipeline.tracker = Tracker(Settings(), state and state.tracker)

    def save(self):
        tracker = self.pipeline.tracker
        state = (
            self.follower.state,
            self.pipeline.decoder.state,
            tracker.state,
            tracker.counts.setup,
        )
        self.saved = checkpoint.encode(checkpoint.State(*state))

    def read(self, between=lambda: None):
        for item in self.follower.poll():
            if not isinstance(item, Gap):
                self.pipeline.feed(item.lines)
            between()


@given(seed=st.integers(0, 10**9))
@example(seed=2480)  # a file that holds one newline is no copy of another that starts with one
def test_cuts_rotations_and_crashes_never_change_the_totals(tmp_path_factory, seed):
    dice = random.Random(seed)
    node = Node(seed, durations=dice.random() < 0.5).run(dice.randint(2, 12))
    data, path = b"".join(node.lines()), tmp_path_factory.mktemp("log") / "events.jsonl"
    writer = Writer(path, numbered=dice.random() < 0.5, append=dice.random() < 0.7)
    process = Process(path)

    def take(size):
        nonlocal data
        piece, data = data[:size], data[size:]
        return piece

    def disturb():
        dice.choice(
            [
                lambda: writer.rename(last_words=take(data.find(b"\n") + 1)),
                writer.rename,
                writer.copy_and_truncate,
                writer.compress,
                process.save,
                *[lambda: writer.write(take(dice.choice([1, 9, 70, 400, 3000, 6000])))] * 5,
            ]
        )()

    while data:
        dice.choice([disturb] * 8 + [process.read, lambda: process.read(disturb), process.crash])()
    process.read()
    process.read()
    metrics = process.pipeline.metrics()
    process.follower.close()
    writer.close()
    assert metrics.differences(node.expected) == {}
    assert metrics("sidecar_discarded_lines_total") == 0


def test_inotify_wakes_the_reader_even_after_its_folder_is_made_again(path):
    waker, for_ever = Waker(), 10**6
    for _ in range(2):
        waker.watch([str(path.parent)])
        assert waker.wait(for_ever)
        path.touch()
        assert waker.wait(for_ever)
        Writer(path).write(lines(1))
        assert not waker.wait(for_ever)  # a write changes no name
        path.unlink()
        os.rename(path.parent, path.parent.with_name(os.urandom(4).hex()))
        assert waker.wait(for_ever)
        path.parent.mkdir()


def test_fast_rotation_holds_few_deleted_files_open(path, reader):
    writer = Writer(path, keep=1)
    for n in range(3, 50):
        writer.rename()
        writer.write(lines(n))
        assert reader.read() == lines(n)
    assert (len(reader.follower.files.handles), reader.gaps) == (3 + MAX_DELETED, [])
