"""A report as a short list, so that a frame's work grows with its probes and not with the codebook."""

import math
from typing import NamedTuple

import numpy as np

from beamtrack.protocol.interface import Setup
from beamtrack.radio.feedback import NEPERS_PER_DB, Feedback, Status
from beamtrack.support.jit import kernel, lean_kernel
from beamtrack.support.records import record
from beamtrack.trackers.common.geometry import UE_AXIS, geometry_of, nearest_beam, offset

HEADER = record(np.int64, "frame", "arrived", "wide_only", "first", "end", noise_db=np.float64)
READING = record(np.int32, "beam", power_db=np.float32)
PEAK = record(np.int64, "beam", "jumped", power_db=np.float64)
"""The strongest beam of the path to serve, or -1 if a report says nothing; and whether it is a new path."""

# Noise alone makes a peak above this in one report of e⁴.
_FALSE_ALARM_NEPERS = 4.0


class Report(NamedTuple):
    """Episode e's readings are readings[headers[e].first : headers[e].end], the strongest first.

    A beam that was reported as weaker has a power of NaN, and lost ones are left out. So are wide beams,
    unless nothing else was heard: then there is one reading, of the servable beam that they point to.
    """

    headers: np.ndarray
    readings: np.ndarray


def first_reference_db(sweep: Feedback) -> np.ndarray:
    """[episode] The power that a tracker counts from: 0 dB, or NaN if frame 0's report shows no level.

    Such a tracker starts as if the path had 0 dB, and `list_report` makes that true of the first one heard.
    """
    return np.where(sweep.strongest >= 0, 0.0, np.nan)


def list_report(setup: Setup, feedback: Feedback, reference_db: np.ndarray | None = None) -> Report:
    """The report with its powers counted from reference_db[episode], whose NaNs are filled once it can."""
    probed = feedback.status.astype(bool).ravel().nonzero()[0]  # NumPy skips fastest over booleans.
    headers, readings = np.empty(len(feedback.status), HEADER), np.empty(len(probed), READING)
    heard = (feedback.power_db, feedback.status, feedback.strongest, feedback.frame, setup.noise_db)
    reference_db = np.zeros(len(headers)) if reference_db is None else reference_db
    _list(*geometry_of(setup.codebook)[:2], probed, *heard, reference_db, headers, readings)
    return Report(headers, readings)


@lean_kernel
def _list(
    beams: np.ndarray,
    shapes: np.ndarray,
    probed: np.ndarray,
    power_db: np.ndarray,
    status: np.ndarray,
    strongest: np.ndarray,
    report_frame: np.ndarray,
    noise_db: np.ndarray,
    reference_db: np.ndarray,
    headers: np.ndarray,
    readings: np.ndarray,
) -> None:
    """probed[slot] are rising places in a flat [episode, beam]. They are turned into beams on the way."""
    end = first_slot = 0
    for episode in range(len(headers)):
        header, count, top, listed = headers[episode], 0, strongest[episode], probed[first_slot:]
        while count < len(listed) and listed[count] < (episode + 1) * len(beams):
            listed[count] -= episode * len(beams)
            count += 1
        first_slot += count
        if top >= 0 and math.isnan(reference_db[episode]):
            reference_db[episode] = power_db[episode, top]
        header.frame, header.noise_db = report_frame[episode], noise_db[episode] - reference_db[episode]
        header.arrived, header.first, header.end = count > 0, end, end
        header.wide_only = False
        if top < 0:
            continue
        readings[end].beam, readings[end].power_db = top, power_db[episode, top]
        if beams[top].nearest_servable != top:
            narrow = _strongest_servable(beams, listed[:count], power_db[episode])
            header.wide_only, top = narrow < 0, top if narrow < 0 else narrow
            readings[end].power_db = power_db[episode, top]
            readings[end].beam = _pointed_to(beams, shapes[0], top, power_db[episode]) if narrow < 0 else top
        end += 1
        for slot in range(0 if header.wide_only else count):
            beam = listed[slot]
            if beam != top and status[episode, beam] != Status.LOST and beams[beam].nearest_servable == beam:
                readings[end].beam, readings[end].power_db = beam, power_db[episode, beam]
                end += 1
        header.end = end
        for slot in range(header.first, end):
            readings[slot].power_db -= reference_db[episode]


@lean_kernel
def _pointed_to(beams: np.ndarray, shape: np.record, wide: int, power_db: np.ndarray) -> int:
    """The servable beam at the centre of power of a wide beam and the heard wide ones beside it."""
    top, total, first, second = beams[wide], 1.0, 0.0, 0.0
    for side in range(2 * UE_AXIS):
        other = top.beside[side]
        if other >= 0 and not math.isnan(power_db[other]):
            share = math.exp(NEPERS_PER_DB * (power_db[other] - power_db[wide]))
            total = total + share
            first = first + share * offset(shape, 0, beams[other].place[0], top.place[0])
            second += share * (beams[other].place[1] - top.place[1])
    return nearest_beam(
        beams, shape, top.nearest_servable, top.place[0] + first / total, top.place[1] + second / total
    )


@lean_kernel
def _strongest_servable(beams: np.ndarray, listed: np.ndarray, power_db: np.ndarray) -> int:
    top, top_db = -1, -np.inf
    for beam in listed:
        if beams[beam].nearest_servable == beam and power_db[beam] > top_db:
            top, top_db = beam, power_db[beam]
    return top


@lean_kernel
def follow_wide_beams(header: np.record, heard: np.ndarray, peak: np.record) -> None:
    """If a report holds only wide beams, make `peak` a new path where they point."""
    if header.wide_only:
        peak.beam, peak.power_db, peak.jumped = heard[0].beam, heard[0].power_db, True


@kernel
def noise_peak_db(noise_db: float, readings: int) -> float:
    """A power that noise alone rarely reaches in this many readings; -inf where the noise is not known."""
    if math.isnan(noise_db):
        return -np.inf
    return noise_db + 10 * math.log10(math.log(max(readings, 1)) + _FALSE_ALARM_NEPERS)
