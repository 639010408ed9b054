"""The `[array]` table of a scenario: each base station's array, as designed and as really built."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from beamtrack.formats.codebooks.reading import Beams, KnownArray, read_beams
from beamtrack.radio import streams
from beamtrack.radio.arrays import even_u, planar_weights
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.limits import MAX_ELEMENTS
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.simulation.spans import CountOrGrid, DirectionRange, ElementName, Grid, Span, draw
from beamtrack.support.errors import InputError
from beamtrack.support.settings import settings

DEFAULT_ELEMENTS = 64
BEAM_KEYS = ("beams", "sector_deg", "u_range", "v_range", "wide_beams", "wide_elements")
"""The keys that design beams, which a codebook file replaces."""
ELEMENT_KEYS = ("elements", "shape", "pattern", "phase_bits", "gain_error_db", "phase_error_deg")
"""The keys that describe elements, which patterns over azimuth and elevation replace too."""


@settings
class Array:
    """A half-wave array, linear unless it has a `shape`. Each episode draws its own errors.

    Attributes:
        elements: 64 unless a codebook file says otherwise.
        shape: The rows and columns of a planar array.
        beams: Their number, or rows and columns; by default two for each element along each axis.
        sector_deg: Spaces the beams evenly in azimuth over this sector.
        u_range, v_range: The directions that the beams divide evenly; by default all.
        wide_beams: Adds beams over the same directions that can only be probed.
        wide_elements: The first elements, which form those; by default as many as cover each one's share.
        panels: Repeats the array evenly round the mast.
        codebook: A file with the user's own weights or measured patterns.
        described: Whether trackers are told where the beams point and how wide they are.
        phase_bits: Quantises the phase shifters.
        gain_error_db: The standard deviation of each element's gain.
        phase_error_deg: The standard deviation of each element's phase.
        ripple_db: The standard deviation of each beam's gain.
        jitter_db: The standard deviation of each beam's power from frame to frame.
        floor_db: Adds a constant floor this far below the episode's median best-beam power.
    """

    elements: Annotated[int, Field(ge=1, le=MAX_ELEMENTS)] | None = None
    shape: Grid | None = None
    beams: CountOrGrid | None = None
    sector_deg: Annotated[float, Field(gt=0, le=180)] | None = None
    u_range: DirectionRange | None = None
    v_range: DirectionRange | None = None
    wide_beams: CountOrGrid | None = None
    wide_elements: CountOrGrid | None = None
    panels: Annotated[int, Field(ge=1, le=16)] = 1
    codebook: Path | None = None
    described: bool = True
    pattern: ElementName = "isotropic"
    phase_bits: Annotated[int, Field(ge=1, le=16)] | None = None
    gain_error_db: Span = (0.0, 0.0)
    phase_error_deg: Span = (0.0, 0.0)
    ripple_db: Span = (0.0, 0.0)
    jitter_db: Span = (0.0, 0.0)
    floor_db: Span | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.codebook is not None and (given := self._given(BEAM_KEYS)):
            raise ValueError(f"a codebook file fixes the beams, so {given[0]} cannot be set too")
        for both in (("elements", "shape"), ("sector_deg", "u_range")):
            if len(self._given(both)) > 1:
                raise ValueError(f"give either {' or '.join(both)}")
        if self.wide_elements and not self.wide_beams:
            raise ValueError("wide_elements needs wide_beams")
        rows, columns = self._shape
        if self.wide_elements and (self.wide_elements[0] > rows or self.wide_elements[1] > columns):
            raise ValueError(f"wide_elements do not fit in the array of {rows}x{columns}")
        if rows == 1 and (self.v_range or max((self.beams or (1,))[0], (self.wide_beams or (1,))[0]) > 1):
            raise ValueError("a linear array cannot steer in elevation; give it a shape, such as 4x8")
        across = max(grid[1] for grid in (self.beams or (1, 1), self.wide_beams or (1, 1)))
        if rows > 1 and columns == 1 and (across > 1 or self.sector_deg or self.u_range):
            raise ValueError("an array of one column cannot steer in azimuth")
        if rows > 1 and self.beams and self.beams[0] == 1:
            raise ValueError("give a planar array's beams as ROWSxCOLUMNS, with two or more rows")
        return self

    def _given(self, keys: tuple[str, ...]) -> list[str]:
        return [key for key in keys if getattr(self, key) != getattr(Array, key)]

    @property
    def _shape(self) -> tuple[int, int]:
        return self.shape or (1, self.elements or DEFAULT_ELEMENTS)

    def design(self, notes: list[str], replaceable: Collection[str] = ()) -> Beams:
        """One panel's beams as designed. What reading them assumed is added to `notes`.

        Measured patterns stand in for the elements, so only the `replaceable` keys may describe those.
        """
        if self.codebook is None:
            return Beams(self._steered_beams())
        beams = read_beams(self.codebook, KnownArray(self.elements, self.shape), notes)
        book, unused = beams.codebook, [key for key in self._given(ELEMENT_KEYS) if key not in replaceable]
        if beams.patterns is not None and unused:
            raise InputError(
                f"measured patterns include the whole array, so array.{unused[0]} does not apply"
            )
        if book.layout.link.any() or book.panel_deg is not None:
            raise InputError(f"{self.codebook} has pairs, cells or panels; give the beams of one array")
        if beams.patterns is None and book.own_weights is None:
            if book.beam_u is None:
                raise InputError(f"{self.codebook} has no weights, directions or patterns to simulate")
            if book.elements is None:
                raise InputError(
                    f"{self.codebook} has directions only; give the array's --elements or --array"
                )
        return beams

    def _steered_beams(self) -> Codebook:
        narrow = self._narrow_beams()
        if self.wide_beams is None:
            return narrow
        book = narrow.with_wide_beams(columns=self.wide_beams[1], rows=self.wide_beams[0])
        if self.wide_elements is None:
            return book
        assert book.beam_u is not None
        wide_u = book.beam_u[narrow.beams :]
        wide_v = np.zeros_like(wide_u) if book.beam_v is None else book.beam_v[narrow.beams :]
        wide = np.zeros((*book.shape, len(wide_u)), np.complex64)
        rows, columns = self.wide_elements
        wide[:rows, :columns] = planar_weights((rows, columns), wide_u, wide_v).reshape(rows, columns, -1)
        return replace(book, own_weights=np.hstack([narrow.weights, wide.reshape(-1, len(wide_u))]))

    def _narrow_beams(self) -> Codebook:
        rows, columns = self._shape
        if rows == 1:
            book = Codebook.ula(columns, self.beams[1] if self.beams else None)
        else:
            book = Codebook.planar(rows, columns, self.beams)
        beam_u, beam_v = book.beam_u, book.beam_v
        assert beam_u is not None
        if self.v_range and beam_v is not None:
            beam_v = _spread_over(self.v_range, beam_v)
        if self.u_range:
            beam_u = _spread_over(self.u_range, beam_u)
        if self.sector_deg:
            count = len(np.unique(beam_u))
            azimuth_rad = np.radians(np.linspace(-self.sector_deg / 2, self.sector_deg / 2, count))
            beam_u = np.sin(azimuth_rad)[np.searchsorted(even_u(count), beam_u)]
            beam_u = beam_u if beam_v is None else beam_u * np.sqrt(1 - beam_v**2)
        return replace(book, beam_u=beam_u, beam_v=beam_v)

    def built_codebook(self, designed: Beams) -> Codebook:
        """The beams that the phase shifters can form."""
        nominal = designed.codebook
        if self.phase_bits is None or designed.patterns is not None:
            return nominal
        step = 2 * np.pi / 2**self.phase_bits
        weights = np.abs(nominal.weights) * np.exp(1j * step * np.rint(np.angle(nominal.weights) / step))
        return replace(nominal, own_weights=weights)

    def element_errors(self, keys: np.ndarray, cells: int, elements: int) -> np.ndarray:
        """Complex factors[episode, cell, panel, element]."""
        count = cells * self.panels * elements
        gain_db = draw(keys, "gain error", self.gain_error_db) * streams.normal(keys, "gains", count)
        phase_deg = draw(keys, "phase error", self.phase_error_deg) * streams.normal(keys, "phases", count)
        errors = np.exp(0.5 * NEPERS_PER_DB * gain_db + 1j * np.radians(phase_deg)).astype(np.complex64)
        return errors.reshape(len(keys), cells, self.panels, elements)

    def distort(self, key: np.ndarray, power_db: np.ndarray, paired_beams: int) -> np.ndarray:
        """One episode's power_db[frame, beam] with ripple, floor and jitter; `key` has one entry.

        Each run of `paired_beams` shares a beam of the station, and so its ripple.
        """
        frames, beams = power_db.shape
        if self.ripple_db[1] > 0:
            ripple = streams.normal(key, "beams", beams // paired_beams).repeat(paired_beams, axis=1)
            power_db = power_db + draw(key, "ripple", self.ripple_db) * ripple
        if self.floor_db is not None:
            floor_db = np.median(power_db.max(axis=1)) - draw(key, "floor", self.floor_db)
            power_db = floor_db + np.log1p(np.exp(NEPERS_PER_DB * (power_db - floor_db))) / NEPERS_PER_DB
        if self.jitter_db[1] > 0:
            jitter = streams.normal(key, "readings", frames * beams).reshape(frames, beams)
            power_db = power_db + draw(key, "jitter", self.jitter_db) * jitter
        return power_db


def _spread_over(bounds: tuple[float, float], even: np.ndarray) -> np.ndarray:
    """Directions that divide -1 to 1 evenly, moved to divide `bounds`."""
    return (sum(bounds) + (bounds[1] - bounds[0]) * even) / 2
