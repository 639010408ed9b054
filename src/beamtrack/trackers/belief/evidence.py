"""What a report says of a path in each node's direction, given the shape of the beams.

Convolutions see a few steps only, and arrays differ in how far a lobe reaches. These sums carry that over.
"""

import math
from typing import Any

import numpy as np

from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.support.jit import lean_kernel
from beamtrack.trackers.belief.graph import PLANE_WINDOW, ROW_WINDOW, Kind, steps_apart
from beamtrack.trackers.belief.link_features import squash

MATCH, COVERAGE, ENERGY = range(SUMS := 3)
"""The rows of sums[:, node]."""

# A fuller report speaks for itself, and each reading then tells only of its own node.
_FULL_READINGS, _FULL_SHARE, _MOST_READINGS = 48, 1 / 3, 256
_WINDOW_STEPS = np.array(ROW_WINDOW + PLANE_WINDOW, np.float32)
_PATH_STEP, _LARGEST_CHANGE_DB = 0.3, 10.0
_ONE, _ZERO, _MAIN_LOBE, _SIDE_LOBES = np.float32(1), np.float32(0), np.float32(0.64), np.float32(0.2)


@lean_kernel
def _amplitude(widths: Any) -> Any:
    """A uniform array's response so many beam widths from its peak, with its side lobes smoothed."""
    main = max(_ONE - _MAIN_LOBE * widths * widths, _ZERO)
    return max(main * main, _SIDE_LOBES / max(abs(widths), _ONE))


@lean_kernel
def add_reading(
    nodes: np.ndarray,
    shape: np.record,
    places: np.ndarray,
    link: np.record,
    node: int,
    amplitude: float,
    share: float,
    floor: float,
    readings: int,
    sums: np.ndarray,
    ceilings: np.ndarray,
) -> None:
    """Add one of a report's readings to sums[sum, node], and lower ceilings[node] by it.

    A ceiling is the largest amplitude that a path there could have. `share` is the chance that the reading
    used the right one of the user's beams, and `floor` the amplitude that any beam picks up.
    """
    full = readings > min(max(_FULL_SHARE * len(nodes), _FULL_READINGS), _MOST_READINGS)
    first, end = (node, node + 1) if full else (nodes[node].first, nodes[node].first_ue)
    wide = nodes[node].kind == Kind.WIDE
    per_u = np.float32(link.stride / link.width_beams / (shape.wide_u if wide else 1))
    per_v = np.float32(1 / link.width_v / (shape.wide_v if wide else 1))
    heard, weight, least = np.float32(amplitude), np.float32(share), np.float32(floor)
    bound, ring_steps = np.float32(amplitude / np.sqrt(max(share, 1e-3))), np.float32(shape.ring_steps)
    along_u, along_v, own_u, own_v = (
        places[0, first:end],
        places[1, first:end],
        places[0, node],
        places[1, node],
    )
    match, coverage, energy = sums[MATCH, first:end], sums[COVERAGE, first:end], sums[ENERGY, first:end]
    ceiling = ceilings[first:end]
    for other in range(len(along_u)):
        response = _amplitude(steps_apart(along_u[other], own_u, ring_steps) * per_u)
        response = least + (_ONE - least) * response * _amplitude((along_v[other] - own_v) * per_v)
        match[other] += weight * heard * response
        coverage[other] += weight * response * response
        energy[other] += weight * heard * heard
        ceiling[other] = min(ceiling[other], bound / response)


@lean_kernel
def describe_paths(
    link: np.record, report: np.record, sums: np.ndarray, ceilings: np.ndarray, details: np.ndarray
) -> None:
    """Fill in what details[node] say of a path there."""
    two, sharpness, tiny = np.float32(2), np.float32(30), np.float32(1e-12)
    per_path = np.float32(math.exp(0.5 * NEPERS_PER_DB * min(max(report.top_db - link.path_db, -60.0), 60.0)))
    for node in range(len(details)):
        detail, match, coverage = details[node], sums[MATCH, node], sums[COVERAGE, node]
        explained = match * match / (coverage * sums[ENERGY, node] + tiny)
        detail.match = two / (_ONE + sharpness * abs(_ONE - explained))
        detail.coverage = two * np.sqrt(coverage / (_ONE + coverage))
        detail.ceiling = two * ceilings[node] / (_ONE + ceilings[node]) - _ONE
        excess = (match * per_path - coverage) / np.sqrt(coverage + tiny)
        detail.implied_level = two * excess / (np.float32(0.3) + abs(excess))
    best = tiny
    for node in range(len(details)):
        best = max(best, details[node].match)
    for node in range(len(details)):
        details[node].best_match = two * (details[node].match / best) ** 8


@lean_kernel
def place_path(
    anchor: np.record,
    link: np.record,
    report: np.record,
    belief: np.ndarray,
    sums: np.ndarray,
    details: np.ndarray,
    features: np.record,
) -> None:
    """Say where round the served node its path lay before and after the report, and follow its power.

    Even one reading places it, if it keeps its power.
    """
    expected, heard, mass, match, coverage = 1e-9, 1e-9, 1e-9, 1e-9, 1e-9
    for slot in range(len(_WINDOW_STEPS)):
        node = (
            anchor.row_window[slot] if slot < len(ROW_WINDOW) else anchor.plane_window[slot - len(ROW_WINDOW)]
        )
        if not 0 <= node < len(details):
            continue
        before, detail = math.sqrt(belief[node]), details[node]
        after = before * detail.match / (1 + 2 * detail.implied_level**2) ** 2
        expected, heard, mass = expected + before, heard + after, mass + belief[node]
        match, coverage = (
            match + belief[node] * sums[MATCH, node],
            coverage + belief[node] * sums[COVERAGE, node],
        )
        for axis in range(2):
            features.expected_place[axis] += before * _WINDOW_STEPS[slot, axis]
            features.heard_place[axis] += after * _WINDOW_STEPS[slot, axis]
    for axis in range(2):
        features.expected_place[axis] /= 2 * expected
        features.heard_place[axis] /= 2 * heard
    over_top_db, trust = link.path_db - report.top_db, min(2 * coverage / mass, 1.0) * (report.heard > 0)
    change_db = trust * (2 * math.log(match / coverage) / NEPERS_PER_DB - over_top_db)
    features.path_change, features.path_over_top = 2 * squash(change_db, 2.0), 2 * squash(over_top_db, 4.0)
    link.path_db += _PATH_STEP * min(max(change_db, -_LARGEST_CHANGE_DB), _LARGEST_CHANGE_DB)
