"""Labels taken from a trial table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from plumbing import InputError, read_table

from .labelling import USUAL_COLUMNS, Labelling, typed

_LABELS = ("pair", "target", "repetition", "condition", "context", "trial", "simulated")
_COLUMNS = {"sketch": ("sketch", "sketchid", "keyid")} | {k: USUAL_COLUMNS[k] for k in _LABELS}
# How a sketch finds its row, in order: by its id, or else by labels that it already has.
_KEYS = (("sketch",), ("pair", "trial"), ("pair", "target", "repetition"))


class TrialLabels:
    """The trials on which drawings were made. Later viewers' rows describe no drawing's making."""

    def __init__(self, source: str | Path | pd.DataFrame, keep: tuple[str, ...]) -> None:
        table = read_table(source, optional=["sketch", "group", *_LABELS])
        self.name = table.name
        columns: dict[str, Any] = {}
        chosen = Labelling(keep=keep).choose_columns(table.cells.columns, _COLUMNS)
        for label, column in chosen.items():
            read = table.numbers if label in ("repetition", "trial") else table.text
            columns[label] = read(column, optional=True)
        rows = pd.DataFrame(columns, index=table.cells.index)
        if "condition" in rows:
            rows = rows[rows["condition"].str.lower() != "attention"]
        if "context" in rows:  # each viewer sees it in an order of their own
            rows = rows.assign(context=rows["context"].str.split(r"\s*\|\s*").map(sorted))
        if "group" in table:
            made = ~table.text("group", optional=True).str.lower().isin(["yoked", "shuffled"])
            made = made[rows.index]
            rows = rows[made] if made.any() else rows.drop(columns="trial", errors="ignore")
        keys = [key for key in _KEYS if set(key) <= set(rows.columns)]
        if {"sketch", "pair", "target", "repetition", "trial"} & set(rows) == {"pair"}:
            keys = [("pair",)]  # a list of the conditions that pairs were assigned to
        if not keys:
            raise InputError(f"{table.name} needs a column `sketch`, or `pair` and `trial`.")

        self._rows: dict[tuple[str, ...], dict[tuple[Any, ...], dict[str, Any] | None]]
        self._rows = {key: {} for key in keys}
        for line, cells in zip(rows.index, rows.to_dict("records"), strict=True):
            try:
                row = typed(cells)
            except InputError as error:
                table.refuse(line, str(error))
            labels = {label: value for label, value in row.items() if label != "sketch"}
            for key, index in self._rows.items():
                if set(key) <= set(row):
                    values = tuple(row[name] for name in key)
                    if index.setdefault(values, labels) != labels:
                        if len(key) == 1:
                            table.refuse(line, f"{values[0]} has other labels in an earlier row.")
                        index[values] = None

    def find(self, identifier: str, labels: Mapping[str, Any]) -> dict[str, Any] | None:
        """A sketch's labels in the table, or None if it has no one row there."""
        known = {**labels, "sketch": identifier}
        for key, index in self._rows.items():
            row = index.get(tuple(known.get(name) for name in key))
            if row is not None:
                return row
        return None
