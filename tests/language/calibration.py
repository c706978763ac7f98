"""Real games with an effect destroyed, and how often each test still finds it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.analyses.language import content
from experiments.analyses.language.analysis import ANALYSES
from experiments.analyses.language.result import Chance
from experiments.stats.permutation import scramble

PERMUTATIONS = 120  # p < .05 then has a chance of 6 in 121


def take_games(corpus, count, rng):
    keep = np.isin(corpus.game, rng.choice(corpus.n_games, count, replace=False))
    words = corpus.words[keep[corpus.message]].reset_index(drop=True)
    words["message"] = (keep.cumsum() - 1)[words["message"]]
    trials = corpus.trials[keep].reset_index(drop=True)
    return replace(corpus, trials=trials, words=words, vectors=corpus.vectors[keep])


def shuffling(label, *within):
    def destroy(corpus, rng):
        order = scramble(corpus.number(*within), 1, rng)[0]
        moved = {name: corpus.trials[name].to_numpy()[order] for name in label.split()}
        return replace(corpus, trials=corpus.trials.assign(**moved))

    return destroy


def reorder_repetitions(corpus, rng):
    """Each game's repetitions in an order of its own, so that games still differ in their trend."""
    rounds, firsts = np.unique(codes := corpus.number("pair", "repetition"), return_index=True)
    moved = firsts[scramble(corpus.game[firsts], 1, rng)[0][rounds]][codes]
    return replace(corpus, trials=corpus.trials.assign(repetition=corpus.repetition[moved]))


def move_words(corpus, rng):
    order = scramble(corpus.message, 1, rng)[0]
    return replace(corpus, words=corpus.words.assign(lemma=corpus.lemma[order]))


ACROSS_GAMES = shuffling("pair sender", "target", "repetition")
ACROSS_TARGETS = shuffling("target", "pair", "repetition")
NULLS = {
    "length": reorder_repetitions,
    "replies": reorder_repetitions,
    "parts_of_speech": reorder_repetitions,
    "feedback": shuffling("correct", "pair", "repetition"),
    "dropped_words": move_words,
    "distinctiveness": None,
    "entropy across games": ACROSS_GAMES,
    "entropy across targets": ACROSS_TARGETS,
    "separation across games": ACROSS_GAMES,
    "separation across targets": ACROSS_TARGETS,
}


def false_findings(corpus, null, n_games, n_studies, seed=0):
    """The share of studies in which our test rejects, and the published null if there is one."""
    rng, found = np.random.default_rng([seed, list(NULLS).index(null)]), []
    chance = Chance(PERMUTATIONS, rng)
    for _ in range(n_studies):
        study = take_games(corpus, n_games, rng)
        if destroy := NULLS[null]:
            result = ANALYSES[null.split()[0]](destroy(study, rng), chance)
            values, test = result.values, result.test
        else:
            rows = content.list_first_words(study)
            order = scramble(rows["message"].to_numpy(), 1, rng)[0]
            rows["n_targets"] = rows["n_targets"].to_numpy()[order]
            values, test = content.compare_draws(rows, chance)
        found.append({"ours": test.p if test else 1, "published": values.get("null_p")})
    return (pd.DataFrame(found).dropna(axis=1) < 0.05).mean().to_dict()
