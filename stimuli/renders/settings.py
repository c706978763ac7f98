"""How objects are to be rendered, and what a finished render holds."""

import base64
import io
from dataclasses import asdict, dataclass, field

import cv2
import numpy as np
import orjson
from PIL import Image

from plumbing import InputError

from ..camera import View

MAX_SIZE, MAX_VIEWS = 2048, 36
_THUMBNAIL_SIDE = 128
_RELIEF_SIDE = 48


@dataclass(frozen=True)
class RenderSettings:
    """How meshes are drawn.

    size : a picture's side, in pixels
    views : how many, spaced evenly round the object
    grey : one plain grey, in place of the mesh's colours
    azimuth, elevation : the first view's degrees off the front, and above the horizon
    """

    size: int = 448
    views: int = 1
    grey: bool = False
    azimuth: float = View.azimuth
    elevation: float = View.elevation

    def __post_init__(self) -> None:
        limits = {
            "size": (32, MAX_SIZE),
            "views": (1, MAX_VIEWS),
            "azimuth": (-360, 360),
            "elevation": (-90, 90),
        }
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} is {getattr(self, name)}, but must be {low} to {high}.")

    @property
    def cameras(self) -> list[View]:
        turns = np.arange(self.views) * 360 / self.views
        return [View(self.azimuth + turn, self.elevation) for turn in turns]


@dataclass(frozen=True)
class Render:
    """An object's pictures."""

    pngs: list[bytes] = field(repr=False)  # one a view
    thumbnail: bytes = field(repr=False)  # WebP
    relief: bytes = field(repr=False)  # a small map of its shape, whatever its colours
    fingerprints: dict[str, str]  # of every file that was read
    driver: str = ""
    warnings: list[str] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        return orjson.dumps(asdict(self), default=lambda blob: base64.b64encode(blob).decode())

    @classmethod
    def from_bytes(cls, stored: bytes) -> Render:
        fields = orjson.loads(stored)
        blobs = {name: base64.b64decode(fields[name]) for name in ("thumbnail", "relief")}
        return cls(**fields | blobs | {"pngs": [base64.b64decode(png) for png in fields["pngs"]]})


def decode_png(png: bytes) -> np.ndarray:
    """Our own PNG, as uint8 RGB."""
    ordered = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
    assert ordered is not None
    return cv2.cvtColor(ordered, cv2.COLOR_BGR2RGB)


def shrink(pixels: np.ndarray, side: int) -> np.ndarray:
    """Average down until the longer side is at most `side`."""
    height, width = pixels.shape[:2]
    scale = min(1, side / max(height, width))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def encode_thumbnail(pixels: np.ndarray) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(shrink(pixels, _THUMBNAIL_SIDE)).save(stream, "WEBP", quality=85, method=0)
    return stream.getvalue()


def encode_relief(heights: np.ndarray) -> bytes:
    """From float32 (h, w): 0 on the ground, and up to 1 on the object."""
    small = cv2.resize(heights, (_RELIEF_SIDE, _RELIEF_SIDE), interpolation=cv2.INTER_AREA)
    return np.rint(255 * small.clip(0, 1)).astype(np.uint8).tobytes()
