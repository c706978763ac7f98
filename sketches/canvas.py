"""The one rule by which ink that comes without a canvas is put on ours."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from .sketch import CANVAS, DECIMALS, check_points

MARGIN = 20
FITTED = (
    f"sketches without a canvas, each scaled to {CANVAS[0] - 2 * MARGIN} px and centred on"
    f" {CANVAS[0]} x {CANVAS[1]}"
)


def fit_to_canvas(lines: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Scale (n, 2) lines, keeping their shape, until they touch the margin, and centre them."""
    if not lines:
        return []
    # As two rows, since numpy reduces along a row many times faster than down a column.
    points = np.concatenate([line.T for line in lines], axis=1).astype(float, order="C", copy=False)
    check_points(points.T)
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    extent = (high - low).max()
    scale = (CANVAS[0] - 2 * MARGIN) / extent if extent > 1e-9 else 1.0
    fitted = ((points - (low + high) / 2) * scale + CANVAS[0] / 2).round(DECIMALS).T
    ends = accumulate((len(line) for line in lines), initial=0)
    return [fitted[start:stop] for start, stop in pairwise(ends)]
