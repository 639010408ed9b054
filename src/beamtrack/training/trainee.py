"""What `train` is asked to train: which tracker, whether its weights or its settings, and from where."""

import dataclasses
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from beamtrack.protocol.blame import blamed
from beamtrack.support.errors import InputError
from beamtrack.support.settings import build
from beamtrack.trackers.learned import LearnedTracker
from beamtrack.trackers.models import NetworkTracker, network_path, read_fitted
from beamtrack.trackers.position import Position
from beamtrack.trackers.registry import make_tracker, parse_spec, short_name, tracker_class


@dataclass(frozen=True)
class Trainee:
    """A tracker as training starts with it.

    Attributes:
        name: What model files call it.
        typed: What the user typed after its name: settings that stay, or the sizes of a new network.
        has_weights: Whether a network is trained. If not, settings are fitted, or a site is mapped.
        start: The model file to go on from, if any.
    """

    tracker: Any
    name: str
    typed: dict[str, Any]
    has_weights: bool
    start: Path | None

    @classmethod
    def of(cls, given: Any, out: Path, start: str | Path | None) -> Self:
        """From a spec or a tracker object. The suffix of `out` says what is trained."""
        if isinstance(given, str):
            spelt, typed = parse_spec(given)
            kind, name = tracker_class(spelt), short_name(spelt)
        else:
            _check_object(given)
            kind, name, typed = type(given), _model_name(type(given)), {}
        has_weights = _trains_weights(kind, name, out)
        if issubclass(kind, Position) and (start or "model" in typed):
            raise InputError(
                f"tracker {name}: a map is always made afresh, so give all recordings and no model"
            )
        if has_weights and start and "model" in typed:
            raise InputError(f"tracker {name}: give the model to go on from once, with --from")
        tracker, fresh = given, isinstance(given, str) and "model" not in typed
        if has_weights and issubclass(kind, NetworkTracker):
            name = kind.name
            # What is typed and is no setting is one of the network's sizes.
            own = {key: typed.pop(key) for key in kind.__dataclass_fields__.keys() & typed.keys()}
            tracker = build(kind, own, f"tracker {name}") if isinstance(given, str) else given
        elif isinstance(given, str):
            with blamed(name):
                tracker = make_tracker(given)
        if not has_weights:
            path = None if start is None or start == "shipped" else Path(start)
            return cls(
                _with_fitted(tracker, name, path, typed) if path else tracker, name, typed, False, path
            )
        if not (start := start or (None if fresh else tracker.model)):
            return cls(tracker, name, typed, True, None)
        return cls(_with_model(tracker, start), name, typed, True, network_path(str(start), name))

    @property
    def has_shipped_weights(self) -> bool:
        return isinstance(self.tracker, NetworkTracker)

    def with_model(self, path: Path) -> Any:
        """The tracker with the network in this file."""
        return _with_model(self.tracker, path)


def _with_fitted(tracker: Any, name: str, path: Path, held: Container[str]) -> Any:
    _, fitted = read_fitted(path, name)
    own = {field.name: getattr(tracker, field.name) for field in dataclasses.fields(tracker) if field.init}
    return build(type(tracker), own | {key: fitted[key] for key in fitted if key not in held}, str(path))


def _with_model(tracker: Any, model: str | Path) -> Any:
    try:
        return dataclasses.replace(tracker, model=str(model))
    except ValidationError as error:  # Pydantic wraps the tracker's own message.
        raise error.errors()[0].get("ctx", {}).get("error", error) from None


def _check_object(tracker: Any) -> None:
    if isinstance(tracker, type):
        raise InputError(f"tracker {tracker.__name__}: give an object, such as {tracker.__name__}()")
    has_methods = all(hasattr(tracker, method) for method in ("start", "decide", "update"))
    if not (has_methods and dataclasses.is_dataclass(tracker)):
        raise InputError(f"{tracker!r:.60} is no tracker: a dataclass with start, decide and update methods")


def _model_name(kind: Any) -> str:
    """The name under which a spec for this class finds its model."""
    return kind.name if kind.__module__.startswith("beamtrack.") else kind.__name__


def _trains_weights(kind: type, name: str, out: Path) -> bool:
    suffixes = [".onnx"] * issubclass(kind, NetworkTracker | LearnedTracker)
    suffixes += [".npz" if issubclass(kind, Position) else ".toml"] * (not issubclass(kind, LearnedTracker))
    if out.suffix.lower() not in suffixes:
        advice = "; to train a network of your own, derive from LearnedTracker" * (
            out.suffix == ".onnx" and kind is not Position
        )
        raise InputError(f"{out}: a model for {name} is a {' or '.join(suffixes)} file{advice}")
    return out.suffix.lower() == ".onnx"
