"""Refusing a log that lacks too much of its powers to score or train a tracker on."""

import numpy as np

from beamtrack.episodes import Episodes, Source, each_batch
from beamtrack.formats.files import FileSource
from beamtrack.metrics.dropouts import sparse_frames
from beamtrack.support.errors import InputError

MAX_MISSING_SHARE = 0.2
MAX_SPARSE_SHARE = 0.05

_ADVICE = (
    "A score needs the power of whichever beam a tracker serves. You can still see this log with beamtrack "
    "inspect, and send its reports to a live Session or to beamtrack serve. To score or train, record full "
    "sweeps, leave out beams that do not exist, and write -inf for a beam that was measured and had no signal"
)


def check_recorded(source: Source, episodes: int | None = None) -> tuple[str, ...]:
    """Raise `InputError` if the first `episodes` episodes lack too many powers, else give notes on the gaps.

    Whole missing frames and beams that cannot be served are no gaps. Simulated sources have none, and are
    not read.
    """
    if not isinstance(source, Episodes | FileSource):
        return ()
    powers = frames = 0
    sparse: list[int] = []
    for batch in each_batch(source, source.frame_counts(episodes), 0):
        powers += int(batch.recorded_beams.sum())
        frames += int(np.count_nonzero(batch.recorded_beams))
        sparse += sparse_frames(batch).sum(axis=1).tolist()
    if not frames:
        raise InputError(f"{source.name}: no power of a servable beam is recorded")
    missing_share = 1 - powers / (frames * source.codebook.servable_beams)
    missing = f"{100 * missing_share:.3g}% of its powers are missing"
    too_sparse = (
        f"{sum(sparse):,} of its {frames:,} frames (the first in episode {np.argmax(np.array(sparse) > 0)}) "
        "hold too few beams to score"
    )
    if missing_share > MAX_MISSING_SHARE:
        raise InputError(f"{source.name}: {missing}, and at most {MAX_MISSING_SHARE:.0%} may be. {_ADVICE}")
    if sum(sparse) > MAX_SPARSE_SHARE * frames:
        raise InputError(f"{source.name}: {missing}, and {too_sparse}. {_ADVICE}")
    notes = {
        f"{missing}; where a tracker serves one, it is estimated from those round it": missing_share > 0,
        f"{too_sparse}, and are left out for every tracker": any(sparse),
    }
    return tuple(note for note, applies in notes.items() if applies)
