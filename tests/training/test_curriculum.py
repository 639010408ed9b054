import numpy as np
import pytest

from beamtrack import Codebook
from beamtrack.loop import play
from beamtrack.protocol.accounting import probe_budget
from beamtrack.radio.layout import LAYOUTS
from beamtrack.trackers.belief.trained_range import outside_trained_range
from beamtrack.trackers.scan import Scan
from beamtrack.training.curriculum import Curriculum
from beamtrack.training.curriculum.families import FAMILIES
from beamtrack.training.curriculum.interruptions import FINE_STEPS, interrupt, logged_unevenly
from beamtrack.training.curriculum.modes import Play, draw_conditions
from beamtrack.training.curriculum.receivers import spoil

EVERY_LAYOUT = frozenset(LAYOUTS)


@pytest.mark.parametrize("number", range(len(FAMILIES)))
def test_each_family_has_the_layouts_that_it_declares_and_can_be_played(number):
    family = FAMILIES[number]
    short = family._replace(play=family.play._replace(frames=(20,)))
    episodes, conditions, _ = Curriculum(0, EVERY_LAYOUT, same_frame=True).draw(short, number)
    assert episodes.codebook.layout.names == family.layouts
    assert np.median(episodes.lengths) == episodes.lengths.max() == 21
    assert not np.isinf(episodes.power_db).any()
    assert not outside_trained_range(episodes.codebook, conditions, episodes.frame_period_s, None)
    assert episodes.codebook.servable[play(Scan(), episodes, conditions).served].all()


def test_a_tracker_that_needs_wide_beams_always_gets_them():
    curriculum = Curriculum(0, EVERY_LAYOUT, needed=frozenset({"wide"}))
    assert not any(curriculum.batch(number).episodes.codebook.servable.all() for number in range(4))


def test_the_weights_are_percentages():
    assert sum(family.weight for family in FAMILIES) == pytest.approx(100)


def test_a_batch_depends_only_on_the_seed_and_its_number():
    used, fresh, other = (Curriculum(seed, EVERY_LAYOUT) for seed in (3, 3, 4))
    used.batch(2)
    first, again = used.batch(5), fresh.batch(5)
    assert first.conditions == again.conditions
    assert first.episodes.fingerprint() == again.episodes.fingerprint()
    assert first.episodes.fingerprint() != other.batch(5).episodes.fingerprint()


def test_a_learner_that_plays_twice_gets_half_of_the_episodes():
    twice, once = (Curriculum(0, frozenset({"line"}), played_twice=own).batch(0) for own in (True, False))
    assert len(twice.episodes) == len(once.episodes) // 2


@pytest.mark.parametrize("can_choose", [False, True])
@pytest.mark.parametrize(
    "codebook",
    [
        Codebook(8),
        Codebook.planar(2, 8).with_wide_beams(4, 2),
        Codebook.ula(16).with_ue_beams(4).with_cells(2),
    ],
)
def test_drawn_conditions_suit_the_codebook_and_the_tracker(codebook, can_choose):
    random, often = np.random.default_rng(0), Play((1, 64), 40, same_frame_share=0.5, set_b_share=0.5)
    drawn = [draw_conditions(often, codebook, can_choose, random) for _ in range(100)]
    assert any(own.same_frame for own in drawn) == can_choose
    assert any(own.set_b == "wide" for own in drawn) == ("wide" in codebook.layout.names)
    for own in drawn:
        assert 1 <= probe_budget(own, codebook) <= codebook.beams // 2
        if isinstance(own.set_b, tuple):
            assert codebook.servable[list(own.set_b)].all()
            assert 1 / 12 <= len(own.set_b) / codebook.servable_beams <= 3 / 8


def test_gaps_are_whole_frames_inside_an_episode_and_some_starts_are_blocked():
    random, gap_frames, blocked_starts = np.random.default_rng(0), [], 0
    for _ in range(200):
        power_db = np.full((2, 129, 4), 30, np.float32)
        interrupt(power_db, np.full(2, 30.0), random)
        missing = np.isnan(power_db)
        assert (missing == missing[..., :1]).all()
        assert not missing[:, [0, -1]].any()
        edges = np.flatnonzero(np.diff(missing[..., 0].ravel()))
        gap_frames += (edges[1::2] - edges[::2]).tolist()
        blocked_starts += (power_db[:, 0] < 20).all(axis=1).sum()
    assert (min(gap_frames), max(gap_frames)) == (3, 30)
    assert 10 < blocked_starts < 60


def test_an_uneven_logger_never_goes_back_and_sometimes_leaps():
    moments = np.tile(np.arange(40 * FINE_STEPS + 1.0)[:, None], (200, 1, 1))
    logged = logged_unevenly(moments, np.random.default_rng(0))[..., 0]
    steps = np.diff(logged) / FINE_STEPS
    assert logged.shape == (200, 41)
    assert (np.nanmin(steps), np.nanmedian(steps)) == (0, 1)
    assert 0.05 < (np.nanmax(steps, axis=1) > 3).mean() < 0.3
    assert (np.diff(np.isnan(logged).astype(int)) >= 0).all()


def test_a_flawed_receiver_loses_mostly_its_end_beams_and_adds_no_power():
    power_db = np.tile(np.r_[0, np.full(14, -20.0), 0], (400, 5, 1))
    spoil(spoilt_db := power_db.copy(), np.random.default_rng(0))
    assert spoilt_db.max() <= 0
    assert (spoilt_db[:, 0, [0, -1]] < -10).mean() == pytest.approx(0.3, abs=0.06)
