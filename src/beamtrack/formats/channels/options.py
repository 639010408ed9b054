"""What a user can say about a channel, and about the arrays and beams that sweep it."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from beamtrack.radio.limits import MAX_BEAMS, MAX_ELEMENTS
from beamtrack.support.settings import CommaSeparated, NonNegative, setting, settings

MAX_UE_PANELS = 8


def _as_text(value: Any) -> Any:
    """Python and TOML may give 8 for "8", and (4, 8) for "4x8"."""
    if isinstance(value, tuple | list):
        return "x".join(map(str, value))
    return str(value).strip().lower() if isinstance(value, int | str) else value


def _as_file(value: Any) -> Any:
    """Python may give a `Codebook`."""
    if isinstance(value, str | PathLike):
        return value
    from beamtrack.formats.codebooks.stored import as_file  # The command's help loads no NumPy.

    return as_file(value)


Grid = Annotated[str, BeforeValidator(_as_text)]
ForEachCell = float | Annotated[tuple[float, ...], CommaSeparated]
ElementPattern = Annotated[Literal["isotropic", "patch", "38.901"], BeforeValidator(str)]
_setting = partial(setting, panel="Arrays and channels")


@settings
class ChannelOptions:
    """The arrays and beams of the base station and the user, the band, and the links to read."""

    elements: Annotated[int, Field(ge=1, le=MAX_ELEMENTS)] | None = _setting(
        placeholder="N", heading="Array elements", help="The size of the half-wave linear array."
    )
    array: Grid | None = _setting(
        placeholder="ROWSxCOLUMNS", heading="Array", help="A half-wave planar array, such as 4x8."
    )
    element_order: Literal["rows", "quadriga", "sionna", "irregular"] | None = _setting(
        placeholder="ORDER",
        help="How a file numbers the elements: rows, quadriga, sionna or irregular.",
    )
    element_pattern: ElementPattern | None = _setting(
        placeholder="PATTERN",
        heading="Element pattern",
        help="The station's elements, for paths and scenarios: isotropic, patch or 38.901.",
    )
    beams: Annotated[int, Field(ge=2, le=MAX_BEAMS)] | None = _setting(
        placeholder="G", heading="Beams", help="The number of a line's beams; twice the elements by default."
    )
    beam_grid: Grid | None = _setting(
        placeholder="ROWSxCOLUMNS",
        heading="Grid of beams",
        help="A planar array's beams; twice its rows and columns by default.",
    )
    wide_beams: Grid | None = _setting(
        placeholder="N|ROWSxCOLUMNS", heading="Wide beams", help="Add wide beams that can only be probed."
    )
    codebook: Annotated[Path, BeforeValidator(_as_file)] | None = _setting(
        placeholder="FILE", help="Your own weights, directions or measured patterns, or what calibrate wrote."
    )
    bandwidth_mhz: NonNegative | None = _setting(
        placeholder="MHZ", heading="Bandwidth (MHz)", help="Average a channel's power over this band."
    )
    facing_deg: ForEachCell | None = _setting(
        placeholder="DEG", help="The array's broadside, anticlockwise from +x (east); commas separate cells."
    )
    tilt_deg: ForEachCell | None = _setting(
        placeholder="DEG", heading="Down-tilt (°)", help="The array's down-tilt; commas separate cells."
    )
    ue_array: Grid | None = _setting(
        placeholder="ROWSxCOLUMNS", heading="User's array", help="The user's half-wave array, such as 1x4."
    )
    ue_panels: Annotated[int, Field(ge=1, le=MAX_UE_PANELS)] | None = _setting(
        placeholder="N", heading="User's panels", help="How many such arrays lie evenly round the user."
    )
    ue_element_pattern: ElementPattern | None = _setting(
        placeholder="PATTERN", help="The user's elements; 38.901 if there are several panels."
    )
    ue_beams: Grid | None = _setting(
        placeholder="N|ROWSxCOLUMNS",
        heading="User's beams",
        help="The beams of each panel of the user, or best: always its best one, untracked.",
    )
    transmitter: Annotated[str, BeforeValidator(str)] | None = _setting(
        placeholder="NAMES", help="The cells to read: numbers from 0, or DeepMIMO's links (t000_tx001_r001)."
    )
    receivers: Annotated[str, BeforeValidator(str)] | None = _setting(
        placeholder="START:STOP",
        help="DeepMIMO's receivers along a route, or Q-D nodes; commas separate them.",
    )
