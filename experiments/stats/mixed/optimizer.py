"""Newton's method on the REML criterion. Each response of a batch goes its own way."""

from dataclasses import dataclass, fields

import numpy as np

from .criterion import Criterion
from .layout import Block
from .products import Products
from .roots import NOISE, Curvature, Roots
from .symmetric import pack

_FURTHER_STARTS = (1e-4, 4.0)
_TOLERANCE = 1e-12
_UNSETTLED = 1e-3
_MAX_STEPS = 200
_MAX_GUESSES = 8
_MAX_REACH = 2.0
_BACK_OFF = 0.3
_SHORTEST = 1e-6
_NEGATIVE = -1e-6


@dataclass(frozen=True)
class Point:
    """For each response: the entries of the covariances, and the fit there.

    `step` is the next move, and `remaining` the fall in the criterion that it promises.
    """

    entries: np.ndarray
    value: np.ndarray
    rounding: np.ndarray
    coefficients: np.ndarray
    covariance: np.ndarray
    step: np.ndarray
    remaining: np.ndarray

    @property
    def is_optimum(self) -> np.ndarray:
        """False where the criterion falls without end, as the residual variance vanishes."""
        return (self.remaining < _UNSETTLED) & (self.rounding < 1) & np.isfinite(self.value)

    def update(self, members: np.ndarray, other: "Point", chosen: np.ndarray) -> None:
        for field in fields(self):
            getattr(self, field.name)[members[chosen]] = getattr(other, field.name)[chosen]


def minimize(products: Products, blocks: list[Block], thorough: bool) -> Point:
    """The REML estimates. A `thorough` search also starts from small and from large variances."""
    best = _descend(products, blocks, _guess(products, blocks))
    for variance in _FURTHER_STARTS if thorough else ():
        other = _descend(products, blocks, _spherical(blocks, variance, len(products)))
        lower = other.value < best.value - other.rounding
        best.update(np.arange(len(products)), other, lower & other.is_optimum)
    return best


def _spherical(blocks: list[Block], variance: float, count: int) -> np.ndarray:
    entries = np.concatenate([pack(np.eye(size)) for block in blocks for size in block.sizes])
    return np.tile(variance * entries, (count, 1))


def _guess(products: Products, blocks: list[Block]) -> np.ndarray:
    """Rao's MINQUE, which is exact in balanced designs, repeated while it grows quickly."""
    entries = _spherical(blocks, 0.25, len(products))
    members = np.arange(len(products))
    for _ in range(_MAX_GUESSES):
        criterion = Criterion(products, blocks, entries[members])
        derivatives = criterion.derivatives()
        # The ridge holds still any variance that the data say nothing about.
        ridge = 1e-7 * np.abs(np.diagonal(derivatives.information, axis1=1, axis2=2))
        ridge += NOISE / (1 + entries[members].max(axis=1, keepdims=True)) ** 2
        information = derivatives.information + ridge[:, None] * np.eye(ridge.shape[1])
        step = -np.linalg.solve(information, derivatives.gradient[..., None])[..., 0]
        residual = 1 - (derivatives.trace * step).sum(axis=1) / criterion.df
        roots = Roots(blocks, entries[members] + step / np.maximum(residual, 0.02)[:, None])
        guess = roots.with_variances([np.maximum(v, -0.02 * v) for v in roots.variances])
        valid = np.isfinite(criterion.value) & (guess.max(axis=1) < 1e10)
        grew = valid & (guess.max(axis=1) > 10 * entries[members].max(axis=1))
        entries[members[valid]] = guess[valid]
        if not grew.any():
            break
        members, products = members[grew], products.take(np.flatnonzero(grew))
    return entries


def _descend(products: Products, blocks: list[Block], start: np.ndarray) -> Point:
    """The local optimum below each of the (batch, n_parameters) starting points."""
    best = _evaluate(products, blocks, start)
    members = np.arange(len(products))
    shares = np.ones(len(products))
    for _ in range(_MAX_STEPS):
        going = (best.remaining[members] > _TOLERANCE) & (shares[members] > _SHORTEST)
        if not going.any():
            break
        if not going.all():
            members, products = members[going], products.take(np.flatnonzero(going))
        steps = best.step[members] * shares[members, None]
        trial = _evaluate(products, blocks, Roots(blocks, best.entries[members]).move(steps))
        rise = trial.value - best.value[members]
        # Near the optimum the criterion's rounding hides progress that the gradient still shows.
        closer = (rise < best.rounding[members]) & (trial.remaining < best.remaining[members] / 4)
        accepted = (rise < 0) | closer
        best.update(members, trial, accepted)
        shares[members] = np.where(accepted, 1, shares[members] * _BACK_OFF)
    return best


def _evaluate(products: Products, blocks: list[Block], entries: np.ndarray) -> Point:
    criterion, roots = Criterion(products, blocks, entries), Roots(blocks, entries)
    curvature = roots.curvature(criterion.derivatives())
    lengths, remaining = _newton_lengths(curvature)
    step = (lengths[:, None] @ curvature.directions)[:, 0]
    return Point(
        entries=entries,
        value=criterion.value,
        rounding=1e-7 + 1e-14 * criterion.df * products.gram[:, -1, -1] / criterion.rss,
        coefficients=criterion.coefficients,
        covariance=criterion.covariance,
        step=step / np.maximum(1, roots.reach(step) / _MAX_REACH)[:, None],
        remaining=remaining,
    )


def _newton_lengths(curvature: Curvature) -> tuple[np.ndarray, np.ndarray]:
    """How far to go in each direction, and the fall in the criterion that this promises."""
    values, slopes = curvature.values, curvature.slopes
    lengths = np.abs(slopes) / np.maximum(np.abs(values), 1e-6)
    # A zero variance has no slope by symmetry. Only its curvature says that it should grow.
    lengths = np.where(values < _NEGATIVE, np.clip(lengths, 0.3, 3), lengths)
    remaining = (lengths * np.abs(slopes) - np.minimum(values, 0) * lengths**2).sum(axis=1) / 2
    return np.where(slopes > 0, -lengths, lengths), remaining
