"""New viewers for finished messages: yoked and shuffled controls, and norming."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting.formats import plural
from experiments.study.exclusions import Exclude
from experiments.study.trials import COLUMNS, TrialSource, list_tables, read_trials, split_context
from plumbing import InputError, SettingError, check_count, name_some
lazy from sketches import embed_sketches, is_blank, read_sketches
lazy from vision import holds_features

from .design import Design, arrange, check_size, describe_range, number_names
from .played import (
    AttentionChecks,
    Games,
    find_complete_games,
    list_messages,
    name_unit,
    number_segments,
)
from .study import MAX_CONTEXT, OUR_COLUMNS

# What describes a message or its display. The source game's feedback and time limit do not.
_PASSED_ON = ("sender", "stage", "medium", "text", "display", "game_condition")


def design_recognition(
    trials: TrialSource,
    yoked: int = 0,
    shuffled: int = 0,
    *,
    norming: int = 0,
    norming_trials: int = 40,
    choices: int | None = None,
    exclude: Exclude = None,
    sketches: Any = None,
    attention: str | None = None,
    attention_every: int = 8,
    rng: int | np.random.Generator = 0,
) -> Design:
    """Show the drawings or texts of played games to new viewers.

    A yoked viewer sees what one player of a complete game saw, in its order. A shuffled viewer
    sees each block, and each context of a test, from a different game. A norming viewer sees
    unrelated messages, chooses among all objects, and gets no feedback.

    trials : the played games, or their export's folder
    yoked, shuffled : the number of viewers in each control group
    norming : the number of norming viewers, in a design of their own
    norming_trials : the most messages that a norming viewer sees
    choices : objects on the screen in norming, and for messages sent alone; all by default
    exclude : pairs to leave out, as names or a file of them
    sketches : drawings or their features, so that missing and blank ones are known.
        An export's folder has its own
    attention : the id of one drawing, as everybody's attention check
    attention_every : trials to an attention check
    rng : a seed or a generator
    """
    check_count("yoked", yoked, 0)
    check_count("norming", norming, 0)
    check_count("shuffled", shuffled, 0)
    check_count("norming_trials", norming_trials, 1)
    check_count("attention_every", attention_every, 1)
    if choices is not None:
        check_count("choices", choices, 2, MAX_CONTEXT)
    if bool(norming) == bool(yoked or shuffled):
        raise SettingError(
            "Ask for at least 1 viewer: either with `yoked=` and `shuffled=`, or with `norming=`."
        )
    everyone = read_trials(trials, played=False, exclude=exclude)
    messages = list_messages(everyone, _list_drawn(sketches, trials))
    objects = {*messages["target"]}.union(*map(split_context, messages["context"].unique()))
    rng = np.random.default_rng(rng)
    if norming:
        n_unusable, messages = (~messages["_usable"]).sum(), messages[messages["_usable"]]
        sequences = {"norming": _deal_norming(messages, norming, norming_trials, rng)}
        balance = {f"{name_unit(messages)}s": f"{len(messages):,}"}
        balance |= {"left out": f"{n_unusable:,} blank, absent or unanswered"} if n_unusable else {}
    else:
        games = find_complete_games(messages)
        messages, sequences = games.messages, _deal_controls(games, yoked, shuffled, rng)
        balance = {"complete games": f"{messages['pair'].nunique():,}"}
        if games.left_out:
            balance["games left out"] = f"{len(games.left_out):,}: {_list_left_out(games)}"
    checks = AttentionChecks(messages, everyone, attention)
    design = _lay_out(messages, sequences, checks, attention_every, rng)
    design["context"] = arrange(_list_choices(design, sorted(objects), choices, rng), rng)
    balance |= _describe_balance(design, messages, checks.why_none)
    columns = [column for column in COLUMNS if column not in ("choice", "simulated")]
    columns += ["simulated"] if design["simulated"].any() else []
    design = design[columns + _list_own_columns(everyone, messages)]
    title = "Norming design" if norming else "Recognition design"
    title += f" (simulated {name_unit(messages)}s)" if "simulated" in design else ""
    return Design(title, design.assign(feedback="false") if norming else design, balance)


def _list_drawn(source: Any, trials: TrialSource) -> frozenset[str] | None:
    """The ids of the drawings that have ink, if there are drawings to look at."""
    if source is None:
        folders = [part for part in list_tables(trials) if isinstance(part, str | Path)]
        source = [Path(folder) / "sketches.ndjson" for folder in folders]
        if len(source) < len(list_tables(trials)) or not all(map(Path.is_file, source)):
            return None
        source = [file for file in source if file.stat().st_size]
        if not source:
            return None
    if holds_features(source):
        labels = embed_sketches(source).labels.reindex(columns=["id", "blank"])
        return frozenset(labels.loc[labels["blank"].ne(True), "id"])
    return frozenset(one.id for one in read_sketches(source) if not is_blank(one))


def _deal_controls(
    games: Games, yoked: int, shuffled: int, rng: np.random.Generator
) -> dict[str, list[np.ndarray]]:
    """For each group, its viewers' rows of `games.messages`."""
    segments = number_segments(games.messages)
    for kind, paths in games.paths.items():
        needed = len(set(segments[paths[0, 0]])) if shuffled and len(paths) else 1
        if len(paths) < needed:
            reason = "a shuffled viewer sees that many" if needed > 1 else "a viewer needs one"
            incomplete = f" Incomplete: {_list_left_out(games)}." if games.left_out else ""
            raise InputError(
                f"This design needs at least {plural(needed, 'complete game')}"
                f"{f' of the condition {kind}' if kind else ''}, since {reason}."
                f" The table has {len(paths)}.{incomplete}"
            )
    check_size((yoked + shuffled) * max(paths.shape[2] for paths in games.paths.values()))
    # Where viewers are few, both groups get the first games.
    kinds = [paths[rng.permutation(len(paths))] for paths in games.paths.values()]
    # Conditions take turns, each as often as it has games.
    shares = np.concatenate([(np.arange(len(paths)) + 0.5) / len(paths) for paths in kinds])
    turns = np.repeat(np.arange(len(kinds)), list(map(len, kinds)))[
        np.argsort(shares, kind="stable")
    ]
    repetitions = games.messages["repetition"].to_numpy()
    sequences = {}
    for group, viewers in (("yoked", yoked), ("shuffled", shuffled)):
        order = np.resize(turns, viewers)
        dealt = [
            _shuffle_games(paths, segments, repetitions, int((order == kind).sum()), rng)
            if group == "shuffled"
            else _follow_games(paths, viewers)
            for kind, paths in enumerate(kinds)
        ]
        sequences[group] = [next(dealt[kind]) for kind in order]
    return sequences


def _follow_games(paths: np.ndarray, viewers: int) -> Iterator[np.ndarray]:
    """Round after round of the games, each round along the next path."""
    n_games, n_paths, _ = paths.shape
    return (paths[viewer % n_games, viewer // n_games % n_paths] for viewer in range(viewers))


def _shuffle_games(
    paths: np.ndarray,
    segments: np.ndarray,
    repetitions: np.ndarray,
    viewers: int,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    n_games, n_paths, _ = paths.shape
    own = np.unique(segments[paths[0, 0]])
    for viewer, sources in enumerate(_rotate_games(n_games, len(own), viewers, rng)):
        offered = paths[sources, viewer // n_games % n_paths]
        shown = offered[segments[offered] == own[:, None]]
        # Random places within a repetition, handed out so that each game keeps its own order.
        places = rng.random(len(shown))
        places = places[np.lexsort((places, segments[shown]))]
        yield shown[np.lexsort((places, repetitions[shown]))]


def _rotate_games(
    n_games: int, n_segments: int, viewers: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each viewer's game for each segment: rows of one random Latin rectangle after another."""
    for start in range(0, viewers, n_games):
        count = min(n_games, viewers - start)
        ring = rng.permutation(max(count, n_segments))
        offsets = rng.choice(len(ring), n_segments, replace=False)
        yield from ring[(np.arange(count)[:, None] + offsets) % len(ring)]


def _deal_norming(
    messages: pd.DataFrame, viewers: int, most: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Each viewer's rows, with no two from one game about one target.

    Evenly spaced picks from the messages, sorted by target and game, are dealt round the viewers.
    """
    if messages.empty:
        raise InputError("These games have no answered message to show.")
    series = messages.groupby(["target", "pair"]).ngroup().to_numpy()
    n_trials = min(most, len(series) // int(np.bincount(series).max()))
    n_picks = viewers * n_trials
    check_size(n_picks)
    shuffled = rng.permutation(series.max() + 1)[series]
    order = np.lexsort((rng.random(len(series)), shuffled, pd.factorize(messages["target"])[0]))
    picks = (np.arange(n_picks) * len(series) + rng.integers(len(series))) // n_picks
    return list(rng.permuted(order[picks].reshape(n_trials, viewers).T, axis=1))


def _lay_out(
    messages: pd.DataFrame,
    sequences: dict[str, list[np.ndarray]],
    checks: AttentionChecks,
    every: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The viewers' trials, with their attention checks."""
    viewers = []
    for group, dealt in sequences.items():
        for name, shown in zip(number_names(group, len(dealt)), dealt, strict=True):
            stretch = min(every, len(shown))
            starts = np.arange(0 if checks.why_none else len(shown) // stretch) * stretch
            # Each check follows a random trial of its stretch, and takes that trial's repetition.
            follows = starts + rng.integers(stretch, size=len(starts))
            slots = np.sort(np.concatenate([np.arange(len(shown)), follows]))
            is_check = np.diff(slots, prepend=-1) == 0
            rows = np.where(is_check, checks.choose(shown) if len(starts) else 0, shown[slots])
            viewers.append((group, name, rows, shown[slots], is_check))
    groups, names, *parts = zip(*viewers, strict=True)
    lengths = list(map(len, parts[0]))
    rows, beside, is_check = map(np.concatenate, parts)
    design = messages.iloc[rows].reset_index(drop=True)
    return design.assign(
        group=np.repeat(groups, lengths),
        participant=np.repeat(names, lengths),
        trial=np.concatenate([np.arange(length) + 1 for length in lengths]),
        repetition=messages["repetition"].to_numpy()[beside],
        condition=design["condition"].mask(is_check, "attention"),
        correct=pd.Series(pd.NA, design.index, dtype="Int64"),
        rt=np.nan,
        _row=rows,
    )


def _list_choices(
    design: pd.DataFrame, objects: list[str], size: int | None, rng: np.random.Generator
) -> list[list[str]]:
    """Each trial's objects: its message's own context, or else all objects, or `size` of them."""
    contexts = list(map(cache(split_context), design["context"].tolist()))
    # An attention check keeps its context, among which it is known to be easy.
    is_normed = (design["group"] == "norming") & (design["condition"] != "attention")
    rows = np.flatnonzero(is_normed | np.array([len(context) < 2 for context in contexts]))
    if size and not len(rows):
        raise SettingError("`choices=` is for norming, and for messages that had no context.")
    size = size or len(objects)
    if len(rows) and not 2 <= size <= min(MAX_CONTEXT, len(objects)):
        raise InputError(
            f"These games have {plural(len(objects), 'object')}, and a viewer can choose among 2 to"
            f" {MAX_CONTEXT} of them. Give a fitting number as `choices=`."
        )
    for row, target in zip(rows, design["target"].iloc[rows], strict=True):
        if size == len(objects):
            contexts[row] = objects
        else:
            others = [objects[index] for index in rng.choice(len(objects), size, replace=False)]
            contexts[row] = others if target in others else [target, *others[1:]]
    return contexts


def _list_own_columns(everyone: pd.DataFrame, messages: pd.DataFrame) -> list[str]:
    """The optional columns to pass on, and the researcher's factors: those fixed for a target."""
    own = [column for column in everyone if column not in OUR_COLUMNS]
    is_factor = messages.groupby(["pair", "target"])[own].nunique().max() == 1
    return [column for column in _PASSED_ON if column in everyone] + [
        column for column in own if is_factor[column] and (messages[column] != "").any()
    ]


def _list_left_out(games: Games) -> str:
    return name_some(f"{pair} ({reason})" for pair, reason in games.left_out.items())


def _describe_balance(
    design: pd.DataFrame, messages: pd.DataFrame, why_none: str
) -> dict[str, str]:
    is_check, unit = design["condition"] == "attention", name_unit(messages)
    counts = is_check.groupby(design["participant"]).agg(["size", "sum"])
    sizes = design[~is_check].drop_duplicates("_row")["context"].str.count(r"\|") + 1
    balance = {
        "trials a viewer": f"{describe_range(counts['size'] - counts['sum'])}, and"
        f" {describe_range(counts['sum'])} attention checks",
        "choices a trial": describe_range(sizes.unique()),
    }
    for group, rows in design[~is_check].groupby("group", sort=False):
        views = np.bincount(rows["_row"], minlength=len(messages))
        sources = rows.drop_duplicates(["participant", "pair"])["participant"].value_counts()
        balance[f"{group} viewers"] = (
            f"{len(sources):,}; games a viewer: {describe_range(sources)};"
            f" viewers a {unit}: {describe_range(views)}"
        )
    if why_none:
        return balance | {"attention checks": f"none, as {why_none}"}
    checks = design[is_check].drop_duplicates("participant")

    def count_met(column: str) -> int:
        key = ["participant", column]
        return len(checks[key].merge(design.loc[~is_check, key].drop_duplicates()))

    balance["attention checks"] = (
        f"{unit}s used: {checks['_row'].nunique():,}; of an object outside the viewer's"
        f" targets for {len(counts) - count_met('target'):,} of {len(counts):,} viewers"
    )
    if n_met := count_met("_row"):
        balance["attention checks"] += f"; also a scored trial for {plural(n_met, 'viewer')}"
    return balance
