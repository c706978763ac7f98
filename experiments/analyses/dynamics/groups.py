"""Whether trends differ between conditions that whole pairs were assigned to."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from experiments.stats.bootstrap import Measure, bootstrap_curve, central_95
from plumbing import InputError, name_some

from .nulls import permutation_p, scramble

MAX_LEVELS = 12
_FEWEST_PAIRS = 2
_PERMUTATIONS_PER_BATCH = 2000


@dataclass(frozen=True)
class GroupComparison:
    """`curves` has each level's curve for each test; `contrasts` a row for each two levels."""

    label: str
    n_pairs: dict[str, int]
    curves: pd.DataFrame
    contrasts: pd.DataFrame


def levels_by_pair(labels: pd.DataFrame, by: str) -> "pd.Series[str]":
    """Each pair's level of the label `by`, with the pairs in sorted order."""
    by = {name.casefold(): name for name in labels.columns}.get(by.casefold(), by)
    if by not in labels:
        others = [name for name in labels if name not in ("id", "pair", "blank", "n_strokes")]
        raise InputError(f"--by {by}: no such label. The drawings have: {name_some(others, 20)}.")
    absent = labels[by].isna() | (labels[by] == "")
    if absent.any():
        raise InputError(f"--by {by}: no such label on {name_some(labels['id'][absent])}.")
    found = labels[by].astype(str).groupby(labels["pair"]).unique()
    for pair, values in found[found.map(len) > 1].items():
        raise InputError(
            f"--by {by}: pair {pair} has several values ({name_some(values)}), but the label must"
            " be one that whole pairs were assigned to."
        )
    levels = found.map(lambda values: values[0]).rename(by)
    sizes = levels.value_counts()
    if not 2 <= len(sizes) <= MAX_LEVELS or sizes.min() < _FEWEST_PAIRS:
        raise InputError(
            f"--by {by} needs 2 to {MAX_LEVELS} values with at least {_FEWEST_PAIRS} pairs each."
            f" Pairs by value: {name_some(f'{level} {n}' for level, n in sizes.items())}."
        )
    return levels


def compare_groups(
    measures: dict[str, Measure],
    levels: "pd.Series[str]",
    permutations: int,
    rng: np.random.Generator,
) -> GroupComparison:
    """Curves for each level, and each difference in trend against relabellings of the pairs."""
    members = {level: (levels == level).to_numpy() for level in sorted(levels.unique())}
    curves, contrasts = [], []
    for test, measure in measures.items():
        for level, inside in members.items():
            curves.append(bootstrap_curve(measure, inside, rng).assign(test=test, level=level))
        slopes = series_slopes(measure)
        rows = pd.DataFrame(
            {"test": test, "level": b, "baseline": a}
            | _contrast(slopes, members[a], members[b], permutations, rng)
            for a, b in combinations(members, 2)
        )
        contrasts.append(rows.assign(p_holm=_holm(rows["p"].to_numpy())))
    every_curve = pd.concat(curves, ignore_index=True)
    return GroupComparison(
        str(levels.name),
        {level: int(inside.sum()) for level, inside in members.items()},
        every_curve[["test", "level", "repetition", "n", "mean", "low", "high"]],
        pd.concat(contrasts, ignore_index=True),
    )


def series_slopes(measure: Measure) -> Measure:
    """The least-squares change per repetition in each series that has two or more values."""
    other = measure.pair if measure.other is None else measure.other
    keys = np.array([measure.pair, other, measure.target])
    flat = np.ravel_multi_index(tuple(keys), tuple(keys.max(axis=1) + 1))
    _, first, series = np.unique(flat, return_index=True, return_inverse=True)
    x = measure.repetition - (np.bincount(series, measure.repetition) / np.bincount(series))[series]
    spread = np.bincount(series, x * x)
    usable = spread > 0
    slopes = np.bincount(series, x * measure.value)[usable] / spread[usable]
    head = measure.take(first[usable])
    return Measure(slopes, head.repetition, head.target, head.pair, head.other)


def _contrast(
    slopes: Measure,
    baseline: np.ndarray,
    level: np.ndarray,
    permutations: int,
    rng: np.random.Generator,
) -> dict[str, float]:
    def differences(orders: np.ndarray) -> np.ndarray:
        return slopes.weighted_means(level[orders] * 1.0) - slopes.weighted_means(
            baseline[orders] * 1.0
        )

    baseline_trend, trend = slopes.weighted_means(np.array([baseline, level], float))
    result = {
        "trend": trend,
        "baseline_trend": baseline_trend,
        "difference": trend - baseline_trend,
    }
    if np.isnan(result["difference"]):  # no two pairs of a level share a target
        return result | dict.fromkeys(("null_low", "null_high", "p"), np.nan)
    cells = (baseline | level).astype(int)
    starts = range(0, permutations, _PERMUTATIONS_PER_BATCH)
    counts = (min(_PERMUTATIONS_PER_BATCH, permutations - start) for start in starts)
    null = np.concatenate([differences(scramble(cells, count, rng)) for count in counts])
    # Relabellings that leave a level without rows say nothing, so the test conditions on the rest.
    null = null[~np.isnan(null)]
    low, high = central_95(null) if len(null) else (np.nan, np.nan)
    p = float(permutation_p(result["difference"], null, tie=1e-12))
    return result | {"null_low": low, "null_high": high, "p": p}


def _holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)
