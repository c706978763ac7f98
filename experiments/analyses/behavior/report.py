"""The behaviour report: its sections, tables and figures."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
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
    add_legend,
    model_tables,
    new_figure,
    plural,
)
from experiments.study.trials import GROUPS

from .models import Model
from .prose import describe_outliers, list_notes, state_findings, write_methods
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


def tabulate_effects(models: list[Model]) -> pd.DataFrame:
    """A row for each fitted effect. Logistic models have z, and so no df."""
    rows = [
        {"measure": model.measure, "result": name, "t or z": effect.get("t", effect.get("z"))}
        | effect
        for model in models
        for name, effect in model.effects().items()
        if effect is not None
    ]
    columns = ["measure", "result", "n", "b", "se", "t or z", "df", "p", "singular"]
    return pd.DataFrame(rows, columns=columns)


def tabulate_changes(changes: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """Accuracy and time from pre-test to post-test, as text."""
    rows = []
    for (group, condition), part in changes.groupby(["group", "condition"], sort=False):
        by = part.set_index("measure").to_dict("index")
        accuracy = by["accuracy"]
        gain = f"{100 * accuracy['change']:+.1f}"
        if pd.notna(accuracy["low"]):
            gain += f" ({100 * accuracy['low']:.1f} to {100 * accuracy['high']:.1f})"
        rows.append(
            {
                "group": sample.label(str(group)),
                "objects": condition,
                "participants": accuracy["n"],
                "accuracy": "{first:.1%} to {last:.1%}".format(**accuracy),
                "gain in points (95%)": gain,
            }
        )
        if "time" in by:
            rows[-1]["seconds"] = "{first:.2f} to {last:.2f}".format(**by["time"])
    return pd.DataFrame(rows)


def report_sections(
    sample: Sample,
    curves: pd.DataFrame,
    tests: pd.DataFrame,
    changes: pd.DataFrame,
    models: list[Model],
) -> list[Section]:
    fits = [
        block
        for model in models
        if model.fit is not None
        for block in model_tables(f"{model.comparison.title}, {model.measure}", model.fit)
    ]
    if fits:
        advice = (
            "To refit a model, give efficiency.csv and its formula to sketchcomm's fit, with the"
            " binomial family for accuracy."
        )
        fits.insert(0, Text(advice))
    sections = [
        Section("Results", _show_results(sample, curves, tests, changes, models)),
        Section("Participants", _show_participants(sample)),
        Section("Models", fits),
        Section("Methods paragraph", [Methods(write_methods(sample, changes, models))]),
    ]
    return [section for section in sections if section.blocks]


def _show_results(
    sample: Sample,
    curves: pd.DataFrame,
    tests: pd.DataFrame,
    changes: pd.DataFrame,
    models: list[Model],
) -> list[Block]:
    blocks: list[Block] = []
    if (curves["condition"] == "repeated").any():
        caption = "Repeated objects. Means with 95% bands from resampling whole participants."
        blocks.append(Plot("repetitions", partial(_draw_curves, curves, sample), caption))
    for measure in ("efficiency", "accuracy"):
        chosen = [model for model in models if model.measure == measure]
        if findings := " ".join(state_findings(chosen, sample)):
            blocks.append(Text(findings))
    blocks += map(Note, list_notes(sample, models))
    if len(effects := tabulate_effects(models)):
        caption = (
            "Efficiency is in z units and accuracy in log odds. In a comparison of groups, b is"
            " the second group's change per repetition minus the first's."
        )
        blocks.append(Tabulation(effects, caption))
    game = changes[changes["group"] == "communication"]
    if {"repeated", "control"} <= set(game["condition"]):
        caption = "The game's pre-test and post-test. Means with 95% intervals."
        blocks.append(Plot("pre_post", partial(_draw_tests, tests), caption))
    if len(changes):
        caption = "From pre-test to post-test. Times are geometric means."
        blocks.append(Tabulation(tabulate_changes(changes, sample), caption))
    return blocks


def _show_participants(sample: Sample) -> list[Block]:
    caption = "The participants who were analysed."
    caption += " The dotted line is the outlier threshold." * bool(len(sample.outliers))
    blocks: list[Block] = [Plot("participants", partial(_draw_participants, sample), caption)]
    if len(sample.excluded):
        blocks.append(Tabulation(sample.excluded, "Excluded participants"))
    else:
        blocks.append(Text("Nobody was excluded."))
    if sample.unchecked:
        viewers = plural(sample.unchecked, "model viewer")
        blocks.append(Text(f"The attention rule is for people, and was not applied to {viewers}."))
    if len(sample.gaps):
        blocks.append(Tabulation(sample.gaps, "Kept, with fewer trials than is usual"))
    if "communication" in sample.groups:
        blocks.append(Text(describe_outliers(sample)))
    if len(sample.outliers):
        blocks.append(Tabulation(sample.outliers))
    return blocks


def _draw_curves(curves: pd.DataFrame, sample: Sample) -> "Figure":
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
    add_legend(panels["accuracy"], figure, loc="outside upper left", ncols=3)
    return figure


def _draw_tests(game: pd.DataFrame) -> "Figure":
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
    add_legend(panels["accuracy"], figure, loc="outside upper left", ncols=3)
    return figure


def _draw_participants(sample: Sample) -> "Figure":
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
