"""A play with all that happened in each frame, for the frame log and for the pictures of episodes."""

from dataclasses import dataclass

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.loop import Trace
from beamtrack.metrics import FrameScores


@dataclass(frozen=True)
class Playback:
    """One tracker on a batch of episodes, which are numbered from `first_episode`.

    Attributes:
        cause: [episode, frame] The `Cause` of the loss.
        probed_bits: [episode, frame, byte] The probed beams, as packed bits.
        confidence: [episode, frame] The tracker's confidence in the served beam; NaN if it gave none.
    """

    episodes: Episodes
    first_episode: int
    trace: Trace
    scores: FrameScores
    cause: np.ndarray
    probed_bits: np.ndarray
    confidence: np.ndarray

    def probed(self, where: tuple | np.ndarray) -> np.ndarray:
        """[frame, beam] The probed beams in the chosen frames of [episode, frame]; none in an acquisition."""
        bits = self.probed_bits[where] * ~self.trace.acquired[where][:, None]
        return np.unpackbits(bits, axis=1, count=self.episodes.codebook.beams).view(bool)
