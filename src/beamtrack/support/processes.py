"""What all worker processes share, whether they play runs or train."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager

MAX_WORKERS = 256
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""A worker's environment."""
WORKER_DIED = "a worker process died, most likely out of memory; try fewer workers"


def usable_cores() -> int:
    """The cores that this process may run on; 1 in a daemon, which may start no process."""
    import loky  # Short work never needs it.

    return 1 if multiprocessing.current_process().daemon else loky.cpu_count()


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Processes started in this block inherit a blocked Ctrl-C, so only this one answers it."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Started inside the block, it would let Ctrl-C through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
