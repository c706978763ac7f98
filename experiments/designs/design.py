"""What all designs share: the result, names, screen positions and limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.study.trials import join_context
from plumbing import InputError, name_sketch, write_table

MAX_TRIALS = 2_000_000


@dataclass(frozen=True, repr=False)
class Design:
    """A trial table whose outcomes are still empty. It prints its `title` and `balance`.

    trials : the table, as a data frame
    """

    title: str
    trials: pd.DataFrame
    balance: dict[str, str]

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the trial table as CSV."""
        is_game = (self.trials["group"] == "communication").all()
        command = "design game" if is_game else "design recognition"
        write_table(self.trials, path, command, overwrite=overwrite)
        return Path(path)

    def __repr__(self) -> str:
        width = max(map(len, self.balance))
        lines = (f"  {name:<{width}}  {value}" for name, value in self.balance.items())
        return "\n".join([self.title, *lines])


def read_text(path: Path, max_bytes: int) -> str:
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than {max_bytes:,} bytes, the limit.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text, in UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain text, in UTF-8.")
    return text


def check_size(n_trials: int) -> None:
    if n_trials > MAX_TRIALS:
        raise InputError(f"This design has {n_trials:,} trials; the limit is {MAX_TRIALS:,}.")


def number_names(prefix: str, count: int) -> list[str]:
    """pair001, pair002, ...: padded so that they sort in order."""
    digits = max(3, len(str(count)))
    return [f"{prefix}{number:0{digits}d}" for number in range(1, count + 1)]


def arrange(contexts: Sequence[Sequence[str]], rng: np.random.Generator) -> list[str]:
    """Each context in fresh random screen positions, as `a|b|c`."""
    arranged = np.empty(len(contexts), dtype=object)
    sizes = np.array([len(context) for context in contexts])
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        objects = np.array([contexts[row] for row in rows.tolist()], dtype=object)
        arranged[rows] = [join_context(row) for row in rng.permuted(objects, axis=1).tolist()]
    return list(arranged)


def describe_range(counts: Iterable[int]) -> str:
    """`3 to 4`, or `3` if all are equal."""
    listed = list(counts)
    low, high = min(listed), max(listed)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def name_drawings(games: pd.DataFrame) -> pd.Series[str]:
    """Each row's drawing id, or "" for text. `games` has the columns `sender` and `medium`.

    Where a game draws a target twice in one repetition, its ids name the sender too, and if need be
    the trial.
    """
    drawn = games[games["medium"] == "drawing"]
    messages = drawn.drop_duplicates(["participant", "trial", "sender"])
    key = ["participant", "target", "repetition"]
    by = pd.Series("", drawn.index)
    for columns, mark in (
        (key, drawn["sender"]),
        ([*key, "sender"], drawn["sender"] + "-" + drawn["trial"].astype(str)),
    ):
        clashing = messages.loc[messages.duplicated(columns), "participant"]
        if clashing.empty:
            break
        by = by.mask(drawn["participant"].isin(clashing), mark)
    names = map(name_sketch, *(drawn[column].tolist() for column in key), by.tolist(), strict=True)
    return pd.Series(list(names), drawn.index, dtype=str).reindex(games.index, fill_value="")
