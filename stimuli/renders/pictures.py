"""Ready-made pictures, in the place of renders."""

from collections.abc import Generator, Sequence
from functools import partial

import cv2
import numpy as np

from plumbing import InputError, count_cores, run_tasks
from vision import read_image

from ..own_folder import OwnFolder
from ..sources import Source
from .settings import Render, encode_png, encode_relief, encode_thumbnail, shrink
from .worker import Failure

_KEPT_SIDE = 1024
_WHITE = 248


def read_pictures(
    sources: Sequence[Source], *, grey: bool
) -> Generator[Render | Failure, None, None]:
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
    on_object = luminance < _WHITE
    has_ground = on_object[[0, -1]].mean() < 0.1
    # With no ground there is no silhouette, and only the same picture should count as a twin.
    heights = on_object if has_ground else luminance > np.median(luminance)
    relief = encode_relief(heights.astype(np.float32))
    return Render([encode_png(pixels)], encode_thumbnail(pixels), relief, folder.fingerprints)
