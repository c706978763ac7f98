"""A logistic mixed model, fitted by Laplace's approximation as lme4's glmer fits it.

The log odds are X b + A u. The effects u are standard normal, and A = Z R, where R holds the
symmetric square root of each term's covariance. At the mode of u, with H = A'WA + I, the deviance
is -2 log p(y | u) + u'u + log det H. It is minimised over b and R, with its exact gradient.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import sparse
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import expit, ndtr
from threadpoolctl import threadpool_limits

from plumbing import InputError, name_some, progress

from .criterion import invert
from .design import Design
from .layout import Factor, arrange, basis, pack, spans, unpack
from .products import dense
from .results import MixedFit, describe_fit

_MAX_STEPS = 50
_MAX_SEARCHES = 5
_SETTLED = 1e-10
_DENSE_SHARE = 0.05
_FEW_EFFECTS = 50
_WORTH_THREADS = 500
_MAX_CROSSED_VALUES = 200_000_000
# The next two are in the search's units, which are about a standard error.
_NUDGE = 1e-4
_FLAT = 1e-3
# Beyond this, nearly every level is all 0 or all 1, and the approximation says nothing.
_MAX_DEVIATION = 10


def fit_logistic(design: Design) -> MixedFit:
    """The fit to a response of 0 and 1, with Wald's tests."""
    _check_levels_vary(design)
    laplace, fixed = _Laplace(design), design.fixed
    with threadpool_limits(1 if laplace.pattern.m < _WORTH_THREADS else None, "blas"):
        optimum, deviance, covariance = _minimize(laplace, _fit_fixed_effects(design))
    roots = [np.linalg.eigh(root) for root in laplace.roots(optimum)]
    back = fixed.back[fixed.kept]
    b, se = back @ optimum[: fixed.size], np.sqrt(np.diag(back @ covariance @ back.T))
    return describe_fit(
        design,
        {"b": b, "se": se, "z": b / se, "p": 2 * ndtr(-np.abs(b / se))},
        [(*term, axes, np.abs(s)) for term, (s, axes) in zip(laplace.terms, roots, strict=True)],
        deviance=deviance,
    )


def _check_levels_vary(design: Design) -> None:
    y = design.response
    if y.min() == y.max():
        raise InputError(f"Every response is {y[0]:.0f}, so the odds have no finite estimate.")
    for grouping in design.groupings:
        if not (np.bincount(grouping.codes, y) % np.bincount(grouping.codes)).any():
            raise InputError(
                f"Each level of {grouping.name} has responses that are all 0 or all 1, so its"
                " variance has no finite estimate (separation)."
            )


def _fit_fixed_effects(design: Design) -> np.ndarray:
    """Plain logistic regression. Newton's steps die out, unless the responses are separated."""
    fixed, x, y = design.fixed, design.fixed.values, design.response
    b = step = np.zeros(fixed.size)
    for _ in range(_MAX_STEPS):
        chances = expit(x @ b)
        information = x.T * (chances * (1 - chances)) @ x
        if (np.linalg.eigvalsh(information) < 1e-7).any():
            break
        step = np.linalg.solve(information, x.T @ (y - chances))
        b = b + step
        if (np.abs(step) < 1e-7).all():
            return b
    back = fixed.back[fixed.kept]
    shares = np.abs(back @ step) * np.linalg.norm(np.linalg.inv(back), axis=0)
    terms = np.array(fixed.kept_names)[shares > 0.05 * shares.max()]
    raise InputError(
        f"The odds have no finite estimate for {name_some(terms)}: in some condition, or beyond"
        " some value, the responses are all 0 or all 1 (separation). Join that condition to"
        " another, or leave out its rows or that term."
    )


def _minimize(laplace: "_Laplace", b: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The parameters, the deviance, and the covariance of the fixed effects."""
    point, units = laplace.start(b)
    with progress(None, "Fitting", unit="steps") as bar:

        def evaluate(step: np.ndarray) -> tuple[float, np.ndarray]:
            bar.update()
            deviance, gradient = laplace.evaluate(point + units @ step)
            return deviance, gradient @ units

        def check(step: np.ndarray) -> None:
            roots = laplace.roots(point + units @ step)
            for (grouping, _), root in zip(laplace.terms, roots, strict=True):
                if np.linalg.norm(root, 2) > _MAX_DEVIATION:
                    raise InputError(
                        f"The variance of {grouping.name} has no usable estimate: in nearly every"
                        " level the responses are all 0, all 1, or told apart by a predictor"
                        " (separation). Try fewer random effects."
                    )

        start = np.zeros(len(point))
        for _ in range(_MAX_SEARCHES):
            found = scipy.optimize.minimize(
                evaluate, start, jac=True, method="BFGS", tol=1e-5, callback=check
            )
            point = point + units @ found.x
            deviance, gradient = evaluate(np.zeros(len(point)))
            nudged = np.array([evaluate(nudge)[1] for nudge in _NUDGE * np.eye(len(point))])
            hessian = (nudged - gradient) / _NUDGE
            values, axes = np.linalg.eigh((hessian + hessian.T) / 2)
            if values[0] > -_FLAT and np.abs(gradient).max() < _FLAT:
                # As in glmer, the standard errors allow for the variances being estimated.
                spread = units[: len(b)] @ axes / np.sqrt(np.maximum(np.abs(values), _FLAT / 100))
                return point, deviance, 2 * spread @ spread.T
            start = axes[:, 0]  # a zero variance has no slope, even where it should grow
    raise InputError("The logistic fit did not converge. Try fewer random slopes.")


class _Laplace:
    """The deviance as a function of the fixed effects and then the entries of each root."""

    def __init__(self, design: Design) -> None:
        factors = arrange(design.groupings)
        self.terms = [(g, term) for factor in factors for g in factor.groupings for term in g.terms]
        self._x, self._signs = design.fixed.values, 1 - 2 * design.response
        self._z = np.hstack([term.values for _, term in self.terms])
        self.pattern = _Pattern(factors)
        self._sizes = [term.size for _, term in self.terms]
        self._spans = spans([design.fixed.size, *(len(basis(k)) for k in self._sizes)])
        self._mode = np.zeros(self.pattern.n + self.pattern.m)

    def roots(self, point: np.ndarray) -> list[np.ndarray]:
        return [unpack(point[at], k) for at, k in zip(self._spans[1:], self._sizes, strict=True)]

    def start(self, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A first point, and a matrix of steps along which the curvature is roughly 1."""
        chances = expit(self._x @ b)
        weights = chances * (1 - chances)
        a = self._z / 2
        weighted = self._x * weights[:, None]
        crossed = self.pattern.matrix(a).T @ weighted
        system = _System(self.pattern, self.pattern.outer(a) @ weights)
        information = self._x.T @ weighted - crossed.T @ system.solve(crossed)
        entries, units = [b], [np.linalg.cholesky(np.linalg.inv(2 * information))]
        for grouping, term in self.terms:
            by_level = np.bincount(grouping.codes, weights)
            curvature = np.sum((by_level / (1 + by_level / 4)) ** 2)
            entries.append(pack(np.eye(term.size)) / 2)
            units.append(np.eye(len(entries[-1])) / np.sqrt(curvature))
        return np.concatenate(entries), block_diag(*units)

    def evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The deviance and its gradient."""
        places = self.pattern.places
        a = self._z @ block_diag(*self.roots(point))
        matrix = self.pattern.matrix(a)
        penalised, residuals, system = self._find_mode(self._x @ point[self._spans[0]], a, matrix)
        weights = np.abs(residuals) - residuals**2
        solved = np.einsum("nij,nj->ni", system.inverse()[self.pattern.entries], a)
        # log det H follows the weights, and so follows the mode, whose part is `through_mode`.
        tilt = np.einsum("ni,ni->n", solved, a) * weights * (self._signs + 2 * residuals)
        through_mode = system.solve(matrix.T @ tilt)
        by_odds = tilt - 2 * residuals - weights * (matrix @ through_mode)
        by_root = self._z.T @ (
            by_odds[:, None] * self._mode[places]
            + residuals[:, None] * through_mode[places]
            + 2 * weights[:, None] * solved
        )
        by_entry = [
            np.tensordot(basis(at.stop - at.start), by_root[at, at]) for at in spans(self._sizes)
        ]
        return penalised + system.log_determinant, np.concatenate([by_odds @ self._x, *by_entry])

    def _find_mode(
        self, offset: np.ndarray, a: np.ndarray, matrix: Any
    ) -> tuple[float, np.ndarray, "_System"]:
        """Newton's method from the last mode. Gives the penalised deviance, residuals and H."""

        def penalise(u: np.ndarray) -> tuple[float, np.ndarray]:
            with np.errstate(over="ignore"):
                surprise = 1 + np.exp(self._signs * (offset + matrix @ u))
            return 2 * np.log(surprise).sum() + u @ u, self._signs * (1 / surprise - 1)

        outer, (value, residuals) = self.pattern.outer(a), penalise(self._mode)
        for _ in range(_MAX_STEPS):
            system = _System(self.pattern, outer @ (np.abs(residuals) - residuals**2))
            step = system.solve(residuals @ matrix - self._mode)
            if np.abs(step).max() < _SETTLED:
                break
            while (trial := penalise(self._mode + step))[0] > value * (1 + _SETTLED):
                step /= 2
            self._mode, (value, residuals) = self._mode + step, trial
        return value, residuals, system


class _Pattern:
    """The entries of H that rows add to. The first factor's `n` effects lead, and `m` follow.

    places : (n_rows, k) the effects that each row has
    entries : (n_rows, k, k) for each two of those, the number of their entry
    own, crossed, mirrored, rest : for each block of H, its entries' numbers, rows and columns.
        The first factor's own block is held as (n, size), for its levels share no effect
    """

    def __init__(self, factors: list[Factor]) -> None:
        ends = np.cumsum([0, *(factor.size * factor.n_levels for factor in factors)]).tolist()
        # With one factor, an idle effect saves a special case.
        self.size, self.n, self.m = _, n, m = factors[0].size, ends[1], max(ends[-1] - ends[1], 1)
        if n * m > _MAX_CROSSED_VALUES:
            raise InputError(
                f"A logistic model cannot cross {n:,} random effects with {m:,}. The limit is"
                f" {_MAX_CROSSED_VALUES:,} combinations."
            )
        self.places = np.hstack([f.places + end for f, end in zip(factors, ends, strict=False)])
        keys = self.places[:, :, None] * (n + m) + self.places[:, None, :]
        entries, distinct = pd.factorize(keys.ravel())
        self.entries, self.n_entries = entries.reshape(keys.shape), len(distinct)
        i, j = np.divmod(distinct, n + m)
        numbers, kinds = np.arange(len(distinct)), 2 * (i >= n) + (j >= n)
        cells = [(i, j % self.size), (i, j - n), (j, i - n), (i - n, j - n)]
        self.own, self.crossed, self.mirrored, self.rest = (
            (numbers[kinds == kind], (rows[kinds == kind], columns[kinds == kind]))
            for kind, (rows, columns) in enumerate(cells)
        )

    def matrix(self, a: np.ndarray) -> Any:
        """A, from the (n_rows, k) values at `places`."""
        return _sparse_rows(a, self.places, self.n + self.m)

    def outer(self, a: np.ndarray) -> Any:
        """The matrix that takes the rows' weights to the entries of A'WA."""
        return _sparse_rows(np.einsum("ni,nj->nij", a, a), self.entries, self.n_entries).T


def _sparse_rows(values: np.ndarray, columns: np.ndarray, width: int) -> Any:
    starts = np.arange(0, values.size + 1, values[0].size)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (len(values), width))


class _System:
    """H, from the entries of A'WA, with the first factor eliminated level by level."""

    def __init__(self, pattern: _Pattern, values: np.ndarray) -> None:
        self._pattern = p = pattern
        n, m, k = p.n, p.m, p.size
        own, rest = np.tile(np.eye(k), (n // k, 1)), np.eye(m)
        own[p.own[1]] += values[p.own[0]]
        rest[p.rest[1]] += values[p.rest[0]]
        self._levels, log_determinants = invert(own.reshape(-1, k, k))
        self._carried: Any
        crossed: Any
        if m < _FEW_EFFECTS or len(p.crossed[0]) > _DENSE_SHARE * n * m:
            crossed = np.zeros((n, m))
            crossed[p.crossed[1]] = values[p.crossed[0]]
            self._carried = self._by_level(crossed)
        else:
            crossed = sparse.csr_array((values[p.crossed[0]], p.crossed[1]), (n, m))
            steps = np.arange(n // k + 1)
            self._carried = sparse.bsr_array((self._levels, steps[:-1], steps)).tocsr() @ crossed
        self._factor = cho_factor(rest - dense(crossed.T @ self._carried), check_finite=False)
        self.log_determinant = log_determinants.sum() + 2 * np.log(np.diag(self._factor[0])).sum()

    def solve(self, right: np.ndarray) -> np.ndarray:
        first, rest = right[: self._pattern.n], right[self._pattern.n :]
        rest = cho_solve(self._factor, rest - self._carried.T @ first, check_finite=False)
        return np.concatenate([self._by_level(first) - self._carried @ rest, rest])

    def inverse(self) -> np.ndarray:
        """H⁻¹ at the pattern's entries."""
        p, shape = self._pattern, (len(self._levels), self._pattern.size, -1)
        rest = cho_solve(self._factor, np.eye(p.m), check_finite=False)
        crossed = self._carried @ -rest
        own = self._levels - crossed.reshape(shape) @ dense(self._carried).reshape(shape).mT
        values, blocks = np.empty(p.n_entries), [own.reshape(p.n, -1), crossed, crossed, rest]
        for (numbers, at), block in zip(
            [p.own, p.crossed, p.mirrored, p.rest], blocks, strict=True
        ):
            values[numbers] = block[at]
        return values

    def _by_level(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of the first factor's own block, times its rows."""
        return (self._levels @ rows.reshape(*self._levels.shape[:2], -1)).reshape(rows.shape)
