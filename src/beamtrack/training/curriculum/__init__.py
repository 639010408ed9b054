"""The simulated mix that the shipped models and the default settings are trained on.

It leaves out the `roundabout` route, so that results on it are results on an unseen route.
"""

from dataclasses import replace

import numpy as np

from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Conditions
from beamtrack.simulation.scenario import open_scenario
from beamtrack.support.errors import InputError
from beamtrack.training.batches import TrainingBatch, batch_size, plays_of, private_seed
from beamtrack.training.curriculum.families import FAMILIES, Family
from beamtrack.training.curriculum.interruptions import FINE_STEPS, interrupt, logged_unevenly
from beamtrack.training.curriculum.modes import draw_conditions
from beamtrack.training.curriculum.radios import OWN_NOISE
from beamtrack.training.curriculum.receivers import spoil
from beamtrack.training.curriculum.worlds import Changes, pick, standing

_VALIDATION_BATCHES, _MOST_VALIDATION_FRAMES = 40, 128
_SNR_DB = (5, 42)
_GOLDEN_SHARE = (5**0.5 - 1) / 2  # Its multiples spread evenly, so that every family soon has its share.


class Curriculum:
    """Batches over scenarios, arrays, frame periods, budgets, SNRs and kinds of feedback, in `layouts`.

    Args:
        same_frame: Whether the tracker can play with same-frame reports, which some batches then have.
        played_twice: Sizes the batches for a learner that plays each episode twice, and whose cost is for
            each beam of a station. Otherwise the cost is taken to be for each beam of the codebook.
        needed: The layouts that every batch must have.
    """

    name = "the simulated curriculum"
    recorded_beams = 0
    pooled = False

    def __init__(
        self,
        seed: int,
        layouts: frozenset[str],
        same_frame: bool = False,
        played_twice: bool = True,
        needed: frozenset[str] = frozenset(),
    ) -> None:
        self.codebooks: list[Codebook] = []
        self._seed, self._same_frame, self._played_twice = seed, same_frame, played_twice
        self._families = [family for family in FAMILIES if needed <= family.layouts <= layouts]
        if not self._families:
            raise InputError(f"train: give a SOURCE; no simulated drive suits {', '.join(sorted(layouts))}")
        self.layouts = frozenset[str]().union(*(family.layouts for family in self._families))
        self._upper_ends = np.cumsum([family.weight for family in self._families])

    def _family(self, quantile: float) -> Family:
        return self._families[np.searchsorted(self._upper_ends, quantile * self._upper_ends[-1])]

    def batch(self, number: int) -> TrainingBatch:
        return self.draw(self._family(number * _GOLDEN_SHARE % 1), number)

    def validation(self) -> list[TrainingBatch]:
        quantiles = (np.arange(_VALIDATION_BATCHES) + 0.5) / _VALIDATION_BATCHES
        return [self.draw(self._family(own), number, validation=True) for number, own in enumerate(quantiles)]

    def draw(self, family: Family, number: int, validation: bool = False) -> TrainingBatch:
        """A batch of this family, which depends on nothing else but the seed and its number."""
        seed = private_seed(self._seed, f"{'validation' if validation else 'batch'} {number}")
        random = np.random.default_rng(seed)
        radio, noisy = family.radio(random), random.random() < family.play.noisy_share
        steps = FINE_STEPS if random.random() < family.play.uneven_share else 1
        changes: Changes = {"array": {}} | _timing(family, steps, validation, random)
        if not noisy and random.random() < family.play.own_noise_share:
            changes |= OWN_NOISE
        for part in (*family.parts, radio.changes):
            changes |= part(random) if callable(part) else part
        if random.random() < family.play.standing_share:
            changes |= standing(random)
        scenario = open_scenario(family.scenario, changes, radio.panel)
        codebook = radio.told(scenario.codebook)
        conditions = draw_conditions(family.play, codebook, self._same_frame, random)
        episodes = scenario.take(0, self._episodes(codebook, conditions, validation), seed)

        # Each episode gets its own SNR, by moving it above a common noise power.
        snr_db = random.triangular(_SNR_DB[0], family.play.likeliest_snr_db, _SNR_DB[1], len(episodes))
        power_db = episodes.power_db + (snr_db - episodes.median_best_db)[:, None, None].astype(np.float32)
        if random.random() < family.play.flawed_share:
            spoil(power_db, random)
        if steps > 1:
            power_db = logged_unevenly(power_db, random)
            episodes = episodes.with_powers(power_db, frame_period_s=steps * episodes.frame_period_s)
        interrupt(power_db, snr_db, random)
        return TrainingBatch(
            replace(episodes, power_db=power_db, codebook=codebook, snr_db=None),
            replace(conditions, noise_db=0.0 if noisy else None, seed=seed),
        )

    def _episodes(self, codebook: Codebook, conditions: Conditions, validation: bool) -> int:
        if validation:
            return batch_size(codebook.beams) // 2
        if self._played_twice:
            return batch_size(codebook.beams // (codebook.layout.ue_beam.max() + 1)) // plays_of(conditions)
        return batch_size(codebook.beams)


def _timing(family: Family, steps: int, validation: bool, random: np.random.Generator) -> Changes:
    period_ms, frames = family.play.usual_period_ms, pick(random, family.play.frames)
    if random.random() < 0.35:
        period_ms *= 20 ** random.random() ** 0.8 / 10
    if validation:
        frames = min(frames, _MOST_VALIDATION_FRAMES)
    return {"frame_period_ms": period_ms / steps, "duration_s": frames * period_ms / 1000}
