"""The findings in sentences, each worded no more strongly than its test supports."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from scipy.special import stdtrit

from experiments.reporting import format_effect, format_number, format_p
from experiments.study.trials import GROUPS

from .models import Model
from .partners import Partners
from .results import Results
from .screening import Sample
from .trends import RESPONSES, Trend

NOUNS = {
    "accuracy": "accuracy",
    "time": "time",
    "strokes": "the number of strokes",
    "words": "the number of words",
    "efficiency": "efficiency",
}
_MEMBERS = {
    "communication": "pair",
    "yoked": "yoked viewer",
    "shuffled": "shuffled viewer",
    "norming": "norming viewer",
}
# The verdicts for a positive b, a negative b, and p of .05 or more.
_CHANGE = ("rose", "fell", "did not clearly change")
_ORDER = ("higher", "lower", "not clearly different")
_LENGTH = ("longer", "shorter", _ORDER[2])
_SENTENCES = {
    "phase": ("Among {communication}, {measure} {verdict} from pre-test to post-test", _CHANGE),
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
_PATTERNS = {
    "partial pooling": (
        "This is the pattern of partial pooling: people treat a convention as their partner's own,"
        " and yet expect more of each new partner."
    ),
    "no pooling": (
        "This is closest to no pooling, in which people start afresh with each partner. The"
        " interval of the change over partners shows how much generalisation it leaves open."
    ),
    "complete pooling": (
        "This is closest to complete pooling, in which people carry on as if the partner were the"
        " same. The interval of the jump shows how large a one it leaves open."
    ),
    None: "These results single out none of the three models of pooling.",
}


def state_findings(found: Results) -> list[str]:
    """The few sentences that open the report. Other tests are in its tables."""
    trends = [trend for trend in found.trends if trend.measure != "efficiency"]
    tests = []
    if found.sample.has_tests:
        efficiency = [model for model in found.models if model.measure == "efficiency"]
        accuracy = [model for model in found.models if model.measure == "accuracy"]
        tests = [*state_comparisons(efficiency, found.sample)]
        tests = tests or [*state_comparisons(accuracy, found.sample)]
    sentences = [
        *(state_partners(found.partners) if found.partners else ()),
        *(sentence for trend in trends for sentence in _state_differences(trend, found)),
        *(_state_change(trend, found) for trend in trends if trend.repetition),
        *(sentence for trend in trends for sentence in _state_interactions(trend, found)),
    ]
    return [*sentences, *tests] if found.study.is_chosen else [*tests, *sentences]


def state_comparisons(
    models: list[Model], sample: Sample, *, formal: bool = False
) -> Iterator[str]:
    """The source's comparisons, with intervals, or if `formal` with their test statistics."""
    members = {group: name_member(group, sample) + "s" for group in GROUPS}
    for model in models:
        for name, effect in model.effects().items():
            if effect is not None:
                sentence, verdicts = _SENTENCES[name]
                claim = sentence.format(
                    measure=model.measure, verdict=_judge(effect, verdicts), **members
                )
                numbers = (
                    format_test(effect)
                    if formal
                    else _support(with_interval(effect), model.measure)
                )
                yield f"{claim}, {numbers}." if formal else f"{claim} ({numbers})."


def state_partners(partners: Partners) -> Iterator[str]:
    noun, unit = NOUNS[partners.unit], partners.unit
    claims = {
        "jump": (
            f"With a new partner, {noun} {{}}",
            ("jumped up", "fell, as it may with practice alone", _CHANGE[2]),
            "",
        ),
        "generalisation": (
            f"In first repetitions, {noun} {{}} from partner to partner",
            _CHANGE,
            " per partner",
        ),
        "jump_change": (
            "The jump itself {} over swaps",
            ("grew", "shrank", _CHANGE[2]),
            " per swap",
        ),
    }
    for name, (claim, verdicts, per) in claims.items():
        if effect := partners.effects[name]:
            yield f"{claim.format(_judge(effect, verdicts))} ({_support(effect, unit, per)})."
        if name == "generalisation" and effect and partners.effects["jump"]:
            yield _PATTERNS[partners.pattern]


def _state_change(trend: Trend, found: Results) -> str:
    assert trend.repetition
    measure, design = trend.measure, found.design
    rows = design.compared.dropna(subset=RESPONSES[measure])
    counts = rows.groupby("practice").size()
    # A repetition that few reached would say little of where the others ended.
    rows = rows[rows["practice"].isin(counts.index[counts >= counts.max() / 4][[0, -1]])]
    # The same games at both ends, so that who dropped out cannot pass for change.
    has_both = rows.groupby("game")["practice"].transform("nunique") == 2
    means = rows[has_both].groupby("practice")[RESPONSES[measure]].mean()
    ends = [format_mean(math.exp(mean) if measure == "time" else mean, measure) for mean in means]
    over = "over repetitions" + " with one partner" * design.has_stages
    if len(found.sample.groups) > len(design.groups):
        over += f" among {name_member(design.groups[0], found.sample)}s"
    among = " among those who reached the end" * (not has_both.all())
    span = f", going from {' to '.join(ends)}{among}" * bool(ends)
    support = _support(trend.repetition, measure, " per repetition")
    verdict = _judge(trend.repetition, _CHANGE)
    return f"{NOUNS[measure].capitalize()} {verdict} {over}{span} ({support})."


def _state_differences(trend: Trend, found: Results) -> Iterator[str]:
    measure, levels, tests = trend.measure, found.design.levels, trend.differences
    noun, order = NOUNS[measure].capitalize(), _LENGTH if measure == "time" else _ORDER
    if len(levels) > 2 and tests:
        tests = {level: test for level, test in tests.items() if test["p_holm"] < 0.05}
        if not tests:
            yield f"{noun} did not clearly differ between “{levels[0]}” and any other level."
    means = found.conditions[found.conditions["measure"] == measure].set_index("level")["mean"]
    for level, test in tests.items():
        this, base = (f"“{one}” ({format_mean(means[one], measure)})" for one in (level, levels[0]))
        than = "than for" if test["p_holm"] < 0.05 else "and"
        verdict = _judge(test, order)
        yield f"{noun} was {verdict} for {this} {than} {base}: {_support(test, measure)}."


def _state_interactions(trend: Trend, found: Results) -> Iterator[str]:
    for level, test in trend.interactions.items():
        if test["p_holm"] < 0.05:
            yield (
                f"Over repetitions, {NOUNS[trend.measure]} had a {_judge(test, _ORDER)} slope for"
                f" “{level}” than for “{found.design.levels[0]}”"
                f" ({_support(test, trend.measure, ' per repetition')})."
            )


def _judge(effect: Mapping[str, Any], verdicts: tuple[str, ...]) -> str:
    return verdicts[int(effect["b"] < 0) if effect.get("p_holm", effect["p"]) < 0.05 else 2]


def _support(effect: Mapping[str, Any], measure: str, per: str = "") -> str:
    size, interval = format_size(effect, measure)
    p = effect.get("p_holm", effect["p"])
    return f"{size}{per}, 95% CI {interval}, {format_p(p)}" + " (Holm)" * (p != effect["p"])


def with_interval(effect: dict[str, Any]) -> dict[str, Any]:
    """An effect with the 95% interval that agrees with its p."""
    margin = effect["se"] * stdtrit(effect.get("df", 1e9), 0.975)
    return {"low": effect["b"] - margin, "high": effect["b"] + margin} | effect


def format_size(effect: Mapping[str, Any], measure: str) -> tuple[str, str]:
    """An effect and its interval, in the units that a reader thinks in."""
    numbers = [float(effect[name]) for name in ("b", "low", "high")]
    if measure == "accuracy":
        b, low, high = (format_number(math.exp(min(one, 50))) for one in numbers)
        return f"odds ratio {b}", f"[{low}, {high}]"
    if measure == "time":
        b, low, high = (f"{math.expm1(min(one, 50)):+.1%}" for one in numbers)
    else:
        b, low, high = ("+" * (one > 0) + format_number(one) for one in numbers)
        b += " z units" if measure == "efficiency" else f" {measure}"
    return b, f"[{low}, {high}]"


def format_mean(mean: float, measure: str) -> str:
    if measure == "accuracy":
        return f"{mean:.1%}"
    return format_number(float(mean)) + " s" * (measure == "time")


def format_test(effect: Mapping[str, Any]) -> str:
    if "df" in effect:
        return format_effect({"t": effect["b"] / effect["se"], **effect})
    return f"b = {format_number(effect['b'])}, z = {effect['z']:.2f}, {format_p(effect['p'])}"


def name_member(group: str, sample: Sample) -> str:
    return "simulated " * (group in sample.simulated) + _MEMBERS[group]
