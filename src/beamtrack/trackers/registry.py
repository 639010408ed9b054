"""From what users type (`pf:particles=50`, `mine.py:MyTracker`) to trackers."""

import dataclasses
import importlib.util
import re
import sys
from collections.abc import Sequence
from hashlib import sha256
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from beamtrack.protocol.interface import Tracker
from beamtrack.support.errors import InputError, unknown_name
from beamtrack.support.settings import build
from beamtrack.trackers.learned import trained_settings
from beamtrack.trackers.models import model_owner, plain_settings, read_fitted

DEFAULT_TRACKER = "belief"
ENTRY_POINT_GROUP = "beamtrack.trackers"
BUILT_IN = {
    "belief": "belief:Belief",
    "pathmap": "pathmap:PathMap",
    "scan": "scan:Scan",
    "classifier": "classifier:Classifier",
    "position": "position:Position",
    "hierarchy": "hierarchy:Hierarchy",
    "a3": "a3:A3",
    "lstm": "lstm:Lstm",
    "pf": "pf:ParticleFilter",
    "ekf": "ekf:Ekf",
    "ukf": "ukf:Ukf",
    "tabu": "tabu:Tabu",
    "thompson": "thompson:Thompson",
    "window": "window:Window",
    "hold": "hold:Hold",
    "sweep": "sweep:Sweep",
    "random": "random:Random",
}
_SETTING_STARTS = r"(?=\s*\w+\s*=)"


def split_specs(text: str) -> list[str]:
    """Split `lstm,pf:particles=50,drop_db=6` at the commas that start another tracker."""
    return [spec.strip() for spec in re.split(r",(?!\s*\w+\s*=)", text) if spec.strip()]


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """The tracker's name, and the settings typed after it."""
    spec, *model = re.split(r"[:,](?=model=)", whole := spec.strip(), maxsplit=1)
    # A sweep's folders are often named after its settings, as in lr=0.1,seed=2/model.onnx.
    if not (model and Path(model[0].removeprefix("model=")).is_file()):
        spec, model = whole, []
    name, *pairs = re.split(f"[:,]{_SETTING_STARTS}", spec) + model
    values: dict[str, Any] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if key in values:
            raise InputError(f"tracker {name}: the setting {key} is given twice")
        values[key] = value
    return (name.lower() if name.lower() in BUILT_IN else name), values


def tracker_class(name: str) -> type:
    """The class behind a built-in name, an entry point or `file.py:Class`."""
    if name in BUILT_IN:
        module, _, attribute = BUILT_IN[name].partition(":")
        return getattr(import_module(f"beamtrack.trackers.{module}"), attribute)
    if ".py:" in name or name.endswith(".py"):
        file, _, attribute = name.rpartition(".py")
        found = _class_in_file(Path(f"{file}.py"), attribute.removeprefix(":"))
    elif name in (plugins := entry_points(group=ENTRY_POINT_GROUP)).names:
        found = plugins[name].load()
    else:
        raise unknown_name("tracker", name, [*BUILT_IN, *sorted(plugins.names), "FILE.py:Class"])
    missing = [method for method in ("start", "decide", "update") if not hasattr(found, method)]
    if missing:
        raise InputError(f"tracker {name}: the class has no {' or '.join(missing)} method")
    if not (isinstance(found, type) and dataclasses.is_dataclass(found)):
        raise InputError(f"tracker {name}: must be a class decorated with @dataclass(frozen=True)")
    return found


def _class_in_file(path: Path, attribute: str) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such tracker file")
    # Naming the module after its text loads an edited file afresh and keeps equal file names apart.
    text = path.read_bytes()
    module_name = f"beamtrack_own_{sha256(bytes(path.resolve()) + text).hexdigest()[:16]}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path.resolve())
        assert spec is not None
        module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.resolve().parent))  # Its neighbours import as they would from a script.
        try:
            exec(compile(text, str(path.resolve()), "exec"), vars(module))
        except Exception as error:
            del sys.modules[module_name]
            raise InputError(f"{path}: importing it failed: {type(error).__name__}: {error}") from error
    members = vars(sys.modules[module_name])
    if attribute not in members:
        classes = [name for name, member in members.items() if hasattr(member, "decide")]
        raise InputError(f"{path}: {unknown_name('class', attribute, classes)} (write {path}:Class)")
    return members[attribute]


def make_tracker(spec: str) -> Tracker:
    """The tracker that `name:setting=value,...` describes. `model=FILE.toml` loads fitted settings."""
    name, values = parse_spec(spec)
    cls = tracker_class(name)
    if values.get("model", "").lower().endswith(".toml"):
        values = read_fitted(Path(values.pop("model")), short_name(name))[1] | values
    tracker: Tracker = build(cls, values, where := f"tracker {name}")
    # A model replaces the defaults, and the class cannot tell a typed value from its default.
    trained = trained_settings(tracker)
    for key in sorted(values.keys() & trained.keys()):
        if plain_settings(build(cls, {key: values[key]}, where)).get(key) != trained[key]:
            raise InputError(f"{where}: its model was trained with {key}={trained[key]}, not {values[key]}")
    return tracker


def short_name(name: str) -> str:
    """What model files call a tracker: its name, or its class if it comes from a file."""
    return name.rpartition(".py:")[2]


def assign_model(specs: Sequence[str], model: Path) -> list[str]:
    """Add `model=` to those of `specs` that the model file is for and that name no model themselves."""
    owner = model_owner(model)
    parsed = [parse_spec(spec) for spec in specs]
    takes = [short_name(name) == owner and "model" not in values for name, values in parsed]
    if not any(takes):
        raise InputError(f"{model}: this model is for {owner}, and no chosen tracker can take it")
    return [f"{spec}:model={model}" if take else spec for spec, take in zip(specs, takes, strict=True)]
