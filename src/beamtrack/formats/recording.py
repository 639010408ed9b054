"""What readers return: episodes laid end to end, so that uneven lengths cost no padding."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from beamtrack.episodes import TRUTH_AXES, Episodes
from beamtrack.formats.guards import check_size
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError

# Periods worked out from time stamps differ a little between recordings of one radio.
PERIOD_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Description:
    """All that is known of some episodes but their powers. Most fields are as in `Episodes`.

    Attributes:
        kind: The format that they were read from, in words.
        lengths: [episode] The number of frames.
    """

    kind: str
    lengths: np.ndarray
    frame_period_s: float
    codebook: Codebook
    snr_db: float | None = None
    notes: tuple[str, ...] = ()
    drive: np.ndarray | None = None

    def cut(self, start: int, stop: int) -> "Description":
        """Episodes `start` to `stop`."""
        drive = None if self.drive is None else self.drive[start:stop]
        return replace(self, lengths=self.lengths[start:stop], drive=drive)

    def check_fits_in_memory(self) -> None:
        """Refuse to load these episodes together if their powers are over the size limit."""
        check_size(
            f"{len(self.lengths):,} episodes at once", 4 * int(self.lengths.sum()) * self.codebook.beams
        )

    def matches(self, other: "Description") -> bool:
        """Whether the two can be played as one source."""
        same_period = abs(other.frame_period_s / self.frame_period_s - 1) <= PERIOD_TOLERANCE
        same_beams = (
            self.codebook is other.codebook or self.codebook.fingerprint == other.codebook.fingerprint
        )
        return same_period and same_beams and self.snr_db == other.snr_db

    def joined(self, others: Sequence["Description"]) -> "Description":
        """These episodes followed by those of `others`, which must match."""
        parts = [self, *others]
        notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        lengths = np.concatenate([part.lengths for part in parts])
        return replace(self, lengths=lengths, notes=notes, drive=_joined_drives(parts))


def _joined_drives(parts: Sequence[Description]) -> np.ndarray | None:
    """drive[episode] of all the parts' episodes. No drive spans two parts."""
    if all(part.drive is None for part in parts):
        return None
    drives, first = [], 0
    for part in parts:
        own = np.arange(len(part.lengths)) if part.drive is None else part.drive
        drives.append(first + np.unique(own, return_inverse=True)[1])
        first = drives[-1].max() + 1
    return np.concatenate(drives)


@dataclass(frozen=True, eq=False)
class Recording:
    """Episodes with a row for each frame of each episode.

    Attributes:
        power_db: [row, beam]
        truth: [row, ...] Those of `TRUTH_AXES` that are known, by name.
    """

    about: Description
    power_db: np.ndarray
    truth: Mapping[str, np.ndarray] = field(default_factory=dict)

    def cut(self, start: int, stop: int) -> "Recording":
        """Episodes `start` to `stop`."""
        lengths = self.about.lengths
        rows = slice(lengths[:start].sum(), lengths[:stop].sum())
        truth = {name: values[rows] for name, values in self.truth.items()}
        return Recording(self.about.cut(start, stop), self.power_db[rows], truth)

    def checksum(self) -> tuple[int, ...]:
        """The CRC of each array."""
        arrays = (self.about.lengths, self.power_db, *self.truth.values())
        return tuple(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays)

    def padded(self, name: str) -> Episodes:
        """The same episodes as one block."""
        about = self.about
        shape = (len(about.lengths), int(about.lengths.max()))
        check_size(
            f"padding {shape[0]:,} episodes to {shape[1]:,} frames",
            4 * shape[0] * shape[1] * about.codebook.beams,
        )
        inside = np.arange(shape[1]) < about.lengths[:, None]

        def pad(rows: np.ndarray) -> np.ndarray:
            if inside.all():
                return rows.reshape(shape + rows.shape[1:])
            block = np.full(shape + rows.shape[1:], np.nan, rows.dtype)
            block[inside] = rows
            return block

        truth: dict[str, Any] = {own: pad(values) for own, values in self.truth.items()}
        return Episodes(
            pad(self.power_db),
            about.frame_period_s,
            about.codebook,
            snr_db=about.snr_db,
            name=name,
            notes=about.notes,
            drive=about.drive,
            **truth,
        )


class Streamed(Protocol):
    """A checked file that stays on disk, and is read a few episodes at a time."""

    @property
    def about(self) -> Description:
        """What it holds."""

    def cut(self, start: int, stop: int) -> Recording:
        """Episodes `start` to `stop`."""

    def checksum(self) -> tuple[int, ...]:
        """Numbers that differ once the file is rewritten."""


def concatenate(parts: Sequence[Recording]) -> Recording:
    """One recording of all the parts' episodes."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for number, part in enumerate(parts):
        if not first.about.matches(part.about):
            raise InputError(f"part {number + 1} differs from the first in its array or frame period")
    truth = {
        name: np.concatenate(
            [part.truth.get(name, np.full((len(part.power_db), *axes), np.nan)) for part in parts]
        )
        for name, axes in TRUTH_AXES.items()
        if any(name in part.truth for part in parts)
    }
    about = first.about.joined([part.about for part in parts[1:]])
    return Recording(about, np.concatenate([part.power_db for part in parts]), truth)
