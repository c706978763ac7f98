"""Quick, Draw!'s layout, one sketch a record, and ours, which adds fields to it."""

import zlib
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import orjson
from pydantic_core import from_json

from plumbing import InputError

from .. import artwork
from ..canvas import Loose, Tool
from ..labelling import typed
from ..sketch import PEN_WIDTH, Sketch, Stroke, check_point_count, data_url
from ..sources import Reading
from .raster import decode_picture

# Only a sketch with a true picture is written as version 2, so the rest open in older releases.
FORMAT_VERSION = 2
ARTWORK = "picture_svg"

_STRUCTURE = frozenset({"drawing", "canvas", "pen_width", "png", ARTWORK, "format_version"})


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
    if record.get("canvas") is not None:
        reading.formats["sketchcomm NDJSON"] += 1
        return on_canvas(record, about)
    lines, times = lines_and_times(drawing)
    is_raw = any(one is not None for one in times)
    reading.formats[f"Quick, Draw! {'raw' if is_raw else 'simplified'}"] += 1
    return Loose(quick_draw_tool(record), about, lines, times)


def on_canvas(record: Mapping[str, Any], about: dict[str, Any]) -> Sketch:
    """The sketch in a record that states its canvas."""
    lines, times = lines_and_times(record["drawing"])
    canvas, widths = record.get("canvas"), record.get("pen_width", PEN_WIDTH)
    canvas = canvas if isinstance(canvas, list) else [canvas] * 2
    widths = widths if isinstance(widths, list) else [widths] * len(lines)
    if len(canvas) != 2 or not all(type(side) in (int, float) and side % 1 == 0 for side in canvas):
        raise InputError("canvas should be [width, height], in whole pixels.")
    if len(widths) != len(lines) or not all(type(width) in (int, float) for width in widths):
        raise InputError("pen_width should be one number, or one for each stroke.")
    strokes = tuple(map(Stroke, lines, map(float, widths), times))
    size, svg = (int(canvas[0]), int(canvas[1])), record.get(ARTWORK)
    svg = artwork.checked(str(svg), size) if svg else None
    return Sketch(strokes=strokes, canvas=size, svg=svg, **about)


def quick_draw_tool(fields: Container[str]) -> Tool:
    """Google's own records name a country. Other programs only borrow their layout."""
    return Tool(is_public="countrycode" in fields)


def lines_and_times(drawing: Any) -> tuple[list[np.ndarray], list[np.ndarray | None]]:
    """Each stroke's points, (n_points, 2) float, and their times if it has them."""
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
    return [t[:2].T for t in tables], [t[2] if len(t) == 3 else None for t in tables]


def to_line(sketch: Sketch) -> bytes:
    """A sketch as one line of our NDJSON."""
    record = _header(sketch)
    if "target" in sketch.labels:
        record.setdefault("word", sketch.labels["target"])
    record |= _ink(sketch)
    if sketch.image is not None:
        record["png"] = data_url(sketch.image)
    if sketch.svg:
        record[ARTWORK] = sketch.svg
    return _dump(record, sketch) + b"\n"


def _ink(sketch: Sketch) -> dict[str, Any]:
    widths = [float(stroke.width) for stroke in sketch.strokes] or [PEN_WIDTH]
    return {
        "canvas": [int(side) for side in sketch.canvas],
        "pen_width": widths[0] if len(set(widths)) == 1 else widths,
        "drawing": [[*np.ascontiguousarray(s.points.T), *_times(s)] for s in sketch.strokes],
    }


def _times(stroke: Stroke) -> list[np.ndarray]:
    if stroke.times is None:
        return []
    is_whole = np.abs(stroke.times).max() < 2**53 and not (stroke.times % 1).any()
    return [np.ascontiguousarray(stroke.times, dtype=np.int64 if is_whole else float)]


def header_json(sketch: Sketch) -> str:
    """What an SVG has no place for: the id, the labels, and the strokes behind a true picture."""
    behind = _ink(sketch) | {"checksum": checksum(sketch.svg)} if sketch.svg else {}
    return _dump(_header(sketch) | behind, sketch).decode()


def checksum(svg: str) -> int:
    return zlib.crc32(svg.encode())


def read_header(text: str | None) -> dict[str, Any]:
    """The record in `header_json`'s text, if a file has one."""
    record = {} if text is None else parse_json(text)
    if not isinstance(record, dict):
        raise InputError("its stored labels are not a JSON object.")
    _check_version(record)
    return record


def stored_labels(header: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    """The labels in a header. The id is left to the file's name."""
    others = {*_STRUCTURE, "key_id", "id", *["checksum"] * ("drawing" in header)}
    labels = typed({name: value for name, value in header.items() if name not in others})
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
    return {"key_id": sketch.id, **sketch.labels, "format_version": 2 if sketch.svg else 1}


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
