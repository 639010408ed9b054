"""Telling whether consecutive sweeps are of one link, or of several that a file mixes."""

import numpy as np

_SAMPLED_VALUES = 2**18
_JUMP_RATIO = 1.5
_FEWEST_FRAMES = 16
_SAMPLED_SIDE = 64
_UNEQUAL_DB, _LARGE_STEP_DB, _SHARED_STEPS = 6.0, 1.5, 0.3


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

    Read as episodes, its rows would peak at very unequal powers, and yet all take the same large steps from
    frame to frame, in every beam and in their best power. `start_db` is its first rows.
    """
    if min(start_db.shape[:2]) < 2 or start_db.shape[2] < _FEWEST_FRAMES:
        return False
    part_db = start_db[:_SAMPLED_SIDE, :_SAMPLED_SIDE].astype(np.float32)
    part_db[~np.isfinite(part_db)] = np.nan
    best_db, first_db = np.fmax.reduce(part_db, axis=2), part_db[..., :_SAMPLED_SIDE]
    step_db = np.diff(part_db[..., :: 1 + part_db.shape[2] // _SAMPLED_SIDE], axis=1)
    peak_db, best_step_db = np.fmax.reduce(best_db, axis=1), _mean(np.abs(np.diff(best_db)))
    return bool(
        np.fmax.reduce(peak_db) - np.fmin.reduce(peak_db) > _UNEQUAL_DB
        and _mean(step_db[1:] * step_db[:-1]) > _SHARED_STEPS * _mean(step_db**2)
        and best_step_db > max(_JUMP_RATIO * _mean(np.abs(np.diff(first_db))), _LARGE_STEP_DB)
    )


def _mean(values: np.ndarray) -> float:
    """Of those that are not NaN; 0 if there are none."""
    return float(np.nansum(values) / max(np.count_nonzero(~np.isnan(values)), 1))


def _typical_change_db(power_db: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """The median over pairs of sweeps of the mean change of a beam's power; NaN if there are none."""
    some = slice(None, None, 1 + len(before) * power_db.shape[1] // _SAMPLED_VALUES)
    with np.errstate(invalid="ignore"):
        change = np.ma.masked_invalid(np.abs(power_db[after[some]] - power_db[before[some]]))
    means = change.mean(axis=1).compressed()
    return float(np.median(means)) if means.size else np.nan
