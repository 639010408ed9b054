"""The codebook as the network sees it: a graph with a node for each of a station's beams.

Pairs share their station beam's node, and each cell has one more node for each of the user's beams. So the
network's cost grows with the sum of both ends' beams, not with their product.
"""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtrack.radio.arrays import beam_peaks
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.neighbours import RING_PERIOD
from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import record

WINDOW_REACH = 10
ROW_WINDOW = tuple((along_u, 0) for along_u in range(-WINDOW_REACH, WINDOW_REACH + 1))
PLANE_WINDOW = tuple(
    (along_u, along_v)
    for along_v, reach in ((-2, 1), (-1, 3), (1, 3), (2, 1))
    for along_u in range(-reach, reach + 1)
)
"""The steps along (u, v) from the served node to those that the focus sees."""

_PLANE_TAPS = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, -1), (-1, 1), (1, 1), (-2, 0), (2, 0))
_WIDE_TAPS = ((0, 0), *_PLANE_TAPS[:4])
OTHER_TAP_KINDS = len(_PLANE_TAPS) + len(_WIDE_TAPS) + 1
"""How many kinds of tap follow those along a line. The last is a neighbour among unordered beams."""

_FAR_STEPS, _OTHER_CELL_STEPS = 64.0, 1e4  # Places of nodes that tell nothing about each other.


class Kind(IntEnum):
    """What a node stands for. Within a cell, nodes come in this order."""

    SERVABLE = 0
    WIDE = 1
    UE = 2


NODE = record(
    np.int32,
    "kind",
    "first",  # Its cell's first node...
    "first_wide",  # ...and where its wide beams...
    "first_ue",  # ...and the user's beams begin...
    "end",  # ...and the next cell's first node.
    "wide",  # The nearest wide node, or -1.
    beside=(np.int32, 4),  # Along u and v, as `Side` numbers them; -1 at an edge.
    row_window=(np.int32, len(ROW_WINDOW)),
    plane_window=(np.int32, len(PLANE_WINDOW)),
    across=(np.float32, 2),  # Its place along u and v, from -1 to 1.
    from_wide=(np.float32, 2),  # Its offset from that wide node, in steps between wide beams.
)
SHAPE = record(
    np.float64,
    "ring_steps",  # The way round the u axis, or 0.
    "columns",  # How many steps the u axis spans; 0 if it has no ends.
    "planar",
    "unordered",
    "wide",
    "cells",
    "wide_u",  # How many times wider a wide beam is along u...
    "wide_v",  # ...and along v.
)


class Graph(NamedTuple):
    """The tables that the kernels read.

    Attributes:
        nodes: [node] A `NODE` record.
        shape: [1] A `SHAPE` record.
        places: [axis, node] In steps between neighbouring beams.
        beam_of: [node, ue_beam] The beam, or -1.
        pair_of: [2, beam] Its node, and the user's beam.
    """

    nodes: np.ndarray
    shape: np.ndarray
    places: np.ndarray
    beam_of: np.ndarray
    pair_of: np.ndarray


class Taps(NamedTuple):
    """A convolution as a table: node[node, tap] is weighed by kind[tap]. A missing node is numbered last."""

    node: np.ndarray
    kind: np.ndarray


@lru_cache(maxsize=16)
def graph_of(codebook: Codebook) -> Graph:
    layout, shape = codebook.layout, np.zeros(1, SHAPE)
    ue_beams, cells = layout.ue_beam.max() + 1, layout.cell.max() + 1
    rank = layout.order.argsort() if layout.names == {"line"} else layout.station_beam
    slots = codebook.beams + ue_beams  # In each cell: the station's beams, then the user's.
    ue_slots = np.arange(cells)[:, None] * slots + codebook.beams + np.arange(ue_beams * (ue_beams > 1))
    used, beam, node_of = np.unique(
        np.append(layout.cell * slots + rank, ue_slots), return_index=True, return_inverse=True
    )
    nodes, cell, of_station = np.zeros(len(used), NODE), used // slots, beam < codebook.beams
    beam, node_of = np.where(of_station, beam, 0), node_of[: codebook.beams]
    nodes["kind"] = kind = np.where(of_station, ~codebook.servable[beam], Kind.UE)
    for least, name in enumerate(("first", "first_wide", "first_ue", "end")):
        nodes[name] = np.searchsorted(len(Kind) * cell + kind, len(Kind) * cell + least)

    beside = np.append(node_of, -1)[layout.neighbours[beam, :4]]
    nodes["beside"] = np.where(of_station[:, None] & (not codebook.unordered), beside, -1)
    first_ue = nodes["first_ue"][~of_station, None]
    ue_beam = np.flatnonzero(~of_station)[:, None] - first_ue
    nodes["beside"][~of_station, :2] = first_ue + (ue_beam + np.array([-1, 1])) % ue_beams
    for name, steps in (("row_window", ROW_WINDOW), ("plane_window", PLANE_WINDOW)):
        nodes[name] = _reached(nodes["beside"], steps)

    shape["planar"], shape["unordered"], shape["wide"] = (
        name in layout.names for name in ("planar", "unordered", "wide")
    )
    shape["cells"] = cells
    places = _place(codebook, beam, nodes, shape[0])
    _link_wide_beams(codebook, beam, nodes, places, shape[0])
    places[1] += _OTHER_CELL_STEPS * np.where(of_station, cell, -1 - cell)
    beam_of = np.full((len(nodes), ue_beams), -1, np.int32)
    beam_of[node_of, layout.ue_beam] = np.arange(codebook.beams)
    return Graph(nodes, shape, places, beam_of, np.stack([node_of, layout.ue_beam]).astype(np.int32))


def _reached(beside: np.ndarray, steps: tuple[tuple[int, int], ...]) -> np.ndarray:
    """[node, step] The node that lies so many neighbours along (u, v) from each, or -1."""
    beside, reached = np.vstack([beside, np.full(4, -1)]), []
    for step in steps:
        node = np.arange(len(beside) - 1)
        for axis in (1, 0):
            for _ in range(abs(step[axis])):
                node = beside[node, 2 * axis + (step[axis] > 0)]
        reached.append(node)
    return np.column_stack(reached)


def _place(codebook: Codebook, beam: np.ndarray, nodes: np.ndarray, shape: np.void) -> np.ndarray:
    """places[axis, node] from each node's beam[node]. Fills in the extent of the axes."""
    layout, places = codebook.layout, np.zeros((2, len(nodes)), np.float32)
    servable, of_station = nodes["kind"] == Kind.SERVABLE, nodes["kind"] != Kind.UE
    if codebook.unordered:
        places[0] = _FAR_STEPS * np.arange(len(nodes))
        return places
    coordinates = layout.coordinates[beam].T
    if shape["planar"]:
        places[:] = (coordinates - coordinates[:, servable].min(axis=1)[:, None]) / layout.spacing[:, None]
    else:  # Along a line, a step is a beam however unevenly they lie.
        for first in np.unique(nodes["first"]):
            own = nodes["first"] == first
            if (along := coordinates[0, own & servable]).size:
                places[0, own] = np.interp(coordinates[0, own], along, np.arange(len(along)))
    places *= of_station
    extent = places[:, servable].max(axis=1) + 1
    nodes["across"] = ((2 * places.T + 1) / extent - 1) * of_station[:, None] * [not layout.is_ring, 1]
    if layout.is_ring:
        shape["ring_steps"] = RING_PERIOD / layout.spacing[0] if shape["planar"] else extent[0]
    else:
        shape["columns"] = extent[0]
    return places


def _link_wide_beams(
    codebook: Codebook, beam: np.ndarray, nodes: np.ndarray, places: np.ndarray, shape: np.void
) -> None:
    """Give each servable node its nearest wide one, and say how much wider those are."""
    nodes["wide"], shape["wide_u"], shape["wide_v"] = -1, 1, 1
    wide, layout = np.flatnonzero(nodes["kind"] == Kind.WIDE), codebook.layout
    if not wide.size or codebook.unordered:
        return
    least = np.full(len(nodes), np.inf)
    for node in wide:
        own = np.arange(nodes["first"][node], nodes["first_wide"][node])
        distance = layout.distances(beam[node], beam[own])
        nearer = own[distance < least[own]]
        nodes["wide"][nearer], least[own] = node, np.minimum(least[own], distance)
    covered = np.flatnonzero(nodes["wide"] >= 0)
    offset = (places[:, covered] - places[:, nodes["wide"][covered]]).T
    if shape["ring_steps"]:
        offset[:, 0] -= shape["ring_steps"] * np.rint(offset[:, 0] / shape["ring_steps"])
    wide_steps = 4 * np.abs(offset).mean(axis=0) if covered.size else np.ones(2)
    nodes["from_wide"][covered] = (offset / np.maximum(wide_steps, 1)).clip(-1, 1)
    ratio = np.maximum(wide_steps / 2, 1)  # Narrow beams are usually two steps wide.
    if codebook.widths is not None and codebook.own_weights is not None:
        widths = np.median(beam_peaks(codebook.own_weights[:, beam[wide]], codebook.shape)[1], axis=0)
        ratio[: len(layout.axes)] = widths[layout.axes] / codebook.widths
    shape["wide_u"], shape["wide_v"] = ratio


@lru_cache(maxsize=16)
def taps_of(codebook: Codebook, reach: int) -> tuple[Taps, Taps]:
    """The taps of the network's trunk, `reach` steps along a line, and the nearest ones, for its outputs."""
    graph = graph_of(codebook)
    nodes, line_kinds = graph.nodes, 2 * reach + 1
    steps = {reach + step: (step, 0) for step in range(-reach, reach + 1)}
    if graph.shape["planar"]:
        steps = {reach: (0, 0)} | dict(enumerate(_PLANE_TAPS, line_kinds))
    columns = list(zip(steps, _reached(nodes["beside"], tuple(steps.values())).T, strict=True))
    nearest = [(kind, node) for kind, node in columns if sum(map(abs, steps[kind])) <= 1]
    round_wide = np.vstack([_reached(nodes["beside"], _WIDE_TAPS), np.full(len(_WIDE_TAPS), -1)])
    columns += enumerate(round_wide[nodes["wide"]].T, line_kinds + len(_PLANE_TAPS))
    if codebook.unordered:
        alike = np.full((len(nodes), 4), -1)
        alike[graph.pair_of[0]] = np.append(graph.pair_of[0], -1)[codebook.neighbours[:, :4]]
        columns += [(line_kinds + OTHER_TAP_KINDS - 1, node) for node in alike.T]
    return _table(columns), _table(nearest)


def _table(columns: list[tuple[int, np.ndarray]]) -> Taps:
    """The taps (kind, node[node]) that reach any node."""
    kinds, nodes = zip(*((kind, node) for kind, node in columns if (node >= 0).any()), strict=True)
    return Taps(np.column_stack(nodes).astype(np.int64) % (len(nodes[0]) + 1), np.array(kinds, np.int64))


@lean_kernel
def steps_apart(place: float, origin: float, ring_steps: float) -> float:
    """How far `place` lies beyond `origin` along u, the short way round a ring. In single precision."""
    apart, ring = np.float32(place - origin), np.float32(ring_steps)
    return apart - ring * np.rint(apart * (np.float32(1) / ring if ring else np.float32(0)))


@lean_kernel
def node_count(nodes: int, stride: int) -> int:
    """Where a line's beams overlap heavily, node n is the beam in place n·stride + stride // 2."""
    return (nodes - stride // 2 + stride - 1) // stride
