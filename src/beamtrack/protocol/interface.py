"""What a tracker is told, and what it answers. Every array leads with the episode axis."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from beamtrack.radio import streams
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.feedback import Feedback

State = dict[str, np.ndarray]
"""All of a tracker's memory. Names, types and the axes after the first must stay as `start` made them."""


@dataclass(frozen=True, slots=True)
class Setup:
    """What a tracker knows beforehand.

    Attributes:
        codebook: The beams, as far as they are known.
        frame_period_s: The time between frames.
        probes: The budget per frame.
        noise_db: [episode] The noise power in a probe; NaN where it is not known.
        same_frame: Whether `choose` names each frame's beam once that frame's report is in.
        set_b: The beams that the loop probes whatever a tracker asks, if it does.
        probe_every: Beams are probed only in frames whose number is a multiple of this.
        position_error_m: The RMS error of `Frame.position_m` on the ground; None if no position is given.
        handover_s: The air time that a change of cell costs.
    """

    codebook: Codebook
    frame_period_s: float
    probes: int
    noise_db: np.ndarray
    same_frame: bool = False
    set_b: np.ndarray | None = None
    probe_every: int = 1
    position_error_m: float | None = None
    handover_s: float = 0.0

    @property
    def beams(self) -> int:
        """The size of the codebook."""
        return self.codebook.beams

    @property
    def sweep_probes(self) -> int:
        """What an acquisition costs: a probe for every servable beam."""
        return self.codebook.servable_beams


@dataclass(frozen=True, slots=True)
class Frame:
    """The present frame, and the base station's own record of the earlier ones. Most are [episode].

    Attributes:
        index: The frame's number. Live users in one batch may be at different frames.
        served: The beam that carried the last frame's data; in `start` and `update`, this frame's.
        spent: Probes paid for since frame 0, acquisitions included; in `update`, this frame's too.
        acquisitions: How many acquisition frames those include.
        acquired: The number of the latest acquisition frame.
        key: The episode's random stream, for `uniform` and `normal`.
        position_m: [episode, xyz] Where the user says it is in this frame; NaN without a fix. None unless
            `Setup.position_error_m` is set.
    """

    index: np.ndarray
    served: np.ndarray
    spent: np.ndarray
    acquisitions: np.ndarray
    acquired: np.ndarray
    key: np.ndarray
    position_m: np.ndarray | None = None

    def uniform(self, count: int, purpose: str = "") -> np.ndarray:
        """Uniform draws[episode, count]. Within a frame, the same purpose gives the same draws."""
        return streams.uniform(streams.fold_each(self.key, self.index), purpose, count)

    def normal(self, count: int, purpose: str = "") -> np.ndarray:
        """Standard normal draws[episode, count], keyed like `uniform` but independent of it."""
        return streams.normal(streams.fold_each(self.key, self.index), f"normal/{purpose}", count)


@dataclass(frozen=True, slots=True)
class Decision:
    """What to do in one frame.

    Attributes:
        serve: [episode] The beam that carries the data.
        probe: [episode, slot] The beams to probe; -1 leaves a slot empty. A repeated beam counts once.
        acquire: [episode] Whether to probe every servable beam and serve the strongest instead.
        scores: [episode, beam] Higher for beams likelier to be the best.
        confidence: [episode] The probability that `serve` is within 1 dB of the best beam.
    """

    serve: np.ndarray
    probe: np.ndarray
    acquire: np.ndarray | None = None
    scores: np.ndarray | None = None
    confidence: np.ndarray | None = None

    def ranked_beams(self) -> np.ndarray | None:
        """[episode, rank] The beams by falling score, if there are scores."""
        return None if self.scores is None else np.argsort(-self.scores, axis=1, kind="stable")


@dataclass(frozen=True, slots=True)
class Choice:
    """The beam for a frame whose own report has been heard. The fields are those of `Decision`."""

    serve: np.ndarray
    scores: np.ndarray | None = None
    confidence: np.ndarray | None = None


class Tracker(Protocol):
    """A frozen dataclass of settings with these three methods.

    For same-frame reports it needs a fourth, `choose(setup, state, frame) -> Choice`. That is called after
    `update`, leaves the state as it is, and replaces the beam that `decide` named.

    One that needs `Frame.position_m` sets `uses_position = True` on its class.
    """

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        """Make the state from frame 0's sweep."""

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        """Choose this frame's beams, without changing the state."""

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        """End a frame with whatever report came during it. The state may be changed in place."""
