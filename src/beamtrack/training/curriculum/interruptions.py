"""What recordings have and the simulator does not: uneven or missing frames, and ones with only a floor."""

import numpy as np

from beamtrack.radio.noise import NEPERS_PER_DB

FINE_STEPS = 4
"""How many moments are simulated for each frame that is logged at an uneven time."""
_GAP_FRAMES = (3, 30)


def logged_unevenly(power_db: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """[episode, frame, beam] from power_db[episode, moment, beam], by a logger that jitters and may stall.

    Nothing marks a stall, so the user seems to leap. NaN pads the episodes that it makes shorter.
    """
    episodes, moments = power_db.shape[:2]
    frame = np.arange((moments - 1) // FINE_STEPS + 1)
    jitter = 0.35 * random.random((episodes, 1)) * random.standard_normal((episodes, len(frame)))
    stalls = random.random(jitter.shape) < 0.25 / len(frame)
    lost_frames = np.cumsum(
        stalls * random.uniform(0.03, 0.3, jitter.shape) * len(frame) * (frame > 0), axis=1
    )
    moment = np.maximum.accumulate(np.rint(FINE_STEPS * (frame + jitter + lost_frames)).clip(0), axis=1)
    logged_db = np.take_along_axis(power_db, moment.clip(max=moments - 1).astype(int)[..., None], axis=1)
    logged_db[frame + lost_frames > frame[-1]] = np.nan
    return logged_db


def interrupt(power_db: np.ndarray, level_db: np.ndarray, random: np.random.Generator) -> None:
    """Now and then, spoil frames of power_db[episode, frame, beam], whose best is about level_db[episode]."""
    blocked_start, blocked_later, gaps = random.random(3) < (0.12, 0.04, 0.07)
    for own_db, own_level_db in zip(power_db, level_db, strict=True):
        if blocked_start and random.random() < 0.6:
            _block(own_db[: random.choice([1, 1, 1, 2, 3, 5])], own_level_db, random)
        if blocked_later and random.random() < 0.6:
            _block(own_db[random.integers(len(own_db)) :][: random.integers(1, 16)], own_level_db, random)
        if gaps:
            _leave_gaps(own_db, random)


def _block(power_db: np.ndarray, level_db: float, random: np.random.Generator) -> None:
    """Sink power_db[frame, beam] into a floor, which is flat or noisy."""
    floor_db = level_db - random.uniform(15, 45)
    floor_db += random.choice([0, 0.3, 1, 4]) * random.standard_normal(power_db.shape)
    sunk_db = power_db - random.uniform(30, 100)
    with np.errstate(invalid="ignore"):  # Padding stays NaN.
        power_db[:] = np.logaddexp(NEPERS_PER_DB * sunk_db, NEPERS_PER_DB * floor_db) / NEPERS_PER_DB


def _leave_gaps(power_db: np.ndarray, random: np.random.Generator) -> None:
    """Make runs of power_db[frame, beam] unrecorded. The first and the last frame stay."""
    longest, usual_run = min(_GAP_FRAMES[1], len(power_db) // 3), random.uniform(10, 50)
    start = 1 + int(usual_run * random.random())
    while (stop := start + int(random.integers(_GAP_FRAMES[0], longest + 1))) < len(power_db):
        power_db[start:stop] = np.nan
        start = stop + int(usual_run * random.uniform(0.5, 1.5))
