"""Symmetric matrices as vectors of their upper triangles."""

from collections.abc import Sequence
from functools import cache

import numpy as np


@cache
def entry_numbers(size: int) -> np.ndarray:
    """(k, k): the place in the vector of each element."""
    rows, columns = np.triu_indices(size)
    numbers = np.empty((size, size), int)
    numbers[rows, columns] = numbers[columns, rows] = np.arange(len(rows))
    return numbers


@cache
def basis(size: int) -> np.ndarray:
    """(n, k, k): a symmetric 0-1 matrix for each entry."""
    return unpack(np.eye(size * (size + 1) // 2), size)


def pack(matrices: np.ndarray) -> np.ndarray:
    """(..., k, k) to (..., n)."""
    return matrices[..., ~np.tri(matrices.shape[-1], k=-1, dtype=bool)]


def unpack(entries: np.ndarray, size: int) -> np.ndarray:
    """(..., n) to (..., k, k)."""
    return entries.take(entry_numbers(size), axis=-1)


def from_traces(traces: np.ndarray, size: int) -> np.ndarray:
    """The symmetric matrices whose inner products with the basis are `traces`."""
    return unpack(traces / np.bincount(entry_numbers(size).ravel()), size)


def spans(lengths: Sequence[int]) -> list[slice]:
    """Consecutive slices of these lengths."""
    ends = np.cumsum(lengths).tolist()
    return [slice(end - length, end) for length, end in zip(lengths, ends, strict=True)]
