"""Float32 matrix products.

Every sum is taken in the order of its terms, whatever the other rows hold, so an image's features
are the same to the last bit in any batch. The BLAS libraries promise no such thing, and NumPy's
and torch's run at half speed on some AMD processors.
"""

from typing import Any, ClassVar, Protocol, Self

import numpy as np

from .scratch import aligned_empty
from .vectors import WIDTH, kernel, load, multiply_add, prefetch, splat, store

BLOCK_ROWS = 6


class Matrices(Protocol):
    """A stack of weight matrices, kept in one precision for multiplying from the left."""

    dtype: ClassVar[Any]
    tile_size: ClassVar[int]
    """The largest Winograd tile that this precision can bear."""

    @classmethod
    def mixed(cls, mixing: np.ndarray, taps: np.ndarray) -> Self:
        """Matrix m is the transpose of `taps` (columns, depth, n_taps) @ `mixing[m]`."""

    def multiply(self, left: np.ndarray, out: np.ndarray, n_rows: int) -> None:
        """out[m, :n_rows] = left[m, :n_rows] @ matrix m. Other rows of `out` may be overwritten."""


class Float32Matrices:
    """Stored as panels of WIDTH columns, in the order in which they are read."""

    dtype: ClassVar[Any] = np.float32
    tile_size: ClassVar[int] = 4

    def __init__(self, n_matrices: int, depth: int, n_columns: int) -> None:
        self._panels = aligned_empty((n_matrices, -(-n_columns // WIDTH), depth, WIDTH))
        self.n_columns = self._panels.shape[1] * WIDTH

    @classmethod
    def mixed(cls, mixing: np.ndarray, taps: np.ndarray) -> Self:
        n_columns, depth, n_taps = taps.shape
        matrices = cls(len(mixing), depth, n_columns)
        by_tap = cls.transposed(taps.reshape(n_columns, -1))._panels
        _mix(mixing, by_tap.reshape(-1, depth, n_taps, WIDTH), matrices._panels)
        return matrices

    @classmethod
    def transposed(cls, weight: np.ndarray) -> Self:
        """The one matrix `weight.T`, with columns of zeros to fill its last panel."""
        matrices = cls(1, weight.shape[1], len(weight))
        _transpose(np.ascontiguousarray(weight), matrices._panels[0])
        return matrices

    def multiply(self, left: np.ndarray, out: np.ndarray, n_rows: int) -> None:
        _multiply(left, self._panels, out, n_rows)


@kernel
def _transpose(weight: np.ndarray, panels: np.ndarray) -> None:
    n_panels, depth, _ = panels.shape
    for panel in range(n_panels):
        for start in range(0, depth, 64):
            for lane in range(WIDTH):
                row = panel * WIDTH + lane
                for k in range(start, min(start + 64, depth)):
                    panels[panel, k, lane] = weight[row, k] if row < len(weight) else 0


@kernel
def _mix(mixing: np.ndarray, taps: np.ndarray, panels: np.ndarray) -> None:
    n_matrices, n_panels, depth, _ = panels.shape
    for panel in range(n_panels):
        for m in range(n_matrices):
            for k in range(depth):
                total = splat(0)
                for tap in range(mixing.shape[1]):
                    total = multiply_add(
                        splat(mixing[m, tap]), load(taps, (panel, k, tap, 0)), total
                    )
                store(panels, (m, panel, k, 0), total)


@kernel
def _multiply(left: np.ndarray, panels: np.ndarray, out: np.ndarray, n_rows: int) -> None:
    n_matrices, n_panels, depth, _ = panels.shape
    last = n_rows - 1
    pace = 8 * WIDTH // -(-n_rows // BLOCK_ROWS) + 1
    for m in range(n_matrices):
        for panel in range(n_panels):
            ahead = 0
            for r0 in range(0, n_rows, BLOCK_ROWS):
                # A short last block repeats its last row.
                r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
                r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
                s0 = s1 = s2 = s3 = s4 = s5 = splat(0)
                for k in range(depth):
                    prefetch(panels, (m, panel + 1, 0, ahead >> 3))
                    ahead += pace
                    right = load(panels, (m, panel, k, 0))
                    s0 = multiply_add(splat(left[m, r0, k]), right, s0)
                    s1 = multiply_add(splat(left[m, r1, k]), right, s1)
                    s2 = multiply_add(splat(left[m, r2, k]), right, s2)
                    s3 = multiply_add(splat(left[m, r3, k]), right, s3)
                    s4 = multiply_add(splat(left[m, r4, k]), right, s4)
                    s5 = multiply_add(splat(left[m, r5, k]), right, s5)
                column = panel * WIDTH
                store(out, (m, r0, column), s0)
                store(out, (m, r1, column), s1)
                store(out, (m, r2, column), s2)
                store(out, (m, r3, column), s3)
                store(out, (m, r4, column), s4)
                store(out, (m, r5, column), s5)
