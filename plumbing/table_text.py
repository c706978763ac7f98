"""Tables as people save them, read a row at a time: delimited text, gzipped, or a workbook."""

import csv
import gzip
import io
import itertools
import re
import statistics
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .errors import InputError, name_some

MAX_CELL_CHARACTERS = 64_000_000  # a cell may hold a whole picture
MAX_COLUMNS = 10_000
# Real tables pack up to about 50-fold, and files made to exhaust memory about 1,000-fold.
MAX_PACKING, _ALWAYS_UNPACKED = 200, 20_000_000
_MAX_SHEET_ROWS = 2**20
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
    """An open table. Iterating gives (line number, cells), with one text cell a column.

    separator : "" for a workbook
    quotes_text : whether text is in quotes, as R saves it. A bare NA then comes as an empty cell.
    """

    name: str
    columns: list[str]
    separator: str
    rows: Iterator[tuple[int, list[str]]]
    quotes_text: bool = False

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        return self.rows


@contextmanager
def open_table(
    source: str | Path | IO[bytes], *, known: Collection[str] = (), name: str | None = None
) -> Iterator[TableRows]:
    """Open .xlsx, or UTF-8 text separated by commas, tabs, semicolons or bars, which may be .gz.

    Titles above the header, empty rows and R's row names are passed over. `known` names columns
    that the caller expects: they identify the header, and take the caller's spelling.
    """
    name = name or str(source)
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    spellings = {column_key(column): column for column in known}
    suffix = Path(name).suffix.lower()
    is_workbook = suffix in (".xlsx", ".xlsm")
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f'{name}: {suffix} files are not read. Save it as .xlsx or "CSV UTF-8".')
    with ExitStack() as stack:
        try:
            opened = Path(source).open("rb") if isinstance(source, str | Path) else source  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        stream = stack.enter_context(opened)
        if is_workbook:
            lines: Iterator[str] = stack.enter_context(
                closing(_read_workbook(stream, spellings, name))
            )
        else:
            stream = _unzipped(stream, name) if suffix == ".gz" else stream
            text = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape", newline="")
            lines = _checked_lines(stack.enter_context(text), name)
        preview = list(itertools.islice(lines, _PREVIEW_LINES))
        separator, header_line, row_names = _find_header(preview, spellings, name)
        lines = itertools.chain(preview[header_line:], lines)
        quotes_text = not is_workbook and preview[header_line].startswith('"')
        if quotes_text:
            lines = _empty_bare_na(lines, separator)
        records = _records(lines, separator, name, header_line)
        header = [""] * row_names + next(records)[1]
        columns = [spellings.get(column_key(cell), cell) for cell in header]
        repeated = [column for column, n in Counter(columns).items() if column and n > 1]
        if repeated:
            raise InputError(f"{name}, line {header_line + 1}: two columns are {repeated[0]!r}.")
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"{name} has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
        rows = _aligned(records, header, name)
        yield TableRows(name, columns, "" if is_workbook else separator, rows, quotes_text)


def _check_packing(unpacked: int, packed: int, name: str) -> None:
    if unpacked > _ALWAYS_UNPACKED + MAX_PACKING * packed:
        raise InputError(f"{name} unpacks to over {MAX_PACKING} times its size, the limit.")


def _unzipped(stream: IO[bytes], name: str) -> Any:
    """The whole file is tried first, so that a damaged or endless one is refused at once."""
    packed = gzip.GzipFile(fileobj=stream, mode="rb")
    try:
        while packed.read(2**20):
            _check_packing(packed.tell(), stream.tell(), name)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is not a whole gzip file ({error}).") from error
    packed.rewind()
    return packed


def _read_workbook(stream: IO[bytes], known: Collection[str], name: str) -> Generator[str]:
    """As lines of CSV, the one visible sheet with a table, or that with most `known` columns."""
    import openpyxl

    try:
        parts = zipfile.ZipFile(stream).infolist()
        _check_packing(sum(part.file_size for part in parts), stream.seek(0, io.SEEK_END), name)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        scores = {}
        for sheet in book.worksheets:
            top = list(itertools.islice(_sheet_rows(sheet, name), _PREVIEW_LINES))
            if sheet.sheet_state == "visible" and any(top):
                scores[sheet.title] = max(len({*map(column_key, row)} & {*known}) for row in top)
        best = [title for title, score in scores.items() if score == max(scores.values())]
        if len(best) > 1:
            raise InputError(
                f"{name} has several sheets that could be meant: {name_some(best)}."
                " Hide the others, or save one as a file of its own."
            )
        for row in _sheet_rows(book[best[0]], name) if best else ():
            csv.writer(line := io.StringIO()).writerow(row)
            yield line.getvalue()
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file
        raise InputError(f"{name} is not a workbook that can be read ({error}).") from error


def _sheet_rows(sheet: Any, name: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # the size that a file states is often wrong
    width = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _MAX_SHEET_ROWS or len(row) > MAX_COLUMNS:
            raise InputError(
                f"{name}, row {number}: the limits are {_MAX_SHEET_ROWS:,} rows and"
                f" {MAX_COLUMNS:,} columns."
            )
        cells = ["" if cell is None else str(cell) for cell in row]
        width = max(width, len(cells))
        yield cells + [""] * (width - len(cells)) if any(cells) else []


def _empty_bare_na(lines: Iterator[str], separator: str) -> Iterator[str]:
    beside = f"[^{re.escape(separator)}\\r\\n]"
    quoted_or_bare = re.compile(f'("[^"]*")|(?<!{beside})NA(?!{beside})')
    in_quotes = False
    for line in lines:
        is_odd = line.count('"') % 2 == 1
        yield line if in_quotes or is_odd or "NA" not in line else quoted_or_bare.sub(r"\1", line)
        in_quotes ^= is_odd


def _checked_lines(text: IO[str], name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_CELL_CHARACTERS), ""), 1):
        if len(line) >= MAX_CELL_CHARACTERS:
            raise InputError(f"{name}, line {number}: over {MAX_CELL_CHARACTERS:,} characters.")
        if line.startswith("SQLite format 3\0"):
            raise InputError(
                f"{name} is a database, not a table. For a study's, give the folder that"
                " `sketchcomm export` writes from it."
            )
        if "\0" in line or (not line.isascii() and re.search("[\udc80-\udcff]", line)):
            raise InputError(f'{name}, line {number}: not UTF-8 text. Save it as "CSV UTF-8".')
        yield line.removeprefix("\ufeff")  # files that were joined have one each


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
        # A known word that recurs down its column is a value, as `drawing` is under `medium`.
        keys = [tuple(map(column_key, cells)) for _, cells in rows]
        seen = Counter(cell for row in set(keys) for cell in enumerate(row))
        for index, (line, cells) in enumerate(rows):
            below = [row for _, row in rows[index + 1 :]]
            # R quotes its header, and heads no column of row names.
            row_names = preview[line].startswith('"') and _has_row_names(cells, below)
            n_known = len(
                {key for n, key in enumerate(keys[index]) if seen[n, key] == 1} & {*known}
            )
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
            cells = list(map(str.strip, raw))
            if text := "".join(cells):
                yield line, list(map(_unguard_cell, cells)) if "'" in text else cells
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
