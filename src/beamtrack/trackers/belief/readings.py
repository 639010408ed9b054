"""A report node by node, as a short list, so that most of a frame's work grows with its probes alone."""

import math

import numpy as np

from beamtrack.radio.feedback import Status
from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.belief.graph import Kind, steps_apart
from beamtrack.trackers.belief.link_features import squash
from beamtrack.trackers.belief.pairs import BEST_CHANCE, ue_chances

READING = record(
    np.float32, "power_db", "ue_share", "rise", "pairs", node=np.int32, heard=np.int32, near=np.int32
)
"""A wide beam's power is raised by the gain that it lacks. Not `heard` means reported as weaker.

`rise` is summed over the `pairs` that the node had a part in.
"""

_MOST_WEIGHED_PAIRS = 256  # Of a fuller report, every pair of a node counts alike.
_ABOVE_NOISE_DB, _HALF_RISE_DB = 3.0, 8.0


@lean_kernel
def list_probed(status: np.ndarray, probed: np.ndarray, report: np.record) -> int:
    """Fill probed[slot] with the beams that were heard or reported as weaker. Returns how many."""
    count, report.lost = 0, False
    for beam in range(len(status)):
        if status[beam] == Status.UNPROBED:
            continue
        if status[beam] == Status.LOST:
            report.lost = True
        else:
            probed[count], count = beam, count + 1
    return count


@lean_kernel
def read_nodes(
    nodes: np.ndarray,
    shape: np.record,
    pair_of: np.ndarray,
    beam_of: np.ndarray,
    taps: np.ndarray,
    pairs: np.ndarray,
    pairing: np.ndarray,
    probed: np.ndarray,
    power_db: np.ndarray,
    noise_db: float,
    known_db: np.ndarray,
    belief: np.ndarray,
    link: np.record,
    scratch: np.ndarray,
    slot_of: np.ndarray,
    readings: np.ndarray,
) -> int:
    """Fill readings[slot] with the strongest power that each node had a part in. Returns how many.

    known_db[node] and belief[node] are from before the report.
    """
    count, ue_beams, wide_db = 0, beam_of.shape[1], 10 * math.log10(shape.wide_u * shape.wide_v)
    for beam in probed:
        node, ue, ue_share = pair_of[0, beam], pair_of[1, beam], 1 / ue_beams
        if link.stride > 1 and node % link.stride != link.stride // 2:
            continue
        node = node // link.stride if link.stride > 1 else node
        if ue_beams > 1 and len(probed) <= _MOST_WEIGHED_PAIRS:
            ue_chances(nodes, beam_of, taps, pairs, pairing, node, link, scratch)
            ue_share = 1.0 if power_db[beam] > known_db[node] else scratch[BEST_CHANCE, ue]
        read_db = power_db[beam] + wide_db * (nodes[node].kind == Kind.WIDE)
        if ue_beams > 1:
            pairs[node, ue].rise = rise = _rise(power_db[beam], pairs[node, ue].power_db, noise_db)
        else:
            rise = _rise(read_db, known_db[node], noise_db)
        for end in range(1 + (ue_beams > 1)):
            own = nodes[node].first_ue + ue if end else node
            if slot_of[own] >= count or readings[slot_of[own]].node != own:
                new = readings[count]
                new.node, new.heard, new.ue_share, new.power_db = own, False, 0, -np.inf
                new.rise = new.pairs = 0
                slot_of[own], count = count, count + 1
            reading = readings[slot_of[own]]
            reading.ue_share = min(reading.ue_share + (2 * math.sqrt(belief[node]) if end else ue_share), 1)
            reading.rise, reading.pairs = reading.rise + rise, reading.pairs + 1
            if read_db > reading.power_db:  # A beam that was reported as weaker has NaN.
                reading.heard, reading.power_db = True, read_db
    return count


@lean_kernel
def _rise(power_db: float, before_db: float, noise_db: float) -> float:
    """From -1 to 1. What lies in the noise counts as one level."""
    if math.isnan(power_db):
        return 0.0
    least_db = -np.inf if math.isnan(noise_db) else noise_db + _ABOVE_NOISE_DB
    return squash(max(power_db, least_db) - max(before_db, least_db), _HALF_RISE_DB)


@lean_kernel
def summarise(
    nodes: np.ndarray,
    shape: np.record,
    places: np.ndarray,
    readings: np.ndarray,
    link: np.record,
    report: np.record,
) -> None:
    """Fill in the report's powers, and mark the readings near the served node."""
    report.heard, report.top, report.weakest_db, report.near_ue_share = 0, report.anchor, np.inf, 0
    report.top_db = report.near_db = report.far_db = -np.inf
    for reading in readings:
        along_u = steps_apart(places[0, reading.node], places[0, report.anchor], shape.ring_steps)
        along_v = places[1, reading.node] - places[1, report.anchor]
        reading.near = abs(along_u) <= link.width_beams + 1 and abs(along_v) <= link.width_v + 1
        if not reading.heard or nodes[reading.node].kind == Kind.UE:
            continue
        report.heard, report.weakest_db = report.heard + 1, min(report.weakest_db, reading.power_db)
        if reading.power_db > report.top_db:
            report.top, report.top_db = reading.node, reading.power_db
        if not reading.near:
            report.far_db = max(report.far_db, reading.power_db)
        elif reading.power_db > report.near_db:
            report.near_db, report.near_ue_share = reading.power_db, reading.ue_share
    if not report.heard:
        report.top_db = report.weakest_db = link.latest_db
