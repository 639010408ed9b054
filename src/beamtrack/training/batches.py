"""What a tracker is trained and validated on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from beamtrack.episodes import Episodes
from beamtrack.metrics.dropouts import scorable_frames
from beamtrack.protocol.layouts import suited_to
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Conditions
from beamtrack.radio.streams import episode_keys
from beamtrack.support.errors import InputError
from beamtrack.trackers.codebook_identity import codebook_difference, codebook_identity


class TrainingBatch(NamedTuple):
    """Episodes to play together. `as_recorded` says that each beam keeps its number on the user's radio."""

    episodes: Episodes
    conditions: Conditions
    as_recorded: bool = False


class Dataset(Protocol):
    """An endless supply of batches, and validation episodes that no batch contains.

    Attributes:
        codebooks: Those of the user's sources; none for the simulated curriculum.
        layouts: All that the batches have.
        recorded_beams: The size of the one recorded codebook, if there is one, else 0.
        pooled: Whether the validation frames are pooled. If not, each validation batch counts alike.
    """

    name: str
    codebooks: list[Codebook]
    layouts: frozenset[str]
    recorded_beams: int
    pooled: bool

    def batch(self, number: int) -> TrainingBatch: ...

    def validation(self) -> list[TrainingBatch]: ...


def as_seen_by(tracker: Any, batch: TrainingBatch) -> TrainingBatch:
    """The batch with the beams numbered as this tracker sees them, so that labels match its outputs.

    That differs only where a tracker for lines alone meets a shuffled line, which it is shown in order.
    """
    episodes, conditions, as_recorded = batch
    if suited_to(episodes.codebook, tracker) is tracker:
        return batch
    order = episodes.codebook.layout.order
    if isinstance(conditions.set_b, tuple):
        conditions = replace(conditions, set_b=tuple(order.argsort()[list(conditions.set_b)]))
    codebook, power_db = episodes.codebook.select(order), episodes.power_db.take(order, axis=2)
    return TrainingBatch(replace(episodes, power_db=power_db, codebook=codebook), conditions, as_recorded)


def check_one_codebook(tracker: str, sources: str, codebooks: Sequence[Codebook]) -> None:
    """Refuse to teach a tracker one site from no source, or from sources whose beams differ."""
    if not codebooks:
        raise InputError(f"tracker {tracker} learns one site, so train needs a SOURCE")
    for codebook in codebooks:
        if difference := codebook_difference(codebook_identity(codebooks[0]), codebook):
            raise InputError(
                f"{sources}: tracker {tracker} learns one codebook, and these have several ({difference})"
            )


def label_power_db(episodes: Episodes) -> np.ndarray:
    """[episode, frame, beam] The power to learn from: NaN if it cannot be served or scored."""
    usable = scorable_frames(episodes)[..., None] & episodes.codebook.servable
    return np.where(usable, episodes.power_db, np.nan)


def private_seed(seed: int, purpose: str) -> int:
    """A seed for training, which shares no episode or noise with the seeds that users evaluate on."""
    return int(episode_keys(seed, f"training/{purpose}", np.zeros(1))[0]) >> 1


def batch_size(beams: int) -> int:
    """Episodes in a batch, so that batches cost about the same."""
    return int(np.clip(4096 // beams, 8, 64))


def plays_of(conditions: Conditions) -> int:
    """How often `belief` plays an episode in training: twice, unless there is no probing to compare."""
    return 1 if conditions.set_b else 2
