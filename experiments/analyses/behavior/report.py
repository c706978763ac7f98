"""The tables and sections of the behaviour report."""

from functools import partial

import pandas as pd

from experiments.reporting import (
    Block,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    model_tables,
    plural,
)
from plumbing import name_some

from .figures import draw_curves, draw_participants, draw_tests
from .models import Model
from .prose import describe_outliers, state_findings, write_methods
from .screening import Sample


def tabulate_effects(models: list[Model]) -> pd.DataFrame:
    """A row for each fitted effect. Logistic models have z, and so no df."""
    rows = [
        {"measure": model.measure, "result": name, "t or z": effect.get("t", effect.get("z"))}
        | effect
        for model in models
        for name, effect in model.effects().items()
        if effect is not None
    ]
    columns = ["measure", "result", "n", "b", "se", "t or z", "df", "p", "singular"]
    return pd.DataFrame(rows, columns=columns)


def tabulate_changes(changes: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """Accuracy and time from pre-test to post-test, as text."""
    rows = []
    for (group, condition), part in changes.groupby(["group", "condition"], sort=False):
        by = part.set_index("measure").to_dict("index")
        accuracy = by["accuracy"]
        gain = f"{100 * accuracy['change']:+.1f}"
        if pd.notna(accuracy["low"]):
            gain += f" ({100 * accuracy['low']:.1f} to {100 * accuracy['high']:.1f})"
        rows.append(
            {
                "group": sample.label(str(group)),
                "objects": condition,
                "participants": accuracy["n"],
                "accuracy": "{first:.1%} to {last:.1%}".format(**accuracy),
                "gain in points (95%)": gain,
            }
        )
        if "time" in by:
            rows[-1]["seconds"] = "{first:.2f} to {last:.2f}".format(**by["time"])
    return pd.DataFrame(rows)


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
        reasons = sample.excluded["reason"].value_counts()
        notes.append(
            f"Excluded {plural(len(sample.excluded), 'participant')}, listed in exclusions.csv"
            f" ({name_some(f'{reason}: {count:,}' for reason, count in reasons.items())})."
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


def report_sections(
    sample: Sample, curves: pd.DataFrame, changes: pd.DataFrame, models: list[Model]
) -> list[Section]:
    fits = [
        block
        for model in models
        if model.fit is not None
        for block in model_tables(f"{model.comparison.title}, {model.measure}", model.fit)
    ]
    sections = [
        Section("Results", _show_results(sample, curves, changes, models)),
        Section("Participants", _show_participants(sample)),
        Section("Models", fits),
        Section("Methods paragraph", [Methods(write_methods(sample, changes, models))]),
    ]
    return [section for section in sections if section.blocks]


def _show_results(
    sample: Sample, curves: pd.DataFrame, changes: pd.DataFrame, models: list[Model]
) -> list[Block]:
    blocks: list[Block] = []
    if (curves["condition"] == "repeated").any():
        caption = "Repeated objects. Means with 95% bands from resampling whole participants."
        blocks.append(Plot("repetitions", partial(draw_curves, curves, sample), caption))
    for measure in ("efficiency", "accuracy"):
        chosen = [model for model in models if model.measure == measure]
        if findings := " ".join(state_findings(chosen, sample)):
            blocks.append(Text(findings))
    blocks += map(Note, list_notes(sample, models))
    if len(effects := tabulate_effects(models)):
        caption = (
            "Efficiency is in z units and accuracy in log odds. In a comparison of groups, b is"
            " the second group's change per repetition minus the first's."
        )
        blocks.append(Tabulation(effects, caption))
    game = changes[changes["group"] == "communication"]
    if game["condition"].nunique() == 2:
        caption = "The game's pre-test and post-test. Means with 95% intervals."
        blocks.append(Plot("pre_post", partial(draw_tests, curves), caption))
    if len(changes):
        caption = "From pre-test to post-test. Times are geometric means."
        blocks.append(Tabulation(tabulate_changes(changes, sample), caption))
    return blocks


def _show_participants(sample: Sample) -> list[Block]:
    caption = "The participants who were analysed."
    caption += " The dotted line is the outlier threshold." * bool(len(sample.outliers))
    blocks: list[Block] = [Plot("participants", partial(draw_participants, sample), caption)]
    if len(sample.excluded):
        blocks.append(Tabulation(sample.excluded, "Excluded participants"))
    else:
        blocks.append(Text("Nobody was excluded."))
    if sample.unchecked:
        viewers = plural(sample.unchecked, "model viewer")
        blocks.append(Text(f"The attention rule is for people, and was not applied to {viewers}."))
    if len(sample.gaps):
        blocks.append(Tabulation(sample.gaps, "Kept, with fewer trials than is usual"))
    if "communication" in sample.groups:
        blocks.append(Text(describe_outliers(sample)))
    if len(sample.outliers):
        blocks.append(Tabulation(sample.outliers))
    return blocks
