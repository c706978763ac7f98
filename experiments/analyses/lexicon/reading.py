"""A word game's trials, vocabulary and post-test, checked against each other."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.designs.word_games import DIRECTIONS
from experiments.study.trials import COLUMNS, OPTIONAL, fill_optional, read_trials, split_context
from plumbing import InputError, Table, read_table, say, tidy_name

type Source = str | Path | pd.DataFrame

MAX_CONTEXT = 32
MAX_TRIAL = 100_000
MAX_OBJECTS = 1000
MAX_CELLS = 30_000_000
_OBJECT_COLUMNS = [f"object{number}" for number in range(1, MAX_CONTEXT + 2)]
_WORD_COLUMNS = ["game", "speaker", "word", *_OBJECT_COLUMNS]
_NEEDED = ["condition", "trial", "target", "choice"]


@dataclass(frozen=True)
class Play:
    """Everything that was observed, in an order that does not depend on the files' order.

    Attributes
    ----------
    trials : game, condition, trial, speaker (0 or 1) and correct; then entry (a row of
        `vocabulary`), target and choice (indices of `objects`)
    context : (n_trials, context_size), indices of `objects`
    vocabulary : game and word, each game's rows together
    players : (n_entries, 2), the names of each entry's two players
    n_assumed : how many of its rows are unused words, added for want of a vocabulary table
    answers : (n_entries, player, direction, n_objects): 1 selected, 0 not, -1 not listed
    """

    trials: pd.DataFrame
    context: np.ndarray
    objects: list[str]
    vocabulary: pd.DataFrame
    players: np.ndarray
    n_assumed: int
    answers: np.ndarray | None
    simulated: bool


def read_play(
    trials: Source, vocabulary: Source | None, post_test: Source | None, words: int
) -> Play:
    """Without a vocabulary, each game has the words that occur, and unused ones up to `words`."""
    table = read_table(trials, required=_NEEDED, optional=[*COLUMNS, *OPTIONAL, *_WORD_COLUMNS])
    rows, shown, players = _read_trials(table)
    objects = sorted(pd.unique(shown.ravel()), key=_natural)
    if len(objects) > MAX_OBJECTS:
        raise InputError(f"{table.name} has {len(objects):,} objects; the limit is {MAX_OBJECTS}.")
    answers_table = answers = None
    if post_test is not None:
        columns = ["game", "player", "direction", "word", "object", "selected"]
        answers_table = read_table(post_test, required=columns)
        answers = _read_answers(answers_table, players, objects)

    n_assumed = 0
    if vocabulary is None:
        first = rows.groupby(["game", rows["word"].str.casefold()])["word"].transform("first")
        cause = "the word {word!r} differs from an earlier one only in letter case."
        _refuse(table, rows, rows["word"] != first, cause)
        entries, n_assumed = _assume_vocabulary(pd.concat([rows, answers]), words)
    else:
        entries = _read_vocabulary(vocabulary)
        entries = entries[entries["game"].isin(rows["game"])]
    entries = entries.sort_values(["game", "word"], ignore_index=True)
    check_cells(len(entries), len(objects), len(DIRECTIONS))

    number_of = pd.Index(objects).get_indexer
    rows = rows.assign(
        entry=_find_entries(table, rows, entries),
        target=number_of(rows["target"]),
        choice=number_of(rows["choice"]),
    ).sort_values(["game", "trial"])
    context = number_of(shown[rows.index].ravel()).reshape(shown.shape)
    cells = None
    if answers_table is not None and answers is not None:
        cells = np.full((len(entries), 2, len(DIRECTIONS), len(objects)), -1, np.int8)
        entry = _find_entries(answers_table, answers, entries)
        direction = pd.Index(DIRECTIONS).get_indexer(answers["direction"])
        place = (entry, answers["player"], direction, number_of(answers["object"]))
        cells[place] = answers["selected"]
    names = np.array([players[game] for game in entries["game"]])
    names = names.astype(int) if (names == ["0", "1"]).all() else names
    rows, simulated = rows.reset_index(drop=True), bool(rows["simulated"].any())
    return Play(rows, context, objects, entries, names, n_assumed, cells, simulated)


def check_cells(n_entries: int, n_objects: int, n_tables: int) -> None:
    """Refuse `n_tables` lexicons a player that would not fit in memory."""
    if 2 * n_tables * n_entries * n_objects > MAX_CELLS:
        raise InputError(
            f"{n_entries:,} words in all, by {n_objects:,} objects, {n_tables:,} times a player,"
            f" pass the limit of {MAX_CELLS:,} cells. Use fewer games at a time, or fewer epochs."
        )


def _read_trials(table: Table) -> tuple[pd.DataFrame, np.ndarray, dict[str, list[str]]]:
    """The trials, the objects that each showed, and each game's two players."""
    if "context" not in table or ("object1" in table and "word" in table):
        # In this layout any further column is the researcher's own, whatever it is called.
        cells = read_table(table, required=_WORD_COLUMNS[:5]).cells
        table = replace(table, cells=cells.filter([*_NEEDED, *_WORD_COLUMNS, "simulated"]))
    required = ["condition", "context", "sender", "text"]
    trials = fill_optional(read_trials(table, played=False, required=required))
    rows = trials[["pair", "text", "sender", "receiver", "context", "simulated", *_NEEDED]]
    rows = rows.rename(columns={"pair": "game", "text": "word"})
    rows["word"] = rows["word"].map({word: tidy_name(word) for word in rows["word"].unique()})
    for column in ("word", "choice"):
        _refuse(table, rows, rows[column] == "", f"{column} is empty.")
    outside = ~rows["trial"].between(1, MAX_TRIAL)
    _refuse(table, rows, outside, f"trial is {{trial}}; expected a number from 1 to {MAX_TRIAL:,}.")
    twice = rows.duplicated(["game", "trial"])
    _refuse(table, rows, twice, "trial {trial} of {game} is a duplicate.")
    changed = rows["condition"] != rows.groupby("game")["condition"].transform("first")
    _refuse(table, rows, changed, "{game} is in condition {condition!r}, but earlier in another.")
    contexts = rows["context"].map({cell: split_context(cell) for cell in rows["context"].unique()})
    size = min(contexts.map(len).mode()[0], MAX_CONTEXT)
    cause = f"every context needs the same number of objects ({size}), and {MAX_CONTEXT} at most."
    _refuse(table, rows, contexts.map(len) != size, cause)

    players = {}
    for game, names in rows.groupby("game")[["sender", "receiver"]]:
        # The commonest two, so that a slip is refused on its own line.
        senders = names["sender"].value_counts().index[:2].tolist()
        partner = {"0": "1", "1": "0"}.get(senders[0], names["receiver"].iloc[0])
        players[str(game)] = sorted([*senders, partner][:2], key=_natural)
    rows["speaker"] = _number_players(table, rows, "sender", players)
    rows["correct"] = rows["target"] == rows["choice"]
    return rows, np.array(contexts.tolist(), object), players


def _number_players(
    table: Table, rows: pd.DataFrame, column: str, players: dict[str, list[str]]
) -> np.ndarray:
    seats = pd.MultiIndex.from_tuples([(game, name) for game in players for name in players[game]])
    found = seats.get_indexer(pd.MultiIndex.from_frame(rows[["game", column]]))
    _refuse(table, rows, found < 0, f"{{{column}}} is not one of the two players of {{game}}.")
    return found % 2


def _read_answers(table: Table, players: dict[str, list[str]], objects: list[str]) -> pd.DataFrame:
    if table.cells.empty:
        raise InputError(f"{table.name} has a header but no answers.")
    rows = _read_names(table, "game", "player", "object")
    # As in the trials, a program that met a gap among whole numbers may have written 3 as 3.0.
    rows = rows.replace({name: {r"^(\d+)\.0$": r"\1"} for name in ("player", "object")}, regex=True)
    rows["direction"] = table.choices("direction", DIRECTIONS)
    cause = "this answer about {word!r} and {object!r} is a duplicate."
    _refuse(table, rows, rows.duplicated(), cause)
    _refuse(table, rows, ~rows["game"].isin(players), "game {game!r} is not in the trials.")
    _refuse(table, rows, ~rows["object"].isin(objects), "object {object!r} is not in the trials.")
    rows["selected"] = table.numbers("selected", whole=True)
    _refuse(table, rows, ~rows["selected"].isin([0, 1]), "selected is {selected}; expected 0 or 1.")
    return rows.assign(player=_number_players(table, rows, "player", players))


def _read_vocabulary(source: Source) -> pd.DataFrame:
    table = read_table(source, required=["game", "word"])
    entries = _read_names(table, "game")
    _refuse(table, entries, entries.duplicated(), "the word {word!r} of {game} is a duplicate.")
    return entries


def _read_names(table: Table, *columns: str) -> pd.DataFrame:
    """These columns, and `word`."""
    return pd.DataFrame({column: table.text(column) for column in (*columns, "word")})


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
            " not. If that is wrong, give `vocabulary=` or `words=`."
        )
    return pd.DataFrame([*entries.to_numpy(), *unused], columns=entries.columns), len(unused)


def _find_entries(table: Table, rows: pd.DataFrame, entries: pd.DataFrame) -> np.ndarray:
    wanted = pd.MultiIndex.from_frame(rows[["game", "word"]])
    found = pd.MultiIndex.from_frame(entries).get_indexer(wanted)
    _refuse(table, rows, found < 0, "the word {word!r} is not in the vocabulary of {game}.")
    return found


def _refuse(table: Table, rows: pd.DataFrame, wrong: Any, cause: str) -> None:
    """Name the wrong rows. `cause` is a template for their values in `rows`."""
    values = rows.set_axis(table.cells.index)
    table.check(wrong, lambda cells: cause.format_map(values.loc[cells.name].to_dict()))


def _natural(name: str) -> list[str]:
    """A sort key under which object2 comes before object10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
