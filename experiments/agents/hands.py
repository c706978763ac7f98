"""How a simulated sketcher's pen moves. A hand does not change during a game."""

from collections.abc import Sequence

import numpy as np

from sketches import Sketch, Stroke

# Distances are in canvas widths, and times in milliseconds.
_STEP = 0.02
_PEN_SPEED = 0.00055
_PAUSE = 230.0


class Hand:
    """One sketcher's lasting habits: size, slant, a gentle warp and a pace."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._paths: dict[Stroke, tuple[np.ndarray, np.ndarray]] = {}
        self._shape = np.diag(rng.uniform(0.86, 1.0, 2)) + rng.normal(0, 0.04, (2, 2))
        self._waves = rng.normal(0, 4.5, (2, 4))
        self._phases = rng.uniform(0, 2 * np.pi, 4)
        self._sway = rng.normal(0, 0.012, (4, 2))
        self._tremor = rng.uniform(0.002, 0.004)
        self._slowness = rng.lognormal(0, 0.2)

    def draw(self, drawing: Sketch, kept: Sequence[int]) -> tuple[tuple[Stroke, ...], float]:
        """The kept strokes, a little different each time, and the seconds that they took."""
        canvas = np.array(drawing.canvas)
        shift = self._rng.normal(0, 0.008, 2)
        strokes, clock = [], 0.0
        for stroke in (drawing.strokes[index] for index in kept):
            if stroke not in self._paths:
                self._paths[stroke] = _resample(stroke.points / canvas - 0.5)
            points, travelled = self._paths[stroke]
            points = points @ self._shape + np.sin(points @ self._waves + self._phases) @ self._sway
            points += shift + self._wobble(travelled)
            slowness = self._slowness * self._rng.lognormal(0, 0.15)
            times = clock + slowness * travelled / _PEN_SPEED
            clock = times[-1] + slowness * _PAUSE
            pixels = (points + 0.5).clip(0.01, 0.99) * canvas
            strokes.append(Stroke(pixels.round(1), stroke.width, times.round()))
        return tuple(strokes), clock / 1000

    def _wobble(self, travelled: np.ndarray) -> np.ndarray:
        rates = self._rng.uniform((2, 12), (8, 30))
        waves = np.sin(np.outer(travelled, rates) + self._rng.uniform(0, 2 * np.pi, 2))
        return waves @ (self._rng.normal(0, self._tremor, (2, 2)) * [[1.0], [0.5]])


def _resample(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add points so that straight lines can bend. Also returns the distance to each."""
    travelled = np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])
    stops = np.union1d(travelled, np.arange(0, travelled[-1], _STEP))
    return np.stack([np.interp(stops, travelled, axis) for axis in points.T], axis=1), stops
