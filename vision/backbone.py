"""What must be known of a network before it is loaded, and the bringing of pixels to its input."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

PREPROCESSINGS = ("whole", "authors")

_AUTHORS_PADDING = 10


@dataclass(frozen=True)
class InputFormat:
    """What a network expects: (height, width), and each channel's mean and SD on a 0 to 1 scale."""

    size: tuple[int, int] = (224, 224)
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def under(self, preprocessing: str) -> "InputFormat":
        """The source study's script does not normalise."""
        return self if preprocessing == "whole" else InputFormat(self.size, (0, 0, 0), (1, 1, 1))


@dataclass(frozen=True)
class Backbone:
    input_format: InputFormat
    shapes: dict[str, tuple[int, ...]]
    """Each layer's output for one image."""
    default_layer: str
    middle_layer: str | None = None
    source: str | None = None
    """Its weights' repository on the Hugging Face hub, or else their URL."""
    files: tuple[str, ...] = ()
    """The names that they may have in the repository, best first."""


def fit_image(
    image: np.ndarray, size: tuple[int, int], preprocessing: str, quick: bool = False
) -> np.ndarray:
    """Bring uint8 (h, w) or (h, w, 3) to `size`, pixel for pixel as torchvision's transforms do."""
    height, width = size
    if preprocessing == "whole" and quick and image.shape == (len(image),) * 2 and height == width:
        from .tuned.resizing import resize_square

        return resize_square(image, width)
    if preprocessing == "whole":
        return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))
    # Padding is black, as is whatever Pillow crops from outside an image.
    top, left = _crop_start(image.shape[0], height), _crop_start(image.shape[1], width)
    return np.asarray(Image.fromarray(image).crop((left, top, left + width, top + height)))


def as_rgb(image: np.ndarray) -> np.ndarray:
    """A view of a grey or colour image with three channels."""
    return np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3))


def _crop_start(length: int, wanted: int) -> int:
    spare = length + 2 * _AUTHORS_PADDING - wanted
    return (round(spare / 2) if spare >= 0 else -(-spare // 2)) - _AUTHORS_PADDING
