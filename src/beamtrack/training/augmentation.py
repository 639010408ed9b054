"""More drives from few: a recording cut, reversed, mirrored and played at other speeds."""

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.radio.codebook import Codebook
from beamtrack.trackers.common.lobes import measure_lobes

BATCH_FRAMES = 129
_MIRRORED_SHARE = 0.3
_SMOOTH_WIDTH_BEAMS = 4


def vary(episodes: Episodes, chosen: np.ndarray, random: np.random.Generator) -> Episodes:
    """A stretch of each chosen[episode], forwards or backwards, at another pace. No frames are blended."""
    count, lengths = len(chosen), episodes.lengths[chosen]
    # Skipping or repeating a frame now and then would look like a jolt to narrow beams.
    smooth = _has_wide_lobes(episodes, chosen)
    pace = 0.45 * 3.6 ** random.random(count) if smooth else random.choice([1, 1, 1, 2], count)
    pace = np.minimum(pace, np.maximum((lengths - 1) / 8, 1))
    latest_start = np.maximum(lengths - BATCH_FRAMES * pace, lengths / 4)
    starts_late = (random.random(count) < 0.5) | (lengths > 2 * BATCH_FRAMES)
    start = latest_start * random.random(count) * starts_late
    # The batch ends once half of its episodes have, as the padding would cost as much as real frames.
    frames = int(np.clip(np.median((lengths - start) / pace) * 1.15, 2, BATCH_FRAMES))
    steps = _uneven_steps(count, frames, lengths / pace, random) if smooth else np.arange(frames)
    index = (start[:, None] + pace[:, None] * steps).astype(int)
    inside = index < lengths[:, None]
    index = np.where(random.random((count, 1)) < 0.5, index, lengths[:, None] - 1 - index)
    taken = chosen[:, None], index * inside
    power_db = episodes.power_db[taken]
    power_db += random.uniform(0, 0.1, (count, 1, 1)) * random.standard_normal(power_db.shape, np.float32)
    power_db[~inside] = np.nan
    return episodes.with_powers(power_db, **{name: known[taken] for name, known in episodes.truth.items()})


def sometimes_mirrored(episodes: Episodes, random: np.random.Generator) -> Episodes | None:
    """Now and then, the episodes with left and right swapped, if the codebook allows it."""
    if random.random() >= _MIRRORED_SHARE or (image := _mirror_images(episodes.codebook)) is None:
        return None
    return episodes.with_powers(episodes.power_db[..., image])


def _mirror_images(codebook: Codebook) -> np.ndarray | None:
    """[beam] The beam of the same cell with left and right swapped at both ends; None unless each has one."""
    layout = codebook.layout
    if codebook.unordered:
        return None
    across, *rows = layout.coordinates.T
    kept = np.array([*np.round(rows, 6), codebook.servable, layout.cell])
    from_left, from_right = (np.lexsort((side * across, side * layout.ue_beam, *kept)) for side in (1, -1))
    image = from_right[from_left.argsort()]
    # A plain line need not be even: its beams' order is what matters.
    symmetric = layout.names == {"line"} or np.ptp(across + across[image]) <= 1e-6
    return image if symmetric and not np.ptp(layout.ue_beam + layout.ue_beam[image]) else None


def _has_wide_lobes(episodes: Episodes, chosen: np.ndarray) -> bool:
    layout = episodes.codebook.layout
    if layout.names != {"line"}:
        return False
    middle_db = episodes.power_db[chosen, episodes.lengths[chosen] // 2].take(layout.order, axis=1)
    return np.median(measure_lobes(middle_db, np.zeros(len(chosen), bool))[0]) >= _SMOOTH_WIDTH_BEAMS


def _uneven_steps(count: int, frames: int, span: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rising steps[episode, frame], about 1 apart, that slow down, speed up and sometimes leap.

    Without leaps, as a stalled logger leaves them, a network forgets how to get off a side lobe.
    """
    frame, draws = np.arange(frames), random.random((6, count, 1))
    phase = 2 * np.pi * (draws[0] + frame / (25 + 75 * draws[1]))
    steps = np.cumsum((1 + 0.9 * draws[2] ** 2 * np.sin(phase)) * (frame > 0), axis=1)
    leap = (draws[3] < 0.35) * 0.35 * draws[4] * np.minimum(span, BATCH_FRAMES)[:, None]
    return steps + leap * (frame > 1 + 0.6 * frames * draws[5])
