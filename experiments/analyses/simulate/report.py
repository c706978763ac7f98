"""The report on each model: its curves, its lexicons as heat maps, and a methods paragraph."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure
lazy from scipy.special import stdtrit

from experiments.reporting import (
    GREY,
    Block,
    Findings,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    add_legend,
    new_figure,
    plural,
)
from experiments.reporting.charts import draw_lexicon, draw_lexicons, spread_out
from plumbing import say

from .models import WORDS, Outcome
from .runs import Run

Settings = Mapping[str, Any]

_FEW_PARTICLES = 50
_LEARNS_FROM = {"choice": "its own choice", "target": "the true target"}
_GAMES = {"symmetric": "symmetric game", "horn": "Horn game"}
_VIEWS = {"lexicon": "Expected fit", "listener": "L(object | word)", "speaker": "S(word | object)"}


def write_sections(outcome: Outcome, settings: Settings) -> list[Section]:
    """The report of the model that `settings` names."""
    writers = (_coordination, _reduction, _partners, _implicature, _emergence)
    write = {writer.__name__: writer for writer in writers}[f"_{settings['model']}"]
    sections, lexicons, methods = write(outcome, settings)
    return [*sections, Section("Lexicons", lexicons), Section("Methods", [Methods(methods)])]


# A model's own sections, its heat maps, and its methods.
_Parts = tuple[list[Section], list[Block], str]


def _coordination(outcome: Outcome, settings: Settings) -> _Parts:
    table, (feedback, other) = outcome.rounds, outcome.runs
    curves = {
        "accuracy": f"learning from {_LEARNS_FROM[feedback]}",
        f"accuracy_{other}_feedback": f"learning from {_LEARNS_FROM[other]}",
    }
    blocks = [
        Findings([f"No word favours any object at first. Accuracy {_describe_change(outcome)}."]),
        Plot("accuracy", lambda: _draw_curves(outcome, {"The listener's accuracy": curves})),
        Tabulation(table),
        *_describe_particles(table),
    ]
    methods = (
        "We simulated the coordination model of Hawkins (2019, chapter 2). Two agents played with"
        f" {settings['objects']} equally likely objects and {settings['words']} words of equal cost"
        f" (α = {settings['alpha']:g}). Each word's fit to each object was .01, .5 or .99 with"
        f" equal prior probability. The listener learned from {_LEARNS_FROM[feedback]}, and the"
        f" speaker from the listener's choice. Values are {_describe_run(outcome.runs[feedback])};"
        f" those of the comparison are {_describe_run(outcome.runs[other])}."
    )
    example = _plot_example("lexicons", outcome.runs[feedback])
    return [Section("Accuracy", blocks)], [example], methods


def _reduction(outcome: Outcome, settings: Settings) -> _Parts:
    table, [(feedback, run)] = outcome.rounds, outcome.runs.items()
    panels = {"Mean length (words)": {"mean_length": ""}, "Accuracy": {"accuracy": ""}}
    blocks: list[Block] = [
        Findings([f"The mean number of words {_describe_change(outcome)}."]),
        Text("A second word hedges against the first being misunderstood."),
        Plot("length", lambda: _draw_curves(outcome, panels)),
        Tabulation(table),
    ]
    methods = (
        "We simulated the reduction model of Hawkins (2019, chapter 2). A speaker referred"
        " repeatedly to the first of two objects, with one or two of four words. Two words leaned"
        " towards each object a priori, and a pair's fit was the product of its words' fits. Cost"
        f" was the number of words (α = {settings['alpha']:g}, κ = {settings['cost_weight']:g})."
        f" The listener learned from {_LEARNS_FROM[feedback]}. Values are {_describe_run(run)}."
    )
    example = _plot_example("lexicons", run, slice(len(WORDS)))
    return [Section("Length and accuracy", blocks)], [example], methods


def _partners(outcome: Outcome, settings: Settings) -> _Parts:
    table, visit = outcome.rounds, settings["trials_per_partner"]
    labels = {name: name.replace("_", " ") for name in table.columns[2:]}
    shown = spread_out(len(table))

    def draw_expectation() -> Figure:
        figure = _draw_curves(outcome, {"Expected chance that w1 is taken for o1": labels})
        for swap in range(visit, len(table), visit):
            figure.axes[0].axvline(swap + 0.5, color=GREY, lw=0.6, ls=":")
        return figure

    def draw_meanings() -> Figure:
        return draw_lexicons(
            outcome.meanings[:, shown],
            rows=[label.replace(" ", "\n") for label in labels.values()],
            columns=[f"Round {n + 1}\npartner {table['partner'][n]}" for n in shown],
            signals=["w1", "w2"],
            objects=["o1", "o2"],
            scale="Expected literal meaning",
        )

    finding = "Under partial pooling, the expected chance that w1 is taken for o1"
    blocks: list[Block] = [
        Findings([f"{finding} {_describe_change(outcome)}."]),
        Text(
            "Under complete pooling a new partner changes nothing, and under no pooling all is"
            " forgotten. Partial pooling lies between: it keeps what seems to be the community's."
        ),
        Plot("expectation", draw_expectation, "Before each round. Dotted lines are new partners."),
        Tabulation(table),
    ]
    shared, own = settings["community_sd"], settings["partner_sd"]
    methods = (
        "We simulated the hierarchical model of Hawkins (2019, chapter 2). A learner met a new"
        f" partner every {plural(visit, 'trial')}, and on every trial saw w1 taken for o1. The"
        f" community's log fits were normal around 0 (SD {shared:g}), and each partner's around the"
        f" community's (SD {own:g}). Complete pooling gave everyone one lexicon, and no pooling"
        f" each their own (SD {math.hypot(shared, own):.3g} in both). Posteriors were integrated on"
        " a grid."
    )
    heat_maps = Plot("lexicons", draw_meanings, "Beliefs about the next partner.")
    return [Section("Across partners", blocks)], [heat_maps], methods


def _implicature(outcome: Outcome, settings: Settings) -> _Parts:
    table, cells, particles = outcome.rounds, outcome.tables["phenomena"], settings["particles"]
    phenomena = [
        Findings([f"The fit of “some” to the partial set {_describe_change(outcome)}."]),
        Text(
            "Specificity: would a speaker who meant the face with both have said “glasses”? Horn:"
            " does the costly word point to the rare object? Novel word: is “dax” taken for the"
            " unfamiliar object, before and after it is overheard? Some: what is learned from five"
            " uses each of “some” and “all”? L is the listener, S the speaker, and fit the expected"
            " literal meaning."
        ),
        Tabulation(pd.DataFrame(outcome.results["phenomena"])),
        *_describe_particles(pd.concat([cells, table])),
    ]
    panels = {
        "Learning “some”": {
            "some_fit": "fit of “some” to the partial set",
            "some_listener": "L(partial | “some”)",
            "some_counting": "counting, on a flat prior",
        },
        "A novel word, overheard": {
            "dax_fit": "fit of “dax” to the novel object",
            "dax_listener": "L(novel | “dax”)",
        },
    }
    curves = Plot(
        "learning",
        lambda: _draw_curves(outcome, panels),
        "Before each round. A round gives one use of each word: with its object on the left, and"
        " without it on the right.",
    )
    named = table.rename(columns={key: name for p in panels.values() for key, name in p.items()})
    caption = "What words are believed to mean (top), and how they are taken and used."
    integration = "on a 200 × 200 grid" if particles is None else f"with {particles:,} particles"
    methods = (
        "We simulated the model of Smith, Goodman and Frank (2013). Each word's meaning had a"
        " Dirichlet prior over two objects. Agents assumed that one conventional lexicon exists and"
        f" that everyone else knows it (α = κ = {settings['alpha']:g}). Posteriors were integrated"
        f" {integration}."
    )
    sections = [Section("Phenomena", phenomena), Section("Learning", [curves, Tabulation(named)])]
    return sections, [Plot("lexicons", lambda: _draw_phenomena(cells), caption)], methods


def _emergence(outcome: Outcome, settings: Settings) -> _Parts:
    table, runs = outcome.rounds, outcome.runs
    blocks = [
        Findings(
            [f"From flat priors, accuracy in the symmetric game {_describe_change(outcome)}."]
        ),
        Plot("accuracy", lambda: _draw_curves(outcome, {"Accuracy": {n: _GAMES[n] for n in runs}})),
        Tabulation(table),
        *_describe_particles(table),
    ]
    methods = (
        "We simulated the model of Smith, Goodman and Frank (2013). Two agents played with"
        f" {settings['objects']} objects and {settings['words']} words (α = κ ="
        f" {settings['alpha']:g}). Each word's meaning had a flat Dirichlet prior, and the listener"
        f" learned from {_LEARNS_FROM[settings['feedback']]}. Values are"
        f" {_describe_run(runs['symmetric'])}."
    )
    if "horn" in runs:
        caption = (
            "How games end. In a compatible one, both agents believe that the first (cheap) word"
            " fits the first (common) object better than the other word does."
        )
        endings = pd.DataFrame(outcome.results["outcomes"]).T.rename_axis("game").reset_index()
        blocks.append(Tabulation(endings, caption))
        methods += (
            " In the Horn game the objects had probabilities .8 and .2, and the words costs of .5"
            f" and 1; its values are {_describe_run(runs['horn'])}."
        )
    examples = (_plot_example(f"lexicons_{n}", run, kind=_GAMES[n]) for n, run in runs.items())
    return [Section("Accuracy", blocks)], [*examples], methods


def _describe_change(outcome: Outcome) -> str:
    curve = outcome.rounds[outcome.curve].tolist()
    return f"goes from {curve[0]:.3f} in round 1 to {curve[-1]:.3f} in round {len(curve)}"


def _describe_run(run: Run) -> str:
    lexicons = plural(len(run.lexicons), "particle" if run.lexicons.sampled else "lexicon")
    if run.course.moves is None:
        return f"exact expectations over {lexicons} and every possible game"
    sets = f"{run.n_sets} independent sets of " * run.lexicons.sampled
    return f"means of {plural(len(run.course.moves), 'sampled game')}, over {sets}{lexicons}"


def _describe_particles(table: pd.DataFrame) -> list[Block]:
    if "effective_sample_size" not in table:
        return []
    least = table["effective_sample_size"].min()
    finding = f"The particles' effective sample size falls to {least:,.0f}."
    if least >= _FEW_PARTICLES:
        return [Text(finding)]
    warning = f"{finding} Agents there weigh few lexicons: use more particles."
    say(warning)
    return [Note(warning)]


def _draw_curves(outcome: Outcome, panels: Mapping[str, Mapping[str, str]]) -> Figure:
    """`panels` maps each title to its curves, as {column: legend}. Bands are 95% intervals."""
    table = outcome.rounds
    width = 5.8 if len(panels) == 1 else 4.6 * len(panels)
    figure, axes = new_figure(1, len(panels), size=(width, 3.3), squeeze=False)
    for panel, (title, curves) in zip(axes[0], panels.items(), strict=True):
        for column, label in curves.items():
            marker = "o" if len(table) <= 30 else ""
            [line] = panel.plot(table["round"], table[column], marker=marker, ms=4, label=label)
            if f"{column}_se" in table:
                n_sets = min(run.n_sets for run in outcome.runs.values() if not run.exact)
                reach = stdtrit(n_sets - 1, 0.975) * table[f"{column}_se"]
                band = table[column] - reach, table[column] + reach
                panel.fill_between(table["round"], *band, color=line.get_color(), alpha=0.2, lw=0)
        panel.set(title=title, xlabel="Round")
        panel.locator_params(axis="x", integer=True)
        if len(curves) > 1:
            add_legend(panel)
    return figure


def _plot_example(name: str, run: Run, signals: slice = slice(None), kind: str = "game") -> Plot:
    """Both agents' lexicons through the run's example game."""
    game, example = run.game, run.example
    assert example.moves is not None
    titles = ["Prior"] + [
        f"{number}: {game.objects[target]}\n{game.signals[signal]} → {game.objects[choice]}"
        for number, (target, signal, choice) in enumerate(example.moves[0].tolist(), 1)
    ]
    shown = spread_out(len(titles))
    return Plot(
        name,
        lambda: draw_lexicons(
            example.lexicons[shown][:, :, signals].swapaxes(0, 1),
            rows=["Speaker", "Listener"],
            columns=[titles[index] for index in shown],
            signals=game.signals[signals],
            objects=game.objects,
        ),
        f"One sampled {kind}: what each agent believes after a round. Titles give the round and its"
        " target, then the signal and the listener's choice.",
    )


def _draw_phenomena(cells: pd.DataFrame) -> Figure:
    phenomena = cells.groupby("phenomenon", sort=False)
    figure, axes = new_figure(len(_VIEWS), len(phenomena), size=(10.4, 4.4))
    for panels, (name, rows) in zip(axes.T, phenomena, strict=True):
        words = rows["word"].unique().tolist()
        objects = [label.replace(" ", "\n") for label in rows["object"].unique()]
        for panel, view in zip(panels, _VIEWS, strict=True):
            draw_lexicon(panel, rows[view].to_numpy().reshape(len(words), -1), words, objects)
            panel.tick_params(axis="x", labelrotation=0)
        title = str(name).replace("_after", ",\nafter").replace("_", " ")
        panels[0].set_title(title.capitalize(), loc="center", fontsize=9)
    for panel, label in zip(axes[:, 0], _VIEWS.values(), strict=True):
        panel.set_ylabel(label, fontsize=8.5)
    return figure
