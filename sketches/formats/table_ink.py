"""A sketch from its rows in a table, checked against the picture that was saved beside them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from .. import artwork
from ..canvas import Loose
from ..rasterising import find_ink, render_sketch
from ..sketch import DECIMALS, MAX_CANVAS_SIDE, PEN_WIDTH, Sketch, Stroke, data_url, path_data
from ..sources import Reading
from . import cells, svg
from .raster import decode_picture
from .svg_style import BLACK, WHITE, Colour, Note, parse_colour
from .table_rows import Row

_SKETCHPAD_PEN = 2.0
_WIDEST_PEN = 80
_CLEARLY = 64  # shades by which two pictures of one drawing must differ for it to count
_MOST_DIFFERENT = 0.01  # of the ink's pixels


@dataclass
class _Pens:
    """What was drawn, erasers included. jsPsych's lines end square, so a tap leaves no ink."""

    strokes: list[Stroke]
    colours: list[Colour]
    is_sketchpad: bool

    def sketch(self, canvas: tuple[int, int], paper: Colour, about: dict[str, Any]) -> Sketch:
        inked = [s for s, colour in zip(self.strokes, self.colours, strict=True) if colour != paper]
        ends_show = self.is_sketchpad and any(
            stroke.width > _SKETCHPAD_PEN or not stroke.length for stroke in self.strokes
        )
        if paper == WHITE and set(self.colours) <= {BLACK} and not ends_show:
            return Sketch(strokes=tuple(inked), canvas=canvas, **about)
        numbers = iter(range(len(inked)))
        body = f'<path d="M-1e5-1e5H1e5V1e5H-1e5z" fill="{_spelled(paper)}"/>' + "".join(
            _path(s, colour, None if colour == paper else next(numbers), self.is_sketchpad)
            for s, colour in zip(self.strokes, self.colours, strict=True)
        )
        return Sketch(
            strokes=tuple(inked), canvas=canvas, svg=artwork.on_page(body, canvas), **about
        )


def build_sketch(rows: list[Row], about: dict[str, Any], reading: Reading) -> Sketch | Loose:
    """The sketch in these rows, which are in the order drawn."""
    first = rows[0]
    if first.ink is None:
        reading.formats[f"{cells.EVENTS if first.is_sketchpad else 'table'}, base64 picture"] += 1
        return Sketch(image=decode_picture(first.picture or ""), **about)
    kind = cells.EVENTS if first.is_sketchpad else first.ink.format or cells.PATH_LIST
    reading.formats[kind] += 1
    note = partial(reading.note, where=about["id"])
    usual_pen = _SKETCHPAD_PEN if first.is_sketchpad else PEN_WIDTH
    if kind == cells.DOCUMENT:
        return svg.as_sketch(svg.trace(artwork.parse(first.ink.markup.encode()), note), about)
    if any(row.ink and row.ink.markup for row in rows):
        sketch = _from_markup(rows, about, note)
        pens = _Pens(list(sketch.strokes), [BLACK] * len(sketch.strokes), False)
    else:
        pens = _from_lines(rows, usual_pen, note)
        sketch = pens.sketch(first.canvas or first.tool.canvas or (1, 1), WHITE, about)
    if picture := rows[-1].picture:
        canvas = first.canvas or reading.labelling.canvas_size
        usual = canvas or (None if first.is_sketchpad else first.tool.canvas)
        image = decode_picture(picture)
        if checked := _check(sketch, pens, image, usual, note, is_stated=bool(canvas)):
            return checked
    if first.canvas:
        return sketch
    lines, times = [s.points for s in sketch.strokes], [s.times for s in sketch.strokes]
    has_pen = first.pen_width or first.is_sketchpad or sketch.svg or first.ink.markup
    widths = [stroke.width for stroke in sketch.strokes] if has_pen else None
    return Loose(first.tool, about, lines, times, widths, sketch.svg)


def _timed(rows: list[Row], lines: list[list[np.ndarray]]) -> list[np.ndarray | None]:
    """The times of each row's lines, from the sketch's start."""
    began = min((row.span[0] for row in rows if row.span), default=0)
    times: list[np.ndarray | None] = []
    for row, own in zip(rows, lines, strict=True):
        if row.span and own:
            times += cells.spread_times(own, row.span[0] - began, row.span[1] - began)
        else:
            times += row.ink.times if row.ink and row.ink.times else [None] * len(own)
    return times


def _from_lines(rows: list[Row], usual_pen: float, note: Note) -> _Pens:
    inks = [row.ink for row in rows if row.ink]
    lines = [line for ink in inks for line in ink.lines]
    widths = [row.pen_width or usual_pen for row in rows if row.ink for _ in row.ink.lines]
    names = [name for ink in inks for name in ink.colours or ["black"] * len(ink.lines)]
    if not all(map(parse_colour, names)):
        note("sketches with a colour that is not one of CSS's, drawn in black")
    strokes = map(Stroke, lines, widths, _timed(rows, [ink.lines for ink in inks]))
    return _Pens(list(strokes), [parse_colour(n) or BLACK for n in names], rows[0].is_sketchpad)


def _from_markup(rows: list[Row], about: dict[str, Any], note: Note) -> Sketch:
    """Elements that were saved one by one, as a document with a line for each row."""
    document = (
        f'<svg fill="none" stroke="black" stroke-width="{rows[0].pen_width or PEN_WIDTH}"'
        ' stroke-linecap="round" stroke-linejoin="round">{}</svg>'
    ).format("\n".join(_markup(row.ink) for row in rows if row.ink))
    traced = svg.trace(artwork.parse(document.encode()), note, join=False)
    found, canvas = traced.strokes, rows[0].canvas or rows[0].tool.canvas or (1, 1)
    by_row: list[list[np.ndarray]] = [[] for _ in rows]
    for line, row in zip(found.lines, found.rows, strict=True):
        by_row[min(row or 1, len(rows)) - 1].append(line)
    strokes = tuple(map(Stroke, found.lines, found.widths, _timed(rows, by_row)))
    picture = traced.svg and artwork.moved(traced.svg, 1, np.zeros(2), canvas)
    return Sketch(strokes=strokes, canvas=canvas, svg=picture, **about)


def _markup(ink: cells.Ink) -> str:
    paths = (f'<path d="{path_data(Stroke(line), DECIMALS)}"/>' for line in ink.lines)
    return ink.markup or "".join(paths)


def _spelled(colour: Colour) -> str:
    return "rgba({},{},{},{:.4f})".format(*colour)


def _path(stroke: Stroke, colour: Colour, number: int | None, is_square: bool = False) -> str:
    mark = "" if number is None else f' {artwork.STROKES}="{number}"'
    return (
        f'<path d="{path_data(stroke, DECIMALS)}" fill="none" stroke="{_spelled(colour)}"'
        f' stroke-width="{stroke.width:g}" stroke-linecap="{"butt" if is_square else "round"}"'
        f' stroke-linejoin="round"{mark}/>'
    )


def _check(
    sketch: Sketch,
    pens: _Pens,
    image: np.ndarray,
    usual: tuple[int, int] | None,
    note: Note,
    *,
    is_stated: bool,
) -> Sketch | None:
    """The sketch as its own picture shows it, or None if that is no picture of these strokes.

    The picture gives the canvas, the paper and the pen. If ours still differs, it is used.
    """
    about = {"id": sketch.id, "labels": sketch.labels, "origin": sketch.origin}
    ink, ground = find_ink(image)
    red, green, blue = np.broadcast_to(ground.ravel(), 3).tolist()
    paper = (red, green, blue, 1)
    marks = [s for s, colour in zip(pens.strokes, pens.colours, strict=True) if colour != paper]
    # A page may be shown larger than its canvas, or on a screen of doubled pixels.
    scales = [image.shape[1] / usual[0]] if usual else [1.0]
    scales += [1, 2, 3] if usual and not is_stated else []
    shares = [_share_on(ink, marks, scale) for scale in scales]
    scale = next(s for s, share in zip(scales, shares, strict=True) if share >= 0.9 * max(shares))
    canvas = (round(image.shape[1] / scale), round(image.shape[0] / scale))
    if not 1 <= min(canvas) <= max(canvas) <= MAX_CANVAS_SIDE:
        return None
    image = cv2.resize(image, canvas, interpolation=cv2.INTER_AREA)
    is_traced = sketch.svg and not pens.is_sketchpad and set(pens.colours) <= {BLACK}
    if is_traced and sketch.svg:
        ours = replace(sketch, canvas=canvas, svg=artwork.moved(sketch.svg, 1, np.zeros(2), canvas))
    else:
        ours = pens.sketch(canvas, paper, about)
    if _agree(ours, image):
        return ours
    if max(shares) < 0.2 and any(stroke.length for stroke in marks):
        note("saved pictures that do not show their sketch's strokes, set aside")
        return pens.sketch(canvas, WHITE, about) if pens.is_sketchpad else None
    if not is_traced:
        ours = _with_measured_pens(pens, image, paper).sketch(canvas, paper, about)
        if _agree(ours, image):
            return ours
    note("sketches whose saved picture shows more or less than their strokes, and is used")
    return replace(ours, svg=_behind_strokes(image, ours))


def _along(stroke: Stroke, most: int = 40) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced places on a stroke, and the direction across it at each, as complex numbers."""
    points = stroke.points @ np.array([1, 1j])
    along = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
    count = int(np.clip(along[-1] / 4, 1, most))
    at = (np.arange(count) + 0.5) * along[-1] / count
    behind, here, ahead = (np.interp(at + step, along, points) for step in (-1, 0, 1))
    return here, 1j * np.exp(1j * np.angle(ahead - behind))


def _sample(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    x, y = (np.asarray(part - 0.5, np.float32) for part in (places.real, places.imag))
    return cv2.remap(image.astype(np.float32), x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _share_on(ink: np.ndarray, strokes: list[Stroke], scale: float) -> float:
    if not strokes:
        return 0
    places = np.concatenate([_along(stroke)[0] for stroke in strokes])[:30_000]
    return float((_sample(ink, places[None] * scale) > 0.3).mean())


def _as_colour(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def _agree(sketch: Sketch, theirs: np.ndarray) -> bool:
    """Whether two pictures have as much ink as each other, in the same places to within a pixel."""
    ours = render_sketch(sketch)
    at_ends = 0.4 * sum(stroke.width**2 for stroke in sketch.strokes)  # round or square
    inks = [find_ink(image) for image in (ours, theirs)]
    amounts = [
        np.abs(_as_colour(image).astype(np.int16) - _as_colour(ground)).sum()
        for image, (_, ground) in zip((ours, theirs), inks, strict=True)
    ]
    near, n_different = np.ones((3, 3), np.uint8), 0
    for one, other in ((ours, theirs), (theirs, ours)):
        one, other = _as_colour(one), _as_colour(other)
        beyond = cv2.max(
            cv2.subtract(one, cv2.dilate(other, near)), cv2.subtract(cv2.erode(other, near), one)
        )
        n_different += int((beyond > _CLEARLY).any(axis=2).sum())
    is_as_much = abs(amounts[0] - amounts[1]) <= 0.1 * max(amounts)
    return bool(is_as_much and n_different <= at_ends + _MOST_DIFFERENT * inks[1][0].sum())


def _with_measured_pens(pens: _Pens, image: np.ndarray, paper: Colour) -> _Pens:
    """Each stroke as wide as the picture shows it. One that is hard to measure is as the rest."""
    step, image = 0.5, _as_colour(image)
    reach = np.arange(0, _WIDEST_PEN / 2, step) + step / 2
    measured = []
    for stroke, colour in zip(pens.strokes, pens.colours, strict=True):
        contrast = np.subtract(colour[:3], paper[:3]) * colour[3]
        if not contrast.any() or stroke.length < 4:
            measured.append(np.nan)
            continue
        here, across = _along(stroke)
        widths = np.zeros(len(here))
        for side in (across, -across):
            shades = _sample(image, here[:, None] + side[:, None] * reach) - paper[:3]
            cover = np.clip(shades @ contrast / (contrast @ contrast), 0, 1)
            # From the middle outward, until the ink gives way to what lies around it.
            is_ink = np.logical_and.accumulate(
                cover > np.median(cover[:, -8:]) * 0.9 + 0.05, axis=1
            )
            widths += (cover * is_ink).sum(axis=1) * step
        # Crossings only ever add to a width.
        measured.append(np.quantile(widths[widths > 0.4], 0.35) if (widths > 0.4).any() else np.nan)
    if np.isnan(measured).all():
        return pens
    usual = np.nanmedian(measured)
    chosen = [own if abs(own - usual) > 0.3 * usual + 0.5 else usual for own in measured]
    strokes = [
        replace(s, width=max(0.5, round(2 * w) / 2))
        for s, w in zip(pens.strokes, chosen, strict=True)
    ]
    return replace(pens, strokes=strokes)


def _behind_strokes(image: np.ndarray, sketch: Sketch) -> str:
    """A saved picture from which strokes can be removed.

    It shows through a band along each stroke, over a copy in which all the bands are painted out.
    """
    bands = tuple(replace(stroke, width=stroke.width + 2) for stroke in sketch.strokes)
    covered = render_sketch(Sketch("", bands, sketch.canvas)) < 255
    ground = cv2.inpaint(image, covered.view(np.uint8), 2, cv2.INPAINT_TELEA)
    size = 'width="{}" height="{}"'.format(*sketch.canvas)
    mask = "".join(_path(replace(s, width=s.width + 2), WHITE, n) for n, s in enumerate(bands))
    body = (
        f'<mask id="strokes" maskUnits="userSpaceOnUse" x="0" y="0" {size}>{mask}</mask>'
        f'<image {size} href="{data_url(ground)}"/>'
        f'<image {size} href="{data_url(image)}" mask="url(#strokes)"/>'
    )
    return artwork.on_page(body, sketch.canvas)
