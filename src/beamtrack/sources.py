"""Opening any SOURCE: files, folders, scenarios, routes, and arrays in Python."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from beamtrack.episodes import Episodes, Source
from beamtrack.formats.arrangement import arranged
from beamtrack.formats.detect import is_route
from beamtrack.formats.files import FileSource, open_files
from beamtrack.formats.guards import check_size, naming
from beamtrack.formats.options import Hints, SourceOptions
from beamtrack.formats.sweeps.writing import not_in_csv, write_sweeps
from beamtrack.support.errors import InputError, unknown_name
from beamtrack.support.settings import Count, Seed, build, settings

__all__ = ["SourceOptions", "load", "open_source", "open_sources", "simulate"]

Spec = str | PathLike[str] | Source

# The surroundings in which a route file is driven.
ROUTE_SCENARIO = "street"


@settings
class _Selection:
    episodes: Count | None
    seed: Seed


def open_sources(
    specs: Iterable[Spec], options: SourceOptions | None = None, check_order: bool = True
) -> list[Source]:
    """Open paths, names of built-in scenarios and ready-made sources, in order.

    A folder gives several sources if its files differ in codebook or frame period. An option that applies to
    none of the specs is an error. With `check_order`, beams that nobody described are given a layout.
    """
    hints = Hints(options or SourceOptions())
    sources = [source for spec in specs for source in _open(spec, hints)]
    if check_order:
        sources = [arranged(source, hints) for source in sources]
    if not sources:
        raise InputError("give at least one source")
    hints.refuse_unused(", ".join(source.name for source in sources))
    return sources


def open_source(spec: Spec, **options: Any) -> Source:
    """Open one source, to take its episodes a batch at a time. `options` are fields of `SourceOptions`."""
    first, *others = open_sources([spec], build(SourceOptions, options, "source options"))
    if others:
        raise InputError(
            f"{spec}: {first.name} and {others[0].name} differ in codebook, frame period or SNR, "
            "so they cannot be one set of episodes; give the files one by one"
        )
    return first


def count_frames(source: Source, episodes: int | None, seed: int) -> np.ndarray:
    """frames[episode] of the episodes that a user asked for, once the request is checked."""
    return source.frame_counts(build(_Selection, {"episodes": episodes, "seed": seed}, source.name).episodes)


def load(spec: Spec, *, episodes: int | None = None, seed: int = 0, **options: Any) -> Episodes:
    """Read or simulate a source into memory.

    Args:
        spec: A file, a folder, a scenario TOML or a built-in scenario's name.
        episodes: How many episodes a scenario makes, or how many of a file's first ones to read.
        seed: The seed of a scenario's random draws.
        options: Fields of `SourceOptions`.
    """
    source = open_source(spec, **options)
    counts = count_frames(source, episodes, seed)
    with naming(source.name):
        size_bytes = 4 * len(counts) * int(counts.max()) * source.codebook.beams
        check_size(f"{len(counts):,} episodes as one array (ask for fewer, or use open_source)", size_bytes)
    return source.take(0, len(counts), seed)


@dataclass(frozen=True)
class Written:
    """What `simulate` wrote, with what was assumed or left out on the way."""

    path: Path
    episodes: int
    frames: int
    beams: int
    notes: tuple[str, ...]


def simulate(
    spec: Spec,
    out: str | PathLike[str],
    *,
    episodes: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> Written:
    """Write a source as a sweeps file, .npz or .csv, a batch at a time.

    An existing file is replaced only with `overwrite`, and an input never. The rest is as in `load`.
    """
    source, out = open_source(spec, **options), Path(out)
    counts = count_frames(source, episodes, seed)
    check_output(out, overwrite, [spec, source, *options.values()])
    if isinstance(source, FileSource) and Path(str(spec)).resolve() == out.resolve().parent:
        raise InputError(f"{out}: this would put each drive in the folder twice; write it somewhere else")
    notes = source.notes
    if out.suffix.lower() == ".csv" and (left_out := not_in_csv(source.take(0, 1, seed))):
        if not source.codebook.servable.all():
            raise InputError(f"{out}: a CSV cannot say which beams can only be probed; write an .npz file")
        notes += (f"a CSV keeps only powers and times; .npz also keeps {', '.join(left_out)}",)
    write_sweeps(source, counts, seed, out, overwrite)
    return Written(out, len(counts), int(counts.sum()), source.codebook.beams, notes)


def check_output(out: Path, overwrite: bool, inputs: Iterable[object]) -> None:
    """Refuse to replace a file unasked, or one that the specs, sources and options in `inputs` name."""
    if not out.is_file():
        return
    for given in inputs:
        for path in given.paths if isinstance(given, FileSource) else [given]:
            if isinstance(path, str | PathLike) and Path(path).exists() and out.samefile(path):
                raise InputError(f"{out}: the output would replace an input; choose another name")
    if not overwrite:
        raise InputError(f"{out}: the file exists; choose another name, or replace it with --overwrite")


def _open(spec: Spec, hints: Hints) -> list[Source]:
    if not isinstance(spec, str | PathLike):
        if not hasattr(spec, "take") or not hasattr(spec, "frame_counts"):
            raise InputError(
                f"a source is a path, a scenario's name or Episodes, not {type(spec).__name__}; "
                "Episodes(power_db, frame_period_s) wraps an array"
            )
        return [spec]
    path = Path(spec)
    with naming(str(spec)):
        exists = bool(spec) and path.exists()
    if exists and is_route(path, hints):
        return [_open_scenario(ROUTE_SCENARIO, hints, {"route.file": str(path.resolve())})]
    if exists and path.suffix.lower() != ".toml" and not is_built_in(spec):
        return list(open_files(path, hints))
    if exists or is_built_in(spec):
        return [_open_scenario(str(spec), hints, {})]
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{spec}: no such file or folder")
    from beamtrack.simulation.scenario import BUILT_IN

    raise InputError(f"{spec}: no such file or folder, and {unknown_name('scenario', str(spec), BUILT_IN)}")


def is_built_in(spec: str | PathLike[str]) -> bool:
    """A bare name means the scenario even beside a folder of that name, which "./name" reaches."""
    if not isinstance(spec, str) or not spec.isidentifier():
        return False
    from beamtrack.simulation.scenario import BUILT_IN

    return spec in BUILT_IN


def _open_scenario(name: str, hints: Hints, overrides: dict[str, Any]) -> Source:
    from beamtrack.simulation.options import open_with_options  # Reading a file need not load the simulator.

    return open_with_options(name, hints, overrides)
