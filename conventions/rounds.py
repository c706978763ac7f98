"""Repeated play: every possible game with its probability, or a seeded sample of games."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plumbing import check_count

from .agents import Agents, Belief
from .arrays import Array, Numbers, TooLargeError, as_distribution, library

MAX_ROUNDS = 1000
MAX_GAMES = 1_000_000
_MAX_BRANCHES = 10_000_000
_MAX_COUNT_CELLS = 40_000_000
# Work is counted in belief weights. Carrying a history forward costs about as much as 1,000.
_MAX_EXACT_WORK = 1_000_000_000
_WORK_PER_HISTORY = 1000
_CHUNK_WEIGHTS = 250_000
# Histories this unlikely are dropped, so long as all those dropped stay this unlikely together.
_NEGLIGIBLE, _MAX_DROPPED = 1e-10, 1e-4


@dataclass(frozen=True, repr=False)
class Course:
    """How play goes. Rounds are measured before the agents learn from them.

    Attributes
    ----------
    accuracy, cost : (rounds,), the chance of a right choice and the mean cost of the signal
    accuracy_se, cost_se : (rounds,), the error due to sampling games; 0 where exact
    signal_use : (rounds, n_signals), the chance of each signal
    effective_sample_size : (rounds,), of the agent with the smaller one, averaged over games
    lexicons : (rounds + 1, 2, n_signals, n_objects), the speaker's and then the listener's
        expected lexicon, averaged over games, before each round and after the last
    endings, ending_chances : (n, 2, n_signals, n_objects) and (n,), the same two lexicons at
        the end of each sampled game or possible history, and its probability
    moves : (games, rounds, 3), the target, signal and choice; None where exact
    """

    accuracy: Array
    accuracy_se: Array
    cost: Array
    cost_se: Array
    signal_use: Array
    effective_sample_size: Array
    lexicons: Array
    endings: Array
    ending_chances: Array
    moves: Array | None

    def converted(self, convert: Callable[[Array], Array]) -> Course:
        """The same course in another kind of array."""
        return replace(self, **{n: convert(v) for n, v in vars(self).items() if v is not None})

    def __repr__(self) -> str:
        method = "exact" if self.moves is None else f"{len(self.moves):,} sampled games"
        return f"Course({method}, accuracy={np.round(np.asarray(self.accuracy), 4).tolist()})"


class _Minds(NamedTuple):
    """One agent in each history."""

    policy: Array
    lexicon: Array
    effective_sample_size: Array


def play(
    agents: Agents,
    rounds: int,
    *,
    games: int | None = None,
    targets: Numbers | None = None,
    rng: int | np.random.Generator = 0,
    progress: Callable[[], object] = lambda: None,
) -> Course:
    """Have `agents` play a number of `rounds` with fixed roles.

    games, rng : how many games to sample, and the seed. By default every game is enumerated.
    targets : how often each object really is the target; by default, as the agents expect
    progress : called after each round
    """
    check_count("rounds", rounds, 1, MAX_ROUNDS)
    game = agents.game
    n_signals, n_objects = game.shape
    weights = game.object_prior if targets is None else targets
    target_chances = as_distribution("targets", weights, n_objects)
    if games is not None:
        most = min(MAX_GAMES, _MAX_COUNT_CELLS // (2 * n_signals * n_objects))
        check_count("games", games, 1, most)
    generator = np.random.default_rng(rng)

    # Beliefs depend only on counts, so a history is the speaker's table and the listener's.
    counts = np.zeros((games or 1, 2, n_signals, n_objects), np.int16)
    chances = np.full(len(counts), 1 / len(counts))
    measures, lexicons, moves = [], [], []
    spent = 0
    for done in range(rounds + 1):
        seen = [_distinct(counts[:, role]) for role in (0, 1)]
        if games is None:
            work = sum(len(tables) for tables, _ in seen) * len(agents.lexicons)
            work += len(counts) * _WORK_PER_HISTORY
            # Later rounds cost at least as much, so a hopeless enumeration stops early.
            too_long = spent + work * (rounds + 1 - done) > _MAX_EXACT_WORK
            if too_long or chances.sum() < 1 - _MAX_DROPPED:
                raise _too_many()
            spent += work
        speaker = _think(agents, agents.speaker_belief, agents.speak, *seen[0])
        listener = _think(agents, agents.listener_belief, agents.listen, *seen[1])
        endings = np.stack([speaker.lexicon, listener.lexicon], axis=1)
        lexicons.append(np.tensordot(chances, endings, 1))
        if done == rounds:
            break
        sent = speaker.policy * target_chances
        signal_use = sent.sum(2)
        sample_size = np.minimum(speaker.effective_sample_size, listener.effective_sample_size)
        measures.append(
            (
                *_average((sent * listener.policy).sum((1, 2)), chances, games),
                *_average(signal_use @ game.costs, chances, games),
                chances @ signal_use,
                chances @ sample_size,
            )
        )
        if games is None:
            counts, chances = _branch(agents, counts, chances, sent, listener.policy)
        else:
            moves.append(_sample(sent, listener.policy, generator))
            _record(agents, counts, *moves[-1].T)
        progress()
    accuracy, accuracy_se, cost, cost_se, use, size = map(np.array, zip(*measures, strict=True))
    played = np.stack(moves, axis=1) if moves else None
    return Course(
        accuracy, accuracy_se, cost, cost_se, use, size,
        np.stack(lexicons), endings, chances, played,
    ).converted(library(agents.tensors).asarray)  # fmt: skip


def _think(
    agents: Agents,
    believe: Callable[[Array], Belief],
    act: Callable[[Belief], Array],
    tables: Array,
    copies: Array,
) -> _Minds:
    """One role in every history, worked out once for each distinct table."""
    size = 1 + _CHUNK_WEIGHTS // len(agents.lexicons)
    parts = [
        (act(belief), agents.mean_lexicon(belief), belief.effective_sample_size)
        for belief in map(believe, np.split(tables, range(size, len(tables), size)))
    ]
    policy, *rest = (np.concatenate(part, dtype=float) for part in zip(*parts, strict=True))
    return _Minds(*(values[copies] for values in (np.exp(policy), *rest)))


def _branch(
    agents: Agents, counts: Array, chances: Array, sent: Array, heard: Array
) -> tuple[Array, Array]:
    """Every history one round longer, with those that teach the same merged."""
    if sent.size * sent.shape[-1] > _MAX_BRANCHES:
        raise _too_many()
    branches = chances[:, None, None, None] * sent[..., None] * heard[:, :, None, :]
    kept = branches > _NEGLIGIBLE
    parent, signal, target, choice = kept.nonzero()
    if len(parent) * counts[0].size > _MAX_COUNT_CELLS:
        raise _too_many()
    children = counts[parent]
    _record(agents, children, target, signal, choice)
    merged, copies = _distinct(children)
    return merged, np.bincount(copies, branches[kept])


def _sample(sent: Array, heard: Array, generator: np.random.Generator) -> Array:
    """One (target, signal, choice) for each game."""

    def draw(chances: Array) -> Array:
        totals = chances.cumsum(1)
        point = generator.random((len(chances), 1)) * totals[:, -1:]
        return (totals <= point).sum(1)

    cell = draw(sent.reshape(len(sent), -1))
    signal, target = cell // sent.shape[-1], cell % sent.shape[-1]
    return np.stack([target, signal, draw(heard[np.arange(len(heard)), signal])], axis=1)


def _record(agents: Agents, counts: Array, target: Array, signal: Array, choice: Array) -> None:
    each = np.arange(len(counts))
    counts[each, 0, signal, choice] += 1
    counts[each, 1, signal, target if agents.feedback == "target" else choice] += 1


def _distinct(tables: Array) -> tuple[Array, Array]:
    """The distinct tables, and which of them each table is."""
    rows = np.ascontiguousarray(tables).reshape(len(tables), -1)
    as_bytes = rows.view(np.dtype((np.void, rows[0].nbytes))).ravel()
    _, first, copies = np.unique(as_bytes, return_index=True, return_inverse=True)
    return tables[first], copies


def _average(values: Array, chances: Array, games: int | None) -> tuple[Array, Array]:
    mean = chances @ values
    if games is None or games == 1:
        return mean, 0.0 if games is None else np.nan
    return mean, np.sqrt(chances @ (values - mean) ** 2 / (games - 1))


def _too_many() -> TooLargeError:
    return TooLargeError(
        "There are too many possible games to enumerate."
        " Play fewer rounds, or sample games instead, with `games=1000`."
    )
