"""The two types that every format is read into."""

import base64
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import orjson

import vision
from plumbing import InputError

from . import artwork

CANVAS = (300, 300)
PEN_WIDTH = 5.0

MAX_POINTS = 1_000_000
MAX_CANVAS_SIDE = 4096
MAX_COORDINATE = 1_000_000
MAX_PEN_WIDTH = 1000
# Computed positions are rounded to this many decimals, so that text formats hold them exactly.
DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Stroke:
    """The pen's path from down to up. A single point is a dot.

    points : (n_points, 2) float, canvas pixels, y downward; (0, 0) is the canvas's corner
    width : the round pen's diameter, in canvas pixels
    times : (n_points,) float, milliseconds, or None
    """

    points: np.ndarray
    width: float = PEN_WIDTH
    times: np.ndarray | None = None

    def __post_init__(self) -> None:
        points = np.asarray(self.points, dtype=float)
        object.__setattr__(self, "points", points)
        if points.ndim != 2 or points.shape[1] != 2 or not len(points):
            raise InputError(f"a stroke needs one or more (x, y) points, not shape {points.shape}.")
        if not 0 < self.width <= MAX_PEN_WIDTH:
            raise InputError(f"a pen width of {self.width:g} is outside 0 to {MAX_PEN_WIDTH:,}.")
        if self.times is not None:
            object.__setattr__(self, "times", np.asarray(self.times, dtype=float))
            if np.shape(self.times) != (len(points),):
                raise InputError(f"a stroke of {len(points)} points needs as many times.")

    @property
    def length(self) -> float:
        """The length of the path, in canvas pixels."""
        return float(np.hypot(*np.diff(self.points, axis=0).T).sum())


@dataclass(frozen=True, eq=False)
class Sketch:
    """A drawing: strokes in the order drawn or, where only a picture survives, that picture.

    id : its name, which no other sketch of a study has
    strokes : in the order drawn
    canvas : (width, height) in pixels
    labels : `pair`, `target` and `condition` are str; `repetition` and `trial` int
    image : (height, width) or (height, width, 3) uint8 on white, for a raster-only sketch
    origin : where it was read from, for messages
    svg : its true picture, set by the readers where a round black pen along the strokes is not that
    """

    id: str
    strokes: tuple[Stroke, ...] = ()
    canvas: tuple[int, int] = CANVAS
    labels: dict[str, Any] = field(default_factory=dict)
    image: np.ndarray | None = None
    origin: str = ""
    svg: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "strokes", tuple(self.strokes))
        if self.image is not None:
            object.__setattr__(self, "canvas", self.image.shape[1::-1])
        elif not all(1 <= side <= MAX_CANVAS_SIDE for side in self.canvas):
            raise InputError(f"a canvas of {self.canvas} is outside 1 to {MAX_CANVAS_SIDE:,} px.")
        if self.strokes:
            check_points(np.concatenate([stroke.points for stroke in self.strokes]))

    @property
    def has_strokes(self) -> bool:
        """False for a raster-only sketch. A blank drawing has strokes, but none of them."""
        return self.image is None

    def without(self, *indices: int) -> "Sketch":
        """The same sketch with these strokes left out."""
        gone = {range(len(self.strokes))[index] for index in indices}
        strokes = tuple(stroke for n, stroke in enumerate(self.strokes) if n not in gone)
        return replace(self, strokes=strokes, svg=self.svg and artwork.without(self.svg, gone))

    def scaled(self, factor: float) -> "Sketch":
        """The same strokes and pens on a canvas that many times the size."""
        strokes = (Stroke(s.points * factor, s.width * factor, s.times) for s in self.strokes)
        width, height = (round(side * factor) for side in self.canvas)
        svg = self.svg and artwork.moved(self.svg, factor, np.zeros(2), (width, height))
        return replace(self, strokes=tuple(strokes), canvas=(width, height), svg=svg)

    @property
    def n_bytes(self) -> int:
        """Roughly the memory that it takes."""
        ink = sum(500 + stroke.points.nbytes for stroke in self.strokes)
        return 1000 + len(self.svg or "") + (ink if self.image is None else self.image.nbytes)

    def __repr__(self) -> str:
        ink = f"{len(self.strokes)} strokes" if self.has_strokes else "a picture"
        return f"Sketch({self.id!r}, {ink} on {self.canvas[0]} x {self.canvas[1]}, {self.labels})"

    def _repr_svg_(self) -> str:
        if self.svg:
            return self.svg
        width, height = self.canvas
        if self.image is not None:
            ink = [f'<image width="{width}" height="{height}" href="{data_url(self.image)}"/>']
        else:
            ink = [
                f'<path stroke-width="{stroke.width:.12g}" d="{path_data(stroke, DECIMALS)}"/>'
                for stroke in self.strokes
            ]
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" fill="none" stroke="black" stroke-linecap="round"'
            ' stroke-linejoin="round">'
        )
        return "\n".join([opening, *ink, "</svg>\n"])


def path_data(stroke: Stroke, decimals: int = 1) -> str:
    """A stroke as a compact `d` attribute. A dot is a line of no length, for a round cap."""
    unit = 10**decimals
    # Steps between rounded positions, so that rounding never adds up along the stroke.
    steps = np.diff(np.rint(stroke.points * unit), axis=0, prepend=0) / unit + 0.0
    numbers = orjson.dumps(steps.ravel().tolist()).decode()[1:-1]  # many times quicker than str
    x, y, rest = f"{numbers},".replace(".0,", ",").split(",", 2)
    return f"M{x} {y}l{rest[:-1] or '0 0'}".replace(",", " ").replace(" -", "-")


def data_url(image: np.ndarray) -> str:
    """A uint8 picture as a PNG in a `data:` URL."""
    return "data:image/png;base64," + base64.b64encode(vision.encode_png(image)).decode()


def check_point_count(count: float) -> None:
    if not count <= MAX_POINTS:
        raise InputError(f"a sketch has more than {MAX_POINTS:,} points, the limit.")


def check_points(points: np.ndarray) -> None:
    """Refuse a sketch's points if they are too many, too far out or not numbers."""
    check_point_count(len(points))
    if not np.abs(points).max() <= MAX_COORDINATE:
        raise InputError(f"a coordinate is not a number within ±{MAX_COORDINATE:,}.")
