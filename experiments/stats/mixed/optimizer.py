"""Newton's method on the criterion. Each response of a batch goes its own way.

Covariances move through their square roots, which can reach a boundary but not cross it. Around
G = U diag(s)² U', a step is a symmetric matrix D, and leads to U (diag(s) + D)² U'. Unlike a
Cholesky factor, this has no order of variables, and so no false optimum where one variance is zero.
"""

from dataclasses import dataclass, fields

import numpy as np

from .criterion import Criterion, Derivatives
from .layout import Block, basis, from_traces, pack, spans, unpack
from .products import Products

_FURTHER_STARTS = (1e-4, 4.0)
_TOLERANCE = 1e-12
_UNSETTLED = 1e-3
_MAX_STEPS = 200
_MAX_GUESSES = 8
_MAX_REACH = 2.0
_BACK_OFF = 0.3
_SHORTEST = 1e-6
_NEGATIVE = -1e-6
_FLAT = 1e-6
# Less curvature than this, over a change as large as the term itself, may be rounding.
_NOISE = 1e-4


@dataclass(frozen=True)
class Curvature:
    """A Hessian's `values` and the `slopes`, (batch, n), along `directions`, (batch, n, n).

    `jacobian`, (batch, n, n), takes a gradient in the entries of G to one in the step.
    """

    values: np.ndarray
    directions: np.ndarray
    slopes: np.ndarray
    jacobian: np.ndarray

    @property
    def is_flat(self) -> np.ndarray:
        return np.abs(self.values) <= _FLAT


class Roots:
    """The eigenvectors and standard deviations of each term's covariance."""

    def __init__(self, blocks: list[Block], entries: np.ndarray) -> None:
        sizes = [size for block in blocks for size in block.sizes]
        self._spans = spans([size * (size + 1) // 2 for size in sizes])
        matrices = [unpack(entries[:, at], k) for at, k in zip(self._spans, sizes, strict=True)]
        self.variances, self.axes = zip(*map(np.linalg.eigh, matrices), strict=True)
        self.deviations = [np.sqrt(np.maximum(values, 0)) for values in self.variances]

    def with_variances(self, variances: list[np.ndarray]) -> np.ndarray:
        """The entries of covariances with the same axes."""
        pairs = zip(self.axes, variances, strict=True)
        return np.hstack([pack(axes * values[:, None] @ axes.mT) for axes, values in pairs])

    def move(self, step: np.ndarray) -> np.ndarray:
        """The entries of the covariances after a (batch, n) step."""
        entries = []
        for at, axes, deviations in zip(self._spans, self.axes, self.deviations, strict=True):
            size = axes.shape[-1]
            root = axes @ (deviations[:, None] * np.eye(size) + unpack(step[:, at], size))
            entries.append(pack(root @ root.mT))
        return np.hstack(entries)

    def reach(self, step: np.ndarray) -> np.ndarray:
        """(batch,) the largest change that a step makes, relative to its term's size."""
        pairs = zip(self._spans, self.deviations, strict=True)
        return np.max([np.abs(step[:, at]).max(axis=1) / (1 + s[:, -1]) for at, s in pairs], axis=0)

    def curvature(self, derivatives: Derivatives) -> Curvature:
        floor = np.empty(derivatives.gradient.shape)
        jacobian, bend = np.zeros((2, *derivatives.hessian.shape))
        for at, axes, deviations in zip(self._spans, self.axes, self.deviations, strict=True):
            size = axes.shape[-1]
            floor[:, at] = _NOISE / (1 + deviations[:, -1:]) ** 2
            turned = axes[:, None] @ basis(size) @ axes.mT[:, None]
            lengths = pack(deviations[:, :, None] + deviations[:, None, :])
            jacobian[:, at, at] = pack(turned) * lengths[..., None]
            pulled = from_traces(derivatives.gradient[:, at], size)[:, None] @ turned
            shape = (len(axes), -1, size * size)
            bend[:, at, at] = 2 * pulled.reshape(shape) @ turned.reshape(shape).mT
        hessian = jacobian @ derivatives.hessian @ jacobian.mT + bend
        # Scaled so that "flat" means the same for large and small variances.
        expected = (jacobian @ derivatives.information * jacobian).sum(axis=2)
        scale = (np.abs(expected) + np.abs(np.diagonal(bend, axis1=1, axis2=2)) + floor) ** -0.5
        values, vectors = np.linalg.eigh(hessian * scale[:, :, None] * scale[:, None, :])
        directions = vectors.mT * scale[:, None, :]
        slopes = (directions @ jacobian @ derivatives.gradient[..., None])[..., 0]
        return Curvature(values, directions, slopes, jacobian)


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


def minimize(
    products: Products, blocks: list[Block], thorough: bool, kind: type[Criterion] = Criterion
) -> Point:
    """The optimum of a `kind` of criterion. A `thorough` search starts from three places."""
    best = _descend(products, blocks, _guess(products, blocks), kind)
    for variance in _FURTHER_STARTS if thorough else ():
        other = _descend(products, blocks, _spherical(blocks, variance, len(products)), kind)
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
        ridge += _NOISE / (1 + entries[members].max(axis=1, keepdims=True)) ** 2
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


def _descend(
    products: Products, blocks: list[Block], start: np.ndarray, kind: type[Criterion]
) -> Point:
    """The local optimum below each of the (batch, n_parameters) starting points."""
    best = _evaluate(products, blocks, start, kind)
    members = np.arange(len(products))
    shares = np.ones(len(products))
    for _ in range(_MAX_STEPS):
        going = (best.remaining[members] > _TOLERANCE) & (shares[members] > _SHORTEST)
        if not going.any():
            break
        if not going.all():
            members, products = members[going], products.take(np.flatnonzero(going))
        steps = best.step[members] * shares[members, None]
        trial = _evaluate(products, blocks, Roots(blocks, best.entries[members]).move(steps), kind)
        rise = trial.value - best.value[members]
        # Near the optimum the criterion's rounding hides progress that the gradient still shows.
        closer = (rise < best.rounding[members]) & (trial.remaining < best.remaining[members] / 4)
        accepted = (rise < 0) | closer
        best.update(members, trial, accepted)
        shares[members] = np.where(accepted, 1, shares[members] * _BACK_OFF)
    return best


def _evaluate(
    products: Products, blocks: list[Block], entries: np.ndarray, kind: type[Criterion]
) -> Point:
    criterion, roots = kind(products, blocks, entries), Roots(blocks, entries)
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
