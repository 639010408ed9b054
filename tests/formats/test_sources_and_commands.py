import pickle
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.io import savemat
from typer.testing import CliRunner

from beamtrack import Episodes, InputError, inspect, load, open_source, run, simulate
from beamtrack.cli import app
from beamtrack.formats import files
from beamtrack.sources import SourceOptions, open_sources
from beamtrack.support.settings import flag_of


@pytest.fixture
def folder(known, tmp_path):
    """Channel files whose numbers of frames tell them apart."""
    (tmp_path / "runs").mkdir()
    for frames in (10, 2, 9):
        savemat(tmp_path / "runs" / f"run_{frames}.mat", {"coeff": known.h.T[None, :, None, :frames]})
    (tmp_path / "runs" / "README.txt").write_text("Three runs.")
    (tmp_path / "runs" / "._run_2.mat").write_text("left by macOS")
    return tmp_path / "runs"


@pytest.fixture
def fresh_process(monkeypatch):
    """Makes this process forget the files that it has read, like a new worker."""
    return lambda: monkeypatch.setattr(files, "_recent", files._Recent())


def test_a_folder_is_one_source_in_natural_order(folder, known, fresh_process):
    source = open_source(folder)
    fresh_process()
    sent = pickle.loads(pickle.dumps(source))
    assert (sent.name, list(sent.frame_counts(None)), len(sent.notes)) == ("runs", [2, 9, 10], 2)
    np.testing.assert_array_equal(sent.take(1, 3, 0).power_db[1].argmax(axis=1), known.best[:10])
    assert sent.fingerprint() == open_source(folder).fingerprint()
    assert list(load(folder, episodes=2).lengths) == [2, 9]


def test_files_that_differ_become_several_sources(folder, known):
    savemat(folder / "run_5.mat", {"coeff": known.h.T[None, :8, None]})
    opened = open_sources([folder], SourceOptions())
    assert [(source.name, source.codebook.beams) for source in opened] == [
        ("runs/run_2.mat", 32),
        ("runs/run_5.mat", 16),
    ]
    with pytest.raises(InputError, match="differ in codebook"):
        load(folder)


def test_the_fingerprint_follows_data_and_options(folder, known):
    seen = [open_source(folder, **own).fingerprint() for own in ({}, {"beams": 16}, {"frame_period_ms": 20})]
    savemat(folder / "run_2.mat", {"coeff": 2 * known.h.T[None, :, None, :2]})
    assert len({*seen, open_source(folder).fingerprint()}) == 4


@pytest.mark.parametrize("name", ["a.npz", "a.csv"])
def test_a_file_that_changes_in_use_is_an_error(name, known, tmp_path, fresh_process):
    simulate(Episodes(known.power_db[None], 0.1), tmp_path / name)
    source = open_source(tmp_path / name)
    simulate(Episodes(known.power_db[None] + 1, 0.1), tmp_path / name, overwrite=True)
    fresh_process()
    with pytest.raises(InputError, match="changed while it was in use"):
        source.take(0, 1, 0)


def test_an_option_must_apply_to_some_source(folder, known):
    in_memory, options = Episodes(known.power_db[None], 0.1), SourceOptions(beams=8)
    assert [source.codebook.beams for source in open_sources([in_memory, folder], options)] == [32, 8]
    with pytest.raises(InputError, match="--beams does not apply"):
        open_sources([in_memory], options)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("missing.npz", {}, "missing.npz: no such file"),
        ("roundabot", {}, "did you mean 'roundabout'"),
        ("", {}, "no such file"),
        (".", {}, "the folder holds no"),
        ("a.docx", {}, "not a known format"),
        (np.ones((2, 2)), {}, "not ndarray"),
        ("roundabout", {"episodes": 0}, "episodes: should be greater"),
        ("roundabout", {"speed_m_s": np.nan}, "speed_m_s"),
        ("roundabout", {"frame_period_ms": -1}, "frame_period_ms"),
        ("roundabout", {"unit": "db"}, "--unit does not apply"),
        ("roundabout", {"beems": 8}, "did you mean 'beams'"),
        ("roundabout", {"beams": 8, "scenario": {"array.beams": 16}}, "keep one"),
    ],
)
def test_bad_requests(spec, options, message, write, tmp_path, monkeypatch):
    monkeypatch.chdir(write("a.docx", "PK").parent)
    with pytest.raises(InputError, match=message):
        load(spec, **options)


@given(
    arrays(
        np.float32,
        (3, 5, 4),
        elements=st.floats(-200, -5, width=32).filter(lambda db: abs(db - round(db, 1)) > 1e-3)
        | st.sampled_from([np.nan, -np.inf]),
    ),
    st.sampled_from(["round.npz", "round.csv"]),
)
def test_what_simulate_writes_reads_back_the_same(tmp_path_factory, power_db, name):
    power_db[:, :2, 0] = -50
    path = simulate(Episodes(power_db, 0.111), tmp_path_factory.getbasetemp() / name, overwrite=True).path
    episodes = load(path)
    np.testing.assert_array_equal(episodes.power_db, Episodes(power_db, 0.111).take(0, 3).power_db)
    assert episodes.frame_period_s == 0.111


def test_a_scenario_written_in_batches_equals_it_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("beamtrack.episodes._BATCH_VALUES", 5000)
    asked = {"episodes": 3, "seed": 4, "elements": 8}
    written, direct = load(simulate("street", tmp_path / "a.npz", **asked).path), load("street", **asked)
    assert written.fingerprint() == direct.fingerprint()


def test_simulate_leaves_nothing_half_written_and_spares_its_input(folder, known, tmp_path, fresh_process):
    source, out = open_source(folder), tmp_path / "out" / "a.npz"
    simulate(source, out)
    before = out.read_bytes()
    (folder / "run_10.mat").unlink()
    fresh_process()
    for spec, message in ((source, "run_10.mat"), (out, "would replace an input")):
        with pytest.raises(InputError, match=message):
            simulate(spec, out, overwrite=True)
    assert out.read_bytes() == before and list(out.parent.iterdir()) == [out]


def test_inspect_measures_the_best_beam_and_the_flaws():
    power_db = np.full((2, 5, 16), -90.0)
    power_db[:, np.arange(5), [1, 3, 3, 9, 10]] = -60
    power_db[1, 3:] = np.nan
    power_db[0, 0, :8:2] = np.nan
    found = inspect(Episodes(power_db, 0.5))
    assert (found.mean_step, found.step_quantile(1), found.repeated_frames) == (11 / 6, 6, 2)
    assert (found.best_db, found.unrecorded_share, found.best_counts[3]) == ((-60, -60), 4 / 128, 4)
    assert "8 (3 to 5 an episode" in str(found) and "3.7 a second" in str(found)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = "--episodes 2 --elements 8 --set array.beams=12 --station-m 0,0,20"
    wrote = CliRunner().invoke(app, f"simulate roundabout --out a.npz {flags}", catch_exceptions=False)
    assert "2 episode(s)" in wrote.output and "12 beams" in wrote.output
    said = CliRunner().invoke(app, "inspect a.npz", catch_exceptions=False)
    assert "12 on 8 elements" in said.output and "SNR of 20 dB" in said.output
    assert (tmp_path / "a.inspect.png").read_bytes().startswith(b"\x89PNG")


def test_every_option_has_a_flag():
    text = CliRunner().invoke(app, "inspect --help", env={"COLUMNS": "200", "NO_COLOR": "1"}).output
    assert [option.name for option in fields(SourceOptions) if flag_of(option) not in text] == []


def test_outputs_never_become_part_of_a_folder_of_drives(tmp_path):
    simulate("roundabout", tmp_path / "drive.npz", episodes=1)
    run(tmp_path, "hold", out=tmp_path, report=False, frames=True)
    assert len(load(tmp_path)) == 1
    with pytest.raises(InputError, match="each drive in the folder twice"):
        simulate(tmp_path, tmp_path / "all.npz")


def test_route_options_that_would_do_nothing_are_refused(write):
    with pytest.raises(InputError, match="station-lat-lon-deg"):
        load("roundabout", station_lat_lon_deg="52,13")
    steps = (f'<timestep time="{t}"><vehicle id="a" x="30" y="{t}"/></timestep>' for t in range(3))
    with pytest.raises(InputError, match="--column"):
        load(write("route.xml", f"<fcd-export>{''.join(steps)}</fcd-export>"), columns={"east": "x"})
