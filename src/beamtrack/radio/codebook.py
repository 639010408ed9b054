"""The codebook: a table with a row for everything that can be probed, in the user's own order."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from beamtrack.radio.arrays import (
    WIDTH_TIMES_ELEMENTS,
    Shape,
    beam_peaks,
    even_u,
    planar_weights,
)
from beamtrack.radio.codebook_columns import PER_BEAM, checked_columns
from beamtrack.radio.layout import Layout
from beamtrack.radio.limits import MAX_BEAMS, MAX_ELEMENTS
from beamtrack.radio.neighbours import nearest_beams
from beamtrack.support.errors import InputError

# Where a sweeps file's name for an array differs from the field's.
_FILE_NAMES = {"own_weights": "weights", "own_neighbours": "neighbours"}


@dataclass(frozen=True, eq=False)
class Codebook:
    """The beams. Everything but their number may be unknown; undescribed beams are a line in order.

    Attributes:
        beams: How many beams there are, counting every pair and every cell's.
        beam_u: [beam] Where the station's beam points along u, in any order.
        beam_v: [beam] The same along v.
        elements: The size of the half-wave array, a line unless `array_shape` gives rows and columns.
        own_weights: [element, beam] Weights that are not plain steering vectors.
        servable: [beam] False for a beam that can be probed but carries no data.
        cell: [beam] The station that it belongs to.
        ue_beam: [beam] The user's beam of the pair. These are numbered round a ring.
        beam_id: [beam] The radio's own number for it.
        panel_deg: [beam] How far its panel is turned from the station's broadside, in a ring of panels.
        beam_position: [beam, 1 or 2] How beams lie whose directions are unknown, in any unit.
        ring: Whether the beams close into a ring. The first axis of `beam_position` then runs from -1 to 1.
        unordered: Whether the beams' order says nothing of how they lie.
        own_neighbours: [beam, up to 4] For unordered beams, the ones most like each; -1 pads.
    """

    beams: int
    beam_u: np.ndarray | None = None
    elements: int | None = None
    own_weights: np.ndarray | None = None
    _: KW_ONLY
    beam_v: np.ndarray | None = None
    array_shape: Shape | None = None
    servable: np.ndarray = None  # type: ignore[assignment]
    cell: np.ndarray | None = None
    ue_beam: np.ndarray | None = None
    beam_id: np.ndarray | None = None
    panel_deg: np.ndarray | None = None
    beam_position: np.ndarray | None = None
    ring: bool = False
    unordered: bool = False
    own_neighbours: np.ndarray | None = None

    def __post_init__(self) -> None:
        _check_size(self.beams, self.elements)
        vars(self).update(checked_columns(vars(self)))
        _check_size(self.beams, self.elements)

    @classmethod
    def ula(cls, elements: int, beams: int | None = None) -> "Codebook":
        """Beams of a linear array, evenly spaced in u; by default twice as many as elements."""
        _check_size(count := 2 * elements if beams is None else beams, elements)
        return cls(count, even_u(count), elements)

    @classmethod
    def planar(cls, rows: int, columns: int, beams: Shape | None = None) -> "Codebook":
        """A planar array's grid of `beams` (rows, columns), even in v and u; by default two for each element.

        The beams are numbered along each row, from the lowest row up.
        """
        beam_rows, beam_columns = beams or [2 * size if size > 1 else 1 for size in (rows, columns)]
        _check_size(beam_rows * beam_columns, rows * columns)
        beam_u, beam_v = (grid.ravel() for grid in np.meshgrid(even_u(beam_columns), even_u(beam_rows)))
        return cls(len(beam_u), beam_u, beam_v=beam_v, array_shape=(rows, columns))

    @classmethod
    def from_weights(cls, weights: np.ndarray, array_shape: Shape | None = None) -> "Codebook":
        """The codebook of weights[element, beam], applied unconjugated. Each beam points at its peak."""
        unaimed = cls(weights.shape[1], None, len(weights), weights, array_shape=array_shape)
        peak_u, peak_v = beam_peaks(weights, unaimed.shape)[0].T
        return replace(unaimed, beam_u=peak_u, beam_v=None if array_shape is None else peak_v)

    def select(self, beams: np.ndarray | Sequence[int]) -> "Codebook":
        """The codebook of the beams with these indices, in this order. Each keeps its place in the layout."""
        beams, layout = np.asarray(beams), self.layout
        placed = self.beam_u is None and not self.unordered and (np.diff(beams) != 1).any()
        return (replace(self, beam_position=layout.coordinates) if placed else self)._rows(beams)

    def _rows(self, beams: np.ndarray, **changes: Any) -> "Codebook":
        _check_size(len(beams), self.elements)
        kept = {name: column[beams] for name in PER_BEAM if (column := getattr(self, name)) is not None}
        if self.own_weights is not None:
            kept["own_weights"] = self.own_weights[:, beams]
        if self.own_neighbours is not None:
            new_index = np.full(self.beams + 1, -1)
            new_index[beams] = np.arange(len(beams))
            kept["own_neighbours"] = new_index[self.own_neighbours[beams]]
        return replace(self, beams=len(beams), **kept | changes)

    def _copies(self, name: str, values: np.ndarray, inner: bool) -> "Codebook":
        """Every beam once for each of the values of a new column, which change fastest if `inner`."""
        if getattr(self, name) is not None:
            raise InputError(f"this codebook already has a {name} for each beam")
        _check_size(self.beams * len(values), self.elements)
        copy, beam = np.indices((len(values), self.beams)).reshape(2, -1, order="F" if inner else "C")
        changes = {name: values[copy]}
        if self.own_neighbours is not None:
            own = self.own_neighbours[beam]
            moved = own * len(values) + copy[:, None] if inner else own + copy[:, None] * self.beams
            changes["own_neighbours"] = np.where(own < 0, -1, moved)
        return self._rows(beam, **changes)

    def with_ue_beams(self, count: int) -> "Codebook":
        """Each beam paired with each of the user's `count` beams, which change fastest."""
        return self._copies("ue_beam", np.arange(count), inner=True)

    def with_cells(self, count: int) -> "Codebook":
        """These beams at each of `count` stations, one station after the other."""
        return self._copies("cell", np.arange(count), inner=False)

    def with_panels(self, count: int) -> "Codebook":
        """These beams on each of `count` panels evenly round a mast, anticlockwise from broadside."""
        return self._copies("panel_deg", 360 * np.arange(count) / count, inner=False)

    def with_wide_beams(self, columns: int, rows: int = 1) -> "Codebook":
        """These beams, then a grid of wide ones over the same directions that can only be probed.

        A wide beam uses as many of the array's first elements as make it cover its share of the directions.
        """
        if self.beam_u is None or self.elements is None or self.layout.names - {"line", "planar"}:
            raise InputError("wide beams need a described array, and come before panels, pairs and cells")
        if min(rows, columns) < 1:
            raise InputError(f"a grid of wide beams needs at least one row and column, not {rows}x{columns}")
        _check_size(self.beams + rows * columns, self.elements)
        narrow = np.stack([np.zeros(self.beams) if self.beam_v is None else self.beam_v, self.beam_u])
        centres, active = [], []
        for values, count, size in zip(narrow, (rows, columns), self.shape, strict=True):
            span = np.ptp(values) * (1 + 1 / max(len(np.unique(values)) - 1, 1))
            centres.append((values.min() + values.max() + span * even_u(count)) / 2)
            active.append(np.arange(size) < max(1, round(2 * count / max(span, 1e-9))))
        wide_v, wide_u = (grid.ravel().clip(-1, 1) for grid in np.meshgrid(*centres, indexing="ij"))
        wide = planar_weights(self.shape, wide_u, wide_v) * np.outer(*active).reshape(-1, 1)
        return replace(
            self,
            beams=self.beams + len(wide_u),
            beam_u=np.append(self.beam_u, wide_u),
            beam_v=None if self.beam_v is None else np.append(self.beam_v, wide_v),
            own_weights=np.hstack([self.weights, wide / np.linalg.norm(wide, axis=0)]),
            servable=np.append(self.servable, np.zeros(len(wide_u), bool)),
            beam_id=None
            if self.beam_id is None
            else np.append(self.beam_id, self.beam_id.max() + 1 + np.arange(len(wide_u))),
        )

    def arranged(self, layout: str) -> "Codebook":
        """Beams that nobody described, as a "line", a "ring", a grid of "ROWSxCOLUMNS", or "unordered"."""
        if self.beam_u is not None or self.beam_position is not None or self.ring or self.unordered:
            raise InputError("--layout is for beams that nobody described, and these are described")
        if (kind := layout.strip().lower()) in ("line", "ring", "unordered"):
            return replace(self, ring=kind == "ring", unordered=kind == "unordered")
        rows, columns = parse_shape(kind, "--layout", "line, ring, unordered or ")
        number = self.layout.station_beam
        if rows * columns != (count := number[self.servable].max() + 1):
            raise InputError(f"--layout {layout} has {rows * columns} beams, but the station has {count}")
        row, column = np.divmod(number % count, columns)
        return replace(self, beam_position=np.column_stack([even_u(columns)[column], even_u(rows)[row]]))

    def arrays(self) -> dict[str, np.ndarray]:
        """All that is known, under the names of a sweeps file."""
        known = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        known["servable"] = None if self.servable.all() else self.servable
        known["elements"] = None if self.array_shape else self.elements
        return {
            _FILE_NAMES.get(name, name): np.asarray(value)
            for name, value in known.items()
            if value is not None and value is not False
        }

    @classmethod
    def array_names(cls) -> list[str]:
        """The names that `arrays` may give."""
        return [_FILE_NAMES.get(field.name, field.name) for field in fields(cls)[1:]]

    @classmethod
    def from_arrays(cls, beams: int, arrays: Mapping[str, Any]) -> "Codebook":
        """The codebook that `arrays` gave."""
        names = dict(zip(cls.array_names(), (field.name for field in fields(cls)[1:]), strict=True))
        given = {names[name]: value for name, value in arrays.items()}
        if "elements" in given:
            if (
                np.size(given["elements"]) != 1
                or not float(count := np.real(given["elements"]).item()).is_integer()
            ):
                raise InputError(f"elements must be a whole number, not {given['elements']}")
            given["elements"] = int(count)
        return cls(beams, **given)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is the same for codebooks that say the same."""
        digest = sha256(str(self.beams).encode())
        for name, array in self.arrays().items():
            digest.update(f"{name}{array.shape}".encode() + array.tobytes())
        return digest.hexdigest()

    @cached_property
    def servable_beams(self) -> int:
        """How many beams can carry data."""
        return int(np.count_nonzero(self.servable))

    @property
    def shape(self) -> Shape:
        """The array's rows and columns."""
        if self.elements is None:
            raise InputError("the codebook's array is not known")
        return self.array_shape or (1, self.elements)

    @cached_property
    def weights(self) -> np.ndarray:
        """weights[element, beam]: a beam's amplitude is Σ h[n]·weights[n, beam]."""
        if self.own_weights is not None:
            return self.own_weights.astype(np.complex64)
        if self.beam_u is None or self.elements is None:
            raise InputError("the codebook's weights are not known")
        beam_v = np.zeros(self.beams) if self.beam_v is None else self.beam_v
        return planar_weights(self.shape, self.beam_u, beam_v).astype(np.complex64)

    @cached_property
    def layout(self) -> Layout:
        """How the beams lie."""
        return Layout(self)

    @property
    def neighbours(self) -> np.ndarray:
        """[beam, side] The next beam on each `Side` within its cell, or -1."""
        return self.layout.neighbours

    def around(self, beam: np.ndarray, count: int) -> np.ndarray:
        """[episode, count] beam[episode], then the beams nearest to it in its cell; -1 once none is left."""
        beam = np.asarray(beam, np.int64)
        if beam.ndim != 1 or ((beam < 0) | (beam >= self.beams)).any():
            raise ValueError(f"around takes beam[episode] from 0 to {self.beams - 1}")
        return nearest_beams(self.neighbours, beam, count)[0]

    @cached_property
    def axis_u(self) -> np.ndarray:
        """A coordinate[beam] to track in: ±u where that is known. On a line in order, it rises strictly."""
        return np.ascontiguousarray(self.layout.coordinates[:, 0])

    @property
    def spacing_u(self) -> float:
        """The mean step between neighbouring beams along `axis_u`."""
        return float(self.layout.spacing[0])

    @property
    def width_u(self) -> float | None:
        """The half-power beam width along `axis_u`, where it is known."""
        return None if self.widths is None else float(self.widths[0])

    @cached_property
    def widths(self) -> np.ndarray | None:
        """[axis] The half-power width of a servable beam along the layout's axes, where it is known."""
        if self.beam_u is None or self.elements is None or self.layout.is_ring:
            return None
        if self.own_weights is None:
            widths = WIDTH_TIMES_ELEMENTS / np.array(self.shape[::-1])
        else:
            distinct = np.unique(self.layout.station_beam[self.servable], return_index=True)[1]
            widths = np.median(
                beam_peaks(self.own_weights[:, self.servable][:, distinct], self.shape)[1], axis=0
            )
        return widths[self.layout.axes]


def parse_shape(text: str, flag: str, other_choices: str = "") -> Shape:
    """The two sizes in a text such as "4x8"."""
    rows, _, columns = (part.strip() for part in text.lower().replace("×", "x").partition("x"))
    if not all(size.isdecimal() and len(size) < 9 and int(size) for size in (rows, columns)):
        raise InputError(f"{flag} {text}: write {other_choices}ROWSxCOLUMNS, such as 4x8")
    return int(rows), int(columns)


def _check_size(beams: int, elements: int | None) -> None:
    if not 2 <= beams <= MAX_BEAMS:
        raise InputError(f"a codebook needs 2 to {MAX_BEAMS} beams, not {beams}")
    if elements is not None and not 1 <= elements <= MAX_ELEMENTS:
        raise InputError(f"an array needs 1 to {MAX_ELEMENTS} elements, not {elements}")
