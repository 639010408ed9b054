"""`position`: look the user up on a map of the site, and let any probes correct the position."""

import copy
import dataclasses
import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from beamtrack.protocol.interface import Choice, Decision, Frame, Setup, State
from beamtrack.radio.feedback import Feedback
from beamtrack.radio.layout import LAYOUTS
from beamtrack.radio.positioning import ERROR_CORRELATION_S
from beamtrack.support.errors import InputError
from beamtrack.support.settings import settings
from beamtrack.trackers.codebook_identity import check_codebook
from beamtrack.trackers.position import fixes, offsets
from beamtrack.trackers.position.site_map import NAME, SiteMap, open_site_map
from beamtrack.trackers.scan import Scan

_FALLBACK = Scan()
_GAIN_DRIFT_DB2_PER_S = 5.0
_MAP_REACH_M, _MAP_REACH_ERRORS = 10.0, 2.0
_MAP_CHECK_TURNS = 4  # While `scan` leads, the map's beam is probed this often.
_LEAST_TRACKING_PROBES = 2  # `scan` loses most moving users with fewer.
_UNSERVABLE_DB = -1e4


@settings
class Position:
    """Serves the beam that is strongest on the map, on average over where the user may really be.

    Off the map, without a fix, or while readings contradict the map, `scan` leads; with no probes, the beam
    stays. With under 2 probes it trusts any mapped place that is nearer than where it heard frame 0.

    Attributes:
        model: The .npz file from `beamtrack train`.
        particles: How many offsets of the position it weighs.
    """

    name: ClassVar[str] = NAME
    layouts: ClassVar[tuple[str, ...]] = LAYOUTS
    uses_position: ClassVar[bool] = True

    model: str | Path | None = None
    particles: Annotated[int, Field(ge=2, le=4096)] = 64

    def __post_init__(self) -> None:
        if self.model is not None:
            self.site  # noqa: B018  An unsuitable model is refused now, not at the first frame.

    def __getstate__(self) -> dict[str, Any]:
        return dataclasses.asdict(self)  # A worker process loads the map itself.

    @cached_property
    def site(self) -> SiteMap:
        if self.model in (None, "shipped"):
            raise InputError(
                f"tracker {NAME} has no shipped model, as it learns one site: make one with beamtrack train "
                f"SOURCE --tracker {NAME} --out FILE.npz, and give it with --model FILE.npz"
            )
        return open_site_map(Path(self.model or ""))

    def with_site(self, site: SiteMap) -> Self:
        """This tracker with a map that is not in a file, for training."""
        tracker = copy.copy(self)
        vars(tracker)["site"] = site
        return tracker

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        check_codebook(self, self.site.codebook, setup.codebook)
        shape = (len(frame.index), self.particles)
        state = fixes.no_fixes(shape[0]) | {
            "offset_m": self._offset_draws_m(setup, frame),
            "weight": np.full(shape, 1 / self.particles),
            "gain_db": np.zeros(shape),
            "map_level": np.zeros(shape[0], offsets.LEVEL),
            "misfit_db": np.zeros(feedback.power_db.shape, np.float32),
        }
        state["map_level"]["gain_variance"] = offsets.UNKNOWN_GAIN_VARIANCE
        state["first_m"] = fixes.ground_m(setup, state, frame)
        self._hear(setup, state, feedback, frame)
        # The two trackers' entries have different names, so they share one state.
        return state | _FALLBACK.start(setup, feedback, frame) if setup.probes else state

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        tuning, turn = self.site.tuning, frame.index // setup.probe_every
        places, mean_db, scores, lost = self._look_up(setup, state, frame, tuning.detail)
        wanted_db = np.where(setup.codebook.servable, scores, -np.inf)
        belief = self.site.power_db, places, state["weight"], mean_db, wanted_db
        probe = offsets.telling_probes(*belief, tuning.probe_reach, frame.key, turn, setup.probes)
        if not (setup.probes and lost.any()):
            choice = _kept_where(lost, scores, frame)
            return Decision(choice.serve, probe, scores=choice.scores)
        own, serve = _FALLBACK.decide(setup, state, frame), scores.argmax(axis=1)
        probe[lost] = own.probe[lost]
        if setup.probes >= _LEAST_TRACKING_PROBES and tuning.surprise_db:
            checks = lost & (turn % _MAP_CHECK_TURNS == 0) & (places[:, 0] >= 0)
            probe[checks, -1] = serve[checks]
        return Decision(np.where(lost, own.serve, serve), probe, scores=_rows_where(lost, own.scores, scores))

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        offsets.resample(frame.uniform(1)[:, 0], state["weight"], state["offset_m"], state["gain_db"])
        kept = self._kept_share(setup)
        state["offset_m"] = kept * state["offset_m"] + math.sqrt(1 - kept**2) * self._offset_draws_m(
            setup, frame
        )
        state["map_level"]["gain_variance"] += _GAIN_DRIFT_DB2_PER_S * setup.frame_period_s
        state["misfit_db"] *= self.site.tuning.detail
        self._hear(setup, state, feedback, frame)
        return _FALLBACK.update(setup, state, feedback, frame) if setup.probes else state

    def choose(self, setup: Setup, state: State, frame: Frame) -> Choice:
        _, _, scores, lost = self._look_up(setup, state, frame, detail=1.0)
        if not (setup.probes and lost.any()):
            return _kept_where(lost, scores, frame)
        own = _FALLBACK.choose(setup, state, frame)
        return Choice(np.where(lost, own.serve, scores.argmax(axis=1)), _rows_where(lost, own.scores, scores))

    def _error_m(self, setup: Setup) -> float:
        return math.hypot(setup.position_error_m or 0.0, self.site.tuning.site_error_m)

    def _kept_share(self, setup: Setup) -> float:
        """The offset's correlation between frames: that of its two parts, weighed by their variances."""
        tuning, period_s = self.site.tuning, setup.frame_period_s
        site_share = (tuning.site_error_m / max(self._error_m(setup), 1e-9)) ** 2
        rate = site_share / tuning.site_drift_s + (1 - site_share) / ERROR_CORRELATION_S
        return math.exp(-period_s * rate)

    def _offset_draws_m(self, setup: Setup, frame: Frame) -> np.ndarray:
        """[episode, particle, xy] Offsets before any reading, in opposite pairs so that their mean is 0."""
        half = frame.normal(self.particles + self.particles % 2).reshape(len(frame.index), -1, 2)
        return self._error_m(setup) / math.sqrt(2) * np.hstack([half, -half])[:, : self.particles]

    def _places(self, setup: Setup, state: State, now_m: np.ndarray) -> np.ndarray:
        """place[episode, particle] of a user at now_m[episode, xy]; -1 off the map or without a fix."""
        places, distance_m = np.full(state["weight"].shape, -1), np.full(len(now_m), np.inf)
        fixed = ~np.isnan(now_m[:, 0])
        distances_m, places[fixed] = self.site.nearest(now_m[fixed, None] + state["offset_m"][fixed])
        distance_m[fixed] = distances_m.mean(axis=1)
        reach_m = np.full(len(now_m), _MAP_REACH_M + _MAP_REACH_ERRORS * self._error_m(setup))
        if setup.probes < _LEAST_TRACKING_PROBES:
            reach_m = np.fmax(reach_m, np.linalg.norm(now_m - state["first_m"], axis=1))
        places[distance_m > reach_m] = -1
        return places

    def _hear(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> None:
        fixes.remember_fix(setup, state, frame)
        if (feedback.strongest < 0).all():
            return
        places = self._places(setup, state, fixes.earlier_m(state, feedback.frame))
        read_db = np.where(places[:, :1] < 0, np.float32(np.nan), feedback.power_db)
        belief = state["weight"], state["gain_db"], state["map_level"], state["misfit_db"]
        offsets.weigh(
            self.site.power_db, places, read_db, setup.noise_db, self.site.tuning.misfit_db, *belief
        )

    def _look_up(self, setup: Setup, state: State, frame: Frame, detail: float) -> tuple[np.ndarray, ...]:
        """place[episode, particle], the map's mean_db and the scores[episode, beam], and lost[episode]."""
        places = self._places(setup, state, fixes.ground_m(setup, state, frame))
        mean_db = offsets.expected_power_db(self.site.power_db, places, state["weight"])
        scores = np.where(setup.codebook.servable, mean_db + detail * state["misfit_db"], _UNSERVABLE_DB)
        tuning, sparse = self.site.tuning, setup.probes < _LEAST_TRACKING_PROBES
        most_db = tuning.sparse_surprise_db if sparse else tuning.surprise_db
        return places, mean_db, scores, (places[:, 0] < 0) | (state["map_level"]["surprise_db"] >= most_db)


def _rows_where(chosen: np.ndarray, rows: Any, others: np.ndarray) -> np.ndarray:
    return np.where(chosen[:, None], rows, others)


def _kept_where(lost: np.ndarray, scores: np.ndarray, frame: Frame) -> Choice:
    """The best of scores[episode, beam], or the last beam where the map is no guide."""
    scores = _rows_where(lost, np.arange(scores.shape[1]) == frame.served[:, None], scores)
    return Choice(scores.argmax(axis=1), scores)
