"""What the particle and Kalman filters share: one path with a place along each axis, its rate and a gain.

This file estimates; which beams are probed is up to the tracker.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from beamtrack.protocol.interface import Frame, Setup, State
from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import constants_of, record
from beamtrack.support.settings import NonNegative, Positive, settings
from beamtrack.trackers.common.geometry import PER_AXIS, geometry_of, offset
from beamtrack.trackers.common.measurements import MEASUREMENT, measure, note_misfit
from beamtrack.trackers.common.reports import Report
from beamtrack.trackers.common.track import TRACK, place_at

PATH = record(
    np.float64,
    "gain",
    "misfit",  # The recent share of the readings' energy that neither one path nor noise explains.
    "firm_gain",  # The firm peak is the latest that was not far below those before it.
    firm_frame=np.int64,
    firm_beam=np.int64,
)
"""What a filter knows beside its `TRACK`."""

STEP = record(
    np.float64,
    "frames",  # How many pass.
    "gain_spread",  # The standard deviation of the change in gain over them...
    push=PER_AXIS,  # ...of that in rate...
    jitter=PER_AXIS,  # ...and of a further change in place.
    restarted=np.int64,  # The filter starts afresh from its track, with those as its spreads.
    measurements=np.int64,
)
"""How a filter moves on to a report's frame."""

_FEWEST_SLOTS_PER_AXIS = 5
# A peak further than this from the track restarts it: a sweep's peak, and that of a few probes.
_SWEPT_WIDTHS, _PROBED_WIDTHS, _RESTART_SPREAD_WIDTHS = 0.6, 2.0, 1 / 3
_FIRM_SHARE, _FIRM_KEPT = 0.6, 0.98
_CLEAN_JITTER, _JITTER_PER_MISFIT = 0.2, 5.0


@settings
class AngleFilter(ABC):
    """Follows the path that a tracker's peaks point at.

    Attributes:
        rate_u_s: The standard deviation of the rate of u after a restart.
        outrun_rates: A new peak that this many times that rate could reach is the same path, moving fast.
        acceleration_u_s2: The standard deviation of the acceleration of u...
        acceleration_per_rate: ...plus this times the rate, as users who sweep past quickly are close.
        jitter_widths: That of a random walk, in beam widths per frame: less on a clean path, more in scatter.
        vertical_share: On a planar array, v changes this share as much as u.
        gain_wander: That of the gain's relative change from one report to the next.
        mismatch: That of the model's error in a reading, relative to the strongest.
    """

    rate_u_s: NonNegative
    outrun_rates: NonNegative
    acceleration_u_s2: NonNegative
    acceleration_per_rate: NonNegative
    jitter_widths: Positive
    vertical_share: Positive
    gain_wander: Positive
    mismatch: Positive

    @cached_property
    def _model(self) -> np.ndarray:
        return constants_of(self, AngleFilter)

    @abstractmethod
    def empty_posterior(self, episodes: int, axes: int) -> np.ndarray:
        """Room for the filter's own posterior[episode, ...]."""

    @abstractmethod
    def absorb(self, state: State, steps: np.ndarray, measurements: np.ndarray, frame: Frame) -> None:
        """Move `posterior` on by steps[episode], and condition it on measurements[episode, slot].

        Then summarise it in `track`, and in the gain of `path`.
        """

    def start_track(
        self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame
    ) -> None:
        """Add `track`, `path` and `posterior` to a state that has `lobe`."""
        episodes = len(frame.index)
        state["track"], state["path"] = np.zeros(episodes, TRACK), np.zeros(episodes, PATH)
        state["posterior"] = self.empty_posterior(episodes, len(setup.codebook.layout.axes))
        self.follow(setup, state, report, peaks, frame)

    def follow(self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame) -> None:
        """Take in a report, whose `PEAK`[episode] says which path to follow."""
        beams, shapes = geometry_of(setup.codebook)[:2]
        known = (state["track"], state["path"], state["lobe"])
        slots = max(setup.probes, _FEWEST_SLOTS_PER_AXIS * len(setup.codebook.layout.axes))
        steps, measurements = np.zeros(len(peaks), STEP), np.zeros((len(peaks), slots), MEASUREMENT)
        _prepare(
            beams, shapes, *report, peaks, *known, setup.frame_period_s, self._model, steps, measurements
        )
        self.absorb(state, steps, measurements, frame)
        note_misfit(shapes, *known, steps, measurements, self.mismatch)


@lean_kernel
def _prepare(
    beams: np.ndarray,
    shapes: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    peaks: np.ndarray,
    tracks: np.ndarray,
    paths: np.ndarray,
    lobes: np.ndarray,
    period_s: float,
    models: np.ndarray,
    steps: np.ndarray,
    measurements: np.ndarray,
) -> None:
    """Fill steps[episode] and measurements[episode, slot] from a report. Restarts tracks that it refutes."""
    shape, model = shapes[0], models[0]
    for episode in range(len(tracks)):
        header, peak, track, path = headers[episode], peaks[episode], tracks[episode], paths[episode]
        step, width, amplitude = steps[episode], lobes[episode].width, 0.0
        if peak.beam >= 0 and header.frame >= track.frame:
            heard = readings[header.first : header.end]
            step.restarted = peak.jumped or _is_refuted(beams, shape, track, peak.beam, header, width)
            step.frames, track.beam = header.frame - track.frame, peak.beam
            if step.restarted:
                # Wide beams show no rate.
                fastest_u = 0.0 if header.wide_only else model.outrun_rates * model.rate_u_s * period_s
                _restart(beams, shape, track, path, header.frame, fastest_u)
            amplitude = measure(
                beams, shape, heard, header, peak, track, lobes[episode], model, step, measurements[episode]
            )
            track.frame = header.frame
            if step.restarted:
                step.frames, path.gain = 0, amplitude
            if step.restarted or amplitude > _FIRM_SHARE * path.firm_gain:
                path.firm_beam, path.firm_gain, path.firm_frame = peak.beam, amplitude, header.frame
        path.firm_gain *= _FIRM_KEPT
        step.gain_spread = model.gain_wander * max(path.gain, amplitude, 1e-30)
        _spread_motion(shape, track, path, width, period_s, model, step)


@lean_kernel
def _is_refuted(
    beams: np.ndarray, shape: np.record, track: np.record, peak: int, header: np.record, width: np.ndarray
) -> bool:
    squared = 0.0
    for axis in range(shape.axes):
        away = offset(shape, axis, beams[peak].place[axis], place_at(track, axis, header.frame))
        squared += (away / width[axis]) ** 2
    most_widths = _SWEPT_WIDTHS if header.end - header.first >= shape.sweep_size else _PROBED_WIDTHS
    return squared > most_widths**2 * shape.axes


@lean_kernel
def _restart(
    beams: np.ndarray, shape: np.record, track: np.record, path: np.record, frame: int, fastest_u: float
) -> None:
    """Put the track on its beam. Within reach of the firm peak it is the same path, which outran it."""
    peak, firm = beams[track.beam], beams[path.firm_beam]
    same_path = path.firm_gain > 0 and peak.cell == firm.cell
    for axis in range(shape.axes):
        track.place[axis] = peak.place[axis]
        moved = offset(shape, axis, peak.place[axis], firm.place[axis])
        track.rate[axis] = moved / max(frame - path.firm_frame, 1)
        same_path &= abs(track.rate[axis]) * shape.spacing_u[axis] < fastest_u
    if not same_path:
        track.rate[0] = track.rate[1] = 0


@lean_kernel
def _spread_motion(
    shape: np.record,
    track: np.record,
    path: np.record,
    width: np.ndarray,
    period_s: float,
    model: np.record,
    step: np.record,
) -> None:
    """Fill the step's `push` and `jitter`."""
    root_frames = math.sqrt(step.frames)
    jitter_widths = model.jitter_widths * (
        _CLEAN_JITTER + _JITTER_PER_MISFIT * math.sqrt(max(path.misfit, 0))
    )
    for axis in range(shape.axes):
        share = model.vertical_share if axis else 1.0
        beams_per_u_s = share * period_s / shape.spacing_u[axis]
        if step.restarted:
            step.push[axis] = model.rate_u_s * beams_per_u_s
            step.jitter[axis] = _RESTART_SPREAD_WIDTHS * width[axis]
        else:
            push = model.acceleration_u_s2 * beams_per_u_s + model.acceleration_per_rate * abs(
                track.rate[axis]
            )
            step.push[axis] = push * period_s * root_frames
            step.jitter[axis] = share * jitter_widths * width[axis] * root_frames
