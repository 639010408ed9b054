from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from beamtrack import Choice, Conditions, InputError, Status, make_tracker
from beamtrack.cli import checking
from beamtrack.loop import play
from beamtrack.study import check_drives
from beamtrack.study.check import Finding, check
from beamtrack.study.check_rules import CHECKS
from beamtrack.trackers.registry import BUILT_IN, tracker_class

EXAMPLES = Path(__file__).parents[1] / "examples"
MY_TRACKER = f"{EXAMPLES / 'my_tracker.py'}:MyTracker"
CALLS = count()


def problems(tracker):
    return {finding.name: finding.problem for finding in check(tracker).findings if finding.problem}


@pytest.mark.parametrize(
    "name",
    [*sorted(BUILT_IN.keys() - {"classifier", "position"}), MY_TRACKER],
    ids=lambda name: name.split(":")[-1],
)
def test_built_in_trackers_and_examples_pass(name):
    assert problems(name) == {}


def test_the_example_follows_a_user(line_of_sight):
    drive = line_of_sight(np.linspace(-0.5, 0.5, 100))
    served = play(make_tracker(MY_TRACKER), drive, Conditions(snr_db=25)).served
    assert np.abs(served - drive.power_db.argmax(axis=2)).max() <= 2


def test_the_example_is_under_30_lines():
    assert len((EXAMPLES / "my_tracker.py").read_text().splitlines()) < 30


@dataclass(frozen=True)
class Faulty(tracker_class(MY_TRACKER)):
    """The example, with its decision or its new state spoilt."""

    layouts = "line"
    decision: object = None
    state: object = None

    def decide(self, setup, state, frame):
        decision = super().decide(setup, state, frame)
        return replace(decision, **self.decision(setup, state, frame)) if self.decision else decision

    def update(self, setup, state, feedback, frame):
        state = super().update(setup, state, feedback, frame)
        return state | self.state(state, feedback, frame) if self.state else state


def shifted(by):
    return Faulty(
        decision=lambda setup, state, frame: {"serve": (state["beam"] + by(setup, state, frame)) % 47}
    )


def resets_when(condition):
    return Faulty(state=lambda state, feedback, frame: {"beam": state["beam"] * ~condition(feedback, frame)})


FAULTS = [
    (
        "shapes and valid beams",
        "frame 1: serve must be",
        Faulty(decision=lambda *_: {"serve": np.zeros(2, int)}),
    ),
    (
        "shapes and valid beams",
        "cannot probe beam",
        Faulty(decision=lambda setup, state, frame: {"probe": state["beam"][:, None] + [0, 1, 2]}),
    ),
    (
        "shapes and valid beams",
        "scores hold NaN",
        Faulty(
            decision=lambda setup, state, frame: {"scores": np.full((len(frame.index), setup.beams), np.nan)}
        ),
    ),
    ("state layout", "state['extra'] was absent", Faulty(state=lambda state, *_: {"extra": state["beam"]})),
    ("state layout", "is now int8", Faulty(state=lambda state, *_: {"beam": state["beam"].astype(np.int8)})),
    ("state layout", "must lead with", Faulty(state=lambda *_: {"table": np.zeros(3)})),
    ("state layout", "must be a NumPy array", Faulty(state=lambda *_: {"steps": 3})),
    (
        "no side effects",
        "decide changed state['level_db']",
        Faulty(decision=lambda setup, state, frame: state["level_db"].fill(0) or {}),
    ),
    (
        "no side effects",
        "update changed frame.spent",
        Faulty(state=lambda state, feedback, frame: frame.spent.fill(0) or {}),
    ),
    ("repeatability", "on a second run", shifted(lambda *_: next(CALLS))),
    (
        "independence of batches",
        "in a smaller batch",
        shifted(lambda setup, state, frame: state["beam"].max()),
    ),
    ("users at different frames", "at other frames", shifted(lambda setup, state, frame: frame.index[0])),
    (
        "unknown codebook and noise",
        "test_check.py, line",
        shifted(lambda setup, state, frame: setup.codebook.elements // 100),
    ),
    (
        "unknown codebook and noise",
        "invalid value encountered in cast",
        shifted(lambda setup, state, frame: (0 * setup.noise_db).astype(int)),
    ),
    (
        "gaps in a recording",
        "divide by zero",
        Faulty(state=lambda state, *_: {"level_db": 1 / (state["level_db"] + 300)}),
    ),
    (
        "lost reports",
        "loses users who stand still",
        Faulty(
            state=lambda state, feedback, frame: {
                "beam": np.nan_to_num(feedback.power_db, nan=-999).argmax(1)
            }
        ),
    ),
    ("late reports", "loses users", resets_when(lambda feedback, frame: feedback.frame != frame.index)),
    (
        "L1-RSRP reports",
        "loses users",
        resets_when(lambda feedback, _: (feedback.status == Status.WEAKER).any(1)),
    ),
]


@pytest.mark.parametrize(("name", "message", "tracker"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_each_fault_is_found(name, message, tracker):
    assert message in problems(tracker)[name]


def test_every_check_has_a_fault_above_that_is_not_the_examples_own():
    assert {name for name, *_ in FAULTS} == set(CHECKS)
    assert check(Faulty()).passed


def declaring(*names, needs=(), **faults):
    return type("Declaring", (Faulty,), {"layouts": names, "needs_layouts": needs})(**faults)


def test_every_declared_layout_is_tried_with_those_that_are_needed():
    result = check(declaring("line", "planar", "wide", "cells", needs="wide"))
    assert result.passed
    assert [finding.name for finding in result.findings[len(CHECKS) :]] == [
        "layout: line + wide",
        "layout: planar + wide",
        "layout: line + wide + cells",
        "layout: planar + wide + cells",
    ]
    with pytest.raises(InputError, match="needs a layout that this codebook lacks: wide"):
        play(declaring("line", "wide", needs="wide"), check_drives.moving(), Conditions())


def test_a_fault_in_one_layout_is_found_there():
    last_beam = {
        "decision": lambda setup, state, frame: {"serve": np.full(len(frame.index), setup.beams - 1)}
    }
    found = problems(declaring("line", "wide", **last_beam))
    assert list(found) == ["layout: line + wide"] and "can only be probed" in found["layout: line + wide"]


def test_choose_is_checked():
    class Chooses(Faulty):
        def choose(self, setup, state, frame):
            return Choice(state["beam"])

    class Scribbles(Chooses):
        def choose(self, setup, state, frame):
            state["level_db"] += 1
            return Choice(state["beam"])

    assert check(Chooses()).findings[-1] == Finding("same-frame reports", None)
    assert problems(Scribbles()) == {"same-frame reports": "frame 1: choose changed state['level_db']"}


@pytest.mark.parametrize("layout", ["planar", "ring"])
def test_the_example_follows_a_user_on_other_layouts(layout):
    drives = check_drives.shuffled(check_drives.moving(frozenset({layout}))).take(0, 1)
    served = play(make_tracker(MY_TRACKER), drives, Conditions(snr_db=30)).served[0]
    assert (drives.best_db[0] - drives.power_db[0, np.arange(len(served)), served]).mean() < 1


def test_a_budget_beyond_the_test_codebooks_is_refused():
    with pytest.raises(InputError, match="probes must be from 1 to"):
        check("sweep", probes=48)


def test_the_command_lists_checks_and_exits_1_on_a_failure(tmp_path):
    app = typer.Typer()
    app.command()(checking.check)
    good = CliRunner().invoke(app, ["hold"])
    assert good.exit_code == 0 and "ok      lost reports" in good.output and "FAILED" not in good.output
    broken = tmp_path / "broken.py"
    broken.write_text((EXAMPLES / "my_tracker.py").read_text().replace(">= 0", ">= -1"))
    bad = CliRunner().invoke(app, [f"{broken}:MyTracker"])
    assert bad.exit_code == 1 and "FAILED  lost reports" in bad.output
