"""Who enters the analysis, who does not and why, and which pairs are outliers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiments.study.exclusions import match_names
from experiments.study.trials import GROUPS, find_excluded, split_context
from plumbing import InputError, name_some, read_table

from .reading import SIZES

ATTENTION_SHARE = 4 / 5
OUTLIER_SDS = 3


@dataclass(frozen=True)
class Sample:
    """The answered trials that are analysed, without attention checks, and an account of the rest.

    excluded : `group`, `participant`, `reason`, `detail`
    gaps : kept participants with `trials` fewer than their design's `usual`
    outliers : `pair`, `accuracy`, `threshold`, and whether the pair was `excluded`
    unchecked : model viewers, to whom the attention rule was not applied
    n_interrupted : trials whose time was left out, because a connection was lost in them
    n_unanswered : trials of kept participants that have no outcome
    groups : those that are present, of which `simulated` come from a model
    has_tests : whether the source's comparisons apply: to control objects, or to later viewers
    """

    trials: pd.DataFrame
    excluded: pd.DataFrame
    gaps: pd.DataFrame
    outliers: pd.DataFrame
    n_checked: int
    unchecked: int
    n_interrupted: int
    n_unanswered: int
    groups: list[str]
    simulated: list[str]
    has_tests: bool

    @property
    def is_mixed(self) -> bool:
        """Whether simulated groups stand beside real ones."""
        return 0 < len(self.simulated) < len(self.groups)

    def label(self, group: str) -> str:
        """A group's name, marked where the report as a whole is not."""
        return f"{group} (simulated)" if self.is_mixed and group in self.simulated else group


def screen(trials: pd.DataFrame, names: frozenset[str], has_end: bool) -> Sample:
    """Leave out those in `names`, viewers who failed their checks, and if `has_end`, dropouts."""
    is_done = trials["correct"].notna()
    if not has_end:  # a message that nobody answered still has a size
        is_sent = trials[["rt", *SIZES]].notna().any(axis=1)
        is_done |= is_sent & (trials["group"] == "communication")
    if not is_done.any():
        raise InputError(
            "`correct` is empty throughout, so this is a design that has not been played."
            " Play it with `sketchcomm serve`, or with `sketchcomm observe`."
        )
    is_answer = is_done & (trials["condition"] != "attention")
    answers = trials[is_answer]
    answers["correct"] = answers["correct"].astype(float if answers["correct"].hasnans else "int64")
    people = _tally(trials, answers)
    # Settled before any exclusion, with which a shuffled viewer may lose a whole block.
    repetition = answers["repetition"]
    is_first = repetition == repetition.groupby(answers["group"]).transform("min")
    is_last = repetition == answers["participant"].map(people["end"])
    answers["phase"] = np.select([is_first, is_last], ["pre", "post"], "repeated")
    left = answers[~find_excluded(trials, names)[is_answer]]
    finished = people["finished"] if has_end else people["answers"] > 0
    # A model cannot lapse, and has the same answer to every showing of one drawing.
    is_model = people["simulated"] & (people["timed"] == 0)
    inattentive = people["passed"] < ATTENTION_SHARE * people["checks"]
    rules = [
        ("named in the exclusions", people.index.isin(match_names(names, people.index)[0]), ""),
        ("did not finish", ~finished, "{answers} of {usual} trials"),
        ("failed attention checks", inattentive & ~is_model, "{passed} of {checks} right"),
        ("saw only an excluded pair's drawings", ~people.index.isin(left["participant"]), ""),
    ]
    excluded = pd.DataFrame(
        [
            (person["group"], name, reason, detail.format(**person))
            for reason, applies, detail in rules
            for name, person in people[applies].to_dict("index").items()
        ],
        columns=["group", "participant", "reason", "detail"],
    ).drop_duplicates("participant", ignore_index=True)
    kept = left[~left["participant"].isin(excluded["participant"])].reset_index(drop=True)
    if kept.empty:
        raise InputError(f"No participant is left to analyse ({count_reasons(excluded)}).")
    origins = kept.groupby("group")["simulated"].agg(["any", "all"])
    _refuse_mixtures(kept, origins.index[origins["any"] != origins["all"]])
    groups = [group for group in GROUPS if group in origins.index]
    conditions = set(kept["condition"].unique())
    is_open = trials["correct"].isna() & (trials["condition"] != "attention")
    is_open &= trials["receiver"] != "" if "receiver" in trials else True
    n_timed = kept["rt"].count()
    if "interrupted" in kept:
        marks = read_table(kept[["interrupted"]]).numbers("interrupted", optional=True)
        kept["rt"] = kept["rt"].mask(marks.to_numpy() > 0)
    sizes = people.join(kept["participant"].value_counts().rename("trials"), how="inner")
    gaps = sizes[sizes["trials"] < sizes["usual"]].reset_index()
    has_checks = people["checks"] > 0
    return Sample(
        trials=kept,
        excluded=excluded,
        gaps=gaps[["group", "participant", "trials", "usual"]],
        outliers=_find_outliers(answers, answers["participant"].map(finished), kept),
        n_checked=int((has_checks & ~is_model).sum()),
        unchecked=int((has_checks & is_model).sum()),
        n_interrupted=int(n_timed - kept["rt"].count()),
        n_unanswered=int(trials.loc[is_open, "participant"].isin(sizes.index).sum()),
        groups=groups,
        simulated=[group for group in groups if origins["any"][group]],
        has_tests=conditions <= {"repeated", "control"}
        and ("control" in conditions or bool({"yoked", "shuffled"} & {*groups})),
    )


def count_reasons(excluded: pd.DataFrame) -> str:
    """How many were left out for each reason, in words."""
    return "; ".join(f"{why}: {n:,}" for why, n in excluded["reason"].value_counts().items())


def _tally(trials: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each participant, with their counts, and whether they `finished` their design."""
    people = trials.groupby("participant", sort=False).agg(
        group=("group", "first"), simulated=("simulated", "any"), timed=("rt", "count")
    )
    checks = trials[trials["condition"] == "attention"].groupby("participant")["correct"]
    repetitions = answers.groupby("participant")["repetition"]
    at_end = answers["repetition"] == repetitions.transform("max")
    is_control = answers["condition"] == "control"
    sizes = {context: len(split_context(context)) for context in answers["context"].unique()}
    counts = (
        answers.assign(
            at_start=answers["repetition"] == repetitions.transform("min"),
            at_end=at_end,
            control=is_control,
            retest=is_control & at_end & (answers["repetition"] > answers["repetition"].min()),
            size=answers["context"].map(sizes),
        )
        .groupby("participant")
        .agg(
            answers=("trial", "size"),
            last=("trial", "max"),
            end=("repetition", "max"),
            size=("size", "max"),
            **{column: (column, "sum") for column in ("at_start", "at_end", "control", "retest")},
        )
    )
    counts["last"] += trials.groupby("participant")["trial"].min() == 0
    for count in (counts, checks.agg(checks="size", passed="sum")):
        people[count.columns] = count.reindex(people.index, fill_value=0).astype("int64")

    # A whole post-test shows that a design was finished. Without control objects, a last block
    # must be whole and many must stop there, or it could be a dropout's.
    group, design = people["group"], [people[column] for column in ("group", "end", "size")]
    is_whole = (people["at_end"] >= people["at_start"]) & (people["answers"] > 0)
    is_plain = is_whole & (people["control"] == 0) & (people["answers"] > people["at_end"])
    n_alike = is_plain.groupby(design).transform("sum")
    is_common = n_alike >= np.maximum(3, group.groupby(group).transform("size") / 10)
    is_standard = (is_whole & (people["retest"] > 0)) | (is_plain & is_common)
    has_standard = is_standard.groupby(group).transform("any")
    sets_standard = is_standard | (~has_standard & (people["answers"] > 0))
    for column, usual in (("answers", "usual"), ("last", "usual_last")):
        values = people[column].where(sets_standard)
        in_design, in_group = (
            values.groupby(by).transform(lambda part: part.mode().max()) for by in (design, group)
        )
        people[usual] = in_design.where(has_standard).fillna(in_group).fillna(0).astype("int64")
    is_long = (people["answers"] >= people["usual"]) | (people["last"] >= people["usual_last"])
    # Unanswered rows at the end of a table say outright that more was planned.
    planned = trials[trials["condition"] != "attention"].groupby("participant")["repetition"].max()
    is_cut = planned.reindex(people.index) > people["end"]
    could_end = (
        is_standard.groupby(design).transform("any") | ~has_standard | (people["control"] == 0)
    )
    finished = (is_standard | (is_long & could_end)) & ~is_cut & (people["answers"] > 0)
    return people.assign(finished=finished)


def _refuse_mixtures(trials: pd.DataFrame, groups: pd.Index) -> None:
    for group in groups:
        modelled = trials.loc[trials["simulated"] & (trials["group"] == group), "participant"]
        raise InputError(
            f"The {group} group holds both real and simulated trials, and one mean of the two would"
            f" describe neither. Analyse them apart. Simulated: {name_some(modelled.unique(), 4)}."
        )


def _find_outliers(
    answers: pd.DataFrame, finished: pd.Series[bool], kept: pd.DataFrame
) -> pd.DataFrame:
    """Judged before any exclusion by name, so that excluding outliers never yields new ones."""
    games = answers.loc[finished & (answers["group"] == "communication"), ["game", "correct"]]
    accuracy = games.groupby("game")["correct"].mean().rename_axis("pair")
    threshold = accuracy.mean() - OUTLIER_SDS * accuracy.std()
    low = accuracy[accuracy < threshold].rename("accuracy").reset_index()
    playing = kept.loc[kept["group"] == "communication", "game"]
    return low.assign(threshold=threshold, excluded=~low["pair"].isin(playing))
