"""What each analysis returns, and the test, curve and model that they share."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import splu

from experiments.stats.bootstrap import ANY, Bounds, Measure, bootstrap_curve
from experiments.stats.mixed import MixedFit, fit
from experiments.stats.permutation import Scores, Verdict, flip_test, permutation_p
from plumbing import InputError


@dataclass(frozen=True)
class Model:
    """A published mixed model, of which `term` is reported. `(1 | target)` needs two targets."""

    rows: pd.DataFrame
    term: str
    fixed: str
    random: dict[str, str]
    family: str = "gaussian"

    def fit(self) -> MixedFit | str:
        """The fit, or why there is none."""
        groups = [name for name in self.random if self.rows[name].nunique() > 1]
        if "pair" not in groups:
            return "It needs more than one game."
        formula = " + ".join([self.fixed, *(f"({self.random[name]} | {name})" for name in groups)])
        try:
            return fit(self.rows, formula, family=self.family)
        except InputError as error:
            return str(error)


@dataclass(frozen=True)
class Result:
    """One analysis.

    values : its fields in results.json
    table : what its figure shows, saved as a CSV file
    test : the effect on which its finding rests, tested with the game as the unit
    model : the published model, and `fitted` its fit or the reason that there is none
    """

    values: dict[str, Any]
    table: pd.DataFrame
    test: Verdict | None = None
    model: Model | None = None
    fitted: MixedFit | str = field(default="", repr=False)

    @property
    def effect(self) -> dict[str, Any]:
        """The published model's b, se and p, with its t and df or its z. None without a fit."""
        if self.model is None:
            return {}
        if isinstance(self.fitted, str):
            return dict.fromkeys(["b", "se", "z" if self.model.family == "binomial" else "t", "p"])
        fitted = self.fitted
        described = {"formula": fitted.formula, "n": fitted.n, "singular": fitted.singular}
        return fitted.effect(self.model.term) | described

    def fields(self) -> dict[str, Any]:
        test = self.test and asdict(self.test) | {"side": self.test.side}
        return self.effect | self.values | ({"test": test} if test else {})


@dataclass(frozen=True)
class Chance:
    """How many times to permute, and the generator to do it with."""

    permutations: int
    rng: np.random.Generator

    def test(
        self, game: np.ndarray, total: np.ndarray, weight: np.ndarray, inflation: float = 1
    ) -> Verdict | None:
        """Test sum(total) / sum(weight) by flipping whole games. None if nothing has weight."""
        scores = Scores(np.bincount(game, total), np.bincount(game, weight))
        if not scores.weight.any():
            return None
        return flip_test(scores, self.permutations, self.rng, inflation)

    def curve(
        self, value: np.ndarray, by: np.ndarray, game: np.ndarray, bounds: Bounds = ANY
    ) -> pd.DataFrame:
        """`repetition` (the values of `by`), `n`, `mean`, `low` and `high`."""
        return bootstrap_curve(Measure(value.astype(float), by, game, bounds=bounds), self.rng)


def against_null(observed: float, null: np.ndarray) -> dict[str, Any]:
    """A published null's central 95%, and the p that it would give."""
    # Rounding must not break a tie, as where a shuffle can change nothing.
    p = permutation_p(round(observed, 9), null.round(9))
    return {"null": np.percentile(null, [2.5, 97.5]).tolist(), "null_p": float(p)}


def centre(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each value, or row, less the mean of its cell."""
    return values - (sum_by(cells, values).T / np.bincount(cells).clip(1)).T[cells]


def centre_twice(values: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each value, or row, less the least-squares effects of its cell in `one` and in `other`.

    Taking off one mean and then the other does that only where every two cells meet equally often.
    """
    meetings = csr_array((np.ones(len(one)), (one, other)))
    shared = meetings @ diags_array(1 / np.bincount(other).clip(1)) @ meetings.T
    # The effects are known only up to a constant, which the small ridge settles.
    solver = splu((diags_array(np.bincount(one) + 1e-8) - shared).tocsc())
    rest = centre(values.astype(float), other)
    return centre(rest - solver.solve(sum_by(one, rest))[one], other)


def sum_by(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of the values, or rows, in each cell."""
    return csr_array((np.ones(len(cells), values.dtype), (cells, np.arange(len(cells))))) @ values
