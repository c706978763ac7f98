"""The true picture of a drawing that is more than black pen lines, kept as SVG and drawn by resvg.

An element that shows strokes has their numbers in `data-strokes`: one number, or one for each
subpath. The rest, such as paper and erasers, stays whichever strokes are removed.
"""

import re
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import vision
from plumbing import InputError

STROKES = "data-strokes"

_PAINTERS = re.compile(
    "svg|g|a|switch|defs|symbol|use|path|line|polyline|polygon|rect|circle|ellipse|image|text|tspan"
    "|textPath|clipPath|mask|marker|pattern|(linear|radial)Gradient|stop|filter|fe[A-Z][a-zA-Z]+"
)
_HARMLESS_NAME = re.compile(rf"(?![oO][nN]|data-|class$)[a-zA-Z][a-zA-Z0-9-]*|{STROKES}")
_LINK_WITHIN = re.compile(r"#|data:image/")
_FETCHES = re.compile(r"""url\((?!\s*["']?#)|image-set|\\""", re.IGNORECASE)
_NAMESPACES = re.compile(r"\{http://www.w3.org/(2000/svg|1999/xlink)\}")
# resvg takes only four samples down a pixel, so it draws larger and is averaged down.
_MOST_DOUBLED_PIXELS = 1_500_000


def on_page(body: str, canvas: tuple[int, int]) -> str:
    """A whole document around some elements, which are in canvas pixels."""
    size = 'width="{0}" height="{1}" viewBox="0 0 {0} {1}"'.format(*canvas)
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{body}</svg>'


def moved(svg: str, scale: float, shift: np.ndarray, canvas: tuple[int, int]) -> str:
    """The picture scaled, then shifted, on another canvas."""
    matrix = "matrix({0:.9g} 0 0 {0:.9g} {1:.9g} {2:.9g})".format(scale, *shift)
    return on_page(
        f'<g transform="{matrix}">{svg.partition(">")[2].removesuffix("</svg>")}</g>', canvas
    )


def parse(content: bytes, *, is_ours: bool = False) -> Any:
    """The root of an SVG document. Nothing outside it is read."""
    from lxml import etree

    # Illustrator declares its namespaces as entities within the file. Our own attributes may hold
    # pictures too large for libxml2's usual limits, and no entities.
    parser = etree.XMLParser(
        resolve_entities=False if is_ours else "internal",
        huge_tree=is_ours and b"<!" not in content,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(content.lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"not readable as SVG ({error.msg}).") from error
    if bare(root.tag) != "svg":
        raise InputError(f"not SVG: its outermost element is {root.tag}.")
    return root


def bare(name: object) -> str:
    """A tag or an attribute's name without SVG's own namespaces."""
    return _NAMESPACES.sub("", str(name))


def inert(element: Any) -> str:
    """An element as text, with nothing left in it that could run, or read a file or an address."""
    from html import escape

    tag = bare(element.tag)
    if not _PAINTERS.fullmatch(tag):
        return ""
    tag = "g" if tag == "a" else tag
    attributes = {bare(name): value for name, value in element.items()}
    opening = tag + "".join(
        f' {name}="{escape(value.strip())}"'
        for name, value in attributes.items()
        if _HARMLESS_NAME.fullmatch(name)
        and name != "xmlns"
        and (
            _LINK_WITHIN.match(value.strip())
            if name.lower() == "href"
            else not _FETCHES.search(value)
        )
    )
    has_words = tag in ("text", "tspan", "textPath")
    inside = [escape(element.text or "") * has_words]
    for child in element:
        inside += [inert(child), escape(child.tail or "") * has_words]
    return f"<{opening}>{''.join(inside)}</{tag}>" if any(inside) else f"<{opening}/>"


def checked(svg: str, canvas: tuple[int, int]) -> str:
    """A picture that was stored in a file, made safe to draw and to show."""
    root = parse(svg.encode(errors="replace"), is_ours=True)
    for element in root.iterfind(f".//*[@{STROKES}]"):
        if not re.fullmatch(r"[0-9]{1,9}( [0-9]{1,9})*", element.get(STROKES)):
            raise InputError(f"its {STROKES} should be strokes' numbers.")
    try:
        return on_page("".join(map(inert, root)), canvas)
    except RecursionError as error:
        raise InputError("its picture is nested too deeply.") from error


def without(svg: str, strokes: Collection[int]) -> str:
    """The picture without some strokes. The others are numbered afresh."""

    def edit(found: re.Match[str]) -> str:
        before, numbers, after = found[1], [int(n) for n in found[2].split()], found[3]
        kept = [n - sum(gone < n for gone in strokes) for n in numbers if n not in strokes]
        if not kept:  # it stays in place unseen, since a mask's extent may depend on it
            return f'<g opacity="0">{before}{after}</g>'

        def keep_subpaths(data: re.Match[str]) -> str:
            parts = zip(data[1].split("M")[1:], numbers, strict=False)
            return ' d="{}"'.format("".join(f"M{part}" for part, n in parts if n not in strokes))

        tag = f'{before} {STROKES}="{" ".join(map(str, kept))}"{after}'
        return tag if len(kept) == len(numbers) else re.sub(' d="([^"]*)"', keep_subpaths, tag)

    # `inert` escapes every < and " within a value, so the text can be trusted to have this form.
    return re.sub(rf'(<[^<]*) {STROKES}="([^"]*)"([^<]*/>)', edit, svg)


def draw(svg: str, canvas: tuple[int, int]) -> np.ndarray:
    """The picture over white: (height, width) uint8, or (height, width, 3) if it has colour."""
    import cv2
    import resvg_py

    options: dict[str, Any] = {}
    if "<text" in svg and (matplotlib := find_spec("matplotlib")):
        # One font on every machine, so that the same file gives the same features.
        options = dict.fromkeys(("font_family", "serif_family", "sans_serif_family"), "DejaVu Sans")
        options["font_dirs"] = [str(Path(matplotlib.origin or "").parent / "mpl-data/fonts/ttf")]
    zoom = 2 if canvas[0] * canvas[1] <= _MOST_DOUBLED_PIXELS and "<image" not in svg else 1
    try:
        png = resvg_py.svg_to_bytes(
            svg, background="white", skip_system_fonts=True, dpi=96, zoom=zoom, **options
        )
    except BaseException as error:
        if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"its picture cannot be drawn ({error}).") from error
    return cv2.resize(vision.read_image(bytes(png)), canvas, interpolation=cv2.INTER_AREA)
