"""A speaker and a listener who are unsure of the lexicon, and learn it from each other.

What an agent has seen is a table of counts, (..., n_signals, n_objects). Leading axes are a batch.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .checks import Numbers, SettingError
from .priors import Lexicons
from .recursion import Game

_RECOMPUTED_CELLS = 4_000_000


class Belief:
    """A posterior over lexicons. `weights` and `log_weights` are (..., n_lexicons)."""

    def __init__(self, log_scores: Tensor) -> None:
        self._shifted = log_scores - log_scores.amax(-1, keepdim=True)
        self.weights = _exp(self._shifted)
        self._total = self.weights.sum(-1, keepdim=True)
        self.weights /= self._total

    @cached_property
    def log_weights(self) -> Tensor:
        return self._shifted - self._total.log()

    @property
    def effective_sample_size(self) -> Tensor:
        """How many equally weighted particles the belief is worth."""
        return torch.linalg.vector_norm(self.weights, dim=-1) ** -2


class Agents:
    """Both players of `game`, whose prior is `lexicons`.

    `feedback` is the object that the listener learns from: the true "target", or its own "choice".
    """

    def __init__(self, game: Game, lexicons: Lexicons, *, feedback: str = "target") -> None:
        if feedback not in ("target", "choice"):
            raise SettingError(f"feedback cannot be {feedback!r}. Choose from target, choice.")
        self.game, self.lexicons, self.feedback = game, lexicons, feedback
        reasoning = game.reason(lexicons.log_fit)
        self._log_speaker = reasoning.speaker.flatten(1)
        self._log_listener = reasoning.listener.flatten(1)
        self._peak = self._log_listener.amax(0)
        self._scaled_listener = _exp(self._log_listener - self._peak)

    def speaker_belief(self, choices: Numbers | None = None) -> Belief:
        """After seeing how often the listener chose each object on hearing each signal."""
        evidence = self._evidence("choices", choices, self._log_listener)
        return Belief(self.lexicons.log_prior + evidence)

    def listener_belief(
        self, uses: Numbers | None = None, overheard: Numbers | None = None
    ) -> Belief:
        """After seeing how often each signal was used for each object.

        `overheard`, (..., n_signals), counts the signals whose object was not seen.
        """
        evidence = self._evidence("uses", uses, self._log_speaker)
        if overheard is not None:
            log_speaker = self._log_speaker.unflatten(1, self.game.shape)
            log_heard = (log_speaker + self.game.object_prior.log().to(log_speaker)).logsumexp(-1)
            counts = self._counts("overheard", overheard, self.game.shape[:1])
            evidence = evidence + counts @ log_heard.T
        return Belief(self.lexicons.log_prior + evidence)

    def speak(self, belief: Belief) -> Tensor:
        """log S(signal | object), (..., n_signals, n_objects)."""
        return self.game.choose(self.listen(belief))

    def listen(self, belief: Belief) -> Tensor:
        """log L(object | signal), (..., n_signals, n_objects): the mean listener under `belief`."""
        flat = (-1, len(self.lexicons))
        mean = belief.weights.reshape(flat) @ self._scaled_listener
        log_mean = mean.log() + self._peak
        # The product is quick, but inexact where nearly every term vanishes.
        vanished = (mean < torch.finfo(mean.dtype).tiny ** 0.25).nonzero()
        chunk = 1 + _RECOMPUTED_CELLS // len(self.lexicons)
        for start in range(0, len(vanished), chunk):
            rows, cells = vanished[start : start + chunk].T
            terms = belief.log_weights.reshape(flat)[rows] + self._log_listener.T[cells]
            log_mean[rows, cells] = terms.logsumexp(-1)
        return log_mean.reshape(*belief.weights.shape[:-1], *self.game.shape)

    def mean_lexicon(self, belief: Belief) -> Tensor:
        """The expected fit of each signal to each object, (..., n_signals, n_objects)."""
        return (belief.weights @ self._fits).unflatten(-1, self.game.shape)

    @cached_property
    def _fits(self) -> Tensor:
        return self.lexicons.log_fit.exp().flatten(1)

    def _evidence(self, name: str, counts: Numbers | None, log_likelihood: Tensor) -> Tensor:
        if counts is None:
            return log_likelihood.new_zeros(())
        cells = self._counts(name, counts, self.game.shape).flatten(-2)
        seen = cells.reshape(-1, cells.shape[-1]).any(0)
        return cells[..., seen] @ log_likelihood.T[seen]

    def _counts(self, name: str, given: Numbers, shape: tuple[int, ...]) -> Tensor:
        counts = torch.tensor(np.asarray(given), dtype=self._log_speaker.dtype)
        if counts.shape[-len(shape) :] != shape or not (counts.isfinite() & (counts >= 0)).all():
            raise SettingError(
                f"{name} must be counts, none negative, of shape {shape}."
                f" Its shape is {tuple(counts.shape)}."
            )
        return counts


def _exp(log_values: Tensor) -> Tensor:
    # The floor keeps products of two values clear of subnormal numbers, which are very slow.
    floor = 0.45 * np.log(torch.finfo(log_values.dtype).tiny)
    return log_values.clamp_min(floor).exp_()
