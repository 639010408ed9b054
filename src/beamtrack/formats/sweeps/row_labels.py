"""What each row of a table is of: its episode, and its beam, user's beam or cell."""

import re

import numpy as np

from beamtrack.formats.guards import first_few, natural_key
from beamtrack.formats.sweeps.beam_labels import Labels, Numbering, combine
from beamtrack.formats.sweeps.power_columns import PowerColumns
from beamtrack.formats.text import columns
from beamtrack.formats.text.header import plain_name
from beamtrack.formats.text.roles import Roles
from beamtrack.formats.text.table import Table

_SAMPLED_ROWS = 2**14


def labelling_columns(roles: Roles, powers: PowerColumns) -> dict[str, list[int]]:
    """The columns that give each row the labels that the powers' own columns do not."""
    known = {*powers.named, *powers.beside, *(["beam"] if powers.are_lists else [])}
    taken = {*powers.columns, *(column for own in powers.beside.values() for column in own)}
    found = {name: roles.every(name) for name in ("cell", "ue_beam")}
    found["beam"] = roles.stated("beam") or (
        [] if "beam" in known or (own := roles.one("beam")) is None else [own]
    )
    if "beam" not in known:  # Beside a beam, a sector or a transmitter is the cell that has it.
        beside = [own for own in roles.every("beam") if own not in found["beam"]]
        found["cell"] += [own for own in beside if not re.search("beam|ssb", plain_name(roles.labels[own]))]
    kept = {name: [column for column in own if column not in taken] for name, own in found.items()}
    return {name: own for name, own in kept.items() if own and name not in known}


def read_parts(
    table: Table, labelling: dict[str, list[int]], notes: list[str]
) -> tuple[np.ndarray | None, Labels]:
    """Which part[row] of a sweep each row holds, and the parts' labels. None if all rows hold the same."""
    numberings = {}
    for name, own in labelling.items():
        read = (_numbering(table, column, name, notes) for column in own)
        if len(each := [one for one in read if one is not None and np.ptp(one.number)]) > 1:
            code, _ = combine({str(place): one for place, one in enumerate(each)})
            each = [Numbering(code, np.arange(code.max() + 1))]
        if each and [plain_name(table.header.labels[column]) for column in own] == ["rx"]:
            notes.append("rx is read as the user's beam; if it tells users apart, give --column rx=episode")
        if each:
            numberings[name] = each[0]
    return combine(numberings) if numberings else (None, {})


def _numbering(table: Table, column: int, name: str, notes: list[str]) -> Numbering | None:
    if name == "beam":
        return Numbering(*columns.read_numbering(table, column))
    codes, texts = table.codes(column)
    if len(set(texts) - {""}) < 2:
        return None
    numbers = [columns.NUMBER_IN_NAME.findall(text.lower()) for text in texts]
    if "" in texts or (
        set(map(len, numbers)) == {1} and len({float(own[0]) for own in numbers}) == len(texts)
    ):
        return Numbering(*columns.read_numbering(table, column))
    order = sorted(range(len(texts)), key=lambda code: natural_key(texts[code]))
    listed = first_few([texts[code][:40] for code in order])
    notes.append(f"{table.header.labels[column]} is numbered from 0 in this order: {listed}")
    return Numbering(codes, np.argsort(order))


def episode_and_frame_columns(
    table: Table, roles: Roles, part: np.ndarray | None
) -> tuple[list[int], int | None]:
    """The columns that together name an episode, and the one that counts sweeps."""
    episodes, frame = table.filled(roles.every("episode")), roles.one("frame")
    for column in [] if "date" in roles.given else table.filled(table.header.find("date")):
        # Times of day repeat from one date to the next.
        is_day = all(re.fullmatch(r"\d+([-/.])\w+\1\d+", cell) for cell in table.header.sampled(column))
        if is_day and roles.one("time") not in (None, column):
            episodes.append(column)
    for column in set(table.header.find(r"seq(uence)?(_?(no|nr|num|number|id))?")) & set(episodes):
        # A packet's or a sweep's sequence number never has a beam twice, as a drive's does.
        number = table.codes(column)[0][:_SAMPLED_ROWS].astype(np.int64)
        beams = number if part is None else number * (part.max() + 1) + part[:_SAMPLED_ROWS]
        if column not in roles.stated("episode") and len(np.unique(beams)) > 0.9 * len(beams):
            episodes.remove(column)
            frame = column if frame is None and table.header.holds_numbers(column) else frame
    return episodes, frame
