"""`ekf`: an extended Kalman filter.

After Va, Vikalo and Heath, "Beam tracking for mobile millimeter wave communication systems" (2016).
This one reads the power of several beams, and also tracks the rate.
"""

from typing import ClassVar

import numpy as np

from beamtrack.support.jit import kernel
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.filter_tracker import FilterTracker
from beamtrack.trackers.common.kalman import KalmanFilter
from beamtrack.trackers.common.measurements import beam_pattern

_NUDGE_WIDTHS = 0.01


@settings
class Ekf(KalmanFilter, FilterTracker):
    """Linearises the beams by their slope at the predicted direction."""

    name: ClassVar[str] = "ekf"

    spacing: Positive = 0.479
    local_share: Share = 0.197
    search_share: Share = 0.289
    margin_db: NonNegative = 0.734
    handover_db: NonNegative = 0.442
    drop_db: Positive = 7.23
    drop_contrast: Positive = 1.11
    patience: Positive = 0.474
    weak_db: Positive = 2.57
    retry_sweeps: Positive = 0.24
    refresh_sweeps: Positive = 1.64
    rate_u_s: NonNegative = 0.209
    outrun_rates: NonNegative = 2.32
    acceleration_u_s2: NonNegative = 0.245
    acceleration_per_rate: NonNegative = 1.46
    jitter_widths: Positive = 0.0576
    vertical_share: Positive = 0.243
    gain_wander: Positive = 0.21
    mismatch: Positive = 0.0963

    def linearise(
        self,
        mean: np.ndarray,
        root: np.ndarray,
        lobes: np.ndarray,
        steps: np.ndarray,
        measurements: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        loadings, expected = _tangent(mean, root, lobes, steps, measurements)
        return root, loadings, expected


@kernel
def _tangent(
    mean: np.ndarray, root: np.ndarray, lobes: np.ndarray, steps: np.ndarray, measurements: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    states, axes = mean.shape[1], mean.shape[1] // 2
    loadings, expected = np.zeros((*measurements.shape, states)), np.empty(measurements.shape)
    responses, slopes = np.ones(2), np.empty(2)
    for episode in range(len(mean)):
        gain, width = mean[episode, -1], lobes[episode].width
        for slot in range(steps[episode].measurements):
            for axis in range(axes):
                away = (mean[episode, 2 * axis] - measurements[episode, slot].place[axis]) / width[axis]
                rise = beam_pattern(away + _NUDGE_WIDTHS) - beam_pattern(away - _NUDGE_WIDTHS)
                responses[axis], slopes[axis] = beam_pattern(away), rise / (2 * _NUDGE_WIDTHS * width[axis])
            for axis in range(axes):
                slope = gain * slopes[axis] * responses[1 - axis]
                for factor in range(2 * axis + 1):
                    loadings[episode, slot, factor] += slope * root[episode, 2 * axis, factor]
            expected[episode, slot] = gain * responses[0] * responses[1]
            loadings[episode, slot, -1] = responses[0] * responses[1] * root[episode, -1, -1]
    return loadings, expected
