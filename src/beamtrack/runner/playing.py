"""Playing one tracker on a batch, and scoring each frame."""

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.loop import Loop, play_frames
from beamtrack.metrics import score_frames
from beamtrack.metrics.causes import loss_causes
from beamtrack.protocol.interface import Decision, State, Tracker
from beamtrack.protocol.layouts import tracker_name
from beamtrack.radio.conditions import Conditions
from beamtrack.report.playback import Playback


def play_and_score(
    tracker: Tracker, episodes: Episodes, conditions: Conditions, first_episode: int, recorded: bool
) -> Playback:
    """Play and score a tracker. Its probes and confidence are kept only if `recorded`."""
    loop = Loop(episodes, conditions, first_episode, tracker_name(tracker))
    shape = episodes.best_db.shape if recorded else (0, 0)
    probed_bits = np.zeros((*shape, -(-episodes.codebook.beams // 8)), np.uint8)
    confidence = np.full(shape, np.nan, np.float32)
    decision = None

    def keep_decision(_loop: Loop, _state: State, made: Decision) -> None:
        nonlocal decision
        decision = made

    for frame, _ in enumerate(play_frames(tracker, loop, keep_decision)):
        if recorded:
            probed_bits[:, frame] = np.packbits(loop.probed, axis=1)
            if (answer := loop.choice or decision) and answer.confidence is not None:
                confidence[:, frame] = answer.confidence
    trace = loop.trace
    if recorded and not conditions.same_frame:
        confidence[trace.acquired] = np.nan  # The loop, not the tracker, chose that beam.
    scores = score_frames(
        episodes, trace.served, trace.probes, trace.acquired, trace.noise_db, conditions, trace.best_rank
    )
    cause = loss_causes(episodes, trace.served, scores.loss_db, conditions)
    return Playback(episodes, first_episode, trace, scores, cause, probed_bits, confidence)
