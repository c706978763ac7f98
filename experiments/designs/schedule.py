"""The course of one game: who shares a room, whose turn it is, and what is on the screen."""

import math
import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .dealing import Deal, Hand
from .study import Setup


class Row(NamedTuple):
    """One receiver's part in a trial. `hand` is the place of the target's hand in the game."""

    trial: int
    stage: int
    repetition: int
    sender: str
    receiver: str
    hand: int
    target: str
    objects: list[str]


class _Card(NamedTuple):
    hand: int
    target: str
    context: list[str]


def count_rows(hands: list[Hand]) -> int:
    game = hands[0].condition.setup
    n_blocks = game.blocks * (game.stages or game.most_stages)
    n_tests = game.pre_test + game.post_test
    n_trials = sum(hand.size * (n_tests + n_blocks * (not hand.is_control)) for hand in hands)
    return n_trials * (game.players // 2 if game.partners == "each" else max(game.players - 1, 1))


def schedule(hands: list[Hand], deal: Deal, rng: np.random.Generator) -> Iterator[Row]:
    """A game's rows. Parallel rooms take turns in the numbering of trials."""
    setup, trial = hands[0].condition.setup, 0
    stages = _list_rooms(setup)[: setup.stages]
    for stage, rooms in enumerate(stages, 1):
        has_pre = setup.pre_test and stage == 1
        has_post = setup.post_test and stage == len(stages)
        blocks = range(1 - has_pre, setup.blocks + 1 + has_post)
        for trials in zip(*(_play(hands, deal, room, blocks, rng) for room in rooms), strict=True):
            for room, (block, sender, card) in zip(rooms, trials, strict=True):
                trial += 1
                repetition = (stage - 1) * setup.blocks + block
                for receiver in room.replace(sender, "") or [""]:
                    yield Row(trial, stage, repetition, sender, receiver, *card)


def _list_rooms(game: Setup) -> list[list[str]]:
    """For each stage its rooms, each as its players' letters, the first to send first."""
    seats, half = string.ascii_uppercase[: game.players], game.players // 2
    if game.partners == "fixed":
        return [[seats]]
    if game.sender == "fixed":
        senders, receivers = seats[:half], seats[half:] * 2
        return [[a + b for a, b in zip(senders, receivers[n:], strict=False)] for n in range(half)]
    # A round-robin tournament, in which each begins as often as they follow, give or take one.
    stages, ring = [], seats[1:]
    for stage in range(len(ring)):
        turned = ring[stage:] + ring[:stage]
        rooms = [seats[0] + turned[0], *(turned[n] + turned[-n] for n in range(1, half))]
        stages.append([room[::-1] if (n or stage) % 2 else room for n, room in enumerate(rooms)])
    return stages


def _play(
    hands: list[Hand], deal: Deal, room: str, blocks: range, rng: np.random.Generator
) -> Iterator[tuple[int, str, _Card]]:
    """One stage in one room: each trial's block, sender and card."""
    setup = hands[0].condition.setup
    senders = room[0] if setup.sender == "fixed" else room
    n_senders = len(senders)
    for block in blocks:
        is_test = not 1 <= block <= setup.blocks
        cards = [
            card
            for number, hand in enumerate(hands)
            if is_test or not hand.is_control
            for card in _lay_contexts(number, hand, deal.objects[number], rng)
        ]
        step = (block - 1) % n_senders
        if n_senders == 1 or (setup.sender == "alternate_blocks" and not is_test):
            order = rng.permutation(len(cards))
            yield from ((block, senders[step], cards[index]) for index in order.tolist())
            continue
        # `turns` has the sender of each trial in order, and `owners` that of each card.
        places = np.arange(len(cards))
        if is_test:
            # An object has the same sender in both tests, and the pre-test leads into block 1.
            turns = owners = (places - len(cards)) % n_senders
        else:
            # In a cycle of as many blocks as senders, each sends each target once. Cycles begin
            # afresh, or a receiver could always tell the targets from their own last ones.
            if step == 0:
                slots = rng.permuted(places.reshape(-1, hands[0].size), axis=1).ravel()
            turns = (places + step * len(cards)) % n_senders
            shift = step * math.gcd(len(cards), n_senders) // n_senders
            owners = turns[(slots + shift) % len(cards)]
        order = rng.permutation(len(cards))
        # Each sender's turns take that sender's cards, in their shuffled order.
        order[np.argsort(turns, kind="stable")] = order[np.argsort(owners[order], kind="stable")]
        for turn, index in zip(turns.tolist(), order.tolist(), strict=True):
            yield block, senders[turn], cards[index]


def _lay_contexts(
    number: int, hand: Hand, objects: list[str], rng: np.random.Generator
) -> list[_Card]:
    """One block's context for each target. All objects are distractors equally often."""
    if hand.context_size == len(objects):
        return [_Card(number, target, objects) for target in objects]
    # Neighbours on a shuffled ring. A far hand's sets take turns on it.
    by_set = np.arange(len(objects)).reshape(hand.context_size if hand.contexts == "far" else 1, -1)
    places = rng.permuted(by_set, axis=1).T.ravel()
    ring = [objects[place] for place in places] * 2
    return [_Card(number, ring[at], ring[at : at + hand.context_size]) for at in np.argsort(places)]
