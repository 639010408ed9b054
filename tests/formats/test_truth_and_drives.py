"""What is known of the user, and which episodes are one drive, survive reading and writing."""

import numpy as np
import pytest

import beamtrack
from beamtrack.episodes import Episodes
from beamtrack.formats.binary.stores import open_store
from beamtrack.formats.sweeps.writing import write_sweeps
from beamtrack.support.errors import InputError

rng = np.random.default_rng(0)
POWER_DB = rng.uniform(-90, -60, (3, 6, 8))
TRUTH = {
    "true_u": rng.uniform(-1, 1, (3, 6)),
    "true_v": rng.uniform(-1, 1, (3, 6)),
    "user_m": rng.normal(0, 50, (3, 6, 3)),
}


@pytest.mark.parametrize("clock", [{"frame_period_s": 0.1}, {"time_s": np.arange(6) / 10}])
def test_truth_and_drives_are_read_and_written(tmp_path, clock):
    np.savez(tmp_path / "in.npz", power_db=POWER_DB, drive=[7, 7, 9], **clock, **TRUTH)
    beamtrack.simulate(tmp_path / "in.npz", tmp_path / "out.npz")
    last_two = beamtrack.open_source(tmp_path / "out.npz").take(1, 3, 0)
    assert last_two.drive.tolist() == [0, 1]
    for name, values in TRUTH.items():
        np.testing.assert_array_equal(last_two.truth[name], values[1:])


def test_pieces_of_a_drive_share_a_number_that_no_other_file_has(tmp_path):
    for name, gap_s in (("a", 60), ("b", 0), ("c", 60)):
        time_s = np.arange(6) / 10 + gap_s * (np.arange(6) > 2)
        np.savez(tmp_path / f"{name}.npz", power_db=POWER_DB[:2] - "abc".index(name), time_s=time_s)
    assert beamtrack.load(tmp_path).drive.tolist() == [0, 0, 1, 1, 2, 3, 4, 4, 5, 5]
    assert beamtrack.load(tmp_path / "b.npz").drive is None


def test_an_existing_file_is_replaced_only_on_request(tmp_path):
    episodes, out = Episodes(POWER_DB, 0.1), tmp_path / "measured.csv"
    out.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        write_sweeps(episodes, episodes.lengths, 0, out)
    assert out.read_text() == "mine"
    write_sweeps(episodes, episodes.lengths, 0, out, overwrite=True)
    assert len(beamtrack.load(out)) == 3


def test_a_store_gives_text(tmp_path):
    np.savez(tmp_path / "a.npz", polarization="cross", count=3)
    with open_store(tmp_path / "a.npz") as store:
        assert (store.text("polarization"), store.text("absent")) == ("cross", None)
        with pytest.raises(InputError, match="one piece of text"):
            store.text("count")


@pytest.mark.parametrize(("drive", "expected"), [([0, 1, 2], 6), ([0, 0, 1], 4)])
def test_a_copy_of_a_file_adds_no_drive(tmp_path, drive, expected):
    for name, power_db in (("a", POWER_DB), ("b", POWER_DB - 1), ("copy of a", POWER_DB)):
        np.savez(tmp_path / f"{name}.npz", power_db=power_db, frame_period_s=0.1, drive=drive)
    episodes = beamtrack.load(tmp_path)
    np.testing.assert_array_equal(episodes.drive[6:], episodes.drive[:3])
    assert any("copy of a.npz = a.npz" in note for note in episodes.notes)
    for sources in (tmp_path, sorted(tmp_path.iterdir())):
        row = beamtrack.run(sources, "sweep").summary.iloc[0]
        assert (row["episodes"], row["drives"]) == (9, expected)
