"""Fitting a formula, testing it against another, and refitting it to many responses."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtr

from plumbing import InputError, check_choice, name_some, say

from .criterion import Criterion, Deviance
from .design import Design, Effects, build_design
from .layout import arrange, lay_out
from .logistic import fit_logistic
from .optimizer import Point, Roots, minimize
from .products import Reduced, Reduction
from .results import MixedFit, Refits, describe_fit

_ARBITRARY = 0.05
# With this few levels in a factor, an unbalanced design can have a second optimum.
_FEW_LEVELS = 10
# Where this many responses fit in a batch, further starts cost a single fit next to nothing.
_QUICK_BATCH = 4


def fit(
    table: str | Path | pd.DataFrame,
    formula: str,
    *,
    family: str | None = None,
    contrasts: str = "treatment",
    against: str | None = None,
) -> MixedFit:
    """Fit a linear mixed model as lme4 and lmerTest do, or a logistic one as glmer does.

    table : a data frame, or the path of a table
    formula : in lme4's notation, such as `y ~ x + (1 + x | pair)`
    family : "binomial" for a logistic model of 0 and 1; otherwise "gaussian", a linear model
    contrasts : "treatment" sets each level of a factor against the first, and "sum" against the
        mean of all levels
    against : a second formula, for a likelihood-ratio test. One must be nested in the other
    """
    check_choice("family", family or "gaussian", ("gaussian", "binomial"))
    formulas = [formula] if against is None else [formula, against]
    if family == "binomial":
        designs = [build_design(text, table, contrasts, binary=True) for text in formulas]
    else:
        models = [MixedModel(text, table, contrasts=contrasts) for text in formulas]
        designs = [model._design for model in models]
    if not family and set(np.unique(designs[0].response)) == {0, 1}:
        say(
            "The response is 0 or 1, and this is a linear model of it. For a logistic model, give"
            ' `family="binomial"`.'
        )
    nesting = None if against is None else _nesting(*designs)
    if family == "binomial":
        result, *others = map(fit_logistic, designs)
        deviances = [one.deviance for one in (result, *others)]
    else:
        result, deviances = models[0].fit(), [model._deviance() for model in models if nesting]
    if not nesting:
        return result
    deviance = dict(zip(formulas, deviances, strict=True))
    chi2 = max(deviance[nesting["smaller"]] - deviance[nesting["larger"]], 0.0)
    return replace(
        result, comparison=nesting | {"chi2": chi2, "p": float(chdtrc(nesting["df"], chi2))}
    )


def _nesting(*designs: Design) -> dict[str, Any]:
    """Which of two models is a case of the other, or the reason that they cannot be compared."""
    smaller, larger = sorted(designs, key=lambda design: design.n_parameters)
    both = f"{larger.formula} and {smaller.formula}"
    if (smaller.rows != larger.rows).any():
        raise InputError(
            f"{both} are fitted to different rows ({larger.rows.sum():,} and"
            f" {smaller.rows.sum():,}), because of missing values. Remove incomplete rows first."
        )
    if (smaller.response != larger.response).any():
        raise InputError(f"{both} have different responses, so cannot be compared.")
    df = larger.n_parameters - smaller.n_parameters
    if not df or not larger.contains(smaller):
        raise InputError(
            f"{both} are not nested: one must have all of the other's fixed and random effects,"
            " and more."
        )
    conservative = df != larger.fixed.size - smaller.fixed.size
    return {
        "smaller": smaller.formula,
        "larger": larger.formula,
        "df": df,
        "conservative": conservative,
    }


class MixedModel:
    """A linear mixed model's design, made once for `fit` and any number of calls to `refit`.

    formula : in lme4's notation, such as `y ~ x + (1 + x | pair)`
    frame : a data frame, or the path of a table
    contrasts : "treatment" or "sum", as for `fit`
    """

    def __init__(
        self, formula: str, frame: str | Path | pd.DataFrame, *, contrasts: str = "treatment"
    ) -> None:
        self.formula = formula
        self._design = design = build_design(formula, frame, contrasts)
        factors = arrange(design.groupings)
        self._groupings = [grouping for factor in factors for grouping in factor.groupings]
        self._blocks = lay_out(factors)
        self._reduction = Reduction(design.fixed, factors)
        self._has_few_levels = any(g.n_levels <= _FEW_LEVELS for g in self._groupings)
        self.terms = design.fixed.kept_names

    def fit(self) -> MixedFit:
        """The REML fit to the table's own response."""
        fixed = self._design.fixed
        reduced, optimum = self._minimize(Criterion)
        criterion = Criterion(reduced.products, self._blocks, optimum.entries)
        roots = Roots(self._blocks, optimum.entries)
        b, se = self._estimates(reduced, optimum)[:, 0]
        scale, residual_df = reduced.scale[0], criterion.df
        units = residual_df * np.log(scale) - np.linalg.slogdet(fixed.back[fixed.kept])[1]
        df = _satterthwaite(fixed, criterion, roots)
        terms = [(grouping, term) for grouping in self._groupings for term in grouping.terms]
        return describe_fit(
            self._design,
            {"b": b, "se": se, "t": b / se, "df": df, "p": 2 * stdtr(df, -np.abs(b / se))},
            [(*t, a[0], s[0]) for t, a, s in zip(terms, roots.axes, roots.deviations, strict=True)],
            variance=scale**2 * criterion.rss[0] / residual_df,
            reml=optimum.value[0] + 2 * units,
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

    def _deviance(self) -> float:
        """-2 times the highest log likelihood. REML's cannot compare fixed effects."""
        reduced, optimum = self._minimize(Deviance)
        return float(optimum.value[0] + 2 * len(self._design.response) * np.log(reduced.scale[0]))

    def _minimize(self, kind: type[Criterion]) -> tuple[Reduced, Point]:
        reduced = self._reduction.reduce(self._design.response[None])
        if np.isnan(reduced.scale[0]):
            raise InputError(
                f"There is nothing to fit in {self.formula}: the response is constant, or the"
                " fixed effects give it exactly."
            )
        thorough = self._has_few_levels or self._reduction.batch_size >= _QUICK_BATCH
        optimum = minimize(reduced.products, self._blocks, thorough, kind)
        if not optimum.is_optimum[0]:
            raise InputError(
                f"{self.formula} has no estimate: the fixed and random effects leave next to no"
                " residual variation. Is the response the same in all rows of a group?"
            )
        return reduced, optimum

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
        """b and se, as (2, batch, p). NaN without an optimum."""
        back = self._design.fixed.back[self._design.fixed.kept]
        scale = np.where(optimum.is_optimum, reduced.scale, np.nan)[:, None]
        b = (reduced.offset + scale * optimum.coefficients) @ back.T
        return np.stack([b, scale * np.sqrt((back @ optimum.covariance * back).sum(axis=2))])


def _satterthwaite(fixed: Effects, criterion: Criterion, roots: Roots) -> np.ndarray:
    """Each coefficient's df, which are 2 / var(log se²), by the delta method."""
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
    return 1 / (1 / criterion.df + of_variances)
