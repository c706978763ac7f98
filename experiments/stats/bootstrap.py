"""Means by repetition, with bands from resampling whole pairs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

N_RESAMPLES = 1000


@dataclass(frozen=True)
class Measure:
    """Values by repetition. Each belongs to one pair, or in divergence to two.

    pair, other : (n,) pair numbers from 0; `other` is None where a value has one pair
    """

    value: np.ndarray
    repetition: np.ndarray
    target: np.ndarray
    pair: np.ndarray
    other: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Measure":
        columns = (self.value, self.repetition, self.target, self.pair)
        other = None if self.other is None else self.other[rows]
        value, repetition, target, pair = (column[rows] for column in columns)
        return Measure(value, repetition, target, pair, other)

    def weighted_means(self, weights: np.ndarray) -> np.ndarray:
        """The mean under each row of `weights`, (n, n_pairs); NaN where no value has weight.

        A value shared by two pairs gets the product of their weights.
        """
        n_pairs = weights.shape[1]

        def total(values: np.ndarray) -> np.ndarray:
            if self.other is None:
                return weights @ np.bincount(self.pair, values, n_pairs)
            from scipy import sparse

            between = sparse.csr_array((values, (self.pair, self.other)), shape=(n_pairs, n_pairs))
            return np.einsum("np,np->n", weights @ between, weights)

        with np.errstate(invalid="ignore", divide="ignore"):
            return total(self.value) / total(np.ones(len(self.value)))


def central_95(values: np.ndarray) -> np.ndarray:
    """The 2.5th and 97.5th percentiles along the first axis."""
    return np.nanpercentile(values, [2.5, 97.5], axis=0)


def bootstrap_curve(
    measure: Measure, members: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """`repetition`, `n`, `mean`, `low` and `high`, over the pairs marked in boolean `members`."""
    inside = members[measure.pair]
    measure = measure.take(inside if measure.other is None else inside & members[measure.other])
    size = int(members.sum())
    weights = np.zeros((N_RESAMPLES, len(members)))
    weights[:, members] = rng.multinomial(size, np.full(size, 1 / size), N_RESAMPLES)
    rows = []
    for repetition in np.unique(measure.repetition):
        part = measure.take(measure.repetition == repetition)
        low, high = central_95(part.weighted_means(weights))
        rows.append((repetition, len(part.value), part.value.mean(), low, high))
    return pd.DataFrame(rows, columns=["repetition", "n", "mean", "low", "high"])


def with_baseline(curve: pd.DataFrame, scrambled: np.ndarray) -> pd.DataFrame:
    """Add the mean and central 95% of scrambled curves, (n_scrambles, n_repetitions)."""
    low, high = central_95(scrambled)
    return curve.assign(null_mean=scrambled.mean(axis=0), null_low=low, null_high=high)
