"""Other people's trial tables: their names for our columns and words, and their units of time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from plumbing import InputError, Table, check_choice, column_key, name_some
from sketches.labelling import USUAL_COLUMNS, Labelling

from .trials import (
    COLUMNS,
    CONDITIONS,
    GROUPS,
    MAX_SECONDS,
    MEDIA,
    OPTIONAL,
    TrialTable,
    open_trials,
)

type Pairs = str | Mapping[str, str] | Iterable[str] | None

TIME_UNITS = ("s", "ms", "log-s", "log-ms", "log10-s", "log10-ms")
# The sketch reader's names, and those of what only a trial has.
_USUAL = {label: keys for label, keys in USUAL_COLUMNS.items() if label != "id"} | {
    "correct": ("correct", "iscorrect", "outcome", "accuracy", "acc", "success"),
    "choice": ("choice", "clickedname", "clickedobject", "chosen", "selected", "response"),
    "rt": ("rt", "responsetime", "reactiontime", "rtms", "logrt"),
    "strokes": ("strokes", "numstrokes", "nstrokes", "strokecount"),
    "words": ("words", "numwords", "nwords", "wordcount"),
}
_OURS = (*COLUMNS, *OPTIONAL, "strokes", "words")
_NUMBERS = ("rt", "strokes", "words", "trial", "repetition")
_OUTCOMES = dict.fromkeys(("correct", "right", "yes", "hit"), "1")
_OUTCOMES |= dict.fromkeys(("incorrect", "wrong", "no", "miss"), "0")


@dataclass
class Adapted:
    """A table in our terms, for `read_trials`.

    names : our name for each of their columns that was renamed
    notes : what was assumed, for the reader of the results
    """

    table: Table
    names: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def adapt_tables(
    sources: Iterable[TrialTable],
    columns: Pairs = None,
    values: Pairs = None,
    time_unit: str | None = None,
) -> list[Adapted]:
    """Find our columns under their usual names, or under those that `columns` gives.

    columns : ours to theirs, as in "pair=gameID,rt=logRT"
    values : the same for the words of `group` and `condition`, as in "shuffled=scrambled"
    time_unit : one of `TIME_UNITS`, where the times do not show it
    """
    check_choice("time_unit", time_unit or "s", TIME_UNITS)
    labelling = Labelling(columns=",".join(map("=".join, _list_pairs(columns))))
    for ours in labelling.mapped:
        check_choice("A name before = in `columns=`", ours, (*_OURS, "game"))
    words = {column_key(theirs): ours for ours, theirs in _list_pairs(values)}
    for ours in words.values():
        check_choice("A word before = in `values=`", ours, (*GROUPS, *CONDITIONS))
    tables = [open_trials(source, labelling.mapped.values()) for source in sources]
    labelling.check_columns(dict.fromkeys(name for table in tables for name in table.cells))
    adapted = [_rename(table, labelling) for table in tables]
    for one in adapted:
        _translate(one, words)
        _set_aside(one, labelling.mapped)
        _convert_times(one, time_unit)
        _tell_trials_apart(one)
    return adapted


def _list_pairs(given: Pairs) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return list(given.items())
    texts = [given] if isinstance(given, str) else given or ()
    parts = [part.partition("=") for text in texts for part in text.split(",") if part.strip()]
    if wrong := [ours for ours, _, theirs in parts if not theirs.strip()]:
        raise InputError(f"{wrong[0]!r} should be our name, = and yours, as in pair=gameID.")
    return [(ours.strip().lower(), theirs.strip()) for ours, _, theirs in parts]


def _rename(table: Table, labelling: Labelling) -> Adapted:
    chosen = labelling.choose_columns(table.cells.columns, _USUAL)
    for ours, theirs in list(chosen.items()):
        is_guess = ours != theirs and ours not in labelling.mapped
        is_wrong = ours in _NUMBERS and is_guess and table.share_numeric(theirs) < 0.5
        if is_wrong or (is_guess and ours == "choice" and "correct" in chosen):
            del chosen[ours]
    # One column may stand for two of ours, as a game's name does for its participant.
    taken = {ours: table.cells[theirs] for ours, theirs in chosen.items() if ours != theirs}
    names = {theirs: ours for ours, theirs in chosen.items() if ours != theirs}
    displaced = {ours: f"own_{ours}" for ours in taken if ours in table and ours not in names}
    cells = table.cells.drop(columns=list(names)).rename(columns=displaced).assign(**taken)
    read_as = [f"{chosen[ours]} as {ours}" for ours in taken if chosen[ours] != "game"]
    notes = [f"Read the column {name_some(read_as, 20)}."] * bool(read_as)
    adapted = Adapted(replace(table, cells=cells), displaced | names, notes)
    outcomes = cells.columns.intersection(["correct", "choice", "rt", "strokes", "words", "text"])
    has = {
        ("pair", "who played"): "pair" in cells or "participant" in cells,
        ("target", "the target"): "target" in cells,
        ("correct", "the outcome"): len(outcomes) > 0,
    }
    if absent := dict(key for key, is_there in has.items() if not is_there):
        example = ",".join(f"{ours}=NAME" for ours in absent)
        raise InputError(
            f"{table.name} has no column for {name_some(absent.values())}. Name yours, as in"
            f' `columns="{example}"`. Its columns are: {name_some(table.cells.columns, 30)}.'
        )
    return adapted


def _translate(adapted: Adapted, words: Mapping[str, str]) -> None:
    cells = adapted.table.cells
    meant = {
        "group": {theirs: ours for theirs, ours in words.items() if ours in GROUPS},
        "condition": {theirs: ours for theirs, ours in words.items() if ours in CONDITIONS},
        "correct": _OUTCOMES,
    }
    for column in cells.columns.intersection(list(meant)):
        found = {cell: meant[column].get(column_key(cell)) for cell in cells[column].unique()}
        if changes := {cell: ours for cell, ours in found.items() if ours}:
            cells[column] = cells[column].replace(changes)


def _set_aside(adapted: Adapted, mapped: Mapping[str, str]) -> None:
    """A column that only shares its name with one of ours is kept, as the researcher's own."""
    table = adapted.table
    cells = table.cells

    def uses(column: str, words: Iterable[str]) -> bool:
        return bool({column_key(cell) for cell in cells[column].unique()} & {*words})

    def names_objects(column: str) -> bool:
        filled = [cell for cell in cells[column].unique() if cell]
        targets = map(column_key, cells["target"].unique())
        return not filled or any("|" in cell for cell in filled) or uses(column, targets)

    is_ours = {
        "group": lambda: uses("group", GROUPS),
        "medium": lambda: uses("medium", MEDIA),
        "stage": lambda: table.share_numeric("stage") > 0,
        "context": lambda: names_objects("context"),
        "choice": lambda: "correct" not in cells or names_objects("choice"),
        "feedback": lambda: False,  # these two are for the server
        "time_limit": lambda: False,
    }
    own = {
        column: f"own_{column}"
        for column, check in is_ours.items()
        if column in cells and column not in mapped and not check()
    }
    adapted.names |= own
    cells = cells.rename(columns=own)
    if "group" in cells:
        if "pair" in cells and "participant" in cells:
            is_game = cells["group"].isin(["", "NA"]) & (cells["pair"] == cells["participant"])
            cells.loc[is_game, "group"] = "communication"
            adapted.notes += [
                f"Read {is_game.sum():,} trials with no group as games, since their participant"
                " is their pair."
            ] * bool(is_game.any())
        if others := [w for w in cells["group"].unique() if column_key(w) not in (*GROUPS, "")]:
            table.refuse(
                cells.index[cells["group"] == others[0]][0],
                f"group is {name_some(map(repr, others))}; expected {name_some(GROUPS)}. Say which"
                f' each means, as in `values="{GROUPS[0]}={others[0]}"`.',
            )
    adapted.table = replace(table, cells=cells)


def _convert_times(adapted: Adapted, unit: str | None) -> None:
    table = adapted.table
    if "rt" not in table:
        return
    name = next((theirs for theirs, ours in adapted.names.items() if ours == "rt"), "rt")
    times = table.numbers("rt", optional=True)
    if unit is None and "log" in name.casefold():
        # No other logarithm gives such numbers for times of under five minutes.
        if not np.log(MAX_SECONDS) < times.median() < np.log(1000 * MAX_SECONDS):
            raise InputError(
                f"{table.name}: {name} looks like the logarithm of a time. Give `time_unit=` as"
                f" {name_some(TIME_UNITS)}."
            )
        unit = "log-ms"
    elif unit is None and times.median() > MAX_SECONDS:
        who = table.cells["participant" if "participant" in table else "pair"]
        # Where only some are in milliseconds, `read_trials` names them.
        unit = "ms" if times.groupby(who).max().min() > MAX_SECONDS else None
    if unit in (None, "s"):
        return
    scale, _, ends = str(unit).rpartition("-")
    base, words = {"": (0, ""), "log": (np.e, "natural logs of "), "log10": (10, "logs of ")}[scale]
    with np.errstate(over="ignore"):
        seconds = (base**times if base else times) / (1000 if ends == "ms" else 1)
    table.check(np.isinf(seconds), lambda row: f"{name} is {row.rt}, too large for a logarithm.")
    # With enough decimals that no cell could be read as thousands.
    table.cells["rt"] = seconds.map("{:.9f}".format, na_action="ignore").fillna("").astype(str)
    adapted.notes.append(f"Read {name} as {words}{'milli' * (ends == 'ms')}seconds.")


def _tell_trials_apart(adapted: Adapted) -> None:
    """People numbered afresh in each game, and trials numbered afresh in each repetition."""
    table = adapted.table
    cells = table.cells
    who = "participant" if "participant" in cells else "pair"
    key = [who, "trial", *cells.columns.intersection(["sender", "receiver"])]
    if "trial" not in cells or not (is_shared := cells.duplicated(key, keep=False)).any():
        return

    def is_settled_by(*columns: str) -> bool:
        is_there = all(column in cells for column in columns)
        return is_there and is_shared.mean() > 0.9 and not cells.duplicated([*key, *columns]).any()

    if "group" not in cells and is_settled_by("pair"):
        cells["participant"] = cells["pair"] + " " + cells["participant"]
        adapted.notes.append(
            "Read participants of one name in different games as different people."
        )
    elif is_settled_by("repetition") and (
        cells.groupby([who, "repetition"])["trial"].first().groupby(who).nunique().min() == 1
    ):
        order = pd.DataFrame({c: table.numbers(c, whole=True) for c in ("repetition", "trial")})
        step = order["repetition"] * (order["trial"].max() + 1) + order["trial"]
        cells["trial"] = step.groupby(cells[who]).rank(method="dense").astype(int).astype(str)
        adapted.notes.append("Read trial numbers as starting again in each repetition.")
