"""Simulated players with a known lexicon, to see what a design can recover."""

import numpy as np
import pandas as pd

from experiments.designs.word_games import CONTEXT, DIRECTIONS, N_OBJECTS, WordGames
from plumbing import InputError, check_number


def play_planted(
    design: WordGames, noise: float = 0.0, *, rng: int | np.random.Generator = 0
) -> WordGames:
    """Play a design with one lexicon a pair, and report that lexicon in the post-test.

    A coarse game's first four words each cover two siblings. In other games the first eight words
    each cover one object.

    design : from `design_word_games`
    noise : the share of their turns on which players act at random
    rng : the seed
    """
    check_number("noise", noise, 0, 1)
    rng = np.random.default_rng(rng)
    trials, vocabulary = design.trials, design.vocabulary
    game, names = pd.factorize(trials["game"])
    words = vocabulary["word"].to_numpy().reshape(len(names), -1)
    breadth = np.where(trials.groupby(game)["condition"].first() == "coarse", 2, 1)
    if words.shape[1] < N_OBJECTS // breadth.min():
        raise InputError(f"The planted lexicons need {N_OBJECTS // breadth.min()} words or more.")

    word = trials["target"].to_numpy() // breadth[game]
    word = np.where(rng.random(len(word)) < noise, rng.integers(0, words.shape[1], len(word)), word)
    context = trials[CONTEXT].to_numpy()
    fits = context // breadth[game, None] == word[:, None]
    attends = rng.random((len(word), 1)) >= noise
    position = (rng.random(context.shape) + (fits & attends)).argmax(axis=1)
    played = trials.assign(
        word=words[game, word], choice=context[np.arange(len(word)), position], simulated=True
    )

    shape = (len(names), 2, len(DIRECTIONS), words.shape[1], N_OBJECTS)
    game, player, direction, word, referent = np.indices(shape).reshape(len(shape), -1)
    post_test = pd.DataFrame(
        {
            "game": names[game],
            "player": player,
            "direction": np.array(DIRECTIONS)[direction],
            "word": words[game, word],
            "object": referent,
            "selected": (referent // breadth[game] == word).astype(int),
            "simulated": True,
        }
    )
    return WordGames(played, vocabulary, post_test)
