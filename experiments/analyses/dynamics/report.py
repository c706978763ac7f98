"""The sections of the dynamics report."""

from functools import partial

import numpy as np
import pandas as pd

from experiments.reporting import (
    Block,
    Html,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    model_tables,
    plural,
    render_template,
)
from experiments.study.messages import Messages
from vision import Features

from .figures import MAP_PAIRS, MAP_TARGETS, draw_curves, draw_group_curves, draw_nulls, draw_paths
from .groups import GroupComparison
from .prose import finding, methods_paragraph
from .rows import Similarities
from .trends import Trend

GALLERY_PAIRS = 150


def summarise(trends: dict[str, Trend]) -> pd.DataFrame:
    """A row for each test's linear term."""
    rows = []
    for name, trend in trends.items():
        row = {"test": name, "n": len(trend.rows), **trend.effect}
        if permutation := trend.permutation:
            row |= {
                "null t (95%)": "{:.2f} to {:.2f}".format(*permutation["null_t"]),
                "permutation p": permutation["p"],
                "against null": permutation["side"],
            }
        rows.append(row)
    return pd.DataFrame(rows)


def report_sections(
    messages: Messages,
    features: Features,
    similarities: Similarities,
    trends: dict[str, Trend],
    groups: GroupComparison | None,
    note: str,
) -> list[Section]:
    labels = messages.labels
    permuted = [trend for trend in trends.values() if trend.null is not None]
    nulls = Plot(
        "nulls",
        partial(draw_nulls, permuted),
        "Each histogram is the linear term in models refitted to scrambled drawings, with its"
        " central 95% shaded; the orange line is the observed value. p is that of t. The nulls"
        " need not be centred on zero, because rows share drawings.",
    )
    paths = Plot(
        "paths",
        partial(draw_paths, labels, similarities),
        "Each line is one pair's drawings of one target, from the first (hollow) to the last"
        " (filled), on that panel's first two principal components. Shown are the first"
        f" {MAP_PAIRS} pairs by name, for up to {MAP_TARGETS} of the most drawn targets.",
    )
    return [
        Section("Results", _results(trends, note)),
        *([_groups(groups)] if groups else []),
        Section("Drawings", _gallery(messages)),
        Section("Permutation tests", [nulls]),
        Section("Paths through feature space", [paths]),
        Section("What was read", _account(messages)),
        Section("Models", [block for trend in trends.values() for block in _model(trend)]),
        Section(
            "Methods paragraph", [Methods(methods_paragraph(messages, features, trends, groups))]
        ),
    ]


def _results(trends: dict[str, Trend], note: str) -> list[Block]:
    blocks: list[Block] = [Text(finding(trend)) for trend in trends.values()]
    if note:
        blocks.append(Note(note))
    caption = (
        "Means with 95% bands from resampling whole pairs, over the mean and central 95% of"
        " scrambled data. Drift and convergence scramble drawings across pairs; strokes and"
        " divergence scramble repetitions within a series."
    )
    return [
        *blocks,
        Plot("curves", partial(draw_curves, list(trends.values())), caption),
        Tabulation(summarise(trends), "The linear term of each model."),
    ]


def _groups(groups: GroupComparison) -> Section:
    caption = (
        "A trend is the mean least-squares change per repetition over a level's series; for"
        f" divergence, both pairs belong to the level. The null permutes {groups.label} across"
        " pairs. p_holm corrects for the contrasts within one test."
    )
    plot = Plot("by_curves", partial(draw_group_curves, groups), "Means with 95% bands.")
    return Section(f"By {groups.label}", [plot, Tabulation(groups.contrasts, caption)])


def _gallery(messages: Messages) -> list[Block]:
    labels = messages.labels
    if not messages.views:
        return [Text("The input was features, which hold no pictures. Sketches give a gallery.")]
    shown = labels.assign(view=labels["id"].map(messages.views)).dropna(subset="view")
    views = shown.pivot(index=["pair", "target"], columns="repetition", values="view").fillna("")
    blocks: list[Block] = [Html(render_template("analyses/dynamics/gallery.html", views=views))]
    if labels["pair"].nunique() > GALLERY_PAIRS:
        blocks.append(Text(f"To keep this file small, it shows the first {GALLERY_PAIRS} pairs."))
    return blocks


def _account(messages: Messages) -> list[Block]:
    labels, left_out = messages.labels, messages.left_out
    lengths = labels.groupby(["pair", "target"]).size()
    counts = {
        "Drawings read": len(labels) + len(left_out),
        **{f"Left out: {why}": n for why, n in left_out["reason"].value_counts().items()},
        "Drawings analysed": len(labels),
        "Missing from a series": len(messages.missing),
        "Pairs": labels["pair"].nunique(),
        "Targets": labels["target"].nunique(),
        **{f"Series of {plural(k, 'drawing')}": n for k, n in lengths.value_counts().items()},
    }
    blocks: list[Block] = [
        Tabulation(pd.DataFrame({"What": list(counts), "Count": list(counts.values())})),
        Text(
            "A blank or missing drawing removes the comparisons that need it, and no other drawing"
            " stands in. Without condition labels, a series of at most two drawings is a control"
            " series. left_out.csv and missing.csv name each drawing."
        ),
    ]
    if len(messages.missing):
        blocks.append(Tabulation(messages.missing, "Missing drawings"))
    return blocks


def _model(trend: Trend) -> list[Block]:
    remark = f"REML criterion {trend.fit.reml:.1f}."
    if trend.null is not None and (failed := int(np.isnan(trend.null.t).sum())):
        remark += f" {plural(failed, 'scramble')} had no fit, and count against the effect."
    return model_tables(trend.name.capitalize(), trend.fit, remark)
