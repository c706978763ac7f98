"""Strokes to pixels."""

import cv2
import numpy as np

from .sketch import Sketch

# OpenCV's own antialiasing widens a line and darkens its edge wherever segments meet. So ink is
# drawn all-or-nothing on a finer grid, where overlaps add nothing, and then averaged down.
_FINE = 4
_FRACTION_BITS = 4
_ONE_MORE = np.ones((2, 2), np.uint8)


def render_sketch(sketch: Sketch) -> np.ndarray:
    """Draw a sketch in black on white, with an antialiased round pen.

    Returns (height, width) uint8, 255 where there is no ink. A raster-only sketch gives its own
    picture, which is (height, width, 3) if it has colour.
    """
    if sketch.image is not None:
        return sketch.image
    width, height = sketch.canvas
    by_width: dict[int, list[np.ndarray]] = {}
    for stroke in sketch.strokes:
        by_width.setdefault(max(1, round(stroke.width * _FINE)), []).append(stroke.points)

    page = np.full((height * _FINE, width * _FINE), 255, np.uint8)
    # OpenCV draws only odd widths: an even one is drawn one narrower, and then grown by one.
    even = [pen for pen in by_width if pen % 2 == 0]
    for pen in even:
        _draw(page, by_width.pop(pen), pen - 1, offset=1)
    if even:
        cv2.erode(page, _ONE_MORE, dst=page)
    for pen, lines in by_width.items():
        _draw(page, lines, pen, offset=0.5)
    return _halve(_halve(page))


def is_blank(sketch: Sketch) -> bool:
    """Whether the picture is all of one shade: nothing was drawn, or only off the canvas."""
    for stroke in sketch.strokes:
        x, y = stroke.points[0]
        if 0 <= x < sketch.canvas[0] and 0 <= y < sketch.canvas[1]:
            return False
    image = render_sketch(sketch)
    return bool((image == image[0, 0]).all())


def _draw(page: np.ndarray, lines: list[np.ndarray], pen: int, offset: float) -> None:
    # OpenCV puts whole coordinates at pixels' centres, where a canvas has them at corners.
    unit = 1 << _FRACTION_BITS
    points = np.rint(np.concatenate(lines) * (_FINE * unit) - offset * unit).astype(np.int32)
    paths, start = [], 0
    for line in lines:
        paths.append(points[start : start + len(line)] if len(line) > 1 else points[[start] * 2])
        start += len(line)
    # A thickness of 2k covers 2k + 1 pixels.
    cv2.polylines(page, paths, False, 0, max(1, pen - 1), cv2.LINE_8, _FRACTION_BITS)


def _halve(image: np.ndarray) -> np.ndarray:
    # Halving has a vectorised path, so twice is six times quicker than one step of four.
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
