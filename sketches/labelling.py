"""Where labels come from: file names, columns and a trial table."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plumbing import InputError, column_key, name_some

if TYPE_CHECKING:
    import pandas as pd

    from .trial_labels import TrialLabels

DEFAULT_NAMES = "{pair}_{target}_{repetition}"

# What other tools call each label, best first, without case or separators.
USUAL_COLUMNS = {
    "id": ("keyid", "sketchid", "sketch", "id"),
    "pair": ("pair", "pairid", "gameid", "dyad", "dyadid", "game"),
    "participant": ("participant", "participantid", "subject", "subjectid"),
    "target": ("target", "intendedname", "targetname", "word"),
    "repetition": ("repetition", "rep", "repnum"),
    "condition": ("condition",),
    "context": ("context",),
    "trial": ("trial", "trialnum", "trialnumber", "trialindex"),
    "simulated": ("simulated", "synthetic"),
}
_WHOLE = ("repetition", "trial")
_TEXT = ("id", "pair", "participant", "target", "condition", "context")
_CONDITIONS = ("repeated", "control", "attention")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_RESERVED = ("features", "provenance", "n_strokes", "blank")
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,15})(?:[.,]0{1,2})?")
_FIELD = re.compile(r"\{(\w*)(?::[^{}]*)?\}")


@dataclass(frozen=True)
class Labelling:
    """How to label sketches. A trial table wins over columns, and columns over file names.

    names : how a file's name holds labels, such as "{target}/{pair}-{repetition}"
    columns : label to column, as a mapping or as "pair=gameID,target=word"
    trials : a trial table, as a path or a data frame, joined on its `sketch` column
    keep : further columns to keep as labels, from the sketches' table or the trial table
    """

    names: str | None = None
    columns: str | Mapping[str, str] | None = None
    trials: "str | Path | pd.DataFrame | None" = None
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _ = self._pattern, self.mapped  # refuse a bad setting before any file is opened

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
                f"--columns {self.columns!r} should give each label once, as in"
                " pair=gameID,target=word."
            )
        return {_checked_name(label): column for label, column in pairs}

    @cached_property
    def trial_labels(self) -> "TrialLabels | None":
        if self.trials is None:
            return None
        from .trial_labels import TrialLabels

        return TrialLabels(self.trials, self.keep)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        names = self.names or DEFAULT_NAMES
        pieces = _FIELD.split(re.sub(r"\.(svg|png|jpe?g)$", "", names, flags=re.IGNORECASE))
        literals, fields = pieces[::2], [field and _checked_name(field) for field in pieces[1::2]]
        named = [field for field in fields if field]
        if not named or len(set(named)) < len(named) or re.search("[{}]", "".join(literals)):
            raise InputError(
                f"--names {names!r} should give each label once, in braces, as in {DEFAULT_NAMES}."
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
                f"--columns names {name_some(absent)}, but the columns are"
                f" {name_some(filter(None, columns), 30)}."
            )


def typed(labels: Mapping[str, Any]) -> dict[str, Any]:
    """Give the known labels their types, and leave out those that are empty."""
    result = {}
    for label, value in labels.items():
        if value is None or value == "" or value == "NA" or value != value:
            continue
        if label == "context" and isinstance(value, list):
            value = "|".join(map(str, value))
        elif label in _TEXT:
            if isinstance(value, dict | list):
                raise InputError(f"{label} is {str(value)[:40]}, not a name.")
            value = str(value)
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
        if label not in _RESERVED:
            result[label] = value
    return result


def _key(column: str) -> str:
    return column_key(column).replace("_", "")


def _checked_name(label: str) -> str:
    if not (label.isidentifier() and label.isascii()) or label in _RESERVED:
        raise InputError(f"{label!r} cannot be a label. Use a plain word, such as pair or target.")
    return label.lower() if label.lower() in USUAL_COLUMNS else label
