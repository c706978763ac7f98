"""Winograd's minimal filtering (Lavin and Gray, 2016) on chosen tiles of a feature map.

A tile of m x m outputs of a 3 x 3 convolution is A (G g G' * B d B') A', for filter g and patch d
of n = m + 2 pixels a side. Summed over channels, the elementwise product is n * n matrix products.
B and A are written out below, for the points 0, 1, -1 (m = 2) or 0, p, -p, q, -q (m = 4), and
infinity.
"""

from typing import Any

import numpy as np

from .vectors import WIDTH, kernel, load, maximum, multiply_add, splat, step, store

# Near 1 and exact in binary, these round several times less than the usual 1 and 2.
_P, _Q = 0.625, 1.5
_POINTS = {2: (0, 1, -1), 4: (0, _P, -_P, _Q, -_Q)}

Six = tuple[Any, ...]
"""Six vectors in registers. A shorter row or column leaves the last ones unused."""


def filter_transform(size: int) -> np.ndarray:
    """(n * n, 9): takes a flattened filter g to G g G', for tiles of `size`."""
    points = np.array(_POINTS[size], float)
    rows = [p ** np.arange(3) / np.prod(p - points[points != p]) for p in points]
    one_way = np.array([*rows, (0, 0, 1)])
    return np.kron(one_way, one_way).astype(np.float32)


@kernel
def transform_inputs(
    rows: np.ndarray,
    index: np.ndarray,
    tiles: np.ndarray,
    out: np.ndarray,
    half: np.ndarray,
    patch: np.ndarray,
) -> None:
    """Gather each tile's patch d from `rows`, and put B d B' in `out` (n * n, tiles, channels).

    `half` (n * n, 1, WIDTH) and `patch` (n, n) are working space.
    """
    n, side = len(patch), index.shape[1]
    for tile in range(len(tiles)):
        image, top, left = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        for i in range(n):
            for j in range(n):
                y, x = top + i - 1, left + j - 1
                patch[j, i] = index[image, y, x] if 0 <= y < side and 0 <= x < side else 0
        for channel in range(0, rows.shape[1], WIDTH):
            for j in range(n):
                column = _times_b(n, _gather(n, rows, patch[j], channel))
                _put(n, column, half, j, n, 0, 0)
            for i in range(n):
                line = _times_b(n, _take(n, half, i * n, 1, 0, 0))
                _put(n, line, out, i * n, 1, tile, channel)


@kernel
def transform_outputs(
    products: np.ndarray,
    tiles: np.ndarray,
    bias: np.ndarray,
    computed: np.ndarray,
    index: np.ndarray,
    rows: np.ndarray,
    half: np.ndarray,
) -> None:
    """Take A p A' of `products` (n * n, tiles, channels), add the bias, rectify and scatter."""
    n, side = (4 if len(products) == 16 else 6), index.shape[1]
    for tile in range(len(tiles)):
        image, top, left = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        height, width = min(n - 2, side - top), min(n - 2, side - left)
        for channel in range(0, rows.shape[1], WIDTH):
            for j in range(n):
                column = _times_a(n, _take(n, products, j, n, tile, channel))
                _put(4, column, half, j, n, 0, 0)
            for i in range(height):
                line = _times_a(n, _take(n, half, i * n, 1, 0, 0))
                for j in range(4):
                    if j < width and computed[image, top + i, left + j]:
                        value = maximum(splat(0), _plus(line[j], 1, load(bias, (channel,))))
                        store(rows, (index[image, top + i, left + j], channel), value)


@step
def _times_b(n: int, d: Six) -> Six:
    if n == 4:
        y0, y3 = _plus(d[2], -1, d[0]), _plus(d[3], -1, d[1])
        return y0, _plus(d[2], 1, d[1]), _plus(d[2], -1, d[1]), y3, y3, y3
    pp, qq = _P * _P, _Q * _Q
    even_p, odd_p = _plus(d[4], -qq, d[2]), _plus(d[3], -qq, d[1])
    even_q, odd_q = _plus(d[4], -pp, d[2]), _plus(d[3], -pp, d[1])
    return (
        _plus(_plus(d[4], -pp - qq, d[2]), pp * qq, d[0]),
        _plus(even_p, _P, odd_p),
        _plus(even_p, -_P, odd_p),
        _plus(even_q, _Q, odd_q),
        _plus(even_q, -_Q, odd_q),
        _plus(_plus(d[5], -pp - qq, d[3]), pp * qq, d[1]),
    )


@step
def _times_a(n: int, p: Six) -> Six:
    even_p, odd_p = _plus(p[1], 1, p[2]), _plus(p[1], -1, p[2])
    zero = splat(0)
    if n == 4:
        return _plus(p[0], 1, even_p), _plus(p[3], 1, odd_p), zero, zero, zero, zero
    even_q, odd_q = _plus(p[3], 1, p[4]), _plus(p[3], -1, p[4])
    return (
        _plus(_plus(p[0], 1, even_p), 1, even_q),
        _plus(_plus(zero, _P, odd_p), _Q, odd_q),
        _plus(_plus(zero, _P**2, even_p), _Q**2, even_q),
        _plus(_plus(p[5], _P**3, odd_p), _Q**3, odd_q),
        zero,
        zero,
    )


@step
def _plus(a: Any, factor: float, b: Any) -> Any:
    return multiply_add(splat(factor), b, a)


@step
def _gather(n: int, rows: np.ndarray, at: np.ndarray, channel: int) -> Six:
    return (
        load(rows, (at[0], channel)),
        load(rows, (at[1], channel)),
        load(rows, (at[2], channel)),
        load(rows, (at[3], channel)),
        load(rows, (at[n - 2], channel)),
        load(rows, (at[n - 1], channel)),
    )


@step
def _take(n: int, stack: np.ndarray, first: int, stride: int, tile: int, channel: int) -> Six:
    return (
        load(stack, (first, tile, channel)),
        load(stack, (first + stride, tile, channel)),
        load(stack, (first + 2 * stride, tile, channel)),
        load(stack, (first + 3 * stride, tile, channel)),
        load(stack, (first + (n - 2) * stride, tile, channel)),
        load(stack, (first + (n - 1) * stride, tile, channel)),
    )


@step
def _put(
    n: int, values: Six, stack: np.ndarray, first: int, stride: int, tile: int, channel: int
) -> None:
    for i in range(6):
        if i < n:
            store(stack, (first + i * stride, tile, channel), values[i])
