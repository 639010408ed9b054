"""How recorded beams lie that nobody described: as the user says, or else as a line if the sweeps allow."""

from dataclasses import replace

import numpy as np

from beamtrack.episodes import Episodes, Source
from beamtrack.formats.files import FileSource
from beamtrack.formats.guards import naming
from beamtrack.formats.options import Hints
from beamtrack.radio.beam_order import contradiction
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.station_sweeps import station_tables, strongest_link

UNORDERED_NOTE = "the beams are taken as unordered, not as a line"
_SAMPLED_VALUES = 2**20
_SAMPLED_PARTS = 4
_LEAST_FRAMES = 256


def arranged(source: Source, hints: Hints) -> Source:
    """The source with the layout that applies to it. Scenarios and described beams keep their own."""
    book = source.codebook
    if not isinstance(source, FileSource | Episodes) or _is_described(book):
        return source
    notes = source.notes
    if hints["layout"] is not None:
        with naming(source.name):
            book = replace(book, unordered=False).arranged(hints["layout"])
        notes = tuple(note for note in notes if UNORDERED_NOTE not in note)
        if not book.unordered and not _is_described(book):
            # Positions say that this line is known, wherever its episodes go next.
            book = replace(book, beam_position=book.layout.coordinates)
    elif not book.unordered and (cause := _contradiction(source)):
        book = book.arranged("unordered")
        notes += (
            f"{UNORDERED_NOTE}, because {cause}; "
            "learn how they lie with beamtrack calibrate, or say it with --layout",
        )
    else:
        return source
    if isinstance(source, Episodes):
        return replace(source, codebook=book, notes=notes)
    return replace(source, about=replace(source.about, codebook=book, notes=notes))


def _is_described(book: Codebook) -> bool:
    return book.ring or any(
        column is not None for column in (book.beam_u, book.beam_position, book.own_neighbours)
    )


def _contradiction(source: FileSource | Episodes) -> str | None:
    power_db = _sample(source)
    causes = (contradiction(strongest_link(power_db, table)) for table in station_tables(source.codebook))
    return next(filter(None, causes), None)


def _sample(source: FileSource | Episodes) -> np.ndarray:
    """power_db[frame, beam] of a few stretches from all over the source, with a NaN frame after each."""
    counts, beams = source.frame_counts(None), source.codebook.beams
    frames = max(_SAMPLED_VALUES // beams, _LEAST_FRAMES)
    parts = 1 if len(counts) * counts.max() <= frames else min(_SAMPLED_PARTS, len(counts))
    stretches, allowed = [], frames // parts
    for part in np.array_split(np.arange(len(counts)), parts):
        padded = np.maximum.accumulate(counts[part]) * np.arange(1, len(part) + 1)
        first, fitting = int(part[0]), int(np.count_nonzero(padded <= allowed))
        batch = source.take(first, first + max(1, fitting))
        for power_db, length in zip(batch.power_db, counts[part], strict=False):
            pieces = (
                [power_db[:length]]
                if length <= allowed
                else np.array_split(power_db[:length], _SAMPLED_PARTS)
            )
            for piece in pieces:
                stretches += [piece[: allowed // len(pieces)].copy(), np.full((1, beams), np.nan, np.float32)]
    return np.concatenate(stretches)
