"""Gathering rows that each hold a part of a sweep: one beam, or the beams of one cell or one user's beam."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from beamtrack.formats.guards import check_size
from beamtrack.formats.mixing import rows_differ

# Sweeps that the order of probing suggests must be this full, and this few beside those of the clock.
_LEAST_FILL, _CLOCK_PREFERENCE = 0.5, 0.75
_SAMPLED_ROWS = 2**17


class SweepsUnclear(Exception):
    """Two rows give one beam different powers in what must be one sweep."""

    def __init__(self, earlier: int, later: int) -> None:
        self.earlier, self.later = earlier, later


@dataclass(frozen=True)
class Parts:
    """Rows in order of episode and time.

    Attributes:
        power: [row, item]
        part: [row] Which part of a sweep the row holds.
        link: [part] Its combination of cell and user's beam, counted from 0.
        episode, time, frame: [row]
    """

    power: np.ndarray
    part: np.ndarray
    link: np.ndarray
    episode: np.ndarray
    time: np.ndarray | None
    frame: np.ndarray | None

    @property
    def clock(self) -> np.ndarray | None:
        return self.frame if self.time is None else self.time


def gather(rows: Parts) -> tuple[np.ndarray, np.ndarray]:
    """power[sweep, part, item], and first_row[sweep].

    Of the ways to cut the rows into sweeps, it takes the one with the fewest in which no part comes twice.
    """
    unclear = None
    for starts in _ways_to_cut(rows):
        try:
            return _filled(rows, first := np.flatnonzero(starts)), first
        except SweepsUnclear as error:
            unclear = error
    assert unclear is not None
    raise unclear


def order_by_visit(part: np.ndarray, episode: np.ndarray) -> np.ndarray | None:
    """For rows that list one part after another, the order that takes each part's n-th rows together."""
    if 2 * np.count_nonzero(part[1:] == part[:-1]) < len(part) - 1:
        return None
    key = episode.astype(np.int64) * (part.max() + 1) + part
    order = key.argsort(kind="stable")
    _, first, counts = np.unique(key[order], return_index=True, return_counts=True)
    if ((np.diff(counts) != 0) & (np.diff(episode[order[first]]) == 0)).any():
        return None
    return order[np.lexsort((np.arange(len(part)) - np.repeat(first, counts), episode[order]))]


def _changes(values: np.ndarray) -> np.ndarray:
    return np.append(True, values[1:] != values[:-1])


def _ways_to_cut(rows: Parts) -> Iterator[np.ndarray]:
    """Each as starts_sweep[row], the likeliest first."""
    episodes, count, parts = _changes(rows.episode), len(rows.part), len(rows.link)
    numbered = None if rows.frame is None else episodes | _changes(rows.frame)
    if numbered is not None and rows.power.shape[1] == 1 and numbered.mean() > 0.9:
        numbered = None  # It counts probes, not sweeps.
    stamped = numbered if numbered is not None or rows.clock is None else episodes | _changes(rows.clock)
    if stamped is not None and np.count_nonzero(stamped) * parts == count:
        yield stamped
    by_clock, by_order = [] if stamped is None else [stamped], []
    link_orders = _link_orders(rows)
    if stamped is not None:
        for rank in link_orders:
            by_order.append(episodes | (stamped & _wraps(rank[rows.part])))
    if numbered is None and rows.time is not None:
        by_clock.append(episodes | _pauses(rows.time, rows.part))
    rising = np.arange(parts)
    orders = [rising, -rising, *(rising + parts * rank for rank in link_orders)]
    for wraps in (*(_wraps(rank.astype(np.int32)[rows.part]) for rank in orders), _every(parts, episodes)):
        # A sweep may take several of a radio's numbered frames, but never a part of one.
        starts = episodes | (wraps if numbered is None else wraps & numbered)
        if _LEAST_FILL * np.count_nonzero(starts) * parts < count:
            by_order.append(starts)
    ways = [(_CLOCK_PREFERENCE * np.count_nonzero(own), own) for own in by_clock]
    ways += [(1.0 * np.count_nonzero(own), own) for own in by_order]
    yield from (starts for _, starts in sorted(ways, key=lambda way: way[0]))
    yield episodes if stamped is None else stamped  # Its clash is the one to report.


def _link_orders(rows: Parts) -> list[np.ndarray]:
    """rank[part] of its link, by number and by first appearance."""
    if not rows.link.any():
        return []
    links, first = np.unique(rows.link[rows.part[:_SAMPLED_ROWS]], return_index=True)
    seen = np.full(rows.link.max() + 1, _SAMPLED_ROWS)
    seen[links] = first
    return [rows.link, seen.argsort(kind="stable").argsort()[rows.link]]


def _wraps(rank: np.ndarray) -> np.ndarray:
    return np.append(True, rank[1:] <= rank[:-1])


def _every(count: int, episodes: np.ndarray) -> np.ndarray:
    first = np.flatnonzero(episodes)
    sweeps = -(-np.diff(first, append=len(episodes)) // count)
    starts = np.zeros(len(episodes), bool)
    starts[
        np.repeat(first - count * (sweeps.cumsum() - sweeps), sweeps) + count * np.arange(sweeps.sum())
    ] = True
    return starts


def _pauses(time: np.ndarray, part: np.ndarray) -> np.ndarray:
    """[row] Whether it comes after over half the usual wait between two sweeps."""
    steps, sweeps = np.diff(time), np.bincount(part[:_SAMPLED_ROWS]).max()
    longest = np.sort(steps[:_SAMPLED_ROWS])[::-1][: max(sweeps - 1, 1)]
    return np.append(True, steps > max(np.median(longest) / 2, 0) if longest.size else steps > 0)


def _filled(rows: Parts, first: np.ndarray) -> np.ndarray:
    parts, items = len(rows.link), rows.power.shape[1]
    all_full = (np.diff(first, append=len(rows.part)) == parts).all()
    if all_full and (rows.part.reshape(-1, parts) == np.arange(parts, dtype=rows.part.dtype)).all():
        return rows.power.reshape(-1, parts, items)
    check_size(f"{len(first):,} sweeps of {parts * items} beams", 4 * len(first) * parts * items)
    place = np.repeat(parts * np.arange(len(first)), np.diff(first, append=len(rows.part)))
    place += rows.part
    taken = np.zeros(len(first) * parts, bool)
    taken[place] = True
    if np.count_nonzero(taken) < len(place):
        _check_repeats(rows, place)
    power = np.full((len(first) * parts, items), np.nan, rows.power.dtype)
    power[place] = rows.power
    return power.reshape(-1, parts, items)


def _check_repeats(rows: Parts, place: np.ndarray) -> None:
    """Two rows may have one place[row] only if a logger wrote the same row twice."""
    order = place.argsort(kind="stable")
    again = np.flatnonzero(np.diff(place[order]) == 0)
    earlier, later = order[again], order[again + 1]
    differ = rows_differ(rows.power[earlier], rows.power[later])
    differ |= True if rows.clock is None else rows.clock[earlier] != rows.clock[later]
    if differ.any():
        raise SweepsUnclear(int(earlier[differ.argmax()]), int(later[differ.argmax()]))
