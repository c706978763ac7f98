"""Winograd's minimal filtering (Lavin and Gray, 2016) on chosen tiles of a feature map.

A tile of m x m outputs of a 3 x 3 convolution is A (G g G' * B d B') A', for filter g and patch d
of n = m + 2 pixels a side. Summed over channels, the elementwise product is n * n matrix products.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from .vectors import WIDTH, kernel, load, maximum, multiply_add, splat, store

Matrix = tuple[tuple[np.float32, ...], ...]
"""A tuple's length is part of its type, so Numba unrolls the loops over it."""

# Points near 1 in size, and exact in binary, round several times less than the usual 1 and 2.
_POINTS = {
    2: (0, 1, -1),
    3: (0, 1, -1, 2),
    4: (0, 0.625, -0.625, 1.5, -1.5),
    5: (0, 1, -1, 0.5, -0.5, 2),
    6: (0, 1, -1, 0.5, -0.5, 2, -2),
    7: (0, 1, -1, 0.5, -0.5, 2, -2, 0.25),
}


@dataclass(frozen=True)
class Transforms:
    filters: np.ndarray
    """G, (n, 3)."""
    inputs: Matrix
    """B, (n, n)."""
    outputs: Matrix
    """A, (m, n)."""


def make_transforms(size: int) -> Transforms:
    """The Toom-Cook matrices for tiles of `size`, from its points and the point at infinity."""
    points = np.array(_POINTS[size], float)
    n = size + 2
    filters, inputs, outputs = np.zeros((n, 3)), np.zeros((n, n)), np.zeros((size, n))
    for i, point in enumerate(points):
        others = np.delete(points, i)
        filters[i] = point ** np.arange(3) / np.prod(point - others)
        inputs[i, :-1] = polynomial.polyfromroots(others)
        outputs[:, i] = point ** np.arange(size)
    filters[-1, -1] = outputs[-1, -1] = 1
    inputs[-1] = polynomial.polyfromroots(points)
    return Transforms(filters, _as_tuples(inputs), _as_tuples(outputs))


def _as_tuples(matrix: np.ndarray) -> Matrix:
    return tuple(tuple(row) for row in matrix.astype(np.float32))


@kernel
def transform_inputs(
    rows: np.ndarray,
    index: np.ndarray,
    tiles: np.ndarray,
    matrix: Matrix,
    out: np.ndarray,
    half: np.ndarray,
    patch: np.ndarray,
) -> None:
    """Gather each tile's patch, and put B d B' in `out` (n * n, tiles, channels)."""
    n, side = len(matrix), index.shape[1]
    for tile in range(len(tiles)):
        image, top, left = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        for i in range(n):
            for j in range(n):
                y, x = top + i - 1, left + j - 1
                patch[i, j] = index[image, y, x] if 0 <= y < side and 0 <= x < side else 0
        for channel in range(0, rows.shape[1], WIDTH):
            for j in range(n):
                for i in range(n):
                    total = splat(0)
                    for k in range(n):
                        value = load(rows, (patch[k, j], channel))
                        total = multiply_add(splat(matrix[i][k]), value, total)
                    store(half, (i, j, 0), total)
            for i in range(n):
                for j in range(n):
                    total = splat(0)
                    for k in range(n):
                        total = multiply_add(splat(matrix[j][k]), load(half, (i, k, 0)), total)
                    store(out, (i * n + j, tile, channel), total)


@kernel
def transform_outputs(
    products: np.ndarray,
    tiles: np.ndarray,
    matrix: Matrix,
    bias: np.ndarray,
    computed: np.ndarray,
    index: np.ndarray,
    rows: np.ndarray,
    half: np.ndarray,
) -> None:
    """Take A p A' of `products` (n * n, tiles, channels), add the bias, rectify and scatter."""
    size, n, side = len(matrix), len(matrix[0]), index.shape[1]
    for tile in range(len(tiles)):
        image, top, left = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        height, width = min(size, side - top), min(size, side - left)
        for channel in range(0, rows.shape[1], WIDTH):
            for j in range(n):
                for i in range(size):
                    total = splat(0)
                    for k in range(n):
                        value = load(products, (k * n + j, tile, channel))
                        total = multiply_add(splat(matrix[i][k]), value, total)
                    store(half, (i, j, 0), total)
            for i in range(height):
                for j in range(width):
                    if computed[image, top + i, left + j]:
                        total = load(bias, (channel,))
                        for k in range(n):
                            total = multiply_add(splat(matrix[j][k]), load(half, (i, k, 0)), total)
                        row = index[image, top + i, left + j]
                        store(rows, (row, channel), maximum(splat(0), total))
