"""Writing any source as a sweeps file, a batch at a time."""

import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from beamtrack.episodes import TRUTH_AXES, Episodes, Source, each_batch
from beamtrack.formats.guards import MAX_STREAMED_BYTES, check_size
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError
from beamtrack.support.files import atomic_path


def write_sweeps(source: Source, counts: np.ndarray, seed: int, out: Path, overwrite: bool = False) -> None:
    """Write `out` as .npz or .csv. It appears whole or not at all, and replaces a file only on request."""
    write = {".npz": _write_npz, ".csv": _write_csv}.get(out.suffix.lower())
    if write is None or out.is_dir():
        raise InputError(f"{out}: the output must be a file that ends in .npz or .csv")
    if out.exists() and not overwrite:
        raise InputError(f"{out}: the file exists; choose another name, or replace it with --overwrite")
    try:
        with atomic_path(out) as partial:
            write(source, counts, seed, partial)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror or error}") from None


def _write_npz(source: Source, counts: np.ndarray, seed: int, path: Path) -> None:
    book = source.codebook
    shape = (len(counts), int(counts.max()), book.beams)
    check_size(
        f"{source.name}: power_db of shape {shape}", 4 * np.prod(shape, dtype=float), MAX_STREAMED_BYTES
    )
    # Powers hardly compress, but padding does.
    method = zipfile.ZIP_DEFLATED if counts.mean() < shape[1] / 2 else zipfile.ZIP_STORED
    batches = each_batch(source, counts, seed)
    first = next(batches)
    small: dict[str, Any] = {"frame_period_s": first.frame_period_s, "snr_db": first.snr_db}
    small |= book.arrays()
    small["drive"] = None if source.drive is None else source.drive[: len(counts)]
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive, ExitStack() as stack:
        # An archive takes one array at a time, so each truth waits in a file of its own.
        waiting = {name: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for name in TRUTH_AXES}
        known: set[str] = set()
        with _begin_array(archive, "power_db", shape, "<f4") as member:
            for batch in chain([first], batches):
                known |= batch.truth.keys()
                _append(member, batch.power_db, shape[1], "<f4")
                for name, axes in TRUTH_AXES.items():
                    unknown = np.empty((len(batch), 0, *axes))
                    _append(waiting[name], batch.truth.get(name, unknown), shape[1], "<f8")
        for name in sorted(known):
            waiting[name].seek(0)
            with _begin_array(archive, name, shape[:2] + TRUTH_AXES[name], "<f8") as member:
                shutil.copyfileobj(waiting[name], member)
        for name, value in small.items():
            if value is not None:
                with archive.open(f"{name}.npy", "w") as member:
                    npy.write_array(member, np.asarray(value), allow_pickle=False)


def _begin_array(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...], dtype: str) -> IO[bytes]:
    member = archive.open(f"{name}.npy", "w", force_zip64=True)
    npy.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": shape})
    return member


def _append(file: IO[bytes], values: np.ndarray, frames: int, dtype: str) -> None:
    """Write values[episode, frame, ...], with each episode padded to `frames`."""
    padding = np.full((frames - values.shape[1], *values.shape[2:]), np.nan, dtype).tobytes()
    for episode in values:
        file.write(episode.astype(dtype, copy=False).tobytes() + padding)


def _write_csv(source: Source, counts: np.ndarray, seed: int, path: Path) -> None:
    import pyarrow as pa  # Slow to import, and only text needs it.
    from pyarrow import csv

    names = ["episode", "time_s", *_beam_names(source.codebook)]
    written = 0
    with path.open("wb") as file:
        file.write(f"{','.join(names)}\n".encode())
        for batch in each_batch(source, counts, seed):
            episode, frame = np.nonzero(np.arange(batch.power_db.shape[1]) < batch.lengths[:, None])
            time_s, power_db = np.round(frame * batch.frame_period_s, 9), batch.power_db[episode, frame]
            table = pa.table([episode + written, time_s, *power_db.T], names=names)
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))
            written += len(batch)


def not_in_csv(episodes: Episodes) -> list[str]:
    """What these episodes have and a CSV cannot hold, by the names of the sweeps file's arrays."""
    book = episodes.codebook
    number, kept = _beam_numbers(book), {"cell", "ue_beam"}
    kept |= {"beam_id"} if book.beam_id is not None and np.array_equal(number, book.beam_id) else set()
    order = np.lexsort([own for own in (book.ue_beam, number, book.cell) if own is not None])
    described = ", ".join(name for name in book.arrays() if name not in kept)
    return [
        *[f"the codebook ({described})"] * bool(described),
        *episodes.truth,
        *(name for name in ("drive", "snr_db") if getattr(episodes, name) is not None),
        *["the order of the beams"] * bool((np.diff(order) < 0).any()),
    ]


def _beam_numbers(book: Codebook) -> np.ndarray:
    """number[beam] in the names of a CSV's columns."""
    number = np.empty(book.beams, int)
    for link in range(book.layout.link.max() + 1):
        own = np.flatnonzero(book.layout.link == link)
        # A reader sorts beams by their numbers, so only those that rise can be kept.
        keeps_ids = book.beam_id is not None and (np.diff(book.beam_id[own], prepend=-1) > 0).all()
        number[own] = book.beam_id[own] if book.beam_id is not None and keeps_ids else np.arange(len(own))
    return number


def _beam_names(book: Codebook) -> list[str]:
    """Column names from which a reader gets each beam's cell, user's beam and number back."""
    names = [f"beam_{own}" for own in _beam_numbers(book)]
    if book.cell is not None:
        names = [f"cell_{cell}_{name}" for cell, name in zip(book.cell, names, strict=True)]
    if book.ue_beam is not None:
        names = [f"{name}_ue_beam_{own}" for own, name in zip(book.ue_beam, names, strict=True)]
    return names if book.cell is None and book.ue_beam is None else [f"{name}_db" for name in names]
