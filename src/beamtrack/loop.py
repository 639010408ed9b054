"""The only frame loop. It holds the truth, and hands trackers what they paid for."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.protocol.accounting import first_frame, first_probes, make_setup, next_frame
from beamtrack.protocol.interface import Choice, Decision, Frame, State, Tracker
from beamtrack.protocol.layouts import ready_for, tracker_name
from beamtrack.protocol.plans import accept_choice, plan_frame, settle_frame
from beamtrack.radio import streams
from beamtrack.radio.conditions import Conditions
from beamtrack.radio.feedback import Feedback, measure
from beamtrack.radio.positioning import with_position_error
from beamtrack.support.errors import InputError
from beamtrack.support.jit import lean_kernel

NO_RANK = -1


@dataclass(frozen=True)
class Trace:
    """What one tracker did. Frames past an episode's end hold nothing of meaning.

    Attributes:
        served: [episode, frame] The beam that carried the data.
        probes: [episode, frame] How many beams were probed.
        acquired: [episode, frame] Whether it was an acquisition frame.
        noise_db: [episode] The noise power; NaN if none was added.
        best_rank: [episode, frame] How many servable beams the tracker's scores put before the best one, or
            `NO_RANK` without scores. The served beam wins its ties, and comes first in an acquisition.
            Any other tie counts against the tracker.
    """

    served: np.ndarray
    probes: np.ndarray
    acquired: np.ndarray
    noise_db: np.ndarray
    best_rank: np.ndarray


class Loop:
    """One pass through a batch of episodes, numbered from `first_episode`, a frame at a time.

    Attributes:
        conditions: The budget, the noise and the feedback.
        setup: What the tracker is told.
        frame: The latest finished frame; frame 0 at first.
        feedback: The report that came during it.
        probed: [episode, beam] The beams probed in it.
        choice: With same-frame reports, what named that frame's beam; None in frame 0.
        trace: The record so far.
    """

    def __init__(
        self, episodes: Episodes, conditions: Conditions, first_episode: int = 0, tracker_name: str = "agent"
    ) -> None:
        count, self._frames, _ = episodes.power_db.shape
        numbers = np.arange(first_episode, first_episode + count)
        self._true_db, self._best_db, self._lengths = episodes.power_db, episodes.best_db, episodes.lengths
        self.conditions, self._tracker_name = conditions, tracker_name
        self._noise_db = episodes.noise_db(conditions)
        self._noise_keys = streams.episode_keys(conditions.seed, "noise", numbers)
        loss_keys = streams.episode_keys(conditions.seed, "report", numbers)
        self._lost = (streams.uniform(loss_keys, "lost", self._frames) < conditions.lost_share).T.copy()
        self._lost[0] = False
        self._in_flight: deque[Feedback] = deque()
        self._index = 0
        self._positions_m = _given_positions_m(episodes, conditions, numbers)

        self.setup = make_setup(conditions, episodes.codebook, episodes.frame_period_s, self._noise_db.copy())
        self.probed = np.tile(first_probes(self.setup), (count, 1))
        self.choice: Choice | None = None
        self.feedback = self._measure()
        self.frame = first_frame(self.setup, self.feedback, conditions.seed, numbers, self._position_m(0))
        self._upcoming = next_frame(self.frame, self._position_m(1))
        shape = (count, self._frames)
        self.trace = Trace(
            np.zeros(shape, np.int16),
            np.full(shape, np.count_nonzero(self.probed[0]), np.int16),
            np.full(shape, self.setup.set_b is None),
            self._noise_db,
            np.full(shape, NO_RANK, np.int16),
        )
        self.trace.served[:, 0] = self.frame.served

    @property
    def done(self) -> bool:
        """Whether the longest episode has ended."""
        return self._index + 1 >= self._frames

    @property
    def upcoming(self) -> Frame:
        """The frame that the next decision is for."""
        return self._upcoming

    def step(self, decision: Decision) -> None:
        """Play the upcoming frame."""
        plan = plan_frame(decision, self.setup, self._upcoming, self._tracker_name)
        self._index += 1
        self.probed = plan.probed
        self._in_flight.append(self._measure())
        if len(self._in_flight) > self.conditions.late_frames:
            self.feedback = self._in_flight.popleft()
        else:
            self.feedback = Feedback.silent(self._upcoming.index, self.setup.beams)
        self.frame = settle_frame(self._upcoming, plan, self.feedback)
        self._upcoming = next_frame(self.frame, self._position_m(self._index + 1))
        self.trace.served[:, self._index] = self.frame.served
        self.trace.probes[:, self._index] = plan.probes
        self.trace.acquired[:, self._index] = plan.acquire
        if decision.scores is not None and not self.setup.same_frame:
            self._rank(decision.scores)

    def choose(self, choice: Choice) -> None:
        """With same-frame reports, name the beam of the frame just played."""
        self.frame, self.choice = accept_choice(choice, self.setup, self.frame, self._tracker_name), choice
        self._upcoming = next_frame(self.frame, self._upcoming.position_m)
        self.trace.served[:, self._index] = self.frame.served
        if choice.scores is not None:
            self._rank(choice.scores)

    def _rank(self, scores: np.ndarray) -> None:
        single = getattr(scores, "dtype", None) == np.float32
        scores = np.ascontiguousarray(scores, np.float32 if single else np.float64)
        trace, truth = self.trace, (self._true_db, self._best_db, self.setup.codebook.servable)
        _rank_best(scores, *truth, self._index, trace.served, trace.acquired, trace.best_rank)

    def _position_m(self, frame: int) -> np.ndarray | None:
        """A copy, as a view would lead to the later frames. An ended episode repeats its last position."""
        if self._positions_m is None:
            return None
        return self._positions_m[np.arange(len(self._lengths)), np.minimum(frame, self._lengths - 1)]

    def _measure(self) -> Feedback:
        noise, lost = (self._noise_db, self._noise_keys), self._lost[self._index]
        return measure(
            self._true_db, self._lengths, self._index, self.probed, *noise, lost, self.conditions.rsrp_beams
        )


def check_positions(episodes: Episodes, conditions: Conditions) -> None:
    """Refuse to give positions that a source does not have."""
    if conditions.position_error_m is not None and episodes.user_m is None:
        raise InputError(
            f"{episodes.name}: --position-error-m needs the user's position (user_m), which this source lacks"
        )


def _given_positions_m(episodes: Episodes, conditions: Conditions, numbers: np.ndarray) -> np.ndarray | None:
    check_positions(episodes, conditions)
    if conditions.position_error_m is None or episodes.user_m is None:
        return None
    keys = streams.episode_keys(conditions.seed, "position", numbers)
    user_m = np.asarray(episodes.user_m)
    return with_position_error(user_m, conditions.position_error_m, episodes.frame_period_s, keys)


@lean_kernel
def _rank_best(
    scores: np.ndarray,
    true_db: np.ndarray,
    best_db: np.ndarray,
    servable: np.ndarray,
    frame: int,
    served: np.ndarray,
    acquired: np.ndarray,
    best_rank: np.ndarray,
) -> None:
    """Fill best_rank[episode, frame]. Of beams with equal true power any is the best, as for `top1`.

    The loops over all beams have no branch, so that they vectorise.
    """
    for episode in range(len(scores)):
        score, power_db = scores[episode], true_db[episode, frame]
        best, own = best_db[episode, frame], served[episode, frame]
        own_score = np.inf if acquired[episode, frame] else np.nextafter(np.float64(score[own]), np.inf)
        first, last = len(score), -1
        for beam in range(len(score)):
            is_best = power_db[beam] == best
            first, last = min(first, beam if is_best else len(score)), max(last, beam if is_best else -1)
        best_score = -np.inf
        for beam in range(first, last + 1):
            beam_score = own_score if beam == own else score[beam]
            if power_db[beam] == best and servable[beam] and beam_score > best_score:
                best_score = beam_score
        ahead = 0
        for beam in range(len(score)):
            beam_score = own_score if beam == own else score[beam]
            ahead += servable[beam] & (power_db[beam] != best) & (not beam_score < best_score)
        best_rank[episode, frame] = ahead


Observer = Callable[[Loop, State, Decision], None]
"""Called once a frame is probed, before `update` and `choose`, with the state behind its decision."""


def play_frames(tracker: Tracker, loop: Loop, observe: Observer | None = None) -> Iterator[State]:
    """The cycle of decide, step, update and choose. Yields the state after each frame, frame 0 included."""
    tracker = ready_for(loop.conditions, loop.setup.codebook, tracker)
    yield (state := tracker.start(loop.setup, loop.feedback, loop.frame))
    while not loop.done:
        decision = tracker.decide(loop.setup, state, loop.upcoming)
        loop.step(decision)
        if observe is not None:
            observe(loop, state, decision)
        state = tracker.update(loop.setup, state, loop.feedback, loop.frame)
        if loop.setup.same_frame:
            loop.choose(tracker.choose(loop.setup, state, loop.frame))  # type: ignore[attr-defined]
        yield state


def play(
    tracker: Tracker,
    episodes: Episodes,
    conditions: Conditions,
    first_episode: int = 0,
    observe: Observer | None = None,
) -> Trace:
    """Run a tracker through episodes numbered from `first_episode`."""
    loop = Loop(episodes, conditions, first_episode, tracker_name(tracker))
    for _ in play_frames(tracker, loop, observe):
        pass
    return loop.trace
