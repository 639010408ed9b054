"""mmWave beam tracking with few probes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from beamtrack.support.version import __version__ as __version__

# Public names load on first use, so that `beamtrack --help` needs no numerical library.
_HOMES = {
    "Choice": "protocol.interface",
    "Codebook": "radio.codebook",
    "Conditions": "radio.conditions",
    "Decision": "protocol.interface",
    "Episodes": "episodes",
    "Feedback": "radio.feedback",
    "Frame": "protocol.interface",
    "InputError": "support.errors",
    "LearnedTracker": "trackers.learned",
    "Reply": "live.messages",
    "Request": "live.messages",
    "Session": "live.session",
    "Setup": "protocol.interface",
    "State": "protocol.interface",
    "Status": "radio.feedback",
    "Tracker": "protocol.interface",
    "calibrate": "calibration.calibrate",
    "check": "study.check",
    "from_channel": "formats.channels.in_memory",
    "from_cir": "formats.channels.in_memory",
    "inspect": "inspection",
    "load": "sources",
    "make_tracker": "trackers.registry",
    "open_source": "sources",
    "paper": "paper_experiments.experiments",
    "repeat": "study.repeat",
    "run": "runner.run",
    "run_study": "study.study",
    "serve": "live.server",
    "simulate": "sources",
    "train": "training.train",
    "training_data": "training.data",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from beamtrack.calibration.calibrate import calibrate as calibrate
    from beamtrack.episodes import Episodes as Episodes
    from beamtrack.formats.channels.in_memory import from_channel as from_channel
    from beamtrack.formats.channels.in_memory import from_cir as from_cir
    from beamtrack.inspection import inspect as inspect
    from beamtrack.live.messages import Reply as Reply
    from beamtrack.live.messages import Request as Request
    from beamtrack.live.server import serve as serve
    from beamtrack.live.session import Session as Session
    from beamtrack.paper_experiments.experiments import paper as paper
    from beamtrack.protocol.interface import Choice as Choice
    from beamtrack.protocol.interface import Decision as Decision
    from beamtrack.protocol.interface import Frame as Frame
    from beamtrack.protocol.interface import Setup as Setup
    from beamtrack.protocol.interface import State as State
    from beamtrack.protocol.interface import Tracker as Tracker
    from beamtrack.radio.codebook import Codebook as Codebook
    from beamtrack.radio.conditions import Conditions as Conditions
    from beamtrack.radio.feedback import Feedback as Feedback
    from beamtrack.radio.feedback import Status as Status
    from beamtrack.runner.run import run as run
    from beamtrack.sources import load as load
    from beamtrack.sources import open_source as open_source
    from beamtrack.sources import simulate as simulate
    from beamtrack.study.check import check as check
    from beamtrack.study.repeat import repeat as repeat
    from beamtrack.study.study import run_study as run_study
    from beamtrack.support.errors import InputError as InputError
    from beamtrack.trackers.learned import LearnedTracker as LearnedTracker
    from beamtrack.trackers.registry import make_tracker as make_tracker
    from beamtrack.training.data import training_data as training_data
    from beamtrack.training.train import train as train


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'beamtrack' has no attribute {name!r}")
    return getattr(import_module(f"beamtrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
