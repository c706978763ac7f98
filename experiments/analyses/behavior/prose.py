"""The notes and the methods paragraph."""

from collections.abc import Iterator

import pandas as pd

from experiments.reporting import plural
from plumbing import name_some

from .findings import NOUNS, format_test, name_member, state_comparisons
from .models import Model
from .results import Results
from .screening import ATTENTION_SHARE, OUTLIER_SDS, Sample, count_reasons


def describe_outliers(found: Results) -> str:
    outliers, member = found.sample.outliers, found.member
    if outliers.empty:
        return f"No {member}'s accuracy was more than {OUTLIER_SDS} SD below the mean."
    n_out = int(outliers["excluded"].sum())
    fate = {0: "none was excluded", len(outliers): "each was excluded"}
    return (
        f"{plural(len(outliers), member)} had an accuracy more than {OUTLIER_SDS} SD below the"
        f" mean (under {outliers['threshold'].iloc[0]:.1%}), and"
        f" {fate.get(n_out, f'{n_out} of these were excluded')}."
    )


def list_notes(found: Results) -> list[str]:
    """What a reader of the numbers must know."""
    sample = found.sample
    notes = [" ".join(found.study.notes)] * bool(found.study.notes) + found.design.notes
    notes += [" ".join(found.study.left_out)] * bool(found.study.left_out)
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
    if len(sample.gaps) and not found.study.has_end:
        notes.append(
            f"Kept {plural(len(sample.gaps), 'participant')} with fewer trials than is usual."
        )
    elif len(sample.gaps):
        missing = int((sample.gaps["usual"] - sample.gaps["trials"]).sum())
        notes.append(
            f"Kept {plural(len(sample.gaps), 'participant')} with {plural(missing, 'trial')}"
            " missing, unanswered or on an excluded pair's drawings."
        )
    if sample.n_unanswered and not found.study.has_end:
        notes.append(f"Left {plural(sample.n_unanswered, 'trial')} with no answer out of accuracy.")
    if sample.n_interrupted:
        notes.append(
            f"Left out the times of {plural(sample.n_interrupted, 'interrupted trial')}, in which"
            " a connection was lost."
        )
    notes += _note_unscored(sample)
    if len(kept := sample.outliers[~sample.outliers["excluded"]]):
        notes.append(
            f"{describe_outliers(found)} Still in: {name_some(kept['pair'])}. If this rule has not"
            " yet been applied to the table, run again and exclude outliers.csv."
        )
    failed: dict[tuple[str, str], list[str]] = {}
    for model in found.models:
        if model.fit is None and sample.has_tests:
            failed.setdefault((model.comparison.title, model.reason), []).append(model.measure)
    for trend in found.trends:
        if trend.fit is None:
            failed.setdefault(("Repetitions and conditions", trend.reason), []).append(
                trend.measure
            )
    for name, reason in found.partners.reasons.items() if found.partners else ():
        failed.setdefault(("Partners", reason), []).append(name.replace("_", " "))
    unfitted = [
        f"{title}: no model of {' or '.join(measures)}, as {reason}."
        for (title, reason), measures in failed.items()
    ]
    return [*notes, "\n".join(unfitted)] if unfitted else notes


def _note_unscored(sample: Sample) -> list[str]:
    trials = sample.trials[["group", "participant", "condition", "rt", "bis_gain"]]
    timed = trials[trials["rt"].notna().groupby(trials["group"]).transform("any")]
    notes = []
    if (n_untimed := int(timed["rt"].isna().sum()) - sample.n_interrupted) > 0:
        notes.append(f"Counted {plural(n_untimed, 'trial')} without a time towards accuracy only.")
    repeated = timed[(timed["condition"] == "repeated") & timed["rt"].notna()]
    names = repeated.loc[repeated["bis_gain"].isna(), "participant"].unique()
    if len(names) and len(sample.groups) > 1:
        notes.append(
            f"Left {plural(len(names), 'participant')} out of the group comparisons of efficiency,"
            f" for lack of a timed pre-test on repeated objects: {name_some(names)}."
        )
    return notes


def write_methods(found: Results) -> str:
    sample, member = found.sample, found.member
    sizes = sample.trials.groupby("group")["game"].nunique()
    who = [plural(int(sizes[group]), name_member(group, sample)) for group in sample.groups]
    if sample.groups == ["communication"] and not sample.has_tests:
        who = [plural(int(sizes.iloc[0]), member)]
    rows = "answer" if "message" in found.design.rows else "trial"
    sentences = [f"We analysed {plural(len(sample.trials), rows)} from {_join(who)}."]
    sentences += found.study.left_out
    sentences.append(
        "Participants had to reach the end of their design."
        if found.study.has_end
        else "Stopping early was no ground for exclusion."
    )
    if sample.n_checked:
        sentences.append(
            f"Viewers had to answer at least {ATTENTION_SHARE:.0%} of their attention checks"
            " correctly; the checks entered no other analysis."
        )
    if len(sample.excluded):
        left_out = plural(len(sample.excluded), "participant")
        sentences.append(f"We excluded {left_out} ({count_reasons(sample.excluded)}).")
    else:
        sentences.append(f"Nobody {'else ' * bool(found.study.left_out)}was excluded.")
    if sample.n_interrupted:
        sentences.append(
            f"The times of {plural(sample.n_interrupted, 'trial')} in which a connection was lost"
            " were left out."
        )
    if "communication" in sample.groups and "accuracy" in found.design.measures:
        sentences.append(describe_outliers(found))
    sentences.append(found.study.clock)
    if sample.has_tests:
        sentences += _describe_models([model for model in found.models if model.fit is not None])
        sentences += _describe_changes(found.changes, sample)
        sentences += state_comparisons(found.models, sample, formal=True)
    sentences += _describe_trends(found)
    return " ".join(filter(None, sentences))


def _describe_trends(found: Results) -> Iterator[str]:
    design, member = found.design, found.member
    fits = {trend.measure: trend.fit for trend in found.trends if trend.fit}
    if not fits:
        return
    which = ""
    if design.is_partial:
        who = _join([name_member(group, found.sample) + "s" for group in design.groups])
        which = (
            f" among {who}" + ", without objects seen only in the tests" * found.sample.has_tests
        )
    varies = f"{found.study.by} ({'within' if design.is_within else 'between'} {member}s)"
    tested = ["repetition"] * ("practice" in design.rows) + [varies] * bool(design.levels)
    yield (
        f"To test {_join(tested)}{which}, we fitted mixed models in sketchcomm, with the {member}"
        " as the independent unit, and a random slope for every effect that varied within"
        f" {member}s. Predictors were centred."
        + " Practice was the repetition." * ("practice" in design.rows and not design.has_stages)
        + " Practice was the repetition with the current partner." * design.has_stages
        + " Since some games stopped early, bend was its quadratic trend." * ("bend" in design.rows)
    )
    details = {
        "accuracy": "Accuracy had a logistic model.",
        "time": "Times were logged, and their means are geometric.",
        "strokes": "Empty drawings had no number of strokes.",
        "words": "Words were the sender's, without punctuation; a trial with none had no count.",
        "efficiency": "In these models, efficiency was z(correct) − z(log time) over all trials.",
    }
    yield from (details[measure] for measure in fits)
    yield (
        "Tests used Student's t, with Satterthwaite's degrees of freedom for linear models (REML),"
        f" and never more than the number of {member}s allows."
    )
    if len(design.levels) > 2:
        yield f"Each level was set against “{design.levels[0]}”, with Holm's correction."
    alike: dict[str, list[str]] = {}
    for measure, fit in fits.items():
        alike.setdefault(fit.formula.partition("~ ")[2], []).append(NOUNS[measure])
    yield from (f"For {_join(nouns)}, the terms were {terms}." for terms, nouns in alike.items())
    if found.partners and found.partners.fits:
        formulas = _join([fit.formula for fit in found.partners.fits.values()])
        yield (
            "The jump was the first repetition with a new partner minus the last with the old, and"
            f" generalisation the slope of first repetitions over partners. The models were"
            f" {formulas}."
        )
    tests = [
        f"{measure}, {name}: {format_test(test)}"
        for measure, name, test in found.list_trend_tests()
    ]
    yield f"The results were as follows. {'; '.join(tests)[:1].upper()}{'; '.join(tests)[1:]}."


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
        by = rows.set_index("measure")[["first", "last"]].to_dict("index")
        if "accuracy" in by and (condition == "repeated" or group == "communication"):
            sentence = "For {} on {} objects, accuracy went from {first:.1%} to {last:.1%}".format(
                name_member(str(group), sample) + "s", condition, **by["accuracy"]
            )
            if "time" in by:
                times = " and geometric mean time from {first:.2f} to {last:.2f} s"
                sentence += times.format(**by["time"])
            yield sentence + "."


def _join(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
