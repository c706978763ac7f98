"""A model viewer: a prior from other pairs' drawings or from pictures, corrected by feedback."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plumbing import InputError, check_number

from .player import Trial, Turn

# The spread of a context's log odds under the prior. Larger values make feedback count for less.
_CONFIDENCE = 0.5
_ANCHORED_PENALTY = 0.1
# Just enough to keep the equations solvable when a drawing is shown twice.
_FREE_PENALTY = 1e-3
# A subset of strokes is weaker evidence than the drawing that was really shown.
_SUBSET_WEIGHT = 0.25
_PAIRS_KEPT = 256


class Appearance(NamedTuple):
    """How a drawing looks to a viewer.

    vectors : (1 + n_subsets, d) of unit length: the whole drawing, then subsets of its strokes
    resemblance : by object, where that has been measured. It then serves as the prior.
    """

    vectors: np.ndarray
    resemblance: Mapping[str, float] | None = None


class Examples(NamedTuple):
    """Drawings, and subsets of their strokes, with the feedback on each.

    vectors : (n, d) centred, unit length
    errors : (n, n_objects) 1 for the target and 0 for other objects, minus the prior's probability
    block, sketcher, is_subset : (n,)
    """

    vectors: np.ndarray
    errors: np.ndarray
    block: np.ndarray
    sketcher: np.ndarray
    is_subset: np.ndarray


@dataclass(frozen=True)
class Learner:
    """How the learning viewer learns: by ridge regression of its prior's errors on features.

    anchor : penalise corrections, which holds the viewer near its prior
    rehearsal : refit on all earlier blocks, rather than adjust to the newest alone
    subsets : also learn from each half of a drawing's strokes
    sharing : the share of a correction that is common to all sketchers, from 0 to 1
    """

    anchor: bool = True
    rehearsal: bool = True
    subsets: bool = True
    sharing: float = 0.2

    def __post_init__(self) -> None:
        check_number("sharing", self.sharing, 0, 1)

    def fit(self, examples: Examples) -> np.ndarray:
        """Weights (n_objects, d) that correct the prior for a drawing by sketcher 0."""
        own, vectors = 1 - self.sharing, examples.vectors
        same = examples.sketcher[:, None] == examples.sketcher
        kernel = (vectors @ vectors.T) * (self.sharing + own * same)
        penalty = _ANCHORED_PENALTY if self.anchor else _FREE_PENALTY
        kernel += np.diag(np.where(examples.is_subset, penalty / _SUBSET_WEIGHT, penalty))
        if not self.rehearsal:
            # Each block fits what earlier ones left over, and they are never revised.
            kernel *= examples.block[:, None] >= examples.block
        reach = self.sharing + own * (examples.sketcher == 0)
        return (np.linalg.solve(kernel, examples.errors).T * reach).astype(vectors.dtype) @ vectors


class Prior:
    """What every viewer knows before feedback. The pair on the screen is always left out of it.

    vectors, labels : (n, d) first drawings, and their `pair` and `target`
    pictures : by object, (d,) centred. They stand in for the other pairs' drawings of it.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        labels: pd.DataFrame,
        pictures: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._vectors, self._pictures = vectors, pictures
        self._targets = labels["target"].to_numpy()
        self._by_pair = labels.groupby("pair").indices
        # Sums, from which any one pair is quickly taken out again. None stands for all objects.
        groups = {None: np.arange(len(vectors)), **labels.groupby("target").indices}
        self._sums = {k: (vectors[v].sum(axis=0, dtype=float), len(v)) for k, v in groups.items()}
        self._centre = lru_cache(_PAIRS_KEPT)(self._average)
        self._prototypes = lru_cache(2 * _PAIRS_KEPT)(self._find_prototypes)

    def weigh(
        self, pair: str, seen: Sequence[Appearance], contexts: Sequence[tuple[str, ...]]
    ) -> Iterator[tuple[np.ndarray, dict[str, float]]]:
        """For each drawing, its vectors from the other pairs' mean, and each object's chance."""
        looks = self._centre_rows(pair, np.concatenate([one.vectors for one in seen]))
        start = 0
        for one, context in zip(seen, contexts, strict=True):
            objects, own = tuple(sorted(context)), looks[start : start + len(one.vectors)]
            start += len(own)
            if one.resemblance is None:
                scores = (self._prototypes(pair, objects) @ own[0]).tolist()
            else:
                scores = [one.resemblance[name] for name in objects]
            yield own, dict(zip(objects, _to_chances(scores), strict=True))

    def _centre_rows(self, pair: str, vectors: np.ndarray) -> np.ndarray:
        """In place: directions (n, d) from the other pairs' mean, or zero for a row on it."""
        vectors -= self._centre(pair)
        squares = np.vecdot(vectors, vectors).tolist()
        vectors *= np.array([[s**-0.5 if s > 1e-10 else 0] for s in squares], vectors.dtype)
        return vectors

    def _find_prototypes(self, pair: str, objects: tuple[str, ...]) -> np.ndarray:
        if self._pictures is not None:
            return np.array([self._pictures[name] for name in objects])
        means = np.array([self._average(pair, name) for name in objects])
        return means.any(axis=1, keepdims=True) * self._centre_rows(pair, means)

    def _average(self, pair: str, name: str | None = None) -> np.ndarray:
        """The other pairs' mean drawing of an object, or of all; zero if there is none."""
        rows = np.asarray(self._by_pair.get(pair, []), int)
        own = self._vectors[rows if name is None else rows[self._targets[rows] == name]]
        total, count = self._sums.get(name, (0, 0))
        if count == len(own):
            return np.zeros(self._vectors.shape[1], np.float32)
        return ((total - own.sum(axis=0, dtype=float)) / (count - len(own))).astype(np.float32)


def _to_chances(scores: Sequence[float]) -> list[float]:
    """Scores are standardised within the context, so that any network or prior has one scale."""
    mean = sum(scores) / len(scores)
    spread = math.dist(scores, [mean] * len(scores)) / math.sqrt(len(scores))
    gain = _CONFIDENCE / spread if spread > 1e-9 else 0
    odds = [math.exp(gain * (score - mean)) for score in scores]
    total = sum(odds)
    return [one / total for one in odds]


class ModelViewer[Message]:
    """A `Player` that recognises drawings.

    see : gives a message's appearance. It is asked again later, so it should keep its answers.
    learner : how it learns; with None it keeps to the prior
    luck : gives a number from 0 to 1 for each choice, which breaks ties
    """

    def __init__(
        self,
        see: Callable[[Message], Appearance],
        prior: Prior,
        learner: Learner | None,
        luck: Callable[[], float],
    ) -> None:
        self._see, self._prior, self._learner, self._luck = see, prior, learner, luck
        self._past: list[Trial[Message]] = []
        # By sketcher, past trials as they look from there. An attention check brings a second.
        self._recalled: Callable[[str], dict[int, Any]] = lru_cache(2)(lambda sender: {})
        self._weights: dict[str, np.ndarray] = {}
        self._fitted_for: tuple[str, int] | None = None

    def send(self, turn: Turn, target: str) -> Message:
        raise InputError("A model viewer cannot draw. Give it a seat that only receives.")

    def choose(self, turn: Turn, message: Message) -> str:
        if self._fitted_for != (turn.sender, turn.block):
            self._weights, self._fitted_for = self._fit(turn), (turn.sender, turn.block)
        [(looks, belief)] = self._prior.weigh(turn.sender, [self._see(message)], [turn.context])
        for name in self._weights.keys() & belief.keys():
            belief[name] += float(self._weights[name] @ looks[0])
        least = max(belief.values()) - 1e-9
        best = [name for name in belief if belief[name] >= least]
        return best[int(self._luck() * len(best))]

    def learn(self, trial: Trial[Message], *, sent: bool) -> None:
        self._past.append(trial)
        if self._fitted_for and trial.turn.block < self._fitted_for[1]:
            self._fitted_for = None

    def _fit(self, turn: Turn) -> dict[str, np.ndarray]:
        """Each object's weights, from the blocks before this one.

        Within a block no target comes twice, so feedback used at once would draw the sketcher's
        style towards just the wrong objects. The past is seen afresh for each sketcher, so that
        nothing derives from that pair's first drawings but what the viewer has been shown.
        """
        past = {n: trial for n, trial in enumerate(self._past) if trial.turn.block < turn.block}
        if self._learner is None or not past:
            return {}
        recalled, senders = self._recalled(turn.sender), {turn.sender: 0}
        objects = sorted(set().union(*(trial.turn.context for trial in past.values())))
        if new := {number: trial for number, trial in past.items() if number not in recalled}:
            seen = [self._see(trial.message) for trial in new.values()]
            contexts = [trial.turn.context for trial in new.values()]
            recalled.update(zip(new, self._prior.weigh(turn.sender, seen, contexts), strict=True))
        vectors, rows = [], []
        for number, trial in past.items():
            looks, prior = recalled[number]
            errors = [(name == trial.target) - prior.get(name, 0) for name in objects]
            sketcher = senders.setdefault(trial.turn.sender, len(senders))
            vectors.append(looks)
            rows += [(errors, trial.turn.block, sketcher, n > 0) for n in range(len(looks))]
        examples = Examples(np.concatenate(vectors), *map(np.array, zip(*rows, strict=True)))
        return dict(zip(objects, self._learner.fit(examples), strict=True))
