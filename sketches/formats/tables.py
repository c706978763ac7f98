"""Tables of drawings, from paper.js games and jsPsych, with a row for each stroke or sketch."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from plumbing import InputError, open_table

from ..canvas import FITTED, fit_to_canvas
from ..findings import Reading
from ..sketch import CANVAS, PEN_WIDTH, Sketch, Stroke
from ..sources import NotSketches, Source, located
from . import cells
from .raster import decode_picture
from .table_rows import Record, Row, read_rows

_HEADER_WORDS = ("gameID", "trialNum", "svgData", "svg", "pngString", "png", "strokes", "drawing")
_SKETCHPAD_CANVAS, _SKETCHPAD_PEN = (500, 500), 2.0
# A pen may wander off the canvas, but it comes down on it.
_MOST_STARTS_OUTSIDE = 0.02


def read_delimited(source: Source, reading: Reading) -> Iterator[Sketch]:
    with source.open() as stream:
        if not stream.read(100).strip():
            raise NotSketches(f"{source.name} is empty.")
    known = [*_HEADER_WORDS, *reading.labelling.mapped.values()]
    with open_table(source.open(), known=known, name=source.name) as table:
        records = (
            (f"{source.name}, line {line}", dict(zip(table.columns, row, strict=True)))
            for line, row in table
        )
        yield from read_records(records, source, reading)


def read_records(records: Iterable[Record], source: Source, reading: Reading) -> Iterator[Sketch]:
    """The sketches in a table's rows, in the order in which each first appears."""
    # Games that ran at once interleave their strokes, so rows are sorted, on disk.
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        spool = _Spool(database, source)
        for row in read_rows(records, source, reading):
            spool.add(row)
        named = reading.name_labels(source, is_one_sketch=False)
        for identifier, rows in spool.sketches():
            labels = named | _shared_labels(rows)
            labels.pop("id", None)
            with located(rows[0].place):
                ink = _ink(rows, spool.is_on_usual_canvas, reading)
                sketch = Sketch(identifier, labels=labels, origin=rows[0].place, **ink)
            yield sketch


class _Spool:
    """A table's rows, and what can be judged only from all of them."""

    def __init__(self, database: sqlite3.Connection, source: Source) -> None:
        self._database, self._source = database, source
        self._n_rows = self._n_strokes = self._n_outside = 0
        database.execute("CREATE TABLE sketches (key PRIMARY KEY, own, by_target, by_trial)")
        database.execute("CREATE TABLE rows (sketch, stroke, row)")

    @property
    def is_on_usual_canvas(self) -> bool:
        return self._n_outside <= _MOST_STARTS_OUTSIDE * self._n_strokes

    def add(self, row: Row) -> None:
        self._n_rows += 1
        key = _sketch_key(row) or self._n_rows
        # The update changes nothing, but makes a known sketch return its number too.
        (sketch,) = self._database.execute(
            "INSERT INTO sketches VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET own = own RETURNING rowid",
            (key, *self._possible_ids(row)),
        ).fetchone()
        self._database.execute(
            "INSERT INTO rows VALUES (?, ?, ?)", (sketch, row.order, pickle.dumps(row))
        )
        if row.ink and row.ink.lines and not row.canvas and row.ink.format != cells.COLUMNS:
            starts = np.array([line[0] for line in row.ink.lines])
            self._n_strokes += len(starts)
            self._n_outside += ((starts < 0) | (starts > _usual_canvas(row))).any(axis=1).sum()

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
            f"{maker}_{labels['target']}_{labels['repetition']:02d}" if has_series else None,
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
        return repr([labels.get(name) for name in ("pair", "participant", which, "repetition")])
    if row.order is not None:
        raise InputError(
            f"{row.place}: nothing says which sketch this stroke belongs to."
            " Name the column with --columns trial=COLUMN or id=COLUMN."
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
                " If these are two sketches, tell them apart with --columns pair=COLUMN."
            )
    return labels


def _usual_canvas(row: Row) -> tuple[int, int]:
    return _SKETCHPAD_CANVAS if row.is_sketchpad else CANVAS


def _ink(rows: list[Row], is_on_usual_canvas: bool, reading: Reading) -> dict[str, Any]:
    first = rows[0]
    if first.ink is None:
        reading.formats[f"{cells.EVENTS if first.is_sketchpad else 'table'}, base64 picture"] += 1
        return {"image": decode_picture(first.picture or "")}
    reading.formats[
        cells.EVENTS if first.is_sketchpad else first.ink.format or cells.PATH_LIST
    ] += 1

    lines: list[np.ndarray] = []
    times: list[Any] = []
    widths: list[float] = []
    began = min((row.span[0] for row in rows if row.span), default=0)
    for row in rows:
        assert row.ink is not None  # only rows of strokes are grouped
        lines += row.ink.lines
        usual_pen = _SKETCHPAD_PEN if row.is_sketchpad else PEN_WIDTH
        widths += [row.pen_width or usual_pen] * len(row.ink.lines)
        if row.span:
            times += cells.spread_times(row.ink.lines, row.span[0] - began, row.span[1] - began)
        else:
            times += row.ink.times
    if first.canvas or (is_on_usual_canvas and first.ink.format != cells.COLUMNS):
        canvas = first.canvas or _usual_canvas(first)
        return {"strokes": list(map(Stroke, lines, widths, times)), "canvas": canvas}
    reading.note(FITTED)
    return {"strokes": list(map(Stroke, fit_to_canvas(lines), [PEN_WIDTH] * len(lines), times))}
