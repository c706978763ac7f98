"""What the drawing agents produced, and its report."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from experiments.reporting import (
    COLOURS,
    Analysis,
    Methods,
    Plot,
    Provenance,
    Section,
    Tabulation,
    new_figure,
    plural,
)
from sketches import Sketch, write_ndjson

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAIRS_SHOWN = 6
_REPETITIONS_SHOWN = 12
_MEASURES = {"n_strokes": "Strokes", "correct": "Accuracy", "rt": "Response time (s)"}


@dataclass(repr=False)
class PlayedGames(Analysis):
    """`trials` is the design with its outcomes, and `sketches` has a sketch for each row."""

    trials: pd.DataFrame
    sketches: list[Sketch]
    drawings: dict[str, Sketch]
    provenance: Provenance
    title = "Drawing agents"
    simulated = True

    def summary(self) -> pd.DataFrame:
        means = self.trials.groupby(["condition", "repetition"], as_index=False).agg(
            strokes=("n_strokes", "mean"),
            accuracy=("correct", "mean"),
            rt=("rt", "mean"),
            effective_sample_size=("effective_sample_size", "median"),
        )
        return means.sort_values(["condition", "repetition"], ascending=[False, True])

    def results(self) -> dict[str, Any]:
        return {
            "n_pairs": self.trials["pair"].nunique(),
            "by_repetition": self.summary().to_dict("records"),
            "drawings": {name: drawing.id for name, drawing in self.drawings.items()},
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"trials": self.trials}

    def write_extras(self, folder: Path) -> None:
        write_ndjson(self.sketches, folder / "sketches.ndjson")

    def sections(self) -> list[Section]:
        target = self.trials["target"].mode()[0]
        settings = self.provenance.settings
        beliefs = (
            "After each trial the sketcher learned from the viewer's choice, and the viewer from"
            " the true target"
            if settings["learning"]
            else "Learning was switched off, so both kept their prior beliefs"
        )
        methods = (
            f"We simulated {plural(self.trials['pair'].nunique(), 'pair')} of agents. A signal was"
            " a subset of the strokes of the target's drawing, and its cost was its ink. Each"
            " stroke's fit to each object was uncertain, with a prior mean from"
            f" {settings['encoder']['model']} similarity ({settings['particles']:,} particles)."
            f" {beliefs}. No parameter depended on the repetition."
        )
        curves = Plot("repetitions", self._draw_curves, "Means over pairs, ± 1 standard error.")
        series = Plot(
            "series",
            lambda: self._draw_series(target),
            f"Drawings of {target}, a row for each pair. Orange ones were misunderstood.",
        )
        sizes = "The effective sample size is the median of the smaller of the two agents'."
        return [
            Section("Over repetitions", [curves, Tabulation(self.summary(), sizes)]),
            Section("The sketches", [series]),
            Section("Methods", [Methods(methods)]),
        ]

    def _draw_curves(self) -> "Figure":
        figure, axes = new_figure(1, len(_MEASURES), size=(9.5, 2.9))
        by_pair = self.trials.groupby(["condition", "repetition", "pair"])[list(_MEASURES)].mean()
        for panel, (measure, title) in zip(axes, _MEASURES.items(), strict=True):
            curves = by_pair[measure].groupby(["condition", "repetition"]).agg(["mean", "sem"])
            for condition in curves.index.unique("condition")[::-1]:
                curve = curves.loc[condition]
                style = "o-" if condition == "repeated" else "o:"
                panel.errorbar(
                    curve.index, curve["mean"], curve["sem"], fmt=style, ms=4, label=condition
                )
            panel.set(title=title, xlabel="Repetition", ylim=(0, None))
            panel.locator_params(axis="x", integer=True)
        axes[0].legend()
        return figure

    def _draw_series(self, target: str) -> "Figure":
        rows = self.trials[self.trials["target"] == target]
        lengths = rows["pair"].value_counts()
        pairs = sorted(lengths.index[lengths == lengths.max()])[:_PAIRS_SHOWN]
        repetitions = sorted(rows["repetition"].unique())[:_REPETITIONS_SHOWN]
        shown = rows[rows["pair"].isin(pairs) & rows["repetition"].isin(repetitions)]
        figure, panel = new_figure(size=(1 + 1.05 * len(repetitions), 0.7 + 1.05 * len(pairs)))
        for index, pair, repetition, correct in zip(
            shown.index, shown["pair"], shown["repetition"], shown["correct"], strict=True
        ):
            sketch = self.sketches[index]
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
