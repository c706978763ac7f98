"""A linear mixed model on one table: fit it, or refit it to many other responses."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from plumbing import InputError

from .criterion import Criterion
from .design import build_design
from .inference import is_singular, tabulate_fixed, tabulate_random
from .layout import arrange, lay_out
from .optimizer import Point, minimize
from .reduction import Reduced, Reduction
from .results import MixedFit, Refits
from .roots import Roots

# With this few levels in a factor, an unbalanced design can have a second optimum.
_FEW_LEVELS = 10
# Where this many responses fit in a batch, further starts cost a single fit next to nothing.
_QUICK_BATCH = 4


def fit(table: str | Path | pd.DataFrame, formula: str) -> MixedFit:
    """Fit a formula in lme4's notation, such as `y ~ x + (1 + x | pair)`, by REML."""
    return MixedModel(formula, table).fit()


class MixedModel:
    """A formula on a table, which is a data frame or a delimited file."""

    def __init__(self, formula: str, frame: str | Path | pd.DataFrame) -> None:
        self.formula = formula
        self._design = design = build_design(formula, frame)
        factors = arrange(design.groupings)
        self._groupings = [grouping for factor in factors for grouping in factor.groupings]
        self._blocks = lay_out(factors)
        self._reduction = Reduction(design.fixed, factors)
        self._has_few_levels = any(g.n_levels <= _FEW_LEVELS for g in self._groupings)
        self.terms = design.fixed.kept_names

    def fit(self) -> MixedFit:
        """The REML fit to the table's own response."""
        design, fixed = self._design, self._design.fixed
        reduced = self._reduction.reduce(design.response[None])
        if np.isnan(reduced.scale[0]):
            raise InputError(
                f"There is nothing to fit in {self.formula}: the response is constant, or the"
                " fixed effects give it exactly."
            )
        thorough = self._has_few_levels or self._reduction.batch_size >= _QUICK_BATCH
        optimum = minimize(reduced.products, self._blocks, thorough)
        if not optimum.is_optimum[0]:
            raise InputError(
                f"{self.formula} has no REML estimate: the fixed and random effects leave next to"
                " no residual variation. Is the response the same in all rows of a group?"
            )
        criterion = Criterion(reduced.products, self._blocks, optimum.entries)
        roots = Roots(self._blocks, optimum.entries)
        b, se = self._estimates(reduced, optimum)
        scale, df = reduced.scale[0], criterion.df[0]
        units = df * np.log(scale) - np.linalg.slogdet(fixed.back[fixed.kept])[1]
        by_levels = sorted(self._groupings, key=lambda grouping: -grouping.n_levels)
        return MixedFit(
            formula=self.formula,
            fixed=tabulate_fixed(fixed, b[0], se[0], criterion, roots),
            random=tabulate_random(self._groupings, roots, scale**2 * criterion.rss[0] / df),
            reml=float(optimum.value[0] + 2 * units),
            singular=is_singular(self._groupings, roots),
            n=len(design.response),
            n_missing=len(design.rows) - len(design.response),
            groups={grouping.name: grouping.n_levels for grouping in by_levels},
            dropped=[name for index, name in enumerate(fixed.names) if index not in fixed.kept],
        )

    def refit(self, responses: np.ndarray | Iterable[np.ndarray]) -> Refits:
        """Fit each response afresh, variances included.

        responses : (n_responses, n_rows), or an iterable of such chunks, which are not kept.
            Rows that the table's own fit leaves out are ignored.
        """
        parts = [
            self._estimates(reduced, minimize(reduced.products, self._blocks, self._has_few_levels))
            for reduced in map(self._reduction.reduce, self._batches(responses))
        ]
        b, se = np.concatenate([np.empty((2, 0, len(self.terms))), *parts], axis=1)
        return Refits(self.terms, b, se)

    def _batches(self, responses: np.ndarray | Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        rows, size = self._design.rows, self._reduction.batch_size
        for chunk in map(
            np.asarray, [responses] if isinstance(responses, np.ndarray) else responses
        ):
            if chunk.ndim != 2 or chunk.shape[1] != len(rows):
                raise InputError(f"Responses need the shape (n, {len(rows)}), not {chunk.shape}.")
            for batch in np.array_split(chunk, -(-len(chunk) // size)) if len(chunk) else []:
                complete = batch if len(self._design.response) == len(rows) else batch[:, rows]
                if not np.isfinite(complete).all():
                    raise InputError("A response to refit has a missing or infinite value.")
                yield complete

    def _estimates(self, reduced: Reduced, optimum: Point) -> np.ndarray:
        fixed = self._design.fixed
        return estimate_contrasts(fixed.back[fixed.kept], reduced, optimum)


def estimate_contrasts(contrasts: np.ndarray, reduced: Reduced, optimum: Point) -> np.ndarray:
    """b and se, (2, batch, m), of (m, p) or (batch, m, p) contrasts. NaN without an optimum."""
    scale = np.where(optimum.is_optimum, reduced.scale, np.nan)[:, None]
    b = contrasts @ (reduced.offset + scale * optimum.coefficients)[..., None]
    variances = scale**2 * (contrasts @ optimum.covariance * contrasts).sum(axis=2)
    return np.stack([b[..., 0], np.sqrt(variances)])
