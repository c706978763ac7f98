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
from scipy import sparse

from .symmetric import from_traces, pack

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
