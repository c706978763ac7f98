"""The cross-products that a fit needs, so that the optimiser never returns to the rows.

The largest grouping factor, with model matrix Z, is eliminated level by level. All other columns
(the other factors' effects, the fixed effects and last the response) form W. A level enters the
likelihood only through its k x k block of Z'Z, its *pattern*, and its k rows of Z'W, called B.
Every sum over levels has the form sum(B' M B), where M depends on the pattern alone.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .design import Effects
from .layout import Factor, entry_numbers, from_traces, pack

_MAX_TABLE_VALUES = 5_000_000
_MAX_TABLE_WORK = 200_000_000
_DENSE_SHARE = 0.05
_VALUES_PER_BATCH = 600_000
_ROW_VALUES_PER_BATCH = 8_000_000
_VALUES_PER_STEP = 4_000_000


@dataclass(frozen=True)
class Products(ABC):
    """Cross-products for a batch of responses.

    patterns : (n_patterns, k, k)
    counts : (n_patterns,) levels with each pattern
    gram : (batch, d, d), W'W
    """

    patterns: np.ndarray
    counts: np.ndarray
    n_rows: int
    gram: np.ndarray

    def __len__(self) -> int:
        return len(self.gram)

    @abstractmethod
    def take(self, members: np.ndarray) -> Self:
        """The products of some responses."""

    @abstractmethod
    def spread(self, weights: np.ndarray) -> np.ndarray:
        """sum(B' M B) over levels: M as (batch, c, n_patterns, k, k) gives (batch, c, d, d)."""

    @abstractmethod
    def gather(self, matrices: np.ndarray) -> np.ndarray:
        """sum(B K B') by pattern: K as (batch, c, d, d) gives (batch, c, n_patterns, k, k)."""


@dataclass(frozen=True)
class PatternProducts(Products):
    """Levels of one pattern summed in advance, which makes each sum one matrix product.

    table : (n_features, d * d), sparse or dense: for each entry of each M, what it multiplies
    border : (batch, n_features, d), the response's row, left empty in `table`
    """

    table: Any
    border: np.ndarray

    def take(self, members: np.ndarray) -> Self:
        return replace(self, gram=self.gram[members], border=self.border[members])

    def spread(self, weights: np.ndarray) -> np.ndarray:
        packed = pack(weights).reshape(*weights.shape[:2], -1)
        sums = _multiply(self.table.T, packed)
        sums = sums.reshape(*weights.shape[:2], *self.gram.shape[1:])
        sums[..., -1, :] = sums[..., -1] = packed @ self.border
        return sums

    def gather(self, matrices: np.ndarray) -> np.ndarray:
        edge = matrices[..., -1, :].copy()
        edge[..., :-1] *= 2
        traces = _multiply(self.table, matrices.reshape(*matrices.shape[:2], -1))
        traces += edge @ self.border.mT
        n_patterns, size, _ = self.patterns.shape
        return from_traces(traces.reshape(*matrices.shape[:2], n_patterns, -1), size)


def _multiply(table: Any, vectors: np.ndarray) -> np.ndarray:
    """A matrix times each of (batch, c, n) vectors."""
    rows = (table @ vectors.reshape(-1, vectors.shape[-1]).T).T
    return np.ascontiguousarray(rows).reshape(*vectors.shape[:2], -1)


@dataclass(frozen=True)
class LevelProducts(Products):
    """Each level as its own pattern, for designs whose table would be too large.

    crossed : (n_levels * k, d) Z'W, sparse or dense, with the response's column empty
    response : (batch, n_levels * k) Z'y
    """

    crossed: Any
    response: np.ndarray

    def take(self, members: np.ndarray) -> Self:
        return replace(self, gram=self.gram[members], response=self.response[members])

    def spread(self, weights: np.ndarray) -> np.ndarray:
        steps = np.arange(len(self.patterns) + 1)
        sums = np.empty((*weights.shape[:2], *self.gram.shape[1:]))
        for index in np.ndindex(weights.shape[:2]):
            blocks = sparse.bsr_array((weights[index], steps[:-1], steps)).tocsr()
            sums[index] = dense(self.crossed.T @ (blocks @ self.crossed))
            response = self.response[index[0]]
            weighted = blocks @ response
            edge = self.crossed.T @ weighted
            edge[-1] = response @ weighted
            sums[index][-1, :] = sums[index][:, -1] = edge
        return sums

    def gather(self, matrices: np.ndarray) -> np.ndarray:
        (n_levels, size, _), width = self.patterns.shape, self.gram.shape[-1]
        sums = np.empty((*matrices.shape[:2], n_levels, size, size))
        step = max(1, _VALUES_PER_STEP // (size * width))
        for start in range(0, n_levels, step):
            rows = slice(start * size, (start + step) * size)
            crossed = self.crossed[rows]
            whole = dense(crossed).copy()
            for index in np.ndindex(matrices.shape[:2]):
                whole[:, -1] = self.response[index[0], rows]
                left = crossed @ matrices[index] + whole[:, -1:] * matrices[index][-1]
                shape = (-1, size, width)
                sums[index][start : start + step] = left.reshape(shape) @ whole.reshape(shape).mT
        return sums


def dense(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


@dataclass(frozen=True)
class Reduced:
    """Responses less their least-squares fit, `offset` (batch, p), in units of `scale` (batch,).

    Where that fit is exact, `scale` is NaN.
    """

    products: Products
    offset: np.ndarray
    scale: np.ndarray


class Reduction:
    """A design's cross-products. The first factor is the one eliminated."""

    def __init__(self, fixed: Effects, factors: list[Factor]) -> None:
        self._first, *others = factors
        n_random = sum(factor.size * factor.n_levels for factor in others)
        size, n_levels = self._first.size, self._first.n_levels
        self.width = n_random + fixed.size + 1
        self._fixed = fixed.values
        self._own = _model_matrix(self._first, by_level=True)
        blocks = [_model_matrix(factor, by_level=False) for factor in others]
        self._rest = sparse.hstack([sparse.csr_array((len(fixed.values), 0)), *blocks], "csr")
        beside = self._rest.T @ self._fixed
        self._gram = np.zeros((1, self.width, self.width))
        self._gram[0, :-1, :-1] = np.block(
            [[dense(self._rest.T @ self._rest), beside], [beside.T, self._fixed.T @ self._fixed]]
        )
        # The last of W's columns is left empty for the response.
        own_fixed = sparse.csr_array(np.pad(self._own.T @ self._fixed, [(0, 0), (0, 1)]))
        self._crossed = sparse.hstack([self._own.T @ self._rest, own_fixed], "csr")

        grams = (self._own.T @ self._first.values).reshape(n_levels, size, size)
        keys = pd.DataFrame(pack(grams).round(9) + 0.0)
        pattern = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy()
        self._entry = entry_numbers(size)
        self._n_entries = keys.shape[1]
        self._n_features = (int(pattern.max()) + 1) * self._n_entries
        level_lengths = np.diff(self._crossed.indptr[::size]).astype(float)
        work = level_lengths @ level_lengths
        self._by_pattern = (
            min(work, self._n_features * self.width**2) <= _MAX_TABLE_VALUES
            and self._n_features * self.width <= _MAX_TABLE_VALUES
            and work <= _MAX_TABLE_WORK
        )
        if not self._by_pattern:
            pattern = np.arange(n_levels)
            if self._crossed.nnz > _DENSE_SHARE * n_levels * size * self.width:
                self._crossed = self._crossed.toarray()
        self._pattern = pattern
        self._patterns = grams[np.unique(pattern, return_index=True)[1]]
        self._members = sparse.csr_array((np.ones(n_levels), (pattern, np.arange(n_levels))))

    @property
    def batch_size(self) -> int:
        """Enough responses to hide Python's overhead, and few enough to stay in the cache."""
        values = (1 + self._n_entries) * (self.width**2 + self._patterns.size)
        if self._by_pattern:
            values += self._n_features * self.width
        return max(1, min(_VALUES_PER_BATCH // values, _ROW_VALUES_PER_BATCH // len(self._fixed)))

    def reduce(self, responses: np.ndarray) -> Reduced:
        """The products of (batch, n_rows) responses."""
        residuals = np.array(responses.T, dtype=float, order="C")
        n_rows = len(residuals)
        offset = self._fixed.T @ residuals / n_rows
        residuals -= self._fixed @ offset
        variance = np.einsum("ij,ij->j", residuals, residuals) / n_rows
        exact = variance <= 1e-24 * (offset**2).sum(axis=0)
        scale = np.sqrt(np.where(exact, np.inf, variance))
        own = self._own.T @ residuals / scale
        gram, random = self._gram.repeat(len(responses), axis=0), slice(self._rest.shape[1])
        gram[:, -1, random] = gram[:, random, -1] = (self._rest.T @ residuals / scale).T
        gram[:, -1, -1] = n_rows
        shared = (self._patterns, np.bincount(self._pattern), n_rows, gram)
        products: Products
        if self._by_pattern:
            products = PatternProducts(*shared, self._table, self._border(own))
        else:
            products = LevelProducts(*shared, self._crossed, own.T.copy())
        return Reduced(products, offset.T, np.where(exact, np.nan, scale))

    @cached_property
    def _table(self) -> Any:
        by_level = self._crossed.reshape((self._first.n_levels, -1)).tocsr()
        pattern, i, j, values = _sum_outer_products(by_level, self._pattern)
        feature = pattern * self._n_entries + self._entry[i // self.width, j // self.width]
        cell = i % self.width * self.width + j % self.width
        table = sparse.csr_array((values, (feature, cell)), (self._n_features, self.width**2))
        return table.toarray() if table.nnz > _DENSE_SHARE * np.prod(table.shape) else table

    @cached_property
    def _to_border(self) -> Any:
        """Entry (a, c) of M multiplies row a of B by element c of Z'y, and the reverse."""
        size, crossed = self._first.size, self._crossed.tocoo()
        level, row = np.divmod(crossed.row.astype(np.int64), size)
        features = self._pattern[level, None] * self._n_entries + self._entry[row]
        targets = features * self.width + crossed.col[:, None]
        sources = level[:, None] * size + np.arange(size)
        return sparse.csc_array(
            (np.repeat(crossed.data, size), (targets.ravel(), sources.ravel())),
            shape=(self._n_features * self.width, crossed.shape[0]),
        )

    def _border(self, own: np.ndarray) -> np.ndarray:
        border = (self._to_border @ own).reshape(-1, self._n_entries, self.width, own.shape[1])
        levels = own.reshape(self._first.n_levels, self._first.size, -1)
        for entry, (a, c) in enumerate(zip(*np.triu_indices(self._first.size), strict=True)):
            border[:, entry, -1] = (1 + (a != c)) * (self._members @ (levels[:, a] * levels[:, c]))
        return np.moveaxis(border.reshape(self._n_features, self.width, -1), -1, 0).copy()


def _model_matrix(factor: Factor, *, by_level: bool) -> Any:
    """A factor's sparse columns, with those of one level together, or else those of one effect."""
    values, size = factor.values, factor.size
    codes, effects = factor.codes[:, None], np.arange(size)
    columns = codes * size + effects if by_level else effects * factor.n_levels + codes
    starts = np.arange(0, values.size + 1, size)
    shape = (len(values), size * factor.n_levels)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=shape)


def _sum_outer_products(rows: Any, groups: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each group's sum of its rows' outer products, as (group, i, j, value) of the entries."""
    width = rows.shape[1]
    columns = rows.indices + width * np.repeat(groups, np.diff(rows.indptr))
    shape = (rows.shape[0], width * (int(groups.max()) + 1))
    sums = (sparse.csr_array((rows.data, columns, rows.indptr), shape=shape).T @ rows).tocoo()
    return *np.divmod(sums.row.astype(np.int64), width), sums.col, sums.data
