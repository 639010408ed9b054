"""From channel coefficients to the power in every beam."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from beamtrack.formats.channels.arrays import Evidence, station_array, user_array
from beamtrack.formats.channels.bandwidth import given_bandwidth_hz, used_delays
from beamtrack.formats.channels.channel import Cell, Channel
from beamtrack.formats.channels.element_positions import FoundArray
from beamtrack.formats.channels.links import chosen_cells, linked_codebook, user_beams
from beamtrack.formats.channels.truth import channel_truth
from beamtrack.formats.codebooks.elements import SAMPLED_VECTORS, ElementGrid
from beamtrack.formats.codebooks.from_options import is_given, station_beams
from beamtrack.formats.codebooks.reading import KnownArray
from beamtrack.formats.guards import check_size
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import Recording, concatenate
from beamtrack.formats.timeline import SweepRows, to_recording
from beamtrack.radio.antennas import UserArray
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import ASSUMED_SNR_DB
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.radio.response import decibels
from beamtrack.radio.sweeper import Sweeper
from beamtrack.support.errors import InputError


def sweep_channels(channels: Sequence[Channel], hints: Hints) -> Recording:
    """An episode for each channel."""
    return concatenate([_sweep(channel, len(channels), hints) for channel in channels])


def _sweep(channel: Channel, episodes: int, hints: Hints) -> Recording:
    notes: list[str] = []
    metadata = channel.metadata
    cleaned = [
        _without_padding(channel.cells[cell]) for cell in chosen_cells(len(channel.cells), hints, notes)
    ]
    cells = [cell for cell, _ in cleaned]
    frames, _, user_antennas, _, station_antennas = cells[0].coeff.shape
    if station_antennas < 2:
        raise InputError(
            f"the base station has one element and the user {user_antennas}; "
            "if the axes are in another order, name them with --axes"
        )
    at_station, at_user = _strongest_waves(cells)
    array = station_array(
        Evidence(cells[0].station, at_station, metadata.orders, metadata.carrier_hz), hints, notes
    )
    user = user_array(Evidence(channel.user, at_user, metadata.orders, metadata.carrier_hz), hints, notes)
    combiners, paired = _combiners(user, user_antennas, hints, notes)
    station = _station_codebook(array, station_antennas, hints, notes)
    codebook = linked_codebook(station, combiners.shape[1] if paired else 1, len(cells), notes)
    check_size(
        f"{episodes * frames:,} frames of {codebook.beams:,} beams", 4 * episodes * frames * codebook.beams
    )
    ports = _ports(array.grid, station_antennas), _ports(user, user_antennas)
    power_db = _power_db(cells, Sweeper(codebook), *ports, combiners, _bandwidth_hz(cells, hints, notes))
    power_db[np.all([unrecorded for _, unrecorded in cleaned], axis=0)] = np.nan
    truth = channel_truth(channel.user, cells, array, power_db, codebook, hints, notes)
    time_s = None if metadata.time_s is None else metadata.time_s.ravel()
    rows = SweepRows(power_db, time_s=time_s, truth=truth, period_s=metadata.period_s)
    return to_recording(rows, metadata.kind, codebook, hints, notes, ASSUMED_SNR_DB)


def _without_padding(cell: Cell) -> tuple[Cell, np.ndarray]:
    """The cell with NaN paths as 0, and which frames had no others."""
    with np.errstate(over="ignore"):
        coeff = np.ascontiguousarray(cell.coeff, np.complex64)
    if np.isfinite(coeff.view(np.float32)).all():
        return replace(cell, coeff=coeff), np.zeros(len(coeff), bool)
    unused = np.asarray(np.isnan(coeff).all(axis=(1, 2, 4)))
    coeff = np.where(unused[:, None, None, :, None], 0, coeff)
    if (wrong := np.argwhere(~np.isfinite(coeff))).size:
        frame, _, _, path, element = wrong[0]
        raise InputError(f"frame {frame}, path {path}, element {element}: the coefficient is not finite")
    return replace(cell, coeff=coeff), np.asarray(unused.all(axis=1))


def _strongest_waves(cells: Sequence[Cell]) -> tuple[np.ndarray, np.ndarray]:
    """The strongest path of some frames, as [sample, antenna] at the station and at the user."""
    at_station, at_user = [], []
    for cell in cells:
        coeff = cell.coeff[:: 1 + len(cell.coeff) // SAMPLED_VECTORS, cell.coeff.shape[1] // 2]
        sample = np.arange(len(coeff))
        strongest = np.abs(coeff).reshape(len(coeff), -1).argmax(axis=1)
        rx, path, tx = np.unravel_index(strongest, coeff.shape[1:])
        at_station.append(coeff[sample, rx, path])
        at_user.append(coeff[sample, :, path, tx])
    return np.concatenate(at_station), np.concatenate(at_user)


def _combiners(
    grid: ElementGrid | None, antennas: int, hints: Hints, notes: list[str]
) -> tuple[np.ndarray, bool]:
    """The user's weights[element, ue_beam], and whether these beams are tracked as pairs."""
    if grid is None:
        notes.append("the user's antennas lie on no even grid, so each is a beam of its own")
        return np.eye(antennas), not is_given(hints, "ue_beams", "best")
    if grid.shape == (1, 1):
        return np.ones((1, 1)), False
    beams, paired = user_beams(grid.shape, hints)
    return UserArray(grid.shape, panel_beams=beams).weights, paired


def _station_codebook(array: FoundArray, antennas: int, hints: Hints, notes: list[str]) -> Codebook:
    known = KnownArray(antennas, irregular=True)
    if (grid := array.grid) is not None:
        known = KnownArray(
            grid.index[0].size, grid.shape, [grid.one_polarisation(), ElementGrid.numbered(grid.shape)]
        )
        if known.elements == 1:
            raise InputError("the base station has one element, with two polarisations, so it forms no beams")
    beams = station_beams(known, hints, notes)
    if beams.patterns is not None:
        raise InputError(
            "these measured patterns need paths with their angles, and coefficients have none; "
            "use a path file or a scenario, or give weights"
        )
    if beams.codebook.beam_u is None and beams.codebook.own_weights is None:
        raise InputError(
            "--codebook gives neither weights nor directions, so a channel cannot be swept with it"
        )
    return beams.codebook


def _ports(grid: ElementGrid | None, antennas: int) -> np.ndarray:
    """[polarisation, element] The channel's antennas in beamtrack's order."""
    return np.arange(antennas)[None] if grid is None else grid.by_polarisation


def _bandwidth_hz(cells: Sequence[Cell], hints: Hints, notes: list[str]) -> float:
    """The band to average over. A frequency response has its own."""
    if (subcarriers := cells[0].coeff.shape[1]) > 1:
        notes.append(f"power is the mean over the {subcarriers} subcarriers")
        return 0.0
    has_delays = any(cell.coeff.shape[3] > 1 and cell.delay_s is not None for cell in cells)
    return given_bandwidth_hz(has_delays, hints, notes)


def _power_db(
    cells: Sequence[Cell],
    sweeper: Sweeper,
    station_ports: np.ndarray,
    user_ports: np.ndarray,
    combiners: np.ndarray,
    bandwidth_hz: float,
) -> np.ndarray:
    """power_db[frame, beam]: the mean over subcarriers and the station's polarisations.

    The user adds up its own, so it does not matter which polarisation of one end couples with which.
    """
    delay_s = (
        [used_delays(cell.delay_s, np.any(cell.coeff, axis=(1, 2, 4))) for cell in cells]
        if bandwidth_hz
        else None
    )
    subcarriers = cells[0].coeff.shape[1]

    def part_db(subcarrier: int, sent: np.ndarray, heard: np.ndarray) -> np.ndarray:
        coeff = [_reordered(_reordered(cell.coeff[:, subcarrier], heard, 1), sent, 3) for cell in cells]
        return sweeper.coefficient_power_db(
            coeff, delay_s, bandwidth_hz, combiners if len(heard) > 1 else None
        )

    parts = list(product(range(subcarriers), station_ports, user_ports))
    with np.errstate(over="ignore", invalid="ignore"):
        if len(parts) == 1:
            return part_db(*parts[0])
        power = np.exp(NEPERS_PER_DB * part_db(*parts[0]))
        for part in parts[1:]:
            power += np.exp(NEPERS_PER_DB * part_db(*part))
        return decibels(np.divide(power, subcarriers * len(station_ports), out=power))


def _reordered(coeff: np.ndarray, index: np.ndarray, axis: int) -> np.ndarray:
    return coeff if np.array_equal(index, np.arange(coeff.shape[axis])) else coeff.take(index, axis)
