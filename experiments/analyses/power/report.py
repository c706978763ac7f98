"""The power report: its figure, its tables and its words."""

from functools import partial

import pandas as pd
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator, PercentFormatter

from experiments.reporting import (
    COLOURS,
    GREY,
    Block,
    Findings,
    Methods,
    Note,
    Plot,
    Provenance,
    Section,
    Tabulation,
    new_figure,
)
from experiments.study.sample import Sample

INTERVAL = 0.8
_GOAL = 0.8
_USUAL_SIGNS = {"drift": -1, "convergence": 1, "divergence": -1}


def summarise(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    """A row for each size and a column for each test, as `62% (20% to 93%)`."""
    cells = [f"{r.power:.0%} ({r.low:.0%} to {r.high:.0%})" for r in table.itertuples()]
    wide = table.assign(cell=cells).pivot(index="pairs", columns="test", values="cell")
    wide = wide[list(table["test"].unique())].rename_axis(columns=None)
    beyond = table.groupby("pairs")["extrapolated"].first()
    return (wide.assign(extrapolated=beyond) if beyond.any() else wide).reset_index(
        names=f"{unit}s"
    )


def report_sections(
    table: pd.DataFrame,
    effects: dict[str, dict[str, float]],
    notes: list[str],
    sample: Sample,
    provenance: Provenance,
) -> list[Section]:
    unit, alpha = sample.unit, provenance.settings["alpha"]
    caption = (
        f"The chance of p < {alpha:g} in a new study. Bands are {INTERVAL:.0%} intervals for how"
        " far the pilot's effect may be from the true one. Open points are extrapolated. The dotted"
        f" lines mark {_GOAL:.0%}, and the {100 * alpha:.3g}% that no effect would give."
    )
    findings = [
        _verdict(name, table[table["test"] == name], unit, effect["assumed"])
        for name, effect in effects.items()
    ]
    results: list[Block] = [
        Findings(findings),
        *map(Note, notes),
        Plot("power", partial(_draw, table, len(sample.series.games), unit, alpha), caption),
        Tabulation(summarise(table, unit), f"Power, with its {INTERVAL:.0%} interval."),
        *_cautions(table, effects, unit),
    ]
    headings = {
        "n_pairs": f"{unit}s",
        "change": "change per repetition",
        "assumed": "assumed score",
    }
    pilot = Tabulation(
        pd.DataFrame.from_dict(effects, "index").rename(columns=headings).reset_index(names="test"),
        "The score is the change in similarity over its standard error. New studies are given the"
        " assumed score, which is the pilot's own where that is significant, and falls to zero as"
        " it becomes doubtful.",
    )
    methods = [
        f"From a pilot, we estimated the power of two-sided permutation tests (α = {alpha:g}) of"
        f" the change in similarity per repetition, whose unit is the {unit}.",
        sample.describe(),
        f"We found how {unit}s' changes scatter, within samples of each size from the pilot or, for"
        " larger studies, within the whole pilot. For each size we then tested"
        f" {provenance.settings['simulations']:,} simulated studies with that scatter about the"
        " pilot's effect. An effect that was not significant in the pilot was shrunk, reaching zero"
        f" where its {INTERVAL:.0%} interval included zero.",
        *findings,
    ]
    return [
        Section("Power", results),
        Section("The pilot", [pilot]),
        Section("Methods paragraph", [Methods(" ".join(methods))]),
    ]


def _verdict(name: str, rows: pd.DataFrame, unit: str, score: float) -> str:
    enough = rows[rows["power"] >= _GOAL]
    row = enough.iloc[0] if len(enough) else rows.iloc[-1]
    beyond = "; extrapolated" * bool(row["extrapolated"])
    # The test is two-sided, so it has power for the opposite of what it is named after, too.
    reverse = (
        f" That is for the reverse of {name}, since the pilot's similarity"
        f" {'rose' if score > 0 else 'fell'}"
        f"{'' if name == 'divergence' else f' relative to that between {unit}s'}."
    ) * bool(score * _USUAL_SIGNS[name] < 0)
    return (
        f"The {name} test {'has' if len(enough) else 'reaches only'} {row['power']:.0%} power with"
        f" {row['pairs']:,} {unit}s ({INTERVAL:.0%} interval {row['low']:.0%} to"
        f" {row['high']:.0%}{beyond}).{reverse}"
    )


def _cautions(table: pd.DataFrame, effects: dict[str, dict[str, float]], unit: str) -> list[Note]:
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
            f"{r.test} at {r.pairs} {unit}s, {r.too_small:.0%}" for r in small.itertuples()
        )
        notes.append(
            Note(
                "Some simulated studies were too small for the test to reach significance, as when"
                f" few {unit}s share a target. They count as not significant: {cases}."
            )
        )
    return notes


def _draw(table: pd.DataFrame, n_pairs: int, unit: str, alpha: float) -> Figure:
    tests = table.groupby("test", sort=False)
    size = (3.0 * len(tests), 3.1)
    figure, (panels,) = new_figure(1, len(tests), size=size, sharey=True, squeeze=False)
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
        axes.set(title=str(name).capitalize(), xlabel=f"{unit.capitalize()}s", ylim=(0, 1.03))
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    panels[0].set_ylabel("Power")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    return figure
