"""What every source yields: the power in every beam, frame by frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Conditions
from beamtrack.radio.limits import POWER_LIMIT_DB
from beamtrack.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

TRUTH_AXES: dict[str, tuple[int, ...]] = {"true_u": (), "true_v": (), "user_m": (3,)}
"""What may be known of the user in each frame, and its axes after [episode, frame]."""
_BATCH_VALUES = 2**22


def recorded_lengths(best_db: np.ndarray) -> np.ndarray:
    """[episode] The frames before the padding, from best_db[episode, frame], NaN where unrecorded."""
    recorded = ~np.isnan(best_db)
    return np.where(recorded.any(axis=1), recorded.shape[1] - recorded[:, ::-1].argmax(axis=1), 1)


class Source(Protocol):
    """Episodes that can be fetched a batch at a time, in any order and in any process."""

    @property
    def name(self) -> str:
        """What reports call it."""

    @property
    def codebook(self) -> Codebook:
        """The beams, as far as trackers are told of them."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or repaired, for the user to see."""

    @property
    def drive(self) -> np.ndarray | None:
        """[episode] The same number for the pieces of one drive; None if each episode is its own drive."""

    def frame_counts(self, episodes: int | None) -> np.ndarray:
        """frames[episode] of the first `episodes` episodes, or of as many as the source gives by default."""

    def take(self, start: int, stop: int, seed: int) -> "Episodes":
        """Episodes `start` to `stop`, the same however the range is cut. Recordings need no seed."""

    def fingerprint(self) -> str:
        """A digest that changes whenever the episodes would."""


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """A batch of drives that share a codebook and a frame period. It is a `Source` itself.

    Attributes:
        power_db: [episode, frame, beam] Power without added noise. NaN is a beam that was not recorded and
            -inf no signal. Shorter episodes end in all-NaN frames.
        frame_period_s: The time between frames.
        codebook: The beams, as far as they are known. By default only their number is.
        true_u: [episode, frame] The user's direction from the first cell's array, where it is known.
        true_v: [episode, frame] The same along the vertical axis.
        user_m: [episode, frame, xyz] The user's position, where it is known.
        drive: [episode] Where gaps cut drives into several episodes, the same number for the pieces of each.
        snr_db: The SNR to play at unless the user gives one. None replays the powers as they are.
    """

    power_db: np.ndarray
    frame_period_s: float
    codebook: Codebook = None  # type: ignore[assignment]
    true_u: np.ndarray | None = None
    snr_db: float | None = None
    name: str = "episodes"
    notes: tuple[str, ...] = ()
    true_v: np.ndarray | None = None
    user_m: np.ndarray | None = None
    drive: np.ndarray | None = None

    def __post_init__(self) -> None:
        power_db = np.asarray(self.power_db)
        if power_db.ndim != 3 or power_db.dtype.kind not in "fiu":
            raise self._error(
                f"power_db must be real, as [episode, frame, beam], not {power_db.dtype} {power_db.shape}"
            )
        if not len(power_db) or not power_db.shape[1]:
            raise self._error(f"there are no episodes or no frames: power_db has shape {power_db.shape}")
        if not 0 < self.frame_period_s < np.inf:
            raise self._error(f"frame_period_s must be a positive number, not {self.frame_period_s}")
        if self.snr_db is not None and not abs(self.snr_db) <= POWER_LIMIT_DB:
            raise self._error(f"snr_db must be a number within ±{POWER_LIMIT_DB:g}, not {self.snr_db}")
        if self.codebook is None:
            object.__setattr__(self, "codebook", Codebook(power_db.shape[2]))
        if self.codebook.beams != power_db.shape[2]:
            raise self._error(f"power_db has {power_db.shape[2]} beams, the codebook {self.codebook.beams}")
        for name, values in self.truth.items():
            shape, is_direction = power_db.shape[:2] + TRUTH_AXES[name], not TRUTH_AXES[name]
            if np.shape(values) != shape or (is_direction and (np.abs(values) > 1 + 1e-6).any()):
                raise self._error(f"{name} must have shape {shape}{' and lie from -1 to 1' * is_direction}")
        if self.drive is not None and np.shape(self.drive) != power_db.shape[:1]:
            raise self._error(f"drive needs a number for each of the {len(power_db)} episodes")
        with np.errstate(over="ignore"):
            object.__setattr__(self, "power_db", np.ascontiguousarray(power_db, np.float32))
        if (too_high := np.argwhere(self.best_db > POWER_LIMIT_DB)).size:
            episode, frame = too_high[0]
            raise self._error(
                f"episode {episode}, frame {frame}: {self.best_db[episode, frame]:g} is not a power in dB"
            )

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.name}: {cause}")

    def __len__(self) -> int:
        return len(self.power_db)

    def __repr__(self) -> str:
        count, frames, beams = self.power_db.shape
        layout = ", ".join(sorted(self.codebook.layout.names))
        return (
            f"<Episodes {self.name!r}: {count:,} of up to {frames:,} frames, "
            f"{1000 * self.frame_period_s:g} ms apart, {beams:,} beams ({layout})>"
        )

    def __getitem__(self, index: Any) -> "Episodes":
        """Episodes chosen by a number, a slice, a list or a mask; `episodes[3, 10:50]` also cuts frames."""
        which, frames, *more = (*index, slice(None)) if isinstance(index, tuple) else (index, slice(None))
        if len(more) > 1 or not isinstance(frames, slice) or (frames.step or 1) < 1:
            raise IndexError("write episodes[which] or episodes[which, start:stop]; power_db holds the array")
        numbers = np.arange(len(self))[which].reshape(-1)
        if not numbers.size:
            raise IndexError(f"none of the {len(self)} episodes is chosen")
        cut = self.select(numbers, slice(*frames.indices(self.lengths[numbers].max())))
        # An episode that is chosen twice is still one drive.
        drive = numbers if self.drive is None and len(set(numbers)) < len(numbers) else cut.drive
        return replace(cut, frame_period_s=self.frame_period_s * (frames.step or 1), drive=drive)

    def plot(self, episodes: Any = None, frames: "pd.DataFrame | None" = None) -> "Figure":
        """Draw the beams' powers over time, or for a codebook that is no line, where the best beam points.

        Args:
            episodes: The numbers of the episodes to draw; by default the first four.
            frames: The frame log of a run on these episodes. Each of its trackers is then drawn on them.
        """
        from beamtrack.report.notebook import plot_episodes

        return plot_episodes(self, episodes, frames)

    @property
    def truth(self) -> dict[str, np.ndarray]:
        """Those of `true_u`, `true_v` and `user_m` that are known, by name."""
        return {name: values for name in TRUTH_AXES if (values := getattr(self, name)) is not None}

    @cached_property
    def best_db(self) -> np.ndarray:
        """[episode, frame] The best servable beam's power; NaN where none was recorded."""
        servable = self.codebook.servable
        return np.fmax.reduce(self.power_db if servable.all() else self.power_db[..., servable], axis=2)

    @cached_property
    def best_beam(self) -> np.ndarray:
        """[episode, frame] The strongest servable beam, the first of equals; -1 where there is no signal."""
        is_best = self.power_db == self.best_db[..., None]
        is_best[..., ~self.codebook.servable] = False
        return np.where(self.has_signal, is_best.argmax(axis=2), -1)

    @cached_property
    def recorded_beams(self) -> np.ndarray:
        """[episode, frame] How many servable beams have a recorded power."""
        recorded = np.full(self.best_db.shape, self.codebook.servable_beams)
        # Most frames are whole, and a sum is the quickest way to find the others.
        holed = np.isnan(np.einsum("efb->ef", self.power_db))
        recorded[holed] = (~np.isnan(self.power_db[holed]) & self.codebook.servable).sum(axis=1)
        return recorded

    @cached_property
    def has_signal(self) -> np.ndarray:
        """[episode, frame] Whether any recorded beam has power."""
        return self.best_db > -POWER_LIMIT_DB

    @cached_property
    def lengths(self) -> np.ndarray:
        """[episode] The number of frames before the padding."""
        return recorded_lengths(self.best_db)

    @cached_property
    def median_best_db(self) -> np.ndarray:
        """[episode] The median best-beam power over frames with signal; 0 if there are none."""
        ordered = np.sort(np.where(self.has_signal, self.best_db, np.inf), axis=1).astype(np.float64)
        count, rows = self.has_signal.sum(axis=1), np.arange(len(self))
        return np.where(count, (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2, 0.0)

    def noise_db(self, conditions: Conditions) -> np.ndarray:
        """[episode] The noise power in a probe under these conditions; NaN where none is added."""
        if conditions.noise_db is not None:
            return np.full(len(self), conditions.noise_db)
        snr_db = self.snr_db if conditions.snr_db is None else conditions.snr_db
        return self.median_best_db - (np.nan if snr_db is None else snr_db)

    def frame_counts(self, episodes: int | None) -> np.ndarray:
        return self.lengths[:episodes]

    def take(self, start: int, stop: int, seed: int = 0) -> "Episodes":
        """The episodes from `start` up to `stop`."""
        return self.select(slice(start, stop))

    def select(self, episodes: slice | np.ndarray, frames: slice | None = None) -> "Episodes":
        """The chosen frames of the chosen episodes; by default, all but padding that none of them needs."""
        kept = (episodes, frames or slice(self.lengths[episodes].max()))
        known: dict[str, Any] = {name: values[kept] for name, values in self.truth.items()}
        drive = None if self.drive is None else self.drive[episodes]
        return replace(self, power_db=self.power_db[kept], drive=drive, **known)

    def with_powers(self, power_db: np.ndarray, **changes: Any) -> "Episodes":
        """Other frames of the same radio, of which only power_db[episode, frame, beam] is known."""
        unknown: dict[str, Any] = dict.fromkeys((*TRUTH_AXES, "drive"))
        return replace(self, power_db=power_db, **unknown | changes)

    def fingerprint(self) -> str:
        about = (
            self.power_db.shape,
            self.frame_period_s,
            self.snr_db,
            self.codebook.fingerprint,
            *self.truth,
        )
        digest = sha256(repr(about).encode())
        for array in (self.power_db, *self.truth.values()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def each_batch(source: Source, counts: np.ndarray, seed: int) -> Iterator[Episodes]:
    """The episodes with counts[episode] frames, in batches that stay small even once they are padded."""
    budget, start = max(1, _BATCH_VALUES // source.codebook.beams), 0
    while start < len(counts):
        longest = np.maximum.accumulate(counts[start : start + budget // counts[start] + 1])
        size = max(1, int(np.sum(longest * np.arange(1, len(longest) + 1) <= budget)))
        yield source.take(start, start + size, seed)
        start += size
