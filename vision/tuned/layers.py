"""VGG's layers, over tables of rows."""

import math

import numpy as np

from ..preprocessing import InputFormat
from .products import BLOCK_ROWS, Float32Matrices, Matrices
from .regions import Layout
from .scratch import Scratch, aligned_empty
from .vectors import WIDTH, kernel, load, maximum, multiply_add, splat, store
from .winograd import filter_transform, transform_inputs, transform_outputs


class FirstConvolution:
    """With three input channels, the plain sum is quicker than Winograd's."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, input_format: InputFormat) -> None:
        self._weight = aligned_empty((3, 3, 3, len(weight)))
        self._weight[:] = weight.transpose(2, 3, 1, 0)
        self._bias = bias.copy()
        levels = np.arange(256)[:, None] / 255
        self._normalised = ((levels - input_format.mean) / input_format.std).astype(np.float32)

    def __call__(
        self, pixels: np.ndarray, layout: Layout, out: np.ndarray, scratch: Scratch
    ) -> None:
        _convolve_pixels(
            pixels, self._normalised, self._weight, self._bias, layout.tiles(1), layout.index, out
        )


class Convolution:
    def __init__(self, weight: np.ndarray, bias: np.ndarray, matrices: type[Matrices]) -> None:
        self._bias = bias.copy()
        mixing = filter_transform(matrices.tile_size)
        self._filters = matrices.mixed(mixing, weight.reshape(*weight.shape[:2], 9))

    def __call__(
        self, rows: np.ndarray, index: np.ndarray, layout: Layout, out: np.ndarray, scratch: Scratch
    ) -> None:
        filters = self._filters
        n = filters.tile_size + 2
        # Few enough tiles to stay in the processor's cache, and enough to pay for reading weights.
        most = max(filters.fewest_rows, out.shape[1] * 3 // 4 // filters.tile_size)
        # With the spare row, the n * n matrices do not compete for the same cache sets.
        patches = scratch.array("patches", (n * n, most + 1, rows.shape[1]), filters.dtype)
        products = scratch.array("products", (n * n, most + 1, out.shape[1]), filters.dtype)
        half = scratch.array("half", (n * n, 1, WIDTH))
        patch = scratch.array("patch", (n, n), np.int32)
        all_tiles = layout.tiles(filters.tile_size)
        n_chunks = math.ceil(len(all_tiles) / most)
        chunk = math.ceil(len(all_tiles) / n_chunks / BLOCK_ROWS) * BLOCK_ROWS
        for start in range(0, len(all_tiles), chunk):
            tiles = all_tiles[start : start + chunk]
            transform_inputs(rows, index, tiles, patches, half, patch)
            filters.multiply(patches, products, len(tiles))
            transform_outputs(products, tiles, self._bias, layout.computed, layout.index, out, half)


class FullyConnected:
    def __init__(self, weight: np.ndarray, bias: np.ndarray, rectify: bool) -> None:
        self._weight = Float32Matrices.transposed(weight)
        self._bias, self._rectify = bias.copy(), rectify

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        sums = aligned_empty((1, len(inputs), self._weight.n_columns))
        self._weight.multiply(inputs[None], sums, len(inputs))
        outputs = sums[0, :, : len(self._bias)] + self._bias
        return np.maximum(outputs, 0, out=outputs) if self._rectify else outputs


def pool(
    rows: np.ndarray, index: np.ndarray, layout: Layout, out: np.ndarray, scratch: Scratch
) -> None:
    _pool(rows, index, layout.tiles(1), layout.index, out)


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
