"""One model viewer after another, answering trial by trial."""

from typing import Any

import numpy as np
import pandas as pd

from plumbing import progress

from .eyes import Eyes
from .learning import Examples, Learner
from .priors import centre_rows, weigh_options


def number_blocks(trials: pd.DataFrame) -> "pd.Series[int]":
    """Each trial's block, from 0 for each viewer. `trials` is sorted by viewer and trial.

    A block is a run of one repetition. An attention check joins that of the trial before it.
    """
    real = trials[trials["condition"] != "attention"]
    starts = real["repetition"].groupby(real["participant"]).diff().fillna(0) != 0
    blocks = starts.groupby(real["participant"]).cumsum().reindex(trials.index)
    return blocks.groupby(trials["participant"]).ffill().fillna(0).astype(int)


def play(
    trials: pd.DataFrame, eyes: Eyes, learner: Learner | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Each trial's `choice`, and whether the prior `knows` its target. `trials` needs `block`."""
    columns = {name: trials[name].to_numpy() for name in trials.columns}
    # Checks draw last, so that their presence changes no other trial's tie-break.
    luck = np.empty(len(trials))
    luck[np.argsort(columns["condition"] == "attention", kind="stable")] = rng.random(len(trials))
    choices, knows = np.empty(len(trials), object), np.empty(len(trials), bool)
    for rows in progress(trials.groupby("participant").indices.values(), "Viewing", unit="viewers"):
        viewer = _Viewer({name: values[rows] for name, values in columns.items()}, eyes, learner)
        for pair in dict.fromkeys(viewer.pair):
            asked = np.flatnonzero(viewer.pair == pair)
            beliefs, knows[rows[asked]] = viewer.judge(pair, asked)
            for row, belief in zip(rows[asked], beliefs, strict=True):
                best = np.flatnonzero(belief >= belief.max() - 1e-9)
                choices[row] = viewer.objects[best[int(luck[row] * len(best))]]
    return pd.DataFrame({"choice": choices, "knows": knows}, trials.index)


class _Viewer:
    """One participant's trials, as arrays over the objects that they meet."""

    def __init__(self, trials: dict[str, Any], eyes: Eyes, learner: Learner | None) -> None:
        self.eyes, self.learner = eyes, learner
        self.sketch, self.pair, self.block = trials["sketch"], trials["pair"], trials["block"]
        contexts = [set(context.split("|")) for context in trials["context"]]
        self.objects = sorted(set().union(*contexts))
        self.offered = np.array([[name in shown for name in self.objects] for shown in contexts])
        self.is_target = trials["target"][:, None] == np.array(self.objects, object)
        self.teaches = trials["condition"] != "attention"

    def judge(self, pair: str, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Beliefs (n_asked, n_objects) on one pair's drawings, and whether each target is known.

        The past is seen afresh for each pair, so that nothing derives from that pair's own
        first drawings but what the viewer has been shown.
        """
        is_past = self.teaches & (self.block < self.block[asked].max())
        past = np.flatnonzero(is_past & (self.learner is not None))
        rows = np.concatenate([asked, past])
        centre = self.eyes.first.centre(pair)
        if self.eyes.vectors:
            looks = np.array([self.eyes.vectors[name] for name in self.sketch[rows]])
            looks = centre_rows(looks, centre)
        known: Any = np.ones(len(self.objects), bool)
        if self.eyes.resemblance is not None:
            scores = self.eyes.resemblance.loc[self.sketch[rows], self.objects].to_numpy()
        elif self.eyes.pictures is not None:
            scores = looks @ np.array([self.eyes.pictures[name] for name in self.objects]).T
        else:
            prototypes = self.eyes.first.prototypes(pair, self.objects)
            scores, known = looks @ prototypes.T, prototypes.any(axis=1)
        prior = weigh_options(scores.astype(float), self.offered[rows])
        beliefs, n_asked = prior[: len(asked)], len(asked)
        if self.learner is not None and len(past):
            errors = self.is_target[past] - prior[n_asked:]
            examples = self._recall(pair, past, looks[n_asked:], errors, centre)
            beliefs = beliefs + self.learner.correct(examples, looks[:n_asked], self.block[asked])
        return np.where(self.offered[asked], beliefs, -np.inf), self.is_target[asked] @ known

    def _recall(
        self, pair: str, past: np.ndarray, looks: np.ndarray, errors: np.ndarray, centre: np.ndarray
    ) -> Examples:
        subsets = [self.eyes.subsets.get(name, looks[:0]) for name in self.sketch[past]]
        wholes = np.arange(len(past))
        owners = np.concatenate([wholes, np.repeat(wholes, [len(part) for part in subsets])])
        sketchers = pd.factorize(np.append(pair, self.pair[past]))[0][1:]
        vectors = np.concatenate([looks, centre_rows(np.concatenate(subsets), centre)])
        order = np.argsort(owners, kind="stable")
        return Examples(
            vectors=vectors[order],
            errors=errors[owners[order]],
            block=self.block[past][owners[order]],
            sketcher=sketchers[owners[order]],
            is_subset=order >= len(past),
        )
