"""Sweeps as a bare array from NumPy, MATLAB or HDF5, in any order of axes."""

import numpy as np

from beamtrack.episodes import TRUTH_AXES
from beamtrack.formats.binary.axes import arrange
from beamtrack.formats.binary.stores import Store
from beamtrack.formats.codebooks.declared import declared_codebook, stored_codebook
from beamtrack.formats.mixing import frames_come_first, frames_come_last
from beamtrack.formats.options import Hints
from beamtrack.formats.recording import Recording
from beamtrack.formats.sweeps.npz import is_bare, stated_drive, stated_snr_db
from beamtrack.formats.timeline import SweepRows, to_recording
from beamtrack.formats.units import named_unit, to_db
from beamtrack.radio.limits import POWER_LIMIT_DB
from beamtrack.support.errors import InputError

_AXES = ("episode", "frame", "cell", "beam", "ue_beam")
_USUAL_AXES = ("episode", "frame", "beam")
_SAMPLED_FRAMES = 200
_UE_GAIN_SPREAD_DB = 3


def read_sweeps_array(store: Store | None, name: str, power: np.ndarray, hints: Hints) -> Recording:
    """The array `power`, called `name`, with what the `store` holds beside it."""
    notes: list[str] = []
    name_with_unit = name
    if np.iscomplexobj(power):
        power = _real_part(name, power)
        if not hints["unit"] and not named_unit(name) and not (power < 0).any():
            notes.append(
                "the values are real but stored as complex, as h·conj(h) is, so they are read as linear"
            )
            name_with_unit = f"{name} (linear)"
    if not power.size or not 2 <= power.ndim <= len(_AXES) or power.dtype.kind not in "fiu":
        raise InputError(
            f"{name} must hold real powers as [episode, frame, beam] or [frame, beam], "
            f"not {power.dtype} {power.shape}"
        )
    store = store or Store({}, "")
    time_s = store.real("time_s", "time")
    axes = hints["axes"] or _tell_axes(store, name, power, time_s, hints, notes)
    power = arrange(power, axes, _AXES)
    episodes, frames, cells, station_beams, ue_beams = power.shape
    codebook = stored_codebook(store, station_beams)
    codebook = codebook.with_ue_beams(ue_beams) if ue_beams > 1 else codebook
    codebook = declared_codebook(codebook.with_cells(cells) if cells > 1 else codebook, hints, notes)

    def place(row: int) -> str:
        return f"episode {row // frames}, frame {row % frames}"

    def per_row(label: str, values: np.ndarray, inner: tuple[int, ...] = ()) -> np.ndarray:
        shape = (episodes, frames, *inner)
        if values.shape != shape and values.squeeze().shape != shape[1:]:
            raise InputError(f"{label} has shape {values.shape}, but there are {episodes} × {frames} frames")
        return np.broadcast_to(values.reshape(-1, *shape[1:]), shape).reshape(-1, *inner)

    power_db = to_db(
        power.reshape(episodes * frames, -1).astype(np.result_type(power, np.float32), copy=False),
        name_with_unit,
        hints,
        notes,
        place,
    )
    drive = stated_drive(store, episodes)
    rows = SweepRows(
        power_db,
        np.repeat(np.arange(episodes), frames),
        None if time_s is None else per_row("time", time_s),
        truth={
            own: per_row(own, values, inner)
            for own, inner in TRUTH_AXES.items()
            if (values := store.real(own)) is not None
        },
        period_s=store.scalar("frame_period_s"),
        place=place,
        drive=None if drive is None else np.repeat(drive, frames),
    )
    return to_recording(rows, "sweeps array", codebook, hints, notes, stated_snr_db(store))


def _real_part(name: str, power: np.ndarray) -> np.ndarray:
    if (np.abs(power.imag) > 1e-6 * np.abs(power.real)).any():
        raise InputError(
            f"{name} is complex, but sweeps are real powers; if these are the beams' amplitudes, "
            "save abs(x)**2 and give --unit linear"
        )
    return power.real


def _tell_axes(
    store: Store, name: str, power: np.ndarray, time_s: np.ndarray | None, hints: Hints, notes: list[str]
) -> str:
    """The order of the axes, from the name, the lengths of other variables, or the look of the values."""
    if power.ndim > len(_USUAL_AXES):
        example = ",".join(_AXES if power.ndim == len(_AXES) else (*_USUAL_AXES, "ue_beam"))
        raise InputError(f"name the axes of {name} {power.shape} in order, such as --axes {example}")
    usual = _USUAL_AXES[-power.ndim :]
    standard = ",".join(usual)
    frames = None if time_s is None else max(time_s.shape, default=0)
    frames_first = power.ndim == 3 and frames == power.shape[0] != power.shape[1]
    may_be_last = power.ndim == 3 and is_bare(store) and frames in (None, power.shape[2])
    if may_be_last and frames_come_last(power):
        raise InputError(
            f"time seems to run along the last axis of {name} {power.shape}, and the first two look like "
            f"pairs; name the axes in order, such as --axes {_pair_axes(*power.shape[:2])},frame, "
            f"or --axes {standard} if that is right"
        )
    if name == "power_db" and power.ndim == 3 and not frames_first:
        frames_first = is_bare(store) and frames_come_first(power[:_SAMPLED_FRAMES], power.shape)
        if not frames_first:
            return standard
    may_be_pairs = power.ndim == 3 and _looks_like_pairs(power)
    if may_be_pairs and frames_first:
        pairs = f"frame,{_pair_axes(*power.shape[1:])}"
        notes.append(f"the axes are read as {pairs}, as the powers look like those of pairs (see --axes)")
        return pairs
    beam_u = store.real("beam_u")
    sizes = {"frame": frames, "beam": hints["beams"] if beam_u is None else beam_u.size}
    told = {
        power.shape.index(size): axis for axis, size in sizes.items() if power.shape.count(size or 0) == 1
    }
    if len(told) >= power.ndim - 1:
        (last,) = [axis for axis in usual if axis not in told.values()] or [""]
        return ",".join(told.get(position, last) for position in range(power.ndim))
    if not frames_first and not may_be_pairs and _looks_standard(power.reshape(-1, *power.shape[-2:])):
        notes.append(f"the axes are read as {standard}, which is how the powers look (see --axes)")
        return standard
    examples = ["frame,beam,ue_beam", "frame,cell,beam"] if power.ndim == 3 else ["beam,frame"]
    examples.insert(0, "frame,beam,episode" if frames_first else standard)
    raise InputError(
        f"the axes of {name} {power.shape} cannot be told; name them in order, "
        f"such as --axes {' or '.join(examples)}"
    )


def _pair_axes(first: int, second: int) -> str:
    """The likely names of two axes of these lengths: the station has more beams than the user."""
    return "beam,ue_beam" if first >= second else "ue_beam,beam"


def _looks_like_pairs(power: np.ndarray) -> bool:
    """Whether it is power[frame, :, :] of pairs: the user's beams share a best beam, at unequal powers."""
    power = power[:_SAMPLED_FRAMES].astype(float)
    power = power if power.shape[1] >= power.shape[2] else power.swapaxes(1, 2)
    if len(power) < 4 or power.shape[2] < 2 or not np.isfinite(power).any():
        return False
    with np.errstate(divide="ignore", invalid="ignore"):
        power_db = power if (power < 0).any() or np.nanmax(power) > 1 else 10 * np.log10(power)
    power_db = np.where(np.isfinite(power_db), power_db, -POWER_LIMIT_DB)
    strongest = power_db.max(axis=1).argsort(axis=1)[:, ::-1]
    first, second = np.take_along_axis(power_db.argmax(axis=1), strongest[:, :2], axis=1).T
    shares_best, follows = np.mean(np.abs(first - second) <= 1) > 0.7, np.median(np.abs(np.diff(first))) <= 1
    differ = np.median(np.ptp(power_db.max(axis=1), axis=1)) > _UE_GAIN_SPREAD_DB
    return bool(shares_best and follows and differ)


def _looks_standard(power: np.ndarray) -> bool:
    """Whether it is clearly power[episode, frame, beam]: all frames have a peak, but not all beams."""
    power = np.ma.masked_invalid(power[:64].astype(float))
    if min(power.shape[1:]) < 4:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        across_frames, across_beams = (power.max(axis=axis).std(axis=1).mean() for axis in (2, 1))
        peak = power.argmax(axis=2)
        # The best beam moves less from frame to frame than from one episode to another.
        follows = (
            len(peak) == 1 or np.abs(np.diff(peak, axis=1)).mean() < np.abs(np.diff(peak, axis=0)).mean() / 2
        )
        return bool(follows and across_frames < across_beams / 2)
