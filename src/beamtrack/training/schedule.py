"""How far a network's training has come, and when it is validated: by its steps, or by the clock."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

_VALIDATIONS = 10
# The first validation comes early, so that a network that cannot be exported is soon found out.
_FIRST_VALIDATION_S, _FIRST_VALIDATION_STEP = 30.0, 100


class StepSchedule:
    """Never reads the clock, so a run repeats exactly."""

    def __init__(self, steps: int) -> None:
        self.last_step: float = steps
        self._interval = max(math.ceil(steps / _VALIDATIONS), _FIRST_VALIDATION_STEP)

    def share(self, steps: int) -> float:
        """The share of the training that is done after these steps."""
        return steps / self.last_step

    def is_due(self, steps: int, share: float) -> bool:
        """Whether to validate now."""
        return steps % self._interval == 0 or steps in (_FIRST_VALIDATION_STEP, self.last_step)

    @contextmanager
    def validating(self, share: float) -> Iterator[None]:
        yield


class ClockSchedule:
    """The clock starts when it is first read, which is after what loads and compiles on first use."""

    last_step = math.inf

    def __init__(self, seconds: float, share_done: float) -> None:
        self._seconds, self._share_before = seconds, share_done
        self._began: float | None = None
        self._validation_s = 0.0
        self._due = min(share_done + min(1 / _VALIDATIONS, _FIRST_VALIDATION_S / max(seconds, 1)), 1)

    def share(self, steps: int) -> float:
        """The share of the time that is used, leaving enough for the last validation."""
        now = time.monotonic()
        self._began = self._began or now
        used_s = self._share_before * self._seconds + now - self._began
        return min(used_s / (self._seconds - self._validation_s), 1)

    def is_due(self, steps: int, share: float) -> bool:
        """Whether to validate now."""
        return share >= self._due

    @contextmanager
    def validating(self, share: float) -> Iterator[None]:
        """Times a validation. Together they may take a fifth of the time at most."""
        paused = time.monotonic()
        yield
        self._validation_s = min(time.monotonic() - paused, self._seconds / 2)
        self._due = min(share + max(1 / _VALIDATIONS, 5 * self._validation_s / self._seconds), 1)
