"""How alike objects look, and which are too alike to tell apart in a drawing."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from vision import standardize

# Twins are alike to the network, or have one shape whatever their colours.
_TWIN_SIMILARITY = 0.98
_TWIN_SHAPE = 0.92
_ROWS_AT_ONCE = 512

IDEAL_SIMILARITY = 0.9
_OVERSHOOT_COST = 3


class Likeness:
    """Similarity and near-duplication among objects, which are known by their row."""

    def __init__(
        self, features: np.ndarray, reliefs: Iterable[bytes], ideal: float = IDEAL_SIMILARITY
    ) -> None:
        self.ideal = ideal
        self.vectors = np.nan_to_num(standardize(features))
        self._shapes = np.array([_slopes(relief) for relief in reliefs])
        self._bulk = np.einsum("ij,ij->i", self._shapes, self._shapes)

    def __len__(self) -> int:
        return len(self.vectors)

    def similarity(self, rows: Sequence[int], others: Sequence[int]) -> np.ndarray:
        """Pearson's r, (len(rows), len(others))."""
        return self.vectors[list(rows)] @ self.vectors[list(others)].T

    def appeal(self, rows: Sequence[int]) -> np.ndarray:
        """Similarity up to the ideal, falling beyond it, where objects get hard to tell apart."""
        similarity = self.similarity(rows, rows)
        return np.minimum(similarity, self.ideal - _OVERSHOOT_COST * (similarity - self.ideal))

    def tightness(self, rows: Sequence[int]) -> float:
        """The mean similarity of two different objects among these; NaN for fewer than two."""
        total, n = self.vectors[list(rows)].sum(axis=0, dtype=np.float64), len(rows)
        return float((total @ total - n) / (n * (n - 1))) if n > 1 else np.nan

    def twins(self, rows: Sequence[int], others: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Which pairs are near-duplicates, (len(rows), len(others)). An object is its own twin."""
        left, right = list(rows), others if isinstance(others, slice) else list(others)
        overlap = 2 * self._shapes[left] @ self._shapes[right].T
        same_shape = overlap > _TWIN_SHAPE * (self._bulk[left, None] + self._bulk[right])
        return same_shape | (self.vectors[left] @ self.vectors[right].T >= _TWIN_SIMILARITY)

    def first_twins(self) -> np.ndarray:
        """For each object, the earliest row that is its near-duplicate, which may be its own."""
        blocks = (
            range(len(self))[at:][:_ROWS_AT_ONCE] for at in range(0, len(self), _ROWS_AT_ONCE)
        )
        return np.concatenate([self.twins(b, slice(b.stop)).argmax(axis=1) for b in blocks])


def _slopes(relief: bytes) -> np.ndarray:
    """Where the relief rises and falls, which is where a drawing has its lines."""
    heights = np.frombuffer(relief, np.uint8).reshape(math.isqrt(len(relief)), -1)
    return np.concatenate([np.diff(heights.astype(np.float32), axis=a).ravel() for a in (0, 1)])
