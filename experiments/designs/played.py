"""Choosing from played games: their messages, which games are complete, and attention checks."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from experiments.study.trials import fill_optional, split_context
from plumbing import InputError

# A segment is the control trials, or all the others, at one repetition. Each has its number.
Layout = tuple[tuple[tuple[int, bool], int], ...]


@dataclass(frozen=True)
class Games:
    """Complete games, and the reason that each other one is not.

    messages : theirs, sorted by pair and trial
    paths : for each condition between games, (n_games, n_paths, n_trials) rows of `messages`.
        A path is all that one player sent and received. Players who share a room share a path.
    """

    messages: pd.DataFrame
    paths: dict[str, np.ndarray]
    left_out: dict[str, str]


def name_messages(trials: pd.DataFrame) -> pd.Series[str]:
    """A drawing's id. Text goes by its words and their source, the same in viewers' rows."""
    if (trials["medium"] != "text").all():
        return trials["sketch"]
    source = trials[["pair", "target", "repetition", "sender", "text"]].astype(str)
    typed = source["pair"].str.cat(source.drop(columns="pair"), sep="|")
    return typed.where(trials["medium"] == "text", trials["sketch"])


def list_messages(trials: pd.DataFrame, drawn: frozenset[str] | None) -> pd.DataFrame:
    """A row for each message of the games, with its `_id`, `_players` and whether it is `_usable`.

    It is `correct` if all receivers were. `drawn` holds the ids of the drawings that exist; None
    takes the table's word for it.
    """
    games = trials[(trials["group"] == "communication") & (trials["condition"] != "attention")]
    if games.empty:
        raise InputError("A recognition design needs played games: rows of group communication.")
    games = fill_optional(games).sort_values(["pair", "trial"], kind="stable")
    is_alone, is_text = games["receiver"] == "", games["medium"] == "text"
    has_message = games["text"].where(is_text, games["sketch"]) != ""
    # Nobody answers a person who plays alone, so their rows show other signs of having been played.
    is_played = games["correct"].notna() | is_alone & (
        games["rt"].notna() | is_text & has_message | (drawn is not None)
    )
    if not is_played.any():
        raise InputError(
            "These games have not been played: `correct` is empty throughout. A recognition"
            " design needs the table that `sketchcomm export` writes."
        )
    if not has_message.any():
        raise InputError(
            "These games name no drawings: the column `sketch` is empty or absent. A recognition"
            " design needs the id of each trial's drawing there, or its words in `text`."
        )
    if drawn is not None:
        has_message &= is_text | games["sketch"].isin(drawn)
    number = games.groupby(["pair", "trial", "sender"], sort=False).ngroup()
    players: dict[int, set[str]] = defaultdict(set)
    for message, *seats in zip(
        number.tolist(), *games[["sender", "receiver"]].to_numpy().T, strict=True
    ):
        players[message].update(filter(None, seats))
    messages = games.assign(
        correct=games["correct"].groupby(number).transform("min"),
        _usable=has_message & (is_alone | is_played).groupby(number).transform("any"),
        _id=name_messages(games),
    )[~number.duplicated()].assign(_players=list(players.values()))
    if (twice := messages.duplicated(["pair", "stage", "sender", "target", "repetition"])).any():
        row = messages[twice].iloc[0]
        raise InputError(
            f"Pair {row['pair']!r} has {row['target']!r} twice at repetition"
            f" {row['repetition']}, the second time in trial {row['trial']}."
        )
    return messages.reset_index(drop=True)


def number_segments(messages: pd.DataFrame) -> np.ndarray:
    """A number for each message's segment."""
    keys = [messages["repetition"], messages["condition"] != "control"]
    return messages.groupby(keys).ngroup().to_numpy()


def find_complete_games(messages: pd.DataFrame) -> Games:
    segments = list(zip(messages["repetition"], messages["condition"] == "control", strict=True))
    players, usable = messages["_players"].tolist(), messages["_usable"].to_numpy()
    games = {str(pair): rows for pair, rows in messages.groupby("pair").indices.items()}
    paths = {pair: _list_paths(np.asarray(rows), players) for pair, rows in games.items()}
    layouts = {
        pair: [tuple(sorted(Counter(segments[row] for row in path).items())) for path in own]
        for pair, own in paths.items()
    }
    left_out, kept = {}, {}
    for kind, pairs in _sort_games(messages).items():
        full = _choose_layout([layout for pair in pairs for layout in layouts[pair]])
        like = [pair for pair in pairs if full in layouts[pair]]
        n_paths, n_messages = max((len(paths[pair]), len(games[pair])) for pair in like)
        for pair in pairs:
            if (n_usable := usable[games[pair]].sum()) < n_messages:
                left_out[pair] = f"{n_usable} of {n_messages} {name_unit(messages)}s"
            elif layouts[pair] != [full] * n_paths:
                left_out[pair] = "other blocks than the rest"
        kept[kind] = np.array([paths[pair] for pair in pairs if pair not in left_out], dtype=int)
    is_kept = ~messages["pair"].isin(left_out).to_numpy()
    renumbered = {kind: (np.cumsum(is_kept) - 1)[rows] for kind, rows in kept.items()}
    return Games(messages[is_kept].reset_index(drop=True), renumbered, left_out)


def name_unit(messages: pd.DataFrame) -> str:
    return "message" if "medium" in messages and (messages["medium"] == "text").any() else "drawing"


def _sort_games(messages: pd.DataFrame) -> dict[str, list[str]]:
    """The games of each condition between games, since each may have blocks of its own."""
    is_between = (messages.groupby("pair")["condition"].nunique() == 1).all()
    column = "game_condition" if "game_condition" in messages else "condition"
    kinds = messages.drop_duplicates("pair").set_index("pair")[column]
    if column == "condition" and (not is_between or kinds.nunique() == 1):
        return {"": kinds.index.tolist()}
    return {str(kind): pairs.index.tolist() for kind, pairs in kinds.groupby(kinds)}


def _list_paths(rows: np.ndarray, players: list[set[str]]) -> list[list[int]]:
    """Each player's rows, unless they are only a part of another's, as a leaver's are."""
    met: dict[str, set[int]] = defaultdict(set)
    for row in rows.tolist():
        for seat in players[row]:
            met[seat].add(row)
    paths = dict.fromkeys(frozenset(met[seat]) for seat in sorted(met))
    return [sorted(path) for path in paths if not any(path < other for other in paths)]


def _choose_layout(layouts: list[Layout]) -> Layout:
    """The commonest layout that ends in a whole post-test; if none does, the longest.

    Neither many dropouts nor one longer game can then set the standard.
    """
    counts = Counter(layout for layout in layouts if _has_post_test(layout))
    return max(layouts, key=lambda layout: (counts[layout], sum(n for _, n in layout)))


def _has_post_test(layout: Layout) -> bool:
    """Whether the last repetition is like the first, control objects included."""
    blocks: dict[int, dict[bool, int]] = {}
    for (repetition, is_control), count in layout:
        blocks.setdefault(repetition, {})[is_control] = count
    first, *later = blocks.values()
    return True in first and later[-1:] == [first]


class AttentionChecks:
    """Picks, for each viewer, a row of `messages` to show as their check.

    `everyone` is the whole table, whose earlier viewers tell which messages are easy.
    `why_none` is the reason if there can be no checks.
    """

    def __init__(self, messages: pd.DataFrame, everyone: pd.DataFrame, sketch: str | None) -> None:
        self._rows = _rank(messages, everyone) if sketch is None else _find(messages, sketch)
        self._fixed = sketch is not None
        self.why_none = ""
        if not self._fixed and messages["correct"].isna().all():
            self.why_none = f"nobody has yet recognised any {name_unit(messages)}"
        elif not self._fixed and messages["pair"].nunique() == 1:
            # Rehearsing one of its messages would raise its viewers' scores.
            self.why_none = f"one game has no {name_unit(messages)} to spare"
        self._pairs = pd.factorize(messages["pair"])[0]
        self._targets, objects = pd.factorize(messages["target"])
        ranked = self._targets[self._rows]
        self._ranks = pd.Series(ranked).groupby(ranked).cumcount().to_numpy()
        self._enough: dict[int, np.ndarray] = {}
        codes = {name: code for code, name in enumerate(objects)}
        self._contexts = [
            [codes[name] for name in context if name in codes]
            for context in map(cache(split_context), messages["context"].tolist())
        ]

    def choose(self, shown: np.ndarray) -> int:
        """The best message outside the rows `shown`: of a new object, and by a new pair."""
        # One more of each object than the viewer sees in all always suffices.
        if len(shown) not in self._enough:
            self._enough[len(shown)] = self._rows[self._ranks <= len(shown)]
        rows = self._enough[len(shown)]
        rows = rows[:1] if self._fixed else rows[~np.isin(rows, shown)]
        if not len(rows):
            raise InputError(
                "An attention check needs a correctly answered drawing that the viewer does not"
                " otherwise see, and these games have none. Add a game, or give `attention=`."
            )
        objects = {code for row in shown.tolist() for code in self._contexts[row]}
        known_object = np.isin(self._targets[rows], list(objects))
        known_pair = np.isin(self._pairs[rows], self._pairs[shown])
        return int(rows[np.argmin(2 * known_object + known_pair)])


def _rank(messages: pd.DataFrame, everyone: pd.DataFrame) -> np.ndarray:
    """Rows of messages that their own receivers got right, the easiest for a stranger first."""
    is_answer = everyone["correct"].notna() & (everyone["condition"] != "attention")
    answers = fill_optional(everyone)[is_answer]
    correct = answers["correct"].astype(float)
    is_first = answers["repetition"] == answers["repetition"].min()
    by_object = correct[is_first].groupby(answers["target"]).mean()
    own = correct.groupby(name_messages(answers)).agg(["sum", "size"]).reindex(messages["_id"])
    # One or two answers say little, so the object's own rate counts as two more.
    prior = messages["target"].map(by_object).fillna(0).to_numpy()
    rate = (own["sum"].to_numpy() + 2 * prior) / (own["size"].to_numpy() + 2)
    # Later messages lean on a convention, so first ones lead whatever their rate.
    order = np.lexsort((messages["rt"].to_numpy(), -rate, messages["repetition"].to_numpy()))
    return order[messages["correct"].fillna(0).to_numpy(dtype=bool)[order]]


def _find(messages: pd.DataFrame, sketch: str) -> np.ndarray:
    rows = np.flatnonzero(messages["sketch"] == sketch)
    if not len(rows):
        raise InputError(f"The attention check {sketch!r} is not a drawing of a complete game.")
    return rows
