"""The trial table: a row for each trial and receiver, in designs and played studies alike."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd

from plumbing import InputError, Table, name_some, read_table, say, tidy_name

from .exclusions import Exclude, read_exclusions

GROUPS = ("communication", "yoked", "shuffled")
CONDITIONS = ("repeated", "control", "attention")  # any other word is the researcher's own
MEDIA = ("drawing", "text")
PLAN = ("group", "participant", "pair", "trial", "repetition", "condition", "target", "context")
COLUMNS = (*PLAN, "sketch", "correct", "rt", "choice", "simulated")
OPTIONAL = ("sender", "receiver", "stage", "medium", "text", "feedback", "time_limit")
MAX_REPETITION = 10_000
_MAX_MEDIAN_SECONDS = 300
_OBJECTS = [f"object{number}" for number in range(1, 101)]
_OTHER_NAMES = ("game", "speaker", "word", "sketcher_context", *_OBJECTS)


class HasTrials(Protocol):
    """A design, or the result of playing one."""

    @property
    def trials(self) -> pd.DataFrame: ...


TrialTable: TypeAlias = str | Path | pd.DataFrame
TrialSource: TypeAlias = TrialTable | HasTrials | Sequence[TrialTable | HasTrials]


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
    source : a file, a data frame or a design, or a list of them
    played : whether every trial with a receiver must have its outcome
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
    tables = [
        _add_implied(read_table(part, optional=[*COLUMNS, *OPTIONAL, *_OTHER_NAMES]), needed)
        for part in list_tables(source)
    ]
    if not tables:
        raise InputError("Give at least one trial table.")
    parts = [_read_rows(table, played, required) for table in tables]
    given = [column for column in OPTIONAL if any(column in part for part in parts)]
    trials = pd.concat([fill_optional(part, given) for part in parts], keys=range(len(parts)))
    _check_participants(trials, tables)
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
    return [part if isinstance(part, str | Path | pd.DataFrame) else part.trials for part in parts]


def find_excluded(trials: pd.DataFrame, names: frozenset[str]) -> "pd.Series[bool]":
    """The trials of the named participants, and every trial on a named pair's drawings.

    Attention checks stay, since they judge the viewer rather than the drawing.
    """
    unknown = names.difference(trials["participant"], trials["pair"]) if names else names
    if unknown:
        say(f"Not in the trial table, so not excluded: {name_some(sorted(unknown))}.")
    on_drawings = trials["pair"].isin(names) & (trials["condition"] != "attention")
    excluded = trials["participant"].isin(names) | on_drawings
    if excluded.all():
        raise InputError("The exclusions leave no trials.")
    return excluded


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
    if "correct" not in cells and "choice" in cells and "target" in cells:
        is_right = (cells["choice"] == cells["target"]).map({True: "1", False: "0"})
        cells["correct"] = is_right.where(~cells["choice"].isin(["", "NA"]), "")
    needed = {*required, "participant", "target"}
    if absent := [name for name in (*COLUMNS, *OPTIONAL) if name in needed and name not in cells]:
        raise InputError(
            f"{table.name} has no column {name_some(absent)}."
            f" Its columns are: {name_some(table.cells.columns, 20)}."
        )
    if cells.empty:
        raise InputError(f"{table.name} has a header but no trials.")
    return replace(table, cells=cells)


def _read_rows(table: Table, played: bool, required: Collection[str]) -> pd.DataFrame:
    absent = {column: "" for column in COLUMNS if column not in table}
    table = replace(table, cells=table.cells.assign(**absent))
    rows = table.cells.assign(
        group=table.choices("group", GROUPS),
        participant=table.text("participant"),
        pair=table.text("pair", optional=True),
        trial=table.numbers("trial", optional="trial" in absent, whole=True),
        repetition=table.numbers("repetition", optional=True, whole=True),
        condition=_read_conditions(table, optional="condition" not in required),
        target=table.text("target"),
        sketch=table.text("sketch", optional=True),
        correct=table.numbers("correct", optional=True),
        rt=table.numbers("rt", optional=True),
        choice=table.text("choice", optional=True),
        simulated=table.numbers("simulated", optional=True).fillna(0),
        **{column: read(table) for column, read in _READERS.items() if column in table},
    )
    if "trial" in absent:
        rows["trial"] = rows.groupby(["participant", *rows.filter(["receiver"])]).cumcount() + 1
    if "repetition" in absent:
        rows["repetition"] = rows.groupby(["participant", "target"])["trial"].rank("dense") - 1
    # Only an attention check may show a drawing from no game and no block.
    is_scored = rows["condition"] != "attention"
    _refuse_first(table, is_scored & (rows["pair"] == ""), lambda _: "pair is empty.")
    _refuse_first(table, is_scored & rows["repetition"].isna(), lambda _: "repetition is empty.")
    rows["repetition"] = rows["repetition"].fillna(0).astype("int64")
    is_heard = rows["receiver"] != "" if "receiver" in rows else pd.Series(True, rows.index)
    rows["context"] = _read_contexts(table, "context", is_heard & ("context" in required))
    if "sketcher_context" in table:
        rows["sketcher_context"] = _read_contexts(table, "sketcher_context", is_heard & False)
    _check_values(rows, table, is_heard & played)
    _check_contexts(rows, table)
    outcome = "int64" if played and is_heard.all() else "Int64"
    return rows.astype({"correct": outcome, "simulated": bool})


def _read_feedback(table: Table) -> "pd.Series[bool]":
    words = dict.fromkeys(("true", "yes", "on", "1", "1.0"), True)
    words |= dict.fromkeys(("false", "no", "off", "none", "0", "0.0"), False)
    return table.choices("feedback", words, optional=True).map(words).astype("boolean")


_READERS: dict[str, Callable[[Table], "pd.Series[Any]"]] = {
    "sender": lambda table: table.text("sender"),
    "receiver": lambda table: table.text("receiver", optional=True),
    "stage": lambda table: table.numbers("stage", whole=True),
    "medium": lambda table: table.choices("medium", MEDIA),
    "feedback": _read_feedback,
    "time_limit": lambda table: table.numbers("time_limit", optional=True),
}


def _read_conditions(table: Table, optional: bool) -> "pd.Series[str]":
    cells = table.text("condition", optional=optional)
    words = {cell: cell.casefold() for cell in cells.unique()}
    fixed = CONDITIONS if set(CONDITIONS) & set(words.values()) else ()
    for cell, word in words.items():
        for near in difflib.get_close_matches(word, fixed, 1, 0.85):
            if near not in word:
                cause = f"condition is {cell!r}, which looks like a slip for {near!r}."
                table.refuse((cells == cell).idxmax(), cause)
    return cells.map({cell: word if word in fixed else cell for cell, word in words.items()})


def _read_contexts(table: Table, column: str, needed: "pd.Series[bool]") -> "pd.Series[str]":
    """Where a context is `needed`, it offers a choice. Elsewhere it may be one object, or none."""
    cells = table.text(column, optional=True)
    objects = {cell: split_context(cell) for cell in cells.unique()}
    sizes = cells.map({cell: len(set(names)) for cell, names in objects.items()})
    _refuse_first(
        table,
        (needed & (sizes < 2)) | ((cells != "") & (sizes <= cells.str.count(r"\|"))),
        lambda row: (
            f"{column} is {row[column]!r}; expected two or more different objects joined by |."
        ),
    )
    return cells.map({cell: join_context(names) for cell, names in objects.items()})


def _refuse_first(table: Table, wrong: Any, explain: Callable[[Any], str]) -> None:
    """Name the first wrong row. `explain` gets its cells as they were typed."""
    wrong = pd.Series(wrong, table.cells.index)
    if wrong.any():
        table.refuse(wrong.idxmax(), explain(table.cells.loc[wrong.idxmax()]))


def _check_values(rows: pd.DataFrame, table: Table, due: "pd.Series[bool]") -> None:
    answered = rows["correct"].notna()
    rules = [
        ("trial", rows["trial"] < 1, "a number from 1"),
        (
            "repetition",
            ~rows["repetition"].between(0, MAX_REPETITION),
            f"a number from 0 to {MAX_REPETITION:,}",
        ),
        ("correct", answered & ~rows["correct"].isin([0, 1]), "0 or 1"),
        ("rt", rows["rt"] <= 0, "seconds above 0, or an empty cell"),
        ("simulated", ~rows["simulated"].isin([0, 1]), "true or false"),
    ]
    if "time_limit" in rows:
        rules.append(("time_limit", rows["time_limit"] <= 0, "seconds above 0, or an empty cell"))
    if "sender" in rows and "receiver" in rows:
        rules.append(("receiver", rows["receiver"] == rows["sender"], "someone but the sender"))
    for column, wrong, expected in rules:
        if wrong.any():
            cell = table.cells.loc[wrong.idxmax(), column]
            table.refuse(wrong.idxmax(), f"{column} is {cell!r}; expected {expected}.")
    _refuse_first(
        table, due & ~answered, lambda _: "correct is empty, so this trial has not been played."
    )
    times = rows["rt"].dropna()
    if len(times) and times.median() > _MAX_MEDIAN_SECONDS:
        raise InputError(
            f"{table.name}: the median rt is {times.median():,.0f}, which looks like"
            " milliseconds. Give rt in seconds."
        )


def _check_contexts(rows: pd.DataFrame, table: Table) -> None:
    objects = {context: set(split_context(context)) for context in rows["context"].unique()}
    contexts = [objects[context] for context in rows["context"].tolist()]
    for column in ("target", "choice"):
        names = zip(rows[column].tolist(), contexts, strict=True)
        outside = pd.Series([name not in shown for name, shown in names], rows.index)
        outside &= (rows[column] != "") & (rows["context"] != "")
        if outside.any():
            row = rows.loc[outside.idxmax()]
            table.refuse(
                row.name, f"the {column} {row[column]!r} is not in its context {row['context']!r}."
            )
    if "sketcher_context" in rows:
        views = zip(rows["sketcher_context"].tolist(), contexts, strict=True)
        _refuse_first(
            table,
            [bool(view) and set(split_context(view)) != shown for view, shown in views],
            lambda row: (
                f"sketcher_context {row['sketcher_context']!r} and context {row['context']!r}"
                " hold different objects."
            ),
        )
    scored = rows["correct"].notna() & (rows["choice"] != "")
    _refuse_first(
        table,
        scored & (rows["correct"] != (rows["choice"] == rows["target"])),
        lambda row: (
            f"correct is {row['correct']}, but the choice is {row['choice']!r}"
            f" and the target {row['target']!r}."
        ),
    )


def _check_participants(trials: pd.DataFrame, tables: list[Table]) -> None:
    """`trials` is indexed by (table number, line)."""

    def refuse_clash(wrong: "pd.Series[bool]", key: list[str], cause: str) -> None:
        if wrong.any():
            place: Any = wrong.idxmax()
            row = trials.loc[place]
            first: Any = (trials[key] == row[key]).all(axis=1).idxmax()
            other = tables[first[0]]
            where = f"{other.position} {first[1]}"
            where += "" if first[0] == place[0] else f" of {other.name}"
            tables[place[0]].refuse(place[1], cause.format(row=row, where=where))

    refuse_clash(
        trials["group"] != trials.groupby("participant")["group"].transform("first"),
        ["participant"],
        "participant {row[participant]!r} is in group {row[group]}, but in another on {where}."
        " Each participant needs a name of their own.",
    )
    message = ["participant", "trial", *trials.filter(["sender"])]
    row = [*message, *trials.filter(["receiver"])]
    refuse_clash(
        trials.duplicated(row),
        row,
        "trial {row[trial]} of participant {row[participant]!r} is a duplicate of {where}.",
    )
    if "receiver" in trials:
        refuse_clash(
            trials["target"] != trials.groupby(message)["target"].transform("first"),
            message,
            "the target is {row[target]!r}, but another for the same message on {where}.",
        )
