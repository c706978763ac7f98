"""Delimited text as people save it, read a row at a time."""

import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import InputError

MAX_CELL_CHARACTERS = 64_000_000  # a cell may hold a whole picture
MAX_COLUMNS = 10_000
_SEPARATORS = ",\t;|"
_PREVIEW_LINES = 60
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def guard_cell(text: str) -> str:
    """Prefix an apostrophe where a spreadsheet would run the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unguard_cell(text: str) -> str:
    return text[1:] if text[:1] == "'" and guard_cell(text[1:]) == text else text


def column_key(name: str) -> str:
    """A column's name without the differences of case and spacing that people introduce."""
    return re.sub(r"[\s_.\-]+", "_", name.strip().casefold())


@dataclass
class TableRows:
    """An open table. Iterating gives (line number, cells), with one text cell a column."""

    name: str
    columns: list[str]
    separator: str
    rows: Iterator[tuple[int, list[str]]]

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        return self.rows


@contextmanager
def open_table(
    source: str | Path | IO[bytes], *, known: Collection[str] = (), name: str | None = None
) -> Iterator[TableRows]:
    """Open UTF-8 text separated by commas, tabs, semicolons or bars.

    Titles above the header, empty rows and R's row names are passed over. `known` names columns
    that the caller expects: they identify the header, and take the caller's spelling.
    """
    name = name or str(source)
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        stream = Path(source).open("rb") if isinstance(source, str | Path) else source  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    with io.TextIOWrapper(
        stream, encoding="utf-8-sig", errors="surrogateescape", newline=""
    ) as text:
        lines = _checked_lines(text, name)
        preview = list(itertools.islice(lines, _PREVIEW_LINES))
        spellings = {column_key(column): column for column in known}
        separator, header_line, row_names = _find_header(preview, spellings, name)
        records = _records(
            itertools.chain(preview[header_line:], lines), separator, name, header_line
        )
        header = [""] * row_names + next(records)[1]
        columns = [spellings.get(column_key(cell), cell) for cell in header]
        repeated = [column for column, n in Counter(columns).items() if column and n > 1]
        if repeated:
            raise InputError(f"{name}, line {header_line + 1}: two columns are {repeated[0]!r}.")
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"{name} has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
        yield TableRows(name, columns, separator, _aligned(records, header, name))


def _checked_lines(text: IO[str], name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_CELL_CHARACTERS), ""), 1):
        if len(line) >= MAX_CELL_CHARACTERS:
            raise InputError(f"{name}, line {number}: over {MAX_CELL_CHARACTERS:,} characters.")
        if "\0" in line or (not line.isascii() and re.search("[\udc80-\udcff]", line)):
            raise InputError(f'{name}, line {number}: not UTF-8 text. Save it as "CSV UTF-8".')
        yield line


def _find_header(preview: list[str], known: Collection[str], name: str) -> tuple[str, int, bool]:
    """The separator, the header's line from 0, and whether rows start with an unheaded name."""
    candidates = []
    for separator in _SEPARATORS:
        reader = csv.reader(preview, delimiter=separator, skipinitialspace=True)
        rows, line = [], 0
        for cells in reader:
            if any(cell.strip() for cell in cells) and not preview[line].startswith("sep="):
                rows.append((line, cells))
            line = reader.line_num
        for index, (line, cells) in enumerate(rows):
            below = [row for _, row in rows[index + 1 :]]
            # R quotes its header, and heads no column of row names.
            row_names = preview[line].startswith('"') and _has_row_names(cells, below)
            n_known = len({column_key(cell) for cell in cells} & set(known))
            has_rows = bool(below) or index == 0
            rank = (
                n_known,
                has_rows,
                *_header_likeness(cells, below, row_names),
                -line,
                len(cells),
            )
            candidates.append((rank, separator, line, row_names))
    if not candidates:
        raise InputError(f"{name} is empty.")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    one_longer = all(len(row) == len(header) + 1 and row[-1] for row in below)
    return len(header) > 1 and one_longer and len({row[0] for row in below}) == len(below) > 0


def _header_likeness(
    cells: list[str], below: list[list[str]], row_names: bool
) -> tuple[bool, bool]:
    """Whether a row names nearly every column in words, and whether the rows below have its width.

    A title does neither, even when a spreadsheet has padded it with separators.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in (cells, *below)]
    in_words = not any(_NUMBER.fullmatch(cell.strip()) for cell in cells)
    names_all = filled[0] >= max(2, statistics.median_low(filled) - 1) and in_words
    width = statistics.median_low(len(row) for row in below or [cells])
    return names_all, len(cells) > 1 and width == len(cells) + row_names


def _records(
    lines: Iterator[str], separator: str, name: str, offset: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = offset + 1
    try:
        for raw in reader:
            cells = [_unguard_cell(cell.strip()) for cell in raw]
            if any(cells):
                yield line, cells
            line = offset + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: a quoted cell is malformed ({error}).") from error


def _aligned(
    records: Iterator[tuple[int, list[str]]], header: list[str], name: str
) -> Iterator[tuple[int, list[str]]]:
    width = len(header)
    for line, cells in records:
        if cells == header:  # two files joined end to end
            continue
        if any(cells[width:]):
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells under a header of {width}."
                " A cell that holds the separator must be in quotes."
            )
        yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
