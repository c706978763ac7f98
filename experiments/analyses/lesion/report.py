"""The report of `lesion`."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.special import stdtrit

from experiments.reporting import (
    COLOURS,
    GREY,
    Block,
    Findings,
    Gallery,
    Methods,
    Note,
    Plot,
    Section,
    Text,
    format_effect,
    format_interval,
    model_tables,
    new_figure,
    plural,
)
from experiments.study.heat_maps import SCALE
from experiments.study.medium import Medium

from .survival import Survival

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Keeps the page to a few megabytes. Every map is in the folder whatever the size of the study.
MOST_STROKES_SHOWN = 25_000

_BINS = 6
REFERENCES = {
    "next": "the same players' next {noun} of that target",
    "last": "the same players' last {noun} of that target",
    "intact": "the intact {noun}",
    "object": "the target's picture",
}
_COVARIATES = {
    "stroke": ("Length", ""),
    "word": ("Weight", " (1 minus the cosine between the vectors with and without the word)"),
}
_PREDICTORS = {
    "recency": ("Recency", "later", "earlier"),
    "diagnosticity": ("Diagnosticity", "more diagnostic", "less diagnostic"),
}


def build_sections(
    medium: Medium,
    parts: pd.DataFrame,
    shown: pd.DataFrame,
    survival: Survival | None,
    notes: list[str],
    settings: Mapping[str, Any],
    resemblance_method: str | None,
    pictures: Mapping[str, str],
) -> list[Section]:
    """`shown` has each message's labels, `series`, `reference`, `map` and `limit`."""
    noun, part = medium.noun, medium.part
    reference = REFERENCES[settings["against"]].format(noun=noun)
    overview = (
        f"{plural(len(parts), part)} of {plural(parts['id'].nunique(), noun)} were removed one at a"
        f" time. A {part}'s importance was the fall, on its removal, in the {noun}'s similarity to"
        f" {reference}."
    )
    mean = f"On average, removing a {part} lowered similarity by {parts['importance'].mean():.3f}."
    found = Findings(_list_findings(survival, part) if survival else [mean])
    sections = [Section("Summary", [found, Text(overview), *map(Note, notes)])]
    methods = [overview]
    if "method" in settings:
        methods.append(
            f"Each {noun} was represented by {settings['method']}, and similarity was the"
            f" {medium.similarity}. A word that this ignores has no importance and no weight."
        )
    elif settings["against"] != "object":
        methods.append(
            f"Similarity was the {medium.similarity} in layer {settings['layer']} of"
            f" {settings['model']}."
        )
    if "diagnosticity" in parts:
        methods.append(
            "A stroke's diagnosticity was the fall, on its removal, in the drawing's resemblance"
            " to its target less its mean resemblance to the distractors."
        )
    if resemblance_method:
        methods.append(resemblance_method)
    if survival is not None:
        sections.append(Section(f"Which {part}s survive", _survival(survival, part)))
        methods.append(_describe_model(survival, noun, part))
    methods += notes
    return [
        *sections,
        Section("Methods", [Methods(" ".join(methods))]),
        Section("Heat maps", _gallery(parts, shown, medium, pictures)),
    ]


def _list_findings(survival: Survival, part: str) -> list[str]:
    findings = []
    for name in survival.tested:
        effect, (title, above, below) = survival.model.effect(name), _PREDICTORS[name]
        finding = f"{above if effect['b'] > 0 else below} {part}s matter more"
        finding = finding if effect["p"] < 0.05 else "no reliable effect"
        reach = effect["se"] * stdtrit(effect["df"], 0.975)
        interval = format_interval(effect["b"] - reach, effect["b"] + reach)
        findings.append(f"{title}: {finding} (for one SD, {format_effect(effect)}, {interval}).")
    return [*findings[:-1], f"{findings[-1]} {_COVARIATES[part][0]} is held constant."]


def _survival(survival: Survival, part: str) -> list[Block]:
    caption = (
        "Left: the gain in importance for one SD of each predictor, with its 95% interval. Right:"
        f" {part}s binned by each predictor, once the others' effects are taken out."
    )
    return [
        Plot("survival", partial(_draw_survival, survival), caption),
        *model_tables("Survival", survival.model),
    ]


def _describe_model(survival: Survival, noun: str, part: str) -> str:
    rows, covariate = survival.rows, _COVARIATES[part]
    return (
        f"The {len(rows):,} {part}s of {rows['id'].nunique():,} {noun}s with two or more {part}s,"
        f" from {rows['pair'].nunique():,} games, entered the linear mixed model"
        f" {survival.model.formula}, where pair is the game and id the {noun} (REML,"
        " Satterthwaite's degrees of freedom)."
        f" Recency ran from 0 for a {noun}'s first {part} to 1 for its last. "
        f"{covariate[0]}{covariate[1]}, a covariate, was a share of the {noun}'s. Predictors were"
        f" centred within each {noun} and scaled to unit variance."
    )


def _gallery(
    parts: pd.DataFrame, shown: pd.DataFrame, medium: Medium, pictures: Mapping[str, str]
) -> list[Block]:
    totals = shown.groupby("series")[medium.size_label].sum().cumsum()
    first = totals.index[: max(1, (totals <= MOST_STROKES_SHOWN).sum())]
    shown = shown[shown["series"].isin(first)]
    intact = shown["id"].map(parts.groupby("id")["intact"].first())
    shown = shown.assign(
        view=pd.Series([one.view() for one in shown["map"]], shown.index, object),
        score=intact.map("similarity {:.2f}".format, na_action="ignore").fillna("the last"),
    )
    part = medium.part
    blocks: list[Block] = [
        Text(
            f"Red {part}s raise the similarity, blue ones lower it, and grey ones do neither. Each"
            f" series has one scale. For a {part}'s number, from 0, and its importance, point at"
            " it, tap it, or reach its message with Tab and use the arrow keys."
            + " Dots mark a word without which no vector is left."
            * (part == "word")
        )
    ]
    if len(first) < len(totals):
        blocks.append(
            Note(f"The first {len(first):,} of {len(totals):,} series. {part}s.csv has them all.")
        )
    return [*blocks, Gallery(shown, pictures, SCALE)]


def _draw_survival(survival: Survival) -> "Figure":
    names, every, rows = survival.tested, survival.predictors, survival.rows
    effects = pd.DataFrame([survival.model.effect(name) for name in every], every)
    figure, (sizes, shapes) = new_figure(1, 2, size=(8.4, 3.1))
    residual = rows["importance"] - rows[every] @ effects["b"]
    residual -= residual.groupby(rows["id"]).transform("mean")
    for place, (name, colour) in enumerate(zip(names, COLOURS, strict=False)):
        b, se, df = (effects[field][name] for field in ("b", "se", "df"))
        sizes.errorbar(b, place, xerr=se * stdtrit(df, 0.975), marker="o", color=colour, capsize=3)
        bins = pd.qcut(rows[name].rank(), _BINS, duplicates="drop")
        points = pd.DataFrame({"x": rows[name], "y": residual + b * rows[name]})
        means = points.groupby(bins, observed=True).mean()
        shapes.plot(means["x"], means["y"], marker="o", color=colour, label=_PREDICTORS[name][0])
    sizes.axvline(0, color=GREY, linewidth=0.8)
    sizes.set_yticks(range(len(names)), [_PREDICTORS[name][0] for name in names])
    sizes.set(ylim=(len(names) - 0.5, -0.5), xlabel="Importance for one SD (b)")
    sizes.locator_params(axis="x", nbins=5)
    shapes.axhline(0, color=GREY, linewidth=0.8)
    shapes.set(
        xlabel=f"Predictor (SD within a {survival.noun})",
        ylabel=f"Importance, from the {survival.noun}'s mean",
    )
    shapes.legend()
    return figure
