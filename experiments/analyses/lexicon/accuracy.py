"""The source's logistic mixed model: does accuracy rise over trials, and differ by condition?"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from experiments.stats.mixed import MixedFit, fit
from plumbing import InputError

_MIN_GAMES = 3
_BY_TRIAL = "correct ~ trial + (1 + trial | game)"
_BY_CONDITION = "correct ~ trial + factor(condition) + (1 + trial | game)"


@dataclass(frozen=True)
class AccuracyModel:
    """The fits to `rows`, each None where `reason` says why.

    by_condition : has the likelihood-ratio test against `by_trial` as its `.comparison`
    """

    rows: pd.DataFrame
    by_trial: MixedFit | None = None
    by_condition: MixedFit | None = None
    reason: str = ""

    def results(self) -> dict[str, Any]:
        return {
            "games": self.rows["game"].nunique(),
            "trial": self.by_trial and self.by_trial.effect("trial") | {"formula": _BY_TRIAL},
            "condition": self.by_condition and self.by_condition.comparison,
            "not_fitted": self.reason or None,
        }


def model_accuracy(trials: pd.DataFrame) -> AccuracyModel:
    rows = trials[["game", "condition", "trial", "correct"]].astype({"correct": int})
    n_games = rows.groupby("condition")["game"].nunique()
    by_trial = None
    try:
        if n_games.sum() < _MIN_GAMES:
            raise InputError(f"It needs at least {_MIN_GAMES} games.")
        by_trial = fit(rows, _BY_TRIAL, family="binomial")
        if len(n_games) < 2 or n_games.min() < _MIN_GAMES:
            raise InputError(f"It needs two conditions, and {_MIN_GAMES} games in each.")
        return AccuracyModel(
            rows, by_trial, fit(rows, _BY_CONDITION, family="binomial", against=_BY_TRIAL)
        )
    except InputError as error:
        return AccuracyModel(rows, by_trial, reason=str(error))
