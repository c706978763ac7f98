"""The figures of the dynamics report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from experiments.reporting import COLOURS, GREY, add_legend, format_p, new_figure
from experiments.stats.trends import Series

from .groups import GroupComparison
from .trends import Trend

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAP_TARGETS = 6
MAP_PAIRS = 5

_Y_LABELS = {
    "drift": "Similarity to the first {}",
    "convergence": "Similarity to the previous {}",
    "divergence": "Similarity between pairs",
}


def draw_curves(trends: Sequence[Trend], noun: str) -> "Figure":
    figure, panels = _curve_panels([trend.name for trend in trends], noun)
    for axes, trend in zip(panels, trends, strict=True):
        curve = trend.curve
        _band(axes, curve, "null_", GREY, "Scrambled", linestyle="--")
        _band(axes, curve, "", COLOURS[0], "Observed", marker="o")
    add_legend(panels[0], reverse=True)
    return figure


def draw_group_curves(groups: GroupComparison, noun: str) -> "Figure":
    tests = list(groups.curves["test"].unique())
    figure, panels = _curve_panels(tests, noun)
    for axes, test in zip(panels, tests, strict=True):
        for index, (level, n_pairs) in enumerate(groups.n_pairs.items()):
            curve = groups.curves[(groups.curves.test == test) & (groups.curves.level == level)]
            turn, colour = divmod(index, len(COLOURS))
            label = f"{level} ({n_pairs} pairs)"
            _band(axes, curve, "", COLOURS[colour], label, marker="os"[turn])
    add_legend(panels[0], title=groups.label)
    return figure


def draw_changes(trends: Sequence[Trend]) -> "Figure":
    figure, panels = new_figure(1, len(trends), size=(9.6, 3.2))
    for axes, trend in zip(panels, trends, strict=True):
        scores, change = trend.scores.usable(), trend.change
        axes.axhline(0, color=GREY, linewidth=0.8)
        spread = np.linspace(0, 1, len(scores.total))
        axes.plot(spread, scores.total / scores.weight, ".", color=COLOURS[0], alpha=0.5)
        axes.plot([1.3] * 2, [change.low, change.high], color=COLOURS[1], linewidth=2)
        axes.plot(1.3, change.estimate, "o", color=COLOURS[1], markersize=4.5)
        axes.set(title=f"{trend.name.capitalize()}, {format_p(change.p)}", xlim=(-0.15, 1.5))
        axes.set_xticks([0.5, 1.3], ["Pairs", "Mean"])
    panels[0].set_ylabel("Change per repetition")
    return figure


def draw_nulls(trends: Sequence[Trend]) -> "Figure":
    figure, panels = new_figure(2, len(trends), size=(9.6, 4.6), squeeze=False)
    for column, trend in enumerate(trends):
        permutation = trend.permutation
        assert permutation is not None
        for axes, statistic in zip(panels[:, column], "tb", strict=True):
            values = getattr(trend.null, statistic)
            axes.axvspan(*permutation[f"null_{statistic}"], color="#E8ECEF", linewidth=0)
            axes.hist(values[np.isfinite(values)], 30, color=GREY, histtype="stepfilled")
            axes.axvline(trend.effect[statistic], color=COLOURS[1], linewidth=2)
            axes.set(xlabel=f"{statistic} of the linear term", yticks=[])
            axes.spines["left"].set_visible(False)
        panels[0, column].set_title(trend.name.capitalize())
    return figure


def draw_paths(series: Series) -> "Figure":
    """Some pairs' series for the commonest targets, by classical scaling of their similarities."""
    labels = series.labels.assign(series=series.series)
    targets = labels.groupby("target")["pair"].nunique().nlargest(MAP_TARGETS).index
    columns = min(3, len(targets))
    rows = -(-len(targets) // columns)
    figure, grid = new_figure(rows, columns, size=(3.2 * columns, 3.5 * rows), squeeze=False)
    for axes in grid.flat[len(targets) :]:
        axes.remove()
    for axes, target in zip(grid.flat, targets, strict=False):
        drawn = labels[labels["target"] == target]
        drawn = drawn[drawn["series"].isin(drawn["series"].unique()[:MAP_PAIRS])]
        places = drawn.index.to_numpy()
        points, share = _scale_to_plane(series.similarity(places[:, None], places[None, :]))
        for colour, members in zip(COLOURS, drawn.groupby("series").indices.values(), strict=False):
            path = points[members]
            pair = drawn["pair"].iloc[members[0]]
            name = pair if len(pair) < 12 else f"{pair[:10]}…"
            axes.plot(*path.T, ".-", color=colour, linewidth=1, markersize=4, alpha=0.7, label=name)
            axes.plot(*path[0], "o", color=colour, markerfacecolor="white", markersize=7, zorder=3)
            axes.plot(*path[-1], "o", color=colour, markersize=8, zorder=3)
        axes.set(title=f"{target} ({share:.0%} of variance)", xticks=[], yticks=[])
        axes.set_aspect("equal", adjustable="datalim")
        axes.spines[:].set(visible=True, color="#D5DADE")
        add_legend(axes, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, fontsize=7)
    return figure


def _scale_to_plane(similarity: np.ndarray) -> tuple[np.ndarray, float]:
    centred = similarity.astype(float) - similarity.mean(axis=0)
    values, vectors = np.linalg.eigh(centred - centred.mean(axis=1, keepdims=True))
    values = values.clip(1e-12)[::-1]
    points = np.zeros((len(values), 2))
    points[:, : len(values)] = (vectors[:, ::-1] * np.sqrt(values))[:, :2]
    return points, float(values[:2].sum() / values.sum())


def _curve_panels(names: Sequence[str], noun: str) -> tuple["Figure", list[Any]]:
    shape, size = ((2, 2), (9.0, 6.2)) if len(names) == 4 else ((1, len(names)), (9.8, 3.2))
    figure, grid = new_figure(*shape, size=size, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=True):
        label = _Y_LABELS.get(name, name.capitalize() + " in a {}").format(noun)
        axes.set(title=name.capitalize(), xlabel="Repetition", ylabel=label)
        axes.locator_params(axis="x", integer=True)
        axes.locator_params(axis="y", nbins=5)
    return figure, list(grid.flat)


def _band(
    axes: Any, curve: pd.DataFrame, prefix: str, colour: str, label: str, **line: Any
) -> None:
    low, mean, high = (curve[prefix + name] for name in ("low", "mean", "high"))
    axes.fill_between(curve["repetition"], low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(curve["repetition"], mean, color=colour, label=label, markersize=4, **line)
