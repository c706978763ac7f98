"""A linear mixed model on one table: fit it, or refit it to many other responses."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from plumbing import InputError

from .columns import Columns
from .criterion import Criterion, lay_out
from .design import build_design
from .formula import parse_formula
from .inference import is_singular, tabulate_fixed, tabulate_random
from .optimizer import Optimum, minimize
from .reduction import Reduced, Reduction
from .results import MixedFit, Refits
from .roots import Roots
from .variables import evaluate_numbers

_VALUES_PER_BATCH = 600_000


def fit(table: str | Path | pd.DataFrame, formula: str) -> MixedFit:
    """Fit a formula in lme4's notation, such as `y ~ x + (1 + x | pair)`, by REML."""
    return MixedModel(formula, table).fit()


class MixedModel:
    """A formula on a table, which is a data frame or a delimited file."""

    def __init__(self, formula: str, frame: str | Path | pd.DataFrame) -> None:
        self.formula = formula
        parsed = parse_formula(formula)
        columns = Columns.read(frame, parsed.columns)
        response = evaluate_numbers(parsed.response, columns)
        design = build_design(parsed, columns, ~np.isnan(response))
        self._response, self._rows, self._fixed = response, design.rows, design.fixed
        self._groupings = sorted(design.groupings, key=lambda g: -g.size * g.n_levels)
        self._blocks = lay_out(self._groupings)
        self._reduction = Reduction(self._fixed, self._groupings)
        self.terms = [self._fixed.names[index] for index in self._fixed.kept]

    def fit(self) -> MixedFit:
        """The REML fit to the table's own response."""
        reduced = self._reduction.reduce(self._response[None, self._rows])
        if np.isnan(reduced.scale[0]):
            raise InputError("no variation")
        optimum = minimize(reduced.products, self._blocks)
        criterion = Criterion(reduced.products, self._blocks, optimum.entries)
        roots = Roots(self._blocks, optimum.entries)
        b, se = self._estimates(reduced, optimum)
        scale, df = reduced.scale[0], criterion.df[0]
        units = df * np.log(scale) - np.linalg.slogdet(self._fixed.back[self._fixed.kept])[1]
        by_levels = sorted(self._groupings, key=lambda grouping: -grouping.n_levels)
        return MixedFit(
            formula=self.formula,
            fixed=tabulate_fixed(self._fixed, b[0], se[0], criterion, roots),
            random=tabulate_random(self._groupings, roots, scale**2 * criterion.rss[0] / df),
            reml=float(optimum.value[0] + 2 * units),
            singular=is_singular(self._groupings, roots),
            n=int(self._rows.sum()),
            n_missing=int((~self._rows).sum()),
            groups={grouping.name: grouping.n_levels for grouping in by_levels},
            dropped=[name for name in self._fixed.names if name not in self.terms],
        )

    def refit(self, responses: np.ndarray | Iterable[np.ndarray]) -> Refits:
        """Fit each response afresh, variances included.

        responses : (n_responses, n_rows), or an iterable of such chunks, which are not kept
        """
        parts = [
            self._estimates(reduced, minimize(reduced.products, self._blocks))
            for reduced in self._batches(responses)
        ]
        b, se = np.concatenate([np.empty((2, 0, len(self.terms))), *parts], axis=1)
        return Refits(self.terms, b, se)

    def _batches(self, responses: np.ndarray | Iterable[np.ndarray]) -> Iterator[Reduced]:
        size = max(1, _VALUES_PER_BATCH // self._reduction.values_per_response)
        for chunk in [responses] if isinstance(responses, np.ndarray) else responses:
            for start in range(0, len(chunk), size):
                yield self._reduction.reduce(chunk[start : start + size, self._rows])

    def _estimates(self, reduced: Reduced, optimum: Optimum) -> np.ndarray:
        """b and se in the formula's units, as (2, batch, n_terms)."""
        back, scale = self._fixed.back[self._fixed.kept], reduced.scale[:, None]
        b = (reduced.offset + scale * optimum.coefficients) @ back.T
        return np.stack([b, scale * np.sqrt((back @ optimum.covariance * back).sum(axis=2))])
