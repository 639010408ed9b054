"""Trains the paper's network on windows gathered in the closed loop, its own mistakes included."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from beamtrack.loop import Loop, play
from beamtrack.metrics.dropouts import scorable_frames
from beamtrack.protocol.interface import Decision, State
from beamtrack.support.errors import InputError
from beamtrack.trackers.lstm import EXTRA_INPUTS, INPUTS, OUTPUTS, Lstm
from beamtrack.trackers.models import Network, open_network
from beamtrack.training.batches import Dataset, TrainingBatch, as_seen_by
from beamtrack.training.learner import BATCHES_AT_ONCE
from beamtrack.training.lstm_network import LstmNetwork
from beamtrack.training.model_file import export_network, load_weights
from beamtrack.training.optimiser import Optimiser, training_device

_KEPT_WINDOWS = 120_000
_WINDOWS_PER_STEP = 512
_USES_PER_WINDOW = 4


class LstmLearner:
    """Keeps the latest windows, each labelled with the best beam's bin, or the edge if that lies outside."""

    round_losses: ClassVar[int] = 4096  # The kept windows start empty, and fill in a quarter of these.

    def __init__(
        self, tracker: Lstm, dataset: Dataset, start: Path | None, sizes: dict[str, int], seed: int
    ) -> None:
        self._tracker, self._device = tracker, training_device()
        sizes = open_network(start, "lstm").settings if start else sizes
        self.network = LstmNetwork(**sizes).to(self._device)
        if start:
            load_weights(self.network, start)
        self.optimiser = Optimiser(self.network, 1e-3 if start else 6e-3)
        self._dataset, self._seed, sizes = dataset, seed, self.network.sizes
        self._window_shape = sizes["history_frames"], 2 * sizes["window"] + EXTRA_INPUTS

    def endless_losses(self, first_batch: int) -> Iterator[Tensor]:
        """Each is of some of the latest windows. Another batch is played once they have been used enough."""
        random = np.random.default_rng([self._seed, first_batch])
        windows = np.zeros((_KEPT_WINDOWS, *self._window_shape), np.float16)
        labels, gathered, used = np.zeros(_KEPT_WINDOWS, np.int64), 0, 0
        for played in itertools.count(1):
            batch = as_seen_by(self._tracker, self._dataset.batch(first_batch + played - 1))
            for new_windows, new_labels in self._gather(batch):
                rows = (gathered + np.arange(len(new_labels))) % _KEPT_WINDOWS
                windows[rows], labels[rows] = new_windows, new_labels
                gathered += len(rows)
            if played > 100 and not gathered:
                raise InputError(f"{self._dataset.name}: there are no frames with signal to train on")
            while used < _USES_PER_WINDOW * gathered:
                rows = random.integers(min(gathered, _KEPT_WINDOWS), size=_WINDOWS_PER_STEP)
                used += _WINDOWS_PER_STEP
                yield self._loss(windows[rows], labels[rows])
                if played < BATCHES_AT_ONCE:
                    break

    def _loss(self, windows: np.ndarray, labels: np.ndarray) -> Tensor:
        logits = self.network.logits(torch.as_tensor(windows, device=self._device).float())
        wanted = one_hot(torch.as_tensor(labels, device=self._device), logits.shape[1]).float()
        return binary_cross_entropy_with_logits(logits, wanted, reduction="sum") / len(labels)

    def _predict(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        with torch.no_grad():
            return [self.network(torch.as_tensor(inputs[0], device=self._device)).cpu().numpy()]

    def _gather(self, batch: TrainingBatch) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each frame's windows[episode, frame, input] and labels[episode], where it can be scored."""
        episodes, window = batch.episodes, self.network.sizes["window"]
        best = np.nan_to_num(episodes.power_db, nan=-np.inf).argmax(axis=2)
        scorable, frames = scorable_frames(episodes), []

        def keep(loop: Loop, state: State, decision: Decision) -> None:
            frame = loop.frame.index[0]
            usable = scorable[:, frame]
            labels = np.clip(best[:, frame] - state["centre"] + window // 2, 0, window - 1)
            frames.append((state["windows"][usable].astype(np.float16), labels[usable]))

        tracker = self._tracker.with_network(Network(self._predict, "lstm", self.network.sizes, {}))
        play(tracker, episodes, batch.conditions, observe=keep)
        return frames

    def export(self, path: Path, recipe: dict[str, Any]) -> None:
        """Write the averaged weights as a model file."""
        about = {"tracker": "lstm", "settings": self.network.sizes, "recipe": recipe}
        example = [np.zeros((1, *self._window_shape), np.float32)]
        export_network(self.optimiser.average.module, example, INPUTS, OUTPUTS, {}, about, path)
