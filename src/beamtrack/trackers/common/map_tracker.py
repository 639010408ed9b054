"""What `scan` and `pathmap` share: a track of the served path, and a belief about every beam's power."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from beamtrack.protocol.interface import Choice, Decision, Frame, Setup, State
from beamtrack.radio.feedback import Feedback
from beamtrack.radio.layout import LAYOUTS
from beamtrack.support.records import constants_of
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.geometry import geometry_of, surroundings_of
from beamtrack.trackers.common.lobes import first_lobes, revise_lobes
from beamtrack.trackers.common.power_map import LEVEL, first_map, remember, switch_path
from beamtrack.trackers.common.reports import PEAK, Report, first_reference_db, list_report
from beamtrack.trackers.common.served_lobe import fit_lobe, score_beams
from beamtrack.trackers.common.track import aim_ahead

_SETTING_PERIOD_S = 0.1


@settings
class MapTracker(ABC):
    """Serves its track, and moves it to another path once that is believed to be stronger.

    Each beam's power in dB has a mean and a variance. The rates are for 100 ms frames, and scale with time.

    Attributes:
        spacing: The distance between the probes on the path, in beam widths; at least one beam.
        margin_db: Another path must be this much stronger to be served...
        audible_db: ...and this much stronger than the noise.
        caution: A remembered power counts as this many standard deviations less.
        wander_db: The standard deviation of a beam's change in a frame...
        shock: ...which grows by this share of any change in the served path's power...
        doubt: ...and by this share of what that path lacks of its long-run peak.
        common_share: The share of the served path's change that all beams are taken to follow.
        forgetting: The share by which every mean returns to the floor in a frame.
        sharing_widths: A reading also tells of beams within about this many beam widths...
        sharing_ue_beams: ...and within this many of the user's beams.
        spill: A beam that is stronger than believed may be the skirt of a new peak. So this share of the
            surprise adds to the standard deviation of the beams...
        spill_widths: ...within about this many beam widths.
        detail: The share of a reading's misfit to the main lobe that is taken to be the beam's own...
        detail_frames: ...and for how long.
    """

    layouts: ClassVar[tuple[str, ...]] = LAYOUTS

    spacing: Positive
    margin_db: NonNegative
    audible_db: NonNegative
    caution: NonNegative
    wander_db: Positive
    shock: NonNegative
    doubt: NonNegative
    common_share: Share
    forgetting: Share
    sharing_widths: Positive
    sharing_ue_beams: Positive
    spill: NonNegative
    spill_widths: Positive
    detail: Share
    detail_frames: Positive

    @cached_property
    def _map_rules(self) -> np.ndarray:
        return constants_of(self, MapTracker)

    @abstractmethod
    def start_track(
        self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame
    ) -> None:
        """Add `track` to the state, from frame 0's report and its `PEAK`[episode]."""

    @abstractmethod
    def follow(self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame) -> None:
        """Move `track` on by a later report."""

    @abstractmethod
    def cell_bias_db(self, setup: Setup, state: State, rivals: np.ndarray) -> np.ndarray:
        """[episode, cell] What is added to each cell's best other path, rivals[episode, cell]."""

    @abstractmethod
    def probes(self, setup: Setup, state: State, aims: np.ndarray, frame: Frame) -> np.ndarray:
        """probe[episode, slot] for a frame that serves each `AIM`[episode]."""

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        episodes, lobes = len(frame.index), first_lobes(setup, feedback)
        report = list_report(setup, feedback, reference_db := first_reference_db(feedback))
        peaks, levels = np.zeros(episodes, PEAK), np.zeros(episodes, LEVEL)
        peaks["beam"], peaks["jumped"] = frame.served, True
        peaks["power_db"] = levels["path_db"] = levels["peak_db"] = np.nan_to_num(feedback.strongest_db)
        levels["scale"] = 1
        state = {"lobe": lobes, "level": levels, "detail_db": np.zeros(feedback.power_db.shape, np.float32)}
        state["reference_db"] = reference_db
        state["mean_db"], state["variance"] = first_map(feedback, lobes)
        self.start_track(setup, state, report, peaks, frame)
        return self._fit(setup, state, report, peaks)

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        aims, serve, scores = self._rank(setup, state, frame)
        return Decision(serve, self.probes(setup, state, aims, frame), scores=scores)

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        report, geometry = list_report(setup, feedback, state["reference_db"]), geometry_of(setup.codebook)
        revise_lobes(setup, state["lobe"], report)
        episodes, cells = len(frame.index), geometry.shape["cells"][0]
        peaks, rivals = np.zeros(episodes, PEAK), np.zeros((episodes, cells), PEAK)
        remember(
            *geometry[:2],
            surroundings_of(setup.codebook),
            *report,
            state["track"],
            state["lobe"],
            state["level"],
            state["mean_db"],
            state["variance"],
            setup.frame_period_s / _SETTING_PERIOD_S,
            self._map_rules,
            peaks,
            rivals,
        )
        switch_path(peaks, rivals, self.cell_bias_db(setup, state, rivals), state["level"], self.margin_db)
        if not setup.codebook.unordered:
            self.follow(setup, state, report, peaks, frame)
        return self._fit(setup, state, report, peaks)

    def choose(self, setup: Setup, state: State, frame: Frame) -> Choice:
        return Choice(*self._rank(setup, state, frame)[1:])

    def _fit(self, setup: Setup, state: State, report: Report, peaks: np.ndarray) -> State:
        known = (state["track"], state["lobe"], state["mean_db"], state["detail_db"])
        kept = math.exp(-setup.frame_period_s / _SETTING_PERIOD_S / self.detail_frames)
        geometry, surroundings = geometry_of(setup.codebook)[:2], surroundings_of(setup.codebook)
        fit_lobe(*geometry, surroundings, *report, peaks, *known, self.detail, kept)
        return state

    def _rank(self, setup: Setup, state: State, frame: Frame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `AIM`[episode], serve[episode] and scores[episode, beam] of the frame."""
        geometry, lobes = geometry_of(setup.codebook)[:2], state["lobe"]
        aims = aim_ahead(*geometry, state["track"], lobes, frame.index, self.spacing, setup.probes)
        beliefs = (state["level"]["path_db"], state["mean_db"], state["variance"], state["detail_db"])
        serve, scores = np.empty(len(aims), np.int64), np.empty_like(state["mean_db"])
        score_beams(
            *geometry, surroundings_of(setup.codebook), aims, lobes, *beliefs, self.caution, serve, scores
        )
        return aims, serve, scores


def other_cells_db(setup: Setup, state: State, bias_db: float) -> np.ndarray:
    """[episode, cell] 0 for the serving cell, and `bias_db` for the others."""
    cell = setup.codebook.layout.cell
    cells = np.arange(geometry_of(setup.codebook).shape["cells"][0])
    return np.where(cell[state["track"]["beam"], None] == cells, 0.0, bias_db)
