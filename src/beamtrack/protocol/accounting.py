"""The base station's side of a frame: check the decision, and keep account of what it cost.

The loop, live sessions and the Gymnasium environment all go through these functions.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beamtrack.protocol.interface import Choice, Decision, Frame, Setup
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Probing
from beamtrack.radio.feedback import Feedback
from beamtrack.radio.streams import episode_keys
from beamtrack.support.errors import InputError, TrackerError
from beamtrack.support.jit import kernel

_BAD_SERVE, _BAD_PROBE, _OVER_BUDGET, _UNSERVABLE = 1, 2, 3, 4


class Plan(NamedTuple):
    """A valid decision: serve[episode], probed[episode, beam], probes[episode] and acquire[episode]."""

    serve: np.ndarray
    probed: np.ndarray
    probes: np.ndarray
    acquire: np.ndarray


def _set_b(probing: Probing, codebook: Codebook) -> np.ndarray | None:
    if probing.set_b is None:
        return None
    if probing.set_b == "wide":
        if codebook.servable.all():
            raise InputError("set_b is wide, but the codebook has no wide beams (ones that are not servable)")
        return np.flatnonzero(~codebook.servable)
    if (last := probing.set_b[-1]) >= codebook.beams:
        raise InputError(f"set_b holds beam {last}, but the beams are 0 to {codebook.beams - 1}")
    return np.array(probing.set_b)


def probe_budget(probing: Probing, codebook: Codebook) -> int:
    """The probes allowed in each probing frame, or `InputError` if the settings do not suit the codebook."""
    if (set_b := _set_b(probing, codebook)) is None:
        assert probing.probes is not None
        least = 1 if probing.position_error_m is None else 0
        if not least <= probing.probes <= codebook.beams:
            raise InputError(
                f"probes must be from {least} to the codebook's {codebook.beams} beams, not {probing.probes}"
                + " (0 is for a tracker that uses position; see --position-error-m)" * (not probing.probes)
            )
        return probing.probes
    if probing.probes not in (None, len(set_b)):
        raise InputError(f"probes is {probing.probes}, but set_b has {len(set_b)} beams; leave probes out")
    return len(set_b)


def make_setup(probing: Probing, codebook: Codebook, frame_period_s: float, noise_db: np.ndarray) -> Setup:
    """What trackers are told under these settings."""
    probes, set_b = probe_budget(probing, codebook), _set_b(probing, codebook)
    modes = probing.same_frame, set_b, probing.probe_every, probing.position_error_m
    return Setup(codebook, frame_period_s, probes, noise_db, *modes, probing.handover_ms / 1000)


def first_probes(setup: Setup) -> np.ndarray:
    """[beam] Whether frame 0 probes it: Set B if there is one, and otherwise every servable beam."""
    return setup.codebook.servable if setup.set_b is None else np.isin(np.arange(setup.beams), setup.set_b)


def first_frame(
    setup: Setup, sweep: Feedback, seed: int, episodes: np.ndarray, position_m: np.ndarray | None
) -> Frame:
    """Frame 0 of the numbered episodes[episode], once its report is in."""
    layout = setup.codebook.layout
    middle = layout.order[setup.beams // 2]
    served = layout.nearest_servable[np.where(sweep.strongest >= 0, sweep.strongest, middle)]
    index, spent, acquisitions, acquired = np.zeros((4, len(episodes)), np.int64)
    key = episode_keys(seed, "tracker", episodes)
    return Frame(index, served, spent, acquisitions, acquired, key, position_m)


def next_frame(frame: Frame, position_m: np.ndarray | None) -> Frame:
    """The frame after a settled one."""
    ledger = frame.served, frame.spent, frame.acquisitions, frame.acquired
    return Frame(frame.index + 1, *ledger, frame.key, position_m)


def credit(setup: Setup, frame: Frame) -> np.ndarray:
    """[episode] The probes that this frame may spend without passing the budget, acquisitions included."""
    return _credit(frame.index, frame.spent, frame.acquisitions, setup.probes, setup.probe_every, 0)


def tracking_credit(setup: Setup, frame: Frame) -> np.ndarray:
    """[episode] The most that a tracking frame may probe: the loop lets acquisitions come on top."""
    return _credit(
        frame.index, frame.spent, frame.acquisitions, setup.probes, setup.probe_every, setup.sweep_probes
    )


@kernel
def unspent(probes: int, turn: int, spent: int) -> int:
    """What is left of the budget in the frame that is number `turn` among those with probes."""
    return probes * turn - spent


@kernel
def _credit(
    index: np.ndarray, spent: np.ndarray, acquisitions: np.ndarray, probes: int, probe_every: int, refund: int
) -> np.ndarray:
    """`refund` is how many probes of each acquisition are not counted."""
    left = np.zeros(len(index), np.int64)
    for episode in range(len(index)):
        if index[episode] % probe_every == 0:
            counted = spent[episode] - refund * acquisitions[episode]
            left[episode] = unspent(probes, index[episode] // probe_every, counted)
    return left


def plan_frame(decision: Decision, setup: Setup, frame: Frame, tracker_name: str) -> Plan:
    """Turn a decision into the beams really probed, or raise `TrackerError`.

    Set B replaces the probes that were asked for. Those asked for between probing frames are dropped.
    """
    episodes, beams = len(frame.index), setup.beams

    def refuse(cause: str, episode: int = 0) -> TrackerError:
        return _refusal(tracker_name, frame, cause, episode)

    if not isinstance(decision, Decision):
        raise refuse(f"decide must return a Decision, not {type(decision).__name__}")
    serve, probe = np.asarray(decision.serve), np.asarray(decision.probe)
    acquire = np.zeros(episodes, bool) if decision.acquire is None else np.asarray(decision.acquire)
    if serve.shape != (episodes,) or serve.dtype.kind not in "iu":
        raise refuse(f"serve must be integers of shape ({episodes},), not {serve.dtype} {serve.shape}")
    if probe.ndim != 2 or len(probe) != episodes or (probe.size and probe.dtype.kind not in "iu"):
        raise refuse(f"probe must be integers of shape ({episodes}, slots), not {probe.dtype} {probe.shape}")
    if acquire.shape != (episodes,) or acquire.dtype.kind != "b":
        raise refuse(f"acquire must be booleans of shape ({episodes},), not {acquire.dtype} {acquire.shape}")
    if decision.scores is not None and np.shape(decision.scores) != (episodes, beams):
        raise refuse(f"scores must have shape {(episodes, beams)}, not {np.shape(decision.scores)}")
    if decision.confidence is not None:
        confidence = np.asarray(decision.confidence)
        if confidence.shape != (episodes,) or not _all_shares(confidence.astype(float)):
            raise refuse(f"confidence must have shape ({episodes},) and lie from 0 to 1")

    if setup.set_b is not None:
        probe, acquire = np.tile(setup.set_b, (episodes, 1)), np.zeros(episodes, bool)
    if setup.probe_every > 1:
        due = frame.index % setup.probe_every == 0
        probe, acquire = np.where(due[:, None], probe.astype(np.int64), -1), acquire & due
    probed, probes = np.zeros((episodes, beams), bool), np.zeros(episodes, np.int64)
    plan = Plan(serve.astype(np.int64), probed, probes, acquire.copy())
    probe = np.ascontiguousarray(probe, np.int64)
    fault, episode, value = _mark(
        *plan, probe, setup.codebook.servable, setup.sweep_probes, tracking_credit(setup, frame)
    )
    if fault == _OVER_BUDGET:
        raise refuse(f"{value} probes exceed the budget of {setup.probes} a frame, savings included", episode)
    if fault == _UNSERVABLE:
        raise refuse(f"cannot serve beam {value}: it can only be probed", episode)
    if fault:
        verb = "serve" if fault == _BAD_SERVE else "probe"
        raise refuse(f"cannot {verb} beam {value}: the beams are 0 to {beams - 1}", episode)
    return plan


def accept_choice(choice: Choice, setup: Setup, frame: Frame, tracker_name: str) -> Frame:
    """A settled frame with the beam that was chosen after its report, or `TrackerError`."""
    if not isinstance(choice, Choice):
        raise _refusal(tracker_name, frame, f"choose must return a Choice, not {type(choice).__name__}")
    no_probes = np.empty((len(frame.index), 0), np.int64)
    decision = Decision(choice.serve, no_probes, None, choice.scores, choice.confidence)
    return replace(frame, served=plan_frame(decision, replace(setup, set_b=None), frame, tracker_name).serve)


def _refusal(tracker_name: str, frame: Frame, cause: str, episode: int = 0) -> TrackerError:
    return TrackerError(f"tracker {tracker_name}, frame {frame.index[episode]}: {cause}")


@kernel
def _all_shares(values: np.ndarray) -> bool:
    inside = True
    for value in values:
        inside &= 0 <= value <= 1
    return inside


@kernel
def _mark(
    serve: np.ndarray,
    probed: np.ndarray,
    probes: np.ndarray,
    acquire: np.ndarray,
    probe: np.ndarray,
    servable: np.ndarray,
    sweep_probes: int,
    credit: np.ndarray,
) -> tuple[int, int, int]:
    """Fill `probed` and `probes`; return the first fault, its episode and the offending value."""
    episodes, beams = probed.shape
    for episode in range(episodes):
        if not 0 <= serve[episode] < beams:
            return _BAD_SERVE, episode, serve[episode]
        if not servable[serve[episode]]:
            return _UNSERVABLE, episode, serve[episode]
        for beam in probe[episode]:
            if not -1 <= beam < beams:
                return _BAD_PROBE, episode, beam
            if beam >= 0 and not probed[episode, beam]:
                probed[episode, beam] = True
                probes[episode] += 1
        if acquire[episode]:
            probes[episode] = sweep_probes
            for beam in range(beams):
                probed[episode, beam] = servable[beam]
        elif probes[episode] > credit[episode]:
            return _OVER_BUDGET, episode, probes[episode]
    return 0, 0, 0


def settle_frame(frame: Frame, plan: Plan, arrived: Feedback) -> Frame:
    """The frame as `update` sees it: with the beam that it served and the probes that it cost."""
    served, acquisitions, acquired = plan.serve, frame.acquisitions, frame.acquired
    if np.count_nonzero(plan.acquire):
        in_time = (arrived.frame == frame.index) & (arrived.strongest >= 0)
        served = np.where(plan.acquire, np.where(in_time, arrived.strongest, frame.served), served)
        acquisitions, acquired = acquisitions + plan.acquire, np.where(plan.acquire, frame.index, acquired)
    spent = frame.spent + plan.probes
    return Frame(frame.index, served, spent, acquisitions, acquired, frame.key, frame.position_m)
