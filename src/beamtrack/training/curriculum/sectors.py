"""Random beams with several lobes, as cheap arrays with coarse phase shifters form them."""

from dataclasses import replace

import numpy as np

from beamtrack.radio.arrays import Shape, planar_weights, steering_weights
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.codebook_columns import MAX_OWN_NEIGHBOURS
from beamtrack.training.curriculum.radios import Radio, undescribed
from beamtrack.training.curriculum.worlds import Changes, pick

_SHAPES = ((1, 6), (1, 8), (1, 16), (2, 4), (2, 8), (4, 4), (4, 8), (4, 8), (6, 6))
_LOBES = 3


def sectors(random: np.random.Generator) -> Radio:
    """12 to 64 irregular sectors in no order. Sometimes trackers know which are most alike."""
    shape, count = pick(random, _SHAPES), int(random.triangular(12, 34, 65))
    weights = _sector_weights(shape, count, random)
    neighbours = _most_alike(weights) if random.random() < 0.25 else None
    panel = Codebook(count, None, None, weights, array_shape=shape, unordered=True, own_neighbours=neighbours)
    return Radio(
        _hardware(random),
        lambda book: replace(book, own_weights=None, elements=None, array_shape=None),
        panel,
    )


def aimed_sectors(random: np.random.Generator) -> Radio:
    """Irregular sectors whose weights trackers know, so that each has the direction of its peak."""
    shape = pick(random, ((4, 4), (4, 8)))
    weights = _sector_weights(shape, int(random.integers(24, 65)), random)
    return Radio(_hardware(random), panel=Codebook.from_weights(weights, shape))


def lobed_line(random: np.random.Generator) -> Radio:
    """An undescribed line in order, whose beams each have one or two strong further lobes."""
    elements = pick(random, (8, 16, 16, 32))
    beam_u = np.sin(np.linspace(-1, 1, elements * pick(random, (2, 2, 4))) * random.uniform(0.8, 1.2))
    weights = steering_weights(elements, beam_u)
    for _ in range(random.integers(1, _LOBES)):
        # A grating lobe moves with the beam, and the image of a coarse phase shifter against it.
        lobe_u = pick(random, (1, 1, -1)) * beam_u + random.uniform(0.4, 1.6)
        weights += random.uniform(0.3, 0.85) * steering_weights(elements, lobe_u)
    panel = Codebook(len(beam_u), beam_u, elements, weights / np.linalg.norm(weights, axis=0))
    return Radio(_hardware(random), undescribed("line"), panel)


def _hardware(random: np.random.Generator) -> Changes:
    changes: Changes = {"array.pattern": pick(random, ("patch", "38.901", "isotropic"))}
    if random.random() < 0.3:
        changes |= {"array.jitter_db": [0, 0.5], "array.floor_db": [8, 35]}
    return changes


def _sector_weights(shape: Shape, count: int, random: np.random.Generator) -> np.ndarray:
    """weights[element, beam] with 2-bit phases. Some elements are off, some beams weak, one quasi-omni."""
    elements, size = shape[0] * shape[1], (_LOBES, count)
    lobes = planar_weights(shape, *random.uniform([[-0.9], [-0.6]], [[0.9], [0.4]], (2, _LOBES * count)))
    strength = random.random(size) * np.exp(2j * np.pi * random.random(size))
    strength[0] = 1
    phase_rad = np.angle((lobes.reshape(elements, *size) * strength).sum(axis=1))
    phase_rad += random.uniform(0.2, 1.6) * random.standard_normal(phase_rad.shape)
    is_on = random.random(phase_rad.shape) < random.uniform(0.6, 1.1, count)
    is_on[:, random.integers(count)] = False
    is_on[0] = True
    weights = is_on * 1j ** np.rint(phase_rad / (np.pi / 2))
    gain_db = random.normal(0, random.uniform(0, 2), count)
    gain_db -= (random.random(count) < 0.15) * random.uniform(3, 12, count)
    return weights / np.linalg.norm(weights, axis=0) * 10 ** (gain_db / 20)


def _most_alike(weights: np.ndarray) -> np.ndarray:
    """[beam, slot] The other beams whose patterns overlap most with each one's."""
    unit = weights / np.linalg.norm(weights, axis=0)
    overlap = np.abs(unit.conj().T @ unit)
    np.fill_diagonal(overlap, -1)
    return np.argsort(-overlap, axis=1, kind="stable")[:, :MAX_OWN_NEIGHBOURS]
