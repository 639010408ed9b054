"""Trains the belief network in the closed loop, on the probes that it chose itself."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool1d

from beamtrack.episodes import Episodes
from beamtrack.loop import Loop, play_frames
from beamtrack.metrics import NEAR_DB
from beamtrack.radio.feedback import NEPERS_PER_DB
from beamtrack.trackers.belief import INPUTS, OUTPUTS, Belief
from beamtrack.trackers.belief.features import BELIEF, GAIN
from beamtrack.trackers.belief.probing import NEAR_BEST, REGRET, Rule
from beamtrack.trackers.common.lobes import measure_lobes
from beamtrack.trackers.models import Network, open_network
from beamtrack.training.batches import Dataset, TrainingBatch, as_seen_by, label_power_db
from beamtrack.training.belief_network import BeliefNetwork
from beamtrack.training.closed_loop import ClosedLoopLearner, Unrolled
from beamtrack.training.model_file import export_network, load_weights
from beamtrack.training.optimiser import Optimiser, training_device

_UNROLLED_FRAMES = 16
_GAIN_SCALE_DB = 25.0
_RULE_SPREAD = np.array(Rule(0.7, 0, 0.5, 0.2, 0.2, 0.2, 0.7, 0.7, 0.5, 0.7, 0))
_FREE_AXES = {name: {2: "cell"} for name in ("pools", "grid", "outlook", "chances")} | {
    name: {1: "cell"} for name in ("cells", "map", "next_map", "slots")
}


class BeliefLearner(ClosedLoopLearner):
    """Scores the network against the next frame's power in every beam."""

    def __init__(
        self, tracker: Belief, dataset: Dataset, start: Path | None, sizes: dict[str, int], seed: int
    ) -> None:
        sizes = dict(open_network(start, "belief").settings if start else sizes)
        sizes.pop("rule", None)
        self.rule = Rule()
        sizes["adapted_beams"] = dataset.recorded_beams or sizes.get("adapted_beams", 0)
        self.network = BeliefNetwork(**sizes).to(training_device())
        if start:
            load_weights(self.network, start)
        super().__init__(dataset, Optimiser(self.network, 4e-4 if start and dataset.codebooks else 1.8e-3))
        self._tracker = tracker
        self._example: Sequence[np.ndarray] = ()

    def losses(self, batch: TrainingBatch) -> Iterator[Tensor]:
        episodes, conditions, as_recorded = as_seen_by(self._tracker, batch)
        unrolled = Unrolled(self.network, carried=3)
        # The rule is varied, so that the network suits whatever constants are fitted to it afterwards.
        random = np.random.default_rng(conditions.seed)
        rule = Rule(*np.array(self.rule) * np.exp(random.normal(size=len(self.rule)) * _RULE_SPREAD))
        stated = self.network.sizes | {"rule": rule._asdict()} | ({} if as_recorded else {"adapted_beams": 0})
        loop = Loop(episodes, conditions)
        frames = play_frames(self._tracker.with_network(Network(unrolled, "belief", stated, {})), loop)
        state, true_db = next(frames), label_power_db(episodes)
        self._example, width_beams = unrolled.inputs, _typical_width_beams(episodes)
        noise_db = np.nan_to_num(loop.setup.noise_db, nan=-1000.0).astype(np.float32)
        for first in range(1, true_db.shape[1], _UNROLLED_FRAMES):
            stride = state["link"]["stride"].astype(int)  # The tracker changes its state in place.
            stretch_db = _in_cells(true_db[:, first : first + _UNROLLED_FRAMES], stride)
            logits, _, width = unrolled.play(frames, stretch_db.shape[1])
            truth = stretch_db, noise_db, (width_beams / stride).astype(np.float32)
            yield belief_loss(logits, width[..., 0], *map(unrolled.tensor, truth))

    def export(self, path: Path, recipe: dict[str, Any]) -> None:
        """Write the averaged weights as a model file."""
        next(self.losses(self._dataset.batch(0)))  # For its example input.
        settings = self.network.sizes | {"rule": self.rule._asdict()}
        about = {"tracker": "belief", "settings": settings, "recipe": recipe}
        export_network(self.optimiser.average.module, self._example, INPUTS, OUTPUTS, _FREE_AXES, about, path)


def _in_cells(power_db: np.ndarray, stride: np.ndarray) -> np.ndarray:
    """power_db[episode, frame, cell] from that of the beams, of which every stride[episode]-th is a cell."""
    beams = power_db.shape[2]
    beam = (np.arange(beams) * stride[:, None] + stride[:, None] // 2)[:, None]
    return np.where(beam < beams, np.take_along_axis(power_db, beam % beams, axis=2), np.nan)


def _typical_width_beams(episodes: Episodes) -> np.ndarray:
    """[episode] The median width of the main lobe over a few frames."""
    frames = (np.linspace(0, 0.999, 9) * episodes.lengths[:, None]).astype(int)
    samples = np.take_along_axis(episodes.power_db, frames[..., None], axis=1).reshape(frames.size, -1)
    return np.median(measure_lobes(samples, np.zeros(frames.size, bool))[0].reshape(frames.shape), axis=1)


def belief_loss(
    logits: Tensor, width: Tensor, true_db: Tensor, noise_db: Tensor, true_width: Tensor
) -> Tensor:
    """Score logits[episode, frame, output, cell] and width[episode, frame] against the truth in cells."""
    belief, gain = logits[:, :, BELIEF], logits[:, :, GAIN]
    with torch.no_grad():
        known = ~true_db.isnan()
        true_db = true_db.nan_to_num(-300, neginf=-300)
        best_db = true_db.amax(dim=2, keepdim=True)
        scored = (best_db[..., 0] > -300).float()
        # Power far below the noise can be neither found nor used, so it counts as the rate does.
        useful_db = torch.logaddexp(true_db * NEPERS_PER_DB, (noise_db[:, None, None] - 3) * NEPERS_PER_DB)
        useful_db = (useful_db - useful_db.amax(dim=2, keepdim=True)).clamp(min=-14) / NEPERS_PER_DB
        relative_db = (true_db - best_db).clamp(min=-60)
        contrast_db = -(relative_db * known).sum(dim=2, keepdim=True) / known.sum(dim=2, keepdim=True).clamp(
            min=1
        )
        label = (relative_db * (14 / contrast_db.clamp(1, 14))).clamp(min=-40).softmax(dim=2)
        audible = torch.sigmoid((best_db[..., 0] - noise_db[:, None]) / 3)
        served = belief.argmax(dim=2, keepdim=True)
        served_db = useful_db.gather(2, served)
        gain_label = _lasting_gain(useful_db, served, true_width)
        regret_label = 1 - torch.exp(served_db / _GAIN_SCALE_DB)
        near_label = (relative_db.gather(2, served) >= -NEAR_DB).float()
    surprise = -(label * known * belief.log_softmax(dim=2)).sum(dim=2)
    # What serving the top of the belief costs, made differentiable.
    expected_db = -(
        (3 * belief).clamp(min=belief.detach().amax(2, keepdim=True) * 3 - 40).softmax(dim=2) * useful_db
    )
    gain_error = (binary_cross_entropy_with_logits(gain, gain_label, reduction="none") * known).sum(dim=2)
    at_served = logits[:, :, [REGRET, NEAR_BEST]].gather(3, served.unsqueeze(2).expand(-1, -1, 2, -1))[..., 0]
    served_error = binary_cross_entropy_with_logits(
        at_served, torch.cat([regret_label, near_label], 2), reduction="none"
    )
    width_error = (width / true_width[:, None].clamp(0.7, 19)).log().square()
    # Softly capped, or frames with hundreds of cells above the served one would drown the rest.
    gain_error = 4 * torch.log1p(gain_error / 3)
    per_frame = (
        audible * surprise + 0.25 * expected_db.sum(dim=2) + gain_error + 0.3 * served_error.sum(dim=2)
    )
    return ((per_frame + 0.3 * width_error) * scored).sum() / scored.numel()


def _lasting_gain(useful_db: Tensor, served: Tensor, width_cells: Tensor) -> Tensor:
    """[episode, frame, cell] from 0 to 1: how far a cell beats the served path, and keeps on doing so.

    A lucky fade is gone before anything can be done about it, so it is not worth a probe.
    """
    lasting_db, later_db = useful_db, useful_db
    for _ in range(2):
        later_db = max_pool1d(torch.cat([later_db[:, 1:], later_db[:, -1:]], dim=1), 7, stride=1, padding=3)
        lasting_db = torch.minimum(lasting_db, later_db)
    distance = (torch.arange(useful_db.shape[2], device=served.device) - served).abs()
    on_path = distance <= 1 + width_cells[:, None, None] / 2
    path_db = lasting_db.masked_fill(~on_path, -1e3).amax(dim=2, keepdim=True)
    return 1 - torch.exp(-(lasting_db - path_db - 1).clamp(min=0) / _GAIN_SCALE_DB)
