"""SVG documents: the strokes in them and, where plain strokes are not all, their true picture.

resvg draws that picture. The document is first rid of what resvg reads otherwise than a browser,
and each copy that `use` makes is written out, so that any one stroke can be taken away.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from fontTools.misc.transform import Identity, Transform

from plumbing import InputError

from .. import artwork
from ..canvas import Found, Loose, Tool
from ..sketch import CANVAS, DECIMALS, MAX_CANVAS_SIDE, Sketch, Stroke
from ..sources import Reading, Source, leave_file, located
from . import ndjson
from . import svg_geometry as geometry
from . import svg_style as styles
from .paths import Outlines, Subpath
from .raster import decode_picture
from .svg_geometry import Size, length
from .svg_strokes import Shape, Strokes, find_strokes
from .svg_style import MALFORMED, UNSURE, WHITE, Colour, Note, Style

MAX_DEPTH = 200
# Both count each copy that `use` makes.
MAX_ELEMENTS = 200_000
MAX_CHARACTERS = 64_000_000

_NAMESPACE = "{http://www.w3.org/2000/svg}"
_SHOWN = geometry.SHAPES | {"g", "a", "switch", "svg", "use", "text", "image"}
_LIVE = frozenset(
    {"foreignObject", "script", "set", "animate", "animateTransform", "animateMotion"}
)


@dataclass
class Traced:
    """A document's strokes. `canvas` is None if it has no size, and `svg` if they are plain."""

    strokes: Strokes
    canvas: tuple[int, int] | None
    svg: str | None
    has_pictures: bool  # or words, which are not strokes either


def read_svg(source: Source, reading: Reading) -> Iterator[Found]:
    content = source.read()
    if reading.defers and _has_page(content):
        yield leave_file(read_svg, source, content)
        return
    with located(source.name):
        root = artwork.parse(content)
        header = ndjson.read_header(root.get("data-sketchcomm"))
        labels = ndjson.stored_labels(header, reading)
    if reading.labelling.names:
        labels |= reading.name_labels(source)
    elif not labels.keys() & {"pair", "target", "repetition"}:
        labels = reading.name_labels(source) | labels
    about = {"id": labels.pop("id", source.id), "labels": labels, "origin": source.name}
    with located(source.name):
        note = partial(reading.note, where=source.path)
        ours = _as_written(root, header, about) if header else None
        sketch = ours or as_sketch(trace(root, note, join=not header), about)
    reading.formats["SVG"] += 1
    yield sketch


def _has_page(content: bytes) -> bool:
    """Without one, a drawing's size depends on the others. Faults are left to the full reading."""
    try:
        return _Document(artwork.parse(content), lambda _: None).page() is not None
    except (InputError, RecursionError, ArithmeticError, ValueError):
        return False


def _as_written(root: Any, header: dict[str, Any], about: dict[str, Any]) -> Sketch | None:
    """What our own file holds, if that is more than paths and nobody has drawn in it since."""
    if "drawing" in header:
        sketch = ndjson.on_canvas(header, about)
        svg = artwork.on_page("".join(map(artwork.inert, root)), sketch.canvas)
        if ndjson.checksum(svg) == header.get("checksum"):
            return ndjson.on_canvas(header | {ndjson.ARTWORK: svg}, about)
    elif [_tag(child) for child in root] == ["image"] and _link(root[0]).startswith("data:"):
        return Sketch(image=decode_picture(_link(root[0])), **about)
    return None


def trace(root: Any, note: Note, *, join: bool = True) -> Traced:
    """Read a parsed document, which is altered on the way. `join` mends lines saved in pieces."""
    try:
        return _Document(root, note).trace(join)
    except RecursionError as error:
        raise InputError("its styles are nested too deeply.") from error
    except InputError:
        raise
    except (ArithmeticError, ValueError) as error:
        raise InputError("a number in it is too large or too small.") from error


def as_sketch(traced: Traced, about: dict[str, Any]) -> Sketch | Loose:
    """A document with no strokes, but a picture or words, is a picture."""
    lines, widths, canvas = traced.strokes.lines, traced.strokes.widths, traced.canvas
    if traced.svg and traced.has_pictures and not lines:
        return Sketch(image=artwork.draw(traced.svg, canvas or CANVAS), **about)
    if canvas is None:
        return Loose(Tool(), about, lines, widths=widths, svg=traced.svg)
    return Sketch(strokes=tuple(map(Stroke, lines, widths)), canvas=canvas, svg=traced.svg, **about)


def _tag(element: Any) -> str:
    return str(element.tag).removeprefix(_NAMESPACE)


def _link(element: Any) -> str:
    link = element.get("href") or element.get("{http://www.w3.org/1999/xlink}href") or ""
    return str(link).strip()


class _Document:
    def __init__(self, root: Any, note: Note) -> None:
        self._root, self._note = root, note
        self._outlines = Outlines()
        self._shapes: list[Shape] = []
        self._paper: Colour | None = WHITE
        self._is_plain, self._has_pictures = True, False
        self._by_id: dict[str, Any] = {}
        elements = list(root.iter())
        tags = {str(tag).removeprefix(_NAMESPACE) for tag in {one.tag for one in elements}}
        if "use" in tags:  # copies are made from the document as it is now
            self._by_id = {one.get("id"): one for one in deepcopy(root).xpath("//*[@id]")[::-1]}
        n_elements, n_characters = self._weigh(root, 0, {}) if self._by_id else (len(elements), 0)
        if n_elements > MAX_ELEMENTS or n_characters > MAX_CHARACTERS:
            raise InputError(
                f"with the copies that `use` makes, its elements number over {MAX_ELEMENTS:,} or"
                f" hold over {MAX_CHARACTERS:,} characters, the limits."
            )
        self._cascade = None
        if "style" in tags or any(element.get("style") for element in elements):
            self._cascade = styles.Cascade(root, note)
            self._cascade.inline(root)
        if tags & _LIVE:
            note(UNSURE)

    def trace(self, join: bool) -> Traced:
        root = self._root
        page = self.page()
        size = page or CANVAS
        shrink = min(1, MAX_CANVAS_SIDE / max(size))
        if shrink < 1:
            self._note(f"SVG pages scaled down to {MAX_CANVAS_SIDE:,} px")
        width, height = (max(1, math.ceil(side * shrink - 0.001)) for side in size)
        outer = Identity if shrink == 1 else Identity.scale(shrink)
        if is_turned := root.get("transform") is not None:
            # A browser treats the outermost element as a box, which turns about its middle.
            own = {"transform-origin": "center"} | styles.own_style(root, self._note)
            outer = outer.transform(self._take_transform(root, own, size))
            self._is_plain = False
        background = styles.parse_colour(root.get("background-color", "none"))
        self._paper = background if background and background[3] else WHITE
        if self._paper == WHITE:
            root.attrib.pop("background-color", None)
        matrix, self._inner_size = _enter(root, outer, size)
        self._visit(root, styles.INHERITED, matrix, self._inner_size, depth=0)

        lines = self._outlines.flatten()
        strokes = find_strokes(self._shapes, lines, self._paper, width * height, join=join)
        canvas = page and (width, height)
        if self._is_plain and strokes.is_plain:
            return Traced(strokes, canvas, None, False)
        if not strokes.lines and any(shape.stroke for shape in self._shapes):
            self._note("SVGs whose only ink has the page's colour")
        self._mark_strokes(lines)
        styles.spell_colours(root)
        _set_viewport(root, size)
        root.attrib.update({"x": "0", "y": "0", "overflow": "hidden" if is_turned else "visible"})
        paper = root.attrib.pop("background-color", "")
        body = f'<path d="M-1e5-1e5H1e5V1e5H-1e5z" fill="{paper}"/>' * bool(paper and background)
        body += f'<g transform="{geometry.spelled(outer)}">{artwork.inert(root)}</g>'
        return Traced(strokes, canvas, artwork.on_page(body, (width, height)), self._has_pictures)

    def page(self) -> Size | None:
        """The page in pixels, if it has a size."""
        box = geometry.parse_view_box(self._root.get("viewBox", ""))
        texts = (self._root.get(name, "").strip() for name in ("width", "height"))
        width, height = (0 if geometry.is_relative(t) else self._length(t, 0) for t in texts)
        if box:
            width = width or (height * box[2] / box[3] if height else box[2])
            height = height or width * box[3] / box[2]
        return (width, height) if 0 < width < math.inf and 0 < height < math.inf else None

    def _visit(
        self, element: Any, inherited: Style, matrix: Transform, size: Size, depth: int
    ) -> None:
        tag = _tag(element)
        _check_depth(depth)
        own = styles.own_style(element, self._note)
        if own.get("display") == "none" or ("opacity" in own and length(own["opacity"], 1) <= 0):
            return
        if not styles.EFFECTS.isdisjoint(own):
            effects = {own[name] for name in styles.EFFECTS.intersection(own)}
            self._is_plain &= effects <= styles.NO_EFFECT
            is_nested = size != self._inner_size
            if own.get("filter", "none") != "none" or (is_nested and "mask" in own):
                self._note(UNSURE)
        style, local = inherited | own, Identity
        if "transform" in own:
            local = self._take_transform(element, own, size)
        if tag == "use":
            local = local.transform(self._write_out(element, size))
        if local is not Identity:
            element.set("transform", geometry.spelled(local))
            matrix = matrix.transform(local)

        if tag in geometry.SHAPES:
            if style["visibility"] not in ("hidden", "collapse"):
                is_fixed = own.get("vector-effect") == "non-scaling-stroke"
                self._add_shape(element, style, matrix, size, local if is_fixed else None)
            return
        if tag in ("image", "text"):
            self._add_picture(element, tag)
            return
        if tag == "svg" and depth:
            self._is_plain = False  # it clips what it holds
            x, y = self._pair(element, ("x", "y"), "0", size)
            size = self._pair(element, ("width", "height"), "100%", size)
            _set_viewport(element, size)
            matrix, size = _enter(element, matrix.translate(x, y), size)
        self._visit_children(element, style, matrix, size, depth + 1)

    def _visit_children(
        self, parent: Any, style: Style, matrix: Transform, size: Size, depth: int
    ) -> None:
        is_switch = _tag(parent) == "switch"  # which shows its first alternative only
        is_chosen, pen = False, None
        for child in list(parent):
            look = dict(child.items(), tag=child.tag)
            data = look.pop("d", "")
            if look == pen and data:  # most drawings are many paths from one pen
                last = self._shapes[-1]
                if subpaths := self._add_path(child, data, matrix):
                    self._shapes.append(
                        Shape(
                            child, subpaths, last.width, last.stroke, last.fill, last.cap, last.join
                        )
                    )
                continue
            if _tag(child) not in _SHOWN:
                continue
            if is_chosen or not _is_wanted(child):
                child.set("display", "none")
                continue
            is_chosen, n_before = is_switch, len(self._shapes)
            self._visit(child, style, matrix, size, depth)
            is_same = (
                len(child.attrib) == len(look) and look.keys() - {"tag"} <= styles.INHERITED.keys()
            )
            is_drawn = _tag(child) == "path" and len(self._shapes) > n_before
            pen = look if is_same and is_drawn and self._is_plain and not is_switch else None
        if is_switch:
            parent.tag = "g"

    def _add_path(self, element: Any, data: str, matrix: Transform) -> list[Subpath]:
        with located(f"line {element.sourceline}"):
            subpaths, is_whole = self._outlines.add(data, matrix)
        if not is_whole:
            self._note(MALFORMED)
        return subpaths

    def _weigh(self, element: Any, depth: int, known: dict[Any, np.ndarray]) -> np.ndarray:
        """How many elements and characters it has, with the copies that `use` would make."""
        _check_depth(depth)
        if element not in known:
            inside = [self._by_id.get(_link(element)[1:])] if _tag(element) == "use" else element
            weights = (self._weigh(one, depth + 1, known) for one in inside if one is not None)
            known[element] = sum(weights, np.array([1.0, len("".join(element.values()))]))
        return known[element]

    def _take_transform(self, element: Any, own: Style, size: Size) -> Transform:
        for name in ("transform", "transform-origin"):
            element.attrib.pop(name, None)
        if own.get("transform-box", "view-box") != "view-box":
            raise InputError(f"transform-box: {own['transform-box'][:20]} is not supported.")
        try:
            return geometry.own_transform({"transform": "none"} | own, size)
        except InputError:
            self._note(UNSURE)
            return Identity

    def _length(self, text: str, whole: float) -> float:
        try:
            return length(text, whole)
        except InputError:
            self._note(UNSURE if "(" in text else MALFORMED)
            return 0

    def _pair(self, element: Any, names: tuple[str, str], default: str, size: Size) -> Size:
        texts = (element.get(name, "").replace("auto", "") or default for name in names)
        across, down = map(self._length, texts, size)
        return across, down

    def _write_out(self, use: Any, size: Size) -> Transform:
        """Make a `use` a group that holds a copy of its target. Returns the copy's shift."""
        link = _link(use)
        use.tag, use[:] = "g", []
        target = self._by_id.get(link[1:]) if link.startswith("#") else None
        if target is None:
            self._note(MALFORMED if link.startswith("#") else "files named within SVGs, not read")
            return Identity
        copy = deepcopy(target)
        if self._cascade:
            self._cascade.inline(copy, use)
        for element in copy.iter():
            element.attrib.pop("id", None)
        if _tag(copy) in ("svg", "symbol"):
            copy.tag = "svg"
            copy.attrib.update({n: use.get(n) for n in ("width", "height") if use.get(n)})
        use.append(copy)
        return Identity.translate(*self._pair(use, ("x", "y"), "0", size))

    def _add_picture(self, element: Any, tag: str) -> None:
        link = _link(element)
        if tag == "text":
            if not "".join(element.itertext()).strip():
                return
            self._note("SVG texts, drawn in one font")
        elif not link.startswith("data:image/"):
            self._note("files named within SVGs, not read")
            return
        elif link.startswith("data:image/svg"):
            self._note(UNSURE)
        else:
            decode_picture(link)  # resvg would pass over a broken one in silence
        if tag == "image" and not self._shapes:
            self._paper = None
        self._is_plain, self._has_pictures = False, True

    def _add_shape(
        self, element: Any, style: Style, matrix: Transform, size: Size, fixed: Transform | None
    ) -> None:
        """`fixed` is the shape's own transform, if its pen is not to be scaled."""
        tag = _tag(element)
        width = length(style["stroke-width"], geometry.diagonal(size))
        stretch = math.sqrt(abs(matrix.xx * matrix.yy - matrix.xy * matrix.yx))
        width *= stretch if fixed is None else 1
        stroke = styles.paint(style, "stroke") if width >= 10**-DECIMALS else None
        fill = None if tag == "line" else styles.paint(style, "fill")
        has_markers = any(style.get(name, "none") != "none" for name in styles.MARKERS)
        if has_markers and tag in ("rect", "circle", "ellipse"):  # which only resvg gives them
            element.attrib.update(dict.fromkeys(styles.MARKERS, "none"))
            has_markers = False
        if not (stretch and (stroke or fill or has_markers)):
            return
        data = geometry.shape_path(tag, element.attrib, size, self._length)
        subpaths = self._add_path(element, data, matrix)
        if has_markers and (fixed is not None or any(part.is_closed for part in subpaths)):
            self._note(UNSURE)
        if (
            fixed is not None
        ):  # resvg lacks such pens, so the path is moved onto the page beforehand
            if "url(" in style["fill"] + style["stroke"] or not {"mask", "clip-path"}.isdisjoint(
                element.attrib
            ):
                self._note(UNSURE)
            element.tag = "path"
            element.set("d", self._outlines.spell(subpaths, placed=True))
            element.set("transform", geometry.spelled(fixed.transform(matrix.inverse())))
        elif stroke and matrix is not Identity:
            self._is_plain &= geometry.keeps_circles(matrix)
        if subpaths and (stroke or fill):
            ends = style["stroke-linecap"], style["stroke-linejoin"]
            self._shapes.append(Shape(element, subpaths, width, stroke, fill, *ends))

    def _mark_strokes(self, lines: list[np.ndarray]) -> None:
        for element in self._root.iterfind(f".//*[@{artwork.STROKES}]"):
            del element.attrib[artwork.STROKES]
        for shape in self._shapes:
            numbers = shape.numbers if len(set(shape.numbers)) > 1 else shape.numbers[:1]
            if len(numbers) > 1 and shape.element.get("vector-effect") != "non-scaling-stroke":
                shape.element.set("d", self._outlines.spell(shape.subpaths))
            if numbers and not any(
                np.ptp(lines[part.index], axis=0).any() for part in shape.subpaths
            ):
                shape.element.set("stroke-dasharray", "none")  # or resvg would lose a dot
            if numbers:
                shape.element[:] = []
                shape.element.set(artwork.STROKES, " ".join(map(str, numbers)))


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"its elements nest over {MAX_DEPTH} deep, the limit.")


def _is_wanted(element: Any) -> bool:
    """Whether a browser set to English meets an element's conditions."""
    languages = element.attrib.pop("systemLanguage", None)
    if languages is not None and "en" not in {
        n.strip()[:3].rstrip("-") for n in languages.split(",")
    }:
        return False
    return element.get("requiredExtensions") is None


def _set_viewport(element: Any, size: Size) -> None:
    element.attrib.update({"width": f"{size[0]:.9g}", "height": f"{size[1]:.9g}"})
    if box := geometry.parse_view_box(element.attrib.pop("viewBox", "")):
        element.set("viewBox", " ".join(map(str, box)))


def _enter(element: Any, matrix: Transform, size: Size) -> tuple[Transform, Size]:
    """The map and the size that hold inside an element with a viewport of this size."""
    box = geometry.parse_view_box(element.get("viewBox", ""))
    if box is None or box == (0, 0, *size):
        return matrix, size
    inner = geometry.view_transform(box, size, element.get("preserveAspectRatio", ""))
    return matrix.transform(inner), (box[2], box[3])
