"""What a session remembers of a user, and what one request asks of the tracker."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

from beamtrack.live.history import History, Order, Receipt
from beamtrack.live.messages import NO_FIX, Position, Reply, Report, Request, read_position_m
from beamtrack.live.states import Packed
from beamtrack.protocol.interface import Frame
from beamtrack.protocol.plans import Plan
from beamtrack.radio.limits import MAX_LATE_FRAMES
from beamtrack.support.errors import InputError

_MAX_GAP_FRAMES = 2**31

Opened = tuple[Frame, Plan, int]
"""A user's present frame and its plan: those of a batch, and the user's place in it."""


class Move(NamedTuple):
    """A checked request that ends a frame.

    Attributes:
        ended: The number of that frame. It is past the present one if the radio's clock skipped some.
        position_m: Where the user is as the next frame opens.
    """

    user: "User"
    report: Report
    ended: int
    time_s: float | None
    receipt: Receipt
    position_m: Position


@dataclass(slots=True)
class User:
    """One user, from joining to leaving.

    Attributes:
        episode: The number of the episode whose random streams it draws.
        joined_m: Where it was as frame 0 opened.
        probes: How many beams it has been asked to probe in the ended frames after frame 0.
        clock: The latest time that the radio gave, and the frame that ended then.
        state, opened: The tracker's state and the present frame, once frame 0 has ended.
    """

    episode: int
    noise_db: float
    history: History
    joined_m: Position = NO_FIX
    probes: int = 0
    clock: tuple[float, int] | None = None
    state: Packed = field(init=False)
    opened: Opened = field(init=False)

    def read(
        self, request: Request, frame_period_s: float, index_of: Mapping[int, int] | None
    ) -> Reply | Move:
        """The earlier reply if the request moves nothing. `index_of` translates the radio's beam numbers."""
        time_s = request.time_s
        if time_s is not None and not (isinstance(time_s, Real) and math.isfinite(time_s)):
            raise InputError(f"time_s must be a number of seconds, not {time_s!r:.30}")
        position_m, found = read_position_m(request), self.history.read(request)
        if isinstance(found, Reply):
            return found
        report, receipt = found
        ended = present = self.history.present.frame
        if time_s is not None and self.clock is not None:
            ended = max(ended, _frame_at(time_s, *self.clock, frame_period_s))
            report = report._replace(frame=ended) if report.frame == present else report
        if ended - report.frame > MAX_LATE_FRAMES:
            raise InputError(f"the report is {ended - report.frame} frames late, over {MAX_LATE_FRAMES}")
        report = report if index_of is None else report.renumbered(index_of)
        return Move(self, report, ended, time_s, receipt, position_m)

    def advance(self, move: Move, order: Order, state: Packed, opened: Opened) -> None:
        """End the present frame as `move` asks, and open the next."""
        if move.ended:
            self.probes += len(self.history.present.probe)
        if move.time_s is not None:
            self.clock = move.time_s, move.ended
        self.history.advance(move.receipt, order)
        self.state, self.opened = state, opened


def _frame_at(time_s: float, last_s: float, last_frame: int, frame_period_s: float) -> int:
    """Counting from the last stamp, not the first, keeps a clock's drift from adding up."""
    frames = (time_s - last_s) / frame_period_s
    if not 0 <= frames < _MAX_GAP_FRAMES:
        raise InputError(f"time_s went from {last_s} to {time_s}; after a change of clock, join again")
    return last_frame + round(frames)
