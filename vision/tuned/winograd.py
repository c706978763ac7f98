"""Winograd's minimal filtering (Lavin and Gray, 2016) on chosen tiles of a feature map.

A tile of 4 x 4 outputs of a 3 x 3 convolution is A (G g G' * B d B') A', for filter g and patch d
of 6 x 6 pixels. Summed over channels, the elementwise product is 36 matrix products. B and A are
written out below, for the points 0, p, -p, q, -q and infinity.
"""

from typing import Any

import numpy as np

from .vectors import WIDTH, kernel, load, maximum, multiply_add, splat, step, store

# Near 1 and exact in binary, these round several times less than the usual 1 and 2.
_P, _Q = 0.625, 1.5
TILE, PATCH = 4, 6

Vectors = tuple[Any, ...]
"""A row or column of a patch or tile, in registers."""


def filter_transform() -> np.ndarray:
    """(36, 9): takes a flattened filter g to G g G'."""
    points = np.array((0, _P, -_P, _Q, -_Q))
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
    """Gather each tile's patch d from `rows`, and put B d B' in `out` (36, tiles, channels).

    `half` (36, 1, WIDTH) and `patch` (6, 6) are working space.
    """
    side = index.shape[1]
    for tile in range(len(tiles)):
        image, top, left = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        for i in range(PATCH):
            for j in range(PATCH):
                y, x = top + i - 1, left + j - 1
                patch[j, i] = index[image, y, x] if 0 <= y < side and 0 <= x < side else 0
        for channel in range(0, rows.shape[1], WIDTH):
            for j in range(PATCH):
                column = _times_b(_gather(rows, patch[j], channel))
                _put(column, half, j, PATCH, 0, 0)
            for i in range(PATCH):
                line = _times_b(_take(half, i * PATCH, 1, 0, 0))
                _put(line, out, i * PATCH, 1, tile, channel)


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
    """Take A p A' of `products` (36, tiles, channels), add the bias, rectify and scatter."""
    side = index.shape[1]
    for tile in range(len(tiles)):
        image, top, left = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        height, width = min(TILE, side - top), min(TILE, side - left)
        for channel in range(0, rows.shape[1], WIDTH):
            for j in range(PATCH):
                column = _times_a(_take(products, j, PATCH, tile, channel))
                _put(column, half, j, PATCH, 0, 0)
            for i in range(height):
                line = _times_a(_take(half, i * PATCH, 1, 0, 0))
                for j in range(TILE):
                    if j < width and computed[image, top + i, left + j]:
                        value = maximum(splat(0), _plus(line[j], 1, load(bias, (channel,))))
                        store(rows, (index[image, top + i, left + j], channel), value)


@step
def _times_b(d: Vectors) -> Vectors:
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
def _times_a(p: Vectors) -> Vectors:
    even_p, odd_p = _plus(p[1], 1, p[2]), _plus(p[1], -1, p[2])
    zero = splat(0)
    even_q, odd_q = _plus(p[3], 1, p[4]), _plus(p[3], -1, p[4])
    return (
        _plus(_plus(p[0], 1, even_p), 1, even_q),
        _plus(_plus(zero, _P, odd_p), _Q, odd_q),
        _plus(_plus(zero, _P**2, even_p), _Q**2, even_q),
        _plus(_plus(p[5], _P**3, odd_p), _Q**3, odd_q),
    )


@step
def _plus(a: Any, factor: float, b: Any) -> Any:
    return multiply_add(splat(factor), b, a)


@step
def _gather(rows: np.ndarray, at: np.ndarray, channel: int) -> Vectors:
    return (
        load(rows, (at[0], channel)),
        load(rows, (at[1], channel)),
        load(rows, (at[2], channel)),
        load(rows, (at[3], channel)),
        load(rows, (at[4], channel)),
        load(rows, (at[5], channel)),
    )


@step
def _take(stack: np.ndarray, first: int, stride: int, tile: int, channel: int) -> Vectors:
    return (
        load(stack, (first, tile, channel)),
        load(stack, (first + stride, tile, channel)),
        load(stack, (first + 2 * stride, tile, channel)),
        load(stack, (first + 3 * stride, tile, channel)),
        load(stack, (first + 4 * stride, tile, channel)),
        load(stack, (first + 5 * stride, tile, channel)),
    )


@step
def _put(
    values: Vectors, stack: np.ndarray, first: int, stride: int, tile: int, channel: int
) -> None:
    for i in range(len(values)):
        store(stack, (first + i * stride, tile, channel), values[i])
