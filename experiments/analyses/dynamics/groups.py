"""Whether trends differ between conditions, which may vary between games, within them, or both."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from experiments.stats.permutation import Scores, difference_test, holm, ratio
from experiments.stats.trends import Series
from experiments.study.sample import Sample
from experiments.study.series import mark_shared
from plumbing import InputError, name_some

from .trends import Trend, estimate_curve

MAX_LEVELS = 12
_FEWEST_GAMES = 2


@dataclass(frozen=True)
class GroupComparison:
    """`curves` has each level's curve for each test; `contrasts` a row for each two levels.

    unshared : the repetitions that some level lacks, which enter the curves only
    """

    label: str
    n_pairs: dict[str, int]
    curves: pd.DataFrame
    contrasts: pd.DataFrame
    unshared: list[int]


def check_levels(labels: pd.DataFrame, by: str) -> str:
    """The label that `by` names, once it is known to divide the messages into conditions."""
    label = by if by in labels else {n.casefold(): n for n in labels.columns}.get(by.casefold())
    asked = f'`by="{by}"`'
    if label is None:
        others = name_some(labels.columns.drop(["id", "pair", "blank", "simulated"]), 20)
        raise InputError(f"{asked}: no such label. There are: {others}.")
    if (absent := labels[label].isna() | (labels[label] == "")).any():
        raise InputError(f"{asked}: no such label on {name_some(labels['id'][absent])}.")
    sizes = labels["pair"].groupby(labels[label].astype(str)).nunique()
    if not 2 <= len(sizes) <= MAX_LEVELS or sizes.min() < _FEWEST_GAMES:
        raise InputError(
            f"{asked} needs 2 to {MAX_LEVELS} values with at least {_FEWEST_GAMES} games each."
            f" Games by value: {name_some(f'{level} {n}' for level, n in sizes.items())}."
        )
    if not labels.duplicated(["pair", "target", label]).any():
        raise InputError(
            f"{asked}: no game repeats a target within one value, so none has a trend."
        )
    return label


def compare_groups(
    trends: dict[str, Trend],
    sample: Sample,
    label: str,
    permutations: int,
    rng: np.random.Generator,
) -> GroupComparison:
    """Score each `level` as a study of its own, and test the difference between each two."""
    labels = sample.whole.labels
    n_pairs = labels.groupby("level")["pair"].nunique().to_dict()
    shared = set(labels["repetition"][mark_shared(labels["repetition"], labels["level"])])
    if len(shared) < 2:
        raise InputError(f'`by="{label}"`: its values need two repetitions in common.')

    def scored(series: Series, level: str) -> np.ndarray:
        return (series.labels["level"] == level).to_numpy() & np.isin(series.repetition, [*shared])

    similarities = {
        level: sample.series.similarity_scores(scored(sample.series, level)) for level in n_pairs
    }
    curves, contrasts = [], []
    for test, trend in trends.items():
        scores, series = {}, trend.series
        for level in n_pairs:
            keep = series.labels["level"].to_numpy() == level
            inside = keep[trend.ends].all(axis=0)
            values = trend.rows.iloc[:, -1].to_numpy(float)[inside]
            curve = estimate_curve(test, series, trend.ends[:, inside], values, rng)
            curves.append(pd.DataFrame({"test": test, "level": level, **curve}))
            found = similarities[level].get(test)
            scores[level] = found or series.value_scores(
                trend.rows[test].to_numpy(), scored(series, level)
            )
        rows = pd.DataFrame(
            {"test": test, "level": b, "baseline": a}
            | _contrast(scores[b], scores[a], permutations, rng)
            for a, b in combinations(n_pairs, 2)
        )
        contrasts.append(rows.assign(p_holm=holm(rows["p"].to_numpy())))
    drawn = pd.concat([curve for curve in curves if len(curve)], ignore_index=True)
    unshared = sorted({*labels["repetition"]} - shared)
    return GroupComparison(label, n_pairs, drawn, pd.concat(contrasts, ignore_index=True), unshared)


def _contrast(
    level: Scores, baseline: Scores, permutations: int, rng: np.random.Generator
) -> dict[str, float]:
    found = difference_test(level, baseline, permutations, rng)
    return {
        "games": found.pairs,
        "paired": int((level.weight * baseline.weight > 0).sum()),
        "trend": float(ratio(level.total, level.weight)[0]),
        "baseline_trend": float(ratio(baseline.total, baseline.weight)[0]),
        "difference": found.estimate,
        "low": found.low,
        "high": found.high,
        "null_low": found.estimate - found.high,
        "null_high": found.estimate - found.low,
        "p": found.p,
    }
