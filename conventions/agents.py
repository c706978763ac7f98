"""A speaker and a listener who are unsure of the lexicon, and learn it from each other.

What an agent has seen is a table of counts, (..., n_signals, n_objects). Its belief is a log
weight for each lexicon, (..., n_lexicons). Leading axes are a batch.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .checks import Numbers, SettingError
from .priors import Lexicons
from .recursion import Game

_RECOMPUTED_CELLS = 4_000_000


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

    def speaker_belief(self, choices: Numbers | None = None) -> Tensor:
        """After seeing how often the listener chose each object on hearing each signal."""
        evidence = self._evidence("choices", choices, self._log_listener)
        return (self.lexicons.log_prior + evidence).log_softmax(-1)

    def listener_belief(
        self, uses: Numbers | None = None, overheard: Numbers | None = None
    ) -> Tensor:
        """After seeing how often each signal was used for each object.

        `overheard`, (..., n_signals), counts the signals whose object was not seen.
        """
        evidence = self._evidence("uses", uses, self._log_speaker)
        if overheard is not None:
            log_speaker = self._log_speaker.unflatten(1, self.game.shape)
            log_heard = (log_speaker + self.game.object_prior.log().to(log_speaker)).logsumexp(-1)
            counts = self._counts("overheard", overheard, self.game.shape[:1])
            evidence = evidence + counts @ log_heard.T
        return (self.lexicons.log_prior + evidence).log_softmax(-1)

    def speak(self, belief: Tensor) -> Tensor:
        """log S(signal | object), (..., n_signals, n_objects)."""
        return self.game.choose(self.listen(belief))

    def listen(self, belief: Tensor) -> Tensor:
        """log L(object | signal), (..., n_signals, n_objects): the mean listener under `belief`."""
        beliefs = belief.reshape(-1, len(self.lexicons))
        mean = _exp(beliefs) @ self._scaled_listener
        log_mean = mean.log() + self._peak
        # The product is quick, but inexact where nearly every term vanishes.
        vanished = (mean < torch.finfo(mean.dtype).tiny ** 0.25).nonzero()
        for some in vanished.split(max(1, _RECOMPUTED_CELLS // len(self.lexicons))):
            rows, cells = some.T
            log_mean[rows, cells] = (beliefs[rows] + self._log_listener.T[cells]).logsumexp(-1)
        return log_mean.reshape(*belief.shape[:-1], *self.game.shape)

    def mean_lexicon(self, belief: Tensor) -> Tensor:
        """The expected fit of each signal to each object, (..., n_signals, n_objects)."""
        return (_exp(belief) @ self._fits).unflatten(-1, self.game.shape)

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


def effective_sample_size(belief: Tensor) -> Tensor:
    """How many equally weighted particles a belief is worth."""
    return 1 / _exp(2 * belief).sum(-1)


def _exp(log_values: Tensor) -> Tensor:
    # The floor keeps products of two values clear of subnormal numbers, which are very slow.
    floor = 0.49 * np.log(torch.finfo(log_values.dtype).tiny)
    return log_values.clamp_min(floor).exp_()
