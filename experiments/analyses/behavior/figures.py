"""The figures of the behaviour report."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from experiments.reporting import COLOURS, GREY, new_figure
from experiments.study.trials import GROUPS

from .screening import Sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOUR = dict(zip(GROUPS, COLOURS, strict=False))
_AXES = {
    "accuracy": ("Accuracy", "Share correct"),
    "time": ("Response time", "Seconds (geometric mean)"),
    "bis_gain": ("Efficiency", "Gain over the pre-test (z)"),
    "bis": ("Efficiency", "z(correct) − z(time)"),
}


def draw_curves(curves: pd.DataFrame, sample: Sample) -> "Figure":
    """Each group on repeated objects, over repetitions."""
    repeated = curves[curves["condition"] == "repeated"]
    figure, panels = _new_panels(repeated, ("accuracy", "time", "bis_gain"))
    for measure, axes in panels.items():
        for group, curve in repeated[repeated["measure"] == measure].groupby("group", sort=False):
            x, colour = curve["repetition"], _COLOUR[str(group)]
            axes.fill_between(x, curve["low"], curve["high"], color=colour, alpha=0.2, linewidth=0)
            style = "o--" if group in sample.simulated else "o-"
            axes.plot(x, curve["mean"], style, color=colour, ms=4, label=sample.label(str(group)))
        axes.set_xlabel("Repetition")
        axes.locator_params(axis="x", integer=True)
    _add_legend(figure, panels["accuracy"])
    return figure


def draw_tests(curves: pd.DataFrame) -> "Figure":
    """Repeated against control objects, at the first and last repetition of the game."""
    game = curves[curves["group"] == "communication"]
    figure, panels = _new_panels(game, ("accuracy", "time", "bis"))
    looks = {"repeated": (COLOURS[0], -0.03), "control": (GREY, 0.03)}
    for measure, axes in panels.items():
        for condition, curve in game[game["measure"] == measure].groupby("condition", sort=False):
            ends = curve.iloc[[0, -1]]
            colour, shift = looks[str(condition)]
            x = np.array([0, 1]) + shift
            axes.vlines(x, ends["low"], ends["high"], color=colour)
            axes.plot(x, ends["mean"], "o-", color=colour, label=f"{condition} objects")
        axes.set(xticks=[0, 1], xticklabels=["Pre-test", "Post-test"], xlim=(-0.35, 1.35))
    _add_legend(figure, panels["accuracy"])
    return figure


def draw_participants(sample: Sample) -> "Figure":
    """How overall accuracy is spread within each group, with the outlier threshold."""
    groups = sample.groups
    figure, grid = new_figure(
        1, len(groups), size=(1.2 + 2.9 * len(groups), 2.7), squeeze=False, sharex=True
    )
    for axes, group in zip(grid.flat, groups, strict=True):
        correct = sample.trials[sample.trials["group"] == group].groupby("participant")["correct"]
        # One bin for each possible score, since other edges comb the histogram.
        steps = min(int(correct.size().median()), 60)
        edges = (np.arange(steps + 2) - 0.5) / steps
        axes.hist(correct.mean(), edges, color=_COLOUR[group], histtype="stepfilled")
        if group == "communication" and len(sample.outliers):
            axes.axvline(sample.outliers["threshold"].iloc[0], color="black", lw=1, ls=":")
        axes.set(title=sample.label(group).capitalize(), xlabel="Share correct, all trials")
        axes.locator_params(axis="y", integer=True, nbins=5)
    grid[0, 0].set_ylabel("Participants")
    return figure


def _new_panels(curves: pd.DataFrame, measures: tuple[str, ...]) -> tuple["Figure", dict[str, Any]]:
    shown = [measure for measure in measures if (curves["measure"] == measure).any()]
    figure, grid = new_figure(1, len(shown), size=(max(5.6, 3.3 * len(shown)), 3.5), squeeze=False)
    for axes, measure in zip(grid.flat, shown, strict=True):
        axes.set(title=_AXES[measure][0], ylabel=_AXES[measure][1])
        axes.locator_params(axis="y", nbins=6)
    return figure, dict(zip(shown, grid.flat, strict=True))


def _add_legend(figure: "Figure", axes: Any) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper left", ncols=3)
