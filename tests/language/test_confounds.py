"""Simulated studies that lack the tested effect, but have structure that could pass for it."""

import numpy as np
import pandas as pd
import pytest

from experiments.analyses.language.content import measure_entropy, measure_separation
from experiments.analyses.language.corpus import Corpus
from experiments.analyses.language.result import Chance
from experiments.analyses.language.structure import measure_feedback
from sketchcomm import design_game


def lay_out(study, n_objects):
    trials = design_game([f"o{n}" for n in range(n_objects)], 16, study=study).trials
    return trials.filter(["pair", "trial", "repetition", "sender", "target"]).assign(words=6)


@pytest.mark.parametrize(
    ("study", "n_objects"), [("tangrams", 12), ("tangrams", 24), ("alternating", 12)]
)
def test_styles_are_no_names_whichever_targets_a_game_has(study, n_objects):
    trials, found = lay_out(study, n_objects), []
    message = np.arange(len(trials)).repeat(6)
    target = pd.factorize(trials["target"])[0][message]
    sender = trials.groupby(list(trials.filter(["pair", "sender"]))).ngroup().to_numpy()[message]
    for rng in np.random.default_rng(0).spawn(10):
        is_filler = rng.random(len(message)) < rng.uniform(0.1, 0.7, sender.max() + 1)[sender]
        lemma = 3 * np.where(is_filler, n_objects + sender, target) + rng.integers(
            3, size=len(message)
        )
        vectors = rng.normal(size=(lemma.max() + 1, 48))[lemma].reshape(-1, 6, 48).sum(axis=1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        words = pd.DataFrame({"message": message, "lemma": lemma, "stop": False})
        corpus, chance = Corpus(trials, words, vectors), Chance(99, rng)
        found += [
            test(corpus, chance).test.p < 0.05 for test in (measure_entropy, measure_separation)
        ]
    assert sum(found) <= 3


@pytest.mark.parametrize("cause", ["short", "hard"])
def test_what_causes_errors_is_not_their_effect(cause):
    trials, found = lay_out("tangrams", 12), []
    series = trials.groupby(["pair", "target"]).ngroup().to_numpy()
    for rng in np.random.default_rng(0).spawn(10):
        hard = rng.normal(size=series.max() + 1)[series]
        wordy = 0.5 * hard + rng.normal(size=len(trials))
        correct = rng.logistic(1 + (wordy if cause == "short" else -hard)) > 0
        played = trials.assign(words=np.exp(2.5 + 0.4 * wordy).round(), correct=correct)
        found.append(
            measure_feedback(Corpus(played, pd.DataFrame()), Chance(99, rng)).test.p < 0.05
        )
    assert sum(found) <= 1
