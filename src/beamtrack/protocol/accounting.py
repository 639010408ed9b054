"""The probe budget, and the base station's record of each frame.

The loop, live sessions and the Gymnasium environment all go through these functions.
"""

import numpy as np

from beamtrack.protocol.interface import Frame, Setup
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Probing
from beamtrack.radio.feedback import Feedback
from beamtrack.radio.streams import episode_keys
from beamtrack.support.errors import InputError
from beamtrack.support.jit import kernel


def _set_b(probing: Probing, codebook: Codebook) -> np.ndarray | None:
    if probing.set_b is None:
        return None
    if probing.set_b == "wide":
        if codebook.servable.all():
            raise InputError("set_b is wide, but the codebook has no wide beams (ones that are not servable)")
        return np.flatnonzero(~codebook.servable)
    if (last := probing.set_b[-1]) >= codebook.beams:
        raise InputError(f"set_b holds beam {last}, but the beams are 0 to {codebook.beams - 1}")
    return np.array(probing.set_b)


def probe_budget(probing: Probing, codebook: Codebook) -> int:
    """The probes allowed in each probing frame, or `InputError` if the settings do not suit the codebook."""
    if (set_b := _set_b(probing, codebook)) is None:
        assert probing.probes is not None
        least = 1 if probing.position_error_m is None else 0
        if not least <= probing.probes <= codebook.beams:
            raise InputError(
                f"probes must be from {least} to the codebook's {codebook.beams} beams, not {probing.probes}"
                + " (0 is for a tracker that uses position; see --position-error-m)" * (not probing.probes)
            )
        return probing.probes
    if probing.probes not in (None, len(set_b)):
        raise InputError(f"probes is {probing.probes}, but set_b has {len(set_b)} beams; leave probes out")
    return len(set_b)


def make_setup(probing: Probing, codebook: Codebook, frame_period_s: float, noise_db: np.ndarray) -> Setup:
    """What trackers are told under these settings."""
    probes, set_b = probe_budget(probing, codebook), _set_b(probing, codebook)
    modes = probing.same_frame, set_b, probing.probe_every, probing.position_error_m
    return Setup(codebook, frame_period_s, probes, noise_db, *modes, probing.handover_ms / 1000)


def first_probes(setup: Setup) -> np.ndarray:
    """[beam] Whether frame 0 probes it: Set B if there is one, and otherwise every servable beam."""
    return setup.codebook.servable if setup.set_b is None else np.isin(np.arange(setup.beams), setup.set_b)


def first_frame(
    setup: Setup, sweep: Feedback, seed: int, episodes: np.ndarray, position_m: np.ndarray | None
) -> Frame:
    """Frame 0 of the numbered episodes[episode], once its report is in."""
    layout = setup.codebook.layout
    middle = layout.order[setup.beams // 2]
    served = layout.nearest_servable[np.where(sweep.strongest >= 0, sweep.strongest, middle)]
    index, spent, acquisitions, acquired = np.zeros((4, len(episodes)), np.int64)
    key = episode_keys(seed, "tracker", episodes)
    return Frame(index, served, spent, acquisitions, acquired, key, position_m)


def next_frame(frame: Frame, position_m: np.ndarray | None) -> Frame:
    """The frame after a settled one."""
    ledger = frame.served, frame.spent, frame.acquisitions, frame.acquired
    return Frame(frame.index + 1, *ledger, frame.key, position_m)


def credit(setup: Setup, frame: Frame) -> np.ndarray:
    """[episode] The probes that this frame may spend without passing the budget, acquisitions included."""
    return _credit(frame.index, frame.spent, frame.acquisitions, setup.probes, setup.probe_every, 0)


def tracking_credit(setup: Setup, frame: Frame) -> np.ndarray:
    """[episode] The most that a tracking frame may probe: the loop lets acquisitions come on top."""
    return _credit(
        frame.index, frame.spent, frame.acquisitions, setup.probes, setup.probe_every, setup.sweep_probes
    )


@kernel
def unspent(probes: int, turn: int, spent: int) -> int:
    """What is left of the budget in the frame that is number `turn` among those with probes."""
    return probes * turn - spent


@kernel
def credit_in(index: int, spent: int, probes: int, probe_every: int) -> int:
    """What one episode may spend in the frame `index`."""
    return 0 if index % probe_every else unspent(probes, index // probe_every, spent)


@kernel
def _credit(
    index: np.ndarray, spent: np.ndarray, acquisitions: np.ndarray, probes: int, probe_every: int, refund: int
) -> np.ndarray:
    """`refund` is how many probes of each acquisition are not counted."""
    left = np.empty(len(index), np.int64)
    for episode in range(len(index)):
        counted = spent[episode] - refund * acquisitions[episode]
        left[episode] = credit_in(index[episode], counted, probes, probe_every)
    return left
