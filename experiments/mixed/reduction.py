"""From rows to cross-products: once for the design, then a little for each response."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from plumbing import InputError

from .design import Effects, Grouping
from .products import LevelProducts, PatternProducts, Products, dense
from .symmetric import pack, unpack

MAX_DENSE_COLUMNS = 8000
_MAX_TABLE_VALUES = 20_000_000
_MAX_TABLE_WORK = 500_000_000
_DENSE_SHARE = 0.05


@dataclass(frozen=True)
class Reduced:
    """Responses less their least-squares fit, `offset` (batch, p), in units of `scale` (batch,).

    Where that fit is exact, `scale` is NaN.
    """

    products: Products
    offset: np.ndarray
    scale: np.ndarray


class Reduction:
    """A design's cross-products. The first grouping factor is the one eliminated."""

    def __init__(self, fixed: Effects, groupings: list[Grouping]) -> None:
        first, *others = groupings
        n_random = sum(grouping.size * grouping.n_levels for grouping in others)
        if n_random > MAX_DENSE_COLUMNS:
            raise InputError(
                f"Beside those of {first.name}, the model has {n_random:,} random effects,"
                f" and the limit is {MAX_DENSE_COLUMNS:,}."
            )
        self._fixed = fixed.values
        self._size, self._n_levels = first.size, first.n_levels
        self._width = n_random + fixed.size + 1
        own = _model_matrix(first, by_level=True)
        blocks = [_model_matrix(grouping, by_level=False) for grouping in others]
        self._random = sparse.hstack([own, *blocks], format="csr")
        rest = self._random[:, own.shape[1] :]
        self._gram = np.zeros((self._width, self._width))
        beside = rest.T @ fixed.values
        self._gram[:-1, :-1] = np.block(
            [[dense(rest.T @ rest), beside], [beside.T, fixed.values.T @ fixed.values]]
        )
        empty = sparse.csr_array((own.shape[1], 1))
        parts = [own.T @ rest, sparse.csr_array(own.T @ fixed.values), empty]
        self._crossed: Any = sparse.hstack(parts, format="csr")

        effects = np.hstack([term.values for term in first.terms])
        grams = (own.T @ effects).reshape(first.n_levels, first.size, first.size)
        keys = pd.DataFrame(pack(grams).round(9) + 0.0)
        self._pattern = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy()
        self._patterns = grams[np.unique(self._pattern, return_index=True)[1]]
        self._n_features = len(self._patterns) * keys.shape[1]
        level_entries = np.diff(self._crossed.indptr[:: first.size]).astype(float)
        self._by_pattern = (
            self._n_features * self._width**2 <= _MAX_TABLE_VALUES
            and level_entries @ level_entries <= _MAX_TABLE_WORK
        )
        if self._by_pattern:
            self._table, self._to_border = self._tabulate()
        else:
            self._pattern, self._patterns = np.arange(first.n_levels), grams
            if self._crossed.nnz > _DENSE_SHARE * np.prod(self._crossed.shape, dtype=float):
                self._crossed = self._crossed.toarray()

    @property
    def values_per_response(self) -> int:
        """Roughly, the numbers that one response occupies while it is fitted."""
        n_entries = self._size * (self._size + 1) // 2
        border = self._n_features * self._width * self._by_pattern
        return int((1 + n_entries) * (self._width**2 + self._patterns.size) + border)

    def reduce(self, responses: np.ndarray) -> Reduced:
        """The products of (batch, n_rows) responses."""
        residuals = np.array(responses.T, dtype=float, order="C")
        n_rows = len(residuals)
        offset = self._fixed.T @ residuals / n_rows
        residuals -= self._fixed @ offset
        variance = np.einsum("ij,ij->j", residuals, residuals) / n_rows
        exact = variance <= 1e-24 * (offset**2).sum(axis=0)
        scale = np.sqrt(np.where(exact, np.inf, variance))
        own, rest = np.split(self._random.T @ residuals / scale, [self._crossed.shape[0]])
        gram = np.repeat(self._gram[None], len(scale), axis=0)
        gram[:, -1, : len(rest)] = gram[:, : len(rest), -1] = rest.T
        gram[:, -1, -1] = n_rows
        shared = (self._patterns, np.bincount(self._pattern)[None], np.array([n_rows]), gram)
        products: Products
        if self._by_pattern:
            products = PatternProducts(*shared, self._table, self._border(own))
        else:
            products = LevelProducts(*shared, self._crossed, own.T.copy())
        return Reduced(products, offset.T, np.where(exact, np.nan, scale))

    def _tabulate(self) -> tuple[np.ndarray, Any]:
        """The table, and the sparse map from Z'y to the border."""
        size, width = self._size, self._width
        by_level = self._crossed.reshape((self._n_levels, size * width)).tocsr()
        sums = dense(self._by_pattern_columns(by_level).T @ by_level)
        sums = sums.reshape(-1, size, width, size, width).transpose(0, 1, 3, 2, 4)
        entries = unpack(np.eye(size * (size + 1) // 2), size).reshape(-1, size * size)
        table = entries @ sums.reshape(-1, size * size, width * width)
        # Entry (a, c) of M multiplies row a of B by element c of Z'y, and the reverse.
        crossed = self._crossed.tocoo()
        level, row = np.divmod(crossed.row.astype(np.int64), size)
        entry = unpack(np.arange(len(entries), dtype=float), size).astype(int)[row]
        targets = (self._pattern[level, None] * len(entries) + entry) * width + crossed.col[:, None]
        sources = level[:, None] * size + np.arange(size)
        to_border = sparse.csc_array(
            (np.repeat(crossed.data, size), (targets.ravel(), sources.ravel())),
            shape=(self._n_features * width, self._crossed.shape[0]),
        )
        return table.reshape(1, self._n_features, -1), to_border

    def _by_pattern_columns(self, by_level: Any) -> Any:
        """Each level's row moved into a block of columns that belongs to its pattern."""
        width = by_level.shape[1]
        columns = by_level.indices + width * np.repeat(self._pattern, np.diff(by_level.indptr))
        shape = (self._n_levels, width * len(self._patterns))
        return sparse.csr_array((by_level.data, columns, by_level.indptr), shape=shape)

    @cached_property
    def _sum_by_pattern(self) -> Any:
        return sparse.csr_array(
            (np.ones(self._n_levels), (self._pattern, np.arange(self._n_levels)))
        )

    def _border(self, own: np.ndarray) -> np.ndarray:
        border = (self._to_border @ own).reshape(len(self._patterns), -1, self._width, own.shape[1])
        levels = own.reshape(self._n_levels, self._size, -1)
        for entry, (a, c) in enumerate(zip(*np.triu_indices(self._size), strict=True)):
            squares = self._sum_by_pattern @ (levels[:, a] * levels[:, c])
            border[:, entry, -1] = squares * (1 + (a != c))
        return np.moveaxis(border.reshape(self._n_features, self._width, -1), -1, 0).copy()


def _model_matrix(grouping: Grouping, *, by_level: bool) -> Any:
    """A factor's sparse columns, with those of one level together, or else those of one effect."""
    values = np.hstack([term.values for term in grouping.terms])
    codes, effects = grouping.codes[:, None], np.arange(grouping.size)
    columns = codes * grouping.size + effects if by_level else effects * grouping.n_levels + codes
    starts = np.arange(0, values.size + 1, grouping.size)
    shape = (len(values), grouping.size * grouping.n_levels)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=shape)
