"""Random arrays of steered beams, and what trackers are told of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from beamtrack.radio.arrays import Shape
from beamtrack.radio.codebook import Codebook
from beamtrack.training.curriculum.worlds import ROUND_THE_MAST, Changes, pick

OWN_NOISE: Changes = {"array.jitter_db": [0, 0.6], "array.floor_db": [18, 45]}
"""The receiver's noise in a recording, whose power trackers are not told."""
_IMPERFECT = {
    "array.gain_error_db": [0, 2],
    "array.phase_error_deg": [0, 30],
    "array.ripple_db": [0, 1],
    "array.jitter_db": [0, 0.5],
    "array.floor_db": [8, 40],
}
_SHAPES = {(2, 4): 2, (2, 8): 3, (4, 4): 6, (4, 8): 16, (8, 4): 3, (6, 6): 3, (8, 8): 40, (4, 16): 6}
_SHAPES |= {(8, 12): 3, (12, 12): 3, (8, 16): 8, (16, 8): 2, (16, 16): 8}
_BEAMS_PER_ELEMENT = {0.75: 4, 1.0: 14, 1.5: 12, 2.0: 60, 2.5: 5, 3.0: 5}  # Along an axis, from -1 to 1.
_GRID_BEAMS = {(12, 63): 12, (64, 160): 81, (161, 320): 6, (321, 512): 1}
_LINKED_GRID_BEAMS = {(16, 63): 20, (64, 160): 80}


class Radio(NamedTuple):
    """A station's array.

    Attributes:
        changes: To a scenario whose `[array]` table is empty.
        told: Gives what trackers know of the scenario's codebook.
        panel: Beams that the table cannot design.
    """

    changes: Changes
    told: Callable[[Codebook], Codebook] = lambda codebook: codebook
    panel: Codebook | None = None


def undescribed(layout: str) -> Callable[[Codebook], Codebook]:
    """Keeps what a recording's labels say, and adds what `--layout` does."""

    def told(book: Codebook) -> Codebook:
        return Codebook(book.beams, servable=book.servable, cell=book.cell, ue_beam=book.ue_beam).arranged(
            layout
        )

    return told


def _without_weights(book: Codebook) -> Codebook:
    return replace(book, own_weights=None)


def _directions_only(book: Codebook) -> Codebook:
    return replace(book, own_weights=None, elements=None, array_shape=None)


def _hardware(random: np.random.Generator, patterns: dict[str, float]) -> Changes:
    changes = {
        "array.pattern": pick(random, patterns),
        "bandwidth_mhz": pick(random, {0: 20, 100: 70, 400: 10}),
    }
    if random.random() < 0.12:
        changes |= _IMPERFECT | {"array.phase_bits": int(random.integers(2, 5))}
    return changes


def line(random: np.random.Generator, most_beams: int = 512) -> Radio:
    """A linear array, with beams that are even in u or in angle."""
    elements = pick(random, {8: 4, 16: 8, 32: 13, 64: 67, 128: 6, 256: 2})
    overlap = pick(random, {0.75: 2, 1: 9, 1.5: 4, 2: 74, 3: 4, 4: 5, 8: 2})
    beams = int(np.clip(elements * overlap, 8, most_beams))
    changes = _hardware(random, {"isotropic": 75, "patch": 15, "38.901": 10})
    changes |= {"array.elements": min(elements, beams * 4 // 3), "array.beams": beams}
    if random.random() < 0.12:
        changes["array.sector_deg"] = random.uniform(110, 175)
    described = Radio(changes)
    return described._replace(
        told=pick(random, {described.told: 76, undescribed("line"): 22, _directions_only: 2})
    )


linked_line = partial(line, most_beams=64)


def wide_line(random: np.random.Generator) -> Radio:
    """A line with a wide beam for every 4 to 16 narrow ones."""
    radio = line(random, most_beams=128)
    wide_beams = max(radio.changes["array.beams"] // pick(random, (4, 8, 8, 16)), 2)
    changes = radio.changes | {"array.wide_beams": wide_beams}
    return Radio(changes, _without_weights if random.random() < 0.25 else radio.told)


def testbed(random: np.random.Generator) -> Radio:
    """An undescribed line of wide, uneven beams over a high floor, and passes that cross its sector."""
    beams, sector_deg = pick(random, (16, 32, 64, 64, 64, 64, 64, 128)), random.uniform(70, 115)
    width_beams = min(2.5 * 5 ** random.random() ** 0.7, beams / 5)
    changes: Changes = {
        "array.elements": round(102 * beams / (sector_deg * width_beams)),
        "array.beams": beams,
        "array.sector_deg": sector_deg,
        "array.pattern": "patch",
        "array.phase_bits": pick(random, (2, 3, 3, 4, 4, 5, 6)),
        "array.gain_error_db": [0, 3],
        "array.phase_error_deg": [5, 60],
        "array.ripple_db": [0, pick(random, (0.2, 0.4, 0.4, 0.8))],
        "array.jitter_db": [0.02, pick(random, (0.1, 0.2, 0.3, 0.6))],
        "array.floor_db": [0, pick(random, (12, 20))],
    }
    if random.random() < 0.15:
        changes |= {"route.kind": "drive", "route.speed_m_s": [0, 8], "route.distance_m": [12, 50]}
    else:
        changes["route.sector_deg"] = min(sector_deg * random.uniform(0.85, 1.1), 120)
    return Radio(changes, undescribed("line"))


class _Grid(NamedTuple):
    """A planar array's beams, which lie from -`widest_u` to `widest_u` and over `v_range`."""

    shape: Shape
    beams: Shape
    widest_u: float
    v_range: tuple[float, float]

    @property
    def changes(self) -> Changes:
        """For beams that are even in u and v."""
        sizes = {"array.shape": self.shape, "array.beams": self.beams}
        return sizes | {"array.u_range": (-self.widest_u, self.widest_u), "array.v_range": self.v_range}

    def even_in_angle(self) -> Codebook:
        """Beams that are even in azimuth and elevation, over much the same directions."""
        widest_rad = np.arcsin(min(self.widest_u, 0.95))
        lowest_rad, highest_rad = np.arcsin(np.clip(self.v_range, -0.8, 0.8))
        azimuth_rad, elevation_rad = np.meshgrid(
            np.linspace(-widest_rad, widest_rad, self.beams[1]),
            np.linspace(lowest_rad, highest_rad, 2 * self.beams[0] + 1)[1::2],
        )
        beam_u, beam_v = (np.sin(azimuth_rad) * np.cos(elevation_rad)).ravel(), np.sin(elevation_rad).ravel()
        return Codebook(len(beam_u), beam_u, beam_v=beam_v, array_shape=self.shape)

    def with_wide_beams(self, random: np.random.Generator) -> Changes:
        """For the same beams and a coarser grid, which a part of the array forms."""
        rows, columns = max(self.beams[0] // pick(random, (2, 2, 4)), 1), max(self.beams[1] // 4, 2)
        changes = self.changes | {"array.wide_beams": (rows, columns)}
        if random.random() < 0.6:
            changes["array.wide_elements"] = (self.shape[0] // 2, self.shape[1] // 2)
        return changes


def _grid(random: np.random.Generator, sizes: dict[tuple[int, int], int]) -> _Grid:
    fewest, most = pick(random, sizes)
    while True:
        shape, density = pick(random, _SHAPES), pick(random, _BEAMS_PER_ELEMENT)
        widest_u = 1.0 if random.random() < 0.6 else random.uniform(0.75, 0.95)
        v_range = (random.uniform(-0.9, -0.5), random.uniform(0.05, 0.4))
        v_range = (-1.0, 1.0) if random.random() < 0.15 else v_range
        row_density = density if random.random() < 0.75 else pick(random, _BEAMS_PER_ELEMENT)
        rows = max(round(row_density * shape[0] * (v_range[1] - v_range[0]) / 2), 2)
        columns = round(density * shape[1] * widest_u)
        if fewest <= rows * columns <= most:
            return _Grid(shape, (rows, columns), widest_u, v_range)


def _planar_hardware(random: np.random.Generator) -> Changes:
    mast = {"station.position_m": [0, 0, [4, 25]], "station.tilt_deg": [0, 15]}
    return mast | _hardware(random, {"38.901": 75, "patch": 10, "isotropic": 15})


def planar(
    random: np.random.Generator, sizes: dict[tuple[int, int], int] = _GRID_BEAMS, layout: str | None = None
) -> Radio:
    """A planar array with a grid of beams, which trackers are told is `layout` if that is given."""
    grid, changes = _grid(random, sizes), _planar_hardware(random)
    if random.random() < 0.22:
        radio = Radio(changes, panel=grid.even_in_angle())
    else:
        radio = Radio(changes | grid.changes)
    as_grid = undescribed("{}x{}".format(*grid.beams))
    told = pick(random, {radio.told: 88, as_grid: 9, _directions_only: 3})
    return radio._replace(told=undescribed(layout) if layout else told)


linked_planar = partial(planar, sizes=_LINKED_GRID_BEAMS)
unordered_grid = partial(planar, sizes={(12, 63): 60, (64, 128): 40}, layout="unordered")


def wide_planar(random: np.random.Generator) -> Radio:
    """A planar array with wide beams."""
    radio = Radio(_planar_hardware(random) | _grid(random, _LINKED_GRID_BEAMS).with_wide_beams(random))
    return radio._replace(told=pick(random, (radio.told, _without_weights)))


def macro(random: np.random.Generator, wide: bool = False) -> Radio:
    """A few rows of beams that overlap much and look down from a high mast, as in 3GPP's studies."""
    shape, beams = pick(
        random,
        {((4, 8), (4, 16)): 50, ((4, 8), (4, 8)): 15, ((4, 8), (8, 8)): 5, ((8, 8), (4, 16)): 10}
        | {((8, 8), (8, 16)): 8, ((4, 16), (4, 32)): 4, ((4, 8), (6, 12)): 4, ((4, 4), (4, 8)): 4},
    )
    v_range = (random.uniform(-0.65, -0.4), random.uniform(-0.05, 0.12))
    grid, changes = _Grid(shape, beams, random.uniform(0.8, 0.95), v_range), {"array.pattern": "38.901"}
    if wide:
        radio = Radio(changes | grid.with_wide_beams(random))
        return radio._replace(told=pick(random, {radio.told: 60, _without_weights: 35, _directions_only: 5}))
    return (
        Radio(changes, panel=grid.even_in_angle()) if random.random() < 0.3 else Radio(changes | grid.changes)
    )


def ring(
    random: np.random.Generator, rows: int = 1, layouts: tuple[str | None, ...] = (None, "ring")
) -> Radio:
    """Panels round a mast. Trackers are told their directions, or only one of `layouts`."""
    panels, columns = pick(random, (3, 4, 4, 4, 6)), pick(random, (8, 16, 16, 32) if rows == 1 else (4, 8))
    half_sector_rad = np.pi / panels
    beams = int(np.clip(round(columns * half_sector_rad * pick(random, (1.5, 2, 2, 4))), 4, 64 // rows))
    changes = _hardware(random, {"patch": 1, "38.901": 1}) | ROUND_THE_MAST
    changes |= {"array.panels": panels, "array.shape": (rows, columns), "array.beams": (rows, beams)}
    changes["array.sector_deg"] = 360 / panels * (1 - 1 / beams)
    if rows > 1:
        changes["array.v_range"] = (-0.7, 0.2)
    layout = pick(random, layouts)
    return Radio(changes, undescribed(layout)) if layout else Radio(changes)
