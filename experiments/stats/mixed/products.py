"""The cross-products that a fit needs, so that the optimiser never returns to the rows.

The largest grouping factor, with model matrix Z, is eliminated level by level. All other columns
(the other factors' effects, the fixed effects and last the response) form W. A level enters the
likelihood only through its k x k block of Z'Z, its *pattern*, and its k rows of Z'W, called B.
Every sum over levels has the form sum(B' M B), where M depends on the pattern alone.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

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
    """Cross-products for a batch of responses. An array that they share has a first axis of 1.

    patterns : (n_patterns, k, k)
    counts : (batch, n_patterns) levels with each pattern
    n_rows : (batch,)
    gram : (batch, d, d), W'W
    """

    patterns: np.ndarray
    counts: np.ndarray
    n_rows: np.ndarray
    gram: np.ndarray

    _UNBATCHED: ClassVar[tuple[str, ...]] = ("patterns", "crossed")

    def __len__(self) -> int:
        return len(self.gram)

    def take(self, members: np.ndarray) -> Self:
        """The products of some responses."""
        arrays = {f.name: getattr(self, f.name) for f in fields(self)}
        batched = (n for n, a in arrays.items() if n not in self._UNBATCHED and a.shape[0] > 1)
        taken = {name: arrays[name][members] for name in batched}
        return replace(self, **taken | {"gram": self.gram[members]})

    @abstractmethod
    def spread(self, weights: np.ndarray) -> np.ndarray:
        """sum(B' M B) over levels: M as (batch, c, n_patterns, k, k) gives (batch, c, d, d)."""

    @abstractmethod
    def gather(self, matrices: np.ndarray) -> np.ndarray:
        """sum(B K B') by pattern: K as (batch, c, d, d) gives (batch, c, n_patterns, k, k)."""


@dataclass(frozen=True)
class PatternProducts(Products):
    """Levels of one pattern summed in advance, which makes each sum one matrix product.

    table : (batch, n_features * d * d) sparse: for each entry of each M, what it multiplies
    border : (batch, n_features, d), the response's row, left empty in `table`
    """

    table: Any
    border: np.ndarray

    def spread(self, weights: np.ndarray) -> np.ndarray:
        packed = pack(weights).reshape(*weights.shape[:2], -1)
        sums = self._multiply(self._blocks.T, packed)
        sums = sums.reshape(*weights.shape[:2], *self.gram.shape[1:])
        sums[..., -1, :] = sums[..., -1] = packed @ self.border
        return sums

    def gather(self, matrices: np.ndarray) -> np.ndarray:
        edge = matrices[..., -1, :].copy()
        edge[..., :-1] *= 2
        traces = self._multiply(self._blocks, matrices.reshape(*matrices.shape[:2], -1))
        traces += edge @ self.border.mT
        n_patterns, size, _ = self.patterns.shape
        return from_traces(traces.reshape(*matrices.shape[:2], n_patterns, -1), size)

    @cached_property
    def _blocks(self) -> Any:
        """The tables of the batch along a diagonal."""
        count, n_features, n_cells = self.table.shape[0], self.border.shape[1], self.gram[0].size
        member = np.repeat(np.arange(count), np.diff(self.table.indptr))
        feature = self.table.indices // n_cells
        places = (member * n_features + feature, (member - feature) * n_cells + self.table.indices)
        return sparse.coo_array((self.table.data, places), (count * n_features, count * n_cells))

    def _multiply(self, blocks: Any, vectors: np.ndarray) -> np.ndarray:
        """Each response's block times each of its vectors, (batch, c, n)."""
        count = self.table.shape[0]
        columns = vectors.reshape(count, -1, vectors.shape[-1]).mT.reshape(blocks.shape[1], -1)
        rows = (blocks @ columns).reshape(count, -1, columns.shape[1]).mT
        return np.ascontiguousarray(rows).reshape(*vectors.shape[:2], -1)


@dataclass(frozen=True)
class LevelProducts(Products):
    """Each level as its own pattern, for designs whose table would be too large.

    crossed : (n_levels * k, d) Z'W, sparse or dense, with the response's column empty
    response : (batch, n_levels * k) Z'y
    """

    crossed: Any
    response: np.ndarray

    def spread(self, weights: np.ndarray) -> np.ndarray:
        weights = weights * self.counts[:, None, :, None, None]
        steps = np.arange(len(self.patterns) + 1)
        sums = np.empty((*weights.shape[:2], *self.gram.shape[1:]))
        for index in np.ndindex(weights.shape[:2]):
            blocks = sparse.bsr_array((weights[index], steps[:-1], steps)).tocsr()
            sums[index] = dense(self.crossed.T @ (blocks @ self.crossed))
            response = self.response[index[0] % len(self.response)]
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
                whole[:, -1] = self.response[index[0] % len(self.response), rows]
                left = crossed @ matrices[index] + whole[:, -1:] * matrices[index][-1]
                shape = (-1, size, width)
                sums[index][start : start + step] = left.reshape(shape) @ whole.reshape(shape).mT
        return sums * self.counts[:, None, :, None, None]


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
        self._crossed = _with_response(self._own.T @ self._rest, self._own.T @ self._fixed)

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

    def reduce(self, responses: np.ndarray, kept: np.ndarray | None = None) -> Reduced:
        """The products of (batch, n_rows) responses.

        kept : (batch, n_levels) bool, if each response has only some levels of the first factor
        """
        residuals = np.array(responses.T, dtype=float, order="C")
        offset = self._fixed.T @ residuals / len(residuals)
        residuals -= self._fixed @ offset
        if kept is None:
            counts, n_rows = np.bincount(self._pattern)[None], np.array([len(residuals)])
            gram, beside = self._gram.repeat(len(responses), axis=0), np.zeros(offset.shape)
        else:
            weights = kept.astype(float)
            counts, n_rows = weights @ self._members.T, weights @ np.bincount(self._first.codes)
            residuals *= kept.T[self._first.codes]
            gram = (weights @ self._level_grams).reshape(-1, self.width, self.width).copy()
            beside = self._fixed.T @ residuals
        variance = np.einsum("ij,ij->j", residuals, residuals) / n_rows
        exact = variance <= 1e-24 * (offset**2).sum(axis=0)
        scale = np.sqrt(np.where(exact, np.inf, variance))
        own = self._own.T @ residuals / scale
        gram[:, -1, :-1] = gram[:, :-1, -1] = (
            np.vstack([self._rest.T @ residuals, beside]) / scale
        ).T
        gram[:, -1, -1] = n_rows
        shared = (self._patterns, counts, n_rows, gram)
        products: Products
        if self._by_pattern:
            table = self._table if kept is None else sparse.csr_array(weights) @ self._level_tables
            products = PatternProducts(*shared, table, self._border(own))
        else:
            products = LevelProducts(*shared, self._crossed, own.T.copy())
        return Reduced(products, offset.T, np.where(exact, np.nan, scale))

    @cached_property
    def _table(self) -> Any:
        return self._tabulate(self._pattern, merge=True)

    @cached_property
    def _level_tables(self) -> Any:
        return self._tabulate(np.arange(self._first.n_levels), merge=False)

    @cached_property
    def _level_grams(self) -> Any:
        rows = _with_response(self._rest, self._fixed)
        level, i, j, values = _sum_outer_products(rows, self._first.codes)
        shape = (self._first.n_levels, self.width**2)
        return sparse.csr_array((values, (level, i * self.width + j)), shape=shape)

    def _tabulate(self, groups: np.ndarray, *, merge: bool) -> Any:
        """The flattened table, with a row for each group of like levels, or merged into one."""
        by_level = self._crossed.reshape((self._first.n_levels, -1)).tocsr()
        group, i, j, values = _sum_outer_products(by_level, groups)
        pattern = self._pattern[np.unique(groups, return_index=True)[1]]
        feature = pattern[group] * self._n_entries + self._entry[i // self.width, j // self.width]
        place = (feature * self.width + i % self.width) * self.width + j % self.width
        shape = (1 if merge else len(pattern), self._n_features * self.width**2)
        return sparse.csr_array((values, (group * (not merge), place)), shape=shape)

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


def _with_response(random: Any, fixed: np.ndarray) -> Any:
    """Rows with W's columns, of which the last is left empty for the response."""
    return sparse.hstack([random, sparse.csr_array(np.pad(fixed, [(0, 0), (0, 1)]))], "csr")


def _sum_outer_products(rows: Any, groups: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each group's sum of its rows' outer products, as (group, i, j, value) of the entries."""
    width = rows.shape[1]
    columns = rows.indices + width * np.repeat(groups, np.diff(rows.indptr))
    shape = (rows.shape[0], width * (int(groups.max()) + 1))
    sums = (sparse.csr_array((rows.data, columns, rows.indptr), shape=shape).T @ rows).tocoo()
    return *np.divmod(sums.row.astype(np.int64), width), sums.col, sums.data
