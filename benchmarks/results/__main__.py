"""Make docs/results.md and its figures: python benchmarks/results DATA [WORK]

DATA holds the outside files that the page lists. Models trained on them stay in WORK (out/results by
default), and are reused; delete that folder after changing a tracker.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import drawing
import jinja2
import model_card
import models
import pandas as pd
from contests import BEAM_MANAGEMENT, CELLS, CITY, LINES, SITE_TRAINED, load
from measuring import adapted_sectors, beam_management, curves, verdict

import beamtrack

ROOT = Path(__file__).parents[2]
GOOD_ENOUGH = 0.98
CONTESTS = (*LINES, SITE_TRAINED, *CITY)


def at_their_budgets(tables):
    """[tracker, contest] The result with shipped settings at each contest's own budget."""
    shipped = {
        contest.title: table[(table["budget"] == contest.probes) & ~table["tuned"]].set_index("tracker")[
            contest.metric
        ]
        for contest, table in tables
        if contest.title != SITE_TRAINED.title
    }
    return pd.DataFrame(shipped).reindex(
        dict.fromkeys(name for own in shipped.values() for name in own.index)
    )


def calibration(data, contests):
    return model_card.calibration(
        (load(data, source), {"probes": contest.probes} | contest.noise)
        for contest in contests
        for source in contest.sources
    )


def main(data, work):
    work.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(2) as pool:
        for training in [pool.submit(models.train, data, *job) for job in models.trainings(work)]:
            training.result()
        tables = pool.map(partial(curves, data, work), CONTESTS)
        cases = pool.map(model_card.case, model_card.CASES)
        managed = pool.map(partial(beam_management, data, work), BEAM_MANAGEMENT)
        tables, cases, managed = list(zip(CONTESTS, tables, strict=True)), list(cases), list(managed)
    probes, overhead = (
        beamtrack.run_study(ROOT / "examples" / "studies" / f"{name}.toml", work / name).results
        for name in ("probes", "overhead")
    )
    on_lines = tables[: len(LINES) + 1]
    rates = overhead.pivot(index=["probe_us", "frame_period_ms"], columns="tracker", values="rate_bps_hz")
    panels = [(contest.title, table, contest.metric) for contest, table in on_lines]
    drawing.draw_probes([*panels, ("built-in scenarios", probes, "loss_db")])
    drawing.draw_overhead(rates)
    drawing.draw_one_drive()

    site_trained, cells = on_lines[-1][1], tables[CONTESTS.index(CELLS)][1]
    page = jinja2.Template(
        Path(__file__).with_name("page.md").read_text(), trim_blocks=True, keep_trailing_newline=True
    )
    text = page.render(
        verdicts=[verdict(contest, table) for contest, table in tables],
        contests=[*LINES, *CITY],
        shipped=at_their_budgets(tables),
        site_trained=site_trained[site_trained["budget"] == SITE_TRAINED.probes],
        cells=cells[cells["budget"] == CELLS.probes].nlargest(5, "net_share"),
        sectors=adapted_sectors(data, work),
        managed=dict(zip(BEAM_MANAGEMENT, managed, strict=True)),
        models=models,
        sweep_share=(rates["sweep"] / rates["belief"]).unstack(),
        good_enough=GOOD_ENOUGH,
        cases=cases,
        calibration={
            "simulated line": model_card.calibration([model_card.simulated("as usual")]),
            "simulated ring": model_card.calibration([model_card.simulated("a ring of 4 panels")]),
            "QuaDRiGa and ray-traced lines": calibration(data, LINES[:3]),
            "DeepSense": calibration(data, LINES[3:]),
            **{contest.title: calibration(data, [contest]) for contest in CITY},
        },
    )
    (ROOT / "docs" / "results.md").write_text(text)


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(
        Path(sys.argv[1]).resolve(), Path(sys.argv[2] if sys.argv[2:] else ROOT / "out" / "results").resolve()
    )
