"""JSON files, whole or a record a line, and which format their records are in."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from plumbing import InputError

from ..canvas import Loose
from ..labelling import typed
from ..sketch import Sketch
from ..sources import NotSketches, Reading, Source, located
from . import ndjson
from .table_rows import Record
from .tables import read_records, unless_stray

MAX_LINE_BYTES = 64_000_000


def read_json(source: Source, reading: Reading) -> Iterator[Sketch | Loose]:
    records = unless_stray(_records(source), source)
    first = next(records, None)
    if first is None:
        raise NotSketches(f"{source.name} holds no sketches.")
    if "drawing" in first[1] and "trial_type" not in first[1]:
        yield from _read_drawings(chain([first], records), source, reading)
    else:
        yield from read_records(chain([first], records), source, reading)


def _read_drawings(
    records: Iterable[Record], source: Source, reading: Reading
) -> Iterator[Sketch | Loose]:
    named = reading.name_labels(source, is_one_sketch=False)
    fields: Any = None
    columns: dict[str, str] = {}
    for number, (place, record) in enumerate(records, 1):
        with located(place):
            if "drawing" not in record:
                raise InputError("the record has no `drawing`.")
            if record.keys() != fields:
                fields, columns = record.keys(), ndjson.label_columns(record, reading)
            labels = typed({label: record[name] for label, name in columns.items()}) | named
            identifier = labels.pop("id", None) or f"{source.id}_{number}"
            about = {"id": identifier, "labels": labels, "origin": place}
            sketch = ndjson.from_record(record, about, reading)
        yield sketch


def _records(source: Source) -> Iterator[Record]:
    """Each JSON object, with its place. Lists of them, as JATOS saves one a line, are opened."""
    for n_earlier, (place, value) in enumerate(_values(source)):
        if isinstance(value, dict) and isinstance(value.get("trials"), list):
            value = value["trials"]
        if isinstance(value, dict):
            yield place, value
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield from ((f"{place}, record {n}", item) for n, item in enumerate(value, 1))
        elif source.suffix == ".json" and not n_earlier:
            raise NotSketches(f"{source.name} holds no sketches.")
        else:
            raise InputError(f"{place}: expected a JSON object.")


def _values(source: Source) -> Iterator[tuple[str, Any]]:
    if _is_one_value(source):
        content = source.read().removeprefix(codecs.BOM_UTF8)
        with located(source.name):
            value = ndjson.parse_json(content)
        yield source.name, value
        return
    for place, line in _lines(source):
        with located(place):
            value = ndjson.parse_json(line)
        yield place, value


def _is_one_value(source: Source) -> bool:
    """Either ending is used for either layout, so the first line decides."""
    try:
        _, first = next(_lines(source), ("", b"{}"))
    except InputError:  # a line too long to be one record
        return source.suffix == ".json"
    try:
        ndjson.parse_json(first)
    except InputError:
        return source.suffix == ".json" or first.strip() in (b"[", b"{")
    return False


def _lines(source: Source) -> Iterator[tuple[str, bytes]]:
    with source.open() as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 1):
            place = f"{source.name}, line {number}"
            if len(line) == MAX_LINE_BYTES:
                raise InputError(f"{place}: over {MAX_LINE_BYTES:,} bytes, the limit.")
            line = line.removeprefix(codecs.BOM_UTF8)
            if line and not line.isspace():
                yield place, line
