"""Pillow's bilinear resize of a grey image, bit for bit, but quick enough to feed a GPU."""

from functools import lru_cache

import cv2
import numpy as np

from .vectors import kernel

_BITS = 22  # of Pillow's fixed-point weights


def resize_square(image: np.ndarray, side: int) -> np.ndarray:
    """uint8 (n, n) to (side, side), across and then down. For other shapes, the order varies."""
    taps = _taps(len(image), side)
    for width in (len(image), side):
        mixed = np.empty((side, width), np.uint8)
        _mix_rows(cv2.transpose(image), *taps, np.empty(width, np.int32), mixed)
        image = mixed
    return image


@lru_cache(maxsize=64)
def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new row, the old rows under its triangle, in threes, and their weights."""
    reach, centres = max(1, old / new), (np.arange(new)[:, None] + 0.5) * (old / new)
    rows = (centres - reach + 0.5).astype(int).clip(0) + np.arange(int(2 * reach) // 3 * 3 + 3)
    weights = (1 - abs((rows - centres + 0.5) * (1 / reach))).clip(0) * (rows < old)
    weights /= weights.cumsum(axis=1)[:, -1:]
    return rows.clip(0, old - 1), (weights * 2**_BITS + 0.5).astype(np.int32)


@kernel
def _mix_rows(
    image: np.ndarray, rows: np.ndarray, weights: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    sums[:] = 1 << (_BITS - 1)
    for y in range(len(out)):
        for tap in range(0, rows.shape[1], 3):
            a, b, c = image[rows[y, tap]], image[rows[y, tap + 1]], image[rows[y, tap + 2]]
            u, v, w = weights[y, tap], weights[y, tap + 1], weights[y, tap + 2]
            if tap + 3 < rows.shape[1]:
                for x in range(len(sums)):
                    sums[x] += u * a[x] + v * b[x] + w * c[x]
            else:  # The usual canvas has only these three, and so takes one pass.
                for x in range(len(sums)):
                    out[y, x] = np.int32(sums[x] + u * a[x] + v * b[x] + w * c[x]) >> _BITS
        if rows.shape[1] > 3:
            sums[:] = 1 << (_BITS - 1)
