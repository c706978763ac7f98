"""The one reader behind every command that takes sketches."""

import importlib
import os
import sqlite3
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from plumbing import InputError, name_some, say
from vision import IMAGE_SUFFIXES

from .canvas import Found, place_sketches
from .labelling import DEFAULT_NAMES, Labelling, typed, with_pair
from .sketch import Sketch
from .sources import READ_ERRORS, NotSketches, Reading, Source, Unread, find_sources, unreadable

Sketches = str | os.PathLike[str] | Sketch | Iterable[str | os.PathLike[str] | Sketch]

_PICTURES = sorted(IMAGE_SUFFIXES)
# By name, so that only the libraries of the formats that are present get loaded.
_READERS = {
    ".svg": ("svg", "read_svg"),
    ".npz": ("sketch_rnn", "read_npz"),
    **dict.fromkeys((".ndjson", ".jsonl", ".json"), ("json_files", "read_json")),
    **dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx"), ("tables", "read_delimited")),
    **dict.fromkeys(_PICTURES, ("raster", "read_raster")),
}
_ACCEPTED = f"sketchcomm reads {', '.join(_READERS)} and .zip"
_UNJOINED = "sketches with no row in the trial table"


def read_sketches(
    source: Sketches, labelling: Labelling | None = None, *, require: Collection[str] = ()
) -> Iterator[Sketch]:
    """Yield sketches one at a time. Whatever had to be changed or left out is said at the end.

    source : a file, folder or zip, a Sketch, or a list of those
    labelling : where labels come from, and the canvas of files without one
    require : labels that every sketch must have
    """
    reading = Reading(labelling or Labelling())
    yield from read_into(reading, source, require)
    tell(reading)


def tell(reading: Reading) -> None:
    for line in reading.describe_notes():
        say(f"{line}.")


def read_into(
    reading: Reading, source: Sketches, require: Collection[str] = ()
) -> Iterator[Sketch]:
    """`read_sketches`, leaving what there is to tell in `reading`."""
    census = Census(reading)
    with closing(census):
        for sketch in find_sketches(source, reading):
            assert isinstance(sketch, Sketch), "only `Batches` leaves sketches unread"
            census.add([(sketch.id, sketch.origin)])
            yield with_all_labels(sketch, reading, require)
    census.check()


def find_sketches(source: Sketches, reading: Reading) -> Iterator[Sketch | Unread]:
    """Each on its canvas, and not yet checked."""
    items = [source] if isinstance(source, str | os.PathLike | Sketch) else source
    found = (
        one
        for item in items
        for one in ([item] if isinstance(item, Sketch) else _read_path(Path(item), reading))
    )
    return place_sketches(found, reading)


def list_inputs(source: Sketches, labelling: Labelling | None) -> list[Path]:
    """The files and folders that are read for these sketches, which no output may replace."""
    sources = source if isinstance(source, list | tuple) else [source]
    given = [*sources, labelling and labelling.trials]
    return [Path(one) for one in given if isinstance(one, str | Path)]


class Census:
    """The ids seen so far. They are on disk, so that memory stays flat over millions."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._count = reading, 0
        self._seen = sqlite3.connect("", check_same_thread=False)
        self._seen.execute("CREATE TABLE ids (id BLOB PRIMARY KEY, origin BLOB) WITHOUT ROWID")
        self.close = weakref.finalize(self, self._seen.close)

    def add(self, sketches: Iterable[tuple[str, str]]) -> None:
        """Note ids with their origins, and refuse one that has been seen."""
        for name, origin in sketches:
            key, place = (text.encode(errors="backslashreplace") for text in (name, origin))
            try:
                self._seen.execute("INSERT INTO ids VALUES (?, ?)", (key, place))
            except sqlite3.IntegrityError:
                query = "SELECT origin FROM ids WHERE id = ?"
                (first,) = self._seen.execute(query, (key,)).fetchone()
                places = f": {first.decode()} and {origin}" if first and origin else ""
                raise InputError(f"Duplicate id: two sketches are both {name!r}{places}.") from None
            self._count += 1

    def check(self) -> None:
        """At the end of the input."""
        if not self._count:
            raise InputError("No sketches were given.")
        check_joined(self._reading, self._count)


def with_all_labels(sketch: Sketch, reading: Reading, require: Collection[str]) -> Sketch:
    labels = complete_labels(sketch.id, sketch.labels, sketch.origin, reading, require)
    return sketch if labels is sketch.labels else replace(sketch, labels=labels)


def complete_labels(
    identifier: str, labels: dict[str, Any], origin: str, reading: Reading, require: Collection[str]
) -> dict[str, Any]:
    """Join a sketch's labels with the trial table, and check that none required is missing."""
    if "game" in labels:
        labels = typed(with_pair(labels))
    trials = reading.labelling.trial_labels
    if trials is not None:
        row = trials.find(identifier, labels)
        if row is None:
            reading.note(_UNJOINED, identifier)
        else:
            labels = labels | row
            for label in row:
                reading.credit(label, "the trial table")
    _check_required(labels, origin or f"Sketch {identifier}", reading, require)
    return labels


def check_joined(reading: Reading, count: int) -> None:
    trials = reading.labelling.trial_labels
    if trials is not None and reading.notes[_UNJOINED] == count:
        raise InputError(
            f"None of the sketches has a row in {trials.name}. Its `sketch` column should hold"
            " their ids, which `sketchcomm info` shows."
        )


def _check_required(
    labels: Mapping[str, Any], place: str, reading: Reading, require: Collection[str]
) -> None:
    missing = [label for label in require if label not in labels]
    if not missing:
        return
    pattern = reading.labelling.names or DEFAULT_NAMES
    if place.lower().endswith((".svg", *_PICTURES)):
        cause = "does not fit" if not labels else "gives none under"
        fix = f"Its name {cause} the pattern {pattern}. Rename it, or pass `names=` or `trials=`."
    else:
        fix = f"Pass `columns=` {missing[0]}=COLUMN, `names=` or `trials=`."
    raise InputError(f"{place} has no {name_some(missing)}. {fix}")


def _read_path(path: Path, reading: Reading) -> Iterator[Found]:
    count, strays = 0, []
    for source in find_sources(path, _READERS.__contains__):
        try:
            for sketch in _read_source(source, reading):
                count += 1
                yield sketch
        except NotSketches:
            if source.is_named:
                raise
            reading.note("files that hold no sketches, passed over", source.path)
            strays.append(source.path)
        except READ_ERRORS as error:
            raise unreadable(source.name, error) from error
    if not count:
        found = f", only {name_some(strays)}" if strays else ""
        raise InputError(f"{path} holds no sketches{found}. {_ACCEPTED}.")


def _read_source(source: Source, reading: Reading) -> Iterator[Found]:
    suffix = ".csv" if source.is_named and source.suffix == ".txt" else source.suffix
    if suffix not in _READERS:
        source.open().close()  # a missing file is reported as that
        hint = " For a study's database, give the folder that `export` writes." * (suffix == ".db")
        raise NotSketches(f"{source.name} is not in a known format. {_ACCEPTED}.{hint}")
    module, function = _READERS[suffix]
    reader = getattr(importlib.import_module(f"{__package__}.formats.{module}"), function)
    yield from reader(source, reading)
