"""The behaviour report's figures."""

from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from experiments.reporting import COLOURS, GREY, add_legend, new_figure
from experiments.study.trials import GROUPS

from .partners import predict_pooling
from .screening import Sample

_COLOUR = dict(zip(GROUPS, COLOURS, strict=False))
_LEVEL_COLOURS = (*COLOURS, GREY)
_MEASURES = ("accuracy", "time", "strokes", "words", "efficiency")
_MOST_PREDICTED = 30  # partners, and repetitions with each
_AXES = {
    "accuracy": ("Accuracy", "Share correct"),
    "time": ("Time", "Seconds (geometric mean)"),
    "strokes": ("Size of drawings", "Strokes"),
    "words": ("Size of messages", "Words"),
    "efficiency": ("Efficiency", "z(correct) − z(log time)"),
    "bis_gain": ("Efficiency", "Gain over the pre-test (z)"),
    "bis": ("Efficiency", "z(correct) − z(time)"),
}


def draw_curves(curves: pd.DataFrame, sample: Sample) -> Figure:
    """Each group on repeated objects, over repetitions."""
    repeated = curves[curves["condition"] == "repeated"]
    figure, panels = _new_panels(repeated, (*_MEASURES[:-1], "bis_gain"))
    for measure, axes in panels.items():
        for group, curve in repeated[repeated["measure"] == measure].groupby("group", sort=False):
            style = "o--" if group in sample.simulated else "o-"
            _draw_band(axes, curve, _COLOUR[str(group)], style, sample.label(str(group)))
    _name_lines(figure, panels)
    return figure


def draw_levels(means: pd.DataFrame, levels: list[str], swaps: list[float]) -> Figure:
    """Each level of the factor over repetitions, with a line wherever partners changed."""
    figure, panels = _new_panels(means, _MEASURES)
    colours = dict(zip(levels or [""], _LEVEL_COLOURS, strict=False))
    for measure, axes in panels.items():
        for level, curve in means[means["measure"] == measure].groupby("level", sort=False):
            _draw_band(axes, curve, colours[str(level)], "o-", str(level))
        for swap in swaps:
            axes.axvline(swap, color=GREY, lw=0.8, ls=":")
    if levels:
        _name_lines(figure, panels)
    return figure


def draw_conditions(means: pd.DataFrame, levels: list[str]) -> Figure:
    """Each level's mean over all repetitions."""
    figure, panels = _new_panels(means, _MEASURES)
    for measure, axes in panels.items():
        rows = means[means["measure"] == measure].set_index("level").reindex(levels)
        x, colours = np.arange(len(levels)), _LEVEL_COLOURS[: len(levels)]
        axes.vlines(x, rows["low"], rows["high"], colors=colours)
        axes.scatter(x, rows["mean"], c=colours)
        slant = {"rotation": 35, "ha": "right"} if sum(map(len, levels)) > 20 else {}
        axes.set_xticks(x, levels, **slant)
        axes.set_xlim(-0.6, len(levels) - 0.4)
    return figure


def draw_partners(means: pd.DataFrame) -> Figure:
    """People's messages with each partner, beside what the three models of pooling predict."""
    figure, (people, *panels) = new_figure(1, 4, size=(11, 3.2))
    n_partners, n_steps = (
        min(int(means[c].max()), _MOST_PREDICTED) for c in ("partner", "repetition")
    )
    shown = means[(means["partner"] <= n_partners) & (means["repetition"] <= n_steps)]
    for _, curve in shown.groupby("partner"):
        shifted = curve.assign(repetition=curve["repetition"] + n_steps * (curve["partner"] - 1))
        _draw_band(people, shifted, COLOURS[0], "o-", "")
    people.set(title="This study", ylabel=_AXES[means["measure"].iloc[0]][1])
    people.set_ylim(bottom=0)
    for axes, (name, doubts) in zip(
        panels, predict_pooling(n_partners, n_steps).items(), strict=True
    ):
        steps = 1 + np.arange(doubts.size).reshape(doubts.shape)
        axes.plot(steps.T, doubts.T, "o-", color=GREY, ms=4)
        axes.set(title=f"Model: {name.lower()}", ylim=(0, 0.55))
    panels[0].set_ylabel("Doubt of being understood")
    for axes in (people, *panels):
        partners = np.arange(n_partners)
        axes.set_xticks(n_steps * partners + (n_steps + 1) / 2, partners + 1)
        axes.set_xlabel("Partner, and repetitions with each")
    return figure


def draw_tests(game: pd.DataFrame) -> Figure:
    """Repeated against control objects, in the game's pre-test and post-test."""
    figure, panels = _new_panels(game, ("accuracy", "time", "bis"))
    looks = {"repeated": (COLOURS[0], -0.03), "control": (GREY, 0.03)}
    for measure, axes in panels.items():
        for condition, (colour, shift) in looks.items():
            ends = game[(game["measure"] == measure) & (game["condition"] == condition)]
            x = ends["repetition"] + shift
            axes.vlines(x, ends["low"], ends["high"], color=colour)
            axes.plot(x, ends["mean"], "o-", color=colour, label=f"{condition} objects")
        axes.set(xticks=[0, 1], xticklabels=["Pre-test", "Post-test"], xlim=(-0.35, 1.35))
    _name_lines(figure, panels)
    return figure


def draw_participants(sample: Sample, members: str) -> Figure:
    """How overall accuracy is spread within each group, with the outlier threshold."""
    groups = sample.groups
    figure, grid = new_figure(
        1, len(groups), size=(1.2 + 2.9 * len(groups), 2.7), squeeze=False, sharex=True
    )
    for axes, group in zip(grid.flat, groups, strict=True):
        rows = sample.trials.loc[sample.trials["group"] == group, ["game", "correct"]]
        correct = rows.groupby("game")["correct"]
        # One bin for each possible score, since other edges comb the histogram.
        steps = min(int(correct.size().median()), 60)
        edges = (np.arange(steps + 2) - 0.5) / steps
        axes.hist(correct.mean().dropna(), edges, color=_COLOUR[group], histtype="stepfilled")
        if group == "communication" and len(sample.outliers):
            axes.axvline(sample.outliers["threshold"].iloc[0], color="black", lw=1, ls=":")
        title = sample.label(group).capitalize() if len(groups) > 1 else "Accuracy"
        axes.set(title=title, xlabel="Share correct, all trials")
        axes.locator_params(axis="y", integer=True, nbins=5)
    grid[0, 0].set_ylabel(members.capitalize())
    return figure


def _new_panels(curves: pd.DataFrame, measures: tuple[str, ...]) -> tuple[Figure, dict[str, Any]]:
    shown = [measure for measure in measures if (curves["measure"] == measure).any()]
    figure, grid = new_figure(
        1, len(shown), size=(max(5.6, min(3.3 * len(shown), 11.5)), 3.5), squeeze=False
    )
    for axes, measure in zip(grid.flat, shown, strict=True):
        axes.set(title=_AXES[measure][0], ylabel=_AXES[measure][1])
        axes.locator_params(axis="y", nbins=6)
    return figure, dict(zip(shown, grid.flat, strict=True))


def _draw_band(axes: Any, curve: pd.DataFrame, colour: str, style: str, label: str) -> None:
    x, low, high = curve["repetition"], curve["low"], curve["high"]
    # With two or three games a band of log times reaches hours, and would flatten the means.
    is_shown = (curve["measure"] != "time") | (high < 10 * curve["mean"])
    axes.fill_between(x, low, high, where=is_shown, color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, curve["mean"], style, color=colour, ms=4, label=label)
    axes.set_xlabel("Repetition")
    axes.locator_params(axis="x", integer=True)


def _name_lines(figure: Figure, panels: dict[str, Any]) -> None:
    fullest = max(panels.values(), key=lambda axes: len(axes.lines))
    add_legend(fullest, figure, loc="outside upper left", ncols=4)
