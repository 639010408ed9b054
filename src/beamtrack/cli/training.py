"""`beamtrack train` and `paper`."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from beamtrack.cli.flags import with_flags
from beamtrack.formats.options import SourceOptions
from beamtrack.paper_experiments.options import PaperOptions
from beamtrack.radio.conditions import Conditions
from beamtrack.support.settings import build
from beamtrack.training.options import UNUSED_CONDITIONS, TrainingOptions


@with_flags(TrainingOptions, Conditions, SourceOptions, omit=UNUSED_CONDITIONS)
def train(
    out: Annotated[
        Path,
        Option(metavar="FILE", help="The model: .onnx for weights, .toml for settings, .npz for position."),
    ],
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="[SOURCE]...", help="What to train on. With none, the shipped models' simulated mix."
        ),
    ] = None,
    tracker: Annotated[str, Option(metavar="NAME", help="The tracker to train.")] = "belief",
    **settings: Any,
) -> None:
    """Train a network, or fit a tracker's settings, and keep the better model.

    Without --probes, it trains for budgets from 3 to 8.
    """
    from beamtrack.report import terminal
    from beamtrack.training.scoring import Score
    from beamtrack.training.train import train

    options = build(TrainingOptions, {name: settings.get(name) for name in ("minutes", "steps")}, "train")
    total, unit = (options.steps, "steps") if options.steps else (options.seconds, "seconds")
    with terminal.progress_bar(unit) as bar:

        def progress(share: float, score: Score | None) -> None:
            bar(round(total * share), math.ceil(total))
            if score:
                terminal.show_lines(f"{share:4.0%} done, held out: {score}")

        result = train(sources or [], tracker, out=out, progress=progress, **settings)
    unhelpful = "holds the model that it started from" if result.written else "is left as it was"
    terminal.show_lines(
        f"Before: {result.before or 'untrained'}",
        f"After:  {result.after}",
        f"Model: {out}" if result.improved else f"Training did not help, so {out} {unhelpful}.",
        *(f"Note: {note}" for note in result.notes),
    )


@with_flags(PaperOptions, SourceOptions)
def paper(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="[SOURCE]...", help="Realisations of one drive. With none, the simulated roundabout."
        ),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the figures.")] = Path("beamtrack-paper"),
    **settings: Any,
) -> None:
    """Train several times, then draw the paper's Figs. 5 to 7 and Table I, and judge its claims."""
    from beamtrack.paper_experiments.experiments import paper
    from beamtrack.report import terminal

    minutes, trainings = (
        settings.get(name, getattr(PaperOptions, name)) for name in ("minutes", "trainings")
    )
    seconds = math.ceil(60 * minutes * trainings)
    with terminal.progress_bar("seconds of training") as bar:

        def progress(share: float) -> None:
            bar(round(seconds * share), seconds)

        progress(0)
        result = paper(sources or [], out=out, progress=progress, **settings)
    terminal.show_lines(
        *(
            f"{row.verdict:5}  {row.claim} {row.comparison} = {row.difference:+.3f} {row.unit} "
            f"({row.difference_lo:+.3f} to {row.difference_hi:+.3f})"
            for row in result.claims.itertuples()
        ),
        *(f"Note: {note}" for note in result.notes),
        f"Figures: {out}",
    )
