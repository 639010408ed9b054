"""The one number by which training compares two trackers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.loop import Trace, play
from beamtrack.metrics import FrameScores, score_frames
from beamtrack.protocol.accounting import probe_budget
from beamtrack.protocol.interface import Tracker
from beamtrack.radio.conditions import ASSUMED_SNR_DB, Conditions
from beamtrack.training.batches import TrainingBatch

NEGLIGIBLE_LOSS_DB = 0.1
"""Added before a logarithm, so that batches that are tracked almost perfectly do not rule a mean."""
_DB_PER_BIT = 10 * np.log10(2)


@dataclass(frozen=True)
class Score:
    """How a tracker did.

    `cost_db` picks the better model. It is the loss of signal plus noise, which is what the rate loses, with
    handovers and overspending on top. The plain loss would mostly reward luck where nothing can be heard.
    """

    loss_db: float
    probes_per_frame: float
    cost_db: float

    def __str__(self) -> str:
        shown_db = f"{self.loss_db:.3f}", f"{self.cost_db:.3f}"
        charged = f", which counts as {shown_db[1]} with noise, handovers and overspending" * (
            shown_db[0] != shown_db[1]
        )
        return f"loss_db {shown_db[0]} at {self.probes_per_frame:.2f} probes per frame{charged}"


def score(tracker: Tracker, batches: Sequence[TrainingBatch], pool: bool = True) -> Score:
    """Play the batches. Unless their frames are pooled, the loss is a geometric mean over them."""
    rows = np.array([_totals(tracker, batch) for batch in batches])
    if not len(rows := rows[rows[:, 0] > 0]):
        return Score(np.nan, np.nan, np.nan)
    scored, loss_db, cost_db, frames, probes, allowed = rows.T

    def mean_db(total_db: np.ndarray) -> float:
        if pool:
            return float(total_db.sum() / scored.sum())
        return float(_geometric_mean(total_db / scored + NEGLIGIBLE_LOSS_DB) - NEGLIGIBLE_LOSS_DB)

    # Spending twice the budget must more than halve the loss to be worth it.
    surcharge = _geometric_mean(np.maximum(probes / allowed, 1))
    return Score(mean_db(loss_db), float(probes.sum() / frames.sum()), mean_db(cost_db) * surcharge)


def _geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def _totals(tracker: Tracker, batch: TrainingBatch) -> tuple[float, ...]:
    """The scored frames, their loss and their cost in dB; the played frames, their probes and budget."""
    episodes, conditions, _ = batch
    frames = _scored(episodes, conditions, play(tracker, episodes, conditions))
    probing_frames = ((episodes.lengths - 1) // conditions.probe_every).sum()
    return (
        np.isfinite(frames.loss_db).sum(),
        np.nansum(frames.loss_db),
        _cost_db(frames, conditions).sum(),
        frames.played.sum(),
        frames.probes[frames.played].sum(),
        max(probe_budget(conditions, episodes.codebook) * probing_frames, 1),
    )


def episode_costs_db(episodes: Episodes, conditions: Conditions, trace: Trace) -> np.ndarray:
    """[episode] Each one's cost, over the mean number of scored frames."""
    frames = _scored(episodes, conditions, trace)
    return _cost_db(frames, conditions).sum(axis=1) / max(np.isfinite(frames.loss_db).sum(axis=1).mean(), 1)


def _scored(episodes: Episodes, conditions: Conditions, trace: Trace) -> FrameScores:
    return score_frames(episodes, trace.served, trace.probes, trace.acquired, trace.noise_db, conditions)


def _cost_db(frames: FrameScores, conditions: Conditions) -> np.ndarray:
    """[episode, frame] The loss of signal plus noise, and that which equals a handover's air time."""
    audible_loss_db = np.fmin(frames.loss_db, (frames.best_rate - frames.rate) * _DB_PER_BIT)
    # A frame without data costs as much rate as losing the whole SNR would.
    snr_db = np.nan_to_num(frames.best_rate * _DB_PER_BIT, nan=ASSUMED_SNR_DB)
    silent_frames = conditions.handover_ms / 1000 / frames.period_s
    return np.nan_to_num(audible_loss_db) + silent_frames * snr_db * frames.handover
