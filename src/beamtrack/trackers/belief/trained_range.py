"""What the shipped weights were trained on, so that a user hears of a run that lies outside it."""

import numpy as np

from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Probing
from beamtrack.trackers.belief.graph import Kind, graph_of

# The quantity, its unit, and the least and the most that the curriculum draws.
TRAINED_RANGES = {
    "station_beams": ("the size of a station's codebook", " beams", 8, 512),
    "ue_beams": ("the size of the user's codebook", " beams", 1, 16),
    "cells": ("the number of cells", "", 1, 4),
    "period_ms": ("the frame period", " ms", 4, 200),
    "probe_every": ("the time between probes", " frames", 1, 8),
    "late_frames": ("the delay of reports", " frames", 0, 5),
    "lost_share": ("the share of reports lost", "", 0, 0.35),
    "snr_db": ("the SNR", " dB", 5, np.inf),
}


def outside_trained_range(
    codebook: Codebook, probing: Probing, frame_period_s: float, snr_db: float | None
) -> list[str]:
    """A phrase for each quantity outside its range. Live, the feedback is not known beforehand."""
    graph = graph_of(codebook)
    values = {
        "station_beams": np.bincount(graph.nodes["first"][graph.nodes["kind"] == Kind.SERVABLE]).max(),
        "ue_beams": graph.beam_of.shape[1],
        "cells": graph.shape["cells"][0],
        "period_ms": round(1000 * frame_period_s, 3),
        "snr_db": snr_db,
    }
    phrases = []
    for name, (quantity, unit, least, most) in TRAINED_RANGES.items():
        value = values.get(name, getattr(probing, name, None))
        if value is not None and (value < least or value > most):
            upper_end = f"to {most:g}" if most < np.inf else "or more"
            phrases.append(f"{quantity} is {value:g}{unit} (trained on {least:g} {upper_end})")
    return phrases
