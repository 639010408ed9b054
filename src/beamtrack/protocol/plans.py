"""A tracker's answer: checked, turned into the beams really probed, and entered in the frame's record."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beamtrack.protocol.accounting import credit_in
from beamtrack.protocol.interface import Choice, Decision, Frame, Setup
from beamtrack.radio.feedback import Feedback
from beamtrack.support.errors import TrackerError
from beamtrack.support.jit import lean_kernel

_BAD_SERVE, _UNSERVABLE, _BAD_CONFIDENCE, _BAD_PROBE, _OVER_BUDGET = range(1, 6)
_CAUSES = {
    _BAD_SERVE: "cannot serve beam {value}: the beams are 0 to {last}",
    _UNSERVABLE: "cannot serve beam {value}: it can only be probed",
    _BAD_CONFIDENCE: "confidence must lie from 0 to 1",
    _BAD_PROBE: "cannot probe beam {value}: the beams are 0 to {last}",
    _OVER_BUDGET: "{value} probes exceed the budget of {budget} a frame, savings included",
}
_NO_CONFIDENCE = np.empty(0)


class Plan(NamedTuple):
    """A valid decision: serve[episode], probed[episode, beam], probes[episode] and acquire[episode]."""

    serve: np.ndarray
    probed: np.ndarray
    probes: np.ndarray
    acquire: np.ndarray


def plan_frame(decision: Decision, setup: Setup, frame: Frame, name: str) -> Plan:
    """Turn the decision of the tracker `name` into the beams really probed, or raise `TrackerError`.

    Set B replaces the probes that were asked for. Those asked for between probing frames are dropped.
    """
    if not isinstance(decision, Decision):
        raise _refusal(name, frame, f"decide must return a Decision, not {type(decision).__name__}")
    episodes, serve = len(frame.index), _checked_serve(decision, setup, frame, name)
    probe = np.asarray(decision.probe)
    acquire = np.zeros(episodes, bool) if decision.acquire is None else np.array(decision.acquire)
    if probe.ndim != 2 or len(probe) != episodes or (probe.size and probe.dtype.kind not in "iu"):
        raise _misshapen(name, frame, f"probe must be integers of shape ({episodes}, slots)", probe)
    if acquire.shape != (episodes,) or acquire.dtype.kind != "b":
        raise _misshapen(name, frame, f"acquire must be booleans of shape ({episodes},)", acquire)

    probe = np.ascontiguousarray(probe, np.int64)
    if setup.set_b is not None:
        probe, acquire = np.tile(setup.set_b, (episodes, 1)), np.zeros(episodes, bool)
    if setup.probe_every > 1:
        due = frame.index % setup.probe_every == 0
        probe, acquire = np.where(due[:, None], probe, -1), acquire & due
    probed, probes = np.zeros((episodes, setup.beams), bool), np.zeros(episodes, np.int64)
    budget = frame.index, frame.spent, frame.acquisitions, setup.probes, setup.probe_every, setup.sweep_probes
    if (fault := _mark(probe, acquire, setup.codebook.servable, *budget, probed, probes))[0]:
        raise _explained(name, setup, frame, *fault)
    return Plan(serve, probed, probes, acquire)


def settle_frame(frame: Frame, plan: Plan, arrived: Feedback) -> Frame:
    """The frame as `update` sees it: with the beam that it served and the probes that it cost."""
    served, acquisitions, acquired = plan.serve, frame.acquisitions, frame.acquired
    if np.count_nonzero(plan.acquire):
        in_time = (arrived.frame == frame.index) & (arrived.strongest >= 0)
        served = np.where(plan.acquire, np.where(in_time, arrived.strongest, frame.served), served)
        acquisitions, acquired = acquisitions + plan.acquire, np.where(plan.acquire, frame.index, acquired)
    spent = frame.spent + plan.probes
    return Frame(frame.index, served, spent, acquisitions, acquired, frame.key, frame.position_m)


def accept_choice(choice: Choice, setup: Setup, frame: Frame, name: str) -> Frame:
    """A settled frame with the beam that the tracker `name` chose after its report, or `TrackerError`."""
    if not isinstance(choice, Choice):
        raise _refusal(name, frame, f"choose must return a Choice, not {type(choice).__name__}")
    return replace(frame, served=_checked_serve(choice, setup, frame, name))


def _checked_serve(answer: Decision | Choice, setup: Setup, frame: Frame, name: str) -> np.ndarray:
    """A copy of serve[episode], once it, the scores and the confidence are found valid."""
    episodes, serve, confidence = len(frame.index), np.asarray(answer.serve), _NO_CONFIDENCE
    if serve.shape != (episodes,) or serve.dtype.kind not in "iu":
        raise _misshapen(name, frame, f"serve must be integers of shape ({episodes},)", serve)
    if answer.scores is not None and (scores := np.asarray(answer.scores)).shape != (episodes, setup.beams):
        raise _misshapen(name, frame, f"scores must have shape {(episodes, setup.beams)}", scores)
    if (
        answer.confidence is not None
        and (confidence := np.array(answer.confidence, float)).shape != serve.shape
    ):
        raise _misshapen(name, frame, f"confidence must have shape ({episodes},)", confidence)
    serve = serve.astype(np.int64)
    if (fault := _check_serve(serve, confidence, setup.codebook.servable))[0]:
        raise _explained(name, setup, frame, *fault)
    return serve


def _refusal(name: str, frame: Frame, cause: str, episode: int = 0) -> TrackerError:
    return TrackerError(f"tracker {name}, frame {frame.index[episode]}: {cause}")


def _misshapen(name: str, frame: Frame, rule: str, given: np.ndarray) -> TrackerError:
    return _refusal(name, frame, f"{rule}, not {given.dtype} {given.shape}")


def _explained(name: str, setup: Setup, frame: Frame, fault: int, episode: int, value: int) -> TrackerError:
    cause = _CAUSES[fault].format(value=value, last=setup.beams - 1, budget=setup.probes)
    return _refusal(name, frame, cause, episode)


@lean_kernel
def _check_serve(serve: np.ndarray, confidence: np.ndarray, servable: np.ndarray) -> tuple[int, int, int]:
    """The first fault or 0, its episode and the offending beam. `confidence` may be empty."""
    for episode in range(len(serve)):
        if not 0 <= serve[episode] < len(servable):
            return _BAD_SERVE, episode, serve[episode]
        if not servable[serve[episode]]:
            return _UNSERVABLE, episode, serve[episode]
        if len(confidence) and not 0 <= confidence[episode] <= 1:
            return _BAD_CONFIDENCE, episode, serve[episode]
    return 0, 0, 0


@lean_kernel
def _mark(
    probe: np.ndarray,
    acquire: np.ndarray,
    servable: np.ndarray,
    index: np.ndarray,
    spent: np.ndarray,
    acquisitions: np.ndarray,
    budget: int,
    probe_every: int,
    sweep_probes: int,
    probed: np.ndarray,
    probes: np.ndarray,
) -> tuple[int, int, int]:
    """Fill probed[episode, beam] and probes[episode]; return the first fault or 0, its episode and value."""
    episodes, beams = probed.shape
    for episode in range(episodes):
        for beam in probe[episode]:
            if not -1 <= beam < beams:
                return _BAD_PROBE, episode, beam
            if beam >= 0 and not probed[episode, beam]:
                probed[episode, beam] = True
                probes[episode] += 1
        tracking_spent = spent[episode] - sweep_probes * acquisitions[episode]
        if acquire[episode]:
            probes[episode] = sweep_probes
            for beam in range(beams):
                probed[episode, beam] = servable[beam]
        elif probes[episode] > credit_in(index[episode], tracking_spent, budget, probe_every):
            return _OVER_BUDGET, episode, probes[episode]
    return 0, 0, 0
