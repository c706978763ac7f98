"""The `dynamics` analysis: from a study's messages to the four tests."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from experiments.stats.trends import SIMILARITY_TESTS, Series
from experiments.study.exclusions import Exclude
from experiments.study.messages import Messages, load_messages
from experiments.study.series import number_series
from plumbing import InputError, check_count
from sketches import Labelling
from utterances import TextEncoder
from vision import Encoder

from .groups import GroupComparison, check_levels, compare_groups
from .report import GALLERY_PAIRS, Report, summarise
from .trends import FEWEST_POINTS, Comparisons, Trend, similarity_trend, size_trend

_FEWEST_PAIRS = 3


@dataclass(repr=False, eq=False)
class Dynamics(Analysis):
    """How messages change. `trends` has each test's rows, change, curve, model and null."""

    trends: dict[str, Trend]
    groups: GroupComparison | None
    messages: Messages
    report: Report
    provenance: Provenance

    def __post_init__(self) -> None:
        self.simulated = self.messages.simulated
        self.title = f"How the {self.messages.medium.noun}s changed"

    def summary(self) -> pd.DataFrame:
        return summarise(self.trends)

    def results(self) -> dict[str, Any]:
        labels, left_out = self.messages.labels, self.messages.left_out
        fields: dict[str, Any] = {f"{self.messages.medium.part}s": None}
        fields |= {name: trend.results() for name, trend in self.trends.items()}
        fields["counts"] = {
            "read": len(labels) + len(left_out),
            "analysed": len(labels),
            "pairs": labels["pair"].nunique(),
            "targets": labels["target"].nunique(),
            "missing": len(self.messages.missing),
            "left_out": left_out["reason"].value_counts().to_dict(),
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
        return self.report.sections()

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self.report.remarks()])


def dynamics(
    source: Any,
    encoder: Encoder | TextEncoder | None = None,
    labelling: Labelling | None = None,
    *,
    permutations: int = 1000,
    by: str | None = None,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
    cluster: str | None = None,
) -> Dynamics:
    """Test whether messages simplify, drift, converge within pairs and diverge between them.

    source : sketches or text, their `Features` or a features file, or a tuple of both
    encoder : the network and layer that embed sketches, or a `TextEncoder`
    labelling : where the labels `pair`, `target` and `repetition` come from
    permutations : how many in each test, and in each of the published scrambles
    by : a label that whole pairs were assigned to; adds curves by level and tests of the difference
    exclude : pairs to leave out, as names or a file
    rng : the seed, or a generator
    cluster : a Dask scheduler's address, or "local", to share the work
    """
    check_count("permutations", permutations, 1)
    if by:
        labelling = replace(labelling or Labelling(), keep=(by,))
    messages = load_messages(
        source, encoder, labelling, repeated=True, exclude=exclude, cluster=cluster
    )
    labels, medium = messages.labels, messages.medium
    _check_size(messages)
    label = check_levels(labels, by) if by else None
    shown = labels["pair"].isin(sorted(set(labels["pair"]))[:GALLERY_PAIRS])
    features = messages.embed(show=labels["id"][shown])
    # A description without a vector has no similarities, but its words still count.
    numbers, has_vector = number_series(labels), labels["id"].isin(features.labels["id"])
    whole = Series(labels, numbers, None, medium.normalise)
    series = Series(features.labels, numbers[has_vector], features.matrix, medium.normalise)
    width, embedding = features.matrix.shape[1], features.provenance
    del features  # larger than the similarities, and no longer needed
    tests = [Comparisons.of(name, series) for name in SIMILARITY_TESTS]
    scores = series.similarity_scores(np.ones(len(series.labels), bool))
    for_sizes, *streams, for_groups = np.random.default_rng(rng).spawn(len(tests) + 2)

    trends, name, why = {}, f"{medium.part}s", ""
    sizes = whole.labels.reindex(columns=[medium.size_label]).iloc[:, 0].astype(float).to_numpy()
    if unknown := int((~(sizes >= 0)).sum()):
        why = f"their number is unknown for {unknown:,} of the {medium.noun}s, as in pictures"
    else:
        try:
            trends[name] = size_trend(name, sizes, whole, permutations, for_sizes)
        except InputError:
            why = "their number varies too little within pairs to fit"
    for test, stream in zip(tests, streams, strict=True):
        trends[test.name] = similarity_trend(
            test, series, scores[test.name], permutations, stream, cluster
        )
    groups = (
        compare_groups(trends, series, whole, label, permutations, for_groups) if label else None
    )
    provenance = Provenance.record(
        "dynamics",
        drawings=source,
        inputs=[exclude, labelling and labelling.trials],
        seed=rng,
        permutations=permutations,
        features=embedding,
    )
    note = why and f"{name.capitalize()} were not tested: {why}."
    report = Report(messages, series, trends, groups, note, width, provenance.settings)
    return Dynamics(trends, groups, messages, report, provenance)


def _check_size(messages: Messages) -> None:
    for label, fewest in (("pair", _FEWEST_PAIRS), ("repetition", FEWEST_POINTS + 1)):
        if (found := messages.labels[label].nunique()) < fewest:
            problem = f"Too few {label}s: the tests need {fewest}, and the series have {found}."
            raise InputError(" ".join([problem, *messages.describe_left_out()]))
