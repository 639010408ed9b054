"""The rules that `check` tries, each as a function that raises `Broken`."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.live.messages import Reply
from beamtrack.live.session import Session
from beamtrack.live.transcript import Transcript, transcribe
from beamtrack.loop import play
from beamtrack.metrics import OUTAGE_DB, score_frames
from beamtrack.protocol.interface import Tracker
from beamtrack.radio.conditions import Conditions, Probing
from beamtrack.study import check_drives as drives
from beamtrack.study.check_watchers import Broken, SideEffectWatcher, StateWatcher, Watcher

_ROUGH: dict[str, Any] = {"lost_share": 0.2, "late_frames": 2, "rsrp_beams": 4}
# A standing user at this SNR is easy: a tracker that holds one must not let go when reports are imperfect.
_EASY_SNR_DB, _HELD_OUTAGE, _DROPPED_OUTAGE = 30.0, 0.05, 0.2
# Batched arithmetic may round differently; beams must still agree exactly.
_CONFIDENCE_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Trial:
    """A tracker, and the conditions and the drives to try it on.

    Attributes:
        undescribed: Drives of which as little is known as the tracker can bear.
        standing: Users who stand still; None if the tracker cannot be expected to hold them yet.
    """

    tracker: Tracker
    conditions: Conditions
    moving: Episodes
    undescribed: Episodes
    standing: Episodes | None

    def under(self, **changes: Any) -> Conditions:
        return replace(self.conditions, **changes)


def _decisions(trial: Trial) -> None:
    play(Watcher(trial.tracker), trial.moving, trial.conditions)


def _bare_recording(trial: Trial) -> None:
    play(Watcher(trial.tracker), trial.undescribed, trial.under(snr_db=None))


def _gaps(trial: Trial) -> None:
    for conditions in (trial.conditions, trial.under(snr_db=None)):
        play(Watcher(trial.tracker), drives.with_gaps(trial.moving), conditions)


def _imperfect(trial: Trial, **faults: Any) -> None:
    play(Watcher(trial.tracker), trial.moving, trial.under(**faults))
    if trial.standing is None:
        return
    before, after = (
        _outage(trial.tracker, trial.standing, trial.under(snr_db=_EASY_SNR_DB, **own))
        for own in ({}, faults)
    )
    if before <= _HELD_OUTAGE and after > _DROPPED_OUTAGE:
        raise Broken(
            f"it loses users who stand still: {after:.0%} of frames are in outage, "
            f"against {before:.0%} with perfect reports"
        )


def _outage(tracker: Tracker, episodes: Episodes, conditions: Conditions) -> float:
    trace = play(Watcher(tracker), episodes, conditions)
    scores = score_frames(episodes, trace.served, trace.probes, trace.acquired, trace.noise_db, conditions)
    return float((scores.loss_db[scores.played] > OUTAGE_DB).mean())


def _state_layout(trial: Trial) -> None:
    watcher, episodes = StateWatcher(trial.tracker), trial.moving
    # Two batch sizes, so that no other axis can pass for the episodes'.
    for batch in (episodes, episodes.take(0, 1)):
        play(watcher, batch, trial.under(**_ROUGH))


def _side_effects(trial: Trial) -> None:
    play(SideEffectWatcher(trial.tracker), trial.moving, trial.conditions)


def _compare(expected: Reply, found: Reply, episode: int, how: str) -> None:
    for (name, first), second in zip(asdict(expected).items(), asdict(found).values(), strict=True):
        rounded = isinstance(first, float) and isinstance(second, float)
        if not (math.isclose(first, second, abs_tol=_CONFIDENCE_TOLERANCE) if rounded else first == second):
            change = f"{name} went from {first!s:.60} to {second!s:.60}"
            raise Broken(f"episode {episode}, frame {expected.frame}: {change} {how}")


def _compare_all(expected: list[Transcript], found: list[Transcript], how: str) -> None:
    for episode, (first, second) in enumerate(zip(expected, found, strict=True)):
        for replies in zip(first.replies, second.replies, strict=True):
            _compare(*replies, episode, how)


def _repeatability(trial: Trial) -> None:
    first, second = (transcribe(trial.tracker, trial.moving, trial.conditions) for _ in range(2))
    _compare_all(first, second, "on a second run; draw from frame.uniform and keep all memory in the state")


def _batch_splitting(trial: Trial) -> None:
    tracker, episodes = trial.tracker, trial.moving
    for played in (trial.conditions, trial.under(**_ROUGH)):
        cuts = (0, 1), (1, 3), (3, len(episodes))
        parts = [part for cut in cuts for part in transcribe(tracker, episodes.take(*cut), played, cut[0])]
        how = "in a smaller batch; no episode may depend on another"
        _compare_all(transcribe(tracker, episodes, played), parts, how)


def _different_frames(trial: Trial) -> None:
    for played in (trial.conditions, trial.under(**_ROUGH)):
        _replay_live(trial.tracker, trial.moving, played)


def _replay_live(tracker: Tracker, episodes: Episodes, conditions: Conditions) -> None:
    """Users who join a session one after the other must get the decisions of the loop."""
    how = "among live users at other frames; frame.index and feedback.frame differ between episodes"
    transcripts, stagger = transcribe(tracker, episodes, conditions), 3
    probing = {field.name: getattr(conditions, field.name) for field in fields(Probing)}
    session = Session(tracker, episodes.codebook, frame_period_s=episodes.frame_period_s, **probing)
    for tick in range(drives.FRAMES + stagger * len(episodes)):
        frames = {user: tick - stagger * user for user in range(len(episodes))}
        due = [(user, frame) for user, frame in frames.items() if 0 <= frame < drives.FRAMES]
        replies = session.step_many([transcripts[user].requests[frame] for user, frame in due])
        for (user, frame), reply in zip(due, replies, strict=True):
            _compare(transcripts[user].replies[frame], reply, user, how)


def _closely_watched(tracker: Tracker) -> Tracker:
    return StateWatcher(SideEffectWatcher(tracker))


def layout_rules(trial: Trial) -> None:
    """The main rules again, with the beams in another order, and with beams whose directions are unknown."""
    play(
        _closely_watched(trial.tracker),
        drives.shuffled(drives.with_gaps(trial.moving)),
        trial.under(**_ROUGH),
    )
    play(_closely_watched(trial.tracker), trial.undescribed, trial.under(snr_db=None))
    _replay_live(trial.tracker, drives.shuffled(trial.moving), trial.conditions)


def same_frame_rules(trial: Trial) -> None:
    """The main rules again for `choose`: alone, with frames without probes, and with a fixed Set B."""
    episodes = trial.moving
    modes: list[dict[str, Any]] = [{}, {"probe_every": 3}]
    if trial.conditions.probes and not getattr(trial.tracker, "sweeps_always", False):
        set_b = np.linspace(0, episodes.codebook.beams - 1, trial.conditions.probes).astype(int)
        modes.append({"set_b": set_b})
    for mode in modes:
        conditions = trial.under(same_frame=True, lost_share=_ROUGH["lost_share"], **mode)
        play(_closely_watched(trial.tracker), drives.with_gaps(trial.moving), conditions)
        _replay_live(trial.tracker, episodes, conditions)


CHECKS: dict[str, Callable[[Trial], None]] = {
    "shapes and valid beams": _decisions,
    "state layout": _state_layout,
    "no side effects": _side_effects,
    "repeatability": _repeatability,
    "independence of batches": _batch_splitting,
    "users at different frames": _different_frames,
    "unknown codebook and noise": _bare_recording,
    "gaps in a recording": _gaps,
    "lost reports": partial(_imperfect, lost_share=0.4),
    "late reports": partial(_imperfect, late_frames=3),
    "L1-RSRP reports": partial(_imperfect, rsrp_beams=4),
}
