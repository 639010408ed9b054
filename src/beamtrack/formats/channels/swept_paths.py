"""Drives of paths as a source, swept a few episodes at a time so that memory stays flat."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from beamtrack.formats.channels.paths import DrivePaths
from beamtrack.formats.channels.radios import Radios, given_radios
from beamtrack.formats.guards import FILE_CHANGED, check_size, naming
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import Description, Recording
from beamtrack.formats.timeline import settle_period
from beamtrack.radio.conditions import ASSUMED_SNR_DB
from beamtrack.radio.sweeper import Sweeper
from beamtrack.support.errors import InputError


class Drives(Protocol):
    """A list of drives, or a file that reads one when asked."""

    def __len__(self) -> int: ...

    def __getitem__(self, episode: int, /) -> DrivePaths: ...


@dataclass(frozen=True, eq=False)
class SweptPaths:
    """Checked drives, which are swept when they are asked for.

    Attributes:
        checksums: [episode] Of each drive as it was when first read.
    """

    about: Description
    drives: Drives
    radios: Radios
    checksums: Sequence[int]

    def cut(self, start: int, stop: int) -> Recording:
        """Episodes `start` to `stop`."""
        about, radios = self.about.cut(start, stop), self.radios
        about.check_fits_in_memory()
        sweeper = Sweeper(radios.codebook, radios.antenna, radios.user)
        power_db, truths = np.empty((about.lengths.sum(), about.codebook.beams), np.float32), []
        for episode, rows in enumerate(np.split(power_db, about.lengths.cumsum()[:-1]), start):
            drive = self.drives[episode]
            if drive.checksum() != self.checksums[episode]:
                raise InputError(FILE_CHANGED)
            rows[:] = sweeper.path_power_db(radios.links(drive), radios.bandwidth_hz)
            rows[~drive.recorded] = np.nan
            truths.append(radios.truth(drive))
        return Recording(
            about, power_db, {name: np.concatenate([own[name] for own in truths]) for name in truths[0]}
        )

    def checksum(self) -> tuple[int, ...]:
        """Numbers that change whenever the episodes would, given their codebook."""
        return self.radios.checksum(), zlib.crc32(np.array(self.checksums).tobytes())


def sweep_paths(
    drives: Drives, kind: str, period_s: float | None, hints: Hints, notes: list[str], centred: bool = False
) -> SweptPaths:
    """Check the drives in one pass, and settle the arrays and beams that will sweep them."""
    radios = replace(given_radios(drives[0], hints, notes), centred=centred)
    lengths, checksums, silent = [], [], 0
    for episode in range(len(drives)):
        drive = drives[episode]
        frames = len(drive.gain)
        with naming(f"episode {episode}"):
            check_size(
                f"{frames:,} frames of {radios.codebook.beams:,} beams", 4 * frames * radios.codebook.beams
            )
            drive.check(with_delays=radios.bandwidth_hz > 0, with_arrival=radios.user is not None)
        lengths.append(frames)
        checksums.append(drive.checksum())
        silent += int(np.sum(~drive.used.any(axis=(1, 2))))
    if silent == sum(lengths):
        raise InputError("no frame holds any path")
    if silent:
        notes.append(f"frames with no path are not scored: {silent:,}")
    period_s = settle_period(period_s, hints, notes)
    about = Description(kind, np.array(lengths), period_s, radios.codebook, ASSUMED_SNR_DB, tuple(notes))
    return SweptPaths(about, drives, radios, checksums)
