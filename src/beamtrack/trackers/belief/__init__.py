"""`belief`: a recurrent network that keeps a belief over the whole codebook and probes where it pays."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from beamtrack.protocol.accounting import credit
from beamtrack.protocol.interface import Choice, Decision, Frame, Setup, State
from beamtrack.radio.codebook import Codebook
from beamtrack.radio.conditions import Probing
from beamtrack.radio.feedback import Feedback
from beamtrack.support.jit import kernel
from beamtrack.support.settings import settings
from beamtrack.trackers.belief import features
from beamtrack.trackers.belief.graph import graph_of, taps_of
from beamtrack.trackers.belief.inputs import network_inputs
from beamtrack.trackers.belief.outputs import BELIEF, DOUBT, PRESENT
from beamtrack.trackers.belief.pairs import PAIR, PAIRING_OUTPUTS
from beamtrack.trackers.belief.probing import buy_probes
from beamtrack.trackers.belief.rule import RULE, RULE_CASES, Rule, rule_case
from beamtrack.trackers.belief.serving import serve_beams
from beamtrack.trackers.belief.trained_range import outside_trained_range
from beamtrack.trackers.common.lobes import first_lobes, revise_lobes
from beamtrack.trackers.common.reports import list_report
from beamtrack.trackers.models import NetworkTracker

TABLE_INPUTS = ("taps", "tap_kinds", "near_taps", "near_tap_kinds")
INPUTS = (
    *("cells", "context", "pools", "place", "grid", "details", "layout", "grid_v"),
    *("slots", *TABLE_INPUTS, "map", "focus", "motion"),
)
OUTPUTS = ("next_map", "next_focus", "next_motion", "outlook", "chances", "width", "pairing")
_OUTPUTS_IN_STATE = ("map", "focus", "motion", "logits", "chances", "width", "pairing")
# A line's nodes skip beams where a beam is wider than this many, as long as so many nodes are left.
_WIDEST_NODES, _FEWEST_NODES = 13.0, 32
_WIDTH_SLACK = 1.3


@settings
class Belief(NetworkTracker):
    """Never spends more than its budget: its probes over frames 1 to t are at most `probes` times t."""

    name: ClassVar[str] = "belief"

    @property
    def layouts(self) -> tuple[str, ...]:
        """Those that its model was trained on."""
        return tuple(self.network.settings.get("layouts", ["line"]))

    @cached_property
    def rules(self) -> dict[str, np.ndarray]:
        """For each of `RULE_CASES`, a `RULE`[1]. Training gives each episode its own."""
        stated = self.network.settings
        return {
            case: np.array([Rule(**stated["rules"][case] if "rules" in stated else stated["rule"])], RULE)
            for case in RULE_CASES
        }

    def caution(
        self, codebook: Codebook, probing: Probing, frame_period_s: float, snr_db: float | None
    ) -> str:
        """What a user should know before trusting the shipped weights here; empty if nothing."""
        if self.model != "shipped":
            return ""
        if not (outside := outside_trained_range(codebook, probing, frame_period_s, snr_db)):
            return ""
        advice = "It may do poorly; adapt it with train --from shipped"
        return f"belief is outside the range that it was trained for: {', '.join(outside)}. {advice}"

    def start(self, setup: Setup, feedback: Feedback, frame: Frame) -> State:
        lobes, level_db = first_lobes(setup, feedback), np.nan_to_num(feedback.strongest_db)
        return self._take_in(setup, self._blank_state(setup, lobes, frame.served, level_db), feedback, frame)

    def _blank_state(
        self, setup: Setup, lobes: np.ndarray, served: np.ndarray, level_db: np.ndarray
    ) -> State:
        graph, sizes = graph_of(setup.codebook), self.network.settings
        episodes, (nodes, ue_beams) = len(lobes), graph.beam_of.shape
        link, memory = (
            np.zeros(episodes, features.LINK),
            np.zeros((episodes, features.MEMORIES, nodes), np.float32),
        )
        for name in ("latest_db", "recent_db", "peak_db", "near_db", "path_db", "main_db"):
            link[name] = level_db
        link["stride"] = stride = _stride(lobes["width"][:, 0], _skippable_beams(setup))
        link["anchor_node"] = link["served_node"] = link["left_node"] = (
            graph.pair_of[0, served] // link["stride"]
        )
        link["anchor"], link["anchor_ue"] = graph.places[0, link["anchor_node"]], graph.pair_of[1, served]
        link["main_u"], link["main_v"] = graph.places[:, link["anchor_node"]]
        (link["width_beams"], link["width_v"]), link["floor_db"] = lobes["width"].T, lobes["floor_db"]
        memory[:, features.POWER_DB], memory[:, features.CEILING] = lobes["floor_db"][:, None], np.inf
        memory[:, features.PEAK_DB] = memory[:, features.CELL_DB] = -np.inf
        pairs = np.zeros((episodes, nodes * (ue_beams > 1), ue_beams), PAIR)
        pairs["power_db"] = lobes["floor_db"][:, None, None]
        site_set_b = sizes.get("site_set_b")
        set_b = None if setup.set_b is None else setup.set_b.tolist()
        at_site = sizes["adapted_beams"] == setup.beams and (not site_set_b or site_set_b == set_b)
        adapted = (stride[:, None] == 1) & at_site
        return {
            "lobe": lobes,
            "link": link,
            "memory": memory,
            "pairs": pairs,
            "history": np.repeat(served[:, None], features.HISTORY_FRAMES, axis=1).astype(np.int16),
            "slots": np.minimum(np.arange(nodes) + 1, setup.beams) * adapted,
            "chances": np.zeros((episodes, DOUBT + 1 if "rules" in sizes else 2, nodes), np.float32),
            "pairing": np.zeros((episodes, nodes, PAIRING_OUTPUTS), np.float32),
            "map": np.zeros((episodes, nodes, sizes["map_channels"]), np.float32),
            "focus": np.zeros((episodes, sizes["focus_size"] * (2 if site_set_b else 1)), np.float32),
            "motion": np.stack([link["anchor"], np.zeros(episodes)], axis=1).astype(np.float32),
        }

    def decide(self, setup: Setup, state: State, frame: Frame) -> Decision:
        serve, scores, confidence = self.serve(setup, state, frame)
        probe, acquire = buy_probes(
            *graph_of(setup.codebook),
            taps_of(setup.codebook, self.network.settings["reach"])[0].node,
            state["logits"],
            state["chances"],
            state["pairing"],
            state["pairs"],
            state["link"],
            state["memory"],
            state["width"],
            serve,
            setup.noise_db,
            credit(setup, frame),
            setup.probes,
            setup.sweep_probes,
            self.rules[rule_case(setup.codebook, setup.same_frame, setup.probes)],
        )
        return Decision(serve, probe, acquire, scores, confidence)

    def choose(self, setup: Setup, state: State, frame: Frame) -> Choice:
        present = state["logits"][:, BELIEF] + state["logits"][:, PRESENT:].sum(axis=1)
        odds = np.exp(present - present.max(axis=1, keepdims=True))
        return Choice(*self.serve(setup, state, frame, (odds / odds.sum(axis=1, keepdims=True))[:, None]))

    def serve(
        self, setup: Setup, state: State, frame: Frame, present: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fields of a `Choice`: before the frame's report, or from a belief present[episode, 1, node]."""
        graph = graph_of(setup.codebook)
        return serve_beams(
            graph.nodes,
            graph.beam_of,
            graph.pair_of,
            taps_of(setup.codebook, self.network.settings["reach"])[0].node,
            state["logits"],
            state["chances"] if present is None else present,
            state["pairing"],
            state["pairs"],
            state["link"],
            frame.served,
            setup.noise_db,
            setup.handover_s / setup.frame_period_s,
            self.rules[rule_case(setup.codebook, setup.same_frame, setup.probes)],
        )

    def update(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        if setup.codebook.widths is None and not setup.codebook.unordered:
            self._revise_width(setup, state, feedback, frame)
        return self._take_in(setup, state, feedback, frame)

    def _revise_width(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> None:
        """Correct the beam width, and start afresh where it now calls for other nodes."""
        lobes, link = state["lobe"], state["link"]
        revise_lobes(setup, lobes, list_report(setup, feedback))
        if (unfit := _take_width(lobes, link, _skippable_beams(setup))).any():
            blank = self._blank_state(setup, lobes[unfit], frame.served[unfit], link["latest_db"][unfit])
            for name, rows in blank.items():
                state[name][unfit] = rows

    def _take_in(self, setup: Setup, state: State, feedback: Feedback, frame: Frame) -> State:
        taps, near_taps = taps_of(setup.codebook, self.network.settings["reach"])
        of_report = network_inputs(
            *graph_of(setup.codebook),
            taps.node,
            feedback.power_db,
            feedback.status,
            feedback.frame,
            frame.index,
            frame.served,
            setup.noise_db,
            setup.frame_period_s,
            setup.codebook.widths is not None,
            (int(setup.same_frame), int(setup.set_b is not None), setup.probe_every, setup.probes),
            state["chances"],
            state["pairing"],
            state["pairs"],
            state["memory"],
            state["history"],
            state["link"],
        )
        inputs = (
            *of_report,
            state["slots"],
            *taps,
            *near_taps,
            state["map"],
            state["focus"],
            state["motion"],
        )
        state.update(zip(_OUTPUTS_IN_STATE, self.network.run(inputs, INPUTS), strict=False))
        return state


def _skippable_beams(setup: Setup) -> int:
    """The beams of a plain line; other layouts have a node for every beam."""
    return setup.beams if setup.codebook.layout.names == {"line"} else 0


@kernel
def _stride(width_beams: Any, beams: int) -> Any:
    """How many beams make a node."""
    return np.minimum(np.ceil(width_beams / _WIDEST_NODES), max(1, beams // _FEWEST_NODES))


@kernel
def _take_width(lobes: np.ndarray, links: np.ndarray, beams: int) -> np.ndarray:
    """Copy each lobe's widths to its link. Returns [episode] if they are clearly wrong for its stride."""
    unfit = np.empty(len(links), np.bool_)
    for episode, link in enumerate(links):
        link.width_beams, link.width_v = lobes[episode].width[0], lobes[episode].width[1]
        width = link.width_beams
        unfit[episode] = (
            not _stride(width / _WIDTH_SLACK, beams) <= link.stride <= _stride(width * _WIDTH_SLACK, beams)
        )
    return unfit
