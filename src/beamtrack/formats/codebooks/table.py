"""A codebook as a text table of weights, of directions, or of measured patterns."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from beamtrack.formats.codebooks.contents import Contents
from beamtrack.formats.codebooks.patterns import checked_patterns
from beamtrack.formats.text import columns
from beamtrack.formats.text.header import find_header, matching, missing_header
from beamtrack.formats.text.table import Table, read_table
from beamtrack.formats.units import linear_to_db, named_unit
from beamtrack.support.errors import InputError

_COUNTER = "(_?(id|idx|index|no|nr|num|number))?"
_BEAM, _ELEMENT = f"(tx_)?(beam|sector){_COUNTER}", f"(element|antenna){_COUNTER}"
_REAL, _IMAG = "re|real", "im|imag|imaginary"
_AZIMUTH, _ELEVATION = r"(angle|azimuth|az)(_deg|_degrees)?", r"(elevation|el)(_deg|_degrees)?"
_U, _V = "(beam_)?u", "(beam_)?v"
_GAIN = r"gain(_.*)?"
_LABELS = ("cell", "ue_beam", "panel_deg")
_TRUTH_VALUES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def read_codebook_table(path: Path) -> Contents:
    """The beams, in the order of their numbers."""
    header = find_header(path, lambda labels: _reader(labels) is not None)
    if header is None or (read := _reader(header.labels)) is None:
        raise missing_header(
            path,
            "element, beam, real and imag; beam and u or azimuth_deg; or azimuth_deg, beam_0, beam_1, ...",
        )
    return read(read_table(header))


def _reader(labels: list[str]) -> Callable[[Table], Contents] | None:
    """The reader of a table with these columns."""
    if matching(labels, _AZIMUTH) and columns.beam_families(labels):
        return _wide_patterns
    needs = {
        _weights: (_BEAM, _ELEMENT, _REAL, _IMAG),
        _long_patterns: (_BEAM, _AZIMUTH, _GAIN),
        _directions: (_BEAM, f"{_U}|{_AZIMUTH}"),
    }
    return next((read for read, names in needs.items() if all(matching(labels, own) for own in names)), None)


def _column(table: Table, pattern: str) -> int:
    """The position of a column that `_reader` has seen."""
    column = table.header.find_one(pattern)
    assert column is not None
    return column


def _numbers(table: Table, pattern: str) -> np.ndarray | None:
    column = table.header.find_one(pattern)
    return None if column is None else table.required_numbers(column)


def _numbered(table: Table, pattern: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers in a column, and which of them each row has."""
    codes, numbers = columns.read_numbering(table, _column(table, pattern))
    return np.unique(numbers[codes], return_inverse=True)


def _ids(numbers: np.ndarray) -> dict[str, np.ndarray]:
    """Beams keep their numbers where these have gaps."""
    return {"beam_id": numbers} if (np.diff(numbers) != 1).any() and not (numbers % 1).any() else {}


def _on_grid(table: Table, values: np.ndarray, **index: np.ndarray) -> np.ndarray:
    """values[row, ...] with an axis for each index[row]. Every combination needs exactly one row."""
    shape = [int(own.max()) + 1 for own in index.values()]
    if not len(table) == np.prod(shape, dtype=float) == len(np.unique(list(index.values()), axis=1).T):
        sizes = " and ".join(f"{size} {name}" for name, size in zip(index, shape, strict=True))
        raise InputError(
            f"{sizes} need exactly one row for each combination, but there are {len(table):,} rows"
        )
    return values[np.lexsort(list(index.values())[::-1])].reshape(*shape, *values.shape[1:])


def _weights(table: Table) -> Contents:
    (_, element), (numbers, beam) = _numbered(table, _ELEMENT), _numbered(table, _BEAM)
    real, imag = (table.required_numbers(_column(table, name)) for name in (_REAL, _IMAG))
    weights = _on_grid(table, real + 1j * imag, elements=element, beams=beam)
    return Contents(len(numbers), {"weights": weights} | _ids(numbers))


def _directions(table: Table) -> Contents:
    arrays = {name: _numbers(table, name) for name in _LABELS}
    arrays["servable"] = _servable(table)
    arrays["beam_u"], arrays["beam_v"] = _aims(table)
    numbers, beam = _numbered(table, _BEAM)
    keys = [own for own in (arrays["ue_beam"], beam, arrays["cell"]) if own is not None]
    if len(np.unique(keys, axis=1).T) < len(table):
        raise InputError("a beam has several rows; give each one row, or add a column of gains for patterns")
    order = np.lexsort(keys)
    if _ids(numbers):
        arrays["beam_id"] = numbers[beam]
    return Contents(len(table), {name: own[order] for name, own in arrays.items() if own is not None})


def _aims(table: Table) -> tuple[np.ndarray, np.ndarray | None]:
    """u[row] and v[row], as given or from angles."""
    u, v, elevation_deg = (_numbers(table, name) for name in (_U, _V, _ELEVATION))
    if v is None and elevation_deg is not None:
        if (wrong := np.flatnonzero(np.abs(elevation_deg) > 90)).size:
            raise InputError(f"{table.place(wrong[0])}: an elevation lies from -90 to 90 about the horizon")
        v = np.sin(np.radians(elevation_deg))
    if u is not None:
        return u, v
    azimuth = np.radians(table.required_numbers(_column(table, _AZIMUTH)))
    if (wrong := np.flatnonzero(np.cos(azimuth) < -1e-9)).size:
        raise InputError(
            f"{table.place(wrong[0])}: the azimuth lies behind the array; measure it from broadside, "
            "with a panel_deg column if there are several panels"
        )
    if 0 < np.degrees(np.ptp(azimuth)) <= np.pi:
        raise InputError("the azimuths span under 3.2°, as if in radians; give them in degrees, or give u")
    return np.sin(azimuth) * (1 if v is None else np.sqrt(np.maximum(1 - v**2, 0))), v


def _servable(table: Table) -> np.ndarray | None:
    if (column := table.header.find_one("servable")) is None:
        return None
    codes, texts = table.labels(column)
    values = [_TRUTH_VALUES.get(text.lower().removesuffix(".0")) for text in texts]
    if None in values:
        raise table.error(int(np.argmax(codes == values.index(None))), column, "write 1 or 0")
    return np.array(values)[codes]


def _wide_patterns(table: Table) -> Contents:
    family, *others = columns.beam_families(table.header.labels)
    if others:
        raise InputError(f"the gains may be in {family.stem} or {others[0].stem}; keep one set of columns")
    numbers, first = np.unique(family.numbers, return_index=True)
    if len(numbers) < len(family.numbers):
        raise InputError("two columns are the same beam")
    gain = np.column_stack([table.numbers(family.columns[own]) for own in first])
    return _patterns(table, _in_db(table, gain, family.columns[0]), numbers)


def _long_patterns(table: Table) -> Contents:
    column, (numbers, beam) = _column(table, _GAIN), _numbered(table, _BEAM)
    return _patterns(table, _in_db(table, table.numbers(column)[:, None], column)[:, 0], numbers, beams=beam)


def _in_db(table: Table, gain: np.ndarray, column: int) -> np.ndarray:
    label = table.header.labels[column]
    unit = named_unit(label)
    if unit is None and not (gain < 0).any():
        raise InputError(
            f"no gain is negative, so they may be dB or linear; name the column {label}_db or {label}_linear"
        )
    return linear_to_db(gain, table.place) if unit == "linear" else gain


def _patterns(table: Table, gain_db: np.ndarray, numbers: np.ndarray, **index: np.ndarray) -> Contents:
    given_deg = _numbers(table, _ELEVATION)
    (elevation_deg, row), (azimuth_deg, column) = (
        np.unique(np.zeros(len(table)) if own is None else own, return_inverse=True)
        for own in (given_deg, _numbers(table, _AZIMUTH))
    )
    gain_db = _on_grid(table, gain_db, elevations=row, azimuths=column, **index)
    return Contents(len(numbers), _ids(numbers), checked_patterns(gain_db, elevation_deg, azimuth_deg))
