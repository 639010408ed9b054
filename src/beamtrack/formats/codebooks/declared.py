"""What is known of the beams with which sweeps were recorded."""

from dataclasses import replace

import numpy as np

from beamtrack.formats.binary.stores import Store
from beamtrack.formats.codebooks.from_options import check_count, given_array, given_grid, station_beams
from beamtrack.formats.codebooks.reading import KnownArray, on_array
from beamtrack.formats.codebooks.stored import codebook_arrays
from beamtrack.formats.options import Hints
from beamtrack.radio.arrays import Shape
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError

_LABELS = ("cell", "ue_beam", "beam_id")


def stored_codebook(store: Store, beams: int) -> Codebook:
    """What a file's own arrays say of its `beams`."""
    return Codebook.from_arrays(beams, codebook_arrays(store))


def declared_codebook(own: Codebook, hints: Hints, notes: list[str]) -> Codebook:
    """The file's `own` codebook, with what the user's options say where it gives no directions."""
    array = given_array(hints)
    if own.elements is not None:
        on_array(own, array)
        array = KnownArray(own.elements, own.array_shape or array.shape)
    if own.beam_u is not None or (hints["codebook"] is None and given_array(hints).elements is None):
        check_count(own, hints)
        return own if array.elements is None else on_array(own, array)
    grid = None if hints["codebook"] else _even_grid(own, array, hints, notes)
    given = station_beams(array, hints, notes, grid).codebook
    return _matched(own, given if array.elements is None else on_array(given, array))


def _even_grid(own: Codebook, array: KnownArray, hints: Hints, notes: list[str]) -> Shape | None:
    """The rows and columns of the recorded beams, which are said to be those of the array."""
    wide_rows, wide_columns = given_grid(hints, "wide_beams") or (0, 0)
    narrow = int(own.layout.station_beam.max()) + 1 - wide_rows * wide_columns
    if array.shape is None or array.shape[0] == 1:
        notes.append("the beams are taken to be evenly spaced in u from -1 to 1 (see --codebook)")
        return 1, narrow
    rows, columns = array.shape
    usual = {rows * columns * factor**2: (factor * rows, factor * columns) for factor in (1, 2, 4)}
    grid = given_grid(hints, "beam_grid") or usual.get(narrow)
    if grid is None:
        raise InputError(f"say how the {narrow} beams lie with --beam-grid ROWSxCOLUMNS or --codebook")
    notes.append(
        f"the beams are taken to be a grid of {grid[0]}x{grid[1]}, even in v and u from -1 to 1 and numbered "
        "row by row from the lowest (see --beam-grid and --codebook)"
    )
    return grid


def _matched(own: Codebook, given: Codebook) -> Codebook:
    """The `given` description of each of the recording's `own` beams, which keep their labels."""
    rows = _matching_rows(own, given)
    described = given if np.array_equal(rows, np.arange(given.beams)) else given.select(rows)
    known = {name: column for name in _LABELS if (column := getattr(own, name)) is not None}
    known["servable"] = own.servable & described.servable
    if given.own_neighbours is not None:
        beam_of = np.full((own.layout.link.max() + 1, given.beams + 1), -1)
        beam_of[own.layout.link, rows] = np.arange(own.beams)
        known["own_neighbours"] = beam_of[own.layout.link[:, None], given.own_neighbours[rows]]
    return replace(described, **known)


def _matching_rows(own: Codebook, given: Codebook) -> np.ndarray:
    """For each recorded beam, its row of the codebook: by the labels that both have, or else by its place."""
    shared = [name for name in _LABELS if getattr(own, name) is not None and getattr(given, name) is not None]
    keys = [
        list(zip(*(getattr(book, name).tolist() for name in shared), strict=True)) for book in (own, given)
    ]
    row_of = {key: row for row, key in enumerate(keys[1])}
    if keys[0] != keys[1] and "beam_id" in shared and len(row_of) == given.beams:
        for key in (key for key in keys[0] if key not in row_of):
            named = ", ".join(f"{name} {value}" for name, value in zip(shared, key, strict=True))
            raise InputError(f"--codebook lacks the recording's beam with {named}")
        return np.array([row_of[key] for key in keys[0]])
    if given.beams == own.beams and (given.layout.link.any() or not own.layout.link.any()):
        if keys[0] != keys[1]:
            raise InputError(f"--codebook differs from the recording in its {' or '.join(shared)}")
        return np.arange(own.beams)
    count = int(own.layout.station_beam.max()) + 1
    if given.beams != count or given.layout.link.any():
        raise InputError(f"there are {count} beams at each station, but the codebook has {given.beams}")
    return own.layout.station_beam
