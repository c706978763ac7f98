"""What a model viewer knows before any feedback."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# The spread of a context's log odds under the prior. Larger values make feedback count for less.
CONFIDENCE = 0.5


class FirstDrawings:
    """Every pair's first drawings, summed so that any one pair is quickly taken out again."""

    def __init__(self, vectors: np.ndarray, labels: pd.DataFrame) -> None:
        """vectors : (n, d); labels : their `pair` and `target`"""
        self._vectors = vectors
        self._targets = labels["target"].to_numpy()
        self._by_pair = labels.groupby("pair").indices
        self._total = vectors.sum(axis=0, dtype=float)
        self._sums = {
            name: (vectors[rows].sum(axis=0, dtype=float), len(rows))
            for name, rows in labels.groupby("target").indices.items()
        }

    def centre(self, pair: str) -> np.ndarray:
        """The mean of the other pairs' drawings, (d,); zero if there are none."""
        own = self._vectors[self._by_pair.get(pair, [])]
        return _mean_without(self._total, len(self._vectors), own)

    def prototypes(self, pair: str, objects: Sequence[str]) -> np.ndarray:
        """The other pairs' centred mean of each object, (n_objects, d); zero where none drew it."""
        rows = np.asarray(self._by_pair.get(pair, []), int)
        means = np.zeros((len(objects), len(self._total)), np.float32)
        for index, name in enumerate(objects):
            if name in self._sums:
                own = self._vectors[rows[self._targets[rows] == name]]
                means[index] = _mean_without(*self._sums[name], own)
        return centre_rows(means, self.centre(pair)) * means.any(axis=1, keepdims=True)


def centre_rows(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Directions from `centre`, of unit length; zero for a row that lies on it."""
    centred = vectors - centre
    lengths = np.sqrt(np.einsum("nd,nd->n", centred, centred))
    centred /= np.where(lengths > 1e-5, lengths, np.inf)[:, None]
    return centred


def weigh_options(scores: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Probabilities (n_trials, n_objects) over the objects that each trial offers.

    Scores are standardised within the context, so that any network or prior has one scale.
    """
    deviations = (scores - scores.mean(axis=1, where=offered, keepdims=True)) * offered
    spread = deviations.std(axis=1, where=offered, keepdims=True)
    odds = np.exp(CONFIDENCE * deviations / np.where(spread > 1e-9, spread, np.inf)) * offered
    return odds / odds.sum(axis=1, keepdims=True)


def _mean_without(total: np.ndarray, count: int, own: np.ndarray) -> np.ndarray:
    if count == len(own):
        return np.zeros(len(total), np.float32)
    return ((total - own.sum(axis=0, dtype=float)) / (count - len(own))).astype(np.float32)
