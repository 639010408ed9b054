"""What trackers that look near their beam share: noticing that the path is lost, and finding it again."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from beamtrack.protocol.interface import Decision, Frame, Setup, State
from beamtrack.radio.feedback import Feedback
from beamtrack.radio.layout import LAYOUTS
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import constants_of, record
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common import search
from beamtrack.trackers.common.comb import lay_combs
from beamtrack.trackers.common.geometry import Geometry, geometry_of, squared_apart
from beamtrack.trackers.common.lobes import FLAT_DB, db_scale, first_lobes, revise_lobes
from beamtrack.trackers.common.reports import (
    PEAK,
    Report,
    first_reference_db,
    follow_wide_beams,
    list_report,
    noise_peak_db,
)

WATCH = record(
    np.float64,
    "path_db",  # The latest reading of the served path...
    "level_db",  # ...its recent level...
    "peak_db",  # ...and its long-run peak.
    "misses",
    "futile",  # How many searches in a row found nothing better, slowly forgiven.
    beam=np.int64,  # The latest peak.
    aimed=np.int64,  # The beam served in the latest tracking frame.
    moved=np.int64,  # Whether the latest report was a sweep, or moved the peak to another path.
    reported=np.int64,  # The frame of the latest report.
    searched=np.int64,  # That in which the latest search ended.
)
_NEAR_WIDTHS = 1.5
_NOISE_MARGIN_DB = 5.0
_LEAST_DROP_DB = 0.5
_PEAK_DECAY_DB = 0.05
_FORGIVEN = 0.97
# The level falls slowly, or a tracker could slide down the side lobes without a single miss.
_LEVEL_RISE, _LEVEL_FALL = 0.25, 0.06


@settings
class LocalTracker:
    """Probes near its beam and saves the rest of its budget for searches.

    It searches when the power collapses, now and then while it is weak, and rarely otherwise. A search is an
    acquisition if the savings pay for one, and otherwise a coarse lattice, probed a piece in each frame.

    Attributes:
        spacing: The distance between probes in beam widths; at least one beam.
        local_share: The share that it spends near its beam, of the budget beyond the least that can track.
        search_share: The share of its credit that an urgent search may take from tracking.
        margin_db: Another path must be this much stronger to be served...
        handover_db: ...and one of another cell this much more again.
        drop_db: A frame is a miss if its path is heard this far below the recent level.
        drop_contrast: Caps `drop_db` and `weak_db` at this share of the peak's height above the floor.
        patience: Search after this many misses in a row, rounded up.
        weak_db: The link is weak while its level is this far below its long-run peak, or near the noise.
        retry_sweeps: While it is weak, search each time that the budget has earned the cost of this many
            sweeps; less often after searches that found nothing better.
        refresh_sweeps: The same while it is not, in case a stronger path has appeared.
        sweeps_on_top: Spend the whole budget near the beam and acquire on top of it, as the paper does.
    """

    layouts: ClassVar[tuple[str, ...]] = LAYOUTS

    spacing: Positive
    local_share: Share
    search_share: Share
    margin_db: NonNegative
    handover_db: NonNegative
    drop_db: Positive
    drop_contrast: Positive
    patience: Positive
    weak_db: Positive
    retry_sweeps: Positive
    refresh_sweeps: Positive
    sweeps_on_top: bool = False

    @cached_property
    def _rules(self) -> np.ndarray:
        return constants_of(self, LocalTracker)

    def start_watch(self, setup: Setup, sweep: Feedback, frame: Frame) -> tuple[State, Report, np.ndarray]:
        """The entries of the state that `keep_watch` needs; then the report and its `PEAK`[episode]."""
        episodes, lobes, reference_db = len(frame.index), first_lobes(setup, sweep), first_reference_db(sweep)
        watch, searches, peaks = (np.zeros(episodes, kind) for kind in (WATCH, search.SEARCH, PEAK))
        peaks["beam"], peaks["power_db"] = frame.served, np.nan_to_num(sweep.strongest_db)
        watch["path_db"] = watch["level_db"] = watch["peak_db"] = peaks["power_db"]
        watch["beam"] = watch["aimed"] = frame.served
        watch["moved"] = peaks["jumped"] = True
        searches["cause"] = search.Cause.LOST * ((sweep.strongest < 0) | (lobes["contrast_db"] <= FLAT_DB))
        searches["goal_db"] = np.inf
        state = {"lobe": lobes, "watch": watch, "search": searches, "reference_db": reference_db}
        return state, list_report(setup, sweep, reference_db), peaks

    def keep_watch(
        self, setup: Setup, state: State, feedback: Feedback, frame: Frame
    ) -> tuple[Report, np.ndarray]:
        """Take in a report. Returns it, and its `PEAK`[episode]."""
        report, geometry = list_report(setup, feedback, state["reference_db"]), geometry_of(setup.codebook)
        revise_lobes(setup, state["lobe"], report)
        sweep_frames = setup.sweep_probes / setup.probes * setup.probe_every
        known = (state["watch"], state["search"], state["lobe"], frame.index, frame.served, frame.acquired)
        peaks = np.empty(len(frame.index), PEAK)
        _watch(*geometry[:2], *report, *known, frame.spent, sweep_frames, self._rules, peaks)
        return report, peaks

    def plan(self, setup: Setup, state: State, frame: Frame) -> State:
        """Share the next frame's probes between tracking and searching. `start` and `update` end so."""
        geometry, budget = geometry_of(setup.codebook), (setup.probes, setup.probe_every)
        known = (state["search"], state["lobe"], frame.index, frame.spent)
        search.plan(geometry.shape, len(geometry.moves), *known, *budget, self._rules)
        return state

    def decision(
        self,
        setup: Setup,
        state: State,
        serve: np.ndarray,
        probe: np.ndarray,
        scores: np.ndarray | None = None,
    ) -> Decision:
        """Add the planned search to the tracking probes in probe[episode, slot], from `empty_probes`."""
        acquire = search.add_pieces(geometry_of(setup.codebook), state["search"], state["lobe"], serve, probe)
        return Decision(serve, probe, acquire, scores)

    def decide_round(self, setup: Setup, state: State, aims: np.ndarray) -> Decision:
        """Serve each `AIM`[episode], and lay a comb round it."""
        geometry = geometry_of(setup.codebook)
        return Decision(*_combs_and_pieces(state["search"], state["lobe"], aims, *geometry))


@kernel
def _combs_and_pieces(
    searches: np.ndarray, lobes: np.ndarray, aims: np.ndarray, *tables: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """serve[episode], probe[episode, slot] and acquire[episode], from the `tables` of a `Geometry`.

    For a lone user's sake this is one call, with plain arrays: Numba is slow to recognise a named tuple.
    """
    geometry = Geometry(*tables)
    (probe, count, turn), serve = search.empty_probes(searches), np.empty(len(aims), np.int64)
    for episode, aim in enumerate(aims):
        serve[episode] = aim.beam
    lay_combs(geometry, aims, count, turn, probe)
    return serve, probe, search.add_pieces(geometry, searches, lobes, serve, probe)


@lean_kernel
def _watch(
    beams: np.ndarray,
    shapes: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    watches: np.ndarray,
    searches: np.ndarray,
    lobes: np.ndarray,
    index: np.ndarray,
    served: np.ndarray,
    acquired: np.ndarray,
    spent: np.ndarray,
    sweep_frames: float,
    rules: np.ndarray,
    peaks: np.ndarray,
) -> None:
    rule = rules[0]
    for episode in range(len(watches)):
        watch, own, header, peak = watches[episode], searches[episode], headers[episode], peaks[episode]
        searching, acquiring = own.cause != search.Cause.NONE, acquired[episode] == index[episode]
        if not acquiring:
            watch.aimed = served[episode]
        if search.carry_on(own, spent[episode], acquiring):
            watch.searched, watch.futile, watch.misses = index[episode], watch.futile + 1, 0
            watch.level_db = watch.path_db
        if header.arrived:
            watch.reported = max(watch.reported, header.frame)
        heard = readings[header.first : header.end]
        searching |= header.frame <= watch.searched
        peak.jumped = _find_peak(
            beams, shapes[0], heard, header.noise_db, watch, lobes[episode], searching, rule, peak
        )
        follow_wide_beams(header, heard, peak)
        swept = header.frame == acquired[episode]
        watch.moved = peak.beam >= 0 and (peak.jumped or swept)
        weak = False
        if peak.beam >= 0 and header.frame >= acquired[episode]:
            weak = _judge(watch, own, peak.power_db, lobes[episode].floor_db, header.noise_db, rule)
        if peak.beam >= 0:
            watch.beam, watch.path_db = peak.beam, peak.power_db
        # While a sweep's report is on its way, nothing is due.
        if watch.reported >= acquired[episode]:
            waited = (index[episode] + 1 - watch.searched) / sweep_frames
            if watch.misses >= rule.patience and waited >= rule.retry_sweeps * watch.futile:
                search.begin(own, search.Cause.LOST, watch.level_db)
            elif weak and waited >= rule.retry_sweeps * (1 + watch.futile):
                search.begin(own, search.Cause.WEAK, watch.peak_db)
            elif waited >= rule.refresh_sweeps:
                search.begin(own, search.Cause.REFRESH, np.inf)


@lean_kernel
def _find_peak(
    beams: np.ndarray,
    shape: np.record,
    heard: np.ndarray,
    noise_db: float,
    watch: np.record,
    lobe: np.record,
    searching: bool,
    rule: np.record,
    peak: np.record,
) -> bool:
    """Fill `peak` from the served path, or from a clearly better one. Returns whether it is the latter."""
    peak.beam, peak.power_db, far, far_db = -1, -np.inf, 0, -np.inf
    for slot in range(len(heard)):
        beam, power_db = heard[slot].beam, heard[slot].power_db
        if not power_db > peak.power_db:
            continue
        if (
            squared_apart(beams, shape, watch.aimed, beam, lobe.width) <= _NEAR_WIDTHS**2
            or squared_apart(beams, shape, watch.beam, beam, lobe.width) <= _NEAR_WIDTHS**2
        ):
            peak.beam, peak.power_db = beam, power_db
            if not slot:
                return False
            continue
        worth_db = power_db - rule.handover_db * (beams[beam].cell != beams[watch.beam].cell)
        if worth_db > far_db:
            far, far_db = slot, worth_db
    # A piece of a search may leave the served path out. Any other report that does has lost it.
    held_db = (
        peak.power_db if peak.beam >= 0 or not searching or len(heard) >= shape.sweep_size else watch.path_db
    )
    margin_db = rule.margin_db * db_scale(watch.peak_db, lobe.floor_db)
    if far_db <= held_db + margin_db or heard[far].power_db < noise_peak_db(noise_db, len(heard)):
        return False
    peak.beam, peak.power_db = heard[far].beam, heard[far].power_db
    return True


@kernel
def _judge(
    watch: np.record, own: np.record, heard_db: float, floor_db: float, noise_db: float, rule: np.record
) -> bool:
    """Take the path's power into the levels and the search `own`. Returns whether the link is weak."""
    most_db = max(rule.drop_contrast * (watch.peak_db - floor_db), _LEAST_DROP_DB)
    drop_db = min(rule.drop_db, most_db)
    if watch.moved:
        if heard_db > np.fmax(watch.path_db, noise_db + _NOISE_MARGIN_DB) + most_db / 4:
            watch.futile = 0
        watch.level_db, watch.misses = heard_db, 0
    elif heard_db < watch.level_db - drop_db:
        watch.misses += 1
    elif heard_db > watch.peak_db + drop_db:
        # The link was blocked all along, so this may be a mere side lobe of the path that has opened.
        watch.level_db = heard_db
        search.begin(own, search.Cause.WEAK, np.inf)
    else:
        watch.level_db += (_LEVEL_RISE if heard_db > watch.level_db else _LEVEL_FALL) * (
            heard_db - watch.level_db
        )
        watch.misses, watch.futile = 0, watch.futile * _FORGIVEN
    if own.cause and heard_db > own.goal_db - drop_db / 4:
        search.end(own)
    watch.peak_db = max(watch.level_db, watch.peak_db - _PEAK_DECAY_DB)
    near_noise = not math.isnan(noise_db) and max(heard_db, watch.path_db) < noise_db + _NOISE_MARGIN_DB
    return near_noise or watch.level_db < watch.peak_db - min(rule.weak_db, most_db)
