"""Drawing agents: the recursion of `conventions`, with subsets of strokes as its signals."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
import torch

from conventions import Agents, Belief, Game, Lexicons
from plumbing import InputError, check_count, check_number, progress
from sketches import Sketch, render_lesions, render_sketch
from vision import Encoder, pearson

from .player import Trial, Turn

# What putting the pen down costs, in canvas widths, so that a dot is not free.
_PEN_DOWN = 0.25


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


class Subset(NamedTuple):
    """A drawing agent's message: which strokes, of which object's whole drawing."""

    drawing: str
    strokes: tuple[int, ...]


class Repertoire:
    """The signals and prior that one game's agents share, sampled when a context is first met.

    Strokes play the part of words: a subset's fit is the product of its strokes' fits.

    drawings : the whole drawing of each object
    meanings : as `measure_strokes` gives them
    """

    def __init__(
        self,
        drawings: Mapping[str, Sketch],
        meanings: Mapping[str, np.ndarray],
        settings: AgentSettings,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self._rng = settings, rng
        self._drawings, self._meanings = drawings, meanings
        self._models: dict[tuple[str, ...], tuple[list[Subset], Agents]] = {}

    def model(self, context: Iterable[str]) -> tuple[list[Subset], Agents]:
        """A context's signals and its model, whatever its order on the screen."""
        objects = tuple(sorted(context))
        if objects not in self._models:
            self._models[objects] = self._sample(objects)
        return self._models[objects]

    def _sample(self, objects: Sequence[str]) -> tuple[list[Subset], Agents]:
        inks = [
            np.array([stroke.length for stroke in whole.strokes]) + _PEN_DOWN * max(whole.canvas)
            for whole in map(self._drawings.__getitem__, objects)
        ]
        masks = [_sample_subsets(ink, self.settings.orders, self._rng) for ink in inks]
        signals = [
            Subset(name, tuple(compress(range(len(mask)), mask)))
            for name, own in zip(objects, masks, strict=True)
            for mask in own.tolist()
        ]
        parts = torch.block_diag(*map(torch.from_numpy, masks)).numpy()
        shares = np.concatenate([ink / ink.sum() for ink in inks])
        columns = list(map(list(self._drawings).index, objects))
        meanings = [self._meanings[name][:, columns] for name in objects]
        strokes = _sample_lexicons(meanings, shares, self.settings, self._rng)
        costs, weight = parts @ shares, self.settings.ink_cost
        game = Game(objects, range(len(parts)), costs=costs, cost_weight=weight)
        return signals, Agents(game, strokes.combine(parts))


class DrawingAgent:
    """A `Player` whose messages are subsets of strokes.

    It learns from its partners' choices when it draws, and from the true target when it views.
    `effective_sample_size` is that of the belief on which it last acted.
    """

    def __init__(self, repertoire: Repertoire, rng: np.random.Generator) -> None:
        self._repertoire, self._settings, self._rng = repertoire, repertoire.settings, rng
        self._seen: dict[tuple[frozenset[str], str], Counter[tuple[bool, Subset, str]]] = {}
        self.effective_sample_size = float(self._settings.particles)

    def send(self, turn: Turn, target: str) -> Subset:
        signals, model = self._repertoire.model(turn.context)
        own = [row for row, signal in enumerate(signals) if signal.drawing == target]
        preference = model.speak(self._believe(turn, target))[own, model.game.objects.index(target)]
        return signals[own[self._pick(self._settings.sketcher_decisiveness * preference)]]

    def choose(self, turn: Turn, message: Subset) -> str:
        signals, model = self._repertoire.model(turn.context)
        reading = model.listen(self._believe(turn, message.drawing))[signals.index(message)]
        return model.game.objects[self._pick(self._settings.viewer_decisiveness * reading)]

    def learn(self, trial: Trial[Subset], *, sent: bool) -> None:
        key = frozenset(trial.turn.context), trial.message.drawing
        objects = trial.choices.values() if sent else [trial.target]
        self._seen.setdefault(key, Counter()).update((sent, trial.message, o) for o in objects)

    def _believe(self, turn: Turn, drawing: str) -> Belief:
        # Drawings share no stroke, so each is learned from its own trials. One set of weights for
        # all of a game's trials would end on a single particle.
        signals, model = self._repertoire.model(turn.context)
        uses, choices = counts = np.zeros((2, *model.game.shape))
        seen = self._seen.get((frozenset(turn.context), drawing), Counter())
        for (sent, signal, name), count in seen.items():
            counts[int(sent), signals.index(signal), model.game.objects.index(name)] = count
        belief = model.listener_belief(uses) if uses.any() else model.speaker_belief(choices)
        if uses.any() and choices.any():  # the particles' prior is flat, so it may count twice
            belief = Belief(belief.log_weights + model.speaker_belief(choices).log_weights)
        self.effective_sample_size = float(belief.effective_sample_size)
        return belief

    def _pick(self, log_weights: torch.Tensor) -> int:
        return int(self._rng.choice(len(log_weights), p=log_weights.double().softmax(0).numpy()))


def measure_strokes(
    drawings: Mapping[str, Sketch], contexts: Iterable[Sequence[str]], encoder: Encoder
) -> dict[str, np.ndarray]:
    """For each drawing, how much each stroke adds to its resemblance to each whole drawing.

    A drawing of n strokes has 2^n subsets, so only n + 1 images are embedded: the whole, and the
    whole without each stroke. The whole's resemblances are then shared out among its strokes, by
    their length and by how much their absence changes it. A subset has the sum of its shares.

    Returns (n_strokes, n_drawings) arrays, in the order of `drawings`. Resemblance is minus the
    distance between standardised features. Its unit is the mean distance between two whole
    drawings that share a context, which makes encoders comparable.
    """
    embedded = {}
    for name, drawing in progress(drawings.items(), "Looking at strokes", unit="drawings"):
        embedded[name] = encoder.embed(render_lesions(drawing), reference=render_sketch(drawing))
    wholes = np.stack([features[0] for features in embedded.values()])
    row_of = {name: row for row, name in enumerate(drawings)}
    rivals = [(row_of[a], row_of[b]) for shown in contexts for a, b in combinations(shown, 2)]
    distances = np.sqrt(1 - pearson(wholes.astype(float)))
    unit = distances[tuple(np.transpose(rivals))].mean()
    if not unit > 0.003:
        raise InputError("The drawings all look the same. Give each object its own drawing.")

    meanings = {}
    for (name, features), distance in zip(embedded.items(), distances, strict=True):
        change = np.maximum(1 - pearson(features[1:].astype(float), features[0])[:, 0], 1e-9)
        # The change alone overrates an isolated speck, which on its own resembles nothing.
        importance = np.sqrt(change * [s.length + s.width for s in drawings[name].strokes])
        meanings[name] = np.outer(importance / importance.sum(), -distance / unit)
    return meanings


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
    return Lexicons.from_particles(log_fit.astype(np.float32))
