"""The gradient of each training step, from this process or from workers.

Training goes in rounds. Each begins with new batches, so it depends only on its number and on the
optimiser's state, and a stopped run can play it again exactly. Workers take turns in a fixed order, so
which of them is faster changes nothing.
"""

import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import torch
from loky.backend import get_context
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from beamtrack.protocol.blame import blamed
from beamtrack.support.errors import InputError
from beamtrack.support.processes import MAX_WORKERS, ONE_THREAD, WORKER_DIED, interrupts_held
from beamtrack.training.batches import private_seed
from beamtrack.training.learner import Learner, one_quick_thread
from beamtrack.training.optimiser import Optimiser

_BATCH_NUMBERS = 10_000  # Set aside for one process in one round.
_QUEUED = 2  # For each worker, so that a slow batch in one does not stall the others at once.
# glibc would hand each step's tensors back to the system, and mapping them again takes a third of the time.
_ENVIRONMENT = ONE_THREAD | {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def _backpropagate(learner: Learner, seed: int, round_number: int, worker: int) -> Iterator[None]:
    """Leave the gradient of one more loss in the network, each time that this is advanced."""
    first_batch = (round_number * MAX_WORKERS + worker) * _BATCH_NUMBERS
    torch.manual_seed(private_seed(seed, f"dropout {first_batch}"))
    for loss in learner.endless_losses(first_batch):
        learner.optimiser.network.zero_grad()
        loss.backward()
        yield


class OwnGradients:
    """Computes each gradient in this process, from the latest weights."""

    steps_per_turn = 1.0  # In a turn, each process gives one gradient.

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def of_round(self, learner: Learner, number: int, steps: int) -> Iterator[None]:
        """Yield `steps` times, each with a new gradient in the learner's network."""
        gradients = _backpropagate(learner, self._seed, number, 0)
        for _ in range(steps):
            yield next(gradients)


class WorkerGradients(AbstractContextManager["WorkerGradients"]):
    """Processes that each play their own batches, and begin each gradient about three steps before its use.

    With more than two, a step takes the mean of several gradients, or they would begin earlier still.
    """

    def __init__(self, workers: int, pickled_maker: bytes, name: str, seed: int, folder: Path) -> None:
        """Start the workers. Each makes its own learner by calling what is in `pickled_maker`."""
        self._pickled_maker, self._path = pickled_maker, folder / "slots"
        self._losses_per_step = (workers + 1) // 2
        self.steps_per_turn = workers / self._losses_per_step
        self._slots: list[list[Tensor]] = []
        self._pipes, self._processes = [], []
        for worker in range(workers):
            ours, theirs = Pipe()
            # Unlike Python's own ways to start a process, loky's never runs the user's script again.
            process = get_context("loky").Process(
                target=_serve, args=(theirs, name, seed, worker), env=_ENVIRONMENT, daemon=True
            )
            with interrupts_held(), theirs:
                process.start()
            self._pipes.append(ours)
            self._processes.append(process)

    def __exit__(self, *_: object) -> None:
        self._slots.clear()
        for process, pipe in zip(self._processes, self._pipes, strict=True):
            process.terminate()
            process.join()
            pipe.close()

    def of_round(self, learner: Learner, number: int, steps: int) -> Iterator[None]:
        """Yield `steps` times, each with a new gradient in the learner's network."""
        network, workers, at_once = learner.optimiser.network, len(self._pipes), self._losses_per_step
        if not self._slots:
            self._introduce(network)
        asked, total, queued = 0, steps * at_once, len(self._slots)
        forecast = _Forecast(learner.optimiser)
        for first in range(0, total, at_once):
            while asked < min(first + queued, total):
                _copy(_tensors(network), into=self._slots[asked % queued])
                forecast.look_ahead(self._slots[asked % queued], steps=(asked - first) // at_once)
                with _workers_alive():
                    self._pipes[asked % workers].send((number, asked % queued))
                asked += 1
            forecast.note_weights()
            network.zero_grad()
            for task in range(first, first + at_once):
                self._add(network, self._slots[task % queued], _answer(self._pipes[task % workers]))
            yield

    def _introduce(self, network: nn.Module) -> None:
        count = _QUEUED * len(self._pipes)
        self._slots = _open_slots(self._path, network, count, create=True)
        with _workers_alive():
            for pipe in self._pipes:
                pipe.send((self._pickled_maker, self._path, count))
        for pipe in self._pipes:
            _answer(pipe)

    def _add(self, network: nn.Module, slot: list[Tensor], has_gradient: list[bool]) -> None:
        for parameter, gradient, has in zip(network.parameters(), slot, has_gradient, strict=False):
            if has:
                share = gradient / self._losses_per_step
                parameter.grad = share if parameter.grad is None else parameter.grad + share
        _copy(slot[len(has_gradient) :], into=list(network.buffers()))


class _Forecast:
    """Where the weights will be when a gradient is applied: with momentum, each step is much like the last.

    Gradients taken at the weights of three steps ago teach much less.
    """

    def __init__(self, optimiser: Optimiser) -> None:
        places = {id(tensor): place for place, tensor in enumerate(_tensors(optimiser.network))}
        self._places = [places[id(weight)] for weight in optimiser.weights]
        self._weights = [weight.detach() for weight in optimiser.weights]
        self._earlier = [weight.clone() for weight in self._weights]

    def note_weights(self) -> None:
        """Call this before each step."""
        _copy(self._weights, into=self._earlier)

    def look_ahead(self, slot: list[Tensor], steps: int) -> None:
        """Put into `slot` the weights that are expected after so many more steps."""
        for place, earlier, weight in zip(self._places, self._earlier, self._weights, strict=True):
            torch.lerp(earlier, weight, 1.0 + steps, out=slot[place])


def _tensors(network: nn.Module) -> list[Tensor]:
    return [*network.parameters(), *network.buffers()]


@torch.no_grad()
def _copy(tensors: list[Tensor], into: list[Tensor]) -> None:
    for source, target in zip(tensors, into, strict=True):
        target.copy_(source)


def _open_slots(path: Path, network: nn.Module, count: int, create: bool) -> list[list[Tensor]]:
    """Shared memory for `count` tasks. A slot takes the weights to a worker, and their gradients back.

    Buffers, such as the statistics of a batch normalisation, travel both ways.
    """
    arrays = [tensor.detach().numpy() for tensor in _tensors(network)]
    layout = np.dtype([("", array.dtype, array.shape) for array in arrays], align=True)
    if create:  # Written out, since a full disk under a sparse file would crash the process.
        np.zeros(count, layout).tofile(path)
    shared = np.memmap(path, layout, "r+")
    return [
        [torch.from_numpy(shared[name][slot, ...]) for name in layout.names or ()] for slot in range(count)
    ]


@contextmanager
def _workers_alive() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise ChildProcessError(WORKER_DIED) from None


def _answer(pipe: Connection) -> Any:
    with _workers_alive():
        answer = pipe.recv()
    if isinstance(answer, Exception):
        raise answer
    return answer


def _serve(pipe: Connection, name: str, seed: int, worker: int) -> None:
    """A worker's life. It ends when the pipe closes, so also if its parent is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        pickled_maker, path, count = pipe.recv()
        try:
            make: Callable[[], Learner] = cloudpickle.loads(pickled_maker)
            with one_quick_thread(), threadpool_limits(1), blamed(name):
                _answer_tasks(pipe, make(), path, count, seed, worker)
        except Exception as error:  # Not every exception can be sent as it is.
            pipe.send(error if isinstance(error, InputError) else RuntimeError(traceback.format_exc()))
        while True:  # Leaving now would look like a death, and hide the error.
            pipe.recv()


def _answer_tasks(pipe: Connection, learner: Learner, path: Path, count: int, seed: int, worker: int) -> None:
    network, playing = learner.optimiser.network, None
    slots = _open_slots(path, network, count, create=False)
    pipe.send("ready")
    while True:
        round_number, slot = pipe.recv()
        if round_number != playing:
            playing, gradients = round_number, _backpropagate(learner, seed, round_number, worker)
        _copy(slots[slot], into=_tensors(network))
        next(gradients)
        found = [parameter.grad for parameter in network.parameters()]
        for values, shared in zip((*found, *network.buffers()), slots[slot], strict=True):
            if values is not None:
                shared.copy_(values)
        pipe.send([gradient is not None for gradient in found])
