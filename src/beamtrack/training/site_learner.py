"""Trains the network of a `LearnedTracker`, ours or a user's, for one codebook."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from beamtrack.episodes import Episodes
from beamtrack.loop import Loop, play_frames
from beamtrack.metrics.dropouts import scorable_frames
from beamtrack.radio.neighbours import Side
from beamtrack.support.errors import TrackerError
from beamtrack.trackers.codebook_identity import codebook_identity
from beamtrack.trackers.learned import INPUTS, OUTPUTS, LearnedTracker, empty_state, remembered
from beamtrack.trackers.models import Network, open_network, plain_settings
from beamtrack.training.batches import Dataset, TrainingBatch, as_seen_by, check_one_codebook, label_power_db
from beamtrack.training.closed_loop import ClosedLoopLearner, Unrolled
from beamtrack.training.model_file import export_network, load_weights
from beamtrack.training.optimiser import Optimiser, training_device

# Many small steps learn faster here than a few large ones.
_UNROLLED_FRAMES, _EPISODES_AT_ONCE = 8, 32
_LEARNING_RATE, _ADAPTING_RATE = 6e-3, 1.5e-3
_LABEL_SOFTNESS_DB = 0.5
_EXPECTED_LOSS_WEIGHT, _SHARPNESS = 0.5, 2.0
_WORST_LOSS_DB = 20.0
_PROBE_SPACING_DB, _WIDEST_SPACING = 2.5, 32


class SiteLearner(ClosedLoopLearner):
    """Each frame's logits are scored against the true power in the frame whose beam they name."""

    def __init__(self, tracker: LearnedTracker, name: str, dataset: Dataset, start: Path | None) -> None:
        check_one_codebook(name, dataset.name, dataset.codebooks)
        episodes, conditions, _ = as_seen_by(tracker, dataset.batch(0))
        self._tracker, self._name = copy.copy(tracker), name
        vars(self._tracker)["probe_spacing"] = tracker.probe_spacing or _probe_spacing(episodes)
        self.network = self._new_network(Loop(episodes, conditions))
        if start:
            load_weights(self.network, start)
        super().__init__(dataset, Optimiser(self.network, _ADAPTING_RATE if start else _LEARNING_RATE))

    def _new_network(self, loop: Loop) -> Any:
        """Build the tracker's network, sized by the features of the loop's first frame."""
        state = empty_state(loop.feedback)
        state |= remembered(state, loop.feedback)
        features = np.asarray(
            self._tracker.features(loop.setup, state, loop.feedback, loop.frame), np.float32
        )
        network = self._tracker.build_network(loop.setup.codebook, features.shape[-1])
        memory_size = getattr(network, "memory_size", None)
        if not (isinstance(network, torch.nn.Module) and isinstance(memory_size, int) and memory_size > 0):
            raise self._error("build_network must return a torch.nn.Module with a memory_size of 1 or more")
        self._example = [features, np.zeros((len(features), memory_size), np.float32)]
        self._settings = {
            "class": type(self._tracker).__name__,
            "tracker": {key: value for key, value in plain_settings(self._tracker).items() if key != "model"},
            "codebook": codebook_identity(loop.setup.codebook),
            "memory_size": memory_size,
        }
        return network.to(training_device())

    def _error(self, cause: str) -> TrackerError:
        return TrackerError(f"tracker {self._name}: {cause}")

    def losses(self, batch: TrainingBatch) -> Iterator[Tensor]:
        episodes, conditions, _ = as_seen_by(self._tracker, batch)
        episodes = episodes.take(0, _EPISODES_AT_ONCE)
        unrolled, tracker = Unrolled(self.network, carried=1), copy.copy(self._tracker)

        def run(inputs: Any) -> Any:
            outputs = unrolled(inputs)
            if len(outputs) != len(OUTPUTS) or outputs[1].shape != (len(episodes), episodes.codebook.beams):
                raise self._error(
                    "the network must return memory[episode, memory_size], logits[episode, beam]"
                )
            return outputs

        vars(tracker)["network"] = Network(run, self._name, self._settings, {})
        frames = play_frames(tracker, Loop(episodes, conditions, tracker_name=self._name))
        true_db = label_power_db(episodes)[:, 0 if conditions.same_frame else 1 :]
        for first in range(0, true_db.shape[1], _UNROLLED_FRAMES):
            stretch_db = true_db[:, first : first + _UNROLLED_FRAMES]
            (logits,) = unrolled.play(frames, stretch_db.shape[1])
            yield beam_loss(logits, unrolled.tensor(stretch_db))

    def export(self, path: Path, recipe: dict[str, Any]) -> None:
        """Write the averaged weights as a model file, and make sure that it computes the same."""
        network = self.optimiser.average.module.eval()
        about = {"tracker": self._name, "settings": self._settings, "recipe": recipe}
        with torch.no_grad():
            expected = Unrolled(network, carried=1)(self._example)[1]
        try:
            export_network(network, self._example, INPUTS, OUTPUTS, {}, about, path)
            exported = open_network(path).run(self._example)[1]
            np.testing.assert_allclose(exported, expected, rtol=0.02, atol=0.02, err_msg="other logits")
        except Exception as error:  # The exporter's and ONNX Runtime's errors share no narrower base.
            cause = " ".join(str(error.__cause__ or error).split())[:300]
            raise self._error(
                f"its network does not export to ONNX for any number of episodes: {cause}"
            ) from error


def _probe_spacing(episodes: Episodes) -> int:
    """How many beams from the best one the power usually stays near the peak. Closer probes tell little."""
    power_db = label_power_db(episodes)[scorable_frames(episodes)]
    frame, best = (
        np.arange(len(power_db))[:, None],
        np.nan_to_num(power_db, nan=-np.inf).argmax(axis=1)[:, None],
    )
    sides, beside = [Side.LOWER_U, Side.HIGHER_U], best
    for spacing in range(_WIDEST_SPACING):
        beside = np.where(beside < 0, -1, episodes.codebook.neighbours[beside, sides])
        near_peak = power_db[frame, beside] >= power_db[frame, best] - _PROBE_SPACING_DB
        if 2 * np.count_nonzero(near_peak & (beside >= 0)) <= np.count_nonzero(beside >= 0):
            return max(spacing, 1)
    return _WIDEST_SPACING


def beam_loss(logits: Tensor, true_db: Tensor) -> Tensor:
    """The loss of logits[episode, frame, beam] against true_db[episode, frame, beam], NaN where unrecorded.

    It is the cross-entropy with a label that is soft among nearly equal beams, plus the expected loss in dB.
    """
    known = ~true_db.isnan()
    true_db = true_db.nan_to_num(-1e3, neginf=-1e3)
    best_db = true_db.amax(dim=2, keepdim=True)
    scored, loss_db = best_db[..., 0] > -1e3, (best_db - true_db).clamp(max=_WORST_LOSS_DB)
    logits = logits.masked_fill(~known, -1e4)
    cross_entropy = -((-loss_db / _LABEL_SOFTNESS_DB).softmax(dim=2) * known * logits.log_softmax(dim=2))
    expected_db = (_SHARPNESS * logits).softmax(dim=2) * loss_db
    return ((cross_entropy + _EXPECTED_LOSS_WEIGHT * expected_db).sum(dim=2) * scored).mean()
