"""The probing rule, for training and use alike: which beams to probe, how many, and when to acquire.

Probes are bought one by one while the most valuable exceeds a price, and that price falls as savings grow.
So a calm link saves up, and a blocked one spends in a burst.
"""

import math

import numpy as np

from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.belief.features import AGE_FRAMES
from beamtrack.trackers.belief.graph import WINDOW_REACH, Kind, node_count, steps_apart
from beamtrack.trackers.belief.outputs import BELIEF, DOUBT, GAIN, REGRET
from beamtrack.trackers.belief.pairs import BEST_CHANCE, GAIN_CHANCE, SCRATCH_ROWS, ue_chances
from beamtrack.trackers.belief.serving import first_largest

_USUAL_BUDGET, _FULL_CONTRAST_DB, _CURIOSITY_FRAMES = 4, 20.0, 20
_SHADOW_DEPTH, _LARGEST_BURST = 0.97, 256
_AIM = record(np.float64, "value", node=np.int64)
"""A node beside the peak, and what it is worth on top. Two in a row lie on both sides of it."""


@kernel
def buy_probes(
    nodes: np.ndarray,
    shapes: np.ndarray,
    places: np.ndarray,
    beam_of: np.ndarray,
    pair_of: np.ndarray,
    taps: np.ndarray,
    logits: np.ndarray,
    chances: np.ndarray,
    pairing: np.ndarray,
    pairs: np.ndarray,
    links: np.ndarray,
    memories: np.ndarray,
    width: np.ndarray,
    serve: np.ndarray,
    noise_db: np.ndarray,
    credits: np.ndarray,
    budget: int,
    sweep_probes: int,
    rules: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """probe[episode, slot] and acquire[episode] for frames that serve the beams serve[episode]."""
    episodes, beams, shape = len(links), pair_of.shape[1], shapes[0]
    probe = np.full((episodes, max(min(beams // 2, _LARGEST_BURST), budget)), -1)
    acquire, taken, aims = np.zeros(episodes, np.bool_), np.zeros(beams, np.bool_), np.zeros(4, _AIM)
    values = np.zeros(len(nodes), np.float32)
    scratch = np.zeros((SCRATCH_ROWS, beam_of.shape[1]), np.float32)
    for episode in range(episodes):
        link, rule, credit = links[episode], rules[episode % len(rules)], credits[episode]
        stride, width_u, now = link.stride, float(width[episode, 0]), link.frame
        value, top = values[: node_count(len(nodes), stride)], pair_of[0, serve[episode]] // stride
        _appraise(nodes, chances[episode], memories[episode, AGE_FRAMES], top, width_u, rule, value)
        _aim(nodes, chances[episode], top, len(value), 0, width_u, rule, aims)
        _aim(nodes, chances[episode], top, len(value), 1, link.width_v, rule, aims)
        for slot in range(link.frame % 2, len(aims), 2):
            aims[slot].value *= 1 + rule.turn_value
        price, bought = _price(link, budget, rule), 0
        while bought < min(credit, probe.shape[1]):
            node, worth, aimed = _most_valuable(value, aims, rule)
            going_rate = price * math.exp(-(credit - bought - 1) / budget / rule.saving_frames)
            if not bought:  # Only a probe can tell that reports come through again.
                going_rate = 0.0 if link.lost_reports else going_rate / rule.first_value
            if worth <= going_rate:
                break
            ue_chances(nodes, beam_of, taps, pairs[episode], pairing[episode], node, link, scratch)
            own_beams = beam_of[node * stride + stride // 2]
            _mix_chances(chances[episode], node, aimed, rule, scratch)
            ue, left = _next_ue(own_beams, scratch[BEST_CHANCE], pairs[episode], node, now, taken, rule)
            probe[episode, bought], taken[own_beams[ue]], bought = own_beams[ue], True, bought + 1
            kept = value[node] * rule.ue_retry * left**rule.ue_retry_slope if left > 0 else -1.0
            shadow = rule.pair_shadow_width if aimed else rule.shadow_width
            reach = (shadow * width_u, shadow * link.width_v)
            _cast_shadow(nodes, shape, places, node, *reach, scratch[BEST_CHANCE, ue], value)
            value[node] = kept
        for slot in range(bought):
            taken[probe[episode, slot]] = False

        # A sweep is bought to choose its own frame's beam. A late one cannot, and with cells it hands over.
        if credit >= sweep_probes and link.late_frames < 0.5 and shape.cells == 1:
            going_rate = price * math.exp(-(credit - sweep_probes) / budget / rule.saving_frames)
            worth = _sweep_worth(logits[episode, REGRET, top], link.latest_db - noise_db[episode], rule)
            acquire[episode] = worth > going_rate * (sweep_probes - bought)
    return probe, acquire


@lean_kernel
def _price(link: np.record, budget: int, rule: np.record) -> float:
    """What a probe must be worth without savings."""
    contrast_db = min(max(link.peak_db - link.floor_db, 1.0), _FULL_CONTRAST_DB)
    price = rule.price * (budget / _USUAL_BUDGET) ** -rule.price_slope
    price *= (contrast_db / _FULL_CONTRAST_DB) ** rule.contrast_slope
    price *= (link.frame + 1) / (link.frame + 1 + rule.early_frames)
    return price * (1 + rule.lost_price) ** min(link.lost_reports, 20)


@lean_kernel
def _sweep_worth(regret_logit: float, snr_db: float, rule: np.record) -> float:
    """The served beam's expected loss, less what the strongest of a noisy sweep would lose."""
    noise = 0.0 if math.isnan(snr_db) else math.exp(-0.5 * NEPERS_PER_DB * max(snr_db, 0.0))
    return rule.sweep_value * (1 / (1 + math.exp(-regret_logit)) - rule.sweep_noise * noise)


@lean_kernel
def _appraise(
    nodes: np.ndarray,
    chances: np.ndarray,
    age_frames: np.ndarray,
    top: int,
    width_u: float,
    rule: np.record,
    value: np.ndarray,
) -> None:
    """Fill value[node]: the gain it may hide since it or a neighbour was probed, its belief and doubt."""
    side, own_cell = min(max(1, int(width_u / 3)), WINDOW_REACH), nodes[top].first
    for node in range(len(value)):
        own, beside = nodes[node], np.float32(np.inf)
        row = own.row_window
        for other in (row[WINDOW_REACH - side], row[WINDOW_REACH + side], own.beside[2], own.beside[3]):
            if 0 <= other < len(value):
                beside = min(beside, age_frames[np.uint32(other)])
        value[node] = np.float32(1) + min(age_frames[node], np.float32(2) * beside + np.float32(1))
    stale_frames, curiosity = np.float32(rule.stale_frames), np.float32(rule.curiosity / _CURIOSITY_FRAMES)
    belief_value, doubt_value = np.float32(rule.belief_value), np.float32(rule.doubt_value)
    gain, belief, doubt = chances[GAIN], chances[BELIEF], chances[min(DOUBT, len(chances) - 1)]
    for node in range(len(value)):
        unseen = value[node]
        hidden = unseen * (gain[node] / (unseen + stale_frames) + curiosity)
        value[node] = hidden + belief_value * belief[node] + doubt_value * doubt[node]
    for node in range(len(value) if nodes[top].first_wide - own_cell < len(nodes) else 0):
        if nodes[node].kind != Kind.SERVABLE:
            value[node] = value[node] * rule.wide_value if nodes[node].kind == Kind.WIDE else -1
        if nodes[node].first != own_cell:
            value[node] *= rule.other_cell_value


@lean_kernel
def _walk(nodes: np.ndarray, node: int, count: int, axis: int, steps: int) -> tuple[int, int]:
    """The node so many steps along an axis, or the one at the edge; and how many steps that is."""
    for step in range(abs(steps)):
        other = nodes[node].beside[2 * axis + (steps > 0)]
        if not 0 <= other < count:
            return node, step
        node = other
    return node, abs(steps)


@lean_kernel
def _aim(
    nodes: np.ndarray,
    chances: np.ndarray,
    top: int,
    count: int,
    axis: int,
    width: float,
    rule: np.record,
    aims: np.ndarray,
) -> None:
    """Fill the two aims of an axis: the nodes on both sides of the belief's peak."""
    mass, moment, reach = chances[BELIEF, top] + 1e-30, 0.0, max(1, int(width / 2))
    for direction in (-1, 1):
        node = top
        for step in range(1, reach + 1):
            node, moved = _walk(nodes, node, count, axis, direction)
            mass, moment = (
                mass + moved * chances[BELIEF, node],
                moment + moved * direction * step * chances[BELIEF, node],
            )
    apart = max(1, int(rule.straddle * width + 0.5))
    first = _walk(nodes, top, count, axis, math.floor(moment / mass - apart / 2 + 0.5))[0]
    second, moved = _walk(nodes, first, count, axis, apart)
    if moved < apart:
        first = _walk(nodes, second, count, axis, -apart)[0]
    scale = mass**rule.straddle_slope * (rule.across_value * (first != second) if axis else 1.0)
    for slot, node in enumerate((first, second)):
        doubt, aim = chances[min(DOUBT, len(chances) - 1), node], aims[2 * axis + slot]
        aim.node, aim.value = node, scale * (rule.straddle_value + rule.straddle_doubt * doubt)


@lean_kernel
def _most_valuable(value: np.ndarray, aims: np.ndarray, rule: np.record) -> tuple[int, float, bool]:
    """The next node to probe, its worth, and whether it is an aim. Such an aim is used up."""
    node = first_largest(value)
    worth, aimed = float(value[node]), False
    for aim in aims:
        if aim.value > 0 and value[aim.node] >= 0 and aim.value + value[aim.node] > worth:
            node, worth, aimed = aim.node, aim.value + value[aim.node], True
    for slot in range(len(aims)):
        if aims[slot].node == node and aims[slot].value > 0:
            aims[slot].value = 0
            aims[slot ^ 1].value *= 1 + rule.partner_value
    return node, worth, aimed


@lean_kernel
def _mix_chances(chances: np.ndarray, node: int, aimed: bool, rule: np.record, scratch: np.ndarray) -> None:
    """Move scratch[`BEST_CHANCE`, ue_beam] towards the other chance, as far as the probe is a search."""
    if scratch.shape[1] > 1:
        search = rule.ue_search * chances[GAIN, node]
        share = search / (search + chances[BELIEF, node] + rule.ue_aim * aimed + 1e-12)
        for ue in range(scratch.shape[1]):
            scratch[BEST_CHANCE, ue] += share * (scratch[GAIN_CHANCE, ue] - scratch[BEST_CHANCE, ue])


@lean_kernel
def _next_ue(
    beams: np.ndarray,
    chance: np.ndarray,
    pairs: np.ndarray,
    node: int,
    now: int,
    taken: np.ndarray,
    rule: np.record,
) -> tuple[int, float]:
    """Which of a node's beams[ue_beam] to probe next, and the chance that is then left to the others."""
    best, most, left = 0, -1.0, 0.0
    for ue in range(len(beams) if len(beams) > 1 else 0):
        if beams[ue] >= 0 and not taken[beams[ue]]:
            unseen = 1 + now - pairs[node, ue].frame
            worth, left = chance[ue] * unseen / (unseen + rule.ue_stale_frames), left + chance[ue]
            if worth > most:
                best, most = ue, worth
    return best, max(left - chance[best], 0.0)


@lean_kernel
def _cast_shadow(
    nodes: np.ndarray,
    shape: np.record,
    places: np.ndarray,
    node: int,
    reach_u: float,
    reach_v: float,
    ue_share: float,
    value: np.ndarray,
) -> None:
    """Lower value[node] round a probed node, by nearly a Gaussian that falls to 1/e at these distances."""
    wide, first, end = nodes[node].kind == Kind.WIDE, nodes[node].first, min(nodes[node].first_ue, len(value))
    per_u = np.float32(0.47 / reach_u / (shape.wide_u if wide else 1))
    per_v = np.float32(0.47 / reach_v / (shape.wide_v if wide else 1))
    along_u, along_v, own_u, own_v = (
        places[0, first:end],
        places[1, first:end],
        places[0, node],
        places[1, node],
    )
    one, depth, ring_steps, near = (
        np.float32(1),
        np.float32(_SHADOW_DEPTH * ue_share),
        np.float32(shape.ring_steps),
        value[first:end],
    )
    for other in range(len(near)):
        apart_u, apart_v = (
            steps_apart(along_u[other], own_u, ring_steps) * per_u,
            (along_v[other] - own_v) * per_v,
        )
        within = max(one - apart_u * apart_u - apart_v * apart_v, np.float32(0))
        near[other] *= one - depth * (within * within) * (within * within)
