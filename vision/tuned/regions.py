"""Which pixels of each image's feature map need computing, and where every pixel is kept.

A layer's activations are a table of `rows`, one for each computed pixel with a column for each
channel, and an `index` (images, height, width) of row numbers. A pixel that cannot differ from the
same pixel of the image's parent shares the parent's row. Row 0 holds the zeros of the padding.
Image 0 is the blank canvas. It has no parent, but is the same everywhere beyond some margin.
"""

from dataclasses import dataclass

import numpy as np

from .vectors import kernel


@dataclass(frozen=True)
class Region:
    differs: np.ndarray
    """(images - 1, side, side) bool: where each image but the blank can differ from its parent."""
    parents: np.ndarray
    """(images - 1,): each one's parent, an earlier image."""
    margin: int
    """How far from its edge the padding affects the blank canvas."""

    def after_convolution(self) -> "Region":
        tall = self.differs.copy()
        tall[:, 1:] |= self.differs[:, :-1]
        tall[:, :-1] |= self.differs[:, 1:]
        wide = tall.copy()
        wide[:, :, 1:] |= tall[:, :, :-1]
        wide[:, :, :-1] |= tall[:, :, 1:]
        return Region(wide, self.parents, self.margin + 1)

    def after_pooling(self) -> "Region":
        short = self.differs[:, ::2] | self.differs[:, 1::2]
        return Region(short.view(np.uint16) > 0, self.parents, (self.margin + 1) // 2)

    def lay_out(self) -> "Layout":
        side = self.differs.shape[1]
        line = np.arange(side)
        stands_for = np.where(
            (line < self.margin) | (line >= side - self.margin), line, self.margin
        )
        distinct = stands_for == line
        computed = np.concatenate([np.outer(distinct, distinct)[None], self.differs])
        index = np.empty(computed.shape, np.int32)
        return Layout(computed, index, _number_rows(computed, self.parents, stands_for, index))


@dataclass(frozen=True)
class Layout:
    computed: np.ndarray
    """(images, side, side) bool: the pixels that have a row of their own."""
    index: np.ndarray
    n_rows: int

    def tiles(self, size: int) -> np.ndarray:
        """(n, 3) image, top and left of disjoint squares that cover the computed pixels."""
        n_images, side, _ = self.computed.shape
        tiles = np.empty((n_images * (side // size + 1) ** 2, 3), np.int32)
        return tiles[: _cover(self.computed, size, tiles, np.empty(side, np.bool_))]


@kernel
def _number_rows(
    computed: np.ndarray, parents: np.ndarray, stands_for: np.ndarray, index: np.ndarray
) -> int:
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
                    index[0, y, x] = index[0, stands_for[y], stands_for[x]]
    return n_rows


@kernel
def _cover(computed: np.ndarray, size: int, tiles: np.ndarray, wanted: np.ndarray) -> int:
    """Each band of tiles, and each tile in it, starts at the first pixel that needs it."""
    n_images, side, _ = computed.shape
    n_tiles = 0
    for image in range(n_images):
        top = 0
        while top < side:
            any_wanted = False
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
