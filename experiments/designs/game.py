"""The design of a game: from a study and its objects, who sends what to whom, and when."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments.study.trials import COLUMNS
from plumbing import InputError, SettingError, check_count, name_some

from .dealing import Game, Hand, deal_games, list_hands
from .design import Design, arrange, check_size, describe_range, name_drawings, number_names
from .objects import Pool, Stimuli, read_pool
from .schedule import Row, count_rows, schedule
from .study import MAX_CONTEXT, RULES, Setup, Study
from .study_files import StudySource, read_study
from .survey import write_survey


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
        check_count("blocks", blocks, 1)
        overrides["blocks"] = int(blocks)
    plan = read_study(study, **overrides)
    setups = [condition.setup for game in plan.list_games() for condition in game]
    pool = read_pool(stimuli, hard=any(setup.contexts == "hard" for setup in setups))
    kinds = [list_hands(conditions, pool) for conditions in plan.list_games()]
    if pool.are_words and any(setup.display == "pictures" for setup in setups):
        raise InputError(f'{plan.name} has display = "pictures", but {pool.name} holds words.')
    if n_games < len(kinds):
        raise SettingError(
            f"{plan.name} has {len(kinds)} conditions between games, so `games=` must be at least"
            f" {len(kinds)}."
        )
    check_size(n_games * sum(map(count_rows, kinds)) // len(kinds))
    rng = np.random.default_rng(rng)
    dealt = deal_games(kinds, pool, n_games, rng)
    rows = [
        (name, kind, deal.sets, *row)
        for name, (kind, deal) in zip(number_names(_name_unit(kinds), n_games), dealt, strict=True)
        for row in schedule(kinds[kind], deal, rng)
    ]
    table = pd.DataFrame(rows, columns=["pair", "kind", "sets", *Row._fields])
    balance = _describe_balance(table, plan, kinds, dealt, pool)
    return Design("Game design", _fill_in(table, plan, kinds, pool, rng), balance)


def _name_unit(kinds: list[list[Hand]]) -> str:
    return "pair" if all(hands[0].condition.setup.players == 2 for hands in kinds) else "game"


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
    firsts = np.cumsum([0, *map(len, kinds)])
    # A factor may have the name of one of the table's working columns.
    labelled = labels.iloc[firsts[table["kind"]] + table["hand"]].set_axis(table.index)
    trials = table.assign(**labelled).assign(
        group="communication",
        participant=table["pair"],
        context=arrange(table["objects"].tolist(), rng),
        correct=pd.Series(pd.NA, table.index, dtype="Int64"),
        rt=np.nan,
    )
    senders_views = np.array(arrange(table["objects"][is_first].tolist(), rng), dtype=object)
    trials["sketcher_context"] = senders_views[is_first.cumsum() - 1].tolist()
    trials["sketch"] = name_drawings(trials.assign(medium=trials.get("medium", "drawing")))
    own = ["sketcher_context", "sets"] if (table["sets"] != "").any() else ["sketcher_context"]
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
    table: pd.DataFrame, study: Study, kinds: list[list[Hand]], games: list[Game], pool: Pool
) -> dict[str, str]:
    def label(name: str, levels: Collection[str]) -> str:
        return f"{name} ({'/'.join(levels)})" if levels else name

    noun, halves = _name_unit(kinds), Counter(game.deal.sets for game in games)
    balance = {f"{noun}s": f"{len(games):,}", "objects": f"{len(pool.objects):,}"}
    if halves["within"]:
        balance[f"{noun}s"] += (
            f": {halves['within']:,} within a set, {halves['between']:,} between sets"
        )
    if pool.are_words:
        balance["objects"] += f" words: {name_some(pool.objects, 4)}"
    if len(pool.sets) > 1:
        balance["objects"] += (
            f", in {len(pool.sets):,} sets of {describe_range(map(len, pool.sets))}"
        )
    for kind, hands in enumerate(kinds):
        deals = [game.deal.objects for game in games if game.kind == kind]
        between = [hands[0].condition.levels[factor] for factor in study.between]
        rows = table[table["pair"] == table["pair"][table["kind"] == kind].iloc[0]]
        if between:
            balance[label(f"{noun}s", between)] = f"{len(deals):,}"
        balance[label("players", between)] = _describe_players(rows, hands[0].condition.setup)
        balance[label(f"trials a {noun}", between)] = _describe_trials(rows, hands)
        for number, hand in enumerate(hands):
            uses = Counter(name for objects in deals for name in objects[number])
            part = "control" if hand.is_control else "repeated"
            contexts = f"{hand.contexts} contexts".removeprefix("any ")
            balance[label(f"each object is {part}", hand.condition.levels.values())] = (
                f"for {describe_range(uses[name] for name in pool.objects)} of the {noun}s;"
                f" {hand.size} a {noun}, in {contexts} of {hand.context_size}"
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
