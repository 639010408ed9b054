"""Learns the probing rule's constants by an evolution strategy, on the batches that train the network.

Each episode is played twice, with the constants' logarithms moved by the same random step up and down. The
difference in cost says which way is better.
"""

from typing import Any

import numpy as np

from beamtrack.trackers.belief.rule import RULE, RULE_CASES, Rule
from beamtrack.training.scoring import NEGLIGIBLE_LOSS_DB

_START_AND_SPREAD = {
    "price": (0.004, 0.5),
    "price_slope": (0.5, 0.3),
    "saving_frames": (20.0, 0.4),
    "straddle": (0.6, 0.15),
    "shadow_width": (1.2, 0.2),
    "pair_shadow_width": (0.27, 0.25),
    "belief_value": (0.05, 0.6),
    "sweep_value": (2.0, 0.6),
    "stale_frames": (4.0, 0.5),
    "curiosity": (0.0003, 0.6),
    "contrast_slope": (2.0, 0.3),
    "doubt_value": (0.03, 0.6),
    "sweep_noise": (0.5, 0.0),  # The cost forgives a wrong beam in the noise, but `loss_db` does not.
    "straddle_value": (0.002, 0.6),
    "straddle_doubt": (0.1, 0.6),
    "partner_value": (1.0, 0.6),
    "across_value": (0.5, 0.5),
    "first_value": (3.0, 0.5),
    "early_frames": (1.0, 0.6),
    "lost_price": (0.5, 0.5),
    "wide_value": (0.5, 0.5),
    "other_cell_value": (0.7, 0.4),
    "ue_stale_frames": (2.0, 0.5),
    "ue_retry": (0.7, 0.3),
    "ue_retry_slope": (0.7, 0.25),
    "ue_search": (10.0, 0.7),
    "ue_aim": (0.2, 0.7),
    "handover_frames": (6.0, 0.35),
    "handover_odds": (0.7, 0.5),
    "straddle_slope": (1.5, 0.3),
    "turn_value": (0.5, 0.6),
    "loyalty": (0.6, 0.0),  # The cost leaves out changes of beam, so it could only fall.
}
_START, _SPREAD = np.array(Rule(**_START_AND_SPREAD)).T  # type: ignore[arg-type]
_PACE, _LARGEST_ADVANTAGE, _FURTHEST_NEPERS = 0.025, 1.5, 5.0


def first_rules(stated: dict[str, Any]) -> np.ndarray:
    """The logarithms[case, constant] of the rules in a model's settings, or of a sensible start."""
    rules = stated.get("rules") or dict.fromkeys(RULE_CASES, stated.get("rule", {}))
    start = Rule(*_START)._asdict()
    return np.log([Rule(**start | rules[case]) for case in RULE_CASES])


def as_settings(log_rules: np.ndarray) -> dict[str, dict[str, float]]:
    """The rules for a model file."""
    return {
        case: Rule(*(float(f"{value:.4g}") for value in _constants(row)))._asdict()
        for case, row in zip(RULE_CASES, log_rules, strict=True)
    }


def _constants(log_rule: np.ndarray) -> np.ndarray:
    """A constant that makes no difference wanders, so it is kept within reach of its start."""
    return _START * np.exp(np.clip(log_rule - np.log(_START), -_FURTHEST_NEPERS, _FURTHEST_NEPERS))


def varied_rules(log_rule: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A `RULE`[2 · episode]: moved up by the standard normal steps[episode, constant], and then down."""
    return _constants(log_rule + _SPREAD * np.concatenate([steps, -steps])).view(RULE)[:, 0]


def rule_gradient(steps: np.ndarray, cost_db: np.ndarray) -> np.ndarray:
    """[constant] How far to lower each logarithm, from the mean cost_db[2 · episode] of `varied_rules`."""
    up_db, down_db = cost_db.reshape(2, -1)
    advantage = (up_db - down_db) / (2 * (cost_db.mean() + NEGLIGIBLE_LOSS_DB))
    return _PACE * _SPREAD * (advantage.clip(-_LARGEST_ADVANTAGE, _LARGEST_ADVANTAGE) @ steps)
