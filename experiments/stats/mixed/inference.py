"""A single fit's tables: Satterthwaite's tests, and the variance components."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from plumbing import InputError, name_some

from .criterion import Criterion
from .design import Effects, Grouping
from .roots import Roots

_SINGULAR = 1e-4  # lme4's threshold for a relative standard deviation
_ARBITRARY = 0.05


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
