"""The report of `match`."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from experiments.reporting import (
    COLOURS,
    GREY,
    Block,
    Html,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    new_figure,
    plural,
    render_template,
    thumbnail_url,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
) -> list[Section]:
    """`tally` is by repetition, and `examples` holds views of some drawings, by id."""
    text = f"{plural(len(scores), 'drawing')} against {plural(len(pictures), 'object')}."
    if "correct" in scores:
        text += (
            f" The best match is the target for {scores['correct'].mean():.1%} of those with a"
            f" known target; chance is {1 / len(pictures):.1%}."
        )
    sections = [Section("Summary", [Text(text), Tabulation(summary), *map(Note, notes)])]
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
        sections.append(Section("Examples", _examples(scores, examples, pictures)))
    return [*sections, Section("Methods", [Methods(method)])]


def _examples(
    scores: pd.DataFrame, examples: Mapping[str, str], pictures: Mapping[str, np.ndarray]
) -> list[Block]:
    shown = scores[scores["id"].isin(examples)]
    targets = shown.get("target", pd.Series("", shown.index)).fillna("")
    rows: list[dict[str, Any]] = [
        {
            "target": target,
            "picture": thumbnail_url(pictures[target]) if target in pictures else None,
            "drawings": [
                {"id": row["id"], "best": row["best"], "picture": examples[row["id"]]}
                for row in drawings.to_dict("records")
            ],
        }
        for target, drawings in shown.groupby(targets)
    ]
    return [
        Text("Some drawings of each target, chosen before scoring. Under each is its best match."),
        Html(render_template("analyses/match/examples.html", rows=rows)),
    ]


def _draw_confusion(counts: pd.DataFrame) -> "Figure":
    shares = counts.div(counts.sum(axis=1), axis=0)
    # Objects that nobody drew go last, which keeps the right answers on the diagonal.
    undrawn = shares.drop(columns=shares.index)
    if shares.shape[1] > _MOST_NAMED and undrawn.size:
        undrawn = undrawn.sum(axis=1).to_frame("(any other)")
    shares = pd.concat([shares[shares.index], undrawn], axis=1)
    height, width = np.clip(np.array(shares.shape) * 0.17 + 1.8, 2.8, 10)
    figure, axes = new_figure(size=(width + 0.9, height))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    axes.set(xlabel="Best match", ylabel="Target", xticks=[], yticks=[])
    if max(shares.shape) <= _MOST_NAMED:
        axes.set_xticks(range(shares.shape[1]), shares.columns, rotation=90, fontsize=8)
        axes.set_yticks(range(shares.shape[0]), shares.index, fontsize=8)
    figure.colorbar(image, shrink=0.6, label="Share of drawings")
    return figure


def _draw_repetitions(tally: pd.DataFrame) -> "Figure":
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
