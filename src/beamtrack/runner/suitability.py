"""Whether the trackers can play the sources under the conditions. It is settled before any of them plays."""

from collections.abc import Iterable, Sequence

from beamtrack.episodes import Source
from beamtrack.formats.arrangement import UNORDERED_NOTE
from beamtrack.loop import check_positions
from beamtrack.protocol.accounting import probe_budget
from beamtrack.protocol.layouts import caution_of, ready_for
from beamtrack.radio.conditions import Conditions
from beamtrack.runner.provenance import period_and_snr
from beamtrack.runner.tracker_specs import TrackerSpec
from beamtrack.support.errors import InputError


def check_suitable(specs: Sequence[TrackerSpec], cases: Iterable[tuple[Source, Conditions]]) -> list[str]:
    """Returns the notes of trackers that may do poorly in a case.

    Raises:
        InputError: A budget does not suit a source, or a tracker cannot play a case.
    """
    cases = list(cases)
    for source, conditions in cases:
        try:
            probe_budget(conditions, source.codebook)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None
    for source, conditions in {
        id(source): (source, own) for source, own in cases if own.position_error_m is not None
    }.values():
        check_positions(source.take(0, 1, conditions.seed), conditions)
    notes: dict[str, None] = {}
    for tracker in (spec.build() for spec in specs):
        for source, conditions in cases:
            try:
                ready_for(conditions, source.codebook, tracker)
            except InputError as error:
                raise InputError(f"{source.name}: {error}{_why_unordered(str(error), source)}") from None
            if caution := caution_of(
                tracker, source.codebook, conditions, *period_and_snr(source, conditions)
            ):
                notes[f"{source.name}: {caution}"] = None
    return list(notes)


def _why_unordered(refusal: str, source: Source) -> str:
    """The cause, if the refusal is about a recording that nobody declared unordered."""
    causes = (note for note in source.notes if UNORDERED_NOTE in note and "unordered" in refusal)
    return next((f". Note: {note}" for note in causes), "")
