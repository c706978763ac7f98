"""The parts that chairs are built from, each with the lines that a person would draw for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

Point = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Solid:
    """`rings` is (n_rings, n_around, 3): a closed surface is stretched from each to the next."""

    rings: np.ndarray
    lines: tuple[np.ndarray, ...]
    soft: bool = False  # upholstery or frame
    slender: bool = False  # drawn as a single line, which hides nothing

    @property
    def vertices(self) -> np.ndarray:
        return self.rings.reshape(-1, 3)

    @property
    def faces(self) -> np.ndarray:
        index = np.arange(len(self.vertices)).reshape(self.rings.shape[:2])
        beside = np.roll(index, -1, axis=1)
        corners = [
            (index[:-1], beside[1:], beside[:-1]),
            (index[:-1], index[1:], beside[1:]),
            (index[0, :1], index[0, 1:-1], index[0, 2:]),
            (index[-1, :1], index[-1, 2:], index[-1, 1:-1]),
        ]
        return np.concatenate(
            [np.stack(np.broadcast_arrays(*three), axis=-1).reshape(-1, 3) for three in corners]
        )


def circle(centre: Point, radius: float, start: float = 0, stop: float = 360) -> np.ndarray:
    """Points on a level arc, by degrees round from the front."""
    angles = np.radians(np.linspace(start, stop, 25))
    return np.asarray(centre) + radius * np.c_[np.sin(angles), 0 * angles, np.cos(angles)]


def rod(path: Sequence[Point] | np.ndarray, radius: float, *, drawn: bool = True) -> Solid:
    """A tube along a path that lies in one plane."""
    points = np.array(path, dtype=float)
    along = np.gradient(points, axis=0)
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    across = np.linalg.svd(along)[2][-1]
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)[:, None]
    section = np.cos(angles) * across + np.sin(angles) * np.cross(across, along)[:, None]
    return Solid(points[:, None] + radius * section, (points,) if drawn else (), slender=True)


def disc(centre: Point, radius: float, thickness: float, *, soft: bool = False) -> Solid:
    """A level, round slab with a bevelled edge."""
    middle, half = np.asarray(centre), np.array([0, thickness / 2, 0])
    bevel = min(thickness / 3, 0.02)
    profile = [(-1, bevel), (-0.4, 0), (0.4, 0), (1, bevel)]
    rings = np.array([circle(middle + h * half, radius - cut, 360, 0)[:-1] for h, cut in profile])
    top = circle(middle + half, radius)
    lower = circle(middle - half, radius, -55, 125)
    rim = np.vstack([lower[0] + 2 * half, lower, lower[-1] + 2 * half])
    return Solid(rings, (top, rim), soft)


def block(
    base: Point,
    size: Point,
    *,
    rounding: float = 0.008,
    lean: float = 0.0,
    taper: float = 1.0,
    soft: bool = False,
) -> Solid:
    """A rounded box on the middle of its `base`.

    It leans back by `lean` degrees, and is `taper` times as wide at the top as at the bottom.
    """
    half = np.asarray(size) / 2
    rounding = min(rounding, 0.98 * half.min())
    quarter = np.linspace(0, np.pi / 2, 4 if soft else 2)
    around = np.concatenate([quarter + turn * np.pi / 2 for turn in range(4)])
    rise = np.concatenate([quarter - np.pi / 2, quarter])[:, None]
    ball = np.stack(
        np.broadcast_arrays(
            np.cos(rise) * np.cos(around), np.sin(rise), np.cos(rise) * np.sin(around)
        ),
        axis=-1,
    )
    octants = [[(1, y, 1), (-1, y, 1), (-1, y, -1), (1, y, -1)] for y in (-1, 1)]
    signs = np.repeat(np.repeat(octants, len(quarter), axis=0), len(quarter), axis=1)

    def place(points: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(points, -1, 0)
        y = y + half[1]
        x = x * (1 + (taper - 1) * y / (2 * half[1]))
        cos, sin = np.cos(np.radians(lean)), np.sin(np.radians(lean))
        return np.asarray(base) + np.stack([x, y * cos + z * sin, z * cos - y * sin], axis=-1)

    corners = place(np.array(list(product((-1, 1), repeat=3))) * (half - 0.15 * rounding))
    front, top, side = [1, 3, 7, 5, 1], [3, 2, 6, 7], [6, 4, 5]
    if half[1] < 0.03:
        paths = [[*top, 3]]
    elif half[2] < 0.02:
        paths = [front]
    elif half[1] < 0.06:
        paths = [[*top, 3], [3, 1, 5, 4, 6]]
    else:
        paths = [front, top, side]
    rings = place(signs * (half - rounding) + rounding * ball)
    return Solid(rings, tuple(corners[path] for path in paths), soft)
