"""The `language` analysis: from a study's text to every result that it can support."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from experiments.study.descriptions import Descriptions
from experiments.study.exclusions import Exclude
from experiments.study.messages import Messages, as_text_encoder, load_messages, split_media
from experiments.study.series import check_series_labels, mark_unrepeated
from plumbing import InputError, check_count, progress
from sketches import Labelling
from utterances import TextEncoder, is_refbank
from utterances.folders import read_chat
from utterances.refbank import read_refbank

from . import content, structure
from .corpus import Corpus, UnsupportedError
from .report import Report
from .result import Chance, Result

ANALYSES: dict[str, Callable[[Corpus, Chance], Result]] = {
    "length": structure.measure_length,
    "replies": structure.measure_replies,
    "feedback": structure.measure_feedback,
    "parts_of_speech": structure.measure_parts_of_speech,
    "ngrams": structure.count_ngrams,
    "dropped_words": structure.measure_clustering,
    "distinctiveness": content.measure_distinctiveness,
    "entropy": content.measure_entropy,
    "separation": content.measure_separation,
}
_NO_FEEDBACK = ("false", "0", "0.0", "no", "none")


@dataclass(repr=False, eq=False)
class Language(Analysis):
    """How descriptions change. `found` has each result, and `unsupported` why there is none."""

    found: dict[str, Result]
    unsupported: dict[str, str]
    report: Report
    provenance: Provenance
    title = "How the language changed"

    def __post_init__(self) -> None:
        self.simulated = self.report.messages.simulated

    def summary(self) -> pd.DataFrame:
        return self.report.summary()

    def results(self) -> dict[str, Any]:
        messages, length = self.report.messages, self.found["length"].values
        fields: dict[str, Any] = {"repetitions": length["repetition"], "words": length["mean"]}
        fields["reduction"] = None
        if tags := self.found.get("parts_of_speech"):
            fields["reduction"] = tags.table.set_index("tag")["reduction"].dropna().to_dict()
        fields |= {n: self.found[n].fields() if n in self.found else None for n in ANALYSES}
        counts = {
            "games": messages.labels["pair"].nunique(),
            "descriptions": len(messages),
            "words": messages.labels["words"].sum(),
            "left_out": messages.left_out["reason"].value_counts().to_dict(),
        }
        return fields | {"unsupported": self.unsupported, "counts": counts}

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: result.table for name, result in self.found.items()}
        return tables | {"left_out": self.report.messages.left_out}

    def sections(self) -> list[Section]:
        return self.report.sections()

    def __str__(self) -> str:
        return "\n".join([super().__str__(), self.report.counts(), *self.report.omissions()])


def language(
    source: Any,
    encoder: TextEncoder | None = None,
    labelling: Labelling | None = None,
    *,
    permutations: int = 1000,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
) -> Language:
    """Test how written descriptions shorten, which words go, and which become the convention.

    source : an export's or RefBank's folder, or a table of trials or of chat messages
    encoder : the language, the spelling corrections, and the model that embeds descriptions
    labelling : its `columns` name those that hold `pair`, `repetition`, `target` and `text`
    permutations : how many in each test, and in each of the published nulls
    exclude : games to leave out, as names or a file
    rng : the seed, or a generator
    """
    check_count("permutations", permutations, 1)
    messages, corpus, no_vectors = load_corpus(source, encoder, labelling, exclude)
    found, unsupported = {}, {}
    streams = dict(zip(ANALYSES, np.random.default_rng(rng).spawn(len(ANALYSES)), strict=True))
    for name, measure in progress(ANALYSES.items(), "Testing", unit="analyses"):
        try:
            result = measure(corpus, Chance(permutations, streams[name]))
            found[name] = replace(result, fitted=result.model.fit()) if result.model else result
        except UnsupportedError as error:
            unsupported[name] = no_vectors if name == "separation" and no_vectors else str(error)
    medium = cast(Descriptions, messages.medium)
    provenance = Provenance.record(
        "language",
        drawings=source,
        inputs=[exclude],
        seed=rng,
        permutations=permutations,
        language=medium.language,
        features=None if corpus.vectors is None else medium.provenance,
    )
    report = Report(messages, corpus, found, unsupported, provenance, _marked(source))
    return Language(found, unsupported, report, provenance)


def _marked(source: Any) -> str:
    if not is_refbank(source):
        return "Any message that was marked as off the task was left out."
    found = read_refbank(source)
    return (
        f"The data set's authors excluded {found.left_out['trials'].sum():,} trials, of"
        f" {found.left_out['pair'].nunique():,} games, and marked {found.n_off_task:,} further"
        " messages as off the task, which were left out."
    )


def load_corpus(
    source: Any,
    encoder: TextEncoder | None = None,
    labelling: Labelling | None = None,
    exclude: Exclude = None,
) -> tuple[Messages, Corpus, str]:
    """The descriptions, the corpus of their trials, and why it has no vectors if it has none."""
    encoder, labelling = as_text_encoder(encoder), labelling or Labelling()
    messages = load_messages(
        split_media(source)[-1],
        encoder,
        replace(labelling, keep=(*labelling.keep, "feedback")),
        require=("pair", "repetition"),
        exclude=exclude,
        keep_blank=True,  # a receiver may reply to silence, and it breaks a run of descriptions
    )
    messages, has_targets = _keep_repeated(messages)
    trials = _describe_trials(messages.labels, read_chat(source))
    messages = messages.leave_out(trials["id"][trials["blank"]], "blank description")
    if not len(messages):
        raise InputError(" ".join(["No description is left.", *messages.describe_left_out()]))
    medium = cast(Descriptions, messages.medium)
    corpus = Corpus(trials, medium.annotate(trials["text"]), None, has_targets)
    if not has_targets:
        return messages, corpus, ""
    try:
        features = messages.embed()
    except InputError as error:
        if encoder.model:
            raise
        return messages, corpus, f"there are no vectors ({str(error).rstrip('.')})"
    vectors = np.full((len(trials), features.matrix.shape[1]), np.nan, np.float32)
    vectors[pd.Index(trials["id"]).get_indexer(features.labels["id"])] = medium.normalise(
        features.matrix
    )
    return messages, replace(corpus, vectors=vectors), ""


def _keep_repeated(messages: Messages) -> tuple[Messages, bool]:
    """The trials of repeated targets, and whether there are targets at all."""
    labels = messages.labels
    target = labels.reindex(columns=["target"])["target"].replace("NA", None)
    # Some tables give every message one name, as "board", where players sort all the objects.
    is_twin = labels.duplicated(list(labels.filter(["pair", "sender", "stage", "repetition"])))
    has_targets = bool(target.nunique() > is_twin.any())
    if has_targets:
        messages = messages.leave_out(labels["id"][labels["target"].isna()], "no target")
    labels = check_series_labels(messages.labels if has_targets else labels.assign(target="all"))
    reasons = mark_unrepeated(labels).replace({} if has_targets else {"control series": ""})
    # Sorted, so that the order of a table's rows cannot change a result.
    labels = labels.sort_values(
        list(labels.filter(["target", "pair", "stage", "repetition", "id"]))
    )
    messages = replace(messages, labels=labels)
    for reason, ids in labels["id"].groupby(reasons):
        messages = messages.leave_out(ids if reason else (), str(reason))
    return messages, has_targets


def _describe_trials(labels: pd.DataFrame, chat: pd.DataFrame | None) -> pd.DataFrame:
    """The same table, with `informed` and `replied` where they are known."""
    trials = labels.copy()
    for name in trials.filter(["feedback", "feedback_kind"]):
        trials["informed"] = ~trials[name].astype(str).str.casefold().isin(_NO_FEEDBACK)
    if "stage" in trials:
        trials = _count_within_stages(trials)
    if chat is not None:
        keys = list(trials.filter(["pair", "trial", "sender"]))
        ours, replies = (
            pd.MultiIndex.from_frame(rows[keys].astype(str).map(str.casefold))
            for rows in (trials, chat[chat["role"] == "receiver"])
        )
        trials["replied"] = ours.isin(replies)
    return trials


def _count_within_stages(trials: pd.DataFrame) -> pd.DataFrame:
    """A new partner starts afresh. Stages that hold no repeats, or are alone, mean nothing here."""
    numbers = pd.to_numeric(trials["stage"], errors="coerce")
    trials = trials.assign(stage=numbers if numbers.notna().all() else trials["stage"].fillna(""))
    given, stages = trials["repetition"], trials.groupby(["pair", "stage"])["repetition"]
    if stages.ngroups == trials["pair"].nunique() or stages.nunique().max() == 1:
        return trials.drop(columns="stage")
    earlier = stages.transform("min") - given.groupby(trials["pair"]).transform("min")
    return trials.assign(given_repetition=given, repetition=given - earlier)
