"""What measured radios have and the simulator's do not: beams that fail, and a receiver that saturates."""

import numpy as np

from beamtrack.radio.noise import NEPERS_PER_DB

_FAILED_SHARE, _FAILED_END_SHARE = 0.005, 0.3


def spoil(power_db: np.ndarray, random: np.random.Generator) -> None:
    """Change each episode of power_db[episode, frame, beam], whose beams lie along a line, in its own way."""
    chance = np.full(power_db.shape[2], _FAILED_SHARE)
    chance[[0, -1]] = _FAILED_END_SHARE  # Vendors put quasi-omnidirectional and spare beams there.
    for own_db in power_db:
        for beam in np.flatnonzero(random.random(len(chance)) < chance):
            stray_db = own_db[:, random.integers(len(chance))]
            weak_db = np.median(own_db, axis=1) - random.uniform(0, 1)
            own_db[:, beam] = weak_db + random.random() ** 2 * np.minimum(stray_db - weak_db, 6)
        if random.random() < 0.4:
            limit_db = np.median(own_db.max(axis=1)) + random.uniform(-1, 10)
            own_db[:] = -np.logaddexp(-NEPERS_PER_DB * own_db, -NEPERS_PER_DB * limit_db) / NEPERS_PER_DB
