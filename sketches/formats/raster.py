"""Pictures, as files or as base64 text."""

import base64
from collections.abc import Iterator

import numpy as np

import vision
from plumbing import InputError

from ..sketch import Sketch
from ..sources import Reading, Source, Unread, leave_file


def read_raster(source: Source, reading: Reading) -> Iterator[Sketch | Unread]:
    content = source.read()
    if reading.defers:
        yield leave_file(read_raster, source, content)
        return
    labels, image = reading.name_labels(source), vision.read_image(content, source.name)
    reading.formats["picture"] += 1
    yield Sketch(labels.pop("id", source.id), labels=labels, image=image, origin=source.name)


def decode_picture(text: str) -> np.ndarray:
    """A picture from base64 text, with or without a `data:` prefix, laid over white."""
    try:
        content = base64.b64decode(text.rpartition("base64,")[2])
    except ValueError as error:
        raise InputError(f"the picture is not valid base64 ({error}).") from error
    return vision.read_image(content, "the picture")
