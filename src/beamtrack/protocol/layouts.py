"""Which codebooks and modes a tracker may be given."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from beamtrack.protocol.accounting import probe_budget
from beamtrack.protocol.interface import Choice, Decision, Frame, Setup, State, Tracker
from beamtrack.protocol.plans import accept_choice, plan_frame
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Probing
from beamtrack.radio.feedback import Feedback
from beamtrack.radio.layout import LAYOUTS
from beamtrack.support.errors import InputError, unknown_name


def tracker_name(tracker: object) -> str:
    """What messages call a tracker."""
    return getattr(tracker, "name", type(tracker).__name__)


def uses_position(tracker: object) -> bool:
    """Whether a tracker says that it needs `Frame.position_m`."""
    return bool(getattr(tracker, "uses_position", False))


def declared_layouts(tracker: object) -> frozenset[str]:
    """The names in a tracker's `layouts`; lines alone if it has none."""
    return _layout_names(tracker, getattr(tracker, "layouts", "line"))


def needed_layouts(tracker: object) -> frozenset[str]:
    """The names in a tracker's `needs_layouts`: what a codebook must have, such as wide beams."""
    return _layout_names(tracker, getattr(tracker, "needs_layouts", ()))


def _layout_names(tracker: object, stated: Any) -> frozenset[str]:
    names = frozenset([stated] if isinstance(stated, str) else stated)
    for name in sorted(map(str, names - set(LAYOUTS))):
        raise InputError(f"tracker {tracker_name(tracker)}: {unknown_name('layout', name, LAYOUTS)}")
    return names


def suited_to(codebook: Codebook, tracker: Tracker) -> Tracker:
    """The tracker, ready for this codebook, or `InputError` if it does not declare the layout.

    One that knows only lines may count on the beams' order, so it is shown a shuffled line in order.
    """
    declared, present = declared_layouts(tracker), codebook.layout.names
    if missing := [name for name in LAYOUTS if name in present - declared]:
        remedy = " (see --layout, and beamtrack calibrate)" * ("unordered" in missing)
        handled = ", ".join(name for name in LAYOUTS if name in declared) or "none"
        raise InputError(
            f"tracker {tracker_name(tracker)} does not handle this codebook's layout: "
            f"{', '.join(missing)}{remedy}; it declares {handled}"
        )
    if lacking := [name for name in LAYOUTS if name in needed_layouts(tracker) - present]:
        raise InputError(
            f"tracker {tracker_name(tracker)} needs a layout that this codebook lacks: {', '.join(lacking)}"
            + " (beams that can only be probed; see --wide-beams)" * ("wide" in lacking)
        )
    shuffled = declared == {"line"} and (np.diff(codebook.layout.order) != 1).any()
    return _InOrder(tracker, tracker_name(tracker)) if shuffled else tracker


def ready_for(probing: Probing, codebook: Codebook, tracker: Tracker) -> Tracker:
    """As `suited_to`, but a budget or a mode that cannot be played is refused too."""
    name = tracker_name(tracker)
    if uses_position(tracker) and probing.position_error_m is None:
        raise InputError(f"tracker {name} uses the user's position, so give --position-error-m (0 adds none)")
    if not probe_budget(probing, codebook) and not uses_position(tracker):
        raise InputError(f"tracker {name} needs probes: a budget of 0 is for trackers that set uses_position")
    if probing.same_frame and not hasattr(tracker, "choose"):
        raise InputError(f"tracker {name} has no choose method, which --same-frame needs")
    if probing.set_b is not None and getattr(tracker, "sweeps_always", False):
        raise InputError(f"tracker {name} probes every beam, which --set-b does not allow")
    return suited_to(codebook, tracker)


def caution_of(
    tracker: Any, codebook: Codebook, probing: Probing, frame_period_s: float, snr_db: float | None = None
) -> str:
    """What a tracker with a `caution` method has to say of playing here; empty if nothing."""
    return (
        tracker.caution(codebook, probing, frame_period_s, snr_db)
        if callable(getattr(tracker, "caution", None))
        else ""
    )


@lru_cache(maxsize=4)
def _ordered(codebook: Codebook) -> tuple[Codebook, np.ndarray, np.ndarray]:
    """The line in order, the user's beam[place] along it, and each place[beam]. Both map -1 to -1."""
    order = codebook.layout.order
    return codebook.select(order), np.append(order, -1), np.append(order.argsort(), -1)


@dataclass(frozen=True)
class _InOrder:
    """Translates between the user's beam numbers and the places along a line."""

    tracker: Any
    name: str

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        return self.tracker.start(*_as_places(setup, frame, feedback))

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        ordered, _, frame = _as_places(setup, frame)
        decision = self.tracker.decide(ordered, state, frame)
        plan_frame(decision, ordered, frame, self.name)  # Only a valid decision can be translated.
        # The loop drops some probes unchecked, such as all under a Set B.
        probe = _ordered(setup.codebook)[1][np.asarray(decision.probe, np.int64).clip(-1, setup.beams - 1)]
        return replace(decision, probe=probe, **_as_beams(setup, decision))

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        ordered, feedback, frame = _as_places(setup, frame, feedback)
        return self.tracker.update(ordered, state, feedback, frame)

    def choose(self, setup: Setup, state: State, frame: Frame) -> Choice:
        ordered, _, frame = _as_places(setup, frame)
        choice = self.tracker.choose(ordered, state, frame)
        accept_choice(choice, ordered, frame, self.name)
        return replace(choice, **_as_beams(setup, choice))


def _as_beams(setup: Setup, answer: Decision | Choice) -> dict[str, Any]:
    _, beam, place = _ordered(setup.codebook)
    scores = None if answer.scores is None else np.asarray(answer.scores)[:, place[:-1]]
    return {"serve": beam[answer.serve], "scores": scores}


def _as_places(setup: Setup, frame: Frame, feedback: Any = None) -> tuple[Setup, Feedback, Frame]:
    ordered, beam, place = _ordered(setup.codebook)
    if feedback is not None:
        power_db, status = (values.take(beam[:-1], axis=1) for values in (feedback.power_db, feedback.status))
        feedback = Feedback(feedback.frame, power_db, status, place[feedback.strongest])
    set_b = None if setup.set_b is None else np.sort(place[setup.set_b])
    return replace(setup, codebook=ordered, set_b=set_b), feedback, replace(frame, served=place[frame.served])
