"""Batches from a user's own recordings and scenarios, with whole drives held out for validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from beamtrack.episodes import Episodes, Source
from beamtrack.loop import check_positions
from beamtrack.metrics.dropouts import scorable_frames
from beamtrack.partial_logs import check_recorded
from beamtrack.protocol.accounting import probe_budget
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Conditions
from beamtrack.simulation.scenario import Scenario
from beamtrack.sources import SourceOptions, open_sources
from beamtrack.support.errors import InputError
from beamtrack.support.settings import build
from beamtrack.training.augmentation import BATCH_FRAMES, sometimes_mirrored, vary
from beamtrack.training.batches import TrainingBatch, batch_size, private_seed
from beamtrack.training.split import Split, split_by_drive

_TRAINING_BUDGETS, _VALIDATION_BUDGETS = (3, 4, 4, 4, 5, 6, 8), (4, 8)
_LINKED_BUDGET_FACTOR = 3  # Pairs and cells take this many times the probes.
_VALIDATION_FRAMES, _VALIDATION_EPISODES, _SIMULATED_VALIDATION_EPISODES = 1000, 64, 16
_MOST_POWERS = 20_000_000  # Read at once from one source, unless one episode has more.
_READ_AT_ONCE = 256  # Consecutive episodes from which one batch is drawn.


def open_complete(
    specs: Any, reading: Mapping[str, Any], episodes: int | None
) -> tuple[list[Source], tuple[str, ...]]:
    """One source or several, with their notes. A log that lacks too many powers gives no labels."""
    options = build(SourceOptions, reading, "train")
    sources = open_sources(specs if isinstance(specs, list | tuple) else [specs], options)
    notes, distinct = [], dict[str, Source]()
    for source in sources:
        # A copy could be trained on while the original is held out.
        if (original := distinct.setdefault(source.fingerprint(), source)) is not source:
            notes.append(f"{source.name}: left out, as it holds the same sweeps as {original.name}")
        else:
            notes += [f"{source.name}: {note}" for note in (*source.notes, *check_recorded(source, episodes))]
    return list(distinct.values()), tuple(notes)


class OwnSources:
    """A scenario gives fresh episodes each time, unless their number is given. A recording's are varied.

    Args:
        given: The fields of `Conditions` that the user set.
    """

    def __init__(self, sources: Sequence[Source], episodes: int | None, given: Mapping[str, Any]) -> None:
        self._sources, self._conditions = sources, build(Conditions, given, "train")
        self._has_budget = "probes" in given or "set_b" in given
        self.name = ", ".join(source.name for source in sources)
        self.codebooks = [source.codebook for source in sources]
        self.layouts = frozenset[str]().union(*(codebook.layout.names for codebook in self.codebooks))
        for codebook in self.codebooks if self._has_budget else ():
            probe_budget(self._conditions, codebook)
        for source in sources if self._conditions.position_error_m is not None else ():
            check_positions(source.take(0, 1, 0), self._conditions)
        recorded = {source.codebook.beams for source in sources if not isinstance(source, Scenario)}
        self.recorded_beams = recorded.pop() if len(recorded) == 1 else 0
        # Pooled, the codebook that is hardest to track would decide alone.
        self.pooled = len({(book.beams, book.layout.names) for book in self.codebooks}) == 1

        self._lengths = [source.frame_counts(episodes) for source in sources]
        self._endless = [isinstance(source, Scenario) and episodes is None for source in sources]
        self.splits = self._split(episodes)
        frames = np.array(
            [own[split.trained_on].sum() for own, split in zip(self._lengths, self.splits, strict=True)]
        )
        self._shares = np.sqrt(frames) / np.sqrt(frames).sum()

    def _split(self, episodes: int | None) -> list[Split]:
        finite = [source for source, endless in zip(self._sources, self._endless, strict=True) if not endless]
        seed = self._conditions.seed
        splits = split_by_drive(finite, episodes, seed, most_drives=_VALIDATION_EPISODES) if finite else []
        return [
            Split(np.arange(len(own)), np.arange(_SIMULATED_VALIDATION_EPISODES))
            if endless
            else splits.pop(0)
            for own, endless in zip(self._lengths, self._endless, strict=True)
        ]

    def _seed(self, purpose: str) -> int:
        return private_seed(self._conditions.seed, purpose)

    def _played_at(self, probes: int, codebook: Codebook, seed: int) -> Conditions:
        probes *= _LINKED_BUDGET_FACTOR if codebook.layout.link.any() else 1
        budget: dict[str, Any] = {} if self._has_budget else {"probes": min(int(probes), codebook.beams)}
        return replace(self._conditions, seed=seed, **budget)

    def validation(self) -> list[TrainingBatch]:
        batches = []
        for source, lengths, split in zip(self._sources, self._lengths, self.splits, strict=True):
            if not len(split.held_out):
                continue
            frames, beams = min(int(lengths.max()), _VALIDATION_FRAMES), source.codebook.beams
            most = np.clip(_MOST_POWERS // (frames * beams), 1, _VALIDATION_EPISODES)
            numbers = split.held_out[:: -(-len(split.held_out) // most)]
            episodes = gathered(source, numbers, frames, self._seed("episodes"))
            if not scorable_frames(episodes)[:, 1:].any():
                raise InputError(f"{source.name}: the held-out episodes have no signal to judge training by")
            for probes in _VALIDATION_BUDGETS[: 1 if self._has_budget else None]:
                conditions = self._played_at(probes, source.codebook, self._seed("validation"))
                batches.append(TrainingBatch(episodes, conditions, as_recorded=True))
        return batches

    def batch(self, number: int) -> TrainingBatch:
        seed = self._seed(f"batch {number}")
        random = np.random.default_rng(seed)
        place = random.choice(len(self._sources), p=self._shares)
        source, own, endless = self._sources[place], self.splits[place].trained_on, self._endless[place]
        beams, longest = source.codebook.beams, int(self._lengths[place].max())
        conditions = self._played_at(random.choice(_TRAINING_BUDGETS), source.codebook, seed)
        if endless and longest <= 2 * BATCH_FRAMES:
            return TrainingBatch(source.take(0, batch_size(beams), seed), conditions)
        most_frames = min(_READ_AT_ONCE * BATCH_FRAMES, _MOST_POWERS // beams)
        at_once = np.clip(most_frames // longest, 1, batch_size(beams) if endless else _READ_AT_ONCE)
        first = random.integers(len(own)) if len(own) > at_once else 0
        near = own[first : first + at_once]
        near = near[near < near[0] + 2 * at_once]  # The held-out episodes among them are read too.
        episodes = source.take(near[0], near[-1] + 1, seed if endless else self._seed("episodes"))
        varied = vary(episodes, random.choice(near - near[0], batch_size(beams)), random)
        # A mirrored site has no positions.
        mirrored = sometimes_mirrored(varied, random) if conditions.position_error_m is None else None
        return TrainingBatch(mirrored or varied, conditions, as_recorded=mirrored is None)


def gathered(source: Source, numbers: np.ndarray, frames: int, seed: int) -> Episodes:
    """The numbered episodes as one batch, cut to `frames` at most."""
    parts = [source.take(number, number + 1, seed).select(slice(None), slice(frames)) for number in numbers]
    frames = max(part.power_db.shape[1] for part in parts)

    def stacked(name: str) -> np.ndarray:
        first = getattr(parts[0], name)
        rows = np.full((len(parts), frames, *first.shape[2:]), np.nan, np.result_type(first, np.float32))
        for row, part in zip(rows, parts, strict=True):
            row[: part.power_db.shape[1]] = getattr(part, name)[0]
        return rows

    known = set.intersection(*(set(part.truth) for part in parts))
    return parts[0].with_powers(stacked("power_db"), **{name: stacked(name) for name in known})
