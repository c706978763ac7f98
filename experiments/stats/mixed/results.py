"""What a fit returns."""

import json
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from plumbing import check_choice, name_some


@dataclass(frozen=True, repr=False)
class MixedFit:
    """A fitted linear mixed model.

    fixed : a row for each coefficient: term, b, se, t, df (Satterthwaite's), p (two-sided)
    random : a row for each standard deviation or correlation, as lme4's VarCorr lists them:
        group, term, other (a correlation's second term), variance (or covariance), sd, correlation
    reml : the REML criterion, -2 times the restricted log likelihood
    singular : whether a covariance matrix is on its boundary, as when a variance is zero
    n, n_missing : rows fitted, and rows left out for a missing value
    groups : the number of levels of each grouping factor
    dropped : fixed-effect columns left out because earlier ones determine them
    """

    formula: str
    fixed: pd.DataFrame
    random: pd.DataFrame
    reml: float
    singular: bool
    n: int
    n_missing: int
    groups: dict[str, int]
    dropped: list[str]

    def effect(self, term: str) -> dict[str, float]:
        """One coefficient's b, se, t, df and p."""
        terms = list(self.fixed["term"])
        check_choice("The term", term, terms)
        row = self.fixed.iloc[terms.index(term)]
        return {name: float(row[name]) for name in ("b", "se", "t", "df", "p")}

    def to_json(self) -> str:
        tables = {
            name: frame.astype(object).where(frame.notna(), None).to_dict("records")
            for name, frame in (("fixed", self.fixed), ("random", self.random))
        }
        return json.dumps({"format_version": 1} | vars(self) | tables, indent=2, allow_nan=False)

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
        return [
            f"Linear mixed model: {self.formula}",
            f"{self.n:,} rows; groups: {groups}; REML criterion {self.reml:.3f}",
        ]

    def _tables(self) -> dict[str, pd.DataFrame]:
        formats = {"b": ".5g", "se": ".5g", "t": ".3f", "df": ".1f", "p": ".3g"}
        formats |= {"variance": ".5g", "sd": ".5g", "correlation": ".3f"}

        def show(frame: pd.DataFrame) -> pd.DataFrame:
            cells = {
                name: ["" if pd.isna(v) else format(v, formats.get(str(name), "")) for v in column]
                for name, column in frame.items()
            }
            return pd.DataFrame({name: column for name, column in cells.items() if any(column)})

        return {
            "Fixed effects (Satterthwaite's df)": show(self.fixed),
            "Random effects": show(self.random),
        }

    def _notes(self) -> list[str]:
        notes = []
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
