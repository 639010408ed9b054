"""From the batches' tallies to result tables."""

from collections.abc import Sequence
from itertools import chain, combinations, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from beamtrack.metrics import ESTIMATES, SUMS, Estimates
from beamtrack.metrics.loss_counts import LOSS_LEVELS_DB, loss_percentile_db
from beamtrack.report.columns import is_known, point_columns
from beamtrack.runner.batch import Batch, Tally, episodes_by_source

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

ResultRows = tuple[list[Row], list[Row], list[Row]]
"""The rows of the summary, of the breakdown by source and of the paired differences."""

_P95 = "loss_p95_db"


class Totals:
    """What is kept of the batches that all trackers played under one set of conditions.

    Attributes:
        episodes: How many episodes each source gives, by its name.
        sums: [episode, tracker, SUMS]
        loss_counts: [tracker, level] The frames at each of `LOSS_LEVELS_DB`.
    """

    def __init__(
        self,
        batches: Sequence[Batch],
        sources: Sequence[str],
        fingerprints: Sequence[str],
        trackers: Sequence[str],
    ) -> None:
        self._trackers, self._drive = trackers, _drives(batches, fingerprints)
        self.episodes = episodes_by_source(batches, sources)
        self.sums = np.empty((len(self._drive), len(trackers), len(SUMS)))
        self.loss_counts = np.zeros((len(trackers), len(LOSS_LEVELS_DB)), np.int64)
        self._counts_before_source = self.loss_counts
        self._source_p95_db = np.empty((len(sources), len(trackers)))

    def add(self, batch: Batch, tallies: Sequence[Tally]) -> None:
        """Take in the next batch's tallies[tracker]."""
        sums, loss_counts = zip(*tallies, strict=True)
        self.sums[batch.first_episode :][: batch.stop - batch.start] = np.stack(sums, axis=1)
        if batch.opens_source:
            self._counts_before_source = self.loss_counts
        self.loss_counts = self.loss_counts + loss_counts
        self._source_p95_db[batch.place] = _p95_db(self.loss_counts - self._counts_before_source)

    def rows(self, point: Row) -> ResultRows:
        """The tables' rows, each led by the settings in `point`."""
        trackers, p95_db = self._trackers, _p95_db(self.loss_counts)
        whole = Estimates(self.sums, self._drive)
        summary = self._summary(whole, p95_db)
        differences = [
            point
            | {"tracker": trackers[one], "against": trackers[other]}
            | whole.of(one, other)
            | {_P95: p95_db[one] - p95_db[other]}
            | {
                "over_budget": summary[one]["over_budget"],
                "against_over_budget": summary[other]["over_budget"],
            }
            for one, other in combinations(range(len(trackers)), 2)
        ]
        by_source, start = [], 0
        for (name, count), own_p95_db in zip(self.episodes.items(), self._source_p95_db, strict=True):
            own = slice(start, start := start + count)
            estimates = whole if count == len(self.sums) else Estimates(self.sums[own], self._drive[own])
            by_source += [point | {"source": name} | row for row in self._summary(estimates, own_p95_db)]
        return [point | row for row in summary], by_source, differences

    def _summary(self, estimates: Estimates, p95_db: np.ndarray) -> list[Row]:
        return [row | {_P95: own} for row, own in zip(estimates.rows(self._trackers), p95_db, strict=True)]


def _p95_db(loss_counts: np.ndarray) -> np.ndarray:
    return np.array([loss_percentile_db(counts, 95) for counts in loss_counts])


def _drives(batches: Sequence[Batch], fingerprints: Sequence[str]) -> np.ndarray:
    """[episode] The number of the first episode of its drive, among all sources' episodes.

    Sources with the same fingerprints[source] hold the same drives.
    """
    numbers, starts = [], dict[str, int]()
    for last in {batch.place: batch for batch in batches}.values():
        drive = np.arange(last.stop) if last.source.drive is None else last.source.drive[: last.stop]
        _, first, which = np.unique(drive, return_index=True, return_inverse=True)
        start = starts.setdefault(fingerprints[last.place], last.first_episode - last.start)
        numbers.append(start + first[which])
    return np.concatenate(numbers)


class Table(NamedTuple):
    """Plain rows, which the command prints and writes without the time that pandas takes to load."""

    columns: list[str]
    rows: list[Row]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows, columns=self.columns)


def as_tables(
    points: Sequence[ResultRows], rate_bandwidth_mhz: float | None, channel_mhz: float | None
) -> tuple[Table, Table, Table]:
    """The three tables of a run, or of a study's points in turn.

    Net rates are given in Mbit/s too, for `rate_bandwidth_mhz` or else for the channel's bandwidth.
    """
    summary, by_source, differences = (list(chain(*rows)) for rows in zip(*points, strict=True))
    # A lone tracker has no pairs to take the columns from.
    leading = takewhile(lambda name: name != "episodes", summary[0])
    paired = [*leading, "against", *ESTIMATES, _P95, "over_budget", "against_over_budget"]
    tables = (
        Table(list(summary[0]), summary),
        Table(list(by_source[0]), by_source),
        Table(paired, differences),
    )
    if rate_bandwidth_mhz or any(row.get("bandwidth_mhz", channel_mhz) for row in summary):
        for columns, rows in tables:
            rates = {name.replace("bps_hz", "mbit_s"): name for name in columns if "rate_bps_hz" in name}
            columns += rates
            for row in rows:
                # A channel's bandwidth of 0 means a single frequency, which says nothing of the link's.
                bandwidth_mhz = rate_bandwidth_mhz or row.get("bandwidth_mhz", channel_mhz) or np.nan
                row |= {name: bandwidth_mhz * row[per_hz] for name, per_hz in rates.items()}
    return tables


def rate_notes(summary: Table, rate_bandwidth_mhz: float | None) -> list[str]:
    """A note if a rate in Mbit/s was asked for and there is none."""
    if rate_bandwidth_mhz and not is_known("rate_mbit_s", summary.rows):
        return ["there is no rate in Mbit/s, as the noise power is not known; give snr_db or noise_db"]
    return []


def equal_probes_table(summary: Table, probe_every: int) -> "pd.DataFrame | None":
    """With several budgets, the loss at equal probes for each of them and each point of the other axes.

    `probe_every` holds where it is no axis.
    """
    if len({row.get("probes") for row in summary.rows}) < 2:
        return None
    import pandas as pd

    from beamtrack.metrics.equal_probes import at_equal_probes

    results = summary.frame()
    others = [name for name in point_columns(results) if name != "probes"]
    parts = []
    for _, part in results.groupby(others, sort=False) if others else [((), results)]:
        point = part.head(1).to_dict("records")[0]
        budgets = np.unique(part["probes"]) / point.get("probe_every", probe_every)
        table = at_equal_probes(part, budgets.tolist())
        parts.append(table.assign(**{name: point[name] for name in others})[[*others, *table.columns]])
    return pd.concat(parts, ignore_index=True)
