"""SVG path data to points. fontTools parses; curves are flattened here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

import numpy as np
import orjson
from fontTools.svgLib.path import parse_path
from fontTools.svgLib.path.arc import EllipticalArc

from plumbing import InputError

from ..sketch import DECIMALS, MAX_POINTS, check_point_count, check_points

Point = tuple[float, float]
# An affine map as SVG writes it: a, b, c, d, e, f.
Matrix = Sequence[float]

_IDENTITY = (1, 0, 0, 1, 0, 0)
_TOLERANCE = 0.1  # the furthest, in pixels, that a chord may stray from its curve
_MAX_PATH_CHARACTERS = 32 * MAX_POINTS
# fontTools skips what it cannot tokenise, which would shift every later number by one place.
_FOREIGN = re.compile(r"[^MmZzLlHhVvCcSsQqTtAa0-9eE+\-.,\s]")
# It also reads 05 as two numbers, and takes no line break within an arc.
_LEADING_ZEROS = re.compile(r"0(?<![\d.]0)0*(?=\d)")
_ARCS = re.compile(r"([Aa][^MmZzLlHhVvCcSsQqTt]*)")
# All that paper.js writes for most strokes: a start, then relative curves.
_NUMBER = r"-?+(?:0|[1-9][0-9]{0,8}+)(?:\.[0-9]++)?+"
_POINT = f"{_NUMBER},{_NUMBER}"
_SMOOTHED = re.compile(rf"M{_POINT}(?:c{_POINT} {_POINT} {_POINT})++")
# Where a curve's handles vanish, it writes a straight step among them.
_NEARLY_SMOOTHED = re.compile(
    rf"(?=.*c)M{_POINT}(?:c{_POINT} {_POINT} {_POINT}|l{_POINT}|[hv]{_NUMBER})++"
)


@dataclass(slots=True)
class Subpath:
    """`index` is its place among the flattened lines. With no curves, it is a lone moveto."""

    index: int
    n_curves: int = 0
    is_closed: bool = False
    is_smoothed: bool = False  # by paper.js, which keeps a stroke whole and rounds its corners


class Outlines:
    """Collects a sketch's subpaths as cubic curves, so that they are flattened in one step."""

    def __init__(self) -> None:
        self._curves: list[tuple[float, ...]] = []
        self._starts: list[int] = []
        self._subpaths: list[Subpath] = []
        self._matrices: list[Matrix] = []
        self._matrix: Matrix = _IDENTITY
        self._first: Point = (0, 0)
        self._last: Point = (0, 0)
        self._down = False

    def add(self, data: str, matrix: Matrix = _IDENTITY) -> tuple[list[Subpath], bool]:
        """Add a path as far as it is valid. Returns its subpaths, and whether that was all."""
        if len(data) > _MAX_PATH_CHARACTERS:
            raise InputError(f"a path has more than {_MAX_PATH_CHARACTERS:,} characters.")
        before = len(self._starts)
        self._matrix, self._down = matrix, False
        if _SMOOTHED.fullmatch(data):
            self._add_smoothed(data)
            return self._subpaths[before:], True
        valid = _FOREIGN.split(data, 1)[0] if data.lstrip()[:1] in "Mm" else ""
        is_whole = valid == data
        try:
            # Arcs keep their zeros, since their flags may run together as 01.
            parts = _ARCS.split(valid)
            parts[::2] = [_LEADING_ZEROS.sub("", part) for part in parts[::2]]
            parts[1::2] = [" ".join(part.split()) for part in parts[1::2]]
            parse_path("".join(parts), self, arc_class=_Arc)
        except InputError:
            raise
        except (ValueError, IndexError, TypeError, ArithmeticError):
            is_whole = False
        if len(self._starts) == before and is_whole and data.strip():
            self._put_down()
        if _NEARLY_SMOOTHED.fullmatch(data):
            self._subpaths[-1].is_smoothed = True
        return self._subpaths[before:], is_whole

    def spell(self, subpaths: list[Subpath], *, placed: bool = False) -> str:
        """Path data in which each subpath starts with M: as written or as `placed`."""
        words = []
        for part in subpaths:
            start = self._starts[part.index]
            curves = np.reshape(self._curves[start : start + 1 + part.n_curves], (-1, 4, 2))
            if placed:
                matrix = np.reshape(self._matrices[part.index], (3, 2))
                curves = curves @ matrix[:2] + matrix[2]
            x, y, *rest = (f"{value:.9g}" for value in curves[:, 1:].ravel()[4:])
            words.append(f"M{x} {y}{'C' * bool(rest)}{' '.join(rest)}{'Z' * part.is_closed}")
        return "".join(words)

    def flatten(self) -> list[np.ndarray]:
        """Each subpath as (n_points, 2) float, in the order added."""
        if not self._curves:
            return []
        bounds = [*self._starts, len(self._curves)]
        numbers = np.fromiter(chain.from_iterable(self._curves), float, 8 * bounds[-1])
        curves = numbers.reshape(-1, 4, 2)
        if self._matrices.count(_IDENTITY) < len(self._matrices):
            matrices = np.reshape(self._matrices, (-1, 3, 2)).repeat(np.diff(bounds), axis=0)
            with np.errstate(all="ignore"):
                curves = curves @ matrices[:, :2] + matrices[:, 2:]
        check_points(curves)
        # Wang's bound: n equal steps stray at most 3/4 of the largest second difference over n².
        bend = curves[:, 2:] - 2 * curves[:, 1:3] + curves[:, :2]
        stray = 0.75 * np.maximum(*np.hypot(*bend.T))
        steps = np.maximum(1, np.ceil(np.sqrt(stray / _TOLERANCE))).astype(int)
        ends = [0, *accumulate(steps.tolist())]
        check_point_count(ends[-1])
        counts = np.arange(1, ends[-1] + 1) - np.array(ends[:-1]).repeat(steps)
        t = counts / steps.repeat(steps)
        s = 1 - t
        # As two rows, along which numpy works much faster than down two columns.
        a, b, c, d = curves.transpose(1, 2, 0).repeat(steps, axis=2)
        rows = s * s * (s * a + 3 * t * b) + t * t * (3 * s * c + t * d)
        points = np.ascontiguousarray(rows.round(DECIMALS).T)
        return [points[ends[start] : ends[stop]] for start, stop in pairwise(bounds)]

    def _add_smoothed(self, data: str) -> None:
        """The commonest path in drawing games, read several times quicker than by fontTools."""
        numbers = iter(orjson.loads(f"[{data[1:].replace('c', ',').replace(' ', ',')}]"))
        x, y = self._last = next(numbers), next(numbers)
        self._put_down()
        for x1, y1, x2, y2, x3, y3 in zip(*[numbers] * 6, strict=True):
            self._curves.append((x, y, x + x1, y + y1, x + x2, y + y2, x := x + x3, y := y + y3))
        check_point_count(len(self._curves))
        self._subpaths[-1].n_curves = len(self._curves) - 1 - self._starts[-1]
        self._subpaths[-1].is_smoothed = True

    def _put_down(self) -> None:
        # A curve that stays in one place flattens to the subpath's first point.
        self._subpaths.append(Subpath(len(self._starts)))
        self._starts.append(len(self._curves))
        self._matrices.append(self._matrix)
        self._curves.append(self._last * 4)
        self._down = True

    # The rest is fontTools' pen protocol.

    def moveTo(self, point: Point) -> None:
        self._first = self._last = point
        self._down = False

    def curveTo(self, first: Point, second: Point, end: Point) -> None:
        if not self._down:
            self._put_down()
        self._curves.append(self._last + first + second + end)
        self._subpaths[-1].n_curves += 1
        self._last = end
        check_point_count(len(self._curves))

    def lineTo(self, end: Point) -> None:
        self.curveTo(_between(self._last, end, 1 / 3), _between(self._last, end, 2 / 3), end)

    def qCurveTo(self, control: Point, end: Point) -> None:
        self.curveTo(_between(self._last, control, 2 / 3), _between(end, control, 2 / 3), end)

    def closePath(self) -> None:
        if self._last != self._first or not self._down:
            self.lineTo(self._first)
        self._subpaths[-1].is_closed = True
        self._down = False

    def endPath(self) -> None:
        pass


class _Arc(EllipticalArc):
    """An arc with a radius of zero is a line, where fontTools draws nothing."""

    def draw(self, pen: Outlines) -> None:
        if self.rx and self.ry:
            super().draw(pen)
        else:
            pen.lineTo((self.target_point.real, self.target_point.imag))


def _between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share
