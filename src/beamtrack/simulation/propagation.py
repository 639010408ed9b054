"""The paths between a mast and a place: direct, off the ground, off walls and through scatterers.

An episode's key fixes the surroundings, so the same place always has the same paths. Each path's phase
follows its length, which gives a moving user the Doppler shift. Places are x + jy from the foot of the mast,
with +x where its station faces.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from beamtrack.radio import streams
from beamtrack.radio.directions import Direction
from beamtrack.radio.noise import NEPERS_PER_DB
from beamtrack.simulation.fields import gaussian_field, patches, smooth_step
from beamtrack.simulation.spans import draw, draw_angle, draw_length
from beamtrack.simulation.surroundings import Blockage, Reflectors, Scatterers, Surroundings

RAYS_PER_CLUSTER = 8
_SHADOWING_SCALE_M = 8.0
_WALL_FADE_M = 2.0  # A reflection fades out as the user comes this near to its wall.
_CLUSTER_BEARING_RAD = 1.3  # To either side of broadside.
_CLUSTER_SIZE_M = 1.0  # No user comes nearer to a cluster than this.
_RAY_DRIFT = 0.2  # How much a ray's length changes against its cluster's, for each metre that the user moves.
# Shares of the way from the mast to the user.
_HALO_DISTANCE, _USER_CLUSTER_DISTANCE, _CLUSTER_DROP = 0.9, (0.5, 1.25), 0.9


@dataclass(frozen=True)
class Geometry:
    """One mast and the user, in several episodes.

    Attributes:
        keys: [episode] The keys of the surroundings.
        place_m, height_m: [episode, frame] Where the user is.
        mast_m: [episode, 1] The height of the array.
        all_round: Whether the mast serves every direction, so that clusters lie behind it too.
    """

    keys: np.ndarray
    place_m: np.ndarray
    height_m: np.ndarray
    mast_m: np.ndarray
    wavelength_m: float
    all_round: bool = False


class LastLeg(NamedTuple):
    """The way back from the user along each path, as [episode, path, frame].

    It runs `level_m` (x + jy) and `rise_m` in `length_m`. The share `open_share` of that is before any wall.
    """

    level_m: np.ndarray
    rise_m: np.ndarray
    length_m: np.ndarray
    open_share: Any = 1.0

    @property
    def direction(self) -> Direction:
        """Where the path arrives from."""
        return _direction(self.level_m, self.rise_m, self.length_m)


@dataclass(frozen=True)
class TracedPaths:
    """Paths with the same number of rays.

    Attributes:
        gain: [episode, path, ray, frame] Complex gain between isotropic elements.
        length_m, departure: [episode, path, frame]
        rays: [episode, path, ray, frame] Where each ray leaves, if a path has several.
    """

    gain: np.ndarray
    length_m: np.ndarray
    departure: Direction
    last_leg: LastLeg
    rays: Direction | None = None


class _Mirrored(NamedTuple):
    """Paths that are straight lines to images of the user. Fields broadcast to [episode, path, frame]."""

    image_m: np.ndarray
    image_rise_m: np.ndarray
    back_m: np.ndarray
    back_rise_m: np.ndarray
    loss_db: np.ndarray
    factor: Any
    open_share: Any = 1.0


class _Scattered(NamedTuple):
    """Paths through a cluster at `centre_m`. Fields broadcast to [episode, path, frame]."""

    centre_m: np.ndarray
    below_mast_m: np.ndarray
    loss_db: np.ndarray
    seen: Any


def trace_paths(world: Surroundings, link: Geometry) -> list[TracedPaths]:
    """The specular paths, the direct one first, and then the groups of diffuse ones."""
    direct_db, others_db = np.zeros((2, len(link.keys), 1, link.place_m.shape[1]), np.float32)
    for name, blockage in (("long", world.long_blockage), ("short", world.short_blockage)):
        if blockage.share[1] > 0:
            depth_db = draw(link.keys, f"{name}/dB", blockage.depth_db)[..., None]
            blocked_db = _cover(link, name, blockage, 1) * depth_db
            direct_db += blocked_db
            others_db += blocked_db * draw(link.keys, f"{name}/spill", blockage.spill)[..., None]
    groups = [_specular(world, link, direct_db, others_db)]
    if world.clusters.count or world.halo_loss_db:
        groups.append(_diffuse(world, link, "", world.clusters, _clusters(world, link, others_db)))
    if world.user_clusters.count:
        groups.append(
            _diffuse(world, link, "user ", world.user_clusters, _user_clusters(world, link, others_db))
        )
    return groups


def _specular(
    world: Surroundings, link: Geometry, direct_db: np.ndarray, others_db: np.ndarray
) -> TracedPaths:
    keys, place_m, walls = link.keys, link.place_m[:, None], world.walls
    rise_m = (link.height_m - link.mast_m)[:, None]
    parts = [_Mirrored(place_m, rise_m, -place_m, -rise_m, direct_db, factor=1.0)]
    if world.ground_loss_db:
        ground_db = direct_db + _losses_db(link, "ground", world.ground_loss_db)
        below_m = rise_m - 2 * link.height_m[:, None]
        parts.append(_Mirrored(place_m, below_m, -place_m, below_m, ground_db, factor=-1.0))
    if walls.count:
        normal = np.exp(1j * np.radians(draw(keys, "walls/normal", walls.bearing_deg, walls.count)))[
            ..., None
        ]
        distance_m = draw_length(keys, "walls/distance", walls.distance_m, walls.count)[..., None]
        clearance_m = distance_m - (place_m * normal.conj()).real
        seen = _cover(link, "walls", walls, walls.count) * smooth_step(clearance_m / _WALL_FADE_M - 0.5)
        wall_db = others_db + _losses_db(link, "walls", walls.loss_db, walls.count)
        image_m, back_m = place_m + 2 * clearance_m * normal, 2 * distance_m * normal - place_m
        open_share = clearance_m / (np.abs(clearance_m) + distance_m)
        parts.append(_Mirrored(image_m, rise_m, back_m, -rise_m, wall_db, -seen, open_share))
    paths = _Mirrored(*_joined(parts))
    length_m = _length_m(paths.image_m, paths.image_rise_m, link.wavelength_m)
    amplitude = paths.factor * _amplitude(world, link, "specular", length_m, paths.loss_db)
    gain = amplitude.astype(np.float32) * _phasor(length_m / link.wavelength_m)
    last_leg = LastLeg(paths.back_m, paths.back_rise_m, length_m, paths.open_share)
    return TracedPaths(
        gain[:, :, None], length_m, _direction(paths.image_m, paths.image_rise_m, length_m), last_leg
    )


def _clusters(world: Surroundings, link: Geometry, blocked_db: np.ndarray) -> _Scattered:
    """The halo, and the clusters that stand still."""
    parts, clusters = [], world.clusters
    if world.halo_loss_db:
        halo_db = blocked_db + _losses_db(link, "halo", world.halo_loss_db)
        parts.append(
            _Scattered(_HALO_DISTANCE * link.place_m[:, None], _usual_drop_m(link), halo_db, seen=1.0)
        )
    if count := clusters.count:
        widest_rad = np.pi if link.all_round else _CLUSTER_BEARING_RAD
        bearing = np.exp(1j * draw(link.keys, "clusters/bearing", (-widest_rad, widest_rad), count))
        centre_m = draw_length(link.keys, "clusters/distance", clusters.distance_m, count) * bearing
        parts.append(_scattered(link, "clusters", clusters, centre_m[..., None], blocked_db))
    return _Scattered(*_joined(parts))


def _user_clusters(world: Surroundings, link: Geometry, blocked_db: np.ndarray) -> _Scattered:
    keys, clusters = link.keys, world.user_clusters
    rms_rad = np.radians(draw(keys, "user clusters/offset", clusters.offset_deg))
    turn = np.exp(1j * rms_rad * streams.normal(keys, "user clusters/bearing", clusters.count))
    distance = draw(keys, "user clusters/distance", _USER_CLUSTER_DISTANCE, clusters.count)
    centre_m = (distance * turn)[..., None] * link.place_m[:, None]
    return _scattered(link, "user clusters", clusters, centre_m, blocked_db)


def _scattered(
    link: Geometry, purpose: str, clusters: Scatterers, centre_m: np.ndarray, blocked_db: np.ndarray
) -> _Scattered:
    if clusters.height_m is None:
        below_mast_m = _usual_drop_m(link)
    else:
        height_m = draw(link.keys, f"{purpose}/height", clusters.height_m, clusters.count)
        below_mast_m = (link.mast_m - height_m)[..., None]
    loss_db = blocked_db + _losses_db(link, purpose, clusters.loss_db, clusters.count)
    return _Scattered(centre_m, below_mast_m, loss_db, _cover(link, purpose, clusters, clusters.count))


def _usual_drop_m(link: Geometry) -> np.ndarray:
    return _CLUSTER_DROP * (link.mast_m - link.height_m)[:, None]


def _diffuse(
    world: Surroundings, link: Geometry, prefix: str, clusters: Scatterers, paths: _Scattered
) -> TracedPaths:
    """Each cluster is a fan of rays whose phases drift apart as the user moves. `prefix` keys the draws."""
    keys, place_m = link.keys, link.place_m[:, None]
    first_m = _length_m(paths.centre_m, paths.below_mast_m, link.wavelength_m)
    back_m, back_rise_m = (
        paths.centre_m - place_m,
        (link.mast_m - link.height_m)[:, None] - paths.below_mast_m,
    )
    last_leg = LastLeg(back_m, back_rise_m, _length_m(back_m, back_rise_m, _CLUSTER_SIZE_M))
    length_m, departure = (
        first_m + last_leg.length_m,
        _direction(paths.centre_m, -paths.below_mast_m, first_m),
    )

    shape = (len(keys), length_m.shape[1], RAYS_PER_CLUSTER, 1)
    count = shape[1] * RAYS_PER_CLUSTER

    def fan_rad(purpose: str, spread_deg: tuple[float, float]) -> np.ndarray:
        rms_rad = np.radians(draw(keys, f"{purpose}clusters/spread", spread_deg, shape[1]))[..., None, None]
        return rms_rad * streams.normal(keys, f"{purpose}rays/fan", count).reshape(shape)

    rays = departure.at(np.s_[:, :, None])
    if clusters.elevation_spread_deg[1] > 0:
        rays = _raised(rays, fan_rad(f"{prefix}vertical ", clusters.elevation_spread_deg))
    rays = _turned(rays, fan_rad(prefix, clusters.spread_deg))

    drift = _RAY_DRIFT * np.exp(1j * draw_angle(keys, f"{prefix}rays/drift", count)).reshape(shape)
    ray_m = length_m[:, :, None] + drift.real * place_m.real[:, None] + drift.imag * place_m.imag[:, None]
    cycles = ray_m / link.wavelength_m + streams.uniform(keys, f"{prefix}rays/phase", count).reshape(shape)
    amplitude = paths.seen * _amplitude(world, link, f"{prefix}diffuse", length_m, paths.loss_db)
    gain = (amplitude / np.sqrt(RAYS_PER_CLUSTER)).astype(np.float32)[:, :, None] * _phasor(cycles)
    return TracedPaths(gain, length_m, departure, last_leg, rays)


def _raised(rays: Direction, angle_rad: np.ndarray) -> Direction:
    """At the same azimuth and a higher elevation."""
    cos, sin, level = np.cos(angle_rad), np.sin(angle_rad), np.hypot(rays.x, rays.y) + 1e-12
    scale = cos - rays.z / level * sin
    return Direction(rays.x * scale, rays.y * scale, rays.z * cos + level * sin)


def _turned(rays: Direction, angle_rad: np.ndarray) -> Direction:
    """At the same elevation, further anticlockwise."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return Direction(*np.broadcast_arrays(rays.x * cos - rays.y * sin, rays.y * cos + rays.x * sin, rays.z))


def _cover(link: Geometry, purpose: str, things: Blockage | Reflectors, count: int) -> np.ndarray:
    """[episode, thing, frame] 1 where the user is in a patch of each, and 0 outside."""
    share = draw(link.keys, f"{purpose}/share", things.share)
    size_m = draw_length(link.keys, f"{purpose}/size", things.length_m, count)
    edge_m = draw_length(link.keys, f"{purpose}/edge", things.edge_m)
    return patches(link.keys, purpose, link.place_m, share, size_m, edge_m)


def _losses_db(link: Geometry, purpose: str, loss_db: tuple[float, float], count: int = 1) -> np.ndarray:
    """[episode, path, 1]. Half of the range is drawn for the episode, so some are rich and others bare."""
    shared = draw(link.keys, f"{purpose}/level", loss_db)
    own = draw(link.keys, f"{purpose}/dB", loss_db, count)
    return (own if count == 1 else (shared + own) / 2)[..., None]


def _amplitude(
    world: Surroundings, link: Geometry, purpose: str, length_m: np.ndarray, loss_db: np.ndarray
) -> np.ndarray:
    """[episode, path, frame] after free space, `loss_db` and shadowing."""
    if world.shadowing_db[1] > 0:
        scale_m = np.full(length_m.shape[:2], _SHADOWING_SCALE_M)
        shadowing = gaussian_field(link.keys, f"{purpose}/shade", link.place_m, scale_m)
        loss_db = loss_db + shadowing * draw(link.keys, "shadowing", world.shadowing_db)[..., None]
    free_space = link.wavelength_m / (4 * np.pi * length_m)
    return free_space * np.exp(loss_db.astype(np.float32) * (-0.5 * NEPERS_PER_DB))


def _phasor(cycles: np.ndarray) -> np.ndarray:
    """exp(-j2π·cycles). Whole cycles go first, so single precision is enough for the rest."""
    phase = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(-2 * np.pi)
    phasor = np.empty(phase.shape, np.complex64)
    phasor.real, phasor.imag = np.cos(phase), np.sin(phase)
    return phasor


def _length_m(level_m: np.ndarray, rise_m: np.ndarray, least_m: float) -> np.ndarray:
    return np.sqrt(level_m.real**2 + level_m.imag**2 + rise_m**2 + least_m**2)


def _direction(level_m: np.ndarray, rise_m: np.ndarray, length_m: np.ndarray) -> Direction:
    return Direction(level_m.real / length_m, level_m.imag / length_m, rise_m / length_m)


def _joined(parts: list) -> list[np.ndarray]:
    """Concatenate tuples of [episode, path, frame] arrays along the path axis, field by field."""
    spread = [np.broadcast_arrays(*part) for part in parts]
    return [np.concatenate(field, axis=1) for field in zip(*spread, strict=True)]
