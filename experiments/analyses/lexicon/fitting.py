"""Each player's lexicon in each epoch: the model's, and a baseline that only counts.

Arrays are (n_entries, player, n_epochs, n_objects), where an entry is one word of one game.
"""

from collections import Counter
from typing import Any

import numpy as np
import torch

from conventions import Posterior, Trials, infer_lexicons
from plumbing import progress

from .reading import Play

# Games are independent, and a larger batch only falls out of the processor's cache.
_BATCH_GAMES = 150


def fit_players(
    play: Play, epoch: np.ndarray, *, steps: int, rng: np.random.Generator, **settings: Any
) -> Posterior:
    """Games with vocabularies of one size are fitted together. `epoch` counts from 0."""
    n_epochs, n_objects = int(epoch.max()) + 1, len(play.objects)
    sizes = play.vocabulary.groupby("game")["word"].transform("size").to_numpy()
    entry, speaker = play.trials["entry"].to_numpy(), play.trials["speaker"].to_numpy()
    # Screen positions mean nothing to the model.
    context = np.sort(play.context, axis=1)
    target, choice = (
        (context == play.trials[[column]].to_numpy()).argmax(axis=1)
        for column in ("target", "choice")
    )
    fitted = torch.empty(2, len(sizes), 2, n_epochs, n_objects)
    batches = [
        (n_words, np.flatnonzero(sizes == n_words)[start : start + _BATCH_GAMES * n_words])
        for n_words, count in Counter(sizes.tolist()).items()
        for start in range(0, count, _BATCH_GAMES * n_words)
    ]
    with progress(None, "Fitting", total=steps * len(batches), unit="steps") as bar:
        for n_words, entries in batches:
            rows = np.isin(entry, entries)
            game, word = np.divmod(np.searchsorted(entries, entry[rows]), n_words)
            speakers, listeners = (
                (2 * game + player) * n_epochs + epoch[rows]
                for player in (speaker[rows], 1 - speaker[rows])
            )
            columns = (speakers, listeners, word, context[rows], target[rows], choice[rows])
            shape = (len(entries) // n_words * 2 * n_epochs, n_words, n_objects)
            posterior = infer_lexicons(
                Trials(*map(torch.tensor, columns)),
                shape,
                steps=steps,
                rng=rng,
                progress=bar.update,
                **settings,
            )
            both = torch.stack([posterior.mean, posterior.sd]).unflatten(1, (-1, 2, n_epochs))
            fitted[:, entries] = both.movedim(-2, 2).flatten(1, 2)
    return Posterior(*fitted)


def count_uses(play: Play, epoch: np.ndarray) -> np.ndarray:
    """How often a player used a word for an object, or chose that object on hearing it."""
    trials = play.trials
    counts = np.zeros((len(play.vocabulary), 2, epoch.max() + 1, len(play.objects)), int)
    np.add.at(counts, (trials["entry"], trials["speaker"], epoch, trials["target"]), 1)
    np.add.at(counts, (trials["entry"], 1 - trials["speaker"], epoch, trials["choice"]), 1)
    return counts
