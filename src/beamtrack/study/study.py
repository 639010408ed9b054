"""`run_study`: a grid of runs that can be stopped and resumed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beamtrack.report import curves
from beamtrack.report.columns import is_known
from beamtrack.report.text import printable
from beamtrack.runner import frame_log, records
from beamtrack.runner.batch import Tally, episodes_by_source
from beamtrack.runner.folder import PRIVATE, output_folder
from beamtrack.runner.provenance import Record, describe_sources
from beamtrack.runner.request import anchored_request, names_in_memory
from beamtrack.runner.results import Results
from beamtrack.runner.tables import ResultRows, Totals, as_tables, equal_probes_table, rate_notes
from beamtrack.runner.tracker_specs import name_trackers
from beamtrack.runner.workers import Progress, WorkerPool
from beamtrack.sources import SourceOptions
from beamtrack.study import cluster
from beamtrack.study.grid import StudyFile, cells, grid_points, read_study
from beamtrack.study.pieces import Pieces, open_pieces
from beamtrack.study.schedule import Schedule
from beamtrack.support.errors import InputError, unknown_name
from beamtrack.support.settings import read_toml

_TABLES = ("results", "by_source", "differences", "equal_probes")


@dataclass(frozen=True, repr=False, eq=False)
class StudyResult(Results):
    """What a study found: the tables of `Results`, with a leading column for each axis of the grid.

    Attributes:
        out: The folder that holds the files, if any were written.
        played_pieces: How many pieces this call played.
        reused_pieces: How many it found finished.
    """

    out: Path | None
    played_pieces: int
    reused_pieces: int

    @property
    def results(self) -> pd.DataFrame:
        """`summary`, under the name of its file: a row per point and tracker."""
        return self.summary


def run_study(
    file: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    *,
    frames: bool = False,
    **unknown: Any,
) -> StudyResult:
    """Play whatever pieces of a study are not yet in `out`, then write its tables, curves and report.

    Args:
        file: The study's TOML file, whose paths start from its folder, or a dict with the same keys. In a
            dict, sources may be `Episodes` and trackers may be objects.
        out: The folder for the results. By default it is `NAME-results` in the working folder for a file,
            and for a dict nothing is written.
        workers: How many local processes play. By default one for each core, if the work is worth it.
        scheduler: The address of a Dask scheduler, whose workers then play instead.
        frames: Whether to log every frame, as the study's own key `frames` does.
    """
    for name in unknown:
        if name in StudyFile.__annotations__:
            raise InputError(f"run_study: {name} is a key of the study; put it in the file or the dict")
        raise InputError(
            f"run_study: {unknown_name('keyword', name, ['out', 'workers', 'scheduler', 'frames'])}"
        )
    if workers is not None and scheduler is not None:
        raise InputError("give workers or scheduler, not both: a Dask cluster has its own workers")
    asked = {"frames": True} if frames else {}
    if isinstance(file, Mapping):
        plan = StudyPlan({**file, **asked}, Path(), "study", out)
    else:
        path = Path(file)
        keys = {"title": path.stem} | read_toml(path) | asked
        plan = StudyPlan(keys, path.parent, str(path), f"{path.stem}-results" if out is None else out)
    return plan.play(workers, progress, scheduler)


class StudyPlan:
    """A study that is checked and recorded, with its sources open, but not played.

    Relative paths in its `keys` start from `base`, and `where` opens any message.
    """

    def __init__(self, keys: Mapping[str, Any], base: Path, where: str, out: str | Path | None) -> None:
        self._study = study = read_study(keys, where)
        self._points, self._out = grid_points(study, base, where), None if out is None else Path(out)
        try:
            asked = None if study.trackers is None else name_trackers(study.trackers, base=base)
            self._schedule = schedule = Schedule(study, self._points, asked, base)
            self._labels = [spec.label for spec in schedule.tracker_specs]
            has_bandwidth = study.rate_bandwidth_mhz or any(
                point.options.bandwidth_mhz for point in self._points
            )
            self._curves = curves.plan_curves(
                study.curves,
                {name: cells(values) for name, values in study.grid.items()},
                max(len(opened.sources) for opened in schedule.opened),
                self._labels,
                "rate_mbit_s" if has_bandwidth else "rate_bps_hz",
            )
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
        self.record = self._record(base)

    def _record(self, base: Path) -> Record:
        """Settings on the grid's axes are listed there alone."""
        study, schedule, first = self._study, self._schedule, self._points[0]
        opened, options = schedule.opened[0], asdict(first.options)
        options |= {f"scenario.{key}": value for key, value in options.pop("scenario").items()}
        # The budget follows the size of Set B.
        varied = {"seed", *study.grid, *(["probes"] if "set_b" in study.grid else [])}
        request = {field.name: getattr(study, field.name) for field in fields(study)}
        return Record(
            anchored_request(request, schedule.tracker_specs, base),
            schedule.variants,
            [base, *([self._out.absolute().parent] if self._out else [])],
            command="study",
            title=printable(study.title or "Study"),
            episodes=episodes_by_source(opened.batches, records.source_names(opened.sources)),
            grid=study.grid,
            seeds=[] if "seed" in study.grid else [seeded.seed for seeded in first.conditions],
            conditions={k: v for k, v in asdict(first.conditions[0]).items() if k not in varied},
            source_options={name: value for name, value in options.items() if name not in study.grid},
            sources=list(self._described_sources()),
            in_memory=names_in_memory(study.sources),
        )

    def _described_sources(self) -> Iterator[dict[str, Any]]:
        """Each source once for every combination of the axes that change it."""
        options = {field.name for field in fields(SourceOptions)}
        on_grid = {name: "on the grid" for name in ("snr_db", "noise_db") if name in self._study.grid}
        distinct = {
            id(opened): (point, opened)
            for point, opened in zip(self._points, self._schedule.opened, strict=True)
        }
        for number, (point, opened) in enumerate(distinct.values()):
            at = {name: cell for name, cell in point.cells.items() if name.partition(".")[0] in options}
            for source in describe_sources(opened.sources, opened.fingerprints, point.conditions[0]):
                # The other points' scenarios follow from the first one's and the grid.
                yield source | on_grid | {"at": at} | ({"scenario": None} if number else {})

    def play(
        self, workers: int | None = None, progress: Progress | None = None, scheduler: str | None = None
    ) -> StudyResult:
        """Play the missing pieces, and write the study's files if it has a folder."""
        study, schedule, out, pool = self._study, self._schedule, self._out, WorkerPool(workers)
        with ExitStack() as stack:
            client = None if scheduler is None else stack.enter_context(cluster.connect(scheduler))
            staging = out and stack.enter_context(output_folder(out, "study", self._file_names()))
            store = out / PRIVATE / "pieces.sqlite" if out else ":memory:"
            pieces = stack.enter_context(open_pieces(store, study.frames))
            missing = schedule.jobs(pieces, max(2, cluster.threads(client)) if client else pool.size)
            jobs = [job for job, _ in missing]
            done = schedule.frames - sum(job.frames for job in jobs)
            if progress:
                progress(done, schedule.frames)
            stack.enter_context(pool)
            for index, outcome in cluster.play_on_cluster(jobs, client) if client else pool.play(jobs):
                pieces.save(missing[index][1], outcome)
                done += jobs[index].frames
                if progress:
                    progress(done, schedule.frames)

            log = self._log_frames(pieces, staging) if study.frames else None
            result, drawn = self._result(pieces, pool, log, played=sum(len(job.plays) for job in jobs))
            if out and staging:
                self.record.write(staging, out)
                _write(result, drawn, staging.absolute(), pool)
        if log and out:
            log.moved_to(out)
        return result

    def _file_names(self) -> list[str]:
        written = _TABLES if len(self._study.grid.get("probes", ())) > 1 else _TABLES[:-1]
        tables = [f"{table}.{suffix}" for table in written for suffix in ("csv", "parquet")]
        return [
            *tables,
            *self._curves,
            "settings.json",
            "report.html",
            *[frame_log.FILE] * self._study.frames,
        ]

    def _result(
        self, pieces: Pieces, pool: WorkerPool, log: frame_log.FrameLog | None, played: int
    ) -> tuple[StudyResult, dict[str, curves.Curve]]:
        """The result, and those curves that it has numbers for."""
        first, bandwidth_mhz = self._points[0], self._study.rate_bandwidth_mhz
        # Intervals and figures take seconds, so the workers share them too.
        rows = pool.call(self._summaries(pieces), len(self._points))
        summary, by_source, _ = tables = as_tables(rows, bandwidth_mhz, first.options.bandwidth_mhz)
        drawn = {
            name: curve
            for name, curve in self._curves.items()
            if is_known(curve.y, (by_source if curve.by_source else summary).rows)
        }
        notes = [*self._schedule.notes, *rate_notes(summary, bandwidth_mhz)] + [
            f"{name} is left out: the results hold no {curve.y}"
            for name, curve in self._curves.items()
            if name not in drawn and self._out
        ]
        equal_probes = equal_probes_table(summary, first.conditions[0].probe_every)
        shared = tables, equal_probes, tuple(dict.fromkeys(notes)), self.record.values, log
        return StudyResult(*shared, self._out, played, self._schedule.pieces - played), drawn

    def _summaries(self, pieces: Pieces) -> Iterator[Callable[[], ResultRows]]:
        """A task for each point, which is read from the store only when its turn comes."""
        for point, opened in zip(self._points, self._schedule.opened, strict=True):
            totals = Totals(
                opened.batches, records.source_names(opened.sources), opened.fingerprints, self._labels
            )
            keys_by_seed = (self._schedule.keys(point, opened, seeded) for seeded in point.conditions)
            for batch, *keys in zip(opened.batches, *keys_by_seed, strict=True):
                totals.add(batch, [_over_seeds(pieces, own) for own in zip(*keys, strict=True)])
            yield partial(totals.rows, point.cells)

    def _log_frames(self, pieces: Pieces, folder: Path | None) -> frame_log.FrameLog:
        log = frame_log.FrameLog([source for own in self._schedule.opened for source in own.sources], folder)
        for point, opened in zip(self._points, self._schedule.opened, strict=True):
            at = {"budget" if name == "probes" else name: cell for name, cell in point.cells.items()}
            for seeded in point.conditions:
                own = at | ({"seed": seeded.seed} if self._study.seeds else {})
                for keys in self._schedule.keys(point, opened, seeded):
                    log.add(
                        (label, pieces.frame_rows(key), own)
                        for label, key in zip(self._labels, keys, strict=True)
                    )
        return log


def _over_seeds(pieces: Pieces, keys: tuple[str, ...]) -> Tally:
    """A recorded episode is the same drive under every seed, so its seeds count as one in an interval."""
    return reduce(lambda total, more: Tally(*map(np.add, total, more)), (pieces[key] for key in keys))


def _write(result: StudyResult, drawn: dict[str, curves.Curve], folder: Path, pool: WorkerPool) -> None:
    from beamtrack.report.page import Tables, save_curve, study_page  # Only now is Matplotlib needed.

    tables = Tables(*(getattr(result, name) for name in _TABLES))
    for name, table in zip(_TABLES, tables, strict=True):
        if table is not None:
            records.write_csv(table, folder / f"{name}.csv")
            records.write_parquet(table, result.settings, folder / f"{name}.parquet")
    tasks = (partial(save_curve, curve, tables, folder / name) for name, curve in drawn.items())
    page = study_page(tables, pool.call(tasks, len(drawn)), result.notes, result.settings)
    (folder / "report.html").write_text(page, encoding="utf-8")
