"""All that a network's training needs to go on where it stopped. It is kept beside the checkpoint."""

import dataclasses
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from beamtrack.support.errors import InputError
from beamtrack.support.files import atomic_path
from beamtrack.training.scoring import Score

_ABOUT = "about"


@dataclass
class RunState:
    """A training at the start of a round.

    Attributes:
        request: What was asked for, as far as it must stay the same when the run goes on.
        recipe: What its model files say of it.
        before: The score of the model that it started from, if any.
        best: That of its best model so far.
        has_result: Whether the checkpoint is to become the model, and is not just a copy of the start.
        share: Of the steps or of the time.
        arrays: The weights, their average and the optimiser's moments, by name.
    """

    request: dict[str, Any]
    recipe: dict[str, Any]
    before: Score | None = None
    best: Score | None = None
    has_result: bool = False
    rounds: int = 0
    steps: int = 0
    share: float = 0.0
    arrays: dict[str, Any] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        about = dataclasses.asdict(dataclasses.replace(self, arrays={}))
        arrays: dict[str, Any] = self.arrays | {_ABOUT: json.dumps(about)}
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = dict(archive)
            about = json.loads(arrays.pop(_ABOUT).item())
            return TypeAdapter(cls).validate_python(about | {"arrays": arrays})
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{path}: not the whole state of a training; delete it to start anew from the checkpoint"
            ) from None

    def check_same(self, request: dict[str, Any], checkpoint: Path) -> None:
        """Refuse to go on under other sources or settings."""
        for name in self.request | request:
            if (old := self.request.get(name)) != (new := request.get(name)):
                was, now = (f"no {name}" if value is None else f"{name}={value}" for value in (old, new))
                raise InputError(
                    f"{checkpoint} is from a run with {was}, and this one has {now}. Repeat that run's "
                    "settings to finish it, or choose another --out to start a new one from its weights"
                )
