"""Model listeners beside people: the findings, figures and files."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from experiments.agents.lstm import LstmCaptioner
from experiments.reporting import (
    COLOURS,
    GREY,
    Analysis,
    Block,
    Findings,
    Methods,
    Note,
    Plot,
    Provenance,
    Section,
    Tabulation,
    Text,
    add_legend,
    format_interval,
    new_figure,
    plural,
)
from experiments.study.trials import join_context

_LISTENERS = {"frozen": "Frozen model", "adaptive": "Adapting model", "people": "People"}
_PARTS = {
    "speaker": "speaker likelihood",
    "listener": "listener likelihood",
    "speaker_kl": "speaker KL",
    "listener_kl": "listener KL",
    "listener_rehearsal": "listener rehearsal",
    "speaker_rehearsal": "speaker rehearsal",
    "augmentation": "augmentation",
    "all_but_speaker_and_kl": "all but speaker likelihood and KL",
}
_CAPTIONS = {
    "initial_targets": "Initial captions of targets",
    "initial_controls": "Initial captions of controls",
    "final_targets": "Final captions of targets",
}
_RULES = {"with_kl": "With speaker KL", "without_kl": "Without"}
_N_EXAMPLES = 8


class Accuracy(NamedTuple):
    """A mean with its 95% interval over games, and `mean`, `low` and `high` by repetition."""

    overall: float
    low: float
    high: float
    curve: pd.DataFrame

    def fields(self) -> dict[str, Any]:
        return self.interval("overall") | {"by_repetition": self.curve["mean"].tolist()}

    def interval(self, name: str = "mean") -> dict[str, Any]:
        return {name: float(self.overall), "low": float(self.low), "high": float(self.high)}

    def told(self, form: str, scale: int = 1, unit: str = "") -> str:
        mean, low, high = (scale * value for value in self[:3])
        interval = "" if math.isnan(low) else f" ({format_interval(low, high, form)})"
        return f"{mean:{form}}{unit}{interval}"


@dataclass(repr=False)
class Listening(Analysis):
    """How well model listeners understood recorded speakers.

    heard : a row a message, with what each model chose
    accuracy : by listener, and by lesion
    differences : the adapting model minus `frozen` and `people`, and each lesion minus that model
    traces, forgetting : captions' log likelihoods after each update, and their change in all
    """

    heard: pd.DataFrame
    accuracy: dict[str, Accuracy]
    differences: dict[str, Accuracy]
    lesions: list[str]
    traces: pd.DataFrame
    forgetting: dict[str, dict[str, Accuracy]]
    pictures: Mapping[str, np.ndarray]
    train: Callable[[], LstmCaptioner] | None
    notes: list[str]
    provenance: Provenance
    simulated: bool = False

    title = "Model listeners"

    @cached_property
    def captioner(self) -> LstmCaptioner | None:
        """An LSTM trained on all the games, for new ones. No result here used it."""
        return self.train() if self.train else None

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"listener": label, **found.interval("accuracy")}
            | {"first": found.curve["mean"].iloc[0], "last": found.curve["mean"].iloc[-1]}
            for label, found in self._listeners.items()
        )

    def results(self) -> dict[str, Any]:
        eliminating = self.accuracy.get("eliminating")
        return {
            "n_games": self.heard["pair"].nunique(),
            "n_messages": len(self.heard),
            "repetitions": self.accuracy["adaptive"].curve.index.tolist(),
            "chance": self._chance,
            "accuracy": {name: self.accuracy[name].fields() for name in _LISTENERS},
            "adaptive_minus": {n: self.differences[n].interval() for n in ("frozen", "people")},
            "eliminating": eliminating and eliminating.fields(),
            "lesions": {
                name: self.accuracy[name].fields() | {"change": self.differences[name].interval()}
                for name in self.lesions
            },
            "forgetting": {
                rule: {kind: found.interval() for kind, found in kinds.items()}
                for rule, kinds in self.forgetting.items()
            },
            "notes": self.notes,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        lesions = {name: f"without_{name}" for name in self.lesions}
        curves = {lesions.get(name, name): found.curve for name, found in self.accuracy.items()}
        choices = self.heard.assign(context=self.heard["context"].map(join_context))
        return {
            "choices": choices.rename(columns=lesions),
            "accuracy": pd.concat(curves, names=["listener"]).reset_index(),
        } | ({"forgetting": self.traces} if self.forgetting else {})

    def write_extras(self, folder: Path) -> None:
        if self.captioner:
            self.captioner.write(folder / "captioner.safetensors")

    def sections(self) -> list[Section]:
        caption = "Bands are 95% intervals over games. The dotted line is chance."
        if self._swaps:
            caption += " At the upright lines, partners changed and the model started afresh."
        first: list[Block] = [
            Findings(self._findings()),
            *map(Note, self.notes),
            Plot("accuracy", self._draw_accuracy, caption),
            Tabulation(
                self.summary(), "Share right overall, and in the first and last repetition."
            ),
            Text(
                "The models hear only the sender's words. People could also ask questions, and"
                " what the sender said in reply was meant for them."
            ),
        ]
        parts: dict[str, list[Block]] = {
            "Listeners": first,
            "What the model came to understand": self._show_examples(),
            "Each part of the rule removed": self._show_lesions(),
            "Forgetting": self._show_forgetting(),
            "Methods": [Methods(self._methods())],
        }
        return [Section(title, blocks) for title, blocks in parts.items() if blocks]

    @property
    def _listeners(self) -> dict[str, Accuracy]:
        named = {label: self.accuracy[name] for name, label in _LISTENERS.items()}
        return {label: found for label, found in named.items() if not math.isnan(found.overall)}

    @property
    def _chance(self) -> float:
        return float((1 / self.heard["context"].map(len)).mean())

    @property
    def _swaps(self) -> list[float]:
        """Where stages meet, if repetitions run on through them."""
        starts = self.heard.groupby("stage")["repetition"].min()
        return (starts[starts > starts.min()] - 0.5).tolist()

    def _findings(self) -> list[str]:
        share = {name: found.told(".1f", 100, "%") for name, found in self.accuracy.items()}
        points = {
            name: found.told("+z.1f", 100, " points") for name, found in self.differences.items()
        }
        curve = self.accuracy["adaptive"].curve["mean"]
        ends = ("the first repetition", "the last")
        if self._swaps:
            ends = ("the first repetition with the first partner", "the last with the last")
        found = [
            f"The adapting model understood {share['adaptive']} of messages: {curve.iloc[0]:.0%} in"
            f" {ends[0]} and {curve.iloc[-1]:.0%} in {ends[1]}.",
            f"The frozen model understood {share['frozen']}, so adapting made a difference of"
            f" {points['frozen']}.",
        ]
        if "People" in self._listeners:
            gap = self.differences["people"]
            verdict = (
                "above" if gap.low > 0 else "below" if gap.high < 0 else "not clearly apart from"
            )
            found.append(
                f"People understood {share['people']}. The adapting model was {verdict} them:"
                f" {points['people']}."
            )
        if "eliminating" in share:
            found.append(
                "No target came twice in a repetition, which people may have noticed. Told to pass"
                f" over those already shown, the adapting model reached {share['eliminating']}."
            )
        if single := [name for name in self.lesions if name != "all_but_speaker_and_kl"]:
            worst = min(single, key=lambda name: self.differences[name].overall)
            is_clear = self.differences[worst].high < 0
            found.append(
                f"Of the rule's parts, the model missed {_PARTS[worst]} most: {points[worst]}."
                if is_clear
                else "Removing any one part of the rule did no clear harm. The lowest result was"
                f" without {_PARTS[worst]}: {points[worst]}."
            )
        if self.forgetting:
            with_kl, without = (
                self.forgetting[r]["initial_controls"].told("+z.2f") for r in _RULES
            )
            found.append(
                "For objects that it had not heard about, the log likelihood of the model's own"
                f" captions changed by {with_kl} a token with speaker KL, and by {without} without."
            )
        return found

    def _draw_accuracy(self) -> Figure:
        figure, axes = new_figure()
        colours = (GREY, COLOURS[0], COLOURS[1])
        for (label, found), colour in zip(self._listeners.items(), colours, strict=False):
            curve = found.curve
            axes.plot(curve.index, curve["mean"], "o-", ms=4, color=colour, label=label)
            axes.fill_between(
                curve.index, curve["low"], curve["high"], color=colour, alpha=0.15, lw=0
            )
        axes.axhline(self._chance, color=GREY, ls=":")
        for swap in self._swaps:
            axes.axvline(swap, color=GREY, lw=0.8)
        axes.set(xlabel="Repetition", ylabel="Share right", ylim=(0, 1.02))
        axes.locator_params(axis="x", integer=True)
        add_legend(axes, figure, loc="outside upper center", ncols=3)
        return figure

    @cached_property
    def _examples(self) -> pd.DataFrame:
        series = self.heard.groupby(["conversation", "target"])["text"]
        rows = self.heard.assign(first=series.transform("first"))
        rows = rows[(series.cumcount() > 0) & (series.cumcount(ascending=False) == 0)]
        rows = rows[(rows["adaptive"] == rows["target"]) & (rows["frozen"] != rows["target"])]
        ranked = rows.loc[(rows["frozen_chance"] - rows["adaptive_chance"]).sort_values().index]
        return ranked.drop_duplicates("pair").drop_duplicates("target").head(_N_EXAMPLES)

    def _show_examples(self) -> list[Block]:
        if self._examples.empty:
            return []
        headings = {
            "pair": "game",
            "target": "target",
            "first": "first message",
            "text": "last message",
            "frozen": "frozen model chose",
        }
        table = self._examples[list(headings)].rename(columns=headings)
        caption = (
            "Last messages that the adapting model understood and the frozen one did not. These"
            " are the largest gains, and so not typical."
        )
        plots = [Plot("examples", self._draw_examples)] if self.pictures else []
        return [Tabulation(table, caption), *plots]

    def _draw_examples(self) -> Figure:
        rows = self._examples
        figure, axes = new_figure(2, len(rows), size=(0.6 + 1.1 * len(rows), 2.9), squeeze=False)
        labels = {"target": "Adapting model", "frozen": "Frozen model"}
        for panels, (column, label) in zip(axes, labels.items(), strict=True):
            for panel, name in zip(panels, rows[column], strict=True):
                panel.imshow(self.pictures[name], cmap="gray", vmin=0, vmax=255)
                panel.set(xticks=[], yticks=[], xlabel=name, frame_on=False)
            panels[0].set_ylabel(label)
        for panel, text in zip(axes[0], rows["text"], strict=True):
            panel.set_title(f"“{text[:16]}{'…' * (len(text) > 16)}”", loc="center", fontsize=8)
        return figure

    def _show_lesions(self) -> list[Block]:
        if not self.lesions:
            return []
        table = pd.DataFrame(
            {"removed": _PARTS[name], "accuracy": self.accuracy[name].overall}
            | self.differences[name].interval("change")
            for name in self.lesions
        )

        def draw() -> Figure:
            figure, axes = new_figure(size=(6.0, 0.9 + 0.3 * len(table)))
            axes.hlines(table["removed"], 100 * table["low"], 100 * table["high"])
            axes.plot(100 * table["change"], table["removed"], "o")
            axes.axvline(0, color=GREY, ls=":")
            axes.set(
                xlabel="Change in the model's accuracy (points)", ylim=(len(table) - 0.5, -0.5)
            )
            return figure

        caption = "Against the whole rule, with 95% intervals that are not corrected for number."
        return [Plot("lesions", draw, caption), Tabulation(table)]

    def _show_forgetting(self) -> list[Block]:
        if not self.forgetting:
            return []
        # Only as far as every game goes, so that the mean is always of the same games.
        last = self.traces.groupby("pair")["update"].max().min()
        kept = self.traces[self.traces["update"] <= last]
        means = kept.pivot_table("log_likelihood", "update", ["captions", "rule"])

        def draw() -> Figure:
            figure, axes = new_figure(1, 3, size=(9.0, 3.0), sharey=True)
            for panel, (kind, title) in zip(axes, _CAPTIONS.items(), strict=True):
                for rule, label in _RULES.items():
                    panel.plot(means[kind, rule], label=label)
                panel.set(title=title, xlabel="Updates")
            axes[0].set_ylabel("Model's log likelihood a token")
            add_legend(axes[1])
            return figure

        table = pd.DataFrame(
            {"captions": title}
            | {label: self.forgetting[r][kind].overall for r, label in _RULES.items()}
            | self.forgetting["difference"][kind].interval("difference")
            for kind, title in _CAPTIONS.items()
        )
        caption = (
            f"Means of {plural(kept['pair'].nunique(), 'game')}. The model heard about every second"
            " target, and the rest are controls. Captions are its own likeliest descriptions."
        )
        return [Plot("forgetting", draw, caption), Tabulation(table, "Change over a game.")]

    def _methods(self) -> str:
        settings = self.provenance.settings
        rule, encoder = settings["adaptation"], settings["encoder"]
        sight = "a learnt vector for each object"
        if encoder:
            sight = f"layer {encoder['layer']} of a frozen {encoder['model']}"
        prior = {
            "lstm": f"an LSTM over {sight}, mixed with each object's word frequencies. Games were"
            f" dealt into {settings['folds']} folds, and each fold's captioner and vocabulary came"
            " only from the others",
            "pretrained": "SmolVLM-256M-Instruct, with no training on these games",
            "own": "supplied by the researcher",
        }[settings["captioner"]]
        terms = ", ".join(f"{_PARTS[n]} ({rule[n]:g})" for n in _PARTS if rule.get(n))
        schedule = f", scheduled over {rule['schedule']} trials" if rule["schedule"] else ""
        return (
            f"We replayed {plural(len(self.heard), 'message')} from"
            f" {plural(self.heard['pair'].nunique(), 'game')} to model listeners, which chose the"
            f" object under which a captioner found the message likeliest. The captioner was"
            f" {prior}. The adapting listener started afresh in each conversation. After each"
            " answer it was"
            f" told the target, where people had feedback, and took {rule['steps']} Adam steps on"
            " the message and"
            f" {plural(rule['batch_size'] - 1, 'random subsequence')} of it. The loss followed"
            f" Hawkins (2019), with these weights{schedule}: {terms}. Unlike there, the network"
            " stayed frozen, and the steps trained a table of the partner's words that was added to"
            " its next-word probabilities. Intervals are 95% bootstrap-t intervals over games, and"
            " leave out the variation that comes from training."
        )
