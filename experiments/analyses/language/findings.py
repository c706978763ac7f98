"""Each result in plain sentences, with its size and interval."""

from collections.abc import Callable

import numpy as np

from experiments.reporting import format_interval, format_p, plural
from experiments.stats.permutation import FEWEST_GAMES, Verdict

from .corpus import Corpus
from .figures import TAGS, common_tags
from .result import Result

# How each test's effect is shown: what it is, and its conversion to that unit.
EFFECTS: dict[str, tuple[str, Callable[[float], str]]] = {
    "length": ("Words, last repetition less first", "{:+.1f}".format),
    "replies": ("Trials with a reply, last less first (points)", lambda x: f"{100 * x:+.1f}"),
    "feedback": ("Length after an error, against a right answer", lambda x: f"{np.expm1(x):+.0%}"),
    "parts_of_speech": (
        "Closed-class words, last less first (points)",
        lambda x: f"{100 * x:+.1f}",
    ),
    "dropped_words": ("Path between dropped words, less chance", "{:+.2f}".format),
    "distinctiveness": ("Survival of distinctive words (points)", lambda x: f"{100 * x:+.1f}"),
    "entropy": ("Differing words, net of target and sender (points)", lambda x: f"{100 * x:+.1f}"),
    "separation": ("Cosine in a game, net of target and sender", "{:+.3f}".format),
}


def show_interval(name: str, test: Verdict) -> str:
    show = EFFECTS[name][1]
    return f"[{show(test.low)}, {show(test.high)}]" if np.isfinite(test.low) else "unbounded"


def state_finding(name: str, result: Result, corpus: Corpus) -> str:
    """What one analysis found."""
    values, test, span = result.values, result.test, corpus.span
    staged = " of a stage" * ("stage" in corpus.trials)

    def verdict(below: str, above: str, unclear: str, unit: str = "") -> str:
        """The claim that the test allows, and its evidence."""
        if test is None:
            return "The design leaves nothing to compare within a game, so there is no test."
        size = EFFECTS[name][1](test.estimate) + unit
        if not np.isfinite(test.low):
            few = plural(test.pairs, "game") if test.pairs < FEWEST_GAMES else "so few permutations"
            return f"With {few} there is no test of the difference, which is {size}."
        claim = {"below": below, "above": above, "inside": unclear}[test.side]
        return f"{claim} ({size}, 95% CI {show_interval(name, test)}, {format_p(test.p)})."

    match name:
        case "length" if test is None:
            return (
                f"Descriptions had {values['mean'][0]:.1f} words in repetition"
                f" {values['repetition'][0]}. No change was tested: {values['untested']}."
            )
        case "length":
            facts = (
                f"Descriptions had {values['first']:.1f} words in repetition {span[0]}{staged}, and"
                f" {values['last']:.1f} in repetition {span[1]}."
            )
            claim = verdict("They shortened", "They lengthened", "No change is clear", " words")
        case "replies":
            facts = (
                f"Receivers wrote in {values['first']:.1%} of trials at first, and"
                f" {values['last']:.1%} at the end."
            )
            claim = verdict("Replies fell", "Replies rose", "No change is clear", " points")
        case "feedback":
            facts = (
                f"{values['after_error']:,} descriptions followed an error about their target, and"
                f" {values['after_correct']:,} a right answer."
            )
            claim = verdict(
                "Set against their previous length, those after errors were the shorter",
                "Set against their previous length, those after errors were the longer",
                "Errors had no clear effect on length",
            )
        case "parts_of_speech":
            tags = common_tags(result.table)
            most, least = (
                f"{TAGS.get(row.tag, row.tag)} {'fell' if row.reduction >= 0 else 'rose'} by"
                f" {abs(row.reduction):.0%}"
                for row in (tags.iloc[0], tags.iloc[-1])
            )
            facts = f"Among parts of speech, {most} at one extreme, and {least} at the other."
            share = "The share of closed-class words, such as “the” and “of”,"
            claim = verdict(
                f"{share} fell", f"{share} rose", f"{share} did not clearly change", " points"
            )
        case "ngrams":
            top = result.table.groupby("n").head(1)
            runs = (f"“{r.words}” ({r.first:,} times to {r.last:,})" for r in top.itertuples())
            return f"The words and phrases most dropped were {', '.join(runs)}."
        case "dropped_words":
            facts = (
                f"Words that were dropped together lay {values['mean_path']:.2f} steps apart in the"
                f" parse, and random words {values['expected']:.2f}."
            )
            claim = verdict(
                "They went in clusters",
                "They were more scattered than chance",
                "They did not clearly cluster",
                " steps",
            )
        case "distinctiveness":
            facts = (
                f"Of a first description's most distinctive words, {values['distinctive']:.1%}"
                f" survived to the last, and of all its words, {values['uniform']:.1%}."
            )
            claim = verdict(
                "Distinctive words survived less",
                "Distinctive words survived more",
                "No difference is clear",
                " points",
            )
        case "entropy":
            facts = f"A game's words for a target had an entropy of {values['mean']:.2f} nats."
            claim = verdict(
                "Games kept to fewer words than the target and the sender's style explain",
                "Games varied their words more than the target and the sender's style explain",
                "It is not clear that games kept to words of their own",
                " points in the chance that two words differ",
            )
        case _:
            band = ", " + format_interval(values["low"], values["high"], ".2f")
            facts = (
                f"Descriptions of a target had a cosine of {values['within']:.2f} within games and"
                f" {values['across']:.2f} across them (d′ = {values['d_prime']:.2f}"
                f"{band if np.isfinite(values['low']) else ''})."
            )
            claim = verdict(
                "A game's descriptions were less alike than the target and the sender explain",
                "Games had their own names for targets, beyond the sender's style",
                "It is not clear that games had their own names for targets",
            )
    return f"{facts} {claim}"
