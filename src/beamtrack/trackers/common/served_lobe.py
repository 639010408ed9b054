"""The served path's main lobe on the map of powers: a parabola in dB, plus each beam's own detail."""

import math

import numpy as np

from beamtrack.support.jit import lean_kernel
from beamtrack.trackers.common.geometry import squared_apart, squared_widths

NEAR_WIDTHS = 1.3
"""Beams within this many beam widths of the aim belong to the served path."""

FALL_DB = 12.0
"""A main lobe is this times the squared distance in beam widths below its peak."""

_DEEPEST_WAKE_DB = 15.0
_DETAIL_WIDTHS = 0.7  # Further out, a misfit says nothing of the beam near its own peak.
_BELOW_SERVED_DB = np.float32(0.01)


@lean_kernel
def fit_lobe(
    beams: np.ndarray,
    shapes: np.ndarray,
    surroundings: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    peaks: np.ndarray,
    tracks: np.ndarray,
    lobes: np.ndarray,
    means_db: np.ndarray,
    details_db: np.ndarray,
    detail: float,
    detail_kept: float,
) -> None:
    """Note in details_db[episode, beam] how the readings differ from each track's lobe.

    Also lowers means_db[episode, beam] under that lobe, or a moving path's wake would pass for another path.
    """
    shape = shapes[0]
    for episode in range(len(tracks)):
        track, peak, lobe = tracks[episode], peaks[episode], lobes[episode]
        mean_db, detail_db, moved = means_db[episode], details_db[episode], 0.0
        for axis in range(shape.axes):
            moved += abs(track.rate[axis]) / lobe.width[axis]
        kept = np.float32(0 if peak.jumped else detail_kept * math.exp(-moved / _DETAIL_WIDTHS))
        for beam in range(len(detail_db)):
            detail_db[beam] = kept * detail_db[beam] + np.float32(1e-12)  # Clear of slow subnormal numbers.
        if peak.beam < 0:
            continue
        track.beam = peak.beam
        if not shape.axes:
            continue
        # A high floor flattens the lobe.
        fall_db = FALL_DB * (1 - 10 ** (-max(peak.power_db - lobe.floor_db, 1.0) / 10))
        top_db = peak.power_db + fall_db * min(
            squared_widths(shape, beams[peak.beam].place, track.place, lobe.width), 0.25
        )
        for other in surroundings[peak.beam]:
            if other.hops > 2 * NEAR_WIDTHS * max(lobe.width[0], lobe.width[1]):
                break
            squared = squared_widths(shape, beams[other.beam].place, track.place, lobe.width)
            if squared <= NEAR_WIDTHS**2 and other.hops:
                mean_db[other.beam] = min(
                    mean_db[other.beam], top_db - min(fall_db * squared, _DEEPEST_WAKE_DB)
                )
        for reading in readings[headers[episode].first : headers[episode].end]:
            squared = squared_widths(shape, beams[reading.beam].place, track.place, lobe.width)
            if (
                beams[reading.beam].link == beams[peak.beam].link
                and squared < 1
                and reading.power_db > -np.inf
            ):
                misfit_db = max(reading.power_db - top_db + fall_db * squared, -FALL_DB)
                detail_db[reading.beam] = detail * misfit_db * math.exp(-((squared / _DETAIL_WIDTHS**2) ** 2))


@lean_kernel
def score_beams(
    beams: np.ndarray,
    shapes: np.ndarray,
    surroundings: np.ndarray,
    aims: np.ndarray,
    lobes: np.ndarray,
    path_db: np.ndarray,
    means_db: np.ndarray,
    variances: np.ndarray,
    details_db: np.ndarray,
    caution: float,
    serve: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill serve[episode] with the best beam under each aim's lobe, and scores[episode, beam] with powers."""
    shape = shapes[0]
    for episode in range(len(aims)):
        aim, width, own = aims[episode], lobes[episode].width, scores[episode]
        for beam in range(len(own)):
            own[beam] = means_db[episode, beam] - np.float32(caution) * np.sqrt(variances[episode, beam])
        best, own[aim.beam] = aim.beam, path_db[episode]
        centre = squared_widths(shape, beams[aim.beam].place, aim.place, width)
        for other in surroundings[aim.beam, : len(beams) * shape.axes]:
            if other.hops > shape.axes * max(width[0], width[1]):
                break
            if (
                beams[other.beam].link == beams[aim.beam].link
                and squared_apart(beams, shape, aim.beam, other.beam, width) <= 1
            ):
                squared = squared_widths(shape, beams[other.beam].place, aim.place, width) - centre
                own[other.beam] = path_db[episode] - FALL_DB * squared + details_db[episode, other.beam]
                best = other.beam if own[other.beam] > own[best] else best
        serve[episode], best_db = best, own[best]
        for beam in range(len(own)):
            own[beam] = min(own[beam], best_db - _BELOW_SERVED_DB)
        own[best] = best_db
