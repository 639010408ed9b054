"""Traces of NIST's Q-D channel realization software: Tx0Rx1.txt, qdOutput.json, or a scenario's folder.

For each time step, a trace lists the rays' delay (s), gain (dB) and phase (rad), and then the elevation and
azimuth of departure and of arrival, in degrees with elevation from the zenith. In the text form each is a
line, and the number of rays comes first.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from beamtrack.formats.channels.links import chosen_numbers
from beamtrack.formats.channels.paths import MAX_PATHS, DrivePaths, side_by_side
from beamtrack.formats.channels.ray_tracer_files import (
    JSON_TRACE,
    TRACES_FOLDER,
    folder_of_traces,
    text_traces,
)
from beamtrack.formats.channels.swept_paths import SweptPaths, sweep_paths
from beamtrack.formats.guards import check_file, check_size, naming, parsing
from beamtrack.formats.options import Hints
from beamtrack.support.errors import InputError

_QUANTITIES = ("delay", "gain", "phase", "aodel", "aodaz", "aoael", "aoaaz")
_SETTINGS = Path("Input/paraCfgCurrent.txt")
_MAX_TRACE_BYTES = 2**28
_USUAL_CARRIER_HZ = 60e9
Steps = list[np.ndarray]
"""For each time step, values[quantity, ray]."""


@dataclass(frozen=True)
class _Settings:
    """What the scenario's input file says, where the trace still lies in its scenario."""

    steps: float | None = None
    duration_s: float | None = None
    carrier_hz: float | None = None


def read_trace(path: Path, hints: Hints) -> SweptPaths:
    """An episode for each receiving node, and a cell for each chosen transmitter."""
    notes: list[str] = []
    if path.is_dir():
        path = folder_of_traces(path)
        path = path / JSON_TRACE if (path / JSON_TRACE).is_file() else path
    settings = _read_settings(path.resolve() if path.is_dir() else path.resolve().parent)
    if path.is_dir():
        files = text_traces(path)
        links = [
            [_named_text(files[link]) for link in own] for own in _chosen_links(list(files), hints, notes)
        ]
    elif path.suffix.lower() == ".json":
        links = _read_json(path, hints, notes)
    else:
        links = [[_read_text(path)]]
    counts = {len(steps) for cells in links for steps in cells}
    if len(counts) > 1:
        raise InputError(f"the links differ in their number of time steps: {min(counts)} and {max(counts)}")
    if settings.steps and settings.steps > 1 and max(counts) >= 2 * settings.steps:
        raise InputError(
            f"there are {max(counts)} channels for {settings.steps:g} time steps, so a node has several "
            "arrays, which the text form does not tell apart; set outputFormat to json"
        )
    drives = [side_by_side([_drive(steps, settings, notes) for steps in cells]) for cells in links]
    period_s = settings.duration_s / settings.steps if settings.duration_s and settings.steps else None
    return sweep_paths(drives, "NIST Q-D trace", period_s, hints, list(dict.fromkeys(notes)))


def _read_settings(folder: Path) -> _Settings:
    if folder.parts[-3:] != TRACES_FOLDER.parts or not (path := folder.parents[2] / _SETTINGS).is_file():
        return _Settings()
    with naming(path.name), parsing("a list of parameters"):
        check_file(path, _MAX_TRACE_BYTES)
        values = dict(re.findall(r"(?m)^(\w+)[ \t]+(\S+)", path.read_text("utf-8-sig")))
        names = ("numberOfTimeDivisions", "totalTimeDuration", "carrierFrequency")
        return _Settings(*(float(values[name]) if name in values else None for name in names))


def _chosen_links(
    known: list[tuple[int, int]], hints: Hints, notes: list[str]
) -> list[list[tuple[int, int]]]:
    """(transmitter, receiver) for each cell of each episode."""
    senders = sorted({tx for tx, _ in known})
    stations = chosen_numbers(hints, "transmitter", senders) or senders[:1]
    reached = sorted(set.intersection(*({rx for tx, rx in known if tx == station} for station in stations)))
    if not reached:
        raise InputError(f"no node is reached by all of the transmitters {hints['transmitter']}")
    users = chosen_numbers(hints, "receivers", reached) or reached
    if len(known) > 1 and None in (hints["transmitter"], hints["receivers"]):
        notes.append(
            f"the stations are nodes {stations}, and each of nodes {users} is an episode's user "
            "(see --transmitter and --receivers)"
        )
    return [[(station, user) for station in stations] for user in users]


def _named_text(path: Path) -> Steps:
    with naming(path.name):
        return _read_text(path)


def _read_text(path: Path) -> Steps:
    lines, steps = _lines_of_numbers(path), []
    for number, values in lines:
        if len(values) != 1 or not 0 <= values[0] <= MAX_PATHS or values[0] % 1:
            raise InputError(f"line {number}: expected the number of rays, from 0 to {MAX_PATHS:,}")
        rays = int(values[0])
        rows = list(islice(lines, len(_QUANTITIES) if rays else 0))
        for own_number, own in rows:
            if len(own) != rays:
                raise InputError(
                    f"line {own_number} has {len(own)} values, but line {number} announces {rays} rays"
                )
        if rays and len(rows) < len(_QUANTITIES):
            raise InputError(f"the file is cut off in the time step that starts on line {number}")
        steps.append(np.array([own for _, own in rows]).reshape(len(_QUANTITIES), rays))
    return steps


def _lines_of_numbers(path: Path) -> Iterator[tuple[int, list[float]]]:
    check_file(path, _MAX_TRACE_BYTES)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            cells = [] if line.startswith(("#", "%")) else re.findall(r'[^,;\s"]+', line)
            try:
                values = [float(cell) for cell in cells]
            except ValueError:
                raise InputError(f"line {number}: {line.strip()[:40]!r} is not a list of numbers") from None
            if values:
                yield number, values


def _read_json(path: Path, hints: Hints, notes: list[str]) -> list[list[Steps]]:
    """Each link is an object. Versions differ in the case of the keys, and in their underscores."""
    check_file(path, _MAX_TRACE_BYTES)
    links = {}
    with parsing("a NIST Q-D trace, with TX, RX, Delay, Gain, Phase, AODEL, AODAZ, AOAEL and AOAAZ"):
        for link in _json_objects(path.read_text("utf-8-sig")):
            link = {key.replace("_", "").lower(): value for key, value in link.items()}
            if link.get("paatx", 0) or link.get("paarx", 0):
                notes.append("only the first array of each node is read")
                continue
            by_step = zip(*(link[name] for name in _QUANTITIES), strict=True)
            steps = [np.array(step, float).reshape(len(_QUANTITIES), -1) for step in by_step]
            links[int(link["tx"]), int(link["rx"])] = steps
    if not links:
        raise InputError("the trace holds no link")
    return [[links[link] for link in cells] for cells in _chosen_links(list(links), hints, notes)]


def _json_objects(text: str) -> Iterator[dict]:
    """The objects that follow one another, or that one list holds."""
    decoder, blank, end = json.JSONDecoder(), re.compile(r"\s*"), 0
    while (match := blank.match(text, end)) and match.end() < len(text):
        value, end = decoder.raw_decode(text, match.end())
        yield from value if isinstance(value, list) else [value]


def _drive(steps: Steps, settings: _Settings, notes: list[str]) -> DrivePaths:
    rays = max((step.shape[1] for step in steps), default=0)
    if not steps:
        raise InputError("the trace holds no time step")
    check_size(f"{len(steps):,} time steps of {rays:,} rays", 8 * len(_QUANTITIES) * len(steps) * rays)
    values = np.full((len(_QUANTITIES), len(steps), 1, max(rays, 1)), np.nan)
    for frame, step in enumerate(steps):
        values[:, frame, 0, : step.shape[1]] = step
    delay_s, gain_db, phase, departure_el, departure_az, arrival_el, arrival_az = values
    if (wrong := np.argwhere(np.isnan(values).any(axis=0) & ~np.isnan(values).all(axis=0))).size:
        raise InputError(f"time step {wrong[0, 0]}, ray {wrong[0, 2]}: a value is missing")
    with np.errstate(over="ignore", invalid="ignore"):
        if _lacks_carrier_phase(gain_db, phase):
            carrier_hz = settings.carrier_hz or _USUAL_CARRIER_HZ
            phase = phase - 2 * np.pi * carrier_hz * delay_s
            if settings.carrier_hz is None:
                notes.append(
                    f"the carrier's phase is added from the delays, at NIST's usual {carrier_hz / 1e9:g} GHz"
                )
        gain = 10 ** (gain_db / 20) * np.exp(1j * phase)
    departure_deg = np.stack([departure_az, 90 - departure_el], axis=-1)
    arrival_deg = np.stack([arrival_az, 90 - arrival_el], axis=-1)
    # The angles are in each node's own axes, so they already follow its turns.
    return DrivePaths(gain, delay_s, departure_deg, arrival_deg, heading_deg=np.zeros(len(steps)))


def _lacks_carrier_phase(gain_db: np.ndarray, phase: np.ndarray) -> bool:
    """Most versions write only the half turn of each reflection, which the strongest rays show."""
    strongest = np.take_along_axis(
        phase, np.nan_to_num(gain_db, nan=-np.inf).argmax(axis=2)[..., None], axis=2
    )
    return bool(np.sum(np.abs(np.sin(strongest)) < 1e-3) > np.isfinite(strongest).sum() / 2)
