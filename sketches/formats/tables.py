"""Tables of drawings, from paper.js games and jsPsych, with a row for each stroke or sketch."""

import pickle
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from typing import Any

from plumbing import InputError, name_sketch, open_table

from ..canvas import Loose
from ..sketch import Sketch
from ..sources import NotSketches, Reading, Source, located
from . import cells
from .table_rows import Record, Row, read_rows

_HEADER_WORDS = ("gameID", "trialNum", "svgData", "svg", "pngString", "png", "strokes", "drawing")
_SIGNS_OF_INK = re.compile(
    rb"[Mm] ?-?[\d.]+[ ,]-?[\d.]+ ?[cClLqQhv]|iVBORw0KGgo|/9j/|\[\s*\[\s*[\[{]"
)


def read_delimited(source: Source, reading: Reading) -> Iterator[Sketch | Loose]:
    def records() -> Iterator[Record]:
        known = [*_HEADER_WORDS, *reading.labelling.mapped.values()]
        with source.open() as stream, open_table(stream, known=known, name=source.name) as table:
            for line, row in table:
                yield f"{source.name}, line {line}", dict(zip(table.columns, row, strict=True))

    return read_records(unless_stray(records(), source), source, reading)


def unless_stray(records: Iterator[Record], source: Source) -> Iterator[Record]:
    """A file that cannot be read as a table, and shows no sign of ink, is something else."""
    try:
        yield from records
    except InputError as error:
        if source.suffix in (".ndjson", ".jsonl"):
            raise
        with source.open() as stream:
            start = stream.read(4_000_000)
        # A compressed table shows no signs either way.
        if start.startswith((b"PK", b"\x1f\x8b")) or _SIGNS_OF_INK.search(
            start.replace(b"\0", b"")
        ):
            raise
        raise NotSketches(str(error)) from error


def read_records(
    records: Iterable[Record], source: Source, reading: Reading
) -> Iterator[Sketch | Loose]:
    """The sketches in a table's rows, in the order in which each first appears."""
    # Games that ran at once interleave their strokes, so rows are sorted, on disk.
    from .table_ink import build_sketch  # needs OpenCV, which a small server lacks

    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        spool = _Spool(database, source)
        for row in read_rows(records, source, reading):
            spool.add(row)
        named = reading.name_labels(source, is_one_sketch=False)
        for identifier, rows in spool.sketches():
            labels = _shared_labels(rows) | named
            labels.pop("id", None)
            about = {"id": identifier, "labels": labels, "origin": rows[0].place}
            with located(rows[0].place):
                sketch = build_sketch(rows, about, reading)
            yield sketch


class _Spool:
    """A table's rows, and what can be judged only from all of them."""

    def __init__(self, database: sqlite3.Connection, source: Source) -> None:
        self._database, self._source = database, source
        self._n_rows = 0
        database.execute("CREATE TABLE sketches (key PRIMARY KEY, own, by_target, by_trial)")
        database.execute("CREATE TABLE rows (sketch, stroke, row)")

    def add(self, row: Row) -> None:
        self._n_rows += 1
        key = _sketch_key(row) or self._n_rows
        self._database.execute(
            "INSERT OR IGNORE INTO sketches VALUES (?, ?, ?, ?)", (key, *self._possible_ids(row))
        )
        self._database.execute(
            "INSERT INTO rows SELECT rowid, ?, ? FROM sketches WHERE key = ?",
            (row.order, pickle.dumps(row), key),
        )

    def sketches(self) -> Iterator[tuple[str, list[Row]]]:
        """Each sketch's id and rows. The id is of the first kind that tells all of them apart."""
        total, *distinct = self._database.execute(
            "SELECT count(*), count(DISTINCT own), count(DISTINCT by_target),"
            " count(DISTINCT by_trial) FROM sketches"
        ).fetchone()
        found = self._database.execute(
            "SELECT sketch, own, by_target, by_trial, row FROM rows"
            " JOIN sketches ON sketches.rowid = sketch ORDER BY sketch, stroke, rows.rowid"
        )
        for (number, *ids), group in groupby(found, lambda stored: stored[:4]):
            # Only what `add` has just put in this unnamed database is unpickled.
            rows = [pickle.loads(stored[4]) for stored in group]
            usable = [name for name, n in zip(ids, distinct, strict=True) if n == total]
            stated = None if rows[0].has_plain_id else ids[0]
            yield stated or next(iter(usable), f"{self._source.id}_{number}"), rows

    def _possible_ids(self, row: Row) -> tuple[str | None, ...]:
        labels = row.labels
        maker = labels.get("pair") or labels.get("participant") or self._source.id
        has_series = "target" in labels and "repetition" in labels
        return (
            None if _is_stroke(row) and _id_is_the_rows(row) else labels.get("id"),
            name_sketch(maker, labels["target"], labels["repetition"]) if has_series else None,
            f"{maker}_{labels['trial']}" if "trial" in labels else None,
        )


def _is_stroke(row: Row) -> bool:
    return row.ink is not None and row.ink.format == cells.ONE_PATH


def _id_is_the_rows(row: Row) -> bool:
    """A database's `id` or `_id` numbers rows, so other labels come first in grouping strokes."""
    return row.has_plain_id and bool(row.labels.keys() & {"trial", "repetition"})


def _sketch_key(row: Row) -> str | None:
    """What the rows of one sketch have in common; None where the row is a whole sketch."""
    labels = row.labels
    if not _is_stroke(row):
        return None
    if "id" in labels and not _id_is_the_rows(row):
        return repr(labels["id"])
    if row.lacks:
        raise InputError(f"{row.place}: {row.lacks} is empty, so which sketch is this stroke of?")
    if labels.keys() & {"trial", "repetition"} or ("target" in labels and row.order is not None):
        which = "trial" if "trial" in labels else "target"
        makers = ("pair", "participant", "sender")
        return repr([labels.get(name) for name in (*makers, which, "repetition")])
    if row.order is not None:
        raise InputError(
            f"{row.place}: nothing says which sketch this stroke belongs to."
            " Name the column with `columns=` trial=COLUMN or id=COLUMN."
        )
    return None


def _shared_labels(rows: list[Row]) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for row in rows:
        for label, value in row.labels.items():
            if label != "id" and labels.setdefault(label, value) != value:
                raise InputError(
                    f"{row.place}: {label} is {value!r}, but {labels[label]!r} in another stroke of"
                    f" this sketch ({rows[0].place})."
                )
    for before, row in pairwise(rows):
        if row.order is not None and row.order == before.order:
            raise InputError(
                f"{row.place}: this sketch already has a stroke {row.order:g} ({before.place})."
                " If these are two sketches, tell them apart with `columns=` pair=COLUMN."
            )
    return labels
