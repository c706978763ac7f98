"""The findings, notes and methods paragraph, in sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from experiments.reporting import format_effect, format_number, format_p, plural
from experiments.study.trials import GROUPS
from plumbing import name_some

from .models import Model
from .screening import ATTENTION_SHARE, OUTLIER_SDS, Sample, count_reasons

_MEMBERS = {
    "communication": "pair",
    "yoked": "yoked viewer",
    "shuffled": "shuffled viewer",
    "norming": "norming viewer",
}
# The verdicts for a positive b, a negative b, and p of .05 or more.
_ORDER = ("higher", "lower", "not clearly different")
_SENTENCES = {
    "phase": (
        "Among {communication}, {measure} {verdict} from pre-test to post-test",
        ("rose", "fell", "did not clearly change"),
    ),
    "phase_by_condition": (
        "Their gain in {measure} was {verdict} for repeated than for control objects",
        _ORDER,
    ),
    "yoked_vs_shuffled": (
        "The gain in {measure} per repetition was {verdict} for {shuffled} than for {yoked}",
        _ORDER,
    ),
    "communication_vs_yoked": (
        "The gain in {measure} per repetition was {verdict} for {yoked} than for {communication}",
        _ORDER,
    ),
}


def state_findings(models: list[Model], sample: Sample) -> Iterator[str]:
    """A sentence for each fitted effect, worded no more strongly than it supports."""
    members = {group: _name_member(group, sample) + "s" for group in GROUPS}
    for model in models:
        for name, effect in model.effects().items():
            if effect is not None:
                sentence, verdicts = _SENTENCES[name]
                verdict = verdicts[int(effect["b"] < 0) if effect["p"] < 0.05 else 2]
                claim = sentence.format(measure=model.measure, verdict=verdict, **members)
                yield f"{claim}, {_format_test(effect)}."


def describe_outliers(sample: Sample) -> str:
    outliers = sample.outliers
    if outliers.empty:
        return f"No pair's accuracy was more than {OUTLIER_SDS} SD below the mean."
    n_out = int(outliers["excluded"].sum())
    fate = {0: "none was excluded", len(outliers): "each was excluded"}
    return (
        f"{plural(len(outliers), 'pair')} had an accuracy more than {OUTLIER_SDS} SD below the"
        f" mean (under {outliers['threshold'].iloc[0]:.1%}), and"
        f" {fate.get(n_out, f'{n_out} of these were excluded')}."
    )


def list_notes(sample: Sample, models: list[Model]) -> list[str]:
    """What a reader of the numbers must know."""
    notes = []
    if sample.is_mixed:
        real = [group for group in sample.groups if group not in sample.simulated]
        notes.append(
            f"Simulated: {', '.join(sample.simulated)}. Real: {', '.join(real)}."
            " A comparison between these compares a model with people."
        )
    if len(sample.excluded):
        notes.append(
            f"Excluded {plural(len(sample.excluded), 'participant')}, listed in exclusions.csv"
            f" ({count_reasons(sample.excluded)})."
        )
    if len(sample.gaps):
        missing = int((sample.gaps["usual"] - sample.gaps["trials"]).sum())
        notes.append(
            f"Kept {plural(len(sample.gaps), 'participant')} with {plural(missing, 'trial')}"
            " missing, unanswered or on an excluded pair's drawings."
        )
    if sample.n_interrupted:
        notes.append(
            f"Left out the times of {plural(sample.n_interrupted, 'interrupted trial')}, in which"
            " a connection was lost."
        )
    notes += _note_unscored(sample)
    if len(kept := sample.outliers[~sample.outliers["excluded"]]):
        notes.append(
            f"{describe_outliers(sample)} Still in: {name_some(kept['pair'])}. If this rule has not"
            " yet been applied to the table, run again and exclude outliers.csv."
        )
    failed: dict[tuple[str, str], list[str]] = {}
    for model in models:
        if model.fit is None:
            failed.setdefault((model.comparison.title, model.reason), []).append(model.measure)
    unfitted = [
        f"{title}: no model of {' or '.join(measures)}, as {reason}."
        for (title, reason), measures in failed.items()
    ]
    return [*notes, "\n".join(unfitted)] if unfitted else notes


def _note_unscored(sample: Sample) -> list[str]:
    trials = sample.trials
    timed = trials[trials["rt"].notna().groupby(trials["group"]).transform("any")]
    notes = []
    if (n_untimed := int(timed["rt"].isna().sum()) - sample.n_interrupted) > 0:
        notes.append(f"Counted {plural(n_untimed, 'trial')} without a time towards accuracy only.")
    repeated = timed[(timed["condition"] == "repeated") & timed["rt"].notna()]
    if len(names := repeated.loc[repeated["bis_gain"].isna(), "participant"].unique()):
        notes.append(
            f"Left {plural(len(names), 'participant')} out of the group comparisons of efficiency,"
            f" for lack of a timed pre-test on repeated objects: {name_some(names)}."
        )
    return notes


def write_methods(sample: Sample, changes: pd.DataFrame, models: list[Model]) -> str:
    trials = sample.trials
    sizes = trials.groupby("group")["participant"].nunique()
    who = [plural(int(sizes[group]), _name_member(group, sample)) for group in sample.groups]
    sentences = [f"We analysed {plural(len(trials), 'trial')} from {_join(who)}."]
    sentences.append("Participants had to reach the end of their design.")
    if sample.n_checked:
        sentences.append(
            f"Viewers had to answer at least {ATTENTION_SHARE:.0%} of their attention checks"
            " correctly; the checks entered no other analysis."
        )
    if len(sample.excluded):
        left_out = plural(len(sample.excluded), "participant")
        sentences.append(f"We excluded {left_out} ({count_reasons(sample.excluded)}).")
    else:
        sentences.append("Nobody was excluded.")
    if sample.n_interrupted:
        sentences.append(
            f"The times of {plural(sample.n_interrupted, 'trial')} in which a connection was lost"
            " were left out."
        )
    if "communication" in sample.groups:
        sentences.append(describe_outliers(sample))
    sentences += _describe_models([model for model in models if model.fit is not None])
    sentences += _describe_changes(changes, sample)
    sentences += state_findings(models, sample)
    return " ".join(sentences)


def _describe_models(models: list[Model]) -> Iterator[str]:
    measures = {model.measure for model in models}
    if "efficiency" in measures:
        yield (
            "Efficiency was the balanced integration score, z(correct) − z(time), standardised"
            " within each participant. To compare pre-test with post-test it was computed over all"
            " trials from raw times; to compare groups, over repeated objects from log times, less"
            " the participant's pre-test mean. It was analysed with linear mixed models, fitted by"
            " REML in sketchcomm, with Satterthwaite degrees of freedom."
        )
    if "accuracy" in measures:
        yield "Accuracy was analysed with logistic mixed models (Laplace fits, Wald tests)."
    if any("phase" in model.comparison.terms for model in models):
        yield "Phase (post) and condition (repeated) were coded −0.5 and +0.5."
    if any("phase" not in model.comparison.terms for model in models):
        yield "The group that a formula names was coded 1, and the other 0."
    for model in models:
        assert model.fit is not None
        yield (
            f"To compare {model.comparison.title.lower()} on {model.measure}, the model was"
            f" {model.fit.formula}{', and the fit was singular' * model.fit.singular}."
        )


def _describe_changes(changes: pd.DataFrame, sample: Sample) -> Iterator[str]:
    for (group, condition), rows in changes.groupby(["group", "condition"], sort=False):
        if condition == "repeated" or group == "communication":
            by = rows.set_index("measure")[["first", "last"]].to_dict("index")
            sentence = "For {} on {} objects, accuracy went from {first:.1%} to {last:.1%}".format(
                _name_member(str(group), sample) + "s", condition, **by["accuracy"]
            )
            if "time" in by:
                times = " and geometric mean time from {first:.2f} to {last:.2f} s"
                sentence += times.format(**by["time"])
            yield sentence + "."


def _name_member(group: str, sample: Sample) -> str:
    return "simulated " * (group in sample.simulated) + _MEMBERS[group]


def _format_test(effect: dict[str, Any]) -> str:
    if "t" in effect:
        return format_effect(effect)
    return f"b = {format_number(effect['b'])}, z = {effect['z']:.2f}, {format_p(effect['p'])}"


def _join(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
