"""`scan`: follow the peak, and spend the rest of the budget going round a coarse lattice."""

import math
from typing import ClassVar

import numpy as np

from beamtrack.protocol.interface import Frame, Setup, State
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.comb import lay_combs, local_count
from beamtrack.trackers.common.geometry import geometry_of, offset, squared_apart
from beamtrack.trackers.common.map_tracker import MapTracker, other_cells_db
from beamtrack.trackers.common.reports import Report
from beamtrack.trackers.common.served_lobe import FALL_DB, NEAR_WIDTHS
from beamtrack.trackers.common.track import TRACK, place_at

_MOST_ERROR_WIDTHS = 1.0
_OUTRUN_WIDTHS = 3.0  # A new peak this near is the same path, which has outrun the track.
_NEW_SPREAD_WIDTHS, _SPREAD_KEPT = 0.3, 0.6
_LEAST_SHARE = 0.01
_NOISE_DAMPING = 30.0


@settings
class LatticeScan(MapTracker):
    """An alpha-beta filter on the slope of the powers across the lobe, and a lattice for the spare probes.

    Attributes:
        local_share: The share that it spends near its beam, of the budget beyond the least that can track.
        alpha: The share of a measured error that moves the place...
        beta: ...and that changes the rate...
        early_beta: ...which just after a jump rises by this share of the way to 1.
        damping: Shrinks errors that weak or close readings measure, in squared beam widths.
    """

    spacing: Positive = 0.416
    margin_db: NonNegative = 1.21
    audible_db: NonNegative = 5.35
    caution: NonNegative = 2.0
    wander_db: Positive = 1.47
    shock: NonNegative = 0.0931
    doubt: NonNegative = 0.0204
    common_share: Share = 0.785
    forgetting: Share = 0.0165
    sharing_widths: Positive = 0.166
    sharing_ue_beams: Positive = 0.205
    spill: NonNegative = 0.7
    spill_widths: Positive = 0.891
    detail: Share = 0.357
    detail_frames: Positive = 2.51
    local_share: Share = 0.392
    alpha: Positive = 0.891
    beta: Positive = 0.248
    early_beta: Share = 0.241
    damping: Positive = 0.0117

    def start_track(
        self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame
    ) -> None:
        state["track"] = np.zeros(len(peaks), TRACK)
        self.follow(setup, state, report, peaks, frame)

    def follow(self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame) -> None:
        gains = (self.alpha, self.beta, self.early_beta, self.damping)
        _follow(*geometry_of(setup.codebook)[:2], *report, peaks, state["track"], state["lobe"], *gains)

    def probes(self, setup: Setup, state: State, aims: np.ndarray, frame: Frame) -> np.ndarray:
        geometry, turn = geometry_of(setup.codebook), frame.index // setup.probe_every
        usual = local_count(len(geometry.moves), setup.probes, self.local_share)
        # One probe a frame can only take turns between the path and the lattice.
        local = min(usual, setup.probes - (1 - self.local_share) / 2 / setup.probes)
        probe, count = _lattice(geometry.search_order, turn, setup.probes, local)
        lay_combs(geometry, aims, count, turn, probe)
        return probe


@settings
class Scan(LatticeScan):
    """Changes cell as it changes path.

    Attributes:
        handover_db: Another cell's path must be this much stronger, beyond `margin_db`, to be served.
    """

    name: ClassVar[str] = "scan"

    handover_db: NonNegative = 0.729

    def cell_bias_db(self, setup: Setup, state: State, rivals: np.ndarray) -> np.ndarray:
        return other_cells_db(setup, state, -self.handover_db)


@kernel
def _lattice(order: np.ndarray, turn: np.ndarray, budget: int, local: float) -> tuple[np.ndarray, np.ndarray]:
    """probe[episode, slot] with the lattice after count[episode] empty slots, `local` on average."""
    probe, count = np.full((len(turn), budget), -1), np.empty(len(turn), np.int64)
    for episode in range(len(turn)):
        earlier = int(turn[episode] * local)
        count[episode] = int((turn[episode] + 1) * local) - earlier
        for slot in range(budget - count[episode]):
            probe[episode, count[episode] + slot] = order[
                (turn[episode] * budget - earlier + slot) % len(order)
            ]
    return probe, count


@lean_kernel
def _follow(
    beams: np.ndarray,
    shapes: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    peaks: np.ndarray,
    tracks: np.ndarray,
    lobes: np.ndarray,
    alpha: float,
    beta: float,
    early_beta: float,
    damping: float,
) -> None:
    shape = shapes[0]
    for episode in range(len(tracks)):
        header, peak, track, lobe = headers[episode], peaks[episode], tracks[episode], lobes[episode]
        if peak.beam < 0 or header.frame < track.frame:
            continue
        frames = max(header.frame - track.frame, 1)
        outrun = (
            header.frame > 0
            and not header.wide_only
            and squared_apart(beams, shape, track.beam, peak.beam, lobe.width) < _OUTRUN_WIDTHS**2
        )
        for axis in range(shape.axes):
            track.place[axis] = place_at(track, axis, header.frame)
            if peak.jumped:
                jump = offset(shape, axis, beams[peak.beam].place[axis], track.place[axis])
                track.place[axis] += jump
                track.rate[axis] = track.rate[axis] + beta * jump / frames if outrun else 0.0
        track.frame = header.frame
        heard = readings[header.first : header.end]
        errors = _error_widths(beams, shape, heard, header.noise_db, peak, track, lobe, damping)
        for axis in range(shape.axes):
            error = min(max(errors[axis], -_MOST_ERROR_WIDTHS), _MOST_ERROR_WIDTHS) * lobe.width[axis]
            track.place[axis] += (1.0 if peak.jumped else alpha) * error
            # While the rate is still unknown, an error is nearly all put down to it.
            unknown = min(track.spread[axis] / lobe.width[axis] / _NEW_SPREAD_WIDTHS, 1.0)
            track.rate[axis] += (
                (0.0 if peak.jumped else beta + (1 - beta) * unknown * early_beta) * error / frames
            )
            track.spread[axis] = (
                _NEW_SPREAD_WIDTHS * lobe.width[axis] if peak.jumped else track.spread[axis] * _SPREAD_KEPT
            )


@lean_kernel
def _error_widths(
    beams: np.ndarray,
    shape: np.record,
    heard: np.ndarray,
    noise_db: float,
    peak: np.record,
    track: np.record,
    lobe: np.record,
    damping: float,
) -> tuple[float, float]:
    """How far the path lies from the track along each axis.

    With the lobe's parabola round the track taken off, the readings in dB lie on a plane whose slope is in
    proportion to that error. The plane is fitted with each reading weighed by its power.
    """
    floor = min(math.exp(NEPERS_PER_DB * (lobe.floor_db - peak.power_db)), 0.9)
    total = u = v = height = uu = uv = vv = u_height = v_height = 0.0
    for reading in heard:
        if beams[reading.beam].link != beams[peak.beam].link or not reading.power_db <= peak.power_db:
            continue
        own_u = offset(shape, 0, beams[reading.beam].place[0], track.place[0]) / lobe.width[0]
        own_v = (beams[reading.beam].place[1] - track.place[1]) / lobe.width[1]
        squared = own_u**2 + own_v**2
        if squared > NEAR_WIDTHS**2:
            continue
        share = max(
            (math.exp(NEPERS_PER_DB * (reading.power_db - peak.power_db)) - floor) / (1 - floor), _LEAST_SHARE
        )
        own_height = (math.log(share) / NEPERS_PER_DB / FALL_DB + squared) / 2
        total, u, v, height = total + share, u + share * own_u, v + share * own_v, height + share * own_height
        uu, uv, vv = uu + share * own_u**2, uv + share * own_u * own_v, vv + share * own_v**2
        u_height, v_height = u_height + share * own_u * own_height, v_height + share * own_v * own_height
    if not total:
        return 0.0, 0.0
    if not math.isnan(noise_db):
        damping *= 1 + _NOISE_DAMPING * math.exp(NEPERS_PER_DB * min(noise_db - peak.power_db, 0.0))
    uu, uv, vv = uu - u * u / total + damping, uv - u * v / total, vv - v * v / total + damping
    u_height, v_height = u_height - u * height / total, v_height - v * height / total
    determinant = uu * vv - uv**2
    return (vv * u_height - uv * v_height) / determinant, (uu * v_height - uv * u_height) / determinant
