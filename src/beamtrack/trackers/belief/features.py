"""The names of the belief network's inputs, and of what the tracker keeps between frames.

Their order and scales are part of the model format. docs/embedding.md defines each.
"""

import numpy as np

from beamtrack.support.records import record
from beamtrack.trackers.belief.graph import PLANE_WINDOW, ROW_WINDOW

HISTORY_FRAMES = 128

NODE_FEATURES = record(
    np.float32,
    "heard",  # 1 if heard, -1 if reported as weaker.
    "amplitude",  # Over the strongest's.
    "level",  # 1 at the strongest's power, 0 at the floor.
    "remembered_level",
    "change",  # Since it was last heard.
    "age",
    "belief",
)
"""What a node's neighbours see of it."""

NODE_DETAILS = record(
    np.float32,
    "match",  # How well one path from its direction explains the report.
    "coverage",  # How well the report would have heard such a path.
    "ceiling",  # How strong one could be, given the reports so far.
    "ue_share",  # The chance that it was probed with the right beam at the other end.
    "other_cell",
    "served",
    "wide",
    "ue_beam",
    "across_u",
    "across_v",
    "from_wide_u",
    "from_wide_v",
    "implied_level",  # How much stronger than the served path it would have to be.
    "best_match",  # Whether no other node has a better match.
    "main_path",  # How near it is to where the strongest path of late should be, while that is hidden.
    "peak_level",  # Its slowly falling maximum.
    "rise",  # Of its pairs' readings, each since its last, leaving out the noise.
    "cell_rise",  # The same over all of its cell's readings.
    "cell_lead",  # Its cell's recent best power over the serving cell's.
)
"""What only the node itself sees."""

WINDOW_FEATURES = ("heard", "amplitude", "level", "remembered_level")
LINK_FEATURES = record(
    np.float32,
    "heard_count",
    "near_heard",  # "Near" is within a beam width and a step of the served node, and "far" the rest.
    "top_over_latest",
    "top_over_recent",
    "top_over_peak",
    "near_change",
    "near_over_top",
    "far_over_top",
    "contrast",
    "noise_known",
    "noisiness",
    "width",
    "described",
    "frame_period",
    "node_count",
    "served_place",
    "near_first_column",
    "near_last_column",
    "top_offset",
    "served_move",
    "lateness",
    "youth",
    "far_change",
    "far_level",
    window=(np.float32, (len(WINDOW_FEATURES), len(ROW_WINDOW))),
)
LAYOUT_FEATURES = record(
    np.float32,
    "planar",
    "ring",
    "unordered",
    "wide",
    "ue_beams",
    "cells",
    "same_frame",
    "set_b",
    "probe_wait",
    "budget",
    "silence",
    "width_v",
    "served_place_v",
    "top_offset_v",
    "served_move_v",
    "top_in_other_cell",
    "ue_beam_changed",
    "near_ue_share",
    window=(np.float32, (len(WINDOW_FEATURES), len(PLANE_WINDOW))),
    ue_window=(np.float32, (len(WINDOW_FEATURES), 3)),
    expected_place=(np.float32, 2),
    heard_place=(np.float32, 2),
    path_change=np.float32,
    path_over_top=np.float32,
    main_over_top=np.float32,
    main_age=np.float32,
    main_rate=np.float32,
    main_offset=np.float32,
)
"""What the link's features say nothing of: the second axis, both ends' beams, cells and ways of probing."""

NODE_INPUTS, DETAIL_INPUTS, LINK_INPUTS, LAYOUT_INPUTS = (
    features.itemsize // 4 for features in (NODE_FEATURES, NODE_DETAILS, LINK_FEATURES, LAYOUT_FEATURES)
)

BY_BELIEF, EVENLY, AT_SERVED, AT_TOP = range(POOLS := 4)
"""The rows of pools[episode, :, node]."""

LINK = record(
    np.float64,
    "width_beams",
    "width_v",
    "floor_db",
    "latest_db",  # The strongest power of the latest report...
    "recent_db",  # ...its mean over a few frames...
    "peak_db",  # ...and its slowly falling maximum.
    "near_db",
    "path_db",  # The served path's power in a beam that points right at it.
    "main_db",  # The strongest path of late: its power...
    "main_u",  # ...its place and rate in steps...
    "main_v",
    "main_rate_u",
    "main_rate_v",
    "main_frames",  # ...and how long it has been hidden.
    "late_frames",  # How late reports have come of late.
    "anchor",  # The place along u of the node served in the latest report's frame, with a ring unrolled.
    frame=np.int64,  # Of the latest update.
    stride=np.int64,
    anchor_node=np.int64,
    anchor_ue=np.int64,
    served_node=np.int64,
    left_node=np.int64,  # The one that was served before that.
    silent_frames=np.int64,  # Since anything was heard...
    lost_reports=np.int64,  # ...and how many reports were lost in them.
)
"""What the tracker keeps of each episode's link."""

POWER_DB, AGE_FRAMES, CEILING, PEAK_DB, CELL_DB = range(MEMORIES := 5)
"""The rows of memory[episode, :, node]. A cell's level is kept at its first node."""
