"""The profiled REML criterion, or the deviance, and exact derivatives, for a batch of responses.

The parameters are the entries of each term's covariance G, relative to the residual variance.
With V = I + Z G Z', V_i its derivative in entry i, and P the REML projection, the derivatives
follow from tr(P V_i), y'P V_i P y, tr(P V_i P V_j) and y'P V_i P V_j P y.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .layout import Block
from .products import Products

_SHORTEST_STACK = 400


@dataclass(frozen=True)
class Derivatives:
    """Of the criterion. `trace` is tr(P V_i), and `information` the expected Hessian."""

    gradient: np.ndarray
    hessian: np.ndarray
    trace: np.ndarray
    information: np.ndarray


class Criterion:
    """The model solved at the covariance `entries`, (batch, n_parameters).

    Without `fixed`, the fixed effects are held at zero.
    """

    def __init__(
        self, products: Products, blocks: list[Block], entries: np.ndarray, fixed: bool = True
    ) -> None:
        self._products, self._first, self._others = products, blocks[0], blocks[1:]
        self._n_parameters = entries.shape[1]
        own, *self._covariances = (block.covariance(entries) for block in blocks)
        width, n_random = products.gram.shape[-1], blocks[-1].columns.stop
        self._fixed = slice(n_random, width - 1 if fixed else n_random)
        self.df = products.n_rows - (self._fixed.stop - self._fixed.start)

        within = np.eye(own.shape[-1]) + product(own[:, None], products.patterns)
        self._shrink, log_within = invert(within)
        sums = products.spread(self._level_weights(own))
        # With the first factor eliminated: W'V⁻¹W, then W'V⁻¹ V_i V⁻¹W for each of its entries.
        schur = np.subtract(products.gram, sums[:, 0], out=sums[:, 0])
        self._changes = sums[:, 1:]

        # The mixed-model equations in a form that needs no inverse of G, which may be singular.
        system = self._weigh(schur)
        ones = np.r_[:n_random, self._fixed.stop : width]
        system[:, ones, ones] += 1
        sign, log_determinant = np.linalg.slogdet(system)
        system[sign == 0] = np.eye(width)
        self._solver = np.linalg.inv(system.mT)
        solved = self._solver[:, None] @ sums
        self._projected, self._solved_changes = solved[:, 0], solved[:, 1:]

        # The response less its fit, as a combination of W's columns.
        self._scores = self._projected[..., -1:]
        self._residual = -self._weigh(self._scores)
        self._residual[:, -1] = 1
        penalty = -(self._residual * self._scores)[:, :n_random, 0].sum(axis=1)
        self.rss = (self._residual.mT @ schur @ self._residual)[:, 0, 0] + penalty
        log_determinant += log_within @ products.counts
        valid = (sign > 0) & (self.rss > 0)
        self.rss[~valid] = 1
        self._log_determinant = np.where(valid, log_determinant, np.inf)

    @property
    def value(self) -> np.ndarray:
        return self._log_determinant + self.df * (1 + np.log(2 * np.pi * self.rss / self.df))

    @property
    def coefficients(self) -> np.ndarray:
        """(batch, p) fixed effects."""
        return -self._residual[:, self._fixed, 0]

    @property
    def covariance(self) -> np.ndarray:
        """(batch, p, p), of the fixed effects."""
        return self._solver[:, self._fixed, self._fixed] * (self.rss / self.df)[:, None, None]

    def derivatives(self) -> Derivatives:
        trace, form, trace_2, form_2 = self._moments
        weight = (self.df / self.rss)[:, None]
        form_2 = 2 * form_2 - _outer(form) / self.rss[:, None, None]
        information = trace_2 - _outer(trace) / self.df
        return Derivatives(
            trace - weight * form, weight[..., None] * form_2 - trace_2, trace, information
        )

    def log_variance_gradient(self, contrasts: np.ndarray) -> np.ndarray:
        """(batch, m, n_parameters): how the log variance of each of (m, p) contrasts changes."""
        solved = self._solver[:, :, self._fixed] @ contrasts.T
        weighed = self._weigh(solved)
        parts = [np.einsum("bidm,bdm->bmi", self._changes @ weighed[:, None], weighed)]
        for block in self._others:
            rows = block.by_effect(solved).reshape(len(solved), block.size, -1, len(contrasts))
            parts.append(np.einsum("balm,bclm->bmac", rows, rows).reshape(*parts[0].shape[:2], -1))
            parts[-1] = parts[-1] @ block.flat_basis.T
        variances = np.einsum("bpm,mp->bm", solved[:, self._fixed], contrasts)
        of_rss = self._moments[1] / self.rss[:, None]
        return np.concatenate(parts, axis=2) / variances[..., None] - of_rss[:, None]

    def _level_weights(self, own: np.ndarray) -> np.ndarray:
        """M = N G for each pattern, then its derivatives N E N', where N is `_shrink`."""
        batch, n_patterns, size, _ = self._shrink.shape
        stacked = self._shrink.reshape(batch, -1, size)
        # Side by side, since each product of tiny matrices costs more than its arithmetic.
        turned = stacked @ np.hstack(list(self._first.basis))
        moved = turned.reshape(batch, n_patterns, -1, size) @ self._shrink.mT
        moved = np.moveaxis(moved.reshape(batch, n_patterns, size, -1, size), 3, 1)
        return np.concatenate([(stacked @ own).reshape(batch, 1, -1, size, size), moved], axis=1)

    def _weigh(self, rows: np.ndarray) -> np.ndarray:
        """Multiply (batch, ..., d, m) by G in random rows, 1 in fixed rows and 0 in the rest."""
        weighed = np.empty(rows.shape)
        for block, covariance in zip(self._others, self._covariances, strict=True):
            covariance = np.expand_dims(covariance, tuple(range(1, rows.ndim - 2)))
            np.matmul(covariance, block.by_effect(rows), out=block.by_effect(weighed))
        weighed[..., self._fixed, :] = rows[..., self._fixed, :]
        weighed[..., self._fixed.stop :, :] = 0
        return weighed

    @cached_property
    def _moments(self) -> tuple[np.ndarray, ...]:
        """tr(P V_i), y'P V_i P y, and the two second-order terms."""
        batch, n = len(self.rss), self._n_parameters
        trace, form = np.empty((2, batch, n))
        trace_2, form_2 = np.empty((2, batch, n, n))
        own = self._first.parameters
        trace[:, own], form[:, own], trace_2[:, own, own], form_2[:, own, own] = self._own_moments()

        # V_i P y for the other factors, as combinations of W's columns.
        moves = np.zeros((batch, n, self._scores.shape[1]))
        for index, block in enumerate(self._others):
            at, flat = block.parameters, block.flat_basis
            moved = block.basis @ block.by_effect(self._scores)[:, None]
            moves[:, at, block.columns] = moved.reshape(batch, len(flat), -1)
            diagonal = np.einsum("balcl->bac", self._between(block, block))
            trace[:, at] = diagonal.reshape(batch, -1) @ flat.T
            crossed = (
                block.by_effect(self._solved_changes) @ block.by_effect(self._solver).mT[:, None]
            )
            trace_2[:, own, at] = crossed.reshape(batch, own.stop, -1) @ flat.T
            trace_2[:, at, own] = trace_2[:, own, at].mT
            for other in self._others[: index + 1]:
                between = self._between(block, other).transpose(0, 2, 4, 1, 3)
                between = between.reshape(batch, -1, *between.shape[3:])
                traces = _paired_traces(between.mT, between, block, other)
                trace_2[:, at, other.parameters] = traces
                trace_2[:, other.parameters, at] = traces.mT
        rest = slice(own.stop, n)
        moves = moves[:, rest]
        form[:, rest] = (moves @ self._scores)[..., 0]
        form_2[:, rest, rest] = moves @ self._projected @ moves.mT
        form_2[:, rest, own] = moves @ (self._solved_changes @ self._residual[:, None])[..., 0].mT
        form_2[:, own, rest] = form_2[:, rest, own].mT
        return trace, form, trace_2, form_2

    def _own_moments(self) -> tuple[np.ndarray, ...]:
        batch, products, first = len(self.rss), self._products, self._first
        matrices = np.stack([self._weigh(self._solver), self._residual * self._residual.mT], axis=1)
        shrink = self._shrink[:, None]
        gathered = product(product(shrink.mT, products.gather(matrices)), shrink)
        explained, fitted = gathered[:, 0], gathered[:, 1]
        precision = product(products.patterns, self._shrink)
        total = products.counts[..., None, None] * precision
        flat = first.flat_basis.T
        weighed = self._weigh(self._solved_changes)
        shape = (batch, weighed.shape[1], -1)
        moves = (self._changes @ self._residual[:, None])[..., 0]
        weighed_moves = (weighed @ self._residual[:, None])[..., 0]
        return (
            (total - explained).sum(axis=1).reshape(batch, -1) @ flat,
            fitted.sum(axis=1).reshape(batch, -1) @ flat,
            _paired_traces(total - 2 * explained, precision, first, first)
            + weighed.reshape(shape) @ weighed.mT.reshape(shape).mT,
            _paired_traces(fitted, precision, first, first) - moves @ weighed_moves.mT,
        )

    def _between(self, rows: Block, columns: Block) -> np.ndarray:
        """Z'PZ between two factors, as (batch, k, n_levels, k, n_levels)."""
        part = self._projected[:, rows.columns, columns.columns]
        k, m = rows.size, columns.size
        return part.reshape(len(part), k, part.shape[1] // k, m, -1)


class Deviance(Criterion):
    """The criterion of maximum likelihood, whose determinant and traces have V⁻¹ in place of P."""

    def __init__(self, products: Products, blocks: list[Block], entries: np.ndarray) -> None:
        super().__init__(products, blocks, entries)
        self._plain = plain = Criterion(products, blocks, entries, fixed=False)
        self.df = plain.df
        self._log_determinant = np.where(self.value < np.inf, plain._log_determinant, np.inf)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, ...]:
        (trace, _, trace_2, _), (_, form, _, form_2) = self._plain._moments, super()._moments
        return trace, form, trace_2, form_2


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None, :]


def _paired_traces(left: np.ndarray, right: np.ndarray, rows: Block, columns: Block) -> np.ndarray:
    """tr(L E_i R E_j) summed over axis 1, for the basis matrices E of two factors."""
    batch, count, k, m = right.shape
    sums = left.reshape(batch, count, -1).mT @ right.reshape(batch, count, -1)
    sums = sums.reshape(batch, m, k, k, m).transpose(0, 2, 3, 4, 1).reshape(batch, k * k, m * m)
    return rows.flat_basis @ sums @ columns.flat_basis.T


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`. NumPy calls BLAS for each matrix, which at 2 x 2 outweighs the arithmetic."""
    if left.shape[-1] != 2 or max(left.size, right.size) < 4 * _SHORTEST_STACK:
        return left @ right
    result = np.empty(np.broadcast_shapes(left.shape, right.shape))
    for i, j in np.ndindex(2, 2):
        result[..., i, j] = left[..., i, 0] * right[..., 0, j] + left[..., i, 1] * right[..., 1, j]
    return result


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses, and the logs of the determinants' sizes."""
    if matrices.shape[-1] == 1:
        return 1 / matrices, np.log(np.abs(matrices[..., 0, 0]))
    if matrices.shape[-1] != 2:
        return np.linalg.inv(matrices), np.linalg.slogdet(matrices)[1]
    (a, b), (c, d) = np.moveaxis(matrices, (-2, -1), (0, 1))
    determinant = a * d - b * c
    inverse = np.stack([d, -b, -c, a], axis=-1) / determinant[..., None]
    return inverse.reshape(matrices.shape), np.log(np.abs(determinant))
