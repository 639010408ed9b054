"""The codebook as kernels read it. Places and widths are in steps between neighbouring beams."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtrack.radio.codebook import Codebook
from beamtrack.radio.neighbours import RING_PERIOD, SIDES, nearest_beams
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import record

PER_AXIS = (np.float64, 2)
"""The type of a field with a value for each axis. On a line, the second is not used."""

UE_AXIS = 2
BEAM = record(
    np.int32, "cell", "link", "ue_beam", "nearest_servable", place=PER_AXIS, beside=(np.int32, SIDES)
)
SHAPE = record(
    np.int64,
    "axes",  # Along which beams have places: 1 or 2, and 0 if they are unordered.
    "ue_beams",
    "cells",
    "servable_beams",
    "sweep_size",  # A report of this many beams counts as a sweep.
    ring_steps=np.float64,  # The way round the first axis, or 0.
    spacing_u=PER_AXIS,
)
_NEARBY_BEAMS = 64
# Sums of multiples of these, modulo 1, are spread evenly over any patch of a line or of a plane.
GOLDEN_RATIO, _PLASTIC_RATIO = (1 + math.sqrt(5)) / 2, 1.324717957244746
_EVEN_STEPS = {1: [1 / GOLDEN_RATIO], 2: [1 / _PLASTIC_RATIO, 1 / _PLASTIC_RATIO**2]}


class Geometry(NamedTuple):
    """Most kernels need only the first two fields.

    Attributes:
        beams: [beam] A `BEAM` record.
        shape: [1] A `SHAPE` record.
        moves: The axes along which beams have neighbours, `UE_AXIS` among them.
        search_order: The servable beams, in an order of which any stretch is a coarse lattice over them all.
    """

    beams: np.ndarray
    shape: np.ndarray
    moves: np.ndarray
    search_order: np.ndarray


@lru_cache(maxsize=16)
def geometry_of(codebook: Codebook) -> Geometry:
    layout, beams, shape = codebook.layout, np.zeros(codebook.beams, BEAM), np.zeros(1, SHAPE)
    axes, places = len(layout.axes), layout.coordinates / layout.spacing
    for name in ("cell", "link", "ue_beam", "nearest_servable"):
        beams[name] = getattr(layout, name)
    beams["place"][:, :axes], beams["beside"] = places, layout.neighbours
    shape["axes"], shape["spacing_u"][:, :axes] = 0 if codebook.unordered else axes, layout.spacing
    shape["ue_beams"], shape["cells"] = layout.ue_beam.max() + 1, layout.cell.max() + 1
    shape["servable_beams"], shape["sweep_size"] = codebook.servable_beams, 0.75 * codebook.servable_beams
    shape["ring_steps"] = RING_PERIOD / layout.spacing[0] * layout.is_ring

    servable = layout.order[codebook.servable[layout.order]]
    steps = np.rint(places[servable] - places.min(axis=0))
    phase = (steps @ _EVEN_STEPS[axes] + layout.link[servable] * math.sqrt(2)) % 1
    moves = np.flatnonzero((layout.neighbours >= 0).reshape(codebook.beams, -1, 2).any(axis=(0, 2)))
    return Geometry(beams, shape, moves, servable[phase.argsort(kind="stable")])


@lru_cache(maxsize=16)
def surroundings_of(codebook: Codebook) -> np.ndarray:
    """[beam, slot] Each `beam` itself and those round it, with the `hops` to them, nearest first.

    Where there are no more, the hops exceed any distance.
    """
    around = np.empty((codebook.beams, _NEARBY_BEAMS), record(np.int16, "beam", "hops"))
    around["beam"], hops = nearest_beams(codebook.neighbours, np.arange(codebook.beams), _NEARBY_BEAMS)
    around["hops"] = np.where(around["beam"] < 0, np.iinfo(np.int16).max, hops)
    return around


@kernel
def offset(shape: np.record, axis: int, place: float, origin: float) -> float:
    """How far `place` lies beyond `origin` along an axis, the short way round a ring."""
    if axis or not shape.ring_steps:
        return place - origin
    return place - origin - shape.ring_steps * np.rint((place - origin) / shape.ring_steps)


@lean_kernel
def squared_widths(shape: np.record, place: np.ndarray, origin: np.ndarray, width: np.ndarray) -> float:
    """The squared distance between two places[axis], in beam widths."""
    total = 0.0
    for axis in range(shape.axes):
        total += (offset(shape, axis, place[axis], origin[axis]) / width[axis]) ** 2
    return total


@lean_kernel
def squared_apart(beams: np.ndarray, shape: np.record, one: int, other: int, width: np.ndarray) -> float:
    """The same between the station's beams of two beams. Unordered neighbours are one width apart."""
    if beams[one].cell != beams[other].cell:
        return np.inf
    if shape.axes:
        return squared_widths(shape, beams[one].place, beams[other].place, width)
    if beams[one].place[0] == beams[other].place[0]:
        return 0.0
    for side in range(2 * UE_AXIS):
        if beams[one].beside[side] == other:
            return 1.0
    return np.inf


@lean_kernel
def ue_steps(beams: np.ndarray, shape: np.record, one: int, other: int) -> int:
    """How many of the user's beams lie from one pair to another, the short way round."""
    steps = abs(beams[one].ue_beam - beams[other].ue_beam)
    return min(steps, shape.ue_beams - steps)


@lean_kernel
def nearest_beam(beams: np.ndarray, shape: np.record, beam: int, first: float, second: float) -> int:
    """The beam nearest to the place (`first`, `second`), found by walking from `beam` within its link."""
    least, last = _squared_steps(beams, shape, beam, first, second), -1
    while beam != last:
        last = beam
        for side in range(2 * shape.axes):
            other = beams[last].beside[side]
            distance = np.inf if other < 0 else _squared_steps(beams, shape, other, first, second)
            if distance < least:
                least, beam = distance, other
    return beam


@lean_kernel
def _squared_steps(beams: np.ndarray, shape: np.record, beam: int, first: float, second: float) -> float:
    return offset(shape, 0, beams[beam].place[0], first) ** 2 + (beams[beam].place[1] - second) ** 2
