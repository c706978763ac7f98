"""The cascade: style sheets and `style` attributes, turned into plain attributes."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import tinycss2
import tinycss2.color4

from plumbing import InputError

from .svg_geometry import is_relative, length

Style = dict[str, str]
Note = Callable[[str], None]
# Red, green and blue to 255, and alpha to 1.
Colour = tuple[int, int, int, float]

WHITE: Colour = (255, 255, 255, 1)
BLACK: Colour = (0, 0, 0, 1)
UNSURE = "SVG features that a browser may show otherwise"
MALFORMED = "malformed SVG values and links, drawn as a browser does"

# What a shape takes from its parents, and how it is when nobody says.
INHERITED: Style = {
    "stroke": "none",
    "stroke-width": "1",
    "stroke-opacity": "1",
    "stroke-linecap": "butt",
    "stroke-linejoin": "miter",
    "fill": "black",
    "fill-opacity": "1",
    "color": "black",
    "visibility": "visible",
}
MARKERS = ("marker-start", "marker-mid", "marker-end")
# Any of these, unless it does nothing, takes a drawing beyond plain strokes.
EFFECTS = frozenset(
    {"clip-path", "mask", "filter", "opacity", "stroke-dasharray", "shape-rendering"}
    | {*MARKERS, "background-color", "style"}
)
NO_EFFECT = frozenset({"none", "1", "auto", "", "geometricPrecision"})
_PLACING = ("transform", "transform-origin", "transform-box", "vector-effect", "display")
_USED = frozenset({*INHERITED, *EFFECTS, *_PLACING})
_NUMERIC = frozenset({"stroke-width", "stroke-opacity", "fill-opacity", "opacity"})
_PAINTS = frozenset({"stroke", "fill", "color", "stop-color", "flood-color", "background-color"})
_STYLE_ONLY = frozenset({"mix-blend-mode", "isolation", "font"})  # which resvg reads nowhere else
_PROPERTY = re.compile(
    r"(stroke|fill|marker|stop|flood|font|text|clip|mask|transform|color)(-[a-z-]+)?|[cr]?[xy]|[rd]"
    r"|width|height|filter|opacity|display|visibility|overflow|paint-order|vector-effect"
    r"|background-color|[a-z]+-(rendering|baseline|spacing)"
)
_VARIABLE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,((?:[^()]|\([^()]*\))*))?\)")
_MAX_RULE_CHECKS = 5_000_000
_MAX_VALUE_CHARACTERS = 1_000_000

_Declarations = tuple[tuple[str, str, bool], ...]


class Cascade:
    """The style sheets of one document. Nothing is fetched, so `@import` is ignored."""

    def __init__(self, root: Any, note: Note) -> None:
        self._note = note
        self._variables: dict[Any, Style] = {}
        self._matcher: Any = None
        self._n_general = self._n_checks = 0
        for element in root.iter("{*}style"):
            for rule in tinycss2.parse_stylesheet("".join(element.itertext()), True, True):
                self._add_rule(rule)

    def _add_rule(self, rule: Any) -> None:
        import cssselect2

        if rule.type == "at-rule" and rule.lower_at_keyword not in ("font-face", "charset"):
            if not re.search("dark|print", tinycss2.serialize(rule.prelude)):
                self._note(UNSURE)
        elif rule.type == "qualified-rule":
            try:
                selectors = cssselect2.compile_selector_list(rule.prelude)
            except (cssselect2.SelectorError, SyntaxError):
                return  # as a browser does
            self._matcher = self._matcher or cssselect2.Matcher()
            for selector in selectors:
                self._matcher.add_selector(
                    selector, _declarations(tinycss2.serialize(rule.content))
                )
                self._n_general += selector.id is None and selector.class_name is None

    def inline(self, root: Any, host: Any = None) -> None:
        """Write each element's winning declarations as its attributes.

        `root` is the document or a copy for the `use` that is its `host`. Selectors see no further.
        """
        ruled = self._match(root) if self._matcher else {}
        for element in root.iter():
            blocks = (*ruled.get(element, ()), _declarations(element.attrib.pop("style", "")))
            declared = sorted((d for block in blocks for d in block), key=lambda d: d[2])
            known = self._variables.get(host if element is root else element.getparent(), {})
            for name, value, _ in declared:
                if name.startswith("--"):
                    known = known | {name: _resolved(value, known)}
            if known:
                self._variables[element] = known
            for name, value, _ in declared:
                is_page = element is root and host is None
                _declare(element, name, _resolved(value, known), is_page, self._note)

    def _match(self, root: Any) -> dict[Any, list[_Declarations]]:
        import cssselect2

        self._n_checks += self._n_general * sum(1 for _ in root.iter())
        if self._n_checks > _MAX_RULE_CHECKS:
            raise InputError(f"its style sheet needs over {_MAX_RULE_CHECKS:,} checks, the limit.")
        return {
            one.etree_element: [match[3] for match in self._matcher.match(one) if match[2] is None]
            for one in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree()
        }


def _resolved(value: str, variables: Style) -> str:
    value = _VARIABLE.sub(lambda found: variables.get(found[1], found[2] or "").strip(), value)
    if len(value) > _MAX_VALUE_CHARACTERS:
        raise InputError(f"a style has over {_MAX_VALUE_CHARACTERS:,} characters, the limit.")
    return value


def _declare(element: Any, name: str, value: str, is_root: bool, note: Note) -> None:
    name = "background-color" if name == "background" else name
    if name in _STYLE_ONLY:
        if value not in ("normal", "auto"):
            element.set("style", f"{element.get('style', '')}{name}:{value};")
    elif name in ("animation", "animation-name", "rotate", "scale", "translate") or (
        name in ("clip-path", "mask-image") and not value.startswith(("url", "none"))
    ):
        note(UNSURE)
    elif not _PROPERTY.fullmatch(name) or (name == "background-color" and not is_root):
        pass
    elif name == "marker":
        element.attrib.update(dict.fromkeys(MARKERS, value))
    elif name == "d":
        element.set(name, value.removeprefix("path(").strip("\"')"))
    elif name in ("width", "height") and is_root and is_relative(value):
        pass
    elif _is_valid(name, value):
        element.set(name, value)
    elif value != "none":
        note(UNSURE if "(" in value else MALFORMED)


@lru_cache(maxsize=256)
def _declarations(text: str) -> _Declarations:
    return tuple(
        (
            item.name if item.name.startswith("--") else item.lower_name,
            tinycss2.serialize(item.value).strip(),
            item.important,
        )
        for item in tinycss2.parse_blocks_contents(text, True, True)
        if item.type == "declaration"
    )


def own_style(element: Any, note: Note) -> Style:
    """The properties set on an element itself. Those that a browser would ignore are removed."""
    style = {name: value.strip() for name, value in element.items() if name in _USED}
    for name, value in list(style.items()):
        if value in ("inherit", "unset", "") or not _is_valid(name, value):
            if value not in ("inherit", "unset", "", "none"):  # paper.js writes a width of "none"
                note(UNSURE if "(" in value else MALFORMED)
            del style[name], element.attrib[name]
    return style


@lru_cache(maxsize=1024)
def _is_valid(name: str, value: str) -> bool:
    if value == "inherit":
        return True
    if name in _PAINTS:
        is_word = value.lower() in ("none", "currentcolor") or value.startswith(("url(", "context"))
        return is_word or parse_colour(value) is not None
    try:
        return name not in _NUMERIC or length(value, 1) >= 0 or name != "stroke-width"
    except InputError:
        return False


@lru_cache(maxsize=256)
def parse_colour(text: str) -> Colour | None:
    """A CSS colour, or None if it is none that lies in sRGB."""
    colour = tinycss2.color4.parse_color(text)
    if not isinstance(colour, tinycss2.color4.Color) or colour.space not in ("srgb", "hsl", "hwb"):
        return None
    red, green, blue = (round(255 * min(1, max(0, c or 0))) for c in colour.to("srgb").coordinates)
    return red, green, blue, colour.alpha


def paint(style: Style, part: str) -> Colour | None:
    """The colour of the "stroke" or the "fill", or None if it does not show."""
    text = style[part]
    if text == "none" or text.lower() == "none":
        return None
    # A gradient or a pattern is some colour that is neither ink nor paper.
    *rgb, alpha = parse_colour(style["color"] if text.lower() == "currentcolor" else text) or (
        1,
        2,
        3,
        1,
    )
    alpha *= min(1, length(style[f"{part}-opacity"], 1))
    return (int(rgb[0]), int(rgb[1]), int(rgb[2]), alpha) if alpha > 0 else None


def spell_colours(root: Any) -> None:
    """Rewrite colours in the one form that resvg is sure to know."""
    for element in root.iter():
        for name in _PAINTS.intersection(element.keys()):
            text = element.get(name).strip()
            if colour := parse_colour(text):
                element.set(name, "rgba({},{},{},{:.4f})".format(*colour))
            elif not text.startswith("url"):
                element.set(name, text.lower().replace("currentcolor", "currentColor"))
