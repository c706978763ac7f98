"""Utterances shorten as a pair grows sure of its words (Hawkins 2019, chapter 2)."""

from itertools import combinations

import numpy as np
import pandas as pd

from conventions import Agents, Game, row_prior
from experiments.reporting import Block, Methods, Plot, Section, Tabulation, Text

from .figures import draw_curves, plot_example
from .result import Findings
from .runs import run_games, tabulate_rounds

_WORDS = ("a1", "a2", "b1", "b2")
_FITS = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
_LEANING = np.array([0.1, 0.15, 0.2, 0.25, 0.3])


def reduction(
    *,
    rounds: int = 7,
    alpha: float = 10.0,
    cost_weight: float = 1.0,
    feedback: str = "choice",
    games: int | None = None,
    rng: np.random.Generator,
) -> Findings:
    utterances = [words for length in (1, 2) for words in combinations(_WORDS, length)]
    parts = np.array([[word in utterance for word in _WORDS] for utterance in utterances])
    names = [" ".join(utterance) for utterance in utterances]
    game = Game(["o1", "o2"], names, costs=parts.sum(1), alpha=alpha, cost_weight=cost_weight)
    words = row_prior(np.stack([_FITS, 1 - _FITS], 1), [_LEANING] * 2 + [_LEANING[::-1]] * 2)
    agents = Agents(game, words.combine(parts), feedback=feedback)
    run = run_games(agents, rounds, games, rng, targets=[1, 0])

    table = tabulate_rounds([run], [run.columns(mean_length="cost", accuracy="accuracy")])
    use = pd.DataFrame(run.course.signal_use.numpy(), columns=names)
    use.insert(0, "round", table["round"])
    lengths = table["mean_length"].tolist()
    panels = {"Mean length (words)": {"mean_length": ""}, "Accuracy": {"accuracy": ""}}
    methods = (
        "A speaker referred repeatedly to the first of two objects, with one or two of four words."
        " Two words leaned towards each object a priori, and a pair's fit was the product of its"
        f" words' fits. Cost was the number of words (α = {alpha:g}, κ = {cost_weight:g}). The"
        f" listener learned from the {feedback}. Values are {run.describe()}."
    )
    blocks: list[Block] = [
        Text(
            "A second word hedges against the first being misunderstood. Mean length goes from"
            f" {lengths[0]:.3f} words in round 1 to {lengths[-1]:.3f} in round {rounds}."
        ),
        Plot("length", lambda: draw_curves(table, panels)),
        Tabulation(table),
    ]
    sections = [
        Section("Length and accuracy", blocks),
        Section("Lexicons", [plot_example("lexicons", run, slice(len(_WORDS)))]),
        Section("Methods", [Methods(methods)]),
    ]
    return Findings(
        "Reduction",
        lengths,
        "mean length",
        table,
        sections,
        run.exact,
        results={"accuracy": table["accuracy"].tolist()},
        tables={"utterances": use},
    )
