"""From plane waves to an array's channel coefficients, and from those to the power in each of its beams."""

from collections.abc import Callable

import numpy as np

from beamtrack.radio.arrays import Shape
from beamtrack.radio.band import BLOCK_VALUES, band_power
from beamtrack.support.jit import kernel

SPEED_OF_LIGHT_M_S = 299_792_458.0
_RAYS_AT_ONCE = 96


def array_coefficients(
    gain: np.ndarray, u: np.ndarray, elements: int | Shape, v: np.ndarray | None = None
) -> np.ndarray:
    """coeff[frame, path, element] of plane waves with complex gain and direction u, both [frame, path, ray].

    The rays of one path share a delay, so they are summed. A planar array gives its rows and columns as
    `elements`, and v[frame, path, ray] too.
    """
    rows, columns = elements if isinstance(elements, tuple) else (1, elements)
    phase = np.empty((min(rows, 2), *gain.shape), np.float32)
    phase[0] = np.pi * u
    if rows > 1:
        assert v is not None, "a planar array needs v"
        phase[1] = np.pi * v
    coeff, rays = np.empty((*gain.shape[:2], rows * columns), np.complex64), gain.shape[2]
    phase, flat_gain = phase.reshape(len(phase), -1), np.ascontiguousarray(gain, np.complex64).ravel()
    _sum_rays(flat_gain, np.cos(phase), np.sin(phase), rays, columns, coeff.reshape(-1, rows * columns))
    return coeff


@kernel
def _sum_rays(
    gain: np.ndarray, cos: np.ndarray, sin: np.ndarray, rays: int, columns: int, coeff: np.ndarray
) -> None:
    """Fill coeff[path, element] from gain[ray], where each run of `rays` is a path.

    cos and sin[axis, ray] are of the phase step along a row, and then from row to row.
    """
    paths, elements = coeff.shape
    step = max(1, _RAYS_AT_ONCE // rays)
    # Stepping many rays from one element to the next keeps the inner loop free of dependencies.
    real, imag = np.empty((elements, step * rays), np.float32), np.empty((elements, step * rays), np.float32)
    for first in range(0, paths, step):
        own = slice(first * rays, (first + step) * rays)
        own_gain = gain[own]
        for ray in range(len(own_gain)):
            real[0, ray], imag[0, ray] = own_gain[ray].real, own_gain[ray].imag
        for n in range(1, elements):
            axis, before = (0, n - 1) if n < columns else (1, n - columns)
            turn_cos, turn_sin, old_real, old_imag = (
                cos[axis][own],
                sin[axis][own],
                real[before],
                imag[before],
            )
            new_real, new_imag = real[n], imag[n]
            for ray in range(len(own_gain)):
                new_real[ray] = old_real[ray] * turn_cos[ray] - old_imag[ray] * turn_sin[ray]
            for ray in range(len(own_gain)):
                new_imag[ray] = old_real[ray] * turn_sin[ray] + old_imag[ray] * turn_cos[ray]
        for path in range(len(own_gain) // rays):
            total, start = coeff[first + path], np.uint32(path * rays)
            for n in range(elements):
                total_real, total_imag = real[n, start], imag[n, start]
                for ray in range(np.uint32(start + 1), np.uint32(start + rays)):
                    total_real += real[n, ray]
                    total_imag += imag[n, ray]
                total[n] = complex(total_real, total_imag)


def combined_power(
    coeff: np.ndarray,
    amplitudes: Callable[[np.ndarray], np.ndarray],
    combiners: np.ndarray | None,
    cycles: np.ndarray | None,
) -> np.ndarray:
    """power[frame, combiner, beam] of coeff[frame, rx, path, element].

    Args:
        amplitudes: Gives the station's amplitude[row, beam] of coeff[row, element].
        combiners: The user's weights[rx, combiner]; None for a single antenna.
        cycles: [frame, path] Delay times bandwidth; None sums the paths at the carrier.
    """
    coeff = coeff.astype(np.complex64, copy=False)
    if cycles is None:
        coeff, cycles = coeff.sum(axis=2, keepdims=True), np.zeros((len(coeff), 1))
    frames, antennas, paths, elements = coeff.shape
    amplitude = amplitudes(coeff.reshape(-1, elements)).reshape(frames, antennas, -1)
    if combiners is not None:
        amplitude = combiners.T.astype(np.complex64) @ amplitude
    return band_power(amplitude.reshape(frames, amplitude.shape[1], paths, -1), cycles)


def frame_blocks(frames: int, values_per_frame: int, values: int = BLOCK_VALUES) -> list[slice]:
    """The frames, cut into blocks of about `values`, which by default stay in the cache."""
    step = max(1, values // values_per_frame)
    return [slice(start, min(start + step, frames)) for start in range(0, frames, step)]


def decibels(power: np.ndarray) -> np.ndarray:
    """The same array, overwritten with its values in dB; -inf where there is no signal."""
    with np.errstate(divide="ignore"):
        return np.multiply(np.log10(power, out=power), 10, out=power)
