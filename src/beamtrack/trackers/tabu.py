"""`tabu`: local search that avoids the beams that it probed recently.

Glover's tabu search (ORSA Journal on Computing, 1989), with one move a frame and beams as the solutions.
"""

import math
from typing import ClassVar

import numpy as np

from beamtrack.protocol.interface import Choice, Decision, Frame, Setup, State
from beamtrack.radio.feedback import Feedback
from beamtrack.radio.neighbours import SIDES, walk_outwards
from beamtrack.support.jit import kernel
from beamtrack.support.records import record
from beamtrack.support.settings import NonNegative, Positive, Share, settings
from beamtrack.trackers.common.comb import aim_at, order_sides
from beamtrack.trackers.common.geometry import Geometry, geometry_of
from beamtrack.trackers.common.reacquisition import LocalTracker
from beamtrack.trackers.common.reports import Report
from beamtrack.trackers.common.search import empty_probes

_MEMORY = record(np.float32, "power_db", frame=np.int32)
_CANDIDATES_PER_PROBE = 6


@settings
class Tabu(LocalTracker):
    """Serves the best beam in memory, and probes the nearest ones that are not tabu.

    The served beam and its neighbours are never tabu, so the search widens without losing the path.

    Attributes:
        tenure_frames: How long a probed beam stays tabu.
        detour: A beam that was just probed counts as this many steps further away.
        ageing_db: What a remembered power loses for each frame of its age.
    """

    name: ClassVar[str] = "tabu"

    spacing: Positive = 0.341
    local_share: Share = 0.514
    search_share: Share = 0.409
    margin_db: NonNegative = 0.429
    handover_db: NonNegative = 0.379
    drop_db: Positive = 12.9
    drop_contrast: Positive = 0.477
    patience: Positive = 15.0
    weak_db: Positive = 5.66
    retry_sweeps: Positive = 0.187
    refresh_sweeps: Positive = 0.518
    tenure_frames: Positive = 13.2
    detour: NonNegative = 9.68
    ageing_db: NonNegative = 6.41

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        state, report, _ = self.start_watch(setup, feedback, frame)
        state["memory"] = np.zeros(feedback.power_db.shape, _MEMORY)
        state["memory"]["power_db"] = -np.inf
        return self._remember(setup, state, report, frame)

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        probe, count, turn = empty_probes(state["search"])
        aims, tabu = aim_at(state["beam"], state["lobe"], self.spacing), (self.tenure_frames, self.detour)
        _nearest_allowed(
            geometry_of(setup.codebook), aims, state["memory"], frame.index, count, turn, *tabu, probe
        )
        return self.decision(setup, state, state["beam"], probe)

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        return self._remember(setup, state, self.keep_watch(setup, state, feedback, frame)[0], frame)

    def choose(self, setup: Setup, state: State, frame: Frame) -> Choice:
        return Choice(state["beam"])

    def _remember(self, setup: Setup, state: State, report: Report, frame: Frame) -> State:
        beams = geometry_of(setup.codebook).beams
        state["beam"] = _best_remembered(beams, state["memory"], *report, state["watch"], self.ageing_db)
        return self.plan(setup, state, frame)


@kernel
def _best_remembered(
    beams: np.ndarray,
    memories: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
    watches: np.ndarray,
    ageing_db: float,
) -> np.ndarray:
    """Note a report in memories[episode, beam]. Returns beam[episode]: the peak, or a better older one."""
    best = np.empty(len(memories), np.int64)
    for episode in range(len(memories)):
        memory, header, peak = memories[episode], headers[episode], watches[episode].beam
        for reading in readings[header.first : header.end]:
            memory[reading.beam].power_db = -np.inf if math.isnan(reading.power_db) else reading.power_db
            memory[reading.beam].frame = header.frame
        best[episode], best_db, now = peak, memory[peak].power_db, memory[peak].frame
        for beam in range(len(beams)):
            merit_db = memory[beam].power_db - ageing_db * (now - memory[beam].frame)
            if merit_db > best_db and memory[beam].frame < now and beams[beam].cell == beams[peak].cell:
                best[episode], best_db = beam, merit_db
    return best


@kernel
def _nearest_allowed(
    geometry: Geometry,
    aims: np.ndarray,
    memories: np.ndarray,
    index: np.ndarray,
    count: np.ndarray,
    turn: np.ndarray,
    tenure_frames: float,
    detour: float,
    probe: np.ndarray,
) -> None:
    """Fill the first count[episode] slots of probe[episode, slot] with the beams of the least cost."""
    sides, stride = np.empty(2 * len(geometry.moves), np.int64), np.ones(SIDES // 2, np.int64)
    found = np.empty(_CANDIDATES_PER_PROBE * probe.shape[1], np.int64)
    hops = np.empty_like(found)
    costs = np.empty(probe.shape[1])
    seen = np.zeros(len(geometry.beams), np.bool_)
    for episode in range(len(aims)):
        if not count[episode]:
            continue
        for axis in range(geometry.shape[0].axes):
            stride[axis] = max(1, int(aims[episode].step[axis] + 0.5))
        order_sides(geometry.moves, -(turn[episode] & 1), turn[episode], sides)
        costs[:], candidates = np.inf, found[: _CANDIDATES_PER_PROBE * count[episode]]
        for at in range(
            walk_outwards(geometry.beams["beside"], aims[episode].beam, sides, stride, candidates, hops, seen)
        ):
            tabu = max(0.0, 1 - (index[episode] - 1 - memories[episode, found[at]].frame) / tenure_frames)
            cost, slot = hops[at] + (detour * tabu if hops[at] > 1 else 0.0), count[episode] - 1
            if cost >= costs[slot]:
                continue
            while slot and costs[slot - 1] > cost:
                costs[slot], probe[episode, slot] = costs[slot - 1], probe[episode, slot - 1]
                slot -= 1
            costs[slot], probe[episode, slot] = cost, found[at]
