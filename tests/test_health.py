"""Each problem of a device, what must not be taken for one, and what a rollout keeps."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.checkpoint import devices as saved
from sidecar.devices.model import Identity
from sidecar.health.ledger import Ledger
from sidecar.health.model import Ailment, PcieLink, Presence
from sidecar.judge.warnings import warnings
from sidecar.settings.model import Accepted, Health, Settings
from tests.support.programs import ROOT
from tests.support.ward import Ward

IN_POD = {"link": Presence.AWAY, "namespace": 3}
ON_HOST = {"link": Presence.HERE, "namespace": None}
UNSEEN = {"link": Presence.AWAY, "ports": ()}
NARROW = PcieLink(32, 8)


def table(**rows):
    return pytest.mark.parametrize("row", rows.values(), ids=rows)


def seen():
    return Ward().wait()


def repeat(ward, times, step, pause):
    for _ in range(times):
        step(ward).wait(pause)
    return ward


def flaps(ward, times=3, pause=60):
    return repeat(ward, times, lambda w: w.rise("link_downed"), pause)


def job(ward, pod):
    """The link falls on its way in and out, and comes out before the API shows the pod's end."""
    ward.hold(pod=pod, is_running=False).wait().rise("link_downed").set(**IN_POD).wait()
    ward.hold(pod=pod).wait(60).rise("link_downed").rise("symbol_error", 20)
    return ward.set(**ON_HOST).wait().release().wait(60)


FAULTS = {
    "free_card_leaves_bus_and_slice": (lambda: seen().remove().unlist(), "missing", "PCI bus"),
    "held_card_leaves": (lambda: seen().hold().remove().unlist(), "missing", "PCI bus"),
    "held_card_left_before_we_came": (lambda: Ward().hold().remove().unlist(), "missing", "bus"),
    "held_vf_leaves": (
        lambda: Ward().add("a", kind="vf").wait().hold().remove(),
        "missing",
        "PCI bus",
    ),
    "card_leaves_long_after_the_driver": (
        lambda: seen().change(is_driver_up=False).wait(1000).remove(),
        "missing",
        "PCI bus",
    ),
    "pod_ends_during_an_outage_and_keeps_its_link": (
        lambda: (
            (Ward().add("a", kind="virtual").hold().wait().remove().unlist().wait())
            .change(is_api_up=False)
            .wait()
            .release()
            .change(is_api_up=True)
        ),
        "missing",
        "not come back",
    ),
    "infiniband_flaps_while_its_pod_waits": (
        lambda: flaps(Ward().port(follows_link=False).hold(is_running=False).wait()),
        "flapping",
        "3 times",
    ),
    "card_loses_its_link": (lambda: seen().set(**UNSEEN).unlist(), "missing", "not on the host"),
    "virtual_link_does_not_return": (
        lambda: Ward().add("a", kind="virtual").hold().wait().remove().unlist().wait().release(),
        "missing",
        "not come back",
    ),
    "held_rdma_device_goes": (
        lambda: (
            Ward()
            .set(rdma=Presence.HERE, is_rdma_shared=True)
            .hold()
            .wait()
            .set(rdma=Presence.AWAY)
        ),
        "missing",
        "RDMA device",
    ),
    "carrier_lost": (lambda: seen().port(is_up=False), "down", "no carrier"),
    "down_before_we_came": (lambda: Ward().port(is_up=False, has_been_up=True), "down", "is down"),
    "held_link_switched_off": (
        lambda: seen().hold().set(is_switched_off=True, **IN_POD).port(is_up=False),
        "down",
        "is down",
    ),
    "infiniband_down_under_an_unused_link": (
        lambda: seen().set(is_switched_off=True).port(is_up=False, follows_link=False),
        "down",
        "is down",
    ),
    "slower_than_before": (lambda: seen().speed(100), "slow", "100 Gb/s, and has run at 400"),
    "slower_than_its_like": (lambda: Ward().speed(100), "slow", "3 like it run at 400"),
    "pcie_narrow": (lambda: Ward().pci(link=NARROW), "pcie_degraded", "32 GT/s x8"),
    "pcie_slow": (lambda: Ward().pci(link=PcieLink(2.5, 16)), "pcie_degraded", "2.5 GT/s x16"),
    "pcie_slot_has_shrunk": (
        lambda: seen().pci(link=NARROW, best_link=NARROW),
        "pcie_degraded",
        "has had 32 GT/s x16",
    ),
    "seventeen_flaps_at_once": (lambda: seen().rise("link_downed", 17), "flapping", "17 times"),
    "three_flaps_in_a_pod": (
        lambda: flaps(seen().hold().set(**IN_POD).wait(60)),
        "flapping",
        "3 times",
    ),
    "bad_cable": (
        lambda: repeat(seen(), 10, lambda w: w.rise("symbol_error"), 60),
        "errors",
        "symbol_error of its port rose by 10",
    ),
    "four_bit_counter": (lambda: seen().rise("local_link_integrity_errors", 3), "errors", "by 3"),
    "full_before_we_came": (lambda: Ward().rise("symbol_error", 10**6), "errors", "full at 65535"),
    "steady_loss": (
        lambda: repeat(seen(), 6, lambda w: w.rise("packet_seq_err", 20), 60),
        "errors",
        "packet_seq_err",
    ),
    "loss_fills_its_counter": (lambda: seen().rise("port_xmit_discards", 10**6), "errors", "rose"),
}


@table(**FAULTS)
def test_a_fault_is_named_with_its_cause_and_outlives_a_rollout(row):
    stage, problem, cause = row
    ward = stage().wait(70)
    assert ward.problems() == [("a", problem)]
    (before,) = ward.verdict.device_problems
    assert cause in before.cause
    # The new sidecar comes before the new driver has a slice.
    assert ward.roll_out().change(is_driver_up=False).wait().verdict.device_problems == [before]
    assert ward.change(is_driver_up=True).wait().verdict.device_problems == [before]


@table(**FAULTS)
def test_an_accepted_problem_ends(row):
    stage, problem, _ = row
    ward = stage().wait(70)
    for node, expected in (("cpu-*", [("a", problem)]), ("gpu-*", [])):
        health = Health(accepted=(Accepted("a", problem, node),))
        ward.settings = Settings(node_name="gpu-7", health=health)
        assert ward.wait().problems() == expected


@table(
    healthy=seen,
    never_cabled=lambda: Ward().port(is_up=False).speed(10),
    never_cabled_and_held=lambda: Ward().port(is_up=False).hold(),
    switched_off_after_a_pod=lambda: seen().set(is_switched_off=True).port(is_up=False),
    switched_off_while_its_pod_waits=lambda: (
        seen().set(is_switched_off=True).port(is_up=False).hold(is_running=False)
    ),
    brief_outage=lambda: seen().port(is_up=False).wait(20).rise("link_downed").port(is_up=True),
    state_cannot_be_read=lambda: seen().port(is_up=None),
    held_and_out_of_sight=lambda: seen().hold().set(**UNSEEN),
    held_and_the_api_is_down=lambda: seen().hold().set(**UNSEEN).change(is_api_up=False),
    held_in_exclusive_mode=lambda: (
        Ward().set(rdma=Presence.HERE).hold().wait().set(rdma=Presence.AWAY)
    ),
    slow_to_return=lambda: seen().hold().set(**UNSEEN).wait().release().wait(50).add("a"),
    vf_removed=lambda: Ward().add("a", kind="vf").wait().remove().wait().unlist(),
    vf_removed_from_a_stale_slice=lambda: Ward().add("a", kind="vf").wait().remove(),
    virtual_removed=lambda: Ward().add("a", kind="virtual").wait().remove().wait().unlist(),
    virtual_removed_just_after_its_return=lambda: (
        Ward().add("a", kind="virtual").hold().wait().release().wait().remove().unlist()
    ),
    given_to_vfio=lambda: seen().set(**UNSEEN).pci(driver="vfio-pci"),
    driver_down=lambda: seen().change(is_driver_up=False),
    left_out_by_the_driver_and_later_removed=lambda: seen().unlist().wait(700).remove(),
    replaced_by_its_like=lambda: seen().remove().unlist().wait().add("e"),
    swapped_for_a_slower_model=lambda: seen().add("a", model="cx6").speed(200),
    another_model_is_slower=lambda: Ward().add("a", model="cx6").speed(200),
    two_fabrics=lambda: Ward().speed(200, "ab"),
    two_fabrics_the_other_way=lambda: Ward().speed(200, "cd"),
    switched_to_infiniband=lambda: seen().port(medium="InfiniBand").speed(200),
    down_for_a_moment_as_it_goes_into_a_pod=lambda: (
        seen().port(is_up=False).wait().hold().set(**UNSEEN)
    ),
    noise_on_a_port_that_was_never_up=lambda: (
        Ward().port(is_up=False).wait().rise("symbol_error", 500)
    ),
    soft_roce_goes_when_its_link_moves=lambda: (
        Ward().add("a", kind="virtual").set(rdma=Presence.HERE).wait().set(rdma=Presence.AWAY)
    ),
    one_is_faster=lambda: Ward().speed(800),
    narrow_slot=lambda: Ward().pci(link=NARROW, best_link=NARROW),
    asleep=lambda: seen().pci(link=None),
    old_flaps=lambda: Ward().rise("link_downed", 17),
    rare_flaps=lambda: flaps(seen(), times=6, pause=500),
    one_fall_in_two_counters=lambda: (
        flaps(seen(), times=1).rise("link_downed").rise("link_error_recovery")
    ),
    flaps_while_long_out_of_sight=lambda: (
        seen().change(now=seen().now.replace(year=2028)).rise("link_downed", 9)
    ),
    short_jobs=lambda: job(job(job(job(seen(), "p"), "q"), "r"), "s"),
    sandbox_keeps_failing=lambda: flaps(seen().hold(is_running=False), times=20, pause=10),
    switch_reboot=lambda: seen().rise("link_downed").rise("symbol_error", 5000),
    old_errors=lambda: Ward().rise("symbol_error", 5000),
    rare_errors=lambda: repeat(seen(), 20, lambda w: w.rise("symbol_error"), 120),
    counters_reset=lambda: Ward().rise("symbol_error", 5000).wait().rise("symbol_error", -4950),
    a_peer_died=lambda: repeat(seen(), 4, lambda w: w.rise("packet_seq_err", 10**5), 5),
    discards_long_full=lambda: Ward().rise("port_xmit_discards", 10**6),
)
def test_quiet(row):
    assert row().wait(1000).ever == set()


@table(**FAULTS)
def test_an_outage_of_the_api_mends_nothing(row):
    ward = row[0]().wait(70)
    (before,) = ward.verdict.device_problems
    (after,) = ward.change(is_api_up=False).wait().roll_out().wait().verdict.device_problems
    assert (after.ailment, after.since) == (before.ailment, before.since)
    assert after.held == "holder not known"


def test_a_port_in_sight_that_recovers_is_well_though_its_link_is_out_of_sight():
    ward = seen().hold().set(link=Presence.AWAY).port(key="port 1").wait()
    assert ward.port(is_up=False).wait(40).problems() == [("a", "down")]
    assert ward.port(is_up=True).wait().problems() == []


def test_a_bad_virtual_device_that_is_removed_is_forgotten():
    ward = flaps(Ward().add("a", kind="virtual").wait())
    assert ward.problems() == [("a", "flapping")]
    assert "a" not in ward.remove().unlist().wait().ledger.pasts


def test_a_renamed_card_has_its_problem_once():
    ward = seen().unlist().add("e")
    ward.set("e", identity=Identity("e", "eth-a", pci_address="0000:0a:00.0")).wait()
    assert ward.remove("a").remove("e").wait(40).problems() == [("e", "missing")]


def test_a_bus_that_cannot_be_read_brings_no_card_back():
    ward = seen().remove().unlist().wait(40).set(on_bus=Presence.UNKNOWN, link=Presence.UNKNOWN)
    assert ward.wait().problems() == [("a", "missing")]


@table(down=lambda: seen().port(is_up=False), flapping=lambda: flaps(seen()))
def test_a_bad_link_that_goes_out_of_sight_in_a_pod_stays_bad_for_the_window(row):
    ward = row().wait(40).hold().set(**UNSEEN).wait(800)
    (problem,) = ward.verdict.device_problems
    assert problem.cause.count("when last in sight") == 1
    assert ward.wait(200).problems() == []
    assert (ward.verdict.devices_checked, ward.verdict.devices_unseen) == (4, 1)


@pytest.mark.parametrize("name", ["0000:0a:00.0", "mlx5_2"])
def test_a_device_may_be_accepted_by_any_name_that_its_problem_shows(name):
    ward = Ward(health=Health(accepted=(Accepted(name, "down"),))).set(rdma_device="mlx5_2")
    assert ward.wait().port(is_up=False).wait(40).ever == set()


def test_a_problem_that_comes_back_is_another_event():
    ward = seen().hold().set(**IN_POD)
    topics = set()
    for _ in range(2):
        for _ in range(2):
            ward.port(is_up=False).wait(40).roll_out()
            topics |= {one.topic for one in warnings(ward.verdict, "dra.net")}
        ward.port(is_up=True).wait()
    assert len(topics) == 2


def test_a_lost_card_is_missing_until_it_returns():
    ward = seen().remove().unlist().wait(30 * 86400, every=86400)
    assert ward.roll_out().change(is_api_up=False).wait().problems() == [("a", "missing")]
    assert ward.change(is_api_up=True).add("e", model="other").wait().problems() != []
    assert ward.add("a").wait().problems() == []


def test_a_lost_virtual_device_is_given_up_in_the_end():
    ward = FAULTS["virtual_link_does_not_return"][0]().wait(5 * 3600, every=3600)
    assert ward.problems() == [("a", "missing")]
    assert "a" not in ward.wait(2 * 3600, every=3600).ledger.pasts


@table(
    lost=(lambda: seen().remove().unlist(), "missing"),
    recabled=(lambda: Ward().add("a", model="alone").wait().speed(100), "slow"),
)
def test_once_accepted_a_change_needs_no_entry(row):
    stage, problem = row
    ward = stage().wait(40)
    ward.change(settings=Settings(health=Health(accepted=(Accepted("*", problem),)))).wait()
    assert ward.change(settings=Settings()).wait(100).problems() == []


def test_every_problem_can_be_accepted():
    assert set(Accepted.__annotations__["problem"].__args__) == set(Ailment)


@pytest.mark.parametrize("fault", ["seventeen_flaps_at_once", "four_bit_counter"])
def test_flaps_and_errors_end_with_the_window(fault):
    ward = FAULTS[fault][0]()
    assert ward.wait(890).problems() != []
    assert ward.wait(20).problems() == []


def test_flaps_during_a_rollout_are_counted():
    assert seen().roll_out().rise("link_downed", 3).wait().problems() == [("a", "flapping")]


def test_the_holder_is_named_and_warned_unless_it_is_ending():
    verdict = seen().hold().speed(100).wait(40).verdict
    (warning,) = warnings(verdict, "dra.net")
    assert (verdict.device_problems[0].held, warning.pod) == ("held by ml/p", "ml/p")
    assert "device a has a problem (slow): its port runs at 100 Gb/s" in warning.message
    assert not list(warnings(seen().hold(is_ending=True).speed(100).wait(40).verdict, "dra.net"))


def test_a_ledger_of_version_1_opens_whole():
    data = (ROOT / "tests/data/devices-version-1.json").read_bytes()
    pasts = saved.decode(data, "us")
    assert saved.encode(pasts, "us") == data.strip()
    ward = Ward().remove().unlist().speed(100, "b").rise("link_downed", 4, "c")
    ward.now = pasts["b"].listed_at
    expected = {("a", "missing"), ("b", "slow"), ("c", "flapping")}
    assert set(ward.change(ledger=Ledger(pasts)).wait().problems()) == expected


def test_another_nodes_ledger_is_not_ours():
    assert saved.decode(saved.encode(seen().ledger.pasts, "them"), "us") == {}


STEPS = {
    "down": lambda w: w.port(is_up=False),
    "up": lambda w: w.port(is_up=True),
    "slow": lambda w: w.speed(100),
    "flap": lambda w: w.rise("link_downed", 2),
    "damage": lambda w: w.rise("symbol_error", 6),
    "loss": lambda w: w.rise("packet_seq_err", 60),
    "hold": lambda w: w.hold(),
    "free": lambda w: w.change(pods={}),
    "driver down": lambda w: w.change(is_driver_up=False),
    "driver up": lambda w: w.change(is_driver_up=True),
    "API down": lambda w: w.change(is_api_up=False),
    "API up": lambda w: w.change(is_api_up=True),
}
HARMLESS = ["hold", "free", "driver down", "driver up", "API down", "API up"]
PAUSES = st.sampled_from([5, 35, 65])


@given(st.lists(st.tuples(st.sampled_from(list(STEPS)), PAUSES, st.booleans()), max_size=8))
def test_rollouts_change_no_verdict_and_one_bad_card_blames_no_other(steps):
    steady = seen()
    rolled = seen()
    for name, pause, rolls in steps:
        STEPS[name](steady).wait(pause)
        STEPS[name](rolled.roll_out() if rolls else rolled).wait(pause)
        assert rolled.verdict.device_problems == steady.verdict.device_problems
    assert {device for device, _ in steady.ever} <= {"a"}


@given(st.lists(st.tuples(st.sampled_from(HARMLESS), PAUSES), max_size=8))
def test_pods_and_outages_neither_raise_a_problem_nor_hide_a_lost_card(steps):
    ward = seen().remove("b").unlist("b").wait(35)
    for name, pause in steps:
        assert STEPS[name](ward).wait(pause).problems() == [("b", "missing")]
