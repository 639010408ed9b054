"""`belief`'s graph, rule and ways of probing. What it shares with other trackers is tested with them."""

import logging
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beamtrack
from beamtrack import Codebook, Conditions, Episodes, make_tracker
from beamtrack.loop import play
from beamtrack.study.check_drives import moving, shuffled
from beamtrack.trackers.belief.graph import Kind, graph_of, taps_of
from beamtrack.trackers.belief.serving import first_largest


def test_the_nodes_of_pairs_and_cells_are_a_sum_and_not_a_product():
    codebook = Codebook.planar(4, 8).with_ue_beams(8).with_cells(3)
    graph = graph_of(codebook)
    assert np.bincount(graph.nodes["kind"]).tolist() == [3 * 128, 0, 3 * 8]
    assert graph.beam_of[tuple(graph.pair_of)].tolist() == list(range(3072))
    of_user = graph.nodes[graph.nodes["kind"] == Kind.UE]
    assert of_user["beside"][8, :2].tolist() == [136 + 135, 136 + 129]


@pytest.mark.parametrize("ring", [False, True])
def test_the_taps_of_a_line_are_those_of_a_convolution(ring):
    taps, nearest = taps_of(Codebook(9, ring=ring), 2)
    reached = np.arange(9)[:, None] + np.arange(-2, 3)
    expected = reached % 9 if ring else np.where((reached >= 0) & (reached < 9), reached, 9)
    np.testing.assert_array_equal(taps.node, expected)
    np.testing.assert_array_equal(nearest.node, expected[:, 1:4])
    assert (taps.kind.tolist(), nearest.kind.tolist()) == ([0, 1, 2, 3, 4], [1, 2, 3])


def test_a_wide_beam_is_as_much_wider_as_it_has_fewer_elements():
    graph = graph_of(Codebook.ula(32).with_wide_beams(8))
    assert graph.shape["wide_u"][0] == pytest.approx(4, rel=0.1)
    assert graph.nodes["wide"][:64].tolist() == (64 + np.arange(64) // 8).tolist()


@given(st.lists(st.floats(-1, 1e6, width=32), min_size=1, max_size=70).filter(lambda values: max(values) > 0))
def test_the_largest_value_is_found_by_its_bits(values):
    assert first_largest(np.array(values, np.float32)) == np.argmax(values)


@settings(max_examples=15, deadline=None)
@given(
    names=st.sets(st.sampled_from(["wide", "pairs", "cells"])),
    kind=st.sampled_from(["line", "planar", "ring", "unordered"]),
    kept_share=st.sampled_from([1, 0.8, 0.1]),
    same_frame=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_part_of_any_codebook_gets_a_valid_belief(names, kind, kept_share, same_frame, seed):
    drives = shuffled(moving(frozenset({kind, *names})).take(0, 2))
    kept = np.random.default_rng(seed).random(drives.codebook.beams) < kept_share
    kept[np.flatnonzero(drives.codebook.servable)[:2]] = True
    drives = Episodes(drives.power_db[..., kept], 0.1, drives.codebook.select(np.flatnonzero(kept)))

    def check(loop, state, decision):
        assert np.isfinite(decision.confidence).all()
        assert not decision.scores[:, ~drives.codebook.servable].any()
        assert (decision.scores.sum(axis=1) < 1.001).all()
        assert all(len(set(own[own >= 0])) == (own >= 0).sum() for own in decision.probe)

    play(
        make_tracker("belief"), drives, Conditions(probes=2, snr_db=20, same_frame=same_frame), observe=check
    )


@pytest.mark.parametrize("names", [{"line"}, {"planar", "wide", "pairs", "cells"}])
def test_a_lone_user_is_played_as_one_in_a_batch(names):
    drives, conditions = moving(frozenset(names)), Conditions(probes=6)
    alone, together = (play(make_tracker("belief"), own, conditions) for own in (drives.take(0, 1), drives))
    assert (alone.served[0] == together.served[0]).mean() > 0.95


def test_one_probe_follows_a_user_who_crosses_a_beam_in_every_other_frame(line_of_sight, losses_db):
    episodes = line_of_sight(0.5 * np.sin(np.linspace([-1.5, 1.4, 4.6], [1.5, 4.4, 7.6], 150).T))
    assert losses_db("belief", episodes, Conditions(probes=1, snr_db=25))[0].mean() < 1


def test_a_user_between_two_beams_is_not_passed_back_and_forth(line_of_sight):
    episodes = line_of_sight(np.zeros((8, 300)), 16)
    changes = {
        name: np.count_nonzero(
            np.diff(play(make_tracker(name), episodes, Conditions(probes=4, snr_db=30)).served)
        )
        for name in ("belief", "sweep")
    }
    assert changes["belief"] < 0.1 * changes["sweep"]


def test_the_user_is_found_soon_after_each_gap(line_of_sight, losses_db):
    episodes, frame = line_of_sight(0.5 * np.sin(np.linspace([0, 2, 4], [3, 5, 7], 140).T)), np.arange(140)
    episodes.power_db[:, frame % 35 >= 20] = np.nan
    episodes = episodes.with_powers(episodes.power_db[:, :125])
    losses = losses_db("belief", episodes, Conditions(probes=4, snr_db=30))[0]
    assert losses[:, np.isin(frame[1:125] % 35, range(5, 20))].mean() < 0.5


def test_hearing_the_frame_itself_helps_where_the_best_beam_flickers(losses_db):
    drives, set_b = (
        beamtrack.load("uma", episodes=16, seed=3),
        np.arange(64)[(np.arange(64) // 16 * 2 + np.arange(64)) % 4 == 0],
    )
    ahead, same, held = (
        losses_db(name, drives, Conditions(set_b=set_b, same_frame=same_frame))[0].mean()
        for name, same_frame in (("belief", False), ("belief", True), ("hold", True))
    )
    assert same < 0.6 * ahead
    assert same < 0.3 * held


def test_more_probes_do_not_make_it_worse_in_noise(losses_db):
    drives = beamtrack.load("street", episodes=12, seed=4)
    few, many = (losses_db("belief", drives, Conditions(probes=probes))[0].mean() for probes in (16, 96))
    assert many < 1.05 * few


def test_a_dearer_handover_is_made_less_often():
    drives = beamtrack.load("handover", episodes=4, seed=2, scenario={"duration_s": 4})
    handovers = [
        np.count_nonzero(np.diff(drives.codebook.cell[trace.served]))
        for trace in (
            play(make_tracker("belief"), drives, Conditions(probes=16, handover_ms=cost))
            for cost in (0, 25, 5000)
        )
    ]
    assert handovers[0] > handovers[1] > handovers[2] == 0


def test_a_run_outside_the_trained_range_says_so(line_of_sight):
    episodes = line_of_sight(np.zeros((1, 12)), 8)
    assert not beamtrack.run(episodes, late_frames=5, snr_db=5).notes
    [note] = beamtrack.run(replace(episodes, frame_period_s=0.5), late_frames=6, probes=[2, 4]).notes
    assert "frame period is 500 ms (trained on 4 to 200), the delay of reports is 6 frames" in note


def test_a_server_outside_the_trained_range_says_so(caplog):
    (stop := Event()).set()
    with caplog.at_level(logging.WARNING):
        beamtrack.serve("belief", beams=4, probes=2, bind="tcp://127.0.0.1:*", stop=stop)
    assert "codebook is 4 beams (trained on 8 to 512)" in caplog.text


def test_a_stronger_path_into_another_of_the_users_beams_is_found(losses_db):
    """It leaves the mast as the served one does, so no search among the station's beams shows it."""
    station = Codebook.planar(4, 8)
    lobe_db = -3 * (station.layout.distances(52, np.arange(128)) ** 2).clip(max=10)
    ue_db = np.full((8, 120, 8), -25.0)
    ue_db[..., 0] = 0
    ue_db[np.arange(8), 60:, np.arange(8) % 5 + 2] = 10
    power_db = (lobe_db[:, None] + ue_db[:, :, None]).reshape(8, 120, -1)
    drives = Episodes(power_db, 0.04, station.with_ue_beams(8))
    assert losses_db("belief", drives, Conditions(probes=16, snr_db=30))[0][:, 80:].mean() < 1


def test_the_main_path_runs_on_while_it_is_blocked(line_of_sight):
    track_u, places = np.linspace([-0.6], [0.2], 70).T, []
    direct_db, echo_db = line_of_sight(track_u).power_db, line_of_sight(np.full((1, 70), 0.7)).power_db - 15
    direct_db[:, 50:] -= 60
    drives = line_of_sight(track_u).with_powers(np.maximum(direct_db, echo_db))
    trace = play(
        make_tracker("belief"),
        drives,
        Conditions(probes=8),
        observe=lambda loop, state, decision: places.append(state["link"]["main_u"][0]),
    )
    assert trace.served[0, -1] == echo_db[0, -1].argmax()
    assert places[-1] == pytest.approx(direct_db[0, -1].argmax(), abs=5)
