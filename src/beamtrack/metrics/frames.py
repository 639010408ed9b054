"""How each frame went, against the truth."""

from dataclasses import dataclass

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.metrics.dropouts import scorable_frames, served_power_db
from beamtrack.protocol.accounting import probe_budget
from beamtrack.radio.arrays import angle_deg
from beamtrack.radio.conditions import Conditions
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.radio.timing import overhead_s, spend_air_time

MAX_LOSS_DB = 60.0
NEAR_DB = 1.0
OUTAGE_DB = 6.0


@dataclass(frozen=True)
class FrameScores:
    """How each frame went. All are [episode, frame]; floats are NaN where unscored or unknown.

    Attributes:
        played: Whether the frame lies after frame 0 and before the episode's end.
        rate: log2(1 + SNR) of the served beam; `best_rate` that of the best one.
        net_rate: `rate` after overhead.
        switched, handover: Whether the served beam, and its cell, differ from the last frame's.
        cell: The served beam's cell, counted from 0.
        best_rank: How many beams the tracker put before the best one; -1 where it gave no scores.
        over_budget: Whether the probes since frame 0 exceed the budget of those frames.
        period_s, servable_beams: The source's, so that frames of several sources can be pooled.
    """

    played: np.ndarray
    probes: np.ndarray
    acquired: np.ndarray
    loss_db: np.ndarray
    rate: np.ndarray
    best_rate: np.ndarray
    net_rate: np.ndarray
    angle_error_deg: np.ndarray
    switched: np.ndarray
    handover: np.ndarray
    cell: np.ndarray
    best_rank: np.ndarray
    over_budget: np.ndarray
    period_s: np.ndarray
    servable_beams: np.ndarray


def spectral_efficiency(snr_db: np.ndarray) -> np.ndarray:
    """log2(1 + SNR) in bit/s/Hz."""
    return np.log1p(np.exp(NEPERS_PER_DB * snr_db)) / np.log(2)


class FrameScorer:
    """Scores a batch's frames in order. All at once or one at a time, the numbers are the same."""

    def __init__(self, episodes: Episodes, noise_db: np.ndarray, conditions: Conditions) -> None:
        self._episodes, self._noise_db, self._conditions = episodes, noise_db[:, None], conditions
        self._scorable = scorable_frames(episodes)
        self._budget = probe_budget(conditions, episodes.codebook)
        self._owed_s = np.zeros(len(episodes))
        self._spent = np.zeros((len(episodes), 1), np.int64)
        self._next_frame = 0

    def score_until(
        self,
        stop: int,
        served: np.ndarray,
        probes: np.ndarray,
        acquired: np.ndarray,
        best_rank: np.ndarray | None = None,
    ) -> FrameScores:
        """Score the frames before `stop` that are not scored yet, from the whole fields of a `Trace`."""
        episodes, layout = self._episodes, self._episodes.codebook.layout
        frames, new = np.arange(self._next_frame, stop), np.s_[:, self._next_frame : stop]
        self._next_frame = stop
        beam, previous_beam = served[new], served[:, np.maximum(frames - 1, 0)]
        played = (frames > 0) & (frames < episodes.lengths[:, None])
        scored = played & self._scorable[new]
        best_db = np.where(scored, episodes.best_db[new], np.nan).astype(float)
        served_db = served_power_db(episodes, frames, beam, scored)
        rate = spectral_efficiency(served_db - self._noise_db)
        handover = played & (layout.cell[beam] != layout.cell[previous_beam])
        cost_s = played * overhead_s(self._conditions, probes[new], handover)
        spent = self._spent + (played * probes[new]).cumsum(axis=1)
        self._spent = spent[:, -1:]
        return FrameScores(
            played=played,
            probes=probes[new],
            acquired=acquired[new],
            loss_db=np.minimum(best_db - served_db, MAX_LOSS_DB),
            rate=rate,
            best_rate=spectral_efficiency(best_db - self._noise_db),
            net_rate=rate * spend_air_time(cost_s, episodes.frame_period_s, self._owed_s),
            angle_error_deg=np.where(scored, _angle_error_deg(episodes, frames, beam), np.nan),
            switched=played & (beam != previous_beam),
            handover=handover,
            cell=layout.cell[beam],
            best_rank=np.broadcast_to(-1, beam.shape) if best_rank is None else best_rank[new],
            over_budget=played & (spent > self._budget * (frames // self._conditions.probe_every)),
            period_s=np.broadcast_to(episodes.frame_period_s, beam.shape),
            servable_beams=np.broadcast_to(episodes.codebook.servable_beams, beam.shape),
        )


def score_frames(
    episodes: Episodes,
    served: np.ndarray,
    probes: np.ndarray,
    acquired: np.ndarray,
    noise_db: np.ndarray,
    conditions: Conditions,
    best_rank: np.ndarray | None = None,
) -> FrameScores:
    """Score the fields of a `Trace` against the truth."""
    scorer = FrameScorer(episodes, noise_db, conditions)
    return scorer.score_until(served.shape[1], served, probes, acquired, best_rank)


def _angle_error_deg(episodes: Episodes, frames: np.ndarray, beam: np.ndarray) -> np.ndarray | float:
    """[episode, frame] From the user to the served beam: signed along a line, on the sphere for a plane."""
    book = episodes.codebook
    directions = (book.beam_u, episodes.true_u), (book.beam_v, episodes.true_v)
    used = [directions[axis] for axis in book.layout.axes]
    pointing = [own for own, _ in used if own is not None]
    truth = [own[:, frames] for _, own in used if own is not None]
    if min(len(pointing), len(truth)) < len(used):
        return np.nan
    if len(used) == 1:
        error_deg = angle_deg(pointing[0])[beam] - angle_deg(truth[0])
    else:
        pairs = zip(_unit_vectors(*pointing), _unit_vectors(*truth), strict=True)
        chord = np.sqrt(sum((of_beams.take(beam) - of_user) ** 2 for of_beams, of_user in pairs))
        error_deg = 2 * angle_deg(chord / 2)
    # The truth is seen from the first cell's array, which no other cell or turned panel shares.
    applies = book.layout.cell == 0
    if book.panel_deg is not None:
        applies &= book.panel_deg % 360 == 0
    return np.where(applies[beam], error_deg, np.nan)


def _unit_vectors(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and z of directions before the array. A grid's corner, past u² + v² = 1, lies in its plane."""
    aside = u**2 + v**2
    length = np.sqrt(np.maximum(aside, 1))
    return np.sqrt(np.maximum(1 - aside, 0)), u / length, v / length
