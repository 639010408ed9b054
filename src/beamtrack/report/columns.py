"""How metrics and settings are named and printed, in terminals, pages and figures alike."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import takewhile
from typing import Any, NamedTuple

from beamtrack.formats.options import SourceOptions
from beamtrack.metrics import MIN_DRIVES
from beamtrack.metrics.causes import CAUSES
from beamtrack.radio.conditions import Conditions
from beamtrack.report.text import printable, shortened
from beamtrack.support.errors import InputError, unknown_name


class Column(NamedTuple):
    """A metric's heading, its number format and its meaning. `better` is +1 for higher and -1 for lower."""

    heading: str
    spec: str
    better: int
    meaning: str


COLUMNS = {
    "probes_per_frame": Column("Probes per frame", ".2f", 0, "Mean beams probed, acquisitions included."),
    "loss_db": Column("Loss (dB)", ".3f", -1, "Mean power of the best beam minus that of the served beam."),
    "loss_p95_db": Column("Loss, 95th percentile (dB)", ".2f", -1, "One frame in twenty loses more."),
    "top1": Column("Top-1", ".1%", 1, "Share of frames served on the best beam."),
    "top2": Column("Top-2", ".1%", 1, "Share of frames whose best beam is among the tracker's first two."),
    "top4": Column("Top-4", ".1%", 1, "Share of frames whose best beam is among the tracker's first four."),
    "within_1db": Column("Within 1 dB", ".1%", 1, "Share of frames served within 1 dB of the best beam."),
    "outage": Column("Outage", ".1%", -1, "Share of frames served more than 6 dB below the best beam."),
    "angle_rmse_deg": Column(
        "Angle RMSE (°)",
        ".2f",
        -1,
        "The served beam's angle against the user's. A reflection makes it large.",
    ),
    "rate_gap": Column("Rate gap", ".2%", -1, "Share of the best beam's rate given up, before overhead."),
    "rate_bps_hz": Column(
        "Net rate (bit/s/Hz)", ".3f", 1, "Mean rate after probing, feedback and handovers."
    ),
    "rate_mbit_s": Column("Net rate (Mbit/s)", ".1f", 1, "The net rate times the bandwidth."),
    "probes_saved": Column("Probes saved", ".1%", 0, "Share of a sweep in every frame that was not spent."),
    "acquisitions": Column("Acquisitions", ".1%", 0, "Share of frames that probe every servable beam."),
    "recovery_frames": Column("Recovery (frames)", ".1f", -1, "Mean length of an outage."),
    "switches_per_s": Column("Beam changes (1/s)", ".2f", 0, "Changes of the served beam."),
    "handovers_per_s": Column("Handovers (1/s)", ".3f", 0, "Changes of cell."),
    "ping_pong": Column(
        "Ping-pong", ".1%", -1, "Share of handovers that return to the last cell within 1 s."
    ),
    "near_miss_db": Column("Near miss (dB)", ".3f", -1, "On the best beam’s lobe, within 6 dB of its top."),
    "wrong_path_db": Column(
        "Wrong path (dB)", ".3f", -1, "On another lobe or cell, within 12 dB of the best beam."
    ),
    "slow_return_db": Column("Slow return (dB)", ".3f", -1, "The user was lost, and is not found again yet."),
    "sudden_drop_db": Column(
        "Sudden drop (dB)", ".3f", -1, "Another path took over, and no report could have told of it yet."
    ),
    "deep_fade_db": Column(
        "Deep fade (dB)", ".3f", -1, "The user is lost while even the best beam is below the noise."
    ),
}
_SETTING_HEADINGS = {
    field.name: field.metadata.get("heading", field.name)
    for field in fields(Conditions) + fields(SourceOptions)
}
RATES = ("rate_bps_hz", "rate_mbit_s")
"""The metrics whose bound is in a column `oracle_NAME`."""
UNKNOWN, OVER_BUDGET = "–", "*"

Row = Mapping[Any, Any]


def point_columns(names: Iterable[Any]) -> list[str]:
    """Of a table's or a row's columns, those before `tracker`: the settings that a block of rows shares."""
    return list(takewhile(lambda name: name != "tracker", names))


def is_known(metric: str, rows: Sequence[Row]) -> bool:
    """Whether any of these results has a value of the metric."""
    return any(not math.isnan(row.get(metric, math.nan)) for row in rows)


def informative_metrics(rows: Sequence[Row]) -> list[str]:
    """The metrics that say something of these results, but for the causes of loss."""
    known = [name for name in COLUMNS if name not in CAUSES and is_known(name, rows)]
    return [name for name in known if name != "handovers_per_s" or any(row[name] for row in rows)]


def headline_metrics(rows: Sequence[Row], conditions: Row) -> list[str]:
    """The few metrics that fit a terminal or a paper's table."""
    predicts = (
        conditions.get("set_b")
        or conditions.get("probe_every", 1) > 1
        or {"set_b", "probe_every"} & set(rows[0])
    )
    # The first list is what 3GPP's cases of beam prediction report.
    metrics = (
        ["top1", "top2", "top4", "within_1db", "loss_db", "loss_p95_db", "probes_saved"]
        if predicts
        else ["probes_per_frame", "loss_db", "rate_gap", rate_metric(rows[0]), "top1", "outage"]
    )
    return metrics + ["handovers_per_s"] * any(row["handovers_per_s"] for row in rows)


def rate_metric(names: Iterable[Any]) -> str:
    """The net rate in Mbit/s if it is among a table's or a row's columns, else in bit/s/Hz."""
    return "rate_mbit_s" if "rate_mbit_s" in names else "rate_bps_hz"


def check_metric(name: str, rows: Sequence[Row]) -> None:
    """Refuse a metric that is unknown, or that these results do not hold."""
    if name not in COLUMNS:
        raise unknown_name("metric", name, COLUMNS)
    if name not in rows[0]:
        raise InputError(f"{name} needs a bandwidth: give the run or study rate_bandwidth_mhz")
    if not is_known(name, rows):
        raise InputError(f"the results hold no {name}: the sources or the trackers do not support it")


def remarks(rows: Sequence[Row]) -> list[str]:
    """What a reader of these results must know besides their numbers."""
    unscored, drives = max(row["unscored_frames"] for row in rows), min(row["drives"] for row in rows)
    over_budget = ", ".join(dict.fromkeys(row["tracker"] for row in rows if row["over_budget"]))
    found = []
    if over_budget:
        found.append(f"{OVER_BUDGET} Over the probe budget, so never called better: {over_budget}.")
    if unscored:
        found.append(f"{unscored:,} frame(s) lack a signal or enough recorded beams, and are not scored.")
    if any(math.isnan(row["loss_db_lo"]) for row in rows):
        found.append(f"Intervals need {MIN_DRIVES} or more separate drives of like length, not {drives:,}.")
    return found


def terms(rows: Sequence[Row], conditions: Row) -> list[str]:
    """A line with the conditions that are not the default ones, and then the `remarks`."""
    facts = "; ".join(f"{name}: {value}" for name, value in condition_facts(conditions))
    return [f"{facts}."] * bool(facts) + remarks(rows)


def heading(name: str) -> str:
    """What to call a metric or a setting."""
    return (
        COLUMNS[name].heading
        if name in COLUMNS
        else _SETTING_HEADINGS.get(name, name.removeprefix("tracker."))
    )


def setting_text(value: object) -> str:
    """A setting's value, without a float's idle decimals."""
    if isinstance(value, list):
        return (
            ",".join(map(setting_text, value)) if all(isinstance(one, int) for one in value) else str(value)
        )
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def settings_text(values: Row) -> str:
    """Settings on one line, without those that are not set."""
    given = (f"{name} = {setting_text(value)}" for name, value in values.items() if value not in (None, {}))
    return printable(", ".join(given))


def source_text(source: Row) -> str:
    """What applied to one of the sources in a record, on one line."""
    codebook, applied = source["codebook"], ("frame_period_ms", "snr_db", "noise_db")
    return settings_text(
        source.get("at", {})
        | {"beams": codebook["beams"], "layout": "+".join(codebook["layout"])}
        | {name: source[name] for name in applied}
        | {"data": source["fingerprint"][:12]}
    )


def condition_facts(conditions: Row) -> list[tuple[str, str]]:
    """The heading and value of each of the given conditions that is not at its default."""
    return [
        (heading(field.name), "yes" if value is True else shortened(printable(setting_text(value)), 60))
        for field in fields(Conditions)
        if (value := conditions.get(field.name, field.default)) != field.default
    ]


def number(row: Row, metric: str, sign: str = "") -> str:
    """A metric of a result row; a dash where the source cannot support it."""
    if math.isnan(row[metric]):
        return UNKNOWN
    marked = (
        metric in ("probes_per_frame", "probes_saved") and row.get("over_budget") and "against" not in row
    )
    return format(row[metric], sign + COLUMNS[metric].spec) + (OVER_BUDGET if marked else "")


def span(row: Row, metric: str) -> str:
    """A metric's 95% interval; empty if there is none or it has no width."""
    low, high = (format(row.get(f"{metric}_{end}", math.nan), COLUMNS[metric].spec) for end in ("lo", "hi"))
    return "" if low == high else f"{low.removesuffix('%')} to {high}"


def oracle_row(row: Row) -> dict[str, Any]:
    """The bound for the episodes behind a result row: the best beam in every frame, at no cost."""
    known: dict[str, float] = dict.fromkeys(
        ("probes_per_frame", "loss_db", "loss_p95_db", "outage", "acquisitions"), 0
    )
    known |= dict.fromkeys(("top1", "top2", "top4", "within_1db", "probes_saved"), 1)
    known |= {rate: row.get(f"oracle_{rate}", math.nan) for rate in RATES}
    known["rate_gap"] = 0 * known["rate_bps_hz"]
    return dict.fromkeys(COLUMNS, math.nan) | known | {"tracker": "oracle"}


def verdict(difference: Row, metric: str) -> str:
    """Whether a pair's first tracker is "better" or "worse" over its whole interval; else empty.

    A tracker that overspent is never the better one.
    """
    low, high = (difference.get(f"{metric}_{end}", math.nan) for end in ("lo", "hi"))
    lead = ((low > 0) - (high < 0)) * COLUMNS[metric].better
    if not lead or difference["over_budget" if lead > 0 else "against_over_budget"]:
        return ""
    return "better" if lead > 0 else "worse"
