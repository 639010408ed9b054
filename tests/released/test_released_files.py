"""What users stored with release 0.1.0 still opens, whole. That release wrote everything in `files/`."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import beamtrack
from beamtrack.formats.live_log.visits import read_visits

FITTED = ["window", "pf", "ekf", "ukf", "tabu", "thompson"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "files", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def outside_files(data, tmp_path, monkeypatch):
    if not (folder := data.parent / "released").is_dir():
        pytest.skip("no released files beside the outside data")
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o700)
    monkeypatch.chdir(tmp_path)


def assert_sweeps_are_whole(name):
    found = beamtrack.load(name)
    with np.load(name) as stored:
        np.testing.assert_array_equal(found.power_db, stored["power_db"])
        assert found.frame_period_s == stored["frame_period_s"]
        held = {"true_u": found.true_u, "snr_db": found.snr_db} | found.codebook.arrays()
        for array in {"true_u", "snr_db", "beam_u", "elements", "weights"} & set(stored):
            np.testing.assert_allclose(held[array], stored[array])


def assert_settings_are_whole(name):
    tracker = beamtrack.make_tracker(f"{name}:model={name}.toml")
    stored = tomllib.loads(Path(f"{name}.toml").read_text())["settings"]
    assert {setting: getattr(tracker, setting) for setting in stored} == stored


def test_sweeps_and_the_scenario_that_made_them(files):
    assert_sweeps_are_whole("sweeps.npz")
    stored_db = beamtrack.load("sweeps.npz").power_db
    np.testing.assert_allclose(beamtrack.load("sweeps.csv").power_db, stored_db[:2], atol=0.01)
    np.testing.assert_allclose(beamtrack.load("scenario.toml", episodes=3).power_db, stored_db, atol=0.01)


@pytest.mark.parametrize("name", FITTED)
def test_fitted_settings(name, files):
    assert_settings_are_whole(name)


def test_a_model_and_a_results_folder(files):
    summary = beamtrack.run(
        "sweeps.npz", "lstm:model=lstm.onnx,sweep", probes=4, out="run", report=False
    ).summary
    assert summary["loss_db"][1] == pytest.approx(0.108347, abs=1e-5) and np.isfinite(summary["loss_db"][0])


def test_a_belief_model_tracks_as_it_did_and_only_on_lines(files):
    summary = beamtrack.run("sweeps.npz", "belief", model="belief.onnx", probes=4).summary
    assert summary["loss_db"][0] == pytest.approx(0.40, abs=0.05)
    assert beamtrack.run("sweeps.npz", model="belief.onnx", same_frame=True).summary["loss_db"][0] < 0.5
    with pytest.raises(beamtrack.InputError, match="layout: planar; it declares line"):
        beamtrack.run("planar", "belief", model="belief.onnx")


def test_a_study_and_its_folder(files):
    import pandas as pd

    stored = pd.read_csv("study-results/results.csv")
    found = beamtrack.run_study("study.toml", workers=1).results
    assert set(stored.columns) <= set(found.columns)
    sweeps = stored["tracker"] == "sweep"
    np.testing.assert_allclose(found["loss_db"][sweeps], stored["loss_db"][sweeps])


def test_a_live_log_opens_and_can_be_added_to(files):
    [visit], notes = read_visits(Path("live.jsonl"))
    assert (visit.user, list(visit.served), notes) == ("car", [3, 3, 3, 3, 4], [])
    with beamtrack.Session("sweep", beamtrack.Codebook(8, elements=4), log="live.jsonl") as session:
        session.step("car")
        session.step("car", 2, -50)
    found = beamtrack.load("live.jsonl")
    assert found.lengths.tolist() == [5, 1]
    np.testing.assert_array_equal(found.best_db[0], [-60, -60, -60, np.nan, -60])
    assert found.power_db[0, 2, 2:5].tolist() == [-66, -63, -60]  # This report came a frame late.


@pytest.mark.outside_data
def test_outside_sweeps_settings_and_scenario(outside_files):
    for name in ("testbed.npz", "blockage.npz"):
        assert_sweeps_are_whole(name)
    assert_settings_are_whole("pf")
    results = beamtrack.run_study("study.toml", workers=1).results
    assert len(results) == 6 and np.isfinite(results["loss_db"]).all()


@pytest.mark.outside_data
@pytest.mark.parametrize(
    ("file", "loss_db"), [("belief.onnx", 0.175), ("lstm.onnx", 0.193), ("pf.toml", 0.284)]
)
def test_outside_models_track_as_they_did(file, loss_db, outside_files):
    # In that release, only belief paid for its acquisitions from the budget.
    calmer = "drop_db=15,drop_contrast=0.7,patience=2,weak_db=15,retry_sweeps=0.4,refresh_sweeps=15"
    tracker = {"belief.onnx": "belief", "lstm.onnx": f"lstm:sweeps_on_top=true,{calmer}", "pf.toml": "pf"}[
        file
    ]
    summary = beamtrack.run("testbed.npz", tracker, model=file, probes=4).summary
    assert summary["loss_db"][0] < 1.35 * loss_db
    assert summary["probes_per_frame"][0] < 6
