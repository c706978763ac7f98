"""Who enters the analysis, who does not and why, and which pairs are outliers."""

from dataclasses import dataclass

import pandas as pd

from experiments.study.trials import GROUPS, find_excluded
from plumbing import InputError, name_some

ATTENTION_SHARE = 4 / 5
OUTLIER_SDS = 3


@dataclass(frozen=True)
class Sample:
    """The answered trials that are analysed, without attention checks, and an account of the rest.

    excluded : `group`, `participant`, `reason`, `detail`
    gaps : kept participants with `trials` fewer than their group's `usual`
    outliers : `pair`, `accuracy`, `threshold`, and whether the pair was `excluded`
    unchecked : model viewers, to whom the attention rule was not applied
    """

    trials: pd.DataFrame
    excluded: pd.DataFrame
    gaps: pd.DataFrame
    outliers: pd.DataFrame
    n_checked: int
    unchecked: int

    @property
    def groups(self) -> list[str]:
        present = set(self.trials["group"].unique())
        return [group for group in GROUPS if group in present]

    @property
    def simulated(self) -> list[str]:
        """The groups whose rows come from a model."""
        modelled = set(self.trials.loc[self.trials["simulated"], "group"].unique())
        return [group for group in GROUPS if group in modelled]

    @property
    def is_mixed(self) -> bool:
        """Whether simulated groups stand beside real ones."""
        return 0 < len(self.simulated) < len(self.groups)

    def label(self, group: str) -> str:
        """A group's name, marked where the report as a whole is not."""
        return f"{group} (simulated)" if self.is_mixed and group in self.simulated else group


def screen(trials: pd.DataFrame, names: frozenset[str]) -> Sample:
    """Leave out those in `names`, dropouts, and viewers who failed their attention checks."""
    if trials["correct"].isna().all():
        raise InputError(
            "`correct` is empty throughout, so this is a design that has not been played."
            " Play it with `sketchcomm serve`, or with `sketchcomm observe`."
        )
    is_answer = trials["correct"].notna() & (trials["condition"] != "attention")
    answers = trials[is_answer].astype({"correct": "int64"})
    people = _tally(trials, answers)
    left = answers[~find_excluded(trials, names)[is_answer]]
    finished = (people["answers"] >= people["usual"]) | (people["last"] >= people["usual_last"])
    # A model cannot lapse, and has the same answer to every showing of one drawing.
    is_model = people["simulated"] & (people["timed"] == 0)
    inattentive = people["passed"] < ATTENTION_SHARE * people["checks"]
    rules = [
        ("named in the exclusions", people.index.isin(names), ""),
        ("did not finish", ~finished | (people["answers"] == 0), "{answers} of {usual} trials"),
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
        reasons = excluded["reason"].value_counts()
        counts = name_some(f"{reason}: {count:,}" for reason, count in reasons.items())
        raise InputError(f"No participant is left to analyse ({counts}).")
    _refuse_mixtures(kept)
    sizes = people.join(kept["participant"].value_counts().rename("trials"), how="inner")
    gaps = sizes[sizes["trials"] < sizes["usual"]].reset_index()
    has_checks = people["checks"] > 0
    return Sample(
        trials=kept,
        excluded=excluded,
        gaps=gaps[["group", "participant", "trials", "usual"]],
        outliers=_find_outliers(answers[answers["participant"].map(finished)], kept),
        n_checked=int((has_checks & ~is_model).sum()),
        unchecked=int((has_checks & is_model).sum()),
    )


def _tally(trials: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    people = trials.groupby("participant", sort=False).agg(
        group=("group", "first"), simulated=("simulated", "any"), timed=("rt", "count")
    )
    checks = trials[trials["condition"] == "attention"].groupby("participant")["correct"]
    counts = [
        answers.groupby("participant")["trial"].agg(answers="size", last="max"),
        checks.agg(checks="size", passed="sum"),
    ]
    for count in counts:
        people[count.columns] = count.reindex(people.index, fill_value=0).astype("int64")
    # The standard is the commonest length among those who met control objects a second time,
    # if any did, so that neither many dropouts nor one stray row can set it.
    controls = answers[answers["condition"] == "control"].groupby("participant")["repetition"]
    retested = controls.nunique().reindex(people.index) > 1
    is_standard = retested | ~retested.groupby(people["group"]).transform("any")
    standard = people[is_standard & (people["answers"] > 0)].groupby("group")
    for column, usual in (("answers", "usual"), ("last", "usual_last")):
        modes = standard[column].agg(lambda values: values.mode().max())
        people[usual] = people["group"].map(modes).fillna(0).astype("int64")
    return people


def _refuse_mixtures(trials: pd.DataFrame) -> None:
    for group, rows in trials.groupby("group"):
        if rows["simulated"].nunique() > 1:
            modelled = rows.loc[rows["simulated"], "participant"].unique()
            raise InputError(
                f"The {group} group holds both real and simulated trials, and one mean of the two"
                f" would describe neither. Analyse them apart. Simulated: {name_some(modelled, 4)}."
            )


def _find_outliers(answers: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
    """Judged before any exclusion by name, so that excluding outliers never yields new ones."""
    accuracy = answers[answers["group"] == "communication"].groupby("pair")["correct"].mean()
    threshold = accuracy.mean() - OUTLIER_SDS * accuracy.std()
    low = accuracy[accuracy < threshold].rename("accuracy").reset_index()
    playing = kept.loc[kept["group"] == "communication", "pair"]
    return low.assign(threshold=threshold, excluded=~low["pair"].isin(playing))
