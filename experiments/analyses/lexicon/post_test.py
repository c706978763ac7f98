"""What players say their words mean, once the game is over."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

SIZES = ["size", "specific", "abstract", "abstract_share"]


@dataclass(frozen=True)
class PostTest:
    """The post-test's measures.

    Attributes
    ----------
    lexicons : (n_entries, player, n_objects) bool, marked in both directions
    answered : (n_entries, player) bool, whether the player took both directions
    players : a row for each player
    games : indexed by game
    """

    lexicons: np.ndarray
    answered: np.ndarray
    players: pd.DataFrame
    games: pd.DataFrame


def measure_post_test(answers: np.ndarray, games: pd.Series[str], names: np.ndarray) -> PostTest:
    """`answers` is `Play.answers`. `games` and `names` give each entry's game and its players."""
    starts = np.flatnonzero(~games.duplicated())

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values.astype(int), starts)

    selected, listed = answers == 1, answers >= 0
    lexicons = selected.all(axis=2)
    answered = total(listed).sum(axis=-1).min(axis=-1) > 0
    # A table may list only what was selected. Where it lists the rest too, a gap is a gap.
    lists_all = (answers == 0).any()
    complete = answered & ~(lists_all & total(~listed).any(axis=(2, 3)))
    breadth = lexicons.sum(axis=-1)
    size = np.where(total(breadth) > 0, total(breadth > 0), np.nan)
    mismatches = total(selected[:, :, 0] != selected[:, :, 1]).sum(axis=-1)
    measures = {
        "answered": answered,
        "complete": complete,
        "mismatches": np.where(complete, mismatches, np.nan),
        "size": size,
        "specific": np.where(np.isnan(size), np.nan, total(breadth == 1)),
        "abstract": np.where(np.isnan(size), np.nan, total(breadth == 2)),
        "abstract_share": total(breadth == 2) / size,
    }
    who = {"game": games.to_numpy()[starts].repeat(2), "player": names[starts]}
    players = pd.DataFrame({name: values.ravel() for name, values in (who | measures).items()})

    both = answered.all(axis=1)
    alignment = total(lexicons[:, 0] == lexicons[:, 1]).sum(axis=-1)
    coverage = (total(lexicons.all(axis=1)) > 0).sum(axis=-1)
    by_game = players.groupby("game", sort=False)[SIZES].mean()
    by_game["alignment"] = np.where(both, alignment, np.nan)
    by_game["coverage"] = np.where(both, coverage, np.nan)
    return PostTest(lexicons, answered[pd.factorize(games)[0]], players, by_game)


def summarise_agreement(players: pd.DataFrame, games: pd.DataFrame) -> dict[str, Any]:
    """Consistency and alignment, which are taken before any game is dropped for its play."""
    pairs = games[["alignment", "accuracy"]].dropna()
    varies = len(pairs) > 2 and (pairs.nunique() > 1).all()
    mismatches = players["mismatches"].dropna()
    return {
        "players": len(players),
        "answered": int(players["answered"].sum()),
        "complete": len(mismatches),
        "median_mismatches": mismatches.median(),
        "mean_mismatches": mismatches.mean(),
        "median_alignment": pairs["alignment"].median(),
        "alignment_accuracy_r": pairs["alignment"].corr(pairs["accuracy"]) if varies else np.nan,
    }
