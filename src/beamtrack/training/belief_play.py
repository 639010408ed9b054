"""Plays one batch with the belief network in training, and gives the loss of each stretch of frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from beamtrack.episodes import Episodes
from beamtrack.loop import Loop, play_frames
from beamtrack.protocol.interface import State
from beamtrack.support.jit import kernel
from beamtrack.trackers.belief import Belief, outputs
from beamtrack.trackers.belief.graph import Kind, graph_of, taps_of
from beamtrack.trackers.belief.pairs import PAIR_FEATURES, describe_pairs
from beamtrack.training import belief_loss as losses
from beamtrack.training.belief_labels import UNKNOWN_DB, Labels, cell_spans, label_nodes, typical_width_beams
from beamtrack.training.closed_loop import Unrolled

_SAMPLED_NODES, _SAMPLING_DB = 6, 4.0  # Pairs are learned at a few nodes, drawn the likelier the stronger.


class BeliefPlay:
    """One batch under way. Except under Set B, its second half repeats the first and shares its labels."""

    def __init__(
        self, tracker: Belief, loop: Loop, unrolled: Unrolled, episodes: Episodes, random: np.random.Generator
    ) -> None:
        self._tracker, self._loop, self._unrolled, self._episodes = tracker, loop, unrolled, episodes
        self._random, self._graph, self._spans = random, graph_of(episodes.codebook), cell_spans(episodes)
        self._frames = play_frames(tracker, loop)
        self._state: State = {}
        self._stride, self._labels = np.empty(0), list[Labels]()
        self._width_beams = (
            typical_width_beams(episodes) if episodes.codebook.layout.names == {"line"} else None
        )

    def _label(self) -> None:
        """Label the batch, unless the tracker's nodes are still those of the labels."""
        if not np.array_equal(stride := self._state["link"]["stride"], self._stride):
            self._stride, half = stride.copy(), len(stride) // 2
            alike = self._loop.setup.set_b is None and np.array_equal(stride[:half], stride[half:])
            own = slice(half if alike else None)
            labels = label_nodes(
                self._episodes.select(own, slice(None)), self._loop.setup.noise_db[own], stride[own]
            )
            self._labels = [Labels(*(self._unrolled.tensor(own.numpy()) for own in labels))] * (1 + alike)

    def _truth(self, first: int, end: int) -> Labels:
        return Labels(
            *(torch.cat([own[:, first:end] for own in each]) for each in zip(*self._labels, strict=True))
        )

    def _served(self, beam: Sequence[np.ndarray], first: int) -> losses.Served:
        """From the beams[episode] of the frames from `first` on."""
        beams = np.stack(beam, axis=1)[..., None]
        power_db = np.take_along_axis(self._episodes.power_db[:, first : first + len(beam)], beams, axis=2)
        node = self._graph.pair_of[0, beams] // self._stride[:, None, None]
        return losses.Served(self._unrolled.tensor(node), self._unrolled.tensor(power_db))

    def stretch_loss(self, first: int, end: int) -> Tensor:
        """Hear the reports of these frames, and score what the network made of each."""
        loop, tensor, graph = self._loop, self._unrolled.tensor, self._graph
        if not first:
            self._state = next(self._frames)
        self._label()
        truth, has_pairs = self._truth(first + 1, end + 1), graph.beam_of.shape[1] > 1
        sampled = self._sample_nodes(truth) if has_pairs else None
        planned, chosen, pair_features = [], [], []
        for frame in range(first, end):
            state = self._state = next(self._frames) if frame else self._state
            planned.append(self._tracker.serve(loop.setup, state, loop.upcoming)[0])
            chosen.append(loop.frame.served)
            if sampled is not None:
                taps = taps_of(loop.setup.codebook, self._tracker.network.settings["reach"])[0].node
                pair_features.append(
                    _pair_features(taps, state["pairs"], state["link"], sampled[:, frame - first])
                )
        all_logits, _, width, pairing = self._unrolled.play(self._frames, end - first)

        link, served = self._state["link"], self._served(planned, first + 1)
        width_u = link["width_beams"] if self._width_beams is None else self._width_beams
        true_width = tensor(np.column_stack([width_u / self._stride, link["width_v"]])).float()
        logits = all_logits.unbind(dim=2)
        belief, near_best = logits[outputs.BELIEF], logits[outputs.NEAR_BEST]
        loss = losses.belief_loss(belief, truth)
        if len(self._spans) > 1:
            cell = tensor(graph.nodes["first"].copy())
            loss = (loss + losses.belief_loss(belief, truth, cell == cell[served.node])) / 2
            loss = loss + losses.handover_loss(logits, truth, served, self._spans)
        if loop.setup.set_b is None:
            loss = loss + losses.probing_loss(logits, truth, served, graph, true_width)
        loss = loss + 0.3 * (width[..., 0] / true_width[:, :1].clamp(0.7, 19)).log().square()
        if sampled is not None:
            beams = graph.beam_of[sampled]
            pair_db = np.take_along_axis(self._episodes.power_db[:, first + 1 : end + 1, None], beams, axis=3)
            pair_db = np.where(
                beams >= 0, np.nan_to_num(pair_db, nan=UNKNOWN_DB, neginf=UNKNOWN_DB), UNKNOWN_DB
            )
            known = (sampled, graph.nodes["first_ue"].astype(int), np.stack(pair_features, axis=1), pair_db)
            loss = loss + truth.audible * losses.pairing_loss(pairing, served, *map(tensor, known))
        if not loop.setup.same_frame:
            loss = loss + 0.3 * losses.confidence_loss(near_best, truth, served)
        total = (loss * (truth.best_db > UNKNOWN_DB)).mean()
        if loop.setup.same_frame:
            truth = self._truth(first, end)
            loss = 2 * losses.belief_loss(belief + logits[outputs.PRESENT], truth)
            loss = loss + 0.3 * losses.confidence_loss(near_best, truth, self._served(chosen, first))
            total = total + (loss * (truth.best_db > UNKNOWN_DB)).mean()
        if end + 1 == self._episodes.power_db.shape[1]:
            with torch.no_grad():
                next(self._frames)  # The last frame teaches the network nothing, but counts towards the cost.
        return total

    def _sample_nodes(self, truth: Labels) -> np.ndarray:
        """[episode, frame, sample] Servable nodes."""
        servable = self._graph.nodes["kind"] == Kind.SERVABLE
        upper_ends = (np.exp(truth.relative_db.cpu().numpy() / _SAMPLING_DB) * servable).cumsum(axis=2)
        draws = (
            self._random.random((*upper_ends.shape[:2], _SAMPLED_NODES)) * upper_ends[..., -1:] * (1 - 1e-6)
        )
        return (upper_ends[:, :, None] <= draws[..., None]).sum(axis=3)


@kernel
def _pair_features(taps: np.ndarray, pairs: np.ndarray, links: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """[episode, sample, feature, ue_beam] of nodes[episode, sample]."""
    features = np.zeros((len(nodes), nodes.shape[1], PAIR_FEATURES, pairs.shape[2]), np.float32)
    for episode in range(len(nodes)):
        for sample, node in enumerate(nodes[episode]):
            describe_pairs(taps, pairs[episode], node, links[episode], features[episode, sample])
    return features
