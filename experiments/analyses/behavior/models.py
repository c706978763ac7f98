"""The study's mixed models, of efficiency and of accuracy, and which of them the data allow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from experiments.stats.logistic import LogisticFit, fit_logistic
from experiments.stats.mixed import MixedFit, MixedModel
from plumbing import InputError

MIN_UNITS = 3


@dataclass(frozen=True)
class Comparison:
    """Rows, a model for each measure, and the terms that are reported, by result name."""

    title: str
    groups: tuple[str, ...]
    select: Callable[[pd.DataFrame, tuple[str, ...]], pd.DataFrame]
    unit: str
    formulas: dict[str, str]
    terms: dict[str, str]


@dataclass(frozen=True)
class Model:
    """A comparison on one measure: its fit, or the reason that it has none."""

    comparison: Comparison
    measure: str
    fit: MixedFit | LogisticFit | None = None
    reason: str = ""

    def effects(self) -> dict[str, dict[str, Any] | None]:
        if self.fit is None:
            return dict.fromkeys(self.comparison.terms)
        about = {"n": self.fit.n, "singular": self.fit.singular, "formula": self.fit.formula}
        return {name: self.fit.effect(term) | about for name, term in self.comparison.terms.items()}


def _select_tests(trials: pd.DataFrame, groups: tuple[str, ...]) -> pd.DataFrame:
    rows = trials[trials["group"].isin(groups) & (trials["phase"] != "repeated")]
    cells = rows[["phase", "condition"]].drop_duplicates()
    if len(cells) < 4:
        raise InputError("it needs repeated and control objects in both a pre-test and a post-test")
    return rows[["participant", "correct", "bis"]].assign(
        phase=(rows["phase"] == "post") - 0.5, repeated=(rows["condition"] == "repeated") - 0.5
    )


def _select_repeated(trials: pd.DataFrame, groups: tuple[str, ...]) -> pd.DataFrame:
    rows = trials[trials["group"].isin(groups) & (trials["condition"] == "repeated")]
    if (rows.groupby("group")["repetition"].nunique().reindex(groups, fill_value=0) < 2).any():
        raise InputError("it needs repeated objects at two or more repetitions in both groups")
    return rows[["participant", "pair", "repetition", "correct"]].assign(
        group=pd.Categorical(rows["group"], groups), bis=rows["bis_gain"]
    )


COMPARISONS = (
    Comparison(
        "Pre-test and post-test",
        ("communication",),
        _select_tests,
        "participant",
        {
            "efficiency": "bis ~ phase * repeated + (1 + phase * repeated | participant)",
            "accuracy": "correct ~ phase * repeated + (1 | participant)",
        },
        {"phase": "phase", "phase_by_condition": "phase:repeated"},
    ),
    Comparison(
        "Yoked and shuffled viewers",
        ("yoked", "shuffled"),
        _select_repeated,
        "participant",
        {
            "efficiency": "bis ~ group * repetition + (1 + repetition | participant)",
            "accuracy": "correct ~ group * repetition + (1 + repetition | participant)",
        },
        {"yoked_vs_shuffled": "groupshuffled:repetition"},
    ),
    Comparison(
        "Partners and yoked viewers",
        ("communication", "yoked"),
        _select_repeated,
        "pair",
        {
            "efficiency": "bis ~ group * repetition + (1 + group * repetition | pair)",
            "accuracy": "correct ~ group * repetition + (1 + repetition | pair)",
        },
        {"communication_vs_yoked": "groupyoked:repetition"},
    ),
)


def fit_models(trials: pd.DataFrame) -> list[Model]:
    """Every comparison, on efficiency and then on accuracy. `trials` comes from `score_trials`."""
    present = set(trials["group"].unique())
    timed = set(trials.loc[trials["rt"].notna(), "group"].unique())
    fit = partial(_fit, trials, present, timed)
    return [fit(one, measure) for measure in ("efficiency", "accuracy") for one in COMPARISONS]


def _fit(
    trials: pd.DataFrame, present: set[str], timed: set[str], comparison: Comparison, measure: str
) -> Model:
    formula = comparison.formulas[measure]
    try:
        if absent := [group for group in comparison.groups if group not in present]:
            raise InputError(f"there is no {' or '.join(absent)} group")
        untimed = [group for group in comparison.groups if group not in timed]
        if measure == "efficiency" and untimed:
            raise InputError(f"{' and '.join(untimed)} trials have no times")
        rows = comparison.select(trials, comparison.groups)
        rows = rows.dropna(subset="bis") if measure == "efficiency" else rows.drop(columns="bis")
        _check_units(rows, comparison)
        fit = (
            MixedModel(formula, rows).fit()
            if measure == "efficiency"
            else fit_logistic(rows, formula)
        )
    except InputError as error:
        return Model(comparison, measure, reason=str(error).rstrip("."))
    return Model(comparison, measure, fit)


def _check_units(rows: pd.DataFrame, comparison: Comparison) -> None:
    """With fewer, variation between people cannot be told from the effect itself."""
    units = rows[comparison.unit]
    counts = units.groupby(rows["group"], observed=False).nunique() if "group" in rows else None
    fewest = units.nunique() if counts is None else counts.min()
    if fewest < MIN_UNITS:
        each = "" if counts is None else " in each group"
        raise InputError(f"it needs at least {MIN_UNITS} {comparison.unit}s{each}, not {fewest}")
