"""The training run that all networks share: rounds of steps, with models to validate and a state to keep."""

import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import torch

from beamtrack.support.errors import InputError, unknown_name
from beamtrack.support.processes import usable_cores
from beamtrack.trackers.learned import LearnedTracker
from beamtrack.trackers.models import open_network
from beamtrack.training.batches import Dataset
from beamtrack.training.belief_learner import BeliefLearner
from beamtrack.training.belief_network import BeliefNetwork
from beamtrack.training.gradients import OwnGradients, WorkerGradients
from beamtrack.training.learner import Learner, one_quick_thread
from beamtrack.training.lstm_learner import LstmLearner
from beamtrack.training.lstm_network import LstmNetwork
from beamtrack.training.optimiser import training_device
from beamtrack.training.options import TrainingOptions
from beamtrack.training.output import Output
from beamtrack.training.run_state import RunState
from beamtrack.training.schedule import ClockSchedule, StepSchedule
from beamtrack.training.scoring import Score
from beamtrack.training.site_learner import SiteLearner
from beamtrack.training.trainee import Trainee

_SHIPPED_KINDS: dict[str, tuple[Any, Any]] = {
    "belief": (BeliefLearner, BeliefNetwork),
    "lstm": (LstmLearner, LstmNetwork),
}
_LARGEST_SIZE, _FROM_SOURCES = 512, ("adapted_beams", "site_nodes")
# Workers take a few seconds to start, so unasked they serve only a training of this length.
_WORTH_STEPS, _WORTH_S = 500, 15.0
_MOST_UNASKED_WORKERS = 16  # Each holds PyTorch and the sources, and more only lower the gradient's noise.


class NetworkTraining(AbstractContextManager["NetworkTraining"]):
    """One run. Entering it makes the network and starts the workers; leaving it ends them."""

    def __init__(
        self, trainee: Trainee, dataset: Dataset, options: TrainingOptions, state: RunState, output: Output
    ) -> None:
        self._trainee, self._state, self._output, self._asked = trainee, state, output, options.workers
        if state.arrays and not trainee.has_shipped_weights:
            trainee = replace(trainee, start=None)  # The state has every weight; a model file, those it uses.
        self._make = partial(_new_learner, trainee, dataset, state.recipe["seed"] % 2**32)
        self._counts_steps = bool(options.steps)
        self._schedule = (
            StepSchedule(options.steps) if options.steps else ClockSchedule(options.seconds, state.share)
        )
        self._is_long = options.steps >= _WORTH_STEPS if options.steps else options.seconds >= _WORTH_S

    def __enter__(self) -> "NetworkTraining":
        with ExitStack() as stack:
            stack.enter_context(one_quick_thread())
            stack.enter_context(torch.random.fork_rng())
            self._folder = Path(stack.enter_context(TemporaryDirectory()))
            self._gradients = stack.enter_context(self._start_workers())
            self._learner = self._make()
            if self._state.arrays:
                self._learner.optimiser.restore(self._state.arrays)
            else:
                self._state.arrays = self._learner.optimiser.arrays()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start_workers(self) -> AbstractContextManager[OwnGradients | WorkerGradients]:
        recipe, name = self._state.recipe, self._trainee.name
        # Another number of workers would give other weights.
        workers = self._asked or (recipe.get("workers") if self._counts_steps else None)
        try:
            count = workers or (min(usable_cores(), _MOST_UNASKED_WORKERS) if self._is_long else 1)
            pickled_maker = self._pickled_maker() if count > 1 else b""
        except InputError:
            if workers:
                raise
            count = 1
        if self._counts_steps:
            self._state.request["workers"] = count
        recipe["workers"] = count
        if count == 1:
            return nullcontext(OwnGradients(recipe["seed"]))
        return WorkerGradients(count, pickled_maker, name, recipe["seed"], self._folder)

    def _pickled_maker(self) -> bytes:
        if training_device().type != "cpu":
            raise InputError("train: a GPU is fed by one process; leave out workers")
        # No other process can import the module that `make_tracker` made of a file.
        if (module := type(self._trainee.tracker).__module__).startswith("beamtrack_own_"):
            cloudpickle.register_pickle_by_value(sys.modules[module])
        try:
            return cloudpickle.dumps(self._make)
        except Exception as error:  # An object's own pickling code may raise anything.
            raise InputError(
                f"tracker {self._trainee.name} or its sources cannot be sent to another process: {error}; "
                "use one worker"
            ) from error

    def run(self, validate: Callable[[Path], Score], tick: Callable[[Score | None, float], None]) -> None:
        """Train to the end. The best model goes to the checkpoint, and its score to the state.

        `tick` gets the share that is done after each step, and each new score.
        """
        state, schedule, optimiser = self._state, self._schedule, self._learner.optimiser
        steps, share = state.steps, state.share
        round_steps = self._learner.round_losses * self._gradients.steps_per_turn
        while True:
            number = state.rounds
            length = int(min(round_steps, schedule.last_step - steps))
            round_end = steps + length
            for _ in self._gradients.of_round(self._learner, number, length):
                optimiser.step(share)
                steps += 1
                share = max(share, schedule.share(steps))
                tick(None, share)
                latest = None
                if schedule.is_due(steps, share) or (steps == round_end and state.best is None):
                    with schedule.validating(share):
                        latest = self._validate(validate, steps)
                # A run against the clock cannot repeat anyway, so it may go on from within a round.
                if share < 1 and (steps == round_end or (latest and not self._counts_steps)):
                    state.rounds, state.steps, state.share = number + 1, steps, share
                    state.arrays = optimiser.arrays()
                    self._output.save_state(state)
                if latest:
                    tick(latest, share)
                if share >= 1:
                    return

    def _validate(self, validate: Callable[[Path], Score], steps: int) -> Score:
        state, model = self._state, self._folder / f"{steps}.onnx"
        if not self._learner.optimiser.steps:
            raise InputError(f"tracker {self._trainee.name}: training gives a loss that is not a number")
        self._learner.export(model, {"steps": steps} | state.recipe | {"kept_step": steps})
        latest = validate(model)
        if state.best is None:
            self._output.begin(state)
        self.keep_if_best(model, latest)
        return latest

    def keep_if_best(self, model: Path, latest: Score) -> None:
        """Make this model the checkpoint if its score beats the start's and all the earlier ones."""
        state = self._state
        if state.best is None or latest.cost_db < state.best.cost_db:
            state.best = latest
            if state.before is None or latest.cost_db < state.before.cost_db:
                self._output.save(model)


def _new_learner(trainee: Trainee, dataset: Dataset, seed: int) -> Learner:
    torch.manual_seed(seed)
    if isinstance(trainee.tracker, LearnedTracker):
        return SiteLearner(trainee.tracker, trainee.name, dataset, trainee.start)
    learner_class, network_class = _SHIPPED_KINDS[trainee.name]
    return learner_class(trainee.tracker, dataset, trainee.start, _sizes(trainee, network_class), seed)


def _sizes(trainee: Trainee, network_class: type) -> dict[str, int]:
    """Check the sizes typed after a network's name, as in `lstm:window=17`."""
    where = f"tracker {trainee.name}"
    known = [size for size in inspect.signature(network_class).parameters if size not in _FROM_SOURCES]
    for key, value in trainee.typed.items():
        if key not in known:
            raise InputError(f"{where}: {unknown_name('network size', key, known)}")
        if not (value.isdecimal() and 1 <= int(value) <= _LARGEST_SIZE):
            raise InputError(f"{where}: {key} must be a whole number from 1 to {_LARGEST_SIZE}, not {value}")
        if trainee.start and open_network(trainee.start).settings.get(key) != int(value):
            raise InputError(f"{where}: a model keeps its sizes, so they cannot be changed with --from")
    return {key: int(value) for key, value in trainee.typed.items()}
