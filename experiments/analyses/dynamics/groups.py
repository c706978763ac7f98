"""Whether trends differ between conditions that whole pairs were assigned to."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from experiments.stats.bootstrap import bootstrap_curve
from experiments.stats.permutation import Scores, difference_test, ratio
from experiments.stats.trends import Series
from plumbing import InputError, name_some

from .trends import Trend

MAX_LEVELS = 12
_FEWEST_PAIRS = 2


@dataclass(frozen=True)
class GroupComparison:
    """`curves` has each level's curve for each test; `contrasts` a row for each two levels."""

    label: str
    n_pairs: dict[str, int]
    curves: pd.DataFrame
    contrasts: pd.DataFrame


def check_levels(labels: pd.DataFrame, by: str) -> str:
    """The label that `by` names, once it is known to divide the pairs into conditions."""
    label = by if by in labels else {n.casefold(): n for n in labels.columns}.get(by.casefold())
    asked = f'`by="{by}"`'
    if label is None:
        others = name_some(labels.columns.drop(["id", "pair", "blank", "simulated"]), 20)
        raise InputError(f"{asked}: no such label. There are: {others}.")
    if (absent := labels[label].isna() | (labels[label] == "")).any():
        raise InputError(f"{asked}: no such label on {name_some(labels['id'][absent])}.")
    found = labels[label].astype(str).groupby(labels["pair"]).unique()
    for pair, values in found[found.map(len) > 1].items():
        raise InputError(
            f"{asked}: pair {pair} has several values ({name_some(values)}), but the label must"
            " be one that whole pairs were assigned to."
        )
    sizes = found.explode().value_counts()
    if not 2 <= len(sizes) <= MAX_LEVELS or sizes.min() < _FEWEST_PAIRS:
        raise InputError(
            f"{asked} needs 2 to {MAX_LEVELS} values with at least {_FEWEST_PAIRS} pairs each."
            f" Pairs by value: {name_some(f'{level} {n}' for level, n in sizes.items())}."
        )
    return label


def compare_groups(
    trends: dict[str, Trend],
    series: Series,
    whole: Series,
    label: str,
    permutations: int,
    rng: np.random.Generator,
) -> GroupComparison:
    """Score each level as a study of its own, and test the difference between each two.

    `series` has the messages with a vector, and `whole` all of them, whose sizes are known.
    """
    names = sorted(set(whole.labels[label].astype(str)))
    kept = {level: (series.labels[label].astype(str) == level).to_numpy() for level in names}
    similarities = {level: series.similarity_scores(keep) for level, keep in kept.items()}
    curves, contrasts = [], []
    for test, trend in trends.items():
        scores, own = {}, whole if trend.null is None else series
        for level in names:
            keep = (own.labels[label].astype(str) == level).to_numpy()
            curve = bootstrap_curve(trend.measure, np.bincount(own.game, keep) > 0, rng)
            curves.append(pd.DataFrame({"test": test, "level": level, **curve}))
            found = similarities[level].get(test)
            scores[level] = found or whole.value_scores(trend.measure.value, keep)
        rows = pd.DataFrame(
            {"test": test, "level": b, "baseline": a}
            | _contrast(scores[b], scores[a], permutations, rng)
            for a, b in combinations(kept, 2)
        )
        contrasts.append(rows.assign(p_holm=_holm(rows["p"].to_numpy())))
    n_pairs = whole.labels["pair"].groupby(whole.labels[label].astype(str)).nunique().to_dict()
    return GroupComparison(
        label, n_pairs, *(pd.concat(parts, ignore_index=True) for parts in (curves, contrasts))
    )


def _contrast(
    level: Scores, baseline: Scores, permutations: int, rng: np.random.Generator
) -> dict[str, float]:
    found = difference_test(level, baseline, permutations, rng)
    return {
        "trend": float(ratio(level.total, level.weight)[0]),
        "baseline_trend": float(ratio(baseline.total, baseline.weight)[0]),
        "difference": found.estimate,
        "low": found.low,
        "high": found.high,
        "null_low": found.estimate - found.high,
        "null_high": found.estimate - found.low,
        "p": found.p,
    }


def _holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)
