"""What the belief network is scored against: the truth of a batch, node by node."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from beamtrack.episodes import Episodes
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.trackers.belief.graph import Kind, graph_of, taps_of
from beamtrack.trackers.common.lobes import measure_lobes
from beamtrack.training.batches import label_power_db

UNKNOWN_DB = -300.0
LEAST_USEFUL_DB = -25.0
"""A cell or a pair that is further below the best counts as this."""
_LASTING_FRAMES, _LASTING_REACH, _LEAD_FRAMES = 2, 3, 14


class Labels(NamedTuple):
    """Unless it says otherwise, each is [episode, frame, node]. A node's power is that of its best pair.

    Attributes:
        known: 1 where the node can be served and was recorded, else 0.
        best_db: [episode, frame] The power of the best beam, or `UNKNOWN_DB`.
        relative_db: The power over that.
        useful_db: The same of signal plus noise, as power far below the noise can be neither found nor used.
        lasting_db: The least of that near the node, in this frame and the next two. A lucky fade is gone
            before anything can be done about it, so it is not worth a probe.
        sharpness: [episode, frame, 1] How many nats of belief a dB is worth; more over a high floor.
        audible: [episode, frame] From 0, where the best beam is far below the noise, to 1.
        prospect_db: [episode, frame, cell] Each cell's best signal plus noise, over the coming frames.
    """

    known: Tensor
    best_db: Tensor
    relative_db: Tensor
    useful_db: Tensor
    lasting_db: Tensor
    sharpness: Tensor
    audible: Tensor
    prospect_db: Tensor


def label_nodes(episodes: Episodes, noise_db: np.ndarray, stride: np.ndarray) -> Labels:
    """The labels of episodes whose nodes are every stride[episode]-th beam."""
    true_db = _node_power_db(episodes, stride)
    known, best_db = (true_db > UNKNOWN_DB).float(), true_db.amax(dim=2, keepdim=True)
    snr_db = best_db - torch.as_tensor(np.nan_to_num(noise_db, nan=-1000.0)).float()[:, None, None]
    relative_db = (true_db - best_db).clamp(min=-60)
    heard = (relative_db * NEPERS_PER_DB).exp() + (-(snr_db + 3).clamp(-100, 100) * NEPERS_PER_DB).exp()
    useful_db = (heard / heard.amax(dim=2, keepdim=True)).log() / NEPERS_PER_DB
    recorded = known.sum(dim=2, keepdim=True).clamp(min=1)
    sharpness = 14 / (-(relative_db * known).sum(dim=2, keepdim=True) / recorded).clamp(1, 14)

    of_cells = [useful_db[..., first:end].amax(dim=2) for first, end in cell_spans(episodes)]
    cell_db = torch.stack(of_cells, dim=2).clamp(min=LEAST_USEFUL_DB)
    coming_db = torch.cat([cell_db, cell_db[:, -1:].expand(-1, _LEAD_FRAMES - 1, -1)], dim=1)
    prospect_db, audible = coming_db.unfold(1, _LEAD_FRAMES, 1).mean(dim=3), (snr_db[..., 0] / 3).sigmoid()
    lasting_db = _lasting_db(episodes, useful_db)
    return Labels(known, best_db[..., 0], relative_db, useful_db, lasting_db, sharpness, audible, prospect_db)


def _node_power_db(episodes: Episodes, stride: np.ndarray) -> Tensor:
    beam_db = torch.as_tensor(label_power_db(episodes)).nan_to_num(UNKNOWN_DB, neginf=UNKNOWN_DB)
    beam_db = pad(beam_db, (0, 1), value=UNKNOWN_DB)
    beam_of = torch.as_tensor(graph_of(episodes.codebook).beam_of % beam_db.shape[2])
    true_db = beam_db.index_select(2, beam_of.flatten()).unflatten(2, beam_of.shape).amax(dim=3)
    for episode in np.flatnonzero(stride > 1):
        kept_db = true_db[episode, :, stride[episode] // 2 :: stride[episode]].clone()
        true_db[episode] = pad(kept_db, (0, len(beam_of) - kept_db.shape[1]), value=UNKNOWN_DB)
    return true_db


def _lasting_db(episodes: Episodes, useful_db: Tensor) -> Tensor:
    """A path may move to any tap of its node in each frame. Among unordered beams it must stay."""
    taps = torch.as_tensor(taps_of(episodes.codebook, _LASTING_REACH)[0].node)
    if episodes.codebook.unordered:
        taps = torch.arange(len(taps))[:, None]
    lasting_db = later_db = useful_db.movedim(2, 0).contiguous()
    for _ in range(_LASTING_FRAMES):
        ahead_db = torch.cat([later_db[..., 1:], later_db[..., -1:]], dim=2)
        ahead_db = pad(ahead_db, (0, 0, 0, 0, 0, 1), value=-60)
        later_db = ahead_db[taps[:, 0]]
        for tap in taps.T[1:]:
            torch.maximum(later_db, ahead_db[tap], out=later_db)
        lasting_db = torch.minimum(lasting_db, later_db)
    return lasting_db.movedim(0, 2)


def cell_spans(episodes: Episodes) -> list[tuple[int, int]]:
    """Where each cell's servable nodes begin and end."""
    nodes = graph_of(episodes.codebook).nodes
    servable = nodes[nodes["kind"] == Kind.SERVABLE]
    return sorted(set(zip(servable["first"].tolist(), servable["first_wide"].tolist(), strict=True)))


def typical_width_beams(episodes: Episodes) -> np.ndarray:
    """[episode] The median width of the main lobe along a line in order, over a few frames."""
    frames = (np.linspace(0, 0.999, 9) * episodes.lengths[:, None]).astype(int)
    samples = np.take_along_axis(episodes.power_db, frames[..., None], axis=1).reshape(frames.size, -1)
    samples = samples.take(episodes.codebook.layout.order, axis=1)
    return np.median(measure_lobes(samples, np.zeros(frames.size, bool))[0].reshape(frames.shape), axis=1)
