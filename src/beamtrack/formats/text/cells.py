"""Splitting the rows below a header into typed columns, with Arrow."""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from mmap import mmap

import numpy as np
import pyarrow as pa
from pyarrow import csv

from beamtrack.formats.guards import parsing
from beamtrack.formats.text.header import COMMENTS, NUMBER, SPACES, Header, split_rows
from beamtrack.formats.text.numbers import MISSING
from beamtrack.formats.text.storage import open_parquet
from beamtrack.support.errors import InputError

Content = bytes | mmap

_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2**20, 2**12
_SAMPLED_BYTES = 2**16
_THREADED_FROM_BYTES = 2**22
_EMPTY = [*MISSING, *(word.upper() for word in MISSING), "None"]


def split_cells(
    header: Header, mark: str | None, powers: Collection[int], text: Collection[int]
) -> tuple[pa.Table, list[int]]:
    """The cells, and the lines that gave no row, counted from 0 below the header.

    The columns `powers` are float32, and others that start with numbers are float64 unless they are among
    `text`. If any cell does not fit, all stay text, so that the odd ones can be mended or named.
    """
    if header.sheet.is_parquet:
        with parsing("a Parquet file"), open_parquet(header.sheet.path) as file:
            cells = file.read(use_threads=False)
            plain = [own.cast(_plain_type(own.type)) for own in cells.columns]
        return pa.table(plain, [str(column) for column in range(len(plain))]), []
    content, width = _as_utf8(header.sheet.read()), _width(header)
    may_be_aligned = header.delimiter == SPACES
    if may_be_aligned and re.search(rb"\t|[ \n] | [\r\n]", content[:_SAMPLED_BYTES]):
        content, may_be_aligned = _single_spaced(content), False
    types = [
        pa.float32() if column in powers else pa.float64() if header.holds_numbers(column) else pa.string()
        for column in range(width)
    ]
    # In a table of powers alone, only the text tells a lost frame of "n/a" from an empty row.
    for column in (*text, *([0] if 0 in powers else [])):
        types[column] = pa.string()
    for threaded in (True, False) if len(content) >= _THREADED_FROM_BYTES else (False,):
        with suppress(InputError):
            return _parse(content, header, types, "," if mark == "," != header.delimiter else ".", threaded)
    return _parse(_single_spaced(content) if may_be_aligned else content, header, [pa.string()] * width, ".")


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without pandas' categories, and with one kind of text."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind in (pa.large_string(), pa.string_view(), pa.binary(), pa.null()) else kind


def _width(header: Header) -> int:
    """The number of cells in a row. Some programs end every row, or the header alone, with a delimiter."""
    named = max(column for column, label in enumerate(header.labels) if label) + 1
    first = header.sample[0]
    return len(first) if len(first) >= named and not any(first[len(header.labels) :]) else len(header.labels)


def _as_utf8(content: Content) -> Content:
    """With any stray bytes, as from another code page, spelled out."""
    is_ascii = np.frombuffer(content, np.uint8).max() < 128
    return content if is_ascii else bytes(content).decode("utf-8-sig", "backslashreplace").encode()


def _single_spaced(content: Content) -> bytes:
    return b"\n".join(b" ".join(line.split()) for line in bytes(content).splitlines())


def _parse(
    content: Content, header: Header, types: list[pa.DataType], mark: str, threaded: bool = False
) -> tuple[pa.Table, list[int]]:
    """Arrow numbers the lines only in one thread, so if `threaded`, any line that gives no row is refused."""
    line_ends = islice(re.finditer(rb"\r\n?|\n", content), header.lines)
    start = max((match.end() for match in line_ends), default=0)
    skipped: list[int] = []
    refused: list[str] = []

    def skip_or_refuse(row: csv.InvalidRow) -> str:
        text = row.text.strip().strip('"')
        _, cells = next(split_rows([re.sub(r"[\r\n]", " ", text[:1000])], header.delimiter))
        is_short = row.actual_columns == 1 or header.delimiter == SPACES
        is_remark = is_short and " " in text.strip() and not NUMBER.fullmatch(text.split()[0])
        if not any(cells) or text.startswith((*COMMENTS, "\x1a")) or (is_remark and not _is_row(cells)):
            skipped.append(row.number - 1)
            return "skip"
        refused.append(
            f"line {header.lines + row.number} has {row.actual_columns} cells where {len(types)} are expected"
            f"{' (is the file cut off?)' if row.actual_columns < len(types) else ''}: {text[:60]!r}"
        )
        return "error"

    names, has_quotes = [str(column) for column in range(len(types))], content.find(b'"', start) >= 0
    block_bytes = max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(types))
    try:
        cells = csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:]),
            csv.ReadOptions(column_names=names, use_threads=threaded, block_size=block_bytes),
            csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if threaded else skip_or_refuse,
            ),
            csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=_EMPTY,
                decimal_point=mark,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(refused[0] if refused else f"not a table: {str(error)[:200]}") from None
    lines = len(cells) + len(skipped)
    if has_quotes and (body := content[start:]).count(b'"') % 2 and lines < body.count(b"\n"):
        raise InputError(f"line {header.lines + lines}: a quotation mark is never closed")
    return cells, skipped


def _is_row(cells: list[str]) -> bool:
    """Whether most of the cells are numbers, which is not so for a remark."""
    return 2 * sum(map(bool, map(NUMBER.fullmatch, cells))) > len(cells)
