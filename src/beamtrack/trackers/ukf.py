"""`ukf`: an unscented Kalman filter.

After Larew and Love, "Adaptive beam tracking with the unscented Kalman filter for millimeter wave
communication" (2019). This one keeps to the codebook and reads power.
"""

import math
from typing import ClassVar

import numpy as np

from beamtrack.support.jit import kernel
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.filter_tracker import FilterTracker
from beamtrack.trackers.common.kalman import KalmanFilter
from beamtrack.trackers.common.measurements import beam_pattern


@settings
class Ukf(KalmanFilter, FilterTracker):
    """Linearises the beams over Julier's 2n + 1 sigma points, of which the middle one weighs κ / (n + κ)."""

    name: ClassVar[str] = "ukf"

    spacing: Positive = 0.462
    local_share: Share = 0.257
    search_share: Share = 0.393
    margin_db: NonNegative = 1.58
    handover_db: NonNegative = 0.442
    drop_db: Positive = 7.52
    drop_contrast: Positive = 1.07
    patience: Positive = 0.781
    weak_db: Positive = 21.0
    retry_sweeps: Positive = 0.112
    refresh_sweeps: Positive = 0.518
    rate_u_s: NonNegative = 0.0773
    outrun_rates: NonNegative = 4.12
    acceleration_u_s2: NonNegative = 0.0938
    acceleration_per_rate: NonNegative = 0.964
    jitter_widths: Positive = 0.0222
    vertical_share: Positive = 1.47
    gain_wander: Positive = 0.25
    mismatch: Positive = 0.0649
    kappa: NonNegative = 0.332

    def linearise(
        self,
        mean: np.ndarray,
        root: np.ndarray,
        lobes: np.ndarray,
        steps: np.ndarray,
        measurements: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _unscented(mean, root, lobes, steps, measurements, self.kappa)


@kernel
def _unscented(
    mean: np.ndarray,
    root: np.ndarray,
    lobes: np.ndarray,
    steps: np.ndarray,
    measurements: np.ndarray,
    kappa: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    states, points = mean.shape[1], 2 * mean.shape[1] + 1
    of_state = np.zeros((len(mean), states, points))
    of_reading, expected = np.empty((*measurements.shape, points)), np.empty(measurements.shape)
    reach, weight = math.sqrt(states + kappa), np.full(points, 0.5 / (states + kappa))
    weight[-1] = kappa / (states + kappa)
    scale, offset = np.sqrt(weight), np.zeros((states, points))
    for episode in range(len(mean)):
        for row in range(states):
            for point in range(points - 1):
                offset[row, point] = (reach if point % 2 else -reach) * root[episode, row, point // 2]
                of_state[episode, row, point] = scale[point] * offset[row, point]
        for slot in range(steps[episode].measurements):
            read, centre = of_reading[episode, slot], 0.0
            for point in range(points):
                read[point] = mean[episode, -1] + offset[-1, point]
            for axis in range(states // 2):
                away = mean[episode, 2 * axis] - measurements[episode, slot].place[axis]
                per_width = 1 / lobes[episode].width[axis]
                for point in range(points):
                    read[point] *= beam_pattern((away + offset[2 * axis, point]) * per_width)
            for point in range(points):
                centre += weight[point] * read[point]
            for point in range(points):
                read[point] = scale[point] * (read[point] - centre)
            expected[episode, slot] = centre
    return of_state, of_reading, expected
