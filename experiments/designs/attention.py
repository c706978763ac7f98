"""Choosing the drawing that checks a viewer's attention."""

import numpy as np
import pandas as pd

from plumbing import InputError


class AttentionChecks:
    """Picks, for each viewer, a row of `games` to show as their check."""

    def __init__(self, games: pd.DataFrame, everyone: pd.DataFrame, sketch: str | None) -> None:
        """`everyone` is the whole table, whose earlier viewers tell which drawings are easy."""
        self._rows = _rank_drawings(games, everyone) if sketch is None else _find(games, sketch)
        self._fixed = sketch is not None or games["pair"].nunique() == 1
        if self._fixed:
            # A lone game has no drawing to spare. A control one leaves the repeated results alone.
            is_repeated = games["condition"].to_numpy()[self._rows] == "repeated"
            self._rows = self._rows[np.argsort(is_repeated, kind="stable")]
        self._pairs = pd.factorize(games["pair"])[0]
        self._targets, objects = pd.factorize(games["target"])
        codes = {name: code for code, name in enumerate(objects)}
        self._contexts = [
            [codes[name] for name in context.split("|") if name in codes]
            for context in games["context"].tolist()
        ]

    def choose(self, shown: np.ndarray) -> int:
        """The best drawing outside the rows `shown`: of a new object, and by a new pair."""
        rows = self._rows[:1] if self._fixed else self._rows[~np.isin(self._rows, shown)]
        if not len(rows):
            raise InputError(
                "An attention check needs a correctly answered drawing that the viewer does not"
                " otherwise see, and these games have none. Add a game, or give --attention."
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
