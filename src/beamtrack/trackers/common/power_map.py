"""A belief about every beam's power: a mean and a variance in dB, moved on by each report."""

import math

import numpy as np

from beamtrack.radio.feedback import Feedback
from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.common.geometry import squared_apart, ue_steps
from beamtrack.trackers.common.lobes import db_scale
from beamtrack.trackers.common.reports import follow_wide_beams
from beamtrack.trackers.common.served_lobe import NEAR_WIDTHS
from beamtrack.trackers.common.track import beam_at

LEVEL = record(np.float64, "path_db", "peak_db", "scale")
"""The served path's latest reading, its long-run peak, and the `db_scale` of that."""

_PEAK_RISE, _PEAK_FALL = 0.3, 0.01
_MOST_VARIANCE_DB2, _UNHEARD_VARIANCE_DB2 = np.float32(900), np.float32(100)
_FARTHEST_DB = 40.0  # No beam is believed to be further under the floor, or over the peak.
_SHARED_REACHES = 2.0
_WEAKER_DB = 3.0


def first_map(sweep: Feedback, lobes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """mean_db[episode, beam] and variance[episode, beam] after frame 0. An unheard beam lies on the floor."""
    floor_db = lobes["floor_db"][:, None]
    mean_db = np.where(sweep.heard, np.fmax(sweep.power_db, floor_db - _FARTHEST_DB), floor_db)
    return mean_db.astype(np.float32), _UNHEARD_VARIANCE_DB2 * ~sweep.heard


@lean_kernel
def remember(
    beams: np.ndarray,
    shapes: np.ndarray,
    surroundings: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    tracks: np.ndarray,
    lobes: np.ndarray,
    levels: np.ndarray,
    means_db: np.ndarray,
    variances: np.ndarray,
    periods: float,
    rules: np.ndarray,
    peaks: np.ndarray,
    rivals: np.ndarray,
) -> None:
    """Map a report. Fills peaks[episode] for the served path, and rivals[episode, cell] for the others."""
    shape, rule = shapes[0], rules[0]
    for episode in range(len(tracks)):
        header, lobe, level, peak = headers[episode], lobes[episode], levels[episode], peaks[episode]
        heard, mean_db, variance = readings[header.first : header.end], means_db[episode], variances[episode]
        aimed = beam_at(beams, shape, tracks[episode], header.frame)
        peak.beam, peak.power_db, change_db, path_probed = -1, -np.inf, 0.0, False
        for reading in heard:
            if reading.power_db <= peak.power_db:
                continue
            if squared_apart(beams, shape, aimed, reading.beam, lobe.width) <= NEAR_WIDTHS**2:
                path_probed = True
                if not math.isnan(reading.power_db):
                    peak.beam, peak.power_db = reading.beam, reading.power_db
        follow_wide_beams(header, heard, peak)
        if peak.beam >= 0:
            change_db, level.path_db = peak.power_db - level.path_db, peak.power_db
            level.peak_db += (_PEAK_RISE if level.path_db > level.peak_db else _PEAK_FALL * periods) * (
                level.path_db - level.peak_db
            )
        level.scale = db_scale(level.peak_db, lobe.floor_db)
        _age(mean_db, variance, change_db, level, lobe.floor_db, periods, rule)
        audible_db = (
            np.fmax(header.noise_db + rule.audible_db, -np.inf) if len(heard) > header.wide_only else np.inf
        )
        _take_in(beams, shape, surroundings, heard, lobe, rule, audible_db, mean_db, variance)
        if path_probed and peak.beam < 0:  # The report says only that it was weaker than others.
            level.path_db = min(level.path_db, mean_db[aimed])
        _find_rivals(beams, shape, aimed, lobe, mean_db, variance, rule.caution, audible_db, rivals[episode])


@lean_kernel
def _age(
    mean_db: np.ndarray,
    variance: np.ndarray,
    change_db: float,
    level: np.record,
    floor_db: float,
    periods: float,
    rule: np.record,
) -> None:
    """Age mean_db[beam] and variance[beam] by a frame, in which the served path changed by `change_db`."""
    lack_db = max(level.peak_db - level.path_db, 0.0)
    forgotten = np.float32(min(rule.forgetting * periods, 1.0))
    growth = np.float32(
        ((rule.wander_db * level.scale) ** 2 + (rule.doubt * lack_db) ** 2) * periods
        + (rule.shock * change_db) ** 2
    )
    shift_db = np.float32(rule.common_share * change_db + forgotten * floor_db)
    kept = np.float32(1) - forgotten
    lowest_db, highest_db = np.float32(floor_db - _FARTHEST_DB), np.float32(level.peak_db + _FARTHEST_DB)
    for beam in range(len(mean_db)):
        mean_db[beam] = min(max(kept * mean_db[beam] + shift_db, lowest_db), highest_db)
        variance[beam] = min(kept * variance[beam] + growth, _MOST_VARIANCE_DB2)


@lean_kernel
def correlation(
    beams: np.ndarray, shape: np.record, one: int, other: int, lobe: np.record, widths: float, ue_beams: float
) -> float:
    """From 1 to 0 as two beams lie further apart than so many widths and so many of the user's beams."""
    squared = squared_apart(beams, shape, one, other, lobe.width) / widths**2
    return math.exp(-squared - (ue_steps(beams, shape, one, other) / ue_beams) ** 2)


@lean_kernel
def _take_in(
    beams: np.ndarray,
    shape: np.record,
    surroundings: np.ndarray,
    heard: np.ndarray,
    lobe: np.record,
    rule: np.record,
    audible_db: float,
    mean_db: np.ndarray,
    variance: np.ndarray,
) -> None:
    weakest_db = np.inf
    for reading in heard:
        weakest_db = reading.power_db if reading.power_db < weakest_db else weakest_db
    widest = max(lobe.width[0], lobe.width[1])
    for reading in heard:
        read_db = max(np.float64(reading.power_db), lobe.floor_db - _FARTHEST_DB)
        if math.isnan(reading.power_db):
            read_db = min(mean_db[reading.beam], weakest_db - _WEAKER_DB)
        surprise_db, own_variance = read_db - mean_db[reading.beam], variance[reading.beam] + 1e-6
        mean_db[reading.beam], variance[reading.beam] = read_db, 0
        spills = surprise_db > 0 and read_db > audible_db and len(heard) < shape.sweep_size
        reach = max(rule.sharing_widths * widest, rule.sharing_ue_beams, rule.spill_widths * widest * spills)
        for other in surroundings[reading.beam, 1:]:
            if other.hops > _SHARED_REACHES * reach:
                break
            pair = (beams, shape, reading.beam, other.beam, lobe)
            # A beam that is better known than the probed one was learns less from it.
            change_db = surprise_db * math.sqrt(min(variance[other.beam] / own_variance, 1))
            alike = correlation(*pair, rule.sharing_widths, rule.sharing_ue_beams)
            # No mean passes the reading, or those that many readings reach could grow without bound.
            old_db = mean_db[other.beam]
            mean_db[other.beam] = min(
                max(old_db + alike * change_db, min(old_db, read_db)), max(old_db, read_db)
            )
            variance[other.beam] *= 1 - alike**2
            if spills:
                variance[other.beam] += (
                    rule.spill * correlation(*pair, rule.spill_widths, 1.0) * change_db
                ) ** 2


@lean_kernel
def _find_rivals(
    beams: np.ndarray,
    shape: np.record,
    aimed: int,
    lobe: np.record,
    mean_db: np.ndarray,
    variance: np.ndarray,
    caution: float,
    audible_db: float,
    rivals: np.ndarray,
) -> None:
    """Fill rivals[cell] with the beam away from the served path that seems strongest, if audible."""
    for rival in rivals:
        rival.beam, rival.power_db, rival.jumped = -1, -np.inf, True
    least_db = audible_db
    for beam in range(len(beams)):
        if mean_db[beam] < least_db:
            continue
        rival, believed_db = rivals[beams[beam].cell], mean_db[beam] - caution * math.sqrt(variance[beam])
        if (
            believed_db > rival.power_db
            and beams[beam].nearest_servable == beam
            and squared_apart(beams, shape, aimed, beam, lobe.width) > NEAR_WIDTHS**2
        ):
            rival.beam, rival.power_db = beam, believed_db
            least_db = max(least_db, believed_db) if len(rivals) == 1 else least_db


@lean_kernel
def switch_path(
    peaks: np.ndarray, rivals: np.ndarray, bias_db: np.ndarray, levels: np.ndarray, margin_db: float
) -> None:
    """Replace each of peaks[episode] by the best of rivals[episode, cell] that beats it."""
    for episode, level in enumerate(levels):
        best_db = level.path_db + margin_db * level.scale
        for cell, rival in enumerate(rivals[episode]):
            if rival.beam >= 0 and rival.power_db + bias_db[episode, cell] > best_db:
                peaks[episode], best_db = rival, rival.power_db + bias_db[episode, cell]
                level.path_db = rival.power_db
