import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamtrack import Codebook, InputError
from beamtrack.radio.neighbours import Side
from beamtrack.radio.panels import panels_of

PLANAR = Codebook.planar(4, 8, (4, 8))
CODEBOOKS = {
    "line": Codebook.ula(8),
    "planar": PLANAR,
    "ring": Codebook.ula(4, 4).with_panels(3),
    "planar wide": PLANAR.with_wide_beams(4, 2),
    "planar pairs cells": PLANAR.with_ue_beams(4).with_cells(2),
    "line pairs": Codebook(6).with_ue_beams(3),
    "ring cells": Codebook(8).arranged("ring").with_cells(2),
    "planar pairs": Codebook(12).with_ue_beams(2).arranged("3x4"),
    "unordered": Codebook(4, unordered=True, own_neighbours=[[2], [3], [0], [-1]]),
}


@pytest.mark.parametrize("names", CODEBOOKS)
def test_a_codebook_names_its_layout_and_survives_its_arrays(names):
    book = CODEBOOKS[names]
    assert book.layout.names == set(names.split())
    assert Codebook.from_arrays(book.beams, book.arrays()).fingerprint == book.fingerprint
    assert [other.fingerprint for other in CODEBOOKS.values()].count(book.fingerprint) == 1


@pytest.mark.parametrize("names", CODEBOOKS)
@given(seed=st.integers(0, 1000))
def test_shuffled_beams_keep_their_neighbours(names, seed):
    book = CODEBOOKS[names]
    order = np.random.default_rng(seed).permutation(book.beams)
    assert (np.append(order, -1)[book.select(order).neighbours] == book.neighbours[order]).all()


def test_a_planar_beam_has_the_whole_arrays_gain_where_it_points():
    row, column = np.divmod(np.arange(32), 8)
    channel = np.exp(1j * np.pi * (column * PLANAR.beam_u[13] + row * PLANAR.beam_v[13]))
    np.testing.assert_allclose(np.abs(channel @ PLANAR.weights) ** 2, 32 * (np.arange(32) == 13), atol=1e-4)
    found = Codebook.from_weights(PLANAR.weights, (4, 8))
    np.testing.assert_allclose([found.beam_u, found.beam_v], [PLANAR.beam_u, PLANAR.beam_v], atol=0.02)
    np.testing.assert_allclose(found.widths, PLANAR.widths, rtol=0.1)


def test_neighbours_stay_in_their_row_and_cell_and_go_round_the_users_beams():
    book = CODEBOOKS["planar pairs cells"]
    last_of_row = 4 * 15 + 3
    assert book.neighbours[last_of_row].tolist() == [59, -1, 31, 95, 62, 60]
    known = book.neighbours >= 0
    assert (book.cell[book.neighbours] == book.cell[:, None])[known].all()
    assert book.around([last_of_row], 6).tolist() == [[63, 59, 31, 95, 62, 60]]


def test_a_ring_has_no_seam():
    for book in (CODEBOOKS["ring"], Codebook(12).arranged("ring")):
        beam, visited = 0, set()
        for _ in range(12):
            visited.add(beam := book.neighbours[beam, Side.HIGHER_U])
        assert beam == 0
        assert len(visited) == 12


def test_a_grid_that_is_even_in_angle_keeps_its_rows_and_columns():
    azimuth, elevation = np.radians(np.meshgrid(np.linspace(-50, 50, 9), np.linspace(-25, 10, 4)))
    book = Codebook(36, (np.sin(azimuth) * np.cos(elevation)).ravel(), beam_v=np.sin(elevation).ravel())
    assert (book.neighbours == Codebook(36).arranged("4x9").neighbours).all()


def test_wide_beams_cover_the_narrow_ones_under_them():
    book = Codebook.ula(32).with_wide_beams(8)
    gain = np.abs(np.exp(1j * np.pi * np.outer(book.beam_u[:64], np.arange(32))) @ book.weights[:, 64:]) ** 2
    assert (gain.argmax(axis=1) == np.arange(64) // 8).all()
    assert gain.max(axis=1).min() > 0.4 * gain.max()
    assert (book.layout.nearest_servable[64:] // 8 == np.arange(8)).all()
    assert book.neighbours[:64].max() == 63


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Codebook.planar(32, 32).with_ue_beams(8), "2 to 16384 beams, not 32768"),
        (lambda: Codebook.planar(10**6, 10**6), "2 to 16384 beams"),
        (lambda: Codebook(4, np.zeros(4)), "the same way"),
        (lambda: Codebook(4, np.linspace(0, 1, 4), array_shape=(2, 2)), "needs beam_v"),
        (lambda: Codebook(4, cell=[0, 0.5, 1, 1]), "cell needs one whole number"),
        (lambda: Codebook(3, servable=[1, 0, 0]), "2 or more servable"),
        (lambda: Codebook(8).arranged("3x3"), "has 9 beams, but the station has 8"),
        (lambda: Codebook(8).arranged("circle"), "line, ring, unordered or ROWSxCOLUMNS"),
        (lambda: PLANAR.arranged("ring"), "nobody described"),
        (lambda: PLANAR.with_cells(2).with_wide_beams(2), "come before"),
    ],
)
def test_a_wrong_codebook_names_its_fault(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_an_even_line_is_swept_without_its_matrix_of_weights():
    book, coeff = Codebook.ula(8), np.random.default_rng(0).normal(size=(3, 8)).astype(np.complex64)
    amplitude = panels_of(book)[0].amplitudes(coeff)
    assert "weights" not in vars(book)
    np.testing.assert_allclose(amplitude, coeff @ book.weights, atol=1e-5)
