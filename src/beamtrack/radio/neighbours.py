"""Which beam lies next to which."""

from enum import IntEnum

import numpy as np

from beamtrack.support.jit import kernel, lean_kernel

RING_PERIOD = 2.0


class Side(IntEnum):
    """The columns of `Codebook.neighbours`. A side's opposite is its number with the last bit flipped."""

    LOWER_U = 0
    HIGHER_U = 1
    LOWER_V = 2
    HIGHER_V = 3
    PREVIOUS_UE_BEAM = 4
    NEXT_UE_BEAM = 5


SIDES = len(Side)


def adjacent(coordinates: np.ndarray, ring: bool) -> np.ndarray:
    """[point, side] For coordinates[point, axis], the nearest point on each side along each axis, or -1."""
    count, axes = coordinates.shape
    if ring:
        turns = [coordinates + np.eye(axes)[0] * turn * RING_PERIOD for turn in (0, -1, 1)]
        found = adjacent(np.concatenate(turns), ring=False)[:count]
        return np.where((found < 0) | (found % count == np.arange(count)[:, None]), -1, found % count)
    found = np.full((count, 2 * axes), -1)
    for axis in range(axes):
        along, across = coordinates[:, axis], coordinates[:, 1 - axis] if axes > 1 else np.zeros(count)
        rising = np.lexsort((across, along))
        for side, order in enumerate((rising[::-1], rising), 2 * axis):
            ahead = np.abs(along[order] - along[order[0]])
            nearest = _nearest_ahead(ahead, across[order]) if axes > 1 else np.append(np.arange(1, count), -1)
            found[order, side] = np.where(nearest < 0, -1, order[nearest])
    return found


@kernel
def _nearest_ahead(along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """[point] The nearest later point within 45° of the direction in which along[point] rises, or -1."""
    nearest = np.empty(len(along), np.int64)
    for point in range(len(along)):
        nearest[point], least = -1, np.inf
        for other in range(point + 1, len(along)):
            ahead, aside = along[other] - along[point], abs(across[other] - across[point])
            if ahead >= least:
                break
            if aside <= ahead and ahead + 2 * aside < least:
                nearest[point], least = other, ahead + 2 * aside
    return nearest


@lean_kernel
def walk_outwards(
    neighbours: np.ndarray,
    start: int,
    sides: np.ndarray,
    stride: np.ndarray,
    found: np.ndarray,
    hops: np.ndarray,
    seen: np.ndarray,
) -> int:
    """Fill found[slot] with `start` and the beams round it, nearest first. Returns how many there are.

    It hops to each of `sides` in turn. A hop crosses stride[side // 2] neighbours, or stops at an edge,
    and hops[slot] counts those to each beam. seen[beam] is scratch space, all false before and after.
    """
    found[0], hops[0], seen[start], count, slot = start, 0, True, 1, 0
    while slot < count < len(found):
        for side in sides:
            beam = found[slot]
            for _ in range(stride[side // 2]):
                if neighbours[beam, side] >= 0:
                    beam = neighbours[beam, side]
            if not seen[beam] and count < len(found):
                found[count], hops[count], seen[beam] = beam, hops[slot] + 1, True
                count += 1
        slot += 1
    for slot in range(count):
        seen[found[slot]] = False
    return count


def nearest_beams(neighbours: np.ndarray, beam: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[episode, count] beam[episode] and the beams round it, nearest first or -1; and the hops to each."""
    found, hops = np.full((len(beam), count), -1), np.full((len(beam), count), len(neighbours))
    seen, sides, stride = np.zeros(len(neighbours), bool), np.arange(SIDES), np.ones(SIDES // 2, np.int64)
    if count:
        _walk_from_each(neighbours, beam, sides, stride, found, hops, seen)
    return found, hops


@lean_kernel
def _walk_from_each(
    neighbours: np.ndarray,
    beam: np.ndarray,
    sides: np.ndarray,
    stride: np.ndarray,
    found: np.ndarray,
    hops: np.ndarray,
    seen: np.ndarray,
) -> None:
    for episode in range(len(beam)):
        walk_outwards(neighbours, beam[episode], sides, stride, found[episode], hops[episode], seen)
