"""What is done to pixels so that line drawings and pictures of objects compare."""

from collections.abc import Iterable, Iterator
from itertools import chain

import cv2
import numpy as np
from PIL import Image

from sketches import find_ink

SIDE = 224
_FILL = 0.9


def crop_alike(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Centre and enlarge the first image's content on a grey square, and the others just as it.

    Sharing the frame keeps a drawing from moving or growing when an outer stroke is removed.
    Yields (224, 224) uint8 images.
    """
    others = iter(images)
    first = next(others)
    content, background = find_ink(first)
    left, top, width, height = cv2.boundingRect(content.view(np.uint8))
    scale = SIDE * _FILL / max(width, height)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    ground = Image.fromarray(background).convert("L").resize((SIDE, SIDE))
    for image in chain([first], others):
        part = Image.fromarray(image[top : top + height, left : left + width]).convert("L")
        square = ground.copy()
        corner = ((SIDE - size[0]) // 2, (SIDE - size[1]) // 2)
        square.paste(part.resize(size, Image.Resampling.BILINEAR), corner)
        yield np.asarray(square)


def trace_edges(picture: np.ndarray) -> np.ndarray:
    """A line drawing of a picture, in a pen like a sketcher's. Returns (224, 224) uint8."""
    grey = Image.fromarray(picture).convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    edges = cv2.Canny(cv2.GaussianBlur(np.asarray(grey), (0, 0), 2), 25, 60, L2gradient=True)
    lines = cv2.dilate(edges, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3)))
    return cv2.bitwise_not(cv2.GaussianBlur(lines, (0, 0), 0.6))
