"""The trial table: a row for each trial and receiver, in designs and played studies alike."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from plumbing import InputError, Table, name_some, read_table, say, tidy_name, unify_names
from utterances.folders import open_folder

from .exclusions import Exclude, match_names, read_exclusions

GROUPS = ("communication", "yoked", "shuffled", "norming")
CONDITIONS = ("repeated", "control", "attention")  # any other word is the researcher's own
MEDIA = ("drawing", "text")
PLAN = ("group", "participant", "pair", "trial", "repetition", "condition", "target", "context")
COLUMNS = (*PLAN, "sketch", "correct", "rt", "choice", "simulated")
OPTIONAL = ("sender", "receiver", "stage", "medium", "text", "feedback", "time_limit")
MAX_REPETITION = 10_000
MAX_SECONDS = 300
_OBJECTS = [f"object{number}" for number in range(1, 101)]
_CONTEXTS = ("context", "sketcher_context")
_OTHER_NAMES = ("game", "speaker", "word", "sketcher_context", *_OBJECTS)


class HasTrials(Protocol):
    """A design, or the result of playing one."""

    @property
    def trials(self) -> pd.DataFrame: ...


type TrialTable = str | Path | pd.DataFrame | Table
type TrialSource = TrialTable | HasTrials | Sequence[TrialTable | HasTrials]


def split_context(context: object) -> list[str]:
    """The objects of a context such as `a|b|c`, in order. A missing context has none."""
    names = context.split("|") if isinstance(context, str) else []
    return [name for name in map(tidy_name, names) if name]


def join_context(objects: Iterable[str]) -> str:
    """Objects as one cell of the `context` column."""
    return "|".join(objects)


def read_trials(
    source: TrialSource,
    *,
    played: bool = True,
    exclude: Exclude = None,
    required: Collection[str] = PLAN,
) -> pd.DataFrame:
    """Read and check a trial table, or join several. Rows keep their order.

    Parameters
    ----------
    source : a file, an export's or RefBank's folder, a data frame or a design, or a list of them
    played : whether every trial with a receiver must have its outcome. A folder may lack some
    exclude : pairs or participants to drop, as names or a file of them
    required : the columns that the table must give. Where they are absent and not required,
        `pair` is the participant, `trial` counts their rows, `repetition` counts earlier
        trials with that target, and `condition` and `context` are empty.

    Returns
    -------
    The columns from `group` to `simulated`, the optional ones that the table has, and then its
    own, as text. Absent text is "", an absent time is NaN, and `context` stays `a|b|c`. `correct`
    is a nullable integer wherever it may be empty.
    """
    needed = [*required, "correct"] if played else required
    sources = list_tables(source)
    is_folder = [isinstance(part, str | Path) and Path(part).is_dir() for part in sources]
    tables = [_add_implied(open_trials(part), needed) for part in sources]
    if not tables:
        raise InputError("Give at least one trial table.")
    tables = _unify_spellings(tables)
    parts = []
    for table, may_lack in zip(tables, is_folder, strict=True):
        with table.listing_problems() as checked:
            parts.append(_read_rows(checked, played, required, may_lack))
    given = [column for column in OPTIONAL if any(column in part for part in parts)]
    trials = pd.concat([fill_optional(part, given) for part in parts], keys=range(len(parts)))
    if problems := [*_find_clashes(trials, tables), *_find_other_scales(trials, tables)]:
        raise InputError("\n".join(problems))
    own = trials.columns.difference([*COLUMNS, *OPTIONAL], sort=False)
    trials[own] = trials[own].fillna("")
    trials = trials[[*COLUMNS, *given, *own]]
    return trials[~find_excluded(trials, read_exclusions(exclude))].reset_index(drop=True)


def fill_optional(trials: pd.DataFrame, columns: Collection[str] = OPTIONAL) -> pd.DataFrame:
    """Add the optional columns that a table lacks, with what it means by leaving them out.

    A "sketcher" sends drawings to a "viewer", or to the participant in recognition, in stage 1.
    Two senders in a game receive from each other. Missing `feedback` and `time_limit` stay
    missing, which leaves them to the server's settings.
    """
    absent = [column for column in columns if column not in trials]
    if not absent:
        return trials
    receiver = trials["participant"].where(trials["group"] != "communication", "viewer")
    if "sender" in trials:
        senders = trials.groupby("participant")["sender"]
        first, last = senders.transform("min"), senders.transform("max")
        partner = first.where(trials["sender"] != first, last)
        swaps = (senders.transform("nunique") == 2) & (trials["group"] == "communication")
        receiver = receiver.mask(swaps, partner)
    is_text = "text" in trials and (trials["text"] != "").any() and (trials["sketch"] == "").all()
    defaults = {
        "sender": "sketcher",
        "receiver": receiver,
        "stage": 1,
        "medium": "text" if is_text else "drawing",
        "text": "",
        "feedback": pd.Series(pd.NA, trials.index, dtype="boolean"),
        "time_limit": float("nan"),
    }
    return trials.assign(**{column: defaults[column] for column in absent})


def list_tables(source: TrialSource) -> list[TrialTable]:
    """One table or several, as a list."""
    parts = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    return [
        part if isinstance(part, str | Path | pd.DataFrame | Table) else part.trials
        for part in parts
    ]


def find_excluded(trials: pd.DataFrame, names: frozenset[str]) -> "pd.Series[bool]":
    """The trials of the named participants, and every trial on a named pair's drawings.

    Attention checks stay, since they judge the viewer rather than the drawing.
    """
    if not names:
        return pd.Series(False, trials.index)
    names, unknown = match_names(names, {*trials["participant"].unique(), *trials["pair"].unique()})
    if unknown:
        say(f"Not in the trial table, so not excluded: {name_some(unknown)}.")
    on_drawings = trials["pair"].isin(names) & (trials["condition"] != "attention")
    excluded = trials["participant"].isin(names) | on_drawings
    if excluded.all():
        raise InputError("The exclusions leave no trials.")
    return excluded


def open_trials(source: TrialTable, known: Collection[str] = ()) -> Table:
    """A file, folder or frame as unchecked cells. `known` columns help to find the header."""
    if isinstance(source, str | Path) and Path(source).is_dir():
        source = open_folder(source)
    return read_table(source, optional=[*known, *COLUMNS, *OPTIONAL, *_OTHER_NAMES])


def _add_implied(table: Table, required: Collection[str]) -> Table:
    """Add the columns that follow from others, and refuse a table that still lacks a needed one."""
    cells = table.cells.copy()
    if "pair" not in cells:
        cells = cells.rename(columns={"game": "pair"})
    objects = [column for column in _OBJECTS if column in cells]
    if objects and "context" not in cells:  # a word game, whose objects are often numbers
        named = [column for column in (*objects, "target", "choice", "speaker") if column in cells]
        cells[named] = cells[named].replace(re.compile(r"^(\d+)\.0$"), r"\1", regex=True)
        cells["context"] = [join_context(filter(None, row)) for row in cells[objects].to_numpy()]
        renamed = {"speaker": "sender", "word": "text"}
        cells = cells.drop(columns=objects).rename(
            columns={theirs: ours for theirs, ours in renamed.items() if ours not in cells}
        )
        if "text" in cells and "medium" not in cells:
            cells["medium"] = "text"
        required = set(required) - {"repetition"}
    for column, other in (("participant", "pair"), ("pair", "participant")):
        if column not in cells and other in cells and (column != "pair" or column not in required):
            cells[column] = cells[other]
    is_game = "pair" in cells and cells["participant"].equals(cells["pair"])
    if "group" not in cells and (is_game or "group" not in required):
        cells["group"] = "communication"
    if "choice" in cells:
        required = set(required) - {"correct"}
    needed = {*required, "participant", "target"}
    if absent := [name for name in (*COLUMNS, *OPTIONAL) if name in needed and name not in cells]:
        raise InputError(
            f"{table.name} has no column {name_some(absent)}."
            f" Its columns are: {name_some(table.cells.columns, 20)}."
        )
    if cells.empty:
        raise InputError(f"{table.name} has a header but no trials.")
    return replace(table, cells=cells)


def _unify_spellings(tables: list[Table]) -> list[Table]:
    """One spelling for each game, condition and object, in all the tables."""

    def cells_of(columns: Sequence[str]) -> "pd.Series[str]":
        return pd.concat([t.cells[c] for t in tables for c in columns if c in t] or [pd.Series()])

    where = name_some(dict.fromkeys(table.name for table in tables))
    spellings: dict[str, dict[str, str]] = {}
    for columns in (("pair", "participant"), ("sender", "receiver"), ("condition",)):
        names = cells_of(columns)
        if columns == ("condition",):
            fixed = {name: name.lower() for name in names.unique() if name.lower() in CONDITIONS}
            names = names[~names.isin(fixed)]
        spelling = unify_names(names.tolist(), f"{where}: {columns[0]}")
        spellings |= dict.fromkeys(
            columns, spelling | fixed if "condition" in columns else spelling
        )
    contexts = {cell: split_context(cell) for cell in cells_of(_CONTEXTS).unique()}
    # Objects that share a screen, such as the letters A and a, are meant to differ.
    if all(len({*map(str.casefold, shown)}) == len({*shown}) for shown in contexts.values()):
        named = cells_of(["target", "choice"])
        shown = [name for names in contexts.values() for name in names]
        spelling = unify_names([*named[named != "NA"].tolist(), *shown], f"{where}: target")
        respelled = {
            cell: join_context(spelling[name] for name in names)
            for cell, names in contexts.items()
            if any(spelling[name] != name for name in names)
        }
        spellings |= dict.fromkeys(["target", "choice"], spelling) | dict.fromkeys(
            _CONTEXTS, respelled
        )
    changes = {c: {a: b for a, b in by.items() if a != b} for c, by in spellings.items()}
    return [
        replace(table, cells=table.cells.replace({c: by for c, by in changes.items() if by}))
        for table in tables
    ]


def _read_rows(
    table: Table, played: bool, required: Collection[str], may_lack: bool
) -> pd.DataFrame:
    absent = {column: "" for column in COLUMNS if column not in table}
    table = replace(table, cells=table.cells.assign(**absent))
    cells = table.cells
    rows = cells.assign(
        group=table.choices("group", GROUPS),
        participant=table.text("participant"),
        trial=table.numbers("trial", optional="trial" in absent, whole=True),
        repetition=table.numbers("repetition", optional=True, whole=True),
        condition=_read_conditions(table, optional="condition" not in required),
        target=table.text("target"),
        sketch=table.text("sketch", optional=True),
        correct=table.numbers("correct", optional=True),
        rt=table.numbers("rt", optional=True),
        simulated=table.numbers("simulated", optional=True).fillna(0),
        **{column: read(table) for column, read in _READERS.items() if column in table},
    )
    # Only an attention check may show a drawing from no game and no block.
    is_scored = rows["condition"] != "attention"
    table.check(is_scored & (cells["pair"] == ""), lambda _: "pair is empty.")
    # NA is R's empty cell, unless something in the study has that name.
    for column, names in {
        "pair": cells["pair"][is_scored],
        "choice": cells["target"],
        "receiver": rows.get("sender", cells["participant"]),
    }.items():
        if column in table:
            is_name = (names == "NA").any() or (column == "choice" and _is_shown(cells, "NA"))
            rows[column] = cells[column] if is_name else table.text(column, optional=True)
    if "correct" in absent:
        rows["correct"] = (
            (rows["choice"] == rows["target"]).astype(float).mask(rows["choice"] == "")
        )
    if "trial" in absent:
        rows["trial"] = rows.groupby(["participant", *rows.filter(["receiver"])]).cumcount() + 1
    if "repetition" in absent:
        series = [rows["participant"], rows["target"]]
        if {"stage", "sender", "receiver"} <= {*rows}:  # pairs of one game may play at once
            series += [rows["stage"], *np.sort(rows[["sender", "receiver"]].to_numpy(str)).T]
        rows["repetition"] = rows["trial"].groupby(series).rank("dense") - 1
    is_heard = rows["receiver"] != "" if "receiver" in rows else pd.Series(True, rows.index)
    for column in cells.filter(_CONTEXTS):
        rows[column] = _read_contexts(table, column, is_heard & (column in required))
    _check_values(rows, table)
    table.check(
        is_scored & rows["repetition"].isna(), lambda _: "repetition is empty.", knock_on=True
    )
    table.check(
        is_heard & (played and not may_lack) & rows["correct"].isna(),
        lambda _: "correct is empty, so this trial has not been played.",
        knock_on=True,
    )
    _check_contexts(rows, table)
    if (untimed := rows["rt"] == 0).any():
        places = name_some(rows.index[untimed])
        say(f"{table.name}: an rt of 0 is read as not timed, on {table.position} {places}.")
    correct = rows["correct"].where(rows["correct"].isin([0, 1])).astype("Int64")
    return rows.assign(
        repetition=rows["repetition"].fillna(0).astype("int64"),
        correct=correct.astype("int64") if played and correct.notna().all() else correct,
        rt=rows["rt"].mask(untimed),
        simulated=rows["simulated"] == 1,
    )


def _is_shown(cells: pd.DataFrame, name: str) -> bool:
    return any(name in split_context(cell) for cell in cells["context"].unique() if name in cell)


def _read_feedback(table: Table) -> "pd.Series[bool]":
    words = dict.fromkeys(("true", "yes", "on", "1", "1.0"), True)
    words |= dict.fromkeys(("false", "no", "off", "none", "0", "0.0"), False)
    return table.choices("feedback", words, optional=True).map(words).astype("boolean")


_READERS: dict[str, Callable[[Table], "pd.Series[Any]"]] = {
    "sender": lambda table: table.text("sender"),
    "stage": lambda table: table.numbers("stage", whole=True),
    "medium": lambda table: table.choices("medium", MEDIA),
    "feedback": _read_feedback,
    "time_limit": lambda table: table.numbers("time_limit", optional=True),
}


def _read_conditions(table: Table, optional: bool) -> "pd.Series[str]":
    cells = table.text("condition", optional=optional)
    if set(CONDITIONS) & set(words := cells.unique()):
        slips = {
            word: near
            for word in words
            for near in difflib.get_close_matches(word.lower(), CONDITIONS, 1, 0.85)
            if near not in word.lower()
        }
        table.check(
            cells.isin(slips),
            lambda row: f"condition is {row.condition!r}. Is {slips[row.condition]!r} meant?",
        )
    return cells


def _read_contexts(table: Table, column: str, needed: "pd.Series[bool]") -> "pd.Series[str]":
    """Where a context is `needed`, it offers a choice. Elsewhere it may be one object, or none."""
    codes, cells = pd.factorize(table.text(column, optional=True))
    objects = [split_context(cell) for cell in cells]
    sizes = np.array([len(set(names)) for names in objects])
    table.check(
        (needed & (sizes < 2)[codes]) | ((cells != "") & (sizes <= cells.str.count(r"\|")))[codes],
        lambda row: (
            f"{column} is {row[column]!r}; expected two or more different objects joined by |."
        ),
    )
    return pd.Series(pd.Index(map(join_context, objects), dtype=str)[codes], needed.index)


def _check_values(rows: pd.DataFrame, table: Table) -> None:
    def expect(column: str, wrong: "pd.Series[bool]", expected: str) -> None:
        table.check(wrong, lambda row: f"{column} is {row[column]!r}; expected {expected}.")

    repetition = rows["repetition"].fillna(0)
    expect("trial", rows["trial"] < 0, "a number from 0 or 1")
    expect("repetition", ~repetition.between(0, MAX_REPETITION), f"0 to {MAX_REPETITION:,}")
    expect("correct", ~rows["correct"].fillna(0).isin([0, 1]), "0 or 1")
    expect("rt", rows["rt"] < 0, "seconds above 0, or an empty cell")
    expect("simulated", ~rows["simulated"].isin([0, 1]), "true or false")
    if "time_limit" in rows:
        expect("time_limit", rows["time_limit"] <= 0, "seconds above 0, or an empty cell")
    if "sender" in rows and "receiver" in rows:
        is_alone = (rows["receiver"] == rows["sender"]) & (rows["sender"] != "")
        expect("receiver", is_alone, "someone other than the sender")


def _check_contexts(rows: pd.DataFrame, table: Table) -> None:
    objects = {
        cell: set(split_context(cell))
        for cell in pd.unique(rows.filter(_CONTEXTS).to_numpy().ravel())
    }
    contexts = [objects[context] for context in rows["context"].tolist()]

    def check(column: str, fits: Callable[[str, set[str]], bool], cause: str) -> None:
        cells = zip(rows[column].tolist(), contexts, strict=True)
        table.check(
            [bool(cell and shown) and not fits(cell, shown) for cell, shown in cells],
            lambda row: f"the {column} {row[column]!r} {cause} its context {row['context']!r}.",
            knock_on=True,
        )

    for column in ("target", "choice"):
        check(column, lambda name, shown: name in shown, "is not in")
    if "sketcher_context" in rows:
        check(
            "sketcher_context", lambda view, shown: objects[view] == shown, "has other objects than"
        )
    table.check(
        (rows["choice"] != "") & (rows["correct"] == (rows["choice"] != rows["target"])),
        lambda row: (
            f"correct is {row['correct']}, but the choice is {row['choice']!r}"
            f" and the target {row['target']!r}."
        ),
        knock_on=True,
    )


def _find_clashes(trials: pd.DataFrame, tables: list[Table]) -> Iterator[str]:
    """Rows that contradict an earlier one. `trials` is indexed by (table number, line)."""

    def differs(column: str, key: list[str]) -> "pd.Series[bool]":
        return trials[column] != trials.groupby(key)[column].transform("first")

    message = ["participant", "trial", *trials.filter(["sender"])]
    answer = [*message, *trials.filter(["receiver"])]
    is_twice = trials.duplicated(answer)
    rules = [
        (
            differs("group", ["participant"]),
            ["participant"],
            "participant {participant!r} is in group {group}, but in another on {where}."
            " Each participant needs a name of their own.",
        ),
        (
            is_twice,
            answer,
            "trial {trial} of participant {participant!r} is a duplicate of {where}.",
        ),
    ]
    if "receiver" in trials:
        cause = "the target is {target!r}, but another for the same message on {where}."
        rules.append((differs("target", message) & ~is_twice, message, cause))
    for wrong, key, cause in rules:
        for (number, line), row in zip(
            trials.index[wrong][:3], trials[wrong][:3].to_dict("records"), strict=True
        ):
            first: Any = (trials[key] == [row[column] for column in key]).all(axis=1).idxmax()
            table, other = tables[number], tables[first[0]]
            where = f"{other.position} {first[1]}" + f" of {other.name}" * (other is not table)
            found = cause.format_map(row | {"where": where})
            yield f"{table.name}, {table.position} {line}: {found}"
        if wrong.sum() > 3:
            yield f"  The same is wrong in {wrong.sum() - 3:,} more rows."


def _find_other_scales(trials: pd.DataFrame, tables: list[Table]) -> Iterator[str]:
    """Participants whose times or repetitions are not counted as the others' are."""

    def describe(marked: "pd.Series[bool]") -> str:
        names = marked.index[marked]
        rows = trials.index[trials["participant"].isin(names)]
        files = name_some(dict.fromkeys(tables[number].name for number in rows.unique(0)))
        return (
            f"{files}: for {len(names):,} of {len(marked):,} participants ({name_some(names, 30)})"
        )

    who = pd.Categorical(trials["participant"])
    n_long, n_timed = (
        (trials["rt"] > MAX_SECONDS).groupby(who, observed=True).sum(),
        trials["rt"].groupby(who, observed=True).count(),
    )
    is_slow = (n_long > n_timed / 4) & ((n_long >= 3) | (trials["rt"].median() > MAX_SECONDS))
    if is_slow.any():
        yield (
            f"{describe(is_slow)}, rt is often over {MAX_SECONDS}, which looks like"
            " milliseconds. Give rt in seconds."
        )
    is_in_order = (trials["condition"] != "attention") & (trials["group"] != "norming")
    repetition = trials["repetition"].where(is_in_order)
    first, last = (
        repetition.groupby(who, observed=True).min(),
        repetition.groupby(who, observed=True).max(),
    )
    # Rows that are merely missing would leave neither a pre-test at the start nor a later end.
    first_control = (
        repetition.where(trials["condition"] == "control").groupby(who, observed=True).min()
    )
    is_shifted = (first == first.min() + 1) & (
        (first_control == first) | (last > last[first == first.min()].max())
    )
    if is_shifted.any():
        yield (
            f"{describe(is_shifted)}, repetition starts at {first.min() + 1:.0f}, and for the"
            f" others at {first.min():.0f}. Number everyone's repetitions alike."
        )
