"""The parts of `belief`'s training that have an answer of their own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import beamtrack
from beamtrack import Codebook, Conditions, Episodes, InputError, make_tracker
from beamtrack.loop import play
from beamtrack.study.check_drives import moving
from beamtrack.trackers.belief import Belief
from beamtrack.trackers.belief.graph import graph_of, taps_of
from beamtrack.trackers.belief.pairs import PAIR_FEATURES, SCRATCH_ROWS, ue_chances
from beamtrack.trackers.belief.rule import Rule
from beamtrack.trackers.models import open_network
from beamtrack.training import rule_search
from beamtrack.training.belief_learner import BeliefLearner
from beamtrack.training.belief_loss import pairing_logits
from beamtrack.training.neighbour_sum import convolve
from beamtrack.training.own_sources import OwnSources

RELEASED = Path(__file__).parents[1] / "released" / "files"


def test_the_sum_over_a_line_of_neighbours_is_a_convolution_with_its_gradients():
    torch.manual_seed(0)
    values, layer = torch.randn(3, 9, 4, requires_grad=True), torch.nn.Conv1d(4, 6, 5, padding=2)
    taps, weight = (
        torch.as_tensor(taps_of(Codebook(9), 2)[0].node),
        layer.weight.permute(2, 1, 0).flatten(0, 1),
    )
    ours, theirs = convolve(values, taps, weight, layer.bias), layer(values.transpose(1, 2)).transpose(1, 2)
    torch.testing.assert_close(ours, theirs.flatten(0, 1))
    gradients = [
        torch.autograd.grad(own.square().sum(), [values, *layer.parameters()]) for own in (ours, theirs)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_training_scores_the_chances_that_the_tracker_uses():
    drives, tracker, states = moving(frozenset({"planar", "pairs", "cells"})).take(0, 1), Belief(), []
    play(tracker, drives, Conditions(probes=8), observe=lambda loop, state, decision: states.append(state))
    graph, taps = (
        graph_of(drives.codebook),
        taps_of(drives.codebook, tracker.network.settings["reach"])[0].node,
    )
    pairs, pairing, link = (states[-1][name][0] for name in ("pairs", "pairing", "link"))
    for node in (5, 100):
        scratch = np.zeros((SCRATCH_ROWS, 3), np.float32)
        ue_chances(graph.nodes, graph.beam_of, taps, pairs, pairing, node, link, scratch)
        known = (pairing, [node], graph.nodes["first_ue"].astype(int), scratch[None, :PAIR_FEATURES])
        logits = pairing_logits(*map(torch.as_tensor, known))
        np.testing.assert_allclose(logits.softmax(dim=2)[0], scratch[PAIR_FEATURES:], atol=1e-5)


def test_the_search_finds_the_best_rule_through_noise():
    random, log_rule = np.random.default_rng(0), rule_search.first_rules({})[0]
    for _ in range(600):
        rules = rule_search.varied_rules(log_rule, steps := random.normal(size=(16, len(log_rule))))
        difficulty = np.tile(random.lognormal(size=16), 2) * random.lognormal(sigma=0.1, size=32)
        misfit = np.log(rules["price"] / 0.04) ** 2 + np.log(rules["saving_frames"] / 5) ** 2
        log_rule = log_rule - rule_search.rule_gradient(steps, difficulty * (1 + 0.1 * misfit))
    found = Rule(*np.exp(log_rule))
    assert (found.price, found.saving_frames) == pytest.approx((0.04, 5), rel=0.3)


def test_a_released_network_grows_into_one_with_the_same_outputs(tmp_path):
    drives, released = beamtrack.load(RELEASED / "sweeps.npz"), Belief(model=str(RELEASED / "belief.onnx"))
    learner = BeliefLearner(released, OwnSources([drives], None, {}), RELEASED / "belief.onnx", {}, 0)
    learner.export(tmp_path / "grown.onnx", {})
    grown, compared = open_network(tmp_path / "grown.onnx"), []

    def compare(*inputs):
        outputs = released.network.run(*inputs)
        for old, new in zip(outputs, grown.run(*inputs), strict=False):
            np.testing.assert_allclose(new[:, : old.shape[1]], old, atol=2e-4, rtol=2e-4)
            compared.append(old)
        return outputs

    play(released.with_network(replace(released.network, run=compare)), drives, Conditions(probes=4))
    assert len(compared) == 6 * 31


def test_a_model_takes_the_layouts_that_it_was_trained_on_and_no_others(tmp_path):
    drives = moving(frozenset({"ring", "wide", "pairs", "cells"}))
    beamtrack.train(
        drives, "belief:hidden_size=16,focus_size=8", steps=40, same_frame=True, out=tmp_path / "m.onnx"
    )
    tracker = make_tracker(f"belief:model={tmp_path / 'm.onnx'}")
    assert set(tracker.layouts) == {"ring", "wide", "pairs", "cells"}
    assert tracker.network.settings["rules"]["cells"] != tracker.network.settings["rules"]["line"]
    with pytest.raises(InputError, match="layout: planar"):
        beamtrack.run(moving(frozenset({"planar"})), tracker)


def test_under_set_b_a_site_is_learned_that_no_geometry_explains(tmp_path, losses_db):
    """Each probed beam stands for one far away, so only a memory of the site can name it."""
    random, set_b, best = np.random.default_rng(0), (2, 6, 10, 14), np.array([13, 9, 0, 5])
    spot = random.integers(4, size=(30, 33, 1))
    power_db = random.normal(-25, 0.5, (30, 33, 16))
    np.put_along_axis(power_db, np.take(set_b, spot), -10, axis=2)
    np.put_along_axis(power_db, best[spot], 0, axis=2)
    drives = Episodes(power_db, 0.1, Codebook(16).arranged("unordered"))
    beamtrack.train(
        drives[:20], start="shipped", steps=100, set_b=set_b, same_frame=True, out=tmp_path / "site.onnx"
    )
    adapted, conditions = f"belief:model={tmp_path / 'site.onnx'}", Conditions(set_b=set_b, same_frame=True)
    assert losses_db("belief", drives[20:], conditions)[0].mean() > 5
    assert losses_db(adapted, drives[20:], conditions)[0].mean() < 0.5
    elsewhere = beamtrack.load("street", episodes=4, scenario={"array.elements": 8, "duration_s": 4})
    assert losses_db(adapted, elsewhere, Conditions(probes=4, snr_db=30))[0].mean() < 1
