"""`pathmap`: a filter on the served path, a map of the other beams, and probes saved for when they pay."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from beamtrack.protocol.accounting import credit
from beamtrack.protocol.interface import Frame, Setup, State
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import constants_of
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.comb import dither, lay_combs, local_count
from beamtrack.trackers.common.geometry import Geometry, geometry_of, surroundings_of
from beamtrack.trackers.common.map_tracker import MapTracker, other_cells_db
from beamtrack.trackers.common.particles import BootstrapFilter
from beamtrack.trackers.common.power_map import correlation
from beamtrack.trackers.common.reports import Report
from beamtrack.trackers.common.search import lattice_size
from beamtrack.trackers.pathmap import main_path
from beamtrack.trackers.pathmap.appraisal import appraise

_USUAL_BUDGET = 8
_MOST_LOCAL_SHARE = 0.85  # Even the smallest budget keeps something back.
_SHADOW_REACHES = 2.0


@settings
class PathMap(BootstrapFilter, MapTracker):
    """A few probes follow the path. Others are bought by their expected improvement over it, in dB.

    The price falls as savings grow, so a calm link saves up and a blocked one spends in a burst.

    Attributes:
        local_share: The share that it spends near its beam, of the budget beyond the least that can track.
        unsure_widths: One more probe goes there for each axis along which the track's spread exceeds this.
        faint_share: Only this share of them do while the path is lost in the noise.
        price_db: What a probe must promise while there are no savings, at a budget of 8.
        saving_frames: Savings of this many frames' budget lower the price by a factor of e.
        shadow_widths: A probe lowers the promise of beams within about this many beam widths.
        tail: How heavy the tails of a beam's belief are, from 0 to 1.
        curiosity: The chance in a frame that a new path opens, under whichever beam...
        calm_lack_db: ...and by how much it is taken to beat the served path's long-run peak.
        lost_db: The main path is blocked once it drops by this much. It is then taken to move on as it did...
        return_value: ...and beams near it promise this share of what the served path lacks of it...
        return_frames: ...which has halved after this many frames...
        return_spread: ...over a distance that grows by this many beam widths a frame.
        handover_db: Another cell's path must be this much stronger, beyond `margin_db`, to be served.
    """

    name: ClassVar[str] = "pathmap"

    spacing: Positive = 0.286
    margin_db: NonNegative = 1.7
    audible_db: NonNegative = 6.0
    caution: NonNegative = 5.21
    wander_db: Positive = 2.89
    shock: NonNegative = 0.129
    doubt: NonNegative = 0.0242
    common_share: Share = 0.235
    forgetting: Share = 0.00608
    sharing_widths: Positive = 1.47
    sharing_ue_beams: Positive = 0.29
    spill: NonNegative = 0.365
    spill_widths: Positive = 7.36
    detail: Share = 0.0532
    detail_frames: Positive = 0.685
    rate_u_s: NonNegative = 0.147
    outrun_rates: NonNegative = 1.68
    acceleration_u_s2: NonNegative = 0.193
    acceleration_per_rate: NonNegative = 1.79
    jitter_widths: Positive = 0.164
    vertical_share: Positive = 0.504
    gain_wander: Positive = 0.625
    mismatch: Positive = 0.144
    local_share: Share = 0.0984
    unsure_widths: Positive = 0.0967
    faint_share: Share = 0.328
    price_db: Positive = 0.0883
    saving_frames: Positive = 5.56
    shadow_widths: Positive = 0.463
    tail: Share = 0.986
    curiosity: NonNegative = 0.00303
    calm_lack_db: NonNegative = 1.64
    lost_db: Positive = 4.59
    return_value: NonNegative = 0.708
    return_frames: Positive = 16.9
    return_spread: NonNegative = 0.0288
    handover_db: NonNegative = 2.38

    @cached_property
    def _market(self) -> np.ndarray:
        return constants_of(self, PathMap)

    def start_track(
        self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame
    ) -> None:
        state["main_path"] = np.zeros(len(peaks), main_path.MAIN_PATH)
        state["main_path"]["beam"] = peaks["beam"]
        super().start_track(setup, state, report, peaks, frame)

    def follow(self, setup: Setup, state: State, report: Report, peaks: np.ndarray, frame: Frame) -> None:
        known = (*geometry_of(setup.codebook)[:2], state["main_path"], state["lobe"], self.return_spread)
        main_path.recognise(*known, report.headers, peaks, state["path"])
        super().follow(setup, state, report, peaks, frame)
        main_path.keep_up(*known, state["track"], state["level"], self.lost_db)

    def cell_bias_db(self, setup: Setup, state: State, rivals: np.ndarray) -> np.ndarray:
        return other_cells_db(setup, state, -self.handover_db)

    def probes(self, setup: Setup, state: State, aims: np.ndarray, frame: Frame) -> np.ndarray:
        geometry, lobes, levels = geometry_of(setup.codebook), state["lobe"], state["level"]
        credits, turn = credit(setup, frame), frame.index // setup.probe_every
        faint = levels["path_db"] < setup.noise_db - state["reference_db"] + self.audible_db
        count, budget = np.empty(len(aims), np.int64), (credits, turn, setup.probes)
        slots = _set_aside(geometry, state["track"], lobes, faint, *budget, self._market, count)
        probe = np.full((len(aims), slots), -1)
        lay_combs(geometry, aims, count, turn, probe)
        known = (*geometry[:2], surroundings_of(setup.codebook), lobes, levels, self._market)
        beliefs, promise_db = (state["mean_db"], state["variance"]), np.empty_like(state["mean_db"])
        appraise(*known, aims, state["main_path"], frame.index, *beliefs, promise_db)
        _buy(*known, promise_db, credits, setup.probes, probe)
        return probe


@lean_kernel
def _set_aside(
    geometry: Geometry,
    tracks: np.ndarray,
    lobes: np.ndarray,
    faint: np.ndarray,
    credits: np.ndarray,
    turn: np.ndarray,
    budget: int,
    rules: np.ndarray,
    count: np.ndarray,
) -> int:
    """Fill the count[episode] of probes that follow the path. Returns the slots that a burst may need."""
    shape, rule, slots = geometry.shape[0], rules[0], 0
    usual = local_count(len(geometry.moves), budget, rule.local_share)
    for episode, track in enumerate(tracks):
        unsure = 0
        for axis in range(shape.axes):
            unsure += track.spread[axis] > rule.unsure_widths * lobes[episode].width[axis]
        wanted = min(usual + unsure, _MOST_LOCAL_SHARE * budget) * (
            rule.faint_share if faint[episode] else 1.0
        )
        count[episode] = max(min(dither(wanted, turn[episode]), credits[episode]), 0)
        slots = max(
            slots, min(credits[episode], max(count[episode] + lattice_size(shape, lobes[episode]), budget))
        )
    return slots


@kernel
def _buy(
    beams: np.ndarray,
    shapes: np.ndarray,
    surroundings: np.ndarray,
    lobes: np.ndarray,
    levels: np.ndarray,
    rules: np.ndarray,
    promises_db: np.ndarray,
    credits: np.ndarray,
    budget: int,
    probe: np.ndarray,
) -> None:
    """Fill empty slots of probe[episode, slot], most promising beam first, while it is worth its price."""
    shape, rule, offers = shapes[0], rules[0], np.empty(len(beams) + 1, np.int32)
    saving = rule.saving_frames * budget
    for episode in range(len(probe)):
        lobe, promise_db, credit_left, bought = lobes[episode], promises_db[episode], credits[episode], 0
        while bought < probe.shape[1] and probe[episode, bought] >= 0:
            promise_db[probe[episode, bought]] = 0
            bought += 1
        price_db = levels[episode].scale * rule.price_db * _USUAL_BUDGET / budget
        offered, lowest_db = 0, price_db * math.exp(-(credit_left - bought) / saving)
        for beam in range(len(beams)):
            offers[offered] = beam
            offered += promise_db[beam] > lowest_db
        most_hops = _SHADOW_REACHES * rule.shadow_widths * max(lobe.width[0], lobe.width[1])
        while bought < min(credit_left, probe.shape[1]):
            best, best_db = -1, price_db * math.exp(-(credit_left - bought) / saving)
            for slot in range(offered):
                beam = offers[slot]
                if promise_db[beam] > best_db and beams[beam].nearest_servable == beam:
                    best, best_db = beam, promise_db[beam]
            if best < 0:
                break
            probe[episode, bought], promise_db[best] = best, 0
            bought += 1
            for other in surroundings[best, 1:]:
                if other.hops > most_hops:
                    break
                alike = correlation(
                    beams, shape, best, other.beam, lobe, rule.shadow_widths, rule.sharing_ue_beams
                )
                promise_db[other.beam] *= 1 - alike
