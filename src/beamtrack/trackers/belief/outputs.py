"""What the belief network says of each node. Rows are only ever added, as their order is part of a model."""

BELIEF, GAIN, REGRET, NEAR_BEST, DOUBT, AMPLITUDE, LEAD, PRESENT = range(LOGITS := 8)
"""The rows of logits[episode, :, node]. Those up to `DOUBT` are also rows of chances[episode, :, node]."""

LEAD_SCALE_DB = 10.0
"""A logit of 1 in `LEAD` says that a cell will be this much stronger than the serving one."""
