"""The ink in one cell of a table: path data, SVG, pen events or lists of points."""

import ast
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from plumbing import InputError

from .ndjson import lines_and_times
from .paths import Outlines

ONE_PATH = "paper.js, a row a stroke"
PATH_LIST = "paper.js, a row a sketch"
EVENTS = "jsPsych sketchpad"
DOCUMENT = "SVG in a table"
COLUMNS = "Quick, Draw! in a table"

_PATH = re.compile(r"[Mm]\s*[-+.\d]+[\s,-]|<(path|polyline|g|svg|\?xml)\b")
_PICTURE = re.compile(r"data:image/|iVBORw0KGgo|/9j/")
_MAX_PYTHON_CHARACTERS = 4_000_000


@dataclass
class Ink:
    """Strokes in their own coordinates. `format` is None for an empty list, which fits any.

    Where the cell holds SVG elements, `markup` stands in place of the lines.
    """

    format: str | None
    lines: list[np.ndarray]
    times: list[np.ndarray | None]
    colours: list[str] = field(default_factory=list)
    markup: str = ""


def looks_like_strokes(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.startswith("[") or bool(_PATH.match(cell))
    return isinstance(cell, list)


def looks_like_picture(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_PICTURE.match(cell))


def parse_ink(cell: str | list[Any]) -> Ink:
    if isinstance(cell, str) and not cell.startswith("["):
        return _from_paths([cell], ONE_PATH)
    strokes = _parse_list(cell) if isinstance(cell, str) else cell
    if not any(strokes):
        return Ink(None, [], [])
    if all(isinstance(stroke, str) for stroke in strokes):
        return _from_paths(strokes, PATH_LIST)
    if any(
        isinstance(stroke, list) and stroke and isinstance(stroke[0], dict) for stroke in strokes
    ):
        return _from_events(strokes)
    return Ink(COLUMNS, *lines_and_times(strokes))


def spread_times(lines: list[np.ndarray], start: float, end: float) -> list[np.ndarray]:
    """Times for lines of which only the start and end are known: an even pace along them."""
    points = np.concatenate(lines)
    along = np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])
    share = along / along[-1] if along[-1] else np.linspace(0, 1, len(points))
    times = (start + share * (end - start)).round()
    return np.split(times, np.cumsum([len(line) for line in lines])[:-1])


def _parse_list(text: str) -> list[Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        if len(text) > _MAX_PYTHON_CHARACTERS:
            raise InputError("the list of strokes is not valid JSON.") from None
        try:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError) as error:
            raise InputError(
                f"the list of strokes is neither JSON nor Python; it ends {text[-20:]!r}."
                " A spreadsheet cuts cells off at 32,767 characters."
            ) from error
    if not isinstance(value, list):
        raise InputError("the strokes are not one list.")
    return value


def _from_paths(paths: list[str], kind: str) -> Ink:
    if any(path.startswith("<") for path in paths):
        is_document = len(paths) == 1 and paths[0].startswith(("<svg", "<?xml"))
        return Ink(
            DOCUMENT if is_document else kind, [], [], markup=" ".join(" ".join(paths).split())
        )
    outlines = Outlines()
    for path in paths:
        if not outlines.add(path)[1]:
            raise InputError(f"{path[:60]!r} is not valid SVG path data.")
    lines = outlines.flatten()
    return Ink(kind, lines, [None] * len(lines))


def _from_events(strokes: list[Any]) -> Ink:
    ink = Ink(EVENTS, [], [])
    for number, events in enumerate(strokes, 1):
        try:
            placed = [event for event in events if event.get("action") != "end"]
            if not placed:
                continue
            line = np.array([(float(event["x"]), float(event["y"])) for event in placed])
            stamps = [float(event["t"]) for event in events if event.get("t") is not None]
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"stroke {number} is not a list of events with x and y.") from error
        if not np.isfinite([*line.ravel(), *stamps]).all():
            raise InputError(f"stroke {number} holds something that is not a finite number.")
        times = None
        if len(stamps) in (len(line), len(line) + 1) and all("t" in event for event in placed):
            times = np.array(stamps[: len(line)])
            # A closing tap takes its pen-up time, so that the drawing keeps its duration.
            if len(line) == 1 and 1 < number == len(strokes):
                times = np.array(stamps[-1:])
        elif stamps:
            (times,) = spread_times([line], stamps[0], stamps[-1])
        ink.lines.append(line)
        ink.times.append(times)
        ink.colours.append(str(placed[0].get("color", "black")))
    return ink
