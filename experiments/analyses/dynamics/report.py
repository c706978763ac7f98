"""The dynamics report: its sentences, tables and sections."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from experiments.reporting import (
    Block,
    Findings,
    Gallery,
    Methods,
    Note,
    Plot,
    Provenance,
    Section,
    Tabulation,
    Text,
    format_interval,
    format_number,
    format_p,
    model_tables,
    plural,
)
from experiments.stats.permutation import FEWEST_GAMES, Verdict
from experiments.study.sample import Sample
from plumbing import name_some

from . import figures
from .groups import GroupComparison
from .partners import Partners
from .trends import Trend

GALLERY_GAMES = 150

_MEASURES = {
    "drift": "Similarity to the first {noun} of a series (drift)",
    "convergence": "Similarity to the previous {noun} (convergence)",
    "divergence": "Similarity between {unit}s (divergence)",
}
_WORDS = {"below": "fell", "above": "rose", "inside": "showed no clear trend"}
_ALIKE = {
    "below": "less alike than",
    "above": "more alike than",
    "inside": "not clearly more alike than",
}
_RELATIONS = {
    "partners_vs_unmet": "Partners' {}s were {} those of group members who had not yet met",
    "partners_vs_other_games": "Partners' {}s were {} those from different games",
    "unmet_vs_other_games": "After the first stage, the {}s of group members who had not yet met"
    " were {} those from different games",
}


def summarise(trends: dict[str, Trend]) -> pd.DataFrame:
    """A row for each test: its change per repetition, and its model's rows, b and t."""
    return pd.DataFrame(
        {
            "test": name,
            "trend": (
                _WORDS[trend.change.side].removeprefix("showed ")
                if trend.change.pairs
                else "not tested"
            ),
            "per repetition": trend.change.estimate,
            "95% interval": _interval(trend.change.low, trend.change.high),
            "permutation p": trend.change.p if trend.change.pairs else np.nan,
            "n": len(trend.rows),
            "b": trend.effect["b"],
            "t": trend.effect["t"],
        }
        for name, trend in trends.items()
    )


def _interval(low: float, high: float) -> str:
    return f"{format_number(low)} to {format_number(high)}" if np.isfinite(low) else "unbounded"


def _with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its columns `low` and `high` as one."""
    ends = list(map(_interval, table["low"], table["high"], strict=True))
    return table.assign(low=ends).drop(columns="high").rename(columns={"low": "95% interval"})


@dataclass(frozen=True)
class Report:
    """What the report is made from.

    notes : a sentence for each test that could not be made
    pictures : data URLs of the targets, by name
    """

    sample: Sample
    trends: dict[str, Trend]
    groups: GroupComparison | None
    partners: Partners | None
    notes: list[str]
    pictures: dict[str, str]
    provenance: Provenance

    @property
    def _noun(self) -> str:
        return self.sample.messages.medium.noun

    def remarks(self) -> list[str]:
        """The lines that follow the summary in a terminal."""
        counts = "; ".join(f"{what.lower()}: {n:,}" for what, n in self._counts().items())
        return [counts[0].upper() + counts[1:], *self.notes, *self._relations(), *self._contrasts()]

    def sections(self) -> list[Section]:
        noun, unit, trends = self._noun, self.sample.unit, list(self.trends.values())
        curves = Plot(
            "curves",
            partial(figures.draw_curves, trends, self.sample),
            f"Means with 95% bands from resampling whole {unit}s. Grey is the mean and central 95%"
            f" of scrambled {noun}s, as published: across {unit}s for drift and convergence, and"
            " otherwise across repetitions. It is a guide for the eye, and no test.",
        )
        changes = Plot(
            "changes",
            partial(figures.draw_changes, trends, unit),
            f"Each dot is one {unit}'s change per repetition, and the bar is the 95% interval of"
            f" their weighted mean. The test asks whether a {unit} is as likely to lie on either"
            f" side of zero. Drift and convergence are net of the change between {unit}s.",
        )
        scrambled = [trend for trend in trends if trend.null]
        nulls = Plot(
            "nulls",
            partial(figures.draw_nulls, scrambled),
            "For comparison with the literature: the linear term of models refitted to scrambled"
            f" {noun}s, with its central 95% shaded, and its observed value in orange. These"
            f" scrambles ignore that {unit}s differ, so no finding rests on them.",
        )
        paths = Plot(
            "paths",
            partial(figures.draw_paths, self.sample.series, unit),
            f"Each line is one {unit}'s first series of {noun}s of one target, on that panel's"
            f" first two principal components. Shown are up to {figures.MAP_GAMES} {unit}s, for up"
            f" to {figures.MAP_TARGETS} of the most common targets.",
        )
        findings = [*map(self._finding, trends), *self._relations()]
        if self.groups and len(self.groups.n_pairs) == 2:
            findings += self._contrasts()
        table = summarise(self.trends).rename(columns={"n": "rows", "b": "model b", "t": "model t"})
        summary = Tabulation(table, "b and t are the published mixed model's linear term.")
        return [
            Section("Results", [Findings(findings), *map(Note, self.notes), curves, summary]),
            *([self._partners(self.partners)] if self.partners else []),
            *([self._by(self.groups)] if self.groups else []),
            Section(f"{noun.capitalize()}s", self._gallery()),
            Section("Permutation tests", [changes]),
            Section("Paths through feature space", [paths]),
            Section("What was read", self._account()),
            Section(
                "Published models and scrambles", [*[nulls] * bool(scrambled), *self._models()]
            ),
            Section("Methods paragraph", [Methods(self._methods())]),
        ]

    def _evidence(self, found: Verdict) -> str:
        """What stands in brackets after an estimate."""
        if np.isfinite(found.low):
            return f"{format_interval(found.low, found.high)}, {format_p(found.p)}"
        few = f"{FEWEST_GAMES} {self.sample.unit}s, and had {found.pairs}"
        need = few if found.pairs < FEWEST_GAMES else "more permutations"
        return f"{format_p(found.p)}; to reach significance, the test needs {need}"

    def _finding(self, trend: Trend) -> str:
        change, noun, unit = trend.change, self._noun, self.sample.unit
        subject = _MEASURES.get(trend.name, f"The number of {trend.name}")
        subject = subject.format(noun=noun, unit=unit)
        if not change.pairs:
            return f"{subject} could not be tested: no two {unit}s share enough of a series."
        net = f", relative to other {unit}s' {noun}s" * (trend.name in ("drift", "convergence"))
        amount = f"{format_number(change.estimate)} per repetition"
        finding = f"{subject} {_WORDS[change.side]}{net}: {amount} ({self._evidence(change)})."
        first, last = trend.curve["mean"].iloc[[0, -1]]
        # The figure and the published model show the plain similarity, and would seem to disagree.
        if net and change.side == ("above" if last < first else "below"):
            finding += (
                f" The similarity itself {'fell' if last < first else 'rose'}, from {first:.3f} to"
                f" {last:.3f}."
            )
        return finding

    def _relations(self) -> list[str]:
        return [
            f"{_RELATIONS[name].format(self._noun, _ALIKE[found.side])}: a difference in similarity"
            f" of {format_number(found.estimate)} ({self._evidence(found)})."
            for name, found in (self.partners.contrasts.items() if self.partners else ())
        ]

    def _contrasts(self) -> list[str]:
        """A sentence for each difference. Intervals are not corrected, so they go without Holm."""
        sentences, label = [], self.groups and self.groups.label
        for row in self.groups.contrasts.to_dict("records") if self.groups else []:
            numbers = format_p(row["p"])
            if self.groups and len(self.groups.n_pairs) > 2:
                numbers = f"{format_p(row['p_holm'])} after Holm's correction"
            elif np.isfinite(row["low"]):
                numbers = f"{format_interval(row['low'], row['high'])}, {numbers}"
            outcome = f"was {format_number(row['difference'])} per repetition ({numbers})"
            if np.isnan(row["difference"]):
                outcome = "could not be tested, as one level has too few series that are comparable"
            sentences.append(
                f"For {row['test']}, the change with {label} {row['level']} minus that with"
                f" {label} {row['baseline']} {outcome}."
            )
        return sentences

    def _partners(self, partners: Partners) -> Section:
        plot = Plot(
            "partners",
            partial(figures.draw_partners, partners.table),
            f"The similarity of two players' {self._noun}s of one target in one stage, by how the"
            " players are related. Bars are 95% intervals whose unit is the game.",
        )
        table = _with_intervals(partners.table).rename(columns={"n": "comparisons"})
        caption = "Other games are matched to each row for target, stage and repetitions."
        return Section("Partners and their group", [plot, Tabulation(table, caption)])

    def _by(self, groups: GroupComparison) -> Section:
        caption = (
            f"A trend is a change per repetition, with each level of {groups.label} as a study of"
            " its own. Holm's correction is for the contrasts within one test."
        )
        if groups.unshared:
            lacking = name_some(map(str, groups.unshared))
            caption += f" Repetitions that some level lacks are left out: {lacking}."
        table = _with_intervals(groups.contrasts.drop(columns=["null_low", "null_high"]))
        table = table.rename(columns={"paired": "with both levels"})
        draw = partial(figures.draw_group_curves, groups, self.sample)
        plot = Plot("by_curves", draw, "Means with 95% bands.")
        return Section("Conditions compared", [plot, Tabulation(table, caption)])

    def _gallery(self) -> list[Block]:
        messages, whole = self.sample.messages, self.sample.whole
        if not messages.views:
            return [Text(f"The input was features. The {self._noun}s themselves give a gallery.")]
        # Series and scores are the tests', but a repetition is shown as the input numbers it.
        shown = messages.labels.set_index("id").loc[whole.labels["id"]].assign(series=whole.series)
        score = pd.Series("", shown.index)
        for name, trend in self.trends.items():
            ids = trend.series.labels["id"].take(trend.ends[1])
            if trend.null is None:
                score[ids] = [plural(n, messages.medium.part) for n in trend.rows[name]]
            elif name == "convergence":
                score[ids] += [f"; {s:.2f} like the one before" for s in trend.rows["similarity"]]
        shown = shown.assign(view=shown.index.map(messages.views), score=score.str.lstrip("; "))
        gallery = Gallery(shown.dropna(subset="view").reset_index(), self.pictures)
        cut = f"To keep this file small, it shows the first {GALLERY_GAMES} {self.sample.unit}s."
        key = "Highlighted words are in both a series' last description and an earlier one."
        return [
            *[Text(key)] * (messages.medium.part == "word"),
            gallery,
            *[Text(cut)] * (len(gallery.messages) < len(shown)),
        ]

    def _counts(self) -> dict[str, int]:
        sample, messages = self.sample, self.sample.messages
        left_out = messages.left_out["reason"].value_counts()
        return {
            f"{self._noun.capitalize()}s read": len(messages) + len(messages.left_out),
            **{f"Left out, {why}": n for why, n in left_out.items()},
            "Analysed": len(messages),
            **({"Of these, without a vector": n} if (n := sample.n_without_vector) else {}),
            "Missing from a series": len(messages.missing),
            f"{sample.unit.capitalize()}s": len(sample.whole.games),
            "Targets": messages.labels["target"].nunique(),
        }

    def _account(self) -> list[Block]:
        lengths = pd.Series(np.bincount(self.sample.whole.series)).value_counts().to_dict()
        counts = self._counts() | {f"Series of {k}": n for k, n in lengths.items()}
        blocks: list[Block] = [
            Tabulation(pd.DataFrame({"What": list(counts), "Count": list(counts.values())})),
            Text(
                f"A blank or missing {self._noun} removes the comparisons that need it, and no"
                " other stands in. left_out.csv and missing.csv name each one."
            ),
        ]
        missing = self.sample.messages.missing.rename(columns={"pair": self.sample.unit})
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
        noun, unit = self._noun, self.sample.unit
        sentences = [
            self.sample.describe(),
            f"We estimated each {unit}'s change per repetition within its series. For drift and"
            f" convergence we subtracted the same change between different {unit}s' {noun}s of that"
            f" target{' and stage' * (self.sample.n_stages > 1)}. Two-sided p values and intervals"
            f" come from up to {plural(self.provenance.settings['permutations'], 'permutation')},"
            f" each of which reversed the sign of a random set of {unit}s' scores.",
            *map(self._finding, self.trends.values()),
            *self.notes,
        ]
        if self.partners:
            sentences += [
                f"Within each stage we also compared different players' {noun}s of a target, net"
                " of the similarity between games at the same repetitions, and tested each game's"
                " mean in the same way. Partners were set against those who had not met only at the"
                " same stage and repetitions.",
                *self._relations(),
            ]
        if self.groups:
            rows = self.groups.contrasts
            ways = {
                f"swapping them within each {unit} that had both": rows["paired"].any(),
                f"permuting them across {unit}s that had one": any(rows["paired"] < rows["games"]),
            }
            sentences += [
                f"We compared changes between each two levels of {self.groups.label} by"
                f" {' and '.join(filter(ways.get, ways))}, with a jackknife t as the statistic and"
                " its p as a lower bound"
                f"{', over the repetitions that all levels had' * bool(self.groups.unshared)}.",
                *self._contrasts(),
            ]
        sentences += [
            "For comparison with earlier work, we fitted linear mixed models by REML"
            f"{', in which pair stands for the game' * (unit != 'pair')}, and give the linear term"
            " of each.",
            *(
                f"For {name}, {trend.fit.formula} gave b = {format_number(trend.effect['b'])},"
                f" t = {trend.effect['t']:.2f} ({plural(len(trend.rows), 'row')}"
                f"{'; singular fit' * trend.fit.singular})."
                for name, trend in self.trends.items()
            ),
        ]
        return " ".join(sentences)
