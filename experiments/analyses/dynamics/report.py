"""The dynamics report: its sentences, tables and sections."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import (
    Block,
    Gallery,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    describe_features,
    format_number,
    format_p,
    model_tables,
    plural,
)
from experiments.stats.permutation import FEWEST_GAMES
from experiments.stats.trends import Series
from experiments.study.messages import Messages
from experiments.study.series import number_series

from . import figures
from .groups import GroupComparison
from .trends import Trend

GALLERY_PAIRS = 150

_MEASURES = {
    "drift": "Similarity to the pair's first {noun} (drift)",
    "convergence": "Similarity to the pair's previous {noun} (convergence)",
    "divergence": "Similarity between pairs (divergence)",
}
_WORDS = {"below": "fell", "above": "rose", "inside": "showed no clear trend"}


def summarise(trends: dict[str, Trend]) -> pd.DataFrame:
    """A row for each test: its change per repetition, and its model's rows, b and t."""
    return pd.DataFrame(
        {
            "test": name,
            "trend": _WORDS[trend.change.side].removeprefix("showed "),
            "per repetition": trend.change.estimate,
            "95% interval": _interval(trend.change.low, trend.change.high),
            "permutation p": trend.change.p,
            "n": len(trend.rows),
            "b": trend.effect["b"],
            "t": trend.effect["t"],
        }
        for name, trend in trends.items()
    )


def _interval(low: float, high: float) -> str:
    return f"{format_number(low)} to {format_number(high)}" if np.isfinite(low) else "unbounded"


@dataclass(frozen=True)
class Report:
    """What the report is made from.

    note : why strokes or words were not tested, or empty
    width, settings : the length of a message's vector, and the settings of the run
    """

    messages: Messages
    series: Series
    trends: dict[str, Trend]
    groups: GroupComparison | None
    note: str
    width: int
    settings: Mapping[str, Any]

    @property
    def _noun(self) -> str:
        return self.messages.medium.noun

    @property
    def _n_without_vector(self) -> int:
        return len(self.messages) - len(self.series.labels)

    def remarks(self) -> list[str]:
        """The lines that follow the summary in a terminal."""
        counts = "; ".join(f"{what.lower()}: {n:,}" for what, n in self._counts().items())
        return [counts[0].upper() + counts[1:], *filter(None, [self.note]), *self._contrasts()]

    def sections(self) -> list[Section]:
        noun, trends = self._noun, list(self.trends.values())
        curves = Plot(
            "curves",
            partial(figures.draw_curves, trends, noun),
            "Means with 95% bands from resampling whole pairs. Grey is the mean and central 95% of"
            f" scrambled {noun}s, as published: across pairs for drift and convergence, and"
            " otherwise across repetitions. It is a guide for the eye, and no test.",
        )
        changes = Plot(
            "changes",
            partial(figures.draw_changes, trends),
            "Each dot is one pair's change per repetition, and the bar is the 95% interval of"
            " their weighted mean. The test asks whether a pair is as likely to lie on either side"
            f" of zero. Drift and convergence are net of the change between other pairs' {noun}s.",
        )
        nulls = Plot(
            "nulls",
            partial(figures.draw_nulls, [trend for trend in trends if trend.null]),
            "For comparison with the literature: the linear term of models refitted to scrambled"
            f" {noun}s, with its central 95% shaded, and its observed value in orange. These"
            " scrambles ignore that pairs differ, so no finding rests on them.",
        )
        paths = Plot(
            "paths",
            partial(figures.draw_paths, self.series),
            f"Each line is one pair's {noun}s of one target, from the first (hollow) to the"
            " last (filled), on that panel's first two principal components."
            f" Shown are the first {figures.MAP_PAIRS} series, for up to"
            f" {figures.MAP_TARGETS} of the most common targets.",
        )
        results: list[Block] = [Text(self._finding(trend)) for trend in trends]
        results += [Note(self.note)] * bool(self.note)
        caption = "n, b and t are those of the published mixed model and its linear term."
        return [
            Section("Results", [*results, curves, Tabulation(summarise(self.trends), caption)]),
            *([self._by(self.groups)] if self.groups else []),
            Section(f"{noun.capitalize()}s", self._gallery()),
            Section("Permutation tests", [changes]),
            Section("Paths through feature space", [paths]),
            Section("What was read", self._account()),
            Section("Published models and scrambles", [nulls, *self._models()]),
            Section("Methods paragraph", [Methods(self._methods())]),
        ]

    def _finding(self, trend: Trend) -> str:
        change = trend.change
        subject = _MEASURES.get(trend.name, f"The number of {trend.name}").format(noun=self._noun)
        if not change.pairs:
            return f"{subject} could not be tested: no two pairs share a target and repetitions."
        net = f", relative to other pairs' {self._noun}s" * (trend.name in ("drift", "convergence"))
        amount = f"{format_number(change.estimate)} per repetition"
        if np.isfinite(change.low):
            numbers = f"95% CI {_interval(change.low, change.high)}, {format_p(change.p)}"
            return f"{subject} {_WORDS[change.side]}{net}: {amount} ({numbers})."
        few = f"{FEWEST_GAMES} pairs, and had {change.pairs}"
        return (
            f"{subject} changed by {amount}{net} ({format_p(change.p)}). To reach significance,"
            f" the test needs {few if change.pairs < FEWEST_GAMES else 'more permutations'}."
        )

    def _contrasts(self) -> list[str]:
        """A sentence for each difference. Intervals are not corrected, so they go without Holm."""
        sentences = []
        for row in self.groups.contrasts.to_dict("records") if self.groups else []:
            numbers = f"95% CI {_interval(row['low'], row['high'])}, {format_p(row['p'])}"
            if self.groups and len(self.groups.n_pairs) > 2:
                numbers = f"{format_p(row['p_holm'])} after Holm's correction"
            outcome = f"was {format_number(row['difference'])} per repetition ({numbers})"
            if np.isnan(row["difference"]):
                outcome = "could not be tested, as too few pairs of one level share a target"
            sentences.append(
                f"For {row['test']}, {row['level']} minus {row['baseline']} {outcome}."
            )
        return sentences

    def _by(self, groups: GroupComparison) -> Section:
        caption = (
            "A trend is a level's change per repetition, as a study of its own. Low and high are"
            f" the 95% interval of the difference, from permuting {groups.label} across pairs."
            " Holm's correction is for the contrasts within one test."
        )
        table = groups.contrasts.drop(columns=["null_low", "null_high"])
        table = table.rename(columns={"baseline_trend": "its trend", "p_holm": "p (Holm)"})
        draw = partial(figures.draw_group_curves, groups, self._noun)
        plot = Plot("by_curves", draw, "Means with 95% bands.")
        return Section(f"By {groups.label}", [plot, Tabulation(table, caption)])

    def _gallery(self) -> list[Block]:
        labels, views = self.messages.labels, self.messages.views
        if not views:
            return [Text(f"The input was features. The {self._noun}s themselves give a gallery.")]
        shown = labels.assign(view=labels["id"].map(views), series=number_series(labels))
        shown = shown.dropna(subset="view")
        gallery = Gallery(shown)
        cut = Text(f"To keep this file small, it shows the first {GALLERY_PAIRS} pairs.")
        return [gallery, cut] if len(shown) < len(labels) else [gallery]

    def _counts(self) -> dict[str, int]:
        left_out = self.messages.left_out
        return {
            f"{self._noun.capitalize()}s read": len(self.messages) + len(left_out),
            **{f"Left out, {why}": n for why, n in left_out["reason"].value_counts().items()},
            "Analysed": len(self.messages),
            **({"Of these, without a vector": n} if (n := self._n_without_vector) else {}),
            "Missing from a series": len(self.messages.missing),
            "Pairs": len(self.series.games),
            "Targets": self.series.labels["target"].nunique(),
        }

    def _account(self) -> list[Block]:
        lengths = (
            pd.Series(np.bincount(number_series(self.messages.labels))).value_counts().to_dict()
        )
        counts = self._counts() | {f"Series of {k}": n for k, n in lengths.items()}
        blocks: list[Block] = [
            Tabulation(pd.DataFrame({"What": list(counts), "Count": list(counts.values())})),
            Text(
                f"A blank or missing {self._noun} removes the comparisons that need it, and no"
                " other stands in. left_out.csv and missing.csv name each one."
            ),
        ]
        missing = self.messages.missing
        return [*blocks, Tabulation(missing, "Missing")] if len(missing) else blocks

    def _models(self) -> list[Block]:
        blocks = []
        for trend in self.trends.values():
            remark = f"REML criterion {trend.fit.reml:.1f}."
            if trend.null and (failed := int(np.isnan(trend.null.t).sum())):
                remark += f" {plural(failed, 'scramble')} had no fit."
            # The rows of a similarity model share messages, so its own p would mislead.
            fit = replace(trend.fit, fixed=trend.fit.fixed.drop(columns=["df", "p"]))
            blocks += model_tables(trend.name.capitalize(), fit, remark)
        return blocks

    def _methods(self) -> str:
        messages, labels, noun = self.messages, self.messages.labels, self._noun
        left_out = messages.left_out["reason"].value_counts()
        reasons = "; ".join(
            f"{why}{f', {n:,}' * (len(left_out) > 1)}" for why, n in left_out.items()
        )
        sentences = [
            f"We analysed {len(labels):,} {'simulated ' * messages.simulated}{noun}s of"
            f" {plural(labels['target'].nunique(), 'repeated target')}, made by"
            f" {plural(labels['pair'].nunique(), 'pair')} over {labels['repetition'].nunique()}"
            " repetitions.",
            f"We left out {plural(len(messages.left_out), f'other {noun}')} ({reasons})."
            * bool(reasons),
            f"The series lacked {plural(len(messages.missing), noun)}." * len(messages.missing[:1]),
            describe_features(noun, self.width, self.settings["features"]),
            f"The {plural(self._n_without_vector, noun)} without one counted only towards length."
            * bool(self._n_without_vector),
            f"Similarity was the {messages.medium.similarity} of two such vectors.",
            "In sketchcomm, we estimated each pair's change per repetition within its series. For"
            " drift and convergence we subtracted the same change between different pairs'"
            f" {noun}s of that target. Two-sided p values and intervals come from up to"
            f" {plural(self.settings['permutations'], 'permutation')}, each of which reversed the"
            " sign of a random set of pairs' changes.",
            *(self._finding(trend) for trend in self.trends.values()),
        ]
        if self.groups:
            sentences += [
                f"We compared changes between levels of {self.groups.label} by permuting that"
                " label across pairs, with Welch's t as the statistic and its p as a lower bound.",
                *self._contrasts(),
            ]
        sentences += [
            "For comparison with earlier work, we fitted linear mixed models by REML, and give"
            " the linear term of each.",
            *(
                f"For {name}, {trend.fit.formula} gave b = {format_number(trend.effect['b'])},"
                f" t = {trend.effect['t']:.2f} ({plural(len(trend.rows), 'row')}"
                f"{'; singular fit' * trend.fit.singular})."
                for name, trend in self.trends.items()
            ),
        ]
        return " ".join(filter(None, sentences))
