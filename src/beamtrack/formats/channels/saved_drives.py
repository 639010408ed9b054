"""Many saved channels as a source. Past a size, drives are swept again when they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from beamtrack.formats.binary.stores import Store, open_store
from beamtrack.formats.guards import FILE_CHANGED
from beamtrack.formats.options import Hints, SourceOptions
from beamtrack.formats.recording import Description, Recording, concatenate
from beamtrack.support.errors import InputError

_KEPT_BYTES = 2**26
DriveReaders = Callable[[Store, Hints], Sequence[Callable[[], Recording]]]
"""Gives, for each drive of a file, the function that reads and sweeps it."""


@dataclass(frozen=True, eq=False)
class SavedDrives:
    """Drives that were all swept once, of which only the descriptions were kept.

    Attributes:
        first_episodes: [drive + 1] Gaps in time may cut a drive into several episodes.
    """

    about: Description
    first_episodes: np.ndarray
    path: Path
    modified_ns: int
    readers: DriveReaders
    options: SourceOptions
    checksums: tuple[int, ...]

    def cut(self, start: int, stop: int) -> Recording:
        """Episodes `start` to `stop`."""
        about, firsts = self.about.cut(start, stop), self.first_episodes
        about.check_fits_in_memory()
        if self.path.stat().st_mtime_ns != self.modified_ns:
            raise InputError(FILE_CHANGED)
        with open_store(self.path) as store:
            readers = self.readers(store, Hints(self.options))
            drives = range(np.searchsorted(firsts, start, "right") - 1, np.searchsorted(firsts[:-1], stop))
            parts = [readers[own]().cut(max(start - firsts[own], 0), stop - firsts[own]) for own in drives]
        return replace(concatenate(parts), about=about)

    def checksum(self) -> tuple[int, ...]:
        """The CRCs of the first sweeps."""
        return self.checksums


def read_drives(store: Store, readers: DriveReaders, hints: Hints) -> Recording | SavedDrives:
    """Sweep each drive in turn, and keep the sweeps while they are small."""
    kept: list[Recording] = []
    abouts: list[Description] = []
    checksums: list[int] = []
    size_bytes = 0
    for read in readers(store, hints):
        drive = read()
        if abouts and not abouts[0].matches(drive.about):
            raise InputError(
                f"drive {len(abouts) + 1} differs from the first in its arrays, cells or frame period; "
                "save them in separate files, or choose a cell with --transmitter"
            )
        abouts.append(replace(drive.about, codebook=abouts[0].codebook) if abouts else drive.about)
        checksums += drive.checksum()
        size_bytes += drive.power_db.nbytes
        if size_bytes <= _KEPT_BYTES or len(abouts) == 1:
            kept.append(drive)
    if len(kept) == len(abouts):
        return concatenate(kept)
    path, options = store.path.resolve(), hints.options
    return SavedDrives(
        abouts[0].joined(abouts[1:]),
        np.cumsum([0, *(len(about.lengths) for about in abouts)]),
        path,
        path.stat().st_mtime_ns,
        readers,
        replace(options, codebook=options.codebook and options.codebook.resolve()),
        tuple(checksums),
    )
