import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from beamtrack import Codebook, Episodes, make_tracker
from beamtrack.loop import play
from beamtrack.radio.response import array_coefficients
from beamtrack.radio.sweeper import Sweeper

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

OUTSIDE_DATA = Path(os.environ.get("BEAMTRACK_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """Records remember far-away files in the user's state folder; the tests get one of their own."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("outside_data") and not OUTSIDE_DATA.is_dir():
        pytest.skip("no outside data: set BEAMTRACK_DATA")


@pytest.fixture(scope="session")
def data():
    """The folder of outside data, for tests marked `outside_data`."""
    return OUTSIDE_DATA


@pytest.fixture(scope="session")
def line_of_sight():
    """Makes episodes with one unit path from true_u[episode, frame]."""

    def make(true_u, elements=64, beams=None, **fields):
        true_u = np.atleast_2d(true_u)
        codebook = Codebook.ula(elements, beams)
        u = true_u.reshape(-1, 1, 1)
        power_db = Sweeper(codebook).coefficient_power_db(
            [array_coefficients(np.ones(u.shape), u, elements)[:, None]]
        )
        return Episodes(power_db.reshape(*true_u.shape, -1), 0.1, codebook, true_u, **fields)

    return make


@pytest.fixture(scope="session")
def losses_db():
    """Plays a spec, and gives loss_db[episode, frame] after frame 0 and the trace."""

    def played(spec, episodes, conditions):
        trace = play(make_tracker(spec), episodes, conditions)
        served_db = np.take_along_axis(episodes.power_db, trace.served[..., None].astype(int), axis=2)[..., 0]
        return (episodes.best_db - served_db)[:, 1:], trace

    return played
