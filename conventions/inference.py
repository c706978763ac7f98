"""Lexicons inferred from play, by mean-field variational inference on one batch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from plumbing import SettingError, check_count, check_number

from .arrays import TooLargeError
from .recursion import Game

MAX_CELLS = 60_000_000
APPLIES_ABOVE = 0.5
_ADAM: dict[str, Any] = {
    "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0, "amsgrad": False,
}  # fmt: skip


@dataclass(frozen=True)
class Trials:
    """Integer tensors with a row for each trial. Everything is numbered from 0.

    Attributes
    ----------
    speaker, listener : (n_trials,), which of the lexicons each role was using
    word : (n_trials,)
    context : (n_trials, context_size), the objects in view
    target, choice : (n_trials,), positions within the context
    """

    speaker: Tensor
    listener: Tensor
    word: Tensor
    context: Tensor
    target: Tensor
    choice: Tensor


@dataclass(frozen=True)
class Posterior:
    """Independent normal beliefs about log fits. The last axis is the objects."""

    mean: Tensor
    sd: Tensor

    @property
    def z(self) -> Tensor:
        """Ranks cells as `applicability` does, but never saturates."""
        return (self.mean - APPLIES_ABOVE) / self.sd

    @property
    def applicability(self) -> Tensor:
        """The probability that a word applies to an object."""
        return torch.special.ndtr(self.z)

    @property
    def entropy(self) -> Tensor:
        """Each word's, in bits: 0 if it fits one object, and 1 if it fits two."""
        return torch.special.entr(self.mean.softmax(-1)).sum(-1) / math.log(2)


class Likelihood:
    """The log probability of trials, given log fits of `shape` (n_lexicons, n_words, n_objects).

    A trial gives log S1(word | target) under its speaker's lexicon, and log L2(choice | word)
    under its listener's.
    """

    def __init__(self, trials: Trials, shape: tuple[int, int, int]) -> None:
        n_lexicons, n_words, n_objects = shape
        n_trials, context_size = trials.context.shape
        bounds = {"speaker": n_lexicons, "listener": n_lexicons, "word": n_words}
        bounds |= {"context": n_objects, "target": context_size, "choice": context_size}
        for name, bound in bounds.items():
            values = getattr(trials, name)
            if len(values) != n_trials or ((values < 0) | (values >= bound)).any():
                raise SettingError(f"{name} needs {n_trials:,} rows, from 0 to {bound - 1:,}.")
        self._game = Game(range(context_size), range(n_words))
        self._speakers_view = (trials.speaker * n_objects + trials.context.T).flatten()
        self._listeners_view = (trials.listener * n_objects + trials.context.T).flatten()
        self._word = trials.word.expand(1, context_size, -1)
        self._target, self._choice = trials.target[:, None, None], trials.choice[:, None, None]

    def __call__(self, log_fit: Tensor) -> Tensor:
        game, columns = self._game, log_fit.transpose(0, 1).flatten(1)

        def speak(view: Tensor) -> Tensor:
            """(n_trials, 1, context_size): log S1 of the word that was said, for each object."""
            # Trials stay innermost in memory throughout, gradients included.
            lexicons = columns.index_select(1, view).view(*game.shape, -1).permute(2, 0, 1)
            speaker = game.choose(game.interpret(lexicons))
            return speaker.permute(1, 2, 0).gather(0, self._word).permute(2, 0, 1)

        said = speak(self._speakers_view).gather(2, self._target)
        chosen = game.interpret(speak(self._listeners_view)).gather(2, self._choice)
        return said.sum() + chosen.sum()


def infer_lexicons(
    trials: Trials,
    shape: tuple[int, int, int],
    *,
    prior_sd: float = 5.0,
    steps: int = 600,
    rate: float = 0.05,
    rng: int | np.random.Generator = 0,
    progress: Callable[[], object] = lambda: None,
) -> Posterior:
    """Fit a normal to each log fit, of `shape` (n_lexicons, n_words, n_objects).

    Adam climbs the evidence lower bound with one reparameterised draw a step, and the last half
    of its iterates are averaged. `progress` is called after each step.
    """
    check_number("prior_sd", prior_sd, 0.1, 100)
    check_count("steps", steps, 2, 1_000_000)
    check_number("rate", rate, 1e-6, 1)
    n_lexicons, n_words, n_objects = shape
    if max(math.prod(shape), n_words * trials.context.numel()) > MAX_CELLS:
        raise TooLargeError(
            f"{len(trials.word):,} trials and {n_lexicons:,} lexicons of {n_words:,} words by"
            f" {n_objects:,} objects pass the limit of {MAX_CELLS:,} cells. Fit fewer at a time."
        )
    likelihood = Likelihood(trials, shape)
    generator = torch.Generator().manual_seed(int(np.random.default_rng(rng).integers(2**63)))
    parameters = torch.zeros(2, n_words, n_lexicons, n_objects)
    mean, log_sd = parameters
    gradient, momentum, scale, total = (torch.zeros_like(parameters) for _ in range(4))
    state = [parameters], [gradient], [momentum], [scale], list[Tensor](), [torch.zeros(())]
    for step in range(1, steps + 1):
        sd = log_sd.exp()
        noise = torch.randn(sd.shape, generator=generator).mul_(sd)
        draw = (mean + noise).requires_grad_()
        with torch.enable_grad():
            (slope,) = torch.autograd.grad(likelihood(draw.transpose(0, 1)), draw)
        torch.add(slope, mean, alpha=-1 / prior_sd**2, out=gradient[0])
        torch.addcmul(1 - (sd / prior_sd) ** 2, slope, noise, out=gradient[1])
        # The class `Adam` would load torch's compiler, which takes longer than a small fit.
        adam(*state, lr=rate, maximize=True, fused=True, **_ADAM)
        if step > steps // 2:
            total += parameters
        progress()
    mean, log_sd = (total / (steps - steps // 2)).transpose(1, 2)
    return Posterior(mean, log_sd.exp())
