"""A tracker's side of a live frame: end it with its report and decide the next, for a batch of users."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from beamtrack.live.history import Order
from beamtrack.live.messages import Position, to_feedback
from beamtrack.live.options import SessionOptions
from beamtrack.live.states import Layout, Packed, layout_of, pack, unpack
from beamtrack.live.users import Move, Opened
from beamtrack.protocol import accounting
from beamtrack.protocol.interface import Frame, Setup, State, Tracker
from beamtrack.protocol.layouts import ready_for, tracker_name
from beamtrack.protocol.plans import Plan, accept_choice, plan_frame, settle_frame
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.feedback import Feedback
from beamtrack.support.errors import InputError, TrackerError

# Each skipped frame costs an update, during which every other user waits.
MAX_PLAYED_GAP_FRAMES = 100
_KEPT_SETUPS = 256


class Outcome(NamedTuple):
    """What the tracker made of a batch of moves, not yet kept."""

    moves: Sequence[Move]
    layout: Layout
    states: list[Packed]
    frame: Frame
    plan: Plan
    orders: list[Order]


class Stepper:
    """Calls the tracker. `run` works on copies, and only `keep` changes the users.

    Attributes:
        numbers: [beam] What messages call each beam.
        first_order: What a user who joins is asked for.
    """

    def __init__(self, tracker: Tracker, codebook: Codebook, options: SessionOptions) -> None:
        self._tracker: Any = ready_for(options, codebook, tracker)
        self._name, self._options = tracker_name(tracker), options
        self._layout: Layout | None = None  # That of the first state, which all others must have.
        setup = accounting.make_setup(options, codebook, options.frame_period_s, np.empty(0))
        self._setup_with = lru_cache(_KEPT_SETUPS)(partial(_with_noise, setup))
        self.numbers = _unique_ids(codebook) if options.beam_ids else np.arange(codebook.beams)
        # Orders share these two, so that a user's history stays small.
        self._every_beam = tuple(self.numbers.tolist())
        self._first_probes = tuple(self.numbers[accounting.first_probes(setup)].tolist())
        self.first_order = Order(
            0, None, self._first_probes, None, (None, None) if options.same_frame else None
        )

    def run(self, moves: Sequence[Move]) -> Outcome:
        """End a frame and decide the next, for users who are all at frame 0 or all past it."""
        users, tracker = [move.user for move in moves], self._tracker
        setup = self._setup_with(*[user.noise_db for user in users])
        feedback, choice = to_feedback([move.report for move in moves], setup.beams), None
        try:
            if moves[0].ended:
                frame, plan = _gather([user.opened for user in users])
                state = unpack([user.state for user in users], self._layout or {})
                if any(move.ended > move.user.history.present.frame for move in moves):
                    frame = self._pass_gaps(setup, state, frame, np.array([move.ended for move in moves]))
                frame = settle_frame(frame, plan, feedback)
                state = tracker.update(setup, state, feedback, frame)
                if setup.same_frame:
                    choice = tracker.choose(setup, state, frame)
                    frame = accept_choice(choice, setup, frame, self._name)
            else:
                episodes = np.array([user.episode for user in users])
                joined_m = self._positions_m(user.joined_m for user in users)
                frame = accounting.first_frame(setup, feedback, self._options.seed, episodes, joined_m)
                state = tracker.start(setup, feedback, frame)
            frame = accounting.next_frame(frame, self._positions_m(move.position_m for move in moves))
            decision = tracker.decide(setup, state, frame)
            plan = plan_frame(decision, setup, frame, self._name)
            layout = layout_of(state, len(users), self._layout)
        except InputError:
            raise
        except Exception as error:
            where = f"tracker {self._name}, frame {moves[0].ended}"
            raise TrackerError(f"{where}: {type(error).__name__}: {error}") from error
        orders = self._orders(moves, plan, decision.confidence)
        if setup.same_frame:
            confidences = _listed(None if choice is None else choice.confidence, len(moves))
            chosen = zip(self.numbers[frame.served].tolist(), confidences, strict=True)
            orders = [order._replace(chosen=pair) for order, pair in zip(orders, chosen, strict=True)]
        if self._options.full_sweeps:
            orders = [self._with_full_sweep(order) for order in orders]
        return Outcome(moves, layout, pack(state, self._layout or layout, len(users)), frame, plan, orders)

    def keep(self, outcome: Outcome) -> None:
        """Move the users on."""
        moves, layout, states, frame, plan, orders = outcome
        self._layout = self._layout or layout
        for place, move in enumerate(moves):
            move.user.advance(move, orders[place], states[place], (frame, plan, place))

    def _positions_m(self, positions_m: Iterable[Position]) -> np.ndarray | None:
        return None if self._options.position_error_m is None else np.array(list(positions_m))

    def _pass_gaps(self, setup: Setup, state: State, frame: Frame, ended: np.ndarray) -> Frame:
        """Update `state` through the frames before ended[episode], in which nothing was probed or heard.

        The position belongs to the first of them, and the others have no fix.
        """

        def position_m(index: np.ndarray) -> np.ndarray | None:
            if frame.position_m is None:
                return None
            return np.where((index == frame.index)[:, None], frame.position_m, np.nan)

        for back in range(min((ended - frame.index).max(), MAX_PLAYED_GAP_FRAMES), 0, -1):
            rows = np.flatnonzero(ended - back >= frame.index)
            ledger = frame.served, frame.spent, frame.acquisitions, frame.acquired, frame.key
            columns: list[Any] = [ended - back, *ledger, position_m(ended - back)]
            skipped = Frame(*(column[rows] for column in columns if column is not None))
            updated = self._tracker.update(
                replace(setup, noise_db=setup.noise_db[rows]),
                {name: values[rows] for name, values in state.items()},
                Feedback.silent(skipped.index, setup.beams),
                skipped,
            )
            layout_of(updated, len(rows), self._layout)
            for name, values in updated.items():
                state[name][rows] = values
        return replace(frame, index=ended, position_m=position_m(ended))

    def _orders(self, moves: Sequence[Move], plan: Plan, confidence: np.ndarray | None) -> list[Order]:
        probed, stop = self.numbers[plan.probed.nonzero()[1]].tolist(), 0
        columns = self.numbers[plan.serve].tolist(), plan.probes.tolist(), plan.acquire.tolist()
        orders = []
        for move, serve, probes, acquire, stated in zip(
            moves, *columns, _listed(confidence, len(moves)), strict=True
        ):
            start, stop = stop, stop + probes
            probe = self._first_probes if acquire else tuple(probed[start:stop])
            orders.append(Order(move.ended + 1, None if acquire else serve, probe, stated))
        return orders

    def _with_full_sweep(self, order: Order) -> Order:
        """The first run begins in frame 1, so that users who stay only briefly are recorded too."""
        if (order.frame - 1) % self._options.full_sweeps_every_frames >= self._options.full_sweeps:
            return order
        return order._replace(probe=self._every_beam, own_probes=order.probe)


def _with_noise(setup: Setup, *noise_db: float) -> Setup:
    return replace(setup, noise_db=np.array(noise_db))


def _unique_ids(codebook: Codebook) -> np.ndarray:
    if codebook.beam_id is None:
        raise InputError("beam_ids needs a codebook that holds a beam_id for each beam (see --codebook)")
    ids, counts = np.unique(codebook.beam_id, return_counts=True)
    if counts.max() > 1:
        raise InputError(
            f"beam_ids needs a different beam_id for each beam, but {counts.max()} beams have "
            f"{ids[counts.argmax()]}; leave it out to name beams by index"
        )
    return codebook.beam_id


def _listed(confidence: np.ndarray | None, users: int) -> list[Any]:
    return [None] * users if confidence is None else np.asarray(confidence, float).tolist()


def _gather(opened: Sequence[Opened]) -> tuple[Frame, Plan]:
    """One batch from frames that were opened in any batches."""
    frame, plan, _ = opened[0]
    if len(opened) == len(frame.index) == 1:
        return frame, plan
    counts, keys = [], []
    for frame, plan, at in opened:
        ledger = frame.index, frame.served, frame.spent, frame.acquisitions, frame.acquired
        counts.append([column.item(at) for column in (*ledger, plan.serve, plan.probes, plan.acquire)])
        keys.append(frame.key.item(at))
    index, served, spent, acquisitions, acquired, serve, probes, acquire = np.array(counts).T.copy()
    positions_m = [frame.position_m[at] for frame, _, at in opened if frame.position_m is not None]
    position_m = np.array(positions_m) if positions_m else None
    frame = Frame(index, served, spent, acquisitions, acquired, np.array(keys, np.uint64), position_m)
    # Which beams were probed is in each history; settling needs only how many.
    return frame, Plan(serve, np.empty(0, bool), probes, acquire.astype(bool))
