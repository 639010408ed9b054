"""The `[world]` table of a scenario: what reflects, scatters and blocks between a mast and the user."""

from typing import Annotated

from pydantic import Field

from beamtrack.simulation.spans import AngleSpan, LengthSpan, ShareSpan, Span
from beamtrack.support.settings import settings

MAX_COUNT = 64
_Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]


@settings
class Blockage:
    """Patches of ground from which the direct and the ground path are attenuated.

    Attributes:
        share: The share of the ground that is blocked.
        length_m: How far across a patch is.
        edge_m: The distance over which the attenuation sets in.
        depth_db: The attenuation inside.
        spill: The share of that attenuation, in dB, that the other paths suffer too.
    """

    share: ShareSpan = (0.0, 0.0)
    length_m: LengthSpan = (30.0, 30.0)
    edge_m: LengthSpan = (2.0, 2.0)
    depth_db: Span = (30.0, 30.0)
    spill: ShareSpan = (0.0, 0.0)


@settings
class Reflectors:
    """Walls or scatterers. Each is seen from some patches of ground only, so its path appears and fades.

    Attributes:
        loss_db: The loss of each, beyond free space over its path.
        share: The share of the ground from which each is seen.
        length_m: How far across such a patch is.
        edge_m: The distance over which the path fades in.
    """

    count: _Count = 0
    loss_db: Span = (5.0, 20.0)
    share: ShareSpan = (0.5, 0.5)
    length_m: LengthSpan = (10.0, 60.0)
    edge_m: LengthSpan = (2.0, 2.0)


@settings
class Walls(Reflectors):
    """Vertical mirrors, whose nearest point is `distance_m` from the mast and `bearing_deg` off broadside."""

    distance_m: LengthSpan = (10.0, 120.0)
    bearing_deg: AngleSpan = (0.0, 360.0)


@settings
class Scatterers(Reflectors):
    """Scatterers whose rays fade quickly.

    Attributes:
        spread_deg, elevation_spread_deg: The rms angles over which each one's rays leave the mast.
        height_m: By default a tenth of the way from the user's height to the mast's.
    """

    spread_deg: Span = (0.0, 5.0)
    elevation_spread_deg: Span = (0.0, 0.0)
    height_m: Span | None = None


@settings
class Clusters(Scatterers):
    """Scatterers that stand at `distance_m` from the mast."""

    distance_m: LengthSpan = (10.0, 120.0)


@settings
class UserClusters(Scatterers):
    """Scatterers round the user, which leave the mast at a steady azimuth of `offset_deg` (rms) from it."""

    offset_deg: Span = (5.0, 25.0)


@settings
class People:
    """Upright screens that move in straight lines; `count` are always within about `reach_m` of the user."""

    count: _Count = 0
    reach_m: LengthSpan = (4.0, 4.0)
    speed_m_s: Span = (0.5, 1.8)
    width_m: LengthSpan = (0.3, 0.55)
    height_m: LengthSpan = (1.55, 1.95)


@settings
class Vehicles(People):
    """The same, with the sizes and speeds of cars, vans and buses."""

    reach_m: LengthSpan = (20.0, 20.0)
    speed_m_s: Span = (3.0, 14.0)
    width_m: LengthSpan = (2.0, 10.0)
    height_m: LengthSpan = (1.4, 3.8)


@settings
class Surroundings:
    """What lies between a mast and the user. By default, nothing.

    Attributes:
        shadowing_db: The standard deviation of each path's slow fading.
        ground_loss_db: The loss of the ground reflection, if there is one.
        halo_loss_db: The loss of a cluster along the direct path that outlasts blockage, if there is one.
    """

    shadowing_db: Span = (0.0, 0.0)
    ground_loss_db: Span | None = None
    halo_loss_db: Span | None = None
    walls: Walls = Walls()
    clusters: Clusters = Clusters()
    user_clusters: UserClusters = UserClusters()
    long_blockage: Blockage = Blockage()
    short_blockage: Blockage = Blockage()
    people: People = People()
    vehicles: Vehicles = Vehicles()
