"""The paper's seven models: each is trained several times, and then driven through the tested section."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.loop import play
from beamtrack.metrics import score_frames
from beamtrack.paper_experiments.drives import SPEEDS, faster, tested_section, training_stretches
from beamtrack.paper_experiments.options import PaperOptions
from beamtrack.radio.conditions import Conditions
from beamtrack.runner.workers import WorkerPool
from beamtrack.trackers.registry import make_tracker
from beamtrack.training.batches import private_seed
from beamtrack.training.train import train

WINDOWS, PROBES, SNRS_DB = (17, 29), (5, 9), (0, 5, 10, 20, 30, 40)
USUAL_SNR_DB, LOW_SNR_DB = 20, 5
# Acquisitions come on top of the budget. No savings limit them, so they are asked for less readily.
_PAPERS_RULE = (
    "sweeps_on_top=true,drop_db=15,drop_contrast=0.7,patience=2,weak_db=15,retry_sweeps=0.4,refresh_sweeps=15"
)
_FIT_SHARE = 0.4  # Of a network's training time.


class Model(NamedTuple):
    """What is trained, and under which conditions. A network has a `window`, a filter `held` settings."""

    label: str
    window: int = 0
    held: str = ""
    probes: int = PROBES[0]
    snr_db: int = USUAL_SNR_DB


LSTM = Model("lstm", WINDOWS[-1])
LOW_SNR_LSTM = LSTM._replace(label=f"lstm trained at {LOW_SNR_DB} dB", snr_db=LOW_SNR_DB)
TABLE_LSTMS = tuple(LSTM._replace(probes=probes, window=window) for probes in PROBES for window in WINDOWS)
FILTERS = (
    Model("pf without rate", held="particles=100,rate_u_s=0,acceleration_u_s2=0,acceleration_per_rate=0"),
    Model("pf", held="particles=100"),
)
COMPARED = (LSTM, *FILTERS)


class Trial(NamedTuple):
    """A model in a test."""

    model: Model
    snr_db: int = USUAL_SNR_DB
    speed: int = 1


class Section(NamedTuple):
    """The tested section's scores, each [training, realisation, frame]."""

    angle_error_deg: np.ndarray
    loss_db: np.ndarray
    net_rate: np.ndarray
    best_rate: np.ndarray
    probes: np.ndarray

    def means(self) -> dict[str, np.ndarray]:
        """Each metric's mean[training, realisation] over the section."""
        per_frame = {
            "mse_deg2": self.angle_error_deg**2,
            "loss_db": self.loss_db,
            "rate_bps_hz": self.net_rate,
            "probes_per_frame": self.probes,
        }
        return {name: np.nanmean(values, axis=-1) for name, values in per_frame.items()}


def train_and_test_all(
    episodes: Episodes, options: PaperOptions, progress: Callable[[float], None]
) -> dict[Trial, Section]:
    """Every trial's scores. All trainings meet the same realisations and noise in the test."""
    models = (*TABLE_LSTMS, LOW_SNR_LSTM, *FILTERS)
    shares = np.array([1 if model.window else _FIT_SHARE for model in models])
    tasks = [
        partial(_train_and_test, model, episodes, minutes, options.seed, training)
        for model, minutes in zip(models, options.minutes * shares / shares.sum(), strict=True)
        for training in range(options.trainings)
    ]
    finished: dict[int, dict[Trial, Section]] = {}
    with WorkerPool(options.workers) as pool:
        for place, sections in pool.each(tasks):
            finished[place] = sections
            progress(len(finished) / len(tasks))
    trainings: dict[Trial, list[Section]] = {}
    for _, sections in sorted(finished.items()):
        for trial, section in sections.items():
            trainings.setdefault(trial, []).append(section)
    return {trial: Section(*np.stack(sections, axis=1)) for trial, sections in trainings.items()}


def _train_and_test(
    model: Model, episodes: Episodes, minutes: float, seed: int, training: int
) -> dict[Trial, Section]:
    name, typed = ("lstm", f"window={model.window}") if model.window else ("pf", model.held)
    with TemporaryDirectory() as folder:
        result = train(
            training_stretches(episodes),
            f"{name}:{typed},{_PAPERS_RULE}",
            out=Path(folder) / ("model.onnx" if model.window else "model.toml"),
            minutes=minutes,
            workers=1,  # The trainings already share the cores.
            probes=model.probes,
            snr_db=model.snr_db,
            seed=private_seed(seed, f"paper {training}"),
        )
        tracker = make_tracker(f"{name}:{_PAPERS_RULE},model={result.path}")
    trials = {Trial(model)}
    trials |= {Trial(model, snr_db) for snr_db in SNRS_DB if model in (*COMPARED, LOW_SNR_LSTM)}
    trials |= {Trial(model, speed=speed) for speed in SPEEDS if model in COMPARED}
    sections = {}
    for trial in trials:
        conditions = Conditions(probes=model.probes, snr_db=trial.snr_db, seed=seed)
        trace = play(tracker, drive := faster(episodes, trial.speed), conditions)
        scores = score_frames(drive, trace.served, trace.probes, trace.acquired, trace.noise_db, conditions)
        tested = tested_section(episodes, trial.speed)
        sections[trial] = Section(*(getattr(scores, field)[:, tested] for field in Section._fields))
    return sections
