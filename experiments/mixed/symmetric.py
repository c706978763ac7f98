"""Symmetric matrices as vectors of their upper triangles."""

from collections.abc import Sequence
from functools import cache

import numpy as np


@cache
def basis(*sizes: int) -> np.ndarray:
    """(n, k, k): a symmetric 0-1 matrix for each free entry of a block-diagonal matrix."""
    starts = np.cumsum([0, *sizes])
    entries = [np.add(np.triu_indices(size), at) for size, at in zip(sizes, starts, strict=False)]
    rows, columns = np.concatenate(entries, axis=1)
    matrices = np.zeros((len(rows), starts[-1], starts[-1]))
    matrices[np.arange(len(rows)), rows, columns] = 1
    matrices[np.arange(len(rows)), columns, rows] = 1
    return matrices


def flat_basis(*sizes: int) -> np.ndarray:
    """The same as (n, k * k)."""
    matrices = basis(*sizes)
    return matrices.reshape(len(matrices), -1)


def pack(matrices: np.ndarray) -> np.ndarray:
    """(..., k, k) to (..., k (k + 1) / 2)."""
    size = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], size * size)[..., flat_basis(size).argmax(axis=1)]


def unpack(entries: np.ndarray, *sizes: int) -> np.ndarray:
    """(..., n) to the block-diagonal matrices, (..., k, k), with those entries."""
    flat = entries.reshape(-1, entries.shape[-1]) @ flat_basis(*sizes)
    return flat.reshape(*entries.shape[:-1], sum(sizes), sum(sizes))


def from_traces(traces: np.ndarray, size: int) -> np.ndarray:
    """The symmetric matrices whose inner products with the basis are `traces`."""
    return unpack(traces / flat_basis(size).sum(axis=1), size)


def spans(lengths: Sequence[int]) -> list[slice]:
    """Consecutive slices of these lengths."""
    ends = np.cumsum(lengths).tolist()
    return [slice(end - length, end) for length, end in zip(lengths, ends, strict=True)]
