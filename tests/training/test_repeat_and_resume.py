"""Training by steps gives the same bytes however it is interrupted, in one process or several."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from threading import Lock, Thread
from unittest.mock import Mock

import numpy as np
import onnx
import psutil
import pytest
import torch

import beamtrack
from beamtrack import Codebook, Episodes, InputError, LearnedTracker
from beamtrack.trackers.models import SHIPPED, open_network
from beamtrack.training import gradients, schedule
from beamtrack.training.closed_loop import ClosedLoopLearner
from beamtrack.training.lstm_learner import LstmLearner
from beamtrack.training.optimiser import Optimiser
from beamtrack.training.scoring import Score

DRIVES = Episodes(10 * np.random.default_rng(0).normal(size=(5, 20, 16)), 0.1, Codebook.ula(8))


class NoisyNetwork(torch.nn.Module):
    """Has all that could be lost on the way: dropout, running statistics and a weight with no gradient."""

    memory_size = 1

    def __init__(self, features):
        super().__init__()
        self.normalise, self.widen = torch.nn.BatchNorm1d(16), torch.nn.Linear(features, 16)
        self.drop, self.read = torch.nn.Dropout(0.2), torch.nn.Linear(16, 1)
        self.unused = torch.nn.Parameter(torch.ones(16, 2))

    def forward(self, features, memory):
        return memory + 1, self.read(self.drop(self.normalise(self.widen(features))))[..., 0]


@dataclass(frozen=True)
class Noisy(LearnedTracker):
    def build_network(self, codebook, features):
        return NoisyNetwork(features)


@pytest.fixture(autouse=True)
def short_rounds_and_rising_scores(monkeypatch):
    """The later a model, the better it scores, so that the file holds the weights of the last step."""

    def score(tracker, *_):
        step = tracker.network.recipe.get("kept_step", 0) if hasattr(tracker, "network") else 0
        return Score(cost := 1 / (1 + step), 4, cost)

    monkeypatch.setattr(import_module("beamtrack.training.train"), "score", score)
    for learner in (ClosedLoopLearner, LstmLearner):
        monkeypatch.setattr(learner, "round_losses", 3)
    monkeypatch.setattr(schedule, "_FIRST_VALIDATION_STEP", 8)


def stopped(train, share, **settings):
    def stop(done, _):
        if done >= share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(progress=stop, **settings)


@pytest.mark.parametrize(
    ("tracker", "start", "workers"),
    [
        ("belief:hidden_size=16,focus_size=8", None, 1),
        ("lstm:window=5,hidden_size=4", None, 1),
        (Noisy(), None, 2),
    ],
)
def test_a_stopped_run_ends_as_an_unbroken_one(tracker, start, workers, tmp_path):
    train = partial(beamtrack.train, DRIVES, tracker, steps=10, probes=4, out=tmp_path / "m.onnx")
    whole = train(start=start, workers=workers, out=tmp_path / "whole.onnx")
    recipe = open_network(whole.path).recipe
    assert (recipe["steps"], recipe["kept_step"], recipe["workers"]) == (10, 10, workers)

    stopped(train, 0.9, start=start, workers=workers)  # In the middle of a round, after a validation in it.
    shares = []
    resumed = train(start=tmp_path / "m.checkpoint.onnx", progress=lambda share, _: shares.append(share))
    assert shares[0] == 0.6
    assert resumed.path.read_bytes() == whole.path.read_bytes()
    assert (resumed.before, resumed.after) == (whole.before, whole.after)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "whole.onnx"]
    if workers > 1:
        stored = {tensor.name: tensor for tensor in onnx.load(whole.path).graph.initializer}
        assert onnx.numpy_helper.to_array(stored["normalise.running_mean"]).all()


def test_a_run_goes_on_only_as_it_began(tmp_path):
    asked = {"sources": DRIVES, "tracker": "lstm", "steps": 10, "probes": 4, "out": tmp_path / "m.onnx"}
    stopped(partial(beamtrack.train, **asked), 0.5)
    asked["start"], files = tmp_path / "m.checkpoint.onnx", {p: p.read_bytes() for p in tmp_path.iterdir()}
    for changes, cause in (
        ({"steps": 11}, "steps=10, and this one has steps=11"),
        ({"steps": None}, "no steps"),
        ({"workers": 2}, "workers=1"),
        ({"seed": 1}, "seed=0"),
        ({"snr_db": 5}, "no snr_db"),
        ({"tracker": "lstm:drop_db=3"}, "drop_db"),
        ({"sources": DRIVES.with_powers(DRIVES.power_db + 1)}, "source digest"),
    ):
        with pytest.raises(InputError, match=cause):
            beamtrack.train(**asked | changes)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}

    (state := tmp_path / "m.checkpoint.onnx.state").write_bytes(files[state][:-100])
    with pytest.raises(InputError, match="delete it"):
        beamtrack.train(**asked)
    state.unlink()  # As beside a checkpoint from release 0.1.0.
    assert beamtrack.train(**asked | {"steps": 1}).path.read_bytes() == files[asked["start"]]


def test_a_resumed_run_that_never_helps_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("beamtrack.training.train"), "score", lambda *_: Score(1, 4, 1))
    (out := tmp_path / "m.onnx").write_bytes(mine := (SHIPPED / "belief.onnx").read_bytes())
    train = partial(beamtrack.train, DRIVES, "lstm", steps=5, out=out, overwrite=True)
    stopped(train, 0.8, start="shipped")
    assert not train(start=tmp_path / "m.checkpoint.onnx").written
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {out: mine}


def test_a_run_against_the_clock_goes_on_with_its_schedule(tmp_path, monkeypatch):
    class Clock:
        monotonic = staticmethod(map(float, range(1, 1000)).__next__)

    monkeypatch.setattr(schedule, "time", Clock)
    train = partial(beamtrack.train, DRIVES, Noisy(), minutes=0.3, workers=1, out=tmp_path / "m.onnx")
    stopped(train, 0.7)
    shares = []
    train(start=tmp_path / "m.checkpoint.onnx", progress=lambda share, _: shares.append(share))
    assert 0.4 < shares[0] < 0.7 and shares == sorted(shares) and shares[-1] == 1


def test_what_cannot_be_sent_trains_in_one_process(tmp_path, monkeypatch):
    monkeypatch.setattr("beamtrack.training.networks._WORTH_STEPS", 1)
    vars(tracker := Noisy())["lock"] = Lock()
    train = partial(beamtrack.train, DRIVES, tracker, steps=1, out=tmp_path / "m.onnx")
    with pytest.raises(InputError, match=r"cannot be sent to another process.*use one worker"):
        train(workers=2)
    assert open_network(train().path).recipe["workers"] == 1


SCRIPT = """
import os, dataclasses, numpy as np, torch, beamtrack
print("started", flush=True)

class Network(torch.nn.Linear):
    memory_size = 1

    def forward(self, features, memory):
        return memory, super().forward(features)[..., 0] * (1 / (os.getpid() == main))

@dataclasses.dataclass(frozen=True)
class Mine(beamtrack.LearnedTracker):
    def build_network(self, codebook, features):
        return Network(features, 1)

def wait(*_):
    print("training", flush=True)
    input()

main, drives = os.getpid(), beamtrack.Episodes(np.random.default_rng(0).normal(size=(3, 9, 8)), 0.1)
try:
    beamtrack.train(drives, Mine(), steps=5, workers=2, out="m.onnx")
except beamtrack.InputError as error:
    print(error)
beamtrack.train(drives, Mine(), steps=5, workers=2, out="m.onnx", progress=wait)
"""


def test_workers_of_a_plain_script_report_its_fault_and_end_when_it_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, text=True, **pipes
    ) as run:
        started, fault, training = (run.stdout.readline() for _ in range(3))
        workers = [child for child in psutil.Process(run.pid).children() if "--pipe" in child.cmdline()]
        run.kill()
        assert (run.stdout.read(), run.stderr.read()) == ("", "")  # They end once every worker has.
    assert (started, training, len(workers)) == ("started\n", "training\n", 2)
    assert fault.startswith("tracker Mine: ") and "script.py, line 9, in forward: ZeroDivisionError" in fault


@pytest.mark.parametrize("workers", [2, 3])
def test_workers_take_gradients_where_the_weights_will_be(workers, tmp_path, monkeypatch):
    class Weights:
        """The gradient of its loss is the weight at which it was taken."""

        def __init__(self):
            self.optimiser = Optimiser(torch.nn.Linear(1, 1, bias=False), 1.0)

        def endless_losses(self, first_batch):
            while True:
                yield self.optimiser.network.weight.square().sum() / 2

    def thread(target, args, **_):  # Quicker to start than a process.
        pipe, learner = Connection(os.dup(args[0].fileno())), Weights()

        def serve():
            with suppress(EOFError, ConnectionError), pipe:
                gradients._answer_tasks(pipe, learner, *pipe.recv()[1:], 0, 0)

        return Mock(start=Thread(target=serve).start)

    monkeypatch.setattr(gradients, "get_context", lambda _: Mock(Process=thread))
    weight, errors = (learner := Weights()).optimiser.network.weight, []
    with gradients.WorkerGradients(workers, b"", "", 0, tmp_path) as source:
        for _ in source.of_round(learner, 0, 8):
            errors.append((weight.grad - weight).item())
            weight.data += 1
    # A round's first gradients are begun before any step is known.
    ahead = {2: 4, 3: 3}[workers]
    assert errors == pytest.approx([*range(0, -ahead, -1), *[0] * (8 - ahead)], abs=1e-5)


def test_a_rule_follows_its_gradient_as_it_is():
    network = torch.nn.Linear(2, 2)
    network.rule = torch.nn.Parameter(torch.zeros(16, 3))
    optimiser, weight = Optimiser(network, 0.01), network.weight.detach().clone()
    optimiser.steps = 100  # Past the warm-up.
    network.rule.grad, network.weight.grad = torch.full((16, 3), 5.0), torch.full((2, 2), 0.25)
    optimiser.step(0.7)  # Half the rate.
    torch.testing.assert_close(network.weight.grad, torch.full((2, 2), 0.25))
    torch.testing.assert_close(network.weight.detach(), weight - 0.005)
    for gradient in (None, torch.zeros(16, 3), torch.full((16, 3), torch.nan)):
        network.rule.grad = gradient
        optimiser.step(0.7)
    for rule in (network.rule, optimiser.average.module.rule):
        torch.testing.assert_close(rule.detach(), torch.full((16, 3), -2.5))
