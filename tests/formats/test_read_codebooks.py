import itertools

import numpy as np
import pytest
from scipy.io import savemat

from beamtrack import Codebook, Episodes, InputError, from_channel, load, run, simulate
from beamtrack.formats.codebooks.reading import KnownArray, read_beams

ANGLE_DEG = np.arange(-90, 90.1, 1.0)


def read_codebook(path, elements=None, notes=None, array_shape=None):
    return read_beams(path, KnownArray(elements, array_shape), [] if notes is None else notes).codebook


def gain_db(weights, angle_deg=ANGLE_DEG):
    steering = np.exp(1j * np.pi * np.outer(np.sin(np.radians(angle_deg)), np.arange(len(weights))))
    return 20 * np.log10(np.abs(steering @ weights) + 1e-6)


def sweep(known, codebook):
    return from_channel(known.h, axes="frame,tx", codebook=codebook, frame_period_ms=50)


@pytest.mark.parametrize("name", ["w.npy", "turned.mat", "w.csv"])
def test_own_weights_apply_unconjugated(name, known, write, tmp_path):
    np.save(tmp_path / "w.npy", known.weights)
    savemat(tmp_path / "turned.mat", {"W": known.weights.T})
    cells = [[n + 1, beam, w.real, w.imag] for (n, beam), w in np.ndenumerate(known.weights)]
    write("w.csv", [["Element", "Beam", "Re", "Im"], *cells[::-1]])
    episodes = sweep(known, tmp_path / name)
    known.is_in(episodes)
    np.testing.assert_allclose(episodes.best_db[0], known.power_db.max(axis=1), atol=0.01)


def test_beams_in_fft_order_keep_their_numbers(known, tmp_path):
    np.save(tmp_path / "w.npy", np.fft.fftshift(known.weights, axes=1))
    swept = sweep(known, tmp_path / "w.npy")
    assert (swept.power_db.argmax(axis=2) == (known.best + 16) % 32).all()
    np.savez(tmp_path / "s.npz", power_db=swept.power_db, frame_period_s=0.1)
    recorded = load(tmp_path / "s.npz", codebook=tmp_path / "w.npy")
    np.testing.assert_allclose(
        recorded.codebook.beam_u[recorded.power_db[0].argmax(axis=1)], known.u, atol=0.04
    )


def test_own_weights_describe_recorded_sweeps_and_survive_simulate(known, tmp_path):
    weights = known.weights * np.hamming(16)[:, None]
    np.save(tmp_path / "w.npy", weights)
    np.savez(tmp_path / "s.npz", power_db=[known.power_db], frame_period_s=0.1)
    simulate(tmp_path / "s.npz", tmp_path / "t.npz", codebook=tmp_path / "w.npy")
    np.testing.assert_allclose(load(tmp_path / "t.npz").codebook.weights, weights, atol=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
def test_measured_patterns_give_the_powers_of_the_weights_behind_them(suffix, known, write, tmp_path):
    header = ["Angle (deg)", *(f"beam_{beam}" for beam in range(32))]
    write("p.csv", [header, *np.column_stack([ANGLE_DEG, gain_db(known.weights)])])
    np.savez(tmp_path / "p.npz", angle_deg=ANGLE_DEG, gain_db=gain_db(known.weights).T)
    episodes = sweep(known, tmp_path / f"p{suffix}")
    strong = known.power_db > known.power_db.max() - 10
    np.testing.assert_allclose(episodes.power_db[0][strong], known.power_db[strong], atol=0.3)
    assert "fitted with 16 elements" in episodes.notes[1]


def test_noisy_patterns_over_a_sector_find_their_own_array(known, tmp_path):
    generator, angle_deg = np.random.default_rng(0), np.arange(-50, 51, 1.0)
    rough = known.weights[:, 8:24] * np.exp(0.3j * generator.normal(size=(16, 16)))
    measured_db = gain_db(rough, angle_deg)
    np.savez(
        tmp_path / "p.npz", angle_deg=angle_deg, gain_db=measured_db + generator.normal(0, 0.1, (101, 16))
    )
    codebook = read_codebook(tmp_path / "p.npz")
    strong = measured_db > measured_db.max() - 10
    assert codebook.elements <= 32
    assert np.std((gain_db(codebook.weights, angle_deg) - measured_db)[strong]) < 0.3


@pytest.mark.parametrize(
    ("arrays", "elements", "message"),
    [
        (lambda w: {"weights": w}, 8, "for 16 elements, but the array has 8"),
        (lambda w: {"W": w.T}, None, "--elements"),
        (lambda w: {"W": w.real}, 16, "must be complex"),
        (lambda w: {"weights": w * (np.arange(32) != 5)}, 16, "beam 5"),
        (lambda w: {"gain_db": gain_db(w)}, 16, "angle_deg"),
        (lambda w: {"gain_db": gain_db(w), "angle_deg": np.radians(ANGLE_DEG)}, 16, "in degrees"),
        (lambda w: {"gain_db": gain_db(w), "angle_deg": ANGLE_DEG}, 2, "cannot form these patterns"),
    ],
)
def test_bad_codebooks(arrays, elements, message, known, tmp_path):
    np.savez(tmp_path / "bad.npz", **arrays(known.weights))
    with pytest.raises(InputError, match=rf"bad\.npz: .*{message}"):
        read_codebook(tmp_path / "bad.npz", elements)


def recorded(tmp_path, beams, codebook=None, own=None, **options):
    """The codebook that a recording of `beams`, with its `own` arrays, gets from the options."""
    power_db = -np.abs(np.arange(beams) - np.linspace(0, beams - 1, 20)[:, None]) - 50
    np.savez(tmp_path / "sweeps.npz", power_db=[power_db], frame_period_s=0.1, **own or {})
    if isinstance(codebook, dict):
        np.savez(tmp_path / "book.npz", **codebook)
        codebook = tmp_path / "book.npz"
    return load(tmp_path / "sweeps.npz", codebook=codebook, **options).codebook


@pytest.mark.parametrize(
    "book",
    [
        Codebook.planar(2, 4).with_wide_beams(2).with_ue_beams(2).with_cells(2),
        Codebook.ula(4).with_panels(3),
        Codebook(6, beam_position=np.array([3, 1, 0, 2, 5, 4]) / 3 - 1, ring=True),
        Codebook(3, unordered=True, own_neighbours=np.array([[2], [0], [-1]])),
    ],
)
def test_any_codebook_is_read_back_from_its_arrays_or_a_sweeps_file(book, tmp_path):
    assert recorded(tmp_path, book.beams, book.arrays()).fingerprint == book.fingerprint
    simulate(Episodes(np.full((1, 3, book.beams), -9.0), 0.1, book), tmp_path / "other.npz")
    assert read_codebook(tmp_path / "other.npz").fingerprint == book.fingerprint


def test_a_stations_beams_describe_every_pair_and_match_by_their_ids(tmp_path):
    given = {"beam_id": [9, 4, 61, 7], "unordered": True, "neighbours": [[1], [2], [3], [0]]}
    book = recorded(tmp_path, 6, given, {"beam_id": [4, 4, 9, 9, 61, 61], "ue_beam": [0, 1] * 3})
    assert book.own_neighbours.ravel().tolist() == [4, 5, 0, 1, -1, -1]
    with pytest.raises(InputError, match="lacks the recording's beam with beam_id 5"):
        recorded(tmp_path, 2, given, {"beam_id": [4, 5]})
    with pytest.raises(InputError, match="differs from the recording in its cell"):
        recorded(tmp_path, 4, {"cell": [0, 0, 1, 1], "ring": True}, {"cell": [0, 1, 0, 1]})


def test_options_describe_a_recordings_planar_grid(tmp_path):
    assert recorded(tmp_path, 32, array="2x4").fingerprint == Codebook.planar(2, 4).fingerprint
    wanted = Codebook.planar(2, 4, (3, 5)).with_wide_beams(2)
    assert (
        recorded(tmp_path, 17, array=(2, 4), beam_grid="3x5", wide_beams=2).fingerprint == wanted.fingerprint
    )
    with pytest.raises(InputError, match="--beam-grid"):
        recorded(tmp_path, 15, array="2x4")


@pytest.mark.parametrize("order", ["rows", "quadriga", "sionna"])
def test_planar_weights_are_never_a_line(order, tmp_path):
    book = Codebook.planar(4, 8, (4, 12))
    by_row = book.weights.reshape(4, 8, -1)
    listed = {"rows": by_row, "quadriga": by_row.swapaxes(0, 1), "sionna": by_row[::-1].swapaxes(0, 1)}[order]
    weights = {"weights": listed.reshape(32, -1)}
    with pytest.raises(InputError, match=f"break after every {8 if order == 'rows' else 4} .* --array"):
        recorded(tmp_path, 48, weights)
    found = recorded(
        tmp_path, 48, weights, array="4x8", element_order="sionna" if order == "sionna" else None
    )
    np.testing.assert_allclose([found.beam_u, found.beam_v], [book.beam_u, book.beam_v], atol=0.02)


def test_a_table_of_directions(write):
    rows = [["Sector", "Azimuth (deg)", "Elevation (deg)", "servable"], [61, 0, 0, "no"], [2, 30, 60, "yes"]]
    book = read_codebook(write("b.csv", [*rows, [1, -30, 0, "yes"]]), array_shape=(2, 2))
    np.testing.assert_allclose([book.beam_u, book.beam_v], [[-0.5, 0.25, 0], [0, 0.75**0.5, 0]], atol=1e-9)
    assert (book.beam_id.tolist(), book.servable.tolist()) == ([1, 2, 61], [True, True, False])
    assert read_codebook(write("c.csv", "beam,u,v\n0,0.5,0.1\n1,-0.5,0.2\n")).beam_v.tolist() == [0.1, 0.2]
    with pytest.raises(InputError, match="a line cannot"):
        read_codebook(write("d.csv", "beam,u,v\n0,0.5,0.1\n1,-0.5,0.2\n"), 8)


def lobes_db(azimuth_deg, elevation_deg):
    """Patterns gain_db[elevation, azimuth, beam] of round lobes, on a grid of 5°."""
    grid_el, grid_az = np.arange(-40, 41, 5.0), np.arange(-180, 180, 5.0)
    apart_deg = (grid_az[:, None] - azimuth_deg + 180) % 360 - 180
    gain_db = -np.minimum((apart_deg**2 + (grid_el[:, None, None] - elevation_deg) ** 2) / 40, 30)
    return {"gain_db": gain_db, "elevation_deg": grid_el, "azimuth_deg": grid_az}


@pytest.mark.parametrize("name", ["p.npz", "wide.csv", "long.csv"])
def test_patterns_over_azimuth_and_elevation_give_directions(name, write, tmp_path):
    patterns = lobes_db([30, -30, 0], [0, 0, -30])
    np.savez(tmp_path / "p.npz", **patterns)
    points = list(itertools.product(patterns["elevation_deg"], patterns["azimuth_deg"]))
    wide = np.column_stack([points, patterns["gain_db"].reshape(-1, 3)])[::-1]
    write("wide.csv", [["el", "az", "beam_0", "beam_1", "beam_2"], *wide])
    long = [[beam, *row[:2], row[2 + beam]] for row in wide for beam in range(3)]
    write("long.csv", [["beam", "elevation", "azimuth", "gain_dbi"], *long])
    book = read_codebook(tmp_path / name)
    np.testing.assert_allclose([book.beam_u, book.beam_v], [[0.5, -0.5, 0], [0, 0, -0.5]], atol=0.01)


def test_patterns_all_round_form_a_ring_and_those_with_several_lobes_are_unordered(tmp_path):
    patterns = lobes_db([0, 180, 90, -90], 0)
    np.savez(tmp_path / "ring.npz", **patterns)
    assert sorted(read_codebook(tmp_path / "ring.npz").neighbours[1, :2]) == [2, 3]
    two_lobes = np.maximum(lobes_db([0, 60, 5], 0)["gain_db"], lobes_db([120, -150, -90], 0)["gain_db"])
    np.savez(tmp_path / "lobes.npz", **patterns | {"gain_db": two_lobes, "sector": [1, 2, 61]})
    book = read_codebook(tmp_path / "lobes.npz")
    assert book.unordered and book.neighbours[0, 0] == 2 and book.beam_id.tolist() == [1, 2, 61]


def test_a_codebook_object_describes_a_channel_a_scenario_and_a_recording(known, tmp_path):
    own = Codebook.from_weights(known.weights)
    np.save(tmp_path / "w.npy", known.weights)
    np.testing.assert_allclose(
        sweep(known, own).power_db, sweep(known, tmp_path / "w.npy").power_db, atol=1e-3
    )

    planar = Codebook.planar(2, 4)
    simulated = load("street", episodes=1, codebook=planar)
    assert simulated.codebook.fingerprint == planar.fingerprint
    np.savez(path := tmp_path / "bare.npz", power_db=simulated.power_db, frame_period_s=0.1)
    assert run(path, "hold", codebook=planar).settings["sources"][0]["codebook"]["layout"] == ["planar"]
    with pytest.raises(InputError, match="codebook: should be a file or a Codebook"):
        load(path, codebook=known.weights)
