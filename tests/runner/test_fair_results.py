import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from run_fixtures import Stay

from beamtrack import Codebook, Decision, Episodes, InputError, run, run_study
from beamtrack.report.columns import verdict
from beamtrack.report.text import distinct_names


class Greedy(Stay):
    """Sweeps in every frame, whatever its budget."""

    def decide(self, setup, state, frame):
        return replace(super().decide(setup, state, frame), acquire=np.ones(len(frame.index), bool))


class Blind(Stay):
    layouts = "line"

    def decide(self, setup, state, frame):
        return Decision(0 * frame.served, frame.served[:, None])


def test_a_tracker_that_overspends_is_marked_and_never_called_better(drives, tmp_path):
    trackers = {"stay": Stay(), "greedy": Greedy(), "blind": Blind()}
    result = run(drives, trackers, probes=2, episodes=60, out=tmp_path)
    assert result.summary["over_budget"].tolist() == [False, True, False]
    pairs = result.differences.to_dict("records")
    assert pairs[0]["loss_db_lo"] > 0 > pairs[2]["loss_db_hi"]
    assert [verdict(pair, "loss_db") for pair in pairs] == ["", "better", ""]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "16.00*" in page and "never called better: greedy" in page


def test_the_pieces_of_few_drives_get_no_interval_and_each_source_has_its_own_drives(drives):
    pieces = replace(drives.take(0, 30), drive=np.arange(30) % 3)
    result = run([pieces, replace(drives.take(30, 60), drive=pieces.drive)], [Stay(), Blind()])
    assert result.by_source["drives"].tolist() == [3] * 4 and result.by_source["loss_db_lo"].isna().all()
    assert result.summary["drives"].tolist() == [6, 6] and result.summary["loss_db_lo"].notna().all()


def test_runs_and_studies_refuse_a_log_of_the_strongest_beams(workspace, drives):
    power_db = np.where(drives.power_db < np.sort(drives.power_db)[..., -4:-3], np.nan, drives.power_db)
    np.savez(workspace.folder / "drives.npz", power_db=power_db, frame_period_s=0.1)
    for refused in (run, lambda _, out: run_study(workspace.study, out)):
        with pytest.raises(InputError, match=r"7\d\.?\d?% of its powers are missing"):
            refused(workspace.folder / "drives.npz", out=workspace.folder / "out")
    assert not (workspace.folder / "out").exists()


def test_several_budgets_equal_one_run_each_and_are_compared_at_equal_probes(drives, tmp_path):
    options = {"episodes": 20, "snr_db": 20, "frames": True}
    result = run(drives, "hold,random", probes="8,2,4", out=tmp_path, **options)
    alone = run(drives, "hold,random", probes=4, **options)
    rows = result.summary.query("probes == 4").drop(columns="probes").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, alone.summary, check_exact=True)
    np.testing.assert_array_equal(result.sums[1], alone.sums)
    logged = pd.read_csv(tmp_path / "frames.csv").query("budget == 4")
    assert logged["beam"].tolist() == alone.frames["beam"].tolist()
    equal = pd.read_csv(tmp_path / "equal_probes.csv").query("tracker == 'random'")
    assert equal["allowed_probes"].tolist() == [2, 4, 8]
    own = result.summary.query("tracker == 'random'")
    assert equal["loss_db"].tolist() == pytest.approx(own["loss_db"].cummin().tolist())
    assert (tmp_path / "loss_db_vs_probes_per_frame.pdf").exists()


@pytest.mark.parametrize("probes", [[], [2, 2], [2, 17], "2,x", [2.5, 3], range(1, 99)])
def test_a_bad_list_of_budgets_is_refused(drives, probes):
    with pytest.raises(InputError, match="probes"):
        run(drives, "hold", probes=probes)


def test_the_default_tracker_plays_unordered_beams_and_a_set_b(drives):
    result = run(Episodes(drives.power_db[:2], 0.1, Codebook(16, unordered=True)), set_b=[1, 5])
    assert result.summary[["tracker", "probes_per_frame"]].to_numpy().tolist() == [["belief", 2]]


def test_a_tracker_that_is_asked_for_by_name_is_refused_before_any_plays(workspace, drives):
    ring = Episodes(drives.power_db, 0.1, Codebook(16, ring=True), name="round")
    with pytest.raises(InputError, match=r"round: tracker Gated does not handle .* ring"):
        run([drives, ring], f"{workspace.folder}/gated.py:Gated")
    assert not (workspace.folder / "plays.log").exists()


def test_the_frame_log_gives_the_radios_own_beam_numbers(drives):
    numbered = Episodes(drives.power_db[:2], 0.1, Codebook(16, beam_id=100 - np.arange(16)))
    log = run([numbered, drives.take(0, 1)], Stay(), frames=True).frames
    assert (log["beam_id"] == 100 - log["beam"]).tolist() == [True] * 24 + [False] * 12
    assert log["beam_id"][24:].isna().all()


def test_no_result_names_a_folder_of_this_machine(workspace, drives):
    folder = workspace.folder / "private place"
    folder.mkdir()
    (folder / "gated.py").write_text((workspace.folder / "gated.py").read_text())
    np.save(folder / "weights.npy", Codebook.ula(64).weights)
    spec, book = f"{folder}/gated.py:Gated", folder / "weights.npy"
    noted = replace(drives.take(0, 6), name=str(folder / "a.npz"), notes=(f"see {book} first",))
    run([noted, "roundabout"], [spec, "lstm"], episodes=2, codebook=book, frames=True, out=folder / "run")
    (study := folder / "study.toml").write_text(
        f"sources = ['roundabout']\ntrackers = ['{spec}']\nepisodes = 2\ngrid.codebook = ['{book}']"
    )
    result = run_study(study, folder / "study")
    assert result.results.loc[0, ["codebook", "tracker"]].tolist() == ["weights.npy", "gated.py:Gated"]
    for path in [*folder.glob("run/*.*"), *folder.glob("study/*.*")]:
        assert path.is_dir() or not re.search(rb"private place|/beamtrack/trackers", path.read_bytes()), path


def test_names_keep_just_enough_folders_to_differ(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    texts = [
        f"pf:model={tmp_path}/a/fit.toml",
        f"pf:model={tmp_path}/b/fit.toml",
        "x/y.npz",
        "bit/s / 2",
        "/no/such",
    ]
    assert distinct_names(texts) == ["pf:model=a/fit.toml", "pf:model=b/fit.toml", *texts[2:]]
