"""From a study's points to its pieces, and from the missing pieces to jobs."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from beamtrack.episodes import Source
from beamtrack.radio.conditions import Conditions
from beamtrack.runner.batch import Batch, Job, Play, cut_batches
from beamtrack.runner.fingerprints import digest, tracker_digest
from beamtrack.runner.provenance import versions
from beamtrack.runner.records import source_notes
from beamtrack.runner.request import located
from beamtrack.runner.suitability import check_suitable
from beamtrack.runner.tracker_specs import TrackerSpec, name_trackers
from beamtrack.sources import open_sources
from beamtrack.study.grid import Point, StudyFile
from beamtrack.study.tracker_axes import TrackerAxes
from beamtrack.support.errors import InputError
from beamtrack.trackers.registry import DEFAULT_TRACKER

MAX_PIECES = 500_000
# A job takes its batch once for all its plays. It is also what an interruption loses, and what workers share.
_PLAYS_PER_JOB = 48
_JOBS_PER_WORKER = 16


@dataclass(frozen=True)
class OpenedSources:
    """The sources under one set of source options, in batches, each with a digest of its episodes."""

    sources: list[Source]
    fingerprints: list[str]
    batches: list[Batch]
    digests: list[str]

    @classmethod
    def cut(cls, sources: list[Source], episodes: int | None, trackers: int) -> "OpenedSources":
        batches, libraries = cut_batches(sources, episodes, trackers), versions()
        prints = [source.fingerprint() for source in sources]
        digests = [digest(libraries, prints[b.place], b.start, b.stop, b.first_episode) for b in batches]
        return cls(sources, prints, batches, digests)


class Schedule:
    """Every piece of a study. Making it opens and checks all sources, so no fault waits for its turn.

    Attributes:
        opened: [point] Its sources. Points that differ in conditions alone share them.
        tracker_specs: The trackers that were asked for, or the default one.
        variants: Each of them once for every way in which the points set it.
        notes: What the sources assumed or repaired, and where a tracker may do poorly.
        pieces, frames: How many there are in all.
    """

    def __init__(
        self, study: StudyFile, points: list[Point], asked: Sequence[TrackerSpec] | None, base: Path
    ) -> None:
        specs = [located(spec, base) for spec in study.sources]
        options = {repr(point.options): point.options for point in points}
        sources = {key: open_sources(specs, own) for key, own in options.items()}
        cases: dict[str, list[tuple[Source, Conditions]]] = defaultdict(list)
        for point in points:
            cases[repr(point.tracker_settings)] += product(sources[repr(point.options)], point.conditions[:1])
        self.tracker_specs, cautions = asked or name_trackers(DEFAULT_TRACKER), []
        axes = TrackerAxes(self.tracker_specs, points[0].tracker_settings)
        self._trackers: dict[str, list[tuple[TrackerSpec, str]]] = {}
        variants: dict[tuple[str, str], TrackerSpec] = {}
        for key, values in {repr(point.tracker_settings): point.tracker_settings for point in points}.items():
            own_specs = axes.at(values)
            cautions += check_suitable(own_specs, cases[key])
            self._trackers[key] = [(spec, tracker_digest(spec)) for spec in own_specs]
            variants |= {(spec.label, own): spec for spec, own in self._trackers[key]}
        self.variants = list(variants.values())
        by_options = {
            key: OpenedSources.cut(own, study.episodes, len(self.tracker_specs))
            for key, own in sources.items()
        }
        self.notes = [
            note for own in sources.values() for note in source_notes(own, study.episodes)
        ] + cautions
        self._points, self._logged = points, study.frames
        self.opened: list[OpenedSources] = []
        self.pieces = self.frames = 0
        for point in points:
            opened = by_options[repr(point.options)]
            self.opened.append(opened)
            plays = len(point.conditions) * len(self.tracker_specs)
            self.pieces += plays * len(opened.batches)
            self.frames += plays * sum(batch.frames for batch in opened.batches)
            if self.pieces > MAX_PIECES:
                raise InputError(
                    f"points × seeds × trackers × batches of episodes may be at most {MAX_PIECES:,}"
                )

    def keys(self, point: Point, opened: OpenedSources, conditions: Conditions) -> Iterator[list[str]]:
        """For each batch, keys[tracker]: the names of its pieces in the store."""
        settings, trackers = repr(conditions), self._trackers[repr(point.tracker_settings)]
        for episodes in opened.digests:
            yield [digest(episodes, settings, tracker) for _, tracker in trackers]

    def jobs(self, stored: Container[str], workers: int) -> list[tuple[Job, list[str]]]:
        """Jobs for the pieces that are not stored, each with its plays' keys."""
        batches: dict[str, Batch] = {}
        missing: dict[str, dict[str, Play]] = defaultdict(dict)
        for point, opened in zip(self._points, self.opened, strict=True):
            for conditions in point.conditions:
                # A worker can check a spec's files, but an object reaches it whole.
                plays = [
                    Play(spec, conditions, expected if isinstance(spec.recipe, str) else None)
                    for spec, expected in self._trackers[repr(point.tracker_settings)]
                ]
                for batch, name, keys in zip(
                    opened.batches, opened.digests, self.keys(point, opened, conditions), strict=True
                ):
                    batches[episodes_key := f"{name}/{conditions.seed}"] = batch
                    wanted = {key: play for key, play in zip(keys, plays, strict=True) if key not in stored}
                    missing[episodes_key] |= wanted
        left, trackers = sum(map(len, missing.values())), len(self.tracker_specs)
        finest = left // (workers * _JOBS_PER_WORKER)
        jobs = []
        for episodes_key, plays_by_key in missing.items():
            keys = list(plays_by_key)
            while keys:
                # Every worker that shares a batch must take it, so only the last batches are split.
                share = len(keys) if workers == 1 else max(finest, left // (2 * workers))
                size = trackers * max(1, min(share, _PLAYS_PER_JOB) // trackers)
                part, keys = keys[:size], keys[size:]
                shared = tuple(plays_by_key[key] for key in part)
                jobs.append((Job(batches[episodes_key], shared, self._logged, episodes_key), part))
                left -= len(part)
        # Small jobs last, so that the workers finish together.
        return sorted(jobs, key=lambda pair: -pair[0].frames)
