"""Time beamtrack beside its peers in one run, and print the tables of docs/speed.md.

    python benchmarks/speed.py [peers] [codebooks] [study] [scale] [training]

Both sides run on one thread, in turns, and each figure is the best of several rounds.
"""

import os

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import beamtrack
from beamtrack.loop import Loop, play
from beamtrack.metrics import episode_sums, score_frames
from beamtrack.simulation.scenario import open_scenario
from beamtrack.simulation.scene import Scene
from beamtrack.trackers.registry import BUILT_IN

ROUNDS = 7
CONDITIONS = beamtrack.Conditions(probes=5, snr_db=20)
TWELVE_PATHS = {
    "world.walls.count": 10,
    "world.clusters.count": 0,
    "world.short_blockage.share": 0,
    "world.shadowing_db": 0,
}
PLANAR_ARRAY = {"array.shape": "8x8", "array.pattern": "38.901", "station.tilt_deg": 10}
NEED_MORE_THAN_A_LINE = ("classifier", "position", "hierarchy")  # A trained model, or wide beams.
STUDY = """
sources = ["street"]
trackers = ["belief", "pf"]
episodes = 3000
grid = { snr_db = [10, 15, 20, 25, 30] }
"""


def best_seconds(*works, rounds=ROUNDS):
    """The shortest time of each work, taking turns so that all meet the same load."""
    seconds = np.empty((rounds, len(works)))
    for row in seconds:
        for place, work in enumerate(works):
            began = time.perf_counter()
            work()
            row[place] = time.perf_counter() - began
    return seconds.min(axis=0)


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*titles):
    print()
    show(*titles)
    show(*["---"] * len(titles))


def show_ratio(work, peer, ours, theirs):
    show(work, peer, f"{ours * 1e6:.3g}", f"{theirs * 1e6:.3g}", f"{theirs / ours:.1f}×")


def play_and_score(name, episodes):
    trace = play(beamtrack.make_tracker(name), episodes, CONDITIONS)
    episode_sums(
        score_frames(episodes, trace.served, trace.probes, trace.acquired, trace.noise_db, CONDITIONS)
    )


def decisions(name, episodes):
    """A function that makes one user's decisions again from recorded reports: `update`, then `decide`."""
    tracker, loop, steps = beamtrack.make_tracker(name), Loop(episodes, CONDITIONS), []
    first = (loop.setup, loop.feedback, loop.frame)
    play(
        tracker,
        episodes,
        CONDITIONS,
        observe=lambda loop, *_: steps.append((loop.feedback, loop.frame, loop.upcoming)),
    )

    def run():
        state = tracker.start(*first)
        for feedback, frame, upcoming in steps:
            state = tracker.update(loop.setup, state, feedback, frame)
            tracker.decide(loop.setup, state, upcoming)

    return run


def against_peers():
    head("work", "peer", "ours, µs", "peer, µs", "ratio")
    for part in (filters, channels, networks, tables):
        part()


def filters():
    import peers

    line = beamtrack.load("roundabout", episodes=256)
    planar = beamtrack.load("roundabout", episodes=256, array="8x8")
    line_rivals, planar_rivals = {"Stone Soup": peers.stone_soup_pf}, {}
    if find_spec("particles"):
        line_rivals["particles"], planar_rivals["particles"] = peers.particles_pf, peers.particles_planar_pf
    for work, name, episodes, drive, rivals in (
        ("`pf`, a frame", "pf", line, peers.Drive(line), line_rivals),
        ("`pf`, 8 × 8 elements, a frame", "pf", planar, peers.PlanarDrive(planar), planar_rivals),
        ("`ukf`, a frame", "ukf", line, peers.Drive(line), {"FilterPy": peers.filterpy_ukf}),
    ):
        frames = episodes.lengths[0] - 1
        ours, *theirs = best_seconds(
            partial(play_and_score, name, episodes), *(partial(run, drive) for run in rivals.values())
        )
        for peer, seconds in zip(rivals, theirs, strict=True):
            show_ratio(work, peer, ours / frames / len(episodes), seconds / frames)


def simulate_coefficients(scenario, position_m):
    for (link,) in Scene(scenario.settings, 0, position_m, 0).links():
        scenario.sweeper.coefficients(link)


def channels():
    import peers

    for array, changes in (("64 elements", {}), ("8 × 8 elements", PLANAR_ARRAY)):
        scenario = open_scenario("highway", TWELVE_PATHS | changes)
        position_m, (link,) = scenario.positions_m(0, 16, 0), scenario.scene(0, 1, 0).links()[0]
        ours, theirs = best_seconds(
            partial(simulate_coefficients, scenario, position_m),
            peers.quadriga_lib_channel(link, scenario.codebook.shape, position_m[0]),
        )
        episodes, snapshots, _ = position_m.shape
        show_ratio(
            f"channel, {array}, 12 paths", "quadriga-lib", ours / snapshots / episodes, theirs / snapshots
        )


def networks():
    import peers

    one = beamtrack.load("roundabout", episodes=1)
    frames = one.lengths[0] - 1
    *ours, theirs = best_seconds(
        decisions("lstm", one), decisions("belief", one), peers.eager_lstm(frames), rounds=25
    )
    for name, seconds in zip(("lstm", "belief"), ours, strict=True):
        show_ratio(
            f"`{name}`, one user's decision", "the LSTM in eager PyTorch", seconds / frames, theirs / frames
        )


def tables():
    with TemporaryDirectory() as folder:
        wide, long = Path(folder) / "wide.csv", Path(folder) / "long.csv"
        frames = beamtrack.simulate("testbed", wide, episodes=1640).frames
        power_db = beamtrack.load("testbed", episodes=769).power_db
        episode, frame, beam = np.indices(power_db.shape).reshape(3, -1)
        columns = {"episode": episode, "time_s": frame / 10, "beam": beam, "power_db": power_db.ravel()}
        pd.DataFrame(columns).to_csv(long, index=False)
        for work, path, rows in (
            ("a CSV of 100,000 frames × 64 beams, a row", wide, frames),
            ("a long CSV of 3 million readings, a row", long, power_db.size),
        ):
            with pd.option_context("mode.max_threads", 1):  # It heeds no OMP_NUM_THREADS.
                seconds = best_seconds(partial(beamtrack.load, path), partial(pd.read_csv, path), rounds=3)
            show_ratio(work, "`pandas.read_csv`", *seconds / rows)


def belief_by_codebook():
    """The loop is included."""
    head("`belief`, µs a frame", "beams", "one user", "each of 16", "the second, over `planar`")
    tracker, rows = beamtrack.make_tracker("belief"), {}
    for name, probes in (("street", 8), ("planar", 4), ("handheld", 16), ("handover", 16)):
        batch, conditions = beamtrack.load(name, episodes=16), beamtrack.Conditions(probes=probes)
        seconds = best_seconds(
            *(partial(play, tracker, own, conditions) for own in (batch.take(0, 1), batch))
        )
        rows[name] = batch.codebook.beams, *(1e6 * seconds / [batch.lengths[0], batch.lengths.sum()])
    for name, (beams, alone, each) in rows.items():
        show(f"`{name}`", f"{beams:,}", f"{alone:.0f}", f"{each:.0f}", f"{each / rows['planar'][2]:.1f}×")


def command(*arguments, folder):
    subprocess.run(
        [sys.executable, "-m", "beamtrack", *map(str, arguments)], cwd=folder, check=True, capture_output=True
    )


def study_on_two_cores():
    with TemporaryDirectory() as folder:
        (Path(folder) / "study.toml").write_text(STUDY)
        command("run", "street", "--tracker", "belief,pf", "--episodes", 1, folder=folder)
        works = (
            partial(command, "study", "study.toml", "--workers", n, "--out", n, folder=folder) for n in (1, 2)
        )
        one, two = best_seconds(*works, rounds=1)
    head("a study of 4.5 million frames", "one core, s", "two cores, s", "ratio")
    show("`beamtrack study`", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}×")


def at_scale():
    """Drives of 20 frames, so that 10,000 of them at 512 beams make a file of 400 MB."""
    sizes, columns = [(episodes, beams) for episodes in (1, 10_000) for beams in (16, 512)], {}
    with TemporaryDirectory() as folder:
        for episodes, beams in sizes:
            path, out = Path(folder) / f"{episodes}-{beams}.npz", Path(folder) / "out"
            shape = {"episodes": episodes, "elements": beams // 2, "scenario": {"duration_s": 1.9}}
            works = {
                "`simulate`": partial(beamtrack.simulate, "street", path, overwrite=True, **shape),
                "`load`": partial(beamtrack.load, path),
                "`inspect`": partial(
                    beamtrack.inspect, path, out=Path(folder) / f"{episodes}-{beams}.png", overwrite=True
                ),
            }
            works |= {
                f"`run`, `{name}`": partial(beamtrack.run, path, name, probes=5, workers=1)
                for name in BUILT_IN
                if name not in NEED_MORE_THAN_A_LINE
            }
            works["`run`, `pf`, with the report"] = partial(
                beamtrack.run, path, "pf", probes=5, workers=1, out=out
            )
            arguments = ("run", path, "--tracker", "pf", "--probes", 5, "--workers", 1, "--out", out)
            works["the same as a command"] = partial(command, *arguments, folder=folder)
            for name, work in works.items():
                columns.setdefault(name, []).append(best_seconds(work, rounds=2 if episodes == 1 else 1)[0])
    head("seconds", *(f"{episodes:,} × {beams} beams" for episodes, beams in sizes))
    for name, seconds in columns.items():
        show(name, *(f"{value:.3g}" for value in seconds))


def training(seconds=6):
    """Training stops by the clock, so what counts is the steps that it takes and the time that it adds."""
    head(f"`train --from shipped` for {seconds} s", "episodes × beams", "steps a second", "seconds in all")
    with TemporaryDirectory() as folder:
        path, out = Path(folder) / "sweeps.npz", Path(folder) / "model.onnx"
        for episodes, beams in product((2, 10_000), (16, 512)):
            beamtrack.simulate(
                "street",
                path,
                episodes=episodes,
                elements=beams // 2,
                scenario={"duration_s": 1.9},
                overwrite=True,
            )
            for name in ("belief", "lstm"):
                ticks = []
                work = partial(
                    beamtrack.train,
                    path,
                    name,
                    start="shipped",
                    minutes=seconds / 60,
                    out=out,
                    overwrite=True,
                )
                total = best_seconds(
                    partial(work, progress=lambda _, marks, ticks=ticks: ticks.append(marks)), rounds=1
                )[0]
                show(
                    f"`{name}`",
                    f"{episodes:,} × {beams}",
                    f"{ticks.count(None) / seconds:.0f}",
                    f"{total:.1f}",
                )
    training_on_two_cores()


def steps_a_second(name, workers, seconds=20):
    """From the first step to the last, which leaves out the workers' start."""
    stepped_s = []

    def note(share, score):
        if score is None and share > 0:
            stepped_s.append(time.perf_counter())

    with TemporaryDirectory() as folder:
        out = Path(folder) / "model.onnx"
        beamtrack.train("testbed", name, out=out, minutes=seconds / 60, workers=workers, progress=note)
    return (len(stepped_s) - 1) / (stepped_s[-1] - stepped_s[0])


def training_on_two_cores():
    head("`train testbed`, steps a second", "one core", "two cores", "ratio")
    for name in ("belief", "lstm", "classifier"):
        one, two = (steps_a_second(name, workers) for workers in (1, 2))
        show(f"`{name}`", f"{one:.1f}", f"{two:.1f}", f"{two / one:.2f}×")


if __name__ == "__main__":
    parts = {
        "peers": against_peers,
        "codebooks": belief_by_codebook,
        "study": study_on_two_cores,
        "scale": at_scale,
        "training": training,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
