"""`a3`: `scan` within a cell, and the A3 event of 3GPP TS 38.331 between cells."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from beamtrack.protocol.interface import Frame, Setup, State
from beamtrack.radio.feedback import Feedback
from beamtrack.support.jit import lean_kernel
from beamtrack.support.records import record
from beamtrack.support.settings import settings
from beamtrack.trackers.common.geometry import geometry_of
from beamtrack.trackers.common.map_tracker import other_cells_db
from beamtrack.trackers.scan import LatticeScan

_CELL = record(np.float64, "filtered_db", "entered_s", beam=np.int64)
"""A cell's filtered power, for how long it has met the entering condition, and its best beam."""

_FILTER_PERIOD_S = 0.2  # The coefficient is for one sample in this time.


@settings
class A3(LatticeScan):
    """Hands over to a cell that has stayed better than the serving one by the offset and the hysteresis.

    A cell's power is that of its best known beam. In each frame one lattice probe gives way to another
    cell's best beam, or to a neighbour of that.

    Attributes:
        offset_db, hysteresis_db: A cell meets the entering condition while it is better by their sum.
        trigger_ms: The time to trigger, for which the entering condition must hold.
        filter_k: The layer-3 filter's coefficient: a new measurement weighs 2^(-k/4) at one in 200 ms.
    """

    name: ClassVar[str] = "a3"

    offset_db: Annotated[float, Field(ge=-15, le=15)] = 0.248
    hysteresis_db: Annotated[float, Field(ge=0, le=15)] = 0.279
    trigger_ms: Annotated[float, Field(ge=0, le=5120)] = 15.3
    filter_k: Annotated[float, Field(ge=0, le=19)] = 0.124

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        cells = np.zeros((len(frame.index), geometry_of(setup.codebook).shape["cells"][0]), _CELL)
        cells["filtered_db"], cells["entered_s"], cells["beam"] = np.nan, -1, -1
        return super().start(setup, feedback, frame) | {"cells": cells}

    def cell_bias_db(self, setup: Setup, state: State, rivals: np.ndarray) -> np.ndarray:
        bias_db = other_cells_db(setup, state, -np.inf)
        serving = setup.codebook.layout.cell[state["track"]["beam"]]
        weight = 1 - (1 - 2 ** (-self.filter_k / 4)) ** (setup.frame_period_s / _FILTER_PERIOD_S)
        rule = (weight, self.offset_db, self.hysteresis_db, self.trigger_ms / 1000)
        _trigger(
            state["cells"], rivals, state["level"]["path_db"], serving, setup.frame_period_s, *rule, bias_db
        )
        return bias_db

    def probes(self, setup: Setup, state: State, aims: np.ndarray, frame: Frame) -> np.ndarray:
        probe, layout = super().probes(setup, state, aims, frame), setup.codebook.layout
        cells, axes = state["cells"].shape[1], len(geometry_of(setup.codebook).moves)
        if cells > 1 and setup.probes > 1 + axes:
            turn, other = np.divmod(frame.index // setup.probe_every, cells - 1)
            cell = (layout.cell[aims["beam"]] + 1 + other) % cells
            beam = state["cells"]["beam"][np.arange(len(aims)), cell]
            beside = layout.neighbours[beam, turn // 2 % layout.neighbours.shape[1]]
            measured = np.where((turn % 2 == 1) & (beside >= 0), beside, beam)
            probe[:, -1] = np.where(beam >= 0, measured, probe[:, -1])
        return probe


@lean_kernel
def _trigger(
    cells: np.ndarray,
    rivals: np.ndarray,
    path_db: np.ndarray,
    serving: np.ndarray,
    period_s: float,
    weight: float,
    offset_db: float,
    hysteresis_db: float,
    trigger_s: float,
    bias_db: np.ndarray,
) -> None:
    """Filter cells[episode, cell], and set bias_db[episode, cell] to infinity for a cell to hand over to."""
    for episode in range(len(cells)):
        own, target = cells[episode], -1
        for number, cell in enumerate(own):
            cell.beam, power_db = rivals[episode, number].beam, rivals[episode, number].power_db
            power_db = max(power_db, path_db[episode]) if number == serving[episode] else power_db
            known = np.isfinite(cell.filtered_db) and np.isfinite(power_db)
            cell.filtered_db = (
                cell.filtered_db + weight * (power_db - cell.filtered_db) if known else power_db
            )
        for number, cell in enumerate(own):
            lead_db = cell.filtered_db - own[serving[episode]].filtered_db - offset_db
            if number == serving[episode] or not lead_db > hysteresis_db:
                cell.entered_s = -1
                continue
            cell.entered_s = 0 if cell.entered_s < 0 else cell.entered_s + period_s
            if cell.entered_s >= trigger_s - 1e-9 and (
                target < 0 or cell.filtered_db > own[target].filtered_db
            ):
                target = number
        if target >= 0:
            bias_db[episode, target] = np.inf
