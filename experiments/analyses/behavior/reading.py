"""The trials as `behavior` needs them: with the messages' sizes, the games and the factor."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.reporting import plural
from experiments.study.columns import Adapted, Pairs, adapt_tables
from experiments.study.trials import CONDITIONS, TrialTable, read_trials
from plumbing import InputError, Table, column_key, name_some
from utterances import count_words, is_refbank
from utterances.refbank import RefBank, read_refbank
lazy from sketches import read_sketches

SIZES = ("strokes", "words")
_CLOCKS = {
    "rt": "ran from the first pen-down or keystroke to the answer",
    "drawing_time": "ran from the first pen-down or keystroke to the end of the message",
    "planning_time": "ran from the start of the round to the first pen-down or keystroke",
    "decision_time": "ran from the end of the message to the answer",
}


@dataclass(frozen=True)
class Study:
    """What was read.

    trials : the trial table, with `strokes` and `words` (missing for an empty message), the
        `game` that is the independent unit, and each trial's `level` of the factor
    by : the factor, under the name that the researcher knows
    is_chosen : whether the researcher named that factor
    clock : a sentence on which time `rt` is
    has_end : whether this is the source's kind of study, in which stopping early is dropping out
    notes : what was assumed in reading
    left_out : a sentence on what the data's authors excluded, if anything
    """

    trials: pd.DataFrame
    by: str
    is_chosen: bool
    clock: str
    has_end: bool
    notes: list[str]
    left_out: list[str]


def read_study(
    sources: list[TrialTable], by: str | None, columns: Pairs, values: Pairs, time_unit: str | None
) -> Study:
    # Opened here, so that the report can say what their authors left out.
    banks = {n: read_refbank(str(one)) for n, one in enumerate(sources) if is_refbank(one)}
    tables = [banks[n].trials if n in banks else one for n, one in enumerate(sources)]
    adapted = adapt_tables(tables, columns, values, time_unit)
    for source, one in zip(sources, adapted, strict=True):
        _add_sizes(one, source)
    trials = read_trials([one.table for one in adapted], played=False, required=())
    notes = [note for one in adapted for note in one.notes]
    has_repetition = all("repetition" in one.table for one in adapted)
    if not has_repetition:
        notes.append(
            "With no column for it, a repetition is the number of earlier trials with that target."
        )
    if n_moved := _renumber_post_tests(trials):
        notes.append(
            f"Moved {n_moved:,} control trials to the last repetition, since they were played in"
            " the post-test."
        )
    for size in SIZES:
        counts = pd.to_numeric(trials[size]) if size in trials else pd.Series(np.nan, trials.index)
        trials[size] = counts.where(counts > 0).astype(float)
    trials = trials.assign(game=_find_games(trials), level=_read_levels(trials, by, adapted))
    has_end = (
        has_repetition
        and trials["condition"].isin(CONDITIONS).all()
        and not banks
        and all("correct" in one.table or "choice" in one.table for one in adapted)
        and not ("stage" in trials and trials["stage"].nunique() > 1)
        and not ("receiver" in trials and _is_not_one_to_one(trials))
    )
    clock = _describe_clock(adapted)
    left_out = [sentence for bank in banks.values() for sentence in _describe_refbank(bank)]
    return Study(
        trials, by or "condition", by is not None, clock, has_end, [*dict.fromkeys(notes)], left_out
    )


def _is_not_one_to_one(trials: pd.DataFrame) -> bool:
    is_alone = (trials["receiver"] == "") & (trials["group"] == "communication")
    return bool(is_alone.any() or trials.duplicated(["participant", "trial"]).any())


def _add_sizes(adapted: Adapted, source: TrialTable) -> None:
    """Counts that the table gives, or else from its text and from an export's drawings."""
    table = adapted.table
    cells = table.cells
    counts = {size: table.numbers(size, optional=True) for size in SIZES if size in table}
    for size, given in counts.items():
        table.check(given < 0, lambda row, size=size: f"{size} is {row[size]}, not a count.")  # type: ignore[misc]
    if "text" in cells and "words" not in counts:
        counts["words"] = cells["text"].map(
            {text: count_words(text) for text in cells["text"].unique()}
        )
    drawings = Path(source, "sketches.ndjson") if isinstance(source, str | Path) else None
    is_drawn = "sketch" in cells and (cells["sketch"] != "").any()
    if (
        is_drawn
        and "strokes" not in counts
        and drawings
        and drawings.is_file()
        and drawings.stat().st_size
    ):
        counts["strokes"] = cells["sketch"].map(
            {s.id: len(s.strokes) for s in read_sketches(drawings)}
        )
    for size, found in counts.items():
        cells[size] = found.astype(str).where(found.notna(), "")


def _renumber_post_tests(trials: pd.DataFrame) -> int:
    """Some studies call a control object's second showing repetition 1, however late it comes."""
    is_control = trials["condition"] == "control"
    repetition, who = trials["repetition"], pd.factorize(trials["participant"])[0]
    last = repetition.groupby(who).transform("max")
    is_early = is_control & (repetition > repetition.min()) & (repetition < last)
    if not is_early.any():
        return 0
    in_blocks = (trials["condition"] == "repeated") & (repetition < last)
    is_late = is_early & (
        trials["trial"] > trials["trial"].where(in_blocks).groupby(who).transform("max")
    )
    is_tested = (is_control & (repetition == last)).groupby(who).transform("any")
    moves = is_late & ~is_tested
    trials.loc[moves, "repetition"] = last[moves]
    return int(moves.sum())


def _find_games(trials: pd.DataFrame) -> pd.Series[str]:
    """The pair, where its players belong to it alone. Anyone who only watched is their own."""
    is_game = trials["group"] == "communication"
    players = trials.loc[is_game & (trials["condition"] != "attention"), ["participant", "pair"]]
    are_nested = players.drop_duplicates()["participant"].is_unique
    return trials["pair"].where(is_game & are_nested, trials["participant"])


def _read_levels(trials: pd.DataFrame, by: str | None, adapted: list[Adapted]) -> pd.Series[str]:
    if by is None:
        return trials["condition"]
    names = {name: name for one in adapted for name in one.table.cells}
    names |= {theirs: ours for one in adapted for theirs, ours in one.names.items()}
    if found := {column_key(theirs): ours for theirs, ours in names.items()}.get(column_key(by)):
        # As cells of a file, so that NA is missing and 3.0 is 3, as in any other factor.
        cells = trials[[found]].astype(str).where(trials[[found]].notna(), "")
        return Table(adapted[0].table.name, cells).names(found)
    shown = [name for name in names if not name.startswith("own_")]
    raise InputError(f"`by=` names {by}, but the columns are {name_some(shown, 30)}.")


def _describe_clock(adapted: list[Adapted]) -> str:
    used = {
        next((theirs for theirs, ours in one.names.items() if ours == "rt"), "rt"): one
        for one in adapted
        if "rt" in one.table and (one.table.cells["rt"] != "").any()
    }
    is_export = any("decision_time" in (*one.table.cells, *one.names) for one in adapted)
    if not is_export:
        return f"Times were those of the column {name_some(used)}." * bool(used)
    return " ".join(
        f"Time ({name}) {_CLOCKS.get(name, 'was as given')}"
        + ", or for later viewers from the message's appearance"
        * (name == "rt" and len(adapted) > 1)
        + "."
        for name in used
    )


def _describe_refbank(bank: RefBank) -> Iterator[str]:
    reasons = bank.left_out.groupby("reason").agg(
        trials=("trials", "sum"), games=("pair", "nunique")
    )
    counts = [
        f"{why}: {plural(row['trials'], 'trial')} of {plural(row['games'], 'game')}"
        for why, row in reasons.to_dict("index").items()
    ]
    if counts:
        yield f"We followed the data set's exclusions ({'; '.join(counts)})."
    if bank.n_off_task:
        yield f"We left out {plural(bank.n_off_task, 'message')} that it marks as off the task."
