"""Sketches as SVG text."""

import re
from html import escape

import numpy as np
import orjson

from .formats.ndjson import header_json
from .formats.raster import encode_picture
from .sketch import DECIMALS, Sketch, Stroke

_NOT_XML = re.compile("[\ufffe\uffff]")


def path_data(stroke: Stroke, decimals: int = 1) -> str:
    """A stroke as a compact `d` attribute. A dot is a line of no length, for a round cap."""
    unit = 10**decimals
    # Steps between rounded positions, so that rounding never adds up along the stroke.
    steps = np.diff(np.rint(stroke.points * unit), axis=0, prepend=0) / unit + 0.0
    numbers = orjson.dumps(steps.ravel().tolist()).decode()[1:-1]  # many times quicker than str
    x, y, rest = f"{numbers},".replace(".0,", ",").split(",", 2)
    return f"M{x} {y}l{rest[:-1] or '0 0'}".replace(",", " ").replace(" -", "-")


def to_svg(sketch: Sketch) -> str:
    """A whole SVG document, with one path a stroke and the labels in `data-sketchcomm`."""
    width, height = sketch.canvas
    if sketch.image is not None:
        ink = [f'<image width="{width}" height="{height}" href="{encode_picture(sketch.image)}"/>']
    else:
        ink = [
            f'<path stroke-width="{stroke.width:.12g}" d="{path_data(stroke, DECIMALS)}"/>'
            for stroke in sketch.strokes
        ]
    header = _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):x}", header_json(sketch))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" fill="none" stroke="black" stroke-linecap="round"'
        f' stroke-linejoin="round" data-sketchcomm="{escape(header)}">'
    )
    return "\n".join([opening, *ink, "</svg>\n"])
