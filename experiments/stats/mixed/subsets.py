"""Batches of refits in which each response has only some levels of one grouping factor."""

import numpy as np
import pandas as pd
from scipy import sparse

from .design import build_design
from .layout import Factor, lay_out
from .model import estimate_contrasts
from .optimizer import minimize
from .products import Reduction
from .results import Refits


class SubsetModel:
    """A formula on a complete table, from which the levels of the factor `by` are sampled.

    Each subset's fixed-effect columns are made orthonormal in their order, which is what `poly`
    does. So `y ~ poly(x, 2)` gets the trends of a separate fit to the subset's rows.
    `level_rows`, (n_levels,), is a row of each level.
    """

    def __init__(self, formula: str, frame: pd.DataFrame, by: str) -> None:
        design = build_design(formula, frame)
        self._groupings = sorted(design.groupings, key=lambda grouping: grouping.name != by)
        factors = [Factor.around(grouping, []) for grouping in self._groupings]
        self._blocks = lay_out(factors)
        self._reduction = Reduction(design.fixed, factors)
        self.terms = design.fixed.kept_names
        codes, fixed = self._groupings[0].codes, design.fixed.values
        self.level_rows = np.unique(codes, return_index=True)[1]
        self._overlaps = [
            sparse.csr_array((np.ones(len(codes)), (codes, grouping.codes)))
            for grouping in self._groupings
        ]
        self._level_grams = np.zeros((len(self.level_rows), fixed.shape[1], fixed.shape[1]))
        np.add.at(self._level_grams, codes, fixed[:, :, None] * fixed[:, None, :])

    def refit(self, responses: np.ndarray, kept: np.ndarray) -> Refits:
        """Fit each of (n, n_rows) responses to the rows of its `kept` levels, (n, n_levels) bool.

        A subset on which `fit` would refuse the formula, or drop a column, gets NaN.
        Each search has one starting point.
        """
        weights = kept.astype(float)
        rows_by_level = [weights @ overlap for overlap in self._overlaps]
        n_levels = np.array([(rows > 0).sum(axis=1) for rows in rows_by_level])
        sizes = np.array([[max(term.size for term in g.terms)] for g in self._groupings])
        n_rows = rows_by_level[0].sum(axis=1)
        grams = np.tensordot(weights, self._level_grams, 1)
        possible = np.flatnonzero(
            ((n_levels > 1) & (n_levels * sizes < n_rows)).all(axis=0)
            & (np.linalg.eigvalsh(grams)[:, 0] > 1e-9 * n_rows)
            & (n_rows > len(self.terms))
        )
        estimates = np.full((2, len(kept), len(self.terms)), np.nan)
        size = self._reduction.batch_size
        for start in range(0, len(possible), size):
            batch = possible[start : start + size]
            reduced = self._reduction.reduce(responses[batch], kept[batch])
            optimum = minimize(reduced.products, self._blocks, thorough=False)
            contrasts = np.linalg.cholesky(grams[batch]).mT
            estimates[:, batch] = estimate_contrasts(contrasts, reduced, optimum)
        return Refits(self.terms, *estimates)
