"""SVG path data to points. fontTools parses; curves are flattened here."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from fontTools.svgLib.path import parse_path

from plumbing import InputError

from ..sketch import DECIMALS, MAX_POINTS, check_point_count, check_points

Point = tuple[float, float]
# An affine map as SVG writes it: a, b, c, d, e, f.
Matrix = Sequence[float]

_TOLERANCE = 0.1  # the furthest, in pixels, that a chord may stray from its curve
_MAX_PATH_CHARACTERS = 32 * MAX_POINTS
# fontTools skips what it cannot tokenise, which would shift every later number by one place.
_FOREIGN = re.compile(r"[^MmZzLlHhVvCcSsQqTtAa0-9eE+\-.,\s]")
# It also reads 05 as two numbers, and takes no line break within an arc.
_LEADING_ZEROS = re.compile(r"0(?<![\d.]0)0*(?=\d)")


class Outlines:
    """Collects a sketch's subpaths as cubic curves, so that they are flattened in one step."""

    def __init__(self) -> None:
        self._curves: list[tuple[float, ...]] = []
        self._starts: list[int] = []
        self._matrices: list[Matrix] = []
        self._matrix: Matrix = (1, 0, 0, 1, 0, 0)
        self._first: Point = (0, 0)
        self._last: Point = (0, 0)
        self._down = False

    def add(self, data: str, matrix: Matrix = (1, 0, 0, 1, 0, 0)) -> int:
        """Add a path's subpaths, and return how many there are. A lone moveto is a dot."""
        if len(data) > _MAX_PATH_CHARACTERS:
            raise InputError(f"a path has more than {_MAX_PATH_CHARACTERS:,} characters.")
        before = len(self._starts)
        self._matrix, self._down = matrix, False
        try:
            if _FOREIGN.search(data) or data.lstrip()[:1] not in "Mm":
                raise ValueError
            has_arcs = "a" in data or "A" in data  # whose flags may run together as 01
            parse_path(" ".join(data.split()) if has_arcs else _LEADING_ZEROS.sub("", data), self)
        except InputError:
            raise
        except (ValueError, IndexError, TypeError, ArithmeticError) as error:
            raise InputError(f"{data[:60]!r} is not valid SVG path data.") from error
        if len(self._starts) == before and data.strip():
            self._put_down()
        return len(self._starts) - before

    def flatten(self) -> list[np.ndarray]:
        """Each subpath as (n_points, 2) float, in the order added."""
        if not self._curves:
            return []
        bounds = [*self._starts, len(self._curves)]
        matrices = np.repeat(np.reshape(self._matrices, (-1, 3, 2)), np.diff(bounds), axis=0)
        with np.errstate(all="ignore"):
            curves = np.reshape(self._curves, (-1, 4, 2)) @ matrices[:, :2] + matrices[:, 2:]
        check_points(curves)
        # Wang's bound: n equal steps stray at most 3/4 of the largest second difference over n².
        bend = curves[:, 2:] - 2 * curves[:, 1:3] + curves[:, :2]
        stray = 0.75 * np.hypot(bend[..., 0], bend[..., 1]).max(axis=1)
        steps = np.maximum(1, np.ceil(np.sqrt(stray / _TOLERANCE))).astype(int)
        ends = [0, *accumulate(steps.tolist())]
        check_point_count(ends[-1])
        counts = np.arange(1, ends[-1] + 1) - np.repeat(ends[:-1], steps)
        t = (counts / np.repeat(steps, steps))[:, None]
        s = 1 - t
        a, b, c, d = np.repeat(curves, steps, axis=0).transpose(1, 0, 2)
        points = (s * s * (s * a + 3 * t * b) + t * t * (3 * s * c + t * d)).round(DECIMALS)
        return [points[ends[start] : ends[stop]] for start, stop in pairwise(bounds)]

    def _put_down(self) -> None:
        # A curve that stays in one place flattens to the subpath's first point.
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
        self._last = end
        check_point_count(len(self._curves))

    def lineTo(self, end: Point) -> None:
        self.curveTo(_between(self._last, end, 1 / 3), _between(self._last, end, 2 / 3), end)

    def qCurveTo(self, control: Point, end: Point) -> None:
        self.curveTo(_between(self._last, control, 2 / 3), _between(end, control, 2 / 3), end)

    def closePath(self) -> None:
        if self._last != self._first or not self._down:
            self.lineTo(self._first)
        self._down = False

    def endPath(self) -> None:
        pass


def _between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share
