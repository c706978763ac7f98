"""The trial table: one row a trial, for designs and for played experiments alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd

from plumbing import InputError, Table, name_some, read_table, say

from .exclusions import Exclude, read_exclusions

GROUPS = ("communication", "yoked", "shuffled")
CONDITIONS = ("repeated", "control", "attention")
_PLAN = ("group", "participant", "pair", "trial", "repetition", "condition", "target", "context")
COLUMNS = (*_PLAN, "sketch", "correct", "rt", "choice", "simulated")
MAX_REPETITION = 10_000
_MAX_MEDIAN_SECONDS = 300


class HasTrials(Protocol):
    """A design, or the result of playing one."""

    @property
    def trials(self) -> pd.DataFrame: ...


TrialTable: TypeAlias = str | Path | pd.DataFrame
TrialSource: TypeAlias = TrialTable | HasTrials | Sequence[TrialTable | HasTrials]


def read_trials(
    source: TrialSource, *, played: bool = True, exclude: Exclude = None
) -> pd.DataFrame:
    """Read and check a trial table, or join several. Rows keep their order.

    Every column of `COLUMNS` is there, followed by the table's own as text. Absent text is "",
    an absent `rt` is NaN, and `context` stays `a|b|c`. With `played=False` a trial may lack its
    outcome, and `correct` is a nullable integer. `exclude` names pairs or participants to drop.
    """
    tables = [
        read_table(
            part,
            required=[*_PLAN, "correct"] if played else _PLAN,
            optional=[*COLUMNS, "sketcher_context"],
        )
        for part in list_tables(source)
    ]
    if not tables:
        raise InputError("Give at least one trial table.")
    parts = [_read_rows(table, played) for table in tables]
    trials = pd.concat(parts, keys=range(len(parts)))
    _check_participants(trials, tables)
    own = trials.columns.difference(COLUMNS)
    trials[own] = trials[own].fillna("")
    return trials[~find_excluded(trials, read_exclusions(exclude))].reset_index(drop=True)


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


def _read_rows(table: Table, played: bool) -> pd.DataFrame:
    if table.cells.empty:
        raise InputError(f"{table.name} has a header but no trials.")
    absent = {column: "" for column in COLUMNS if column not in table}
    table = replace(table, cells=table.cells.assign(**absent))
    condition = table.choices("condition", CONDITIONS)
    pair = table.text("pair", optional=True)
    repetition = table.numbers("repetition", optional=True, whole=True)
    # Only an attention check may show a drawing from no game and no block.
    is_scored = condition != "attention"
    _refuse_first(table, is_scored & (pair == ""), lambda _: "pair is empty.")
    _refuse_first(table, is_scored & repetition.isna(), lambda _: "repetition is empty.")
    rows = pd.DataFrame(
        {
            "group": table.choices("group", GROUPS),
            "participant": table.text("participant"),
            "pair": pair,
            "trial": table.numbers("trial", whole=True),
            "repetition": repetition.fillna(0).astype("int64"),
            "condition": condition,
            "target": table.text("target"),
            "context": _read_contexts(table, "context"),
            "sketch": table.text("sketch", optional=True),
            "correct": table.numbers("correct", optional=True),
            "rt": table.numbers("rt", optional=True),
            "choice": table.text("choice", optional=True),
            "simulated": table.numbers("simulated", optional=True).fillna(0),
        }
    ).join(table.cells.drop(columns=list(COLUMNS)))
    if "sketcher_context" in table:
        rows["sketcher_context"] = _read_contexts(table, "sketcher_context", optional=True)
    _check_values(rows, table, played)
    _check_contexts(rows, table)
    return rows.astype({"correct": "int64" if played else "Int64", "simulated": bool})


def _read_contexts(table: Table, column: str, optional: bool = False) -> "pd.Series[str]":
    cells = table.text(column, optional=optional)
    tidy = {"": ""}
    for cell in filter(None, cells.unique()):
        objects = [name.strip() for name in cell.split("|")]
        if len(objects) < 2 or "" in objects or len(set(objects)) < len(objects):
            table.refuse(
                (cells == cell).idxmax(),
                f"{column} is {cell!r}; expected two or more different objects joined by |.",
            )
        tidy[cell] = "|".join(objects)
    return cells.map(tidy)


def _refuse_first(table: Table, wrong: Any, explain: Callable[[Any], str]) -> None:
    """Name the first wrong row. `explain` gets its cells as they were typed."""
    wrong = pd.Series(wrong, table.cells.index)
    if wrong.any():
        table.refuse(wrong.idxmax(), explain(table.cells.loc[wrong.idxmax()]))


def _check_values(rows: pd.DataFrame, table: Table, played: bool) -> None:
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
    for column, wrong, expected in rules:
        if wrong.any():
            cell = table.cells.loc[wrong.idxmax(), column]
            table.refuse(wrong.idxmax(), f"{column} is {cell!r}; expected {expected}.")
    if played and not answered.all():
        table.refuse(answered.idxmin(), "correct is empty, so this trial has not been played.")
    times = rows["rt"].dropna()
    if len(times) and times.median() > _MAX_MEDIAN_SECONDS:
        raise InputError(
            f"{table.name}: the median rt is {times.median():,.0f}, which looks like"
            " milliseconds. Give rt in seconds."
        )


def _check_contexts(rows: pd.DataFrame, table: Table) -> None:
    objects = {context: set(context.split("|")) for context in rows["context"].unique()}
    contexts = [objects[context] for context in rows["context"].tolist()]
    for column in ("target", "choice"):
        names = zip(rows[column].tolist(), contexts, strict=True)
        outside = pd.Series([name not in shown for name, shown in names], rows.index)
        outside &= rows[column] != ""
        if outside.any():
            row = rows.loc[outside.idxmax()]
            table.refuse(
                row.name, f"the {column} {row[column]!r} is not in its context {row['context']!r}."
            )
    if "sketcher_context" in rows:
        views = zip(rows["sketcher_context"].tolist(), contexts, strict=True)
        _refuse_first(
            table,
            [bool(view) and set(view.split("|")) != shown for view, shown in views],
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
    refuse_clash(
        trials.duplicated(["participant", "trial"]),
        ["participant", "trial"],
        "trial {row[trial]} of participant {row[participant]!r} is a duplicate of {where}.",
    )
