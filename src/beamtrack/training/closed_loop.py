"""Truncated backpropagation through the loop: a network learns from the probes that it chose itself."""

import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from beamtrack.training.batches import Dataset, TrainingBatch
from beamtrack.training.learner import BATCHES_AT_ONCE
from beamtrack.training.optimiser import Optimiser


class Unrolled:
    """Stands in for an exported network, and keeps the graph of the frames that it has run.

    The network's first `carried` outputs come back as its last inputs.

    Attributes:
        inputs: Those of the latest call.
    """

    def __init__(self, network: nn.Module, carried: int) -> None:
        self._network, self._carried_count = network, carried
        self._device = next(network.parameters()).device
        self._carried: Sequence[Tensor] = ()
        self._outputs: list[Sequence[Tensor]] = []
        self.inputs: Sequence[np.ndarray] = ()

    def __call__(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        self.inputs, fresh = inputs, inputs[: len(inputs) - len(self._carried)]
        outputs = self._network(*map(self.tensor, fresh), *self._carried)
        self._carried, others = outputs[: self._carried_count], outputs[self._carried_count :]
        self._outputs.append(others)
        unchanged = inputs[-self._carried_count :]
        return [*unchanged, *(output.detach().cpu().contiguous().numpy() for output in others)]

    def tensor(self, array: np.ndarray) -> Tensor:
        """The array on the network's device."""
        return torch.as_tensor(array, device=self._device)

    def play(self, frames: Iterator[object], count: int) -> list[Tensor]:
        """Advance `frames` until the network has run `count` times, and cut the graph there.

        Returns each output that is not carried, as [episode, frame, ...].
        """
        while len(self._outputs) < count:
            next(frames)
        outputs, self._outputs = self._outputs, []
        self._carried = [tensor.detach() for tensor in self._carried]
        return [torch.stack(each, dim=1) for each in zip(*outputs, strict=True)]


class ClosedLoopLearner(ABC):
    """Plays several batches in turn, a stretch of frames at a time, with a step of descent after each."""

    round_losses: ClassVar[int] = 512  # So many that few batches are cut short.

    def __init__(self, dataset: Dataset, optimiser: Optimiser) -> None:
        self.optimiser, self._dataset = optimiser, dataset

    @abstractmethod
    def losses(self, batch: TrainingBatch) -> Iterator[Tensor]:
        """The loss of each stretch of the batch's frames in turn."""

    def endless_losses(self, first_batch: int) -> Iterator[Tensor]:
        running: deque[Iterator[Tensor]] = deque()
        numbers = itertools.count(first_batch)
        while True:
            if len(running) < BATCHES_AT_ONCE:
                running.appendleft(self.losses(self._dataset.batch(next(numbers))))
            losses = running.popleft()
            if (loss := next(losses, None)) is not None:
                running.append(losses)
                yield loss
