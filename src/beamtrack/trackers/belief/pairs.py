"""Which of the user's beams suits a station's beam. It is worked out only for the few nodes that need it."""

import math

import numpy as np

from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import record

PAIR = record(np.float32, "power_db", frame=np.int32)
"""The latest reading of a pair."""

LEVEL, STRONGEST, FRESH, OWN_LEVEL, SERVED, BESIDE_STRONGEST = range(PAIR_FEATURES := 6)
"""The rows of features[:, ue_beam]."""

PAIRING_OUTPUTS = PAIR_FEATURES + 3
"""A node's weight for each feature, then factors that multiply those of the node of a user's beam."""

_FADE_DB, _OWN_FADE_DB, _OLDEST_FRAMES = 0.3, 1.0, 60


@lean_kernel
def describe_pairs(
    taps: np.ndarray, pairs: np.ndarray, node: int, link: np.record, features: np.ndarray
) -> None:
    """Fill features[feature, ue_beam] of a node from pairs[node, ue_beam], its own and its taps'."""
    ue_beams, best_db, own_best_db, own_reference_db = pairs.shape[1], -np.inf, -np.inf, 0.0
    now = link.frame
    for ue in range(ue_beams):
        near_db, youngest = -np.inf, _OLDEST_FRAMES
        for other in taps[node]:
            if other < len(pairs):
                age = min(now - pairs[other, ue].frame, _OLDEST_FRAMES)
                near_db, youngest = (
                    max(near_db, pairs[other, ue].power_db - _FADE_DB * age),
                    min(youngest, age),
                )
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
    """Fill the last row of scratch[feature + 1, ue_beam] with the chance that each is best for this node.

    pairing[node, output] is the network's.
    """
    chances, first_ue, top, total = scratch[PAIR_FEATURES], nodes[node].first_ue, -np.inf, 0.0
    if len(chances) == 1:
        chances[0] = 1
        return
    describe_pairs(taps, pairs, node, link, scratch)
    for ue in range(len(chances)):
        logit = 0.0 if beam_of[node, ue] >= 0 else -np.inf
        for output in range(PAIRING_OUTPUTS):
            factor = scratch[output, ue] if output < PAIR_FEATURES else pairing[first_ue + ue, output]
            logit += pairing[node, output] * factor
        chances[ue], top = logit, max(top, logit)
    for ue in range(len(chances)):
        chances[ue] = math.exp(max(chances[ue] - top, -30.0)) * (beam_of[node, ue] >= 0)
        total += chances[ue]
    for ue in range(len(chances)):
        chances[ue] /= total
