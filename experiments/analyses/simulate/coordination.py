"""Words that mean nothing at first come to mean something (Hawkins 2019, chapter 2)."""

from functools import partial

import numpy as np

from conventions import Agents, entry_prior
from experiments.reporting import Methods, Plot, Section, Tabulation, Text

from .figures import draw_curves, plot_example
from .result import Findings
from .runs import listed_or_sampled, plain_game, run_games, sample_size_blocks, tabulate_rounds

_FITS = (0.01, 0.5, 0.99)
_LEARNS_FROM = {"choice": "its own choice", "target": "the true target"}


def coordination(
    *,
    rounds: int = 7,
    alpha: float = 5.0,
    feedback: str = "choice",
    objects: int = 2,
    words: int = 2,
    games: int | None = None,
    particles: int | None = None,
    rng: np.random.Generator,
) -> Findings:
    game = plain_game(objects, words, alpha=alpha)
    lexicons = listed_or_sampled(partial(entry_prior, _FITS, game.shape, rng=rng), particles)
    other = "target" if feedback == "choice" else "choice"
    main, beside = runs = [
        run_games(Agents(game, lexicons, feedback=kind), rounds, games, rng)
        for kind in (feedback, other)
    ]
    column = f"accuracy_{other}_feedback"
    table = tabulate_rounds(
        runs, [main.columns(accuracy="accuracy"), beside.columns(**{column: "accuracy"})]
    )
    accuracy = table["accuracy"].tolist()
    curves = {"accuracy": f"learning from {_LEARNS_FROM[feedback]}"}
    curves[column] = f"learning from {_LEARNS_FROM[other]}"
    methods = (
        f"Two agents played with {objects} equally likely objects and {words} words of equal cost"
        f" (α = {alpha:g}). Each word's fit to each object was .01, .5 or .99 with equal prior"
        f" probability. The listener learned from {_LEARNS_FROM[feedback]}, and the speaker from"
        f" the listener's choice. Values are {main.describe()}; those of the comparison are"
        f" {beside.describe()}."
    )
    blocks = [
        Text(
            f"No word favours any object at first. Accuracy goes from {accuracy[0]:.3f} in round 1"
            f" to {accuracy[-1]:.3f} in round {rounds}."
        ),
        Plot("accuracy", lambda: draw_curves(table, {"The listener's accuracy": curves})),
        Tabulation(table),
        *sample_size_blocks(table),
    ]
    sections = [
        Section("Accuracy", blocks),
        Section("Lexicons", [plot_example("lexicons", main)]),
        Section("Methods", [Methods(methods)]),
    ]
    return Findings("Coordination", accuracy, "accuracy", table, sections, main.exact)
