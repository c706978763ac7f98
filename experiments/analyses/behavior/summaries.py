"""Accuracy, time and efficiency by repetition, with bands from resampling participants."""

import numpy as np
import pandas as pd

from experiments.stats.bootstrap import Measure, bootstrap_curve
from experiments.study.trials import GROUPS

_KEYS = ["group", "condition", "measure"]
_BAND = ["mean", "low", "high"]


def trace_curves(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each group, condition, measure and repetition: `n`, `mean`, `low` and `high`.

    The measures are `accuracy`, `time` (a geometric mean, in seconds), `bis` and `bis_gain`.
    """
    curves = [
        _bootstrap(values, rng).assign(**dict(zip(_KEYS, key, strict=True)))
        for key, values in _split(trials).items()
    ]
    joined = pd.concat(curves, ignore_index=True)
    is_time = joined["measure"] == "time"
    joined.loc[is_time, _BAND] = np.exp(joined.loc[is_time, _BAND])
    return joined[[*_KEYS, "repetition", "n", *_BAND]]


def measure_changes(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """`first` and `last` means, and their `change` with its `low` and `high`; a ratio for time.

    Only participants with both a pre-test and a post-test enter, `n` of them.
    """
    rows = []
    for key, values in _split(trials).items():
        means = values.groupby(["participant", "phase"])["value"].mean().unstack()
        ends = means.reindex(columns=["pre", "post"]).dropna()
        if len(ends):
            changes = (ends["post"] - ends["pre"]).rename("value").reset_index()
            band = _bootstrap(changes.assign(repetition=0), rng).loc[0, _BAND]
            numbers = np.array([*ends.mean(), *band], float)
            rows.append((*key, len(ends), *(np.exp(numbers) if key[2] == "time" else numbers)))
    return pd.DataFrame(rows, columns=[*_KEYS, "n", "first", "last", "change", "low", "high"])


def _split(trials: pd.DataFrame) -> dict[tuple[str, str, str], pd.DataFrame]:
    trials = trials.assign(
        participant=pd.factorize(trials["participant"])[0],
        accuracy=trials["correct"].astype(float),
        time=np.log(trials["rt"]),
    )
    cells = trials.groupby(["group", "condition"]).indices
    parts = {}
    for cell in sorted(
        cells, key=lambda cell: (GROUPS.index(cell[0]), cell[1] != "repeated", cell[1])
    ):
        rows = trials.iloc[cells[cell]]
        for measure in ("accuracy", "time", "bis", "bis_gain"):
            values = rows[["participant", "repetition", "phase"]].assign(value=rows[measure])
            if values["value"].notna().any():
                parts[cell[0], cell[1], measure] = values.dropna(subset="value")
    return parts


def _bootstrap(values: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    participant, names = pd.factorize(values["participant"])
    measure = Measure(
        value=values["value"].to_numpy(),
        repetition=values["repetition"].to_numpy(),
        target=np.zeros(len(values), int),
        pair=participant,
    )
    curve = bootstrap_curve(measure, np.ones(len(names), bool), rng)
    # One participant has no spread to resample, and a band of no width would claim certainty.
    return curve if len(names) > 1 else curve.assign(low=np.nan, high=np.nan)
