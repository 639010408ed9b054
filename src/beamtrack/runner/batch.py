"""The unit of work of runs and studies, in any process: a batch of episodes, taken once and played by all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from beamtrack.episodes import Episodes, Source
from beamtrack.metrics import episode_sums
from beamtrack.metrics.loss_counts import count_losses
from beamtrack.protocol.blame import blamed
from beamtrack.radio.conditions import Conditions
from beamtrack.report.detail import PlayDetail
from beamtrack.runner.fingerprints import tracker_digest
from beamtrack.runner.playing import play_and_score
from beamtrack.runner.tracker_specs import TrackerSpec
from beamtrack.support.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

# Every episode's sums stay in memory for the intervals, at 240 bytes a tracker.
MAX_EPISODES_TIMES_TRACKERS = 1_000_000
BATCH_EPISODES = 128
BATCH_VALUES = 2**23
# Scoring a frame takes as much memory as this many beams' powers.
_SCORING_VALUES = 32
# Networks keep activations for each beam of each episode, however short it is.
_BATCH_BEAMS = 2**15

_latest: dict[str | None, Episodes] = {}


@dataclass(frozen=True)
class Batch:
    """Episodes `start` to `stop` of one source.

    Attributes:
        place: The source's position in the run or study.
        first_episode: The number of its first episode among all sources'.
        frames: How many frames it holds.
        opens_source: Whether it is the source's first batch.
    """

    source: Source
    place: int
    start: int
    stop: int
    first_episode: int
    frames: int
    opens_source: bool

    def portable(self) -> "Batch":
        """The same episodes for another process, without the rest of a recording that is held in memory."""
        if not isinstance(self.source, Episodes):
            return self
        part = self.source.take(self.start, self.stop)
        return replace(self, source=part, start=0, stop=len(part))


@dataclass(frozen=True)
class Play:
    """One tracker under one set of conditions.

    Attributes:
        expected: The `tracker_digest` that the result will be stored under, if it will be.
        drawn: Whether the report follows it over time.
    """

    tracker_spec: TrackerSpec
    conditions: Conditions
    expected: str | None = None
    drawn: bool = False


@dataclass(frozen=True)
class Job:
    """Plays that share a batch and a seed.

    Attributes:
        logged: Whether to bring back a row for every frame.
        episodes_key: Names the episodes, if later jobs may want the same ones.
    """

    batch: Batch
    plays: tuple[Play, ...]
    logged: bool = False
    episodes_key: str | None = None

    @property
    def frames(self) -> int:
        """The frames to play in all."""
        return self.batch.frames * len(self.plays)


class Tally(NamedTuple):
    """One play on one batch: sums[episode, SUMS], and loss_counts[level] over all its frames."""

    sums: np.ndarray
    loss_counts: np.ndarray


@dataclass
class Outcome:
    """What a job gave.

    Attributes:
        tallies, frame_rows: One for each play; `frame_rows` only if the job is logged.
        details: One for each drawn play.
    """

    tallies: list[Tally] = field(default_factory=list)
    frame_rows: list["pa.Table"] = field(default_factory=list)
    details: list[PlayDetail] = field(default_factory=list)


def play_job(job: Job) -> Outcome:
    """Take the batch, then play and score every tracker on it."""
    batch, trackers, outcome = job.batch, [one.tracker_spec.build() for one in job.plays], Outcome()
    # Workers are processes, and one thread keeps BLAS's rounding the same however many there are.
    with threadpool_limits(1):
        episodes = _take(job)
        for one, tracker in zip(job.plays, trackers, strict=True):
            with blamed(one.tracker_spec.label):
                playback = play_and_score(
                    tracker, episodes, one.conditions, batch.first_episode, recorded=job.logged or one.drawn
                )
            scores = playback.scores
            outcome.tallies.append(Tally(episode_sums(scores, playback.cause), count_losses(scores.loss_db)))
            if job.logged:
                from beamtrack.runner.frame_log import frame_rows  # Most workers need no Arrow.

                outcome.frame_rows.append(frame_rows(playback))
            if one.drawn:
                outcome.details.append(PlayDetail.of(playback, batch.opens_source))
    for tracker_spec, expected in {(one.tracker_spec, one.expected) for one in job.plays if one.expected}:
        if tracker_digest(tracker_spec) != expected:
            raise InputError(
                f"tracker {tracker_spec.label}: its files changed during the study, "
                "or a worker has other files or another beamtrack; run again once they agree"
            )
    return outcome


def _take(job: Job) -> Episodes:
    """A job's episodes. The latest are kept, since simulating them can cost as much as playing them."""
    if (episodes := _latest.get(job.episodes_key)) is None:
        _latest.clear()
        episodes = job.batch.source.take(job.batch.start, job.batch.stop, job.plays[0].conditions.seed)
        if job.episodes_key:
            _latest[job.episodes_key] = episodes
    return episodes


def cut_batches(sources: Sequence[Source], episodes: int | None, plays: int) -> list[Batch]:
    """Batches of bounded size over the first `episodes` episodes of each source, in the order read."""
    limit = MAX_EPISODES_TIMES_TRACKERS // plays
    too_many = InputError(
        f"all sources may give at most {limit:,} episodes, as each is played {plays} time(s)"
    )
    if episodes is not None and episodes > limit:
        raise too_many
    batches: list[Batch] = []
    first = 0
    for place, source in enumerate(sources):
        lengths = source.frame_counts(episodes)
        if first + len(lengths) > limit:
            raise too_many
        if lengths.max() < 2:
            raise InputError(f"{source.name}: no episode has a frame after the first, so none can be tracked")
        for start, stop in _ranges(lengths, source.codebook.beams, 0):
            frames = int(lengths[start:stop].sum())
            batches.append(Batch(source, place, start, stop, first + start, frames, start == 0))
        first += len(lengths)
    return batches


def _ranges(lengths: np.ndarray, beams: int, first: int) -> Iterator[tuple[int, int]]:
    """Equal ranges of lengths[episode], each cut again if padding to its longest makes it too large."""
    padded_values = len(lengths) * int(lengths.max()) * (beams + _SCORING_VALUES)
    parts = -(-len(lengths) // min(BATCH_EPISODES, _BATCH_BEAMS // beams))
    if parts == 1:
        parts = min(-(-padded_values // BATCH_VALUES), len(lengths))
    if parts == 1:
        yield first, first + len(lengths)
        return
    for start, stop in pairwise(len(lengths) * part // parts for part in range(parts + 1)):
        yield from _ranges(lengths[start:stop], beams, first + start)


def episodes_by_source(batches: Sequence[Batch], names: Sequence[str]) -> dict[str, int]:
    """How many episodes each of the named sources gives."""
    return {names[batch.place]: batch.stop for batch in batches}
