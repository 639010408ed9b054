"""The features of the link as a whole, and what the tracker keeps of it."""

import math

import numpy as np

from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.belief.graph import steps_apart

REPORT = record(
    np.float64,
    "top_db",
    "near_db",
    "far_db",
    "weakest_db",
    "contrast_db",
    "far_change",
    "far_level",
    "near_ue_share",
    **dict.fromkeys(("heard", "lost", "late_frames", "top", "anchor", "anchor_ue", "served"), np.int64),
)
"""A report in brief. `top` is its strongest node, `anchor` the one served then, and `served` the one now."""

_RECENT_STEP, _PEAK_RISE, _PEAK_FALL, _LATENESS_KEPT = 0.2, 0.3, 0.01, 0.9


@lean_kernel
def squash(value: float, scale: float) -> float:
    """From -1 to 1, and half way there at `scale`."""
    return value / (scale + abs(value))


@lean_kernel
def describe_link(
    shape: np.record,
    places: np.ndarray,
    link: np.record,
    report: np.record,
    count: int,
    noise_db: float,
    frame_period_s: float,
    now: int,
    features: np.record,
) -> None:
    """Fill in a `LINK_FEATURES` record."""
    features.heard_count, features.near_heard = math.log1p(report.heard) / 2, report.near_db > -np.inf
    top_db, near_db = report.top_db, report.near_db if features.near_heard else link.near_db
    features.top_over_latest = 2 * squash(top_db - link.latest_db, 6.0)
    features.top_over_recent = 2 * squash(top_db - link.recent_db, 6.0)
    features.top_over_peak = (top_db - link.peak_db) / 20
    features.near_change = 2 * squash(near_db - link.near_db, 3.0)
    features.near_over_top = 2 * squash(near_db - top_db, 6.0)
    features.far_over_top = 1 + squash(max(report.far_db - top_db, -60.0), 10.0) * 1.2
    features.contrast = math.log(report.contrast_db / 10)
    features.far_change, features.far_level = report.far_change, report.far_level
    if not math.isnan(noise_db):
        features.noise_known, features.noisiness = 1, 1 - 2 * squash(max(top_db - noise_db, 0.0), 20.0)
    features.frame_period = math.log(min(max(frame_period_s, 0.01), 0.2) / 0.07)
    features.lateness, features.youth = 2 * squash(float(report.late_frames), 2.0), 3 / (3 + now)

    features.width = math.log(link.width_beams / link.stride / 2)
    features.node_count = math.log(min(count, 512) / 100)
    column, columns = places[0, report.anchor], min(shape.columns, count)
    if shape.columns:
        features.served_place = min(2 * (column + 0.5) / columns - 1, 1.0)
        features.near_first_column = 3 / (3 + column)
        features.near_last_column = 3 / (2 + max(columns - column, 1.0))
    if not shape.unordered:
        features.top_offset = 2 * squash(
            float(steps_apart(places[0, report.top], column, shape.ring_steps)), 8.0
        )
        move = steps_apart(column, places[0, link.anchor_node], shape.ring_steps)
        features.served_move = 2 * squash(float(move), 4.0)


@lean_kernel
def describe_layout(
    nodes: np.ndarray,
    shape: np.record,
    places: np.ndarray,
    link: np.record,
    report: np.record,
    ue_beams: int,
    modes: tuple[int, int, int, int],
    now: int,
    features: np.record,
) -> None:
    """Fill in a `LAYOUT_FEATURES` record. `modes` is (same frame, Set B, frames between probes, budget)."""
    features.planar, features.ring = shape.planar, shape.ring_steps > 0
    features.unordered, features.wide = shape.unordered, shape.wide
    features.ue_beams, features.cells = math.log(min(ue_beams, 32)) / 2, math.log(min(shape.cells, 4.0))
    features.same_frame, features.set_b, probe_every, budget = modes
    features.probe_wait = 2 * squash(float((-now - 1) % probe_every), 4.0)
    features.budget = math.log(min(budget, 64) / 4) / 2
    features.silence = 2 * squash(0.0 if report.heard else link.silent_frames + 1.0, 6.0)
    features.ue_beam_changed, features.near_ue_share = (
        report.anchor_ue != link.anchor_ue,
        report.near_ue_share,
    )
    own_cell = nodes[report.anchor].first
    features.top_in_other_cell = nodes[report.top].first != own_cell
    if shape.planar:
        row = places[1, report.anchor]
        features.width_v, features.served_place_v = math.log(link.width_v / 2), nodes[report.anchor].across[1]
        if not features.top_in_other_cell:
            features.top_offset_v = 2 * squash(float(places[1, report.top] - row), 3.0)
        if nodes[link.anchor_node].first == own_cell:
            features.served_move_v = 2 * squash(float(row - places[1, link.anchor_node]), 2.0)


@lean_kernel
def move_on(shape: np.record, places: np.ndarray, link: np.record, report: np.record, now: int) -> None:
    """Take a report into the `LINK`."""
    link.frame = now
    link.anchor += steps_apart(places[0, report.anchor], places[0, link.anchor_node], shape.ring_steps)
    link.latest_db, link.anchor_node, link.anchor_ue = report.top_db, report.anchor, report.anchor_ue
    if report.served != link.served_node:
        link.left_node, link.served_node = link.served_node, report.served
    if report.near_db > -np.inf:
        link.near_db = report.near_db
    link.recent_db += _RECENT_STEP * (report.top_db - link.recent_db)
    link.peak_db += (_PEAK_RISE if report.top_db > link.peak_db else _PEAK_FALL) * (
        report.top_db - link.peak_db
    )
    link.late_frames = max(report.late_frames, _LATENESS_KEPT * link.late_frames)
    link.silent_frames = 0 if report.heard else link.silent_frames + 1
    link.lost_reports = 0 if report.heard else link.lost_reports + report.lost
