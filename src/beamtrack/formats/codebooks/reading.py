"""A user's own beams from a file, in the file's order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from beamtrack.formats.binary import stores
from beamtrack.formats.codebooks.contents import Contents
from beamtrack.formats.codebooks.elements import ElementGrid, described_breaks, phase_breaks
from beamtrack.formats.codebooks.fitting import fit_weights
from beamtrack.formats.codebooks.patterns import codebook_of_patterns, is_forward_cut
from beamtrack.formats.codebooks.similarity import most_alike
from beamtrack.formats.codebooks.stored import read_stored
from beamtrack.formats.guards import naming
from beamtrack.radio.antennas import MeasuredPatterns
from beamtrack.radio.arrays import Shape
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError

_ARRANGEMENTS = {"beam_u", "beam_position", "ring", "unordered"}


@dataclass(frozen=True)
class KnownArray:
    """What is known of the array before its codebook file is read.

    Attributes:
        elements: Its size.
        shape: Its rows and columns.
        grids: The ways in which bare weights may number its elements, the likeliest first.
        irregular: Whether its elements lie on no grid.
    """

    elements: int | None = None
    shape: Shape | None = None
    grids: Sequence[ElementGrid] = ()
    irregular: bool = False


@dataclass(frozen=True)
class Beams:
    """A codebook, and the measured patterns that stand in for its weights, if it has none."""

    codebook: Codebook
    patterns: MeasuredPatterns | None = None


def read_beams(path: Path, array: KnownArray, notes: list[str]) -> Beams:
    """The beams in a file of weights, directions or patterns, or in a sweeps file."""
    if array.shape is not None:
        array = replace(array, elements=array.shape[0] * array.shape[1])
    with naming(path):
        contents = _read_contents(Path(path))
        if contents.patterns is not None:
            beams = _from_patterns(contents.patterns, array, notes)
        elif "weights" in contents.arrays and not _ARRANGEMENTS & contents.arrays.keys():
            beams = Beams(_from_weights(contents, array, notes))
        else:
            return Beams(on_array(Codebook.from_arrays(contents.beams, contents.arrays), array))
        labels = {name: own for name, own in contents.arrays.items() if name != "weights"}
        arrays = labels | beams.codebook.arrays()
        return replace(beams, codebook=Codebook.from_arrays(beams.codebook.beams, arrays))


def stated_array(path: Path) -> KnownArray | None:
    """The planar array that a codebook file is for, if it says so."""
    with naming(path):
        arrays = _read_contents(Path(path)).arrays
        if "array_shape" not in arrays:
            return None
        stated = Codebook(2, array_shape=arrays["array_shape"])  # type: ignore[arg-type]
        return KnownArray(stated.elements, stated.shape)


def on_array(codebook: Codebook, array: KnownArray) -> Codebook:
    """The described beams with what is known of their array, which must not contradict them."""
    if codebook.elements is None:
        planar = array.shape is not None and array.shape[0] > 1
        if array.elements is not None and not planar and "planar" in codebook.layout.names:
            if codebook.beam_u is None:
                return codebook
            raise InputError(
                "the beams differ in elevation, which a line cannot do; give --array ROWSxCOLUMNS"
            )
        return replace(codebook, elements=array.elements, array_shape=array.shape if planar else None)
    if array.elements not in (None, codebook.elements) or array.shape not in (None, codebook.shape):
        known = array.elements if array.shape is None else "{}x{}".format(*array.shape)
        raise InputError(
            "the beams are for {}x{} elements, but the array has {}".format(*codebook.shape, known)
        )
    return codebook


def _read_contents(path: Path) -> Contents:
    if path.suffix.lower() in stores.SUFFIXES:
        with stores.open_store(path) as store:
            return read_stored(store)
    from beamtrack.formats.codebooks.table import read_codebook_table  # Arrow is slow to import.

    return read_codebook_table(path)


def _from_patterns(patterns: MeasuredPatterns, array: KnownArray, notes: list[str]) -> Beams:
    """Patterns at one elevation become the weights of a line, where one can form them."""
    if is_forward_cut(patterns) and (array.shape is None or array.shape[0] == 1):
        own_notes: list[str] = []
        try:
            weights = fit_weights(patterns.azimuth_deg, patterns.gain_db[0], array.elements, own_notes)
        except InputError:
            if array.elements is not None:
                raise
        else:
            notes += own_notes
            return Beams(Codebook.from_weights(weights.astype(np.complex64)))
    return Beams(codebook_of_patterns(patterns, notes), patterns)


def _from_weights(contents: Contents, array: KnownArray, notes: list[str]) -> Codebook:
    weights = _checked_weights(contents, array.elements, notes)
    if "array_shape" in contents.arrays:
        shape = Codebook.from_arrays(weights.shape[1], contents.arrays | {"weights": weights}).shape
        return on_array(Codebook.from_weights(weights, shape if shape[0] > 1 else None), array)
    if array.irregular:
        neighbours = most_alike(weights.T)
        return Codebook(
            len(neighbours), None, len(weights), weights, unordered=True, own_neighbours=neighbours
        )
    shape = array.shape or (1, len(weights))
    # Tapers and unused elements say nothing of the array.
    breaks = phase_breaks(np.where(weights == 0, np.nan, np.exp(1j * np.angle(weights))).T)
    grids = array.grids or [ElementGrid.numbered(shape, order) for order in ("rows", "quadriga")]
    grid = next((grid for grid in grids if grid.explains(breaks)), None)
    if grid is None:
        raise InputError(
            f"these are not the weights of a {shape[0]}x{shape[1]} array: {described_breaks(breaks)}; "
            "give its --array ROWSxCOLUMNS, or save the weights row by row with array_shape"
        )
    if shape[0] > 1:
        notes.append(f"the weights are taken to list the elements {grid.order} (see --element-order)")
    return Codebook.from_weights(weights[grid.by_polarisation[0]], shape if shape[0] > 1 else None)


def _checked_weights(contents: Contents, elements: int | None, notes: list[str]) -> np.ndarray:
    """weights[element, beam], in the file's order of elements."""
    weights = contents.arrays["weights"]
    rows, columns = weights.shape
    if contents.unnamed_weights and elements is None and rows > columns:
        raise InputError(
            f"the weights have shape {weights.shape}; say which axis is the array with --elements or --array"
        )
    if contents.unnamed_weights and rows == columns:
        notes.append("the square matrix of weights is read as [element, beam]")
    weights = weights.T if rows != elements == columns else weights
    if elements not in (None, len(weights)):
        raise InputError(f"the weights are for {len(weights)} elements, but the array has {elements}")
    Codebook(weights.shape[1], elements=len(weights))  # Checks both limits before the patterns are made.
    with np.errstate(over="ignore"):
        weights = weights.astype(np.complex64)
    if (wrong := np.flatnonzero(~(np.abs(weights) < 1e9).all(axis=0) | ~weights.any(axis=0))).size:
        raise InputError(f"beam {wrong[0]}: its weights are all 0, or some are missing or not finite")
    return weights
