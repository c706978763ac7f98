"""Which of an SVG's shapes a person would count as strokes, and whether they are plain ones."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..sketch import DECIMALS, MAX_PEN_WIDTH
from .paths import Subpath
from .svg_style import BLACK, WHITE, Colour

_TOUCHING = 0.02  # pixels between two pieces of one line
_OUTLINE_SAMPLES = 96
_MITER_LIMIT = 4
_MOST_CORNER_INK = 4  # square pixels that round corners may get wrong


@dataclass(slots=True)
class Shape:
    """A visible element. `stroke` and `fill` are None where there is none."""

    element: Any
    subpaths: list[Subpath]
    width: float
    stroke: Colour | None
    fill: Colour | None
    cap: str
    join: str
    numbers: list[int] = field(default_factory=list)  # its strokes, as `data-strokes` has them


@dataclass
class Strokes:
    """The pen's paths in canvas pixels. `is_plain` if a round black pen along them is the picture.

    `rows` gives the line of the file on which each one starts.
    """

    lines: list[np.ndarray] = field(default_factory=list)
    widths: list[float] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    is_plain: bool = True

    def add(self, shape: Shape, line: np.ndarray, width: float) -> None:
        shape.numbers.append(len(self.lines))
        self.lines.append(line)
        self.widths.append(min(max(round(float(width), DECIMALS), 10**-DECIMALS), MAX_PEN_WIDTH))
        self.rows.append(shape.element.sourceline)


def find_strokes(
    shapes: list[Shape], lines: list[np.ndarray], paper: Colour | None, area: float, *, join: bool
) -> Strokes:
    """Each line, each dot and each filled shape is a stroke. The paper and erasers are not.

    lines : the points of every subpath
    paper : the page's colour, or None if it is a picture
    area : the page's
    join : whether a line may have been saved in pieces
    """
    found, corner_ink = Strokes(), 0.0
    pieces: dict[int, list[np.ndarray]] = {}
    last: tuple[Shape, Subpath] | None = None
    for shape in shapes:
        if shape.stroke is None or shape.stroke == paper:
            outline = max((lines[part.index] for part in shape.subpaths), key=_area)
            if not found.lines and shape.fill and _area(outline) >= 0.98 * area:
                paper = shape.fill
                found.is_plain &= paper == WHITE
            elif shape.stroke or _area(outline):
                found.is_plain = False
                if shape.fill not in (None, paper) and _area(outline):
                    found.add(shape, *_as_pen_line(outline))
            last = None
            continue
        found.is_plain &= shape.stroke == BLACK and shape.width <= MAX_PEN_WIDTH
        for part in shape.subpaths:
            line = lines[part.index]
            found.is_plain &= shape.fill is None or not _area(line)
            found.is_plain &= part.n_curves > 0 and (shape.cap == "round" or part.is_closed)
            if shape.join != "round" and not part.is_smoothed:
                corner_ink += _corner_ink(line, shape, part.is_closed)
            if join and last and _continues(last, (shape, part), lines):
                number = len(found.lines) - 1
                shape.numbers.append(number)
                pieces.setdefault(number, [found.lines[number]]).append(line[1:])
                found.is_plain &= shape.width == last[0].width
            else:
                found.add(shape, line, shape.width)
            last = shape, part
    for number, parts in pieces.items():
        found.lines[number] = np.concatenate(parts)
    found.is_plain &= corner_ink <= _MOST_CORNER_INK
    return found


def _continues(
    before: tuple[Shape, Subpath], after: tuple[Shape, Subpath], lines: list[np.ndarray]
) -> bool:
    """Whether a piece carries on a line, as against a new stroke that starts where one ended.

    Programs cut a line up at every step of the pen, or wherever its width changes.
    """
    (shape, part), (next_shape, next_part) = before, after
    if part.is_smoothed or part.is_closed or next_part.is_closed:
        return False
    is_cut = part.n_curves == next_part.n_curves == 1 or shape.width != next_shape.width
    line, next_line = lines[part.index], lines[next_part.index]
    if (
        not is_cut
        or shape.stroke != next_shape.stroke
        or math.dist(line[-1], next_line[0]) > _TOUCHING
    ):
        return False
    return bool(_steps(line).any() or _steps(next_line).any())  # two taps on one spot are two


def _steps(line: np.ndarray) -> np.ndarray:
    return np.hypot(*np.diff(line, axis=0).T)


def _area(outline: np.ndarray) -> float:
    x, y = (outline - outline[0]).T
    area = abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
    if area < 0.01:  # the lobes of a figure of eight cancel out
        area = np.abs(x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2
    return float(area) if area > 0.05 else 0.0


def _corner_ink(line: np.ndarray, shape: Shape, is_closed: bool) -> float:
    """The area by which a line's pointed or cut corners differ from round ones."""
    steps = np.diff(line @ np.array([1, 1j]))
    steps = steps[steps != 0]
    steps = np.append(steps, steps[:1]) if is_closed else steps
    half = np.abs(np.angle(steps[1:] / steps[:-1])) / 2
    is_pointed = (shape.join != "bevel") & (np.cos(half) * _MITER_LIMIT >= 1)
    theirs = np.where(is_pointed, np.tan(half), np.sin(2 * half) / 2)
    return float(np.abs(theirs - half).sum()) * shape.width**2 / 4


def _as_pen_line(outline: np.ndarray) -> tuple[np.ndarray, float]:
    """The path and width of a pen that would leave a filled shape: a dot, a line or an outline."""
    ring = np.concatenate([outline, outline[:1]])
    along = np.concatenate([[0], _steps(ring).cumsum()])
    area, perimeter, n = _area(outline), along[-1], _OUTLINE_SAMPLES
    even = np.interp(np.arange(n) * perimeter / n, along, ring @ np.array([1, 1j]))
    if 4 * math.pi * area / perimeter**2 > 0.9:
        middle, width = even.mean(keepdims=True), 2 * math.sqrt(area / math.pi)
    else:
        # A pen's outline folds onto itself about its two ends.
        ends, reach = np.arange(n // 2)[:, None], np.arange(n // 2 + 1)
        left, right = even[(ends + reach) % n], even[ends - reach]
        gaps = np.abs(left - right).mean(axis=1)
        width, best = 2 * area / perimeter, gaps.argmin()
        if gaps[best] > 4 * width or 8 * width > perimeter / 2:
            return ring, min(width, 2)
        middle = (left[best] + right[best]) / 2
    return np.column_stack([middle.real, middle.imag]).round(DECIMALS), width
