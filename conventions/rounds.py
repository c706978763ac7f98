"""Repeated play: every possible game with its probability, or a seeded sample of games."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .agents import Agents, Belief
from .checks import Numbers, TooLargeError, as_distribution, check_count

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

    accuracy: Tensor
    accuracy_se: Tensor
    cost: Tensor
    cost_se: Tensor
    signal_use: Tensor
    effective_sample_size: Tensor
    lexicons: Tensor
    endings: Tensor
    ending_chances: Tensor
    moves: Tensor | None

    def __repr__(self) -> str:
        method = "exact" if self.moves is None else f"{len(self.moves):,} sampled games"
        return f"Course({method}, accuracy={np.round(self.accuracy.numpy(), 4).tolist()})"


class _Minds(NamedTuple):
    """One agent in each history."""

    policy: Tensor
    lexicon: Tensor
    effective_sample_size: Tensor


def play(
    agents: Agents,
    rounds: int,
    *,
    games: int | None = None,
    targets: Numbers | None = None,
    rng: int | np.random.Generator = 0,
    progress: Callable[[], object] = lambda: None,
) -> Course:
    """Play with fixed roles: exactly, or in `games` sampled games.

    `targets` weighs how often each object really is the target (by default, as the agents
    expect). `progress` is called after each round.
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
    counts = torch.zeros(games or 1, 2, n_signals, n_objects, dtype=torch.int16)
    chances = torch.full((len(counts),), 1 / len(counts), dtype=torch.float64)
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
        endings = torch.stack([speaker.lexicon, listener.lexicon], dim=1)
        lexicons.append(torch.tensordot(chances, endings, 1))
        if done == rounds:
            break
        sent = speaker.policy * target_chances
        signal_use = sent.sum(2)
        sample_size = speaker.effective_sample_size.minimum(listener.effective_sample_size)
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
    accuracy, accuracy_se, cost, cost_se, use, size = map(torch.stack, zip(*measures, strict=True))
    played = torch.stack(moves, dim=1) if moves else None
    return Course(
        accuracy, accuracy_se, cost, cost_se, use, size,
        torch.stack(lexicons), endings, chances, played,
    )  # fmt: skip


def _think(
    agents: Agents,
    believe: Callable[[Tensor], Belief],
    act: Callable[[Belief], Tensor],
    tables: Tensor,
    copies: Tensor,
) -> _Minds:
    """One role in every history, worked out once for each distinct table."""
    parts = [
        (act(belief).exp(), agents.mean_lexicon(belief), belief.effective_sample_size)
        for belief in map(believe, tables.split(1 + _CHUNK_WEIGHTS // len(agents.lexicons)))
    ]
    return _Minds(*(torch.cat(part).double()[copies] for part in zip(*parts, strict=True)))


def _branch(
    agents: Agents, counts: Tensor, chances: Tensor, sent: Tensor, heard: Tensor
) -> tuple[Tensor, Tensor]:
    """Every history one round longer, with those that teach the same merged."""
    if sent.numel() * sent.shape[-1] > _MAX_BRANCHES:
        raise _too_many()
    branches = chances[:, None, None, None] * sent[..., None] * heard[:, :, None, :]
    kept = branches > _NEGLIGIBLE
    parent, signal, target, choice = kept.nonzero().T
    if len(parent) * counts[0].numel() > _MAX_COUNT_CELLS:
        raise _too_many()
    children = counts[parent]
    _record(agents, children, target, signal, choice)
    merged, copies = _distinct(children)
    return merged, chances.new_zeros(len(merged)).index_add_(0, copies, branches[kept])


def _sample(sent: Tensor, heard: Tensor, generator: np.random.Generator) -> Tensor:
    """One (target, signal, choice) for each game."""

    def draw(chances: Tensor) -> Tensor:
        totals = chances.cumsum(1)
        point = torch.from_numpy(generator.random((len(chances), 1))) * totals[:, -1:]
        return (totals <= point).sum(1)

    cell = draw(sent.flatten(1))
    signal, target = cell // sent.shape[-1], cell % sent.shape[-1]
    return torch.stack([target, signal, draw(heard[torch.arange(len(heard)), signal])], dim=1)


def _record(agents: Agents, counts: Tensor, target: Tensor, signal: Tensor, choice: Tensor) -> None:
    each = torch.arange(len(counts))
    counts[each, 0, signal, choice] += 1
    counts[each, 1, signal, target if agents.feedback == "target" else choice] += 1


def _distinct(tables: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct tables, and which of them each table is."""
    rows = tables.flatten(1).contiguous().numpy()
    as_bytes = rows.view(np.dtype((np.void, rows[0].nbytes))).ravel()
    _, first, copies = np.unique(as_bytes, return_index=True, return_inverse=True)
    return tables[torch.from_numpy(first)], torch.from_numpy(copies)


def _average(values: Tensor, chances: Tensor, games: int | None) -> tuple[Tensor, Tensor]:
    mean = chances @ values
    if games is None:
        return mean, torch.zeros_like(mean)
    return mean, (chances @ (values - mean) ** 2 / (games - 1)).sqrt()


def _too_many() -> TooLargeError:
    return TooLargeError(
        "There are too many possible games to enumerate."
        " Play fewer rounds, or sample games instead, with games=1000."
    )
