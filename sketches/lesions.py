"""A sketch redrawn without each of its strokes."""

import numpy as np

from .rasterising import render_sketch
from .sketch import Sketch


def render_lesions(sketch: Sketch) -> list[np.ndarray]:
    """The intact sketch, and then the sketch without each stroke in turn.

    Each is drawn afresh rather than erased from, so ink under a removed stroke stays.
    Returns n_strokes + 1 images, (height, width) uint8.
    """
    lesioned = (sketch.without(index) for index in range(len(sketch.strokes)))
    return [render_sketch(sketch), *map(render_sketch, lesioned)]
