"""A DeepMIMO 4 scenario folder. It holds paths alone, so the user names the arrays and a run of receivers."""

import json
import re
from pathlib import Path

import numpy as np

from beamtrack.formats.binary.stores import open_store
from beamtrack.formats.channels.paths import DrivePaths, side_by_side
from beamtrack.formats.channels.ray_tracer_files import deepmimo_links
from beamtrack.formats.channels.swept_paths import SweptPaths, sweep_paths
from beamtrack.formats.guards import check_file, naming, parsing, within
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import PERIOD_TOLERANCE
from beamtrack.support.errors import InputError, unknown_name

_PATH_MATRICES, _ARRIVAL_MATRICES = ("power", "phase", "delay", "aod_az", "aod_el"), ("aoa_az", "aoa_el")
_MAX_PARAMS_BYTES = 2**24
# A step this many times the usual one is the start of a grid's next row, not a drive.
_JUMP = 5


def read_deepmimo(folder: Path, hints: Hints) -> SweptPaths:
    """An episode for each run of receivers, and a cell for each transmitter."""
    notes: list[str] = []
    chosen = _choose_links(deepmimo_links(folder), hints, notes)
    user_m = _matrix(folder, "rx_pos", chosen[0])
    if user_m.ndim != 2 or user_m.shape[1] != 3:
        raise InputError(f"rx_pos has shape {user_m.shape}, not [receiver, xyz]")
    runs = _runs(user_m, hints, notes)
    by_cell = [_read_link(folder, link, user_m, runs, hints, notes) for link in chosen]
    drives = [side_by_side(cells) for cells in zip(*by_cell, strict=True)]
    period_s = _period_s([user_m[run] for run in runs], hints)
    return sweep_paths(drives, "DeepMIMO scenario", period_s, hints, list(dict.fromkeys(notes)), centred=True)


def _choose_links(known: dict[str, str], hints: Hints, notes: list[str]) -> list[str]:
    """The ends of the names of the links' files. They must share their receivers."""
    chosen: dict[str, None] = {}
    for wanted in (text.strip() for text in (hints["transmitter"] or "").split(",")):
        by_number = wanted.isdecimal() and len(wanted) < 3
        found = list(known)[int(wanted) :][:1] if by_number else [name for name in known if wanted in name]
        if not found:
            raise InputError(f"--transmitter: {unknown_name('link', wanted, list(known)[:20])}")
        chosen |= dict.fromkeys(found)
    if len(sets := {name.rpartition("_")[2] for name in chosen}) > 1:
        raise InputError(
            "the links lead to several sets of receivers; choose a set, such as "
            f"--transmitter {max(sets)}, or links from: {', '.join(list(chosen)[:20])}"
        )
    if len(chosen) > 1:
        notes.append(f"the cells are the links {', '.join(chosen)} (see --transmitter)")
    return [name + known[name] for name in chosen]


def _read_link(
    folder: Path, link: str, user_m: np.ndarray, runs: list[np.ndarray], hints: Hints, notes: list[str]
) -> list[DrivePaths]:
    """One cell's paths along each run. Powers are in dB and angles in degrees, with "el" from the zenith."""
    names = _PATH_MATRICES + (_ARRIVAL_MATRICES if hints["ue_array"] else ())
    paths = {name: _matrix(folder, name, link) for name in names}
    station_m, shape = _matrix(folder, "tx_pos", link), paths["power"].shape
    if (
        len(shape) != 2
        or 0 in shape
        or any(matrix.shape != shape for matrix in paths.values())
        or (len(user_m), station_m.size) != (shape[0], 3)
    ):
        shapes = ", ".join(f"{name} {matrix.shape}" for name, matrix in (paths | {"rx_pos": user_m}).items())
        raise InputError(f"the matrices are not all [receiver, path] for a single antenna: {shapes}")
    if _lacks_carrier_phase(folder, link, paths):
        paths["phase"] = paths["phase"] - 360 * (paths["delay"].astype(float) * _carrier_hz(folder) % 1)
        notes.append("every direct path has the same phase, so the carrier phase was added from the delays")
    drives = []
    for run in runs:
        own = {name: matrix[run, None].astype(float) for name, matrix in paths.items()}
        with np.errstate(over="ignore", invalid="ignore"):
            gain = 10 ** (own["power"] / 20) * np.exp(1j * np.radians(own["phase"]))
        departure_deg, arrival_deg = (
            np.stack([own[f"{end}_az"], 90 - own[f"{end}_el"]], axis=-1) if f"{end}_az" in own else None
            for end in ("aod", "aoa")
        )
        assert departure_deg is not None
        drives.append(
            DrivePaths(
                gain, own["delay"], departure_deg, arrival_deg, user_m[run], station_m=station_m.reshape(1, 3)
            )
        )
    return drives


def _matrix(folder: Path, name: str, link: str) -> np.ndarray:
    path = within(folder, f"{name}_{link}")
    with naming(path.name), open_store(path) as store:
        matrix = store["array" if "array" in store else name]
        if np.iscomplexobj(matrix):
            raise InputError("the values must be real")
        return matrix


def _lacks_carrier_phase(folder: Path, link: str, paths: dict[str, np.ndarray]) -> bool:
    """Some conversions from Sionna keep only the phase of the reflections, which a direct path shows."""
    if (
        not (folder / f"inter_{link}").exists()
        or (kinds := _matrix(folder, "inter", link)).shape != paths["phase"].shape
    ):
        return False
    direct = (kinds == 0) & np.isfinite(paths["phase"])
    return (
        len(np.unique(paths["delay"][direct])) > 2
        and np.abs(np.sin(np.radians(paths["phase"][direct]))).max() < 1e-3
    )


def _carrier_hz(folder: Path) -> float:
    with naming("params.json"):
        check_file(path := within(folder, "params.json"), _MAX_PARAMS_BYTES)
        with parsing("JSON with rt_params.frequency"):
            return float(json.loads(path.read_bytes())["rt_params"]["frequency"])


def _runs(user_m: np.ndarray, hints: Hints, notes: list[str]) -> list[np.ndarray]:
    """The receivers along each route."""
    count = len(user_m)
    if hints["receivers"] is None:
        steps_m = np.linalg.norm(np.diff(user_m, axis=0), axis=1)
        if steps_m.size and (jumps := np.flatnonzero(steps_m > _JUMP * np.quantile(steps_m, 0.75))).size:
            raise InputError(
                f"the {count:,} receivers are no route: they jump {steps_m[jumps[0]]:.0f} m after "
                f"{jumps[0]}; choose a run, such as --receivers 0:{jumps[0] + 1}"
            )
        notes.append(f"all {count:,} receivers, in order, form the route (see --receivers)")
        return [np.arange(count)]
    runs = []
    for text in hints["receivers"].split(","):
        match = re.fullmatch(r"(\d{0,9}):(\d{0,9})(?::(-?[1-9]\d{0,8}))?", text.strip())
        bounds = [int(part) if part else None for part in match.groups()] if match else []
        run = np.arange(count)[slice(*bounds)] if match else np.arange(0)
        if len(run) < 2 or (bounds[1] or 0) > count:
            raise InputError(
                f"--receivers {text}: write START:STOP[:STEP] for two or more of the receivers 0:{count}"
            )
        runs.append(run)
    return runs


def _period_s(routes_m: list[np.ndarray], hints: Hints) -> float | None:
    if hints["speed_m_s"] is None:
        return None
    steps_m = [
        np.median(np.linalg.norm(np.diff(own, axis=0), axis=1)) if len(own) > 1 else 0 for own in routes_m
    ]
    if not hints["speed_m_s"] or not np.all(np.array(steps_m) > 0):
        raise InputError("--speed-m-s gives a frame period only if it is above 0 and the receivers lie apart")
    if np.ptp(steps_m) > PERIOD_TOLERANCE * steps_m[0]:
        raise InputError(
            "the runs differ in the spacing of their receivers, so --speed-m-s gives no single period"
        )
    return float(steps_m[0]) / hints["speed_m_s"]
