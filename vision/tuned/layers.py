"""VGG's layers, over tables of rows."""

from typing import Any

import numpy as np

from ..backbone import InputFormat
from .products import BLOCK_ROWS, mixed_panels, multiply, term_lists, transposed_panels
from .regions import Layout
from .vectors import (
    WIDTH,
    Scratch,
    aligned_empty,
    kernel,
    load,
    maximum,
    multiply_add,
    splat,
    store,
)
from .winograd import PATCH, TILE, filter_transform, transform_inputs, transform_outputs

_FEWEST_TILES = 24


class FirstConvolution:
    """With three input channels, the plain sum is quicker than Winograd's."""

    def __init__(self, weight: Any, bias: Any, input_format: InputFormat) -> None:
        self._weight = aligned_empty((3, 3, 3, weight.shape[0]))
        self._weight[:] = weight[:].transpose(2, 3, 1, 0)
        self._bias = np.array(bias[:], np.float32)
        levels = np.arange(256)[:, None] / 255
        self._normalised = ((levels - input_format.mean) / input_format.std).astype(np.float32)

    def __call__(
        self, pixels: np.ndarray, layout: Layout, out: np.ndarray, scratch: Scratch
    ) -> None:
        _convolve_pixels(
            pixels, self._normalised, self._weight, self._bias, layout.tiles, layout.index, out
        )


class Convolution:
    def __init__(self, weight: Any, bias: Any) -> None:
        self._filters, self._bias = (
            mixed_panels(filter_transform(), weight),
            np.array(bias[:], np.float32),
        )

    def __call__(
        self, rows: np.ndarray, index: np.ndarray, layout: Layout, out: np.ndarray, scratch: Scratch
    ) -> None:
        # Few enough tiles to stay in the processor's cache, and enough to pay for reading weights.
        most = max(_FEWEST_TILES, out.shape[1] * 3 // 4 // TILE)
        space = (
            # With the spare row, the 36 matrices do not compete for the same cache sets.
            scratch.array("patches", (PATCH**2, most + 1, rows.shape[1])),
            scratch.array("products", (PATCH**2, most + 1, out.shape[1])),
            scratch.array("half", (PATCH**2, 1, WIDTH)),
            scratch.array("patch", (PATCH, PATCH), np.int32),
            *term_lists(scratch, most, rows.shape[1]),
        )
        where = layout.tiles, layout.computed, layout.index
        _convolve(rows, index, self._filters, self._bias, where, out, space)


class FullyConnected:
    def __init__(self, weight: Any, bias: Any, rectify: bool, threads: int) -> None:
        # Touching fc6's 400 MB for the first time is most of a short run, so threads share it.
        self._panels = transposed_panels(weight, threads)
        self._bias, self._rectify = np.array(bias[:], np.float32), rectify

    def __call__(self, inputs: np.ndarray, scratch: Scratch) -> np.ndarray:
        sums = scratch.array("sums", (1, len(inputs), self._panels.shape[1] * WIDTH))
        multiply(inputs[None], self._panels, sums, len(inputs), *term_lists(scratch, *inputs.shape))
        outputs = sums[0, :, : len(self._bias)] + self._bias
        return np.maximum(outputs, 0, out=outputs) if self._rectify else outputs


def pool(
    rows: np.ndarray, index: np.ndarray, layout: Layout, out: np.ndarray, scratch: Scratch
) -> None:
    _pool(rows, index, layout.tiles, layout.index, out)


@kernel
def _convolve(
    rows: np.ndarray,
    below: np.ndarray,
    filters: np.ndarray,
    bias: np.ndarray,
    where: Any,
    out: np.ndarray,
    space: Any,
) -> None:
    """A whole layer in one call, since each call waits its turn for the interpreter's lock."""
    all_tiles, computed, index = where
    patches, products, half, patch, terms, counts = space
    n_chunks = -(-len(all_tiles) // (patches.shape[1] - 1))
    chunk = -(-len(all_tiles) // (n_chunks * BLOCK_ROWS)) * BLOCK_ROWS
    for start in range(0, len(all_tiles), chunk):
        tiles = all_tiles[start : start + chunk]
        transform_inputs(rows, below, tiles, patches, half, patch)
        multiply(patches, filters, products, len(tiles), terms, counts)
        transform_outputs(products, tiles, bias, computed, index, out, half)


@kernel
def _pool(
    rows: np.ndarray, below: np.ndarray, cells: np.ndarray, index: np.ndarray, out: np.ndarray
) -> None:
    for cell in range(len(cells)):
        image, y, x = cells[cell, 0], cells[cell, 1], cells[cell, 2]
        a, b = below[image, 2 * y, 2 * x], below[image, 2 * y, 2 * x + 1]
        c, d = below[image, 2 * y + 1, 2 * x], below[image, 2 * y + 1, 2 * x + 1]
        for channel in range(0, rows.shape[1], WIDTH):
            upper = maximum(load(rows, (a, channel)), load(rows, (b, channel)))
            lower = maximum(load(rows, (c, channel)), load(rows, (d, channel)))
            store(out, (index[image, y, x], channel), maximum(upper, lower))


@kernel
def _convolve_pixels(
    pixels: np.ndarray,
    normalised: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    cells: np.ndarray,
    index: np.ndarray,
    out: np.ndarray,
) -> None:
    side = index.shape[1]
    for cell in range(len(cells)):
        image, y, x = cells[cell, 0], cells[cell, 1], cells[cell, 2]
        for channel in range(0, out.shape[1], WIDTH):
            total = load(bias, (channel,))
            for i in range(3):
                for j in range(3):
                    if not (0 <= y + i - 1 < side and 0 <= x + j - 1 < side):
                        continue
                    for colour in range(3):
                        value = normalised[pixels[image, colour, y + i - 1, x + j - 1], colour]
                        tap = load(weight, (i, j, colour, channel))
                        total = multiply_add(splat(value), tap, total)
            store(out, (index[image, y, x], channel), maximum(splat(0), total))
