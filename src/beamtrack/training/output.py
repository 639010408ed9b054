"""Where `train` writes. It replaces no file unless it is asked to."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from beamtrack.support.errors import InputError
from beamtrack.support.files import atomic_path
from beamtrack.trackers.models import model_owner
from beamtrack.training.run_state import RunState


class Output:
    """The model file, and beside it the checkpoint, which holds the best model of a run until that ends.

    A network's checkpoint comes with the state of its training. The files are written in such an order that
    a run can be killed at any moment. Making an `Output` refuses, before any work, what could not be written
    at the end.
    """

    def __init__(self, path: Path, start: Path | None, overwrite: bool) -> None:
        self.path, self.checkpoint = path, path.with_suffix(f".checkpoint{path.suffix}")
        self._state_path = self.checkpoint.with_name(f"{self.checkpoint.name}.state")
        self._start, self._overwrite = start, overwrite
        self._goes_on = self._has_saved = start is not None and start.resolve() == self.checkpoint.resolve()
        if self.checkpoint.exists() and not (overwrite or self._goes_on):
            raise InputError(
                f"{self.checkpoint} is left from a run that was stopped or is still going; "
                f"go on from it with --from {self.checkpoint}, or start again with --overwrite"
            )
        for target in (path, self.checkpoint):
            if target.exists() and not _is_model(target):
                raise InputError(f"{target}: this is not a beamtrack model, so it is not replaced")
        if path.exists() and not overwrite:
            raise InputError(f"{path} already exists; choose another name, or replace it with --overwrite")
        nearest_folder = next(folder for folder in path.absolute().parents if folder.exists())
        try:
            TemporaryFile(dir=nearest_folder).close()
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None

    def stopped_run(self) -> RunState | None:
        """The state to go on from, if training starts from a checkpoint that has one."""
        if not (self._goes_on and self._state_path.exists()):
            return None
        state = RunState.read(self._state_path)
        self._has_saved = state.has_result
        return state

    def begin(self, state: RunState) -> None:
        """Write a run's first state. Until a model beats the start, the checkpoint is a copy of that."""
        if not self._goes_on:
            self.checkpoint.unlink(missing_ok=True)
        self.save_state(state)
        if self._start and not self._goes_on:
            _copy(self._start, self.checkpoint)

    def save_state(self, state: RunState) -> None:
        replace(state, has_result=self._has_saved).write(self._state_path)

    def save(self, model: Path) -> None:
        """Keep a copy of the best model so far."""
        _copy(model, self.checkpoint)
        self._has_saved = True

    def finish(self, unchanged: Path | None) -> bool:
        """Put the saved model in place, and say whether `path` was written.

        If none was saved, the `unchanged` model that training began with serves, but it replaces nothing.
        """
        is_written = self._has_saved or not (unchanged is None or self.path.exists())
        if is_written and self.path.exists() and not self._overwrite:
            raise InputError(f"{self.path} appeared during training, so the model stays in {self.checkpoint}")
        if self._has_saved:
            self.checkpoint.replace(self.path)
        elif is_written and unchanged:
            _copy(unchanged, self.path)
        if self._state_path.exists():
            self.checkpoint.unlink(missing_ok=True)
            self._state_path.unlink()
        return is_written


def _copy(model: Path, target: Path) -> None:
    with atomic_path(target) as partial:
        shutil.copyfile(model, partial)


def _is_model(path: Path) -> bool:
    try:
        return bool(model_owner(path))
    except InputError:
        return False
