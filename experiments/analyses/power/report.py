"""The power report: its figure, its tables and its words."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from experiments.reporting import (
    COLOURS,
    GREY,
    Block,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    new_figure,
    plural,
)
from experiments.study.messages import Messages

from .estimates import INTERVAL, Effect

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GOAL = 0.8


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each size and a column for each test, as `62% (20% to 93%)`."""
    cells = [f"{r.power:.0%} ({r.low:.0%} to {r.high:.0%})" for r in table.itertuples()]
    wide = table.assign(cell=cells).pivot(index="pairs", columns="test", values="cell")
    wide = wide[list(table["test"].unique())].rename_axis(columns=None)
    beyond = table.groupby("pairs")["extrapolated"].first()
    return (wide.assign(extrapolated=beyond) if beyond.any() else wide).reset_index()


def report_sections(
    table: pd.DataFrame, effects: dict[str, Effect], messages: Messages, settings: Mapping[str, Any]
) -> list[Section]:
    labels, alpha = messages.labels, settings["alpha"]
    n_pairs, n_targets = labels["pair"].nunique(), labels["target"].nunique()
    left_out = messages.left_out["reason"].value_counts()
    caption = (
        f"The chance of p < {alpha:g} in a new study. Bands are {INTERVAL:.0%} intervals for how"
        " far the pilot's effect may be from the true one. Open points are extrapolated. The dotted"
        f" lines mark {_GOAL:.0%}, and the {100 * alpha:.3g}% that no effect would give."
    )
    results: list[Block] = [
        Text(
            " ".join(_verdict(str(name), rows) for name, rows in table.groupby("test", sort=False))
        ),
        Plot("power", partial(_draw, table, n_pairs, alpha), caption),
        Tabulation(summarise(table), f"Power, with its {INTERVAL:.0%} interval."),
        *_cautions(table, effects),
    ]
    pilot: list[Block] = [
        Text(
            f"The pilot has {len(labels):,} repeated drawings of {plural(n_targets, 'target')}"
            f" by {n_pairs:,} pairs."
            + "".join(f" Left out, {why}: {count:,}." for why, count in left_out.items())
        ),
        Tabulation(
            _effects_table(effects),
            "A score is t less the centre of its null, in the null's standard deviations. New"
            " studies are given the assumed score: the pilot's, less what chance may have added.",
        ),
    ]
    return [
        Section("Power", results),
        Section("The pilot", pilot),
        Section("Beyond the pilot's size", [Text(_extrapolation(n_pairs, n_targets))]),
        Section("Methods", [Methods(_methods(table, n_pairs, settings))]),
    ]


def _verdict(name: str, rows: pd.DataFrame) -> str:
    enough = rows[rows["power"] >= _GOAL]
    row = enough.iloc[0] if len(enough) else rows.iloc[-1]
    size = f"{row['pairs']:,} pairs" + " (extrapolated)" * bool(row["extrapolated"])
    if len(enough):
        return f"{name.capitalize()} has {row['power']:.0%} power with {size}."
    return f"{name.capitalize()} stays under {_GOAL:.0%}, with {row['power']:.0%} at {size}."


def _cautions(table: pd.DataFrame, effects: dict[str, Effect]) -> list[Note]:
    notes = [
        Note(
            f"The pilot's {name} effect cannot be told from its noise, so its power is that of no"
            " effect. The band shows what a small effect that the pilot missed could give."
        )
        for name, effect in effects.items()
        if not effect.assumed
    ]
    small = table[table["too_small"] >= 0.005]
    if len(small):
        cases = "; ".join(
            f"{r.test} at {r.pairs} pairs, {r.too_small:.0%}" for r in small.itertuples()
        )
        notes.append(
            Note(
                "Some simulated studies were too small for the model, as when few pairs share a"
                f" target. They count as not significant: {cases}."
            )
        )
    return notes


def _effects_table(effects: dict[str, Effect]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "test": name,
            "pilot's score": effect.score,
            "SD between studies": effect.spread,
            "assumed score": effect.assumed,
            "error that more pairs reduce": f"{effect.by_pairs:.0%}",
        }
        for name, effect in effects.items()
    )


def _extrapolation(n_pairs: int, n_targets: int) -> str:
    return (
        f"Up to {n_pairs:,} pairs, studies are drawn from the pilot. Larger ones cannot be, and"
        " a pair entered twice would be perfectly similar to itself. So they keep the pilot's null"
        " and spread, and only the score grows. Its squared error is split into a part that falls"
        f" as 1/pairs and a part that stays, as with the same {plural(n_targets, 'target')}. The"
        " split comes from how the score grew from half of the pilot to all of it. The score"
        " therefore grows at most as the square root of the number of pairs."
    )


def _methods(table: pd.DataFrame, n_pairs: int, settings: Mapping[str, Any]) -> str:
    beyond = (
        f" Power beyond {n_pairs:,} pairs was extrapolated from the growth of the standardised"
        " effect between half of the pilot and the whole."
    )
    return (
        f"We estimated the power of two-sided permutation tests (α = {settings['alpha']:g}) of"
        f" drift, convergence and divergence from a pilot of {n_pairs:,} pairs. For each study size"
        f" we drew {settings['simulations']:,} samples of whole pairs without replacement, refitted"
        " the mixed models by REML, and compared each linear term's t with a null distribution from"
        " as many scrambled samples of that size. Samples from one pilot overlap, so their variance"
        " was raised to that between independent studies, as estimated from disjoint halves of the"
        " pilot. The pilot's squared standardised effect was reduced by twice its sampling"
        " variance." + beyond * bool(table["extrapolated"].any())
    )


def _draw(table: pd.DataFrame, n_pairs: int, alpha: float) -> "Figure":
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    tests = table.groupby("test", sort=False)
    figure, panels = new_figure(1, len(tests), size=(9.0, 3.1), sharey=True)
    for axes, (name, rows), colour in zip(panels, tests, COLOURS, strict=False):
        within, beyond = rows[~rows["extrapolated"]], rows[rows["extrapolated"]]
        for level in (alpha, _GOAL):
            axes.axhline(level, color=GREY, linewidth=0.8, linestyle=":")
        band, width = (axes.fill_between, 0) if len(rows) > 1 else (axes.vlines, 8)
        band(rows["pairs"], rows["low"], rows["high"], color=colour, alpha=0.15, linewidth=width)
        axes.plot(within["pairs"], within["power"], "o-", color=colour, markersize=4.5)
        if len(beyond):
            joined = rows.iloc[max(0, len(within) - 1) :]
            axes.plot(joined["pairs"], joined["power"], "--", color=colour, zorder=1)
            axes.plot(beyond["pairs"], beyond["power"], "o", color=colour, mfc="white", ms=4.5)
            axes.axvline(n_pairs, color=GREY, linewidth=0.8)
            axes.annotate(
                "pilot", (n_pairs, 0.1), (3, 0), textcoords="offset points", color=GREY, fontsize=8
            )
        axes.set(title=str(name).capitalize(), xlabel="Pairs", ylim=(0, 1.03))
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    panels[0].set_ylabel("Power")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    return figure
