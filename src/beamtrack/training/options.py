"""The settings of `train` itself. The command line is made from them, so they load quickly."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from beamtrack.support.errors import InputError
from beamtrack.support.processes import MAX_WORKERS
from beamtrack.support.settings import Count, setting, settings

UNUSED_CONDITIONS = ("probe_us", "feedback_us")
"""Training lowers the loss within a budget, so the air time of a probe plays no part."""
_USUAL_MINUTES = 5.0


@settings
class TrainingOptions:
    """Each field is a keyword of `train` and a flag."""

    start: str | Path | None = setting(
        flag="--from", placeholder="shipped|FILE", help="Go on from this model instead of afresh."
    )
    minutes: Annotated[float, Field(gt=0, le=100_000)] | None = setting(
        help=f"How long to train; {_USUAL_MINUTES:g} unless steps are given."
    )
    steps: Annotated[int, Field(ge=1, le=10**9)] | None = setting(
        help="Train a network for this many steps instead. Such a run repeats exactly."
    )
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] | None = setting(
        help="Processes that train a network. By default every core, up to 16, if the work is worth it."
    )
    episodes: Count | None = setting(
        help="Episodes to simulate from each scenario, or to take from each file."
    )
    overwrite: bool = setting(default=False, help="Replace a model or a checkpoint that is already there.")

    def __post_init__(self) -> None:
        if self.minutes and self.steps:
            raise InputError("give minutes or steps, not both")

    @property
    def seconds(self) -> float:
        """How long to train, unless `steps` says so."""
        return 60 * (self.minutes or _USUAL_MINUTES)

    @property
    def length(self) -> dict[str, float]:
        """The steps or the minutes, by that name."""
        return {"steps": self.steps} if self.steps else {"minutes": self.minutes or _USUAL_MINUTES}
