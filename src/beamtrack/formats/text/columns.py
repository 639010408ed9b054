"""Columns that number beams, in their names or in their cells, and columns that name episodes."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from beamtrack.formats.text.header import NUMBER, matching, plain_name
from beamtrack.formats.text.numbers import BadCell, parse_numbers
from beamtrack.formats.text.roles import POWER_WORDS, usual_names
from beamtrack.formats.text.table import Table
from beamtrack.support.errors import InputError

# A minus sign counts unless it joins a word to the number, as in "beam-3".
NUMBER_IN_NAME = re.compile(r"(?:(?<![a-z\d])-)?\d{1,9}(?:\.\d{1,9}(?=\W*(?:deg|°|$)))?", re.ASCII)
LONGEST_LABEL = 80


@dataclass(frozen=True)
class Family:
    """Columns whose names differ in one number, such as beam_0, beam_1, ..."""

    stem: str
    columns: list[int]
    numbers: list[float]

    @property
    def is_named(self) -> bool:
        """Whether its name speaks of beams or powers."""
        return bool(re.search(f"beam|sector|ssb|{POWER_WORDS}", self.stem))


def numbered_columns(labels: list[str]) -> list[Family]:
    """Every set of columns whose names differ in one number."""
    members: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for column, label in enumerate(label.lower() for label in labels):
        for match in NUMBER_IN_NAME.finditer(label if len(label) <= LONGEST_LABEL else ""):
            stem = plain_name(f"{label[: match.start()]} {label[match.end() :]}")
            members[stem].append((column, float(match[0])))
    return [
        Family(stem, [column for column, _ in own], [number for _, number in own])
        for stem, own in members.items()
        if len({number for _, number in own}) > 1 and stem != "unnamed"
    ]


def beam_families(labels: list[str]) -> list[Family]:
    """The sets of numbered columns that may be beams; only those named like beams or powers, if any are."""
    found = numbered_columns(labels)
    others = [
        family
        for family in found
        if len(family.columns) > 3 or re.fullmatch(r"|b|p|([tr]x\d*_?)+(_\w+)?", family.stem)
    ]
    named = [family for family in found if family.is_named]
    return named or [family for family in others if _is_no_row_of_data(family, labels)]


def _is_no_row_of_data(family: Family, labels: list[str]) -> bool:
    """Bare numbers name beams if they count up, or if they rise beside a time or episode column."""
    if family.stem and not any(NUMBER.fullmatch(labels[column]) for column in family.columns):
        return True
    in_order = sorted(family.numbers)
    counts_up = in_order[0] in (0, 1) and (np.diff(in_order) == 1).all()
    has_name = matching(labels, usual_names("episode", "frame", "time"))
    whole = all(labels[column].isdecimal() for column in family.columns)
    return not family.stem and bool(
        (counts_up and whole) or (has_name and (np.diff(family.numbers) > 0).all())
    )


def in_order(labels: list[str], columns: list[int], numbers: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The columns and the numbers[place in the name, column], sorted by those. No two may be the same."""
    order = np.lexsort(numbers[::-1])
    columns, numbers = [columns[place] for place in order], numbers[:, order]
    if (same := np.flatnonzero(~np.diff(numbers).any(axis=0))).size:
        first, second = (labels[column] for column in columns[same[0] : same[0] + 2])
        raise InputError(f"the columns {first!r} and {second!r} are the same beam")
    return columns, numbers


def read_numbering(table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
    """code[row] and number[code] of cells such as 7 or "beam_7"."""
    codes, texts = table.labels(column)
    if NUMBER.fullmatch(texts[0]):
        try:
            numbers = parse_numbers(pa.chunked_array([texts]), None)
        except BadCell as bad:
            raise table.error(int(np.argmax(codes == bad.row)), column, str(bad)) from None
        if not np.isfinite(numbers).all():
            raise table.error(int(np.isfinite(numbers)[codes].argmin()), column, "a number is needed here")
        return codes, numbers
    found = [NUMBER_IN_NAME.findall(text.lower()) for text in texts]
    for code, own_numbers in enumerate(found):
        if len(own_numbers) != 1:
            raise table.error(
                int(np.argmax(codes == code)), column, f"{texts[code][:40]!r} does not hold one number"
            )
    return codes, np.array([float(own_numbers[0]) for own_numbers in found])


def read_groups(table: Table, columns: list[int]) -> np.ndarray:
    """group[row] of rows that agree in all the columns, numbered in order of first appearance."""
    group, _ = table.labels(columns[0])
    for codes, texts in map(table.labels, columns[1:]):
        group = pa.array(group.astype(np.int64) * len(texts) + codes).dictionary_encode().indices.to_numpy()
    return group
