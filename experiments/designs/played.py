"""Choosing from played games: which are complete, and which drawing checks attention."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiments.study.trials import split_context
from plumbing import InputError

# A segment is one condition's trials at one repetition, with their number.
Layout = tuple[tuple[tuple[int, str], int], ...]


@dataclass(frozen=True)
class Games:
    """Complete games, sorted by pair and trial, and the reason that each other one is not."""

    trials: pd.DataFrame
    n_games: int
    n_segments: int
    left_out: dict[str, str]


def find_complete_games(trials: pd.DataFrame, drawn: frozenset[str] | None) -> Games:
    """`drawn` holds the ids of the drawings that exist; None takes the table's word for it."""
    games = trials[(trials["group"] == "communication") & (trials["condition"] != "attention")]
    if games.empty:
        raise InputError("A recognition design needs played games: rows of group communication.")
    if games["correct"].isna().all():
        raise InputError(
            "These games have not been played: `correct` is empty throughout. A recognition"
            " design needs the table that `sketchcomm export` writes."
        )
    if (games["sketch"] == "").all():
        raise InputError(
            "These games name no drawings: the column `sketch` is empty or absent. A recognition"
            " design needs the id of each trial's drawing there."
        )
    games = games.sort_values(["pair", "trial"])
    if (twice := games.duplicated(["pair", "target", "repetition"])).any():
        row = games[twice].iloc[0]
        raise InputError(
            f"Pair {row['pair']!r} draws {row['target']!r} twice at repetition"
            f" {row['repetition']}, the second time in trial {row['trial']}."
        )
    segments = np.fromiter(zip(games["repetition"], games["condition"], strict=True), object)
    layouts: dict[str, Layout] = {
        str(pair): tuple(sorted(Counter(segments[rows]).items()))
        for pair, rows in games.groupby("pair").indices.items()
    }
    full = _choose_layout(list(layouts.values()))
    n_trials = sum(count for _, count in full)
    usable = games["correct"].notna() & (games["sketch"] != "")
    if drawn is not None:
        usable &= games["sketch"].isin(drawn)
    left_out = {}
    for pair, n_usable in usable.groupby(games["pair"]).sum().items():
        if n_usable < n_trials:
            left_out[str(pair)] = f"{n_usable} of {n_trials} drawings"
        elif layouts[str(pair)] != full:
            left_out[str(pair)] = "other blocks than the rest"
    kept = games[~games["pair"].isin(left_out)].reset_index(drop=True)
    return Games(kept, len(layouts) - len(left_out), len(full), left_out)


def _choose_layout(layouts: list[Layout]) -> Layout:
    """The commonest layout that ends in a whole post-test; if none does, the longest.

    Neither many dropouts nor one longer game can then set the standard.
    """
    counts = Counter(layout for layout in layouts if _has_post_test(layout))
    return max(layouts, key=lambda layout: (counts[layout], sum(n for _, n in layout)))


def _has_post_test(layout: Layout) -> bool:
    """Whether the last repetition is like the first, control objects included."""
    blocks: dict[int, dict[str, int]] = {}
    for (repetition, condition), count in layout:
        blocks.setdefault(repetition, {})[condition] = count
    first, *later = blocks.values()
    return "control" in first and later[-1:] == [first]


class AttentionChecks:
    """Picks, for each viewer, a row of `games` to show as their check."""

    def __init__(self, games: pd.DataFrame, everyone: pd.DataFrame, sketch: str | None) -> None:
        """`everyone` is the whole table, whose earlier viewers tell which drawings are easy."""
        self._rows = _rank_drawings(games, everyone) if sketch is None else _find(games, sketch)
        self._fixed = sketch is not None
        # A lone game has no drawing to spare, and rehearsing one would raise its viewers' scores.
        self.are_possible = self._fixed or games["pair"].nunique() > 1
        self._pairs = pd.factorize(games["pair"])[0]
        self._targets, objects = pd.factorize(games["target"])
        codes = {name: code for code, name in enumerate(objects)}
        self._contexts = [
            [codes[name] for name in split_context(context) if name in codes]
            for context in games["context"].tolist()
        ]

    def choose(self, shown: np.ndarray) -> int:
        """The best drawing outside the rows `shown`: of a new object, and by a new pair."""
        rows = self._rows[:1] if self._fixed else self._rows[~np.isin(self._rows, shown)]
        if not len(rows):
            raise InputError(
                "An attention check needs a correctly answered drawing that the viewer does not"
                " otherwise see, and these games have none. Add a game, or give `attention=`."
            )
        objects = [code for row in shown for code in self._contexts[row]]
        known_object = np.isin(self._targets[rows], objects)
        known_pair = np.isin(self._pairs[rows], self._pairs[shown])
        return int(rows[np.argmin(2 * known_object + known_pair)])


def _rank_drawings(games: pd.DataFrame, everyone: pd.DataFrame) -> np.ndarray:
    """Rows of drawings that their own viewer got right, the easiest for a stranger first."""
    answers = everyone[everyone["correct"].notna() & (everyone["condition"] != "attention")]
    correct = answers["correct"].astype(float)
    is_first = answers["repetition"] == answers["repetition"].min()
    by_object = correct[is_first].groupby(answers["target"]).mean()
    by_drawing = correct.groupby(answers["sketch"]).agg(["sum", "size"]).reindex(games["sketch"])
    # One or two answers say little, so the object's own rate counts as two more.
    prior = games["target"].map(by_object).fillna(0).to_numpy()
    rate = (by_drawing["sum"].to_numpy() + 2 * prior) / (by_drawing["size"].to_numpy() + 2)
    # Later drawings lean on a convention, so first drawings lead whatever their rate.
    order = np.lexsort((games["rt"].to_numpy(), -rate, games["repetition"].to_numpy()))
    order = order[games["correct"].to_numpy(dtype=bool)[order]]
    # A viewer sees only a game's worth of drawings, so one more of each object always suffices.
    rank = games.iloc[order].groupby("target").cumcount().to_numpy()
    return order[rank <= len(games) // games["pair"].nunique()]


def _find(games: pd.DataFrame, sketch: str) -> np.ndarray:
    rows = np.flatnonzero(games["sketch"] == sketch)
    if not len(rows):
        raise InputError(f"The attention check {sketch!r} is not a drawing of a complete game.")
    return rows
