"""Logistic mixed models, through the glmm library."""

import math
import warnings
from dataclasses import dataclass

import glmm
import numpy as np
import pandas as pd

from plumbing import InputError

# No finite estimate from binary data is this uncertain; it marks odds running off to infinity.
_MAX_STANDARD_ERROR = 100.0
_SEPARATED = (
    "one phase, condition or group is all right or all wrong, so its odds have no finite estimate"
)
_HARMLESS = ("singular", "exact_profile_fallback", "gradient_search_fallback")


@dataclass(frozen=True)
class LogisticFit:
    """A Laplace fit. `fixed` has `term`, `b` (log odds), `se`, and Wald's `z` and `p`."""

    formula: str
    fixed: pd.DataFrame
    random: pd.DataFrame
    singular: bool
    n: int

    def effect(self, term: str) -> dict[str, float]:
        row = self.fixed.set_index("term").loc[term]
        return {name: float(row[name]) for name in ("b", "se", "z", "p")}


def fit_logistic(rows: pd.DataFrame, formula: str) -> LogisticFit:
    """Fit a model of `correct`, or raise InputError with the reason that the data allow none."""
    if rows["correct"].nunique() < 2:
        raise InputError(f"every answer is {'right' if rows['correct'].all() else 'wrong'}")
    with warnings.catch_warnings():
        # Each warning is also an entry of `fit.warnings`, where it is judged below.
        warnings.simplefilter("ignore")
        fit = glmm.fit(rows, formula, "binomial")
    doubts = [entry for entry in fit.warnings if entry["kind"] not in _HARMLESS]
    if any(entry["kind"] == "glm_diverged" for entry in doubts) or np.any(
        fit.se > _MAX_STANDARD_ERROR
    ):
        raise InputError(_SEPARATED)
    doubts = [entry for entry in doubts if entry["tier"] != "note"]
    if doubts or not fit.converged or not np.isfinite(fit.se).all():
        detail = "; ".join(entry["title"].lower() for entry in doubts)
        raise InputError(f"the fit is unreliable ({detail or 'it did not converge'})")
    z = fit.beta / fit.se
    p = [math.erfc(abs(value) / math.sqrt(2)) for value in z]
    fixed = pd.DataFrame({"term": fit.names, "b": fit.beta, "se": fit.se, "z": z, "p": p})
    # The correlations that come with the SDs are 0 / 0 in a singular fit.
    with np.errstate(invalid="ignore"):
        spreads = [
            (group, term, sd)
            for index, (group, terms) in enumerate(fit.re_groups)
            for term, sd in zip(terms, fit.stddev_corr(index)[0], strict=True)
        ]
    random = pd.DataFrame(spreads, columns=["group", "term", "sd"])
    return LogisticFit(formula, fixed, random, bool(fit.singular), len(rows))
