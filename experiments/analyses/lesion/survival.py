"""Which strokes or words survive: a mixed model of importance within messages."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from experiments.reporting import plural
from experiments.stats.mixed import MixedFit, fit

MIN_PAIRS = 3

_NEGLIGIBLE = 1e-9


class NotEstimable(Exception):
    """The strokes cannot support the model. The message says why."""


@dataclass(frozen=True)
class Survival:
    """`rows` holds the strokes that entered, with their predictors as the model saw them."""

    model: MixedFit
    rows: pd.DataFrame
    predictors: list[str]
    length: str
    noun: str

    @property
    def tested(self) -> list[str]:
        """Length is only a covariate: it has an effect even when strokes are kept at random."""
        return [name for name in self.predictors if name != self.length]

    def summary(self) -> pd.DataFrame:
        effects = ({"predictor": n, "n": self.model.n, **self.model.effect(n)} for n in self.tested)
        return pd.DataFrame(effects)

    def describe(self) -> dict[str, Any]:
        """The fields of results.json. A predictor that did not enter is null."""
        names = ("recency", self.length, "diagnosticity")
        effects = {n: self.model.effect(n) if n in self.predictors else None for n in names}
        return effects | {
            "formula": self.model.formula,
            "n": len(self.rows),
            f"n_{self.noun}s": self.rows["id"].nunique(),
            "n_pairs": self.rows["pair"].nunique(),
            "singular": self.model.singular,
        }


def fit_survival(
    strokes: pd.DataFrame, length: str = "ink_length", noun: str = "drawing", part: str = "stroke"
) -> Survival:
    """Compare the strokes of one drawing with each other, and generalise over pairs.

    Predictors are centred within each drawing, or else the few heavy strokes of late drawings
    would pass for an effect. They are then scaled, so that b is the gain for one SD. Length is
    taken as a share of the drawing's: that is what importance follows, and the part that pixels
    would leave unexplained goes to recency, since early strokes are long.
    """
    if "pair" not in strokes:
        raise NotEstimable(f"the {noun}s have no pair labels")
    given = [name for name in ("recency", length, "diagnosticity") if name in strokes]
    rows = strokes.dropna(subset=["pair", *given])[["id", "pair", "importance", *given]].copy()
    rows = rows[rows["id"].duplicated(keep=False)]
    if (n_pairs := rows["pair"].nunique()) < MIN_PAIRS:
        raise NotEstimable(
            f"it needs {MIN_PAIRS} pairs with {noun}s of two or more {part}s, and the input has"
            f" {plural(n_pairs, 'pair')}"
        )
    rows[length] = (rows[length] / rows.groupby("id")[length].transform("sum")).fillna(0)
    within = rows[given] - rows.groupby("id")[given].transform("mean")
    predictors = [name for name in given if within[name].std() > _NEGLIGIBLE]
    rows = rows.assign(**(within[predictors] / within[predictors].std()))
    slopes = " + ".join(predictors)
    formula = f"importance ~ {slopes} + (1 + {slopes} | pair) + (1 | id)"
    return Survival(fit(rows, formula), rows, predictors, length, noun)
