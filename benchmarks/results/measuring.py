"""The measurements behind the results page."""

import numpy as np
import pandas as pd
from contests import BEAM_MANAGEMENT, SECTORS, SECTORS_HELD_OUT, SITE_TRAINED, UMA, UMA_HELD_OUT, load
from models import site_specs, tuned_specs

import beamtrack
from beamtrack.loop import play
from beamtrack.metrics import SUMS, Estimates, episode_sums, score_frames
from beamtrack.metrics.equal_probes import SPENT, at_equal_probes, frontier
from beamtrack.protocol.layouts import ready_for

SEEDS = (0, 1, 2, 3)
BUDGETS = (1, 2, 3, 4, 6, 8, 12, 16)
RIVALS = ("pathmap", "scan", "lstm", "pf", "ekf", "ukf", "tabu", "thompson", "window", "hold")


def sums_of(spec, episodes, observe=None, **conditions):
    """sums[episode, SUMS] of one play."""
    conditions = beamtrack.Conditions(**conditions)
    trace = play(beamtrack.make_tracker(spec), episodes, conditions, observe=observe)
    played = (trace.served, trace.probes, trace.acquired, trace.noise_db)
    return episode_sums(score_frames(episodes, *played, conditions, trace.best_rank))


def summary_of(name, specs, sources, seeds=SEEDS, **conditions):
    """A summary row for a spec on each of the sources, pooled over them and the seeds."""
    sums = [
        sum(sums_of(spec, episodes, seed=seed, **conditions) for seed in seeds)
        for spec, episodes in zip(specs, sources, strict=True)
    ]
    totals = dict(zip(SUMS, np.concatenate(sums).sum(axis=0), strict=True))
    net_share = totals["net_rate"] / totals["best_rate"] if totals["best_rate"] else np.nan
    return Estimates(np.concatenate(sums)[:, None]).rows([name])[0] | {"net_share": net_share}


def can_play(spec, episodes, **conditions):
    try:
        ready_for(beamtrack.Conditions(**conditions), episodes.codebook, beamtrack.make_tracker(spec))
    except beamtrack.InputError:
        return False
    return True


def curves(data, work, contest):
    """A row for each tracker, shipped and tuned, at each budget; beyond lines, rivals play at two."""
    sources = [load(data, source) for source in contest.sources]
    layout = sources[0].codebook.layout.names
    shipped = [] if contest == SITE_TRAINED else ["belief", *RIVALS, *["a3"] * ("cells" in layout)]
    players = [(name, False, [name] * len(sources)) for name in shipped]
    players += [(name, True, specs) for name, specs in tuned_specs(work, contest).items()]
    return pd.DataFrame(
        summary_of(name, specs, sources, probes=probes, **contest.noise) | {"tuned": tuned, "budget": probes}
        for name, tuned, specs in players
        if can_play(specs[0], sources[0])
        for probes in (BUDGETS if layout == {"line"} else _budgets_near(contest.probes, name))
    )


def _budgets_near(probes, name):
    return [probes * quarters // 4 for quarters in ((1, 2, 3, 4) if name == "belief" else (3, 4))]


def best_rival(table, metric, probes):
    """The name and the value of the best tracker but `belief`, if each may spend `probes` a frame."""
    rivals = at_equal_probes(table[table["tracker"] != "belief"], [probes], metric).set_index("tracker")[
        metric
    ]
    return rivals.idxmin(), rivals.min()


def verdict(contest, table):
    ours, metric = table[table["tracker"] == "belief"], contest.metric
    own = ours[ours["budget"] == contest.probes].iloc[0]
    rival, rival_value = best_rival(table, metric, own[SPENT])
    line = np.log(frontier(ours, metric)[[SPENT, metric]])
    return {
        "contest": contest,
        "value": own[metric],
        "low": own[f"{metric}_lo"],
        "high": own[f"{metric}_hi"],
        "spent": own[SPENT],
        "rival": rival,
        "rival_value": rival_value,
        "matching": np.exp(np.interp(-np.log(rival_value), -line[metric], line[SPENT], right=np.nan)),
    }


def on_held_out(work, case, drives, names, seeds, **conditions):
    """A row for each of the named trackers as shipped, and for the networks that learned the other drives."""
    specs = {f"`{name}`": name for name in names}
    specs |= {
        f"`{name}`{', adapted' * (name == 'belief')}": spec for name, spec in site_specs(work, case).items()
    }
    rows = [summary_of(name, [spec], [drives], seeds, **conditions) for name, spec in specs.items()]
    return pd.DataFrame(rows).set_index("tracker")


def beam_management(data, work, case):
    drives, names = (
        load(data, UMA).select(UMA_HELD_OUT),
        ("hold", "hierarchy", "scan", "pathmap", "pf", "belief"),
    )
    return on_held_out(work, case, drives, names, SEEDS[:1], **BEAM_MANAGEMENT[case])


def adapted_sectors(data, work):
    drives, conditions = (
        load(data, "sectors").select(SECTORS_HELD_OUT),
        {"probes": SECTORS.probes} | SECTORS.noise,
    )
    return on_held_out(work, SECTORS, drives, ("hold", "pathmap", "belief"), SEEDS, **conditions)
