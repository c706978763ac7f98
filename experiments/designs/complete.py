"""Which played games have every drawing that a recognition design needs."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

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
