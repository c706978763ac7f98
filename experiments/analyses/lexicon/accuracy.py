"""The source's logistic mixed model: does accuracy rise over trials, and differ by condition?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr, stdtrit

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
        """The source's z and χ². Their usual p is too small with few games; `p` is not."""
        games = self.rows["game"].nunique()
        trial: dict[str, Any] | None = None
        condition = None
        if self.by_trial:
            effect = self.by_trial.effect("trial")
            b, margin = effect["b"], effect["se"] * float(stdtrit(games - 1, 0.975))
            p = float(2 * stdtr(games - 1, -abs(effect["z"])))
            trial = effect | {"p": p, "low": b - margin, "high": b + margin, "formula": _BY_TRIAL}
        if self.by_condition and (test := self.by_condition.comparison):
            # The F that has this likelihood ratio, were the games' intercepts and slopes observed.
            rest = games - test["df"] - 2
            p = float(fdtrc(test["df"], rest, np.expm1(test["chi2"] / games) * rest / test["df"]))
            condition = test | {"p": p, "p_chi2": test["p"]}
        return {
            "games": games,
            "trial": trial,
            "condition": condition,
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
