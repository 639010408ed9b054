"""Trains the belief network and its probing rule in the closed loop, on the probes that they chose."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from beamtrack.episodes import Episodes
from beamtrack.loop import Loop, play_frames
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Conditions
from beamtrack.radio.layout import LAYOUTS
from beamtrack.trackers.belief import INPUTS, OUTPUTS, TABLE_INPUTS, Belief
from beamtrack.trackers.belief.graph import graph_of
from beamtrack.trackers.belief.rule import RULE_CASES, rule_case
from beamtrack.trackers.models import GRAPH_FORMAT_VERSION, Network, open_network
from beamtrack.training import rule_search
from beamtrack.training.batches import Dataset, TrainingBatch, plays_of
from beamtrack.training.belief_network import BeliefNetwork, grown
from beamtrack.training.belief_play import BeliefPlay
from beamtrack.training.closed_loop import ClosedLoopLearner, Unrolled
from beamtrack.training.model_file import export_network, load_weights, read_weights
from beamtrack.training.optimiser import Optimiser, training_device
from beamtrack.training.scoring import episode_costs_db
from beamtrack.training.site_memory import MOST_NODES

_UNROLLED_FRAMES = 16
_FREE_AXES = (
    {name: {0: "user", 2: "node"} for name in ("pools", "grid", "grid_v", "outlook", "chances")}
    | {name: {0: "user", 1: "node"} for name in ("cells", "details", "map", "next_map", "slots", "pairing")}
    | {name: {0: "node", 1: name} for name in TABLE_INPUTS[::2]}
    | {kinds: {0: name} for name, kinds in zip(TABLE_INPUTS[::2], TABLE_INPUTS[1::2], strict=True)}
)


class BeliefLearner(ClosedLoopLearner):
    """Scores the network against the next frame's power in every beam, and the rule by its episodes' cost."""

    def __init__(
        self, tracker: Belief, dataset: Dataset, start: Path | None, sizes: dict[str, int], seed: int
    ) -> None:
        stated: dict[str, Any] = open_network(start, "belief").settings if start else sizes
        sizes = {name: size for name, size in stated.items() if isinstance(size, int)}
        sizes["adapted_beams"] = dataset.recorded_beams or sizes.get("adapted_beams", 0)
        self._site_set_b, sizes["site_nodes"] = _one_set_b(dataset), 0
        if self._site_set_b:
            site = dataset.codebooks[0]
            sizes["adapted_beams"], sizes["site_nodes"] = site.beams, len(graph_of(site).nodes)
        if start:
            sizes.setdefault("shared_channels", sizes["map_channels"])
        self.network = BeliefNetwork(**sizes)
        if start:
            stored = read_weights(start)
            load_weights(self.network, start, stored if "rules" in stated else grown(stored, self.network))
        self.network.rule = torch.nn.Parameter(torch.tensor(rule_search.first_rules(stated)).float())
        self.network.to(training_device())
        super().__init__(dataset, Optimiser(self.network, 4e-4 if start and dataset.codebooks else 1.1e-3))
        self._tracker, known = tracker, dataset.layouts | set(stated.get("layouts", ["line"] * bool(start)))
        self._layouts = [name for name in LAYOUTS if name in known]

    def _player(self, unrolled: Unrolled, rules: np.ndarray, as_recorded: bool) -> Belief:
        stated: dict[str, Any] = self.network.sizes | {"rules": {}, "layouts": LAYOUTS}
        stated["adapted_beams"] *= as_recorded or bool(self._site_set_b)
        stated["site_set_b"] = self._site_set_b
        network = Network(lambda inputs, _: unrolled(inputs), "belief", stated, {})
        tracker = self._tracker.with_network(network)
        vars(tracker)["rules"] = dict.fromkeys(RULE_CASES, rules)
        return tracker

    def losses(self, batch: TrainingBatch) -> Iterator[Tensor]:
        random, count = np.random.default_rng(batch.conditions.seed), len(batch.episodes)
        count = -(-count // 2) if self._dataset.codebooks else count  # The curriculum's are halved already.
        copies = plays_of(batch.conditions)
        played = batch.episodes.select(np.tile(np.arange(count), copies))
        loop, unrolled = Loop(played, batch.conditions), Unrolled(self.network, carried=3)
        case = RULE_CASES.index(rule_case(played.codebook, loop.setup.same_frame, loop.setup.probes))
        log_rule = self.network.get_parameter("rule")[case]
        steps = random.normal(size=(count, len(log_rule))) * (copies - 1)
        rules = rule_search.varied_rules(log_rule.detach().cpu().numpy(), steps)
        play = BeliefPlay(self._player(unrolled, rules, batch.as_recorded), loop, unrolled, played, random)
        frames = played.power_db.shape[1]
        for first in range(0, frames - 1, _UNROLLED_FRAMES):
            loss = play.stretch_loss(first, min(first + _UNROLLED_FRAMES, frames - 1))
            if first + _UNROLLED_FRAMES >= frames - 1 and copies > 1:
                cost_db = episode_costs_db(played, batch.conditions, loop.trace)
                gradient = unrolled.tensor(rule_search.rule_gradient(steps, cost_db)).float()
                # A term of no size, whose gradient is the rule's.
                rule = self.network.get_parameter("rule")[case]
                loss = loss + (rule - rule.detach()) @ gradient
            yield loss

    def export(self, path: Path, recipe: dict[str, Any]) -> None:
        """Write the averaged weights and rules as a model file."""
        average, unrolled = self.optimiser.average.module, Unrolled(self.network, carried=3)
        loop = Loop(Episodes(np.zeros((1, 2, 8)), 0.1, Codebook(8)), Conditions(probes=1))
        next(play_frames(self._player(unrolled, np.empty(0), True), loop))
        rules = rule_search.as_settings(average.get_parameter("rule").detach().cpu().numpy())
        settings = self.network.sizes | {
            "layouts": self._layouts,
            "rules": rules,
            "site_set_b": self._site_set_b,
        }
        about = {"format": GRAPH_FORMAT_VERSION, "tracker": "belief", "settings": settings, "recipe": recipe}
        export_network(average, unrolled.inputs, INPUTS, OUTPUTS, _FREE_AXES, about, path)


def _one_set_b(dataset: Dataset) -> list[int]:
    """The beams that every batch probes, if all have one Set B and one codebook, not too large; else none."""
    codebooks = dataset.codebooks
    if len({book.fingerprint for book in codebooks}) != 1 or len(graph_of(codebooks[0]).nodes) > MOST_NODES:
        return []
    episodes, conditions, _ = dataset.batch(0)
    set_b = Loop(episodes, conditions).setup.set_b
    return [] if set_b is None else set_b.tolist()
