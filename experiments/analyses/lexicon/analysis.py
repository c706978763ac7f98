"""From tables of play to lexicons."""

import math
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Provenance, plural
from experiments.study.exclusions import Exclude, read_exclusions
from plumbing import InputError, check_count, check_number, name_some, say

from .fitting import count_uses, fit_players
from .post_test import measure_post_test
from .result import InferredLexicons
from .tables import MAX_TRIAL, Source, check_cells, read_play

EPOCH_LENGTH = 16
MAX_EPOCHS = 200
# The source kept games of at least 90 trials out of 96.
_FINISHED_SHARE = 90 / 96


def lexicon(
    trials: Source,
    *,
    vocabulary: Source | None = None,
    post_test: Source | None = None,
    words: int = 16,
    epochs: int | None = None,
    min_accuracy: float = 0.75,
    min_trials: int | None = None,
    exclude: Exclude = None,
    prior_sd: float = 5.0,
    steps: int = 600,
    rate: float = 0.05,
    rng: int | np.random.Generator = 0,
) -> InferredLexicons:
    """Infer each player's lexicon in each epoch of a word game, and check it against a post-test.

    Epochs are 16 trials long, unless `epochs` says how many to cut the longest game into. Every
    game is fitted. Summaries leave out those named in `exclude`, those whose last quarter is
    below `min_accuracy`, and those with fewer than `min_trials` (15/16 of the median game).
    """
    check_count("words", words, 1, 1000)
    check_count("steps", steps, 2, 1_000_000)
    check_number("min_accuracy", min_accuracy, 0, 1)
    if min_trials is not None:
        check_count("min_trials", min_trials, 0, MAX_TRIAL)
    play = read_play(trials, vocabulary, post_test, words)
    epoch = _assign_epochs(play.trials["trial"].to_numpy(), epochs)
    check_cells(len(play.vocabulary), len(play.objects), epoch.max() + 1)
    games = _judge_games(play.trials, min_accuracy, min_trials, read_exclusions(exclude))
    fit: dict[str, Any] = {"prior_sd": prior_sd, "steps": steps, "rate": rate}
    posterior = fit_players(play, epoch, rng=np.random.default_rng(rng), **fit)
    answers = None
    if play.answers is not None:
        answers = measure_post_test(play.answers, play.vocabulary["game"])
        games = games.join(answers.games)
    provenance = Provenance.record(
        "lexicon",
        inputs=[trials, vocabulary, post_test, exclude],
        seed=rng,
        words=None if vocabulary is not None else words,
        epochs=int(epoch.max()) + 1,
        min_accuracy=min_accuracy,
        min_trials=min_trials,
        **fit,
    )
    counts = count_uses(play, epoch)
    return InferredLexicons(play, epoch, games, posterior, counts, answers, provenance)


def _assign_epochs(trial: np.ndarray, epochs: int | None) -> np.ndarray:
    last = int(trial.max())
    if epochs is not None:
        check_count("epochs", epochs, 1, min(last, MAX_EPOCHS))
        return (trial - 1) * epochs // last
    if last > EPOCH_LENGTH * MAX_EPOCHS:
        raise InputError(
            f"Trial {last:,} would make more than {MAX_EPOCHS} epochs. Number each game's trials"
            " from 1, or give the number of epochs."
        )
    # A last epoch of a few trials would say little, and it gives the headline AUC.
    n_epochs = max(1, (last + EPOCH_LENGTH // 2) // EPOCH_LENGTH)
    return np.minimum((trial - 1) // EPOCH_LENGTH, n_epochs - 1)


def _judge_games(
    trials: pd.DataFrame, min_accuracy: float, min_trials: int | None, named: frozenset[str]
) -> pd.DataFrame:
    """Each game's accuracy, and why it is left out of the summaries ("" if it is not)."""
    by_game = trials.groupby("game")
    games = by_game.agg(
        condition=("condition", "first"), trials=("trial", "size"), accuracy=("correct", "mean")
    )
    late = trials[trials["trial"] > 0.75 * by_game["trial"].transform("max")]
    games["last_quarter_accuracy"] = late.groupby("game")["correct"].mean()
    if min_trials is None:
        min_trials = math.ceil(_FINISHED_SHARE * games["trials"].median())
    reasons = {
        "excluded by name": games.index.isin(named),
        f"fewer than {min_trials} trials": games["trials"] < min_trials,
        f"last-quarter accuracy below {min_accuracy:g}": (
            games["last_quarter_accuracy"] < min_accuracy
        ),
    }
    games["left_out"] = np.select(list(reasons.values()), list(reasons), "")
    if unknown := named.difference(games.index):
        say(f"Not among the games, so not excluded: {name_some(sorted(unknown))}.")
    for reason, count in games.loc[games["left_out"] != "", "left_out"].value_counts().items():
        say(f"Fitted, but left out of the summaries: {plural(count, 'game')} ({reason}).")
    return games
