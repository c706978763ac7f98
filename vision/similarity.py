"""Pearson similarity of feature vectors."""

import numpy as np
from numpy.typing import ArrayLike

from plumbing import InputError


def standardize(matrix: ArrayLike) -> np.ndarray:
    """Centre each row and scale it to unit length, so that a dot product is Pearson's r.

    Float32 stays float32. A constant row has no correlation with anything, and becomes NaN.
    """
    matrix = np.asarray(matrix)
    dtype = np.result_type(matrix.dtype, np.float32)
    centred = matrix - matrix.mean(axis=-1, keepdims=True, dtype=np.float64).astype(dtype)
    lengths = np.sqrt(np.einsum("...i,...i->...", centred, centred, dtype=np.float64))
    lengths = np.where(np.ptp(centred, axis=-1) > 0, lengths, np.nan)
    centred /= lengths[..., None].astype(dtype)
    return centred


def pearson(a: ArrayLike, b: ArrayLike | None = None) -> np.ndarray:
    """Correlate each row of `a` (n, d) with each row of `b` (m, d), or of `a`: (n, m) float64."""
    left = standardize(np.array(a, float, ndmin=2))
    right = left if b is None else standardize(np.array(b, float, ndmin=2))
    if left.shape[1] != right.shape[1]:
        raise InputError(
            f"Cannot correlate vectors of {left.shape[1]:,} values with vectors of"
            f" {right.shape[1]:,}. Embed both with the same model and layer."
        )
    products = left @ right.T
    return np.clip(products, -1, 1, out=products)
