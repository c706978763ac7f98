"""The design of the drawing game, from sets of look-alike objects."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import pandas as pd

from experiments.study.trials import COLUMNS
from plumbing import InputError, check_count, name_sketch, name_some

from .design import Design, arrange, check_size, describe_range, number_names

FORMAT_VERSION = 1
MAX_BYTES = 64_000_000

Stimuli = str | Path | Sequence[Sequence[str]]


def read_sets(stimuli: Stimuli, context_size: int) -> list[list[str]]:
    """The sets of a stimuli folder, of its contexts.json, or as given; enough for a game."""
    if isinstance(stimuli, str | Path):
        path = Path(stimuli) / "contexts.json" if Path(stimuli).is_dir() else Path(stimuli)
        sets, name = _load(path), str(path)
    else:
        sets, name = stimuli, "The stimuli"
    if not _is_list(sets) or not all(_is_list(objects) for objects in sets):
        raise InputError(f'{name}: expected {{"sets": [[object, ...], ...]}}.')
    for number, objects in enumerate(sets, 1):
        for item in objects:
            if not isinstance(item, str) or not item or item != item.strip() or "|" in item:
                raise InputError(
                    f"{name}, set {number}: {item!r} is not an object's name,"
                    " which is text without | or outer spaces."
                )
    counts = Counter(item for objects in sets for item in objects)
    if twice := [item for item, count in counts.items() if count > 1]:
        raise InputError(f"{name}: listed more than once: {name_some(twice)}.")
    sizes = [len(objects) for objects in sets]
    if len(sets) < 2:
        raise InputError(
            f"{name}: too few objects ({len(sets)} of 2 sets). Contexts of {context_size} need at"
            f" least 2 sets of {2 * context_size} objects each, since half the pairs get their two"
            " contexts from different sets. Add a set."
        )
    if min(sizes) < 2 * context_size:
        raise InputError(
            f"{name}: too few objects in set {sizes.index(min(sizes)) + 1} (sets of"
            f" {name_some(sizes)}). Contexts of {context_size} need at least 2 sets of"
            f" {2 * context_size} objects, and no smaller set, since half the pairs get both"
            " contexts from one set. Add objects, remove that set, or lower `context_size=`."
        )
    return [list(objects) for objects in sets]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _load(path: Path) -> Sequence[Sequence[str]]:
    if not path.is_file():
        raise InputError(f"{path} does not exist. `sketchcomm stimuli` writes it.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit.")
    try:
        content = orjson.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 JSON: {error}.") from error
    if not isinstance(content, dict) or "sets" not in content:
        raise InputError(f'{path}: expected {{"sets": [[object, ...], ...]}}.')
    version = content.get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version!r}, and this sketchcomm reads version"
            f" {FORMAT_VERSION}. Upgrade sketchcomm."
        )
    return content["sets"]


class _Contexts(NamedTuple):
    repeated: list[str]
    control: list[str]
    sets: str


def design_game(
    stimuli: Stimuli,
    pairs: int,
    *,
    context_size: int = 4,
    blocks: int = 6,
    rng: int | np.random.Generator = 0,
) -> Design:
    """Give each pair a repeated and a control context, and a pre-test, blocks and a post-test.

    Pairs alternate between contexts from one set and from two. Within a set, objects serve in each
    condition equally often, to within one pair.

    stimuli : a stimuli folder, its contexts.json, or the sets themselves
    pairs : how many games
    context_size : objects on the screen
    blocks : blocks between the pre-test and the post-test
    rng : a seed or a generator
    """
    check_count("pairs", pairs, 1)
    check_count("context_size", context_size, 2)
    check_count("blocks", blocks, 1)
    check_size(pairs * context_size * (blocks + 4))
    sets = read_sets(stimuli, context_size)
    rng = np.random.default_rng(rng)
    dealt = _deal_contexts(sets, pairs, context_size, rng)
    rows = [
        (pair, trial, *planned, contexts.sets)
        for pair, contexts in zip(number_names("pair", pairs), dealt, strict=True)
        for trial, planned in enumerate(_plan_trials(contexts, blocks, rng), 1)
    ]
    plan = pd.DataFrame(
        rows, columns=["pair", "trial", "repetition", "condition", "target", "objects", "sets"]
    )
    trials = plan.assign(
        group="communication",
        participant=plan["pair"],
        context=arrange(plan["objects"].tolist(), rng),
        sketcher_context=arrange(plan["objects"].tolist(), rng),
        sketch=[name_sketch(pair, target, number) for pair, _, number, _, target, *_ in rows],
        correct=pd.Series(pd.NA, plan.index, dtype="Int64"),
        rt=np.nan,
    )
    columns = [column for column in COLUMNS if column in trials]
    trials = trials[[*columns, "sketcher_context", "sets"]]
    return Design("Game design", trials, _describe_balance(trials, sets, context_size, blocks))


def _deal_contexts(
    sets: list[list[str]], pairs: int, size: int, rng: np.random.Generator
) -> list[_Contexts]:
    # Both conditions read the same deals of a set, so their counts stay level.
    deals = [
        itertools.tee(_deal_set(sets[index], size, rng)) for index in rng.permutation(len(sets))
    ]

    def take(repeated_set: int, control_set: int, label: str) -> _Contexts:
        return _Contexts(next(deals[repeated_set][0])[0], next(deals[control_set][1])[1], label)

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


def _deal_set(
    objects: list[str], size: int, rng: np.random.Generator
) -> Iterator[tuple[list[str], list[str]]]:
    """Endless (repeated, control) contexts: neighbouring windows that walk round a shuffled ring.

    The ring is reshuffled whenever every object has served equally often.
    """
    while True:
        ring = [objects[index] for index in rng.permutation(len(objects))]
        for start in range(0, math.lcm(len(ring), size), size):
            window = [ring[(start + step) % len(ring)] for step in range(2 * size)]
            yield window[:size], window[size:]


def _couple_sets(
    turns: list[int], n_sets: int, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """Give each repeated set another as its control, from among the same sets if possible."""
    if len(turns) == 1:
        return zip(turns, [(turns[0] + 1) % n_sets], strict=True)
    shift = rng.integers(1, len(turns))
    return zip(turns, turns[shift:] + turns[:shift], strict=True)


def _plan_trials(
    contexts: _Contexts, blocks: int, rng: np.random.Generator
) -> Iterator[tuple[int, str, str, list[str]]]:
    repeated = [("repeated", target, contexts.repeated) for target in contexts.repeated]
    control = [("control", target, contexts.control) for target in contexts.control]
    for repetition in range(blocks + 2):
        block = repeated + control if repetition in (0, blocks + 1) else repeated
        for index in rng.permutation(len(block)):
            condition, target, objects = block[index]
            yield repetition, condition, target, objects


def _describe_balance(
    trials: pd.DataFrame, sets: list[list[str]], size: int, blocks: int
) -> dict[str, str]:
    halves = trials.loc[trials["trial"] == 1, "sets"]
    pre_test = trials[trials["repetition"] == 0]
    objects = [name for members in sets for name in members]
    balance = {
        "pairs": f"{len(halves):,}: {(halves == 'within').sum():,} within a set,"
        f" {(halves == 'between').sum():,} between sets",
        "trials a pair": f"{size * (blocks + 4):,}: pre-test {2 * size},"
        f" {blocks} x {size} repeated, post-test {2 * size}",
        "objects": f"{len(objects):,}, in {len(sets):,} sets of {describe_range(map(len, sets))}",
    }
    for condition in ("repeated", "control"):
        uses = pre_test.loc[pre_test["condition"] == condition, "target"].value_counts()
        balance[f"each object is {condition}"] = (
            f"for {describe_range(uses.reindex(objects, fill_value=0))} of the pairs"
        )
    return balance
