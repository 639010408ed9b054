"""The constants of the rule that turns the network's outputs into probes and a served beam."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtrack.radio.codebook import Codebook
from beamtrack.support.records import record


class Rule(NamedTuple):
    """Training learns these, and a model file carries them. One that a file leaves out plays no part.

    Attributes:
        price: The least value that a probe must have while there are no savings, at a budget of 4.
        price_slope: The price scales with the budget to the power of minus this.
        saving_frames: Savings of this many frames' budget lower the price by a factor of e.
        straddle: The distance between two probes on both sides of the peak, in beam widths.
        shadow_width: A probe lowers the value of nodes within about this many beam widths...
        pair_shadow_width: ...or this many for those two, next to which another may sharpen the aim.
        belief_value: A node's value is its expected gain over the served beam, plus this times its belief...
        doubt_value: ...plus this times the expected squared error of its predicted amplitude.
        stale_frames: That gain counts half if the node or a neighbour was probed this many frames ago.
        curiosity: A value that any node gains with every 20 frames unprobed, whatever the network expects.
        contrast_slope: The price scales with the peak's height above the floor, up to 20 dB, to this power.
        sweep_value: Weighs the served beam's expected loss against the price of an acquisition...
        sweep_noise: ...less this times the noise's amplitude over the signal's, as noise misleads a sweep.
        straddle_value: What the probes on both sides of the peak are worth on top...
        straddle_doubt: ...with this times their doubt...
        straddle_slope: ...times the belief round the peak to this power...
        turn_value: ...and this share more for the side whose turn it is...
        partner_value: ...and this share more, once one of the two is bought.
        across_value: A factor on all that for the two along v.
        first_value: A factor on the value of a frame's first probe.
        early_frames: The price is halved in this frame, and lower still before it.
        lost_price: Each report lost in a row raises the price by this share.
        wide_value: A factor on the value of a wide beam.
        other_cell_value: A factor on the value of another cell's beam.
        ue_stale_frames: A pair that was probed this many frames ago counts half, among a node's pairs.
        ue_retry: A probed node keeps this share of its value...
        ue_retry_slope: ...times the chance of the user's other beams to this power.
        ue_search: This times a node's gain, against its belief, is how far its probe is a search...
        ue_aim: ...with this added to the belief of the nodes on both sides of the peak.
        handover_frames: Another cell's expected lead counts for this many frames against a handover's cost.
        handover_odds: Its best beam must also have this many times the belief of the serving cell's.
        loyalty: The beam that was left last needs this share more belief to be served again.
    """

    price: float
    price_slope: float
    saving_frames: float
    straddle: float
    shadow_width: float
    pair_shadow_width: float
    belief_value: float
    sweep_value: float
    stale_frames: float
    curiosity: float
    contrast_slope: float
    doubt_value: float = 0.0
    sweep_noise: float = 0.0
    straddle_value: float = 1e6
    straddle_doubt: float = 0.0
    partner_value: float = 0.0
    across_value: float = 1.0
    first_value: float = 1.0
    early_frames: float = 0.0
    lost_price: float = 0.0
    wide_value: float = 1.0
    other_cell_value: float = 1.0
    ue_stale_frames: float = 0.0
    ue_retry: float = 1.0
    ue_retry_slope: float = 1.0
    ue_search: float = 0.0
    ue_aim: float = 0.0
    handover_frames: float = 1.0
    handover_odds: float = 1.0
    loyalty: float = 0.0
    straddle_slope: float = 0.0
    turn_value: float = 0.0


RULE = record(np.float64, *Rule._fields)
RULE_CASES = ("line", "undescribed", "planar", "unordered", "same_frame", "pairs", "cells", "one_probe")
"""A model has constants for each."""


@lru_cache(maxsize=16)
def rule_case(codebook: Codebook, same_frame: bool, probes: int) -> str:
    """The last of `RULE_CASES` that holds."""
    names = codebook.layout.names
    if probes == 1:
        return "one_probe"
    if "cells" in names or "pairs" in names:
        return "cells" if "cells" in names else "pairs"
    if same_frame or "unordered" in names:
        return "same_frame" if same_frame else "unordered"
    return "planar" if "planar" in names else "undescribed" if codebook.widths is None else "line"
