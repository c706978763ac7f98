"""A speaker and a listener who are unsure of the lexicon, and learn it from each other.

What an agent has seen is a table of counts, (..., n_signals, n_objects). Leading axes are a batch.
"""

from functools import cached_property

import numpy as np

from plumbing import SettingError

from .arrays import Array, Numbers, floored_exp, is_tensor, library, log_sum_exp
from .priors import Lexicons
from .recursion import Game

_RECOMPUTED_CELLS = 4_000_000


class Belief:
    """A posterior over lexicons. `weights` and `log_weights` are (..., n_lexicons)."""

    def __init__(self, log_scores: Array) -> None:
        self._xp = library(is_tensor(log_scores))
        self._shifted = log_scores - self._xp.amax(log_scores, -1)[..., None]
        self.weights = floored_exp(self._shifted)
        self._total = self.weights.sum(-1)[..., None]
        self.weights /= self._total

    @cached_property
    def log_weights(self) -> Array:
        return self._shifted - self._xp.log(self._total)

    @property
    def effective_sample_size(self) -> Array:
        """How many equally weighted particles the belief is worth."""
        return self._xp.linalg.vector_norm(self.weights, axis=-1) ** -2


class Agents:
    """Both players of a game.

    Parameters
    ----------
    game : what both know
    lexicons : the prior of both
    feedback : the object that the listener learns from: the true "target", or its own "choice"
    tensors : work in torch, and give tensors. With False, torch is never loaded.
    """

    def __init__(
        self, game: Game, lexicons: Lexicons, *, feedback: str = "target", tensors: bool = True
    ) -> None:
        if feedback not in ("target", "choice"):
            raise SettingError(f"`feedback=` cannot be {feedback!r}. Choose from target, choice.")
        self.game, self.lexicons, self.feedback, self.tensors = game, lexicons, feedback, tensors
        self._xp = xp = library(tensors)
        self._log_prior = xp.asarray(lexicons.log_prior)
        reasoning = game.reason(xp.asarray(lexicons.log_fit))
        self._log_speaker = reasoning.speaker.reshape(len(lexicons), -1)
        self._log_listener = reasoning.listener.reshape(len(lexicons), -1)
        self._peak = xp.amax(self._log_listener, 0)
        self._scaled_listener = floored_exp(self._log_listener - self._peak)

    def speaker_belief(self, choices: Numbers | None = None) -> Belief:
        """After seeing how often the listener chose each object on hearing each signal."""
        return Belief(self._log_prior + self._evidence("choices", choices, self._log_listener))

    def listener_belief(
        self, uses: Numbers | None = None, overheard: Numbers | None = None
    ) -> Belief:
        """After seeing how often each signal was used for each object.

        `overheard`, (..., n_signals), counts the signals whose object was not seen.
        """
        evidence = self._evidence("uses", uses, self._log_speaker)
        if overheard is not None:
            log_speaker = self._log_speaker.reshape(-1, *self.game.shape)
            log_heard = log_sum_exp(log_speaker + self._own(np.log(self.game.object_prior)), -1)
            counts = _check_counts("overheard", overheard, self.game.shape[:1])
            evidence = evidence + self._own(counts) @ log_heard.T
        return Belief(self._log_prior + evidence)

    def speak(self, belief: Belief) -> Array:
        """log S(signal | object), (..., n_signals, n_objects)."""
        return self.game.choose(self.listen(belief))

    def listen(self, belief: Belief) -> Array:
        """log L(object | signal), (..., n_signals, n_objects): the mean listener under `belief`."""
        xp, flat = self._xp, (-1, len(self.lexicons))
        mean = belief.weights.reshape(flat) @ self._scaled_listener
        log_mean = xp.log(mean) + self._peak
        # The product is quick, but inexact where nearly every term vanishes.
        vanished = xp.argwhere(mean < xp.finfo(mean.dtype).tiny ** 0.25)
        chunk = 1 + _RECOMPUTED_CELLS // len(self.lexicons)
        for start in range(0, len(vanished), chunk):
            rows, cells = vanished[start : start + chunk].T
            terms = belief.log_weights.reshape(flat)[rows] + self._log_listener.T[cells]
            log_mean[rows, cells] = log_sum_exp(terms, -1)
        return log_mean.reshape(*belief.weights.shape[:-1], *self.game.shape)

    def mean_lexicon(self, belief: Belief) -> Array:
        """The expected fit of each signal to each object, (..., n_signals, n_objects)."""
        return (belief.weights @ self._fits).reshape(*belief.weights.shape[:-1], *self.game.shape)

    @cached_property
    def _fits(self) -> Array:
        return self._own(np.exp(self.lexicons.log_fit).reshape(len(self.lexicons), -1))

    def _evidence(self, name: str, counts: Numbers | None, log_likelihood: Array) -> Array:
        if counts is None:
            return 0.0
        checked = _check_counts(name, counts, self.game.shape)
        cells = self._own(checked.reshape(*checked.shape[:-2], -1))
        seen = cells.reshape(-1, cells.shape[-1]).any(0)
        return cells[..., seen] @ log_likelihood.T[seen]

    def _own(self, values: np.ndarray) -> Array:
        return self._xp.asarray(values, dtype=self._log_speaker.dtype)


def _check_counts(name: str, given: Numbers, shape: tuple[int, ...]) -> np.ndarray:
    counts = np.asarray(given).astype(float)
    if counts.shape[-len(shape) :] != shape or not (np.isfinite(counts) & (counts >= 0)).all():
        raise SettingError(
            f"{name} must be counts, none negative, of shape {shape}. Its shape is {counts.shape}."
        )
    return counts
