"""Telling from the powers whether consecutive sweeps are of one link, and along which axis time runs."""

import numpy as np

_SAMPLED_VALUES = 2**18
_JUMP_RATIO = 1.5
_FEWEST_FRAMES = 16
_SAMPLED_ROWS, _SAMPLED_FRAMES = 64, 128
_LARGE_STEP_DB, _PEAK_RATIO = 1.5, 0.8
# The correlation that steps need to count as shared. Few steps need more: this many standard errors.
_SHARED_STEPS, _SIGMAS = (0.2, 0.9), 3


def rows_differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[row] Whether first[row, beam] and second[row, beam] differ in any power. NaN equals NaN."""
    return ((first != second) & ~(np.isnan(first) & np.isnan(second))).any(axis=1)


def jumps_with(power_db: np.ndarray, label: np.ndarray) -> bool:
    """Whether power_db[sweep, beam] changes far more where label[sweep] does than within a label."""
    changes = 1 + np.flatnonzero(label[1:] != label[:-1])
    by_label = label.argsort(kind="stable")
    same = np.flatnonzero(np.diff(label[by_label]) == 0)
    across = _typical_change_db(power_db, changes - 1, changes)
    return across > _JUMP_RATIO * _typical_change_db(power_db, by_label[same], by_label[same + 1])


def frames_come_first(start_db: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether time runs along the first of the three axes of an array, as in [frame, beam, ue_beam].

    Then its rows drift apart slowly, and are more alike than the next axis's. `start_db` is its first rows.
    """
    if (count := len(start_db)) < _FEWEST_FRAMES or shape[0] <= shape[1] or shape[1] < 2:
        return False
    whole, lines, row = start_db.reshape(count, -1), start_db.reshape(-1, shape[2]), np.arange(count)
    near, far = (_typical_change_db(whole, row[:-lag], row[lag:]) for lag in (1, count // 2))
    line = np.flatnonzero(np.arange(len(lines)) % shape[1])
    return _JUMP_RATIO * near < min(far, _typical_change_db(lines, line - 1, line))


def frames_come_last(start_db: np.ndarray) -> bool:
    """Whether time runs along the last of the three axes of an array, as in [beam, ue_beam, frame].

    Read as episodes, it would show three things together that separate drives do not. The best power leaps
    from frame to frame, neighbouring episodes rise and fall in step, and the powers peak about as
    clearly over episodes and frames as over the beams, or more so. `start_db` is its first rows.
    """
    rows, frames, beams = start_db.shape
    if min(rows, frames) < 2 or beams < _FEWEST_FRAMES:
        return False
    part_db = start_db[:: 1 + (rows - 1) // _SAMPLED_ROWS, :_SAMPLED_FRAMES].astype(np.float32)
    part_db[~np.isfinite(part_db)] = np.nan
    best_db, mean_db = np.fmax.reduce(part_db, axis=2), _mean(part_db, axis=2)
    step_db = np.diff(mean_db)
    by_chance = _SIGMAS / np.sqrt(np.count_nonzero(~np.isnan(step_db[1:])) or 1)
    pair_peak_db = np.fmax.reduce(part_db, axis=(0, 1)) - _mean(part_db, axis=(0, 1))
    return bool(
        _mean(np.abs(np.diff(best_db))) > _LARGE_STEP_DB
        and _mean(step_db[1:] * step_db[:-1]) > np.clip(by_chance, *_SHARED_STEPS) * _mean(step_db**2)
        and _mean(pair_peak_db) > _PEAK_RATIO * _mean(best_db - mean_db)
    )


def _mean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Of those that are not NaN; NaN if there are none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.sum(~np.isnan(values), axis)


def _typical_change_db(power_db: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """The median over pairs of sweeps of the mean change of a beam's power; NaN if there are none."""
    some = slice(None, None, 1 + len(before) * power_db.shape[1] // _SAMPLED_VALUES)
    with np.errstate(invalid="ignore"):
        change = np.ma.masked_invalid(np.abs(power_db[after[some]] - power_db[before[some]]))
    means = change.mean(axis=1).compressed()
    return float(np.median(means)) if means.size else np.nan
