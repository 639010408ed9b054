"""Surroundings, routes, users and further cells, as changes to the built-in scenarios."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

Changes = dict[str, Any]
"""Values at a scenario's dotted keys."""
_Option = TypeVar("_Option")

_OPEN_GROUND = {
    "route.speed_m_s": [3, 16],
    "route.distance_m": [15, 70],
    "route.turn_radius_m": [8, 60],
    "route.speed_swing": [0, 0.5],
    "world.long_blockage.share": 0,
    "world.short_blockage.share": 0,
    "world.ground_loss_db": [12, 60],
    "world.walls.count": 1,
    "world.walls.loss_db": [12, 40],
}
ROUND_THE_MAST = {"route.sector_deg": 360, "route.distance_m": [10, 70]}
ON_FOOT = {
    "route.speed_m_s": [0.3, 2],
    "route.distance_m": [10, 90],
    "route.turn_radius_m": [2, 60],
    "world.long_blockage.length_m": [5, 50],
}
_CELLS_CENTRE_M = (45, 70, 70)  # Along the first station's broadside.


def pick(random: np.random.Generator, options: Sequence[_Option] | Mapping[_Option, float]) -> _Option:
    """One of the options, all alike or by their weights."""
    if not isinstance(options, Mapping):
        return options[int(random.integers(len(options)))]
    weights = np.array(list(options.values()), float)
    return list(options)[random.choice(len(options), p=weights / weights.sum())]


def open_ground(random: np.random.Generator) -> Changes:
    """Tight turns in line of sight, half of the time with nothing else to hear."""
    bare = {"world.clusters.count": 0, "world.halo_loss_db": [30, 70], "world.shadowing_db": [0, 1.5]}
    return _OPEN_GROUND | (bare if random.random() < 0.5 else {})


def rich_scatter(random: np.random.Generator) -> Changes:
    """Many fading clusters and long, deep outages with soft edges, as in the models of TR 38.901."""
    round_user = {
        "count": pick(random, (0, 4, 6, 8)),
        "loss_db": [10, 34],
        "offset_deg": [8, 40],
        "share": [0.5, 0.95],
        "length_m": [20, 100],
        "edge_m": [4, 25],
        "spread_deg": [1, 8],
    }
    return {
        "route.distance_m": [20, 130],
        "world.walls.count": pick(random, (0, 1)),
        "world.clusters.count": 3 if round_user["count"] else 7,
        "world.clusters.loss_db": [8, 32],
        "world.user_clusters": round_user,
        "world.halo_loss_db": pick(random, ([8, 25], [15, 45])),
        "world.ground_loss_db": [12, 70],
        "world.short_blockage.share": 0,
        "world.long_blockage.edge_m": [1, 20],
        "world.long_blockage.depth_db": [20, 65],
        "world.long_blockage.spill": [0.05, 0.5],
    }


def smooth_walls(random: np.random.Generator) -> Changes:
    """Mirrors and sharp shadows with no diffuse paths, as a ray tracer gives.

    Reflections last, as along a street, or are weaker and brief, as across a square. Those off near walls
    are hardly later than the direct path, so they make it fade. Those off walls beyond the user leave the
    mast near the direct path, but arrive from behind.
    """
    lasting = {"count": 10, "loss_db": [1, 18], "share": [0.3, 0.85], "length_m": [15, 200]}
    brief = {"count": 16, "loss_db": [3, 26], "share": [0.15, 0.6], "length_m": [2, 50]}
    near = {
        "count": 12,
        "loss_db": [0, 12],
        "share": [0.5, 0.9],
        "length_m": [15, 200],
        "distance_m": [2, 50],
    }
    beyond = lasting | {"count": 8, "loss_db": [0, 10], "distance_m": [40, 160], "bearing_deg": [-50, 50]}
    edge_m = pick(random, ([0.02, 0.3], [0.02, 0.3], [0.2, 3]))
    walls = pick(random, (lasting, brief, brief, near, near, beyond))
    return {
        "world": {
            "shadowing_db": [0, 2],
            "ground_loss_db": [1, 16],
            "walls": {"distance_m": [4, 200], "edge_m": edge_m} | walls,
            "long_blockage": {
                "share": [0.05, 0.55],
                "length_m": [15, 100],
                "edge_m": edge_m,
                "depth_db": [30, 80],
                "spill": [0, pick(random, (0.05, 0.3))],
            },
            "short_blockage": {"share": [0, 0.05], "length_m": [1, 8], "edge_m": edge_m, "depth_db": [5, 40]},
        }
    }


def city(random: np.random.Generator) -> Changes:
    """Cars and walkers between smooth walls, who also pass close by the mast."""
    driving = {"route.speed_m_s": [3, 17], "route.turn_radius_m": [8, 1000]}
    near = {"route.distance_m": [12, 120], "route.sector_deg": 150}
    # At a grazing angle the road reflects nearly all, so each cell fades deeply and at its own pace.
    ground = {"world.ground_loss_db": pick(random, ([0.5, 6], [1, 16]))}
    return smooth_walls(random) | ground | near | (driving if random.random() < 0.8 else ON_FOOT)


def town(random: np.random.Generator) -> Changes:
    """The scenario's own surroundings, or as often those of `city`."""
    return city(random) if random.random() < 0.5 else {}


def roadside(random: np.random.Generator) -> Changes:
    """Most of the time, strong echoes from the road and the car itself, which make the one path fade."""
    echoes = {
        "world.ground_loss_db": [2, 20],
        "world.halo_loss_db": [4, 24],
        "world.clusters.spread_deg": [0, 3],
    }
    return echoes if random.random() < 0.5 else {}


def macro_cell(random: np.random.Generator) -> Changes:
    """The `uma` scenario with other masts, speeds and strengths of scattering."""
    return {
        "station.position_m": [0, 0, [18, 32]],
        "station.tilt_deg": [6, 15],
        "route.speed_m_s": pick(random, ([8, 17], [8, 17], [3, 25], [0.8, 34])),
        "route.distance_m": [35, 150],
        "route.sector_deg": 110,
        "bandwidth_mhz": pick(random, (20, 80, 80, 100, 200)),
        "world.shadowing_db": [0.5, 4],
        "world.halo_loss_db": pick(random, ([14, 30], [22, 50], [22, 50])),
        "world.user_clusters.count": pick(random, (8, 12, 16)),
        "world.user_clusters.loss_db": pick(random, ([10, 32], [16, 38])),
        "world.long_blockage.share": [0.15, 0.5],
        "world.long_blockage.edge_m": [1, 15],
        "world.long_blockage.spill": [0.05, 0.35],
    }


def standing(random: np.random.Generator) -> Changes:
    """A user who stands. On broadside, that is exactly between two beams of most codebooks."""
    between = {"route.sector_deg": 0} if random.random() < 0.5 else {}
    passers_by = {"world.people.count": pick(random, (0, 0, 3))}
    return {"route.speed_m_s": 0} | between | passers_by


def user_panels(random: np.random.Generator) -> Changes:
    """2 to 16 beams of the user, on 1 to 4 panels."""
    usual = (2, "1x4", "1x4")
    others = [(1, "1x2", "1x2"), (1, "1x4", "1x4"), (1, "1x4", "1x8"), (1, "2x2", "2x2"), (2, "1x2", "1x2")]
    others += [(2, "1x4", "1x8"), (2, "2x2", "2x2"), (3, "1x4", "1x4"), (4, "1x1", "1x1"), (4, "1x2", "1x2")]
    others += [(4, "1x4", "1x4"), (2, "1x4", "1x3")]
    count, shape, beams = usual if random.random() < 0.55 else pick(random, others)
    turned = {"user.panels.facing_deg": [-180, 180]} if random.random() < 0.3 else {}
    return {"user.panels.count": count, "user.panels.shape": shape, "user.panels.beams": beams} | turned


def other_cells(random: np.random.Generator) -> Changes:
    """1 to 3 more cells: on masts round the route that face it, or as sectors of the first mast."""
    cells, tilt_deg = pick(random, {2: 0.25, 3: 0.6, 4: 0.15}), [3, 12]
    if random.random() < 0.1:
        mast = {"position_m": [0, 0, [6, 20]], "tilt_deg": tilt_deg}
        step_deg = 360 / max(cells, 3)
        sectors = [mast | {"facing_deg": step_deg * cell} for cell in range(1, cells)]
        return ROUND_THE_MAST | {"station": mast, "other_stations": sectors}
    stations, centre_m = [], pick(random, _CELLS_CENTRE_M)
    for cell in range(1, cells):
        facing_deg = 360 * (cell + random.uniform(-0.3, 0.3)) / cells
        place_m = centre_m - centre_m * random.uniform(0.6, 1.7) * np.exp(1j * np.radians(facing_deg))
        position_m = [
            *([along - centre_m / 3, along + centre_m / 3] for along in (place_m.real, place_m.imag)),
            [5, 20],
        ]
        facing = [facing_deg - 45, facing_deg + 45]
        stations.append({"position_m": position_m, "facing_deg": facing, "tilt_deg": tilt_deg})
    return {
        "other_stations": stations,
        "route.distance_m": [0.5 * centre_m, 1.6 * centre_m],
        "route.sector_deg": 80,
    }
