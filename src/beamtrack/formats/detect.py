"""Which files a source consists of, and which reader each needs."""

import re
from pathlib import Path

from beamtrack.episodes import TRUTH_AXES
from beamtrack.formats.binary import stores
from beamtrack.formats.channels.ray_tracer_files import is_channel_path
from beamtrack.formats.folders import listed_files
from beamtrack.formats.guards import first_few, naming
from beamtrack.formats.live_log import is_live_log, read_live_log
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import Recording, Streamed
from beamtrack.formats.routes import route_xml
from beamtrack.formats.sweeps.array import read_sweeps_array
from beamtrack.formats.sweeps.npz import open_sweeps_file
from beamtrack.formats.text import storage
from beamtrack.support.errors import InputError

# In a folder, these always hold data. A file of another kind may as well be somebody's notes.
_DATA_SUFFIXES = (*stores.SUFFIXES, ".csv", ".tsv")
_SUFFIXES = (*stores.SUFFIXES, *storage.SUFFIXES, *route_xml.SUFFIXES, ".json", ".jsonl", ".log")
_USUAL_NAMES = ("power_db", "coeff", "a", r"(?i).*(power|pwr|rsrp|rssi|sweep).*", ".*")


def data_files(path: Path, hints: Hints) -> tuple[list[Path], list[Path]]:
    """What to read for the source at `path`, in order, and the files beside these that hold no sweeps."""
    if not path.is_dir() or is_channel_path(path):
        return [path], []
    codebook = hints.options.codebook
    listed = [
        file
        for file in listed_files(path, _SUFFIXES)
        if not (codebook and file.name == codebook.name and file.resolve() == codebook.resolve())
    ]
    holds_data = [_holds_data(file, hints) for file in listed]
    files, others = (
        [own for own, has in zip(listed, holds_data, strict=True) if has == wanted]
        for wanted in (True, False)
    )
    if not files:
        raise InputError("the folder holds no sweeps, channels or routes (folders in it are not searched)")
    if len(files) > 1 and (path / "unit1").is_dir():
        names = first_few([file.name for file in files])
        raise InputError(
            f"this DeepSense folder has several indexes, which may overlap; give one of: {names}"
        )
    return files, others


def _holds_data(file: Path, hints: Hints) -> bool:
    """Whether a folder's file is one of sweeps or channels."""
    suffix = file.suffix.lower()
    if suffix in _DATA_SUFFIXES or is_live_log(file) or is_channel_path(file):
        return True
    if not storage.is_table(file):
        return False
    from beamtrack.formats.table_kinds import holds_sweeps

    try:
        with naming(file):
            return holds_sweeps(file, hints)
    except InputError:
        if suffix in (".txt", ".dat"):
            return False
        raise


def is_route(path: Path, hints: Hints) -> bool:
    """Whether the file, or each one in the folder, holds positions for the simulator, and no powers."""
    with naming(path):
        if is_live_log(path) or is_channel_path(path):
            return False
        if path.is_dir():
            files = listed_files(path, _SUFFIXES)
            return bool(files) and all(_is_listed_route(file, hints) for file in files)
        if not storage.is_table(path):
            return route_xml.is_xml(path)
        from beamtrack.formats.table_kinds import find_table  # Arrow is slow to import.

        return find_table(path, hints)[0] == "route"


def _is_listed_route(file: Path, hints: Hints) -> bool:
    try:
        return file.is_file() and is_route(file, hints)
    except InputError:
        return False  # Reading the folder will say what is wrong with it.


def read_file(path: Path, hints: Hints) -> Recording | Streamed:
    """Read one of `data_files`."""
    with naming(path):
        if is_live_log(path):
            return read_live_log(path, hints)
        if is_channel_path(path):
            from beamtrack.formats.channels.detect import read_channel_path  # Sweeps need no channel reader.

            return read_channel_path(path, hints)
        if storage.is_table(path):
            from beamtrack.formats.table_kinds import read_any_table

            return read_any_table(path, hints)
        if path.suffix.lower() not in stores.SUFFIXES:
            known = ", ".join((*_SUFFIXES, ".toml"))
            raise InputError(
                f"{path.suffix or 'a name without a suffix'} is not a known format; use one of {known}"
            )
        with stores.open_store(path) as store:
            return open_sweeps_file(path, store, hints) or _read_store(store, hints)


def _read_store(store: stores.Store, hints: Hints) -> Recording | Streamed:
    from beamtrack.formats.channels.detect import read_channel_array, read_channel_store

    if channels := read_channel_store(store, hints):
        return channels
    name = hints["variable"] or _main_array(store)
    array = store[name]
    return read_channel_array(store, name, array, hints) or read_sweeps_array(store, name, array, hints)


def _main_array(store: stores.Store) -> str:
    """The array with the most telling name, or else the only matrix."""
    matrices = [name for name in store.matrices() if name not in TRUTH_AXES]
    for pattern in _USUAL_NAMES:
        names = [pattern] if pattern in store else [name for name in matrices if re.fullmatch(pattern, name)]
        if len(names) == 1:
            return names[0]
        if names:
            raise InputError(f"choose the sweeps or the channel with --variable from: {store.describe()}")
    raise InputError(f"found no sweeps and no channel; the file holds {store.describe()}")
