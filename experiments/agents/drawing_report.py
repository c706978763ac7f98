"""The report on games played by drawing agents."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from experiments.reporting import (
    COLOURS,
    Findings,
    Methods,
    Plot,
    Section,
    Tabulation,
    new_figure,
    plural,
)
from experiments.reporting.charts import draw_means
from sketches import Sketch

_PAIRS_SHOWN = 6
_REPETITIONS_SHOWN = 12
_MEASURES = {"n_strokes": "Strokes", "correct": "Accuracy", "rt": "Response time (s)"}


def write_sections(
    trials: pd.DataFrame,
    sketches: Sequence[Sketch],
    summary: pd.DataFrame,
    settings: Mapping[str, Any],
) -> list[Section]:
    """`sketches` has one for each row of `trials`."""
    target = trials["target"].mode()[0]
    beliefs = (
        "After each trial the sketcher learned from the viewer's choice, and the viewer from"
        " the true target"
        if settings["learning"]
        else "Learning was switched off, so both kept their prior beliefs"
    )
    methods = (
        f"We simulated {plural(trials['pair'].nunique(), 'pair')} of agents. A signal was"
        " a subset of the strokes of the target's drawing, and its cost was its ink. Each"
        " stroke's fit to each object was uncertain, with a prior mean from"
        f" {settings['encoder']['model']} similarity ({settings['particles']:,} particles)."
        f" {beliefs}. No parameter depended on the repetition."
    )
    by_pair = trials.groupby(["condition", "repetition", "pair"], as_index=False)[list(_MEASURES)]
    curves = Plot(
        "repetitions",
        lambda: draw_means(by_pair.mean(), "repetition", _MEASURES),
        "Means over pairs, ± 1 standard error.",
    )
    series = Plot(
        "series",
        lambda: _draw_series(trials[trials["target"] == target], sketches),
        f"Drawings of {target}, a row for each pair. Orange ones were misunderstood.",
    )
    sizes = "The effective sample size is the median of the smaller of the two agents'."
    course = by_pair.mean().groupby(["condition", "repetition"])[list(_MEASURES)].mean()
    findings = Findings(
        [
            f"{title}, {condition}: {means[name].iloc[0]:.3g} at first, and"
            f" {means[name].iloc[-1]:.3g} at the last repetition."
            for name, title in _MEASURES.items()
            for condition, means in course.groupby("condition")
        ]
    )
    return [
        Section("Over repetitions", [findings, curves, Tabulation(summary, sizes)]),
        Section("The sketches", [series]),
        Section("Methods", [Methods(methods)]),
    ]


def _draw_series(rows: pd.DataFrame, sketches: Sequence[Sketch]) -> Figure:
    rows = rows.drop_duplicates(["pair", "repetition"])
    lengths = rows["pair"].value_counts()
    pairs = sorted(lengths.index[lengths == lengths.max()])[:_PAIRS_SHOWN]
    repetitions = sorted(rows["repetition"].unique())[:_REPETITIONS_SHOWN]
    shown = rows[rows["pair"].isin(pairs) & rows["repetition"].isin(repetitions)]
    figure, panel = new_figure(size=(1 + 1.05 * len(repetitions), 0.7 + 1.05 * len(pairs)))
    for index, pair, repetition, correct in zip(
        shown.index, shown["pair"], shown["repetition"], shown["correct"], strict=True
    ):
        sketch = sketches[index]
        corner = (repetitions.index(repetition) - 0.5, pairs.index(pair) - 0.5)
        for stroke in sketch.strokes:
            points = stroke.points / max(sketch.canvas) + corner
            colour = "black" if correct else COLOURS[1]
            panel.plot(*points.T, color=colour, lw=1.2, solid_capstyle="round")
    panel.set(xlim=(-0.5, len(repetitions) - 0.5), ylim=(len(pairs) - 0.5, -0.5), aspect=1)
    panel.set_xticks(range(len(repetitions)), map(str, repetitions))
    panel.set_yticks(range(len(pairs)), [p if len(p) < 13 else f"{p[:11]}…" for p in pairs])
    panel.set_xlabel("Repetition")
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    return figure
