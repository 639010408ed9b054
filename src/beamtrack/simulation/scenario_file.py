"""What a scenario TOML may hold, and how it is read."""

import re
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from beamtrack.radio.conditions import ASSUMED_SNR_DB
from beamtrack.simulation.fixed_routes import Roundabout, RouteFile, Waypoints
from beamtrack.simulation.hardware import BEAM_KEYS, Array
from beamtrack.simulation.random_routes import Crossing, RandomDrive
from beamtrack.simulation.stations import MAX_STATIONS, FirstStation, Station
from beamtrack.simulation.surroundings import Surroundings
from beamtrack.simulation.user import User
from beamtrack.support.errors import InputError, unknown_name
from beamtrack.support.settings import Count, Positive, build, read_toml, settings

ROUTES: dict[str, type] = {
    "drive": RandomDrive,
    "crossing": Crossing,
    "roundabout": Roundabout,
    "waypoints": Waypoints,
    "file": RouteFile,
}
_FILE_KEYS = (("route", "file"), ("array", "codebook"))


@settings
class ScenarioSettings:
    """A scenario file's contents.

    Attributes:
        episodes: How many are played unless the user says. By default 32, or one for each route in a file.
        duration_s: The length of a random route (20 s by default), or where a fixed one is cut short.
        snr_db: The SNR unless the user says; `false` adds no noise.
        bandwidth_mhz: Power is averaged over this band; 0 is the carrier alone.
        other_stations: Further cells, each with the same array.
    """

    route: RandomDrive | Crossing | Roundabout | Waypoints | RouteFile
    episodes: Count | None = None
    duration_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    frame_period_ms: Positive = 100.0
    snr_db: float | None = ASSUMED_SNR_DB
    carrier_ghz: Annotated[float, Field(ge=0.1, le=1000)] = 28.0
    bandwidth_mhz: Annotated[float, Field(ge=0, le=20_000)] = 0.0
    array: Array = Array()
    station: FirstStation = FirstStation()
    other_stations: Annotated[tuple[Station, ...], Field(max_length=MAX_STATIONS - 1)] = ()
    user: User = User()
    world: Surroundings = Surroundings()

    @property
    def stations(self) -> tuple[Station, ...]:
        """The station of each cell."""
        return (self.station, *self.other_stations)


def read_scenario(path: Path, overrides: Mapping[str, Any], name: str) -> ScenarioSettings:
    """Read a scenario, with the values at dotted keys such as `route.speed_m_s` replaced."""
    values = read_toml(path)
    for table, key in _FILE_KEYS:
        if isinstance(values.get(table), dict) and isinstance(values[table].get(key), str):
            values[table][key] = path.parent / values[table][key]
    if {"route.file", "route.points_m", "route.kind"} & overrides.keys():
        values["route"] = {}
        if "route.kind" not in overrides:
            values.pop("duration_s", None)
            values.pop("episodes", None)
    if isinstance(array := values.get("array"), dict):
        for key in _replaced_array_keys(array, overrides):
            array.pop(key, None)
    values.setdefault("other_stations", [])
    for dotted in sorted(overrides, key=lambda dotted: dotted.count(".")):  # Whole tables before their keys.
        _replace(values, dotted.split("."), overrides[dotted], f"{name}: {dotted}")
    if values.get("snr_db") is False:
        values["snr_db"] = None
    return build(ScenarioSettings, values | {"route": _route(values.get("route", {}), name)}, name)


def _replace(holder: Any, keys: list[str], value: Any, where: str) -> None:
    """Set the value at nested keys. In a list of tables, a number picks one, and any other key is in each."""
    key, *inner = keys
    if isinstance(holder, dict) and inner:
        _replace(holder.setdefault(key, {}), inner, value, where)
    elif isinstance(holder, dict):
        holder[key] = deepcopy(value)
    elif not isinstance(holder, list) or (key.isdecimal() and not inner):
        raise InputError(f"{where}: what comes before {key} is not a table")
    elif not key.isdecimal():
        for table in holder:
            _replace(table, keys, value, where)
    elif int(key) < len(holder):
        _replace(holder[int(key)], inner, value, where)
    else:
        raise InputError(f"{where}: the scenario has {len(holder)} of these, numbered from 0")


def _replaced_array_keys(array: Mapping[str, Any], overrides: Mapping[str, Any]) -> tuple[str, ...]:
    """The keys of the file's array that no longer apply, because the overrides give another kind."""
    if "array.codebook" in overrides:
        return BEAM_KEYS
    if {"array.elements", "array.shape"}.isdisjoint(overrides):
        return ()
    same_kind = _has_rows(array.get("shape")) == _has_rows(overrides.get("array.shape"))
    return ("elements", "shape", *(() if same_kind else BEAM_KEYS))


def _has_rows(shape: Any) -> bool:
    """Whether a shape as typed, such as "4x8" or [4, 8], has more than one row."""
    return shape is not None and re.findall(r"\d+", str(shape))[:1] != ["1"]


def _route(table: Any, name: str) -> Any:
    if not isinstance(table, dict):
        raise InputError(f"{name}: route must be a table")
    implied = "file" if "file" in table else "waypoints" if "points_m" in table else "drive"
    kind = str(table.pop("kind", implied)).lower()
    if kind not in ROUTES:
        raise InputError(f"{name}: {unknown_name('route kind', kind, ROUTES)}")
    return build(ROUTES[kind], table, f"{name}: {kind} route")
