import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain, repeat
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import beamtrack
from beamtrack import Conditions, Episodes, InputError
from beamtrack.loop import play
from beamtrack.trackers.belief import Belief
from beamtrack.trackers.lstm import Lstm
from beamtrack.trackers.models import SHIPPED, open_network
from beamtrack.training.batches import TrainingBatch
from beamtrack.training.belief_learner import BeliefLearner
from beamtrack.training.gradients import OwnGradients
from beamtrack.training.lstm_learner import LstmLearner
from beamtrack.training.model_file import load_weights
from beamtrack.training.own_sources import OwnSources, open_complete
from beamtrack.training.scoring import Score, score

KINDS = {"belief": (BeliefLearner, Belief), "lstm": (LstmLearner, Lstm)}


@pytest.fixture(scope="module")
def recording():
    return beamtrack.load("testbed", episodes=20, scenario={"duration_s": 3})


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.mark.parametrize("name", KINDS)
def test_training_learns_and_the_exported_network_equals_the_trained_one(
    name, line_of_sight, tmp_path, monkeypatch
):
    recording = line_of_sight(np.linspace(np.linspace(-0.8, 0.8, 20), np.linspace(0.5, -0.5, 20), 17).T, 16)
    (learner_class, tracker_class), dataset = KINDS[name], OwnSources([recording], None, {"probes": 4})
    learner, losses = learner_class(tracker_class(), dataset, None, {}, 0), []
    for steps in (1, 150):
        for _ in OwnGradients(0).of_round(learner, steps, steps):
            learner.optimiser.step(0.0)
        learner.export(path := tmp_path / f"{steps}.onnx", {})
        losses.append(score(tracker_class(model=str(path)), dataset.validation(), True).loss_db)
    assert losses[1] < 0.7 * losses[0]

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)  # The file has all the bits.
    trained, exported, calls = learner.optimiser.average.module, open_network(path), []

    def compare(inputs, *names):
        ours = exported.run(inputs, *names)
        with torch.no_grad():
            theirs = trained(*map(torch.as_tensor, inputs))
        for one, other in zip(ours, theirs if name == "belief" else [theirs], strict=True):
            np.testing.assert_allclose(one, other.numpy(), atol=2e-3, rtol=1e-3)
        calls.append(len(inputs[0]))
        return ours

    for episodes in (recording, beamtrack.load("street", episodes=1, beams=40, scenario={"duration_s": 1})):
        play(tracker_class().with_network(replace(exported, run=compare)), episodes, Conditions(probes=4))
    assert set(calls) == {20, 1}

    reloaded = type(trained)(**trained.sizes)
    load_weights(reloaded, path)
    weights = {name: values for name, values in trained.state_dict().items() if name != "rule"}
    torch.testing.assert_close(reloaded.state_dict(), weights, rtol=0, atol=0)


def numbered(count, **fields):
    """Episodes whose level gives their number away."""
    return Episodes(np.zeros((count, 30, 8)) - 10 * np.arange(count)[:, None, None], 0.1, **fields)


def numbers_in(batches):
    levels_db = np.concatenate([np.nanmean(batch.episodes.power_db, (1, 2)) for batch in batches])
    return set(np.rint(-levels_db / 10).astype(int).tolist())


@pytest.mark.parametrize("drive", [np.arange(13), np.arange(4), np.arange(14) // 3, np.arange(12) % 2])
def test_held_out_drives_never_reach_a_batch(drive):
    dataset = OwnSources([numbered(len(drive), drive=drive)], None, {})
    held_out, trained_on = numbers_in(dataset.validation()), numbers_in(map(dataset.batch, range(5)))
    assert held_out
    assert not set(drive[list(held_out)]) & set(drive[list(trained_on)])
    assert held_out | trained_on == set(range(len(drive)))


def test_a_copy_of_a_source_is_left_out_so_that_it_cannot_be_on_both_sides():
    sources, notes = open_complete([numbered(6), numbered(5), numbered(6)], {}, None)
    assert [len(source) for source in sources] == [6, 5]
    assert "left out, as it holds the same sweeps" in notes[-1]


@pytest.fixture
def scores_in_turn(monkeypatch):
    """Makes validation give these costs, and the last one from then on."""

    def give(*costs):
        left = chain(costs, repeat(costs[-1]))
        module = import_module("beamtrack.training.train")
        monkeypatch.setattr(module, "score", lambda *_: Score(cost := next(left), 4, cost))

    return give


def test_a_worse_model_is_not_kept_and_replaces_nothing(recording, tmp_path, scores_in_turn):
    scores_in_turn(1, 2)
    quick = partial(beamtrack.train, recording, "belief", start="shipped", minutes=0.002)
    result = quick(out=tmp_path / "new.onnx")
    assert not result.improved
    assert result.path.read_bytes() == (SHIPPED / "belief.onnx").read_bytes()

    scores_in_turn(2, 1)
    adapted = quick(out=tmp_path / "mine.onnx").path.read_bytes()
    assert adapted != result.path.read_bytes()
    with pytest.raises(InputError, match="already exists"):
        quick(out=tmp_path / "mine.onnx")
    scores_in_turn(1, 2)
    assert not quick(out=tmp_path / "mine.onnx", overwrite=True).written
    assert (tmp_path / "mine.onnx").read_bytes() == adapted
    scores_in_turn(2, 1)
    assert (
        quick(out=tmp_path / "new.onnx", overwrite=True).path.read_bytes()
        != (SHIPPED / "belief.onnx").read_bytes()
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.onnx", "new.onnx"]


@pytest.mark.parametrize(("costs", "warnings"), [((1, 2), 1), ((2, 1), 0)])
def test_a_fresh_model_says_if_the_shipped_one_is_better(
    costs, warnings, recording, tmp_path, scores_in_turn
):
    scores_in_turn(*costs)
    result = beamtrack.train(recording, "lstm", minutes=0.001, out=tmp_path / "m.onnx")
    assert sum("worse than the shipped" in note for note in result.notes) == warnings


def test_a_stopped_run_leaves_a_checkpoint_that_repeating_it_keeps(recording, tmp_path):
    def stop(share, score):
        if score:
            raise KeyboardInterrupt

    quick = partial(beamtrack.train, recording, minutes=0.002, out=tmp_path / "m.onnx")
    with pytest.raises(KeyboardInterrupt):
        quick("lstm:window=9", progress=stop)
    saved = (start := tmp_path / "m.checkpoint.onnx").read_bytes()
    with pytest.raises(InputError, match=r"go on from it with --from .*m\.checkpoint\.onnx"):
        quick("lstm:window=9")
    assert start.read_bytes() == saved
    result = quick("lstm", start=start)
    assert open_network(result.path).settings["window"] == 9
    assert list(tmp_path.iterdir()) == [result.path]


def test_a_file_that_appears_during_training_is_not_replaced(recording, tmp_path):
    out = tmp_path / "m.onnx"
    with pytest.raises(InputError, match="appeared during training"):
        beamtrack.train(recording, "lstm", minutes=0.001, out=out, progress=lambda *_: out.write_text("mine"))
    assert out.read_text() == "mine"
    assert open_network(tmp_path / "m.checkpoint.onnx").tracker == "lstm"


@pytest.mark.parametrize("name", KINDS)
def test_a_shuffled_line_trains_as_the_line_in_order(name, line_of_sight):
    ordered = line_of_sight(np.linspace(np.linspace(-0.8, 0.8, 4), np.linspace(0.5, -0.5, 4), 17).T, 16)
    shuffle = np.random.default_rng(0).permutation(32)
    shuffled = ordered.with_powers(ordered.power_db[..., shuffle], codebook=ordered.codebook.select(shuffle))
    (learner_class, tracker_class), weights = KINDS[name], []
    for episodes in (ordered, shuffled):
        batch = TrainingBatch(episodes, Conditions(probes=4))
        dataset = SimpleNamespace(
            batch=lambda _, batch=batch: batch, recorded_beams=0, codebooks=[], layouts={"line"}
        )
        torch.manual_seed(0)
        learner = learner_class(tracker_class(), dataset, None, {}, 0)
        next(learner.endless_losses(0)).backward()
        weights.append([parameter.grad for parameter in learner.network.parameters()])
    torch.testing.assert_close(*weights, atol=1e-4, rtol=1e-2)


def test_the_command_prints_before_and_after(recording, tmp_path):
    beamtrack.simulate(recording, tmp_path / "mine.npz")
    arguments = "train mine.npz --tracker belief --from shipped --minutes 0.01 --out m.onnx".split()  # noqa: SIM905
    done = subprocess.run(
        [sys.executable, "-m", "beamtrack", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Before: loss_db" in done.stdout
    assert "After:  loss_db" in done.stdout
    assert beamtrack.run(recording, "pf,belief", model=tmp_path / "m.onnx").summary["loss_db"].max() < 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"tracker": "sweep", "out": "m.toml"}, "nothing to fit"),
        ({"tracker": "pf"}, "is a .toml file"),
        ({"tracker": "lstm:window=8"}, "must be odd"),
        ({"tracker": "lstm:depth=8"}, "unknown network size"),
        ({"tracker": "lstm:window=9", "start": "shipped"}, "keeps its sizes"),
        ({"start": SHIPPED / "lstm.onnx"}, "is for lstm"),
        ({"minutes": 0}, "minutes"),
        ({"minutes": 1, "steps": 1}, "minutes or steps, not both"),
        ({"workers": 0}, "workers"),
        ({"tracker": "pf", "out": "m.toml", "steps": 5}, "networks only"),
        ({"tracker": "position", "out": "m.npz", "workers": 2}, "networks only"),
        ({"episodes": 1}, "holds out whole drives"),
        ({"sources": numbered(6, drive=np.zeros(6, int))}, "gaps cut it"),
        ({"sources": Episodes(np.where(np.eye(8)[None], 0, np.nan).repeat(5, axis=0), 0.1)}, "are missing"),
        ({"probe_us": 10}, "does not apply"),
        ({"minuets": 1}, "did you mean 'minutes'"),
        ({"tracker": Lstm}, "give an object"),
        ({"out": "notes.toml/m.onnx"}, "cannot be written"),
        ({"sources": (), "snr_db": 10}, "needs a SOURCE"),
        ({"tracker": "pf", "out": "notes.toml"}, "not a beamtrack model"),
    ],
)
def test_wrong_requests_are_refused_and_write_nothing(arguments, cause, recording, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.toml").write_text("mine = 1")
    with pytest.raises(InputError, match=cause):
        beamtrack.train(**{"sources": recording, "out": "m.onnx"} | arguments)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes.toml": "mine = 1"}
