"""Pins what each tracker decides and what each network is given. After an intended change, record again:

python tests/golden/test_golden.py
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from beamtrack import Codebook, Conditions, Episodes, make_tracker
from beamtrack.loop import play
from beamtrack.study.check_drives import moving
from beamtrack.trackers import belief, lstm
from beamtrack.trackers.registry import BUILT_IN

TRACES, NETWORK_INPUTS = (Path(__file__).with_name(name) for name in ("traces.json", "network_inputs.npz"))
SPECS = [
    *(name for name in BUILT_IN if name not in ("classifier", "position")),
    "lstm:adaptive=true",
    "pf:sweeps_on_top=true",
]
NETWORKS = {"belief": belief.INPUTS, "lstm": lstm.INPUTS}
PINNED_FRAMES = [0, 1, 9, 22, 30]


def drive(elements, beams):
    """A direct path that is blocked in frames 20 to 27, and a reflection. Rounded, to be portable."""
    frame, codebook = np.arange(40), Codebook.ula(elements, beams)
    direct_u, reflected_u = -0.55 + 0.012 * frame + 0.0002 * frame**2, 0.6 - 0.004 * frame
    direct, reflected = (
        np.abs(np.exp(1j * np.pi * np.outer(u, np.arange(elements))) @ codebook.weights) ** 2
        for u in (direct_u, reflected_u)
    )
    power = direct * np.where((frame >= 20) & (frame < 28), 1e-3, 1)[:, None] + 0.05 * reflected + 0.02
    return Episodes(np.round(80 * np.log10(power))[None] / 8 - 80, 0.1, codebook)


CASES = {
    "described": (drive(16, 32), Conditions(probes=5, snr_db=25)),
    "wide and undescribed": (replace(drive(6, 48), codebook=Codebook(48)), Conditions(probes=4)),
    "imperfect reports": (
        drive(16, 32),
        Conditions(probes=6, snr_db=25, lost_share=0.15, late_frames=2, rsrp_beams=4, seed=3),
    ),
}


LINE_CASES = list(CASES)
CASES["planar with wide beams, pairs and cells"] = (
    replace(moving(frozenset({"planar", "wide", "pairs", "cells"})).take(3, 4), snr_db=None),
    Conditions(probes=12, snr_db=25),
)
PLAYS = [
    (spec, case)
    for spec in SPECS
    for case in CASES
    if not spec.startswith(("hierarchy",) if case in LINE_CASES else "lstm")
]


def decisions(spec, case):
    """Each frame's served beam, and after a colon the probed ones, or * for an acquisition."""
    frames = []

    def note(loop, state, decision):
        probed = (
            "*"
            if loop.frame.acquired[0] == loop.frame.index[0]
            else ",".join(map(str, np.flatnonzero(loop.probed[0])))
        )
        frames.append(f"{loop.frame.served[0]}:{probed}")

    play(make_tracker(spec), *CASES[case], observe=note)
    return " ".join(frames)


def network_inputs(name, case):
    """Each input[pinned frame, ...] by name."""
    shipped, calls = make_tracker(name), []

    def run(inputs, *names):
        calls.append([array[0].copy() for array in inputs])
        return shipped.network.run(inputs, *names)

    play(shipped.with_network(replace(shipped.network, run=run)), *CASES[case])
    return {
        f"{name}/{case}/{key}": np.stack([calls[frame][place] for frame in PINNED_FRAMES])
        for place, key in enumerate(NETWORKS[name])
    }


@pytest.mark.parametrize(("spec", "case"), PLAYS)
def test_each_tracker_decides_as_recorded(spec, case):
    assert decisions(spec, case).split() == json.loads(TRACES.read_text())[f"{spec}, {case}"].split()


@pytest.mark.parametrize("case", LINE_CASES)
@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_is_given_what_was_recorded(name, case):
    with np.load(NETWORK_INPUTS) as recorded:
        for key, given in network_inputs(name, case).items():
            np.testing.assert_allclose(given, recorded[key], rtol=2e-3, atol=2e-3, err_msg=key)


if __name__ == "__main__":
    traces = {f"{spec}, {case}": decisions(spec, case) for spec, case in PLAYS}
    TRACES.write_text(json.dumps(traces, indent=1) + "\n")
    np.savez_compressed(
        NETWORK_INPUTS,
        **{
            key: given.astype(np.float16)
            for name in NETWORKS
            for case in LINE_CASES
            for key, given in network_inputs(name, case).items()
        },
    )
