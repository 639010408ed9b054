from dataclasses import dataclass, replace

import numpy as np
import pytest

from beamtrack import Conditions, Decision, Episodes, InputError, Status, make_tracker
from beamtrack.loop import Loop, play
from beamtrack.simulation.scenario import open_scenario
from beamtrack.study import check_drives
from beamtrack.support.errors import TrackerError
from beamtrack.trackers.registry import BUILT_IN

ROUGH = Conditions(probes=5, noise_db=-100, lost_share=0.2, late_frames=1, rsrp_beams=4)
SET_B = Conditions(noise_db=-100, set_b=range(2, 64, 4), probe_every=2)
SHIPPED = [name for name in BUILT_IN if name not in ("classifier", "position")]


@pytest.fixture(scope="module")
def drives():
    return open_scenario("blockage", {"duration_s": 5}).take(0, 6, 3)


def suited(name, drives):
    return check_drives.moving(frozenset({"line", "wide"})) if name == "hierarchy" else drives


def probed_beams(tracker, episodes, conditions):
    probed = np.zeros(episodes.power_db.shape, bool)
    probed[:, 0] = Loop(episodes, conditions).probed

    def note(loop, state, decision):
        probed[:, loop.frame.index[0]] = loop.probed

    return play(tracker, episodes, conditions, observe=note), probed


@pytest.mark.parametrize(
    "conditions", [Conditions(probes=5, noise_db=-100), ROUGH, SET_B], ids=["clean", "rough", "set_b"]
)
@pytest.mark.parametrize("name", SHIPPED)
def test_later_frames_and_unprobed_beams_change_no_earlier_decision(name, conditions, drives):
    tracker, cut, drives = make_tracker(name), 30, suited(name, drives)
    if conditions.set_b:
        if name == "sweep":
            pytest.skip("it is refused under a Set B")
        conditions = replace(conditions, same_frame=hasattr(tracker, "choose"))
    trace, probed = probed_beams(tracker, drives, conditions)
    probed[:, cut:] = False
    noise = np.random.default_rng(0).uniform(-120, -40, probed.shape)
    changed = replace(drives, power_db=np.where(probed, drives.power_db, noise), true_u=None)
    again, probed_again = probed_beams(tracker, changed, conditions)
    np.testing.assert_array_equal(again.served[:, :cut], trace.served[:, :cut])
    np.testing.assert_array_equal(probed_again[:, :cut], probed[:, :cut])
    assert name in ("random", "hold") or (again.served != trace.served).any()


@pytest.mark.parametrize("name", SHIPPED)
def test_batch_size_changes_nothing(name, drives):
    tracker, drives = make_tracker(name), suited(name, drives)
    together = play(tracker, drives, ROUGH)
    for start, stop in ((0, 1), (1, 4), (4, 6)):
        part = play(tracker, drives.take(start, stop), ROUGH, first_episode=start)
        np.testing.assert_array_equal(part.served, together.served[start:stop])
        np.testing.assert_array_equal(part.probes, together.probes[start:stop])


def staircase(frames=6, beams=8):
    """The best beam is the frame's number."""
    return Episodes(-10.0 * np.abs(np.arange(beams) - np.arange(frames)[:, None])[None], 0.1)


def decision(serve=0, probe=(0,), acquire=False):
    return Decision(np.array([serve]), np.array([probe]), np.array([acquire]))


def test_an_acquisition_serves_the_strongest_and_costs_every_beam():
    loop = Loop(staircase(), Conditions(probes=2))
    loop.step(decision(serve=7, acquire=True))
    loop.step(decision(serve=7, probe=(3, 3, -1)))
    assert loop.trace.served[0, :3].tolist() == [0, 1, 7]
    assert loop.trace.probes[0, :3].tolist() == [8, 8, 1]
    assert np.flatnonzero(loop.feedback.heard).tolist() == [3]


@pytest.mark.parametrize("fault", [{"lost_share": 1.0}, {"late_frames": 2}])
def test_a_lost_or_late_acquisition_costs_its_probes_and_leaves_the_beam(fault):
    loop = Loop(staircase(), Conditions(probes=2, **fault))
    assert loop.feedback.heard.all()
    loop.step(decision(serve=5))
    loop.step(decision(serve=7, acquire=True))
    assert (loop.frame.served[0], loop.frame.spent[0]) == (5, 9)
    assert not loop.feedback.heard.any()


def test_a_late_report_says_which_frame_it_is_from():
    loop = Loop(staircase(), Conditions(probes=1, late_frames=2))
    for beam in (4, 5, 6):
        loop.step(decision(probe=(beam,)))
    assert (loop.frame.index[0], loop.feedback.frame[0], loop.feedback.strongest[0]) == (3, 1, 4)
    assert loop.feedback.strongest_db[0] == -30


def test_an_unrecorded_beam_reads_as_lost():
    episodes = staircase()
    episodes.power_db[0, 1, 2] = np.nan
    loop = Loop(episodes, Conditions(probes=2))
    loop.step(decision(probe=(1, 2)))
    assert loop.feedback.status[0, :4].tolist() == [
        Status.UNPROBED,
        Status.HEARD,
        Status.LOST,
        Status.UNPROBED,
    ]


def test_a_tracker_never_meets_the_padding_after_a_shorter_episode():
    power_db = staircase().power_db.repeat(2, axis=0)
    power_db[0, 2:] = np.nan
    heard = []
    play(
        make_tracker("window"),
        Episodes(power_db, 0.1),
        Conditions(probes=3),
        observe=lambda loop, *_: heard.append(loop.feedback.strongest),
    )
    assert np.min(heard) >= 0


def test_all_trackers_meet_the_same_noise(drives):
    one, other = (Loop(drives.take(0, 1), Conditions()) for _ in range(2))
    one.step(decision(probe=(9, 40)))
    other.step(decision(acquire=True))
    np.testing.assert_array_equal(one.feedback.power_db[0, [9, 40]], other.feedback.power_db[0, [9, 40]])


def test_snr_is_measured_from_the_median_best_beam():
    power_db = np.array([[-60.0, -70, -np.inf, -90, np.nan]])[..., None] - [0, 5]
    assert Episodes(power_db, 0.1).noise_db(Conditions(snr_db=20)).tolist() == [-90]


@dataclass(frozen=True)
class Fixed:
    answer: Decision

    def start(self, setup, feedback, frame):
        return {}

    def decide(self, setup, state, frame):
        return self.answer

    def update(self, setup, state, feedback, frame):
        return state


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (decision(serve=8), "cannot serve beam 8"),
        (decision(serve=-1), "cannot serve beam -1"),
        (decision(probe=(-2,)), "cannot probe beam -2"),
        (decision(serve=0.5), "serve must be integers"),
        (decision(probe=(0, 1, 2)), "3 probes exceed the budget of 2"),
        (replace(decision(), confidence=np.array([np.nan])), "confidence"),
        (replace(decision(), scores=np.zeros(8)), "scores"),
        (None, "must return a Decision"),
    ],
)
def test_an_invalid_decision_names_the_tracker_and_the_frame(answer, cause):
    with pytest.raises(TrackerError, match=f"tracker Fixed, frame 1: .*{cause}"):
        play(Fixed(answer), staircase(), Conditions(probes=2))


@pytest.mark.parametrize(
    "fields",
    [
        {"power_db": np.zeros((0, 3, 4))},
        {"power_db": np.zeros((3, 4))},
        {"power_db": np.full((1, 3, 4), np.inf)},
        {"frame_period_s": -0.1},
        {"frame_period_s": np.nan},
        {"true_u": np.zeros((2, 3))},
    ],
)
def test_impossible_episodes_are_refused(fields):
    with pytest.raises(InputError):
        Episodes(**{"power_db": np.zeros((1, 3, 4)), "frame_period_s": 0.1} | fields)


def test_the_best_beams_rank_follows_its_definition_among_ties():
    random, (count, beams) = np.random.default_rng(0), (300, 37)
    episodes = Episodes(random.integers(-80, -60, (count, 2, beams)), 0.1)
    scores, serve = (
        random.integers(0, 12, (count, beams)).astype(np.float32),
        random.integers(0, beams, count),
    )
    loop = Loop(episodes, Conditions(probes=1))
    loop.step(Decision(serve, serve[:, None], scores=scores))
    scores[np.arange(count), serve] += 0.5
    is_best = episodes.power_db[:, 1] == episodes.best_db[:, 1:]
    best_score = np.where(is_best, scores, -np.inf).max(axis=1, keepdims=True)
    np.testing.assert_array_equal(loop.trace.best_rank[:, 1], (~is_best & (scores >= best_score)).sum(axis=1))
