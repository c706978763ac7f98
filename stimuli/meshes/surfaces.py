"""What every mesh format is read into: triangles with a colour at each corner."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from plumbing import InputError

MAX_TRIANGLES = 2_000_000
GREY = (0.72, 0.72, 0.72, 1.0)
GAMMA = 2.2
REPEAT = 10497  # as OpenGL and glTF number a texture's ways of wrapping
_DARKEST, _LIGHTEST = 0.12, 0.91
_FAINTEST = 2 / 255


@dataclass(frozen=True)
class Surface:
    """The triangles of one material."""

    triangles: np.ndarray  # (n, 3, 3), counter-clockwise from the front
    colours: np.ndarray  # (n, 3, 4) sRGB and alpha, 0 to 1
    uv: np.ndarray | None = None  # (n, 3, 2), from the texture's bottom left
    texture: np.ndarray | None = None  # uint8 (h, w, 4)
    normals: np.ndarray | None = None  # (n, 3, 3), of any length, where the file has them
    is_one_sided: bool = False
    wrap: tuple[int, int] = (REPEAT, REPEAT)

    @property
    def is_see_through(self) -> bool:
        has_holes = self.texture is not None and self.texture[..., 3].min() < 255
        return bool(has_holes or self.colours[..., 3].min() < 1)

    def only(self, kept: np.ndarray) -> Surface:
        """The triangles that `kept`, (n,) bool, marks."""
        if kept.all():
            return self
        uv, normals = (None if one is None else one[kept] for one in (self.uv, self.normals))
        triangles, colours = self.triangles[kept], self.colours[kept]
        return replace(self, triangles=triangles, colours=colours, uv=uv, normals=normals)

    def visible(self) -> Surface:
        """Without faces of no area or no opacity, whose corners would still set the frame."""
        if not np.isfinite(self.triangles).all():
            raise InputError("some of its coordinates are not numbers")
        edges = self.triangles[:, 1:] - self.triangles[:, :1]
        shows = np.asarray(np.cross(edges[:, 0], edges[:, 1]).any(axis=1))
        if len(shows) and self.is_see_through:
            shows &= self.colours[..., 3].max(axis=1) > _FAINTEST
            if self.texture is not None and self.uv is not None:
                shows &= _touches_paint(self.uv, self.texture)
        return self.only(shows)


def _touches_paint(uv: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """Whether any texel is opaque in the box around each triangle. One that wraps round may be."""
    totals = cv2.integral((texture[::-1, :, 3] > 255 * _FAINTEST).astype(np.uint8))
    size, uv = texture.shape[1::-1], np.nan_to_num(uv)
    left, low = np.clip(uv.min(axis=1) * size - 1, 0, size).astype(int).T
    right, high = np.clip(uv.max(axis=1) * size + 2, 0, size).astype(int).T
    inside = totals[high, right] - totals[high, left] - totals[low, right] + totals[low, left]
    return np.where(((uv < 0) | (uv > 1)).any(axis=(1, 2)), totals[-1, -1], inside) > 0


def as_paint(rgba: np.ndarray) -> np.ndarray:
    """Pure black would show no shape, and pure white would merge with the ground."""
    rgb = np.hypot(_LIGHTEST * rgba[..., :3], _DARKEST)
    return np.concatenate([rgb, rgba[..., 3:]], axis=-1)


def check_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise InputError(f"it has {count:,} faces, over the limit of {MAX_TRIANGLES:,}")
