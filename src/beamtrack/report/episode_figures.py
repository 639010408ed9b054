"""Episodes, and what trackers did in them. Call `paths` inside `journal_style`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from beamtrack.metrics.causes import CAUSES
from beamtrack.report.columns import COLUMNS
from beamtrack.report.detail import EpisodeView, TrackerPath
from beamtrack.report.style import CAUSE_COLOURS, REPORT_IN, JournalFigure, cause_legend
from beamtrack.report.text import shortened

_RANGE_DB = 35.0
_PROBE_TINT = 0.35
_BEST_BEAM: dict[str, Any] = {"marker": "s", "linestyle": "", "markeredgewidth": 0}
_GREYS = ListedColormap(colormaps["Greys"](np.linspace(0, 0.62, 128))).with_extremes(bad="#fdf3d8")


class Panel(NamedTuple):
    """One episode under its title, with or without a tracker's path."""

    title: str
    view: EpisodeView
    path: TrackerPath | None = None
    colour: str = "black"


def paths(panels: Sequence[Panel]) -> Figure:
    """The served beam, the probes and the loss against the truth. All views must have the same traits."""
    figure = _along_traits(panels) if panels[0].view.traits else _over_pictures(panels)
    if panels[0].path:
        cause_legend(figure, "lower center")
    return figure


def _grid(rows: int, columns: int, row_in: float, **spacing: float) -> tuple[Figure, GridSpec]:
    # Margins in inches: solving a layout for this many panels takes longer than drawing them.
    height_in = 0.55 + rows * row_in
    figure = JournalFigure(figsize=(REPORT_IN, height_in))
    figure.set_layout_engine("none")
    edges = {"left": 0.065, "top": 1 - 0.27 / height_in, "bottom": 0.58 / height_in}
    return figure, figure.add_gridspec(rows, columns, **edges | spacing)


def _over_pictures(panels: Sequence[Panel]) -> Figure:
    """Each panel over every beam's power, with its loss below."""
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure, grid = _grid(rows, columns, 2.8 if columns == 1 else 2.1, right=0.91, hspace=0.28, wspace=0.13)
    relative_db = [_below_peak_db(panel.view) for panel in panels]
    # Measured beams often span far less than simulated ones.
    floor_db = min(-1, *(np.quantile(np.nan_to_num(own, nan=-_RANGE_DB), 0.25) for own in relative_db))
    for index, (panel, own_db) in enumerate(zip(panels, relative_db, strict=True)):
        cells = grid[index].subgridspec(2, 1, height_ratios=(3, 1), hspace=0.1) if panel.path else None
        lowest = axes = figure.add_subplot(cells[0] if cells else grid[index])
        image = _draw_picture(axes, panel, own_db, floor_db)
        if cells and panel.path:
            axes.tick_params(bottom=False, labelbottom=False)
            _draw_loss(lowest := figure.add_subplot(cells[1]), panel.path)
        if index % columns:
            axes.set_ylabel("")
            lowest.set_ylabel("")
        _draw_time(lowest, panel.view, labelled=index + columns >= len(panels))
    height_in = figure.get_figheight()
    bar = figure.add_axes((0.925, 1 - 1.62 / height_in, 0.012, 1.35 / height_in))
    figure.colorbar(image, bar, label="Power below peak (dB)")
    return figure


def _below_peak_db(view: EpisodeView) -> np.ndarray:
    assert view.picture_db is not None
    known_db = view.picture_db[np.isfinite(view.picture_db)]
    return np.maximum(view.picture_db - (known_db.max() if known_db.size else 0), -_RANGE_DB)


def _draw_picture(axes: Axes, panel: Panel, relative_db: np.ndarray, floor_db: float) -> AxesImage:
    view, beams = panel.view, len(panel.view.place)
    extent = (*_time_span_s(view), -0.5, beams - 0.5)
    image = axes.imshow(
        relative_db.T, _GREYS, aspect="auto", origin="lower", extent=extent, vmin=floor_db, vmax=0
    )
    # In a deep fade the picture is blank.
    faded = (view.best >= 0) & ~(relative_db > floor_db / 2).any(axis=1)
    _draw_path(axes, panel, view.place)
    axes.plot(
        view.time_s[faded],
        view.place[view.best[faded]],
        color="#555555",
        markersize=1.6,
        zorder=1,
        **_BEST_BEAM,
    )
    heading = "Beam" if (view.place == np.arange(beams)).all() else "Beams, by direction"
    axes.set(xlim=extent[:2], ylim=_busy_places(panel), ylabel=heading)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.grid(False)
    _name(axes, panel.title)
    return image


def _along_traits(panels: Sequence[Panel]) -> Figure:
    """A row for each panel, with axes for each trait of the beams and for the loss."""
    columns = len(panels[0].view.traits) + bool(panels[0].path)
    figure, grid = _grid(len(panels), columns, 1.35, right=0.98, hspace=0.5, wspace=0.085 * columns)
    for row, panel in enumerate(panels):
        view, known = panel.view, panel.view.best >= 0
        all_axes = [figure.add_subplot(grid[row, column]) for column in range(columns)]
        look: dict[str, Any] = (
            {"color": "#bdbdbd", "markersize": 4.5} if panel.path else {"color": "#333333", "markersize": 2}
        )
        for axes, (heading, values) in zip(all_axes, view.traits.items(), strict=False):
            axes.plot(view.time_s[known], values[view.best[known]], **_BEST_BEAM | look)
            _draw_path(axes, panel, values)
            margin = 0.08 * np.ptp(values) or 1
            axes.set(ylabel=heading, ylim=(values.min() - margin, values.max() + margin))
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=values.dtype.kind in "iu"))
        if panel.path:
            _draw_loss(all_axes[-1], panel.path)
        for axes in all_axes:
            _draw_time(axes, view, labelled=row == len(panels) - 1)
            axes.yaxis.labelpad = 1
        _name(all_axes[0], panel.title)
    return figure


def _name(axes: Axes, title: str) -> None:
    axes.set_title(shortened(title, 64), loc="left", fontweight="bold", fontsize=7.5, y=1.0, pad=5)


def _time_span_s(view: EpisodeView) -> tuple[float, float]:
    return view.time_s[0] - view.frame_period_s / 2, view.time_s[-1] + view.frame_period_s / 2


def _draw_time(axes: Axes, view: EpisodeView, labelled: bool) -> None:
    axes.set(xlim=_time_span_s(view), xlabel="Time (s)" if labelled else "")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.tick_params(pad=1.5)


def _draw_path(axes: Axes, panel: Panel, height: np.ndarray) -> None:
    """The probes, the served beam and the acquisitions, with each beam at height[beam]."""
    if not (path := panel.path):
        return
    time_s, colour, (frame, beam) = panel.view.time_s, panel.colour, path.probed
    # Opaque, since many probes share a place and would add up to the line's own colour.
    pale = tuple(1 - _PROBE_TINT * (1 - part) for part in to_rgb(colour))
    dots: dict[str, Any] = {"color": pale, "markersize": 1.3, "markeredgewidth": 0, "zorder": 1}
    axes.plot(time_s[frame], height[beam], "o", **dots)
    axes.plot(time_s, height[path.served], color=colour, linewidth=1, drawstyle="steps-mid")
    top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "markeredgewidth": 0}
    axes.plot(time_s[path.acquired], np.ones(path.acquired.sum()), "v", color=colour, **top)


def _draw_loss(axes: Axes, path: TrackerPath) -> None:
    """A bar for each frame's loss, in the colour of its cause."""
    edges_s = np.linspace(*_time_span_s(path.view), len(path.loss_db) + 1)
    for name, cause in CAUSES.items():
        part_db = np.append(np.where(path.cause == cause, path.loss_db, 0), 0)
        axes.fill_between(edges_s, part_db, step="post", color=CAUSE_COLOURS[name], linewidth=0)
    axes.set(ylabel=COLUMNS["loss_db"].heading, ylim=(0, 1.05 * np.nanmax(path.loss_db, initial=1)))
    axes.yaxis.set_major_locator(MaxNLocator(2))


def _busy_places(panel: Panel) -> tuple[float, float]:
    """The part of the line round the best and the served beams."""
    view, beams = panel.view, len(panel.view.place)
    busy = view.place[np.append(view.best[view.best >= 0], panel.path.served) if panel.path else slice(None)]
    margin = max(8, beams // 10)
    return max(busy.min() - margin, 0) - 0.5, min(busy.max() + margin, beams - 1) + 0.5
