"""Where labels come from: file names, columns and a trial table."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from plumbing import InputError, column_key, name_some, tidy_name

from .sketch import MAX_CANVAS_SIDE

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_NAMES = "{pair}_{target}_{repetition}"

# What other tools call each label, best first, without case or separators.
USUAL_COLUMNS = {
    "id": ("keyid", "sketchid", "sketch", "id"),
    "pair": ("pair", "pairid", "gameid", "dyad", "dyadid", "game"),
    "sender": ("sender",),
    "receiver": ("receiver",),
    "stage": ("stage",),
    "participant": ("participant", "participantid", "subject", "subjectid"),
    "target": ("target", "intendedname", "targetname", "word"),
    "repetition": ("repetition", "rep", "repnum"),
    "condition": ("condition",),
    "context": ("context",),
    "trial": ("trial", "trialnum", "trialnumber", "trialindex"),
    "simulated": ("simulated", "synthetic"),
}
_WHOLE = ("repetition", "trial")
_TEXT = (
    "id",
    "pair",
    "sender",
    "receiver",
    "stage",
    "participant",
    "target",
    "condition",
    "context",
)
# In these, NA is R's missing value. In any other label it is a name.
_NEVER_NA = ("id", "sketch", "context", "simulated", *_WHOLE)
_TRIAL_COLUMNS = {"sketch": ("sketch", "sketchid", "keyid")} | {
    label: keys for label, keys in USUAL_COLUMNS.items() if label not in ("id", "participant")
}
# How a sketch finds its row, in order: by its id, or else by labels that it already has.
_TRIAL_KEYS = (
    ("sketch",),
    ("pair", "trial"),
    ("pair", "target", "repetition"),
    ("pair", "sender", "target", "repetition"),
)
MISSING = ("NA", "NaN", "nan", "None", "null", "NULL")
_CONDITIONS = ("repeated", "control", "attention")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_RESERVED = ("features", "provenance", "n_strokes", "blank")
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,15})(?:[.,]0{1,2})?")
_FIELD = re.compile(r"\{(\w*)(?::[^{}]*)?\}")


@dataclass(frozen=True)
class Labelling:
    """How to label sketches and place their ink. For labels, a trial table wins over a pattern
    that you give, and that over columns and stored labels. `game` is another name for `pair`.

    names : how a file's name holds labels, such as "{target}/{pair}-{repetition}"
    columns : label to column, as a mapping or as "pair=gameID,target=word"
    trials : a trial table, as a path or a data frame, joined on its `sketch` column
    keep : further columns to keep as labels, from the sketches' table or the trial table
    canvas : the size of the canvas that files without one were drawn on, as 500, (800, 600) or
        "800x600". "each" scales every such sketch to fill ours, which loses its size
    """

    names: str | None = None
    columns: str | Mapping[str, str] | None = None
    trials: "str | Path | pd.DataFrame | None" = None
    keep: tuple[str, ...] = ()
    canvas: int | tuple[int, int] | str | None = None

    def __post_init__(self) -> None:
        _ = self._pattern, self.mapped, self.canvas_size  # refuse bad settings before reading

    @cached_property
    def canvas_size(self) -> tuple[int, int] | None:
        """The width and height that the user stated."""
        if self.canvas in (None, "each"):
            return None
        found = re.fullmatch(r"[(\[]?(\d{1,5})(?: *[xX×,] *(\d{1,5}))?[)\]]?", str(self.canvas))
        if not found or not all(0 < int(side) <= MAX_CANVAS_SIDE for side in found.groups("1")):
            raise InputError(
                f"`canvas=` cannot be {self.canvas!r}. Give a size in pixels of up to"
                f" {MAX_CANVAS_SIDE:,}, as in 500 or 800x600, or the word each."
            )
        return int(found[1]), int(found[2] or found[1])

    @cached_property
    def mapped(self) -> dict[str, str]:
        """The columns that the user chose, by label."""
        if not isinstance(self.columns, str):
            pairs = list((self.columns or {}).items())
        else:
            parts = [part.partition("=") for part in self.columns.split(",") if part.strip()]
            pairs = [(label.strip(), column.strip()) for label, _, column in parts]
        if not all(label and column for label, column in pairs) or len(dict(pairs)) < len(pairs):
            raise InputError(
                f"`columns=` {self.columns!r} should give each label once, as in"
                " pair=gameID,target=word."
            )
        return with_pair({_checked_name(label): column for label, column in pairs})

    @cached_property
    def trial_labels(self) -> "TrialLabels | None":
        return None if self.trials is None else TrialLabels(self.trials, self.keep)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        names = self.names or DEFAULT_NAMES
        pieces = _FIELD.split(re.sub(r"\.(svg|png|jpe?g)$", "", names, flags=re.IGNORECASE))
        literals, fields = pieces[::2], [field and _checked_name(field) for field in pieces[1::2]]
        fields = ["pair" if f == "game" and "pair" not in fields else f for f in fields]
        named = [field for field in fields if field]
        if not named or len(set(named)) < len(named) or re.search("[{}]", "".join(literals)):
            raise InputError(
                f"`names=` {names!r} should give each label once, in braces, as in {DEFAULT_NAMES}."
            )
        expression = re.escape(literals[0])
        for field, literal in zip(fields, literals[1:], strict=True):
            usual = "[0-9]{1,15}" if field in _WHOLE else "[^/]+" if field == "target" else "[^/]+?"
            value = "[^_/]+" if field == "pair" and "target" in fields and "_" in literal else usual
            expression += (f"(?P<{field}>{value})" if field else value) + re.escape(literal)
        return re.compile(rf"(?:.*/)?{expression}")

    def from_name(self, path: str) -> dict[str, Any] | None:
        """The labels in a path without its extension, or None if it does not fit the pattern."""
        match = self._pattern.fullmatch(path)
        return match and typed(match.groupdict())

    def choose_columns(
        self, columns: Collection[str], usual: Mapping[str, tuple[str, ...]] = USUAL_COLUMNS
    ) -> dict[str, str]:
        """The column for each of `usual`'s labels, and for each label mapped to one of these."""
        by_key = {_key(column): column for column in reversed(list(columns))}
        chosen = {}
        kept = {label: (_key(label),) for label in self.keep if label not in usual}
        for label, keys in {**usual, **kept}.items():
            found = [by_key[key] for key in keys if key in by_key]
            if found:
                chosen[label] = found[0]
        mine = {
            label: column if column in columns else by_key[_key(column)]
            for label, column in self.mapped.items()
            if _key(column) in by_key
        }
        return {
            label: column for label, column in chosen.items() if column not in mine.values()
        } | mine

    def check_columns(self, columns: Collection[str]) -> None:
        """Refuse a mapping to a column that is not there."""
        keys = {_key(column) for column in columns}
        absent = [column for column in self.mapped.values() if _key(column) not in keys]
        if absent:
            raise InputError(
                f"`columns=` names {name_some(absent)}, but the columns are"
                f" {name_some(filter(None, columns), 30)}."
            )


class TrialLabels:
    """The trials on which drawings were made. Later viewers' rows describe no drawing's making."""

    def __init__(self, source: "str | Path | pd.DataFrame", keep: tuple[str, ...]) -> None:
        from plumbing import read_table  # pandas is slow to load

        table = read_table(source, optional=["group", *_TRIAL_COLUMNS])
        self.name = table.name
        columns: dict[str, Any] = {}
        chosen = Labelling(keep=keep).choose_columns(table.cells.columns, _TRIAL_COLUMNS)
        for label, column in chosen.items():
            is_whole = label in _WHOLE
            columns[label] = (
                table.numbers(column, optional=True) if is_whole else table.cells[column]
            )
        rows = table.cells[[]].assign(**columns)
        if "condition" in rows:
            rows = rows[rows["condition"].str.lower() != "attention"]
        if "context" in rows:  # each viewer sees it in an order of their own
            seen = rows["context"].replace("NA", "").str.split(r"\s*\|\s*")
            rows = rows.assign(context=seen.map(sorted))
        if "group" in table:
            made = ~table.cells["group"].str.lower().isin(["yoked", "shuffled"])
            made = made[rows.index]
            rows = rows[made] if made.any() else rows.drop(columns="trial", errors="ignore")
        keys = [key for key in _TRIAL_KEYS if set(key) <= set(rows.columns)]
        if "receiver" in rows and keys:  # a drawing has a row for each
            drawings = rows.groupby(list(rows.filter({*sum(keys, ())})), dropna=False)["receiver"]
            rows = rows.assign(receiver=drawings.transform(lambda r: "|".join(sorted(set(r)))))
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


def typed(labels: Mapping[str, Any]) -> dict[str, Any]:
    """Give the known labels their types, and leave out those that are empty."""
    result = {}
    for label, value in labels.items():
        if value in (None, "") or value != value or (label in _NEVER_NA and value in MISSING):
            continue
        if label == "context" and isinstance(value, list):
            value = "|".join(tidy_name(str(name)) for name in value)
        elif label in _TEXT:
            if isinstance(value, dict | list):
                raise InputError(f"{label} is {str(value)[:40]}, not a name.")
            value = normalize("NFC", str(value))
            if label == "condition" and value.lower() in _CONDITIONS:
                value = value.lower()
        elif label in _WHOLE and type(value) is not int:
            match = _WHOLE_NUMBER.fullmatch(str(value).strip())
            if not match:
                raise InputError(f"{label} is {str(value)[:40]!r}, not a whole number.")
            value = int(match[1])
        elif label == "simulated":
            if str(value).lower() not in _TRUTH:
                raise InputError(f"simulated is {str(value)[:40]!r}, not true or false.")
            value = _TRUTH[str(value).lower()]
        elif isinstance(value, str):
            value = normalize("NFC", value)
        if label not in _RESERVED:
            result[label] = value
    return result


def with_pair(labels: dict[str, Any]) -> dict[str, Any]:
    """The labels with `game` renamed `pair`, unless they have both."""
    if "game" not in labels or "pair" in labels:
        return labels
    return {"pair" if label == "game" else label: value for label, value in labels.items()}


def _key(column: str) -> str:
    return column_key(column).replace("_", "")


def _checked_name(label: str) -> str:
    if not (label.isidentifier() and label.isascii()) or label in _RESERVED:
        raise InputError(f"{label!r} cannot be a label. Use a plain word, such as pair or target.")
    return label.lower() if label.lower() in (*USUAL_COLUMNS, "game") else label
