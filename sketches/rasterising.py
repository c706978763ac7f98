"""Strokes to pixels."""

import threading
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from . import artwork
from .sketch import Sketch
from .sources import located

# OpenCV's own antialiasing widens a line and darkens its edge wherever segments meet. So ink is
# drawn all-or-nothing on a finer grid, where overlaps add nothing, and then averaged down.
_FINE = 4
_FRACTION_BITS = 4
_MOST_KEPT_BYTES = 50_000_000
# OpenCV hands a resize of more than this to its own threads, which on such pictures only spin.
_STRIP_PIXELS = 90_000
_FAINTEST = 10  # of 255 shades: less than this is a scanner's or a JPEG's noise

Box = tuple[int, int, int, int]

_kept = threading.local()


def render_sketch(sketch: Sketch) -> np.ndarray:
    """Draw a sketch over white, as its author saw it.

    sketch : the drawing

    Returns (height, width) uint8, 255 where nothing is, or (height, width, 3) if it has colour.
    """
    if sketch.svg:
        with located(sketch.origin or f"Sketch {sketch.id}"):
            return artwork.draw(sketch.svg, sketch.canvas)
    if sketch.image is not None:
        return sketch.image
    picture = np.full(sketch.canvas[::-1], 255, np.uint8)
    box = _inked_box(sketch)
    if box is None:
        return picture
    by_pen: dict[int, list[np.ndarray]] = {}
    for stroke in sketch.strokes:
        by_pen.setdefault(max(1, round(stroke.width * _FINE)), []).append(stroke.points)

    left, top, right, bottom = box
    page, spare, half = _scratch(bottom - top, right - left)
    page.fill(255)
    # OpenCV draws only odd widths: an even one is drawn one narrower, and then grown by one.
    even = [pen for pen in by_pen if pen % 2 == 0]
    for pen in even:
        _draw(page, box, by_pen.pop(pen), pen - 1, offset=1)
    if even:
        _grow(page, spare)
    for pen, lines in by_pen.items():
        _draw(page, box, lines, pen, offset=0.5)
    # Halving has a vectorised path, so twice is six times quicker than one step of four.
    _halve(page, half)
    _halve(half, picture[top:bottom, left:right])
    return picture


def render_lesions(sketch: Sketch, strokes: Iterable[int] | None = None) -> Iterator[np.ndarray]:
    """The intact sketch, and then the sketch without each of `strokes` (all) in turn.

    Each is drawn afresh rather than erased from, so ink under a removed stroke stays.
    """
    yield (intact := render_sketch(sketch))
    for index in range(len(sketch.strokes)) if strokes is None else strokes:
        image = render_sketch(sketch.without(index))
        yield image if image.ndim >= intact.ndim else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def is_blank(drawing: Sketch | np.ndarray) -> bool:
    """Whether nothing stands out from the background of a sketch, or of a uint8 picture.

    So it is where nothing was drawn, or only off the canvas, or too faintly to see.
    """
    if isinstance(drawing, Sketch):
        for stroke in () if drawing.svg else drawing.strokes:
            x, y = stroke.points[0]
            if 0 <= x < drawing.canvas[0] and 0 <= y < drawing.canvas[1]:
                return False
        drawing = render_sketch(drawing)
    return not find_ink(drawing)[0].any()


def find_ink(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What stands out in a uint8 picture, (height, width) bool, and its background as one pixel.

    The background is the median of the border.
    """
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    background = np.median(border, axis=0).astype(np.uint8)[None, None]
    differs = cv2.absdiff(image, np.full_like(image, background)) > _FAINTEST
    return differs.reshape(*image.shape[:2], -1).max(axis=2), background


def _inked_box(sketch: Sketch) -> Box | None:
    """Left, top, right and bottom of the pixels that ink can reach, if there are any."""
    if not sketch.strokes:
        return None
    points = np.concatenate([stroke.points for stroke in sketch.strokes], dtype=np.float32)
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(points))
    reach = int(max(stroke.width for stroke in sketch.strokes) / 2) + 2
    left, right = max(0, x - reach), min(sketch.canvas[0], x + width + reach)
    top, bottom = max(0, y - reach), min(sketch.canvas[1], y + height + reach)
    return (left, top, right, bottom) if left < right and top < bottom else None


def _grow(page: np.ndarray, spare: np.ndarray) -> None:
    """Spread ink by one pixel down and right.

    `cv2.erode` would wake OpenCV's threads, and numpy is as quick only on unbroken memory.
    """
    spare[0] = page[0]
    np.minimum(page[1:], page[:-1], out=spare[1:])
    np.minimum(spare.ravel()[1:], spare.ravel()[:-1], out=page.ravel()[1:])
    page[:, 0] = spare[:, 0]


def _halve(large: np.ndarray, small: np.ndarray) -> None:
    rows = _STRIP_PIXELS // small.shape[1]
    for top in range(0, len(small), rows):
        strip, source = small[top : top + rows], large[2 * top : 2 * (top + rows)]
        cv2.resize(source, strip.shape[::-1], dst=strip, interpolation=cv2.INTER_AREA)


def _draw(page: np.ndarray, box: Box, lines: list[np.ndarray], pen: int, offset: float) -> None:
    # OpenCV puts whole coordinates at pixels' centres, where a canvas has them at corners.
    unit = 1 << _FRACTION_BITS
    exact = np.concatenate(lines) * (_FINE * unit) - offset * unit
    corner = np.array(box[:2]) * (_FINE * unit)
    points = (np.rint(exact) - corner).astype(np.int32, order="C")
    paths, start = [], 0
    for line in lines:
        paths.append(points[start : start + len(line)] if len(line) > 1 else points[[start] * 2])
        start += len(line)
    # A thickness of 2k covers 2k + 1 pixels.
    cv2.polylines(page, paths, False, 0, max(1, pen - 1), cv2.LINE_8, _FRACTION_BITS)


def _scratch(height: int, width: int) -> list[np.ndarray]:
    """Two fine pages and one of half their size. Fresh memory would cost more than the drawing."""
    size = height * width * _FINE**2
    memory = getattr(_kept, "memory", None)
    if memory is None or len(memory) < 2 * size:
        memory = np.empty(2 * size, np.uint8)
        _kept.memory = memory if len(memory) <= _MOST_KEPT_BYTES else None
    page, spare = memory[: 2 * size].reshape(2, height * _FINE, width * _FINE)
    return [page, spare, spare.ravel()[: size // 4].reshape(len(page) // 2, -1)]
