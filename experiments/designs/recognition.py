"""The design of the recognition controls: yoked and shuffled viewers of finished drawings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting.formats import plural
from experiments.study.exclusions import Exclude
from experiments.study.trials import COLUMNS, TrialSource, read_trials, split_context
from plumbing import InputError, check_count, name_some

from .design import Design, arrange, check_size, describe_range, number_names
from .played import AttentionChecks, Games, find_complete_games


def design_recognition(
    trials: TrialSource,
    yoked: int = 0,
    shuffled: int = 0,
    *,
    exclude: Exclude = None,
    sketches: Any = None,
    attention: str | None = None,
    attention_every: int = 8,
    rng: int | np.random.Generator = 0,
) -> Design:
    """Show the drawings of complete games to new viewers.

    A yoked viewer sees one game in its order. A shuffled viewer sees each block, and each
    condition of a test, from a different game. Within a group all drawings are shown equally
    often, to within one viewer.

    trials : the played games
    yoked, shuffled : the number of viewers in each group
    exclude : pairs to leave out, as names or a file of them
    sketches : drawings or their features. A game with one missing or blank is left out
    attention : the id of one drawing, as everybody's attention check
    attention_every : trials to an attention check
    rng : a seed or a generator
    """
    check_count("yoked", yoked, 0)
    check_count("shuffled", shuffled, 0 if yoked else 1)
    check_count("attention_every", attention_every, 1)
    everyone = read_trials(trials, played=False, exclude=exclude)
    games = find_complete_games(everyone, None if sketches is None else _list_drawn(sketches))
    _check_enough(games, shuffled)
    check_size((yoked + shuffled) * len(games.trials) // games.n_games)
    rng = np.random.default_rng(rng)
    # (game, trial) -> row of games.trials. Where viewers are few, both groups get the first games.
    rows = np.arange(len(games.trials)).reshape(games.n_games, -1)[rng.permutation(games.n_games)]
    sequences = [rows[viewer % games.n_games] for viewer in range(yoked)]
    sequences += _shuffle_games(games, rows, shuffled, rng)
    checks = AttentionChecks(games.trials, everyone, attention)
    viewers = [("yoked", name) for name in number_names("yoked", yoked)]
    viewers += [("shuffled", name) for name in number_names("shuffled", shuffled)]
    design = _lay_out(games.trials, viewers, sequences, checks, attention_every, rng)
    title = "Recognition design" + (" (simulated drawings)" if "simulated" in design else "")
    return Design(title, design, _describe_balance(design, games))


def _list_drawn(source: Any) -> frozenset[str]:
    from sketches import embed_sketches, is_blank, read_sketches
    from vision import holds_features

    if holds_features(source):
        labels = embed_sketches(source).labels.reindex(columns=["id", "blank"])
        return frozenset(labels.loc[labels["blank"].ne(True), "id"])
    return frozenset(one.id for one in read_sketches(source) if not is_blank(one))


def _check_enough(games: Games, shuffled: int) -> None:
    needed = games.n_segments if shuffled else 1
    reason = "a shuffled viewer sees that many" if shuffled else "a yoked viewer sees one"
    if games.n_games < needed:
        incomplete = f" Incomplete: {_list_left_out(games)}." if games.left_out else ""
        raise InputError(
            f"This design needs at least {plural(needed, 'complete game')}, since {reason}."
            f" The table has {games.n_games}.{incomplete}"
        )


def _shuffle_games(
    games: Games, rows: np.ndarray, viewers: int, rng: np.random.Generator
) -> list[np.ndarray]:
    segment = games.trials.groupby(["repetition", "condition"]).ngroup().to_numpy()
    repetition = games.trials["repetition"].to_numpy()
    sequences = []
    for sources in _rotate_games(games.n_games, games.n_segments, viewers, rng):
        offered = rows[sources]
        shown = offered[segment[offered] == np.arange(len(sources))[:, None]]
        # Random places within a repetition, handed out so that each game keeps its own order.
        places = rng.random(len(shown))
        places = places[np.lexsort((places, segment[shown]))]
        sequences.append(shown[np.lexsort((places, repetition[shown]))])
    return sequences


def _rotate_games(
    n_games: int, n_segments: int, viewers: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each viewer's game for each segment: rows of one random Latin rectangle after another."""
    for start in range(0, viewers, n_games):
        count = min(n_games, viewers - start)
        ring = rng.permutation(max(count, n_segments))
        offsets = rng.choice(len(ring), n_segments, replace=False)
        yield from ring[(np.arange(count)[:, None] + offsets) % len(ring)]


def _lay_out(
    games: pd.DataFrame,
    viewers: list[tuple[str, str]],
    sequences: list[np.ndarray],
    checks: AttentionChecks,
    every: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    shown = np.array(sequences)
    n_viewers, n_trials = shown.shape
    stretch = min(every, n_trials)
    starts = np.arange(n_trials // stretch * checks.are_possible) * stretch
    # Each check follows a random trial of its stretch, and takes that trial's repetition.
    follows = starts + rng.integers(stretch, size=(n_viewers, len(starts)))
    slots = np.sort(np.hstack([np.tile(np.arange(n_trials), (n_viewers, 1)), follows]))
    is_check = np.diff(slots, prepend=-1) == 0
    beside = np.take_along_axis(shown, slots, axis=1)
    chosen = np.array([checks.choose(rows) if len(starts) else 0 for rows in sequences])
    design = games.iloc[np.where(is_check, chosen[:, None], beside).ravel()].reset_index(drop=True)
    groups, names = np.repeat(np.array(viewers), slots.shape[1], axis=0).T
    design = design.assign(
        group=groups,
        participant=names,
        trial=np.tile(np.arange(slots.shape[1]) + 1, n_viewers),
        repetition=games["repetition"].to_numpy()[beside.ravel()],
        condition=design["condition"].mask(is_check.ravel(), "attention"),
        context=arrange([split_context(context) for context in design["context"].tolist()], rng),
        correct=pd.Series(pd.NA, design.index, dtype="Int64"),
        rt=np.nan,
    )
    unused = {"choice"} if design["simulated"].any() else {"choice", "simulated"}
    return design[[column for column in COLUMNS if column not in unused]]


def _list_left_out(games: Games) -> str:
    return name_some(f"{pair} ({reason})" for pair, reason in games.left_out.items())


def _describe_balance(design: pd.DataFrame, games: Games) -> dict[str, str]:
    is_check = design["condition"] == "attention"
    n_viewers = design["participant"].nunique()
    balance = {"complete games": f"{games.n_games:,}"}
    if games.left_out:
        balance["games left out"] = f"{len(games.left_out):,}: {_list_left_out(games)}"
    balance["trials a viewer"] = (
        f"{(~is_check).sum() // n_viewers:,}, and {is_check.sum() // n_viewers:,} attention checks"
    )
    for group, rows in design[~is_check].groupby("group", sort=False):
        views = rows["sketch"].value_counts().reindex(games.trials["sketch"], fill_value=0)
        sources = rows.drop_duplicates(["participant", "pair"])["participant"].value_counts()
        balance[f"{group} viewers"] = (
            f"{len(sources):,}; games a viewer: {describe_range(sources)};"
            f" viewers a drawing: {describe_range(views)}"
        )
    if not is_check.any():
        return balance | {"attention checks": "none, as one game has no drawing to spare"}
    checks = design[is_check].drop_duplicates("participant")

    def count_met(column: str) -> int:
        key = ["participant", column]
        return len(checks[key].merge(design.loc[~is_check, key].drop_duplicates()))

    balance["attention checks"] = (
        f"drawings used: {checks['sketch'].nunique():,}; of an object outside the viewer's"
        f" contexts for {n_viewers - count_met('target'):,} of {n_viewers:,} viewers"
    )
    if n_met := count_met("sketch"):
        balance["attention checks"] += f"; also a scored trial for {plural(n_met, 'viewer')}"
    return balance
