"""Whether conventions stay between partners, or spread through their group."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import permutations as ordered_pairs

import numpy as np
import pandas as pd

from experiments.stats.permutation import Scores, Verdict, flip_test
from experiments.stats.trends import Series

from .trends import Unsupported

RELATIONS = PARTNERS, EARLIER, UNMET = ("partners", "earlier partners", "not yet met")


@dataclass(frozen=True)
class Partners:
    """How alike different players' messages about one target are, within one stage.

    table : by `stage` and `relation`, the number of comparisons `n` and of `games`; `similarity`,
        the same between `other_games`, their `difference`, and its interval `low` to `high`
    contrasts : those of `partners_vs_unmet`, `partners_vs_other_games` and `unmet_vs_other_games`
        that the design allows
    """

    table: pd.DataFrame
    contrasts: dict[str, Verdict]


def compare_partners(
    series: Series, permutations: int, rng: np.random.Generator
) -> Partners | None:
    """None unless some game has several rooms, at once or in turn."""
    labels = series.labels
    if not labels.drop_duplicates("series").duplicated(["pair", "target"]).any():
        return None
    if labels.reindex(columns=["sender", "receiver"]).replace("", None).isna().any(axis=None):
        raise Unsupported(
            "the labels `sender` and `receiver` are needed to tell who played with whom, and"
            " without them parallel senders each have a series of their own"
        )
    rows = relate_players(series)
    if rows.empty:
        raise Unsupported("in no stage did two players of a game, and another game, share a target")

    def test(scores: Scores) -> Verdict:
        # With the same flips each time, a contrast and its row of the table have one interval.
        return flip_test(scores, permutations, deepcopy(rng))

    def summarise(part: pd.DataFrame) -> dict[str, float]:
        found = test(_scores(part["difference"], part["game"]))
        own, gap = part["similarity"].mean(), found.estimate
        counts = {"n": len(part), "games": found.pairs}
        ends = {"low": found.low, "high": found.high}
        return counts | {"similarity": own, "other_games": own - gap, "difference": gap} | ends

    table = pd.DataFrame(
        {"stage": stage, "relation": relation} | summarise(part)
        for (stage, relation), part in rows.groupby(["stage", "relation"], observed=True)
    )
    return Partners(table, {name: test(scores) for name, scores in score_partners(rows).items()})


def relate_players(series: Series) -> pd.DataFrame:
    """A row for each two messages from different players of a game, with one target and stage."""
    labels, (first, second, expected) = series.labels, series.within_games()
    met: dict[tuple[str, ...], int] = {}
    rooms = labels[["stage_number", "pair", "players"]].drop_duplicates()
    for stage, pair, players in sorted(rooms.itertuples(index=False)):
        for couple in ordered_pairs(players.split("|"), 2):
            met.setdefault((pair, *couple), stage)
    one, other = (labels.take(end).reset_index(drop=True) for end in (first, second))
    couples = zip(one["pair"], one["sender"], other["sender"], strict=True)
    earlier = np.array([met.get(couple, np.inf) for couple in couples]) < one["stage_number"]
    relation = np.select([one["players"] == other["players"], earlier], RELATIONS[:2], UNMET)
    similarity = series.similarity(first, second).astype(float)
    rows = pd.DataFrame(
        {
            "game": series.game[first],
            "stage": one["stage_number"],
            "early": np.minimum(one["repetition"], other["repetition"]),
            "late": np.maximum(one["repetition"], other["repetition"]),
            "relation": pd.Categorical(relation, RELATIONS),
            "similarity": similarity,
            "difference": similarity - expected,
        }
    )
    return rows[one["sender"] != other["sender"]].dropna()


def score_partners(rows: pd.DataFrame) -> dict[str, Scores]:
    """What each game says of each contrast."""
    partners, unmet = (rows[rows["relation"] == relation] for relation in (PARTNERS, UNMET))
    # Similarity changes over stages and repetitions, and partners who take turns never send at the
    # same repetition, as the unmet do. So the two are compared only in cells that have both.
    cell = ["game", "stage", "early", "late"]
    means = [part.groupby(cell)["difference"].mean() for part in (partners, unmet)]
    gaps = (means[0] - means[1]).dropna().reset_index()
    # In the first stage, nothing can yet have passed between players who have not met.
    parts = {
        "partners_vs_unmet": gaps,
        "partners_vs_other_games": partners,
        "unmet_vs_other_games": unmet[unmet["stage"] > 1],
    }
    return {name: _scores(p["difference"], p["game"]) for name, p in parts.items() if len(p)}


def _scores(values: pd.Series[float], games: pd.Series[int]) -> Scores:
    return Scores(np.bincount(games, values), np.bincount(games))
