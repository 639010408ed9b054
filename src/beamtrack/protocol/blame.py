"""An exception in a user's tracker becomes one message with the line in their file."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from beamtrack.support.errors import InputError, TrackerError


@contextmanager
def blamed(tracker_name: str) -> Iterator[None]:
    """Raise `TrackerError` for an exception that passed through a user's tracker. Others are our own bugs."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if (place := place_in_tracker(error)) is None:
            raise
        raise TrackerError(f"tracker {tracker_name}: {place}: {type(error).__name__}: {error}") from error


def place_in_tracker(error: Exception) -> str | None:
    """Where `error` last passed through the file of a tracker that is not one of ours."""
    place, modules = None, set()
    for frame, line in traceback.walk_tb(error.__traceback__):
        name, owner = frame.f_globals.get("__name__", ""), type(frame.f_locals.get("self"))
        if hasattr(owner, "decide"):  # Either the class or the method may be ours and the other the user's.
            modules |= {own for own in (name, owner.__module__) if not own.startswith("beamtrack.")}
        if name in modules:
            place = f"{_file_of(frame)}, line {line}, in {frame.f_code.co_name}"
    return place


def _file_of(frame: FrameType) -> str:
    """On its way to a worker, code loses the name of its file, but its module keeps it."""
    if (file := frame.f_code.co_filename) != "<dynamic-code>":
        return file
    return frame.f_globals.get("__file__", "the code that defines it")
