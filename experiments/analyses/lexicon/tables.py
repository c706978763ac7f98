"""The three tables of a word game, read and checked."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from plumbing import InputError, Table, name_some, read_table, say

Source: TypeAlias = str | Path | pd.DataFrame

DIRECTIONS = ("word_to_object", "object_to_word")
MAX_CONTEXT = 32
MAX_TRIAL = 100_000
MAX_OBJECTS = 1000
MAX_CELLS = 30_000_000
_CONTEXT_COLUMNS = [f"object{number}" for number in range(1, MAX_CONTEXT + 2)]


@dataclass(frozen=True)
class Play:
    """Everything that was observed, in an order that does not depend on the files' order.

    Attributes
    ----------
    trials : game, condition, trial, speaker and correct; then entry (a row of `vocabulary`),
        target and choice (indices of `objects`)
    context : (n_trials, context_size), indices of `objects`
    vocabulary : game and word, each game's rows together
    n_assumed : how many of its rows are unused words, added for want of a vocabulary table
    answers : (n_entries, player, direction, n_objects): 1 selected, 0 not, -1 not listed
    """

    trials: pd.DataFrame
    context: np.ndarray
    objects: list[str]
    vocabulary: pd.DataFrame
    n_assumed: int
    answers: np.ndarray | None
    simulated: bool


def read_play(
    trials: Source, vocabulary: Source | None, post_test: Source | None, words: int
) -> Play:
    """Without a vocabulary, each game has the words that occur, and unused ones up to `words`."""
    table = read_table(
        trials,
        required=["game", "condition", "trial", "speaker", "word", "target", "choice"],
        optional=[*_CONTEXT_COLUMNS, "simulated"],
    )
    rows, shown = _read_trials(table)
    objects = sorted(pd.unique(shown.to_numpy().ravel()), key=_natural)
    if len(objects) > MAX_OBJECTS:
        raise InputError(f"{table.name} has {len(objects):,} objects; the limit is {MAX_OBJECTS}.")
    answers_table = answers = None
    if post_test is not None:
        columns = ["game", "player", "direction", "word", "object", "selected"]
        answers_table = read_table(post_test, required=columns)
        answers = _read_answers(answers_table, rows["game"], objects)

    n_assumed = 0
    if vocabulary is None:
        _refuse_respelled(table, rows["word"], within=rows["game"])
        entries, n_assumed = _assume_vocabulary(pd.concat([rows, answers]), words)
    else:
        entries = _read_vocabulary(vocabulary)
        entries = entries[entries["game"].isin(rows["game"])]
    entries = entries.sort_values(["game", "word"], ignore_index=True)
    check_cells(len(entries), len(objects), len(DIRECTIONS))

    number_of = pd.Index(objects).get_indexer
    rows = rows.assign(
        entry=_find_entries(table, rows, entries),
        correct=rows["target"] == rows["choice"],
        target=number_of(rows["target"]),
        choice=number_of(rows["choice"]),
    ).sort_values(["game", "trial"])
    context = np.stack([number_of(shown[column][rows.index]) for column in shown], axis=1)
    cells = None
    if answers_table is not None and answers is not None:
        cells = np.full((len(entries), 2, len(DIRECTIONS), len(objects)), -1, np.int8)
        entry = _find_entries(answers_table, answers, entries)
        direction = pd.Index(DIRECTIONS).get_indexer(answers["direction"])
        place = (entry, answers["player"], direction, number_of(answers["object"]))
        cells[place] = answers["selected"]
    simulated = "simulated" in table and table.numbers("simulated", optional=True).any()
    rows = rows.reset_index(drop=True)
    return Play(rows, context, objects, entries, n_assumed, cells, bool(simulated))


def check_cells(n_entries: int, n_objects: int, n_tables: int) -> None:
    """Refuse `n_tables` lexicons a player that would not fit in memory."""
    if 2 * n_tables * n_entries * n_objects > MAX_CELLS:
        raise InputError(
            f"{n_entries:,} words in all, by {n_objects:,} objects, {n_tables:,} times a player,"
            f" pass the limit of {MAX_CELLS:,} cells. Use fewer games at a time, or fewer epochs."
        )


def _read_trials(table: Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials, and the objects that each showed."""
    columns = [column for column in _CONTEXT_COLUMNS if column in table]
    if not 2 <= len(columns) <= MAX_CONTEXT or columns != _CONTEXT_COLUMNS[: len(columns)]:
        raise InputError(
            f"{table.name} needs the objects in view as columns object1, object2, ..., from 2 to"
            f" {MAX_CONTEXT} of them. Its columns are: {name_some(table.cells.columns, 20)}."
        )
    if table.cells.empty:
        raise InputError(f"{table.name} has a header but no trials.")
    texts = ("game", "condition", "word", "target", "choice")
    rows = pd.DataFrame({column: _labels(table, column) for column in texts})
    rows["trial"] = table.numbers("trial", whole=True)
    rows["speaker"] = _zero_or_one(table, "speaker")
    shown = pd.DataFrame({column: _labels(table, column) for column in columns})

    outside = ~rows["trial"].between(1, MAX_TRIAL)
    _refuse(table, outside, f"trial is {{trial}}; expected a number from 1 to {MAX_TRIAL:,}.")
    _refuse(table, rows.duplicated(["game", "trial"]), "trial {trial} of {game} is a duplicate.")
    changed = rows["condition"] != rows.groupby("game")["condition"].transform("first")
    _refuse(table, changed, "{game} is in condition {condition!r}, but earlier in another.")
    _refuse_respelled(table, rows["condition"])
    codes = pd.factorize(shown.to_numpy().ravel())[0].reshape(shown.shape)
    repeated = (np.diff(np.sort(codes, axis=1), axis=1) == 0).any(axis=1)
    _refuse(table, repeated, f"an object is in the context twice ({', '.join(columns)}).")
    for column in ("target", "choice"):
        absent = ~shown.eq(rows[column], axis=0).any(axis=1)
        _refuse(table, absent, f"the {column} {{{column}!r}} is not among the objects in view.")
    return rows, shown


def _read_answers(table: Table, games: "pd.Series[str]", objects: list[str]) -> pd.DataFrame:
    if table.cells.empty:
        raise InputError(f"{table.name} has a header but no answers.")
    answers = pd.DataFrame(
        {column: _labels(table, column) for column in ("game", "word", "object")}
    )
    answers["player"] = _zero_or_one(table, "player")
    answers["direction"] = table.choices("direction", DIRECTIONS)
    _refuse(
        table, answers.duplicated(), "this answer about {word!r} and {object!r} is a duplicate."
    )
    _refuse(table, ~answers["game"].isin(games), "game {game!r} is not in the trials.")
    _refuse(table, ~answers["object"].isin(objects), "object {object!r} is not in the trials.")
    return answers.assign(selected=_zero_or_one(table, "selected"))


def _read_vocabulary(source: Source) -> pd.DataFrame:
    table = read_table(source, required=["game", "word"])
    entries = pd.DataFrame({column: _labels(table, column) for column in ("game", "word")})
    _refuse(table, entries.duplicated(), "the word {word!r} of {game} is a duplicate.")
    return entries


def _assume_vocabulary(rows: pd.DataFrame, words: int) -> tuple[pd.DataFrame, int]:
    entries = rows[["game", "word"]].drop_duplicates()
    unused = [
        (game, f"~unused {number:02d}")
        for game, count in entries["game"].value_counts().items()
        for number in range(1, words - count + 1)
    ]
    if unused:
        say(
            f"No vocabulary was given, so each game is taken to have had {words} words, used or"
            " not. If that is wrong, give --vocabulary or --words."
        )
    return pd.DataFrame([*entries.to_numpy(), *unused], columns=entries.columns), len(unused)


def _find_entries(table: Table, rows: pd.DataFrame, entries: pd.DataFrame) -> np.ndarray:
    wanted = pd.MultiIndex.from_frame(rows[["game", "word"]])
    found = pd.MultiIndex.from_frame(entries).get_indexer(wanted)
    _refuse(table, found < 0, "the word {word!r} is not in the vocabulary of {game}.")
    return found


def _labels(table: Table, column: str) -> "pd.Series[str]":
    """Text, in which the numbers 3 and 3.0 are one label."""
    cells = table.text(column)
    return cells.map({cell: re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in cells.unique()})


def _refuse_respelled(table: Table, labels: "pd.Series[str]", within: object = 0) -> None:
    column = labels.name
    first = labels.groupby([labels.str.casefold(), pd.Series(within, labels.index)]).transform(
        "first"
    )
    cause = f"the {column} {{{column}!r}} differs from an earlier one only in letter case."
    _refuse(table, labels != first, cause)


def _zero_or_one(table: Table, column: str) -> "pd.Series[int]":
    values = table.numbers(column, whole=True)
    _refuse(table, ~values.isin([0, 1]), f"{column} is {{{column}}}; expected 0 or 1.")
    return values


def _refuse(table: Table, wrong: Any, cause: str) -> None:
    """Name the first wrong row. `cause` is a template for its cells."""
    if wrong.any():
        index = table.cells.index[np.argmax(wrong)]
        table.refuse(index, cause.format_map(table.cells.loc[index].to_dict()))


def _natural(name: str) -> list[str]:
    """A sort key under which object2 comes before object10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
