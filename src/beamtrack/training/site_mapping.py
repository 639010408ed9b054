"""Makes the model of `position`: a map of one site, and how far to trust it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from beamtrack.episodes import Source
from beamtrack.loop import check_positions
from beamtrack.metrics.dropouts import scorable_frames
from beamtrack.protocol.accounting import probe_budget
from beamtrack.radio.conditions import Conditions
from beamtrack.support.errors import InputError
from beamtrack.support.settings import build
from beamtrack.trackers.codebook_identity import codebook_identity
from beamtrack.trackers.position import Position
from beamtrack.trackers.position.site_map import SiteMap, Tuning
from beamtrack.training.batches import TrainingBatch, check_one_codebook, private_seed
from beamtrack.training.own_sources import gathered
from beamtrack.training.scoring import Score, score
from beamtrack.training.split import split_by_drive

_BUDGETS = (0, 1, 2, 4, 8)
_MOST_POWERS, _MOST_SWEEPS = 25_000_000, 200_000
_MOST_PLAYED_FRAMES, _LONGEST_PLAYED_FRAMES = 4000, 300
_CELL_M = 0.1
_DEEPEST_DB = 25.0  # Below this, side lobes and nulls do not repeat from one drive to the next.
_TUNING_STRIDE = 4
_LEAST_GAIN = 0.02  # A smaller one is mostly chance.
_NEIGHBOURS = 8
_CANDIDATES: dict[str, tuple[float, ...]] = {
    "site_error_m": (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0),
    "neighbours": (1, 3, 8, 20, 50),
    "surprise_db": (0.0, 1.5, 3.0, 6.0, 12.0),
    "sparse_surprise_db": (6.0, 15.0, 1000.0),
    "site_drift_s": (1.0, 3.0, 10.0, 30.0),
    "misfit_db": (0.25, 0.5, 1.0, 2.0, 4.0),
    "probe_reach": (1.0, 3.0, 6.0),
    "detail": (0.0, 0.5, 0.8),
}


class Sweeps(NamedTuple):
    """Frames with a fix: position_m[sweep, xy], best_db[sweep], and below_db[sweep, beam] or NaN."""

    position_m: np.ndarray
    best_db: np.ndarray
    below_db: np.ndarray

    def select(self, chosen: np.ndarray) -> "Sweeps":
        return Sweeps(*(values[chosen] for values in self))


def make_map(sweeps: Sweeps, codebook: dict[str, Any], neighbours: int = _NEIGHBOURS) -> SiteMap:
    """Each place's power is the mean in dB over its nearest places, which makes the mean loss least.

    Sweeps in one small square are one place, so that a parked user counts once.
    """
    _, place, counts = np.unique(
        sweeps.position_m // _CELL_M, axis=0, return_inverse=True, return_counts=True
    )
    place = place.ravel()
    in_place = csr_array(((1 / counts[place]).astype(np.float32), (place, np.arange(len(place)))))
    place_m = np.column_stack([np.bincount(place, axis) / counts for axis in sweeps.position_m.T])
    count = min(neighbours, len(place_m))
    near = KDTree(place_m).query(place_m, count)[1].ravel()
    rows = np.arange(0, len(near) + 1, count)
    nearby = csr_array((np.full(len(near), 1 / count, np.float32), near, rows), shape=(len(place_m),) * 2)
    known = nearby @ (in_place @ (~np.isnan(sweeps.below_db)).astype(np.float32))
    total_db = nearby @ (in_place @ np.nan_to_num(sweeps.below_db))
    below_db = np.divide(total_db, known, out=np.full_like(known, -_DEEPEST_DB), where=known > 0)
    return SiteMap(place_m, below_db + (nearby @ (in_place @ sweeps.best_db))[:, None], codebook)


class SiteSurvey:
    """The sources' drives in three parts: for the map, for tuning, and held out for the score.

    Args:
        given: The fields of `Conditions` that the user set.
    """

    def __init__(self, sources: Sequence[Source], episodes: int | None, given: Mapping[str, Any]) -> None:
        self.name, self._sources = ", ".join(source.name for source in sources), sources
        check_one_codebook(Position.name, self.name, [source.codebook for source in sources])
        conditions = build(Conditions, {"position_error_m": 0.0, **given}, "train")
        codebook, self._seed = sources[0].codebook, private_seed(conditions.seed, "episodes")
        for source in sources:
            check_positions(source.take(0, 1, self._seed), conditions)
        budgets = [probe_budget(conditions, codebook)] if given.keys() & {"probes", "set_b"} else _BUDGETS
        seed = private_seed(conditions.seed, "validation")
        self._conditions = [
            replace(conditions, probes=own, seed=seed) for own in budgets if own <= codebook.beams
        ]
        self._codebook = codebook_identity(codebook)
        self._lengths = [source.frame_counts(episodes) for source in sources]
        splits = split_by_drive(sources, episodes, conditions.seed)
        self._held_out = [split.held_out for split in splits]
        self._tuned_on = [
            _every_few_drives(own, split.trained_on) for own, split in zip(sources, splits, strict=True)
        ]
        self._sweeps, self._is_held_out, self._is_tuned_on = self._read()

    def _read(self) -> tuple[Sweeps, np.ndarray, np.ndarray]:
        """The sweeps, evenly thinned if there are too many, and whether each is held out or tuned on."""
        most = min(_MOST_SWEEPS, _MOST_POWERS // self._sources[0].codebook.beams)
        stride, parts = -(-sum(lengths.sum() for lengths in self._lengths) // most), []
        for source, lengths, held_out, tuned_on in zip(
            self._sources, self._lengths, self._held_out, self._tuned_on, strict=True
        ):
            step = max(1, most // 8 // int(lengths.max()))
            for start in range(0, len(lengths), step):
                batch = source.take(start, min(start + step, len(lengths)), self._seed)
                position_m = np.asarray(batch.user_m, float)[..., :2]
                usable = scorable_frames(batch) & np.isfinite(position_m).all(axis=2)
                kept = episode, _ = tuple(axis[::stride] for axis in usable.nonzero())
                below_db = np.maximum(batch.power_db[kept] - batch.best_db[kept][:, None], -_DEEPEST_DB)
                roles = np.isin(start + episode, held_out), np.isin(start + episode, tuned_on)
                parts.append((position_m[kept], batch.best_db[kept], below_db, *roles))
        *sweeps, is_held_out, is_tuned_on = map(np.concatenate, zip(*parts, strict=True))
        if (is_held_out | is_tuned_on).all():
            raise InputError(f"{self.name}: too few drives have both a position and a signal to make a map")
        return Sweeps(*sweeps), is_held_out, is_tuned_on

    def _batches(self, numbers: Sequence[np.ndarray]) -> list[TrainingBatch]:
        batches = []
        for source, lengths, own in zip(self._sources, self._lengths, numbers, strict=True):
            if len(own):
                frames = np.minimum(lengths[own], _LONGEST_PLAYED_FRAMES).sum() * len(self._sources)
                played = own[:: -(-frames // _MOST_PLAYED_FRAMES)]
                episodes = gathered(source, played, _LONGEST_PLAYED_FRAMES, self._seed)
                batches += [TrainingBatch(episodes, conditions) for conditions in self._conditions]
        return batches

    def learn(self, tracker: Position, seconds: float, tick: Callable[..., None]) -> tuple[SiteMap, Score]:
        """The map of all drives, and the held-out drives' score on a map without them."""
        chosen = self._tune(tracker, time.monotonic() + seconds, tick)
        neighbours = int(chosen.pop("neighbours"))
        unseen, whole = (
            replace(make_map(sweeps, self._codebook, neighbours), tuning=Tuning(**chosen))
            for sweeps in (self._sweeps.select(~self._is_held_out), self._sweeps)
        )
        tracker, batches = tracker.with_site(unseen), self._batches(self._held_out)
        for conditions in self._conditions if len(self._conditions) > 1 else ():
            tick(score(tracker, [batch for batch in batches if batch.conditions is conditions]))
        return whole, score(tracker, batches)

    def _tune(self, tracker: Position, end_s: float, tick: Callable[..., None]) -> dict[str, float]:
        """Move each value to its next candidate while that helps, until none does or the time is up."""
        chosen: dict[str, float] = {"neighbours": _NEIGHBOURS, **vars(Tuning())}
        if not (batches := self._batches(self._tuned_on)):
            return chosen
        sweeps = self._sweeps.select(~self._is_held_out & ~self._is_tuned_on)
        costs: dict[tuple[float, ...], float] = {}

        def cost(neighbours: float, **tuning: float) -> float:
            if (key := (neighbours, *tuning.values())) not in costs:
                site = replace(make_map(sweeps, self._codebook, int(neighbours)), tuning=Tuning(**tuning))
                costs[key] = score(tracker.with_site(site), batches, pool=False).cost_db
                tick()
            return costs[key]

        before = None
        while before != chosen:
            before = chosen
            for name, values in _CANDIDATES.items():
                for way in (1, -1):
                    while (
                        0 <= (at := values.index(chosen[name]) + way) < len(values)
                        and time.monotonic() < end_s
                    ):
                        if not cost(**chosen | {name: values[at]}) < (1 - _LEAST_GAIN) * cost(**chosen):
                            break
                        chosen = chosen | {name: values[at]}
        return chosen


def _every_few_drives(source: Source, numbers: np.ndarray) -> np.ndarray:
    drive = numbers if source.drive is None else source.drive[numbers]
    return numbers[np.isin(drive, np.unique(drive)[1::_TUNING_STRIDE])]
