"""`lstm`: the tracker of Dehkordi, Kobayashi and Caire (2021), as docs/paper.md reads it."""

import math
from typing import ClassVar

import numpy as np

from beamtrack.protocol.accounting import credit, tracking_credit
from beamtrack.protocol.interface import Decision, Frame, Setup, State
from beamtrack.radio.feedback import NEPERS_PER_DB, Feedback
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import record
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.comb import AIM
from beamtrack.trackers.common.geometry import geometry_of
from beamtrack.trackers.common.reacquisition import LocalTracker
from beamtrack.trackers.common.reports import Report
from beamtrack.trackers.common.search import Cause, begin
from beamtrack.trackers.models import NetworkTracker

INPUTS, OUTPUTS = ("windows",), ("chances",)
_FRAME_FEATURES = record(np.float32, "level_change", "width", "lateness", "place")
EXTRA_INPUTS = _FRAME_FEATURES.itemsize // 4
_MEAN_REACH_BINS = 2
# Share of the output that an adaptive comb covers, and how far it may grow beyond the budget.
_COVERED_SHARE, _MOST_BUDGETS = 0.98, 3


@settings
class Lstm(NetworkTracker, LocalTracker):
    """Classifies the next beam within a sliding window round the current one.

    It searches when the user has likely left the window, or when the power collapses.

    Attributes:
        edge_chance: Search when the two edge classes together are likelier than this.
        adaptive: Probe fewer beams while the output is sharp, and spend the savings when it is spread out.
    """

    name: ClassVar[str] = "lstm"
    layouts: ClassVar[tuple[str, ...]] = ("line",)

    spacing: Positive = 0.525
    local_share: Share = 0.625
    search_share: Share = 0.425
    margin_db: NonNegative = 0.413
    handover_db: ClassVar[float] = 0.0  # type: ignore[misc]  # A line has one cell.
    drop_db: Positive = 15.0
    drop_contrast: Positive = 1.01
    patience: Positive = 0.496
    weak_db: Positive = 50.1
    retry_sweeps: Positive = 0.146
    refresh_sweeps: Positive = 0.518
    edge_chance: Positive = 0.707
    adaptive: bool = False

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        state, report, peaks = self.start_watch(setup, feedback, frame)
        shape = (len(frame.index), self.network.settings["history_frames"])
        state["spectra"] = np.full((*shape, setup.beams), np.nan, np.float32)
        state["levels_db"] = np.full(shape, np.nan, np.float32)
        state["aim"], state["likely_bins"] = np.zeros(len(peaks), AIM), np.zeros(len(peaks), np.int64)
        return self._predict(setup, state, report, peaks, frame)

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        if self.adaptive:
            searches = state["search"].copy()
            affordable = (tracking_credit if self.sweeps_on_top else credit)(setup, frame)
            wanted = np.ceil(state["likely_bins"] / np.maximum(1, np.rint(state["aim"]["step"][:, 0]))) + 1
            count = np.minimum(wanted, affordable).clip(0, _MOST_BUDGETS * setup.probes)
            np.copyto(searches["tracking_probes"], count, "unsafe", searches["cause"] == Cause.NONE)
            state = state | {"search": searches}
        return self.decide_round(setup, state, state["aim"])

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        return self._predict(setup, state, *self.keep_watch(setup, state, feedback, frame), frame)

    def _predict(self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame) -> State:
        known, window = (state["lobe"], state["watch"]), self.network.settings["window"]
        history, centre = (state["spectra"], state["levels_db"]), frame.served.copy()
        windows = np.zeros((*state["levels_db"].shape, 2 * window + EXTRA_INPUTS), np.float32)
        _slide(*history, *known, *report, peaks, frame.index, centre, windows)
        state["centre"], state["windows"] = centre, windows
        (chances,), beams = self.network.run((windows,)), geometry_of(setup.codebook).beams
        filled = (state["search"], state["aim"], state["likely_bins"])
        _read_output(beams, chances, centre, *known, frame.acquired, self.spacing, self.edge_chance, *filled)
        return self.plan(setup, state, frame)


@kernel
def _slide(
    spectra: np.ndarray,
    levels_db: np.ndarray,
    lobes: np.ndarray,
    watches: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    peaks: np.ndarray,
    index: np.ndarray,
    centre: np.ndarray,
    windows: np.ndarray,
) -> None:
    """Put a report in the ring spectra[episode, frame, beam]; move centre[episode], and fill the input.

    A row of windows[episode, frame, :], oldest first, holds each bin's amplitude over that frame's peak, then
    whether each bin was probed, then the `_FRAME_FEATURES`.
    """
    episodes, frames, beams = spectra.shape
    window, extra = (windows.shape[2] - EXTRA_INPUTS) // 2, np.empty(EXTRA_INPUTS, np.float32)
    features = extra.view(_FRAME_FEATURES)[0]
    for episode in range(episodes):
        newest, header, peak = index[episode] % frames, headers[episode], peaks[episode]
        peak_db = levels_db[episode, newest] = peak.power_db if peak.beam >= 0 else np.nan
        for beam in range(beams):
            spectra[episode, newest, beam] = np.nan
        for reading in readings[header.first : header.end if peak.beam >= 0 else 0]:
            amplitude = math.exp(0.5 * NEPERS_PER_DB * (reading.power_db - peak_db))
            spectra[episode, newest, reading.beam] = 0 if math.isnan(amplitude) else min(amplitude, 1)
        if watches[episode].moved:
            centre[episode] = peak.beam
        first = centre[episode] - window // 2
        features.width = math.log(lobes[episode].width[0] / 2)
        features.lateness = math.log1p(index[episode] - header.frame)
        features.place = 2 * (centre[episode] + 0.5) / beams - 1
        for age in range(frames):
            past, row = (newest + frames - age) % frames, windows[episode, frames - 1 - age]
            for beam in range(max(first, 0), min(first + window, beams)):
                if not math.isnan(spectra[episode, past, beam]):
                    row[beam - first], row[window + beam - first] = 2 * spectra[episode, past, beam], 1
            change_db = levels_db[episode, past] - peak_db
            features.level_change = 0.0 if math.isnan(change_db) else 2 * change_db / (10 + abs(change_db))
            for slot in range(EXTRA_INPUTS):
                row[2 * window + slot] = extra[slot]


@lean_kernel
def _read_output(
    beams: np.ndarray,
    chances: np.ndarray,
    centre: np.ndarray,
    lobes: np.ndarray,
    watches: np.ndarray,
    acquired: np.ndarray,
    spacing: float,
    edge_chance: float,
    searches: np.ndarray,
    aims: np.ndarray,
    likely_bins: np.ndarray,
) -> None:
    """From chances[episode, bin], fill the `AIM`[episode] at the likeliest beam and likely_bins[episode]."""
    window = chances.shape[1]
    for episode, aim in enumerate(aims):
        chance, first = chances[episode], centre[episode] - window // 2
        low, high = max(-first, 1), min(len(beams) - first, window - 1)
        top, total = low, 0.0
        for at in range(low, high):
            top = at if chance[at] > chance[top] else top
            total += chance[at]
        mass, moment = 1e-30, 0.0
        for at in range(max(top - _MEAN_REACH_BINS, low), min(top + _MEAN_REACH_BINS + 1, high)):
            mass, moment = mass + chance[at], moment + chance[at] * beams[first + at].place[0]
        aim.beam, aim.place[0], aim.step[0] = first + top, moment / mass, spacing * lobes[episode].width[0]
        if chance[0] + chance[-1] > edge_chance and watches[episode].reported >= acquired[episode]:
            begin(searches[episode], Cause.LOST, watches[episode].level_db)
        left, right, covered = top, top, chance[top]
        while covered < _COVERED_SHARE * total and (left > low or right < high - 1):
            if right == high - 1 or (left > low and chance[left - 1] > chance[right + 1]):
                left -= 1
                covered += chance[left]
            else:
                right += 1
                covered += chance[right]
        likely_bins[episode] = right - left + 1
