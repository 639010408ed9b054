"""The exact mean power, over a flat band, of paths with different delays.

For amplitudes a and delays τ it is Σ a_p·conj(a_q)·sinc(B·τ_p - B·τ_q) over all paths p and q. Here B·τ is
called `cycles`: how often a path's phase turns across the band.
"""

import math

import numpy as np

from beamtrack.support.jit import kernel

# Work is done in blocks of about this many values, which stay in the cache.
BLOCK_VALUES = 2**16


def band_power(amplitude: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    """power[frame, combiner, beam] of amplitude[frame, combiner, path, beam] and cycles[frame, path]."""
    power = np.empty((*amplitude.shape[:2], amplitude.shape[3]), np.float32)
    _band_power(_parts(amplitude), _overlaps(np.ascontiguousarray(cycles, np.float64)), power)
    return power


def pair_power(sent: np.ndarray, heard: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    """power[frame, ue_beam, beam] of the amplitudes sent[frame, path, beam]·heard[frame, path, ue_beam].

    Each term of the sum splits into a factor for each end, so all pairs take one product of real matrices.
    """
    frames, paths, beams = sent.shape
    power = np.empty((frames, heard.shape[2], beams), np.float32)
    beam_step = min(beams, max(64, 2 * BLOCK_VALUES // paths**2))
    frame_step = max(1, 2 * BLOCK_VALUES // (paths**2 * max(beam_step, heard.shape[2])))
    overlap = _overlaps(np.ascontiguousarray(cycles, np.float64))
    # With the sum's weights on the user's side, and conjugated there, a plain product gives the real part.
    weight = (overlap + overlap.transpose(0, 2, 1) + np.eye(paths, dtype=np.float32)).reshape(frames, -1, 1)
    sent_parts, heard_parts = _parts(sent), _parts(heard.conj())
    for first in range(0, frames, frame_step):
        rows = slice(first, first + frame_step)
        at_user = (_cross_terms(heard_parts[rows], 0, heard.shape[2]) * weight[rows]).transpose(0, 2, 1)
        for start in range(0, beams, beam_step):
            stop = min(start + beam_step, beams)
            np.matmul(at_user, _cross_terms(sent_parts[rows], start, stop), out=power[rows, :, start:stop])
    return np.maximum(power, 0, out=power)


def _parts(amplitude: np.ndarray) -> np.ndarray:
    """[..., 2·beam] The real and imaginary parts of amplitude[..., beam], in turn."""
    return np.ascontiguousarray(amplitude, np.complex64).view(np.float32)


@kernel
def _overlaps(cycles: np.ndarray) -> np.ndarray:
    """[frame, path, earlier path] 2·sinc of the difference in cycles, and 0 where the path is not earlier."""
    frames, paths = cycles.shape
    overlap = np.empty((frames, paths, paths), np.float32)
    sin, cos = np.empty(paths), np.empty(paths)
    for frame in range(frames):
        for path in range(paths):
            phase = np.pi * cycles[frame, path]
            sin[path], cos[path] = math.sin(phase), math.cos(phase)
            for earlier in range(path):
                gap = phase - np.pi * cycles[frame, earlier]
                sine = sin[path] * cos[earlier] - cos[path] * sin[earlier]
                overlap[frame, path, earlier] = 2 * sine / gap if abs(gap) > 1e-6 else 2.0
            for later in range(path, paths):
                overlap[frame, path, later] = 0
    return overlap


@kernel
def _band_power(parts: np.ndarray, overlaps: np.ndarray, power: np.ndarray) -> None:
    frames, combiners, paths, width = parts.shape
    total, mixed = np.empty(width, np.float32), np.empty(width, np.float32)
    for frame in range(frames):
        for combiner in range(combiners):
            for i in range(width):
                total[i] = 0
            for path in range(paths):
                own = parts[frame, combiner, path]
                for i in range(width):
                    mixed[i] = own[i]
                for earlier in range(path):
                    overlap, other = overlaps[frame, path, earlier], parts[frame, combiner, earlier]
                    for i in range(width):
                        mixed[i] += overlap * other[i]
                for i in range(width):
                    total[i] += mixed[i] * own[i]
            for beam in range(width // 2):
                power[frame, combiner, beam] = np.maximum(
                    np.float32(0), total[2 * beam] + total[2 * beam + 1]
                )


@kernel
def _cross_terms(parts: np.ndarray, start: int, stop: int) -> np.ndarray:
    """[frame, p·paths + q, beam - start] The real part of a_p·conj(a_q) if q ≤ p, else the imaginary."""
    frames, paths, beams = len(parts), parts.shape[1], stop - start
    terms = np.empty((frames, paths * paths, beams), np.float32)
    real, imag = np.empty((paths, beams), np.float32), np.empty((paths, beams), np.float32)
    for frame in range(frames):
        for p in range(paths):
            own = parts[frame, p, 2 * start : 2 * stop]
            for beam in range(beams):
                real[p, beam], imag[p, beam] = own[2 * beam], own[2 * beam + 1]
        for p in range(paths):
            for q in range(p + 1):
                for beam in range(beams):
                    terms[frame, p * paths + q, beam] = (
                        real[p, beam] * real[q, beam] + imag[p, beam] * imag[q, beam]
                    )
            for q in range(p + 1, paths):
                for beam in range(beams):
                    terms[frame, p * paths + q, beam] = (
                        imag[p, beam] * real[q, beam] - real[p, beam] * imag[q, beam]
                    )
    return terms
