"""The drivers' tables of ethtool counters. Their hardware is not here, so these are name lists."""

import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.kernel import nics
from sidecar.kernel.nics import mlx5


def test_tables_agree_and_are_fit_for_labels():
    for table in nics.TABLES:
        assert table.items() <= nics.KINDS.items()
        assert all(re.fullmatch(r"[a-z0-9_.-]{1,31}", name) for name in table)


def counters_of_a_mlx5(pfc):
    """It lists the pauses of the priorities that have PFC, or else the global ones."""
    paused = [f"prio{priority}" for priority in pfc] or ["global"]
    return [
        name
        for name in mlx5.TABLE
        if not (pause := re.match(r".x_(prio\d|global)_pause", name)) or pause[1] in paused
    ]


@pytest.mark.parametrize("pfc", [[], [3]])
def test_a_new_mlx5_lacks_only_the_discards_of_single_priorities(pfc):
    per_queue = [f"rx{n}_{what}" for n in range(256) for what in ("packets", "xdp_drop", "wqe_err")]
    gauges = ["outbound_pci_stalled_rd", "outbound_pci_stalled_wr"]
    of_port = counters_of_a_mlx5(pfc)
    known = nics.positions([*per_queue, *gauges, *of_port])
    assert list(known) == of_port
    left_out = known.keys() - nics.capped(dict.fromkeys(known, 0)).keys()
    assert all(re.fullmatch(r"rx_prio\d_(buf_discard|discards)", name) for name in left_out)


@pytest.mark.parametrize(("busy", "series"), [("prio7", 20), ("", 64)])
def test_a_mlx5_with_pfc_on_all_priorities_loses_no_counter_that_has_risen(busy, series):
    counters = {name: int(busy in name) for name in counters_of_a_mlx5(range(8))}
    kept = nics.capped(counters)
    assert (len(kept), sum(kept.values())) == (series, sum(counters.values()))


def test_only_damage_that_was_not_mended_is_a_physical_error():
    damaged = ["rx_crc_errors_phy", "rx_pcs_symbol_err_phy", "rx_fec_uncorrectable_blocks"]
    others = ["rx_corrected_bits_phy", "rx_fec_corrected_blocks", "rx_pci_signal_integrity", "x"]
    assert list(filter(nics.is_physical_error, damaged + others)) == damaged


@given(st.lists(st.text(max_size=32)), st.integers(0, len(nics.KINDS)), st.integers())
def test_any_names_give_few_known_counters_at_their_own_positions(foreign, count, seed):
    random = Random(seed)
    names = foreign + random.choices(list(nics.KINDS), k=count)
    random.shuffle(names)
    known = nics.positions(names)
    assert known == {name: names.index(name) for name in nics.KINDS.keys() & names}
    chosen = nics.capped(dict.fromkeys(known, 1))
    assert len(chosen) == min(nics.MAX_COUNTERS, len(known))
    assert set(filter(nics.is_physical_error, names)) <= set(chosen)
