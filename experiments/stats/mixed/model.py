"""A linear mixed model on one table: fit it, or refit it to many other responses."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtr

from plumbing import InputError, name_some

from .criterion import Criterion
from .design import Effects, Grouping, build_design
from .layout import arrange, lay_out
from .optimizer import Point, Roots, minimize
from .products import Reduced, Reduction
from .results import MixedFit, Refits

_SINGULAR = 1e-4  # lme4's threshold for a relative standard deviation
_ARBITRARY = 0.05
# With this few levels in a factor, an unbalanced design can have a second optimum.
_FEW_LEVELS = 10
# Where this many responses fit in a batch, further starts cost a single fit next to nothing.
_QUICK_BATCH = 4


def fit(table: str | Path | pd.DataFrame, formula: str) -> MixedFit:
    """Fit a linear mixed model by REML, as lme4 and lmerTest do.

    table : a data frame, or the path of a table
    formula : in lme4's notation, such as `y ~ x + (1 + x | pair)`
    """
    return MixedModel(formula, table).fit()


class MixedModel:
    """A linear mixed model's design, made once for `fit` and any number of calls to `refit`.

    formula : in lme4's notation, such as `y ~ x + (1 + x | pair)`
    frame : a data frame, or the path of a table
    """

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


def tabulate_fixed(
    fixed: Effects, b: np.ndarray, se: np.ndarray, criterion: Criterion, roots: Roots
) -> pd.DataFrame:
    """Each coefficient's test. Its df are 2 / var(log se²), by the delta method."""
    curvature = roots.curvature(criterion.derivatives())
    gradient = criterion.log_variance_gradient(fixed.back[fixed.kept])[0]
    along = gradient @ (curvature.directions[0] @ curvature.jacobian[0]).T
    arbitrary = (np.abs(along[:, curvature.is_flat[0]]) > _ARBITRARY).any(axis=1)
    if arbitrary.any():
        raise InputError(
            f"The standard error of {name_some(np.array(fixed.kept_names)[arbitrary], 4)}"
            " depends on a variance that these data cannot estimate. Is a factor both fixed and"
            " random, or do the fixed effects tell all of its levels apart?"
        )
    curved = (curvature.values[0] > 0) & ~curvature.is_flat[0]
    of_variances = (along[:, curved] ** 2 / curvature.values[0, curved]).sum(axis=1)
    df = 1 / (1 / criterion.df[0] + of_variances)
    p = 2 * stdtr(df, -np.abs(b / se))
    return pd.DataFrame({"term": fixed.kept_names, "b": b, "se": se, "t": b / se, "df": df, "p": p})


def tabulate_random(groupings: list[Grouping], roots: Roots, variance: float) -> pd.DataFrame:
    """The components in the formula's own units, given the residual `variance`."""
    terms = [(grouping, term) for grouping in groupings for term in grouping.terms]
    fitted = zip(terms, roots.axes, roots.deviations, strict=True)
    rows: list[tuple[str, str | None, str | None, float, float, float]] = []
    for (grouping, term), axes, deviations in sorted(fitted, key=lambda f: -f[0][0].n_levels):
        root = term.back @ (axes[0] * np.where(_vanishes(deviations[0]), 0, deviations[0]))
        covariance = variance * root @ root.T
        sd = np.sqrt(np.diag(covariance))
        for index, name in enumerate(term.names):
            rows.append((grouping.name, name, None, sd[index] ** 2, sd[index], np.nan))
        for a, c in zip(*np.triu_indices(len(sd), 1), strict=True):
            r = np.clip(covariance[a, c] / (sd[a] * sd[c]), -1, 1) if sd[a] * sd[c] else np.nan
            rows.append((grouping.name, term.names[a], term.names[c], covariance[a, c], np.nan, r))
    rows.append(("Residual", None, None, variance, np.sqrt(variance), np.nan))
    return pd.DataFrame(rows, columns=["group", "term", "other", "variance", "sd", "correlation"])


def is_singular(groupings: list[Grouping], roots: Roots) -> bool:
    """Judged in scaled coordinates, so that a predictor's units do not matter."""
    redundant = any(term.size < len(term.names) for g in groupings for term in g.terms)
    return redundant or any(deviations.min() < _SINGULAR for deviations in roots.deviations)


def _vanishes(deviations: np.ndarray) -> np.ndarray:
    """Newton's method nears a boundary without landing on it."""
    return deviations < _SINGULAR / 20
