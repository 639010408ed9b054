"""Which of the user's beams suits a station's beam. It is worked out only for the few nodes that need it."""

import math

import numpy as np

from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import record

PAIR = record(np.float32, "power_db", "rise", frame=np.int32)
"""The latest reading of a pair, and how it had risen, from -1 to 1."""

LEVEL, STRONGEST, FRESH, OWN_LEVEL, SERVED, BESIDE_STRONGEST, STALE, RISING = range(PAIR_FEATURES := 8)
"""The rows of features[:, ue_beam]."""

BEST_CHANCE, GAIN_CHANCE = range(PAIR_FEATURES, SCRATCH_ROWS := PAIR_FEATURES + 2)
"""The rows that follow: the chance that a beam is the node's best, and that it hides the node's gain.

They differ where it matters most. If the served node has something better, the likeliest beam is not it.
"""

PAIR_WEIGHTS = PAIR_FEATURES + 4
PAIRING_OUTPUTS = 2 * PAIR_WEIGHTS
"""For each chance, a node's weight of each feature, then factors that multiply those of the beam's node."""

_FADE_DB, _OWN_FADE_DB, _OLDEST_FRAMES, _RISE_FRAMES = 0.3, 1.0, 60, 8


@lean_kernel
def describe_pairs(
    taps: np.ndarray, pairs: np.ndarray, node: int, link: np.record, features: np.ndarray
) -> None:
    """Fill features[feature, ue_beam] of a node from pairs[node, ue_beam], its own and its taps'."""
    ue_beams, best_db, own_best_db, own_reference_db = pairs.shape[1], -np.inf, -np.inf, 0.0
    now = link.frame
    for ue in range(ue_beams):
        near_db, youngest, rising = -np.inf, _OLDEST_FRAMES, 0.0
        for other in taps[node]:
            if other < len(pairs):
                age = min(now - pairs[other, ue].frame, _OLDEST_FRAMES)
                near_db, youngest = (
                    max(near_db, pairs[other, ue].power_db - _FADE_DB * age),
                    min(youngest, age),
                )
                rising = max(rising, pairs[other, ue].rise * (1 - age / _RISE_FRAMES) * (age < _RISE_FRAMES))
        features[STALE, ue], features[RISING, ue] = 3 * youngest / (20 + youngest), 3 * rising
        features[LEVEL, ue], features[FRESH, ue], best_db = near_db, 4 / (4 + youngest), max(best_db, near_db)
        own = pairs[node, ue]
        if own.power_db - _OWN_FADE_DB * (now - own.frame) > own_best_db:
            own_best_db, own_reference_db = own.power_db - _OWN_FADE_DB * (now - own.frame), own.power_db
    for ue in range(ue_beams):
        below_db, own = min(best_db - features[LEVEL, ue], 25.0), pairs[node, ue]
        features[LEVEL, ue], features[STRONGEST, ue] = -below_db / 10, 1 / (1 + below_db / 4) ** 2
        features[OWN_LEVEL, ue] = min(max(own.power_db - own_reference_db, -8.0), 2.0) / (3 + now - own.frame)
        features[SERVED, ue] = ue == link.anchor_ue
    for ue in range(ue_beams):
        features[BESIDE_STRONGEST, ue] = (
            features[STRONGEST, ue - 1] + features[STRONGEST, (ue + 1) % ue_beams]
        )


@lean_kernel
def ue_chances(
    nodes: np.ndarray,
    beam_of: np.ndarray,
    taps: np.ndarray,
    pairs: np.ndarray,
    pairing: np.ndarray,
    node: int,
    link: np.record,
    scratch: np.ndarray,
) -> None:
    """Fill scratch[row, ue_beam] with the features and both chances of this node.

    pairing[node, output] is the network's.
    """
    ue_beams, first_ue = scratch.shape[1], nodes[node].first_ue
    if ue_beams == 1:
        scratch[BEST_CHANCE, 0] = scratch[GAIN_CHANCE, 0] = 1
        return
    describe_pairs(taps, pairs, node, link, scratch)
    for row in (BEST_CHANCE, GAIN_CHANCE):
        first, top, total = (row - BEST_CHANCE) * PAIR_WEIGHTS, -np.inf, 0.0
        for ue in range(ue_beams):
            logit = 0.0 if beam_of[node, ue] >= 0 else -np.inf
            for feature in range(PAIR_FEATURES):
                logit += pairing[node, first + feature] * scratch[feature, ue]
            for output in range(first + PAIR_FEATURES, first + PAIR_WEIGHTS):
                logit += pairing[node, output] * pairing[first_ue + ue, output]
            scratch[row, ue], top = logit, max(top, logit)
        for ue in range(ue_beams):
            scratch[row, ue] = math.exp(max(scratch[row, ue] - top, -30.0)) * (beam_of[node, ue] >= 0)
            total += scratch[row, ue]
        for ue in range(ue_beams):
            scratch[row, ue] /= total
