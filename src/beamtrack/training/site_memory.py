"""What a belief network learns of one site under one Set B, beyond what holds on any array."""

import torch
from torch import Tensor, nn

MOST_NODES = 1024
"""Each node has 768 weights here. No recording has the drives to teach more."""
_READING_FEATURES, _SIZE = 4, 128
_SITE_SHARE = 0.85


class SiteMemory(nn.Module):
    """A small recurrent network from all of a codebook's readings to each node's belief.

    Where the probes never change, it can learn which beam a pattern of readings stands for, however far that
    lies from the probed ones. Until it has learned something, the best beam stays the same.
    """

    def __init__(self, nodes: int, memory_size: int) -> None:
        super().__init__()
        self._nodes = nodes
        self.readings = nn.Embedding(nodes + 1, _READING_FEATURES * _SIZE)
        self.normalise, self.remember = nn.LayerNorm(_SIZE), nn.GRUCell(_SIZE, memory_size)
        self.reason = nn.Linear(_SIZE + memory_size, _SIZE)
        self.beliefs = nn.Embedding(nodes + 1, 2 * _SIZE)
        with torch.no_grad():
            self.readings.weight.mul_(0.5 / nodes**0.5)
            self.beliefs.weight.zero_()

    def forward(self, nodes: Tensor, slots: Tensor, memory: Tensor, general: Tensor) -> tuple[Tensor, Tensor]:
        """The next memory[episode, size], and the logits[episode, 2, node] that replace `general`.

        Those are for the next frame's belief, and what to add for this frame's. They stay as they are where
        slots[episode, node] are 0.
        """
        rows, heard, amplitude = slots.amax(dim=0).clamp(max=self._nodes), nodes[..., 0], nodes[..., 1]
        readings = torch.stack([heard, amplitude.sqrt(), amplitude**2, amplitude**6], dim=2).flatten(1)
        pattern = self.normalise(readings @ self.readings(rows).view(-1, _SIZE)).relu()
        memory = self.remember(pattern, memory)
        hidden = pattern + self.reason(torch.cat([pattern, memory], dim=1)).relu()
        own = (hidden @ self.beliefs(rows).view(-1, _SIZE).T).view(slots.shape[0], -1, 2).transpose(1, 2)
        return memory, general + slots[:, :1, None] * (own - _SITE_SHARE * general)
