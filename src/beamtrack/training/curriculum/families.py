"""The kinds of batch in the curriculum, and their shares."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from beamtrack.training.curriculum import radios, sectors, worlds
from beamtrack.training.curriculum.modes import Play
from beamtrack.training.curriculum.radios import Radio
from beamtrack.training.curriculum.worlds import Changes, city, other_cells, town, user_panels


class Family(NamedTuple):
    """A built-in scenario with a random array and further changes.

    Attributes:
        weight: Its percentage of the batches of a tracker that declares every layout.
        layout_names: What its codebooks are, separated by spaces.
        parts: Changes, or what draws them. Later ones replace earlier ones, and the radio's come last.
    """

    weight: float
    layout_names: str
    scenario: str
    radio: Callable[[np.random.Generator], Radio]
    play: Play
    parts: tuple[Changes | Callable[[np.random.Generator], Changes], ...] = ()

    @property
    def layouts(self) -> frozenset[str]:
        """What a tracker must declare."""
        return frozenset(self.layout_names.split())


_BLOCKED = Play((2, 3, 4, 4, 4, 4, 6, 8, 8, 8, 16), 100, (128, 128, 192), standing_share=0)
_CLEAR = Play((1, 2, 2, 3, 4, 4, 5, 6, 8, 16), 100, likeliest_snr_db=22, noisy_share=0.75)
_CIRCLING = _CLEAR._replace(budgets=(1, 1, 1, 1, 2, 2, 2, 3, 3, 4), frames=(64, 128), noisy_share=0.8)
_WALKING = _CLEAR._replace(standing_share=0.4, noisy_share=0.6)
_PASSING = Play(
    (1, 2, 2, 2, 3, 4, 4, 4, 4, 6, 8),
    100,
    (20, 24, 32, 40, 48, 64, 96, 128),
    noisy_share=0.15,
    standing_share=0,
    uneven_share=0.6,
    flawed_share=0.7,
)
_PLANAR = Play((1, 2, 2, 2, 3, 4, 4, 4, 4, 6, 8, 8, 16), 40, (128, 128, 128, 192))
_SECTORS = _PLANAR._replace(noisy_share=0.7)
_MACRO = Play(
    (2, 4, 4, 4, 6, 8, 8, 8, 16),
    40,
    (64, 96),
    noisy_share=0.45,
    own_noise_share=0.1,
    same_frame_share=0.6,
    set_b_share=0.55,
    sparse_share=0.15,
)
_LINKED = Play((2, 4, 6, 8, 8, 8, 8, 12, 16, 16, 16, 16, 24, 32), 40, standing_share=0.02)
_ONE_ANTENNA: Changes = {"user": {}}

FAMILIES = (
    Family(2.0, "line", "blockage", radios.line, _BLOCKED),
    Family(7.0, "line", "blockage", radios.line, _BLOCKED, (worlds.rich_scatter,)),
    Family(5.5, "line", "blockage", radios.line, _BLOCKED, (worlds.smooth_walls,)),
    Family(2.0, "line", "street", radios.line, _CLEAR),
    Family(7.5, "line", "street", radios.line, _CIRCLING, (worlds.open_ground,)),
    Family(1.2, "line", "highway", radios.line, _CLEAR),
    Family(1.3, "line", "pedestrian", radios.line, _WALKING),
    Family(13.5, "line", "testbed", radios.testbed, _PASSING, (worlds.roadside,)),
    Family(1.0, "line", "street", sectors.lobed_line, _CLEAR),
    Family(9.5, "planar", "planar", radios.planar, _PLANAR, (city,)),
    Family(2.0, "planar", "planar", radios.planar, _PLANAR),
    Family(1.0, "planar", "planar", radios.planar, _PLANAR, (worlds.ON_FOOT, {"world.people.count": 4})),
    Family(0.5, "planar", "planar", sectors.aimed_sectors, _PLANAR, (town,)),
    Family(6.0, "planar", "uma", radios.macro, _MACRO, (worlds.macro_cell,)),
    Family(4.5, "planar wide", "uma", partial(radios.macro, wide=True), _MACRO, (worlds.macro_cell,)),
    Family(1.3, "line wide", "blockage", radios.wide_line, _BLOCKED),
    Family(0.7, "planar wide", "planar", radios.wide_planar, _PLANAR, (town,)),
    Family(9.0, "planar pairs", "planar", radios.linked_planar, _LINKED, (city, user_panels)),
    Family(1.2, "planar pairs", "planar", radios.linked_planar, _LINKED, (user_panels,)),
    Family(1.9, "planar pairs", "handheld", radios.linked_planar, _LINKED, (user_panels,)),
    Family(1.0, "line pairs", "planar", radios.linked_line, _LINKED, (town, user_panels)),
    Family(0.4, "unordered pairs", "planar", sectors.sectors, _LINKED, (town, user_panels)),
    Family(
        9.4,
        "planar pairs cells",
        "handover",
        radios.linked_planar,
        _LINKED,
        (city, user_panels, other_cells),
    ),
    Family(1.2, "planar pairs cells", "handover", radios.linked_planar, _LINKED, (user_panels, other_cells)),
    Family(1.2, "planar cells", "handover", radios.linked_planar, _LINKED, (town, _ONE_ANTENNA, other_cells)),
    Family(0.6, "line cells", "handover", radios.linked_line, _LINKED, (town, _ONE_ANTENNA, other_cells)),
    Family(
        0.3, "line pairs cells", "handover", radios.linked_line, _LINKED, (town, user_panels, other_cells)
    ),
    Family(0.3, "unordered cells", "handover", sectors.sectors, _LINKED, (town, _ONE_ANTENNA, other_cells)),
    Family(1.5, "unordered", "planar", sectors.sectors, _SECTORS, (city,)),
    Family(1.0, "unordered", "street", sectors.sectors, _CLEAR),
    Family(1.0, "unordered", "pedestrian", sectors.sectors, _WALKING._replace(standing_share=0.1)),
    Family(1.0, "unordered", "planar", radios.unordered_grid, _SECTORS, (town,)),
    Family(1.4, "ring", "street", radios.ring, _CLEAR),
    Family(0.5, "planar ring", "planar", partial(radios.ring, rows=4, layouts=(None,)), _PLANAR, (town,)),
    # A ring that nobody declared: the user leaves at one end of a line and comes back at the other.
    Family(0.6, "line", "street", partial(radios.ring, layouts=("line",)), _CLEAR),
)
