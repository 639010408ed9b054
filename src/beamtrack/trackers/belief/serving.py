"""Which beam to serve: the likeliest, unless a handover would cost more than it gains."""

import math

import numpy as np

from beamtrack.radio.conditions import ASSUMED_SNR_DB
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.trackers.belief.graph import node_count
from beamtrack.trackers.belief.outputs import BELIEF, LEAD, LEAD_SCALE_DB, NEAR_BEST
from beamtrack.trackers.belief.pairs import BEST_CHANCE, SCRATCH_ROWS, ue_chances

_LEAST_RANKED_BELIEF = 2e-3  # The pairs of a less likely node share its belief evenly.


@kernel
def serve_beams(
    nodes: np.ndarray,
    beam_of: np.ndarray,
    pair_of: np.ndarray,
    taps: np.ndarray,
    logits: np.ndarray,
    chances: np.ndarray,
    pairing: np.ndarray,
    pairs: np.ndarray,
    links: np.ndarray,
    served: np.ndarray,
    noise_db: np.ndarray,
    handover_frames: float,
    rules: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of a `Choice`, from the belief in chances[episode, :, node].

    `rules` holds a `RULE` for each episode, or one for all.
    """
    episodes, ue_beams = len(links), beam_of.shape[1]
    serve, confidence = np.zeros(episodes, np.int64), np.zeros(episodes)
    scores = np.zeros((episodes, pair_of.shape[1]), np.float32)
    scratch = np.zeros((SCRATCH_ROWS, ue_beams), np.float32)
    for episode in range(episodes):
        link, rule, belief = links[episode], rules[episode % len(rules)], chances[episode, BELIEF]
        count, stride = node_count(len(nodes), link.stride), link.stride
        snr_db = ASSUMED_SNR_DB if math.isnan(noise_db[episode]) else link.recent_db - noise_db[episode]
        cost_db = handover_frames * math.log1p(math.exp(NEPERS_PER_DB * min(snr_db, 100.0))) / NEPERS_PER_DB
        present = min(pair_of[0, served[episode]] // stride, count - 1)
        top = _best_node(nodes, belief[:count], logits[episode], link, present, cost_db, rule)
        confidence[episode] = 1 / (1 + math.exp(-logits[episode, NEAR_BEST, top]))
        _spread(belief[:count], pair_of[0], stride, ue_beams, scores[episode])
        serve[episode] = beam_of[top * stride + stride // 2, 0]
        of_pairs = (nodes, beam_of, taps, pairs[episode], pairing[episode])
        for node in range(count if ue_beams > 1 else 0):
            if belief[node] > _LEAST_RANKED_BELIEF or node == top:
                ue_chances(*of_pairs, node, link, scratch)
                for ue in range(ue_beams):
                    if beam_of[node, ue] >= 0:
                        scores[episode, beam_of[node, ue]] = belief[node] * scratch[BEST_CHANCE, ue]
                if node == top:
                    serve[episode] = beam_of[top, first_largest(scratch[BEST_CHANCE])]
    return serve, scores, confidence


@lean_kernel
def _best_node(
    nodes: np.ndarray,
    belief: np.ndarray,
    logits: np.ndarray,
    link: np.record,
    present: int,
    handover_db: float,
    rule: np.record,
) -> int:
    """`handover_db` is the loss in dB, over one frame, that equals a handover's air time."""
    own = nodes[present]
    best = top = own.first + first_largest(belief[own.first : own.first_wide])
    if top == link.left_node and belief[top] < (1 + rule.loyalty) * belief[present]:
        best = present
    most_db, first = handover_db, 0
    while first < len(belief):
        cell = nodes[first]
        if cell.first != own.first and cell.first_wide > first:
            other = first + first_largest(belief[first : cell.first_wide])
            lead_db = LEAD_SCALE_DB * logits[LEAD, other] * rule.handover_frames
            if not handover_db:
                best = other if belief[other] > belief[best] else best
            elif lead_db > most_db and belief[other] > rule.handover_odds * belief[top]:
                best, most_db = other, lead_db
        first = cell.end
    return best


@lean_kernel
def first_largest(values: np.ndarray) -> int:
    """The place of the largest of some float32 values, if any is positive."""
    bits, largest, top = values.view(np.int32), np.int32(-(2**31)), np.int32(len(values))
    for at in range(len(bits)):  # Positive floats sort as their bits do, and only those loops vectorise.
        largest = max(largest, bits[at])
    for at in range(len(bits)):
        top = min(top, np.int32(at if bits[at] == largest else len(bits)))
    return int(top)


@lean_kernel
def _spread(belief: np.ndarray, node_of: np.ndarray, stride: int, ue_beams: int, scores: np.ndarray) -> None:
    """Spread belief[node] over scores[beam], along straight lines between nodes that skip beams."""
    if stride == 1:
        share = np.float32(1 / ue_beams)
        for beam in range(len(scores)):
            scores[beam] = belief[np.uint32(node_of[beam])] * share
        return
    for beam in range(len(scores)):
        at = (node_of[beam] - stride // 2) / stride
        before = min(max(math.floor(at), 0), len(belief) - 1)
        after = belief[before + 1] if at >= 0 and before + 1 < len(belief) else 0.0
        scores[beam] = (belief[before] + abs(at - before) * (after - belief[before])) / stride
