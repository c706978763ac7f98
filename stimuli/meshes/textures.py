"""Textures as RGBA pixels, and a record of each one that is lost."""

import io
import warnings
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from plumbing import InputError

from ..own_folder import OwnFolder
from .surfaces import as_paint

MAX_TEXTURE_SIDE = 8192

# Pillow opens other formats too, one of them (EPS) by running a program on the file.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "TGA", "DDS", "PPM")
_KEPT_SIDE = 2048
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


class Attachments:
    """The files that a mesh names. It notes each failure, since trimesh swallows them."""

    def __init__(self, folder: OwnFolder) -> None:
        self.folder = folder
        self.supplied: dict[str, bytes] = {}
        self.warnings: list[str] = []
        self.loose_image = ""
        self._textures: dict[tuple[str, float | None], np.ndarray | None] = {}

    def __getitem__(self, name: str) -> bytes:
        if name not in self.supplied:
            try:
                self.supplied[name] = self.folder.read(name)
            except InputError as error:
                self.warn(str(error))
                raise
        return self.supplied[name]

    def get(self, name: str) -> bytes:
        """trimesh asks in this way for the one image that a PLY file names."""
        self.loose_image = name
        return self[name]

    def texture(
        self, name: str, read: Callable[[], bytes] | None = None, cutoff: float | None = None
    ) -> np.ndarray | None:
        """uint8 (h, w, 4) paint, or None if it is lost. Each is decoded once.

        `read` gives the image, if it is no file. With a `cutoff`, alpha is all or nothing.
        """
        if (name, cutoff) not in self._textures:
            levels = as_paint(np.linspace([0] * 4, 1, 256))
            levels[:, 3] = levels[:, 3] if cutoff is None else levels[:, 3] >= cutoff
            try:
                pixels = _decode(read() if read else self[name], name)
                painted = cv2.LUT(pixels, np.rint(255 * levels).astype(np.uint8)[None])
            except InputError as error:
                self.warn(str(error))
                painted = None
            self._textures[name, cutoff] = painted
        return self._textures[name, cutoff]

    def with_opacity(self, texture: np.ndarray | None, name: str) -> np.ndarray | None:
        """A texture, or plain white, cut out by the alpha or else the brightness of an image."""
        try:
            mask = _decode(self[name], name)
        except InputError as error:
            self.warn(str(error))
            return texture
        has_alpha = mask[..., 3].min() < 255
        alpha = mask[..., 3] if has_alpha else cv2.cvtColor(mask, cv2.COLOR_RGBA2GRAY)
        rgba = np.full_like(mask, 255) if texture is None else texture
        rgba = cv2.resize(rgba, np.maximum(rgba.shape[1::-1], alpha.shape[::-1]).tolist())
        rgba[..., 3] = cv2.resize(alpha, rgba.shape[1::-1])
        return rgba

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def _decode(content: bytes, name: str) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
    except _UNREADABLE as error:
        raise InputError(f"{name} is not a readable image") from error
    if max(image.size) > MAX_TEXTURE_SIDE:
        raise InputError(f"{name} is over the limit of {MAX_TEXTURE_SIDE:,} pixels a side")
    try:
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except _UNREADABLE as error:
        raise InputError(f"{name} is not a readable image ({error})") from error
    return np.array(image.reduce(-(-max(image.size) // _KEPT_SIDE)))
