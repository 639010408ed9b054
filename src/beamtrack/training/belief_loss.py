"""The loss of each of the belief network's outputs. Tensors are [episode, frame, ...] over a stretch."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, huber_loss

from beamtrack.metrics import NEAR_DB
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.trackers.belief import outputs
from beamtrack.trackers.belief.graph import Graph, Kind
from beamtrack.trackers.belief.pairs import PAIR_FEATURES, PAIR_WEIGHTS
from beamtrack.training.belief_labels import LEAST_USEFUL_DB, UNKNOWN_DB, Labels

_GAIN_SCALE_DB, _DOUBT_SCALE, _SHUT_OUT = 25.0, 4.0, -1e4
_LEAD_ERROR_DB = 4.0


class Served(NamedTuple):
    """The node[episode, frame, 1] that the tracker chose, and its beam's true power_db[episode, frame, 1]."""

    node: Tensor
    power_db: Tensor


def belief_loss(belief: Tensor, truth: Labels, among: Tensor | None = None) -> Tensor:
    """[episode, frame] The surprise of belief[..., node], and what serving its top costs.

    With among[..., node], both are taken over those nodes alone.
    """
    relative_db, useful_db = truth.relative_db, truth.useful_db
    if among is not None:
        belief = belief.masked_fill(~among, _SHUT_OUT)
        relative_db, useful_db = (
            own - own.masked_fill(~among, _SHUT_OUT).amax(dim=2, keepdim=True)
            for own in (relative_db, useful_db)
        )
    known = truth.known if among is None else truth.known * among
    label = ((relative_db * truth.sharpness).clamp(-40, 0) + 40 * known).softmax(dim=2) * known
    surprise = -(label * belief.log_softmax(dim=2)).sum(dim=2)
    # Sharpened, the belief is nearly a choice, but has a gradient.
    choice = (3 * belief).clamp(min=belief.detach().amax(2, keepdim=True) * 3 - 40).softmax(dim=2)
    return truth.audible * surprise - 0.25 * (choice * useful_db.clamp(max=0)).sum(dim=2)


def confidence_loss(logit: Tensor, truth: Labels, served: Served) -> Tensor:
    """[episode, frame] For logit[..., node], that the served beam is within 1 dB of the best."""
    near = (served.power_db >= truth.best_db[..., None] - NEAR_DB).float()
    return binary_cross_entropy_with_logits(logit.gather(2, served.node), near, reduction="none")[..., 0]


def _gain(lead_db: Tensor) -> Tensor:
    """From 0 to 1: what it is worth to find something that much stronger."""
    return 1 - torch.exp(-(lead_db - 1).clamp(min=0) / _GAIN_SCALE_DB)


def _wrong_ue_db(truth: Labels, served: Served) -> Tensor:
    """[episode, frame, 1] What the served pair lacks of its node's best, where that can be heard."""
    node_db = truth.best_db[..., None] + truth.relative_db.gather(2, served.node)
    lack_db = (node_db - served.power_db).nan_to_num(0).clamp(0, -LEAST_USEFUL_DB)
    return lack_db * truth.audible[..., None] * truth.known.gather(2, served.node)


def probing_loss(
    logits: Sequence[Tensor], truth: Labels, served: Served, graph: Graph, width: Tensor
) -> Tensor:
    """[episode, frame] The errors of the outputs that value probes. `width` is [episode, axis], in steps."""
    with torch.no_grad():
        places, ring_steps = torch.as_tensor(graph.places, device=width.device), graph.shape["ring_steps"][0]
        apart_u, apart_v = ((along - along[served.node]).abs() for along in places)
        apart_u = torch.minimum(apart_u, ring_steps - apart_u) if ring_steps else apart_u
        reach_u, reach_v = (1 + width / 2).T[..., None, None]
        on_path = (apart_u <= reach_u) & (apart_v <= reach_v)
        path_db = truth.lasting_db.masked_fill(~on_path, _SHUT_OUT).amax(dim=2, keepdim=True)
        wrong_ue_db = _wrong_ue_db(truth, served) if graph.beam_of.shape[1] > 1 else 0.0
        gain = _gain(truth.lasting_db - (path_db - wrong_ue_db))
        regret = 1 - torch.exp((truth.useful_db.gather(2, served.node) - wrong_ue_db) / _GAIN_SCALE_DB)
        amplitude, known = torch.exp(0.5 * NEPERS_PER_DB * truth.useful_db), truth.known
    amplitude_error = (logits[outputs.AMPLITUDE].sigmoid() * 1.1 - amplitude).square()
    doubt = (_DOUBT_SCALE * amplitude_error.detach()).clamp(max=1)
    if graph.shape["wide"][0]:  # A wide beam may find what any beam under it would.
        nodes = graph.nodes
        under = torch.as_tensor(nodes["wide"] % len(nodes), device=width.device).long().expand_as(gain)
        is_wide = torch.as_tensor(nodes["kind"] == Kind.WIDE, device=width.device)
        gain, doubt = (
            torch.where(is_wide, torch.zeros_like(own).scatter_reduce(2, under, own * known, "amax"), own)
            for own in (gain, doubt)
        )
        known = known + is_wide

    def capped(error: Tensor, counted: Tensor) -> Tensor:
        """Softly, or frames with hundreds of nodes above the served one would drown the rest."""
        return torch.log1p((error * counted).sum(dim=2) / 3)

    gain_error = binary_cross_entropy_with_logits(logits[outputs.GAIN], gain, reduction="none")
    doubt_error = binary_cross_entropy_with_logits(logits[outputs.DOUBT], doubt, reduction="none")
    regret_error = binary_cross_entropy_with_logits(
        logits[outputs.REGRET].gather(2, served.node), regret, reduction="none"
    )
    return (
        4 * capped(gain_error, known)
        + capped(doubt_error, known)
        + 2 * capped(amplitude_error, truth.known)
        + 0.3 * regret_error[..., 0]
    )


def handover_loss(
    logits: Sequence[Tensor], truth: Labels, served: Served, spans: list[tuple[int, int]]
) -> Tensor:
    """[episode, frame] The error of each cell's lead over the serving one, at the top of its belief."""
    belief = logits[outputs.BELIEF].detach()
    tops = torch.stack([first + belief[..., first:end].argmax(dim=2) for first, end in spans], dim=2)
    serving = torch.cat([(served.node >= first) & (served.node < end) for first, end in spans], dim=2)
    lead_db = truth.prospect_db - (truth.prospect_db * serving).sum(dim=2, keepdim=True)
    stated_db = logits[outputs.LEAD].gather(2, tops) * outputs.LEAD_SCALE_DB
    # How far behind a poor cell is does not matter.
    stated, lead = ((own_db / _LEAD_ERROR_DB).asinh() for own_db in (stated_db, lead_db))
    return (huber_loss(stated, lead, "none") * ~serving).sum(dim=2)


def pairing_loss(
    pairing: Tensor, served: Served, node: Tensor, first_ue: Tensor, features: Tensor, pair_db: Tensor
) -> Tensor:
    """[episode, frame] The surprise of the user's best beam, and of those that beat the served pair.

    It is taken at some nodes node[episode, frame, sample], with their features[..., sample, feature, ue_beam]
    and pair_db[..., sample, ue_beam].
    """
    known = pair_db > UNKNOWN_DB
    logits = pairing_logits(pairing, node, first_ue, features).masked_fill(~known[..., None, :], _SHUT_OUT)
    best = (pair_db - pair_db.amax(dim=3, keepdim=True)).clamp(min=-40).softmax(dim=3) * known
    gain = _gain(pair_db - served.power_db[..., None]).nan_to_num(0) * known
    gain = best * gain / (gain.amax(dim=3, keepdim=True) + 0.15)
    return -(torch.stack([best, 3 * gain], dim=3) * logits.log_softmax(dim=4)).sum(dim=(3, 4)).mean(dim=2)


def pairing_logits(pairing: Tensor, node: Tensor, first_ue: Tensor, features: Tensor) -> Tensor:
    """[..., sample, chance, ue_beam] The logits of `ue_chances`, with a gradient to pairing[..., node, :]."""

    def rows(chosen: Tensor) -> Tensor:
        found = pairing.gather(-2, chosen[..., None].expand(*chosen.shape, pairing.shape[-1]))
        return found.unflatten(-1, (-1, PAIR_WEIGHTS))

    ue_nodes = first_ue[node][..., None] + torch.arange(features.shape[-1], device=node.device)
    factors = (
        rows(ue_nodes.flatten(-2)).unflatten(-3, ue_nodes.shape[-2:])[..., PAIR_FEATURES:].movedim(-3, -1)
    )
    weights, own_factors = rows(node).split([PAIR_FEATURES, PAIR_WEIGHTS - PAIR_FEATURES], dim=-1)
    return weights @ features + (own_factors[..., None] * factors).sum(dim=-2)
