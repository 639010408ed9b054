"""What `pathmap` expects to gain over the served path by probing each beam, in dB."""

import numpy as np

from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.trackers.common.geometry import squared_apart
from beamtrack.trackers.common.power_map import correlation
from beamtrack.trackers.common.track import beam_at
from beamtrack.trackers.pathmap.main_path import reach_widths

_OWN_LOBE_WIDTHS = 0.6
_HALF_STALE_FRAMES = 2.0


@kernel
def improvement_db(gap_db: np.float32, variance: np.float32, tail: np.float32) -> np.float32:
    """About the mean of max(0, x), for x of mean `gap_db`, in a form that vectorises.

    Far below 0 it falls as the gap to the fifth power, but for the share `tail`, which falls as the third.
    """
    half, spread = np.float32(0.5), np.sqrt(variance)
    bound = half * (np.sqrt(gap_db * gap_db + np.float32(4) * variance) + gap_db)
    share = bound / (bound + half * spread + np.float32(1e-6))
    return bound * share * share * (tail + np.float32(2) * (np.float32(1) - tail) * share * share)


@lean_kernel
def appraise(
    beams: np.ndarray,
    shapes: np.ndarray,
    surroundings: np.ndarray,
    lobes: np.ndarray,
    levels: np.ndarray,
    rules: np.ndarray,
    aims: np.ndarray,
    mains: np.ndarray,
    index: np.ndarray,
    means_db: np.ndarray,
    variances: np.ndarray,
    promises_db: np.ndarray,
) -> None:
    """Fill promises_db[episode, beam]: from the map, from new paths and from the main path's return."""
    shape, rule = shapes[0], rules[0]
    tail = np.float32(rule.tail)
    for episode in range(len(aims)):
        level, lobe, main = levels[episode], lobes[episode], mains[episode]
        promise_db, mean_db, variance = promises_db[episode], means_db[episode], variances[episode]
        # A beam's variance over this is about the number of frames since it was probed.
        frame_variance, path_db = (level.scale * rule.wander_db) ** 2, np.float32(level.path_db)
        new_path_db = level.scale * rule.calm_lack_db + max(level.peak_db - level.path_db, 0.0)
        curiosity = np.float32(rule.curiosity * new_path_db / frame_variance / len(beams))
        for beam in range(len(beams)):
            promise_db[beam] = (
                improvement_db(mean_db[beam] - path_db, variance[beam], tail) + curiosity * variance[beam]
            )

        if main.blocked:
            expected = beam_at(beams, shape, main, index[episode])
            reach = reach_widths(main, index[episode], rule.return_spread)
            value_db = rule.return_value * max(main.level_db - level.path_db, 0.0) / reach
            value_db /= 1 + (index[episode] - main.frame) / rule.return_frames
            for other in surroundings[expected]:
                if other.beam < 0 or other.hops > 3 * reach * max(lobe.width[0], lobe.width[1]):
                    break
                stale = variance[other.beam] / (variance[other.beam] + _HALF_STALE_FRAMES * frame_variance)
                near = correlation(beams, shape, expected, other.beam, lobe, reach, reach)
                promise_db[other.beam] += value_db * near * stale

        aimed = aims[episode].beam
        for other in surroundings[aimed]:
            if other.hops > shape.axes * _OWN_LOBE_WIDTHS * max(lobe.width[0], lobe.width[1]):
                break
            squared = squared_apart(beams, shape, aimed, other.beam, lobe.width)
            if beams[other.beam].link == beams[aimed].link and squared < _OWN_LOBE_WIDTHS**2:
                promise_db[other.beam] = 0  # The tracking probes look after these.
