"""A lexicon emerges between two agents who have none (Smith, Goodman and Frank 2013)."""

from functools import partial

import numpy as np
import pandas as pd

from conventions import Agents, Course, dirichlet_prior
from experiments.reporting import Block, Methods, Plot, Section, Tabulation, Text

from .figures import draw_curves, plot_example
from .implicature import horn_game
from .result import Findings
from .runs import listed_or_sampled, plain_game, run_games, sample_size_blocks, tabulate_rounds

_NAMES = {"symmetric": "symmetric game", "horn": "Horn game"}
_TIE = 1e-9


def emergence(
    *,
    rounds: int = 10,
    alpha: float = 3.0,
    feedback: str = "target",
    objects: int = 2,
    words: int = 2,
    games: int | None = None,
    particles: int | None = None,
    rng: np.random.Generator,
) -> Findings:
    symmetric = plain_game(objects, words, alpha=alpha)
    has_horn = symmetric.shape == (2, 2)
    setups = {"symmetric": symmetric} | ({"horn": horn_game(alpha)} if has_horn else {})
    flat = partial(dirichlet_prior, np.ones(symmetric.shape), rng=rng)
    lexicons = listed_or_sampled(flat, particles)
    runs = {
        name: run_games(Agents(game, lexicons, feedback=feedback), rounds, games, rng)
        for name, game in setups.items()
    }
    columns = [run.columns(**{name: "accuracy"}) for name, run in runs.items()]
    table = tabulate_rounds(list(runs.values()), columns)
    accuracy = table["symmetric"].tolist()
    curves = {name: _NAMES[name] for name in runs}

    blocks: list[Block] = [
        Text(
            "Both agents start with flat priors. In the symmetric game, accuracy goes from"
            f" {accuracy[0]:.3f} in round 1 to {accuracy[-1]:.3f} in round {rounds}."
        ),
        Plot("accuracy", lambda: draw_curves(table, {"Accuracy": curves})),
        Tabulation(table),
        *sample_size_blocks(table),
    ]
    methods = (
        f"Two agents played with {objects} objects and {words} words (α = κ = {alpha:g}). Each"
        f" word's meaning had a flat Dirichlet prior, and the listener learned from the {feedback}."
        f" Values are {runs['symmetric'].describe()}."
    )
    results = {}
    if has_horn:
        outcomes = {name: _count_outcomes(run.course) for name, run in runs.items()}
        results = {"horn_by_round": table["horn"].tolist(), "outcomes": outcomes}
        caption = (
            "How games end. In a compatible one, both agents believe that the first (cheap) word"
            " fits the first (common) object better than the other word does."
        )
        frame = pd.DataFrame(outcomes).T.rename_axis("game").reset_index()
        blocks.append(Tabulation(frame, caption))
        methods += (
            " In the Horn game the objects had probabilities .8 and .2, and the words costs of .5"
            f" and 1; its values are {runs['horn'].describe()}."
        )
    examples = [plot_example(f"lexicons_{n}", run, kind=_NAMES[n]) for n, run in runs.items()]
    sections = [
        Section("Accuracy", blocks),
        Section("Lexicons", examples),
        Section("Methods", [Methods(methods)]),
    ]
    exact = all(run.exact for run in runs.values())
    measure = "accuracy in the symmetric game"
    return Findings("Emergence", accuracy, measure, table, sections, exact, results=results)


def _count_outcomes(course: Course) -> dict[str, float]:
    lead = course.endings[:, :, 0, 0] - course.endings[:, :, 1, 0]
    return {
        "compatible": float(course.ending_chances[(lead > _TIE).all(1)].sum()),
        "reversed": float(course.ending_chances[(lead < -_TIE).all(1)].sum()),
    }
