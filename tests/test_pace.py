"""Reading at the pace of scrapes: little work between them, and none of them stale."""

import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.judge.facts import Socket
from sidecar.judge.judge import judge
from sidecar.judge.unsettled import is_unsettled
from sidecar.kernel import links
from sidecar.kernel.link_changes import LinkChanges
from sidecar.kernel.locate import Locator
from sidecar.sources import pace
from sidecar.sources.pace import Pace, Purpose
from tests.support.facts import facts, link, log, nic, pending, running
from tests.support.programs import sh, until
from tests.support.story import Story
from tests.support.sysfs import add_rdma_device, rewrite
from tests.support.workload import Node


def play(scrapes, until=0.0):
    """Scrapes are a time and an address. Gives the rounds, and the scrapes that had to wait."""
    plan, rounds, waited, now = Pace(0.0), [], [], 0.0
    for at, address in [*sorted(scrapes), (until, None)]:
        while (due := plan.next_round()).at < at:
            now = max(now, due.at)
            plan.note_round(due.purpose, now)
            rounds.append((now, due.purpose))
        now = at
        if address:
            plan.note_scrape(address, now)
            if not plan.is_fresh(now):
                plan.note_round(Purpose.SCRAPE, now)
                waited.append(now)
    return rounds, waited


@pytest.mark.parametrize("interval", [10, 15, 30])
def test_a_regular_scraper_costs_one_round_a_scrape_and_never_waits(interval):
    rounds, waited = play([(100 + n * interval, "a") for n in range(12)])
    settled = 100 + interval
    assert [at for at in waited if at > settled] == []
    assert [purpose for at, purpose in rounds if at > settled] == [Purpose.SCRAPE] * 10


@pytest.mark.parametrize("interval", [0.5, 1, 2, 3, 4, 5, 15])
def test_the_kernel_is_read_between_a_scrapers_visits_and_not_during_one(interval):
    visits = [100 + n * interval for n in range(60)]
    rounds, _ = play([(at, "a") for at in visits])
    later = [at for at, _ in rounds if at > 120]
    assert later
    assert min(abs(at - visit) for at in later for visit in visits) >= min(interval / 2, 2)


@given(st.lists(st.tuples(st.integers(1, 120), st.integers(0, 119)), min_size=1, max_size=4))
def test_no_regular_scraper_waits_after_its_second_visit(scrapers):
    scrapes = [
        (at, f"address {n}")
        for n, (interval, offset) in enumerate(scrapers)
        for at in range(offset, 1000, interval)
    ]
    rounds, waited = play(scrapes)
    assert [at for at in waited if at > 240] == []
    assert len(rounds) < 1000 / 3 + 1


def test_with_no_scraper_the_judge_still_gets_its_rounds():
    rounds, _ = play([(10, "a"), (25, "a")], until=200)
    later = [(at, purpose) for at, purpose in rounds if at > 40]
    assert later == [(38 + n * pace.IDLE_SECONDS, Purpose.REVIEW) for n in range(1, 5)]


def test_a_change_brings_a_round_forward_but_a_storm_of_them_adds_none():
    plan = Pace(0.0)
    plan.note_round(Purpose.REVIEW, 100)
    for _ in range(1000):
        plan.stir()
    assert plan.next_round() == (100 + pace.UNSETTLED_SECONDS, Purpose.REVIEW)


def test_a_scrape_after_a_change_of_a_link_gets_a_new_reading():
    plan = Pace(0.0)
    plan.outdate()
    assert not plan.is_fresh(0.1)
    plan.note_round(Purpose.SCRAPE, 0.1)
    assert plan.is_fresh(0.2)


def test_a_change_is_not_used_up_by_a_round_that_asks_no_judge():
    plan = Pace(0.0)
    plan.stir()
    plan.note_round(Purpose.SCRAPE, 100)
    assert plan.next_round() == (100 + pace.UNSETTLED_SECONDS, Purpose.REVIEW)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (facts(), False),
        (facts(running(100, nic(ready=100))), False),
        (facts(links=link("host", returned=100)), False),
        (facts(pending(1)), True),
        (facts(running(10, nic(ready=10))), True),
        (facts(running(100, nic(ready=100), is_ending=True)), True),
        (facts(running(100, nic(ready=100)), links=link("host", returned=5)), True),
        (facts(running(100), links=link("host")), True),
        (facts(socket=Socket.CLOSED), True),
        (facts(pods=None, log=log(1, lambda story: story.prepare())), True),
    ],
)
def test_the_judge_looks_again_while_its_verdict_may_change(now, expected):
    assert is_unsettled(now, judge(now)) is expected


def test_by_default_the_kernels_counters_keep_up_with_scrapes(start, net, tmp_path):
    net.veth("nic0")
    port = add_rdma_device(tmp_path / "sys", "mlx5_0")
    sidecar = start(settings={"sysfs": tmp_path / "sys"})
    sidecar.wait("link_transmit_packets_total", 0, device="nic0")
    net.send_packets("nic0", 3)
    rewrite(port / "counters/symbol_error", 101)
    sidecar.wait("link_transmit_packets_total", 3, device="nic0")
    sidecar.wait("rdma_port_events_total", 101, counter="symbol_error")
    net.ip("link set nic0-peer down")
    sidecar.wait("link_up", 0, device="nic0")


def test_a_problem_is_logged_though_nobody_scrapes(start):
    sidecar = start(settings={})
    sidecar.write(bytes(Story(datetime.now(UTC)).wait(-100).prepare("a", "failed")))
    until(lambda: "pod ns/a waits for its network" in sidecar.log)


def test_only_a_change_of_a_link_has_all_links_listed_again(net, monkeypatch):
    net.veth("nic0")
    heard, listings, read_links = [], [], links.read_links
    monkeypatch.setattr(
        links, "read_links", lambda *a, **k: listings.append(1) or read_links(*a, **k)
    )
    changes, locator = LinkChanges(lambda: heard.append(1)), Locator()
    changes.start()
    until(lambda: changes.count is not None)
    count = changes.count
    locator.poll(None, "nic0", count)
    net.send_packets("nic0", 2)
    recounted = locator.poll(None, "nic0", count)
    assert len(listings) == 1 and recounted.found["nic0"].link.counters.transmit_packets == 2
    assert recounted == Locator().poll(None, "nic0")

    net.ip("link set nic0-peer down")
    until(lambda: not locator.poll(None, "nic0", changes.count).found["nic0"].link.up, 10, 1)
    assert heard


def test_a_link_that_has_gone_is_missed_even_before_its_notification(net):
    net.veth("nic0")
    locator = Locator()
    assert locator.poll(None, "nic0", 0).found
    net.ip("link delete nic0")
    assert not locator.poll(None, "nic0", 0).found


def test_changes_are_heard_after_a_flood_of_them(net):
    changes = LinkChanges(lambda: None)
    changes.start()
    until(lambda: changes.count is not None)
    sh("ip", "-batch", "-", input="".join(f"link add new{n} type veth\n" for n in range(300)))
    count = changes.count
    net.veth("nic0")
    until(lambda: changes.count is not None and changes.count > count)


@pytest.fixture
def following(start):
    sidecar = start()
    sidecar.write(bytes(Story().event("driver_start")))
    sidecar.wait("sidecar_events_total", 1)
    return sidecar


def test_a_scrape_is_current_just_after_a_rotation(following):
    for n in range(1, 30):
        following.events.rename(f"{following.events}.202701{n:02}-000000")
        following.write(bytes(Story().wait(n).event("driver_start")))
        assert following.scrape()("driver_starts_total") == n + 1


def test_a_scrape_is_current_after_a_burst_as_when_a_node_fills_up(following):
    lines = Node(1).run(600).lines()
    following.write(b"".join(lines))
    assert following.events.stat().st_size > 2 << 20
    assert following.scrape()("sidecar_events_total") == 1 + len(lines)


def test_the_first_scrape_after_a_silence_shows_the_call_that_hung_in_it(start):
    sidecar = start(deadlines={"RunPodSandbox": 0.1})
    sidecar.write(bytes(Story().event("driver_start")))
    sidecar.wait("sidecar_events_total", 1)
    sidecar.write(bytes(Story().event("hook_start", id="1", hook="RunPodSandbox")))
    time.sleep(0.3)  # the fault is a silence that outlasts the deadline
    assert sidecar.scrape()("hook_deadline_exceeded_total") == 1
