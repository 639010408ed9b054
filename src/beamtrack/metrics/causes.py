"""Why a frame lost power. Every loss has exactly one cause, so the causes add up to the whole loss."""

from enum import IntEnum

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.metrics.frames import OUTAGE_DB
from beamtrack.radio.conditions import Conditions
from beamtrack.support.jit import lean_kernel

# A uniform array's first side lobe is 13.3 dB down, so a separate peak that is stronger is another path.
OTHER_PATH_DB = 12.0
RIPPLE_DB = 1.0
HALF_POWER_DB = 3.0


class Cause(IntEnum):
    """The causes of loss. docs/conventions.md gives their rules."""

    NONE = 0
    NEAR_MISS = 1
    WRONG_PATH = 2
    SLOW_RETURN = 3
    SUDDEN_DROP = 4
    DEEP_FADE = 5


CAUSES = {f"{cause.name.lower()}_db": cause for cause in Cause if cause}
"""Each cause under the name of its part of `loss_db`."""


def loss_causes(
    episodes: Episodes, served: np.ndarray, loss_db: np.ndarray, conditions: Conditions
) -> np.ndarray:
    """[episode, frame] The `Cause` of loss_db[episode, frame], which is NaN where a frame is unscored."""
    delay = 0 if conditions.same_frame else 1 + conditions.late_frames
    every = conditions.probe_every
    latest_heard = np.maximum(np.arange(served.shape[1]) - delay, 0) // every * every
    beams, causes = episodes.codebook.beams, np.zeros(served.shape, np.int8)
    _fill_causes(
        episodes.power_db,
        episodes.best_beam,
        episodes.codebook.neighbours,
        episodes.codebook.neighbours.max() >= 0,
        served.astype(np.int64),
        np.ascontiguousarray(loss_db),
        latest_heard,
        np.empty(beams, np.int64),
        np.zeros(beams, bool),
        causes,
    )
    causes[(causes == Cause.SLOW_RETURN) & (episodes.best_db < episodes.noise_db(conditions)[:, None])] = (
        Cause.DEEP_FADE
    )
    return causes


@lean_kernel
def _fill_causes(
    power_db: np.ndarray,
    best_beam: np.ndarray,
    neighbours: np.ndarray,
    has_lobes: bool,
    served: np.ndarray,
    loss_db: np.ndarray,
    latest_heard: np.ndarray,
    queue: np.ndarray,
    seen: np.ndarray,
    causes: np.ndarray,
) -> None:
    """latest_heard[frame] is the last frame whose report can arrive before that frame's beam is named."""
    for episode in range(len(served)):
        own_db, best = power_db[episode], best_beam[episode]
        latest_drop, was_falling = 0, False
        for frame in range(1, served.shape[1]):
            before, now = best[frame - 1], best[frame]
            falling = min(before, now) >= 0 and own_db[frame, now] - own_db[frame, before] > OUTAGE_DB
            # A best beam that slides along its lobe, or leaps in every frame, is motion and can be predicted.
            if (
                falling
                and not was_falling
                and not _climbs(own_db[frame], neighbours, before, now, queue, seen)
            ):
                latest_drop = frame
            was_falling = falling

            loss, beam, calm = loss_db[episode, frame], served[episode, frame], max(latest_drop - 1, 0)
            if not loss > 0:
                continue
            if (
                loss > OUTAGE_DB
                and latest_drop > latest_heard[frame]
                and own_db[calm, best[calm]] - own_db[calm, beam] <= OUTAGE_DB
            ):
                cause = Cause.SUDDEN_DROP
            elif loss > OTHER_PATH_DB:
                cause = Cause.SLOW_RETURN
            elif (
                _climbs(own_db[frame], neighbours, beam, now, queue, seen)
                if has_lobes
                else loss <= HALF_POWER_DB
            ):
                cause = Cause.SLOW_RETURN if loss > OUTAGE_DB else Cause.NEAR_MISS
            else:
                cause = Cause.WRONG_PATH
            causes[episode, frame] = cause.value


@lean_kernel
def _climbs(
    power_db: np.ndarray, neighbours: np.ndarray, start: int, best: int, queue: np.ndarray, seen: np.ndarray
) -> bool:
    """Whether steps between neighbours lead from `start` to `best` over no beam much weaker than `start`.

    A beam that was not recorded is no obstacle. queue[beam] and seen[beam] are scratch space.
    """
    floor_db = max(power_db[best] - OTHER_PATH_DB, power_db[start]) - RIPPLE_DB
    queue[0], seen[start], count, slot = start, True, 1, 0
    while slot < count and not seen[best]:
        for beam in neighbours[queue[slot]]:
            if beam >= 0 and not seen[beam] and not power_db[beam] < floor_db:
                queue[count], seen[beam] = beam, True
                count += 1
        slot += 1
    reached = seen[best]
    for slot in range(count):
        seen[queue[slot]] = False
    return reached
