"""Which files hold a channel, and which reader each needs."""

from pathlib import Path

import numpy as np

from beamtrack.formats.binary.stores import Store
from beamtrack.formats.channels import deepmimo, nist_qd, path_file, quadriga, sionna
from beamtrack.formats.channels.ray_tracer_files import is_trace
from beamtrack.formats.channels.saved_drives import read_drives
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import Recording, Streamed


def read_channel_path(path: Path, hints: Hints) -> Streamed:
    """The source that `is_channel_path`."""
    return nist_qd.read_trace(path, hints) if is_trace(path) else deepmimo.read_deepmimo(path, hints)


def read_channel_store(store: Store, hints: Hints) -> Recording | Streamed | None:
    """The channels of a file whose names or shapes say what it holds; None for any other."""
    if quadriga.saved_channels(store):
        return read_drives(store, quadriga.drive_readers, hints)
    if hints.options.variable is not None or "power_db" in store:
        return None
    if path_file.is_path_file(store):
        return path_file.read_path_file(store, hints)
    results = [name for name, entry in store.entries.items() if len(entry.shape) > 5 and name != "tau"]
    if len(results) == 1 and not {"a", "coeff"} & store.entries.keys():
        return read_channel_array(store, results[0], store[results[0]], hints)
    return None


def read_channel_array(store: Store, name: str, array: np.ndarray, hints: Hints) -> Recording | None:
    """The file's main array as a channel; None if it holds a value for each beam."""
    if name != "coeff" and not np.iscomplexobj(array):
        return None
    if name == "a" or "tau" in store or array.ndim > 5:
        return sionna.read_result(store, name, array, hints)
    axes = (hints.options.axes or "").lower()
    holds_powers = name != "coeff" and array.ndim < 4 and "tx" not in axes and not array.imag.any()
    if name.startswith("power") or "beam" in axes or holds_powers:
        return None
    return quadriga.read_coeff(store, name, array, hints)
