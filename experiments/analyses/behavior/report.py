"""The behaviour report: its sections and tables."""

from functools import partial

import pandas as pd

from experiments.reporting import (
    Block,
    Findings,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    model_tables,
    plural,
)

from . import figures
from .findings import format_mean, format_size, state_comparisons, state_findings, with_interval
from .prose import describe_outliers, list_notes, write_methods
from .results import Results
from .screening import Sample

_COMPARISONS = {
    "phase": "post-test against pre-test",
    "phase_by_condition": "that gain, for repeated against control objects",
    "yoked_vs_shuffled": "shuffled against yoked viewers, per repetition",
    "communication_vs_yoked": "yoked viewers against pairs, per repetition",
}
_Test = tuple[str, str, dict[str, float]]


def tabulate_effects(found: Results) -> pd.DataFrame:
    """A row for each test, in the units of its model."""
    rows = [
        {"measure": measure, "result": name, "t or z": effect.get("t", effect.get("z"))} | effect
        for measure, name, effect in (*_list_comparisons(found), *found.list_trend_tests())
    ]
    columns = ["measure", "result", "n", "b", "se", "t or z", "df", "p", "singular"]
    return pd.DataFrame(rows, columns=columns)


def _list_comparisons(found: Results) -> list[_Test]:
    return [
        (model.measure, name, effect)
        for model in found.models
        for name, effect in model.effects().items()
        if effect is not None
    ]


def _tabulate_sizes(tests: list[_Test]) -> pd.DataFrame:
    """The same tests, in the units that a reader thinks in."""
    table = pd.DataFrame(
        (
            (
                measure,
                _COMPARISONS.get(name, name),
                *format_size(with_interval(test), measure),
                test["p"],
            )
            for measure, name, test in tests
        ),
        columns=["measure", "comparison", "effect", "95% CI", "p"],
    )
    holm = pd.Series([test.get("p_holm", test["p"]) for *_, test in tests])
    return table if holm.equals(table["p"]) else table.assign(p_holm=holm)


def tabulate_conditions(found: Results) -> pd.DataFrame:
    """Each level's means, with their intervals, as text."""

    def describe(row: pd.Series[float], measure: str) -> str:
        mean, low, high = (format_mean(row[name], measure) for name in ("mean", "low", "high"))
        return mean if pd.isna(row["low"]) else f"{mean} ({low} to {high})"

    rows = found.conditions
    cells = rows.assign(text=[describe(row, row["measure"]) for _, row in rows.iterrows()])
    table = cells.pivot(index="level", columns="measure", values="text").fillna("")
    table = table.reindex(index=found.design.levels or [""], columns=found.design.measures)
    if not found.design.levels:
        return table.reset_index(drop=True)
    return table.rename_axis(
        index=found.study.by.capitalize().replace("_", " "), columns=None
    ).reset_index()


def tabulate_changes(changes: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """Accuracy and time from pre-test to post-test, as text."""
    rows = []
    for (group, condition), part in changes.groupby(["group", "condition"], sort=False):
        by = part.set_index("measure").to_dict("index")
        if not (accuracy := by.get("accuracy")):
            continue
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


def report_sections(found: Results) -> list[Section]:
    findings = state_findings(found) or ["These trials allow no test. The notes below say why."]
    opening: list[Block] = [Findings(findings), *_show_repetitions(found), *_show_partners(found)]
    sections = [
        Section("Findings", [*opening, *map(Note, list_notes(found))]),
        Section("Pre-test, post-test and groups", _show_comparisons(found)),
        Section("Repetitions and conditions", _show_trends(found)),
        Section("Participants", _show_participants(found)),
        Section("Models", _show_models(found)),
        Section("Methods paragraph", [Methods(write_methods(found))]),
    ]
    return [section for section in sections if section.blocks]


def _show_repetitions(found: Results) -> list[Block]:
    design, clock = found.design, found.study.clock
    if found.means.empty:
        if not (found.curves["condition"] == "repeated").any():
            return []
        caption = (
            f"Repeated objects. Means with 95% bands from resampling whole participants. {clock}"
        )
        return [
            Plot("repetitions", partial(figures.draw_curves, found.curves, found.sample), caption)
        ]
    if found.means["repetition"].nunique() < 2:
        return _show_conditions(found)
    swaps = []
    if design.has_stages:
        starts = design.rows.groupby("stage")["repetition"].min().iloc[1:]
        swaps = (starts[starts > design.rows["repetition"].min()] - 0.5).tolist()
    caption = f"Means with 95% bands from resampling whole {found.member}s."
    caption += " Partners changed at the dotted lines." * bool(swaps)
    fullest = found.means.groupby(["level", "measure"])["n"].transform("max")
    shown = found.means[found.means["n"] >= fullest / 10]
    caption += " Repetitions with very few trials are in means.csv." * (len(shown) < len(fullest))
    draw = partial(figures.draw_levels, shown, design.levels, swaps)
    return [Plot("repetitions", draw, f"{caption} {clock}")]


def _show_conditions(found: Results) -> list[Block]:
    draw = partial(figures.draw_conditions, found.conditions, found.design.levels)
    caption = f"Means over all trials, with 95% intervals from resampling whole {found.member}s."
    return [Plot("conditions", draw, caption)] if found.design.levels else []


def _show_partners(found: Results) -> list[Block]:
    if found.partners is None:
        return []
    caption = (
        "Messages with each partner, beside three models of learning from partners (Hawkins, 2019,"
        " chapter 2). The models are not fitted: only the shapes can be compared. Without pooling,"
        " each partner is a fresh start. With complete pooling, a swap makes no difference."
    )
    return [Plot("partners", partial(figures.draw_partners, found.partner_means), caption)]


def _show_comparisons(found: Results) -> list[Block]:
    if not found.sample.has_tests:
        return []
    blocks: list[Block] = []
    accuracy = [model for model in found.models if model.measure == "accuracy"]
    if sentences := " ".join(state_comparisons(accuracy, found.sample)):
        blocks.append(Text(sentences))
    if tests := _list_comparisons(found):
        blocks.append(Tabulation(_tabulate_sizes(tests), "The comparisons."))
    game = found.changes[found.changes["group"] == "communication"]
    if {"repeated", "control"} <= set(game["condition"]):
        caption = "The game's pre-test and post-test. Means with 95% intervals."
        blocks.append(Plot("pre_post", partial(figures.draw_tests, found.tests), caption))
    if len(changes := tabulate_changes(found.changes, found.sample)):
        blocks.append(Tabulation(changes, "From pre-test to post-test. Times are geometric means."))
    return blocks


def _show_trends(found: Results) -> list[Block]:
    blocks: list[Block] = []
    if tests := list(found.list_trend_tests()):
        caption = "Every test. A difference between conditions is that at the middle repetition."
        blocks.append(Tabulation(_tabulate_sizes(tests), caption))
    if len(found.means) and found.means["repetition"].nunique() > 1:
        blocks += _show_conditions(found)
    return [*blocks, Tabulation(tabulate_conditions(found), "Means, with 95% intervals.")]


def _show_models(found: Results) -> list[Block]:
    fits = [
        *((f"{m.comparison.title}, {m.measure}", m.fit, "efficiency") for m in found.models),
        *((f"Repetitions and conditions, {t.measure}", t.fit, "measures") for t in found.trends),
        *(
            (f"Partners, {name.replace('_', ' ')}", fit, "partners")
            for name, fit in (found.partners.fits if found.partners else {}).items()
        ),
    ]
    tables = [
        block
        for title, fit, file in fits
        if fit is not None
        for block in model_tables(title, fit, f"The rows are in {file}.csv.")
    ]
    advice = (
        "To refit a model, give its table and formula to sketchcomm's fit, with the binomial family"
        " for accuracy. These are its p values. For repetitions, conditions and partners, the tests"
        " above have no more degrees of freedom than the games give, so their p can be larger."
    )
    return [Text(advice), *tables] if tables else []


def _show_participants(found: Results) -> list[Block]:
    sample, is_scored = found.sample, "accuracy" in found.design.measures
    members = "participants" if len(sample.groups) > 1 else f"{found.member}s"
    caption = f"The {members} that were analysed."
    caption += " The dotted line is the outlier threshold." * bool(len(sample.outliers))
    blocks: list[Block] = []
    if is_scored:
        blocks.append(
            Plot("participants", partial(figures.draw_participants, sample, members), caption)
        )
    blocks += map(Text, found.study.left_out)
    if len(sample.excluded):
        blocks.append(Tabulation(sample.excluded, "Excluded participants"))
    else:
        blocks.append(Text(f"Nobody {'else ' * bool(found.study.left_out)}was excluded."))
    if sample.unchecked:
        viewers = plural(sample.unchecked, "model viewer")
        blocks.append(Text(f"The attention rule is for people, and was not applied to {viewers}."))
    if len(sample.gaps):
        blocks.append(Tabulation(sample.gaps, "Kept, with fewer trials than is usual"))
    if "communication" in sample.groups and is_scored:
        blocks.append(Text(describe_outliers(found)))
    if len(sample.outliers):
        blocks.append(Tabulation(sample.outliers))
    return blocks
