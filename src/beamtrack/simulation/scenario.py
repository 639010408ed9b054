"""A scenario as a source of episodes, simulated when they are asked for."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, astuple, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from beamtrack.episodes import TRUTH_AXES, Episodes
from beamtrack.formats.codebooks.reading import Beams
from beamtrack.formats.guards import naming
from beamtrack.radio.antennas import MeasuredPatterns
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.limits import MAX_BEAMS
from beamtrack.radio.streams import episode_keys
from beamtrack.radio.sweeper import Sweeper
from beamtrack.simulation.fixed_routes import Track
from beamtrack.simulation.hardware import ELEMENT_KEYS
from beamtrack.simulation.random_routes import Crossing, RandomDrive
from beamtrack.simulation.scenario_file import ROUTES, ScenarioSettings, read_scenario
from beamtrack.simulation.scene import Scene
from beamtrack.support.errors import InputError, unknown_name

FOLDER = Path(__file__).parent / "scenarios"
BUILT_IN = tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))
MAX_EPISODES = 1_000_000
MAX_EPISODE_VALUES = 50_000_000  # Frames times beams.
_DEFAULT_EPISODES, _DEFAULT_DURATION_S = 32, 20.0
_TRACED_FRAMES = 2048  # At once, over all cells; more would leave the cache.


def open_scenario(
    name_or_path: str | Path, overrides: Mapping[str, Any] | None = None, panel: Codebook | None = None
) -> "Scenario":
    """A built-in scenario or a TOML file, with the values at dotted keys such as `array.beams` replaced.

    `panel` gives one array's size and beams, in place of those that the `[array]` table designs.
    """
    overrides = overrides or {}
    if str(name_or_path).lower() in BUILT_IN:
        name, path = str(name_or_path).lower(), FOLDER / f"{str(name_or_path).lower()}.toml"
    elif (path := Path(name_or_path)).suffix:
        name = path.name
    else:
        raise unknown_name("scenario", str(name_or_path), BUILT_IN)
    if "route.file" in overrides and path.parent == FOLDER:
        name = Path(overrides["route.file"]).name
    replaceable = [
        key for key in ELEMENT_KEYS if "array.codebook" in overrides and f"array.{key}" not in overrides
    ]
    return Scenario(read_scenario(path, overrides, name), name, replaceable, panel)


class Scenario:
    """A `Source` whose episode n is a function of the settings, the seed and n.

    `replaceable` names the keys of its array that measured patterns may stand in for.
    """

    drive = None

    def __init__(
        self,
        settings: ScenarioSettings,
        name: str,
        replaceable: Collection[str] = (),
        panel: Codebook | None = None,
    ) -> None:
        self.settings, self.name, self.snr_db = settings, name, settings.snr_db
        notes: list[str] = []
        with naming(name):
            designed = settings.array.design(notes, replaceable) if panel is None else Beams(panel)
            self.codebook = self._whole_codebook(designed.codebook, settings.array.described)
            built = self._whole_codebook(settings.array.built_codebook(designed))
            self.sweeper = Sweeper(built, designed.patterns or settings.array.pattern, settings.user.array)
        self._traced_frames = _TRACED_FRAMES // len(settings.stations)
        self.frame_period_s = settings.frame_period_ms / 1000
        self._duration_s = settings.duration_s or _DEFAULT_DURATION_S
        self._fixed_m: list[np.ndarray] = []
        self.notes = tuple(notes)
        station = settings.station
        if isinstance(settings.route, RandomDrive | Crossing):
            if np.any([*station.position_m[:2], station.facing_deg]) or station.lat_lon_deg:
                raise self._error(
                    "random routes lie in front of the array: only the station's height and tilt apply"
                )
            self._frames = np.array([len(self._times_s(self._duration_s))])
        else:
            self._place_tracks(settings.route.tracks(station.lat_lon_deg))
            self._frames = np.array([len(position_m) for position_m in self._fixed_m])

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.name}: {cause}")

    def _whole_codebook(self, panel: Codebook, described: bool = True) -> Codebook:
        """A panel's beams, for each panel, beam of the user and cell."""
        panels, cells = self.settings.array.panels, len(self.settings.stations)
        ue_beams = self.settings.user.paired_beams
        if (beams := panel.beams * panels * ue_beams * cells) > MAX_BEAMS:
            raise InputError(
                f"{panel.beams} beams × {panels} panels × {ue_beams} beams of the user × {cells} cells "
                f"make {beams:,}, and a codebook has at most {MAX_BEAMS:,}"
            )
        if panels > 1 and panel.beam_u is None:
            raise InputError("a ring of panels needs beams whose directions are known")
        book = panel.with_panels(panels) if panels > 1 else panel
        if not described:
            in_line = panels == 1 and "line" in book.layout.names
            book = Codebook(book.beams, servable=book.servable, unordered=not in_line)
        book = book.with_ue_beams(ue_beams) if ue_beams > 1 else book
        return book.with_cells(cells) if cells > 1 else book

    def _times_s(self, duration_s: float) -> np.ndarray:
        frames = int(min(duration_s / self.frame_period_s + 1e-6, MAX_EPISODE_VALUES)) + 1
        if frames < 2:
            raise self._error(
                f"the route lasts {duration_s:g} s, less than one frame of {self.frame_period_s:g} s"
            )
        if frames * self.codebook.beams > MAX_EPISODE_VALUES:
            raise self._error(
                f"{duration_s:g} s in frames of {self.frame_period_s:g} s exceed the limit of "
                f"{MAX_EPISODE_VALUES:,} frames times beams in an episode; set a shorter duration_s"
            )
        return np.arange(frames) * self.frame_period_s

    def _place_tracks(self, tracks: list[Track]) -> None:
        """Sample the tracks once a frame."""
        station, limit_s = self.settings.station, self.settings.duration_s or np.inf
        lasting = [track for track in tracks if track.time_s[-1] >= self.frame_period_s] or tracks[:1]
        if len(lasting) < len(tracks):
            self.notes += (f"{len(tracks) - len(lasting)} routes shorter than a frame were left out",)
        for track in lasting:
            map_m = track.at(self._times_s(min(track.time_s[-1], limit_s)))
            height_m = map_m[:, 2] if map_m.shape[1] > 2 else np.full(len(map_m), self.settings.user.height_m)
            self._fixed_m.append(np.column_stack([map_m[:, :2], height_m]))
        place_m, facing_deg = np.mean(station.position_m[:2], axis=1), np.mean(station.facing_deg)
        broadside = np.cos(np.radians(facing_deg)), np.sin(np.radians(facing_deg))
        behind = np.mean((np.concatenate(self._fixed_m)[:, :2] - place_m) @ broadside < -1e-6)
        if behind and self.settings.array.panels == len(self.settings.stations) == 1:
            self.notes += (
                f"the user is behind the array in {100 * behind:.3g}% of the frames, which folds onto its "
                f"front; the station is at {tuple(place_m.tolist())} m and faces {facing_deg:g}°",
            )

    def frame_counts(self, episodes: int | None) -> np.ndarray:
        from_file = len(self._frames) if hasattr(self.settings.route, "file") else None
        default = self.settings.episodes or from_file or _DEFAULT_EPISODES
        count = default if episodes is None else episodes
        if count > MAX_EPISODES:
            raise self._error(f"a scenario gives at most {MAX_EPISODES:,} episodes, not {count:,}")
        return np.resize(self._frames, count)

    @property
    def resolved_settings(self) -> dict[str, Any]:
        """Every setting, defaults included, as JSON values. Files go by name, so they may move."""
        values = json.loads(json.dumps(asdict(self.settings), default=lambda path: path.name))
        values["route"]["kind"] = next(
            kind for kind, cls in ROUTES.items() if type(self.settings.route) is cls
        )
        return values

    def fingerprint(self) -> str:
        digest = sha256(f"{self.resolved_settings}{self.sweeper.codebook.fingerprint}".encode())
        antenna = self.sweeper.antenna
        patterns = astuple(antenna) if isinstance(antenna, MeasuredPatterns) else ()
        for array in (*patterns, *self._fixed_m):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def positions_m(self, start: int, stop: int, seed: int) -> np.ndarray:
        """position_m[episode, frame, xyz] on the map, z above ground. Ended routes stand still."""
        numbers, route = np.arange(start, stop), self.settings.route
        if isinstance(route, RandomDrive | Crossing):
            time_s = self._times_s(self._duration_s)
            place_m = route.positions_m(episode_keys(seed, "route", numbers), time_s, self._duration_s)
            return np.stack(
                [place_m.real, place_m.imag, np.full(place_m.shape, self.settings.user.height_m)], 2
            )
        chosen = [self._fixed_m[number % len(self._fixed_m)] for number in numbers]
        frames = np.arange(max(map(len, chosen)))
        return np.stack([position_m[np.minimum(frames, len(position_m) - 1)] for position_m in chosen])

    def scene(self, start: int, stop: int, seed: int) -> Scene:
        """The geometry and the paths of these episodes."""
        return Scene(self.settings, start, self.positions_m(start, stop, seed), seed)

    def take(self, start: int, stop: int, seed: int) -> Episodes:
        lengths = self._frames[np.arange(start, stop) % len(self._frames)]
        power_db = np.full((stop - start, lengths.max(), self.codebook.beams), np.nan, np.float32)
        truth: dict[str, Any] = {
            name: np.full(power_db.shape[:2] + axes, np.nan) for name, axes in TRUTH_AXES.items()
        }
        step = max(1, self._traced_frames // lengths.max())
        for first in range(0, stop - start, step):
            rows = slice(first, min(first + step, stop - start))
            scene = self.scene(start + rows.start, start + rows.stop, seed)
            self._sweep(scene, lengths[rows], power_db[rows])
            user = scene.user_direction()
            for name, values in (("true_u", user.y), ("true_v", user.z), ("user_m", scene.position_m)):
                truth[name][rows, : values.shape[1]] = values
        for values in truth.values():
            values[np.arange(lengths.max()) >= lengths[:, None]] = np.nan
        if self.settings.array.panels > 1:  # One panel's u and v do not say where round a ring the user is.
            truth["true_u"] = truth["true_v"] = None
        return Episodes(
            power_db,
            self.frame_period_s,
            self.codebook,
            snr_db=self.settings.snr_db,
            name=self.name,
            notes=self.notes,
            **truth,
        )

    def _sweep(self, scene: Scene, lengths: np.ndarray, power_db: np.ndarray) -> None:
        """Fill the first lengths[episode] frames of power_db[episode, frame, beam]."""
        array, bandwidth_hz = self.settings.array, self.settings.bandwidth_mhz * 1e6
        keys = scene.keys("hardware")
        errors = array.element_errors(keys, len(self.settings.stations), self.sweeper.codebook.elements or 0)
        for first in range(0, lengths.max(), self._traced_frames):
            frames = slice(first, min(first + self._traced_frames, lengths.max()))
            for episode, ideal in enumerate(scene.links(frames)):
                links = [
                    replace(link, element_errors=own)
                    for link, own in zip(ideal, errors[episode], strict=True)
                ]
                power_db[episode, frames] = self.sweeper.path_power_db(links, bandwidth_hz)
        for episode, length in enumerate(lengths):
            own_db, pairs = power_db[episode], self.settings.user.paired_beams
            own_db[:length], own_db[length:] = array.distort(keys[[episode]], own_db[:length], pairs), np.nan
