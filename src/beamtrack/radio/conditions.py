"""The conditions that trackers are played under. The command line is made from them, so they load quickly."""

from operator import index
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from beamtrack.radio.limits import MAX_LATE_FRAMES, POWER_LIMIT_DB
from beamtrack.support.settings import NonNegative, Seed, Share, setting, settings

DEFAULT_PROBES = 8
NR_RSRP_BEAMS = 4
ASSUMED_SNR_DB = 20.0
"""The best beam's SNR where nothing gives it: a channel's default, and a guess at a recording's rate."""

Decibels = Annotated[float, Field(ge=-POWER_LIMIT_DB, le=POWER_LIMIT_DB)]
PositionError = Annotated[float, Field(ge=0, le=10_000)]


def _read_set_b(given: Any) -> Any:
    """The word "wide", or distinct beams in rising order, from a text such as "1,5,9" or any list."""
    if given is None or (isinstance(given, str) and given.strip().lower() == "wide"):
        return given and "wide"
    try:
        listed = map(int, given.strip("[]() ,").split(",")) if isinstance(given, str) else map(index, given)
        beams = sorted(listed)
    except (TypeError, ValueError):
        beams = []
    if not beams or beams[0] < 0:
        raise ValueError("write wide, or a list of beams counted from 0, such as 1,5,9")
    if len(set(beams)) < len(beams):
        raise ValueError("a beam is listed twice")
    return tuple(beams)


@settings
class Handover:
    """Overhead counts it, and trackers are told of it."""

    handover_ms: NonNegative = setting(
        default=25.0, heading="Handover time (ms)", help="Air time of a change of cell in ms."
    )


@settings
class Probing(Handover):
    """Which beams may be probed and when, and whether positions are given. Runs and sessions share these.

    With `set_b="wide"`, only a codebook can tell the budget: `accounting.probe_budget` always gives it.
    """

    probes: Annotated[int, Field(ge=0)] | None = setting(
        heading="Probe budget", help=f"The probe budget per frame: {DEFAULT_PROBES}, or the size of Set B."
    )
    same_frame: bool = setting(
        default=False,
        heading="Same-frame reports",
        help="The tracker hears a frame's report before it names that frame's beam.",
    )
    set_b: Annotated[tuple[int, ...] | Literal["wide"] | None, BeforeValidator(_read_set_b)] = setting(
        heading="Set B",
        placeholder="BEAMS|wide",
        help="Probe exactly these beams, such as 1,5,9, or the wide ones, whatever a tracker asks.",
    )
    probe_every: Annotated[int, Field(ge=1, lt=2**31)] = setting(
        default=1,
        heading="Frames between probes",
        help="Probe only in frames whose number is a multiple of this. The budget is per such frame.",
    )
    position_error_m: PositionError | None = setting(
        heading="Position given, error (m)",
        placeholder="M",
        help="Give trackers the user's position, with this RMS error on the ground; by default, none.",
    )

    def __post_init__(self) -> None:
        if self.probes is None and self.set_b != "wide":
            object.__setattr__(self, "probes", len(self.set_b) if self.set_b else DEFAULT_PROBES)


@settings
class Overhead(Handover):
    """Air time that carries no data. A probe takes four symbols at 120 kHz spacing by default."""

    probe_us: NonNegative = setting(
        default=35.7, heading="Probe time (µs)", help="Air time of one probe in µs."
    )
    feedback_us: NonNegative = setting(
        default=125.0, heading="Feedback time (µs)", help="Air time of a frame's report in µs."
    )


@settings
class Conditions(Overhead, Probing):
    """The budget, the noise and the feedback. Each field is also a keyword of `run`, a flag and a study axis.

    With neither `snr_db` nor `noise_db`, the source's own SNR holds, if it has one.
    """

    snr_db: Decibels | None = setting(
        heading="SNR (dB)", help="Put the noise this far below each episode's median best-beam power."
    )
    noise_db: Decibels | None = setting(
        heading="Noise power (dB)", help="The noise power outright, instead of --snr-db."
    )
    lost_share: Share = setting(
        default=0.0, heading="Share of reports lost", help="The chance that a report is lost, 0 to 1."
    )
    late_frames: Annotated[int, Field(ge=0, le=MAX_LATE_FRAMES)] = setting(
        default=0, heading="Report delay (frames)", help="How many frames late every report comes."
    )
    rsrp: bool = setting(
        default=False,
        heading="L1-RSRP reports",
        help=f"Report as 5G NR's L1-RSRP does: the strongest {NR_RSRP_BEAMS} beams, quantised.",
    )
    rsrp_beams: Annotated[int, Field(ge=0, le=64)] = setting(
        default=0, heading="Beams per L1-RSRP report", help="L1-RSRP reports of this many beams."
    )
    seed: Seed = setting(default=0, heading="Seed", help="Keys every random draw.")

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        if self.snr_db is not None and self.noise_db is not None:
            raise ValueError("give snr_db or noise_db, not both")
        if self.same_frame and self.late_frames:
            raise ValueError("same_frame cannot be combined with late_frames: a late report misses its frame")
        return self

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rsrp and not self.rsrp_beams:
            object.__setattr__(self, "rsrp_beams", NR_RSRP_BEAMS)
