"""The belief network: one step of a focus that follows the served path, and a map of the whole codebook."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from beamtrack.trackers.belief.features import DETAIL_INPUTS, LAYOUT_INPUTS, LINK_INPUTS, NODE_INPUTS, POOLS
from beamtrack.trackers.belief.graph import OTHER_TAP_KINDS
from beamtrack.trackers.belief.outputs import DOUBT, GAIN, LOGITS
from beamtrack.trackers.belief.pairs import LEVEL, PAIR_FEATURES, PAIR_WEIGHTS, PAIRING_OUTPUTS, STRONGEST
from beamtrack.training.model_file import BEAM_OFFSETS
from beamtrack.training.neighbour_sum import convolve, quick_precision
from beamtrack.training.site_memory import SiteMemory

_MOTION_SCALES_STEPS = (0.7, 2.5, 10.0)
_GATES, _AMOUNTS, _ALONG_V, _FEATURES = 5, 4, 2, 16


class BeliefNetwork(nn.Module):
    """The map is convolutional and the focus sees a window, so the same weights serve any codebook.

    The focus is a Kalman-like filter with learned gains. It predicts the peak's position between the nodes,
    and hands the map a bump there. A node's neighbours see the first `shared_channels` of its map. An adapted
    network also has a learned offset for each beam. Under Set B it has a `SiteMemory` too, whose
    state follows the focus.

    A layer's inputs and outputs are only ever added at the end, so earlier weights are a corner of these.
    """

    motion_scales: Tensor

    def __init__(
        self,
        map_channels: int = 16,
        shared_channels: int = 8,
        trunk_channels: int = 32,
        reach: int = 2,
        focus_size: int = 96,
        hidden_size: int = 128,
        adapted_beams: int = 0,
        site_nodes: int = 0,
    ) -> None:
        super().__init__()
        shared_channels, tap_kinds = min(shared_channels, map_channels), 2 * reach + 1 + OTHER_TAP_KINDS
        self.sizes: dict[str, Any] = {
            "map_channels": map_channels,
            "shared_channels": shared_channels,
            "trunk_channels": trunk_channels,
            "reach": reach,
            "focus_size": focus_size,
            "hidden_size": hidden_size,
            "adapted_beams": adapted_beams,
            "site_nodes": site_nodes,
        }
        seen = LINK_INPUTS + map_channels * (POOLS + 1) + 2 * len(_MOTION_SCALES_STEPS) + focus_size
        self.perceive = nn.Linear(seen + LAYOUT_INPUTS, hidden_size)
        self.remember = nn.Linear(hidden_size, 2 * focus_size)
        self.reason = nn.Linear(hidden_size + focus_size, hidden_size)
        self.control = nn.Linear(hidden_size, _GATES + _AMOUNTS + trunk_channels + _ALONG_V)
        self.trunk = nn.Conv1d(NODE_INPUTS + 1 + shared_channels, trunk_channels, tap_kinds)
        self.own = nn.Linear(DETAIL_INPUTS + map_channels - shared_channels, trunk_channels, bias=False)
        self.gate = nn.Linear(trunk_channels, map_channels)
        self.candidate = nn.Linear(trunk_channels, map_channels)
        self.features = nn.Linear(trunk_channels, _FEATURES)
        self.read = nn.Conv1d(_FEATURES, LOGITS, tap_kinds)
        self.pair = nn.Linear(_FEATURES, PAIRING_OUTPUTS)
        if adapted_beams:
            offsets = nn.Embedding(adapted_beams + 1, trunk_channels, padding_idx=0)
            nn.init.zeros_(offsets.weight)
            self.add_module(BEAM_OFFSETS, offsets)
        self.site = SiteMemory(site_nodes, focus_size) if site_nodes else None
        scales = torch.block_diag(*[1 / torch.tensor([_MOTION_SCALES_STEPS])] * 2)
        self.register_buffer("motion_scales", scales, persistent=False)
        with torch.no_grad():
            self.control.weight.mul_(0.1)
            self.control.bias[: _GATES + _AMOUNTS] = torch.tensor([1.0, -1, 3, 0, 0, 0, 0, 0, 0.6])
            self.control.bias[-_ALONG_V:] = torch.tensor([0, 0.5])
            self.remember.bias[:focus_size].uniform_(-3, 1)
            self.gate.bias.uniform_(-3, 0)
            self.trunk.weight.mul_(1.5)  # A node uses only some of the kinds of tap.
            self.get_parameter("read.bias").zero_()[[GAIN, DOUBT]] = -1.5
            pair_bias = self.pair.bias.view(-1, PAIR_WEIGHTS)
            pair_bias[0, [LEVEL, STRONGEST]], pair_bias[:, PAIR_FEATURES:] = 1.5, 0.5

    def forward(
        self,
        nodes: Tensor,
        context: Tensor,
        pools: Tensor,
        place: Tensor,
        grid: Tensor,
        details: Tensor,
        layout: Tensor,
        grid_v: Tensor,
        slots: Tensor,
        taps: Tensor,
        tap_kinds: Tensor,
        near_taps: Tensor,
        near_tap_kinds: Tensor,
        map_state: Tensor,
        focus: Tensor,
        motion: Tensor,
    ) -> tuple[Tensor, ...]:
        """The axes of the inputs and outputs are listed in docs/embedding.md."""
        focus_size, shared_channels = self.sizes["focus_size"], self.sizes["shared_channels"]
        if self.site:
            focus, site_memory = focus.split([focus_size, focus_size], dim=1)
        anchor, lateness = place.split([1, 1], dim=1)
        position, speed = motion.split([1, 1], dim=1)
        expected = (position - anchor).clamp(-12, 12)
        moving = torch.tanh(torch.cat([expected, speed], dim=1) @ self.motion_scales)
        with quick_precision(nodes.device) as precision:
            map_state = map_state.to(precision)
            summary = [(pools @ map_state).flatten(1).float(), map_state.max(dim=1).values.float()]
        percept = self.perceive(torch.cat([context, *summary, moving, focus, layout], dim=1)).relu()
        gate, candidate = self.remember(percept).split([focus_size, focus_size], dim=1)
        focus = focus + gate.sigmoid() * (candidate.tanh() - focus)
        thought = self.reason(torch.cat([percept, focus], dim=1)).relu()
        gates, measured, push, lead, log_width, bias, lead_v, sharpness_v = self.control(thought).split(
            [_GATES, *[1] * _AMOUNTS, self.sizes["trunk_channels"], *[1] * _ALONG_V], 1
        )

        position_gain, speed_gain, speed_kept, sharpness, height = gates.sigmoid().split([1] * _GATES, dim=1)
        surprise = 3 * measured - expected
        speed = (speed_kept * speed + speed_gain * surprise + push).clamp(-64, 64)
        position = anchor + expected + position_gain * surprise + speed
        along_u, unservable = grid.split([1, 1], dim=1)
        distance = (along_u.flatten(1) - (position + speed * lateness + lead)) * sharpness
        distance_v = (grid_v.flatten(1) - lead_v) * sharpness_v
        bump = torch.reciprocal(1 + distance * distance + distance_v * distance_v)

        # As one matrix, each dense layer exports as a single operation with its bias and activation.
        with quick_precision(nodes.device) as precision:
            shared, private = map_state.split(
                [shared_channels, self.sizes["map_channels"] - shared_channels], dim=2
            )
            own = self.own(torch.cat([details.to(precision), private], dim=2))
            own = own + (bias + self.trunk.bias).to(precision).unsqueeze(1)
            if self.sizes["adapted_beams"]:
                own = own + self.get_submodule(BEAM_OFFSETS)(slots).to(precision)
            seen = torch.cat([nodes.to(precision), bump.to(precision).unsqueeze(2), shared], dim=2)
            rows = convolve(seen, taps, _weights(self.trunk, tap_kinds), own.flatten(0, -2)).relu()
            old_rows = map_state.flatten(0, -2)
            new_rows = old_rows + self.gate(rows).sigmoid() * (self.candidate(rows).tanh() - old_rows)
            features, by_node = self.features(rows).relu(), (*bump.shape, -1)
            weight, offsets = _weights(self.read, near_tap_kinds, 3), 3 * self.get_parameter("read.bias")
            logits = convolve(features.view(by_node), near_taps, weight, offsets).view(by_node)
            pairing = self.pair(features).view(by_node)
        belief, shares, others = logits.transpose(1, 2).split([1, DOUBT, LOGITS - DOUBT - 1], dim=1)
        belief = belief + (16 * height * bump).unsqueeze(1)
        if self.site:
            site_memory, both = self.site(
                nodes, slots, site_memory, torch.cat([belief, others[:, -1:]], dim=1)
            )
            belief, others = both[:, :1], torch.cat([others[:, :-1], both[:, 1:]], dim=1)
            focus = torch.cat([focus, site_memory], dim=1)
        belief = belief + unservable
        return (
            new_rows.view(by_node),
            focus,
            torch.cat([position, speed], dim=1),
            torch.cat([belief, shares, others], dim=1),
            torch.cat([belief.softmax(dim=2), shares.sigmoid()], dim=1),
            log_width.clamp(-0.5, 3).exp(),
            pairing.float(),
        )


def _weights(convolution: nn.Conv1d, tap_kinds: Tensor, scale: int = 1) -> Tensor:
    """[tap · input, output] for the taps in use."""
    return (scale * convolution.weight).permute(2, 1, 0).index_select(0, tap_kinds).flatten(0, -2)


def grown(stored: dict[str, Tensor], network: BeliefNetwork) -> dict[str, Tensor]:
    """The weights of a network for lines alone, as those of `network` that gives the same outputs on a line.

    Inputs that it did not have get no weight, and outputs that it did not have stay as `network` has them.
    """
    weights = {name: values.clone() for name, values in network.state_dict().items()}
    weights["own.weight"].zero_()
    weights["control.weight"][-_ALONG_V].zero_()  # On a line, any lead along v would lower the bump.
    stored = stored | {"read.weight": pad(stored["read.weight"], (network.sizes["reach"] - 1, 0))}
    for name in (stored.keys() & weights.keys()) - {f"{BEAM_OFFSETS}.weight"}:
        rows = weights[name][: len(stored[name])].zero_()
        rows[tuple(map(slice, stored[name].shape))] = stored[name]
    return stored | {name: values for name, values in weights.items() if not name.startswith(BEAM_OFFSETS)}
