"""Picture files: finding them, reading them as 8-bit pixels on white, and writing PNGs."""

import io
import unicodedata
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from plumbing import InputError, walk_folder

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000

# Pillow opens other formats too, one of them (EPS) by running a program on the file.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
_PHOTOMETRIC = 262
_KINDS = "PNG, JPEG, BMP, GIF, TIFF or WebP"

Sources = str | Path | Iterable[str | Path]


def find_images(sources: Sources, suffixes: Collection[str] = IMAGE_SUFFIXES) -> dict[str, Path]:
    """Image files by id: a file's stem, or its path within its folder without the extension.

    `sources` are files and folders. Of a folder, those files are taken that end in one of
    `suffixes`. Accents in ids are composed, however the file system spells them.
    """
    paths = map(Path, [sources] if isinstance(sources, str | Path) else sources)
    return _by_id(entry for source in paths for entry in _images_in(source, suffixes))


def find_object_pictures(
    folder: str | Path, needed: Collection[str] = (), *, svg: bool = False
) -> dict[str, Path]:
    """The pictures in and under `folder`, by the name of their object. `svg` adds SVG files.

    `images` is no part of a name. That subfolder stands alone in a stimuli folder, and where no
    picture lies beside it and it has every object in `needed`.
    """
    folder, suffixes = Path(folder), IMAGE_SUFFIXES | ({".svg"} if svg else set())
    if (folder / "contexts.json").is_file() and (folder / "images").is_dir():
        return find_images(folder / "images", suffixes)
    found = _images_in(folder, suffixes)
    # A picture that was made from an SVG, and lies beside it, stands for both.
    in_pixels = {name for name, path in found if path.suffix.lower() != ".svg"}
    found = [(n, path) for n, path in found if path.suffix.lower() != ".svg" or n not in in_pixels]
    named = [(name.removeprefix("images/"), path) for name, path in found]
    below = _by_id(new for old, new in zip(found, named, strict=True) if old != new)
    if below and all("/" in name for name, _ in found) and below.keys() >= set(needed):
        return below
    return _by_id(named)


def encode_png(image: np.ndarray) -> bytes:
    """The bytes of a PNG file, from uint8 (h, w) grey or (h, w, 3) RGB."""
    import cv2

    if image.ndim == 3:
        return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
    # Runs of white compress well as they are, so filtering would only take time.
    unfiltered = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]
    return cv2.imencode(".png", image, unfiltered)[1].tobytes()


def read_image(source: str | Path | bytes, name: str | None = None) -> np.ndarray:
    """Read an image upright, with any transparency laid over white.

    source : a path, or a file's bytes
    name : what messages call it

    Returns uint8 (h, w) if every pixel is grey, and otherwise (h, w, 3) RGB.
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


def _images_in(source: Path, suffixes: Collection[str]) -> list[tuple[str, Path]]:
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if not source.is_dir():
        return [(source.stem, source)]
    names = sorted(map(Path, walk_folder(source)))
    images = [
        (name.with_suffix("").as_posix(), source / name)
        for name in names
        if name.suffix.lower() in suffixes
    ]
    if not images:
        raise InputError(f"{source} holds no images ({', '.join(sorted(suffixes))}).")
    return images


def _by_id(files: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for name, path in files:
        if (other := found.setdefault(unicodedata.normalize("NFC", name), path)) != path:
            raise InputError(f"{other} and {path} have the same id, {name}. Rename one.")
    return found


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
    # Pillow turns a TIFF whose white is zero the right way only up to 8 bits.
    return 255 - grey if getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == 0 else grey
