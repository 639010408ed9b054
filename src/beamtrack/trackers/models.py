"""Model files: an ONNX file for a network, a TOML file for fitted settings, an .npz file for a map."""

import copy
import dataclasses
import json
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from beamtrack.support.errors import InputError
from beamtrack.support.settings import read_toml, settings
from beamtrack.trackers.network_runner import Runner, open_session

FORMAT_VERSION = 1
GRAPH_FORMAT_VERSION = 2
"""That of a belief network with a table of taps."""
METADATA_KEY = "beamtrack"
MAX_MODEL_BYTES = 200_000_000
SHIPPED = Path(__file__).parent / "shipped"


@dataclasses.dataclass(frozen=True)
class Network:
    """A network ready to run, with the tracker, the settings and the training recipe that its file states.

    `run` maps the inputs to the outputs, each in the order in which the tracker lists their names. A tracker
    that has gained inputs gives their names too, and the network then takes those that it knows.
    """

    run: Callable[..., Sequence[np.ndarray]]
    tracker: str
    settings: dict[str, Any]
    recipe: dict[str, Any]


def network_path(model: str, tracker: str) -> Path:
    """The file behind a tracker's `model` setting."""
    return SHIPPED / f"{tracker}.onnx" if model == "shipped" else Path(model)


def file_version(path: Path) -> tuple[int, int]:
    """What changes when a model file is replaced. A missing or oversized one is refused."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    status = path.stat()
    if status.st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path}: a model file may hold at most {MAX_MODEL_BYTES:,} bytes")
    return status.st_mtime_ns, status.st_ino


def open_network(path: Path, tracker: str | None = None) -> Network:
    """Load a network, and refuse it unless it is for `tracker`."""
    version = file_version(path)
    network = _load(path.resolve(), *version)
    if tracker not in (None, network.tracker):
        raise InputError(f"{path}: this model is for {network.tracker}, not for {tracker}")
    return network


@lru_cache(maxsize=8)
def _load(path: Path, *_version: int) -> Network:
    model = path.read_bytes()
    try:
        session = open_session(model)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise InputError(f"{path}: not a whole ONNX model (empty, cut off or another format)") from error
    try:
        about = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        _check_version(path, about, GRAPH_FORMAT_VERSION)
        runner = Runner(model, session, about["inputs"])
        return Network(runner.run, about["tracker"], about["settings"], about["recipe"])
    except (KeyError, json.JSONDecodeError):
        raise InputError(f"{path}: this ONNX model was not made by beamtrack train") from None


def _check_version(path: Path, about: dict[str, Any], newest: int = FORMAT_VERSION) -> None:
    if about["format"] not in range(1, newest + 1):
        raise InputError(f"{path}: model format {about['format']} needs a newer beamtrack")


def read_fitted(path: Path, tracker: str | None = None) -> tuple[str, dict[str, Any]]:
    """Whose fitted settings a TOML file holds, and those settings. Refuses any but those of `tracker`."""
    about = read_toml(path)
    if not {"format", "tracker"} <= about.keys() or not isinstance(about.get("settings"), dict):
        raise InputError(f"{path}: fitted settings need format, tracker and a [settings] table")
    _check_version(path, about)
    if tracker not in (None, about["tracker"]):
        raise InputError(f"{path}: these settings are for {about['tracker']}, not for {tracker}")
    return about["tracker"], about["settings"]


def read_arrays(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What an .npz model says of itself, and its arrays. Nothing is unpickled."""
    file_version(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_MODEL_BYTES:
                raise InputError(f"{path}: a model may hold at most {MAX_MODEL_BYTES:,} bytes")
            about = json.loads(archive[METADATA_KEY].item())
            _check_version(path, about)
            return {key: about[key] for key in ("tracker", "settings")}, dict(archive)
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: this .npz file is not a model from beamtrack train") from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, MemoryError, RuntimeError):
        raise InputError(f"{path}: not a whole .npz model (empty, cut off or another format)") from None


def model_owner(path: Path) -> str:
    """The tracker that a model file says it is for."""
    if path.suffix.lower() == ".npz":
        return read_arrays(path)[0]["tracker"]
    return read_fitted(path)[0] if path.suffix.lower() == ".toml" else open_network(path).tracker


def plain_settings(tracker: Any) -> dict[str, Any]:
    """Those of a tracker's settings that a model file can hold."""
    values = {field.name: getattr(tracker, field.name) for field in dataclasses.fields(tracker) if field.init}
    return {
        name: str(value) if isinstance(value, Path) else value
        for name, value in values.items()
        if isinstance(value, int | float | str | Path)
    }


@settings
class NetworkTracker:
    """A tracker whose `model` is an ONNX file from `beamtrack train`, or "shipped"."""

    name: ClassVar[str]
    model: str = "shipped"

    def __post_init__(self) -> None:
        self.network  # noqa: B018  An unsuitable model is refused now, not at the first frame.

    def __getstate__(self) -> dict[str, Any]:
        return dataclasses.asdict(self)  # A worker process loads the network itself.

    @cached_property
    def network(self) -> Network:
        return open_network(network_path(self.model, self.name), self.name)

    def with_network(self, network: Network) -> Self:
        """This tracker round a network that is not in a file, for training."""
        tracker = copy.copy(self)
        vars(tracker)["network"] = network
        return tracker
