"""The `dynamics` analysis: from a study's messages to the four tests."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section, picture_urls
from experiments.stats.trends import SIMILARITY_TESTS
from experiments.study.exclusions import Exclude
from experiments.study.messages import Messages, load_messages
from experiments.study.objects import Objects, read_objects
from experiments.study.sample import Sample
from plumbing import InputError, check_count, name_some, say
from sketches import Labelling
from utterances import TextEncoder, is_refbank
from vision import Encoder

from .groups import GroupComparison, check_levels, compare_groups
from .partners import Partners, compare_partners
from .report import GALLERY_GAMES, Report, summarise
from .trends import Trend, Unsupported, similarity_trend, size_trend

_FEWEST = {"pair": 3, "repetition": 2}


@dataclass(repr=False, eq=False)
class Dynamics(Analysis):
    """How messages change.

    trends : each test's rows, change, curve, model and null
    groups, partners : the comparisons of conditions and of a group's players, if there are any
    not_tested : by name, why a test could not be made
    """

    trends: dict[str, Trend]
    groups: GroupComparison | None
    partners: Partners | None
    not_tested: dict[str, str]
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
        fields: dict[str, Any] = dict.fromkeys(self.not_tested)
        fields |= {name: trend.results() for name, trend in self.trends.items()}
        fields["not_tested"] = self.not_tested
        if self.partners:
            fields["partners"] = {name: v.results() for name, v in self.partners.contrasts.items()}
            fields["partners"]["by_stage"] = self.partners.table.to_dict("records")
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
        return tables | ({"partners": self.partners.table} if self.partners else {})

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
    objects: Objects | None = None,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
    cluster: str | None = None,
) -> Dynamics:
    """Test whether messages simplify, drift, converge within games and diverge between them.

    source : sketches or text, an export's or RefBank's folder, `Features` or a features file, or a
        tuple of messages and their features
    encoder : the network and layer that embed sketches, or a `TextEncoder`
    labelling : where the labels `pair`, `target` and `repetition` come from
    permutations : how many in each test, and in each of the published scrambles
    by : a label that varies between games, within them, or both; adds curves by level and tests of
        the difference
    objects : for the gallery, a folder of pictures named after the targets, or images by name. By
        default, the folder `images` in or beside a RefBank folder
    exclude : games to leave out, as names or a file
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
    for name, fewest in _FEWEST.items():
        if (found := labels[name].nunique()) < fewest:
            problem = f"Too few {name}s: the tests need {fewest}, and the series have {found}."
            raise InputError(" ".join([problem, *messages.describe_left_out()]))
    label = check_levels(labels, by) if by else None
    shown = labels[labels["pair"].isin(sorted(set(labels["pair"]))[:GALLERY_GAMES])]
    pictures = _find_pictures(objects, source, set(shown["target"]))
    sample = Sample.of(source, messages, shown["id"], label)
    series, size = sample.series, f"{medium.part}s"
    scores = series.similarity_scores(np.ones(len(series.labels), bool))
    for_sizes, *streams, for_groups, for_partners = np.random.default_rng(rng).spawn(6)

    tests: dict[str, Callable[[], Any]] = {
        size: partial(size_trend, size, sample.whole, medium.size_label, permutations, for_sizes),
        **{
            name: partial(similarity_trend, name, series, scores[name], permutations, own, cluster)
            for name, own in zip(SIMILARITY_TESTS, streams, strict=True)
        },
        "partners": partial(compare_partners, series, permutations, for_partners),
    }
    trends, not_tested = {}, {}
    for name, test in tests.items():
        try:
            trends[name] = test()
        except Unsupported as reason:
            verb = "was" if name in SIMILARITY_TESTS else "were"
            not_tested[name] = f"{name.capitalize()} {verb} not tested: {reason}."
    partners = trends.pop("partners", None)
    if not trends:
        raise InputError(" ".join(["No test suits this study.", *not_tested.values()]))
    groups = compare_groups(trends, sample, label, permutations, for_groups) if label else None
    provenance = Provenance.record(
        "dynamics",
        drawings=source,
        inputs=[exclude, labelling and labelling.trials, objects],
        seed=rng,
        permutations=permutations,
        features=sample.embedding,
    )
    report = Report(sample, trends, groups, partners, [*not_tested.values()], pictures, provenance)
    return Dynamics(trends, groups, partners, not_tested, messages, report, provenance)


def _find_pictures(objects: Objects | None, source: Any, targets: set[str]) -> dict[str, str]:
    if objects is None and is_refbank(source):
        folders = (Path(source).resolve() / place / "images" for place in (".", ".."))
        objects = next(filter(Path.is_dir, folders), None)
    if objects is None:
        return {}
    pictures = picture_urls(read_objects(objects, targets), targets)
    if absent := sorted(targets - set(pictures)):
        say(f"The gallery has no picture of {name_some(absent)}.")
    return pictures
