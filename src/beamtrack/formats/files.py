"""Files as a `Source`. It carries their names, not their contents, so it is cheap to send to a worker."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.formats.detect import data_files, read_file
from beamtrack.formats.guards import FILE_CHANGED, first_few, naming
from beamtrack.formats.options import Hints, SourceOptions
from beamtrack.formats.recording import Description, Recording, Streamed, concatenate
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError

_KEPT_BYTES = 2**24
_MAX_NOTES = 12


class _Recent:
    """The recordings that this process read last: always the latest, and others up to `_KEPT_BYTES`."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Recording] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: str) -> Recording | None:
        return self._kept.get(key)

    def add(self, key: str, recording: Recording) -> None:
        with self._lock:
            if self._kept.setdefault(key, recording) is recording:
                self._bytes += recording.power_db.nbytes
            while self._bytes > _KEPT_BYTES and len(self._kept) > 1:
                self._bytes -= self._kept.popitem(last=False)[1].power_db.nbytes


_recent = _Recent()


@dataclass(frozen=True, slots=True)
class _File:
    """One file as it was when first read. `key` finds it among the recent ones."""

    path: str
    key: str
    modified_ns: int
    checksum: tuple[int, ...]
    streamed: Streamed | None

    @classmethod
    def remember(cls, path: Path, content: Recording | Streamed) -> "_File":
        streamed = None if isinstance(content, Recording) else content
        file = cls(str(path.resolve()), uuid4().hex, path.stat().st_mtime_ns, content.checksum(), streamed)
        if isinstance(content, Recording):
            _recent.add(file.key, content)
        return file

    def content(self, options: SourceOptions) -> Recording | Streamed:
        if (recent := _recent.get(self.key)) is not None:
            return recent
        content = self.streamed or read_file(Path(self.path), Hints(options))
        # Another machine may round a channel's powers differently, so the checksum alone proves nothing.
        touched = self.streamed or Path(self.path).stat().st_mtime_ns != self.modified_ns
        if touched and content.checksum() != self.checksum:
            raise InputError(FILE_CHANGED)
        if isinstance(content, Recording):
            _recent.add(self.key, content)
        return content


@dataclass(frozen=True, eq=False)
class FileSource:
    """The episodes of one or more files that share a codebook and a frame period.

    Attributes:
        first_episodes: [file + 1] The number of each file's first episode, then the number of episodes.
    """

    name: str
    about: Description
    files: tuple[_File, ...]
    first_episodes: np.ndarray
    options: SourceOptions

    @property
    def codebook(self) -> Codebook:
        return self.about.codebook

    @property
    def notes(self) -> tuple[str, ...]:
        return self.about.notes

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @property
    def drive(self) -> np.ndarray | None:
        return self.about.drive

    def frame_counts(self, episodes: int | None) -> np.ndarray:
        return self.about.lengths[:episodes]

    def take(self, start: int, stop: int, seed: int = 0) -> Episodes:
        firsts = self.first_episodes
        stop = min(stop, int(firsts[-1]))
        if not 0 <= start < stop:
            raise InputError(f"{self.name}: it has {firsts[-1]} episodes, so none from number {start} on")
        about, parts = self.about.cut(start, stop), []
        for index in range(np.searchsorted(firsts, start, "right") - 1, np.searchsorted(firsts, stop)):
            first, end = firsts[index : index + 2]
            with naming((file := self.files[index]).path):
                part = file.content(self.options).cut(max(start - first, 0), min(stop, end) - first)
            parts.append(replace(part, about=about))
        with naming(self.name):
            return replace(concatenate(parts), about=about).padded(self.name)

    def fingerprint(self) -> str:
        about = self.about
        checksums = [file.checksum for file in self.files]
        digest = sha256(
            repr((about.frame_period_s, about.snr_db, self.codebook.fingerprint, checksums)).encode()
        )
        if about.drive is not None:
            digest.update(about.drive.tobytes())
        return digest.hexdigest()


def open_files(path: Path, hints: Hints) -> list[FileSource]:
    """Check a file, or a folder's data files. Those that cannot be played together become several sources."""
    with naming(path):
        paths, others = data_files(path, hints)
    groups: list[list[tuple[_File, Description]]] = []
    for own_path in paths:
        content = read_file(own_path, hints)
        with naming(own_path):
            file = _File.remember(own_path, content)
        group = next((group for group in groups if group[0][1].matches(content.about)), None)
        if group is None:
            groups.append([(file, content.about)])
        else:
            group.append((file, replace(content.about, codebook=group[0][1].codebook)))
    name = path.resolve().name
    options = hints.options
    if options.codebook is not None:
        options = replace(options, codebook=options.codebook.resolve())
    listed = first_few([file.name for file in others])
    notes = (f"files without sweeps or channels were not read: {listed}",) if others else ()
    return [
        _source(name if len(groups) == 1 else f"{name}/{Path(group[0][0].path).name}", group, options, notes)
        for group in groups
    ]


def _source(
    name: str, group: list[tuple[_File, Description]], options: SourceOptions, folder_notes: tuple[str, ...]
) -> FileSource:
    files, abouts = zip(*group, strict=True)
    # A note that holds for only some of a folder's files says which.
    shared = set.intersection(*(set(about.notes) for about in abouts))
    own = [
        f"{Path(file.path).name}: {note}"
        for file, about in group
        for note in about.notes
        if note not in shared
    ]
    if len(own) > _MAX_NOTES:
        own[_MAX_NOTES:] = [f"and {len(own) - _MAX_NOTES:,} more notes on single files"]
    notes = (*folder_notes, *(note for note in abouts[0].notes if note in shared), *own)
    first_episodes = np.cumsum([0, *(len(about.lengths) for about in abouts)])
    about = replace(abouts[0].joined(abouts[1:]), notes=notes)
    return FileSource(name, _with_shared_drives(about, files, first_episodes), files, first_episodes, options)


def _with_shared_drives(
    about: Description, files: Sequence[_File], first_episodes: np.ndarray
) -> Description:
    """A copy of a file is no new evidence, so its episodes get the drives of the original's."""
    drive = np.arange(len(about.lengths)) if about.drive is None else about.drive.copy()
    originals: dict[tuple[int, ...], tuple[_File, np.ndarray]] = {}
    copies = []
    for file, own in zip(files, np.split(drive, first_episodes[1:-1]), strict=True):
        original, shared = originals.setdefault(file.checksum, (file, own))
        if original is not file:
            own[:] = shared
            copies.append(f"{Path(file.path).name} = {Path(original.path).name}")
    if not copies:
        return about
    note = f"files that hold the same sweeps count as the same drives: {first_few(copies)}"
    return replace(about, drive=drive, notes=(*about.notes, note))
