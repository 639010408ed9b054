"""Turns a report into the belief network's inputs.

Powers are taken relative to the latest report's strongest, so absolute power does not matter.
"""

import math
from typing import Any

import numpy as np

from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.trackers.belief import evidence, long_memory
from beamtrack.trackers.belief import features as names
from beamtrack.trackers.belief.features import AGE_FRAMES, CEILING, CELL_DB, HISTORY_FRAMES, PEAK_DB, POWER_DB
from beamtrack.trackers.belief.graph import Kind, node_count, steps_apart
from beamtrack.trackers.belief.link_features import REPORT, describe_layout, describe_link, move_on, squash
from beamtrack.trackers.belief.outputs import BELIEF
from beamtrack.trackers.belief.pairs import SCRATCH_ROWS
from beamtrack.trackers.belief.readings import READING, list_probed, read_nodes, summarise
from beamtrack.trackers.common.lobes import drift_floor

_WINDOW_SCALES = (1.0, 1.0, 1.0, 0.3)
_LEAST_CONTRAST_DB, _MOST_CONTRAST_DB = 1.5, 30.0
_HALF_AGE_FRAMES, _CEILING_RISE, _HIGHEST_CEILING = np.float32(15), 1.15, np.float32(1e3)
_UNSERVABLE_LOGIT = -1e4


@kernel
def network_inputs(
    nodes: np.ndarray,
    shapes: np.ndarray,
    places: np.ndarray,
    beam_of: np.ndarray,
    pair_of: np.ndarray,
    taps: np.ndarray,
    power_db: np.ndarray,
    status: np.ndarray,
    report_frame: np.ndarray,
    index: np.ndarray,
    served: np.ndarray,
    noise_db: np.ndarray,
    frame_period_s: float,
    described: bool,
    modes: tuple[int, int, int, int],
    chances: np.ndarray,
    pairing: np.ndarray,
    pairs: np.ndarray,
    memories: np.ndarray,
    history: np.ndarray,
    links: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Update the last four arrays in place, and return the network's first eight inputs.

    history[episode, frame] is a ring of the beams served, and `modes` is as for `describe_layout`.
    """
    episodes, size, ue_beams, shape = len(links), len(nodes), beam_of.shape[1], shapes[0]
    shared = np.zeros((episodes, size, names.NODE_INPUTS), np.float32)
    details = np.zeros((episodes, size, names.DETAIL_INPUTS), np.float32)
    context = np.zeros((episodes, names.LINK_INPUTS), np.float32)
    layout = np.zeros((episodes, names.LAYOUT_INPUTS), np.float32)
    pools, place = np.zeros((episodes, names.POOLS, size), np.float32), np.zeros((episodes, 2), np.float32)
    grid, grid_v = np.zeros((episodes, 2, size), np.float32), np.zeros((episodes, 1, size), np.float32)
    of_nodes, of_links = shared.view(names.NODE_FEATURES)[:, :, 0], context.view(names.LINK_FEATURES)[:, 0]
    of_details, of_layouts = details.view(names.NODE_DETAILS), layout.view(names.LAYOUT_FEATURES)[:, 0]
    reports, room = np.zeros(episodes, REPORT), np.zeros(size, READING)
    probed, slot_of = np.zeros(status.shape[1], np.int32), np.zeros(size, np.int32)
    sums = np.zeros((evidence.SUMS, size), np.float32)
    scratch = np.zeros((SCRATCH_ROWS, ue_beams), np.float32)
    for episode in range(episodes):
        link, memory, belief = links[episode], memories[episode], chances[episode, BELIEF]
        report, count, now = reports[episode], node_count(size, link.stride), index[episode]
        if link.silent_frames > link.frame:
            _count_from(power_db[episode], link, memory, pairs[episode])
        history[episode, now % HISTORY_FRAMES] = served[episode]
        anchor_beam = history[episode, report_frame[episode] % HISTORY_FRAMES]
        report.anchor = anchor = min(pair_of[0, anchor_beam] // link.stride, count - 1)
        report.anchor_ue, report.late_frames = pair_of[1, anchor_beam], now - report_frame[episode]
        report.served = min(pair_of[0, served[episode]] // link.stride, count - 1)

        listed = probed[: list_probed(status[episode], probed, report)]
        of_pairs = (beam_of, taps, pairs[episode], pairing[episode])
        heard, spare = (listed, power_db[episode]), (scratch, slot_of, room)
        known = (noise_db[episode], memory[POWER_DB], belief, link)
        readings = room[: read_nodes(nodes, shape, pair_of, *of_pairs, *heard, *known, *spare)]
        summarise(nodes, shape, places, readings, link, report)
        if report.heard:
            link.floor_db = drift_floor(link.floor_db, report.weakest_db, report.far_db > -np.inf)
        report.contrast_db = min(max(report.top_db - link.floor_db, _LEAST_CONTRAST_DB), _MOST_CONTRAST_DB)
        _weigh_evidence(nodes, shape, places, readings, link, report, sums, memory[CEILING])
        own, own_details = of_nodes[episode][:count], of_details[episode, :count, 0]
        _take_readings(nodes, readings, report, memory, own, own_details)
        _describe_nodes(nodes, report, belief, memory, own, own_details)
        evidence.describe_paths(link, report, sums, memory[CEILING], own_details)
        evidence.place_path(nodes[anchor], link, report, belief, sums, own_details, of_layouts[episode])
        long_memory.follow_main_path(shape, places, link, report, own_details, of_layouts[episode])
        long_memory.describe_peaks(report, memory, own_details)
        long_memory.describe_cells(nodes, readings, report, memory, own_details)
        _remember_pairs(pair_of, *heard, report.weakest_db, now, pairs[episode])

        describe_link(
            shape, places, link, report, count, noise_db[episode], frame_period_s, now, of_links[episode]
        )
        of_links[episode].described = described
        describe_layout(nodes, shape, places, link, report, ue_beams, modes, now, of_layouts[episode])
        _fill_window(shared[episode], nodes[anchor].row_window, of_links[episode].window)
        _fill_window(shared[episode], nodes[anchor].plane_window, of_layouts[episode].window)
        if ue_beams > 1:
            ue_node = nodes[anchor].first_ue + report.anchor_ue
            own_details[ue_node].served = 1
            around = (nodes[ue_node].beside[0], np.int32(ue_node), nodes[ue_node].beside[1])
            _fill_window(shared[episode], around, of_layouts[episode].ue_window)
        move_on(shape, places, link, report, now)
        place[episode, 0], place[episode, 1] = link.anchor, report.late_frames
        grids = (pools[episode], grid[episode], grid_v[episode, 0])
        _fill_grids(nodes, shape, places, link, report, count, belief, *grids)
    return shared, context, pools, place, grid, details, layout, grid_v


@lean_kernel
def _count_from(power_db: np.ndarray, link: np.record, memory: np.ndarray, pairs: np.ndarray) -> None:
    """Every power kept so far is a guess. Move them to the strongest of power_db[beam], if any is heard."""
    change_db = -np.inf
    for beam_db in power_db:
        change_db = beam_db - link.latest_db if beam_db - link.latest_db > change_db else change_db
    if change_db == -np.inf:
        return
    link.latest_db = link.recent_db = link.peak_db = link.latest_db + change_db
    link.near_db = link.path_db = link.main_db = link.latest_db
    link.floor_db += change_db
    for node in range(memory.shape[1]):
        memory[POWER_DB, node], memory[PEAK_DB, node], memory[CELL_DB, node] = link.floor_db, -np.inf, -np.inf
    for node in range(len(pairs)):
        for pair in pairs[node]:
            pair.power_db = link.floor_db


@lean_kernel
def _weigh_evidence(
    nodes: np.ndarray,
    shape: np.record,
    places: np.ndarray,
    readings: np.ndarray,
    link: np.record,
    report: np.record,
    sums: np.ndarray,
    ceilings: np.ndarray,
) -> None:
    change_db = min(max(link.latest_db - report.top_db, -100.0), 100.0)
    rise = np.float32(_CEILING_RISE * math.exp(0.5 * NEPERS_PER_DB * change_db))
    for node in range(len(ceilings)):
        ceilings[node] = min(max(ceilings[node] * rise, np.float32(1) / _HIGHEST_CEILING), _HIGHEST_CEILING)
    for row in sums:
        for node in range(len(row)):
            row[node] = 0
    floor = math.exp(-0.5 * NEPERS_PER_DB * report.contrast_db)
    for reading in readings:
        if nodes[reading.node].kind != Kind.UE:
            power_db = reading.power_db if reading.heard else report.weakest_db - 3
            amplitude = math.exp(0.5 * NEPERS_PER_DB * (power_db - report.top_db))
            own = (reading.node, amplitude, reading.ue_share, floor, len(readings))
            evidence.add_reading(nodes, shape, places, link, *own, sums, ceilings)


@lean_kernel
def _take_readings(
    nodes: np.ndarray,
    readings: np.ndarray,
    report: np.record,
    memory: np.ndarray,
    features: np.ndarray,
    details: np.ndarray,
) -> None:
    """Describe the nodes that were probed, and update their memory[:, node]."""
    far_heard, far_change, far_level, contrast_db = 0, 0.0, 0.0, report.contrast_db
    for node in range(len(features)):
        memory[AGE_FRAMES, node] += np.float32(1)
    for reading in readings:
        node, own = reading.node, features[reading.node]
        known_db = memory[POWER_DB, node]
        details[node].ue_share, power_db = reading.ue_share, min(known_db, report.weakest_db)
        own.heard, details[node].rise = 1 if reading.heard else -1, 2 * reading.rise / reading.pairs
        if reading.heard:
            power_db, relative_db = reading.power_db, reading.power_db - report.top_db
            own.amplitude = math.exp(0.5 * NEPERS_PER_DB * relative_db)
            own.level = max(1 + relative_db / contrast_db, -1.0)
            own.change = 2 * squash(power_db - known_db, contrast_db / 3)
            if not reading.near and nodes[node].kind != Kind.UE:
                far_heard, far_change, far_level = (
                    far_heard + 1,
                    far_change + own.change,
                    far_level + own.level,
                )
        # A weak reading with the wrong beam at the other end says little of the node.
        if reading.ue_share >= 0.5 or power_db > known_db:
            memory[POWER_DB, node], memory[AGE_FRAMES, node] = power_db, 0
        else:
            memory[AGE_FRAMES, node] *= 1 - reading.ue_share
    report.far_change, report.far_level = 2 * far_change / (far_heard + 1), 2 * far_level / (far_heard + 1)


@lean_kernel
def _describe_nodes(
    nodes: np.ndarray,
    report: np.record,
    belief: np.ndarray,
    memory: np.ndarray,
    features: np.ndarray,
    details: np.ndarray,
) -> None:
    # Single precision throughout, so that the loops vectorise.
    top_db, per_contrast = np.float32(report.top_db), np.float32(1 / report.contrast_db)
    one, two, three = np.float32(1), np.float32(2), np.float32(3)
    for node in range(len(features)):
        own, above = features[node], (memory[POWER_DB, node] - top_db) * per_contrast
        own.remembered_level = one + three * above / (two + abs(above))
        own.age = two * memory[AGE_FRAMES, node] / (_HALF_AGE_FRAMES + memory[AGE_FRAMES, node])
        own.belief = two * np.sqrt(belief[node])
    own_cell = nodes[report.anchor].first
    for node in range(len(details)):
        detail, fixed = details[node], nodes[node]
        detail.other_cell, detail.wide, detail.ue_beam = (
            fixed.first != own_cell,
            fixed.kind == Kind.WIDE,
            fixed.kind == Kind.UE,
        )
        detail.across_u, detail.across_v = fixed.across[0], fixed.across[1]
        detail.from_wide_u, detail.from_wide_v = fixed.from_wide[0], fixed.from_wide[1]
    details[report.anchor].served = 1


@lean_kernel
def _remember_pairs(
    pair_of: np.ndarray,
    probed: np.ndarray,
    power_db: np.ndarray,
    weakest_db: float,
    now: int,
    pairs: np.ndarray,
) -> None:
    for beam in probed[: len(probed) if len(pairs) else 0]:
        pair, heard = pairs[pair_of[0, beam], pair_of[1, beam]], not math.isnan(power_db[beam])
        pair.power_db, pair.frame = power_db[beam] if heard else min(pair.power_db, weakest_db - 3), now


@lean_kernel
def _fill_window(features: np.ndarray, around: Any, window: np.ndarray) -> None:
    """Copy the first of features[node, feature] of the nodes around[slot] to window[feature, slot]."""
    for slot in range(len(around)):
        if around[slot] >= 0:
            for feature, scale in enumerate(_WINDOW_SCALES):
                window[feature, slot] = features[around[slot], feature] * scale


@lean_kernel
def _fill_grids(
    nodes: np.ndarray,
    shape: np.record,
    places: np.ndarray,
    link: np.record,
    report: np.record,
    count: int,
    belief: np.ndarray,
    pools: np.ndarray,
    grid: np.ndarray,
    grid_v: np.ndarray,
) -> None:
    anchor, ring_steps, even = np.float32(link.anchor), np.float32(shape.ring_steps), np.float32(1 / count)
    anchor_u, anchor_v = places[0, report.anchor], places[1, report.anchor]
    for node in range(count):
        pools[names.BY_BELIEF, node], pools[names.EVENLY, node] = belief[node], even
    for node in range(count):
        grid[0, node], grid_v[node] = (
            anchor + steps_apart(places[0, node], anchor_u, ring_steps),
            places[1, node] - anchor_v,
        )
    for node in range(len(nodes)):
        if node >= count or nodes[node].kind != Kind.SERVABLE:
            grid[1, node] = _UNSERVABLE_LOGIT
    pools[names.AT_SERVED, report.anchor] = pools[names.AT_TOP, report.top] = 1
