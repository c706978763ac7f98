"""A chair as a line drawing: the lines of its parts, less what other parts hide."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..camera import DISTANCE, View, frame_object, project
from .solids import Solid

_FEWEST_STROKES, _MOST_STROKES = 8, 16
_STEP = 0.03  # between points, in units of the chair's radius
_SHORTEST = 4  # points
# A part must be this far in front of a line to hide it, so that it never hides its own.
_CLEARANCE = 0.07


def draw_outline(solids: Sequence[Solid]) -> list[np.ndarray]:
    """Strokes of (n, 2) points that lie over the default render: 0 to 1, y downward."""
    matrix, offset = frame_object(np.concatenate([solid.vertices for solid in solids]), View())
    bulk = np.concatenate([s.vertices[s.faces] for s in solids if not s.slender]) @ matrix + offset
    strokes = []
    for line in (line for solid in solids for line in solid.lines):
        points = _subdivide(line @ matrix + offset)
        visible = ~_is_hidden(points, bulk)
        changes = np.flatnonzero(np.diff(np.r_[False, visible, False]))
        strokes += [project(points[start:stop]) for start, stop in changes.reshape(-1, 2)]
    longest = sorted(range(len(strokes)), key=lambda at: -len(strokes[at]))[:_MOST_STROKES]
    strokes = [strokes[at] for at in sorted(longest) if len(strokes[at]) >= _SHORTEST]
    while len(strokes) < _FEWEST_STROKES:
        at = max(range(len(strokes)), key=lambda at: len(strokes[at]))
        middle = len(strokes[at]) // 2
        strokes[at : at + 1] = [strokes[at][: middle + 1], strokes[at][middle:]]
    return strokes


def _subdivide(line: np.ndarray) -> np.ndarray:
    pieces = [
        np.linspace(start, end, int(np.linalg.norm(end - start) / _STEP) + 1, endpoint=False)
        for start, end in pairwise(line)
    ]
    return np.vstack([*pieces, line[-1]])


def _is_hidden(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Whether the ray from the camera to each point passes through a triangle on its way."""
    triangles = triangles[np.abs(np.linalg.det(triangles)) > 1e-12]
    # A ray meets a triangle where it is a positive mixture of the three corners.
    mixtures = points @ np.linalg.inv(triangles)
    is_behind = mixtures.sum(axis=2) > 1 + _CLEARANCE / DISTANCE
    return ((mixtures >= 0).all(axis=2) & is_behind).any(axis=0)
