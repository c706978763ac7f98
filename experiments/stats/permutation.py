"""Permutation tests whose unit is the game, each with the interval that agrees with its p."""

from dataclasses import asdict, dataclass
from math import comb
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

ALPHA = 0.05
FEWEST_GAMES = 6  # five have 32 arrangements of signs, so their least p is 2/32
_VALUES_PER_CHUNK = 2_000_000


@dataclass(frozen=True)
class Scores:
    """What each game says of an effect, which is `total.sum() / weight.sum()`.

    total, weight : (n_games,); a game that says nothing has no weight
    """

    total: np.ndarray
    weight: np.ndarray

    def usable(self) -> "Scores":
        return Scores(self.total[self.weight > 0], self.weight[self.weight > 0])


@dataclass(frozen=True)
class Verdict:
    """An effect, its 95% interval and its two-sided p, from `pairs` games.

    The interval is infinite where there are too few games or permutations for p < .05.
    """

    estimate: float
    low: float
    high: float
    p: float
    pairs: int

    @property
    def side(self) -> str:
        """Where the effect lies against its null: `below`, `above` or `inside`."""
        return "above" if self.low > 0 else "below" if self.high < 0 else "inside"

    def results(self) -> dict[str, Any]:
        return asdict(self) | {"side": self.side}


def scramble(cells: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` uniform permutations, (count, n), that move each place only within its cell."""
    orders = np.empty((count, len(cells)), np.intp)
    places = np.argsort(cells, kind="stable")
    sizes = np.bincount(cells)[cells[places]]
    for size in np.unique(sizes):
        alike = places[sizes == size].reshape(-1, size)
        orders[:, alike] = rng.permuted(np.broadcast_to(alike, (count, *alike.shape)), axis=2)
    return orders


def permutation_p(observed: float, null: np.ndarray) -> np.ndarray:
    """Twice the smaller tail along the first axis, at most 1. A tail is (1 + count) / (1 + n).

    Ties, and null values that could not be computed, count in both tails.
    """
    beyond = np.maximum((null > observed).sum(axis=0), (null < observed).sum(axis=0))
    return np.minimum(1.0, 2 * (1 + len(null) - beyond) / (1 + len(null)))


def null_band(null: np.ndarray) -> tuple[float, float]:
    """The ends of the values for which `permutation_p` is .05 or more."""
    rank = int((2 * (1 + np.arange(len(null))) / (1 + len(null)) < ALPHA).sum())
    rank -= int(np.isnan(null).sum())
    ordered = np.sort(null[~np.isnan(null)])
    return (float(ordered[rank - 1]), float(ordered[-rank])) if rank > 0 else (-np.inf, np.inf)


def chunk_sizes(count: int, width: int) -> list[int]:
    """`count` rows of `width` values, in chunks that are small in memory."""
    step = max(1, _VALUES_PER_CHUNK // max(1, width))
    return [min(step, count - start) for start in range(0, count, step)]


def flipped_effects(scores: Scores, permutations: int, rng: np.random.Generator) -> np.ndarray:
    """The effect among the games whose sign each permutation flips, (n_permutations, ...).

    Flipping those games lowers the whole study's effect exactly when theirs is positive. So these
    values test an effect of zero, or of any other size. Few games are flipped in every way.
    """
    n_games = len(scores.total)
    if 2**n_games <= permutations + 1:
        flips = iter([np.arange(1, 2**n_games)[:, None] >> np.arange(n_games) & 1])
    else:
        flips = (rng.integers(2, size=(n, n_games)) for n in chunk_sizes(permutations, n_games))
    with np.errstate(invalid="ignore"):
        return np.concatenate([flip @ scores.total / (flip @ scores.weight) for flip in flips])


def flip_test(
    scores: Scores, permutations: int, rng: np.random.Generator, inflation: float = 1
) -> Verdict:
    """Test an effect whose score, without it, is as likely to have either sign in each game.

    inflation : the effect's variance, as a multiple of that for independent games
    """
    scores = scores.usable()
    effects = flipped_effects(scores, permutations, rng)
    estimate = float(ratio(scores.total, scores.weight)[0])
    effects += (effects - estimate) * (inflation**0.5 - 1)
    p = float(permutation_p(0, effects))
    return Verdict(estimate, *null_band(effects), p, len(scores.total))


def difference_test(
    scores: Scores, baseline: Scores, permutations: int, rng: np.random.Generator
) -> Verdict:
    """Test the difference between two conditions, from the same games' scores in each.

    A game that has both conditions has them swapped at random, and the games that have one are
    dealt to the two afresh. The statistic is t: paired, Welch's, or a blend of the two. Deals alone
    would let a small set that is only more variable pass for different, so p is never less than
    that t's own.
    """
    weight = np.array([scores.weight, baseline.weight])
    one, other = has = weight > 0
    kinds = [np.flatnonzero(kind) for kind in (one & ~other, other & ~one, one & other)]
    games, (split, n_other, n_paired) = np.concatenate(kinds), map(len, kinds)
    parts = np.array([np.array([scores.total, baseline.total]) * has, weight])[..., games]
    n_apart, n_games = split + n_other, len(games)
    if has.sum(axis=1).min() < 2:
        return Verdict(np.nan, -np.inf, np.inf, 1.0, n_games)

    def compare(swapped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of swaps, the difference and each game's part in its jackknife variance."""
        total, weight = np.where(swapped[:, None], parts[:, None, ::-1], parts[:, None])
        totals, weights, n = (v.sum(axis=2, keepdims=True) for v in (total, weight, weight > 0))
        without = (totals - total) / (weights - weight)
        without -= np.mean(without, axis=2, keepdims=True, where=weight > 0)
        spread = without * (weight > 0) * np.sqrt(n - 1) / np.sqrt(n)
        effects = (totals / weights)[..., 0]
        return effects[:, 0] - effects[:, 1], (spread[:, 0] - spread[:, 1]) ** 2 + 1e-24

    def permute(count: int) -> np.ndarray:
        dealt = np.argsort(scramble(np.zeros(n_apart, int), count, rng)) < split
        flips = rng.integers(2, size=(count, n_paired)) > 0
        gaps, variances = compare(np.hstack([dealt != (np.arange(n_apart) < split), flips]))
        return gaps / np.sqrt(variances.sum(axis=1))

    (gap,), (variance,) = compare(np.zeros((1, n_games), bool))
    se = float(np.sqrt(variance.sum()))
    by_kind = np.split(variance, [split, n_apart])
    df = se**4 / sum(part.sum() ** 2 / max(len(part) - 1, 1) for part in by_kind)
    null = np.concatenate(list(map(permute, chunk_sizes(permutations, 4 * n_games))))
    t, null = np.round(gap / se, 8), null.round(8)  # so that equal values count as ties
    (low, high), least = null_band(null), float(stdtrit(df, 1 - ALPHA / 2))
    # By chance, random draws from a few arrangements can give a p that all of them could not.
    floor = min(1.0, 2 / (comb(n_apart, split) * 2**n_paired))
    least = least if floor < ALPHA else np.inf
    p = float(max(permutation_p(t, null), 2 * stdtr(df, -abs(t)), floor))
    ends = (t - max(high, least)) * se, (t - min(low, -least)) * se
    return Verdict(float(gap), float(ends[0]), float(ends[1]), p, n_games)


def holm(p: np.ndarray) -> np.ndarray:
    """The p values after Holm's correction for their number."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def ratio(total: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effect along the last axis, and its standard error from leaving out each game."""
    n_games, totals, weights = total.shape[-1], total.sum(axis=-1), weight.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        without = (totals[..., None] - total) / (weights[..., None] - weight)
        se = np.sqrt((n_games - 1) * without.var(axis=-1)) if n_games else totals * np.nan
        return totals / weights, se
