"""What the results of runs and of studies have in common: how they show themselves in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from beamtrack.report import columns
from beamtrack.runner.tables import Table
from beamtrack.support.errors import InputError, unknown_name

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from beamtrack.runner.frame_log import FrameLog

_SHOWN_ROWS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """Tables in which a metric's `_lo` and `_hi` columns are its 95% interval.

    Columns before `tracker` are the budget of a run that has several, or the axes of a study's grid.

    Attributes:
        tables: The rows behind `summary`, `by_source` and `differences`.
        equal_probes: With several budgets, each tracker's loss if it may really spend each of them.
        notes: What the sources assumed or repaired, and where a tracker may do poorly.
        settings: The record of all that the numbers depend on, as in `settings.json`.
    """

    tables: tuple[Table, Table, Table]
    equal_probes: "pd.DataFrame | None"
    notes: tuple[str, ...]
    settings: dict[str, Any]
    _frame_log: "FrameLog | None"

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row per tracker, at each point."""
        return self.tables[0].frame()

    @cached_property
    def by_source(self) -> "pd.DataFrame":
        """The same for each source."""
        return self.tables[1].frame()

    @cached_property
    def differences(self) -> "pd.DataFrame":
        """A row per pair: each metric of `tracker` minus that of `against`, on the same episodes."""
        return self.tables[2].frame()

    @cached_property
    def frames(self) -> "pd.DataFrame | None":
        """A row per episode, tracker and frame, if they were asked for. `frames.csv` is read on first use."""
        return self._frame_log.table() if self._frame_log else None

    def plot(self, x: str | None = None, y: str | None = None, **keys: Any) -> "Figure":
        """Draw the metric `y` against the axis `x`, or the trackers side by side if there is one point.

        Args:
            x: An axis of the grid, or `probes_per_frame`; by default the first axis.
            y: A metric; by default `loss_db`, or for one point the four headline metrics.
            keys: The other keys of a study's curve: `at`, `by_source`, `log_x`, `log_y`, `x_limits`,
                `y_limits` and `colours`.

        Returns:
            A Matplotlib figure. A notebook shows it, and its `savefig` writes it.
        """
        from beamtrack.report.notebook import plot_results

        keys |= {name: value for name, value in (("x", x), ("y", y)) if value is not None}
        return plot_results(self.summary, self.by_source, keys)

    def plot_causes(self, at: Mapping[str, Any] | None = None) -> "Figure":
        """Draw each tracker's loss, split by cause. `at` holds axes at one value, as in `{"probes": 4}`."""
        from beamtrack.report.notebook import plot_causes

        return plot_causes(self._at(at))

    def to_latex(
        self,
        metrics: str | Sequence[str] | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        across: str | None = None,
        intervals: bool = False,
    ) -> str:
        """A `tabular` for a paper, which needs the booktabs package. The best value at each point is bold.

        Args:
            metrics: The columns; by default the headline metrics, or `loss_db` alone with `across`.
            at: Holds axes at one value, as in `{"snr_db": 20}`.
            across: An axis whose values become columns.
            intervals: Whether each value is followed by its 95% interval.
        """
        from beamtrack.report.latex import latex_table

        table = self._at(at)
        chosen = [metrics] if isinstance(metrics, str) else list(metrics or ())
        for metric in chosen:
            columns.check_metric(metric, table.to_dict("records"))
        chosen = chosen or (["loss_db"] if across else self._headline())
        error_m = self.settings["conditions"].get("position_error_m")
        notes = (
            [] if error_m is None else [f"Trackers were given the position, with an error of {error_m:g} m."]
        )
        return latex_table(table, chosen, across, intervals, notes)

    def _at(self, at: Mapping[str, Any] | None) -> "pd.DataFrame":
        table = self.summary
        for name, value in (at or {}).items():
            if name not in (axes := columns.point_columns(table)):
                raise unknown_name("axis", name, axes)
            if (table := table[table[name] == value]).empty:
                raise InputError(f"at: {name} is never {value!r}")
        return table

    def _headline(self) -> list[str]:
        rows = self.tables[0].rows
        metrics = columns.headline_metrics(rows, self.settings["conditions"])
        return [metric for metric in metrics if columns.is_known(metric, rows)]

    def _overview(self) -> tuple[str, "pd.DataFrame", list[str]]:
        """A title, the first rows' headline metrics as text, and what a reader must know besides."""
        rows, metrics, shown = self.tables[0].rows, self._headline(), []
        for row in rows[:_SHOWN_ROWS]:
            cells = {key: columns.setting_text(row[key]) for key in (*columns.point_columns(row), "tracker")}
            for metric in metrics:
                cells[metric] = columns.number(row, metric)
                if metric == "loss_db":
                    cells["95% interval"] = columns.span(row, metric)
            shown.append(cells)
        title = f"{type(self).__name__}: {rows[0]['episodes']:,} episode(s), {rows[0]['frames']:,} frames"
        remarks = [f"The first {len(shown)} of {len(rows):,} rows."] if len(rows) > len(shown) else []
        remarks += [*columns.terms(rows, self.settings["conditions"]), *self.notes]
        return title, Table(list(shown[0]), shown).frame(), remarks

    def __repr__(self) -> str:
        title, table, remarks = self._overview()
        return "\n".join([title, table.to_string(index=False), *remarks])

    def _repr_html_(self) -> str:
        title, table, remarks = self._overview()
        items = "".join(f"<li>{escape(remark)}</li>" for remark in remarks)
        # These classes keep MathJax from reading a $ in a name.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{title}</b></p>'
            f"{table.to_html(index=False, border=0)}<ul>{items}</ul></div>"
        )
