"""Scoring a log that lacks some powers. It depends on the log alone, so all trackers meet the same terms."""

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.radio.noise import NEPERS_PER_DB

MIN_RECORDED_SHARE = 2 / 3


def sparse_frames(episodes: Episodes) -> np.ndarray:
    """[episode, frame] Whether a frame was recorded, but with too few beams to tell the best and the rest."""
    recorded = episodes.recorded_beams
    return (recorded > 0) & (recorded < MIN_RECORDED_SHARE * episodes.codebook.servable_beams)


def scorable_frames(episodes: Episodes) -> np.ndarray:
    """[episode, frame] Whether the log supports a score, whichever beam is served."""
    return episodes.has_signal & ~sparse_frames(episodes)


def served_power_db(
    episodes: Episodes, frames: np.ndarray, beam: np.ndarray, scored: np.ndarray
) -> np.ndarray:
    """[episode, frame] The power of beam[episode, frame] in the numbered frames[frame], where scored."""
    power_db = episodes.power_db[np.arange(len(episodes))[:, None], frames, beam].astype(float)
    episode, place = missing = np.nonzero(scored & np.isnan(power_db))
    if episode.size:
        power_db[missing] = _estimate_db(episodes, episode, frames[place], beam[missing])
    return np.where(scored, power_db, np.nan)


def _estimate_db(episodes: Episodes, episode: np.ndarray, frame: np.ndarray, beam: np.ndarray) -> np.ndarray:
    """[dropout] A missing power, from the beam's neighbours or from the frames on both sides.

    Each of the two means falls short at a peak, where trackers serve, so the higher one counts. A beam with
    nothing recorded round it was most likely too weak to log, and counts as the frame's weakest.
    """
    power_db, book = episodes.power_db, episodes.codebook
    best_db, rows = episodes.best_db[episode, frame], episode[:, None]
    beside = book.neighbours[beam]
    beside_db = np.where(beside >= 0, power_db[rows, frame[:, None], beside], np.nan) - best_db[:, None]
    near = np.clip(frame[:, None] + [-1, 1], 0, power_db.shape[1] - 1)
    near_best_db = np.where(episodes.has_signal[rows, near], episodes.best_db[rows, near], np.nan)
    near_db = power_db[rows, near, beam[:, None]] - near_best_db
    weakest_db = np.nanmin(power_db[episode, frame][:, book.servable], axis=1)
    return np.fmax(best_db + np.fmax(_mean_power_db(beside_db), _mean_power_db(near_db)), weakest_db)


def _mean_power_db(power_db: np.ndarray) -> np.ndarray:
    """[row] The mean of the known power_db[row, sample], taken in linear units; NaN if none is known."""
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(np.exp(NEPERS_PER_DB * power_db), axis=1) / (~np.isnan(power_db)).sum(axis=1)
        return np.log(mean) / NEPERS_PER_DB
