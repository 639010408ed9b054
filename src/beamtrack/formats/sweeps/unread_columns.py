"""Making sure that no column is passed over that tells users, cells or drives apart."""

import numpy as np
import pyarrow as pa

from beamtrack.formats.guards import first_few
from beamtrack.formats.mixing import jumps_with
from beamtrack.formats.text.table import Table
from beamtrack.formats.timeline import SweepRows
from beamtrack.support.errors import InputError

_CHECKED_COLUMNS, _CHECKED_SWEEPS, _MOST_VALUES = 64, 4096, 64
_TAKING_TURNS = 0.25


def _advice(label: str) -> str:
    return f"say what it is with --column {label}=episode, =cell, =beam, =ue_beam, =frame or =ignore"


def check_unread(
    table: Table, unread: list[int], first_row: np.ndarray, rows: SweepRows, notes: list[str]
) -> None:
    """Refuse an unread column by which the `rows` fall into different links, and note the others."""
    if not unread:
        return
    episode = np.zeros(len(first_row), int) if rows.episode is None else rows.episode
    checked = episode.argsort(kind="stable")[:_CHECKED_SWEEPS]
    clock = rows.frame if rows.time_s is None else rows.time_s
    for column in unread[:_CHECKED_COLUMNS]:
        if pa.types.is_nested(table.cells.column(column).type):
            continue
        label = table.codes(column)[0][first_row[checked]]
        values, changes = len(np.unique(label)), (np.diff(label) != 0) & (np.diff(episode[checked]) == 0)
        if not changes.any() or values > min(_MOST_VALUES, len(label) / 3):
            continue
        repeats = np.zeros(len(changes), bool) if clock is None else np.diff(clock[checked]) == 0
        tells_sweeps_apart = rows.frame is None and repeats.mean() > _TAKING_TURNS and changes[repeats].all()
        # Without a clock, nothing else would show where one drive ends and the next begins.
        in_blocks = clock is None and np.count_nonzero(np.diff(label)) == values - 1
        may_mix = in_blocks or changes.mean() > _TAKING_TURNS
        if tells_sweeps_apart or (may_mix and jumps_with(rows.power_db[checked], label)):
            name = table.header.labels[column]
            raise InputError(
                f"the column {name!r} divides the rows into different sets of sweeps; {_advice(name)}"
            )
    notes.append(f"columns not read: {first_few([table.header.labels[column] for column in unread])}")


def unclear_sweeps(table: Table, unread: list[int], earlier: int, later: int) -> InputError:
    """The error for two rows that give one beam different powers in one sweep."""
    differing = [
        own for own in unread[:_CHECKED_COLUMNS] if table.cells[own][earlier] != table.cells[own][later]
    ]
    flat = [own for own in differing if not pa.types.is_nested(table.cells[own].type)]
    remedy = "tell them apart with an episode, a cell or a frame column"
    if flat:
        name = table.header.labels[min(flat, key=lambda own: len(table.codes(own)[1]))]
        remedy = f"they differ in the column {name!r}, so {_advice(name).replace(' or =ignore', '')}"
    return InputError(
        f"{table.place(earlier)}: {table.place(later)} gives this beam another power in the same sweep; "
        f"{remedy}"
    )
