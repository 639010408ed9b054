"""The filters' model of a reading: the path's gain times a uniform array's pattern along each axis."""

import math

import numpy as np

from beamtrack.radio.arrays import WIDTH_TIMES_ELEMENTS
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.support.jit import fma, kernel, lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.common.geometry import PER_AXIS, offset, squared_apart

MEASUREMENT = record(np.float64, "amplitude", "variance", "squared_widths", place=PER_AXIS)
"""A reading near the peak, with its distance from the peak."""

_HALF_TURNS_PER_WIDTH = np.float32(WIDTH_TIMES_ELEMENTS / 2)
# sin(πx)/(πx) as a series in x², good to 3e-6 within ±1/2.
_SINC_SERIES = tuple(np.float32((-(math.pi**2)) ** n / math.factorial(2 * n + 1)) for n in range(5))
_FARTHEST_WIDTHS = 4.0
# A floor closer than this to the peak is the hardware's own, and is taken off every reading.
_HIGH_FLOOR_DB, _FLOOR_DOUBT, _LEAST_POWER_SHARE = 20.0, 0.05, 1e-4
_MISFIT_STEP = 0.25


@kernel
def beam_pattern(offset_widths: float) -> float:
    """A beam's amplitude, 1 at its peak, this many half-power widths away from it along one axis.

    This is |sinc|, spelt out because library calls do not vectorise.
    """
    x = abs(np.float32(offset_widths) * _HALF_TURNS_PER_WIDTH) + np.float32(1e-9)
    rest, (c0, c1, c2, c3, c4) = x - np.rint(x), _SINC_SERIES
    square = rest * rest
    return fma(square, fma(square, fma(square, fma(square, c4, c3), c2), c1), c0) * abs(rest) / x


@lean_kernel
def measure(
    beams: np.ndarray,
    shape: np.record,
    heard: np.ndarray,
    header: np.record,
    peak: np.record,
    track: np.record,
    lobe: np.record,
    model: np.record,
    step: np.record,
    measurements: np.ndarray,
) -> float:
    """Fill measurements[slot] with the readings of the peak's link nearest to it. Returns its amplitude."""
    noise = 0.0 if math.isnan(header.noise_db) else math.exp(NEPERS_PER_DB * header.noise_db) / 2
    floor = math.exp(NEPERS_PER_DB * lobe.floor_db) if lobe.contrast_db < _HIGH_FLOOR_DB else 0.0
    weakest = top = _amplitude(peak.power_db, max(noise, floor))
    count, farthest = 0, 0
    for reading in heard:
        if beams[reading.beam].link != beams[peak.beam].link:
            continue
        squared = squared_apart(beams, shape, peak.beam, reading.beam, lobe.width)
        full = count == len(measurements)
        if squared >= (measurements[farthest].squared_widths if full else _FARTHEST_WIDTHS**2):
            continue
        own = measurements[farthest if full else count]
        own.squared_widths = squared
        own.amplitude = (
            top
            if reading.power_db == peak.power_db
            else _amplitude(np.float64(reading.power_db), max(noise, floor))
        )
        for axis in range(shape.axes):  # Round a ring, on the track's own turn.
            own.place[axis] = track.place[axis] + offset(
                shape, axis, beams[reading.beam].place[axis], track.place[axis]
            )
        count += not full
        if count == len(measurements):
            for slot in range(count):
                if measurements[slot].squared_widths > measurements[farthest].squared_widths:
                    farthest = slot
    for own in measurements[:count]:
        if own.amplitude < weakest:
            weakest = own.amplitude
    for own in measurements[:count]:
        own.variance = noise + _FLOOR_DOUBT * floor + (model.mismatch * top) ** 2
        if math.isnan(own.amplitude):  # Weaker: anywhere from nothing to the weakest heard.
            own.amplitude, own.variance = weakest / 2, own.variance + weakest**2 / 12
    step.measurements = count
    return top


@kernel
def _amplitude(power_db: float, background: float) -> float:
    power = math.exp(NEPERS_PER_DB * power_db)
    return math.sqrt(power - min(background, (1 - _LEAST_POWER_SHARE) * power))


@lean_kernel
def note_misfit(
    shapes: np.ndarray,
    tracks: np.ndarray,
    paths: np.ndarray,
    lobes: np.ndarray,
    steps: np.ndarray,
    measurements: np.ndarray,
    mismatch: float,
) -> None:
    """A clean path lets the filter hold a steady course; a spread of paths needs it to wander."""
    for episode in range(len(tracks)):
        if steps[episode].measurements < 2:
            continue
        place, width = tracks[episode].place, lobes[episode].width
        energy = 0.0
        shared = 0.0
        expected = 1e-12
        variance = 0.0
        top = 0.0
        count = steps[episode].measurements
        for slot in range(count):
            own, response = measurements[episode, slot], 1.0
            for axis in range(shapes[0].axes):
                response *= beam_pattern((place[axis] - own.place[axis]) / width[axis])
            energy, shared = energy + own.amplitude**2, shared + own.amplitude * response
            expected, variance, top = expected + response**2, variance + own.variance, max(top, own.amplitude)
        noise = max(variance - count * (mismatch * top) ** 2, 0.0)
        unexplained = (energy - shared * shared / expected - noise) / (energy + 3 * noise)
        paths[episode].misfit += _MISFIT_STEP * (unexplained - paths[episode].misfit)
