"""The design of a game: from a study and its objects, who sends what to whom, and when."""

import itertools
import math
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.study.trials import COLUMNS, fill_optional
from plumbing import InputError, SettingError, check_count

from .dealing import Deal, Hand, deal, list_hands
from .design import Design, arrange, check_size, describe_range, name_drawings, number_names
from .objects import Pool, Stimuli, read_pool
from .study import MAX_CONTEXT, RULES, Setup, Study
from .study_files import StudySource, read_study
from .survey import write_survey

_ROW = ["pair", "trial", "stage", "repetition", "sender", "receiver", "hand", "target", "objects"]


class _Game(NamedTuple):
    kind: int
    deal: Deal


class _Card(NamedTuple):
    """A target in its context. `hand` is its hand's place in the game."""

    hand: int
    target: str
    context: list[str]


def design_game(
    stimuli: Stimuli,
    games: int | None = None,
    *,
    study: StudySource = "conventions",
    pairs: int | None = None,
    context_size: int | None = None,
    blocks: int | None = None,
    rng: int | np.random.Generator = 0,
) -> Design:
    """Make the balanced trial table of a study, for `serve` or for model players.

    stimuli : a stimuli folder or its contexts.json, a folder of pictures, or a file of words.
        Or a list of words, or a list of sets of pictures' names
    games : how many games
    study : a bundled study's name, a study file, or its settings as a dictionary. The default has
        a pre-test, blocks and a post-test, with a repeated and a control context for each pair
    pairs : the same as `games`
    context_size : objects on the screen, in place of the study's
    blocks : blocks with each partner, in place of the study's
    rng : a seed or a generator
    """
    n_games = pairs if games is None else games
    if n_games is None or pairs not in (None, n_games):
        raise SettingError("Give the number of games, as either `games=` or `pairs=`.")
    check_count("pairs" if games is None else "games", n_games, 1)
    overrides = {}
    if context_size is not None:
        check_count("context_size", context_size, 2, MAX_CONTEXT)
        overrides["context_size"] = int(context_size)
    if blocks is not None:
        check_count("blocks", blocks, 1, 9_999)
        overrides["blocks"] = int(blocks)
    plan, pool = read_study(study, **overrides), read_pool(stimuli)
    kinds = [list_hands(conditions, pool) for conditions in plan.list_games()]
    if pool.are_words and any(h.condition.setup.display == "pictures" for k in kinds for h in k):
        raise InputError(f'{plan.name} has display = "pictures", but {pool.name} holds words.')
    if n_games < len(kinds):
        raise SettingError(
            f"{plan.name} has {len(kinds)} conditions between games, so `games=` must be at least"
            f" {len(kinds)}."
        )
    check_size(n_games * sum(map(_count_rows, kinds)) // len(kinds))
    rng = np.random.default_rng(rng)
    dealt = _deal_games(kinds, pool, n_games, rng)
    is_pair = all(hands[0].condition.setup.players == 2 for hands in kinds)
    names = number_names("pair" if is_pair else "game", n_games)
    firsts = [0, *itertools.accumulate(map(len, kinds))]
    rows = [
        (name, trial, *when, sender, receiver, firsts[game.kind] + card.hand, *card[1:])
        for name, game in zip(names, dealt, strict=True)
        for trial, (when, sender, room, card) in enumerate(_play(kinds[game.kind], game, rng), 1)
        for receiver in room.replace(sender, "") or [""]
    ]
    table = pd.DataFrame(rows, columns=_ROW)
    if any(game.deal.sets for game in dealt):
        table["sets"] = table["pair"].map(
            dict(zip(names, (g.deal.sets for g in dealt), strict=True))
        )
    balance = _describe_balance(table, plan, kinds, dealt, pool)
    return Design("Game design", _fill_in(table, plan, kinds, pool, rng), balance)


def _count_rows(hands: list[Hand]) -> int:
    game = hands[0].condition.setup
    n_blocks = game.blocks * (game.stages or game.most_stages)
    n_tests = game.pre_test + game.post_test
    n_trials = sum(hand.size * (n_tests + n_blocks * (not hand.is_control)) for hand in hands)
    return n_trials * (game.players // 2 if game.partners == "each" else max(game.players - 1, 1))


def _deal_games(
    kinds: list[list[Hand]], pool: Pool, n_games: int, rng: np.random.Generator
) -> list[_Game]:
    """Rounds that hold each kind of game once, so that all stay level if recruitment stops."""
    if len(kinds) == 1:
        return [_Game(0, one) for one in deal(kinds[0], pool, n_games, rng)]
    # One seed for all kinds, so that the games of a round have the same objects where they can.
    seed, n_rounds = rng.integers(2**32), math.ceil(n_games / len(kinds))
    deals = [deal(hands, pool, n_rounds, np.random.default_rng(seed)) for hands in kinds]
    turns = ((turn, kind) for turn in range(n_rounds) for kind in rng.permutation(len(kinds)))
    return [_Game(int(kind), deals[kind][turn]) for turn, kind in turns][:n_games]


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
    hands: list[Hand], game: _Game, rng: np.random.Generator
) -> Iterator[tuple[tuple[int, int], str, str, _Card]]:
    """A game's trials: their stage and repetition, sender, room and card."""
    setup = hands[0].condition.setup
    stages = _list_rooms(setup)[: setup.stages]
    for stage, rooms in enumerate(stages, 1):
        has_pre = setup.pre_test and stage == 1
        has_post = setup.post_test and stage == len(stages)
        plays = [_play_room(hands, game.deal, room, has_pre, has_post, rng) for room in rooms]
        for trials in zip(*plays, strict=True):
            for room, (block, sender, card) in zip(rooms, trials, strict=True):
                yield (stage, (stage - 1) * setup.blocks + block), sender, room, card


def _play_room(
    hands: list[Hand],
    dealt: Deal,
    room: str,
    has_pre: bool,
    has_post: bool,
    rng: np.random.Generator,
) -> Iterator[tuple[int, str, _Card]]:
    """One stage in one room: each trial's block, sender and card."""
    setup = hands[0].condition.setup
    senders = room[0] if setup.sender == "fixed" else room
    n_senders, size = len(senders), hands[0].size
    n_repeated = size * sum(not hand.is_control for hand in hands)
    for block in range(1 - has_pre, setup.blocks + 1 + has_post):
        is_test = not 1 <= block <= setup.blocks
        cards = [
            card
            for number, hand in enumerate(hands)
            if is_test or not hand.is_control
            for card in _lay_contexts(number, hand, dealt.objects[number], rng)
        ]
        places = np.arange(len(cards))
        if is_test:
            # An object has the same sender in both tests, and the pre-test leads into block 1.
            turns = owners = (places - len(cards)) % n_senders
        elif n_senders == 1 or setup.sender == "alternate_blocks":
            turns = owners = np.full(len(cards), (block - 1) % n_senders)
        else:
            # In a cycle of as many blocks as senders, each sends each target once. Cycles begin
            # afresh, or a receiver could always tell the targets from their own last ones.
            step = (block - 1) % n_senders
            if step == 0:
                slots = rng.permuted(places.reshape(-1, size), axis=1).ravel()
            turns = (places + step * n_repeated) % n_senders
            shift = step * math.gcd(n_repeated, n_senders) // n_senders
            owners = turns[(slots + shift) % n_repeated]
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


def _label_hands(hands: Sequence[Hand], study: Study, pool: Pool) -> pd.DataFrame:
    """For each hand, its conditions and the rules that the study sets."""
    has_control = any(hand.is_control for hand in hands)
    rows = []
    for hand in hands:
        levels, setup = hand.condition
        own = "repeated" if has_control else "/".join(levels.values()) or "repeated"
        row: dict[str, Any] = {rule: getattr(setup, rule) for rule in RULES}
        row |= {"display": "words"} if pool.are_words else {}
        row |= {rule: str(on).lower() for rule, on in row.items() if isinstance(on, bool)}
        row |= {name: level for name, level in levels.items() if name.lower() != "condition"}
        row["condition"] = "control" if hand.is_control else own
        if study.between and (study.within or has_control):
            row["game_condition"] = "/".join(levels[factor] for factor in study.between)
        rows.append(row)
    labels = pd.DataFrame(rows).dropna(axis="columns", how="all")
    return labels.drop(columns="medium") if (labels["medium"] == "drawing").all() else labels


def _fill_in(
    table: pd.DataFrame, study: Study, kinds: list[list[Hand]], pool: Pool, rng: np.random.Generator
) -> pd.DataFrame:
    """The trial table, with only those optional columns that the study needs."""
    hands = [hand for kind in kinds for hand in kind]
    labels = _label_hands(hands, study, pool)
    is_first = ~table.duplicated(["pair", "trial"])
    trials = table.join(labels, on="hand").assign(
        group="communication",
        participant=table["pair"],
        context=arrange(table["objects"].tolist(), rng),
        correct=pd.Series(pd.NA, table.index, dtype="Int64"),
        rt=np.nan,
    )
    senders_views = np.array(arrange(table["objects"][is_first].tolist(), rng), dtype=object)
    trials["sketcher_context"] = senders_views[is_first.cumsum() - 1].tolist()
    trials["sketch"] = name_drawings(fill_optional(trials, ["medium"]))
    own = ["sketcher_context", "sets"]
    setups = [hand.condition.setup for hand in hands]
    if any((one.players, one.sender, one.medium) != (2, "fixed", "drawing") for one in setups):
        own += ["sender", "receiver"]
    if any(one.partners == "each" for one in setups):
        own.append("stage")
    if study.survey:
        trials["survey"] = (
            table["pair"].duplicated().map({False: write_survey(study.survey), True: ""})
        )
    columns = dict.fromkeys([*COLUMNS, *own, *labels, "survey"])
    return trials[[column for column in columns if column in trials]]


def _describe_balance(
    table: pd.DataFrame, study: Study, kinds: list[list[Hand]], dealt: list[_Game], pool: Pool
) -> dict[str, str]:
    def label(name: str, levels: Sequence[str]) -> str:
        return f"{name} ({'/'.join(levels)})" if levels else name

    halves = Counter(game.deal.sets for game in dealt)
    noun = "pair" if table["pair"].iloc[0].startswith("pair") else "game"
    balance = {f"{noun}s": f"{len(dealt):,}"}
    if halves["within"]:
        balance[f"{noun}s"] += (
            f": {halves['within']:,} within a set, {halves['between']:,} between sets"
        )
    sets = f", in {len(pool.sets):,} sets of {describe_range(map(len, pool.sets))}"
    balance["objects"] = (
        f"{len(pool.objects):,}{' words' * pool.are_words}{sets * (len(pool.sets) > 1)}"
    )
    for kind, hands in enumerate(kinds):
        deals = [game.deal.objects for game in dealt if game.kind == kind]
        between = [hands[0].condition.levels[factor] for factor in study.between]
        first = sum(map(len, kinds[:kind]))
        rows = table[table["hand"].between(first, first + len(hands) - 1)]
        rows = rows[rows["pair"] == rows["pair"].iloc[0]]
        if between:
            balance[label(f"{noun}s", between)] = f"{len(deals):,}"
        balance[label("players", between)] = _describe_players(rows, hands[0].condition.setup)
        balance[label(f"trials a {noun}", between)] = _describe_trials(rows, hands)
        for number, hand in enumerate(hands):
            uses = Counter(name for objects in deals for name in objects[number])
            part = "control" if hand.is_control else "repeated"
            balance[label(f"each object is {part}", list(hand.condition.levels.values()))] = (
                f"for {describe_range(uses[name] for name in pool.objects)} of the {noun}s;"
                f" {hand.size} a {noun}, in {f'{hand.contexts} ' * (hand.contexts != 'any')}"
                f"contexts of {hand.context_size}"
            )
    if study.survey:
        balance["survey"] = ", ".join(question.name for question in study.survey)
    return balance


def _describe_players(rows: pd.DataFrame, setup: Setup) -> str:
    """From the rows of one game."""
    if setup.players == 1:
        return "1, alone"
    sent = rows.drop_duplicates("trial")["sender"].value_counts()
    who = f"{', '.join(sorted(sent.index))} {'sends' if len(sent) == 1 else 'each send'}"
    turns = f", taking turns by {setup.sender.removeprefix('alternate_')[:-1]}"
    partners = f"; each meets {rows['stage'].max()} of the others, in parallel rooms"
    return (
        f"{setup.players}: {who} {describe_range(sent)} messages"
        f"{turns * (setup.sender != 'fixed')}{partners * (setup.partners == 'each')}"
    )


def _describe_trials(rows: pd.DataFrame, hands: list[Hand]) -> str:
    setup = hands[0].condition.setup
    n_repeated = sum(hand.size for hand in hands if not hand.is_control)
    n_tested = sum(hand.size for hand in hands)
    parts = [f"pre-test {n_tested}"] * setup.pre_test
    parts.append(f"{setup.blocks} x {n_repeated} repeated")
    parts[-1] += " with each partner" * (setup.partners == "each")
    parts += [f"post-test {n_tested}"] * setup.post_test
    n_own = rows.loc[(rows["sender"] == "A") | (rows["receiver"] == "A"), "trial"].nunique()
    each = f" ({n_own:,} a player)" * (setup.partners == "each")
    return f"{rows['trial'].max():,}{each}: {', '.join(parts)}"
