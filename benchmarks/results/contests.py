"""The data sets of the results page, and the conditions under which each is played."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import beamtrack
from beamtrack import Codebook

DEEPSENSE = tuple(f"deepsense/scenario{number}.npz" for number in (1, 3, 5, 9))
UMA, UMA_TRAINED_ON, UMA_HELD_OUT = "uma/planar.npz", slice(80), slice(80, None)
SECTORS_TRAINED_ON, SECTORS_HELD_OUT = slice(9), slice(9, None)
SET_B = (1, 5, 9, 13, 19, 23, 27, 31, 32, 36, 40, 44, 50, 54, 58, 62)


@dataclass(frozen=True)
class Contest:
    """`tuned_on` is the built-in scenario that is most like the data, on which rivals are fitted again."""

    title: str
    sources: tuple
    probes: int
    metric: str
    noise: dict = field(default_factory=dict)
    tuned_on: str | None = None

    @property
    def tuning(self):
        return f"{self.tuned_on}-{self.probes}"


AT_30_DB = {"snr_db": 30}
LINES = (
    Contest("QuaDRiGa UMi", ("drives/quadriga_umi.npz",), 4, "rate_gap", AT_30_DB, "blockage"),
    Contest("Étoile", ("drives/raytraced_etoile.npz",), 8, "rate_gap", AT_30_DB, "blockage"),
    Contest("roundabout", ("quadriga/roundabout",), 1, "loss_db", {"snr_db": 20}, "street"),
    Contest("DeepSense", DEEPSENSE, 4, "loss_db", tuned_on="testbed"),
)
SITE_TRAINED = Contest("DeepSense, site-trained", DEEPSENSE, 4, "loss_db")
CITY = tuple(
    Contest(f"city {name}", (name,), probes, "rate_gap", AT_30_DB)
    for name, probes in (("planar", 4), ("pairs", 16), ("cells", 16), ("sectors", 4))
)
CELLS, SECTORS = CITY[2:]
BEAM_MANAGEMENT = {
    "16 narrow beams, same frame": {"set_b": SET_B, "same_frame": True},
    "8 wide beams, same frame": {"set_b": "wide", "same_frame": True},
    "8 beams of the tracker's choice, same frame": {"probes": 8, "same_frame": True},
    "16 narrow beams in every 4th frame": {"set_b": SET_B, "same_frame": True, "probe_every": 4},
    "16 narrow beams, a frame ahead": {"set_b": SET_B},
}


@cache
def load(data, source):
    """A file under `data`, or one of the city's four codebooks swept along its paths."""
    if "/" in source:
        return beamtrack.load(data / source)
    paths, options = data / "city/paths.npz", {"bandwidth_mhz": 100, "transmitter": 0}
    if source == "sectors":
        sectors = beamtrack.load(paths, codebook=data / "patterns/talon.npz", **options)
        return replace(sectors, codebook=Codebook(sectors.codebook.beams, unordered=True))
    beam_u, beam_v = np.meshgrid((np.arange(16) + 0.5) / 8 - 1, (np.arange(8) + 0.5) / 8 - 0.75)
    grid = Codebook(beam_u.size, beam_u.ravel(), beam_v=beam_v.ravel(), array_shape=(8, 8))
    if source != "planar":
        options |= {"ue_array": "1x4", "ue_panels": 2}
    if source == "cells":
        del options["transmitter"]
    with TemporaryDirectory() as folder:
        np.savez(codebook := Path(folder) / "grid.npz", **grid.arrays())
        return beamtrack.load(paths, codebook=codebook, element_pattern="38.901", **options)
