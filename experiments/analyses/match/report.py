"""The report of `match`."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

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
    Tabulation,
    format_interval,
    new_figure,
    picture_urls,
    plural,
)
from experiments.reporting.charts import draw_cells

_MOST_NAMED = 70
_TITLES = {
    "similarity": "Resemblance to the target",
    "correct": "Top-1 among all objects",
    "margin": "Margin over the distractors",
    "correct_in_context": "Top-1 within the context",
}


def build_sections(
    summary: pd.DataFrame,
    notes: list[str],
    scores: pd.DataFrame,
    confusion: pd.DataFrame | None,
    tally: pd.DataFrame | None,
    examples: Mapping[str, str],
    pictures: Mapping[str, np.ndarray],
    method: str,
    intervals: Mapping[str, tuple[float, float]],
) -> list[Section]:
    """`tally` is by repetition, and `examples` holds views of some drawings, by id."""
    text = f"{plural(len(scores), 'drawing')} were set against {plural(len(pictures), 'object')}."
    findings = [text]
    for name, among in (("correct", "all the objects"), ("correct_in_context", "its context")):
        if name in scores:
            chance = summary.set_index("measure")["chance"][_TITLES[name].lower()]
            band = f", {format_interval(*intervals[name], '.1%')}" if name in intervals else ""
            findings.append(
                f"Among {among}, a drawing's best match was its target"
                f" {scores[name].mean():.1%} of the time{band}. Chance is {chance:.1%}."
            )
    sections = [Section("Summary", [Findings(findings), Tabulation(summary), *map(Note, notes)])]
    if confusion is not None:
        caption = "Each row is the drawings of one target, shared out by the object matched."
        plot = Plot("confusion", partial(_draw_confusion, confusion), caption)
        sections.append(Section("Confusions", [plot]))
    if tally is not None and len(tally):
        caption = "Means over pairs, with one standard error. Control drawings are left out."
        plot = Plot("by_repetition", partial(_draw_repetitions, tally), caption)
        table = Tabulation(tally.filter(["repetition", "n", *_TITLES]))
        sections.append(Section("By repetition", [plot, table] if len(tally) > 1 else [table]))
    if examples:
        sections.append(Section("Gallery", _gallery(scores, examples, pictures)))
    unit = ["Intervals are bootstrap-t intervals over sketchers."] * bool(intervals)
    return [*sections, Section("Methods", [Methods(" ".join([text, method, *unit, *notes]))])]


def _gallery(
    scores: pd.DataFrame, examples: Mapping[str, str], pictures: Mapping[str, np.ndarray]
) -> list[Block]:
    shown = scores[scores["id"].isin(examples)]
    known = shown.reindex(columns=["best", "similarity", "rank"]).astype(object)
    captions = [
        f"best: {best}" + ("" if pd.isna(rank) else f"; target: rank {rank}, r = {similarity:.2f}")
        for best, similarity, rank in known.to_numpy()
    ]
    shown = shown.assign(view=shown["id"].map(examples), score=captions)
    if "pair" not in shown and "participant" in shown:
        shown = shown.assign(pair=shown["participant"])
    if "repetition" in shown:
        shown = shown.sort_values("repetition", kind="stable")
    gallery = Gallery(shown, picture_urls(pictures, shown.get("target", [])), first_menu="Object")
    cut = Note(f"The first {len(shown):,} drawings. scores.csv has all {len(scores):,}.")
    return [cut, gallery] if len(shown) < len(scores) else [gallery]


def _draw_confusion(counts: pd.DataFrame) -> Figure:
    shares = counts.div(counts.sum(axis=1), axis=0)
    # Objects that nobody drew go last, which keeps the right answers on the diagonal.
    undrawn = shares.drop(columns=shares.index)
    if shares.shape[1] > _MOST_NAMED and undrawn.size:
        undrawn = undrawn.sum(axis=1).to_frame("(any other)")
    shares = pd.concat([shares[shares.index], undrawn], axis=1)
    height, width = np.clip(np.array(shares.shape) * 0.17 + 1.8, 2.8, 10)
    figure, axes = new_figure(size=(width + 0.9, height))
    image = draw_cells(axes, shares.to_numpy(float), "Blues")
    axes.set(xlabel="Best match", ylabel="Target", xticks=[], yticks=[])
    if max(shares.shape) <= _MOST_NAMED:
        axes.set_xticks(range(shares.shape[1]), shares.columns, rotation=90, fontsize=8)
        axes.set_yticks(range(shares.shape[0]), shares.index, fontsize=8)
    figure.colorbar(image, shrink=0.6, label="Share of drawings")
    return figure


def _draw_repetitions(tally: pd.DataFrame) -> Figure:
    measures = [name for name in _TITLES if name in tally]
    rows = len(measures) // 2
    figure, panels = new_figure(rows, 2, size=(7.6, 2.8 * rows))
    repetitions = tally["repetition"].astype(int)
    for axes, name in zip(panels.flat, measures, strict=True):
        errors = tally[f"{name}_se"].fillna(0)
        axes.errorbar(repetitions, tally[name], errors, marker="o", color=COLOURS[0], capsize=2)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set(title=_TITLES[name], xlabel="Repetition")
        axes.xaxis.get_major_locator().set_params(integer=True)
    return figure
