"""`train`: a network's weights, a site's map or any tracker's settings, from sources or the simulator."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from beamtrack.episodes import Source
from beamtrack.protocol.blame import blamed
from beamtrack.protocol.interface import Tracker
from beamtrack.protocol.layouts import declared_layouts, needed_layouts
from beamtrack.radio.conditions import Conditions
from beamtrack.sources import SourceOptions, Spec
from beamtrack.support.errors import InputError, import_extra
from beamtrack.support.settings import build, split_settings
from beamtrack.support.version import __version__
from beamtrack.trackers.models import network_path, open_network, plain_settings
from beamtrack.trackers.position import Position
from beamtrack.trackers.registry import DEFAULT_TRACKER, make_tracker
from beamtrack.training.batches import Dataset
from beamtrack.training.curriculum import Curriculum
from beamtrack.training.fitting import FreeSettings, fit_settings, write_fitted
from beamtrack.training.options import UNUSED_CONDITIONS, TrainingOptions
from beamtrack.training.output import Output
from beamtrack.training.own_sources import OwnSources, open_complete
from beamtrack.training.run_state import RunState
from beamtrack.training.scoring import Score, score
from beamtrack.training.site_mapping import SiteSurvey
from beamtrack.training.trainee import Trainee

Progress = Callable[[float, Score | None], None]
"""Takes the share that is done, and the score whenever the held-out episodes have just been played."""

_UNTRAINED_RIVAL = "scan"  # It handles every layout and every way of probing.


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """What training did. The scores are on the held-out episodes.

    Attributes:
        path: Holds the trained model if `improved`. If not, a file that was there is left as it was, and a
            new one holds the model that training started from.
        before: The score at the start; None for a new network.
        after: That of the best trained model.
        baseline: Where a network was trained, that of the shipped one, or of `scan` if none is shipped.
        notes: What the sources assumed, and a warning if the model is worse than that baseline.
        written: Whether `path` was written.
    """

    path: Path
    before: Score | None
    after: Score
    notes: tuple[str, ...]
    baseline: Score | None = None
    written: bool = True

    @property
    def improved(self) -> bool:
        """Whether training beat the model that it started from, if there was one."""
        return self.before is None or self.after.cost_db < self.before.cost_db


def train(
    sources: Spec | Sequence[Spec] = (),
    tracker: str | Tracker = DEFAULT_TRACKER,
    *,
    out: str | Path,
    progress: Progress | None = None,
    **settings: Any,
) -> TrainResult:
    """Train a tracker. The better model goes to `out`: .onnx for weights, .toml for settings, .npz for a map.

    Args:
        sources: Files, folders, scenarios or `Episodes`. With none, the simulated curriculum.
        tracker: A spec or a tracker object. After the name of `belief` or `lstm` come a new network's sizes.
            A fit leaves the settings in a spec as they are, and takes those of an object as its start.
        settings: `start`, `minutes`, `steps`, `workers`, `episodes` and `overwrite` (see `TrainingOptions`),
            and the fields of `Conditions` and of `SourceOptions`.

    Raises:
        InputError: Before any work, if `out` or its checkpoint exists and `overwrite` is not given.
    """
    settings = {name: value for name, value in settings.items() if value is not None}
    own, conditions, reading = split_settings(settings, "train", TrainingOptions, Conditions, SourceOptions)
    options, seed = build(TrainingOptions, own, "train"), build(Conditions, conditions, "train").seed
    for name in sorted(conditions.keys() & UNUSED_CONDITIONS):
        raise InputError(f"train: {name} does not apply, as training lowers the loss within the probe budget")
    trainee = Trainee.of(tracker, Path(out), options.start)
    if not trainee.has_weights and (options.steps or (options.workers or 1) > 1):
        raise InputError("train: steps and workers apply to networks only; fits and maps take minutes")
    output = Output(Path(out), trainee.start, options.overwrite)
    dataset, opened, notes = _dataset(sources, trainee, options.episodes, conditions, reading)
    recipe = {"beamtrack": __version__, "sources": dataset.name, **options.length, "seed": seed}
    recipe |= {name: _as_text(value) for name, value in (conditions | reading).items() if name != "seed"}
    seconds, began = options.seconds, time.monotonic()

    def tick(latest: Score | None = None, share: float | None = None) -> None:
        if progress:
            progress(min((time.monotonic() - began) / seconds, 1) if share is None else share, latest)

    with threadpool_limits(1), blamed(trainee.name):
        if isinstance(dataset, SiteSurvey):
            result = _map_site(trainee, dataset, seconds, recipe, output, tick)
        elif trainee.has_weights:
            state = _first_state(trainee, opened, options, recipe, output)
            result = _train_weights(trainee, dataset, options, state, output, tick)
        else:
            result = _fit(trainee, dataset, seconds, recipe, output, tick)
    return dataclasses.replace(result, notes=notes + result.notes)


def _as_text(value: object) -> str:
    """People share model files, so these do not hold the folders of the machine that made them."""
    if isinstance(value, dict):
        return ", ".join(f"{key}={_as_text(own)}" for key, own in value.items())
    return Path(value).name if isinstance(value, Path | str) else str(value)


def _dataset(
    sources: Any, trainee: Trainee, episodes: int | None, conditions: dict[str, Any], reading: dict[str, Any]
) -> tuple[Dataset | SiteSurvey, list[Source], tuple[str, ...]]:
    maps_site = isinstance(trainee.tracker, Position)
    if maps_site or not isinstance(sources, list | tuple) or sources:
        opened, notes = open_complete(sources, reading, episodes)
        return (SiteSurvey if maps_site else OwnSources)(opened, episodes, conditions), opened, notes
    for name in (*conditions, *reading, *["episodes"] * bool(episodes)):
        if name != "seed":
            raise InputError(f"train: {name} needs a SOURCE; the simulated curriculum draws its own settings")
    curriculum = Curriculum(
        int(conditions.get("seed", 0)),
        declared_layouts(trainee.tracker),
        same_frame=hasattr(trainee.tracker, "choose"),
        played_twice=trainee.has_weights and trainee.name == "belief",
        needed=needed_layouts(trainee.tracker),
    )
    return curriculum, [], ()


def _first_state(
    trainee: Trainee, sources: list[Source], options: TrainingOptions, recipe: dict[str, Any], output: Output
) -> RunState:
    """That of a new run, or of the stopped one that `--from` names."""
    request = {name: value for name, value in recipe.items() if name != "minutes"}
    contents = "".join(source.fingerprint() for source in sources)
    request |= {"episodes": options.episodes, "source digest": sha256(contents.encode()).hexdigest()[:12]}
    if trainee.has_shipped_weights:  # The model of any other network checks its tracker's settings itself.
        request |= {name: value for name, value in plain_settings(trainee.tracker).items() if name != "model"}
    if (state := output.stopped_run()) is None:
        origin = {"from": open_network(trainee.start).recipe} if trainee.start else {}
        return RunState(request, recipe | origin)
    if options.steps:
        request["workers"] = options.workers or state.recipe["workers"]
    state.check_same(request, output.checkpoint)
    state.recipe |= recipe
    return state


def _train_weights(
    trainee: Trainee,
    dataset: Dataset,
    options: TrainingOptions,
    state: RunState,
    output: Output,
    tick: Callable[..., None],
) -> TrainResult:
    networks, goes_on = import_extra("beamtrack.training.networks", "train"), bool(state.arrays)
    with networks.NetworkTraining(trainee, dataset, options, state, output) as training:
        validation = dataset.validation()

        def validate(model: Path) -> Score:
            return score(trainee.with_model(model), validation, dataset.pooled)

        first = validate(trainee.start) if trainee.start else None
        if not goes_on:
            state.before = first
        elif first != state.before:  # A model of this run, which may be newer than the state.
            training.keep_if_best(output.checkpoint, first)
        tick(first, state.share)
        shipped = network_path("shipped", trainee.name)
        if trainee.has_shipped_weights:
            rival, advice = "the shipped model", "adapt the shipped model with --from shipped"
            baseline = first if first and trainee.start == shipped else validate(shipped)
        else:
            rival, advice = f"{_UNTRAINED_RIVAL}, which needs no training,", "on more drives"
            baseline = score(make_tracker(_UNTRAINED_RIVAL), validation, dataset.pooled)
        training.run(validate, tick)
    before, best = state.before, state.best
    assert best is not None
    result = TrainResult(output.path, before, best, (), baseline, output.finish(trainee.start))
    kept = best if result.improved else before
    if kept and result.written and baseline.cost_db < kept.cost_db:
        warning = (
            f"{output.path} is worse than {rival} on the held-out episodes: {kept}, against "
            f"{baseline}. Train for longer, or {advice}"
        )
        return dataclasses.replace(result, notes=(warning,))
    return result


def _map_site(
    trainee: Trainee,
    survey: SiteSurvey,
    seconds: float,
    recipe: dict[str, Any],
    output: Output,
    tick: Callable[..., None],
) -> TrainResult:
    site, after = survey.learn(trainee.tracker, seconds, tick)
    with TemporaryDirectory() as folder:
        site.write(model := Path(folder) / "site.npz", recipe)
        output.save(model)
    return TrainResult(output.path, None, after, (), written=output.finish(None))


def _fit(
    trainee: Trainee,
    dataset: Dataset,
    seconds: float,
    recipe: dict[str, Any],
    output: Output,
    tick: Callable[..., None],
) -> TrainResult:
    began, tracker = time.monotonic(), trainee.tracker
    free, validation = FreeSettings(tracker, trainee.typed), dataset.validation()
    before = score(tracker, validation, dataset.pooled)
    tick(before)
    search_s = max(seconds - (time.monotonic() - began), seconds / 2)
    fitted = fit_settings(tracker, free, dataset, search_s, recipe["seed"], tick)
    after = score(fitted, validation, dataset.pooled)
    tick(after)
    with TemporaryDirectory() as folder:
        improved, model = after.cost_db < before.cost_db, Path(folder) / "fitted.toml"
        write_fitted(fitted if improved else tracker, trainee.name, recipe, model)
        if improved:
            output.save(model)
        return TrainResult(output.path, before, after, (), written=output.finish(model))
