"""A tracker driven by a radio: users come and go, and any of them can be stepped in one batch."""

import math
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Self

import numpy as np

from beamtrack.live.history import History
from beamtrack.live.journal import Journal
from beamtrack.live.messages import Beams, Powers, Reply, Request, read_position_m
from beamtrack.live.options import SessionOptions
from beamtrack.live.stepping import Stepper
from beamtrack.live.users import Move, User
from beamtrack.protocol.interface import Tracker
from beamtrack.radio.codebook import Codebook
from beamtrack.support.errors import InputError
from beamtrack.support.settings import build
from beamtrack.trackers.registry import make_tracker

TIMED_STEPS = 1000


@dataclass(slots=True)
class _Joining:
    """The users who join in one batch, and the session's counts with them."""

    present: int
    next_episode: int
    users: dict[Hashable, User] = field(default_factory=dict)


class Session:
    """Decides the frames of live users exactly as the loop decides those of episodes.

    A request that raises `InputError`, through its own fault or the tracker's, changes nothing.

    Args:
        tracker: A tracker, or its name and settings as on the command line.
        codebook: The beams. A plain number tells the tracker only that they lie in order along a line.
        probes: The budget per frame.
        about: More fields for the first line of the log.
        settings: Other fields of `SessionOptions`, such as `frame_period_s`, `same_frame` or `log`.
    """

    def __init__(
        self,
        tracker: Tracker | str,
        codebook: Codebook | int,
        probes: int | None = None,
        *,
        about: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self.options = build(SessionOptions, settings | {"probes": probes}, "session")
        self.codebook = codebook if isinstance(codebook, Codebook) else Codebook(codebook)
        self.tracker = make_tracker(tracker) if isinstance(tracker, str) else tracker
        self._stepper = Stepper(self.tracker, self.codebook, self.options)
        numbers = self._stepper.numbers.tolist()
        self._index_of = (
            {number: beam for beam, number in enumerate(numbers)} if self.options.beam_ids else None
        )
        self._users: dict[Hashable, User] = {}
        self._joined = 0
        self._step_s: deque[float] = deque(maxlen=TIMED_STEPS)
        self.journal = None if self.options.log is None else Journal(self.options.log)
        if self.journal is not None:
            self.journal.start(self.tracker, self.codebook, self.options, about or {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the log, if there is one. Every step is in it already."""
        if self.journal is not None:
            self.journal.close()

    @property
    def users(self) -> list[Hashable]:
        """The users present, in the order in which they joined."""
        return list(self._users)

    def step(
        self,
        user: Hashable,
        beams: Beams | None = None,
        power_db: Powers | None = None,
        *,
        frame: int | None = None,
        rest_weaker: bool = False,
        noise_db: float | None = None,
        join: bool = False,
        time_s: float | None = None,
        position_m: Sequence[float] | np.ndarray | None = None,
    ) -> Reply:
        """Join a new user, or end a known one's frame and decide the next. See `Request`."""
        request = Request(user, beams, power_db, frame, rest_weaker, noise_db, join, time_s, position_m)
        return self.step_many([request])[0]

    def step_many(self, requests: Sequence[Request]) -> list[Reply]:
        """`step` for different users, at any frames, in one call of the tracker. All succeed or none does."""
        start_s = perf_counter()
        joining = _Joining(len(self._users), self._joined)
        answers: dict[Hashable, Reply | Move] = {}
        starting: list[Move] = []
        running: list[Move] = []
        for request in requests:
            try:
                if request.user in answers:
                    raise InputError("a batch may hold one request for each user")
                if request.position_m is not None and self.options.position_error_m is None:
                    raise InputError("position_m needs a session with position_error_m (--position-error-m)")
                user = self._sender(request, joining)
                answer = answers[request.user] = user.read(
                    request, self.options.frame_period_s, self._index_of
                )
            except InputError as error:
                raise InputError(f"user {request.user!r}: {error}") from None
            if isinstance(answer, Move):
                (running if answer.ended else starting).append(answer)

        outcomes = [self._stepper.run(moves) for moves in (starting, running) if moves]
        for outcome in outcomes:
            self._stepper.keep(outcome)
        for name, user in joining.users.items():
            self._users.pop(name, None)  # One who joins again goes to the end.
            self._users[name] = user
        self._joined = joining.next_episode
        replies = [
            answer.user.history.present.reply() if isinstance(answer, Move) else answer
            for answer in answers.values()
        ]
        if self.journal is not None:
            full_sweeps = [self._users[name].history.present.own_probes is not None for name in answers]
            self.journal.exchanges(requests, replies, full_sweeps)
        if outcomes:
            self._step_s.append(perf_counter() - start_s)
        return replies

    def leave(self, user: Hashable, *, expired: bool = False) -> None:
        """Forget a user, if present. The name may join again, as a new user."""
        self._users.pop(user, None)
        if self.journal is not None:
            self.journal.departure(user, expired)

    def status(self) -> dict[str, Any]:
        """Each user's frame, beam, confidence and probes, and the time of the latest steps."""
        step_us = None
        if self._step_s:
            ordered = sorted(self._step_s)
            shares = {"median": 0.5, "p99": 0.99, "max": 1}
            step_us = {
                name: round(1e6 * ordered[int(at * (len(ordered) - 1))]) for name, at in shares.items()
            }
        return {"users": [self._user_status(*named) for named in self._users.items()], "step_us": step_us}

    def _user_status(self, name: Hashable, user: User) -> dict[str, Any]:
        frame, beam, _, confidence, chosen, _ = user.history.present
        if chosen is not None:
            beam, confidence = chosen
        elif beam is None and frame:  # The last beam stays until an acquisition's report is in.
            opened, _, place = user.opened
            beam = self._stepper.numbers.item(opened.served[place])
        return {"user": name, "frame": frame, "beam": beam, "confidence": confidence, "probes": user.probes}

    def _sender(self, request: Request, joining: _Joining) -> User:
        """The user behind a request. One who starts afresh is added to `joining`."""
        known = self._users.get(request.user)
        if known is not None and not request.join:
            if request.noise_db is not None and request.noise_db != known.noise_db:
                raise InputError("noise_db is set on joining, and cannot change")
            return known
        if request.beams is not None or request.power_db is not None or request.frame:
            if request.join:
                raise InputError("a request to join carries no report and no frame")
            raise InputError("has not joined, has left or has expired; to join, send the user's name alone")
        if known is None and joining.present >= self.options.max_users:
            raise InputError(f"cannot join: the limit of {self.options.max_users} users is reached")
        noise_db = self.options.noise_db
        if request.noise_db is not None:
            noise_db = build(SessionOptions, {"noise_db": request.noise_db}, "cannot join").noise_db
        if known is not None and not known.history.present.frame:  # Sending a join again changes nothing.
            episode = known.episode
        else:
            episode = joining.next_episode
            joining.next_episode += 1
        joining.present += known is None
        history = History(self._stepper.first_order)
        noise_db = math.nan if noise_db is None else noise_db
        joining.users[request.user] = User(episode, noise_db, history, read_position_m(request))
        return joining.users[request.user]
