"""Speakers and listeners who reason about each other, given a lexicon.

Every array ends in the axes (signal, object) and holds logarithms. Leading axes are a batch.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plumbing import SettingError, check_number

from .arrays import Array, Numbers, as_array, is_tensor, library, log_softmax

SIGNALS, OBJECTS = 0, 1


class Reasoning(NamedTuple):
    literal: Array
    """log L0(object | signal)"""
    speaker: Array
    """log S1(signal | object)"""
    listener: Array
    """log L2(object | signal)"""


class Game:
    """What both players know: the objects in view, the signals, and how speakers choose.

    Parameters
    ----------
    objects, signals : names
    costs : (n_signals,), zero by default
    object_prior : (n_objects,) positive weights, equal by default
    alpha : how strongly a speaker prefers the more informative signal
    cost_weight : 1 in Hawkins (2019), and `alpha` in Smith, Goodman and Frank (2013)
    """

    def __init__(
        self,
        objects: Iterable[object],
        signals: Iterable[object],
        *,
        costs: Numbers | None = None,
        object_prior: Numbers | None = None,
        alpha: float = 1.0,
        cost_weight: float = 1.0,
    ) -> None:
        check_number("alpha", alpha, 0, 1000)
        check_number("cost_weight", cost_weight, 0, 1000)
        self.objects = _names("objects", objects)
        self.signals = _names("signals", signals)
        self.alpha, self.cost_weight = float(alpha), float(cost_weight)
        n_signals, n_objects = self.shape
        self.costs = as_array("costs", [0] * n_signals if costs is None else costs, (n_signals,))
        weights = [1] * n_objects if object_prior is None else object_prior
        prior = as_array("object_prior", weights, (n_objects,), above=0)
        self.object_prior = prior / prior.sum()

        # A constant changes no softmax, and leaving it out saves a pass over the batch.
        self._log_prior = None if object_prior is None else np.log(self.object_prior)
        self._bonus = None if costs is None else -self.cost_weight * self.costs[:, None]

    @property
    def shape(self) -> tuple[int, int]:
        """(n_signals, n_objects)"""
        return len(self.signals), len(self.objects)

    def reason(self, log_lexicon: Array) -> Reasoning:
        """The whole recursion, for lexicons of shape (..., n_signals, n_objects)."""
        if not hasattr(log_lexicon, "shape"):
            log_lexicon = as_array("log_lexicon", log_lexicon, np.shape(log_lexicon))
        if log_lexicon.shape[-2:] != self.shape:
            raise SettingError(
                f"A lexicon needs a row for each of the {len(self.signals)} signals and a column"
                f" for each of the {len(self.objects)} objects, but its shape is"
                f" {tuple(log_lexicon.shape[-2:])}."
            )
        literal = self.interpret(log_lexicon)
        speaker = self.choose(literal)
        return Reasoning(literal, speaker, self.interpret(speaker))

    def interpret(self, log_evidence: Array) -> Array:
        """A listener: Bayes' rule over objects."""
        return _normalise(log_evidence, self._log_prior, OBJECTS)

    def choose(self, log_understood: Array) -> Array:
        """A speaker, who weighs the chance of being understood against cost."""
        utility = log_understood if self.alpha == 1 else self.alpha * log_understood
        return _normalise(utility, self._bonus, SIGNALS)

    def __repr__(self) -> str:
        return (
            f"Game({len(self.objects)} objects, {len(self.signals)} signals,"
            f" alpha={self.alpha:g}, cost_weight={self.cost_weight:g})"
        )


def _normalise(scores: Array, offset: Array | None, axis: int) -> Array:
    xp = library(is_tensor(scores))
    if offset is not None:
        scores = scores + xp.asarray(offset, dtype=scores.dtype)
    # The axes are short and the batch is long. With the batch innermost, the softmax vectorises.
    batch_last = xp.moveaxis(scores, (-2, -1), (SIGNALS, OBJECTS))
    return xp.moveaxis(log_softmax(batch_last, axis), (SIGNALS, OBJECTS), (-2, -1))


def _names(kind: str, given: Iterable[object]) -> tuple[str, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise SettingError(f"{kind} must be a list of names, not {given!r}.")
    names = tuple(map(str, given))
    if not names:
        raise SettingError(f"{kind} is empty. Name at least one.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise SettingError(f"{kind} holds {name!r} {count} times. Give each its own name.")
    return names
