"""Means by repetition and by condition, with intervals from resampling whole games."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from experiments.stats.bootstrap import (
    ANY,
    PLUS_MINUS_ONE,
    SHARE,
    SIZE,
    Bounds,
    Measure,
    bootstrap_curve,
)
from experiments.study.trials import GROUPS

from .reading import SIZES
from .trends import RESPONSES, Design

_KEYS = ["group", "condition", "measure"]
_BOUNDS = {"accuracy": SHARE, **dict.fromkeys(SIZES, SIZE)}
_BAND = ["mean", "low", "high"]
_Part = tuple[tuple[str, ...], pd.DataFrame]


def trace_curves(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each group, condition, measure and repetition: `n`, `mean`, `low` and `high`.

    The measures are `accuracy`, `time` (a geometric mean, in seconds), `bis`, `bis_gain`, and in
    games `strokes` or `words`.
    """
    return _trace(_split(trials), _KEYS, rng)


def trace_levels(
    design: Design, rng: np.random.Generator, *, overall: bool = False
) -> pd.DataFrame:
    """The same for each `level` of a design's factor: by repetition, or `overall`."""
    rows = design.compared.assign(repetition=0) if overall else design.rows
    rows = rows.assign(game=pd.factorize(rows["game"])[0])
    parts = (
        (
            (level, measure),
            _take(rows[rows["level"] == level] if level else rows, RESPONSES[measure]),
        )
        for level in design.levels or [""]
        for measure in design.measures
    )
    means = _trace(parts, ["level", "measure"], rng)
    return means.drop(columns="repetition") if overall else means


def trace_partners(rows: pd.DataFrame, unit: str, rng: np.random.Generator) -> pd.DataFrame:
    """The same for the size of messages with each `partner`."""
    parts = (((partner, unit), _take(part, unit)) for partner, part in rows.groupby("partner"))
    return _trace(parts, ["partner", "measure"], rng)


def measure_changes(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """`first` and `last` means, and their `change` with its `low` and `high`; a ratio for time.

    Only participants with both a pre-test and a post-test enter, `n` of them.
    """
    ends = trials[trials["phase"] != "repeated"]
    rows = []
    for key, values in _split(ends.assign(repetition=(ends["phase"] == "post") * 1)):
        means = values.groupby(["game", "repetition"])["value"].mean().unstack()
        if len(both := means.reindex(columns=[0, 1]).dropna()):
            changes = (both[1] - both[0]).rename("value").reset_index()
            bounds = PLUS_MINUS_ONE if key[2] == "accuracy" else ANY
            band = _bootstrap(changes.assign(repetition=0), rng, bounds).loc[0, _BAND]
            numbers = np.array([*both.mean(), *band], float)
            rows.append((*key, len(both), *(np.exp(numbers) if key[2] == "time" else numbers)))
    return pd.DataFrame(rows, columns=[*_KEYS, "n", "first", "last", "change", "low", "high"])


def _split(trials: pd.DataFrame) -> Iterator[_Part]:
    is_sent = trials["group"] == "communication"
    if "receiver" in trials:
        is_sent &= ~trials.duplicated(["participant", "trial", *trials.filter(["sender"])])
    numbers = trials[["repetition", "bis", "bis_gain"]].assign(
        game=pd.factorize(trials["game"])[0],
        accuracy=trials["correct"].astype(float),
        time=np.log(trials["rt"]),
        **{size: trials[size].where(is_sent) for size in SIZES},
    )
    cells = trials.groupby(["group", "condition"]).indices
    for cell in sorted(
        cells, key=lambda cell: (GROUPS.index(cell[0]), cell[1] != "repeated", cell[1])
    ):
        rows = numbers.iloc[cells[cell]]
        for measure in ("accuracy", "time", "bis", "bis_gain", *SIZES):
            if rows[measure].notna().any():
                yield (*cell, measure), _take(rows, measure)


def _take(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows[["game", "repetition"]].assign(value=rows[column]).dropna(subset="value")


def _trace(parts: Iterator[_Part], keys: list[str], rng: np.random.Generator) -> pd.DataFrame:
    curves = [
        _bootstrap(values, rng, _BOUNDS.get(key[-1], ANY)).assign(
            **dict(zip(keys, key, strict=True))
        )
        for key, values in parts
        if len(values)
    ]
    joined = pd.concat(curves, ignore_index=True)
    is_time = joined["measure"] == "time"
    joined.loc[is_time, _BAND] = np.exp(joined.loc[is_time, _BAND])
    return joined[[*keys, "repetition", "n", *_BAND]]


def _bootstrap(values: pd.DataFrame, rng: np.random.Generator, bounds: Bounds) -> pd.DataFrame:
    numbers, game = values["value"].to_numpy(float), pd.factorize(values["game"])[0]
    measure = Measure(numbers, values["repetition"].to_numpy(), game, bounds=bounds)
    return bootstrap_curve(measure, rng)
