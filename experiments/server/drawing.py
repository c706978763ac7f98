"""The strokes of one trial, as they arrive in pieces."""

from .messages import Ink, Point, Refused
from .settings import Settings

MAX_STROKES = 2000
MAX_POINTS = 100_000


class Drawing:
    def __init__(self) -> None:
        self.strokes: list[list[Point]] = []
        self._n_points = 0

    def find_new(self, ink: Ink, settings: Settings) -> list[Point]:
        """Those of a message's points that are not here yet, if they can follow the rest."""
        is_known = ink.stroke < len(self.strokes)
        n_held = len(self.strokes[ink.stroke]) if is_known else 0
        new = ink.points[max(0, n_held - ink.offset) :]
        if ink.stroke > len(self.strokes) or ink.offset > n_held or not (is_known or new):
            raise Refused("ink is missing before this")
        if new and ink.stroke < len(self.strokes) - 1:
            raise Refused("this stroke has ended")
        if ink.stroke >= MAX_STROKES or self._n_points + len(new) > MAX_POINTS:
            raise Refused(f"a drawing is limited to {MAX_STROKES} strokes and {MAX_POINTS} points")
        latest = self.strokes[-1][-1][2] if self.strokes else 0.0
        side, limit = settings.canvas, settings.time_limit * 1000
        for x, y, time in new:
            if not (0 <= x <= side and 0 <= y <= side):
                raise Refused("a point lies outside the canvas")
            if not latest <= time <= limit:
                raise Refused("a point's time is out of order or past the limit")
            latest = time
        return new

    def extend(self, stroke: int, points: list[Point]) -> None:
        if stroke == len(self.strokes):
            self.strokes.append([])
        self.strokes[stroke] += points
        self._n_points += len(points)
