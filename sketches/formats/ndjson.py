"""Quick, Draw!'s layout, one sketch a record, and ours, which adds fields to it."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import orjson
from pydantic_core import from_json

from plumbing import InputError

from ..canvas import Loose, Tool
from ..labelling import typed
from ..sketch import PEN_WIDTH, Sketch, Stroke, check_point_count, data_url
from ..sources import Reading
from .raster import decode_picture

FORMAT_VERSION = 1

_STRUCTURE = frozenset({"drawing", "canvas", "pen_width", "png", "format_version"})


def label_columns(record: Mapping[str, Any], reading: Reading) -> dict[str, str]:
    """The field for each label. Fields with no usual meaning are labels under their own names."""
    fields = [name for name in record if name not in _STRUCTURE]
    reading.labelling.check_columns(fields)
    if "format_version" in record:  # ours: labels are written under their own names
        chosen = reading.labelling.choose_columns(fields, {"id": ("keyid",)})
        fields = [name for name in fields if name != "word" or "target" not in record]
        chosen = ({"target": "word"} if "word" in fields else {}) | chosen
    else:
        chosen = reading.labelling.choose_columns(fields)
    others = {name: name for name in fields if name not in chosen.values() and name not in chosen}
    for label, name in (others | chosen).items():
        reading.credit(label, f"field {name}")
    return others | chosen


def from_record(
    record: Mapping[str, Any], about: dict[str, Any], reading: Reading
) -> Sketch | Loose:
    """A record's sketch. `about` is its id, labels and origin."""
    _check_version(record)
    drawing = record["drawing"]
    if not drawing and isinstance(record.get("png"), str):
        reading.formats["sketchcomm NDJSON"] += 1
        return Sketch(image=decode_picture(record["png"]), **about)
    tables = stroke_tables(drawing)
    lines = [table[:2].T for table in tables]
    times = [table[2] if len(table) == 3 else None for table in tables]
    if record.get("canvas") is None:
        timed = any(len(table) == 3 for table in tables)
        reading.formats[f"Quick, Draw! {'raw' if timed else 'simplified'}"] += 1
        return Loose(quick_draw_tool(record), about, lines, times)

    reading.formats["sketchcomm NDJSON"] += 1
    canvas, widths = record["canvas"], record.get("pen_width", PEN_WIDTH)
    canvas = canvas if isinstance(canvas, list) else [canvas] * 2
    widths = widths if isinstance(widths, list) else [widths] * len(lines)
    if len(canvas) != 2 or not all(type(side) in (int, float) and side % 1 == 0 for side in canvas):
        raise InputError("canvas should be [width, height], in whole pixels.")
    if len(widths) != len(lines) or not all(type(width) in (int, float) for width in widths):
        raise InputError("pen_width should be one number, or one for each stroke.")
    strokes = tuple(map(Stroke, lines, map(float, widths), times))
    return Sketch(strokes=strokes, canvas=(int(canvas[0]), int(canvas[1])), **about)


def quick_draw_tool(fields: Container[str]) -> Tool:
    """Google's own records name a country. Other programs only borrow their layout."""
    return Tool(is_public="countrycode" in fields)


def stroke_tables(drawing: Any) -> list[np.ndarray]:
    """Each stroke as (2, n_points) or (3, n_points) float: x, y and perhaps time."""
    if not isinstance(drawing, list):
        raise InputError("the drawing should be a list of strokes.")
    check_point_count(len(drawing))
    tables = []
    for number, stroke in enumerate(drawing, 1):
        try:
            table = np.array(stroke, dtype=float)
            if table.ndim != 2 or len(table) not in (2, 3):
                raise ValueError
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(
                f"stroke {number} should be [xs, ys] or [xs, ys, times]: lists of numbers, all of"
                " one length."
            ) from error
        if table.size:
            tables.append(table)
    return tables


def to_line(sketch: Sketch) -> bytes:
    """A sketch as one line of our NDJSON."""
    record = _header(sketch)
    if "target" in sketch.labels:
        record.setdefault("word", sketch.labels["target"])
    widths = [float(stroke.width) for stroke in sketch.strokes] or [PEN_WIDTH]
    record["canvas"] = [int(side) for side in sketch.canvas]
    record["pen_width"] = widths[0] if len(set(widths)) == 1 else widths
    record["drawing"] = [
        [*np.ascontiguousarray(stroke.points.T), *_times(stroke)] for stroke in sketch.strokes
    ]
    if sketch.image is not None:
        record["png"] = data_url(sketch.image)
    return _dump(record, sketch) + b"\n"


def _times(stroke: Stroke) -> list[np.ndarray]:
    if stroke.times is None:
        return []
    is_whole = np.abs(stroke.times).max() < 2**53 and not (stroke.times % 1).any()
    return [np.ascontiguousarray(stroke.times, dtype=np.int64 if is_whole else float)]


def header_json(sketch: Sketch) -> str:
    """A sketch's id and labels as JSON, for formats that have no fields of their own."""
    return _dump(_header(sketch), sketch).decode()


def stored_labels(text: str, reading: Reading) -> dict[str, Any]:
    """The labels in `header_json`'s text. The id is left to the file's name."""
    record = parse_json(text)
    if not isinstance(record, dict):
        raise InputError("its stored labels are not a JSON object.")
    _check_version(record)
    labels = typed({k: v for k, v in record.items() if k not in {*_STRUCTURE, "key_id", "id"}})
    for label in labels:
        reading.credit(label, "stored labels")
    return labels


def parse_json(text: str | bytes) -> Any:
    try:
        # Unlike orjson, this takes the NaN that Python writes for a missing number.
        return from_json(text, cache_strings="keys")
    except ValueError as error:
        raise InputError(f"not valid JSON ({error}).") from error


def _header(sketch: Sketch) -> dict[str, Any]:
    clashes = (_STRUCTURE | {"key_id"}) & sketch.labels.keys()
    if clashes:
        raise InputError(f"Sketch {sketch.id} has a label named {min(clashes)}, which is reserved.")
    return {"key_id": sketch.id, **sketch.labels, "format_version": FORMAT_VERSION}


def _dump(record: dict[str, Any], sketch: Sketch) -> bytes:
    try:
        return orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise InputError(f"Cannot write the labels of sketch {sketch.id!r}: {error}.") from error


def _check_version(record: Mapping[str, Any]) -> None:
    version = record.get("format_version", FORMAT_VERSION)
    if type(version) is not int or version > FORMAT_VERSION:
        raise InputError(
            f"its format version is {str(version)[:20]}, and this sketchcomm reads up to"
            f" {FORMAT_VERSION}. Upgrade sketchcomm."
        )
