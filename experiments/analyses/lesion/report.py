"""The report of `lesion`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from experiments.reporting import (
    COLOURS,
    GREY,
    Block,
    Html,
    Methods,
    Note,
    Plot,
    Section,
    Text,
    format_effect,
    model_tables,
    new_figure,
    plural,
    render_template,
)

from .heat_maps import SCALE, HeatMap
from .survival import Survival

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .analysis import Lesions

# Keeps the page to a few megabytes. Every map is in the folder whatever the size of the study.
MOST_STROKES_SHOWN = 25_000

_BINS = 6
_REFERENCES = {
    "next": "the pair's next drawing of that target",
    "last": "the pair's last drawing of that target",
    "intact": "the intact drawing",
    "object": "the target's picture",
}
_PREDICTORS = {
    "recency": ("Recency", "later", "earlier"),
    "ink_length": ("Ink length", "longer", "shorter"),
    "diagnosticity": ("Diagnosticity", "more diagnostic", "less diagnostic"),
}


def build_sections(result: "Lesions") -> list[Section]:
    overview = (
        f"{plural(len(result.strokes), 'stroke')} of {plural(len(result.maps), 'drawing')} were"
        " removed one at a time. A stroke's importance is how far that lowers the similarity to"
        f" {_REFERENCES[result.drawings.against]}."
    )
    sections = [Section("Summary", [Text(overview), *map(Note, result.notes)])]
    if result.survival is not None:
        sections.append(Section("Which strokes survive", _survival(result, result.survival)))
    return [
        *sections,
        Section("Methods", [Methods(_methods(result))]),
        Section("Heat maps", _gallery(result.rows_of_maps)),
    ]


def _survival(result: "Lesions", survival: Survival) -> list[Block]:
    findings = []
    for name in survival.predictors:
        effect, (title, above, below) = survival.model.effect(name), _PREDICTORS[name]
        finding = f"{above if effect['b'] > 0 else below} strokes matter more"
        finding = finding if effect["p"] < 0.05 else "no reliable effect"
        findings.append(f"{title}: {finding} ({format_effect(effect)}).")
    caption = (
        "Left: the gain in importance for one SD of each predictor, with its 95% interval. Right:"
        " strokes binned by each predictor, once the others' effects are taken out."
    )
    blocks: list[Block] = [
        Text(" ".join(findings)),
        Text(
            "Ink length is a covariate. Its effect is no sign that sketchers choose by length: it"
            " also appears, with either sign, when they drop strokes at random."
        ),
        Plot("survival", partial(_draw_survival, survival), caption),
        *model_tables("Survival", survival.model),
    ]
    if not result.drawings.within_series:
        blocks.append(
            Note(
                "No later drawing was the reference, so this tells which strokes carry the"
                " similarity, not which survive. For that, use --against next or last."
            )
        )
    return blocks


def _methods(result: "Lesions") -> str:
    settings, against = result.provenance.settings, result.drawings.against
    sentences = [
        "Each drawing was redrawn without each of its strokes. A stroke's importance was the fall,"
        f" on its removal, in the drawing's similarity to {_REFERENCES[against]}."
    ]
    if against != "object":
        sentences.append(
            f"Similarity was the Pearson correlation in layer {settings['layer']} of"
            f" {settings['model']}."
        )
    if "diagnosticity" in result.strokes:
        sentences.append(
            "A stroke's diagnosticity was the fall, on its removal, in the drawing's resemblance"
            " to its target less its mean resemblance to the distractors."
        )
    if result.bridge is not None and (against == "object" or "diagnosticity" in result.strokes):
        sentences.append(result.bridge.describe())
    if result.survival is not None:
        fields = result.survival.describe()
        sentences.append(
            f"The {fields['n']:,} strokes of {fields['n_drawings']:,} drawings with two or more"
            f" strokes, by {fields['n_pairs']:,} pairs, entered the linear mixed model"
            f" {fields['formula']}, where id is the drawing (REML, Satterthwaite's degrees of"
            " freedom). Recency ran from 0 for a drawing's first stroke to 1 for its last, and ink"
            " length was a share of the drawing's."
            " Predictors were centred within each drawing and scaled to unit variance."
        )
    return " ".join(sentences)


def _gallery(rows: list[list[HeatMap]]) -> list[Block]:
    totals = np.cumsum([sum(len(one.sketch.strokes) for one in row) for row in rows])
    shown = rows[: max(1, int((totals <= MOST_STROKES_SHOWN).sum()))]
    pairs: dict[str, list[list[HeatMap]]] = {}
    for row in shown:
        pairs.setdefault(row[0].sketch.labels.get("pair", ""), []).append(row)
    blocks: list[Block] = [
        Text(
            "Red strokes raise the similarity, blue ones lower it, and grey ones do neither. Each"
            " series has one scale. Point at a stroke for its number, from 0, and its importance."
        )
    ]
    if len(shown) < len(rows):
        blocks.append(Note(f"The first {len(shown):,} of {len(rows):,} series. All are in maps/."))
    markup = render_template("analyses/lesion/templates/gallery.html", pairs=pairs, scale=SCALE)
    return [*blocks, Html(markup)]


def _draw_survival(survival: Survival) -> "Figure":
    names, rows = survival.predictors, survival.rows
    effects = pd.DataFrame([survival.model.effect(name) for name in names], names)
    figure, (sizes, shapes) = new_figure(1, 2, size=(8.4, 3.1))
    residual = rows["importance"] - rows[names] @ effects["b"]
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
        xlabel="Predictor (SD within a drawing)", ylabel="Importance, from the drawing's mean"
    )
    shapes.legend()
    return figure
