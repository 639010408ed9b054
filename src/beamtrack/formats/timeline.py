"""From rows with episode labels and time stamps to evenly spaced frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from beamtrack.episodes import TRUTH_AXES
from beamtrack.formats.guards import check_size
from beamtrack.formats.mixing import jumps_with, rows_differ
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import PERIOD_TOLERANCE, Description, Recording
from beamtrack.formats.stamps import sort_rows, spread_batches
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.limits import POWER_LIMIT_DB
from beamtrack.support.errors import InputError

ASSUMED_PERIOD_S = 0.1
MAX_GAP_FRAMES = 20
# Past this share of rows, clashing or uneven time stamps are the rule, not a glitch.
GLITCH_SHARE = 0.1


@dataclass(frozen=True)
class SweepRows:
    """Sweeps as a file lists them.

    Attributes:
        power_db: [row, beam]
        episode: [row] Integers that rise in the order in which episodes are to be played.
        time_s: [row] Time stamps.
        frame: [row] Frame numbers, which stand in for missing time stamps.
        truth: [row, ...] Those of `TRUTH_AXES` that are known, by name.
        period_s: The frame period, where the file states it.
        place: Names a row in messages.
        drive: [row] The same number for episodes that are pieces of one drive.
    """

    power_db: np.ndarray
    episode: np.ndarray | None = None
    time_s: np.ndarray | None = None
    frame: np.ndarray | None = None
    truth: Mapping[str, np.ndarray] = field(default_factory=dict)
    period_s: float | None = None
    place: Callable[[int], str] = "frame {}".format
    drive: np.ndarray | None = None


def settle_period(own_s: float | None, hints: Hints, notes: list[str]) -> float:
    """The frame period from the file's `own_s`, the option, or else the stated assumption."""
    given_ms = hints["frame_period_ms"]
    if own_s is None:
        if given_ms is None:
            notes.append(
                f"no time axis: a frame period of {ASSUMED_PERIOD_S * 1e3:g} ms is assumed "
                "(see --frame-period-ms)"
            )
        return ASSUMED_PERIOD_S if given_ms is None else given_ms / 1e3
    if not 0 < own_s < np.inf:
        raise InputError(f"frame_period_s must be a positive number, not {own_s:g}")
    if given_ms is not None and abs(given_ms / 1e3 / own_s - 1) > PERIOD_TOLERANCE:
        raise InputError(
            f"--frame-period-ms {given_ms:g} contradicts the file, whose frames are {own_s * 1e3:g} ms apart"
        )
    return own_s if given_ms is None else given_ms / 1e3


def to_recording(
    rows: SweepRows,
    kind: str,
    codebook: Codebook,
    hints: Hints,
    notes: list[str],
    snr_db: float | None = None,
) -> Recording:
    """Order the rows, drop repeats, and fill or split at gaps. Each repair adds to `notes`."""
    best_db = np.fmax.reduce(rows.power_db, axis=1)
    _check_values(rows, best_db)
    if not codebook.servable.all():
        best_db = np.fmax.reduce(rows.power_db[:, codebook.servable], axis=1)
    if not (best_db > -POWER_LIMIT_DB).any():
        raise InputError("no frame holds any power")
    clock = rows.frame if rows.time_s is None else rows.time_s
    episode = np.zeros(len(best_db), int) if rows.episode is None else rows.episode
    if clock is None:
        order, own_s = np.argsort(episode, kind="stable"), rows.period_s
        steps = np.where(np.diff(episode[order]), np.inf, 1.0)
    else:
        order, elapsed = _order_by_time(rows, clock, episode, notes)
        tick = _typical_step(elapsed, notes)
        own_s = rows.period_s if rows.time_s is None else tick or rows.period_s
        if rows.period_s is not None and own_s and abs(rows.period_s / own_s - 1) > PERIOD_TOLERANCE:
            raise InputError(
                f"frame_period_s is {rows.period_s:g}, but the time stamps are {own_s:g} s apart"
            )
        steps = np.maximum(np.rint(elapsed / (tick or 1)), 1)
    period_s = settle_period(own_s, hints, notes)

    starts = np.append(True, steps > MAX_GAP_FRAMES + 1)
    if splits := np.count_nonzero(starts[1:] & np.isfinite(steps)):
        notes.append(f"gaps in time of over {MAX_GAP_FRAMES} frames start a new episode: {splits:,}")
    slot = np.append(0, np.where(starts[1:], 1, steps).cumsum()).astype(int)
    drive = np.empty(len(best_db), int)
    drive[order] = np.append(0, np.isinf(steps).cumsum()) if rows.drive is None else rows.drive[order]
    order, slot, lengths = _trim(order, slot, starts.cumsum(), ~np.isnan(best_db[order]), notes)
    total = int(lengths.sum())
    if total > len(order):
        notes.append(f"frames that are missing or empty read as lost: {total - len(order):,}")
    if single := np.count_nonzero(lengths == 1):
        notes.append(f"episodes of a single frame have nothing to score: {single:,}")
    check_size("filling the gaps in time", 4 * total * codebook.beams)
    untouched = total == len(best_db) and np.array_equal(order, np.arange(total))

    def spread(values: np.ndarray) -> np.ndarray:
        if untouched:
            return np.ascontiguousarray(values)
        frames = np.full((total, *values.shape[1:]), np.nan, values.dtype)
        frames[slot] = values[order]
        return frames

    if silent := np.count_nonzero(best_db[order] <= -POWER_LIMIT_DB):
        notes.append(f"frames with no signal are not scored: {silent:,}")
    drive = drive[order[np.searchsorted(slot, lengths.cumsum() - lengths)]]
    has_pieces = len(np.unique(drive)) < len(drive)
    about = Description(
        kind, lengths, period_s, codebook, snr_db, tuple(notes), drive if has_pieces else None
    )
    return Recording(about, spread(rows.power_db), {name: spread(own) for name, own in rows.truth.items()})


def check_truth(name: str, values: np.ndarray, place: Callable[[int], str]) -> None:
    """Refuse values[row, ...] that the truth called `name` cannot have."""
    is_direction = not TRUTH_AXES[name]
    if is_direction and (wrong := np.flatnonzero(np.abs(values) > 1 + 1e-6)).size:
        raise InputError(f"{place(wrong[0])}: {name} must lie from -1 to 1")


def _check_values(rows: SweepRows, best_db: np.ndarray) -> None:
    if (wrong := np.flatnonzero(best_db > POWER_LIMIT_DB)).size:
        raise InputError(f"{rows.place(wrong[0])}: {best_db[wrong[0]]:g} dB is not a power; check --unit")
    for name, values in rows.truth.items():
        check_truth(name, values, rows.place)


def _order_by_time(
    rows: SweepRows, clock: np.ndarray, episode: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep in order, and the time from each to the next (infinite between episodes)."""
    if (wrong := np.flatnonzero(~np.isfinite(clock))).size:
        raise InputError(f"{rows.place(wrong[0])}: the time is missing or not finite")
    sorting, episode = sort_rows(clock, episode, notes)
    order = np.arange(len(clock))[sorting]
    elapsed = np.where(np.diff(episode), np.inf, np.diff(clock[order]))
    if (again := np.flatnonzero(elapsed == 0)).size:
        clashes = again[rows_differ(rows.power_db[order[again]], rows.power_db[order[again + 1]])]
        counted = None if rows.frame is None or rows.frame is clock else np.diff(rows.frame[order])
        if len(clashes) > GLITCH_SHARE * len(order) or (counted is not None and counted[again].any()):
            return _share_stamps(rows, order, elapsed, counted, clashes, notes)
        notes.append(f"rows that repeat the time of an earlier one were dropped: {len(again):,}")
    return order[np.append(True, elapsed > 0)], elapsed[elapsed > 0]


def _share_stamps(
    rows: SweepRows,
    order: np.ndarray,
    elapsed: np.ndarray,
    counted: np.ndarray | None,
    clashes: np.ndarray,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """As `_order_by_time`, where sweeps share a stamp. counted[row - 1] is the frame numbers' step."""
    if counted is None:
        position = np.arange(len(order))
        place_in_batch = position - np.maximum.accumulate(position * np.append(True, elapsed > 0))
        in_file_order = (np.diff(order)[np.isfinite(elapsed)] > 0).all()
        is_one_link = in_file_order and not jumps_with(rows.power_db[order], place_in_batch)
        frames = np.ones(len(elapsed))
    else:
        is_one_link = np.count_nonzero(counted[clashes] == 0) <= GLITCH_SHARE * len(order)
        kept = (elapsed > 0) | (counted != 0) | (not is_one_link)
        order, elapsed, counted = order[np.append(True, kept)], elapsed[kept], counted[kept]
        usual = np.median(np.abs(counted[counted != 0])) if counted.any() else 1
        frames = np.maximum(np.rint(counted / usual), 1)
    if not is_one_link or (spread := spread_batches(elapsed, frames)) is None:
        earlier, later = order[(same := int(np.argmin(elapsed))) : same + 2]
        raise InputError(
            f"{rows.place(later)} has the time of {rows.place(earlier)} but other powers; tell users or "
            "cells apart with an episode or a cell column, or ignore the stamps and give --frame-period-ms"
        )
    notes.append("several sweeps share a time stamp, so they were spaced evenly up to the next one")
    return order, spread


def _typical_step(elapsed: np.ndarray, notes: list[str]) -> float | None:
    """The mean step between rows, gaps left out; None if no episode has two rows."""
    elapsed = elapsed[np.isfinite(elapsed)]
    if not elapsed.size:
        return None
    ticks = elapsed / np.quantile(elapsed, 0.5, method="lower")
    if np.mean(np.abs(ticks - np.rint(ticks)) > 0.25) > GLITCH_SHARE or np.mean(ticks < 0.6) > GLITCH_SHARE:
        notes.append("the time stamps are uneven; each row was put in the nearest frame after the one before")
    # Rounded, so that the error of subtracting time stamps does not show.
    return float(f"{elapsed[np.abs(ticks - 1) < 0.5].mean():.5g}")


def _trim(
    order: np.ndarray, slot: np.ndarray, episode: np.ndarray, recorded: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut every episode to its recorded rows: the rows kept, their slots, and lengths[episode]."""
    count = episode[-1]
    order, slot, episode = order[recorded], slot[recorded], episode[recorded]
    first = np.flatnonzero(np.diff(episode, prepend=0))
    rows_each = np.diff(first, append=len(order))
    lengths = slot[first + rows_each - 1] - slot[first] + 1
    if len(first) < count:
        notes.append(f"episodes without one recorded beam were dropped: {count - len(first):,}")
    return order, slot - np.repeat(slot[first] - (lengths.cumsum() - lengths), rows_each), lengths
