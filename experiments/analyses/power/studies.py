"""Simulated studies: whole pairs drawn from a pilot, fitted as they are and after a scramble."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from experiments.analyses.dynamics.nulls import scramble
from experiments.analyses.dynamics.rows import LINEAR_TERM, Comparisons, Similarities, cells_of
from experiments.stats.mixed import SubsetModel

_VALUES_PER_CHUNK = 4_000_000


@dataclass(frozen=True)
class Studies:
    """Each (n,). A study that is too small for the model has NaN.

    observed, scrambled : the linear term's t, as drawn and after one scramble
    baseline : a number that the centre of the study's own null follows
    """

    observed: np.ndarray
    scrambled: np.ndarray
    baseline: np.ndarray


def draw_pairs(n_pairs: int, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, n_pairs) bool: `size` distinct pairs for each study."""
    return rng.permuted(np.tile(np.arange(n_pairs) < size, (count, 1)), axis=1)


def draw_halves(n_pairs: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """(2 * count, n_pairs) bool. Studies 2i and 2i + 1 share no pair, and so are independent."""
    half = rng.permuted(np.tile(np.arange(n_pairs) // (n_pairs // 2), (count, 1)), axis=1)
    return np.stack([half == 0, half == 1], axis=1).reshape(-1, n_pairs)


class Pilot:
    """One test's rows in the pilot, of which each simulated study keeps some."""

    def __init__(self, test: Comparisons, labels: pd.DataFrame, similarities: Similarities) -> None:
        rows = test.table(similarities)
        self._test, self._similarities = test, similarities
        self._model = SubsetModel(test.formula, rows, by=str(rows.columns[0]))
        self._observed = rows["similarity"].to_numpy()
        self._pair = cells_of(labels, "pair")
        # A scramble of repetitions within series leaves no trend, whoever is in the study.
        crosses_pairs = (pd.Series(self._pair).groupby(test.cells).nunique() > 1).any()
        self._baseline = _Baseline(test, similarities) if crosses_pairs else None

    def simulate(self, chosen: np.ndarray, rng: np.random.Generator) -> Studies:
        """Fit the studies that have these pairs, (n, n_pairs) bool."""
        n_chunks = min(len(chosen), -(-len(chosen) * len(self._observed) // _VALUES_PER_CHUNK))
        parts = [self._simulate(chunk, rng) for chunk in np.array_split(chosen, n_chunks)]
        return Studies(*np.hstack(parts))

    def _simulate(self, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        test, drawings = self._test, chosen[:, self._pair]
        rows = self._model.level_rows
        levels = drawings[:, test.first[rows]] & drawings[:, test.second[rows]]
        orders = self._scramble(drawings, rng)
        scrambled = np.stack(
            [self._similarities.between(test.first, test.second, o) for o in orders]
        )
        distinct = levels[:1] if chosen.all() else levels
        observed = np.broadcast_to(self._observed, (len(distinct), len(self._observed)))
        term = self._model.terms.index(LINEAR_TERM)
        return np.stack(
            np.broadcast_arrays(
                self._model.refit(observed, distinct).t[:, term],
                self._model.refit(scrambled, levels).t[:, term],
                self._baseline.slopes(drawings) if self._baseline else 0.0,
            )
        )

    def _scramble(self, drawings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The test's scramble in every study at once, among the drawings that the study has."""
        study, place = np.nonzero(drawings)
        cells = self._test.cells
        orders = np.tile(np.arange(len(cells)), (len(drawings), 1))
        orders[study, place] = place[scramble(study * len(cells) + cells[place], 1, rng)[0]]
        return orders


class _Baseline:
    """The trend that a scramble across pairs leaves on average, without any refit.

    After one, a row's later drawing meets any of the study's drawings in the earlier one's cell.
    """

    def __init__(self, test: Comparisons, similarities: Similarities) -> None:
        n_drawings = len(test.cells)
        members = sparse.csr_array((np.ones(n_drawings), (test.cells, np.arange(n_drawings))))
        self._partners = members[test.cells[test.first]]
        row, partner = self._partners.nonzero()
        values = similarities.between(test.second[row], partner).astype(float)
        self._values = sparse.csr_array((values, (row, partner)), shape=self._partners.shape)
        self._later = test.second
        self._repetition = test.frame["repetition"].to_numpy(float)

    def slopes(self, drawings: np.ndarray) -> np.ndarray:
        """(n,) for studies with these drawings, (n, n_drawings) bool."""
        present = drawings.T.astype(float)
        expected = self._values @ present / np.maximum(self._partners @ present, 1)
        weights = present[self._later]
        mean = self._repetition @ weights / np.maximum(weights.sum(axis=0), 1)
        centred = weights * (self._repetition[:, None] - mean)
        return (centred * expected).sum(axis=0) / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
