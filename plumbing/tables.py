"""Whole tables: typed on the way in, safe for spreadsheets on the way out."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .errors import InputError, name_some
from .names import tidy_name, unify_names
from .outputs import whole_file
from .status import say
from .table_text import column_key, guard_cell, open_table
from .table_values import MISSING, find_marks, find_totals, is_ambiguous, parse_numbers

MAX_ROWS = 20_000_000
_ROWS_AT_ONCE = 200_000
_NEEDS_QUOTES = re.compile('[,"\r\n]')
_SHOWN = 5  # lines named for each kind of problem


@dataclass(frozen=True)
class Table:
    """Cells as text ("" where empty), indexed by their line in the file or row in a data frame.

    separator : "" where numbers were stored as numbers, in a workbook or data frame
    na_is_text : whether the source has another way to say that a value is missing
    """

    name: str
    cells: pd.DataFrame
    separator: str = ","
    position: str = "line"
    na_is_text: bool = False
    _problems: list[tuple[pd.Index, list[str]]] | None = field(default=None, repr=False)

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def refuse(self, index: Any, cause: str) -> NoReturn:
        """Raise an error that names the file and the place."""
        raise InputError(f"{self.name}, {self.position} {index}: {cause}")

    def check(self, wrong: Any, cause: Callable[[Any], str], *, knock_on: bool = False) -> None:
        """Refuse the rows marked `wrong`. `cause` is given each one's cells, as they were typed.

        `knock_on` marks a check that an earlier problem would also trip: it skips those rows.
        """
        places = self.cells.index[np.asarray(wrong, bool)]
        for earlier, _ in (self._problems or []) if knock_on else []:
            places = places.difference(earlier)
        if places.empty:
            return
        lines = [
            f"{self.name}, {self.position} {place}: {cause(self.cells.loc[place])}"
            for place in places[:_SHOWN]
        ]
        if len(places) > _SHOWN:
            rest = name_some(places[_SHOWN:])
            lines.append(f"  The same is wrong on {self.position} {rest}.")
        if self._problems is None:
            raise InputError("\n".join(lines))
        self._problems.append((places, lines))

    @contextmanager
    def listing_problems(self) -> Iterator["Table"]:
        """This table, but going on past wrong cells, to refuse them all when the block ends."""
        problems: list[tuple[pd.Index, list[str]]] = []
        yield replace(self, _problems=problems)
        if problems:
            raise InputError("\n".join(line for _, lines in problems for line in lines))

    def text(self, column: str, *, optional: bool = False) -> "pd.Series[str]":
        """A column of text, with accents spelled one way. Empty cells are refused unless optional.

        Where a cell may be empty, an NA that could be R's is taken to be.
        """
        cells = self.cells[column]
        if untidy := {cell: tidy for cell in cells.unique() if (tidy := tidy_name(cell)) != cell}:
            cells = cells.map(lambda cell: untidy.get(cell, cell))
        if not optional:
            self.check(cells.isin([""]), lambda _: f"{column} is empty.")
        return cells.mask(cells.isin(["NA"]), "") if optional and not self.na_is_text else cells

    def names(self, column: str) -> "pd.Series[str]":
        """A column of names, each spelled one way, with "" for missing.

        007 and 7 are two names, as are 1.1 and 1.10. NA is a name if it has as many rows as other
        names do, or if they are codes such as UK, unless numbers in the table are NA too.
        """
        cells = self.cells[column]
        counts = cells.value_counts().drop("", errors="ignore")
        named: Any = counts.drop("NA", errors="ignore").to_dict()
        spelling = unify_names(named, f"{self.name}: {column}") | {"": ""}
        # A program that meets a gap among whole numbers writes 3 as 3.0.
        if all(re.fullmatch(r"\d*|\d+\.0", name) for name in spelling):
            spelling = {name: name.removesuffix(".0") for name in spelling}
        spelling["NA"] = "NA" * self.na_is_text
        if "NA" in counts and len(others := counts.drop("NA")) and not self.na_is_text:
            are_codes = others.index.str.fullmatch("[A-Z]{2,3}").all()
            is_alike = 1 < others.min() <= counts["NA"] <= others.max()
            with_na = self.cells.columns[(self.cells == "NA").any()]
            if are_codes or (is_alike and all(self.share_numeric(c) < 0.5 for c in with_na)):
                say(f"{self.name}: NA in {column} is read as a name. Empty the cell for no name.")
                spelling["NA"] = "NA"
        return cells.map(spelling)

    def choices(
        self, column: str, choices: Collection[str], *, optional: bool = False
    ) -> "pd.Series[str]":
        """A column of fixed words, in any letter case, spelled as in `choices`."""
        spellings = {column_key(choice): choice for choice in choices} | {"": ""}
        cells = self.text(column, optional=optional)
        values = cells.map({cell: spellings.get(column_key(cell)) for cell in cells.unique()})
        self.check(
            values.isna(),
            lambda row: f"{column} is {row[column]!r}; expected {name_some(choices)}.",
        )
        return values.fillna("")

    def numbers(
        self, column: str, *, optional: bool = False, whole: bool = False
    ) -> "pd.Series[Any]":
        """A column of finite numbers, with the table's decimal mark. TRUE and FALSE are 1 and 0.

        Missing values are refused, or NaN if optional. Required whole numbers come as integers.
        """
        codes, distinct = pd.factorize(self.cells[column])
        words = distinct.tolist()
        mark, unsure = self._find_decimal_mark(words)
        values = pd.Series(parse_numbers(words, mark)[codes], self.cells.index)
        missing = distinct.str.casefold().isin(MISSING)[codes]
        is_unsure = distinct.isin(unsure)[codes]
        self.check(
            is_unsure,
            lambda row: (
                f"the {'comma' if ',' in row[column] else 'point'} in {column} {row[column]!r}"
                " could mark decimals or thousands. Use one decimal mark and no thousands"
                " separator."
            ),
        )
        self.check(missing & (not optional), lambda _: f"{column} is empty.")
        wrong = ~np.isfinite(values)
        if whole:
            wrong |= (values % 1 != 0) | (values.abs() > 2**53)
        kind = "a whole number" if whole else "a finite number"
        self.check(
            wrong & ~missing & ~is_unsure, lambda row: f"{column} is {row[column]!r}, not {kind}."
        )
        values = values.mask(wrong)
        return values.fillna(0).astype("int64") if whole and not optional else values

    def share_numeric(self, column: str) -> float:
        """The share of a column's filled cells that are numbers: 1 for a numeric column."""
        counts = self.cells[column].value_counts()
        counts = counts[~counts.index.str.casefold().isin(MISSING)]
        is_number = ~np.isnan(parse_numbers(counts.index.tolist()))
        return float(np.average(is_number, weights=counts)) if len(counts) else 1.0

    def _find_decimal_mark(self, words: list[str]) -> tuple[str, list[str]]:
        """The decimal mark for a column's distinct cells, and those that it leaves in doubt."""
        own = find_marks(words)
        if len(own) == 2:
            return ".", [word for word in words if "," in word]
        unsure = list(filter(is_ambiguous, words))
        if own:  # a cell that shows thousands but no decimals, beside ones that do, is a stray
            (mark,) = own
            is_grouped = any(word.count(".") + word.count(",") > 1 for word in words)
            return mark, [word for word in unsure if mark not in word and not is_grouped]
        used = {word[-4] for word in unsure}
        if not used or (used == {"."} and not self.separator):
            return ".", []
        numeric = [column for column in self.cells if self.share_numeric(str(column)) == 1]
        marks = {mark for column in numeric for mark in find_marks(self.cells[column].unique())}
        has_hundreds = any(re.fullmatch(r"[+-]?[1-9]\d\d", word) for word in words)
        usual = "," if self.separator == ";" else "."
        if not marks and used == {usual} and not has_hundreds:
            marks = used
        return (marks.pop(), []) if len(marks) == len(used) == 1 else (".", unsure)


def read_table(
    source: str | Path | pd.DataFrame | Table,
    *,
    required: Collection[str] = (),
    optional: Collection[str] = (),
    totals: bool = True,
) -> Table:
    """Read a file, or take a data frame, so that both go through the same checks.

    The `required` and `optional` columns are found in any letter case. Other columns are kept as
    they are headed. A file's rows of totals and means are left out, and named, unless `totals`
    is false: what people typed to each other may look like one.
    """
    known = [*required, *optional]
    if isinstance(source, pd.DataFrame):
        cells = source.astype(str).where(source.notna(), "").set_axis(range(1, len(source) + 1))
        source = Table("The table", cells.rename(columns=str), "", "row", na_is_text=True)
    if isinstance(source, Table):
        spellings = {column_key(column): column for column in known}
        cells = source.cells.rename(columns=lambda name: spellings.get(column_key(name), name))
        table = replace(source, cells=cells)
    else:
        table = _read_file(source, known)
        table = _without_totals(table) if totals else table
        table = replace(table, cells=table.cells.loc[:, table.cells.columns != ""])
    if absent := [column for column in required if column not in table]:
        raise InputError(
            f"{table.name} has no column {name_some(absent)}."
            f" Its columns are: {name_some(table.cells.columns, 20)}."
        )
    return table


def _read_file(path: str | Path, known: Collection[str]) -> Table:
    with open_table(path, known=known) as opened:
        lines, texts = [], []
        for line, row in opened:
            lines.append(line)
            texts += row
            if len(lines) > MAX_ROWS:
                raise InputError(f"{path} has more than {MAX_ROWS:,} rows, the limit.")
    rows = np.array(texts, object).reshape(len(lines), len(opened.columns))
    cells = pd.DataFrame(rows, index=lines, columns=opened.columns, dtype=str)
    position = "line" if opened.separator else "row"
    return Table(opened.name, cells, opened.separator, position, opened.quotes_text)


def _without_totals(table: Table) -> Table:
    is_total, is_doubtful = find_totals(table.cells)
    table.check(
        is_doubtful,
        lambda row: (
            f"this looks like a summary ({name_some(filter(None, row), 4)}), though its numbers do"
            " not follow from the rows above. Delete the row, or rename it if it is data."
        ),
    )
    if is_total.any():
        places = name_some(table.cells.index[is_total])
        say(f"{table.name}: left out totals or means on {table.position} {places}.")
    return replace(table, cells=table.cells[~is_total])


def write_table(
    frame: pd.DataFrame, path: str | Path, command: str = "write_table", *, overwrite: bool = False
) -> None:
    """Write UTF-8 CSV in which no cell runs as a formula. `read_table` gives the text back."""
    header = ",".join(_spell_cell(str(column)) for column in frame.columns)
    with (
        whole_file(path, command, overwrite=overwrite) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        file.write(header + "\n")
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            columns = [
                _spell_column(c) for _, c in frame.iloc[start : start + _ROWS_AT_ONCE].items()
            ]
            file.write(
                "\n".join(",".join(row) or '""' for row in zip(*columns, strict=True)) + "\n"
            )


def _spell_column(column: "pd.Series[Any]") -> list[str]:
    """Each distinct value is spelled once, which is several times faster than `to_csv`."""
    if column.dtype == object:  # in which 1, 1.0 and True would count as one value
        column = column.map(str, na_action="ignore")
    codes, distinct = pd.factorize(column)
    is_short = column.dtype in ("float16", "float32")  # as Python's floats they would gain digits
    texts = map(str, distinct.to_numpy(column.dtype) if is_short else distinct.tolist())
    if not pd.api.types.is_numeric_dtype(column):
        texts = map(_spell_cell, texts)
    return list(np.array([*texts, ""], object)[codes].tolist())


def _spell_cell(text: str) -> str:
    text = guard_cell(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
