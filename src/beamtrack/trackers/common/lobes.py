"""The main lobe's width and the floor under it. Every report may correct them, as any sweep can mislead."""

import math

import numpy as np

from beamtrack.protocol.interface import Setup
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.feedback import NEPERS_PER_DB, Feedback, Status
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.common.geometry import PER_AXIS, geometry_of, offset, squared_apart
from beamtrack.trackers.common.reports import Report

LOBE = record(
    np.float64,
    "floor_db",  # The lower quartile of a sweep.
    "contrast_db",  # The peak's height above it...
    "swept_db",  # ...and that in the clearest sweep.
    "evidence",  # The weight of the sweeps so far.
    width=PER_AXIS,  # At half power, in beams.
)

_USUAL_CONTRAST_DB = 25.0  # Assumed where a report is too short to show it.
# A sweep with this little contrast counts no more than the likely width, a share of the beams along the axis.
# That errs on the wide side, since a comb that is too narrow loses the user before it can be corrected.
_DOUBT_DB, _LIKELY_SHARE, _LEAST_LIKELY_BEAMS, _MOST_LIKELY_BEAMS = 4.0, 0.12, 2.0, 8.0
FLAT_DB, _LEAST_CONTRAST_DB = 0.3, 1.0
_EVIDENCE_KEPT = 2 / 3
_FLOOR_FALL, _FLOOR_RISE, _FLOOR_SLACK_DB = 0.05, 0.02, 20.0
_FAR_WIDTHS = 2.5
# Three readings in a row show the width, if their peak is clear of the floor and the noise.
_CLEAR_DB, _CLEAR_OF_NOISE_DB, _TRIPLE_WIDTHS, _TRIPLE_BEAMS = 3.0, 12.0, 1.3, 2.5
_CLEAR_SHARE, _MOST_GROWN_SHARE = 0.7, 0.15
_REFUTING_SHARPNESS = 4.0  # Half the believed width.
_LEAST_SHARE, _MAIN_LOBE_SHARE = 0.05, 0.25
_TRIPLE_EVIDENCE, _LEAST_TRIPLE_SHARE, _MOST_FLATTER, _MOST_SHARPER = 15.0, 0.05, 1.5, 1.0
# A user outside the sector shows only a side lobe at its edge, which is half as wide.
_MOST_EDGE_SHARE, _LEAST_EDGE_WIDTH = 0.1, 1.5
_UNHEARD_FALL = 2.5


def first_lobes(setup: Setup, sweep: Feedback) -> np.ndarray:
    """[episode] A `LOBE` from frame 0's report, with the codebook's width if it says."""
    codebook, cut_short = setup.codebook, (sweep.status == Status.WEAKER.value).any(axis=1)
    power_db = (
        sweep.power_db if codebook.servable.all() else np.where(codebook.servable, sweep.power_db, np.nan)
    )
    _measure_each(*geometry_of(codebook)[:2], power_db, cut_short, lobes := np.zeros(len(power_db), LOBE))
    only_wide = (sweep.strongest >= 0) & np.isnan(power_db).all(axis=1)
    lobes["floor_db"][only_wide] = sweep.strongest_db[only_wide] - _USUAL_CONTRAST_DB
    if codebook.widths is not None:
        lobes["width"][:, : len(codebook.widths)] = codebook.widths / codebook.layout.spacing
    return lobes


def measure_lobes(power_db: np.ndarray, cut_short: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The width_beams[sweep] and floor_db[sweep] of power_db[sweep, beam] along a line in order.

    The powers are NaN where unheard; cut_short[sweep] says that only the strongest were reported.
    """
    lobes = np.zeros(len(power_db), LOBE)
    _measure_each(*geometry_of(Codebook(power_db.shape[1]))[:2], power_db, cut_short, lobes)
    return lobes["width"][:, 0], lobes["floor_db"]


def revise_lobes(setup: Setup, lobes: np.ndarray, report: Report) -> None:
    """Correct lobes[episode] by a report."""
    _revise(*geometry_of(setup.codebook)[:2], lobes, *report, setup.codebook.widths is not None)


@kernel
def db_scale(peak_db: float, floor_db: float) -> float:
    """A factor on settings in dB: a peak barely above a high floor shrinks every difference between beams."""
    return min(max(peak_db - floor_db, _LEAST_CONTRAST_DB) / _USUAL_CONTRAST_DB, 1.0)


@kernel
def drift_floor(floor_db: float, weakest_db: float, heard_far: bool) -> float:
    """The floor after a report whose weakest reading lies under it, or far above it and far from the peak."""
    if weakest_db < floor_db:
        return floor_db + _FLOOR_FALL * (weakest_db - floor_db)
    return floor_db + heard_far * _FLOOR_RISE * max(weakest_db - floor_db - _FLOOR_SLACK_DB, 0.0)


@kernel
def _revise(
    beams: np.ndarray,
    shapes: np.ndarray,
    lobes: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    width_known: bool,
) -> None:
    shape, row, sweeps = shapes[0], np.empty(len(beams), np.float32), np.empty(len(lobes), LOBE)
    for episode in range(len(lobes)):
        lobe, header, swept = lobes[episode], headers[episode], sweeps[episode]
        if header.end - header.first < 2:
            continue
        if header.end - header.first < shape.sweep_size:
            own = readings[header.first : header.end]
            _correct_floor(beams, shape, lobe, own)
            if not width_known:
                _correct_width(beams, shape, lobe, own, header.noise_db)
            continue
        cut_short = False
        for beam in range(len(row)):
            row[beam] = np.nan
        for reading in readings[header.first : header.end]:
            row[reading.beam] = reading.power_db
            cut_short |= math.isnan(reading.power_db)
        _measure(beams, shape, row, cut_short, swept)
        lobe.evidence = _EVIDENCE_KEPT * min(lobe.evidence, 3 * _USUAL_CONTRAST_DB**2) + swept.evidence
        share = swept.evidence / max(lobe.evidence, 1e-9)
        lobe.floor_db += share * (swept.floor_db - lobe.floor_db)
        lobe.swept_db = max(lobe.swept_db, swept.swept_db)
        lobe.contrast_db += share * (swept.contrast_db - lobe.contrast_db)
        for axis in range(0 if width_known else shape.axes):
            lobe.width[axis] += share * (swept.width[axis] - lobe.width[axis])


@lean_kernel
def _correct_floor(beams: np.ndarray, shape: np.record, lobe: np.record, own: np.ndarray) -> None:
    """Move the floor a small step towards the weakest of a few readings."""
    weakest = 0
    for slot in range(1, len(own)):
        if -np.inf < own[slot].power_db < own[weakest].power_db:
            weakest = slot
    # Only a reading that could raise the floor needs its distance.
    far = (lobe.contrast_db <= FLAT_DB or own[weakest].power_db > lobe.floor_db + _FLOOR_SLACK_DB) and (
        squared_apart(beams, shape, own[0].beam, own[weakest].beam, lobe.width) > _FAR_WIDTHS**2
    )
    if far and lobe.contrast_db <= FLAT_DB:
        lobe.floor_db = own[weakest].power_db  # A flat sweep has not even shown the floor.
    lobe.floor_db = drift_floor(lobe.floor_db, own[weakest].power_db, far)
    lobe.contrast_db = max(lobe.contrast_db, own[0].power_db - lobe.floor_db)


@lean_kernel
def _correct_width(
    beams: np.ndarray, shape: np.record, lobe: np.record, own: np.ndarray, noise_db: float
) -> None:
    """Move the width a small step towards what three readings in a row say."""
    if lobe.contrast_db > _USUAL_CONTRAST_DB > 2 * lobe.swept_db:
        # The sweeps so far were faint because the user was blocked, so they are forgotten.
        lobe.evidence, lobe.swept_db = 0, _USUAL_CONTRAST_DB
        for axis in range(shape.axes):
            lobe.width[axis] = _LEAST_LIKELY_BEAMS
    clear_db = max(_CLEAR_DB, _CLEAR_SHARE * min(lobe.contrast_db, _USUAL_CONTRAST_DB))
    if own[0].power_db < lobe.floor_db + clear_db or own[0].power_db < noise_db + _CLEAR_OF_NOISE_DB:
        return
    for axis in range(shape.axes):
        sharpness, width = _sharpness(beams, shape, lobe, own, axis), lobe.width[axis]
        if not math.isnan(sharpness):
            excess = min(max(sharpness * width**2 - 1, -_MOST_FLATTER), _MOST_SHARPER)
            if sharpness * width**2 > _REFUTING_SHARPNESS:
                lobe.evidence *= _EVIDENCE_KEPT
            lobe.evidence += _TRIPLE_EVIDENCE
            share = max(_TRIPLE_EVIDENCE / (lobe.evidence + 2 * _TRIPLE_EVIDENCE), _LEAST_TRIPLE_SHARE)
            widest = max(_MOST_GROWN_SHARE * len(beams), width)
            lobe.width[axis] = min(max(width * math.exp(-share * excess), 1.0), widest)


@lean_kernel
def _sharpness(beams: np.ndarray, shape: np.record, lobe: np.record, own: np.ndarray, axis: int) -> float:
    """1 / width² of the Gaussian lobe through the peak and the two nearest readings along an axis, or NaN."""
    top, floor = beams[own[0].beam], math.exp(NEPERS_PER_DB * (lobe.floor_db - own[0].power_db))
    near = further = max(_TRIPLE_WIDTHS * lobe.width[axis], _TRIPLE_BEAMS)
    near_share = further_share = np.nan
    for reading in own[1:]:
        beam = beams[reading.beam]
        along = offset(shape, axis, beam.place[axis], top.place[axis])
        in_line = (
            beam.link == top.link
            and abs(offset(shape, 1 - axis, beam.place[1 - axis], top.place[1 - axis])) < 0.5
        )
        if not in_line or not 0.5 < abs(along) < abs(further) or math.isnan(reading.power_db):
            continue
        share = (math.exp(NEPERS_PER_DB * (reading.power_db - own[0].power_db)) - floor) / (1 - floor)
        further, further_share = along, max(share, _LEAST_SHARE)
        if abs(further) < abs(near):
            near, near_share, further, further_share = further, further_share, near, near_share
    # Two weak readings on one side may both be side lobes.
    if near * further > 0 and not min(near_share, further_share) > _MAIN_LOBE_SHARE:
        return np.nan
    slopes = math.log(further_share) / further - math.log(near_share) / near
    return -slopes / (further - near) / (4 * math.log(2))


@lean_kernel
def _measure_each(
    beams: np.ndarray, shapes: np.ndarray, power_db: np.ndarray, cut_short: np.ndarray, lobes: np.ndarray
) -> None:
    for sweep in range(len(power_db)):
        _measure(beams, shapes[0], power_db[sweep], cut_short[sweep], lobes[sweep])


@lean_kernel
def _measure(beams: np.ndarray, shape: np.record, row: np.ndarray, cut_short: bool, lobe: np.record) -> None:
    """Fill `lobe` from the powers row[beam] of one sweep. The width is that at half its height."""
    peak, lowest_db, heard = 0, np.inf, 0
    for beam in range(len(row)):
        if math.isfinite(row[beam]):
            heard, lowest_db = heard + 1, min(lowest_db, row[beam])
            if heard == 1 or row[beam] > row[peak]:
                peak = beam
    peak_db = row[peak] if heard else 0.0
    whole = heard > 1 and not cut_short
    lobe.floor_db = _lower_quartile(row, lowest_db, peak_db) if whole else peak_db - _USUAL_CONTRAST_DB
    lobe.contrast_db = lobe.swept_db = peak_db - lobe.floor_db
    shows_a_lobe = heard > 1 and lobe.contrast_db > FLAT_DB
    lobe.evidence = min(lobe.contrast_db, _USUAL_CONTRAST_DB) ** 2 * shows_a_lobe
    half = (1 + math.exp(-NEPERS_PER_DB * lobe.contrast_db)) / 2
    lobe.width[0] = lobe.width[1] = 1.0
    for axis in range(shape.axes):
        width, along = _width(beams, row, peak, axis, half, cut_short)
        likely = min(max(_LIKELY_SHARE * along, _LEAST_LIKELY_BEAMS), _MOST_LIKELY_BEAMS)
        lobe.width[axis] = likely * (width / likely) ** (lobe.evidence / (lobe.evidence + _DOUBT_DB**2))


@lean_kernel
def _lower_quartile(row: np.ndarray, low: float, high: float) -> float:
    """By bisection, to about 0.02 dB, which compiles far sooner than a sort."""
    heard = 0
    for value in row:
        heard += math.isfinite(value)
    while high - low > 0.02:
        middle, under = (low + high) / 2, 0
        for value in row:
            under += value <= middle
        if 4 * under >= heard:
            high = middle
        else:
            low = middle
    return low


@lean_kernel
def _width(
    beams: np.ndarray, row: np.ndarray, peak: int, axis: int, half: float, cut_short: bool
) -> tuple[float, int]:
    """The width along an axis, and how many beams lie in that row."""
    below, room_below = _reach(beams, row, peak, 2 * axis, half, cut_short)
    above, room_above = _reach(beams, row, peak, 2 * axis + 1, half, cut_short)
    # A side that runs off the codebook is at least as wide as the other.
    wider = max(below, above)
    width = max((wider if below >= room_below else below) + (wider if above >= room_above else above), 1.0)
    along = room_below + room_above + 1
    if width > _LEAST_EDGE_WIDTH and min(room_below, room_above) <= width:
        width = max(width, min(2 * width, _MOST_EDGE_SHARE * along))
    return width, along


@lean_kernel
def _reach(
    beams: np.ndarray, row: np.ndarray, peak: int, side: int, half: float, cut_short: bool
) -> tuple[float, int]:
    """How many beams from the peak the relative power falls through `half`, and how many lie on that side."""
    last, last_distance, distance, reach, beam = 1.0, 0, 0, np.nan, beams[peak].beside[side]
    while beam >= 0 and beam != peak and distance < len(row):
        distance += 1
        if math.isnan(reach) and (cut_short or not math.isnan(row[beam])):
            heard = not math.isnan(row[beam])
            level = math.exp(NEPERS_PER_DB * (row[beam] - row[peak])) if heard else last / _UNHEARD_FALL
            if level < half:
                reach = last_distance + (distance - last_distance) * (last - half) / (last - level)
            last, last_distance = level, distance
        beam = beams[beam].beside[side]
    return float(distance) if math.isnan(reach) else reach, distance
