"""How often `behavior`'s tests of repetitions, conditions and partners find a destroyed effect.

Each study draws games from published data. A coin for each game decides whether its repetitions,
conditions or partners are reversed, so games keep their own effects, and the mean effect is zero.
The tangram games are also dealt to made-up conditions, between games or within them.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.analyses.behavior import Behavior, behavior
from experiments.analyses.behavior.partners import TERMS, judge_partners
from experiments.analyses.behavior.trends import fit_trends, lay_out
from experiments.analyses.lexicon.accuracy import model_accuracy
from plumbing import progress

from .measuring import SHARED_DATA, record

DATA = {
    "between": "refbank/hawkins2020_characterizing_cued",
    "within": "refbank/hawkins2020_characterizing_cued",
    "close_far": "tables/close_far_recognition.csv",
    "partners": "refbank/hawkins2023_frompartners",
    "lexicon": "refbank/hawkins2020_characterizing_cued",
}
Verdicts = Iterator[tuple[str, bool]]


def draw(rows: pd.DataFrame, n: int, rng: np.random.Generator) -> pd.DataFrame:
    return rows[rows["game"].isin(rng.permutation(rows["game"].unique())[:n])]


def toss(rows: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """A fair coin for each game, as one value a row."""
    game, names = pd.factorize(rows["game"])
    return (rng.random(len(names)) < 0.5)[game]


def reverse(rows: pd.DataFrame, column: str, rng: np.random.Generator) -> "pd.Series[int]":
    own = rows.groupby("game")[column]
    return rows[column].mask(
        toss(rows, rng), own.transform("min") + own.transform("max") - rows[column]
    )


def judge_trends(found: Behavior, kind: str, n: int, rng: np.random.Generator) -> Verdicts:
    rows = draw(found.sample.trials, n, rng)
    if kind == "close_far":
        second = (rows["level"] == "further") ^ toss(rows, rng)
    elif kind == "between":
        game = pd.factorize(rows["game"])[0]
        second = rng.permutation(n)[game] % 2
    else:
        second = (pd.factorize(rows["target"], sort=True)[0] % 2) ^ toss(rows, rng)
    rows = rows.assign(
        level=np.where(second, "b", "a"),
        repetition=reverse(rows, "repetition", rng),
        strokes=np.nan,
    )
    for trend in fit_trends(lay_out(replace(found.sample, trials=rows), "level", True)):
        tests = {
            "repetition": trend.repetition,
            "difference": trend.differences.get("b"),
            "interaction": trend.interactions.get("b"),
        }
        yield from (
            (f"{trend.measure}, {k}", test["p"] < 0.05) for k, test in tests.items() if test
        )


def judge_swaps(found: Behavior, n: int, rng: np.random.Generator) -> Verdicts:
    assert found.partners
    rows = draw(found.partners.rows, n, rng)
    signs = {c: np.where(toss(rows, rng), -1, 1) for c in ("new_partner", "first_meeting")}
    rows = rows.assign(**{column: rows[column] * sign for column, sign in signs.items()})
    for name in TERMS:
        if effect := judge_partners(rows, "words", name)[1]:
            yield name, effect["p"] < 0.05


def judge_lexicon(found: Behavior, n: int, rng: np.random.Generator) -> Verdicts:
    """The source of `lexicon` has no licence, so its model of accuracy is tried on tangrams."""
    rows = draw(found.sample.trials, n, rng)
    conditions = rng.permutation(n)[pd.factorize(rows["game"])[0]] % 3
    results = model_accuracy(
        rows.assign(trial=reverse(rows, "trial", rng), condition=conditions)
    ).results()
    yield from (
        (name, results[name]["p"] < 0.05) for name in ("trial", "condition") if results[name]
    )


def count_rejections(
    data: Path, kind: str, n: int, studies: int, rng: np.random.Generator
) -> dict[str, tuple[int, int]]:
    """For each test, the studies of `n` games in which it rejected, and those in which it ran."""
    found, verdicts = behavior(data / DATA[kind]), defaultdict(list)
    for _ in progress(range(studies), kind, unit="studies"):
        judge = {"partners": judge_swaps, "lexicon": judge_lexicon}.get(kind)
        for name, rejects in judge(found, n, rng) if judge else judge_trends(found, kind, n, rng):
            verdicts[name].append(rejects)
    return {name: (int(sum(rejections)), len(rejections)) for name, rejections in verdicts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(DATA)}; by default all")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--games", type=int, default=12)
    given = parser.parse_args()
    counts = {
        kind: count_rejections(
            SHARED_DATA, kind, given.games, given.studies, np.random.default_rng(0)
        )
        for kind in given.kinds or DATA
    }
    record("trend_nulls", games=given.games, **counts)


if __name__ == "__main__":
    main()
