"""A study that is a folder, ours or RefBank's: its trial table and its single chat messages."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from plumbing import InputError, Table, read_table, say

from .detecting import is_refbank
from .refbank import CHAT, read_refbank

_MESSAGE = ["pair", "trial", "sender"]


def is_study_folder(source: object) -> bool:
    """Whether this is a folder that `export` wrote, or one in RefBank's layout."""
    return isinstance(source, str | Path) and (Path(source) / "trials.csv").is_file()


def open_folder(folder: str | Path) -> Table:
    """A folder's trial table, not yet checked. Its `text` holds no off-task message."""
    if not is_study_folder(folder):
        raise InputError(f"{folder} has no trials.csv, so it is not an export or a RefBank folder.")
    if is_refbank(folder):
        found = read_refbank(folder)
        if n_trials := found.left_out["trials"].sum():
            say(
                f"{folder}: left out {n_trials:,} trials of {found.left_out['pair'].nunique():,}"
                " games, which the data set marks as excluded."
            )
        return found.trials
    table = read_table(Path(folder) / "trials.csv", optional=[*_MESSAGE, "target", "text"])
    lines = _open_lines(Path(folder))
    if lines is None or "off_task" not in lines:
        return table
    said = _on_task(lines).query("role == 'sender'").astype({"trial": str})
    texts = said.groupby(_MESSAGE)["text"].agg(", ".join)
    cells = read_table(table, required=_MESSAGE).cells.drop(columns="text", errors="ignore")
    return replace(table, cells=cells.join(texts, on=_MESSAGE).fillna(""))


def read_chat(source: object) -> pd.DataFrame | None:
    """Every on-task message in a folder, in order, or None for a source that keeps no chat.

    `pair`, `trial` and `sender` name the trial. `player` wrote the `text`, as its "sender" or
    "receiver" (`role`), after `time` seconds.
    """
    if not isinstance(source, str | Path):
        return None
    if is_refbank(source):
        return read_refbank(source).chat
    lines = _open_lines(Path(source))
    return None if lines is None else _on_task(lines)


def _open_lines(folder: Path) -> Table | None:
    if not (file := folder / "messages.csv").is_file():
        return None
    return read_table(file, required=CHAT, optional=["off_task"], totals=False)


def _on_task(lines: Table) -> pd.DataFrame:
    chat = lines.cells[list(CHAT)].assign(
        **{column: lines.text(column) for column in ("pair", "target", "sender", "player")},
        **{column: lines.numbers(column, whole=True) for column in ("trial", "repetition")},
        role=lines.choices("role", ("sender", "receiver")),
        time=lines.numbers("time", optional=True),
    )
    if "off_task" in lines:
        chat = chat[lines.numbers("off_task", optional=True) != 1]
    return chat[chat["text"] != ""].reset_index(drop=True)
