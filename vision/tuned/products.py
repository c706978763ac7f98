"""Float32 matrix products.

Every sum is taken in the order of its terms, whatever the other rows hold, so an image's features
are the same to the last bit in any batch. The BLAS libraries promise no such thing, and NumPy's
and torch's run at half speed on some AMD processors.
"""

from typing import Any

import numpy as np

from plumbing import run_tasks

from .vectors import (
    WIDTH,
    Scratch,
    aligned_empty,
    kernel,
    load,
    multiply_add,
    prefetch,
    splat,
    step,
    store,
)

BLOCK_ROWS = 4
"""Rows whose sums share the registers. With five, AVX2 runs out of them."""

# After a ReLU, a quarter of the deep layers' terms are zero in all of a block's rows.
_SHALLOWEST_SPARSE = 256
_TRANSPOSED_AT_ONCE = 8


def transposed_panels(weight: Any, threads: int = 0) -> np.ndarray:
    """The matrix `weight.T` as (1, panels, depth, WIDTH), in the order in which it is read.

    `weight` is taken a few rows at a time. Columns of zeros fill the last panel.
    """
    n_rows, *rest = weight.shape
    panels = aligned_empty((-(-n_rows // WIDTH), int(np.prod(rest)), WIDTH))

    def fill(panel: int) -> None:
        rows = weight[panel * WIDTH : min(n_rows, (panel + 1) * WIDTH)]
        _transpose(np.ascontiguousarray(rows, np.float32).reshape(len(rows), -1), panels[panel])

    list(run_tasks(fill, range(len(panels)), threads=threads))
    return panels[None]


def mixed_panels(mixing: np.ndarray, weight: Any) -> np.ndarray:
    """Matrix m is the transpose of `weight` (columns, depth, taps) @ `mixing[m]`."""
    by_tap = transposed_panels(weight).reshape(-1, weight.shape[1], mixing.shape[1], WIDTH)
    panels = aligned_empty((len(mixing), *by_tap.shape[:2], WIDTH))
    _mix(mixing, by_tap, panels)
    return panels


def term_lists(scratch: Scratch, n_rows: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """The working space of `multiply`."""
    n_blocks = -(-n_rows // BLOCK_ROWS)
    terms = scratch.array("terms", (n_blocks + 1, depth), np.uint32)
    return terms, scratch.array("counts", (n_blocks,), np.int64)


@kernel
def _transpose(rows: np.ndarray, panel: np.ndarray) -> None:
    """Fill a (depth, WIDTH) panel from up to WIDTH rows, few enough at a time to stream them."""
    whole = len(rows) - len(rows) % _TRANSPOSED_AT_ONCE
    for first in range(0, whole, _TRANSPOSED_AT_ONCE):
        for k in range(len(panel)):
            for lane in range(_TRANSPOSED_AT_ONCE):
                panel[k, first + lane] = rows[first + lane, k]
    for lane in range(whole, WIDTH):
        for k in range(len(panel)):
            panel[k, lane] = rows[lane, k] if lane < len(rows) else 0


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
def multiply(
    left: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
    n_rows: int,
    terms: np.ndarray,
    counts: np.ndarray,
) -> None:
    """out[m, :n_rows] = left[m, :n_rows] @ matrix m, less the terms that are zero in a block."""
    n_blocks, used = -(-n_rows // BLOCK_ROWS), terms[len(terms) - 1]
    n_matrices, n_panels, depth, _ = panels.shape
    for m in range(n_matrices):
        n_terms = 1
        for block in range(n_blocks):
            if m == 0 or depth >= _SHALLOWEST_SPARSE:
                counts[block] = _list_terms(left[m], _rows_of(block, n_rows), terms[block], used)
            n_terms += counts[block]
        # The next panel is fetched from memory at an even pace while this one is in use.
        pace = 8 * WIDTH * depth // n_terms + 1
        for panel in range(n_panels):
            eighths_fetched = 0
            for block in range(n_blocks):
                r0, r1, r2, r3 = _rows_of(block, n_rows)
                s0 = s1 = s2 = s3 = splat(0)
                for term in range(counts[block]):
                    prefetch(panels, (m, panel + 1, 0, eighths_fetched >> 3))
                    eighths_fetched += pace
                    k = terms[block, term]
                    right = load(panels, (m, panel, 0, k * WIDTH))
                    s0 = multiply_add(splat(left[m, r0, k]), right, s0)
                    s1 = multiply_add(splat(left[m, r1, k]), right, s1)
                    s2 = multiply_add(splat(left[m, r2, k]), right, s2)
                    s3 = multiply_add(splat(left[m, r3, k]), right, s3)
                store(out, (m, r0, panel * WIDTH), s0)
                store(out, (m, r1, panel * WIDTH), s1)
                store(out, (m, r2, panel * WIDTH), s2)
                store(out, (m, r3, panel * WIDTH), s3)


@step
def _rows_of(block: int, n_rows: int) -> tuple[int, int, int, int]:
    """A short last block repeats its last row."""
    first, last = block * BLOCK_ROWS, n_rows - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@step
def _list_terms(left: np.ndarray, rows: Any, terms: np.ndarray, used: np.ndarray) -> int:
    """List the columns in which any of these rows is not zero, and return how many there are."""
    a, b, c, d = left[rows[0]], left[rows[1]], left[rows[2]], left[rows[3]]
    keep_all = len(a) < _SHALLOWEST_SPARSE
    for k in range(len(a)):
        used[k] = keep_all | (a[k] != 0) | (b[k] != 0) | (c[k] != 0) | (d[k] != 0)
    count = np.uint64(0)
    for k in range(len(a)):
        terms[count] = k
        count += used[k]
    return int(count)
