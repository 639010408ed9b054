"""`calibrate`: a codebook for beams that nobody described, learned from full sweeps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from beamtrack.calibration.choice import Wanted
from beamtrack.calibration.stations import LABELS, Station, calibrate_station, joined_codebook
from beamtrack.episodes import Episodes, Source, each_batch
from beamtrack.formats.guards import first_few, naming
from beamtrack.formats.options import SourceOptions
from beamtrack.radio.codebook import Codebook, parse_shape
from beamtrack.radio.station_sweeps import station_tables
from beamtrack.sources import Spec, check_output, count_frames, open_sources
from beamtrack.support.errors import InputError
from beamtrack.support.files import atomic_path
from beamtrack.support.settings import build

_LISTED_BEAMS = 16


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` learned.

    Attributes:
        codebook: The beams in their own order, with their positions or their neighbours.
        lit: [beam] Whether the sweeps showed its main lobe. The places of the others are guesses.
        findings: For each cell, its layout in words.
    """

    codebook: Codebook
    lit: np.ndarray
    findings: tuple[str, ...]
    notes: tuple[str, ...]

    def lines(self) -> list[str]:
        """A line for each note and finding."""
        return [*(f"note: {note}" for note in self.notes), *self.findings]

    def __str__(self) -> str:
        return "\n".join(self.lines())


def calibrate(
    sources: Spec | Iterable[Spec],
    out: str | PathLike[str] | None = None,
    *,
    layout: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> Calibration:
    """Learn how a radio's beams lie from its full sweeps: as a line, a ring, a plane, or irregular sectors.

    Args:
        sources: Files, folders or `Episodes` with the same beams. Only their powers are used.
        out: An .npz file to write, for `codebook=` and `--codebook`. It is replaced only with `overwrite`.
        layout: "line", "ring", "ROWSxCOLUMNS" or "unordered", where the kind is known but not the order.
        options: As in `load`, like `episodes` and `seed`.

    Raises:
        InputError: If the sweeps are partial, or show too few of the beams.
    """
    if out is not None and (Path(out).suffix.lower() != ".npz" or Path(out).is_dir()):
        raise InputError(f"{out}: the codebook must be a file that ends in .npz")
    wanted = _wanted(layout)
    specs = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    opened = open_sources(specs, build(SourceOptions, options, "calibrate"), check_order=False)
    if out is not None:
        check_output(Path(out), overwrite, [*specs, *opened, *options.values()])
    book = _shared_beams(opened)
    counts = [count_frames(source, episodes, seed) for source in opened]

    def batches() -> Iterator[Episodes]:
        for source, frames in zip(opened, counts, strict=True):
            yield from each_batch(source, frames, seed)

    stations, findings, lit = [], [], np.zeros(book.beams + 1, bool)
    notes = list(dict.fromkeys(note for source in opened for note in source.notes))
    for table in station_tables(book, wide=True):
        cell = "" if book.cell is None else f"cell {book.cell[table.max()]}: "
        with naming(f"{opened[0].name}{' and the others' * (len(opened) > 1)}: {cell}".removesuffix(": ")):
            station = calibrate_station(batches, table, int(book.servable[table.max(axis=0)].sum()), wanted)
        stations.append(station)
        lit[table] = station.similarity.lit
        findings.append(cell + _finding(station))
        notes += [cell + note for note in _doubts(station, book)]
    codebook = joined_codebook(book, stations)
    if len({(found.arrangement.grid is None, found.arrangement.ring) for found in stations}) > 1:
        kind = "unordered" if codebook.unordered else "open at its ends"
        notes.append(f"a codebook has one kind of layout and the cells differ, so each is written as {kind}")
    if out is not None:
        with naming(str(out)), atomic_path(Path(out)) as partial, partial.open("wb") as file:
            np.savez(file, **codebook.arrays())  # type: ignore[arg-type]
    return Calibration(codebook, lit[:-1], tuple(findings), tuple(notes))


def _wanted(layout: str | None) -> Wanted:
    kind = None if layout is None else str(layout).strip().lower()
    if kind is None or kind in ("line", "ring", "unordered"):
        return kind
    return parse_shape(kind, "--layout", "line, ring, unordered or ")


def _shared_beams(sources: list[Source]) -> Codebook:
    first, *others = sources
    for other in others:
        for name in ("beams", *LABELS):
            if not np.array_equal(getattr(first.codebook, name), getattr(other.codebook, name)):
                raise InputError(
                    f"{first.name} and {other.name} differ in their {name}; calibrate one radio at a time"
                )
    return first.codebook


def _finding(station: Station) -> str:
    found, similarity = station.arrangement, station.narrow
    agreement = f"{found.agreement:.0%} of similar beams lie side by side"
    if found.grid is None:
        agreement = f"on the best line or plane, {agreement}"
    return (
        f"{len(similarity.lit):,} beams form {found} (from {similarity.sweeps:,} clear sweeps; {agreement})."
    )


def _doubts(station: Station, book: Codebook) -> Iterator[str]:
    found, lit = station.arrangement, station.narrow.lit
    if not lit.all():
        unlit = station.table.max(axis=0)[: len(lit)][~lit]
        numbers = np.unique(unlit if book.beam_id is None else book.beam_id[unlit])
        listed = first_few(numbers.tolist(), _LISTED_BEAMS)
        yield (
            f"no user passed through {len(unlit):,} of the {len(lit):,} beams ({listed}), so how they lie "
            "is a guess; add drives that reach them if your users do"
        )
    if found.grid is not None and not found.fits:
        yield "the sweeps fit the layout that --layout asks for badly; leave it out to find a better one"
