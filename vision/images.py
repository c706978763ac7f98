"""Raster files to 8-bit pixels on white."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from plumbing import InputError

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000

# Pillow opens other formats too, one of them (EPS) by running a program on the file.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
_KINDS = "PNG, JPEG, BMP, GIF, TIFF or WebP"


def read_image(source: str | Path | bytes, name: str | None = None) -> np.ndarray:
    """Read an image upright, with any transparency laid over white.

    Returns uint8 (h, w) if every pixel is grey, and otherwise (h, w, 3) RGB. `name` stands for
    the source in messages.
    """
    name = name or ("The image" if isinstance(source, bytes) else str(source))
    too_large = f"{name} is over the limit of {MAX_PIXELS:,} pixels. Scale it down."
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(
                io.BytesIO(source) if isinstance(source, bytes) else source, "r", _FORMATS
            )
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return simplest_pixels(_over_white(image))
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not a readable {_KINDS} image.") from error
    except Exception as error:  # Pillow's decoders raise many kinds for damaged files.
        raise InputError(f"{name} cannot be read as an image: {error}.") from error


def simplest_pixels(image: np.ndarray) -> np.ndarray:
    """Check an array of pixels, and keep one channel of it if all three are equal."""
    image = np.asarray(image)
    if (
        image.dtype != np.uint8
        or image.ndim < 2
        or image.shape[2:] not in ((), (3,))
        or not image.size
    ):
        raise InputError(
            "An image must be a uint8 array of shape (height, width) or (height, width, 3),"
            f" not {image.dtype} of shape {image.shape}. `read_image` gives such arrays."
        )
    if image.ndim == 3 and all(np.array_equal(image[..., 0], image[..., c]) for c in (1, 2)):
        image = image[..., 0]
    return np.ascontiguousarray(image)


def _over_white(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.array(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def _deep_grey(image: Image.Image) -> np.ndarray:
    """Grey of 16 or 32 bits, which Pillow's own conversion would clip at 255 instead of scaling."""
    values = np.asarray(image)
    # A 32-bit file does not say what white is, so it is the first usual value that fits.
    whites = [65535] if image.mode.startswith("I;16") else [1, 255, 65535, 2**31 - 1]
    white = next((white for white in whites if values.max() <= white), None)
    if white is None or values.min() < 0:
        raise ValueError("its pixels are negative, too large or not numbers")
    # For 16 bits this is the high byte, as Pillow keeps of colour and of grey with alpha.
    grey = np.minimum(values * np.float32(256 / white), 255).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return grey
