"""Ready-made pictures, in the place of renders."""

from collections.abc import Generator, Sequence
from functools import partial

import cv2
import numpy as np

from plumbing import InputError, count_cores, run_tasks
from vision import encode_png, read_image

from ..own_folder import OwnFolder
from ..sources import Source
from .settings import Render, encode_relief, encode_thumbnail, shrink
from .worker import Failure

_KEPT_SIDE = 1024
_RELIEF_DETAIL = 192
_WHITE = 248


def read_pictures(sources: Sequence[Source], *, grey: bool) -> Generator[Render | Failure]:
    """Yield each picture over white, or why it cannot be used, in order."""
    return run_tasks(partial(_read_picture, grey=grey), sources, threads=min(count_cores(), 4))


def _read_picture(source: Source, grey: bool) -> Render | Failure:
    folder = OwnFolder(source)
    try:
        pixels = shrink(read_image(folder.read(), "it"), _KEPT_SIDE)
    except InputError as error:
        return Failure(str(error).rstrip("."))
    if (pixels == pixels[0, 0]).all():
        return Failure("it is blank")
    luminance = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    pixels = luminance if grey else pixels
    return Render(
        [encode_png(pixels)], encode_thumbnail(pixels), _relief(luminance), folder.fingerprints
    )


def _relief(luminance: np.ndarray) -> bytes:
    """A picture has no depth, so its silhouette stands in, engraved with the lines inside it."""
    small = shrink(luminance, _RELIEF_DETAIL)
    if np.median([*small[0], *small[-1], *small[:, 0], *small[:, -1]]) < _WHITE:
        return encode_relief(np.zeros((1, 1), np.float32))  # a photograph has no silhouette
    lines = cv2.dilate(cv2.Canny(small, 60, 120), np.ones((2, 2), np.uint8)) / 255
    silhouette = (small < _WHITE).astype(np.uint8)
    inner = cv2.erode(silhouette, np.ones((5, 5), np.uint8))
    return encode_relief((silhouette - lines * inner).astype(np.float32))
