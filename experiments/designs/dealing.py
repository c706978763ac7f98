"""Dealing objects to games, so that each serves in each condition about equally often."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plumbing import InputError, name_some

from .objects import Pool
from .study import Condition, Setup


class Hand(NamedTuple):
    """What a game needs for one condition: `size` objects, shown `context_size` at a time."""

    condition: Condition
    is_control: bool
    size: int
    context_size: int
    contexts: str


class Deal(NamedTuple):
    """One game's objects for each hand. `sets` says whether its two contexts share a set."""

    objects: list[list[str]]
    sets: str = ""


class Game(NamedTuple):
    """`kind` counts the conditions between games, each of which has its own hands."""

    kind: int
    deal: Deal


def list_hands(conditions: Sequence[Condition], pool: Pool) -> list[Hand]:
    """A game's hands, repeated ones first, with what the study left open settled by the pool."""
    game = conditions[0].setup
    is_close = pool.is_clustered and game.players > 1 and game.targets != "all"
    kinds = [one.setup.contexts or ("close" if is_close else "any") for one in conditions]
    if len(pool.sets) < 2 and ("far" in kinds or ("close" in kinds and not pool.is_clustered)):
        raise InputError(
            f"{pool.name} has no sets of look-alike objects, which close and far contexts need."
            " Put each set's pictures in a subfolder, or its words under a [heading]."
        )
    n_hands = len(conditions) * (1 + game.control)
    size = _count_targets(game, len(pool.objects) // n_hands)
    fitting = [n for n in (4, 3) if n <= size or not size]
    if "far" in kinds:
        fitting = [n for n in fitting if n <= len(pool.sets) and size % n == 0]
    usual = 1 if game.players == 1 else max(fitting, default=2)
    shown = [one.setup.context_size or usual for one in conditions]
    size = max(size, *shown)
    hands = [
        Hand(condition, is_control, size, context_size, kind)
        for is_control in (False, True)[: 1 + game.control]
        for condition, context_size, kind in zip(conditions, shown, kinds, strict=True)
    ]
    _check_enough(hands, pool)
    return hands


def _count_targets(game: Setup, share: int) -> int:
    """Targets in each hand, or 0 for as many as a context holds."""
    if isinstance(game.targets, int):
        return game.targets
    return share if game.targets == "all" or (game.players == 1 and not game.context_size) else 0


def _is_coupled(hands: Sequence[Hand]) -> bool:
    """Whether a game has just a repeated and a control context, each from one set."""
    return [(hand.is_control, hand.contexts) for hand in hands] == [
        (False, "close"),
        (True, "close"),
    ]


def _check_enough(hands: Sequence[Hand], pool: Pool) -> None:
    size, sizes = hands[0].size, [len(objects) for objects in pool.sets]
    if _is_coupled(hands) and len(sizes) < 2:
        raise InputError(
            f"{pool.name}: too few objects ({len(sizes)} of 2 sets). Contexts of {size} need at"
            f" least 2 sets of {2 * size} objects each, since half the pairs get their two"
            " contexts from different sets. Add a set."
        )
    if _is_coupled(hands) and min(sizes) < 2 * size:
        raise InputError(
            f"{pool.name}: too few objects in set {sizes.index(min(sizes)) + 1} (sets of"
            f" {name_some(sizes)}). Contexts of {size} need at least 2 sets of"
            f" {2 * size} objects, and no smaller set, since half the pairs get both"
            " contexts from one set. Add objects, remove that set, or lower `context_size=`."
        )
    if sum(sizes) < size * len(hands):
        each = f" ({size} for each of {len(hands)} conditions)" * (len(hands) > 1)
        raise InputError(
            f"{pool.name}: too few objects. A game needs {size * len(hands)}{each}, and there are"
            f" {sum(sizes)}: {name_some(pool.objects)}. Add objects, or lower the study's targets"
            " or `context_size=`."
        )
    for hand in hands:
        if hand.contexts == "far" and len(sizes) < hand.context_size:
            raise InputError(
                f"{pool.name} has {len(sizes)} sets, and a far context takes each of its"
                f" {hand.context_size} objects from another. Add sets, or lower `context_size=`."
            )
        if hand.contexts == "far" and size % hand.context_size:
            raise InputError(
                f"Far contexts of {hand.context_size} take as many targets from each of"
                f" {hand.context_size} sets, so targets must be a multiple of that, not {size}."
            )


def deal_games(
    kinds: list[list[Hand]], pool: Pool, n_games: int, rng: np.random.Generator
) -> list[Game]:
    """Rounds that hold each kind of game once, so that all stay level if recruitment stops."""
    if len(kinds) == 1:
        return [Game(0, one) for one in _deal(kinds[0], pool, n_games, rng)]
    # One seed for all kinds, so that the games of a round have the same objects where they can.
    seed, n_rounds = rng.integers(2**32), math.ceil(n_games / len(kinds))
    deals = [_deal(hands, pool, n_rounds, np.random.default_rng(seed)) for hands in kinds]
    turns = ((turn, kind) for turn in range(n_rounds) for kind in rng.permutation(len(kinds)))
    return [Game(int(kind), deals[kind][turn]) for turn, kind in turns][:n_games]


def _deal(hands: Sequence[Hand], pool: Pool, games: int, rng: np.random.Generator) -> list[Deal]:
    """Each game's objects. No object is in two hands of a game."""
    if _is_coupled(hands):
        return _deal_couples(pool.sets, games, hands[0].size, rng)
    if all(hand.contexts == "any" for hand in hands):
        deals = _walk_ring(pool.objects, hands[0].size, len(hands), rng)
    else:
        deals = _deal_least_used(hands, pool, rng)
    return [Deal(objects) for objects in itertools.islice(deals, games)]


def _walk_ring(
    objects: list[str], size: int, n_hands: int, rng: np.random.Generator
) -> Iterator[list[list[str]]]:
    """Endless deals: neighbouring windows that walk round a shuffled ring.

    The ring is reshuffled whenever every object has served equally often.
    """
    while True:
        ring = [objects[index] for index in rng.permutation(len(objects))]
        for start in range(0, math.lcm(len(ring), size), size):
            window = [ring[(start + step) % len(ring)] for step in range(n_hands * size)]
            yield [window[first : first + size] for first in range(0, len(window), size)]


def _deal_least_used(
    hands: Sequence[Hand], pool: Pool, rng: np.random.Generator
) -> Iterator[list[list[str]]]:
    """Endless deals, in which each hand takes the free sets and objects that it has had least.

    A far hand lists its objects set by set.
    """
    names = pool.objects
    home = np.repeat(np.arange(len(pool.sets)), [len(objects) for objects in pool.sets])
    uses = np.zeros((len(hands), len(names)))
    # The hands that are hardest to fill choose first.
    order = sorted(
        range(len(hands)), key=lambda n: ("hard", "close", "far", "any").index(hands[n].contexts)
    )
    while True:
        dealt: list[list[str]] = [[] for _ in hands]
        is_free = np.ones(len(names), dtype=bool)
        for turn, number in enumerate(order):
            hand = hands[number]
            # Among equals, take what earlier hands will soon want; leave what later ones want.
            clash = uses[order[:turn]].sum(axis=0) - uses[order[turn + 1 :]].sum(axis=0)
            sets = np.zeros_like(home) if hand.contexts == "any" else home
            n_sets = hand.context_size if hand.contexts == "far" else 1
            share = hand.size // n_sets
            able = np.flatnonzero(np.bincount(sets, is_free) >= share)
            if len(able) < n_sets:
                raise InputError(
                    f"{pool.name}: too few objects (sets of {name_some(map(len, pool.sets))})."
                    f" {hand.contexts.capitalize()} contexts need {n_sets} x {share} objects of one"
                    " set, apart from those of the game's other conditions. Add objects, lower"
                    ' the study\'s targets or context_size, or set contexts = "any".'
                )
            wear = np.bincount(sets, uses[number])[able] + rng.random(len(able))
            for chosen in able[np.argsort(wear)[:n_sets]]:
                free = np.flatnonzero(is_free & (sets == chosen))
                best = np.lexsort((rng.random(len(free)), clash[free], uses[number, free]))
                taken = free[best[:share]]
                uses[number, taken] += 1
                is_free[taken] = False
                dealt[number] += [names[index] for index in taken]
        yield dealt


def _deal_couples(
    sets: list[list[str]], pairs: int, size: int, rng: np.random.Generator
) -> list[Deal]:
    # Both conditions read the same deals of a set, so their counts stay level.
    deals = [
        itertools.tee(_walk_ring(sets[index], size, 2, rng)) for index in rng.permutation(len(sets))
    ]

    def take(repeated_set: int, control_set: int, label: str) -> Deal:
        return Deal([next(deals[repeated_set][0])[0], next(deals[control_set][1])[1]], label)

    n_within = (pairs + 1) // 2
    turns = [turn % len(sets) for turn in range(pairs)]
    # Dealt first, while the two conditions are at the same deal, whose contexts share nothing.
    within = [take(turn, turn, "within") for turn in turns[:n_within]]
    between = [
        take(repeated, control, "between")
        for start in range(n_within, pairs, len(sets))
        for repeated, control in _couple_sets(turns[start : start + len(sets)], len(sets), rng)
    ]
    # Alternating keeps the halves level if recruitment stops early.
    return [pair for two in itertools.zip_longest(within, between) for pair in two if pair]


def _couple_sets(
    turns: list[int], n_sets: int, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """Give each repeated set another as its control, from among the same sets if possible."""
    if len(turns) == 1:
        return zip(turns, [(turns[0] + 1) % n_sets], strict=True)
    shift = rng.integers(1, len(turns))
    return zip(turns, turns[shift:] + turns[:shift], strict=True)
