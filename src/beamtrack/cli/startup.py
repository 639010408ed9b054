"""Starting and ending quickly. A small run spends most of its time on loading libraries."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_SEARCH = 100_000  # At Python's usual 700, a tenth of the time to compile goes to the search.


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Import inside this block, in a command that plays trackers.

    Libraries make many objects that stay to the end. Searching them for garbage, while they load and again
    when Python exits, would take a third of a small run's time.
    """
    # Trackers play on one thread; the others would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        yield
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()  # Numba loads its other half here, or at the first kernel's call.
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_PER_SEARCH)
        gc.enable()
        atexit.register(gc.freeze)
