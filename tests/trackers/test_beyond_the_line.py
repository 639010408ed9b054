"""Trackers beyond the line: planes, rings, pairs, cells and wide beams."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beamtrack import Codebook, Conditions, Episodes, InputError, make_tracker
from beamtrack.loop import Loop, play
from beamtrack.protocol.layouts import suited_to
from beamtrack.study.check_drives import moving
from beamtrack.trackers.common.geometry import geometry_of
from beamtrack.trackers.common.lobes import first_lobes
from beamtrack.trackers.registry import BUILT_IN
from beamtrack.training.fitting import FreeSettings

FOLLOWERS = ["belief", "window", "tabu", "thompson", "pf", "ekf", "ukf", "scan", "pathmap", "a3"]
PLANE = Codebook.planar(8, 8)


def one_path(codebook, true_u, true_v, gain_db=0.0):
    """A path from (true_u, true_v)[episode, frame], with gain_db[episode, frame, beam]."""
    rows, columns = np.indices(codebook.shape).reshape(2, -1)
    channel = np.exp(1j * np.pi * (true_u[..., None] * columns + true_v[..., None] * rows))
    return Episodes(20 * np.log10(np.abs(channel @ codebook.weights) + 1e-3) + gain_db, 0.1, codebook)


def circles(codebook, frames=100, gain_db=0.0):
    turn = np.linspace([0.1, 2, 4], [2.5, 4.5, 6.5], frames).T
    return one_path(codebook, 0.6 * np.cos(turn), 0.3 * np.sin(turn), gain_db)


@pytest.mark.parametrize("name", FOLLOWERS)
def test_a_user_is_followed_in_both_directions_of_a_plane(name, losses_db):
    conditions = Conditions(probes=6, snr_db=30)
    assert losses_db(name, circles(PLANE), conditions)[0].mean() < 0.5
    assert losses_db("hold", circles(PLANE), conditions)[0].mean() > 5


@pytest.mark.parametrize("name", [name for name in FOLLOWERS if name != "thompson"] + ["hold", "hierarchy"])
def test_the_beams_numbering_changes_nothing(name):
    episodes = circles(PLANE.with_wide_beams(4, 2), 60)
    order = np.random.default_rng(0).permutation(episodes.codebook.beams)
    shuffled = Episodes(episodes.power_db[..., order], 0.1, episodes.codebook.select(order))
    served = [play(make_tracker(name), each, Conditions(probes=6)).served for each in (episodes, shuffled)]
    assert (order[served[1]] == served[0]).mean() > 0.9


@pytest.mark.parametrize("name", FOLLOWERS)
def test_the_users_beam_is_followed_round_its_ring(name, losses_db):
    pairs, facing = PLANE.with_ue_beams(8), np.linspace(0, 12, 100)[:, None]
    gain_db = -6 * np.minimum(((pairs.ue_beam - facing + 4) % 8 - 4) ** 2, 4)
    losses, trace = losses_db(name, circles(pairs, gain_db=gain_db), Conditions(probes=14, snr_db=30))
    assert losses.mean() < 1
    assert not trace.acquired[:, 1:].any()


@pytest.mark.parametrize("name", ["belief", "window", "pf", "ukf", "scan", "pathmap"])
def test_a_user_is_followed_across_the_seam_of_a_ring(name, losses_db):
    place = np.linspace([44, 20], [84, -20], 100).T[..., None]
    away = (np.arange(64) - place + 32) % 64 - 32
    power_db = 20 * np.log10(np.abs(np.sinc(away / 3.4)) + 0.003)
    episodes = Episodes(power_db, 0.1, Codebook(64, ring=True))
    assert losses_db(name, episodes, Conditions(probes=4))[0][:, 40:60].max() < 2.5


def two_cells(lead_db):
    """A standing user, for whom cell 1 is lead_db[frame] stronger than cell 0."""
    cells, still = Codebook.ula(8).with_cells(2), np.zeros((1, len(lead_db)))
    return one_path(cells, still + 0.19, still, lead_db[:, None] * cells.cell)


@pytest.mark.parametrize("name", FOLLOWERS)
def test_a_clearly_better_cell_is_taken_and_a_barely_better_one_is_not(name):
    episodes = two_cells(np.repeat([-6.0, 0.3, 15], [5, 75, 60]))
    trace = play(make_tracker(name), episodes, Conditions(probes=8))
    tracking = ~trace.acquired[0]  # An acquisition serves the strongest beam, whichever its cell.
    cell = episodes.codebook.cell[trace.served[0]]
    assert not cell[:80][tracking[:80]].any()
    assert cell[120:].all()


@pytest.mark.parametrize(("settings", "frame"), [
    ("offset_db=2,hysteresis_db=1,trigger_ms=0,filter_k=0", 27),
    ("offset_db=4,hysteresis_db=1,trigger_ms=0,filter_k=0", 31),
    ("offset_db=2,hysteresis_db=3,trigger_ms=0,filter_k=0", 31),
    ("offset_db=2,hysteresis_db=1,trigger_ms=500,filter_k=0", 32),
    # With k = 4, a ramp comes out √2 + 1 frames of 100 ms late.
    ("offset_db=2,hysteresis_db=1,trigger_ms=0,filter_k=4", 30),
])  # fmt: skip
def test_a3_hands_over_when_the_event_says(settings, frame):
    episodes = two_cells(0.5 * np.arange(50) - 9.9)  # Leads by over 3 dB from frame 26.
    trace = play(make_tracker(f"a3:{settings},local_share=0"), episodes, Conditions(set_b=list(range(32))))
    assert episodes.codebook.cell[trace.served[0]].argmax() == frame


def test_hierarchy_probes_the_wide_beams_and_then_those_under_the_best(losses_db):
    codebook, probed = Codebook.ula(16).with_wide_beams(4), []
    episodes = one_path(codebook, np.repeat([[-0.72, 0.3]], 10, axis=1), np.zeros((1, 20)))
    conditions, tracker = Conditions(probes=4), "hierarchy:overlap=1"
    play(
        make_tracker(tracker),
        episodes,
        conditions,
        observe=lambda loop, *_: probed.append(loop.probed[0].copy()),
    )
    assert np.flatnonzero(probed[0]).tolist() == [32, 33, 34, 35]
    assert np.flatnonzero(probed[1] | probed[2]).tolist() == list(range(8))
    assert np.flatnonzero(probed[13] | probed[14]).tolist() == list(range(16, 24))
    assert not losses_db(tracker, episodes, conditions)[0][:, :9].any()
    with pytest.raises(InputError, match="hierarchy needs a layout that this codebook lacks: wide"):
        play(make_tracker("hierarchy"), replace(moving(), snr_db=None), conditions)


@pytest.mark.parametrize("gain_db", [-90, 40])
def test_the_floor_lies_under_the_wide_beams_if_only_they_are_heard(gain_db):
    episodes = one_path(Codebook.ula(8).with_wide_beams(4), np.zeros((1, 2)), np.zeros((1, 2)), gain_db)
    loop = Loop(episodes, Conditions(set_b="wide"))
    floor_db = first_lobes(loop.setup, loop.feedback)["floor_db"]
    assert floor_db == pytest.approx(loop.feedback.strongest_db - 25)


@pytest.mark.parametrize("name", ["belief", "window", "pf", "scan", "pathmap"])
def test_wide_beams_alone_place_the_user_between_them(name, losses_db):
    true_u = np.linspace(-0.8, 0.8, 80)[None]
    episodes = one_path(Codebook.ula(8).with_wide_beams(4), true_u, 0 * true_u)
    conditions = Conditions(set_b="wide", same_frame=True)
    assert (
        losses_db(name, episodes, conditions)[0].mean()
        < 0.5 * losses_db("hold", episodes, conditions)[0].mean()
    )


@pytest.mark.parametrize("codebook", [Codebook.ula(64), PLANE, PLANE.with_ue_beams(4).with_cells(2)])
def test_any_quarter_of_the_search_order_comes_close_to_every_beam(codebook):
    order, layout = geometry_of(codebook).search_order, codebook.layout
    assert sorted(order) == list(range(codebook.beams))
    for first in np.linspace(0, len(order), 7).astype(int):
        lattice = np.roll(order, first)[: len(order) // 4]
        steps = np.abs(layout.coordinates[:, None] - layout.coordinates[lattice]) / layout.spacing
        steps = np.where(layout.link[:, None] == layout.link[lattice], steps.max(axis=2), np.inf).min(axis=1)
        assert steps.max() < (2.01 if len(layout.axes) == 2 else 5.01)


@settings(max_examples=20)
@given(
    names=st.sets(st.sampled_from(["wide", "pairs", "cells"])),
    kind=st.sampled_from(["line", "planar", "ring", "unordered"]),
    budget=st.integers(1, 30),
    every=st.sampled_from([1, 1, 3]),
    late=st.integers(0, 3),
    rsrp=st.sampled_from([0, 0, 2]),
    lost=st.sampled_from([0, 0.3]),
)
def test_no_tracker_but_sweep_ever_passes_its_budget(names, kind, budget, every, late, rsrp, lost):
    episodes = moving(frozenset({kind, *names}))
    conditions = Conditions(
        probes=budget, snr_db=15, probe_every=every, late_frames=late, rsrp_beams=rsrp, lost_share=lost
    )
    played = 0
    for spec in [*BUILT_IN.keys() - {"sweep", "classifier", "position"}, "lstm:adaptive=true"]:
        try:
            suited_to(episodes.codebook, tracker := make_tracker(spec))
        except InputError:
            continue
        spent, played = play(tracker, episodes, conditions).probes[:, 1:].cumsum(axis=1), played + 1
        assert (spent <= budget * (np.arange(1, spent.shape[1] + 1) // every)).all(), spec
    assert played >= 8


@settings(max_examples=15)
@given(name=st.sampled_from(["pathmap", "scan", "pf", "ukf"]), seed=st.integers(0, 999))
def test_no_settings_make_an_estimate_grow_without_bound(name, seed):
    tracker, random = make_tracker(name), np.random.default_rng(seed)
    free = FreeSettings(tracker, ())
    wild = replace(tracker, **free.nearest(random.uniform(-2.3, 2.3, len(free.search(0).centre)))[1])
    episodes = Episodes(random.normal(0, 15, (2, 150, PLANE.beams)), 0.1, PLANE)

    def check(loop, state, decision):
        assert np.isfinite(state["track"]["place"]).all()
        assert np.abs(state.get("mean_db", 0)).max() < 300

    play(wild, episodes, Conditions(probes=32), observe=check)
