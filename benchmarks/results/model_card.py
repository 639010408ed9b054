"""`belief` beside its rivals as one condition at a time moves away from the usual ones."""

import numpy as np
import pandas as pd
from measuring import RIVALS, best_rival, can_play, summary_of, sums_of

import beamtrack

EPISODES = 64
USUAL = {"probes": 8, "snr_db": 20}
ON_A_PLANE = {"snr_db": 30, "probes": 4}
WITH_PAIRS = {"snr_db": 30, "probes": 16}
UNORDERED = {"array.shape": "4x8", "array.beams": "3x12", "array.described": False}
RING = {"array.panels": 4, "array.elements": 16, "array.sector_deg": 85, "route.sector_deg": 360}
# Source options, then conditions.
CASES = {
    "as usual": ({}, {}),
    "16 beams": ({"elements": 8}, {}),
    "512 beams": ({"elements": 256}, {}),
    "one beam per element": ({"beams": 64}, {}),
    "512 beams on 16 elements": ({"elements": 16, "beams": 512}, {}),
    "1 probe": ({}, {"probes": 1}),
    "2 probes": ({}, {"probes": 2}),
    "32 probes": ({}, {"probes": 32}),
    "64 probes": ({}, {"probes": 64}),
    "10 ms frames": ({"frame_period_ms": 10, "scenario": {"duration_s": 3}}, {}),
    "200 ms frames": ({"frame_period_ms": 200}, {}),
    "5 dB": ({}, {"snr_db": 5}),
    "40 dB": ({}, {"snr_db": 40}),
    "40 m/s": ({"speed_m_s": 40, "scenario": {"duration_s": 6}}, {}),
    "30% of reports lost": ({}, {"lost_share": 0.3}),
    "reports 2 frames late": ({}, {"late_frames": 2}),
    "reports 10 frames late": ({}, {"late_frames": 10}),
    "L1-RSRP reports": ({}, {"rsrp_beams": 4}),
    "same-frame reports": ({}, {"same_frame": True}),
    "probes in every 4th frame": ({}, {"probe_every": 4}),
    "16 wide beams too": ({"scenario": {"array.wide_beams": 16}}, {}),
    "a ring of 4 panels": ({"scenario": RING}, {}),
    "`planar`, 4 probes, 30 dB": ({"name": "planar"}, ON_A_PLANE),
    "the same with 36 unordered beams": ({"name": "planar", "scenario": UNORDERED}, ON_A_PLANE),
    "`handheld`, 16 probes, 30 dB": ({"name": "handheld", "episodes": 32}, WITH_PAIRS),
    "`handover` without its cost, 16 probes, 30 dB": (
        {"name": "handover", "episodes": 16},
        WITH_PAIRS | {"handover_ms": 0},
    ),
}


def simulated(title):
    """The episodes and the conditions of a case."""
    options, changes = CASES[title]
    options = {"episodes": EPISODES} | options
    return beamtrack.load(options.pop("name", "street"), **options), USUAL | changes


def case(title):
    episodes, conditions = simulated(title)
    ours, budget = summary_of("belief", ["belief"], [episodes], [0], **conditions), conditions["probes"]
    rivals = pd.DataFrame(
        summary_of(name, [name], [episodes], [0], **conditions | {"probes": probes})
        for name in (*RIVALS, "hierarchy")
        if can_play(name, episodes, **conditions)
        for probes in {max(budget // 2, 1), max(budget * 3 // 4, 1), budget}
    )
    rival, rival_loss_db = best_rival(rivals, "loss_db", ours["probes_per_frame"])
    return {"title": title, "ours": ours, "rival": rival, "rival_loss_db": rival_loss_db}


def calibration(sources, edges=(0, 0.3, 0.6, 0.8, 0.95, 1)):
    """The mean confidence and the share within 1 dB, by bin, over all (episodes, conditions)."""
    stated, right = [], []
    for episodes, conditions in sources:

        def note(loop, state, decision, episodes=episodes):
            frame = loop.frame.index[0]
            served_db = episodes.power_db[np.arange(len(episodes)), frame, decision.serve]
            kept = ~decision.acquire & ~np.isnan(served_db)
            stated.append(decision.confidence[kept])
            right.append((episodes.best_db[:, frame] - served_db <= 1)[kept])

        sums_of("belief", episodes, note, **conditions)
    table = pd.DataFrame({"stated": np.concatenate(stated), "right": np.concatenate(right)})
    return table.groupby(pd.cut(table["stated"], edges), observed=False).mean().to_dict("records")
