"""The list of pairs and participants that a researcher has chosen to leave out."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from plumbing import InputError, name_some, open_table, read_table, say

Exclude = str | Path | Iterable[str] | None

_COLUMNS = ("participant", "pair", "id")


def read_exclusions(source: Exclude) -> frozenset[str]:
    """Names given directly, or read from a file.

    The file is a table with a `participant` or `pair` column, or has one name on each line. In a
    row with both, the participant is meant: a viewer's row also names the pair whose game it saw.
    """
    if source is None:
        return frozenset()
    if not isinstance(source, str | Path):
        return frozenset(str(name) for name in source)
    with open_table(source, known=_COLUMNS) as opened:
        if not set(opened.columns) & set(_COLUMNS):
            if len(opened.columns) > 1:
                raise InputError(
                    f"{source} needs a column `pair` or `participant`, or one name on each line."
                    f" Its columns are: {name_some(opened.columns)}."
                )
            return frozenset([*opened.columns, *(cells[0] for _, cells in opened)])
    table = read_table(source, optional=_COLUMNS)
    columns = [table.text(column, optional=True) for column in _COLUMNS if column in table]
    return frozenset(next(filter(None, row), "") for row in zip(*columns, strict=True)) - {""}


def mark_excluded(labels: pd.DataFrame, excluded: frozenset[str]) -> "pd.Series[str]":
    """For each drawing, "excluded pair" if its pair or participant is listed, and otherwise ""."""
    makers = labels.filter(["pair", "participant"]).astype(str)
    if unknown := sorted(excluded - set(makers.to_numpy().ravel())):
        say(f"Listed for exclusion, but not a pair in these drawings: {name_some(unknown)}.")
    return makers.isin(excluded).any(axis=1).map({True: "excluded pair", False: ""})
