"""Curves and lexicon heat maps."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from experiments.reporting import Plot, new_figure

from .runs import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BELOW_EVEN_ABOVE = ("#F2C08F", "#F4F4F4", "#004C80")
_MOST_PANELS = 8
_MOST_NUMBERED_CELLS = 24


def draw_curves(
    table: pd.DataFrame, panels: Mapping[str, Mapping[str, str]], x_label: str = "Round"
) -> "Figure":
    """`panels` maps each title to its curves, as {column: legend}. Bands are 95% intervals."""
    width = 5.8 if len(panels) == 1 else 4.6 * len(panels)
    figure, axes = new_figure(1, len(panels), size=(width, 3.3), squeeze=False)
    for panel, (title, curves) in zip(axes[0], panels.items(), strict=True):
        for column, label in curves.items():
            marker = "o" if len(table) <= 30 else ""
            panel.plot(table["round"], table[column], marker=marker, ms=4, label=label)
            if f"{column}_se" in table:
                reach = 1.96 * table[f"{column}_se"]
                band = table[column] - reach, table[column] + reach
                colour = panel.lines[-1].get_color()
                panel.fill_between(table["round"], *band, color=colour, alpha=0.2, lw=0)
        panel.set(title=title, xlabel=x_label)
        panel.locator_params(axis="x", integer=True)
        if len(curves) > 1:
            panel.legend()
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
    image = panel.imshow(values, cmap=colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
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


def spread_out(count: int) -> list[int]:
    """As many of range(count) as fit in a row of heat maps, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, _MOST_PANELS).round().astype(int)).tolist()


def plot_example(name: str, run: Run, signals: slice = slice(None), kind: str = "game") -> Plot:
    """Both agents' lexicons through the run's example game."""
    game, example = run.agents.game, run.example
    assert example.moves is not None
    titles = ["Prior"] + [
        f"{number}: {game.objects[target]}\n{game.signals[signal]} → {game.objects[choice]}"
        for number, (target, signal, choice) in enumerate(example.moves[0].tolist(), 1)
    ]
    shown = spread_out(len(titles))
    return Plot(
        name,
        lambda: draw_lexicons(
            example.lexicons[shown][:, :, signals].transpose(0, 1).numpy(),
            rows=["Speaker", "Listener"],
            columns=[titles[index] for index in shown],
            signals=game.signals[signals],
            objects=game.objects,
        ),
        f"One sampled {kind}: what each agent believes after a round. Titles give the round and its"
        " target, then the signal and the listener's choice.",
    )
