"""Tables and progress in a terminal. Names go in as `Text`, so that none is read as markup."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from beamtrack.report import columns
from beamtrack.report.columns import Row, number, point_columns, setting_text, span
from beamtrack.report.text import printable

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 60
_HEADINGS = {
    "probes_per_frame": "probes\n/frame",
    "rate_bps_hz": "rate\nbps/Hz",
    "rate_mbit_s": "rate\nMbit/s",
    "within_1db": "within\n1 dB",
    "loss_p95_db": "loss\np95_db",
    "probes_saved": "probes\nsaved",
    "handovers_per_s": "handovers\n/s",
}
_LOG_WIDTH = 200
_LOG_EVERY_S = 10.0


def show_lines(*lines: str) -> None:
    """Print lines as they are, unwrapped."""
    for line in lines:
        print(printable(line))


def show_summary(summary: Sequence[Row], by_source: Sequence[Row], settings: Row) -> None:
    """Print a run's comparison with its bound, and the breakdown if there are several sources."""
    metrics, first = columns.headline_metrics(summary, settings["conditions"]), summary[0]
    if len(summary) < len(by_source) <= MAX_ROWS:
        _show(by_source, metrics)
    _show([*summary, dict.fromkeys(point_columns(first), "") | columns.oracle_row(first)], metrics)
    show_lines(f"{first['episodes']:,} episode(s), {first['frames']:,} frames.")
    show_lines(*columns.terms(summary, settings["conditions"]))


def show_grid(results: Sequence[Row], settings: Row) -> None:
    """Print the start of a study's results."""
    _show(results[:MAX_ROWS], columns.headline_metrics(results, settings["conditions"]))
    if len(results) > MAX_ROWS:
        show_lines(f"The first {MAX_ROWS} of {len(results):,} rows; results.csv holds them all.")
    show_lines(*columns.terms(results, settings["conditions"]))


def show_equal_probes(equal_probes: "pd.DataFrame") -> None:
    """Print a run's loss at equal probes, with a row for each tracker."""
    table = _table(["tracker"])
    for allowed in equal_probes["allowed_probes"].unique():
        table.add_column(f"{allowed:g} probes", justify="right", no_wrap=True)
    for name, own in equal_probes.groupby("tracker", sort=False):
        table.add_row(Text(str(name)), *(number(row, "loss_db") for row in own.to_dict("records")))
    show_lines("", "loss_db at equal probes, really spent:")
    _print(table)


def _show(rows: Sequence[Row], metrics: list[str]) -> None:
    keys = point_columns(rows[0])
    table = _table([*keys, "tracker"])
    for metric in metrics:
        table.add_column(_HEADINGS.get(metric, metric), justify="right", no_wrap=True)
        if metric == "loss_db":
            table.add_column("95% interval", style="dim", no_wrap=True)
    for row in rows:
        cells = [number(row, metric) for metric in metrics]
        cells.insert(metrics.index("loss_db") + 1, span(row, "loss_db"))
        table.add_row(*(Text(printable(setting_text(row[key]))) for key in (*keys, "tracker")), *cells)
    _print(table)


def _table(names: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for name in names:
        table.add_column(name, overflow="fold")
    return table


def _print(table: Table) -> None:
    console = Console(highlight=False)
    # A narrow window would squeeze the names out, and a log has no width at all.
    least = 8 + sum(8 if column.no_wrap else 12 for column in table.columns)
    console.width = max(console.width, least) if console.is_terminal else _LOG_WIDTH
    console.print(table)
    console.print()


@contextmanager
def progress_bar(unit: str = "frames") -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that shows progress and time left: as a bar, or in a log."""
    console = Console(stderr=True)
    parts = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"))
    bar = Progress(*parts, console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
    task = bar.add_task("", total=None)
    started_s, logged_s, done_before = 0.0, 0.0, None

    def show(done: int, total: int) -> None:
        nonlocal started_s, logged_s, done_before
        now_s = time.monotonic()
        if done_before is None:  # Work that an earlier command did says nothing of the speed.
            started_s, logged_s, done_before = now_s, now_s, done
            if console.is_terminal:
                bar.start()
        text = f"{done:,} of {total:,} {unit}"
        if done > done_before:
            left_s = (now_s - started_s) * (total - done) / (done - done_before)
            text += f", {timedelta(seconds=round(left_s))} left"
        bar.update(task, completed=done, total=total, description=text)
        if not console.is_terminal and done < total and now_s - logged_s > _LOG_EVERY_S:
            logged_s = now_s
            console.print(f"{done / total:.0%}: {text}", highlight=False)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
