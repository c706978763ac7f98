"""SVG documents: each stroked subpath is a stroke, in document order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from fontTools.misc.transform import Identity, Transform
from lxml import etree

from plumbing import InputError

from ..canvas import Loose, Tool
from ..sketch import CANVAS, DECIMALS, MAX_CANVAS_SIDE, PEN_WIDTH, Sketch, Stroke
from ..sources import Reading, Source, located
from . import svg_geometry as geometry
from .ndjson import stored_labels
from .paths import Outlines
from .raster import decode_picture
from .svg_geometry import Size, length
from .svg_style import EFFECTS, INITIAL, Cascade, Style, is_transparent, paint

MAX_DEPTH = 200
# Both count each copy that `use` makes.
MAX_ELEMENTS = 200_000
MAX_CHARACTERS = 64_000_000

_NAMESPACE = "{http://www.w3.org/2000/svg}"
_RELATIVE = ("%", "vw", "vh", "vmin", "vmax")  # to a window, which a file does not have
_GROUPS = frozenset({"g", "a", "switch", "svg"})
_KNOWN = geometry.SHAPES | _GROUPS | {"use", "text", "flowRoot", "image"}


def read_svg(source: Source, reading: Reading) -> Iterator[Sketch | Loose]:
    content = source.read()
    with located(source.name):
        root = _parse(content)
        stored = root.get("data-sketchcomm")
        labels = {} if stored is None else stored_labels(stored, reading)
    if reading.labelling.names or not labels.keys() & {"pair", "target", "repetition"}:
        named = reading.name_labels(source)
        labels = labels | named if reading.labelling.names else named | labels
    about = {"id": labels.pop("id", source.id), "labels": labels, "origin": source.name}
    with located(source.name):
        try:
            sketch = _Document(root, source, reading).sketch(about)
        except RecursionError as error:
            raise InputError("its styles are nested too deeply.") from error
        except InputError:
            raise
        except (ArithmeticError, ValueError) as error:
            raise InputError("a number in it is too large or too small.") from error
    reading.formats["SVG"] += 1
    yield sketch


def _parse(content: bytes) -> Any:
    # Illustrator declares its namespaces as entities within the file; outside ones stay unread.
    parser = etree.XMLParser(
        resolve_entities="internal",
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(content.lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"not readable as SVG ({error.msg}).") from error
    if _tag(root) != "svg":
        raise InputError(f"not SVG: its outermost element is {root.tag}.")
    return root


def _tag(element: Any) -> str:
    return str(element.tag).removeprefix(_NAMESPACE)


def _link(element: Any) -> str:
    return str(element.get("href") or element.get("{http://www.w3.org/1999/xlink}href") or "")


@dataclass
class _Shape:
    data: str
    matrix: Transform
    width: float
    stroke: str
    fill: str
    line: int


class _Document:
    def __init__(self, root: Any, source: Source, reading: Reading) -> None:
        self._root, self._source, self._reading = root, source, reading
        self._cascade = Cascade(root)
        self._shapes: list[_Shape] = []
        self._pictures: list[str] = []
        self._n_elements = self._n_characters = 0

    def sketch(self, about: dict[str, Any]) -> Sketch | Loose:
        """The strokes and the canvas or, if all that it shows is one picture, that picture."""
        page, matrix, size = self._page()
        self._visit(self._root, INITIAL, matrix, size, depth=0)
        if not self._shapes and [link[:5] for link in self._pictures] == ["data:"]:
            return Sketch(image=decode_picture(self._pictures[0]), **about)
        self._note(
            "SVG widths and opacities that are not numbers, ignored", self._cascade.n_ignored
        )
        self._note("pictures within SVGs, left out", len(self._pictures))

        outlines, widths = Outlines(), []
        for shape in self._choose_shapes(PEN_WIDTH * max(page or CANVAS) / CANVAS[0]):
            with located(f"line {shape.line}"):
                widths += [round(shape.width, DECIMALS)] * outlines.add(shape.data, shape.matrix)
        lines = outlines.flatten()
        if page is None:
            return Loose(Tool(), about, lines)
        width, height = (max(1, math.ceil(side - 0.001)) for side in page)
        return Sketch(strokes=tuple(map(Stroke, lines, widths)), canvas=(width, height), **about)

    def _page(self) -> tuple[Size | None, Transform, Size]:
        """The page in pixels, if it has a size; the map to it; and its size in user units."""
        box = geometry.parse_view_box(self._root.get("viewBox", ""))
        texts = (self._root.get(name, "").strip() for name in ("width", "height"))
        width, height = (
            0 if t in ("", "auto") or t.endswith(_RELATIVE) else length(t, 0) for t in texts
        )
        if box:
            width = width or (height * box[2] / box[3] if height else box[2])
            height = height or width * box[3] / box[2]
        if not (0 < width < math.inf and 0 < height < math.inf):
            return None, Identity, CANVAS
        shrink = min(1, MAX_CANVAS_SIDE / max(width, height))
        if shrink < 1:
            self._note(f"SVG pages scaled down to {MAX_CANVAS_SIDE:,} px")
        matrix, size = _enter(self._root, Identity.scale(shrink), (width, height))
        return (width * shrink, height * shrink), matrix, size

    def _visit(
        self, element: Any, inherited: Style, matrix: Transform, size: Size, depth: int
    ) -> None:
        tag = _tag(element)
        self._check_limits(element, tag, depth)
        own = self._cascade.own_style(element)
        if own.get("display") == "none" or is_transparent(own.get("opacity", "1")):
            return
        style = inherited | own
        if "transform" in own:
            matrix = matrix.transform(geometry.own_transform(own, size))
        if not EFFECTS.isdisjoint(own) and any(own.get(e, "none") != "none" for e in EFFECTS):
            self._note("SVG clips, masks, filters and markers, not applied")

        children = element
        if tag in geometry.SHAPES:
            if style["visibility"] not in ("hidden", "collapse"):
                is_fixed = own.get("vector-effect") == "non-scaling-stroke"
                self._add_shape(element, style, matrix, size, is_fixed)
            return
        if tag == "image":
            self._pictures.append(_link(element))
            return
        if tag in ("text", "flowRoot"):
            self._note("SVG texts, left out")
            return
        if tag in ("use", "svg") and depth:
            x, y = (length(element.get(name, "0"), size[axis]) for axis, name in enumerate("xy"))
            matrix = matrix.translate(x, y)
            target = self._target(element) if tag == "use" else element
            if tag == "svg" or _tag(target) == "symbol":
                width, height = (
                    length(element.get(name) or target.get(name) or "100%", size[axis])
                    for axis, name in enumerate(("width", "height"))
                )
                matrix, size = _enter(target, matrix, (width, height))
            children = element if tag == "svg" else [target]
        if tag == "switch":  # shows its first alternative only
            usable = (c for c in element if _tag(c) in _KNOWN and not c.get("requiredExtensions"))
            children = islice(usable, 1)
        for child in children:
            if _tag(child) in _KNOWN or (tag == "use" and _tag(child) == "symbol"):
                self._visit(child, style, matrix, size, depth + 1)

    def _check_limits(self, element: Any, tag: str, depth: int) -> None:
        self._n_elements += len(element) + (tag == "use")
        self._n_characters += len("".join(element.values()))
        if depth > MAX_DEPTH:
            raise InputError(f"its elements nest over {MAX_DEPTH} deep, the limit.")
        if self._n_elements > MAX_ELEMENTS or self._n_characters > MAX_CHARACTERS:
            raise InputError(
                f"with the copies that `use` makes, its elements number over {MAX_ELEMENTS:,} or"
                f" hold over {MAX_CHARACTERS:,} characters, the limits."
            )

    def _target(self, use: Any) -> Any:
        link = _link(use)
        if not link.startswith("#") or link[1:] not in self._by_id:
            raise InputError(f"line {use.sourceline}: {link[:60]!r} is not within this file.")
        return self._by_id[link[1:]]

    @cached_property
    def _by_id(self) -> dict[str, Any]:
        return {element.get("id"): element for element in reversed(self._root.xpath("//*[@id]"))}

    def _add_shape(
        self, element: Any, style: Style, matrix: Transform, size: Size, is_fixed: bool
    ) -> None:
        tag = _tag(element)
        with located(f"line {element.sourceline}"):
            data = geometry.shape_path(tag, element.attrib, size)
            width = length(style["stroke-width"], geometry.diagonal(size))
        if not is_fixed:
            width *= math.sqrt(abs(matrix.xx * matrix.yy - matrix.xy * matrix.yx))
        stroke = paint(style, "stroke") if width >= 10**-DECIMALS else "none"
        fill = "none" if tag == "line" else paint(style, "fill")
        # A tinted page is no ink. Traced, it would put a frame in place of a blank drawing.
        is_first = not self._shapes
        if data.strip() and not (
            is_first and stroke == "none" and geometry.is_backdrop(tag, element.attrib, size)
        ):
            self._shapes.append(_Shape(data, matrix, width, stroke, fill, element.sourceline))
            if stroke != "none" and style["stroke-dasharray"] != "none":
                self._note("dashed SVG strokes, drawn solid")

    def _choose_shapes(self, pen: float) -> list[_Shape]:
        """The visible strokes or, where a drawing has none, whatever else it is made of."""
        dark = ("black", "colour")
        stroked = [shape for shape in self._shapes if shape.stroke in dark]
        white = [shape for shape in self._shapes if shape.stroke == "white"]
        filled = [s for s in self._shapes if s.stroke == "none" and s.fill in dark]
        if stroked:
            self._note("white SVG strokes among dark ones, left out", len(white))
        chosen = stroked or white
        if not chosen:
            self._note("filled SVG shapes in files with no strokes, traced in outline", len(filled))
            for shape in filled:
                shape.width = min(pen, 100)
            return filled
        self._note("SVG shapes with a fill and no stroke, left out", len(filled))
        self._note("coloured strokes, drawn in black", sum(s.stroke != "black" for s in chosen))
        self._note(
            "stroked SVG shapes, drawn without their fill", sum(s.fill != "none" for s in chosen)
        )
        return chosen

    def _note(self, what: str, count: int = 1) -> None:
        if count:
            self._reading.note(what, self._source.path, count)


def _enter(element: Any, matrix: Transform, size: Size) -> tuple[Transform, Size]:
    """The map and the size that hold inside an element with a viewport of this size."""
    box = geometry.parse_view_box(element.get("viewBox", ""))
    if box is None:
        return matrix, size
    inner = geometry.view_transform(box, size, element.get("preserveAspectRatio", ""))
    return matrix.transform(inner), (box[2], box[3])
