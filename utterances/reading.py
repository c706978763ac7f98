"""Reading what senders wrote, from a study's folder or from any table with a column of text."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import regex

from plumbing import (
    InputError,
    Table,
    name_sketch,
    name_some,
    read_table,
    say,
    tidy_name,
)

from .detecting import USUAL_COLUMNS, bare_key, known_columns
from .folders import open_folder
from .utterance import Utterance, count_words

_SENDERS = ("sender", "describer", "speaker", "director")
_RECEIVERS = ("receiver", "matcher", "listener", "guesser")
_NAMES = ("pair", "sender", "receiver", "stage", "condition")
_WHOLE = ("trial", "repetition")
_TRIAL = ("pair", "stage", "trial", "repetition", "target", "sender")
_NOT_LABELS = ("text", "role", "off_task")
# Of a trial table's columns, those that describe a receiver's answer and not the message.
_ANSWER = ("group", "participant", "medium", "sketch", "choice", "rt", "decision_time")
_MARKS = {"": False, "0": False, "0.0": False, "false": False, "no": False, "n": False}
_MARKS |= {"1": True, "1.0": True, "true": True, "yes": True, "y": True, "x": True}

type Spelling = str | Path | pd.DataFrame | Mapping[str, str] | None


@dataclass(frozen=True, eq=False)
class Utterances:
    """What the sender wrote in each trial.

    table : a row for each, with `id`, `text`, `words` and its labels. `text` may be empty
    """

    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    def __str__(self) -> str:
        said = self.table[self.table["text"] != ""]
        words = self.table["words"]
        lines = {
            "Descriptions": f"{len(said):,}, and {len(self) - len(said):,} trials without one",
            "Words": f"{words.sum():,}, and up to {words.max():,} in one",
        }
        for label, values in self.table.drop(columns="words").items():
            distinct = values.dropna().astype(str).str[:30].unique()
            count = f"{len(distinct):,} values: " * (len(distinct) > 1)
            lines[f"  {label}"] = (
                count + name_some(map(repr, distinct[:3])) + ", ..." * (len(distinct) > 3)
            )
        return "\n".join(f"{name:<15} {line}" for name, line in lines.items())

    def __iter__(self) -> Iterator[Utterance]:
        for row in self.table.drop(columns="words").to_dict("records"):
            labels = {str(name): value for name, value in row.items() if pd.notna(value)}
            yield Utterance(labels.pop("id"), labels.pop("text"), labels)


def read_utterances(
    source: Any,
    columns: Mapping[str, str] | None = None,
    *,
    spelling: Spelling = None,
    keep: Collection[str] = (),
) -> Utterances:
    """Read a study's text, and join with commas what a sender wrote in one trial.

    source : an export's or RefBank's folder, a table of trials or of chat messages (a file or
        a data frame), `Utterance`s, or a list of these
    columns : label to column, where the usual names do not serve, as {"text": "said"}. A `role`
        tells senders' messages from receivers', and those marked `off_task` are left out
    spelling : words to correct: a mapping, or a table with the columns `wrong` and `right`
    keep : further columns to keep as labels
    """
    parts = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    if all(isinstance(part, Utterance) for part in parts):
        tables = [pd.DataFrame([{"id": one.id, **one.labels, "text": one.text} for one in parts])]
    else:
        tables = [_read_part(part, dict(columns or {}), keep) for part in parts]
    table = pd.concat(tables, ignore_index=True)
    if table.empty:
        raise InputError("There is no text to read.")
    table["text"] = _correct(table["text"], spelling)
    table["words"] = table["text"].map({text: count_words(text) for text in set(table["text"])})
    return Utterances(table)


def _read_part(source: Any, mapped: dict[str, str], keep: Collection[str]) -> pd.DataFrame:
    if isinstance(source, Utterances):
        return source.table
    if isinstance(source, str | Path) and Path(source).is_dir():
        table = open_folder(source)
        keep = [name for name in table.cells.columns if name not in _ANSWER]
    else:
        table = read_table(source, optional=known_columns(mapped), totals=False)
    chosen = _choose_columns(table, mapped, keep)
    table = _only_typed(table)
    with table.listing_problems() as checked:
        rows = _read_cells(checked, chosen)
    return _join(rows, table)


def _choose_columns(table: Table, mapped: dict[str, str], keep: Collection[str]) -> dict[str, str]:
    """The column of each label."""
    header = table.cells.columns
    by_key = {bare_key(column): column for column in reversed(header)}
    if absent := [column for column in mapped.values() if bare_key(column) not in by_key]:
        raise InputError(
            f"`columns=` names {name_some(absent)}, but the columns of {table.name} are"
            f" {name_some(header, 30)}."
        )
    mine = {"pair" if k == "game" else k: by_key[bare_key(column)] for k, column in mapped.items()}
    free = {key: column for key, column in by_key.items() if column not in mine.values()}
    wanted = USUAL_COLUMNS | {name: (bare_key(name),) for name in keep if name not in USUAL_COLUMNS}
    found = ((label, [free[key] for key in keys if key in free]) for label, keys in wanted.items())
    chosen = {label: columns[0] for label, columns in found if columns} | mine
    if "text" not in chosen:
        raise InputError(
            f"{table.name} has no column of text. Name it with `columns=`, as text=said. Its"
            f" columns are {name_some(header, 30)}."
        )
    if "role" not in chosen and "sender" in chosen:  # many chat logs call the role "sender"
        names = set(table.cells[chosen["sender"]].str.casefold())
        if names <= {*_SENDERS, *_RECEIVERS} and not names.isdisjoint(_RECEIVERS):
            chosen["role"] = chosen.pop("sender")
    return {label: column for label, column in chosen.items() if label not in ("id", "words")}


def _only_typed(table: Table) -> Table:
    """Without a trial table's drawings, or its later readers, who saw the same text again."""
    said = table.cells.reindex(columns=["group", "medium"], fill_value="").map(str.casefold)
    is_other = said["group"].isin(["yoked", "shuffled", "norming"]) | (said["medium"] == "drawing")
    if table.cells.empty:
        raise InputError(f"{table.name} has a header but no rows.")
    if is_other.all():
        raise InputError(f"{table.name} has no row on which a sender typed.")
    return replace(table, cells=table.cells[~is_other])


def _read_cells(table: Table, chosen: dict[str, str]) -> pd.DataFrame:
    """Typed labels, with no text on rows that are off the task or not the sender's."""

    def read(label: str, column: str) -> "pd.Series[Any]":
        if label in _WHOLE:
            return table.numbers(column, whole=True)
        if label == "correct":
            return table.numbers(column, optional=True)
        if label == "role":
            return table.choices(column, (*_SENDERS, *_RECEIVERS)).isin(_SENDERS)
        cells = table.names(column) if label in _NAMES else table.text(column, optional=True)
        if label == "off_task":
            cells = cells.str.casefold().map(_MARKS)
            table.check(cells.isna(), lambda row: f"{column} is {row[column]!r}, not yes or no.")
            return cells.eq(True)
        return cells

    rows = pd.DataFrame({label: read(label, column) for label, column in chosen.items()})
    if "pair" in rows:
        table.check(rows["pair"] == "", lambda _: f"{chosen['pair']} is empty.")
    if "off_task" in rows and rows["off_task"].any():
        say(f"{table.name}: left out {rows['off_task'].sum():,} messages marked as off the task.")
        rows["text"] = rows["text"].mask(rows["off_task"], "")
    return _keep_senders(rows) if "role" in rows else rows


def _keep_senders(rows: pd.DataFrame) -> pd.DataFrame:
    """The senders' messages, with `replied` where it is clear whom a receiver's were for."""
    said, keys = rows[rows["role"]], [name for name in _TRIAL if name in rows and name != "sender"]
    if "pair" not in rows or rows["role"].all():
        return said
    if "sender" in rows and said.groupby(keys)["sender"].nunique().max() > 1:
        return said
    is_reply = ~rows["role"] & (rows["text"] != "")
    return said.assign(replied=is_reply.groupby(rows.groupby(keys).ngroup()).transform("any"))


def _join(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """A row for each trial and sender."""
    if rows.empty:
        raise InputError(f"{table.name} has no message from a sender.")
    labels = [name for name in rows.columns if name not in _NOT_LABELS]
    if "pair" not in rows or not ("trial" in rows or "repetition" in rows):
        ids = [f"{Path(table.name).stem} {table.position} {place}" for place in rows.index]
        return rows.assign(id=ids)[["id", *labels, "text"]]
    keys = [name for name in _TRIAL if name in rows]
    if "trial" not in rows and "target" not in rows:  # a repetition holds many trials
        again = rows.index[rows.filter([*keys, "receiver"]).duplicated()]
        if len(again):
            table.refuse(
                again[0],
                "an earlier row has this game and repetition, and nothing says whether both are"
                " one trial. Name the target's or the trial's column with `columns=`, as"
                " target=item.",
            )
    if "sender" in rows and "role" not in rows and "receiver" not in rows:
        trial = [name for name in keys if name != "sender"]
        if len(shared := rows.index[rows.groupby(trial)["sender"].transform("nunique") > 1]):
            table.refuse(
                shared[0],
                "several players write in this trial. Add a column `role` that says who is the"
                " sender and who a receiver, or name it with `columns=`.",
            )
    if "context" in rows:  # each receiver sees it in an order of their own
        rows = rows.assign(context=rows["context"].str.split(r"\s*\|\s*").map(sorted).str.join("|"))
    spelled = rows[keys]
    if "trial" in rows and "target" in rows:  # across trials, a and A may be two objects
        spelled = spelled.assign(target=rows["target"].str.casefold())
    rows = rows.assign(number=spelled.groupby(keys, sort=False).ngroup())
    trials = rows.groupby("number")
    joined = trials[labels].first()
    if "correct" in rows:
        joined["correct"] = trials["correct"].mean()
    if "receiver" in rows:  # a trial table repeats the text for each receiver
        joined["receiver"] = trials["receiver"].agg(lambda names: "|".join(sorted(set(names))))
        rows = rows[rows["receiver"] == trials["receiver"].transform("first")]
    texts = rows[rows["text"] != ""].groupby("number")["text"].agg(", ".join)
    if "repetition" not in joined and "target" in joined:
        earlier = joined.groupby(["pair", "target"])["trial"].rank(method="dense")
        joined["repetition"] = earlier.astype(int)
    joined = joined.assign(id=_name(joined), text=texts).fillna({"text": ""})
    return joined[["id", *joined.columns.drop("id")]]


def _name(trials: pd.DataFrame) -> "pd.Series[str]":
    """Ids as drawings have them, made longer only where two would be the same."""
    known = trials.reindex(columns=["pair", "target", "repetition", "sender"], fill_value="")
    known["repetition"] = trials.get("repetition", trials.get("trial"))
    ids = pd.Series([name_sketch(*row[:3]) for row in known.to_numpy()], trials.index)
    if not ids.is_unique:
        ids = pd.Series([name_sketch(*row) for row in known.to_numpy()], trials.index)
    for label in trials.filter(["stage", "trial"]):
        ids = ids.mask(ids.duplicated(keep=False), ids + f"_{label}" + trials[label].astype(str))
    return ids


def _correct(texts: "pd.Series[str]", spelling: Spelling) -> "pd.Series[str]":
    """Replace whole words or phrases, in any letter case."""
    pairs: Iterable[tuple[str, str]]
    if spelling is None or isinstance(spelling, Mapping):
        pairs = (spelling or {}).items()
    else:
        table = read_table(spelling, required=["wrong", "right"], totals=False)
        wrong, right = table.text("wrong").str.lower(), table.cells["right"]
        table.check(
            right != right.groupby(wrong).transform("first"),
            lambda row: f"{row.wrong!r} has another correction on an earlier line.",
        )
        pairs = zip(wrong, right, strict=True)
    if not (by := {tidy_name(wrong).lower(): right for wrong, right in pairs if wrong.strip()}):
        return texts
    finder = regex.compile(r"(?<!\w['’]?)\L<by>(?!['’]t\b|\w)", regex.IGNORECASE, by=list(by))
    return texts.map(lambda text: finder.sub(lambda m: by.get(m[0].lower(), m[0]), text).strip())
