"""The figures of the dynamics report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from experiments.reporting import COLOURS, GREY, format_p, new_figure

from .groups import GroupComparison
from .rows import Similarities
from .trends import Trend

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAP_TARGETS = 6
MAP_PAIRS = 5

_Y_LABELS = {
    "strokes": "Strokes in a drawing",
    "drift": "Similarity to the first drawing",
    "convergence": "Similarity to the previous drawing",
    "divergence": "Similarity between pairs",
}


def draw_curves(trends: Sequence[Trend]) -> "Figure":
    figure, panels = _curve_panels([trend.name for trend in trends])
    for axes, trend in zip(panels, trends, strict=True):
        curve = trend.curve
        _band(axes, curve["repetition"], curve, "null_", GREY, "Scrambled", linestyle="--")
        _band(axes, curve["repetition"], curve, "", COLOURS[0], "Observed", marker="o")
    panels[0].legend(reverse=True)
    return figure


def draw_group_curves(groups: GroupComparison) -> "Figure":
    tests = list(groups.curves["test"].unique())
    figure, panels = _curve_panels(tests)
    for axes, test in zip(panels, tests, strict=True):
        for index, (level, n_pairs) in enumerate(groups.n_pairs.items()):
            curve = groups.curves[(groups.curves.test == test) & (groups.curves.level == level)]
            turn, colour = divmod(index, len(COLOURS))
            label = f"{level} ({n_pairs} pairs)"
            _band(axes, curve["repetition"], curve, "", COLOURS[colour], label, marker="os"[turn])
    panels[0].legend(title=groups.label)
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
        panels[0, column].set_title(f"{trend.name.capitalize()}, {format_p(permutation['p'])}")
    return figure


def draw_paths(labels: pd.DataFrame, similarities: Similarities) -> "Figure":
    """Some pairs' series for the most drawn targets, by classical scaling of their similarities."""
    targets = labels.groupby("target")["pair"].nunique().nlargest(MAP_TARGETS).index
    columns = min(3, len(targets))
    rows = -(-len(targets) // columns)
    figure, grid = new_figure(rows, columns, size=(3.2 * columns, 3.1 * rows), squeeze=False)
    for axes in grid.flat[len(targets) :]:
        axes.remove()
    for axes, target in zip(grid.flat, targets, strict=False):
        drawn = labels[labels["target"] == target]
        drawn = drawn[drawn["pair"].isin(drawn["pair"].unique()[:MAP_PAIRS])]
        places = drawn.index.to_numpy()
        points, share = _scale_to_plane(similarities.between(places[:, None], places[None, :]))
        for colour, members in zip(COLOURS, drawn.groupby("pair").indices.values(), strict=False):
            path = points[members]
            axes.plot(*path.T, color=colour, linewidth=1, marker=".", markersize=4, alpha=0.7)
            axes.plot(*path[0], "o", color=colour, markerfacecolor="white", markersize=7, zorder=3)
            axes.plot(*path[-1], "o", color=colour, markersize=8, zorder=3)
        axes.set(title=f"{target} ({share:.0%} of variance)", xticks=[], yticks=[])
        axes.set_aspect("equal", adjustable="datalim")
        axes.spines[:].set(visible=True, color="#D5DADE")
    return figure


def _scale_to_plane(similarity: np.ndarray) -> tuple[np.ndarray, float]:
    centred = similarity.astype(float) - similarity.mean(axis=0)
    values, vectors = np.linalg.eigh(centred - centred.mean(axis=1, keepdims=True))
    values = values.clip(1e-12)[::-1]
    points = np.zeros((len(values), 2))
    points[:, : len(values)] = (vectors[:, ::-1] * np.sqrt(values))[:, :2]
    return points, float(values[:2].sum() / values.sum())


def _curve_panels(names: Sequence[str]) -> tuple["Figure", list[Any]]:
    shape, size = ((2, 2), (9.0, 6.2)) if len(names) == 4 else ((1, len(names)), (9.8, 3.2))
    figure, grid = new_figure(*shape, size=size, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=True):
        axes.set(title=name.capitalize(), xlabel="Repetition", ylabel=_Y_LABELS[name])
        axes.locator_params(axis="x", integer=True)
        axes.locator_params(axis="y", nbins=5)
    return figure, list(grid.flat)


def _band(
    axes: Any, x: Any, curve: pd.DataFrame, prefix: str, colour: str, label: str, **line: Any
) -> None:
    low, mean, high = (curve[prefix + name] for name in ("low", "mean", "high"))
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, mean, color=colour, label=label, markersize=4, **line)
