"""A sketch redrawn without each of its strokes."""

from collections.abc import Iterator

import numpy as np

from .rasterising import render_sketch
from .sketch import Sketch


def render_lesions(sketch: Sketch) -> Iterator[np.ndarray]:
    """The intact sketch, and then the sketch without each stroke in turn.

    Each is drawn afresh rather than erased from, so ink under a removed stroke stays.
    Yields n_strokes + 1 images, (height, width) uint8.
    """
    yield render_sketch(sketch)
    for index in range(len(sketch.strokes)):
        yield render_sketch(sketch.without(index))
