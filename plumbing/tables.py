"""Whole tables: typed on the way in, safe for spreadsheets on the way out."""

import csv
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .errors import InputError, name_some
from .outputs import whole_file
from .table_text import column_key, guard_cell, open_table

MAX_ROWS = 20_000_000
_MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "<na>"})
_TRUTH = {"true": "1", "false": "0"}
_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


@dataclass(frozen=True)
class Table:
    """Cells as text ("" where empty), indexed by their line in the file or row in a data frame."""

    name: str
    cells: pd.DataFrame
    separator: str = ","
    position: str = "line"

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def refuse(self, index: Any, cause: str) -> NoReturn:
        """Raise an error that names the file and the place."""
        raise InputError(f"{self.name}, {self.position} {index}: {cause}")

    def text(self, column: str, *, optional: bool = False) -> "pd.Series[str]":
        """A column of labels. Empty cells and R's NA are refused, or "" if optional."""
        cells = self.cells[column]
        missing = cells.isin(["", "NA"])
        self._check_filled(column, missing, optional)
        return cells.mask(missing, "")

    def choices(
        self, column: str, choices: Collection[str], *, optional: bool = False
    ) -> "pd.Series[str]":
        """A column of fixed words, in any letter case, spelled as in `choices`."""
        spellings = {column_key(choice): choice for choice in choices} | {"": ""}
        cells = self.text(column, optional=optional)
        values = cells.map({cell: spellings.get(column_key(cell)) for cell in cells.unique()})
        if values.isna().any():
            index = values.isna().idxmax()
            self.refuse(index, f"{column} is {cells[index]!r}; expected {name_some(choices)}.")
        return values

    def numbers(
        self, column: str, *, optional: bool = False, whole: bool = False
    ) -> "pd.Series[Any]":
        """A column of finite numbers, with either decimal mark. TRUE and FALSE are 1 and 0.

        Missing values are refused, or NaN if optional. Required whole numbers come as integers.
        """
        cells = self.cells[column]
        values, missing = self._parse(column)
        self._check_filled(column, missing, optional)
        wrong = ~missing & (~np.isfinite(values) | (whole & (values % 1 != 0)))
        if wrong.any():
            kind = "a whole number" if whole else "a finite number"
            self.refuse(wrong.idxmax(), f"{column} is {cells[wrong.idxmax()]!r}, not {kind}.")
        return values.astype("int64") if whole and not optional else values

    def share_numeric(self, column: str) -> float:
        """The share of a column's filled cells that are numbers: 1 for a numeric column."""
        values, missing = self._parse(column)
        return float(values[~missing].notna().mean()) if not missing.all() else 1.0

    def _parse(self, column: str) -> tuple["pd.Series[float]", "pd.Series[bool]"]:
        cells = self.cells[column]
        codes, distinct = pd.factorize(cells)
        words = pd.Series(distinct, dtype=str).str.casefold().replace(_TRUTH)
        words = words.str.replace("\u2212", "-")
        decimal = words.str.replace(",", ".")
        numeric = pd.to_numeric(decimal, errors="coerce").notna()
        values = decimal.where(numeric, "nan").to_numpy(dtype=object).astype(float)
        commas = words[numeric & words.str.contains(",", regex=False)]
        points = words[numeric & words.str.contains(".", regex=False)]
        # 1,234 may be a thousand or a fraction. Semicolons, or another cell, settle which.
        unsettled = self.separator != ";" and commas.str.fullmatch(_GROUPED).all()
        if len(commas) and (len(points) or unsettled):
            cell = distinct[commas.index[0]]
            self.refuse(
                (cells == cell).idxmax(),
                f"the comma in {column} {cell!r} could mark decimals or thousands."
                " Use one decimal mark and no thousands separator.",
            )
        missing = words.isin(_MISSING).to_numpy()
        return pd.Series(values[codes], cells.index), pd.Series(missing[codes], cells.index)

    def _check_filled(self, column: str, missing: "pd.Series[bool]", optional: bool) -> None:
        if not optional and missing.any():
            self.refuse(missing.idxmax(), f"{column} is empty.")


def read_table(
    source: str | Path | pd.DataFrame,
    *,
    required: Collection[str] = (),
    optional: Collection[str] = (),
) -> Table:
    """Read a delimited file, or take a data frame, so that both go through the same checks.

    Named columns are found in any letter case. Other columns are kept as they are headed.
    """
    known = [*required, *optional]
    if isinstance(source, pd.DataFrame):
        spellings = {column_key(column): column for column in known}
        cells = source.astype(object).where(source.notna(), "").map(str).astype(str)
        cells.columns = pd.Index([spellings.get(column_key(str(c)), str(c)) for c in cells.columns])
        table = Table("The table", cells.set_axis(range(1, len(cells) + 1)), position="row")
    else:
        with open_table(source, known=known) as opened:
            lines, rows = [], []
            for line, row in opened:
                lines.append(line)
                rows.append(row)
                if len(rows) > MAX_ROWS:
                    raise InputError(f"{source} has more than {MAX_ROWS:,} rows, the limit.")
        cells = pd.DataFrame(rows, index=lines, columns=opened.columns, dtype=str)
        table = Table(opened.name, cells.loc[:, cells.columns != ""], opened.separator)
    absent = [column for column in required if column not in table]
    if absent:
        raise InputError(
            f"{table.name} has no column {name_some(absent)}."
            f" Its columns are: {name_some(table.cells.columns, 20)}."
        )
    return table


def write_table(
    frame: pd.DataFrame, path: str | Path, command: str = "write_table", *, overwrite: bool = False
) -> None:
    """Write UTF-8 CSV in which no cell runs as a formula. `read_table` gives the text back."""
    safe = frame.rename(columns=lambda column: guard_cell(str(column)))
    quoting: Any = csv.QUOTE_MINIMAL
    for column in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[column]):
            texts = [value for value in safe[column].unique() if isinstance(value, str)]
            if any("\r" in text for text in texts):  # which minimal quoting would leave bare
                quoting = csv.QUOTE_NONNUMERIC
            guarded = {text: guard_cell(text) for text in texts if guard_cell(text) != text}
            if guarded:
                safe[column] = safe[column].astype(object).replace(guarded)
    with whole_file(path, command, overwrite=overwrite) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n", quoting=quoting)
