"""From rows to cross-products: once for the design, then a little for each response."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from plumbing import InputError

from .design import Effects
from .layout import Factor
from .products import LevelProducts, PatternProducts, Products, dense
from .symmetric import entry_numbers, pack

MAX_DENSE_COLUMNS = 8000
_MAX_TABLE_VALUES = 5_000_000
_MAX_TABLE_WORK = 200_000_000
_DENSE_SHARE = 0.05
_VALUES_PER_BATCH = 600_000
_ROW_VALUES_PER_BATCH = 8_000_000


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
        if n_random > MAX_DENSE_COLUMNS:
            raise InputError(
                f"Beside those of {self._first.groupings[0].name}, the model has {n_random:,}"
                f" random effects, and the limit is {MAX_DENSE_COLUMNS:,}."
            )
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
