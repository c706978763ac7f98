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
    describe_features,
    new_figure,
    plural,
)
from experiments.study.messages import Messages

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERVAL = 0.8
_GOAL = 0.8


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each size and a column for each test, as `62% (20% to 93%)`."""
    cells = [f"{r.power:.0%} ({r.low:.0%} to {r.high:.0%})" for r in table.itertuples()]
    wide = table.assign(cell=cells).pivot(index="pairs", columns="test", values="cell")
    wide = wide[list(table["test"].unique())].rename_axis(columns=None)
    beyond = table.groupby("pairs")["extrapolated"].first()
    return (wide.assign(extrapolated=beyond) if beyond.any() else wide).reset_index()


def report_sections(
    table: pd.DataFrame,
    effects: dict[str, dict[str, float]],
    messages: Messages,
    width: int,
    settings: Mapping[str, Any],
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
    noun, table_of_effects = messages.medium.noun, pd.DataFrame.from_dict(effects, orient="index")
    account = [
        f"The pilot had {len(labels):,} {'simulated ' * messages.simulated}{noun}s of"
        f" {plural(n_targets, 'repeated target')} by {n_pairs:,} pairs.",
        *(f"We left out {count:,} ({why})." for why, count in left_out.items()),
    ]
    pilot: list[Block] = [
        Text(" ".join(account)),
        Tabulation(
            table_of_effects.rename(columns={"n_pairs": "pairs"}).reset_index(names="test"),
            "The change in similarity per repetition, its standard error, and their ratio (the"
            " score). New studies are given the assumed score, which is the pilot's own where that"
            " is significant, and falls to zero as it becomes doubtful.",
        ),
    ]
    methods = [
        f"We estimated the power of two-sided permutation tests (α = {alpha:g}) of drift,"
        " convergence and divergence in sketchcomm.",
        *account,
        describe_features(noun, width, settings["features"]),
        f"Similarity was the {messages.medium.similarity} of two such vectors.",
        "We found how pairs' changes per repetition scatter, within samples of each size from the"
        " pilot or, for larger studies, within the whole pilot. For each size we then tested"
        f" {settings['simulations']:,} simulated studies with that scatter about the pilot's"
        " effect. An effect that was not significant in the pilot was shrunk, reaching zero where"
        f" its {INTERVAL:.0%} interval included zero.",
    ]
    return [
        Section("Power", results),
        Section("The pilot", pilot),
        Section("Methods", [Methods(" ".join(methods))]),
    ]


def _verdict(name: str, rows: pd.DataFrame) -> str:
    enough = rows[rows["power"] >= _GOAL]
    row = enough.iloc[0] if len(enough) else rows.iloc[-1]
    size = f"{row['pairs']:,} pairs" + " (extrapolated)" * bool(row["extrapolated"])
    if len(enough):
        return f"{name.capitalize()} has {row['power']:.0%} power with {size}."
    return f"{name.capitalize()} stays under {_GOAL:.0%}, with {row['power']:.0%} at {size}."


def _cautions(table: pd.DataFrame, effects: dict[str, dict[str, float]]) -> list[Note]:
    notes = [
        Note(
            f"The pilot's {name} effect cannot be told from its noise, so its power is that of no"
            " effect. The band shows what a small effect that the pilot missed could give."
        )
        for name, effect in effects.items()
        if not effect["assumed"]
    ]
    small = table[table["too_small"] >= 0.005]
    if len(small):
        cases = "; ".join(
            f"{r.test} at {r.pairs} pairs, {r.too_small:.0%}" for r in small.itertuples()
        )
        notes.append(
            Note(
                "Some simulated studies were too small for the test to reach significance, as when"
                f" few pairs share a target. They count as not significant: {cases}."
            )
        )
    return notes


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
