"""Textures as RGBA pixels, and a record of each one that is lost."""

import io
import warnings

import numpy as np
from PIL import Image

from plumbing import InputError

from ..own_folder import OwnFolder
from .limits import MAX_TEXTURE_SIDE

# Pillow opens other formats too, one of them (EPS) by running a program on the file.
_FORMATS = ("PNG", "JPEG", "MPO", "BMP", "GIF", "TIFF", "WEBP", "TGA", "DDS", "PPM")
_KEPT_SIDE = 2048
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)


class Attachments:
    """The resolver that trimesh is given. It notes each failure, since trimesh swallows them."""

    def __init__(self, folder: OwnFolder) -> None:
        self.folder = folder
        self.supplied: dict[str, bytes] = {}
        self.warnings: list[str] = []

    def __getitem__(self, name: str) -> bytes:
        """A buffer, a material library, or an image that is named in glTF."""
        if name not in self.supplied:
            try:
                self.supplied[name] = self.folder.read(name)
            except InputError as error:
                self.warn(str(error))
                raise
        return self.supplied[name]

    def get(self, name: str) -> bytes:
        """An image that is named in MTL or PLY."""
        content = self[name]
        try:
            with warnings.catch_warnings(action="ignore"):
                Image.open(io.BytesIO(content))
        except _UNREADABLE:
            self.warn(f"{name} is not a readable image")
        return content

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def decode_texture(image: Image.Image) -> np.ndarray:
    """uint8 (h, w, 4), from an image that has been opened but not yet read."""
    name = image.info.get("file_path", "a texture")
    if image.format and image.format not in _FORMATS:
        raise InputError(f"{name} is {image.format}, which is not read as a texture")
    if max(image.size) > MAX_TEXTURE_SIDE:
        raise InputError(f"{name} is over the limit of {MAX_TEXTURE_SIDE:,} pixels a side")
    try:
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except _UNREADABLE as error:
        raise InputError(f"{name} is not a readable image ({error})") from error
    return np.array(image.reduce(-(-max(image.size) // _KEPT_SIDE)))
