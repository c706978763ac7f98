"""Figures that several reports draw: means by condition, and lexicons as heat maps."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .style import add_legend, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BELOW_EVEN_ABOVE = ("#F2C08F", "#F4F4F4", "#004C80")
_MOST_VECTOR_CELLS = 2500
_MOST_PANELS = 8
_MOST_NUMBERED_CELLS = 24


def draw_means(games: pd.DataFrame, x: str, titles: Mapping[str, str]) -> "Figure":
    """A panel for each measure in `titles`, and in it each condition's mean ± 1 standard error.

    `games` has a row for each game, `condition` and value of `x`.
    """
    figure, axes = new_figure(1, len(titles), size=(9.4, 3.1), squeeze=False)
    for panel, (measure, title) in zip(axes[0], titles.items(), strict=True):
        for condition, rows in games.groupby("condition"):
            curve = rows.groupby(x)[measure].agg(["mean", "sem"])
            # A solid line would claim to know the values that were skipped.
            style = "o:" if (np.diff(curve.index) > 1).any() else "o-"
            bars = panel.errorbar(curve.index, curve["mean"], curve["sem"], fmt=style, ms=4)
            bars.set_label(condition)
        panel.set(title=title, xlabel=x.capitalize(), ylim=(0, 1.03 * panel.get_ylim()[1]))
        panel.locator_params(axis="x", integer=True)
    add_legend(axes[0, 0])
    return figure


def draw_lexicons(
    lexicons: np.ndarray,
    *,
    rows: Sequence[str],
    columns: Sequence[str],
    signals: Sequence[str],
    objects: Sequence[str],
    scale: str = "Expected fit",
) -> "Figure":
    """A grid of heat maps, from (n_rows, n_columns, n_signals, n_objects) values in 0 to 1."""
    width = min(max(0.42 * len(objects), 1.05), 1.6)
    height = min(max(0.2 * len(signals), 0.95), 3.0)
    size = (1.9 + width * len(columns), 0.9 + height * len(rows))
    figure, axes = new_figure(len(rows), len(columns), size=size, squeeze=False)
    for (row, column), panel in np.ndenumerate(axes):
        image = draw_lexicon(
            panel,
            lexicons[row, column],
            signals if column == 0 else (),
            objects if row == len(rows) - 1 else (),
        )
        if row == 0:
            panel.set_title(columns[column], loc="center", fontsize=8.5)
        if column == 0:
            panel.set_ylabel(rows[row])
    figure.colorbar(image, ax=axes, label=scale, shrink=0.8, aspect=25, pad=0.015)
    return figure


def draw_lexicon(
    panel: Any, values: np.ndarray, signals: Sequence[str], objects: Sequence[str]
) -> Any:
    """One heat map. An axis that is given no names has no ticks."""
    from matplotlib.colors import LinearSegmentedColormap

    colours = LinearSegmentedColormap.from_list("fit", _BELOW_EVEN_ABOVE)
    image = draw_cells(panel, values, colours)
    if values.size <= _MOST_NUMBERED_CELLS and values.shape[1] <= 4:
        for (y, x), value in np.ndenumerate(values):
            colour, text = "white" if value > 0.78 else "black", f"{value:.2f}".removeprefix("0")
            panel.text(x, y, text, ha="center", va="center", fontsize=7.5, color=colour)
    crowded = sum(len(name) + 1 for name in objects) > 16
    panel.set_xticks(range(len(objects)), objects, fontsize=7.5, rotation=90 if crowded else 0)
    panel.set_yticks(range(len(signals)), signals, fontsize=7.5)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    return image


def draw_cells(axes: Any, values: np.ndarray, colours: Any) -> Any:
    """Values from 0 to 1 as cells, the first row on top. A bitmap would smear when converted."""
    rows, columns = values.shape
    axes.set_ylim(rows - 0.5, -0.5)
    return axes.pcolormesh(
        np.arange(columns + 1) - 0.5,
        np.arange(rows + 1) - 0.5,
        values,
        cmap=colours,
        vmin=0,
        vmax=1,
        antialiased=False,
        rasterized=values.size > _MOST_VECTOR_CELLS,
    )


def spread_out(count: int) -> list[int]:
    """As many of range(count) as fit in a row of heat maps, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, _MOST_PANELS).round().astype(int)).tolist()
