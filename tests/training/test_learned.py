import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import beamtrack
from beamtrack import Codebook, Conditions, Episodes, InputError, make_tracker
from beamtrack.loop import play
from beamtrack.trackers.classifier import Classifier
from beamtrack.trackers.codebook_identity import codebook_difference, codebook_identity
from beamtrack.trackers.learned import LearnedTracker, _spaced
from beamtrack.training.batches import TrainingBatch
from beamtrack.training.gradients import OwnGradients
from beamtrack.training.own_sources import OwnSources
from beamtrack.training.scoring import score
from beamtrack.training.site_learner import SiteLearner

EXAMPLE = Path(__file__).parents[2] / "examples" / "torch_tracker.py"
SMALL = Classifier(hidden_size=16)
CODEBOOKS = {
    "line": Codebook(8),
    "ring": Codebook(8, ring=True),
    "unordered": Codebook(8, unordered=True),
    "planar and wide": Codebook.planar(2, 2).with_wide_beams(2),
    "pairs and cells": Codebook(3).with_ue_beams(2).with_cells(2),
}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def jumping(codebook, episodes=10, frames=17):
    """The best beam is 20 dB above the rest, and is drawn anew in every frame."""
    best = np.random.default_rng(0).choice(np.flatnonzero(codebook.servable), (episodes, frames, 1))
    return Episodes(20.0 * (np.arange(codebook.beams) == best), 0.1, codebook)


def trained(tracker, dataset, steps, path):
    learner = SiteLearner(tracker, "classifier", dataset, None)
    for _ in OwnGradients(0).of_round(learner, 0, steps):
        learner.optimiser.step(0.0)
    learner.export(path, {})
    return replace(tracker, model=str(path))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("model") / "site.onnx"
    return beamtrack.train(jumping(Codebook.ula(4)), SMALL, minutes=0.001, probes=2, out=out).path


def test_same_frame_training_learns_what_only_that_frames_report_tells(tmp_path):
    dataset = OwnSources([jumping(Codebook(8), 40)], None, {"set_b": range(8), "same_frame": True})
    tracker = trained(SMALL, dataset, 50, tmp_path / "m.onnx")
    assert score(tracker, dataset.validation()).loss_db < 1
    ahead = TrainingBatch(dataset.validation()[0].episodes, Conditions(set_b=range(8)))
    assert score(tracker, [ahead]).loss_db > 15


def test_training_learns_to_name_the_next_frames_beam(tmp_path):
    best = np.arange(8)[:, None, None] + 3 * np.arange(17)[:, None]
    episodes = Episodes(20.0 * (np.arange(8) == best % 8), 0.1)
    batch = TrainingBatch(episodes, Conditions(probes=8))
    dataset = type(
        "Dataset", (), {"name": "steps", "codebooks": [episodes.codebook], "batch": lambda _: batch}
    )
    assert score(trained(Classifier(hidden_size=32), dataset, 80, tmp_path / "m.onnx"), [batch]).loss_db < 1


@pytest.mark.parametrize("layout", CODEBOOKS)
def test_every_layout_trains_and_keeps_to_the_budget(layout, tmp_path):
    episodes, given = jumping(CODEBOOKS[layout]), {"probes": 3, "probe_every": 2, "lost_share": 0.2}
    tracker = trained(SMALL, OwnSources([episodes], None, given), 1, tmp_path / "m.onnx")
    trace = play(tracker, episodes, Conditions(**given))
    assert (trace.probes[:, 1:] == [0, 3] * 8).all()
    assert episodes.codebook.servable[trace.served].all()
    assert (trace.best_rank[:, 1:] >= 0).all()


def test_probes_keep_their_distance_while_there_is_room():
    wanted, neighbours = np.array([[3, 4, 2, 5, 1, 6, 0]]), Codebook(7).neighbours
    assert _spaced(wanted, neighbours, 3, 5).tolist() == [[3, 6, 0, 4, 2]]
    assert _spaced(wanted, neighbours, 1, 8).tolist() == [[3, 4, 2, 5, 1, 6, 0, -1]]


def test_a_model_runs_without_torch_and_passes_on_its_settings(model):
    code = (
        "import sys, numpy as np, beamtrack; from beamtrack.loop import play;"
        "from beamtrack.trackers.classifier import Classifier;"
        f"tracker = Classifier(model={str(model)!r});"
        "play(tracker, beamtrack.Episodes(np.zeros((1, 3, 8)), 0.1), beamtrack.Conditions());"
        "print(tracker.hidden_size, 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["16", "False"], done.stderr


def test_training_goes_on_from_a_model(model, tmp_path):
    episodes = jumping(Codebook.ula(4))
    result = beamtrack.train(episodes, Classifier(), start=model, minutes=0.001, out=tmp_path / "m.onnx")
    assert result.before is not None
    assert Classifier(model=str(result.path)).hidden_size == 16


def test_a_missing_or_unsuitable_model_gets_a_message(model):
    with pytest.raises(InputError, match=r"no shipped model.*beamtrack train"):
        play(Classifier(), jumping(Codebook(8)), Conditions())
    with pytest.raises(InputError, match=r"another codebook \(beams: 8, not 9\)"):
        play(Classifier(model=str(model)), jumping(Codebook(9)), Conditions())
    with pytest.raises(ValueError, match="trained with hidden_size=16, not 20"):
        Classifier(model=str(model), hidden_size=20)
    with pytest.raises(InputError, match="is for classifier, not for TorchTracker"):
        make_tracker(f"{EXAMPLE}:TorchTracker:model={model}")


def test_codebooks_differ_only_in_what_both_describe():
    identity = codebook_identity(book := Codebook.ula(4))
    assert codebook_difference(identity, Codebook(8)) is None
    assert codebook_difference(identity, Codebook(8, book.beam_u.astype(np.float32), 4)) is None
    assert codebook_difference(identity, Codebook.ula(8, 8)) == "they differ in elements"
    assert codebook_difference(identity, book.select(np.arange(8)[::-1])) == "they differ in beam_u"
    assert codebook_difference(identity, Codebook(4).with_cells(2)) == "layout: line, not cells"


def test_the_example_trains_and_runs_by_its_spec(tmp_path):
    parked = jumping(Codebook(32), frames=1).power_db.repeat(5, axis=1)
    episodes, spec = Episodes(parked, 0.1), f"{EXAMPLE}:TorchTracker"
    result = beamtrack.train(episodes, f"{spec}:hidden_size=8", minutes=0.001, out=tmp_path / "gru.onnx")
    assert any("worse than scan" in note for note in result.notes)
    summary = beamtrack.run(episodes, spec, model=result.path, probes=2).summary
    assert summary["probes_per_frame"].tolist() == [2]
    assert len(EXAMPLE.read_text().splitlines()) < 60


class Faulty(torch.nn.Module):
    memory_size = 1

    def __init__(self, fault):
        super().__init__()
        self.fault, self.read = fault, torch.nn.Linear(8, 1)

    def forward(self, features, memory):
        logits = self.read(features)[..., 0]
        if self.fault == "raises":
            return 1 / 0
        if self.fault == "batch size":
            return memory + 0, logits.reshape(int(logits.shape[0]), -1)
        return {"swapped": (logits, memory), "alone": logits, "nan": (memory, logits * np.nan)}[self.fault]


@dataclass(frozen=True)
class Mine(LearnedTracker):
    fault: str = ""

    def build_network(self, codebook, features):
        return Faulty(self.fault) if self.fault else None


@pytest.mark.parametrize(
    ("tracker", "cause"),
    [
        (Mine(), "must return a torch.nn.Module"),
        (Mine(fault="raises"), r"test_learned\.py, line \d+, in forward: ZeroDivisionError"),
        (Mine(fault="swapped"), "must return memory"),
        (Mine(fault="alone"), "must return memory"),
        (Mine(fault="nan"), "not a number"),
        (Mine(fault="batch size"), "does not export"),
    ],
)
def test_a_fault_in_a_users_network_gets_one_message(tracker, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        beamtrack.train(jumping(Codebook(8)), tracker, minutes=0.001, out=tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sources": ()}, "needs a SOURCE"),
        ({"sources": [jumping(Codebook(8)), jumping(Codebook(9))]}, "learns one codebook"),
        ({"start": "shipped"}, "no shipped model"),
    ],
)
def test_wrong_requests_are_refused(arguments, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        beamtrack.train(
            **{"sources": jumping(Codebook(8))} | arguments, tracker=SMALL, out=tmp_path / "m.onnx"
        )


@dataclass(frozen=True)
class WithPosition(Classifier):
    uses_position = True

    def features(self, setup, state, feedback, frame):
        return np.abs(frame.position_m[:, :1] - np.arange(setup.beams))[..., None] < 0.5


def test_a_users_network_learns_from_the_position_with_no_probes(tmp_path):
    drives = jumping(Codebook(8), 40)
    drives = replace(drives, user_m=drives.power_db.argmax(axis=2)[..., None] * [1.0, 0, 0])
    dataset = OwnSources([drives], None, {"probes": 0, "position_error_m": 0, "same_frame": True})
    tracker = trained(WithPosition(hidden_size=16), dataset, 60, tmp_path / "m.onnx")
    assert score(tracker, dataset.validation()).loss_db < 1
