"""A codebook as the physical arrays that form it: one panel for each cell and `panel_deg`."""

from functools import cached_property

import numpy as np

from beamtrack.radio.arrays import even_u, planar_weights, steering_weights
from beamtrack.radio.codebook import Codebook

# Up to this many elements, one product with all the weights is quicker than one for each axis.
_FEW_ELEMENTS = 32


class Panel:
    """One array with its distinct beams, and where their pairs lie in the codebook.

    Attributes:
        cell: Its station, counted from 0.
        turn_deg: How far it is turned anticlockwise from the station's broadside.
        rows: The codebook's beams that it takes part in.
        beams: For each of its distinct beams, the first of `rows` that has it.
    """

    def __init__(self, codebook: Codebook, rows: np.ndarray) -> None:
        self._codebook, self.rows = codebook, rows
        self.cell = int(codebook.layout.cell[rows[0]])
        self.turn_deg = 0.0 if codebook.panel_deg is None else float(codebook.panel_deg[rows[0]])
        identity = [codebook.layout.station_beam[rows]]
        if codebook.own_weights is not None:  # Beams may point the same way with other weights.
            numbers: dict[bytes, int] = {}
            weights = (codebook.own_weights[:, row].tobytes() for row in rows)
            identity += [np.array([numbers.setdefault(own, len(numbers)) for own in weights])]
        _, first, beam = np.unique(identity, axis=1, return_index=True, return_inverse=True)
        self.beams = rows[np.sort(first)]
        self._pair = codebook.layout.ue_beam[rows] * len(first) + first.argsort().argsort()[beam.ravel()]
        self._is_codebook = len(first) == codebook.beams and not codebook.layout.ue_beam.any()

    def place(self, power: np.ndarray, flat: np.ndarray) -> None:
        """Write its power[frame, ue_beam, beam] into flat[frame, beam of the codebook]."""
        power = power.reshape(len(power), -1)
        flat[:, self._columns] = power if self._is_codebook else power.take(self._pair, axis=1)

    @cached_property
    def _columns(self) -> slice | np.ndarray:
        unbroken = self.rows[-1] - self.rows[0] == len(self.rows) - 1
        return slice(self.rows[0], self.rows[-1] + 1) if unbroken else self.rows

    def amplitudes(self, coeff: np.ndarray) -> np.ndarray:
        """amplitude[row, beam] of coeff[row, element], in single precision."""
        if self._fourier_weights is not None:
            from scipy.fft import fft

            return fft(coeff * self._fourier_weights, len(self.beams), overwrite_x=True)
        if self._grid is None:
            return coeff @ self._weights
        by_row, by_column, point = self._grid
        along_rows = (coeff.reshape(-1, len(by_column)) @ by_column).reshape(len(coeff), by_row.shape[1], -1)
        return (by_row @ along_rows).reshape(len(coeff), -1).take(point, axis=1)

    @cached_property
    def _weights(self) -> np.ndarray:
        book = self._codebook
        if book.own_weights is not None or book.beam_u is None or book.beam_v is None:
            return np.ascontiguousarray(book.weights[:, self.beams])
        return planar_weights(book.shape, book.beam_u[self.beams], book.beam_v[self.beams]).astype(
            np.complex64
        )

    @cached_property
    def _fourier_weights(self) -> np.ndarray | None:
        """The first beam's weights[element], if the others are these times a Fourier transform's rows."""
        book = self._codebook
        if not self._is_codebook or book.own_weights is not None or book.beam_u is None:
            return None
        rows, columns = book.shape
        if rows > 1 or book.beams < columns or not np.array_equal(book.beam_u, even_u(book.beams)):
            return None
        return steering_weights(columns, book.beam_u[:1])[:, 0].astype(np.complex64)

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """For steered beams on a grid: weights[v, row], weights[column, u], and each beam's point on it."""
        book = self._codebook
        if book.own_weights is not None or book.beam_u is None or book.beam_v is None:
            return None
        (grid_v, row), (grid_u, column) = (
            np.unique(along[self.beams], return_inverse=True) for along in (book.beam_v, book.beam_u)
        )
        rows, columns = book.shape
        if rows * columns <= _FEW_ELEMENTS or len(grid_v) * len(grid_u) > 2 * len(self.beams):
            return None
        by_row, by_column = steering_weights(rows, grid_v).T, steering_weights(columns, grid_u)
        return by_row.astype(np.complex64), by_column.astype(np.complex64), row * len(grid_u) + column


def panels_of(codebook: Codebook) -> list[Panel]:
    """The codebook's arrays, by cell and then by `panel_deg`."""
    turn_deg = np.zeros(codebook.beams) if codebook.panel_deg is None else codebook.panel_deg
    number = np.unique([codebook.layout.cell, turn_deg], axis=1, return_inverse=True)[1].ravel()
    return [Panel(codebook, np.flatnonzero(number == panel)) for panel in range(number.max() + 1)]
