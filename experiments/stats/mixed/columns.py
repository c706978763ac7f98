"""A table's columns as numbers or factors."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeAlias

import numpy as np
import pandas as pd

from plumbing import InputError, Table, read_table

Column: TypeAlias = np.ndarray | pd.Categorical
TRUTH_LEVELS = ["FALSE", "TRUE"]
_MOSTLY = 0.5


@dataclass(frozen=True)
class Columns:
    """Typed columns of a data frame, and of a text table for the rest."""

    typed: pd.DataFrame
    text: Table

    @classmethod
    def read(cls, source: str | Path | pd.DataFrame, names: Collection[str]) -> "Columns":
        if not isinstance(source, pd.DataFrame):
            table = read_table(source, required=names)
            return cls(pd.DataFrame(index=table.cells.index), table)
        repeated = source.columns[source.columns.duplicated() & source.columns.isin(names)]
        if len(repeated):
            raise InputError(f"The table has two columns named {repeated[0]!r}.")
        present = [name for name in names if name in source.columns]
        typed = source[present].select_dtypes(["number", "bool", "boolean", "category"])
        typed = typed.set_axis(pd.RangeIndex(1, len(source) + 1))
        rest = [name for name in names if name not in typed]
        # With a name absent, the whole frame goes in, so that the reader can match or list them.
        cells = source[rest] if len(present) == len(names) else source
        return cls(typed, read_table(cells, required=rest))

    def __len__(self) -> int:
        return len(self.typed)

    def refuse(self, row: int, cause: str) -> NoReturn:
        """Raise an error that names the place of a row, counted from 0."""
        self.text.refuse(self.typed.index[row], cause)

    def value(self, name: str) -> Column:
        """Numbers where most cells are numbers, so that a typo is an error and not a factor."""
        if name in self.typed:
            column = self.typed[name]
            if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
                return self.factor(name)
            return column.to_numpy(float, na_value=np.nan)
        if self._is_logical(name) or self.text.share_numeric(name) < _MOSTLY:
            return self.factor(name)
        return self.numbers(name)

    def numbers(self, name: str) -> np.ndarray:
        """A column that must be numbers. NaN is missing."""
        if name not in self.typed:
            return self.text.numbers(name, optional=True).to_numpy(float)
        if isinstance(self.typed[name].dtype, pd.CategoricalDtype):
            raise InputError(f"{name} is categorical, where the formula needs numbers.")
        return self.typed[name].to_numpy(float, na_value=np.nan)

    def factor(self, name: str) -> pd.Categorical:
        """A column as labels, with its levels in R's order."""
        if name in self.typed:
            column = self.typed[name]
            if column.dtype.kind == "b":
                return truth_factor(self.numbers(name))
            return pd.Categorical(column)
        cells = self.text.text(name, optional=True)
        levels = cells[cells != ""].drop_duplicates()
        if self._is_logical(name):
            return truth_factor(self.numbers(name))
        # 1 and 1.0 are one level, as in R. Long ids stay text, since rounding would merge them.
        if self.text.share_numeric(name) == 1 and not levels.str.fullmatch(r"\d{16,}").any():
            return pd.Categorical(self.numbers(name))
        ordered = pd.Index(sorted(levels, key=lambda text: (text.casefold(), text.swapcase())))
        return pd.Categorical.from_codes(ordered.get_indexer(pd.Index(cells)), ordered)

    def _is_logical(self, name: str) -> bool:
        cells = self.text.text(name, optional=True).drop_duplicates()
        return bool(cells.str.upper().isin(["", *TRUTH_LEVELS]).all())


def truth_factor(numbers: np.ndarray) -> pd.Categorical:
    """0, 1 and NaN as R's logical values."""
    codes = np.nan_to_num(numbers, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, pd.Index(TRUTH_LEVELS))
