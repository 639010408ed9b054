import io
import pickle
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays_of
from numpy.lib import format as npy
from scipy.io import savemat

from beamtrack import InputError, load, open_source
from beamtrack.formats.binary.stores import open_store


@pytest.fixture(scope="module")
def ragged():
    power_db = np.random.default_rng(0).normal(-80, 5, (30, 9, 8)).astype(np.float32)
    power_db[np.arange(9) > np.arange(30)[:, None] % 9] = np.nan
    return power_db


def test_a_sweeps_file_keeps_all_that_it_says(known, tmp_path):
    beam_u = (np.arange(32) + 0.5) / 16 - 1
    fields = {"true_u": [known.u], "snr_db": 12, "beam_u": beam_u, "elements": 16, "frame_period_s": 0.05}
    np.savez(tmp_path / "a.npz", power_db=[known.power_db], **fields)
    episodes = load(tmp_path / "a.npz")
    known.is_in(episodes)
    assert (episodes.snr_db, episodes.codebook.elements, episodes.notes) == (12, 16, ())
    np.testing.assert_array_equal(episodes.true_u, [known.u])
    np.testing.assert_array_equal(episodes.codebook.beam_u, beam_u)


@given(
    st.booleans(),
    st.sampled_from("CF"),
    st.sampled_from(["<f4", ">f8"]),
    st.lists(st.integers(0, 29), max_size=5),
)
def test_batches_may_be_taken_in_any_order(tmp_path_factory, ragged, packed, order, dtype, starts):
    path = tmp_path_factory.getbasetemp() / "batches.npz"
    (np.savez_compressed if packed else np.savez)(
        path, power_db=ragged.astype(dtype, order), frame_period_s=0.1
    )
    source = pickle.loads(pickle.dumps(open_source(path)))
    np.testing.assert_array_equal(source.frame_counts(None), np.arange(30) % 9 + 1)
    for start in starts:
        batch = source.take(start, start + 4, 0)
        np.testing.assert_array_equal(batch.power_db, ragged[start : start + 4, : batch.power_db.shape[1]])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_large_file_streams_and_travels_light(save, tmp_path):
    power_db = np.broadcast_to(-np.arange(4000, dtype=np.float32)[:, None, None] / 20 - 1, (4000, 50, 64))
    save(tmp_path / "big.npz", power_db=power_db, frame_period_s=0.1)
    tracemalloc.start()
    source = open_source(tmp_path / "big.npz")
    firsts = [source.take(start, start + 100, 0).power_db[0, 0, 0] for start in range(0, 4000, 100)]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(firsts, power_db[::100, 0, 0])
    assert peak_bytes < power_db.nbytes / 2 and len(pickle.dumps(source)) < 100_000


def test_axes_are_told_by_the_file_or_asked_for(known, tmp_path):
    np.save(tmp_path / "turned.npy", known.power_db.T)
    with pytest.raises(InputError, match="--axes"):
        load(tmp_path / "turned.npy")
    known.is_in(load(tmp_path / "turned.npy", axes="beams, frames", frame_period_ms=50))
    savemat(tmp_path / "timed.mat", {"rsrp": known.power_db.T, "time": known.time_s, "remark": "text"})
    known.is_in(load(tmp_path / "timed.mat"))


def test_axes_in_the_standard_order_are_recognised_and_stated(known, tmp_path):
    np.save(tmp_path / "plain.npy", [known.power_db[:6], known.power_db[6:]])
    episodes = load(tmp_path / "plain.npy")
    np.testing.assert_array_equal(episodes.power_db.reshape(12, 32), known.power_db)
    assert any("--axes" in note for note in episodes.notes)


def test_several_arrays_need_a_choice(known, tmp_path):
    savemat(tmp_path / "two.mat", {"h_pol": 10 ** (known.power_db / 10), "v_pol": np.ones((12, 32))})
    with pytest.raises(InputError, match=r"--variable from: h_pol \(12, 32\)"):
        load(tmp_path / "two.mat")
    known.is_in(load(tmp_path / "two.mat", variable="h_pol", unit="linear", axes="frame,beam"), 0.1)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({"frame_period_s": -1}, {}, "frame_period_s must be a positive"),
        ({"frame_period_s": [1, 2]}, {}, "must be one number"),
        ({"frame_period_s": "soon"}, {}, "not numbers"),
        ({"snr_db": np.nan}, {}, "snr_db must be"),
        ({"true_u": np.zeros((2, 2))}, {}, "true_u has shape"),
        ({"true_u": np.full((1, 3), 30.0)}, {}, "true_u must lie"),
        ({"beam_u": [0, 0.5, 0.2, 1.9]}, {}, "from -1 to 1"),
        ({"elements": 2.5}, {}, "whole number"),
        ({"power_db": np.zeros((0, 3, 4))}, {}, r"\(0, 3, 4\)"),
        ({"power_db": np.full((1, 3, 4), np.nan)}, {}, "no frame holds any power"),
        ({"power_db": np.full((1, 3, 4), 1e9)}, {}, "episode 0, frame 0"),
        ({"power_db": np.full((1, 3, 4), 1 + 1j)}, {}, "real powers"),
        ({"power_db": np.array([{}])}, {}, "pickled"),
        ({}, {"frame_period_ms": 20}, "--frame-period-ms 20 contradicts"),
        ({}, {"beams": 8}, "--beams 8 contradicts"),
        ({}, {"unit": "linear"}, "--unit linear contradicts"),
        ({}, {"bandwidth_mhz": 100}, "--bandwidth-mhz does not apply"),
        ({}, {"axes": "frame,beam"}, "names 2 axes"),
    ],
)
def test_bad_sweeps_files(fields, options, message, tmp_path):
    np.savez(tmp_path / "bad.npz", **({"power_db": -np.ones((1, 3, 4)), "frame_period_s": 0.1} | fields))
    with pytest.raises(InputError, match=rf"bad\.npz: .*{message}"):
        load(tmp_path / "bad.npz", **options)


def test_a_declared_size_is_refused_before_anything_is_loaded(tmp_path):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**5,) * 3})
    (tmp_path / "huge.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("power_db.npy", header.getvalue())
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("coeff", (1, 64, 10**4, 10**4), "c8", chunks=True)
    for suffix in ("npy", "npz", "h5"):
        with pytest.raises(InputError, match="over the size limit"):
            load(tmp_path / f"huge.{suffix}")


def test_hdf5_never_leads_to_another_file(known, tmp_path):
    known.power_db.tofile(tmp_path / "raw.bin")
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["power_db"] = [known.power_db]
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["power_db"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "power_db")
    with h5py.File(tmp_path / "stored.h5", "w") as file:
        file.create_dataset("power_db", (1, 12, 32), "f4", external=str(tmp_path / "raw.bin"))
    known.is_in(load(tmp_path / "other.h5"), 0.1)
    for name, message in (("link.h5", "found no sweeps"), ("stored.h5", "other files")):
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".mat", ".h5"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.99])
def test_a_cut_off_file_is_refused(suffix, kept, known, tmp_path):
    path, arrays = tmp_path / f"cut{suffix}", {"power_db": [known.power_db], "unused": np.ones(40)}
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        saves = {".npz": lambda: np.savez(path, **arrays), ".npy": lambda: np.save(path, known.power_db)}
        saves.get(suffix, lambda: savemat(path, arrays))()
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut{suffix}: .*(empty|cut off)"):
        load(path)


@given(
    arrays_of.arrays(
        st.sampled_from(["i1", "u2", "i8", "f4", "f8", "c8", "c16"]),
        arrays_of.array_shapes(min_dims=2, max_dims=4, min_side=0, max_side=3),
    ),
    st.booleans(),
)
def test_matlab_arrays_come_back_as_scipy_wrote_them(tmp_path_factory, array, packed):
    path = tmp_path_factory.getbasetemp() / "any.mat"
    savemat(
        path, {"text": "abc", "x": array, "struct": {"a": 1}, "a_longer_name": array}, do_compression=packed
    )
    with open_store(path) as store:
        assert list(store.entries) == ["x", "a_longer_name"]
        for name in store.entries:
            np.testing.assert_array_equal(store[name], array, strict=True)


def test_a_matlab_file_with_any_byte_damaged_is_read_or_refused(tmp_path):
    savemat(path := tmp_path / "bad.mat", {"coeff": np.ones((1, 2, 1, 2), complex)})
    content, refused = path.read_bytes(), 0
    for at in range(120, len(content)):
        path.write_bytes(content[:at] + b"\x75" + content[at + 1 :])
        try:
            assert load(path).power_db.shape == (1, 2, 4)
        except InputError:
            refused += 1
    assert refused > 40


@pytest.mark.parametrize("axes", ["beam,ue_beam,frame", "ue_beam,beam,frame"])
def test_pairs_with_time_last_are_not_taken_for_episodes(axes, tmp_path):
    frame, beam, ue_beam = np.ogrid[:60, :16, :4]
    power_db = -60 - 3 * np.abs(beam - 4 - frame / 20) - 5 * np.abs(ue_beam - 1)
    saved = power_db.transpose([("frame", "beam", "ue_beam").index(axis) for axis in axes.split(",")])
    np.savez(path := tmp_path / "pairs.npz", power_db=saved, frame_period_s=0.1)
    with pytest.raises(InputError, match="time seems to run along the last axis"):
        load(path)
    np.testing.assert_allclose(load(path, axes=axes).power_db[0], power_db.reshape(60, -1), rtol=1e-6)
    assert load(path, axes="episode,frame,beam").power_db.shape == saved.shape


def test_a_simulated_phone_with_time_last_is_refused_and_its_drives_are_not(tmp_path):
    drives = load("pedestrian", episodes=6, elements=16, ue_array="1x4").power_db[:, :60]
    for pairs in drives.reshape(6, 60, 32, 4):
        np.savez(path := tmp_path / "pairs.npz", power_db=pairs.transpose(1, 2, 0).copy())
        with pytest.raises(InputError, match="--axes beam,ue_beam,frame"):
            load(path)
    # Realisations of one route rise and fall together too.
    for honest in (drives, load("roundabout", episodes=4).power_db):
        np.savez(path, power_db=honest)
        np.testing.assert_array_equal(load(path).power_db, honest)


def test_a_wrong_direction_is_placed_in_a_file_of_many_blocks(tmp_path):
    true_u = np.zeros((3000, 100))
    true_u[2900, 7] = 1.5
    power_db = np.random.default_rng(0).normal(-80, 5, (3000, 100, 2)).astype(np.float32)
    np.savez(path := tmp_path / "many.npz", power_db=power_db, true_u=true_u, frame_period_s=0.1)
    with pytest.raises(InputError, match="episode 2900, frame 7: true_u"):
        open_source(path)
