"""Generated games, whose effects are planted."""

import numpy as np
import pandas as pd

NAMES = [
    "rabbit",
    "ghost",
    "dancer",
    "monk",
    "bird",
    "house",
    "boat",
    "chair",
    "horse",
    "robot",
    "angel",
    "tree",
    "dog",
    "king",
]
PHRASES = [
    "with a long arm",
    "on a small rock",
    "under a big square",
    "near a thin triangle",
    "beside a flat box",
]


def play(games=12, repetitions=4, targets=4, swap=False, seed=0):
    """A trial table. Each game has a private name for each target, and shared phrases go whole.

    One phrase goes at each repetition, unless the last answer was wrong.
    """
    rng, rows = np.random.default_rng(seed), []
    for game in range(games):
        for target, name in enumerate(rng.permutation(NAMES)[:targets]):
            phrases = list(rng.permutation(PHRASES)[: rng.integers(3, 6)])
            for repetition in range(1, repetitions + 1):
                correct = rng.random() < 0.7
                opening = "it is a " if repetition < max(repetitions, 2) else ""
                rows.append(
                    {"pair": f"g{game}", "trial": (repetition - 1) * targets + target + 1}
                    | {"repetition": repetition, "target": f"t{target}", "correct": int(correct)}
                    | {"sender": "AB"[repetition % 2 * swap], "simulated": True}
                    | {"text": " ".join([opening + name, *phrases])}
                )
                phrases = phrases[:-1] if correct else phrases
    return pd.DataFrame(rows)


def as_export(trials, folder, seed=0):
    """The same games as a folder with chat, in which receivers ask less and less."""
    rng = np.random.default_rng(seed)
    said = trials.assign(player=trials["sender"], role="sender", time=1)
    asks = rng.random(len(trials)) < 0.7 ** (2 * trials["repetition"] - 1)
    asked = said[asks].assign(player="C", role="receiver", text="which?", time=2)
    folder.mkdir()
    trials.to_csv(folder / "trials.csv", index=False)
    pd.concat([said, asked]).to_csv(folder / "messages.csv", index=False)
    return folder, asks
