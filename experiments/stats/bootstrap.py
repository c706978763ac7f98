"""Means by repetition, with bands from resampling whole games."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .permutation import ratio

N_RESAMPLES = 1000
_MOST_RESAMPLED = 200  # games; with more, t is as good as normal

Bounds = tuple[float, float]
ANY, SHARE, SIZE, PLUS_MINUS_ONE = (-np.inf, np.inf), (0, 1), (0, np.inf), (-1, 1)


@dataclass(frozen=True)
class Measure:
    """Values by repetition. Each belongs to one game, or in divergence to two.

    pair, other : (n,) game numbers from 0; `other` is None where a value has one game
    bounds : the least and the most that a value can be, which no band passes
    """

    value: np.ndarray
    repetition: np.ndarray
    pair: np.ndarray
    other: np.ndarray | None = None
    bounds: Bounds = ANY


def bootstrap_curve(measure: Measure, rng: np.random.Generator) -> pd.DataFrame:
    """`repetition`, `n`, `mean`, `low` and `high`.

    The band is a 95% bootstrap-t interval. Percentiles of the mean are too narrow with few games.
    """
    owners = np.array([measure.pair] if measure.other is None else [measure.pair, measure.other])
    rows, resample = [], cache(partial(_resample, rng=rng))
    for repetition in np.unique(measure.repetition):
        part = measure.repetition == repetition
        values, games = measure.value[part], owners[:, part].ravel()
        total, count = np.bincount(games, np.tile(values, len(owners))), np.bincount(games)
        total, count, mean = total[count > 0], count[count > 0], values.mean()
        # One game has no spread, and a band of no width would claim certainty.
        below = above = np.nan
        if count.max() < len(values):
            without = (values.sum() - total) / (len(values) - count)
            se = np.sqrt((len(count) - 1) * without.var())
            below, above = se * _critical_t(total, count, *resample(len(total)))
        rows.append((repetition, len(values), mean, mean - below, mean + above))
    curve = pd.DataFrame(rows, columns=["repetition", "n", "mean", "low", "high"])
    curve = _widen_for_shares(curve) if measure.bounds == SHARE else curve
    return curve.assign(**curve[["low", "high"]].clip(*measure.bounds))


def _widen_for_shares(curve: pd.DataFrame) -> pd.DataFrame:
    """Where games agree by chance, resamples hardly vary. Wilson's interval is the floor."""
    share, pull = curve["mean"], 1.96**2 / curve["n"]
    middle, margin = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return curve.assign(
        low=np.minimum(curve["low"], (middle - margin) / (1 + pull)),
        high=np.maximum(curve["high"], (middle + margin) / (1 + pull)),
    )


def _resample(n_games: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The games drawn for each resample, and each game's share of it. Repetitions share these."""
    drawn = rng.integers(n_games, size=(N_RESAMPLES, min(n_games, _MOST_RESAMPLED)))
    cells = drawn + n_games * np.arange(N_RESAMPLES)[:, None]
    counts = np.bincount(cells.ravel(), minlength=N_RESAMPLES * n_games)
    return drawn, counts.reshape(N_RESAMPLES, -1) / drawn.shape[1]


def _critical_t(
    total: np.ndarray, count: np.ndarray, drawn: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """How many standard errors the band reaches down and up: never fewer than Student's t."""
    if count.min() == count.max():  # the jackknife is then the usual standard error of a mean
        own = (total - total.mean()) / count
        shifts = shares @ own
        errors = np.sqrt((shares @ own**2 - shifts**2).clip(min=0) / (drawn.shape[1] - 1))
    else:
        means, errors = ratio(total[drawn], count[drawn])
        shifts = means - total.sum() / count.sum()
    t = shifts / (errors + 1e-12)
    # A resample of few games may hold one game alone, and then its t has no bound.
    student = stdtrit(len(total) - 1, 0.975)
    return np.clip(np.percentile([t, -t], 97.5, axis=1), student, 2 * student)
