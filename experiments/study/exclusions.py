"""The list of pairs and participants that a researcher has chosen to leave out."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from plumbing import InputError, name_some, open_table, say, tidy_name

Exclude = str | Path | Iterable[str] | None

_COLUMNS = ("participant", "pair", "game", "id")


def read_exclusions(source: Exclude) -> frozenset[str]:
    """Names given directly, or read from a file.

    The file is a table with a `participant` or `pair` column, or has one name on each line. In a
    row with both, the participant is meant: a viewer's row also names the pair whose game it saw.
    """
    if not isinstance(source, str | Path):
        return frozenset(tidy_name(str(name)) for name in (() if source is None else source))
    with open_table(source, known=_COLUMNS) as table:
        header, rows = table.columns, [cells for _, cells in table]
    if not (places := [header.index(column) for column in _COLUMNS if column in header]):
        places = [place for place, column in enumerate(header) if column]
        if len(places) > 1:
            raise InputError(
                f"{source} needs a column `pair` or `participant`, or one name on each line."
                f" Its columns are: {name_some(header)}."
            )
        # R heads a vector "x", and puts it beside unheaded row numbers unless told not to.
        if header[0] and not (header == ["x"] and table.quotes_text):
            rows.append(header)
    listed = ([row[place] for place in places if row[place]] for row in rows)
    return frozenset(tidy_name(min(row, key=lambda name: name == "NA")) for row in listed if row)


def match_names(listed: frozenset[str], names: Collection[str]) -> tuple[frozenset[str], list[str]]:
    """The names that a list means, in whatever letter case, and its entries that mean none."""
    spellings = {tidy_name(name).casefold(): name for name in names}
    meant = {
        entry: entry if entry in names else spellings.get(entry.casefold()) for entry in listed
    }
    unknown = sorted(entry for entry, name in meant.items() if not name)
    return frozenset(filter(None, meant.values())), unknown


def mark_excluded(labels: pd.DataFrame, excluded: frozenset[str]) -> "pd.Series[str]":
    """For each drawing, "excluded pair" if its pair or participant is listed, and otherwise ""."""
    makers = labels.filter(["pair", "participant"]).astype(str)
    names, unknown = match_names(excluded, set(makers.stack().dropna()))
    if unknown:
        say(f"Listed for exclusion, but not a pair in these drawings: {name_some(unknown)}.")
    return makers.isin(names).any(axis=1).map({True: "excluded pair", False: ""})
