"""Arithmetic on long stacks of small matrices.

NumPy calls BLAS or LAPACK for each matrix, which at 2 x 2 costs many times the arithmetic. An
intercept and a slope, in a design with missing rows, give thousands of those in every step.
"""

import numpy as np

_SHORTEST_STACK = 400


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, for square matrices."""
    if left.shape[-1] != 2 or max(left.size, right.size) < 4 * _SHORTEST_STACK:
        return left @ right
    result = np.empty(np.broadcast_shapes(left.shape, right.shape))
    for i, j in np.ndindex(2, 2):
        result[..., i, j] = left[..., i, 0] * right[..., 0, j] + left[..., i, 1] * right[..., 1, j]
    return result


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses, and the logs of the determinants' sizes."""
    if matrices.shape[-1] != 2:
        return np.linalg.inv(matrices), np.linalg.slogdet(matrices)[1]
    (a, b), (c, d) = np.moveaxis(matrices, (-2, -1), (0, 1))
    determinant = a * d - b * c
    inverse = np.stack([d, -b, -c, a], axis=-1) / determinant[..., None]
    return inverse.reshape(matrices.shape), np.log(np.abs(determinant))
