"""The figures of the results page and of the README."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

import beamtrack
from beamtrack.metrics.equal_probes import SPENT, frontier
from beamtrack.report.style import PAGE_IN, journal_style, save_figure, tracker_legend, tracker_line

FIGURES = Path(__file__).parents[2] / "docs" / "figures"


def draw(panels, trackers, name, columns):
    """A panel for each (title, x label, y label, {tracker: (x, y)})."""
    rows = -(-len(panels) // columns)
    with journal_style():
        figure = Figure(figsize=(PAGE_IN, 2.3 * rows))
        for axes, (title, x_label, y_label, lines) in zip(
            figure.subplots(rows, columns).flat, panels, strict=True
        ):
            for tracker, points in lines.items():
                axes.plot(*points, **tracker_line(tracker, trackers), zorder=3 if tracker == "belief" else 2)
            axes.set(title=title, xlabel=x_label, ylabel=y_label, xscale="log")
            axes.set_yscale("linear" if y_label == "rate_bps_hz" else "log")
            for axis in (axes.xaxis, axes.yaxis):
                if axis.get_scale() == "log":
                    axis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
                    axis.set_major_formatter("{x:g}")
        tracker_legend(figure, trackers)
        save_figure(figure, FIGURES / f"{name}.png")


def draw_probes(tables):
    """A panel of loss against probes spent for each (title, table, metric)."""
    panels = [
        (
            title,
            "probes spent per frame",
            metric,
            {
                name: frontier(own[own[SPENT] > 0], metric)[[SPENT, metric]].to_numpy().T
                for name, own in table.groupby("tracker", sort=False)
                if name != "sweep"
            },
        )
        for title, table, metric in tables
    ]
    draw(panels, list(dict.fromkeys(name for *_, lines in panels for name in lines)), "probes", 3)


def draw_overhead(rates):
    """A panel for each cost of a probe, from rates[(probe_us, frame_period_ms), tracker]."""
    panels = [
        (
            f"{cost:g} µs a probe",
            "frame period (ms)",
            "rate_bps_hz",
            {name: (own.loc[cost].index, own[name]) for name in own},
        )
        for cost, own in rates.groupby("probe_us")
    ]
    draw(panels, list(rates), "overhead", len(panels))


def draw_one_drive(trackers=("belief", "hold")):
    """The README's picture: the first episode of `handheld` under the default seed, as a report draws it."""
    episodes = beamtrack.load("handheld", episodes=1)
    log = beamtrack.run(episodes, list(trackers), probes=16, frames=True).frames
    save_figure(episodes.plot(0, log), FIGURES / "drive.png")
