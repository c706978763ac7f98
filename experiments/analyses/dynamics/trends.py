"""The four tests: a mixed model, a curve and, for similarities, a permutation null."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from experiments.stats.bootstrap import (
    N_RESAMPLES,
    Measure,
    bootstrap_curve,
    central_95,
    with_baseline,
)
from experiments.stats.mixed import MixedFit, MixedModel
from plumbing import InputError

from .nulls import Null, permutation_p, permute, scramble
from .rows import LINEAR_TERM, STROKES_FORMULA, Comparisons, Similarities, cells_of

# Float32 correlations of identical drawings differ this little, and a model would fit that noise.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Trend:
    """One test's rows, model, curve by repetition and null."""

    name: str
    rows: pd.DataFrame
    measure: Measure
    fit: MixedFit
    curve: pd.DataFrame
    null: Null | None = None

    @property
    def effect(self) -> dict[str, Any]:
        """The linear term's b, se, t, df and p."""
        return self.fit.effect("repetition" if self.null is None else LINEAR_TERM)

    @property
    def permutation(self) -> dict[str, Any] | None:
        """Where t falls in its null. `side` is below or above where p < .05, otherwise inside."""
        if self.null is None:
            return None
        t = self.effect["t"]
        p = float(permutation_p(t, self.null.t))
        outside = "below" if t < np.nanmedian(self.null.t) else "above"
        return {
            "n": len(self.null.t),
            "p": p,
            "side": outside if p < 0.05 else "inside",
            "null_t": central_95(self.null.t).tolist(),
            "null_b": central_95(self.null.b).tolist(),
        }

    def results(self) -> dict[str, Any]:
        fields = {"n": len(self.rows), **self.effect}
        fields |= {"formula": self.fit.formula, "singular": self.fit.singular}
        return fields if self.null is None else fields | {"permutation": self.permutation}


def similarity_trend(
    test: Comparisons,
    labels: pd.DataFrame,
    similarities: Similarities,
    permutations: int,
    rng: np.random.Generator,
    cluster: str | None,
) -> Trend:
    """Drift, convergence or divergence."""
    rows = test.table(similarities)
    try:
        if np.ptp(rows["similarity"]) < _ROUNDING:
            raise InputError("Its similarities are all equal: are the drawings copies?")
        model = MixedModel(test.formula, rows)
        fit = model.fit()
    except InputError as error:
        raise InputError(f"These drawings cannot support the {test.name} test. {error}") from error
    null = permute(test, similarities, model, permutations, rng=rng, cluster=cluster)
    pair = cells_of(labels, "pair")
    measure = Measure(
        rows["similarity"].to_numpy(),
        rows["repetition"].to_numpy(),
        cells_of(labels, "target")[test.first],
        pair[test.first],
        pair[test.second] if test.name == "divergence" else None,
    )
    curve = bootstrap_curve(measure, np.ones(pair.max() + 1, bool), rng)
    return Trend(test.name, rows, measure, fit, with_baseline(curve, null.curves), null)


class StrokesUntestable(Exception):
    """Says why. The similarity tests do not need strokes, and go on."""


def stroke_trend(labels: pd.DataFrame, rng: np.random.Generator) -> Trend:
    """The number of strokes. Its baseline, from scrambled repetitions, only guides the eye."""
    counts = labels.get("n_strokes", pd.Series(np.nan, labels.index))
    counted = counts.fillna(-1) >= 0
    if not counted.all():
        which = "some of the drawings" if counted.any() else "the drawings"
        raise StrokesUntestable(f"{which} are pictures, without strokes")
    rows = labels[["pair", "target", "repetition"]].assign(strokes=counts.astype(int))
    try:
        fit = MixedModel(STROKES_FORMULA, rows).fit()
    except InputError as error:
        raise StrokesUntestable("their number varies too little within pairs to fit") from error
    strokes, repetition = rows["strokes"].to_numpy(float), rows["repetition"].to_numpy()
    pair = cells_of(labels, "pair")
    measure = Measure(strokes, repetition, cells_of(labels, "target"), pair)
    step = np.unique(repetition, return_inverse=True)[1]
    series = cells_of(labels, "pair", "target")
    orders = (order for _ in range(N_RESAMPLES // 50) for order in scramble(series, 50, rng))
    totals = np.array([np.bincount(step, strokes[order]) for order in orders])
    curve = bootstrap_curve(measure, np.ones(pair.max() + 1, bool), rng)
    return Trend("strokes", rows, measure, fit, with_baseline(curve, totals / np.bincount(step)))
