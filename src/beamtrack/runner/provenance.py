"""The record of all that made a result, which `settings.json` holds. People share it."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from beamtrack.episodes import Source
from beamtrack.radio.conditions import Conditions
from beamtrack.report.text import distinct_names, without_folders
from beamtrack.runner.fingerprints import TrackerFiles, code_digest
from beamtrack.runner.folder import FORMAT_VERSION, file_digest
from beamtrack.runner.records import source_names
from beamtrack.runner.request import FileNames, map_paths, remember_paths
from beamtrack.runner.tracker_specs import TrackerSpec, settings_of
from beamtrack.support.version import __version__

# Hashing a larger file would take longer than a run on its first episodes. Its fingerprint still covers it.
_MAX_HASHED_BYTES = 2**28
_MAX_TEXT = 200
_installed_version = cache(version)  # A process keeps the libraries that it has loaded.


def versions() -> dict[str, str]:
    """The versions that the numbers depend on."""
    libraries = {name: _installed_version(name) for name in ("numpy", "scipy", "numba", "onnxruntime")}
    return {"beamtrack": __version__, "python": platform.python_version()} | libraries


def period_and_snr(source: Source, conditions: Conditions) -> tuple[float, float | None]:
    """The frame period in s, or NaN; and the SNR in dB, if the noise is set by one."""
    about = getattr(source, "about", source)
    own_snr_db = getattr(about, "snr_db", None) if conditions.noise_db is None else None
    snr_db = own_snr_db if conditions.snr_db is None else conditions.snr_db
    return getattr(about, "frame_period_s", np.nan), snr_db


def describe_sources(
    sources: Sequence[Source], fingerprints: Sequence[str], conditions: Conditions
) -> list[dict[str, Any]]:
    """For each source, the codebook, the frame period and the noise that really apply."""
    described = []
    for name, source, fingerprint in zip(source_names(sources), sources, fingerprints, strict=True):
        book, (frame_period_s, snr_db) = source.codebook, period_and_snr(source, conditions)
        codebook = {
            "beams": book.beams,
            "servable_beams": book.servable_beams,
            "layout": sorted(book.layout.names),
            "array": book.elements and book.shape,
            "directions_known": book.beam_u is not None,
            "fingerprint": book.fingerprint,
        }
        described.append(
            {
                "name": name,
                "fingerprint": fingerprint,
                "codebook": codebook,
                "frame_period_ms": round(1000 * frame_period_s, 9),
                "snr_db": snr_db,
                "noise_db": conditions.noise_db,
                "scenario": getattr(source, "resolved_settings", None),
            }
        )
    return described


class Record:
    """Made before the work, so that its hashes are those of what was played.

    Attributes:
        values: The record, as plain JSON values.
        notes: Where it cannot vouch for what is played.
    """

    def __init__(
        self,
        request: Mapping[str, Any],
        variants: Sequence[TrackerSpec],
        folders: Sequence[Path],
        **resolved: Any,
    ) -> None:
        """Record a request whose paths are absolute, under names that start from one of the `folders`.

        `variants` holds each tracker once for every way in which it is set.
        """
        self._names = FileNames(folders)
        self.notes: list[str] = []
        trackers: dict[str, dict[str, Any]] = {}
        digests: dict[str, dict[Path, str]] = {}
        for variant in variants:
            own, files = _plain(settings_of(variant.build())), TrackerFiles(variant)
            shared = trackers.get(variant.label, own)
            trackers[variant.label] = {
                name: value for name, value in own.items() if (name, value) in shared.items()
            }
            digests.setdefault(variant.label, {}).update(files.digests)
            self.notes += [
                f"{path.name} was edited after Python imported it, so the record may not fit what played"
                for path in files.stale
            ]
        asked = map_paths(request, self._names.name)
        self.values: dict[str, Any] = _plain(
            {
                "format": FORMAT_VERSION,
                **resolved,
                "trackers": trackers,
                "tracker_files": {
                    label: dict(zip(distinct_names(list(map(str, own))), own.values(), strict=True))
                    for label, own in digests.items()
                },
                "files": {name: _hash(path) for name, path in self._names.paths.items()},
                "request": asked,
                "defaults": asdict(Conditions()),
                "versions": versions(),
                "code": code_digest(),
            }
        )

    def write(self, staging: Path, out: Path) -> None:
        """Write `settings.json` into the folder whose files go to `out`."""
        (staging / "settings.json").write_text(json.dumps(self.values, indent=2) + "\n", encoding="utf-8")
        remember_paths(self._names.paths, self.values, out)


def _hash(path: Path) -> str | None:
    return file_digest(path) if path.is_file() and path.stat().st_size <= _MAX_HASHED_BYTES else None


def _plain(value: Any) -> Any:
    """Nested values as JSON holds them, without this machine's folders."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return without_folders(value) if isinstance(value, str) else without_folders(str(value))[:_MAX_TEXT]
