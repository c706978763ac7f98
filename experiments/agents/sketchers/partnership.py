"""A sketcher and a viewer in one context: the recursion, with subsets of strokes as signals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from conventions import Agents, Game, Lexicons
from plumbing import check_count, check_number


@dataclass(frozen=True)
class AgentSettings:
    """The drawing agents' parameters. None of them changes during a game.

    faint, vivid : a partner reads a drawing either faintly or vividly. These are the log odds that
        the whole drawing then gives its own object, over a typical other
    vivid_chance : the prior probability of the vivid reading
    uncertainty : the prior SD of a whole drawing's resemblance to any one object, where the
        typical gap between its own object and another is 1
    ink_cost : the cost of a whole drawing; a subset costs its share of the ink
    sketcher_decisiveness, viewer_decisiveness : choice probabilities are raised to these powers
    orders : how many random orders of a drawing's strokes give its signals, as their prefixes
    particles : how many lexicons stand for the prior
    """

    faint: float = 0.55
    vivid: float = 50.0
    vivid_chance: float = 0.25
    uncertainty: float = 0.18
    ink_cost: float = 0.11
    sketcher_decisiveness: float = 500.0
    viewer_decisiveness: float = 2.4
    orders: int = 8
    particles: int = 1000

    def __post_init__(self) -> None:
        for name in ("faint", "vivid", "uncertainty", "ink_cost"):
            check_number(name, getattr(self, name), 0, 1000)
        for name in ("sketcher_decisiveness", "viewer_decisiveness"):
            check_number(name, getattr(self, name), 0, 10_000)
        check_number("vivid_chance", self.vivid_chance, 0, 1)
        check_count("orders", self.orders, 1, 100)
        check_count("particles", self.particles, 2, 10_000)


class Exchange(NamedTuple):
    strokes: np.ndarray
    """The indices of the target's strokes that were drawn."""
    choice: int
    effective_sample_size: float


class Partnership:
    """Strokes play the part of words: a subset's fit is the product of its strokes' fits.

    For each object of the context, `meanings` holds (n_strokes, n_objects) resemblances, and
    `lengths` the (n_strokes,) ink of its drawing.
    """

    def __init__(
        self,
        meanings: Sequence[np.ndarray],
        lengths: Sequence[np.ndarray],
        settings: AgentSettings,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._rng = settings, rng
        self._subsets = [_sample_subsets(ink, settings.orders, rng) for ink in lengths]
        parts = torch.block_diag(*map(torch.from_numpy, self._subsets)).numpy()
        self._drawing_of = np.repeat(range(len(lengths)), [len(s) for s in self._subsets])

        ink_shares = np.concatenate([ink / ink.sum() for ink in lengths])
        strokes = _sample_lexicons(meanings, ink_shares, settings, rng)
        game = Game(
            range(len(lengths)),
            range(len(parts)),
            costs=parts @ ink_shares,
            cost_weight=settings.ink_cost,
        )
        self._agents = Agents(game, strokes.combine(parts))
        self._choices, self._uses = np.zeros(game.shape), np.zeros(game.shape)

    def exchange(self, target: int, *, learn: bool) -> Exchange:
        """Play one trial."""
        # Drawings share no stroke, so each is learned from its own trials. One set of weights for
        # all of a game's trials would end on a single particle.
        own = self._drawing_of == target
        sketcher = self._agents.speaker_belief(self._choices * own[:, None])
        viewer = self._agents.listener_belief(self._uses * own[:, None])

        preference = self._agents.speak(sketcher)[own, target]
        subset = self._draw(self._settings.sketcher_decisiveness * preference)
        signal = np.flatnonzero(own)[subset]
        choice = self._draw(
            self._settings.viewer_decisiveness * self._agents.listen(viewer)[signal]
        )
        if learn:
            self._choices[signal, choice] += 1
            self._uses[signal, target] += 1
        sample_size = min(float(belief.effective_sample_size) for belief in (sketcher, viewer))
        return Exchange(np.flatnonzero(self._subsets[target][subset]), choice, sample_size)

    def _draw(self, log_weights: torch.Tensor) -> int:
        return int(self._rng.choice(len(log_weights), p=log_weights.double().softmax(0).numpy()))


def _sample_subsets(ink: np.ndarray, orders: int, rng: np.random.Generator) -> np.ndarray:
    """(n_subsets, n_strokes) bool: the prefixes of random orders, in which long strokes tend to
    come early. Every size is there, from one stroke to the whole drawing."""
    arrivals = rng.exponential(1 / ink, (orders, len(ink)))
    prefixes = arrivals[:, None, :] <= arrivals[:, :, None]
    return np.unique(prefixes.reshape(-1, len(ink)), axis=0)


def _sample_lexicons(
    meanings: Sequence[np.ndarray],
    ink_shares: np.ndarray,
    settings: AgentSettings,
    rng: np.random.Generator,
) -> Lexicons:
    """Particles for the log fit of every stroke in the context to every object."""
    resemblances = np.concatenate(meanings)
    # Only differences between objects matter, and small numbers keep their precision.
    resemblances -= resemblances.mean(axis=1, keepdims=True)
    quirks = rng.normal(0, settings.uncertainty, (settings.particles, *resemblances.shape))
    vivid = rng.random((settings.particles, len(meanings))) < settings.vivid_chance
    gains = np.where(vivid, settings.vivid, settings.faint).repeat(list(map(len, meanings)), axis=1)
    log_fit = gains[..., None] * (resemblances + np.sqrt(ink_shares)[:, None] * quirks)
    return Lexicons.from_particles(torch.from_numpy(log_fit).float())
