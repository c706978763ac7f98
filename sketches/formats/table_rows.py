"""What each row of a table of drawings holds, whatever its columns are called."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from plumbing import InputError, name_some

from ..canvas import Tool
from ..labelling import MISSING, USUAL_COLUMNS, typed
from ..sketch import CANVAS
from ..sources import NotSketches, Reading, Source, located
from . import cells
from .ndjson import quick_draw_tool

# Columns that describe the ink, and so do not become labels.
_INK_COLUMNS = {
    "strokes": ("svgdata", "svg", "svgstring", "svgarray", "strokes", "drawing", "paths", "path"),
    "picture": ("png", "pngstring", "pngdata", "imgdata", "picture"),
    "stroke": ("currstrokenum", "strokenum", "strokenumber", "strokeindex", "stroke"),
    "start": ("startstroketime",),
    "end": ("endstroketime",),
    "canvas_width": ("canvaswidth",),
    "canvas_height": ("canvasheight",),
    "pen_width": ("penwidth", "strokewidth"),
    "pen_colour": ("pencolor", "pencolour", "strokecolor", "strokecolour"),
    "trial_type": ("trialtype",),
}
_EMPTY = (None, "", *MISSING)
_LOOKS = {"strokes": cells.looks_like_strokes, "picture": cells.looks_like_picture}
_PAPER_JS, _SKETCHPAD = Tool(CANVAS), Tool((500, 500))

Record = tuple[str, dict[str, Any]]


@dataclass
class Row:
    """One stroke or one sketch. `picture` is base64 text."""

    place: str
    labels: dict[str, Any]
    ink: cells.Ink | None
    picture: str | None = None
    is_sketchpad: bool = False
    has_plain_id: bool = False
    lacks: str | None = None  # a column that groups strokes, if it is empty here
    order: float | None = None
    span: tuple[float, float] | None = None
    canvas: tuple[int, int] | None = None
    pen_width: float | None = None
    tool: Tool = _PAPER_JS


def read_rows(records: Iterable[Record], source: Source, reading: Reading) -> Iterator[Row]:
    """The rows that hold ink. Raises NotSketches, after the last, if none does."""
    names: Any = None
    all_names: dict[str, None] = {}
    used: set[str] = set()
    unread: dict[str, str] = {}
    n_rows = n_empty = 0
    for place, record in records:
        if record.keys() != names:
            names = record.keys()
            all_names |= dict.fromkeys(names)
            columns = reading.labelling.choose_columns(names, USUAL_COLUMNS | _INK_COLUMNS)
        values = {
            key: _bare(cell)
            for key, name in columns.items()
            if (cell := record[name]) == cell and (key not in _INK_COLUMNS or cell not in _EMPTY)
        }
        for key, looks_right in _LOOKS.items():
            if key in values and not looks_right(values[key]):
                cell = str(values.pop(key))[:40]
                unread.setdefault(key, f"{place}: {columns[key]} is {cell!r}, not a drawing.")
            elif key in values:
                used.add(key)
            # A column may hold counts or file names under such a name, but not among drawings.
            if key in used and key in unread:
                raise InputError(unread[key])
        if not values.keys() & _LOOKS.keys():
            if values.get("trial_type") == "sketchpad":
                raise InputError(f"{place}: this sketchpad trial saved neither strokes nor png.")
            n_empty += 1
            continue
        with located(place):
            row = _row(place, values, columns, source, reading)
        if row.is_sketchpad:
            row.tool = _SKETCHPAD
        elif row.ink and row.ink.format == cells.COLUMNS:
            row.tool = quick_draw_tool(names)
        n_rows += 1
        yield row
    if not all_names:
        raise NotSketches(f"{source.name} has no rows.")
    if not n_rows and unread:
        raise NotSketches(
            f"{next(iter(unread.values()))} A cell can hold SVG or its path data, a list of"
            " paths or strokes, or a base64 picture."
        )
    if not n_rows:
        raise NotSketches(
            f"{source.name} holds no sketches. Its columns are:"
            f" {name_some(filter(None, all_names), 20)}. If one holds drawings, name it"
            " with `columns=` strokes=COLUMN or picture=COLUMN."
        )
    with located(source.name):
        reading.labelling.check_columns(all_names)
    if n_empty:
        reading.note("rows that hold no drawing, passed over", source.path, n_empty)


def _bare(value: Any) -> Any:
    """MongoDB's exports wrap ids and numbers in their type, as in {"$oid": "5b4f"}."""
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("$"):
        return next(iter(value.values()))
    return value


def _row(
    place: str, values: dict[str, Any], columns: dict[str, str], source: Source, reading: Reading
) -> Row:
    def number(key: str) -> float | None:
        return _number(values[key], columns[key]) if key in values else None

    ink = cells.parse_ink(values["strokes"]) if "strokes" in values else None
    row = Row(place, typed({k: v for k, v in values.items() if k not in _INK_COLUMNS}), ink)
    for label in row.labels:
        reading.credit(label, f"column {columns[label]}")
    row.has_plain_id = columns.get("id", "").strip("_").lower() == "id"
    row.has_plain_id &= "id" not in reading.labelling.mapped
    row.is_sketchpad = values.get("trial_type") == "sketchpad"
    row.picture = values.get("picture")
    if ink is None:
        return row

    row.is_sketchpad |= ink.format == cells.EVENTS
    row.pen_width = number("pen_width")
    width, height = number("canvas_width"), number("canvas_height")
    if width and height:
        row.canvas = math.ceil(width), math.ceil(height)
    if "pen_colour" in values:
        ink.colours = [str(values["pen_colour"])] * len(ink.lines)
    if ink.format == cells.ONE_PATH:
        empty = (key for key in ("pair", "trial") if key in columns and key not in row.labels)
        row.lacks = next((columns[key] for key in empty), None)
        row.order, start, end = number("stroke"), number("start"), number("end")
        if "E+" in f"{values.get('start')} {values.get('end')}":
            reading.note("stroke times that a spreadsheet had rounded, left out", source.path)
        elif start is not None and end is not None:
            unit = 1000 if 1e9 < start < 1e10 else 1  # only Unix seconds are of this size
            row.span = start * unit, end * unit
    return row


def _number(value: Any, column: str) -> float:
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{column} is {str(value)[:40]!r}, not a number.")
    return number
