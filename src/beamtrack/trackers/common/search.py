"""A search for the path within the budget: an acquisition if the savings pay for one, and else in pieces."""

from enum import IntEnum

import numpy as np

from beamtrack.protocol.accounting import unspent
from beamtrack.radio.neighbours import SIDES, walk_outwards
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.common.comb import dither, local_count, order_sides
from beamtrack.trackers.common.geometry import Geometry


class Cause(IntEnum):
    """Why a search is under way, the most urgent last."""

    NONE = 0
    REFRESH = 1
    WEAK = 2
    LOST = 3


SEARCH = record(
    np.int64,
    "cause",
    "chased",  # A search for a lost path first probes outwards from its beam: this many so far...
    "covered",  # ...and then this many...
    "size",  # ...of a lattice of this many beams.
    "cursor",  # The place in the search order, where the next lattice goes on.
    "spent",  # The probes spent before the planned frame.
    "turn",  # That frame's number among those with probes, and its plan:
    "acquire",
    "tracking_probes",
    "chasing_probes",
    "lattice_probes",
    goal_db=np.float64,  # A search ends early once the path is about this strong again.
)
_CHASED_PER_AXIS = 8


@kernel
def begin(search: np.record, cause: int, goal_db: float) -> None:
    """Start a search, or make the present one more urgent."""
    if cause > search.cause:
        search.cause, search.goal_db, search.chased, search.covered = cause, goal_db, 0, 0


@kernel
def end(search: np.record) -> None:
    search.cause = Cause.NONE


@kernel
def carry_on(search: np.record, spent: int, acquired: bool) -> bool:
    """Note the planned frame as played, if it had probes. Returns whether that completed a search."""
    if spent > search.spent and not acquired:
        search.chased += search.chasing_probes
        search.covered += search.lattice_probes
        search.cursor += search.lattice_probes
    complete = acquired or (search.cause != Cause.NONE and search.covered >= search.size)
    if complete:
        end(search)
    return complete


@kernel
def lattice_size(shape: np.record, lobe: np.record) -> int:
    """How many evenly spread beams leave no path more than about half a beam width from one of them."""
    size = np.float64(shape.servable_beams)
    for axis in range(shape.axes):
        size /= max(lobe.width[axis], 1.0)
    return int(np.ceil(size))


@lean_kernel
def plan(
    shapes: np.ndarray,
    moving_axes: int,
    searches: np.ndarray,
    lobes: np.ndarray,
    index: np.ndarray,
    spent: np.ndarray,
    budget: int,
    probe_every: int,
    rules: np.ndarray,
) -> None:
    """Plan the next frame with probes after frame index[episode]."""
    shape, rule = shapes[0], rules[0]
    usual = budget if rule.sweeps_on_top else local_count(moving_axes, budget, rule.local_share)
    for episode in range(len(searches)):
        own = searches[episode]
        own.turn = index[episode] // probe_every + 1
        own.spent = spent[episode]
        credit = budget if rule.sweeps_on_top else max(unspent(budget, own.turn, own.spent), 0)
        own.tracking_probes = min(dither(usual, own.turn), credit)
        own.chasing_probes = 0
        own.lattice_probes = 0
        own.acquire = own.cause != Cause.NONE and (rule.sweeps_on_top > 0 or credit >= shape.servable_beams)
        if own.cause == Cause.NONE or own.acquire:
            continue
        if own.cause != Cause.REFRESH:
            own.tracking_probes = min(own.tracking_probes, dither(credit * (1 - rule.search_share), own.turn))
        spare, own.size = credit - own.tracking_probes, lattice_size(shape, lobes[episode])
        if own.cause == Cause.LOST:
            own.chasing_probes = min(spare, max(_CHASED_PER_AXIS * moving_axes - own.chased, 0))
        own.lattice_probes = max(min(spare - own.chasing_probes, own.size - own.covered), 0)


@kernel
def empty_probes(searches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An empty probe[episode, slot] for the planned frame, its count[episode] for tracking, and its turn."""
    count, turn, slots = np.empty(len(searches), np.int64), np.empty(len(searches), np.int64), 0
    for episode, own in enumerate(searches):
        count[episode], turn[episode] = own.tracking_probes, own.turn
        slots = max(slots, own.tracking_probes + own.chasing_probes + own.lattice_probes)
    return np.full((len(searches), slots), -1), count, turn


@kernel
def add_pieces(
    geometry: Geometry, searches: np.ndarray, lobes: np.ndarray, serve: np.ndarray, probe: np.ndarray
) -> np.ndarray:
    """Put the planned pieces after the tracking probes in probe[episode, slot]. Returns acquire[episode]."""
    acquire, order, moves = np.empty(len(searches), np.bool_), geometry.search_order, geometry.moves
    for episode in range(len(searches)):
        own = searches[episode]
        acquire[episode], first = own.acquire, own.tracking_probes
        if own.chasing_probes:
            sides, stride = np.empty(2 * len(moves), np.int64), np.ones(SIDES // 2, np.int64)
            order_sides(moves, 0, 0, sides)
            for axis in range(geometry.shape[0].axes):
                stride[axis] = max(int(lobes[episode].width[axis] + 0.5), 1)
            found = np.full(1 + own.chased + own.chasing_probes, -1)
            hops = np.empty(len(found), np.int64)
            seen = np.zeros(len(geometry.beams), np.bool_)
            walk_outwards(geometry.beams["beside"], serve[episode], sides, stride, found, hops, seen)
            for slot in range(own.chasing_probes):
                probe[episode, first + slot] = found[1 + own.chased + slot]
        for slot in range(own.lattice_probes):
            probe[episode, first + own.chasing_probes + slot] = order[(own.cursor + slot) % len(order)]
    return acquire
