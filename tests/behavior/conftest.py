import numpy as np
import pandas as pd
import pytest

from experiments import design_game, design_recognition

SLOPES = {"communication": 0.3, "yoked": 0.15, "shuffled": 0.0}


@pytest.fixture(scope="session")
def make_study():
    """A played study in which practice helps partners most, and shuffled viewers not at all."""

    def answer(design, rng):
        practice = design["repetition"] * design["group"].map(SLOPES)
        practice = practice.where(design["condition"] == "repeated", 0)
        codes, people = pd.factorize(design["participant"])
        skill = rng.normal(0, 0.4, len(people))[codes]
        right = rng.logistic(0.5 + skill + practice) > 0
        return design.assign(
            correct=(right | (design["condition"] == "attention")).astype(int),
            rt=rng.lognormal(2 - practice / 3, 0.3),
        )

    def make(pairs=12, viewers=12, size=4, blocks=6, seed=0):
        rng = np.random.default_rng(seed)
        sets = [[f"{letter}{index}" for index in range(2 * size)] for letter in "ab"]
        games = design_game(sets, pairs, context_size=size, blocks=blocks, rng=rng).trials
        parts = [answer(games, rng)]
        if viewers:
            parts.append(answer(design_recognition(parts[0], viewers, viewers).trials, rng))
        return pd.concat(parts, ignore_index=True)

    return make


@pytest.fixture
def study(make_study):
    return make_study()
