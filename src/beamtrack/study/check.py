"""`beamtrack check`: does a tracker keep the rules that runs, studies and live sessions rely on?"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from beamtrack.episodes import Episodes
from beamtrack.protocol.accounting import probe_budget
from beamtrack.protocol.blame import place_in_tracker
from beamtrack.protocol.interface import Tracker
from beamtrack.protocol.layouts import (
    declared_layouts,
    needed_layouts,
    ready_for,
    tracker_name,
    uses_position,
)
from beamtrack.radio.conditions import DEFAULT_PROBES, Conditions
from beamtrack.radio.layout import LAYOUTS
from beamtrack.runner.tracker_specs import name_trackers
from beamtrack.sources import Spec, open_source
from beamtrack.study import check_drives as drives
from beamtrack.study.check_rules import CHECKS, Trial, layout_rules, same_frame_rules
from beamtrack.study.check_watchers import Broken
from beamtrack.support.errors import InputError, TrackerError
from beamtrack.support.settings import build
from beamtrack.trackers.learned import LearnedTracker
from beamtrack.trackers.position import Position

_POSITION_ERROR_M = 0.5
_TRAINING_MINUTES = 0.001
_ARRANGEMENTS, _ADDITIONS = LAYOUTS[:4], LAYOUTS[4:]


@dataclass(frozen=True)
class Finding:
    """One check: `problem` says what went wrong, and is None if it passed."""

    name: str
    problem: str | None


@dataclass(frozen=True)
class CheckResult:
    """Every check of one tracker: each of `findings` has a `name`, and a `problem` unless it passed."""

    findings: tuple[Finding, ...]

    @property
    def passed(self) -> bool:
        """Whether no check found a problem."""
        return all(finding.problem is None for finding in self.findings)

    def __repr__(self) -> str:
        failed = [f"FAILED  {own.name}: {own.problem}" for own in self.findings if own.problem]
        return "\n".join(
            [*failed, f"Passed {len(self.findings) - len(failed)} of {len(self.findings)} checks."]
        )


_Attempts = dict[str, tuple[Callable[[Trial], None], Trial]]


def check(
    tracker: Tracker | str,
    probes: int = DEFAULT_PROBES,
    *,
    source: Spec | None = None,
    model: str | Path | None = None,
    **source_options: Any,
) -> CheckResult:
    """Put a tracker, or one named as on the command line, through every check at a budget of `probes`.

    The first checks use its simplest layout. Then come the others that it declares, and any `choose`.
    A tracker that learns one site is tried on one codebook, after a moment's training if it has no model.

    Args:
        source: Check on this source's beams and first episodes alone, read with `source_options`.
        model: A trained network, a map or fitted settings, as for `run`.
    """
    spec, *others = name_trackers(tracker, model)
    if others:
        raise InputError(f"check takes one tracker, not {1 + len(others)}")
    if source is None and source_options:
        raise InputError(f"check: {min(source_options)} needs a source")
    tracker = spec.build()
    given = {"probes": probes, "position_error_m": _POSITION_ERROR_M if uses_position(tracker) else None}
    conditions = build(Conditions, given | {"snr_db": 20}, "check")
    own = None if source is None else drives.taken_from(open_source(source, **source_options))
    probe_budget(conditions, (own or drives.undescribed()).codebook)
    if own is not None:
        ready_for(conditions, own.codebook, tracker)
    if isinstance(tracker, LearnedTracker | Position):
        if tracker.model is None:
            return _check_untrained(tracker, conditions, own)
        if own is None:
            raise InputError(
                f"tracker {spec.label}: a model knows one codebook, so give data that have it with --source"
            )
    if own is not None:
        return CheckResult(_findings(Trial(tracker, conditions, own, own, drives.held_still(own))))
    layouts = {
        f"layout: {' + '.join(name for name in LAYOUTS if name in layout)}": Trial(
            tracker, conditions, drives.moving(layout), drives.undescribed(layout), drives.standing(layout)
        )
        for layout in _layouts_to_try(tracker)
    }
    attempts: _Attempts = {name: (layout_rules, trial) for name, trial in layouts.items()}
    return CheckResult(_findings(next(iter(layouts.values())), attempts))


def _findings(first: Trial, more: _Attempts | None = None) -> tuple[Finding, ...]:
    attempts = {name: (test, first) for name, test in CHECKS.items()} | (more or {})
    if hasattr(first.tracker, "choose"):
        attempts["same-frame reports"] = same_frame_rules, first
    with threadpool_limits(1):  # As in a run.
        return tuple(Finding(name, _attempt(*attempt)) for name, attempt in attempts.items())


def _check_untrained(
    tracker: LearnedTracker | Position, conditions: Conditions, own: Episodes | None
) -> CheckResult:
    """Train it for a moment, which also tries its network's shapes and export, and check the result."""
    from beamtrack.training.train import train

    moving = own or drives.moving(_layouts_to_try(tracker)[0])
    trial = Trial(tracker, conditions, moving, moving, None)
    with TemporaryDirectory() as folder:
        out = Path(folder) / ("model.npz" if isinstance(tracker, Position) else "model.onnx")
        given: dict[str, Any] = {"probes": conditions.probes, "position_error_m": conditions.position_error_m}
        try:
            train(moving, tracker, out=out, minutes=_TRAINING_MINUTES, **given)
        except TrackerError as error:
            advice = f"; this was on {moving.codebook.beams} made-up beams, and --source gives your own"
            return CheckResult((Finding("training", f"{error}{advice * (own is None)}"),))
        trained = replace(trial, tracker=replace(tracker, model=str(out)))
        return CheckResult((Finding("training", None), *_findings(trained)))


def _layouts_to_try(tracker: Tracker) -> list[frozenset[str]]:
    """Each declared arrangement of beams, each addition to the first, and all additions to the last."""
    declared, needed = declared_layouts(tracker), needed_layouts(tracker)
    arrangements = [{name} for name in _ARRANGEMENTS if name in declared]
    arrangements += [{"planar", "ring"}] * ({"planar", "ring"} <= declared)
    if not (arrangements := [names for names in arrangements if needed - set(_ADDITIONS) <= names]):
        raise InputError(
            f"tracker {tracker_name(tracker)}: its layouts need one of {', '.join(_ARRANGEMENTS)}"
        )
    additions = [name for name in _ADDITIONS if name in declared]
    layouts = [
        *arrangements,
        *(arrangements[0] | {name} for name in additions),
        arrangements[-1] | set(additions),
    ]
    return list(dict.fromkeys(needed | names for names in layouts))


def _attempt(test: Callable[[Trial], None], trial: Trial) -> str | None:
    try:
        with warnings.catch_warnings():
            # NumPy only warns when it casts NaN to a beam, or finds no heard beam to reduce over.
            warnings.simplefilter("error", RuntimeWarning)
            test(trial)
    except (Broken, InputError) as error:
        return str(error)
    except Exception as error:
        place = place_in_tracker(error)
        return f"{type(error).__name__}: {error}" + (f" ({place})" if place else "")
    return None
