"""Where to probe round the beam that a tracker aims at."""

import math

import numpy as np

from beamtrack.radio.neighbours import SIDES, walk_outwards
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.common.geometry import GOLDEN_RATIO, PER_AXIS, Geometry, nearest_beam, offset

AIM = record(np.int64, "beam", place=PER_AXIS, step=PER_AXIS)
"""The beam to serve, the path's place, or NaN if it is no better known, and the steps between probes."""


@kernel
def aim_at(beam: np.ndarray, lobes: np.ndarray, spacing: float) -> np.ndarray:
    """[episode] The `AIM` at beam[episode], with probes `spacing` beam widths apart."""
    aims = np.empty(len(beam), AIM)
    for episode, aim in enumerate(aims):
        aim.beam = beam[episode]
        for axis in range(2):
            aim.place[axis], aim.step[axis] = np.nan, spacing * lobes[episode].width[axis]
    return aims


@kernel
def dither(count: float, turn: int) -> int:
    """A whole number that averages `count` over the turns."""
    return int(count + turn * GOLDEN_RATIO % 1)


@kernel
def local_count(moving_axes: int, budget: int, local_share: float) -> float:
    """How many probes follow the path: enough to see it move, and a share of the rest of the budget."""
    needed = min(1 + moving_axes, budget)
    return needed + local_share * (budget - needed) * (moving_axes > 0)


@lean_kernel
def order_sides(moves: np.ndarray, rising: int, turn: int, sides: np.ndarray) -> None:
    """Fill sides[slot]: one side of each axis, then the others. Bit `axis` of `rising` says which is first.

    The axes take turns to lead, so that a comb too small for all of them leaves none out for long.
    """
    for slot in range(len(moves)):
        axis = moves[(slot + turn // 2) % len(moves)] if len(moves) > 1 else moves[0]
        sides[slot] = 2 * axis + (rising >> axis & 1)
        sides[slot + len(moves)] = sides[slot] ^ 1


@kernel
def lay_combs(
    geometry: Geometry, aims: np.ndarray, count: np.ndarray, turn: np.ndarray, probe: np.ndarray
) -> None:
    """Fill the first count[episode] slots of probe[episode, slot] with evenly spaced beams round each aim."""
    beams, shape, moves = geometry.beams, geometry.shape[0], geometry.moves
    sides, stride = np.empty(2 * len(moves), np.int64), np.ones(SIDES // 2, np.int64)
    hops, seen = np.empty(probe.shape[1], np.int64), np.zeros(len(beams), np.bool_)
    for episode in range(len(aims)):
        aim, teeth = aims[episode], count[episode]
        if not teeth:
            continue
        start, rising, placed = aim.beam, -(turn[episode] & 1), not math.isnan(aim.place[0])
        for axis in range(shape.axes):
            stride[axis] = max(1, int(aim.step[axis] + 0.5))
            if placed and teeth > 1:
                ahead = offset(shape, axis, aim.place[axis], beams[start].place[axis]) > 0
                rising = rising & ~(1 << axis) | ahead << axis
        if placed and (teeth == 1 or (len(moves) == 1 and teeth % 2 == 0)):
            # No tooth lies on the peak: they are on both sides of it, or a lone one on each side in turn.
            axis = turn[episode] // 2 % shape.axes
            back = stride[axis] * (0.5 if rising >> axis & 1 else -0.5)
            start = nearest_beam(
                beams, shape, start, aim.place[0] - back * (1 - axis), aim.place[1] - back * axis
            )
        order_sides(moves, rising, turn[episode], sides)
        walk_outwards(beams["beside"], start, sides, stride, probe[episode, :teeth], hops, seen)
