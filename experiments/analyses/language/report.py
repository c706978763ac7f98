"""The language report: its sections, its tables and its methods paragraph."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import (
    Block,
    Findings,
    Methods,
    Note,
    Plot,
    Provenance,
    Section,
    Tabulation,
    Text,
    describe_features,
    format_effect,
    format_number,
    format_p,
    model_tables,
    plural,
)
from experiments.study.messages import Messages
from utterances.annotating import PARSER

from . import figures
from .corpus import Corpus
from .findings import EFFECTS, show_interval, state_finding
from .result import Result

TITLES = {
    "length": "Length",
    "replies": "Receivers' replies",
    "feedback": "The effect of feedback",
    "parts_of_speech": "Parts of speech",
    "ngrams": "Words and phrases most dropped",
    "dropped_words": "Dropped words in the parse",
    "distinctiveness": "Survival of distinctive words",
    "entropy": "Entropy",
    "separation": "Separation between games",
}
_BANDS = "95% intervals from resampling whole games"
_FIGURES = {
    "length": (figures.draw_length, f"Means, with {_BANDS}."),
    "replies": (figures.draw_replies, f"A game counts if any trial had a reply. Band: {_BANDS}."),
    "feedback": (
        figures.draw_feedback,
        f"Geometric means, by the outcome of the sender's previous turn, with {_BANDS}.",
    ),
    "parts_of_speech": (
        figures.draw_parts_of_speech,
        f"Reduction is 1 − last count / first count, with {_BANDS}. Rare tags are not shown.",
    ),
    "dropped_words": (
        figures.draw_dropped_words,
        "Each dot is a game's mean. Below the line, its dropped words cluster.",
    ),
    "distinctiveness": (
        figures.draw_distinctiveness,
        f"Words of a sender's first description that are in their last, with {_BANDS}.",
    ),
    "entropy": (
        figures.draw_entropy,
        "Grey is the central 95% when descriptions are shuffled across games, as published.",
    ),
    "separation": (figures.draw_separation, "Each mean is over all couples of descriptions."),
}
_METHODS = {
    "length": "Length was compared between repetitions {0} and {1}, over the targets that a game"
    " described in both.",
    "replies": "The share of trials in which a receiver wrote was compared likewise.",
    "feedback": "The log ratio of a sender's successive lengths for a target, with the same"
    " partners, was regressed on error, net of the sender and the target at each repetition, both"
    " with and without the earlier length. We report the smaller effect, the larger p, and an"
    " interval that covers both.",
    "parts_of_speech": "A part of speech's reduction was 1 − its last count / its first, and the"
    " closed classes' share of open and closed words was compared within games.",
    "ngrams": "Runs of one to three words were ranked by the fall in their counts.",
    "dropped_words": "Where a sender's next description lacked two or more words, their mean"
    " dependency path was compared with the mean over all of the description's words.",
    "distinctiveness": "The words of a sender's first description that they used for the fewest"
    " targets were compared with all its words, on survival to their last description.",
    "entropy": "The variety of a game's words for a target was tested on the chance that two words"
    " from different repetitions differed, after removing the target's and the sender's usual"
    " words, in whatever amount.",
    "separation": "Separation was tested on the mean product of a game's vectors for a target at"
    " different repetitions, after removing the target's and the sender's effects at each, and"
    " whatever lay along their fitted vectors.",
}
_NULLS = {
    "dropped_words": ("mean_path", "Mean path", "random words of the same descriptions"),
    "distinctiveness": ("distinctive", "Survival of distinctive words", "any one word of each"),
    "entropy": ("mean", "Entropy", "descriptions shuffled across games"),
    "separation": ("d_prime", "Separation (d′)", "game labels shuffled"),
}


@dataclass(frozen=True)
class Report:
    """What the report is made from. `marked` says what the input itself marks to be left out."""

    messages: Messages
    corpus: Corpus
    found: dict[str, Result]
    unsupported: dict[str, str]
    provenance: Provenance
    marked: str

    def summary(self) -> pd.DataFrame:
        """A row for each test."""
        rows = [
            (EFFECTS[name][0], EFFECTS[name][1](test.estimate), show_interval(name, test), test.p)
            for name, result in self.found.items()
            if (test := result.test)
        ]
        return pd.DataFrame(rows, columns=["effect", "size", "95% CI", "p"])

    def counts(self) -> str:
        labels = self.messages.labels
        return (
            f"We analysed {plural(len(labels), 'description')} from"
            f" {plural(labels['pair'].nunique(), 'game')}, with"
            f" {plural(int(labels['words'].sum()), 'word')}."
        )

    def omissions(self) -> list[str]:
        """A sentence for each reason that an analysis was not made."""
        titles = pd.Series({name: TITLES[name].lower() for name in self.unsupported}, dtype=str)
        return [
            f"Not analysed, because {reason}: {'; '.join(names)}."
            for reason, names in titles.groupby(self.unsupported, sort=False)
        ]

    def sections(self) -> list[Section]:
        said = [state_finding(name, one, self.corpus) for name, one in self.found.items()]
        opening: list[Block] = [Findings(said), *map(Note, self.omissions())]
        if len(summary := self.summary()):
            opening.append(
                Tabulation(summary, f"{self.counts()} The game is the unit of each test.")
            )
        sections = [Section("Results", opening)]
        sections += [Section(TITLES[name], self._show(name)) for name in self.found]
        if published := self._published():
            sections.append(Section("The published models and nulls", published))
        left_out = [Text(sentence) for sentence in self.messages.describe_left_out()]
        return [*sections, Section("Methods", [Methods(self._methods()), *left_out])]

    def _show(self, name: str) -> list[Block]:
        table, values = self.found[name].table, self.found[name].values
        if name == "ngrams":
            cells = table["words"] + table["dropped"].map(" (−{:,})".format)
            wide = cells.set_axis([table.groupby("n").cumcount(), table["n"]]).unstack(
                fill_value=""
            )
            wide = wide.rename(columns={1: "One word", 2: "Two words", 3: "Three words"})
            return [
                Tabulation(wide, "The fall in each count, from the first repetition to the last.")
            ]
        draw, caption = _FIGURES[name]
        blocks: list[Block] = [Plot(name, partial(draw, table), caption)]
        if name == "distinctiveness":
            share = values["final_words_in_first"]
            blocks.append(Text(f"Of the last descriptions' words, {share:.0%} were in the first."))
        if name == "separation":
            arrows = figures.choose_arrows(self.corpus)
            caption = (
                f"Each arrow runs from a game's first description of {arrows.index[0][0]} to its"
                f" last, for {plural(len(arrows), 'game')}, coloured by where it ends. The map is"
                " t-SNE of 50 principal components, so only nearness has a meaning."
            )
            if len(arrows) >= figures.FEWEST_ARROWS:
                draw_map = partial(figures.draw_trajectories, self.corpus, arrows)
                blocks.append(Plot("trajectories", draw_map, caption))
        return blocks

    def _published(self) -> list[Block]:
        blocks: list[Block] = []
        nulls = [
            (
                what,
                values[key],
                null,
                " to ".join(map(format_number, values["null"])),
                values["null_p"],
            )
            for name, (key, what, null) in _NULLS.items()
            if name in self.found and (values := self.found[name].values)
        ]
        if nulls:
            columns = ["measure", "observed", "null", "its central 95%", "p"]
            blocks.append(Tabulation(pd.DataFrame(nulls, columns=columns), "The published nulls."))
        for name, result in self.found.items():
            if not isinstance(result.fitted, str):
                blocks += model_tables(TITLES[name], result.fitted)
            elif result.model:
                blocks.append(Text(f"{TITLES[name]}: no model was fitted. {result.fitted}"))
        remark = Text(
            "These follow chapter 4 of Hawkins (2019), for comparison with the literature. The"
            " nulls ignore that games and senders differ, so no finding above rests on them."
        )
        return [remark, *blocks] if blocks else []

    def _methods(self) -> str:
        corpus, reasons = self.corpus, self.messages.left_out["reason"].value_counts()
        left_out = "; ".join(f"{reason} ({count:,})" for reason, count in reasons.items())
        sentences = [
            self.counts(),
            "A description was all that a sender wrote in a trial, and punctuation did not count.",
            self.marked,
            *([f"We left out trials for these reasons: {left_out}."] if left_out else []),
            f"Words were tagged, parsed and matched by lemma with spaCy's {PARSER}, and entropy"
            " left out stop words."
            if corpus.is_parsed
            else "The text was not parsed, so words were matched as written, in lower case.",
        ]
        if corpus.vectors is not None and "separation" in self.found:
            lacking = int((np.isnan(corpus.vectors[:, 0]) & (corpus.size > 0)).sum())
            width, made = corpus.vectors.shape[1], self.provenance.settings["features"]
            sentences.append(describe_features("description", width, made))
            sentences += [f"Separation left out {lacking:,} without a vector."] * bool(lacking)
        if "stage" in corpus.trials:
            sentences.append("Repetitions were counted afresh in each stage, with new partners.")
        permutations = self.provenance.settings["permutations"]
        tested = (name for name, one in self.found.items() if one.test or name == "ngrams")
        sentences += [_METHODS[name].format(*corpus.span) for name in tested]
        sentences.append(
            "The game was the unit of every test: the signs of whole games' effects were flipped"
            f" {plural(permutations, 'time')}, or in every way if there were"
            " fewer, which gives a two-sided p and its 95% interval. No p is corrected for the"
            " number of tests."
        )
        for name, result in self.found.items():
            if not isinstance(result.fitted, str):
                sentences.append(_describe_model(TITLES[name].lower(), result.effect))
        return " ".join(sentences)


def _describe_model(subject: str, effect: Mapping[str, Any]) -> str:
    kind, found = "linear", ""
    if "z" in effect:
        kind = "logistic"
        found = f"b = {format_number(effect['b'])}, z = {effect['z']:.2f}, {format_p(effect['p'])}"
    return (
        f"For {subject}, the {kind} mixed model {effect['formula']} gave"
        f" {found or format_effect(effect)}{' (a singular fit)' * effect['singular']}."
    )
