"""Pictures of objects, and what is done to pixels so that drawings and renders compare."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from plumbing import InputError
from vision import IMAGE_SUFFIXES, find_images, read_image

Objects = str | Path | Mapping[str, np.ndarray]

SIDE = 224
_FILL = 0.9
_FAINTEST = 10


def read_objects(objects: Objects) -> Mapping[str, np.ndarray]:
    """Pictures by object name, from a folder of images, a stimuli folder, or as given."""
    if not isinstance(objects, str | Path):
        if not objects:
            raise InputError("There are no pictures of objects.")
        return _Pictures(objects)
    folder = Path(objects)
    is_stimuli = (folder / "contexts.json").is_file()
    has_own = any(file.suffix.lower() in IMAGE_SUFFIXES for file in folder.glob("*"))
    if (folder / "images").is_dir() and (is_stimuli or not has_own):
        folder = folder / "images"
    return _Pictures(find_images(folder))


class _Pictures(Mapping[str, np.ndarray]):
    """Each is read when it is asked for, since a stimuli folder may hold thousands."""

    def __init__(self, sources: Mapping[str, Path | np.ndarray]) -> None:
        self._sources = sources

    def __getitem__(self, name: str) -> np.ndarray:
        source = self._sources[name]
        picture = read_image(source) if isinstance(source, Path) else source
        if is_empty(picture):
            raise InputError(f"The picture of {name} is empty: it is all of one colour.")
        return picture

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


def is_empty(image: np.ndarray) -> bool:
    """Whether nothing in an image stands out from its background."""
    return not _find_content(image)[0].any()


def crop_alike(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Centre and enlarge the first image's content on a grey square, and the others just as it.

    Sharing the frame keeps a drawing from moving or growing when an outer stroke is removed.
    Yields (224, 224) uint8 images.
    """
    others = iter(images)
    first = next(others)
    content, background = _find_content(first)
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


def _find_content(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask of what differs from the background, and the background as a one-pixel image."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    background = np.median(border, axis=0).astype(np.uint8)[None, None]
    if image.ndim == 2:
        return cv2.absdiff(image, np.full_like(image, background)) > _FAINTEST, background
    return (np.abs(image - background.astype(np.int16)) > _FAINTEST).any(axis=2), background
