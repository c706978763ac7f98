"""What a fit returns, and how it prints."""

import json
import math
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from plumbing import check_choice, name_some

from .design import Design, Effects, Grouping

_SINGULAR = 1e-4  # lme4's threshold for a relative standard deviation


@dataclass(frozen=True, repr=False)
class MixedFit:
    """A fitted mixed model.

    formula : as it was given
    family : "gaussian" for a linear model, or "binomial" for a logistic one
    fixed : a row for each coefficient: term, b, se, t, df (Satterthwaite's), p (two-sided).
        A logistic model has b in log odds, and Wald's z in place of t and df
    random : a row for each standard deviation or correlation, as lme4's VarCorr lists them:
        group, term, other (a correlation's second term), variance (or covariance), sd, correlation
    reml : the REML criterion, -2 times the restricted log likelihood; NaN if logistic
    deviance : -2 times a logistic model's log likelihood; NaN if linear
    singular : whether a covariance matrix is on its boundary, as when a variance is zero
    n, n_missing : rows fitted, and rows left out for a missing value
    groups : the number of levels of each grouping factor
    dropped : fixed-effect columns left out because earlier ones determine them
    contrasts : with sum contrasts, the level that each name such as `condition1` stands for
    comparison : the likelihood-ratio test, if asked for: smaller and larger (the formulas), chi2,
        df, p, and conservative (true where the random effects differ)
    """

    formula: str
    family: str
    fixed: pd.DataFrame
    random: pd.DataFrame
    reml: float
    deviance: float
    singular: bool
    n: int
    n_missing: int
    groups: dict[str, int]
    dropped: list[str]
    contrasts: dict[str, str]
    comparison: dict[str, Any] | None = None

    def effect(self, term: str) -> dict[str, float]:
        """One coefficient's b, se, t, df and p, or b, se, z and p."""
        terms = list(self.fixed["term"])
        check_choice("The term", term, terms)
        row = self.fixed.iloc[terms.index(term)]
        return {name: float(row[name]) for name in self.fixed.columns[1:]}

    def to_json(self) -> str:
        tables = {
            name: frame.astype(object).where(frame.notna(), None).to_dict("records")
            for name, frame in (("fixed", self.fixed), ("random", self.random))
        }
        absent = "reml" if self.family == "binomial" else "deviance"
        fields = {"format_version": 1} | vars(self) | tables | {absent: None}
        return json.dumps(fields, indent=2, allow_nan=False)

    def __str__(self) -> str:
        tables = (f"{title}\n{_aligned(frame)}" for title, frame in self._tables().items())
        return "\n\n".join(["\n".join(self._heading()), *tables, *self._notes()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, [*self._heading(), *self._notes()]))
        tables = (f"<p><b>{t}</b></p>{f.to_html(index=False)}" for t, f in self._tables().items())
        return f"<p>{lines}</p>{''.join(tables)}"

    def _heading(self) -> list[str]:
        groups = ", ".join(f"{name} ({count:,})" for name, count in self.groups.items())
        kind, criterion = "Linear", f"REML criterion {self.reml:.3f}"
        if self.family == "binomial":
            kind, criterion = "Logistic", f"deviance {self.deviance:.3f} (Laplace)"
        return [
            f"{kind} mixed model: {self.formula}",
            f"{self.n:,} rows; groups: {groups}; {criterion}",
        ]

    def _tables(self) -> dict[str, pd.DataFrame]:
        formats = {"b": ".5g", "se": ".5g", "t": ".3f", "z": ".3f", "df": ".1f", "p": ".3g"}
        formats |= {"variance": ".5g", "sd": ".5g", "correlation": ".3f"}

        def show(frame: pd.DataFrame) -> pd.DataFrame:
            cells = {
                name: ["" if pd.isna(v) else format(v, formats.get(str(name), "")) for v in column]
                for name, column in frame.items()
            }
            return pd.DataFrame({name: column for name, column in cells.items() if any(column)})

        tests = "log odds, Wald's z" if self.family == "binomial" else "Satterthwaite's df"
        return {f"Fixed effects ({tests})": show(self.fixed), "Random effects": show(self.random)}

    def _notes(self) -> list[str]:
        notes = []
        if test := self.comparison:
            notes.append(
                f"Likelihood-ratio test of {test['larger']} against {test['smaller']}, both fitted"
                f" by maximum likelihood: chi-squared({test['df']}) = {test['chi2']:.2f},"
                f" p = {test['p']:.3g}."
                + " The random effects differ, so the true p is smaller."
                * test["conservative"]
            )
        if self.contrasts:
            levels = name_some((f"{name} is {level}" for name, level in self.contrasts.items()), 20)
            notes.append(f"Each sum contrast sets a level against the mean of all: {levels}.")
        if self.n_missing:
            notes.append(f"Rows left out for a missing value: {self.n_missing:,}.")
        if self.dropped:
            notes.append(
                f"Dropped, as other columns determine them: {name_some(self.dropped, 20)}."
            )
        if self.singular:
            notes.append(
                "The fit is singular: a variance is zero, or some random effects are perfectly"
                " correlated."
            )
        return notes


def describe_fit(
    design: Design,
    tests: dict[str, np.ndarray],
    roots: list[tuple[Grouping, Effects, np.ndarray, np.ndarray]],
    *,
    variance: float = 1,
    reml: float = math.nan,
    deviance: float = math.nan,
) -> MixedFit:
    """A fit in the formula's own units. A linear one gives `reml`, and the residual `variance`.

    tests : the columns of `fixed`
    roots : for each random term, the axes of its covariance and the standard deviations along
        them. These are relative to the residual's, and in scaled coordinates, so that
        singularity does not depend on a predictor's units
    """
    roots = sorted(roots, key=lambda root: -root[0].n_levels)
    rows: list[tuple[str, str | None, str | None, float, float, float]] = []
    for grouping, term, axes, deviations in roots:
        # A search nears a boundary without landing on it.
        root = term.back @ (axes * np.where(deviations < _SINGULAR / 20, 0, deviations))
        covariance = variance * root @ root.T
        sd = np.sqrt(np.diag(covariance))
        for index, name in enumerate(term.names):
            rows.append((grouping.name, name, None, sd[index] ** 2, sd[index], np.nan))
        for a, c in zip(*np.triu_indices(len(sd), 1), strict=True):
            r = np.clip(covariance[a, c] / (sd[a] * sd[c]), -1, 1) if sd[a] * sd[c] else np.nan
            rows.append((grouping.name, term.names[a], term.names[c], covariance[a, c], np.nan, r))
    if not math.isnan(reml):
        rows.append(("Residual", None, None, variance, np.sqrt(variance), np.nan))
    fixed = design.fixed
    return MixedFit(
        formula=design.formula,
        family="binomial" if math.isnan(reml) else "gaussian",
        fixed=pd.DataFrame({"term": fixed.kept_names, **tests}),
        random=pd.DataFrame(
            rows, columns=["group", "term", "other", "variance", "sd", "correlation"]
        ),
        reml=float(reml),
        deviance=float(deviance),
        singular=any(t.size < len(t.names) or s.min() < _SINGULAR for _, t, _, s in roots),
        n=len(design.response),
        n_missing=len(design.rows) - len(design.response),
        groups={grouping.name: grouping.n_levels for grouping, *_ in roots},
        dropped=[name for index, name in enumerate(fixed.names) if index not in fixed.kept],
        contrasts=design.contrasts,
    )


def _aligned(frame: pd.DataFrame) -> str:
    columns = []
    for name, cells in frame.items():
        pad = str.ljust if name in ("group", "term", "other") else str.rjust
        width = max(map(len, [str(name), *cells]))
        columns.append([pad(cell, width) for cell in [str(name), *cells]])
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))


@dataclass(frozen=True)
class Refits:
    """Fixed effects, each (n_responses, n_terms). NaN where a response leaves no residuals."""

    terms: list[str]
    b: np.ndarray
    se: np.ndarray

    @property
    def t(self) -> np.ndarray:
        return self.b / self.se
