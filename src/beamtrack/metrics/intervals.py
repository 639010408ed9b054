"""Metrics and their paired differences, with 95% intervals that hold for few drives and heavy tails.

An interval is Student's t on the jackknife over drives, with Johnson's (1978) allowance for skew on the side
of the longer tail. That is not enough where a tracker is lost on one drive in ten: a small sample often holds
no such drive, and looks both good and steady. So the worse side also makes room for one unseen bad drive.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beamtrack.metrics.causes import CAUSES
from beamtrack.metrics.sums import METRICS, SUMS, pooled

MIN_DRIVES = 5
# Drives of unequal length count as fewer: (Σ frames)² / Σ frames².
_MIN_EFFECTIVE_DRIVES = 3
# (2z² + 1) / 6 at z = 1.96, from the Cornish-Fisher expansion of the t statistic.
_SKEW_FACTOR = 1.45
# The bad drive is one among the sample and this many more, as in Agresti and Coull's interval for a share.
_ADDED_DRIVES = 4
# Many drives that agree are evidence against a bad one: its room is at most (this / drives)⁴ deviations.
# This and the loss of a bad drive were chosen by simulation, which benchmarks/interval_coverage.py repeats.
_TRUSTED_DRIVES = 26


class _Scale(NamedTuple):
    """A metric's range, and how far a drive on which the user is lost lies from the usual one."""

    bad_drive: float = 0.0
    lowest: float = 0.0
    highest: float = np.inf


_SCALES = dict.fromkeys(METRICS, _Scale()) | {
    "loss_db": _Scale(15.0),
    "rate_bps_hz": _Scale(-3.0),
    "recovery_frames": _Scale(lowest=1),
    "probes_saved": _Scale(lowest=-np.inf, highest=1),
    **dict.fromkeys(("rate_gap", "outage"), _Scale(0.6, highest=1)),
    **dict.fromkeys(("top1", "top2", "top4", "within_1db"), _Scale(-0.6, highest=1)),
    **dict.fromkeys(("acquisitions", "ping_pong"), _Scale(highest=1)),
}
_BAD_DRIVE, _LOWEST, _HIGHEST = np.array(list(_SCALES.values())).T
_DENOMINATORS = [SUMS.index(ratio.below) for ratio in METRICS.values()]

ESTIMATES = [f"{metric}{end}" for metric in METRICS for end in ("", "_lo", "_hi")]


class Estimates:
    """Every metric of sums[episode, tracker, SUMS]. Episodes with the same drive[episode] count as one.

    Attributes:
        drives: How many independent drives have a scored frame.
    """

    def __init__(self, sums: np.ndarray, drive: np.ndarray | None = None) -> None:
        self._episodes, self._totals = len(sums), sums.sum(axis=0)
        if drive is not None and not (np.diff(drive) > 0).all():
            order = drive.argsort(kind="stable")
            sums = np.add.reduceat(sums[order], np.unique(drive[order], return_index=True)[1])
        self.drives = int(np.count_nonzero(sums[:, 0, SUMS.index("scored")]))
        self._values = _metrics(self._totals)
        # Both are [drive, tracker, metric]: what a drive adds to a metric, and its frames or the like.
        self._influence = self._values - _metrics(self._totals - sums)
        self._weight = sums[..., _DENOMINATORS]

    def of(self, tracker: int, against: int | None = None) -> dict[str, float]:
        """Each metric of one tracker, or its difference from another's, with `_lo` and `_hi`."""
        value, influence = self._values[tracker], self._influence[:, tracker]
        weight = self._weight[:, tracker]
        if against is None:
            below, above = _margins(influence, weight, np.maximum(-_BAD_DRIVE, 0), np.maximum(_BAD_DRIVE, 0))
            below = np.where(_BAD_DRIVE > 0, _short_of(value - _LOWEST, below), below)
            above = np.where(_BAD_DRIVE < 0, _short_of(_HIGHEST - value, above), above)
            low, high = np.clip([value - below, value + above], _LOWEST, _HIGHEST)
        else:
            value, influence = value - self._values[against], influence - self._influence[:, against]
            weight = weight + self._weight[:, against]
            below, above = _margins(influence, weight, np.abs(_BAD_DRIVE), np.abs(_BAD_DRIVE))
            supported = self._supported(tracker) & self._supported(against)
            low, high = np.where(supported, [value - below, value + above], np.nan)
        return dict(zip(ESTIMATES, np.column_stack([value, low, high]).ravel().tolist(), strict=True))

    def _supported(self, tracker: int) -> np.ndarray:
        """[metric] Whether enough drives bear on it: only those with a handover do on `ping_pong`."""
        return np.count_nonzero(self._weight[:, tracker], axis=0) >= MIN_DRIVES

    def rows(self, trackers: Sequence[str]) -> list[dict[str, Any]]:
        """A summary row for each tracker: counts, then each metric with its `_lo` and `_hi`."""
        frames, scored, over_budget = (
            self._totals[:, SUMS.index(name)].astype(int) for name in ("frames", "scored", "over_budget")
        )
        values = pooled(self._totals)
        return [
            {"tracker": label, "episodes": self._episodes, "frames": frames[index]}
            | self.of(index)
            | {
                "unscored_frames": frames[index] - scored[index],
                "oracle_rate_bps_hz": values["oracle_rate_bps_hz"][index],
                "drives": self.drives,
                "over_budget": over_budget[index] > 0,
            }
            | {name: values[name][index] for name in CAUSES}
            for index, label in enumerate(trackers)
        ]


def _metrics(totals: np.ndarray) -> np.ndarray:
    """[..., metric] of totals[..., SUMS]."""
    values = pooled(totals)
    return np.stack([values[metric] for metric in METRICS], axis=-1)


@np.errstate(invalid="ignore", divide="ignore")
def _margins(
    influence: np.ndarray, weight: np.ndarray, bad_below: np.ndarray, bad_above: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[metric] How far an interval reaches below and above its value; NaN with too few drives."""
    from scipy.special import stdtrit

    count = np.count_nonzero(weight, axis=0)
    drives = weight.sum(axis=0) ** 2 / (weight**2).sum(axis=0)
    drives = np.where((count >= MIN_DRIVES) & (drives >= _MIN_EFFECTIVE_DRIVES), drives, np.nan)
    centred = np.where(weight != 0, influence - influence.sum(axis=0) / count, 0)
    squares, cubes = (centred * centred).sum(axis=0), (centred * centred * centred).sum(axis=0)
    error = np.sqrt(squares * (count - 1) / count)
    skew = _SKEW_FACTOR * np.nan_to_num(cubes / squares**1.5) * np.sqrt(count * (count - 1)) / (count - 2)
    student = stdtrit(drives - 1, 0.975)
    most_room = error * np.sqrt(drives) * (_TRUSTED_DRIVES / drives) ** 4
    below, above = (
        np.hypot(
            error * (student + np.maximum(tail, 0)),
            np.minimum(bad_drive / (drives + _ADDED_DRIVES), most_room),
        )
        for tail, bad_drive in ((-skew, bad_below), (skew, bad_above))
    )
    return below, above


@np.errstate(invalid="ignore", divide="ignore")
def _short_of(room: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """A margin towards a perfect score that is `room` away, taken on a log scale so that it stops short."""
    return np.where((room > 0) & (room < np.inf), -room * np.expm1(-margin / room), margin)
