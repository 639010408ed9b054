"""What every reader does before and round a read: size limits, and errors that name the file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from beamtrack.support.errors import InputError

MAX_LOADED_BYTES = 2**30
MAX_STREAMED_BYTES = 8 * 2**30
FILE_CHANGED = "the file changed while it was in use; run again"


def check_size(what: str, size_bytes: float, limit_bytes: int = MAX_LOADED_BYTES) -> None:
    """Refuse `what` if it is too large to read."""
    if size_bytes > limit_bytes:
        raise InputError(
            f"{what} would take {size_bytes / 2**20:,.0f} MiB, "
            f"over the size limit of {limit_bytes >> 20:,} MiB"
        )


def check_file(path: Path, limit_bytes: int = MAX_LOADED_BYTES) -> None:
    """Refuse anything but a regular file with something in it, within the limit."""
    size_bytes = path.stat().st_size
    if not path.is_file():
        raise InputError("not a regular file")
    if not size_bytes:
        raise InputError("the file is empty")
    check_size("the file", size_bytes, limit_bytes)


def within(folder: Path, relative: str) -> Path:
    """The path that a file in `folder` refers to, which must not lead out of it."""
    path = folder / relative.replace("\\", "/")
    if "\0" in relative or not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{relative!r} lies outside the folder, so it is not read")
    return path


@contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Open every message from the block with `place`, so that readers need only give the cause."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{place}: "):
            raise
        raise InputError(f"{place}: {error}") from None
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Wrap a call into a binary parser, which can raise nearly any exception on a damaged file."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"damaged, cut off or not {kind} ({str(error)[:200] or type(error).__name__})"
        ) from None


def first_few(names: Sequence[object], most: int = 8) -> str:
    """The start of a list, for a message."""
    return ", ".join(map(str, names[:most])) + ", ..." * (len(names) > most)


def natural_key(name: object) -> list[str | int]:
    """A sort key that puts run_9 before run_10."""
    return [
        int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,30})", str(name).lower()))
    ]
