"""JSON files, whole or a record a line, and which format their records are in."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from plumbing import InputError

from ..canvas import Found
from ..labelling import typed
from ..sources import NotSketches, Reading, Source, Unread, located
from . import ndjson
from .tables import read_records, unless_stray

MAX_LINE_BYTES = 64_000_000


def read_json(source: Source, reading: Reading) -> Iterator[Found]:
    mark = None

    def is_left(line: bytes) -> bool:
        return reading.defers and mark is not None and line.startswith(b"{") and mark in line

    records = unless_stray(_records(source, is_left), source)
    first = next(records, None)
    if first is None:
        raise NotSketches(f"{source.name} holds no sketches.")
    if "drawing" in first[1] and "trial_type" not in first[1]:
        # A record with a canvas, or from Quick, Draw!, is placed without regard to the others.
        if reading.labelling.canvas:
            mark = b""
        elif first[1].get("canvas") is not None:
            mark = b'"canvas"'
        elif ndjson.quick_draw_tool(first[1]).is_public:
            mark = b'"countrycode"'
        yield from _read_drawings(enumerate(chain([first], records), 1), source, reading)
    else:
        yield from read_records(chain([first], records), source, reading)


def _read_lines(lines: list[Unread], reading: Reading) -> Iterator[Found]:
    for source, run in groupby(lines, attrgetter("source")):
        records = ((line.number, (line.place, _parse(line.place, line.content))) for line in run)
        yield from _read_drawings(records, source, reading)


def _read_drawings(
    records: Iterable[tuple[int, tuple[str, Any]]], source: Source, reading: Reading
) -> Iterator[Found]:
    named = reading.name_labels(source, is_one_sketch=False)
    fields: Any = None
    columns: dict[str, str] = {}
    names_only = source.holding(b"")
    for number, (place, record) in records:
        if isinstance(record, bytes):
            yield Unread(_read_lines, names_only, record, place, number)
            continue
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


def _records(source: Source, is_left: Callable[[bytes], bool]) -> Iterator[tuple[str, Any]]:
    """Each JSON object, with its place. Lists of them, as JATOS saves one a line, are opened."""
    for n_earlier, (place, value) in enumerate(_values(source, is_left)):
        if isinstance(value, dict) and isinstance(value.get("trials"), list):
            value = value["trials"]
        if isinstance(value, dict | bytes):
            yield place, value
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield from ((f"{place}, record {n}", item) for n, item in enumerate(value, 1))
        elif source.suffix == ".json" and not n_earlier:
            raise NotSketches(f"{source.name} holds no sketches.")
        else:
            raise InputError(f"{place}: expected a JSON object.")


def _values(source: Source, is_left: Callable[[bytes], bool]) -> Iterator[tuple[str, Any]]:
    """Parsed, except for the lines that are left to workers."""
    if _is_one_value(source):
        yield source.name, _parse(source.name, source.read().removeprefix(codecs.BOM_UTF8))
        return
    for place, line in _lines(source):
        yield place, line if is_left(line) else _parse(place, line)


def _parse(place: str, content: bytes) -> Any:
    with located(place):
        return ndjson.parse_json(content)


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
