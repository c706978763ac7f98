"""Newton's method on the REML criterion. Each response of a batch goes its own way."""

from dataclasses import dataclass, fields

import numpy as np

from .criterion import Block, Criterion
from .products import Products
from .roots import Curvature, Roots
from .symmetric import pack

_TOLERANCE = 1e-9
_MAX_STEPS = 200
_MAX_GUESSES = 8
_MAX_REACH = 2.0
_BACK_OFF = 0.3
_SHORTEST = 1e-7
_NEGATIVE = -1e-6
STATS = {"evals": 0, "calls": 0}


@dataclass(frozen=True)
class Optimum:
    """For each response: the covariance entries, the criterion and the fixed effects there.

    `remaining` is how much further the criterion might fall.
    """

    entries: np.ndarray
    value: np.ndarray
    coefficients: np.ndarray
    covariance: np.ndarray
    remaining: np.ndarray

    def update(self, members: np.ndarray, other: "Optimum", chosen: np.ndarray) -> None:
        for field in fields(self):
            getattr(self, field.name)[members[chosen]] = getattr(other, field.name)[chosen]


def minimize(products: Products, blocks: list[Block]) -> Optimum:
    """The REML estimates."""
    return descend(products, blocks, _guess(products, blocks))


def _identity(blocks: list[Block]) -> np.ndarray:
    return np.concatenate([pack(np.eye(size)) for block in blocks for size in block.sizes])


def _guess(products: Products, blocks: list[Block]) -> np.ndarray:
    """Rao's MINQUE, which is exact in balanced designs, repeated while it grows quickly."""
    entries = np.tile(0.25 * _identity(blocks), (len(products), 1))
    members = np.arange(len(products))
    for _ in range(_MAX_GUESSES):
        criterion = Criterion(products, blocks, entries[members])
        derivatives = criterion.derivatives()
        scale = (np.abs(np.diagonal(derivatives.information, axis1=1, axis2=2)) + 1e-12) ** -0.5
        scaled = derivatives.information * scale[:, :, None] * scale[:, None, :]
        inverse = np.linalg.pinv(scaled, rtol=1e-8, hermitian=True)
        step = -scale * (inverse @ (scale * derivatives.gradient)[..., None])[..., 0]
        residual = 1 - (derivatives.trace * step).sum(axis=1) / criterion.df
        roots = Roots(blocks, entries[members] + step / np.maximum(residual, 0.02)[:, None])
        guess = roots.with_variances([np.maximum(v, -0.02 * v) for v in roots.variances])
        valid = np.isfinite(criterion.value)
        grew = valid & (guess.max(axis=1) > 10 * entries[members].max(axis=1))
        entries[members[valid]] = guess[valid]
        if not grew.any():
            break
        members, products = members[grew], products.take(np.flatnonzero(grew))
    return entries


def descend(products: Products, blocks: list[Block], start: np.ndarray) -> Optimum:
    """The local optimum below each of the (batch, n_parameters) starting points."""
    best, steps = _evaluate(products, blocks, start)
    members = np.arange(len(products))
    shares = np.ones(len(products))
    for _ in range(_MAX_STEPS):
        going = (best.remaining[members] > _TOLERANCE) & (shares[members] > _SHORTEST)
        if not going.any():
            break
        if not going.all():
            members, products = members[going], products.take(np.flatnonzero(going))
        entries = Roots(blocks, best.entries[members]).move(steps[members] * shares[members, None])
        trial, onward = _evaluate(products, blocks, entries)
        rise = trial.value - best.value[members]
        # Near the optimum the criterion's rounding hides progress that the gradient still shows.
        closer = (rise < 1e-6) & (trial.remaining < 0.25 * best.remaining[members])
        accepted = (rise < 0) | closer
        best.update(members, trial, accepted)
        steps[members[accepted]] = onward[accepted]
        shares[members] = np.where(accepted, 1, shares[members] * _BACK_OFF)
    return best


def _evaluate(
    products: Products, blocks: list[Block], entries: np.ndarray
) -> tuple[Optimum, np.ndarray]:
    """The fit at these covariances, and the next step from there."""
    STATS["evals"] += len(entries)
    STATS["calls"] += 1
    criterion, roots = Criterion(products, blocks, entries), Roots(blocks, entries)
    curvature = roots.curvature(criterion.derivatives())
    lengths, remaining = _newton_lengths(curvature)
    steps = (lengths[:, None] @ curvature.directions)[:, 0]
    steps /= np.maximum(1, roots.reach(steps) / _MAX_REACH)[:, None]
    fit = Optimum(entries, criterion.value, criterion.coefficients, criterion.covariance, remaining)
    return fit, steps


def _newton_lengths(curvature: Curvature) -> tuple[np.ndarray, np.ndarray]:
    """How far to go in each direction, and the fall in the criterion that this promises."""
    values, slopes = curvature.values, curvature.slopes
    lengths = np.abs(slopes) / np.maximum(np.abs(values), 1e-6)
    # A zero variance has no slope by symmetry. Only its curvature says that it should grow.
    lengths = np.where(values < _NEGATIVE, np.clip(lengths, 0.3, 3), lengths)
    remaining = (lengths * np.abs(slopes) - np.minimum(values, 0) * lengths**2).sum(axis=1) / 2
    return np.where(slopes > 0, -lengths, lengths), remaining
