"""The trainings behind the results page. Each writes a model into the work folder, unless it is there."""

from contests import (
    BEAM_MANAGEMENT,
    LINES,
    SECTORS,
    SECTORS_TRAINED_ON,
    SITE_TRAINED,
    UMA,
    UMA_TRAINED_ON,
    load,
)

import beamtrack

REFITTED = ("pathmap", "scan", "pf")
NETWORKS = ("belief", "classifier")
FIT_MINUTES, NETWORK_MINUTES, SITE_MINUTES = 0.3, 2.5, 1


def _path(work, name, what):
    return work / f"{name}-{what}.{'onnx' if name in NETWORKS else 'toml'}"


def tuned_specs(work, contest):
    """For each tracker that is trained for a contest, its spec for each of the contest's sources."""
    if contest == SITE_TRAINED:
        folds = range(len(contest.sources))
        return {
            name: [f"{name}:model={_path(work, name, fold)}" for fold in folds]
            for name in NETWORKS + REFITTED
        }
    return {
        name: [f"{name}:model={_path(work, name, contest.tuning)}"] * len(contest.sources)
        for name in REFITTED * bool(contest.tuned_on)
    }


def site_specs(work, case):
    """For each network, its spec after training for one of 3GPP's cases, or for the city's sectors."""
    what = "sectors" if case == SECTORS else f"uma{list(BEAM_MANAGEMENT).index(case)}"
    return {name: f"{name}:model={_path(work, name, what)}" for name in NETWORKS}


def trainings(work):
    """The arguments of `train` for each missing model, the longest first."""
    jobs = {}
    for name in NETWORKS + REFITTED:
        for fold, held_out in enumerate(SITE_TRAINED.sources):
            others = [(source, slice(None)) for source in SITE_TRAINED.sources if source != held_out]
            minutes = NETWORK_MINUTES if name in NETWORKS else FIT_MINUTES
            jobs[_path(work, name, fold)] = name, others, minutes, {"probes": SITE_TRAINED.probes}
    for name in NETWORKS:
        conditions = {"probes": SECTORS.probes} | SECTORS.noise
        jobs[_path(work, name, "sectors")] = name, [("sectors", SECTORS_TRAINED_ON)], SITE_MINUTES, conditions
        for number, conditions in enumerate(BEAM_MANAGEMENT.values()):
            jobs[_path(work, name, f"uma{number}")] = name, [(UMA, UMA_TRAINED_ON)], SITE_MINUTES, conditions
    for contest in LINES:
        for name in REFITTED:
            conditions = {"probes": contest.probes} | contest.noise
            jobs[_path(work, name, contest.tuning)] = name, [contest.tuned_on], FIT_MINUTES, conditions
    return [(out, *job) for out, job in jobs.items() if not out.exists()]


def train(data, out, name, sources, minutes, conditions):
    """Each source is a scenario, or a file with a slice of its episodes."""
    sources = [own if isinstance(own, str) else load(data, own[0]).select(own[1]) for own in sources]
    options = {"start": None if name == "classifier" else "shipped", "minutes": minutes, "workers": 1}
    beamtrack.train(sources, name, out=out, overwrite=True, **options, **conditions)
