"""What the training run needs of each kind of network."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor

from beamtrack.trackers.models import network_path, open_network
from beamtrack.training.optimiser import Optimiser

BATCHES_AT_ONCE = 8
"""A learner draws on at least this many, so that consecutive steps see unlike conditions."""


class Learner(Protocol):
    """A network, with its losses and its model file.

    Attributes:
        round_losses: How many losses a process draws before it drops its batches and begins a new round.
    """

    optimiser: Optimiser
    round_losses: ClassVar[int]

    def endless_losses(self, first_batch: int) -> Iterator[Tensor]:
        """A loss for each step, from the batches numbered `first_batch` and up.

        They depend on nothing but that number and the weights, which change between them.
        """

    def export(self, path: Path, recipe: dict[str, Any]) -> None:
        """Write the averaged weights as a model file."""


@contextmanager
def one_quick_thread() -> Iterator[None]:
    """The layers are too small for threads to pay, and denormal numbers would slow them many times over."""
    open_network(network_path("shipped", "lstm"))  # ONNX Runtime's first session brings denormals back.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
