"""`beamtrack demo`, `run`, `study` and `repeat`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, echo

from beamtrack.cli import options
from beamtrack.cli.flags import with_flags
from beamtrack.cli.startup import loading_libraries
from beamtrack.formats.options import SourceOptions
from beamtrack.radio.conditions import DEFAULT_PROBES, Conditions
from beamtrack.support.errors import InputError

if TYPE_CHECKING:
    from beamtrack.runner.results import Results

DEMO_TRACKERS = "belief,pathmap,hold,sweep"  # Any more would take too long to compile.
_DEMO_OPENING = """\
A phone moves and turns, and a tracker may probe 16 of its 1,024 pairs of beams in each frame.
belief is a neural network, pathmap a filter, hold sweeps when it can afford to, and sweep in every frame.
The first run also compiles them, which takes up to half a minute.
"""

Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Frames = Annotated[
    bool, Option("--frames", help="Also write each frame's beams, loss and cause to frames.csv.")
]


def demo(out: Out = Path("beamtrack-demo")) -> None:
    """Compare four trackers on a planar array and a phone with beams, and write a report."""
    with loading_libraries():
        from beamtrack.runner.run import run
        from beamtrack.runner.workers import WorkerPool

    echo(_DEMO_OPENING)
    show = partial(_run_and_show, ["handheld"], DEMO_TRACKERS, out, report=True, probes=16, episodes=16)
    # While this process compiles belief, a second one fills Numba's cache with the other trackers.
    compile_others = partial(run, "handheld", "pathmap,hold,sweep", probes=16, episodes=1)
    tasks: list[Callable[[], object]] = [show, compile_others]
    with WorkerPool(None) as pool:
        next(pool.each(tasks))  # Only the first is waited for.


@with_flags(Conditions, SourceOptions, omit=["probes"])
def run(
    sources: options.Sources,
    tracker: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Trackers with any settings: lstm,pf:particles=50,mine.py:Mine. By default belief.",
        ),
    ] = None,
    probes: Annotated[
        str | None,
        Option(
            metavar="K[,K...]",
            help=f"The probe budget per frame: {DEFAULT_PROBES}, or the size of Set B. "
            "Several, such as 2,4,8,16, compare the trackers at equal probes.",
        ),
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="A model, for the tracker that it is for.")
    ] = None,
    episodes: options.EpisodeCount = None,
    workers: options.Workers = None,
    out: Out = Path("beamtrack-run"),
    frames: Frames = False,
    rate_bandwidth_mhz: Annotated[
        float | None, Option(metavar="MHZ", help="Show the net rate in Mbit/s, for this bandwidth.")
    ] = None,
    no_report: Annotated[bool, Option("--no-report", help="Leave out report.html.")] = False,
    **settings: Any,
) -> None:
    """Compare trackers on the same episodes: a table, CSV files and a report."""
    extent = {"model": model, "episodes": episodes, "workers": workers, "frames": frames}
    settings["rate_bandwidth_mhz"] = rate_bandwidth_mhz
    _run_and_show(sources, tracker or None, out, not no_report, probes=probes, **extent, **settings)


def _run_and_show(
    sources: list[str], trackers: str | list[str] | None, out: Path, report: bool, **settings: Any
) -> None:
    with loading_libraries():
        from beamtrack.report import terminal
        from beamtrack.runner.run import run

    with terminal.progress_bar() as progress:
        result = run(sources, trackers, out=out, report=report, progress=progress, **settings)
    _show(result, out)


def _show(result: "Results", out: Path) -> None:
    from beamtrack.report import terminal

    summary, by_source, _ = result.tables
    if result.settings["command"] == "study":
        terminal.show_grid(summary.rows, result.settings)
    else:
        terminal.show_summary(summary.rows, by_source.rows, result.settings)
        if result.equal_probes is not None:
            terminal.show_equal_probes(result.equal_probes)
    terminal.show_lines(*(f"Note: {note}" for note in result.notes))
    reported = result.settings["request"].get("report", True)
    terminal.show_lines(f"Report: {out / 'report.html'}" if reported else f"Results: {out / 'summary.csv'}")


def study(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The sources, trackers and grid.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for the results (default FILE-results).")
    ] = None,
    workers: options.Workers = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Play on this Dask scheduler's workers, not on local cores."),
    ] = None,
    frames: Frames = False,
) -> None:
    """Run a grid of settings. If it is stopped, the same command goes on from there."""
    with loading_libraries():
        from beamtrack.report import terminal
        from beamtrack.study.study import run_study

    try:
        with terminal.progress_bar() as progress:
            result = run_study(file, out, workers, scheduler, progress, frames=frames)
    except KeyboardInterrupt:
        echo("Stopped. Finished pieces are saved: the same command goes on from here.", err=True)
        raise
    assert result.out
    _show(result, result.out)
    terminal.show_lines(f"Played {result.played_pieces:,} pieces and reused {result.reused_pieces:,}.")


def repeat(
    record: Annotated[
        Path, Argument(metavar="DIR", help="The results of a run or study, or their settings.json.")
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for the new results (default DIR-repeat).")
    ] = None,
    files: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Look here first for the data, models and code.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Only say what has changed; exit with 1 if anything has.")
    ] = False,
    workers: options.Workers = None,
) -> None:
    """Repeat a run or study from its record, and say what has changed since."""
    with loading_libraries():
        from beamtrack.report import terminal
        from beamtrack.study.repeat import repeat

    def announce(changes: Sequence[str]) -> None:
        terminal.show_lines(
            "Changed since the record:" if changes else "Nothing has changed since the record."
        )
        terminal.show_lines(*(f"  {change}" for change in changes))

    if check and (out or workers):
        raise InputError("--check plays nothing, so --out and --workers do not apply")
    out = out or Path(f"{(record if record.is_dir() else record.parent).resolve().name}-repeat")
    with terminal.progress_bar() as progress:
        repeated = repeat(
            record, out, files=files or (), check=check, workers=workers, progress=progress, announce=announce
        )
    if repeated.result is None:
        raise Exit(1 if repeated.changes else 0)
    _show(repeated.result, out)
    terminal.show_lines(repeated.verdict)
