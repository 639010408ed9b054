"""Random budgets, modes of probing and kinds of feedback."""

from typing import Literal, NamedTuple

import numpy as np

from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Conditions
from beamtrack.training.curriculum.worlds import pick

_MOST_PROBES = 256


class Play(NamedTuple):
    """How a family's episodes are cut and played. Each share is of its batches.

    Attributes:
        budgets, frames: Those to draw from. A few batches have any budget up to half of the codebook.
        noisy_share: With added noise, whose power trackers are told.
        own_noise_share: Of the others, those with a floor and jitter, of which trackers are not told.
        sparse_share: With probes only in every second to eighth frame.
        uneven_share: With frames that were logged at uneven times.
        flawed_share: With beams that fail and a receiver that saturates.
    """

    budgets: tuple[int, ...]
    usual_period_ms: float
    frames: tuple[int, ...] = (128,)
    likeliest_snr_db: float = 30
    noisy_share: float = 0.88
    own_noise_share: float = 0.5
    standing_share: float = 0.03
    same_frame_share: float = 0.08
    set_b_share: float = 0.03
    sparse_share: float = 0.04
    uneven_share: float = 0.0
    flawed_share: float = 0.0


def draw_conditions(
    play: Play, codebook: Codebook, can_choose: bool, random: np.random.Generator
) -> Conditions:
    """All but the noise and the seed. Only a tracker that `can_choose` gets same-frame reports."""
    same_frame = random.random() < play.same_frame_share and can_choose
    set_b = _set_b(codebook, random) if random.random() < play.set_b_share else None
    late_frames = pick(random, (1, 1, 2, 2, 3, 5)) if random.random() < 0.1 else 0
    return Conditions(
        probes=None if set_b else _budget(play, codebook, random),
        same_frame=same_frame,
        set_b=set_b,
        probe_every=pick(random, (2, 2, 3, 4, 4, 5, 6, 8)) if random.random() < play.sparse_share else 1,
        lost_share=random.uniform(0.02, 0.35) if random.random() < 0.12 else 0.0,
        late_frames=0 if same_frame else late_frames,
        rsrp_beams=pick(random, (4, 4, 4, 2)) if random.random() < 0.1 else 0,
    )


def _budget(play: Play, codebook: Codebook, random: np.random.Generator) -> int:
    most = min(codebook.servable_beams // 2, _MOST_PROBES)
    if random.random() < 0.05:
        return round(most ** random.uniform(0.6, 1))
    return min(pick(random, play.budgets), most)


def _set_b(codebook: Codebook, random: np.random.Generator) -> tuple[int, ...] | Literal["wide"]:
    """The wide beams, or a quarter to an eighth of the others: staggered, on a regular grid, or anywhere."""
    layout, servable = codebook.layout, codebook.servable
    if not servable.all() and random.random() < 0.5:
        return "wide"
    step = pick(random, (4, 4, 4, 6, 8))
    row = np.zeros(codebook.beams, int)
    if "planar" in layout.names:
        row[servable] = np.unique(layout.coordinates[servable, 1], return_inverse=True)[1]
    # A station's beams are numbered row by row.
    first_of_row = np.full(row.max() + 1, codebook.beams)
    np.minimum.at(first_of_row, row, layout.station_beam)
    column = layout.station_beam - first_of_row[row] + random.integers(step)
    kind = pick(random, {"staggered": 65, "regular": 25, "anywhere": 10})
    if kind == "regular" and row.any():
        chosen = (row % 2 == random.integers(2)) & (column % (step // 2) == 0)
    else:
        chosen = (column + random.permutation(step)[row % step] + layout.link) % step == 0
    beams, count = np.flatnonzero(chosen & servable), max(codebook.servable_beams // step, 2)
    if kind == "anywhere" or not count / 1.5 <= len(beams) <= count * 1.5 or len(beams) < 2:
        beams = random.choice(np.flatnonzero(servable), count, replace=False)
    return tuple(beams.tolist())
