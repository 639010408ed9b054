import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beamtrack
from beamtrack import Codebook, Conditions, Episodes, InputError, make_tracker
from beamtrack.loop import play
from beamtrack.trackers.common.lobes import measure_lobes
from beamtrack.trackers.models import SHIPPED
from beamtrack.trackers.registry import BUILT_IN, assign_model, parse_spec, split_specs

ON_LINES = [name for name in BUILT_IN if name not in ("hierarchy", "classifier", "position")]
FOLLOWERS = [name for name in ON_LINES if name not in ("hold", "random")]


def loss_db(episodes, trace):
    served_db = np.take_along_axis(episodes.power_db, trace.served[..., None].astype(int), axis=2)[..., 0]
    return (episodes.best_db - served_db)[:, 1:]


@pytest.mark.parametrize("name", FOLLOWERS)
def test_a_30_degree_jump_at_60_db_is_survived(name, line_of_sight):
    before_deg = np.array([[-40.0], [-10], [5], [21]])
    episodes = line_of_sight(np.sin(np.radians(before_deg + 30 * (np.arange(80) >= 40))))
    trace = play(make_tracker(name), episodes, Conditions(probes=5, snr_db=60))
    assert loss_db(episodes, trace)[:, 65:].mean() < 1


@pytest.mark.parametrize("name", ["belief", "lstm", "pf", "ekf", "ukf", "scan", "pathmap"])
@pytest.mark.parametrize("falling", [False, True])
def test_predictive_trackers_lead_a_moving_user(name, falling, line_of_sight):
    episodes = line_of_sight(np.linspace([-0.6, 0.7], [0.6, -0.5], 60).T)
    if falling:
        codebook = Codebook(128, episodes.codebook.beam_u[::-1], 64)
        episodes = replace(episodes, power_db=episodes.power_db[..., ::-1], codebook=codebook)
    losses = {
        one: loss_db(episodes, play(make_tracker(one), episodes, Conditions(probes=5, snr_db=25)))
        for one in (name, "window")
    }
    assert losses[name][:, 15:].mean() < 0.4 < 3 < losses["window"].mean()


@pytest.mark.parametrize("name", ["belief", "pf", "window", "scan", "pathmap"])
@pytest.mark.parametrize(("elements", "beams"), [(8, 16), (8, 64), (16, 512), (256, 512)])
def test_any_codebook_is_tracked_without_being_described(name, elements, beams, line_of_sight):
    told = line_of_sight(0.3 + np.linspace([0, 0], [-6, 6], 80).T / max(elements, 16), elements, beams)
    episodes = replace(told, codebook=Codebook(beams))
    trace = play(make_tracker(name), episodes, Conditions(probes=5, snr_db=30))
    assert loss_db(episodes, trace).mean() < 0.6


@pytest.mark.parametrize(("elements", "u"), [(64, 0.31), (16, -0.4), (8, 0.1)])
def test_the_beam_width_is_read_from_one_sweep(elements, u, line_of_sight):
    sweep_db = line_of_sight([[u]], elements, 128).power_db[0]
    assert measure_lobes(sweep_db, np.zeros(1, bool))[0][0] == pytest.approx(1.772 / elements * 64, rel=0.2)


def spoilt_first_sweeps(power_db):
    """Frame 0 of power_db[episode, frame, beam] as it is when blocked, noisy, smeared or partly lost."""
    random, first_db = np.random.default_rng(0), power_db[:, 0]
    top_db, smear = first_db.max(), -3 * ((np.arange(first_db.shape[1]) - 90) / 25) ** 2
    yield np.full_like(first_db, top_db - 50)
    yield top_db - 40 + 10 * np.log10(random.exponential(size=first_db.shape))
    yield np.broadcast_to(top_db - 35 + smear, first_db.shape)
    yield np.where(first_db > top_db - 12, np.nan, first_db)


@pytest.mark.parametrize("name", [name for name in FOLLOWERS if name != "sweep"])
def test_nothing_read_from_the_first_sweep_is_final(name, line_of_sight):
    clean_db = line_of_sight(np.linspace([-0.5, 0.1, 0.4], [-0.2, 0.3, 0.1], 150).T).power_db
    clean_db = np.logaddexp(clean_db / 4.343, clean_db.max() / 4.343 - 8) * 4.343  # A floor 35 dB down.

    def late_loss_db(first_db):
        episodes = Episodes(np.concatenate([first_db[:, None], clean_db[:, 1:]], axis=1), 0.1)
        return loss_db(episodes, play(make_tracker(name), episodes, Conditions(probes=6)))[:, 90:].mean()

    usual_db = late_loss_db(clean_db[:, 0])
    assert np.less(
        [late_loss_db(first_db) for first_db in spoilt_first_sweeps(clean_db)], usual_db + 0.2
    ).all()


@settings(max_examples=12)
@given(
    beams=st.integers(2, 40),
    budget=st.integers(1, 40),
    seed=st.integers(0, 99),
    late=st.integers(0, 3),
    rsrp=st.sampled_from([0, 1, 4]),
    noise_db=st.sampled_from([None, -300, 0, 300]),
)
def test_every_tracker_stays_valid_on_wild_recordings(beams, budget, seed, late, rsrp, noise_db):
    random, probes = np.random.default_rng(seed), min(budget, beams)
    power_db = random.uniform(-280, 280, (3, 25, beams))
    power_db[random.random(power_db.shape) < 0.2] = np.nan
    power_db[random.random(power_db.shape) < 0.2] = -np.inf
    power_db[0, :2], power_db[1, :3] = np.nan, -np.inf
    conditions = Conditions(
        probes=probes, noise_db=noise_db, lost_share=0.3, late_frames=late, rsrp_beams=rsrp
    )
    for name in [*ON_LINES, "lstm:adaptive=true"]:
        trace = play(make_tracker(name), Episodes(power_db, 0.1), conditions)
        assert ((trace.served >= 0) & (trace.served < beams)).all()
        if name != "sweep":
            assert (trace.probes[:, 1:].cumsum(axis=1) <= probes * np.arange(1, 25)).all()


@pytest.mark.parametrize("name", ["pf", "ukf"])
def test_a_sweep_that_hears_only_noise_does_not_end_the_track(name, line_of_sight):
    episodes = line_of_sight(np.linspace(np.full(16, 0.1), np.full(16, 0.3), 60).T)
    faded = replace(episodes, power_db=episodes.power_db - 50 * (np.abs(np.arange(60) - 32) < 3)[:, None])
    trace = play(make_tracker(f"{name}:sweeps_on_top=true"), faded, Conditions(probes=5, snr_db=25))
    assert trace.acquired[:, 30:36].any(axis=1).all()
    assert np.median(loss_db(faded, trace)[:, 35:40].mean(axis=1)) < 1.5


@pytest.mark.parametrize("name", FOLLOWERS)
def test_the_unit_of_power_does_not_matter_after_a_first_sweep_that_is_lost(name, line_of_sight):
    drive = line_of_sight(np.linspace([-0.7, 0.3], [-0.4, 0.8], 40).T, elements=16)
    power_db = np.round(8 * np.maximum(drive.power_db, -30)) / 8  # So that a gain adds exactly.
    power_db[:, 0] = np.nan
    weak, strong = (
        play(make_tracker(name), replace(drive, power_db=power_db + gain_db), Conditions(probes=5)).served
        for gain_db in (-90, 60)
    )
    np.testing.assert_array_equal(weak, strong)
    assert np.abs(weak[:, -1] - power_db[:, -1].argmax(axis=1)).max() <= 1


def test_running_a_network_leaves_no_telemetry_identifier(tmp_path):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "XDG_"))}
    code = "import beamtrack; beamtrack.make_tracker('belief')"
    subprocess.run([sys.executable, "-c", code], env=inherited | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_hold_acquires_as_often_as_its_budget_allows(line_of_sight):
    trace = play(make_tracker("hold"), line_of_sight(np.zeros(60)), Conditions(probes=5))
    assert np.flatnonzero(trace.acquired).tolist() == [0, 26, 52]
    assert trace.probes.sum() == 3 * 128


def test_an_adaptive_lstm_spends_less_on_an_easy_drive(line_of_sight):
    episodes = line_of_sight(np.linspace(0.1, 0.3, 80))
    trace = play(
        make_tracker("lstm:adaptive=true,refresh_sweeps=20"), episodes, Conditions(probes=8, snr_db=30)
    )
    assert len(np.unique(trace.probes[:, 1:])) > 1
    assert trace.probes[:, 1:].mean() < 6
    assert loss_db(episodes, trace).mean() < 0.3


def test_belief_beats_the_filter_under_blockage_and_knows_when_it_is_right():
    episodes, confidences, ranked_first = beamtrack.load("blockage", episodes=24, seed=5), [], []

    def note(loop, state, decision):
        confidences.append(np.where(decision.acquire, np.nan, decision.confidence))
        ranked_first.append(decision.ranked_beams()[:, 0] == decision.serve)

    trace = play(make_tracker("belief"), episodes, Conditions(probes=8), observe=note)
    losses, confidence = loss_db(episodes, trace), np.array(confidences).T
    assert (trace.probes[:, 1:].cumsum(axis=1) <= 8 * np.arange(1, 151)).all()
    rival = play(make_tracker("pf"), episodes, Conditions(probes=8))
    assert losses.mean() < 0.8 * loss_db(episodes, rival).mean()
    assert np.mean(ranked_first) > 0.95  # It is slow to go back to a beam that it has just left.
    for low, high in ((0, 0.5), (0.5, 0.9), (0.9, 1)):
        chosen = (confidence > low) & (confidence <= high)
        assert (losses[chosen] <= 1).mean() == pytest.approx(confidence[chosen].mean(), abs=0.08)


def test_the_shipped_belief_is_under_a_megabyte():
    assert (SHIPPED / "belief.onnx").stat().st_size < 1_000_000


def test_a_model_may_lie_in_a_folder_that_is_named_after_settings(tmp_path):
    (folder := tmp_path / "lr=0.1,seed=2").mkdir()
    (model := folder / "lstm.onnx").write_bytes((SHIPPED / "lstm.onnx").read_bytes())
    assert make_tracker(assign_model(["lstm"], model)[0]).model == str(model)


def test_specs_split_at_trackers_and_not_at_settings():
    specs = split_specs("lstm, PF:particles=50,drop_db=6,dir/mine.py:Mine:gain=2")
    assert [parse_spec(spec) for spec in specs] == [
        ("lstm", {}),
        ("pf", {"particles": "50", "drop_db": "6"}),
        ("dir/mine.py:Mine", {"gain": "2"}),
    ]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("beleif", "did you mean 'belief'"),
        ("pf:particle=5", "unknown setting 'particle'"),
        ("pf:particles=0", "particles: should be greater"),
        ("pf:drop_db=nan", "drop_db: should be a finite"),
        ("lstm:model=absent.onnx", "no such model file"),
        (f"lstm:model={SHIPPED / 'belief.onnx'}", "is for belief, not for lstm"),
    ],
)
def test_a_wrong_spec_or_model_is_an_error(spec, cause):
    with pytest.raises(InputError, match=cause):
        make_tracker(spec)


def test_another_trackers_fitted_settings_are_an_error(tmp_path):
    (tmp_path / "pf.toml").write_text('format = 1\ntracker = "pf"\n[settings]\nspacing = 0.5\n')
    with pytest.raises(InputError, match="are for pf, not for ukf"):
        make_tracker(f"ukf:model={tmp_path / 'pf.toml'}")


@pytest.mark.parametrize("kept_bytes", [0, 5000])
def test_an_empty_or_cut_off_model_is_an_error(kept_bytes, tmp_path):
    (tmp_path / "cut.onnx").write_bytes((SHIPPED / "lstm.onnx").read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match="not a whole ONNX model"):
        make_tracker(f"lstm:model={tmp_path / 'cut.onnx'}")


@pytest.mark.outside_data
def test_the_papers_trackers_hold_the_quadriga_roundabout(data):
    summary = beamtrack.run(data / "quadriga" / "roundabout", "lstm,pf", probes=6).summary
    assert (summary["loss_db"] <= [0.5, 0.22]).all()
