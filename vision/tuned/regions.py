"""Which pixels of each image's feature map need computing, and where every pixel is kept.

A layer's activations are a table of `rows`, one for each computed pixel with a column for each
channel, and an `index` (images, height, width) of row numbers. A pixel that cannot differ from the
same pixel of the image's parent shares the parent's row. Row 0 holds the zeros of the padding.
Image 0 is the blank canvas. It has no parent, but is the same everywhere beyond some margin.
"""

from dataclasses import dataclass

import numpy as np

from .vectors import Scratch, kernel, step


@dataclass
class Layout:
    computed: np.ndarray
    """(images, side, side) uint8: 1 where a pixel has a row of its own."""
    margin: int
    """How far from its edge the padding affects the blank canvas."""
    index: np.ndarray
    n_rows: int
    tiles: np.ndarray
    """(n, 3) image, top and left of disjoint squares that cover the computed pixels."""


def lay_out(
    below: np.ndarray, margin: int, parents: np.ndarray, pools: bool, size: int, scratch: Scratch
) -> Layout:
    """The layout of a layer, with tiles of `size`, from `computed` and `margin` of the one below.

    `parents` has an earlier image for each image but the blank.
    """
    n_images, side = len(below), below.shape[1] // (1 + pools)
    margin = (margin + 1) // 2 if pools else margin + 1
    computed = np.empty((n_images, side, side), np.uint8)
    index = np.empty(computed.shape, np.int32)
    tiles = scratch.array("tiles", (n_images * (side // size + 1) ** 2, 3), np.int32)
    line = np.zeros(side + 2, np.uint8)
    n_rows, n_tiles = _lay_out(below, margin, parents, size, computed, index, tiles, line)
    return Layout(computed, margin, index, n_rows, tiles[:n_tiles])


@kernel
def _lay_out(
    below: np.ndarray,
    margin: int,
    parents: np.ndarray,
    size: int,
    computed: np.ndarray,
    index: np.ndarray,
    tiles: np.ndarray,
    line: np.ndarray,
) -> tuple[int, int]:
    n_images, side, _ = computed.shape
    for y in range(side):
        for x in range(side):
            computed[0, y, x] = _stands_for(y, margin, side) == y and (
                _stands_for(x, margin, side) == x
            )
    for image in range(1, n_images):
        _spread(below[image], computed[image], line)
    return _number_rows(computed, parents, margin, index), _cover(computed, size, tiles, line)


@step
def _stands_for(place: int, margin: int, side: int) -> int:
    """The row or column of the blank canvas that this one equals."""
    return margin if margin <= place < side - margin else place


@step
def _spread(below: np.ndarray, out: np.ndarray, line: np.ndarray) -> None:
    """Mark each pixel that sees a marked one, through a pool or a 3 x 3 filter."""
    side = len(out)
    for y in range(side):
        row = out[y]
        if side < len(below):
            a, b = below[2 * y], below[2 * y + 1]
            for x in range(side):
                row[x] = a[2 * x] | a[2 * x + 1] | b[2 * x] | b[2 * x + 1]
        else:
            a, b, c = below[max(y - 1, 0)], below[y], below[min(y + 1, side - 1)]
            for x in range(side):
                line[x + 1] = a[x] | b[x] | c[x]
            for x in range(side):
                row[x] = line[x] | line[x + 1] | line[x + 2]


@step
def _number_rows(computed: np.ndarray, parents: np.ndarray, margin: int, index: np.ndarray) -> int:
    n_images, side, _ = computed.shape
    n_rows = 1
    for image in range(n_images):
        parent = parents[image - 1] if image else 0
        for y in range(side):
            for x in range(side):
                if computed[image, y, x]:
                    index[image, y, x] = n_rows
                    n_rows += 1
                elif image:
                    index[image, y, x] = index[parent, y, x]
                else:
                    like = 0, _stands_for(y, margin, side), _stands_for(x, margin, side)
                    index[0, y, x] = index[like]
    return n_rows


@step
def _cover(computed: np.ndarray, size: int, tiles: np.ndarray, wanted: np.ndarray) -> int:
    """Each band of tiles, and each tile in it, starts at the first pixel that needs it."""
    n_images, side, _ = computed.shape
    n_tiles = 0
    for image in range(n_images):
        top = 0
        while top < side:
            any_wanted = np.uint8(0)
            for x in range(side):
                wanted[x] = computed[image, top, x]
                any_wanted |= wanted[x]
            if not any_wanted:
                top += 1
                continue
            for y in range(top + 1, min(top + size, side)):
                for x in range(side):
                    wanted[x] |= computed[image, y, x]
            left = 0
            while left < side:
                if wanted[left]:
                    tiles[n_tiles, 0], tiles[n_tiles, 1], tiles[n_tiles, 2] = image, top, left
                    n_tiles += 1
                    left += size
                else:
                    left += 1
            top += size
    return n_tiles
