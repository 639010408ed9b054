"""The base of trackers that are a recurrent PyTorch network, trained by `beamtrack train` for one codebook.

Training exports the network to ONNX, so running it needs no PyTorch.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from beamtrack.protocol.accounting import credit
from beamtrack.protocol.interface import Choice, Decision, Frame, Setup, State
from beamtrack.protocol.layouts import tracker_name
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.feedback import Feedback, Status
from beamtrack.radio.layout import LAYOUTS
from beamtrack.radio.neighbours import Side
from beamtrack.support.errors import InputError
from beamtrack.support.jit import kernel
from beamtrack.support.settings import Count
from beamtrack.trackers.codebook_identity import check_codebook
from beamtrack.trackers.models import Network, open_network

INPUTS, OUTPUTS = ("features", "memory"), ("next_memory", "logits")
FEATURES = (
    "heard",
    "weaker",
    "coarse_power",
    "fine_power",
    "remembered_power",
    "freshness",
    "level_change",
    "report_age",
)
"""The default inputs for each beam. docs/training.md defines them."""

_COARSE_DB, _FINE_DB, _LEVEL_CHANGE_DB = 10.0, 1.5, 6.0
_FRESH_FRAMES = 4.0
_NEVER_FRAME = -100
_UNSERVABLE_LOGIT = -1e4
_FREE, _CROWDED, _TAKEN = range(3)
_STATION_SIDES = int(Side.PREVIOUS_UE_BEAM)


@dataclass(frozen=True, kw_only=True)
class LearnedTracker:
    """Serves the beam that its network scores highest. Derive a frozen dataclass and write `build_network`.

    `features` and `probes` may be replaced too. A model keeps the settings that it was trained with.

    Attributes:
        model: The ONNX file from `beamtrack train`.
        probe_spacing: Probes lie this many beams apart. By default, training takes it from the beams' width.
    """

    layouts: ClassVar[tuple[str, ...]] = LAYOUTS
    model: str | Path | None = None
    probe_spacing: Count | None = None

    def build_network(self, codebook: Codebook, features: int) -> Any:
        """A new `torch.nn.Module` with a whole number `memory_size`. Only training calls this.

        Once a frame it maps features[episode, beam, feature] and memory[episode, memory_size], which starts
        at 0, to the next memory and logits[episode, beam]: how likely each beam is to be the best.
        """
        raise InputError(f"tracker {tracker_name(self)}: the class has no build_network method")

    def features(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> np.ndarray:
        """The network's input[episode, beam, feature]; by default `FEATURES`. The state holds the report."""
        level_db = state["level_db"][:, None]
        below_db = np.nan_to_num(feedback.power_db - level_db, nan=-np.inf)
        remembered_db = np.nan_to_num(state["last_db"] - level_db, nan=-np.inf)
        values = {
            "heard": feedback.heard,
            "weaker": feedback.status == Status.WEAKER.value,
            "coarse_power": np.exp(below_db / _COARSE_DB),
            "fine_power": np.exp(below_db / _FINE_DB),
            "remembered_power": np.exp(np.minimum(remembered_db / _COARSE_DB, 1)),
            "freshness": np.exp((state["last_frame"] - frame.index[:, None]) / _FRESH_FRAMES),
            "level_change": np.tanh(state["change_db"] / _LEVEL_CHANGE_DB)[:, None],
            "report_age": np.tanh((frame.index - state["last_frame"].max(axis=1)) / _FRESH_FRAMES)[:, None],
        }
        features = np.empty((*below_db.shape, len(FEATURES)), np.float32)
        for place, name in enumerate(FEATURES):
            features[..., place] = values[name]
        return features

    def probes(self, setup: Setup, state: State, frame: Frame) -> np.ndarray:
        """probe[episode, slot], most wanted first: its choice, then likely beams and those long unheard."""
        logits, age = state["logits"], frame.index[:, None] - state["last_frame"]
        spacing = self.probe_spacing or 1
        # Wide beams hear a new path from afar, so they need less exploring.
        priority = logits + np.log(age.clip(1), dtype=np.float32) / spacing
        priority[np.arange(len(logits)), logits.argmax(axis=1)] = np.inf
        wanted = np.argsort(-priority, axis=1, kind="stable")[:, : setup.sweep_probes]
        return _spaced(wanted, setup.codebook.neighbours, spacing, setup.probes)

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        sizes = self.network.settings
        check_codebook(self, sizes["codebook"], setup.codebook)
        state = empty_state(feedback) | {"memory": np.zeros((len(frame.index), sizes["memory_size"]), "f4")}
        return self.update(setup, state, feedback, frame)

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        probe = np.asarray(self.probes(setup, state, frame))
        affordable = np.cumsum(probe >= 0, axis=1) <= credit(setup, frame)[:, None]
        logits = state["logits"]
        return Decision(logits.argmax(axis=1), np.where(affordable, probe, -1), scores=logits)

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        state = state | remembered(state, feedback)
        features = np.asarray(self.features(setup, state, feedback, frame), np.float32)
        memory, logits = self.network.run((features, state["memory"]))
        return state | {
            "memory": memory,
            "logits": np.where(setup.codebook.servable, logits, _UNSERVABLE_LOGIT),
        }

    def choose(self, setup: Setup, state: State, frame: Frame) -> Choice:
        return Choice(state["logits"].argmax(axis=1), scores=state["logits"])

    def __post_init__(self) -> None:
        if self.model is None:
            return
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        for name, trained in self.network.settings["tracker"].items():
            if name not in defaults or (given := getattr(self, name)) in (trained, Path(str(trained))):
                continue
            if given != defaults[name]:
                raise InputError(f"{self.model}: this model was trained with {name}={trained}, not {given}")
            object.__setattr__(self, name, trained)

    def __getstate__(self) -> dict[str, Any]:
        # A worker process loads the network itself.
        return {name: value for name, value in vars(self).items() if name != "network"}

    @cached_property
    def network(self) -> Network:
        """The trained network."""
        name = tracker_name(self)
        if self.model in (None, "shipped"):
            raise InputError(
                f"tracker {name} has no shipped model, as it learns one site: make one with beamtrack train "
                "SOURCE --tracker ... --out FILE.onnx, and give it with --model FILE.onnx"
            )
        network = open_network(Path(self.model or ""))
        if network.settings.get("class") != type(self).__name__:
            raise InputError(f"{self.model}: this model is for {network.tracker}, not for {name}")
        return network


@kernel
def _spaced(wanted: np.ndarray, neighbours: np.ndarray, spacing: int, count: int) -> np.ndarray:
    """probe[episode, count]: the first of wanted[episode, rank] that lie `spacing` apart, then the closer."""
    probe = np.full((len(wanted), count), -1)
    for episode in range(len(wanted)):
        crowding, slot = np.full(len(neighbours), _FREE), 0
        for allowed in (_FREE, _CROWDED):
            for beam in wanted[episode]:
                if slot == count:
                    break
                if crowding[beam] != allowed:
                    continue
                probe[episode, slot], crowding[beam] = beam, _TAKEN
                slot += 1
                for side in range(_STATION_SIDES):
                    near = beam
                    for _ in range(spacing - 1):
                        near = neighbours[near, side]
                        if near < 0:
                            break
                        crowding[near] = max(crowding[near], _CROWDED)
    return probe


def empty_state(feedback: Feedback) -> State:
    """What is remembered of the reports before any has come."""
    return {
        "last_db": np.full(feedback.power_db.shape, np.nan, np.float32),
        "last_frame": np.full(feedback.power_db.shape, _NEVER_FRAME),
        "level_db": np.full(len(feedback.frame), np.nan, np.float32),
    }


def remembered(state: State, feedback: Feedback) -> State:
    """The state's entries that a report changes.

    They are each beam's last_db[episode, beam] and the last_frame[episode, beam] in which it was measured,
    the level_db[episode] of the latest report's strongest beam, and this report's change_db[episode] to it.
    """
    answered = feedback.heard | (feedback.status == Status.WEAKER.value)
    level_db = np.where(feedback.strongest >= 0, feedback.strongest_db, state["level_db"])
    return {
        "last_db": np.where(answered, feedback.power_db, state["last_db"]),
        "last_frame": np.where(answered, feedback.frame[:, None], state["last_frame"]),
        "level_db": level_db,
        "change_db": np.nan_to_num(level_db - state["level_db"]),
    }


def trained_settings(tracker: object) -> dict[str, Any]:
    """The settings that a tracker's network was trained with, and takes from its model."""
    if isinstance(tracker, LearnedTracker) and tracker.model is not None:
        return dict(tracker.network.settings["tracker"])
    return {}
