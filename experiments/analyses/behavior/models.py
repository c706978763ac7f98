"""The source's efficiency, and its comparisons: of pre-test and post-test, and of groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from experiments.stats.mixed import MixedFit, fit
from plumbing import InputError

MIN_UNITS = 3
_SCORED = ["participant", "condition", "phase", "correct", "rt"]


@dataclass(frozen=True)
class Comparison:
    """A model for each measure, and the terms that are reported, by result name.

    Its rows are those where both `factors` have a value. `needs` says what makes both vary.
    """

    title: str
    groups: tuple[str, ...]
    factors: tuple[str, str]
    needs: str
    unit: str
    formulas: dict[str, str]
    terms: dict[str, str]


@dataclass(frozen=True)
class Model:
    """A comparison on one measure: its fit, or the reason that it has none."""

    comparison: Comparison
    measure: str
    fit: MixedFit | None = None
    reason: str = ""

    def effects(self) -> dict[str, dict[str, Any] | None]:
        if self.fit is None:
            return dict.fromkeys(self.comparison.terms)
        about = {"n": self.fit.n, "singular": self.fit.singular, "formula": self.fit.formula}
        return {name: self.fit.effect(term) | about for name, term in self.comparison.terms.items()}


_OVER_REPETITIONS = "repeated objects at two or more repetitions in both groups"
COMPARISONS = (
    Comparison(
        "Pre-test and post-test",
        ("communication",),
        ("post", "repeated"),
        "repeated and control objects in both a pre-test and a post-test",
        "participant",
        {
            "efficiency": "bis ~ post * repeated + (1 + post * repeated | participant)",
            "accuracy": "correct ~ post * repeated + (1 + post | participant)",
        },
        {"phase": "post", "phase_by_condition": "post:repeated"},
    ),
    Comparison(
        "Yoked and shuffled viewers",
        ("yoked", "shuffled"),
        ("shuffled", "repetition"),
        _OVER_REPETITIONS,
        "participant",
        {
            "efficiency": "bis_gain ~ shuffled * repetition + (1 + repetition | participant)",
            "accuracy": "correct ~ shuffled * repetition + (1 + repetition | participant)",
        },
        {"yoked_vs_shuffled": "shuffled:repetition"},
    ),
    Comparison(
        "Partners and yoked viewers",
        ("communication", "yoked"),
        ("yoked", "repetition"),
        _OVER_REPETITIONS,
        "pair",
        {
            "efficiency": "bis_gain ~ yoked * repetition + (1 + yoked * repetition | pair)",
            "accuracy": "correct ~ yoked * repetition + (1 + repetition | pair)",
        },
        {"communication_vs_yoked": "yoked:repetition"},
    ),
)


def score_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Add efficiency, z(correct) - z(time) within a participant, and the models' predictors.

    bis : over all of a participant's timed trials, from seconds, with the population SD
    bis_gain : over repeated objects, from log seconds, with the sample SD, less the
        participant's mean in the pre-test
    post, repeated, shuffled, yoked : missing outside their own comparison. So a formula picks its
        own rows, and gives the same result when `fit` runs it on the saved table.
    """
    timed = trials.loc[trials["rt"].notna() & trials["correct"].notna(), _SCORED]
    repeated = timed[timed["condition"] == "repeated"]
    gain = _balance(repeated, np.log(repeated["rt"]), ddof=1)
    start = (
        gain.where(repeated["phase"] == "pre").groupby(repeated["participant"]).transform("mean")
    )
    group = trials["group"].where(trials["condition"] == "repeated")
    phase = trials["phase"].where(trials["group"] == "communication")
    return trials.assign(
        bis=_balance(timed, timed["rt"], ddof=0),
        bis_gain=gain - start,
        post=phase.map({"pre": -0.5, "post": 0.5}),
        repeated=trials["condition"].map({"control": -0.5, "repeated": 0.5}),
        shuffled=group.map({"yoked": 0, "shuffled": 1}),
        yoked=group.map({"communication": 0, "yoked": 1}),
    )


def _balance(trials: pd.DataFrame, time: pd.Series[float], ddof: int) -> pd.Series[float]:
    participant = pd.factorize(trials["participant"])[0]

    def standardise(values: pd.Series[float]) -> pd.Series[float]:
        own = values.groupby(participant)
        # Compared exactly, since the SD of equal floats can be rounding noise rather than 0.
        varies = own.transform("max") > own.transform("min")
        return ((values - own.transform("mean")) / own.transform("std", ddof=ddof)).where(varies, 0)

    return standardise(trials["correct"].astype(float)) - standardise(time)


def fit_models(trials: pd.DataFrame) -> list[Model]:
    """Every comparison, on efficiency and then on accuracy. `trials` comes from `score_trials`."""
    models = []
    for measure in ("efficiency", "accuracy"):
        for comparison in COMPARISONS:
            try:
                models.append(
                    Model(comparison, measure, fit_comparison(trials, comparison, measure))
                )
            except InputError as error:
                models.append(Model(comparison, measure, reason=as_clause(str(error))))
    return models


def as_clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].rstrip(".")


def fit_comparison(trials: pd.DataFrame, comparison: Comparison, measure: str) -> MixedFit:
    """One model, or an InputError with the reason that the trials allow none."""
    formula, factors = comparison.formulas[measure], list(comparison.factors)
    n_timed = trials.groupby("group")["rt"].count()
    if absent := [group for group in comparison.groups if group not in n_timed]:
        raise InputError(f"there is no {' or '.join(absent)} group")
    untimed = [group for group in comparison.groups if not n_timed[group]]
    if measure == "efficiency" and untimed:
        raise InputError(f"{' and '.join(untimed)} trials have no times")
    used = [formula.split()[0], *factors]
    rows = trials[[*used, "group", comparison.unit]].dropna(subset=used)
    if (rows.groupby(factors[0])[factors[1]].nunique() > 1).sum() < 2:
        raise InputError(f"it needs {comparison.needs}")
    # With fewer, variation between people cannot be told from the effect itself.
    if (fewest := rows.groupby("group")[comparison.unit].nunique().min()) < MIN_UNITS:
        each = " in each group" * (len(comparison.groups) > 1)
        raise InputError(f"it needs at least {MIN_UNITS} {comparison.unit}s{each}, not {fewest}")
    if measure == "accuracy" and rows["correct"].nunique() < 2:
        raise InputError(f"every answer is {'right' if rows['correct'].all() else 'wrong'}")
    rows = rows.astype({comparison.unit: "category"})
    return fit(rows, formula, family="binomial" if measure == "accuracy" else "gaussian")
