"""A bootstrap particle filter on the place and its rate, with the best gain for each particle."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import stdtrit

from beamtrack.protocol.interface import Frame, State
from beamtrack.radio.streams import fold, uniform_at
from beamtrack.support.jit import fma, lean_kernel
from beamtrack.support.settings import settings
from beamtrack.trackers.common.angle_filter import AngleFilter
from beamtrack.trackers.common.measurements import beam_pattern

QUANTILES = 4096
_VECTOR, _RUN = 8, 128
_MOST_PRECISION = 1e10  # Keeps single precision finite.


def table_of_draws(quantile: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A distribution's quantiles in a fixed random order. Any stretch of them serves as independent draws.

    The start is repeated at the end, so that a stretch may begin at any of the `QUANTILES`.
    """
    order = np.random.RandomState(0).permutation(QUANTILES)  # NumPy never changes this generator.
    return np.resize(quantile((order + 0.5) / QUANTILES), QUANTILES + _RUN).astype(np.float32)


# Heavy tails keep a few particles ready for a sudden turn.
_STUDENT_DRAWS = table_of_draws(partial(stdtrit, 4))


@settings
class BootstrapFilter(AngleFilter):
    """Its posterior is a cloud of particles, resampled in every frame."""

    particles: Annotated[int, Field(ge=2, le=100_000)] = dataclasses.field(
        default=100, metadata={"fit": False}
    )

    def empty_posterior(self, episodes: int, axes: int) -> np.ndarray:
        """clouds[episode, state, particle], with each axis's place and rate in turn."""
        return np.zeros((episodes, 2 * axes, self.particles), np.float32)

    def absorb(self, state: State, steps: np.ndarray, measurements: np.ndarray, frame: Frame) -> None:
        known = (state["posterior"], state["track"], state["path"], state["lobe"])
        scratch = _scratch(len(state["posterior"][0]) // 2, self.particles)
        _filter(*known, steps, measurements, frame.key, frame.index, _STUDENT_DRAWS, *scratch)


def _scratch(axes: int, particles: int) -> tuple[np.ndarray, ...]:
    """Room for `_filter`. Whole vectors are weighed faster than a ragged end, so some arrays are padded."""
    padded = -(-particles // _VECTOR) * _VECTOR
    places, spare = np.zeros((axes, padded), np.float32), np.empty((2 * axes, particles), np.float32)
    return places, np.empty((4, padded), np.float32), spare, np.empty((2, particles + 1), np.uint32)


@lean_kernel
def propagate(cloud: np.ndarray, step: np.record, key: np.uint64, draws: np.ndarray) -> None:
    """Move cloud[state, particle] on. Each run of particles takes random stretches of a `table_of_draws`."""
    mask, span, particles = np.uint64(QUANTILES - 1), np.float32(step.frames), cloud.shape[1]
    for axis in range(len(cloud) // 2):
        push, jitter = np.float32(step.push[axis]), np.float32(step.jitter[axis])
        for first in range(0, particles, _RUN):
            bits = fold(key, axis * particles + first + 1)
            pushes, jitters = draws[bits & mask :], draws[(bits >> np.uint64(32)) & mask :]
            place, rate = cloud[2 * axis, first:], cloud[2 * axis + 1, first:]
            for particle in range(min(len(place), _RUN)):
                change, wobble = push * pushes[particle], jitter * jitters[particle]
                place[particle] += (rate[particle] + np.float32(0.5) * change) * span + wobble
                rate[particle] += change


@lean_kernel
def exponentiate(log_weight: np.ndarray) -> None:
    """Turn log_weight[particle], at most 0, into weights."""
    one = np.float32(1)
    for particle in range(len(log_weight)):
        # exp(x) as exp(x / 32) to the 32nd, by a series that vectorises.
        x = max(log_weight[particle], np.float32(-30)) * np.float32(1 / 32)
        root = fma(
            x, fma(x, fma(x, fma(x, np.float32(1 / 24), np.float32(1 / 6)), np.float32(1 / 2)), one), one
        )
        for _ in range(5):
            root *= root
        log_weight[particle] = root


@lean_kernel
def moments(
    place: np.ndarray, rate: np.ndarray, gain: np.ndarray, weight: np.ndarray, cumulative: np.ndarray
) -> tuple[float, float, float, float]:
    """The weighted means of place, rate and gain[particle], and the place's variance.

    The sum of the weights is needed anyway, so it also fills cumulative[particle] for `resample`.
    """
    origin = place[0]
    total = offsets = squares = rates = gains = np.float32(0)
    for particle in range(len(place)):
        own, away = weight[particle], place[particle] - origin
        total += own
        offsets += own * away
        squares += own * away * away
        rates += own * rate[particle]
        gains += own * gain[particle]
        cumulative[particle] = total
    share = 1 / np.float64(total)
    variance = max(squares * share - (offsets * share) ** 2, 0.0)
    return origin + offsets * share, rates * share, gains * share, variance


@lean_kernel
def resample(
    cloud: np.ndarray, cumulative: np.ndarray, offset: float, spare: np.ndarray, ends: np.ndarray
) -> None:
    """Systematic resampling in place. spare[state, particle] and ends[2, particle + 1] are scratch."""
    count, first_copy, marks = cloud.shape[1], ends[0], ends[1]
    copies_per_weight, start = np.float32(count / cumulative[count - 1]), np.float32(offset)
    for particle in range(count):
        # Unsigned, so that not even a weight of NaN can point outside the array.
        passed = np.uint32(np.int32(fma(cumulative[particle], copies_per_weight, start)))
        first_copy[particle] = min(passed, np.uint32(count))
        marks[particle] = 0
    # Each particle marks the first copy that is not its own; a running maximum names each copy's parent.
    for particle in range(count - 1):
        marks[first_copy[particle]] = particle + 1
    for row in range(len(cloud)):
        for particle in range(count):
            spare[row, particle] = cloud[row, particle]
    parent = np.uint32(0)
    for copy in range(count):
        parent = max(parent, marks[copy])
        cloud[0, copy], cloud[1, copy] = spare[0, parent], spare[1, parent]
        if len(cloud) > 2:  # Spelt out, as a loop over so few rows is slow.
            cloud[2, copy], cloud[3, copy] = spare[2, parent], spare[3, parent]


@lean_kernel
def _filter(
    clouds: np.ndarray,
    tracks: np.ndarray,
    paths: np.ndarray,
    lobes: np.ndarray,
    steps: np.ndarray,
    measurements: np.ndarray,
    keys: np.ndarray,
    index: np.ndarray,
    draws: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    spare: np.ndarray,
    ends: np.ndarray,
) -> None:
    axes, particles = clouds.shape[1] // 2, clouds.shape[2]
    across, gain, weight, cumulative = rows[0], rows[1], rows[2], rows[3]
    for particle in range(len(across)):
        across[particle] = 1
    for episode in range(len(clouds)):
        cloud = clouds[episode]
        track = tracks[episode]
        step = steps[episode]
        key = fold(keys[episode], index[episode])
        for axis in range(axes if step.restarted else 0):
            for particle in range(particles):
                cloud[2 * axis, particle], cloud[2 * axis + 1, particle] = track.place[axis], track.rate[axis]
        propagate(cloud, step, key, draws)
        if not step.measurements:
            continue
        for axis in range(axes):
            for particle in range(particles):
                places[axis, particle] = cloud[2 * axis, particle]
        own = measurements[episode, : step.measurements]
        unit = _weigh(
            places,
            particles,
            own,
            lobes[episode],
            paths[episode].gain,
            step.gain_spread,
            across,
            gain,
            weight,
        )
        mean_gain = 0.0
        for axis in range(axes):
            track.place[axis], track.rate[axis], mean_gain, variance = moments(
                cloud[2 * axis], cloud[2 * axis + 1], gain, weight, cumulative
            )
            track.spread[axis] = math.sqrt(variance + step.push[axis] ** 2)
        paths[episode].gain = unit * mean_gain
        resample(cloud, cumulative, uniform_at(key, 0), spare, ends)


@lean_kernel
def _weigh(
    places: np.ndarray,
    particles: int,
    measurements: np.ndarray,
    lobe: np.record,
    last_gain: float,
    gain_spread: float,
    across: np.ndarray,
    gain: np.ndarray,
    weight: np.ndarray,
) -> float:
    """Fill weight[particle] and gain[particle] for places[axis, particle]. Returns the unit of the gains.

    Given the place, the readings are linear in the gain, so the likeliest gain has a closed form.
    """
    unit = last_gain
    for own in measurements:
        unit = max(unit, own.amplitude)
    mean, prior = last_gain / unit, min((unit / gain_spread) ** 2, _MOST_PRECISION)
    energy, precision, evidence, along = mean * mean * prior, weight, gain, places[0]
    for particle in range(len(weight)):
        precision[particle], evidence[particle] = prior, mean * prior
    for own in measurements:
        trusted = np.float32(min(unit * unit / own.variance, _MOST_PRECISION))
        read = np.float32(own.amplitude / unit)
        energy += float(trusted * read * read)
        for axis in range(1, len(places)):
            pointing, per_width = np.float32(own.place[axis]), np.float32(1 / lobe.width[axis])
            for particle in range(len(weight)):
                across[particle] = beam_pattern((places[axis, particle] - pointing) * per_width)
        pointing, per_width = np.float32(own.place[0]), np.float32(1 / lobe.width[0])
        for particle in range(len(weight)):
            response = across[particle] * beam_pattern((along[particle] - pointing) * per_width)
            precision[particle] = fma(trusted * response, response, precision[particle])
            evidence[particle] = fma(trusted * response, read, evidence[particle])
    fit = weight
    for particle in range(len(weight)):
        own_gain = evidence[particle] / precision[particle]
        fit[particle], gain[particle] = evidence[particle] * own_gain, own_gain
    # Floats of one sign order as their bits do, and a maximum of integers vectorises.
    best_bits, fit_bits = np.int32(0), fit.view(np.int32)
    for particle in range(particles):
        best_bits = max(best_bits, fit_bits[particle])
    best_fit = np.int32(best_bits).view(np.float32)
    # If no particle explains the readings the model is off, and trusting it would collapse the cloud.
    trust = np.float32(0.5 / max(1.0, float(energy - best_fit) / len(measurements)))
    for particle in range(len(weight)):
        weight[particle] = (fit[particle] - best_fit) * trust
    exponentiate(weight)
    return unit
