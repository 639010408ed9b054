"""The network of `classifier`. Only training imports it."""

import numpy as np
import torch
from torch import Tensor, nn

from beamtrack.radio.codebook import Codebook

_LOCAL_GAIN = 4.0  # Speeds up the path that all beams share, which needs the least data to learn.


class ClassifierNetwork(nn.Module):
    """Two convolutions over the beams, two LSTM layers, and a logit for each beam.

    A convolution sees a beam and its neighbours in the codebook, so it serves every layout. Each logit
    adds what the memory says of the beam to what the convolutions found there.
    """

    around: Tensor

    def __init__(self, codebook: Codebook, features: int, channels: int, hidden_size: int) -> None:
        super().__init__()
        beams, neighbours = np.arange(codebook.beams)[:, None], codebook.neighbours
        neighbours = neighbours[:, (neighbours >= 0).any(axis=0)]
        around = np.hstack([beams, np.where(neighbours < 0, beams, neighbours)])
        self.register_buffer("around", torch.as_tensor(around.ravel()), persistent=False)
        self.sides = around.shape[1]
        self.convolutions = nn.ModuleList(
            nn.Linear(self.sides * width, channels) for width in (features, channels)
        )
        self.summarise = nn.Sequential(
            nn.Linear(codebook.beams * channels, hidden_size), nn.LayerNorm(hidden_size)
        )
        self.layers = nn.ModuleList(nn.LSTMCell(hidden_size, hidden_size) for _ in range(2))
        self.from_memory = nn.Linear(hidden_size, codebook.beams)
        self.from_neighbours = nn.Linear(channels, 1)
        self.memory_size = 2 * len(self.layers) * hidden_size

    def forward(self, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The next memory[episode, memory_size] and logits[episode, beam]."""
        local, beams = features, self.from_memory.out_features
        for convolution in self.convolutions:
            gathered = local.index_select(1, self.around)
            local = convolution(gathered.reshape(-1, beams, self.sides * local.shape[2])).relu()
        hidden, before, after = self.summarise(local.flatten(1)).relu(), memory.chunk(4, dim=1), []
        for place, layer in enumerate(self.layers):
            output, cell = layer(hidden, before[2 * place : 2 * place + 2])
            hidden = hidden + output
            after += [output, cell]
        logits = self.from_memory(hidden) + _LOCAL_GAIN * self.from_neighbours(local)[..., 0]
        return torch.cat(after, dim=1), logits
