"""`run`: compare trackers on sources under one set of conditions, at one budget or several."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.radio.conditions import Conditions
from beamtrack.report.curves import LOSS_AGAINST_PROBES, curve_file
from beamtrack.report.detail import RunDetail
from beamtrack.runner import records
from beamtrack.runner.batch import Batch, Job, Outcome, Play, cut_batches, episodes_by_source
from beamtrack.runner.folder import output_folder
from beamtrack.runner.provenance import Record, describe_sources
from beamtrack.runner.request import anchored_request, names_in_memory
from beamtrack.runner.results import Results
from beamtrack.runner.suitability import check_suitable
from beamtrack.runner.tables import Totals, as_tables, equal_probes_table, rate_notes
from beamtrack.runner.tracker_specs import Trackers, name_trackers
from beamtrack.runner.workers import Finished, Progress, WorkerPool
from beamtrack.sources import SourceOptions, Spec, open_sources
from beamtrack.support.errors import InputError, unknown_name
from beamtrack.support.settings import Count, Positive, build, settings, split_settings
from beamtrack.trackers.registry import DEFAULT_TRACKER

if TYPE_CHECKING:
    from beamtrack.runner.frame_log import FrameLog

MAX_BUDGETS = 16
_FLAGS_IN_PYTHON = {"no_report": "report=False", "set": "scenario={KEY: VALUE}"}
_TABLES = ("summary", "by_source", "differences", "equal_probes")


@settings
class _Extent:
    episodes: Count | None = None
    workers: Count | None = None
    rate_bandwidth_mhz: Positive | None = None


@dataclass(frozen=True, repr=False, eq=False)
class RunResult(Results):
    """What a run found: the tables of `Results`, and the sums behind them.

    Attributes:
        sums: [episode, tracker, sum] What the metrics are ratios of; `metrics.SUMS` names the last axis.
            If `probes` was a list, a budget axis comes first.
    """

    sums: np.ndarray


def run(
    sources: str | Path | Episodes | Sequence[str | Path | Episodes],
    trackers: Trackers | None = None,
    *,
    model: str | Path | None = None,
    episodes: int | None = None,
    workers: int | None = None,
    frames: bool = False,
    report: bool = True,
    rate_bandwidth_mhz: float | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> RunResult:
    """Play every tracker on the same episodes and noise, and score them.

    Args:
        sources: Files, folders, scenario names or `Episodes`. Their episodes are numbered in this order.
        trackers: Specs such as `"lstm,pf:particles=50"`, tracker objects, or a mapping from names to either.
            By default `belief`.
        model: A model file, for the tracker that it says it is for.
        episodes: How many episodes to simulate from each scenario, or to take from the start of each file.
        workers: How many processes play. By default one for each core, if the work is worth starting them.
        frames: Whether to log every frame, for `result.frames` and for `frames.csv` in `out`.
        report: Whether `out` gets `report.html`.
        rate_bandwidth_mhz: Also give the net rate in Mbit/s, for this bandwidth.
        out: The folder for the results. Without it nothing is written.
        keywords: Fields of `Conditions`, such as `probes` and `snr_db`, and of `SourceOptions`. `probes` may
            be a list, to play every tracker at each of these budgets.

    Raises:
        InputError: A setting or source is wrong, a tracker cannot play a source, or a log lacks too much.
    """
    _refuse_unknown(keywords)
    listed = [sources] if isinstance(sources, str | Path | Episodes) else list(sources)
    extent = {"episodes": episodes, "rate_bandwidth_mhz": rate_bandwidth_mhz}
    plan = RunPlan(listed, trackers, keywords, out, model=model, frames=frames, report=report, **extent)
    return plan.play(workers, progress)


def _refuse_unknown(keywords: dict[str, Any]) -> None:
    own = [name for name in inspect.signature(run).parameters if name != "keywords"]
    settings = [field.name for field in fields(Conditions) + fields(SourceOptions)]
    for name in (name for name in keywords if name not in settings):
        if name in _FLAGS_IN_PYTHON:
            raise InputError(f"run: unknown setting {name!r} (did you mean {_FLAGS_IN_PYTHON[name]}?)")
        raise InputError(f"run: {unknown_name('setting', name, own + settings)}")


class RunPlan:
    """A run that is checked and recorded, with its sources open, but not played. See `run` for the terms."""

    def __init__(
        self,
        sources: Sequence[Spec],
        trackers: Trackers | None,
        keywords: dict[str, Any],
        out: str | Path | None,
        *,
        model: str | Path | None = None,
        frames: bool = False,
        report: bool = True,
        **extent: Any,
    ) -> None:
        given, reading = split_settings(keywords, "run", Conditions, SourceOptions)
        self._per_budget, listed = _conditions_per_budget(given)
        self._budgets = [conditions.probes for conditions in self._per_budget] if listed else None
        self._extent, self._options = build(_Extent, extent, "run"), build(SourceOptions, reading, "run")
        self._out, self._frames, self._report = None if out is None else Path(out), frames, report
        self._specs = name_trackers(DEFAULT_TRACKER if trackers is None else trackers, model)
        self._sources = opened = open_sources(sources, self._options)
        cautions = check_suitable(self._specs, product(opened, self._per_budget))
        episodes, self._names = self._extent.episodes, records.source_names(opened)
        self._batches = cut_batches(opened, episodes, len(self._specs) * len(self._per_budget))
        notes = records.source_notes(opened, episodes)

        self._fingerprints = [source.fingerprint() for source in opened]
        conditions = asdict(self._per_budget[0]) | ({"probes": self._budgets} if listed else {})
        values = conditions | asdict(self._options)
        request = {
            "sources": sources,
            "episodes": episodes,
            "rate_bandwidth_mhz": self._extent.rate_bandwidth_mhz,
            "frames": bool(frames),
            "report": bool(report),
            "settings": {name: values[name] for name, value in keywords.items() if value is not None},
        }
        self.record = Record(
            anchored_request(request, self._specs, Path()),
            self._specs,
            [Path(), *([self._out.absolute().parent] if self._out else [])],
            command="run",
            episodes=episodes_by_source(self._batches, self._names),
            conditions=conditions,
            source_options=asdict(self._options),
            sources=describe_sources(opened, self._fingerprints, self._per_budget[0]),
            in_memory=names_in_memory(sources),
        )
        self._notes = (*notes, *cautions, *self.record.notes)

    def play(self, workers: int | None = None, progress: Progress | None = None) -> RunResult:
        """Play the run, and write its files if it has a folder."""
        pool = WorkerPool(build(_Extent, {"workers": workers}, "run").workers)
        out, labels = self._out, [spec.label for spec in self._specs]
        middle = len(self._per_budget) // 2
        detail = RunDetail(self._per_budget[middle].probes) if self._report and out else None
        plays = tuple(
            Play(spec, conditions, drawn=detail is not None and place == middle)
            for place, conditions in enumerate(self._per_budget)
            for spec in self._specs
        )
        jobs = [Job(batch, plays, logged=self._frames) for batch in self._batches]
        totals = [Totals(self._batches, self._names, self._fingerprints, labels) for _ in self._per_budget]
        files = _file_names(self._report, self._frames, several_budgets=len(self._per_budget) > 1)
        with output_folder(out, "run", files) if out else nullcontext() as staging:
            log = None
            if self._frames:
                from beamtrack.runner.frame_log import FrameLog  # Only a log needs Arrow.

                log = FrameLog(self._sources, staging)
            with pool:
                for batch, outcome in _in_order(jobs, pool.play(jobs), progress):
                    for place, own in enumerate(totals):
                        own.add(batch, outcome.tallies[place * len(labels) :][: len(labels)])
                    if detail:
                        detail.add(self._names[batch.place], outcome.details)
                    if log:
                        log.add(
                            (
                                one.tracker_spec.label,
                                rows,
                                {"budget": one.conditions.probes} if self._budgets else {},
                            )
                            for one, rows in zip(plays, outcome.frame_rows, strict=True)
                        )
            result = self._result(totals, log)
            if out and staging:
                _write_tables(result, staging)
                self.record.write(staging, out)
                if detail:
                    _write_report(result, detail, totals[middle].loss_counts, staging)
        if log and out:
            log.moved_to(out)
        return result

    def _result(self, totals: list[Totals], log: "FrameLog | None") -> RunResult:
        points = [{"probes": budget} for budget in self._budgets] if self._budgets else [{}]
        rows, bandwidth_mhz = list(map(Totals.rows, totals, points)), self._extent.rate_bandwidth_mhz
        tables = as_tables(rows, bandwidth_mhz, self._options.bandwidth_mhz)
        equal_probes = equal_probes_table(tables[0], self._per_budget[0].probe_every)
        notes = (*self._notes, *rate_notes(tables[0], bandwidth_mhz))
        sums = np.stack([own.sums for own in totals]) if self._budgets else totals[0].sums
        return RunResult(tables, equal_probes, notes, self.record.values, log, sums)


def _conditions_per_budget(given: dict[str, Any]) -> tuple[list[Conditions], bool]:
    """The conditions at each budget, from the smallest up, and whether `probes` was a list."""
    probes: Any = given.get("probes")
    probes = probes.split(",") if isinstance(probes, str) and "," in probes else probes
    if not isinstance(probes, list | tuple | range) and not np.ndim(probes):
        return [build(Conditions, given, "run")], False
    if not 1 <= len(probes) <= MAX_BUDGETS:
        raise InputError(f"run: probes takes 1 to {MAX_BUDGETS} budgets, not {len(probes)}")
    by_budget = {(own := build(Conditions, given | {"probes": one}, "run")).probes: own for one in probes}
    if len(by_budget) < len(probes):
        raise InputError("run: probes: a budget is listed twice")
    return sorted(by_budget.values(), key=lambda conditions: conditions.probes or 0), True


def _file_names(report: bool, frames: bool, several_budgets: bool) -> list[str]:
    wanted = {f"{table}.csv": table != "equal_probes" or several_budgets for table in _TABLES}
    wanted |= {"settings.json": True, "frames.csv": frames, "report.html": report}
    wanted[curve_file(LOSS_AGAINST_PROBES)] = report and several_budgets
    return [name for name in wanted if wanted[name]]


def _in_order(
    jobs: list[Job], finished: Finished, progress: Progress | None
) -> Iterator[tuple[Batch, Outcome]]:
    """Outcomes in the order of their episodes, however the workers finish."""
    early: dict[int, Outcome] = {}
    due, done, total = 0, 0, sum(job.frames for job in jobs)
    if progress:
        progress(done, total)
    for index, outcome in finished:
        early[index] = outcome
        done += jobs[index].frames
        if progress:
            progress(done, total)
        while due in early:
            yield jobs[due].batch, early.pop(due)
            due += 1


def _write_tables(result: RunResult, folder: Path) -> None:
    for name, table in zip(_TABLES, (*result.tables, result.equal_probes), strict=True):
        if table is not None:
            records.write_csv(table, folder / f"{name}.csv")


def _write_report(result: RunResult, detail: RunDetail, loss_counts: np.ndarray, folder: Path) -> None:
    from beamtrack.report import page  # Matplotlib takes longer to load than a small run.

    tables = page.Tables(*(getattr(result, name) for name in _TABLES))
    curves = []
    if result.equal_probes is not None:
        curves = [page.save_curve(LOSS_AGAINST_PROBES, tables, folder / curve_file(LOSS_AGAINST_PROBES))]
    text = page.run_page(tables, curves, detail, loss_counts, result.notes, result.settings)
    (folder / "report.html").write_text(text, encoding="utf-8")
