"""The figures of the dynamics report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from experiments.reporting import COLOURS, GREY, add_legend, format_p, new_figure
from experiments.stats.trends import Series
from experiments.study.sample import Sample

from .groups import GroupComparison
from .partners import RELATIONS
from .trends import Trend

MAP_TARGETS = 6
MAP_GAMES = 5

_Y_LABELS = {
    "drift": "Similarity to the first {noun}",
    "convergence": "Similarity to the previous {noun}",
    "divergence": "Similarity between {unit}s",
}


def draw_curves(trends: Sequence[Trend], sample: Sample) -> Figure:
    figure, panels = _curve_panels([trend.name for trend in trends], sample)
    for axes, trend in zip(panels, trends, strict=True):
        curve = trend.curve
        _band(axes, curve, "null_", GREY, "Scrambled", linestyle="--")
        _band(axes, curve, "", COLOURS[0], "Observed", marker="o")
    add_legend(panels[0], reverse=True)
    return figure


def draw_group_curves(groups: GroupComparison, sample: Sample) -> Figure:
    tests = list(groups.curves["test"].unique())
    figure, panels = _curve_panels(tests, sample)
    for axes, test in zip(panels, tests, strict=True):
        for index, (level, n_pairs) in enumerate(groups.n_pairs.items()):
            curve = groups.curves[(groups.curves.test == test) & (groups.curves.level == level)]
            turn, colour = divmod(index, len(COLOURS))
            label = f"{level} ({n_pairs} {sample.unit}s)"
            _band(axes, curve, "", COLOURS[colour], label, marker="os"[turn])
    add_legend(panels[0], title=groups.label)
    return figure


def draw_partners(table: pd.DataFrame) -> Figure:
    figure, (means, gaps) = new_figure(1, 2, size=(9.0, 3.5))
    for place, (relation, colour) in enumerate(zip(RELATIONS, COLOURS, strict=False)):
        if (rows := table[table["relation"] == relation]).empty:
            continue
        style = {"color": colour, "marker": "os^"[place], "markersize": 5}
        means.plot(rows["stage"], rows["similarity"], label=relation.capitalize(), **style)
        stage = rows["stage"] + 0.06 * (place - 1)
        gaps.plot(stage, rows["difference"], **style)
        gaps.plot([stage, stage], [rows["low"], rows["high"]], color=colour, linewidth=1.2)
    others = (table["other_games"] * table["n"]).groupby(table["stage"]).sum()
    others /= table.groupby("stage")["n"].sum()
    means.plot(others, "--.", color=GREY, label="Other games")
    gaps.axhline(0, color=GREY, linestyle="--")
    means.set(title="Two players, one target", ylabel="Similarity")
    gaps.set(title="Compared with other games", ylabel="Difference in similarity")
    for axes in (means, gaps):
        axes.set(xlabel="Stage", xticks=others.index)
    add_legend(means, figure, loc="outside upper center", ncols=4)
    return figure


def draw_changes(trends: Sequence[Trend], unit: str) -> Figure:
    figure, (panels,) = new_figure(1, len(trends), size=(2.4 * len(trends), 3.2), squeeze=False)
    for axes, trend in zip(panels, trends, strict=True):
        scores, change = trend.scores.usable(), trend.change
        axes.axhline(0, color=GREY, linewidth=0.8)
        spread = np.linspace(0, 1, len(scores.total))
        axes.plot(spread, scores.total / scores.weight, ".", color=COLOURS[0], alpha=0.5)
        axes.plot([1.3] * 2, [change.low, change.high], color=COLOURS[1], linewidth=2)
        axes.plot(1.3, change.estimate, "o", color=COLOURS[1], markersize=4.5)
        axes.set(title=f"{trend.name.capitalize()}, {format_p(change.p)}", xlim=(-0.15, 1.5))
        axes.set_xticks([0.5, 1.3], [f"{unit.capitalize()}s", "Mean"])
    panels[0].set_ylabel("Change per repetition")
    return figure


def draw_nulls(trends: Sequence[Trend]) -> Figure:
    figure, panels = new_figure(2, len(trends), size=(3.2 * len(trends), 4.6), squeeze=False)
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


def draw_paths(series: Series, unit: str) -> Figure:
    """Some games' series for the commonest targets, by classical scaling of their similarities."""
    labels = series.labels.assign(series=series.series)
    labels = labels[labels["stage_number"] == labels["stage_number"].min()]
    labels = labels[
        labels["series"] == labels.groupby(["pair", "target"])["series"].transform("min")
    ]
    targets = labels.groupby("target")["pair"].nunique().nlargest(MAP_TARGETS).index
    columns = min(3, len(targets))
    rows = -(-len(targets) // columns)
    figure, grid = new_figure(rows, columns, size=(3.2 * columns, 3.7 * rows), squeeze=False)
    for axes in grid.flat[len(targets) :]:
        axes.remove()
    for axes, target in zip(grid.flat, targets, strict=False):
        drawn = labels[labels["target"] == target]
        drawn = drawn[drawn["series"].isin(drawn["series"].unique()[:MAP_GAMES])]
        places = drawn.index.to_numpy()
        points, share = _scale_to_plane(series.similarity(places[:, None], places[None, :]))
        for colour, members in zip(COLOURS, drawn.groupby("series").indices.values(), strict=False):
            path = points[members]
            pair = drawn["pair"].iloc[members[0]]
            name = f"{unit.capitalize()} {pair if len(pair) < 11 else pair[:9] + '…'}"
            axes.plot(*path.T, ".-", color=colour, linewidth=1, markersize=4, alpha=0.7, label=name)
            axes.plot(*path[0], "o", color=colour, markerfacecolor="white", markersize=7, zorder=3)
            axes.plot(*path[-1], "o", color=colour, markersize=8, zorder=3)
        axes.set(
            title=f"Target {target}", xlabel=f"{share:.0%} of variance shown", xticks=[], yticks=[]
        )
        axes.set_aspect("equal", adjustable="datalim")
        axes.spines[:].set(visible=True, color="#D5DADE")
        add_legend(axes, loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2, fontsize=7.5)
    fills = {"First repetition": "white", "Last repetition": GREY}
    keys = [axes.plot([], [], "o", color=GREY, mfc=fill, ms=7)[0] for fill in fills.values()]
    figure.legend(keys, list(fills), loc="outside upper center", ncols=2)
    return figure


def _scale_to_plane(similarity: np.ndarray) -> tuple[np.ndarray, float]:
    centred = similarity.astype(float) - similarity.mean(axis=0)
    values, vectors = np.linalg.eigh(centred - centred.mean(axis=1, keepdims=True))
    values = values.clip(1e-12)[::-1]
    points = np.zeros((len(values), 2))
    points[:, : len(values)] = (vectors[:, ::-1] * np.sqrt(values))[:, :2]
    return points, float(values[:2].sum() / values.sum())


def _curve_panels(names: Sequence[str], sample: Sample) -> tuple[Figure, list[Any]]:
    count, noun = len(names), sample.messages.medium.noun
    shape, size = ((2, 2), (9.0, 6.2)) if count == 4 else ((1, count), (0.8 + 3 * count, 3.2))
    figure, grid = new_figure(*shape, size=size, squeeze=False)
    along = "Repetition" + " within the stage" * (sample.n_stages > 1)
    for axes, name in zip(grid.flat, names, strict=True):
        label = _Y_LABELS.get(name, name.capitalize() + " in a {noun}")
        axes.set(title=name.capitalize(), xlabel=along)
        axes.set_ylabel(label.format(noun=noun, unit=sample.unit))
        axes.locator_params(axis="x", integer=True)
        axes.locator_params(axis="y", nbins=5)
    return figure, list(grid.flat)


def _band(
    axes: Any, curve: pd.DataFrame, prefix: str, colour: str, label: str, **line: Any
) -> None:
    low, mean, high = (curve[prefix + name] for name in ("low", "mean", "high"))
    axes.fill_between(curve["repetition"], low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(curve["repetition"], mean, color=colour, label=label, markersize=4, **line)
