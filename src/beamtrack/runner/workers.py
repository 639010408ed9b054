"""Work on local cores. This process is one of the workers, so it plays while the others start."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, TypeVar

import cloudpickle

from beamtrack.runner.batch import Job, Outcome, play_job
from beamtrack.support.errors import InputError
from beamtrack.support.processes import MAX_WORKERS, ONE_THREAD, WORKER_DIED, interrupts_held, usable_cores

if TYPE_CHECKING:
    import loky

# A process takes a second or two to start. Unasked, none is started unless the work will outlast that:
# either it is this large, or the pace of its first second says so.
_WORTH_FRAMES = 3_000_000
_WORTH_S, _TRIAL_S = 3.0, 1.0
_QUEUED = 3

Progress = Callable[[int, int], None]
"""Told how many frames are played and how many there are in all: before the work, and after every job."""

Finished = Iterator[tuple[int, Outcome]]
"""Each job's position and outcome, as they finish."""

T = TypeVar("T")


class WorkerPool(AbstractContextManager["WorkerPool"]):
    """This process, and subprocesses that start when they are worth it and are killed when the block ends."""

    def __init__(self, workers: int | None) -> None:
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"workers must be from 1 to {MAX_WORKERS}, not {workers}")
        self._asked = workers
        self._pool: loky.ProcessPoolExecutor | None = None
        self._subprocesses = 0

    @cached_property
    def size(self) -> int:
        """The most processes to use: by default one for each core that this one may run on."""
        return self._asked or usable_cores()

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    def play(self, jobs: Sequence[Job]) -> Finished:
        """Play jobs, alone for as long as that is quicker."""
        alone = len(jobs) < 2 or self.size == 1
        if not alone and (fault := _unsendable(jobs[0])):
            if self._asked:
                raise InputError(f"{fault}; use one worker")
            alone = True
        done, total = 0, sum(job.frames for job in jobs)
        worth_it = bool(self._asked) or total > _WORTH_FRAMES
        started_s = time.monotonic()
        for first, job in enumerate(jobs):
            if worth_it and not alone and (left := len(jobs) - first) > 1:
                self._start(min(self.size, left) - 1)
                tasks = (partial(play_job, replace(job, batch=job.batch.portable())) for job in jobs[first:])
                yield from self._share(enumerate(tasks, first), left)
                return
            yield first, play_job(job)
            done, elapsed_s = done + job.frames, time.monotonic() - started_s
            worth_it |= elapsed_s > _TRIAL_S and elapsed_s * (total - done) / done > _WORTH_S

    def call(self, tasks: Iterable[Callable[[], T]], count: int) -> list[T]:
        """The results of `count` tasks in order, with any subprocesses that `play` has started."""
        results = dict(self._share(enumerate(tasks), count))
        return [results[index] for index in range(count)]

    def each(self, tasks: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
        """Each long task's position and result, as they finish on all the processes."""
        if (subprocesses := min(self.size, len(tasks)) - 1) > 0:
            self._start(subprocesses)
        return self._share(enumerate(tasks), len(tasks))

    def _start(self, subprocesses: int) -> None:
        import loky

        self._subprocesses = subprocesses
        reader, self._writer = multiprocessing.Pipe(duplex=False)
        self._pool = loky.ProcessPoolExecutor(
            subprocesses, initializer=_end_with_parent, initargs=(reader,), env=ONE_THREAD
        )

    def _share(self, tasks: Iterator[tuple[int, Callable[[], T]]], left: int) -> Iterator[tuple[int, T]]:
        running: dict[Future[T], int] = {}
        try:
            for own_index, own_task in tasks:
                # Queued tasks keep the others busy while this process works, but none gets over its share.
                depth = min(_QUEUED, max(1, left // (self._subprocesses + 1)))
                for index, task in islice(tasks, max(0, depth * self._subprocesses - len(running))):
                    assert self._pool
                    with interrupts_held():
                        running[self._pool.submit(task)] = index
                yield own_index, own_task()
                finished = [future for future in running if future.done()]
                yield from ((running.pop(future), future.result()) for future in finished)
                left -= 1 + len(finished)
            yield from ((running.pop(future), future.result()) for future in as_completed(list(running)))
        except BrokenExecutor as error:
            raise ChildProcessError(WORKER_DIED) from error


def _unsendable(job: Job) -> str | None:
    for tracker_spec in (play.tracker_spec for play in job.plays):
        try:
            cloudpickle.dumps(tracker_spec)
        except Exception as error:  # An object's own pickling code may raise anything.
            return f"tracker {tracker_spec.label} cannot be sent to another process: {error}"
    return None


def _end_with_parent(pipe: Connection) -> None:
    """End this process when the parent's end of `pipe` closes, even if it was killed outright."""

    def watch() -> None:
        with suppress(EOFError, BrokenPipeError):
            pipe.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
