"""How ink that comes without a canvas is put on one, so that drawings keep their relative size."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from . import artwork
from .sketch import CANVAS, DECIMALS, MAX_PEN_WIDTH, PEN_WIDTH, Sketch, Stroke, check_points
from .sources import Reading, Unread, located

_FITTED_SIDE = 260
# A pen may wander off the canvas, but it comes down on it.
_MOST_STARTS_OUTSIDE = 0.02


@dataclass(frozen=True)
class Tool:
    """What is known of the program that saved some ink.

    canvas : its usual size, if it has one
    has_place : whether it saves where on the canvas the ink lay
    is_public : whether each sketch came from a stranger's own screen, so that sizes mean nothing
    """

    canvas: tuple[int, int] | None = None
    has_place: bool = True
    is_public: bool = False


@dataclass
class Loose:
    """A sketch in its file's own units. `about` is its id, labels and origin.

    `widths` are scaled with the ink. Without them the pen is 5 px at any scale.
    """

    tool: Tool
    about: dict[str, Any]
    lines: Sequence[np.ndarray]
    times: Sequence[np.ndarray | None] | None = None
    widths: Sequence[float] | None = None
    svg: str | None = None

    def __post_init__(self) -> None:
        # As two rows, since numpy reduces along a row many times faster than down a column.
        rows = [line.T for line in self.lines] or [np.zeros((2, 1))]
        self.points = np.concatenate(rows, axis=1).astype(float, order="C", copy=False)
        check_points(self.points.T)
        self.box = np.array([self.points.min(axis=1), self.points.max(axis=1)])

    def kept(self, canvas: tuple[int, int]) -> Sketch:
        """At its own size, and where it lay."""
        shift = np.zeros(2) if self.tool.has_place else (canvas - self.box.sum(axis=0)) / 2
        return self._moved(self.points + shift[:, None], 1, shift, canvas)

    def fitted(self, box: np.ndarray) -> Sketch:
        """Scaled and moved as it takes for `box`, (2, 2) corners, to fill our canvas."""
        extent = (box[1] - box[0]).max()
        scale = _FITTED_SIDE / extent if extent > 1e-9 else 1.0
        middle = (box if self.tool.has_place else self.box).sum(axis=0) / 2
        points = ((self.points - middle[:, None]) * scale + CANVAS[0] / 2).round(DECIMALS)
        return self._moved(points, scale, CANVAS[0] / 2 - middle * scale, CANVAS)

    def _moved(
        self, points: np.ndarray, scale: float, shift: np.ndarray, canvas: tuple[int, int]
    ) -> Sketch:
        ends = accumulate(map(len, self.lines), initial=0)
        lines = [points.T[start:stop] for start, stop in pairwise(ends)]
        widths = [min(width * scale, MAX_PEN_WIDTH) for width in self.widths or ()]
        times = self.times or [None] * len(lines)
        svg = self.svg and artwork.moved(self.svg, scale, shift, canvas)
        with located(self.about["origin"]):
            strokes = tuple(map(Stroke, lines, widths or [PEN_WIDTH] * len(lines), times))
            return Sketch(strokes=strokes, canvas=canvas, svg=svg, **self.about)


Found = Sketch | Loose | Unread


class _Spread:
    """Where all the ink of one tool lies."""

    def __init__(self) -> None:
        self.box = np.array([[np.inf] * 2, [-np.inf] * 2])
        self.n_starts = self.n_outside = 0

    def add(self, loose: Loose) -> None:
        if not loose.lines:
            return
        low, high = loose.box if loose.tool.has_place else loose.box - loose.box[0]
        self.box = np.array([np.minimum(self.box[0], low), np.maximum(self.box[1], high)])
        if loose.tool.canvas:
            self.n_starts += len(loose.lines)
            self.n_outside += _count_outside(loose, loose.tool.canvas)


def place_sketches(found: Iterator[Found], reading: Reading) -> Iterator[Sketch | Unread]:
    """Give each a canvas, in order. Where that depends on the others, all are read first."""
    rest = (place_alone(one, reading) for one in found)
    for one in rest:
        if not isinstance(one, Loose):
            yield one
        else:
            yield from _place_together(chain([one], rest), reading)


def place_alone(one: Found, reading: Reading) -> Found:
    """Give it a canvas, unless that depends on the others."""
    stated = reading.labelling.canvas_size
    if not isinstance(one, Loose):
        return one
    if stated:
        if one.tool.has_place and (n_outside := _count_outside(one, stated)):
            what = "strokes that start outside the canvas given by `canvas=`"
            reading.note(what, one.about["id"], n_outside)
        return one.kept(stated)
    if one.tool.is_public or reading.labelling.canvas == "each":
        reading.note("sketches without a canvas, each scaled to fill 300 x 300")
        return one.fitted(one.box)
    return one


def _place_together(found: Iterable[Found], reading: Reading) -> Iterator[Sketch | Unread]:
    spreads: dict[Tool, _Spread] = defaultdict(_Spread)
    count = 0
    # On disk, so that memory stays flat. Only what was just put in this unnamed file is unpickled.
    with tempfile.TemporaryFile() as spool:
        for one in found:
            if isinstance(one, Loose):
                spreads[one.tool].add(one)
            pickle.dump(one, spool)
            count += 1
        spool.seek(0)
        for one in (pickle.load(spool) for _ in range(count)):
            if not isinstance(one, Loose):
                yield one
                continue
            spread = spreads[one.tool]
            if one.tool.canvas and spread.n_outside <= _MOST_STARTS_OUTSIDE * spread.n_starts:
                yield one.kept(one.tool.canvas)
            else:
                reading.note(
                    "sketches with no canvas and no `canvas=`, scaled alike to fit 300 x 300"
                )
                yield one.fitted(spread.box if one.lines else one.box)


def _count_outside(loose: Loose, canvas: tuple[int, int]) -> int:
    starts = (line[0] for line in loose.lines)
    return sum(not (0 <= x <= canvas[0] and 0 <= y <= canvas[1]) for x, y in starts)
