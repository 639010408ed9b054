"""What outlasts the network's own memory: the strongest path of late, and each node's and cell's level.

Training looks back 16 frames, and a blockage may last ten times as long.
"""

import math

import numpy as np

from beamtrack.support.jit import lean_kernel
from beamtrack.trackers.belief.features import AGE_FRAMES, CELL_DB, PEAK_DB, POWER_DB
from beamtrack.trackers.belief.graph import Kind, steps_apart
from beamtrack.trackers.belief.link_features import squash

_MAIN_FADE_DB, _PEAK_FADE_DB, _CELL_FADE_DB = 0.08, np.float32(0.12), np.float32(0.3)  # Each a frame.
_BLOCKED_DB, _RATE_KEPT, _CELL_STEP, _WIDEST_STEPS = 9.0, 0.99, 0.25, 30.0


@lean_kernel
def follow_main_path(
    shape: np.record,
    places: np.ndarray,
    link: np.record,
    report: np.record,
    details: np.ndarray,
    features: np.record,
) -> None:
    """Move the main path with the served one. Once that is another, or much weaker, let it run on."""
    link.main_u, link.main_v = link.main_u + link.main_rate_u, link.main_v + link.main_rate_v
    link.main_rate_u, link.main_rate_v = _RATE_KEPT * link.main_rate_u, _RATE_KEPT * link.main_rate_v
    link.main_db, age = link.main_db - _MAIN_FADE_DB, link.main_frames + 1
    reach_u = 0.5 + link.width_beams / link.stride / 2 + age * (0.04 + 0.2 * abs(link.main_rate_u))
    reach_u, reach_v = min(reach_u, _WIDEST_STEPS), min(0.5 + link.width_v / 2 + 0.02 * age, _WIDEST_STEPS)
    off_u = steps_apart(places[0, report.anchor], link.main_u, shape.ring_steps)
    off_v, lack_db = places[1, report.anchor] - link.main_v, min(link.main_db - report.near_db, 60.0)
    if (off_u / reach_u) ** 2 + (off_v / reach_v) ** 2 < 4 + 4 / age:
        seen = 1 / (1 + math.exp(max(lack_db - _BLOCKED_DB, -60.0) / 2))
        place_gain, rate_gain = seen * (age + 1) / (age + 3), seen / (age + 6)
        link.main_u, link.main_v = link.main_u + place_gain * off_u, link.main_v + place_gain * off_v
        link.main_rate_u += rate_gain * off_u
        link.main_rate_v += rate_gain * off_v
        link.main_db, age = link.main_db - (0.3 if lack_db < 0 else 0.03 * seen) * lack_db, age * (1 - seen)
    elif lack_db < 0:
        link.main_u, link.main_v, link.main_db = link.main_u + off_u, link.main_v + off_v, report.near_db
        link.main_rate_u = link.main_rate_v = age = 0.0
    link.main_frames = age

    hidden = squash(age, 2.0)
    features.main_over_top = 2 * squash(link.main_db - report.top_db, 8.0)
    features.main_age, features.main_rate = 2 * squash(age, 15.0), 2 * squash(link.main_rate_u, 0.5)
    features.main_offset = -2 * hidden * squash(float(off_u), 6.0) * (abs(off_v) < _WIDEST_STEPS)
    next_u, next_v = np.float32(link.main_u + link.main_rate_u), np.float32(link.main_v + link.main_rate_v)
    per_u, per_v, height = np.float32(1 / reach_u), np.float32(1 / reach_v), np.float32(2 * hidden)
    for node in range(len(details)):
        apart_u = steps_apart(places[0, node], next_u, shape.ring_steps) * per_u
        apart_v = (places[1, node] - next_v) * per_v
        details[node].main_path = height / (np.float32(1) + apart_u * apart_u + apart_v * apart_v)


@lean_kernel
def describe_peaks(report: np.record, memory: np.ndarray, details: np.ndarray) -> None:
    """Let each node's peak in memory[:, node] fall, or raise it to the latest reading."""
    top_db, one, two, scale_db = np.float32(report.top_db), np.float32(1), np.float32(2), np.float32(10)
    for node in range(len(details)):
        latest_db = memory[POWER_DB, node] - _PEAK_FADE_DB * memory[AGE_FRAMES, node]
        memory[PEAK_DB, node] = peak_db = max(memory[PEAK_DB, node] - _PEAK_FADE_DB, latest_db)
        details[node].peak_level = one + two * (peak_db - top_db) / (scale_db + abs(peak_db - top_db))


@lean_kernel
def describe_cells(
    nodes: np.ndarray, readings: np.ndarray, report: np.record, memory: np.ndarray, details: np.ndarray
) -> None:
    """Tell every node how its cell's readings have risen, and how its cell compares with the serving one."""
    first, serving, several = 0, nodes[report.anchor].first, nodes[0].end < len(nodes)
    while first < len(details):
        end, rise, count = min(nodes[first].end, len(details)), 0.0, 1
        if several:
            _follow_cell(first, nodes[first].first_ue, memory)
        for reading in readings:
            if first <= reading.node < end and nodes[reading.node].kind != Kind.UE:
                rise, count = rise + reading.rise / reading.pairs, count + 1
        for node in range(first, end):
            details[node].cell_rise = 3 * rise / count
        first = end
    for node in range(len(details) if several else 0):
        lead_db = memory[CELL_DB, nodes[node].first] - memory[CELL_DB, serving]
        details[node].cell_lead = 2 * squash(lead_db, 5.0)


@lean_kernel
def _follow_cell(first: int, end: int, memory: np.ndarray) -> None:
    """Move a cell's level towards the best recent power of its station's nodes, `first` to `end`."""
    best_db, known_db = np.float32(-np.inf), memory[CELL_DB, first]
    for node in range(first, end):
        best_db = max(best_db, memory[POWER_DB, node] - _CELL_FADE_DB * memory[AGE_FRAMES, node])
    memory[CELL_DB, first] = known_db + _CELL_STEP * (best_db - known_db) if known_db > -np.inf else best_db
