"""Pictures, as files or as base64 text."""

import base64
from collections.abc import Iterator

import cv2
import numpy as np

import vision
from plumbing import InputError

from ..findings import Reading
from ..sketch import Sketch
from ..sources import Source


def read_raster(source: Source, reading: Reading) -> Iterator[Sketch]:
    content, labels = source.read(), reading.name_labels(source)
    image = vision.read_image(content, source.name)
    reading.formats["picture"] += 1
    yield Sketch(labels.pop("id", source.id), labels=labels, image=image, origin=source.name)


def decode_picture(text: str) -> np.ndarray:
    """A picture from base64 text, with or without a `data:` prefix, laid over white."""
    try:
        content = base64.b64decode(text.rpartition("base64,")[2])
    except ValueError as error:
        raise InputError(f"the picture is not valid base64 ({error}).") from error
    return vision.read_image(content, "the picture")


def encode_png(image: np.ndarray) -> bytes:
    if image.ndim == 3:
        return cv2.imencode(".png", image[..., ::-1])[1].tobytes()
    # Runs of white compress well as they are, so filtering would only take time.
    unfiltered = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]
    return cv2.imencode(".png", image, unfiltered)[1].tobytes()


def encode_picture(image: np.ndarray) -> str:
    """A picture as a `data:` URL."""
    return "data:image/png;base64," + base64.b64encode(encode_png(image)).decode()
