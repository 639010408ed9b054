"""What a probe reads, and what of it a report carries back."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from beamtrack.radio.limits import POWER_LIMIT_DB
from beamtrack.radio.noise import NEPERS_PER_DB as NEPERS_PER_DB
from beamtrack.radio.noise import add_noise
from beamtrack.radio.streams import fold, uniform_at
from beamtrack.support.jit import kernel, lean_kernel

_RSRP_STEP_DB, _RSRP_STEPS = 2.0, 15


class Status(IntEnum):
    """What a report says of one beam.

    Attributes:
        UNPROBED: It was not probed, or no report came.
        HEARD: Its power was reported.
        WEAKER: It was probed, and is no stronger than any heard beam.
        LOST: It was probed, but nothing is known.
    """

    UNPROBED = 0
    HEARD = 1
    WEAKER = 2
    LOST = 3


@dataclass(frozen=True, slots=True)
class Feedback:
    """The report that reached the base station during one frame, for each episode.

    Attributes:
        frame: [episode] The frame in which the beams were probed. If no report came, the present frame.
        power_db: [episode, beam] Measured power as float32; NaN unless the beam was heard.
        status: [episode, beam] A `Status` as uint8. All `UNPROBED` if no report came.
        strongest: [episode] The strongest heard beam, or -1 if none was heard.
    """

    frame: np.ndarray
    power_db: np.ndarray
    status: np.ndarray
    strongest: np.ndarray

    @classmethod
    def silent(cls, frame: np.ndarray, beams: int) -> "Feedback":
        """Feedback in which no report came during frame[episode]."""
        shape = (len(frame), beams)
        power_db = np.empty(shape, np.float32)
        power_db.fill(np.nan)
        return cls(frame, power_db, np.zeros(shape, np.uint8), np.full(len(frame), -1))

    def select(self, episodes: np.ndarray) -> "Feedback":
        """The reports of the chosen episodes."""
        return Feedback(
            self.frame[episodes], self.power_db[episodes], self.status[episodes], self.strongest[episodes]
        )

    @property
    def heard(self) -> np.ndarray:
        """[episode, beam] Whether `power_db` holds a measurement."""
        return self.status == Status.HEARD.value

    @property
    def strongest_db(self) -> np.ndarray:
        """[episode] The power of the strongest heard beam; NaN if none was heard."""
        return self.power_db[np.arange(len(self.strongest)), self.strongest]


def measure(
    true_db: np.ndarray,
    lengths: np.ndarray,
    frame: int,
    probed: np.ndarray,
    noise_db: np.ndarray,
    noise_keys: np.ndarray,
    lost: np.ndarray,
    rsrp_beams: int,
) -> Feedback:
    """Probe the beams probed[episode, beam] of true_db[episode, frame, beam] and make the report.

    An ended episode repeats the last of its lengths[episode] frames, so that no tracker meets padding.
    noise_db[episode] is NaN for no noise; lost[episode] drops a report; `rsrp_beams` above 0 makes it an
    L1-RSRP report of that many beams.
    """
    report = Feedback.silent(np.full(len(probed), frame), probed.shape[1])
    readings = _read(true_db, lengths, frame, probed.ravel().nonzero()[0], noise_db, noise_keys)
    _fill_report(*readings, lost, report.power_db, report.status, report.strongest)
    if rsrp_beams:
        _keep_strongest(report.power_db, report.status, rsrp_beams)
    return report


@kernel
def _read(
    true_db: np.ndarray,
    lengths: np.ndarray,
    frame: int,
    places: np.ndarray,
    noise_db: np.ndarray,
    noise_keys: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """episode[reading], beam[reading] and read_db[reading] at the rising places in a flat [episode, beam].

    Each step has a short loop of its own, so that cache misses overlap and the draws vectorise.
    """
    count, episode, width = len(places), 0, true_db.shape[2]
    episodes, beams, keys = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint64)
    read_db, floor_db, size, phase = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for at, place in enumerate(places):
        while place >= (episode + 1) * width:
            episode += 1
        episodes[at], beams[at] = episode, place - episode * width
        keys[at], floor_db[at] = noise_keys[episode], noise_db[episode]
    for at, own in enumerate(episodes):
        read_db[at] = true_db[own, np.uint64(min(frame, lengths[own] - 1)), beams[at]]
    for at in range(len(keys)):
        key = fold(keys[at], frame)
        size[at], phase[at] = uniform_at(key, 2 * beams[at]), uniform_at(key, 2 * beams[at] + 1)
    add_noise(read_db, floor_db, size, phase)
    return episodes, beams, read_db


@lean_kernel
def _fill_report(
    episodes: np.ndarray,
    beams: np.ndarray,
    read_db: np.ndarray,
    lost: np.ndarray,
    power_db: np.ndarray,
    status: np.ndarray,
    strongest: np.ndarray,
) -> None:
    best_db, latest = np.float32(-np.inf), -1
    for at in range(len(episodes)):
        episode, beam = episodes[at], beams[at]
        if lost[episode] or math.isnan(read_db[at]):
            status[episode, beam] = Status.LOST
            continue
        heard_db = np.float32(min(max(read_db[at], -POWER_LIMIT_DB), POWER_LIMIT_DB))
        power_db[episode, beam], status[episode, beam] = heard_db, Status.HEARD
        if episode != latest or heard_db > best_db:
            strongest[episode], best_db, latest = beam, heard_db, episode


@kernel
def _keep_strongest(power_db: np.ndarray, status: np.ndarray, kept: int) -> None:
    """Cut reports down to L1-RSRP ones: 1 dB steps for the best, 2 dB steps to -30 dB for the rest."""
    episodes, beams = status.shape
    for episode in range(episodes):
        read_db = power_db[episode].copy()
        for beam in range(beams):
            if status[episode, beam] == Status.HEARD:
                status[episode, beam], power_db[episode, beam] = Status.WEAKER, np.nan
        best_db = 0.0
        for rank in range(kept):
            top = -1
            for beam in range(beams):
                if status[episode, beam] == Status.WEAKER and (top < 0 or read_db[beam] > read_db[top]):
                    top = beam
            if top < 0:
                break
            if rank == 0:
                best_db = read_db[top]
            steps = min(math.floor((best_db - read_db[top]) / _RSRP_STEP_DB), _RSRP_STEPS)
            power_db[episode, top] = math.floor(best_db) - _RSRP_STEP_DB * steps
            status[episode, top] = Status.HEARD
