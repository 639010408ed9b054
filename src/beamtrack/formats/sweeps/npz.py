"""beamtrack's own sweeps file, which is replayed as it is and read a batch at a time."""

import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from beamtrack.episodes import TRUTH_AXES, recorded_lengths
from beamtrack.formats.binary.npz_stream import Member
from beamtrack.formats.binary.stores import Store
from beamtrack.formats.codebooks.declared import declared_codebook, stored_codebook
from beamtrack.formats.guards import MAX_STREAMED_BYTES, check_size, parsing
from beamtrack.formats.markers import find_markers, holds_last_values
from beamtrack.formats.mixing import frames_come_first, frames_come_last
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import Description, Recording
from beamtrack.formats.timeline import check_truth, settle_period
from beamtrack.radio.limits import POWER_LIMIT_DB
from beamtrack.support.errors import InputError

_SCAN_BYTES = 2**21
_AXES_SAMPLE_BYTES = 2**23


@dataclass(frozen=True, eq=False)
class SweepsFile:
    """A checked sweeps file whose arrays stay on disk."""

    about: Description
    power_db: Member
    truth: dict[str, Member]

    def cut(self, start: int, stop: int) -> Recording:
        """Episodes `start` to `stop`."""
        about = self.about.cut(start, stop)
        about.check_fits_in_memory()
        with parsing("a NumPy archive"):
            power_db = _frames(self.power_db, start, about.lengths, np.float32)
            truth = {name: _frames(own, start, about.lengths, np.float64) for name, own in self.truth.items()}
        return Recording(about, power_db, truth)

    def checksum(self) -> tuple[int, ...]:
        """The CRC of each array, as the archive lists it."""
        with parsing("a NumPy archive"), zipfile.ZipFile(self.power_db.path) as archive:
            return tuple(info.CRC for info in archive.infolist())


def _frames(member: Member, start: int, lengths: np.ndarray, dtype: type) -> np.ndarray:
    """The frames of episodes from `start` on, without the file's padding, which may dwarf them."""
    inside_all = bool((lengths == member.shape[1]).all())
    step = len(lengths) if inside_all else _scan_rows(member)
    parts = []
    for first in range(0, len(lengths), step):
        own = lengths[first : first + step]
        block = member.rows(start + first, start + first + len(own))
        inside = np.arange(member.shape[1]) < own[:, None]
        parts.append(block.reshape(-1, *block.shape[2:]) if inside_all else block[inside])
    with np.errstate(over="ignore"):
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)).astype(dtype, copy=False)


def _scan_rows(member: Member) -> int:
    return max(1, _SCAN_BYTES // member.row_bytes)


def open_sweeps_file(path: Path, store: Store, hints: Hints) -> SweepsFile | None:
    """Check the whole file in one pass. None if it departs from the standard layout and must be loaded."""
    given = hints.options
    standard = (
        path.suffix.lower() == ".npz" and "power_db" in store and not {"time", "time_s"} & set(store.entries)
    )
    if (
        not standard
        or given.axes
        or given.variable
        or given.missing
        or len(store.entries["power_db"].shape) != 3
    ):
        return None
    with parsing("a NumPy archive"):
        declared = store.entries["power_db"]
        size_bytes = np.prod(declared.shape, dtype=float) * declared.item_bytes
        check_size(f"power_db of shape {declared.shape}", size_bytes, MAX_STREAMED_BYTES)
        power = Member.locate(path.resolve(), "power_db")
        located = {name: Member.locate(path.resolve(), name) for name in TRUTH_AXES if name in store}
    truth = {name: member for name, member in located.items() if member is not None}
    if power is None or 0 in power.shape or len(truth) < len(located):
        return None
    if any(member.dtype.kind == "c" for member in (power, *truth.values())):
        return None
    if hints["unit"] == "linear":
        raise InputError("--unit linear contradicts the file, whose power_db is in dB")
    for name, member in truth.items():
        if member.shape != (shape := power.shape[:2] + TRUTH_AXES[name]):
            raise InputError(f"{name} has shape {member.shape}, but power_db needs {shape}")
    check_size("one episode", power.row_bytes)
    with parsing("a NumPy archive"):
        if is_bare(store):
            start_db = power.rows(0, min(power.shape[0], max(1, _AXES_SAMPLE_BYTES // power.row_bytes)))
            if frames_come_first(start_db, power.shape) or frames_come_last(start_db):
                return None
    notes: list[str] = []
    codebook = declared_codebook(stored_codebook(store, power.shape[2]), hints, notes)
    period_s = settle_period(store.scalar("frame_period_s"), hints, notes)
    with parsing("a NumPy archive"):
        if (lengths := _scan(power, codebook.servable, hints["missing"] is None, notes)) is None:
            return None
        for name, member in truth.items():
            _scan_truth(name, member)
    drive = stated_drive(store, len(lengths))
    about = Description("sweeps file", lengths, period_s, codebook, stated_snr_db(store), tuple(notes), drive)
    return SweepsFile(about, power, truth)


def is_bare(store: Store) -> bool:
    """Whether the file holds none of the optional arrays that would show it to be a sweeps file."""
    return not {*TRUTH_AXES, "drive", "snr_db", "beam_u", "cell", "ue_beam", "beam_id"} & store.entries.keys()


def stated_drive(store: Store, episodes: int) -> np.ndarray | None:
    """drive[episode], where the file says which episodes are pieces of one drive."""
    drive = store.real("drive")
    if drive is not None and (drive.size != episodes or not np.isfinite(drive).all()):
        raise InputError(f"drive needs a number for each of the {episodes} episodes")
    return None if drive is None else np.unique(drive.ravel(), return_inverse=True)[1]


def stated_snr_db(store: Store) -> float | None:
    """The SNR at which the file asks to be played."""
    snr_db = store.scalar("snr_db")
    if snr_db is not None and not abs(snr_db) <= POWER_LIMIT_DB:
        raise InputError(f"snr_db must be a number within ±{POWER_LIMIT_DB:g}, not {snr_db:g}")
    return snr_db


def _scan_truth(name: str, member: Member) -> None:
    rows, frames = _scan_rows(member), member.shape[1]

    def place(first: int, row: int) -> str:
        return f"episode {first + row // frames}, frame {row % frames}"

    for number, block in enumerate(member.blocks(rows)):
        check_truth(name, block.reshape(-1, *block.shape[2:]), partial(place, number * rows))


def _scan(power: Member, servable: np.ndarray, may_be_marked: bool, notes: list[str]) -> np.ndarray | None:
    """lengths[episode], with a note on frames that cannot be scored. None if markers stand in for NaN."""
    lengths: list[np.ndarray] = []
    with_signal = 0
    for block in power.blocks(_scan_rows(power)):
        best_db = np.fmax.reduce(block, axis=2)
        is_zero_padded = not block[best_db == 0].any(axis=1).all()
        rows = block.reshape(-1, block.shape[2])
        is_marked = may_be_marked and (find_markers(rows) or (not lengths and holds_last_values(rows)))
        if is_zero_padded or is_marked:
            return None
        if (wrong := np.argwhere(best_db > POWER_LIMIT_DB)).size:
            episode, frame = wrong[0]
            raise InputError(
                f"episode {episode + sum(map(len, lengths))}, frame {frame}: "
                f"{best_db[episode, frame]:g} is not a power in dB"
            )
        if not servable.all():
            best_db = np.fmax.reduce(block[..., servable], axis=2)
        lengths.append(recorded_lengths(best_db))
        with_signal += int(np.sum(best_db > -POWER_LIMIT_DB))
    if not with_signal:
        raise InputError("no frame holds any power")
    if unscored := sum(int(part.sum()) for part in lengths) - with_signal:
        notes.append(f"frames that are empty or have no signal are not scored: {unscored:,}")
    return np.concatenate(lengths)
