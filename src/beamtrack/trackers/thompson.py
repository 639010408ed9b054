"""`thompson`: a discounted bandit whose beams share evidence with their neighbours.

After Aykin, Akgun, Feng and Krunz, "MAMBA: A Multi-armed Bandit Framework for Beam Tracking in
Millimeter-wave Systems" (2020). Here the rewards are measured amplitudes, and the posterior is Gaussian.
"""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from beamtrack.protocol.interface import Choice, Decision, Frame, Setup, State
from beamtrack.radio.feedback import NEPERS_PER_DB, Feedback
from beamtrack.radio.streams import fold, fold_each
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import constants_of, record
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.geometry import geometry_of, squared_apart, surroundings_of, ue_steps
from beamtrack.trackers.common.reacquisition import LocalTracker
from beamtrack.trackers.common.reports import Report
from beamtrack.trackers.common.search import empty_probes

_EVIDENCE = record(np.float32, "weight", "weighted_reward")
_DRAWS = 1024
_NORMAL_QUANTILES = ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
_BELOW_PEAK = 0.99  # The most that another beam earns, which also breaks the ties of quantised reports.
_SHARED_REACHES = 3
_PASSED_OVER = 1e3


@settings
class Thompson(LocalTracker):
    """Each beam's reward, its amplitude over the peak's, has a Gaussian posterior.

    It serves the highest mean and probes the highest draws, kept `spacing` apart.

    Attributes:
        memory_frames: Evidence fades by a factor of e in this many frames.
        sharing: A reading also counts for beams within about this many beam widths.
        prior_weight: How many readings the prior is worth...
        prior_reward: ...its mean at the served beam...
        prior_reach: ...and the distance in beam widths at which that has halved.
        exploration: The standard deviation of a reward that one reading supports.
    """

    name: ClassVar[str] = "thompson"

    spacing: Positive = 0.331
    local_share: Share = 0.476
    search_share: Share = 0.268
    margin_db: NonNegative = 0.292
    handover_db: NonNegative = 0.883
    drop_db: Positive = 16.2
    drop_contrast: Positive = 2.05
    patience: Positive = 4.39
    weak_db: Positive = 11.0
    retry_sweeps: Positive = 0.184
    refresh_sweeps: Positive = 0.48
    memory_frames: Positive = 0.425
    sharing: Positive = 0.177
    prior_weight: Positive = 0.2
    prior_reward: Positive = 0.7
    prior_reach: Positive = 1.68
    exploration: Positive = 0.014

    @cached_property
    def _bandit(self) -> np.ndarray:
        return constants_of(self, Thompson)

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        state, report, peaks = self.start_watch(setup, feedback, frame)
        state["evidence"] = np.zeros(feedback.power_db.shape, _EVIDENCE)
        return self._learn(setup, state, report, peaks, frame)

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        (probe, count, _), keys = empty_probes(state["search"]), fold_each(frame.key, frame.index)
        known = (state["mean"], state["evidence"], state["lobe"])
        _highest_draws(
            surroundings_of(setup.codebook), *known, keys, count, self._bandit, _NORMAL_QUANTILES, probe
        )
        return self.decision(setup, state, state["beam"], probe, state["mean"])

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        return self._learn(setup, state, *self.keep_watch(setup, state, feedback, frame), frame)

    def choose(self, setup: Setup, state: State, frame: Frame) -> Choice:
        return Choice(state["beam"], state["mean"])

    def _learn(self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame) -> State:
        geometry, evidence, lobes = geometry_of(setup.codebook)[:2], state["evidence"], state["lobe"]
        _add_evidence(
            *geometry, surroundings_of(setup.codebook), *report, peaks, lobes, self._bandit, evidence
        )
        state["mean"] = _posterior_mean(*geometry, evidence, state["watch"], lobes, self._bandit)
        state["beam"] = state["mean"].argmax(axis=1)
        return self.plan(setup, state, frame)


@lean_kernel
def _add_evidence(
    beams: np.ndarray,
    shapes: np.ndarray,
    surroundings: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    peaks: np.ndarray,
    lobes: np.ndarray,
    bandits: np.ndarray,
    evidence: np.ndarray,
) -> None:
    kept = np.float32(math.exp(-1 / bandits[0].memory_frames))
    for episode in range(len(evidence)):
        own, peak, width = evidence[episode], peaks[episode], lobes[episode].width
        if peak.beam < 0:
            continue
        for known in own:  # The small sums keep clear of slow subnormal numbers.
            known.weight = known.weight * kept + np.float32(1e-9)
            known.weighted_reward = known.weighted_reward * kept + np.float32(1e-12)
        most_hops = _SHARED_REACHES * bandits[0].sharing * max(width[0], width[1])
        for reading in readings[headers[episode].first : headers[episode].end]:
            share_of_peak = math.exp(0.5 * NEPERS_PER_DB * (reading.power_db - peak.power_db))
            reward = 0.0 if math.isnan(share_of_peak) else _BELOW_PEAK * min(share_of_peak, 1)
            if reading.beam == peak.beam:
                reward = 1.0
            for other in surroundings[reading.beam]:
                if other.hops > most_hops:
                    break
                if beams[other.beam].link == beams[reading.beam].link:
                    squared = squared_apart(beams, shapes[0], reading.beam, other.beam, width)
                    share = math.exp(-0.5 * squared / bandits[0].sharing ** 2)
                    own[other.beam].weight += share
                    own[other.beam].weighted_reward += share * reward


@kernel
def _posterior_mean(
    beams: np.ndarray,
    shapes: np.ndarray,
    evidence: np.ndarray,
    watches: np.ndarray,
    lobes: np.ndarray,
    bandits: np.ndarray,
) -> np.ndarray:
    """mean[episode, beam]; -inf for wide beams, and for other cells, which searches look after."""
    shape, bandit, mean = shapes[0], bandits[0], np.empty(evidence.shape, np.float32)
    per_squared_reach = 1 / bandit.prior_reach**2
    for episode in range(len(evidence)):
        peak, width = watches[episode].beam, lobes[episode].width
        for beam in range(len(beams)):
            if beams[beam].nearest_servable != beam or beams[beam].cell != beams[peak].cell:
                mean[episode, beam] = -np.inf
                continue
            squared = squared_apart(beams, shape, peak, beam, width) + ue_steps(beams, shape, peak, beam) ** 2
            prior, known = bandit.prior_reward / (1 + squared * per_squared_reach), evidence[episode, beam]
            mean[episode, beam] = (known.weighted_reward + bandit.prior_weight * prior) / (
                known.weight + bandit.prior_weight
            )
    return mean


@kernel
def _highest_draws(
    surroundings: np.ndarray,
    mean: np.ndarray,
    evidence: np.ndarray,
    lobes: np.ndarray,
    keys: np.ndarray,
    count: np.ndarray,
    bandits: np.ndarray,
    quantiles: np.ndarray,
    probe: np.ndarray,
) -> None:
    """Fill the first count[episode] slots of probe[episode, slot]."""
    bandit, drawn = bandits[0], np.empty(mean.shape[1])
    for episode in range(len(mean)):
        for beam in range(len(drawn)):
            normal = quantiles[fold(keys[episode], beam) % np.uint64(_DRAWS)]
            spread = bandit.exploration / math.sqrt(evidence[episode, beam].weight + bandit.prior_weight)
            drawn[beam] = mean[episode, beam] + spread * normal
        gap = np.rint(bandit.spacing * lobes[episode].width[0])
        for slot in range(count[episode]):
            top = 0
            for beam in range(1, len(drawn)):
                top = beam if drawn[beam] > drawn[top] else top
            probe[episode, slot] = top
            for other in surroundings[top]:
                if other.hops >= gap:
                    break
                drawn[other.beam] -= _PASSED_OVER
            drawn[top] = -np.inf
