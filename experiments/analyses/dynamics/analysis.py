"""The `dynamics` analysis: from drawings to the four tests."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from experiments.study.exclusions import Exclude
from experiments.study.messages import Messages, load_messages
from plumbing import InputError
from sketches import Labelling
from vision import Encoder, Features

from .groups import GroupComparison, compare_groups, levels_by_pair
from .report import GALLERY_PAIRS, report_sections, summarise
from .rows import SIMILARITY_TESTS, Similarities, build_comparisons, check_size
from .trends import StrokesUntestable, Trend, similarity_trend, stroke_trend


@dataclass(repr=False, eq=False)
class Dynamics(Analysis):
    """How drawings change. `trends` has each test's rows, model, curve and null.

    note : why strokes were not tested, or empty
    """

    messages: Messages
    features: Features
    similarities: Similarities
    trends: dict[str, Trend]
    groups: GroupComparison | None
    note: str
    provenance: Provenance
    simulated: bool = False
    title: str = "How the drawings changed"

    def summary(self) -> pd.DataFrame:
        return summarise(self.trends)

    def results(self) -> dict[str, Any]:
        labels = self.messages.labels
        fields: dict[str, Any] = {"strokes": None}
        fields |= {name: trend.results() for name, trend in self.trends.items()}
        fields["counts"] = {
            "read": len(labels) + len(self.messages.left_out),
            "analysed": len(labels),
            "pairs": labels["pair"].nunique(),
            "targets": labels["target"].nunique(),
            "missing": len(self.messages.missing),
            "left_out": self.messages.left_out["reason"].value_counts().to_dict(),
        }
        if self.groups:
            fields["by"] = {
                "label": self.groups.label,
                "pairs": self.groups.n_pairs,
                "contrasts": self.groups.contrasts.to_dict("records"),
            }
        return fields

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: trend.rows.round(7) for name, trend in self.trends.items()}
        curves = pd.concat({name: t.curve for name, t in self.trends.items()}, names=["test"])
        tables |= {
            "curves": curves.reset_index("test"),
            "left_out": self.messages.left_out,
            "missing": self.messages.missing,
        }
        if self.groups:
            tables |= {"by_curves": self.groups.curves, "by_contrasts": self.groups.contrasts}
        return tables

    def sections(self) -> list[Section]:
        return report_sections(
            self.messages, self.features, self.similarities, self.trends, self.groups, self.note
        )

    def __str__(self) -> str:
        counts = self.results()["counts"]
        left_out = "".join(f"; left out, {why}: {n:,}" for why, n in counts["left_out"].items())
        text = (
            f"{super().__str__()}\nDrawings read: {counts['read']:,}; analysed:"
            f" {counts['analysed']:,}{left_out}; missing: {counts['missing']:,}"
        )
        if self.note:
            text += f"\n{self.note}"
        if self.groups:
            contrasts = self.groups.contrasts.to_string(index=False, float_format="%.4f")
            text += f"\n\nDifferences in trend by {self.groups.label}\n{contrasts}"
        return text


def dynamics(
    source: Any,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    permutations: int = 1000,
    by: str | None = None,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
    cluster: str | None = None,
) -> Dynamics:
    """Test whether drawings simplify, drift, converge within pairs and diverge between them.

    source : sketches in any format, `Features`, or a features file
    by : a label that whole pairs were assigned to; adds curves by level and tests of the difference
    exclude : pairs to leave out, as names or a file
    """
    if permutations < 1:
        raise InputError(f"permutations must be at least 1, not {permutations}.")
    if by:
        labelling = replace(labelling or Labelling(), keep=(by,))
    messages = load_messages(
        source, encoder, labelling, repeated=True, exclude=exclude, cluster=cluster
    )
    labels = messages.labels
    try:
        check_size(labels)
    except InputError as error:
        raise InputError(" ".join([str(error), *messages.describe_left_out()])) from error
    features = messages.embed(
        labels["id"][labels["pair"].isin(sorted(set(labels["pair"]))[:GALLERY_PAIRS])]
    )
    levels = levels_by_pair(labels, by) if by else None
    tests = build_comparisons(labels)
    similarities = Similarities(features.matrix, labels["target"])
    names = ("strokes", *SIMILARITY_TESTS, "by")
    streams = dict(zip(names, np.random.default_rng(rng).spawn(len(names)), strict=True))
    trends, note = {}, ""
    try:
        trends["strokes"] = stroke_trend(labels, streams["strokes"])
    except StrokesUntestable as reason:
        note = f"Strokes were not tested: {reason}."
    for name, test in tests.items():
        trends[name] = similarity_trend(
            test, labels, similarities, permutations, streams[name], cluster
        )
    groups = None
    if levels is not None:
        measures = {name: trend.measure for name, trend in trends.items()}
        groups = compare_groups(measures, levels, permutations, streams["by"])
    provenance = Provenance.record(
        "dynamics",
        drawings=source,
        inputs=[exclude, labelling and labelling.trials],
        seed=rng,
        permutations=permutations,
        features=features.provenance,
    )
    return Dynamics(
        messages, features, similarities, trends, groups, note, provenance, messages.simulated
    )
