"""A codebook as arrays: a sweeps file's own, what `calibrate` wrote, weights, or measured patterns."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from beamtrack.formats.binary.stores import Store
from beamtrack.formats.codebooks.contents import Contents
from beamtrack.formats.codebooks.patterns import checked_patterns
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.codebook_columns import PER_BEAM
from beamtrack.support.errors import InputError
from beamtrack.support.files import atomic_path


def codebook_arrays(store: Store) -> dict[str, np.ndarray]:
    """Those of a file's arrays that describe its beams."""
    return {name: store[name] for name in Codebook.array_names() if name in store}


def as_file(codebook: object) -> Path:
    """A file of a `Codebook`, kept until Python ends. Workers and records then treat it like any other."""
    if not isinstance(codebook, Codebook):
        raise ValueError("should be a file or a Codebook")
    path = _own_folder() / f"codebook-{codebook.fingerprint[:16]}.npz"
    if not path.exists():
        arrays: dict[str, Any] = {"servable": codebook.servable} | codebook.arrays()
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
    return path


@cache
def _own_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="beamtrack-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def read_stored(store: Store) -> Contents:
    """The beams of an .npy, .npz, MATLAB or HDF5 file."""
    arrays = codebook_arrays(store)
    if "gain_db" in store:
        return _patterns(store, arrays)
    if "weights" in arrays and arrays["weights"].ndim == 2:
        return Contents(arrays["weights"].shape[1], arrays)
    for name in (*PER_BEAM, "neighbours"):
        if name in arrays:
            return Contents(len(np.atleast_1d(np.squeeze(arrays[name]))), arrays)
    if "power_db" in store:
        if not arrays:
            raise InputError(
                "these sweeps do not describe their beams; beamtrack calibrate learns how they lie"
            )
        return Contents(max(store.entries["power_db"].shape[-1:], default=0), arrays)
    names = store.matrices()
    if len(names) != 1 or (weights := store[names[0]]).ndim != 2:
        raise InputError(
            "a codebook needs weights[element, beam], beam_u, or gain_db and angle_deg; "
            f"found {store.describe()}"
        )
    if not np.iscomplexobj(weights):
        raise InputError("weights must be complex; save measured patterns as gain_db with angle_deg")
    return Contents(weights.shape[1], arrays | {"weights": weights}, unnamed_weights=True)


def _patterns(store: Store, arrays: dict[str, np.ndarray]) -> Contents:
    gain_db, azimuth_deg = store.real("gain_db"), store.real("azimuth_deg", "angle_deg")
    elevation_deg = store.real("elevation_deg")
    assert gain_db is not None
    if gain_db.ndim == 2:
        gain_db = gain_db[None]
    if elevation_deg is None and gain_db.shape[:1] == (1,):
        elevation_deg = np.zeros(1)
    if gain_db.ndim == 3 and azimuth_deg is not None and elevation_deg is not None:
        # The documented order comes first, and then those of MATLAB's and other habits.
        for axes in ((0, 1, 2), (1, 0, 2), (1, 2, 0), (2, 1, 0), (0, 2, 1), (2, 0, 1)):
            if (turned := gain_db.transpose(axes)).shape[:2] == (elevation_deg.size, azimuth_deg.size):
                if "sector" in store:
                    arrays.setdefault("beam_id", store["sector"])
                patterns = checked_patterns(turned, elevation_deg.ravel(), azimuth_deg.ravel())
                return Contents(patterns.beams, arrays, patterns)
    raise InputError(
        "patterns need gain_db[angle, beam] and angle_deg, or gain_db[elevation, azimuth, beam] with "
        f"elevation_deg and azimuth_deg; found {store.describe()}"
    )
