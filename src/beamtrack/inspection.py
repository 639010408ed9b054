"""`inspect`: what a source holds, gathered a batch at a time."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from beamtrack.episodes import Episodes, Source, each_batch
from beamtrack.formats.files import FileSource
from beamtrack.formats.live_log import is_live_log
from beamtrack.formats.mixing import rows_differ
from beamtrack.partial_logs import check_recorded
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.neighbours import RING_PERIOD
from beamtrack.report.inspection import SHOWN_EPISODES, Inspection
from beamtrack.report.live_log import draw_live_log
from beamtrack.sources import Spec, check_output, count_frames, open_source
from beamtrack.support.errors import InputError

_PICTURE_SUFFIXES = (".png", ".pdf", ".svg")


def inspect(
    spec: Spec,
    out: str | PathLike[str] | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> Inspection:
    """Say what was understood of a source, and draw it into `out` (.png, .pdf or .svg) if that is given.

    An existing file is replaced only with `overwrite`. The other arguments are as in `load`.
    """
    if out is not None and (Path(out).suffix.lower() not in _PICTURE_SUFFIXES or Path(out).is_dir()):
        raise InputError(f"{out}: the picture must be a file that ends in {', '.join(_PICTURE_SUFFIXES)}")
    source = open_source(spec, **options)
    if out is not None:
        check_output(Path(out), overwrite, [spec, source, *options.values()])
    counts, book, beams = count_frames(source, episodes, seed), source.codebook, source.codebook.beams
    step_counts, best_counts = np.zeros(beams, int), np.zeros(beams, int)
    lowest_db, highest_db, recorded, repeated, sample = np.inf, -np.inf, 0, 0, None
    for batch in each_batch(source, counts, seed):
        if sample is None:
            sample = batch.select(np.arange(min(len(batch), SHOWN_EPISODES)))
        signal, best = batch.has_signal, batch.best_beam
        follows = signal[:, 1:] & signal[:, :-1]
        step_counts += np.bincount(_steps(book, best[:, :-1][follows], best[:, 1:][follows]), minlength=beams)
        best_counts += np.bincount(best[signal], minlength=beams)
        lowest_db = np.min(batch.best_db, where=signal, initial=lowest_db)
        highest_db = np.max(batch.best_db, where=signal, initial=highest_db)
        recorded += batch.power_db.size - int(np.count_nonzero(np.isnan(batch.power_db)))
        repeated += _repeated_frames(batch, follows)
    assert sample is not None
    notes, refusal = source.notes, None
    if recorded < counts.sum() * beams:
        try:
            notes += check_recorded(source, episodes)
        except InputError as error:
            refusal = str(error).removeprefix(f"{source.name}: ")
    found = Inspection(
        name=source.name,
        kind=_kind(source),
        frame_counts=counts,
        frame_period_s=sample.frame_period_s,
        codebook=source.codebook,
        snr_db=sample.snr_db,
        best_db=(float(lowest_db), float(highest_db)),
        unrecorded_share=float(1 - recorded / (counts.sum() * beams)),
        repeated_frames=repeated,
        refusal=refusal,
        step_counts=step_counts,
        best_counts=best_counts,
        notes=notes,
        sample=sample,
    )
    if out is not None:
        try:
            _draw(found, source, Path(out))
        except OSError as error:
            raise InputError(f"{out}: cannot be written: {error.strerror or error}") from None
    return found


def _kind(source: Source) -> str:
    if isinstance(source, FileSource):
        return source.about.kind
    return "in memory" if isinstance(source, Episodes) else "simulated"


def _draw(found: Inspection, source: Source, out: Path) -> None:
    # Matplotlib is slow to import, and the findings alone do without it.
    from beamtrack.report.inspection_figure import draw_inspection

    if isinstance(source, FileSource) and len(source.paths) == 1 and is_live_log(Path(source.paths[0])):
        draw_live_log(Path(source.paths[0]), out)
    else:
        draw_inspection(found, out)


def _steps(book: Codebook, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How many of the station's beams lie from before[move] to after[move], for the moves within a cell."""
    layout = book.layout
    same_cell = layout.cell[before] == layout.cell[after]
    before, after = before[same_cell], after[same_cell]
    if book.unordered:
        return (layout.station_beam[before] != layout.station_beam[after]).astype(int)
    if layout.names & {"planar", "ring"}:
        apart = np.abs(layout.coordinates[before] - layout.coordinates[after])
        if layout.is_ring:
            apart[:, 0] = np.minimum(apart[:, 0], RING_PERIOD - apart[:, 0])
        return np.linalg.norm(apart / layout.spacing, axis=1).round().clip(0, book.beams - 1).astype(int)
    return np.abs(layout.station_beam[before] - layout.station_beam[after])


def _repeated_frames(batch: Episodes, follows: np.ndarray) -> int:
    """How many frames equal the one before, among those where follows[episode, frame - 1]."""
    episode, frame = np.nonzero(follows & (batch.best_db[:, 1:] == batch.best_db[:, :-1]))
    return int(np.sum(~rows_differ(batch.power_db[episode, frame], batch.power_db[episode, frame + 1])))
