"""The cascade: presentation attributes, style sheets and `style` attributes."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

import tinycss2
import tinycss2.color4

from plumbing import InputError

from .svg_geometry import length

Style = dict[str, str]
Paint = Literal["none", "white", "black", "colour"]

INITIAL: Style = {
    "stroke": "none",
    "stroke-width": "1",
    "stroke-opacity": "1",
    "stroke-dasharray": "none",
    "fill": "black",
    "fill-opacity": "1",
    "color": "black",
    "visibility": "visible",
}
EFFECTS = frozenset({"clip-path", "mask", "filter", "marker-start", "marker-mid", "marker-end"})
_PLACING = ("transform", "transform-origin", "transform-box", "vector-effect")
_USED = frozenset({*INITIAL, *EFFECTS, *_PLACING, "display", "opacity"})
_NUMERIC = frozenset({"stroke-width", "stroke-opacity", "fill-opacity", "opacity"})
_MAX_RULE_CHECKS = 5_000_000

_Declarations = tuple[tuple[str, str, bool], ...]


class Cascade:
    """The styles of one document. Nothing is fetched: `@import` and other at-rules are ignored."""

    def __init__(self, root: Any) -> None:
        self._ruled: dict[Any, list[_Declarations]] = {}
        self.n_ignored = 0
        sheets = ["".join(element.itertext()) for element in root.iter("{*}style")]
        if any(sheets):
            self._match(root, sheets)

    def _match(self, root: Any, sheets: list[str]) -> None:
        import cssselect2

        matcher, n_general = cssselect2.Matcher(), 0
        for sheet in sheets:
            for rule in tinycss2.parse_stylesheet(sheet, True, True):
                if rule.type != "qualified-rule":
                    continue
                try:
                    selectors = cssselect2.compile_selector_list(rule.prelude)
                except (cssselect2.SelectorError, SyntaxError):
                    continue  # as a browser does
                declarations = _declarations(tinycss2.serialize(rule.content))
                for selector in selectors if declarations else ():
                    matcher.add_selector(selector, declarations)
                    n_general += selector.id is None and selector.class_name is None
        if n_general * sum(1 for _ in root.iter()) > _MAX_RULE_CHECKS:
            raise InputError(f"its style sheet needs over {_MAX_RULE_CHECKS:,} checks, the limit.")
        for wrapper in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree():
            matches = matcher.match(wrapper)
            self._ruled[wrapper.etree_element] = [m[3] for m in matches if m[2] is None]

    def own_style(self, element: Any) -> Style:
        """The properties set on an element itself."""
        style = {name: value.strip() for name, value in element.items() if name in _USED}
        inline = element.get("style")
        if inline or self._ruled:
            blocks: Iterable[_Declarations] = self._ruled.get(element, ())
            declared = [d for block in (*blocks, _declarations(inline or "")) for d in block]
            style.update((name, value) for name, value, _ in sorted(declared, key=lambda d: d[2]))
        for name, value in list(style.items()):
            if value in ("inherit", "unset", ""):
                del style[name]
            elif name in _NUMERIC and not _is_length(value):  # paper.js writes a width of "none"
                self.n_ignored += value != "none"
                del style[name]
        return style


@lru_cache(maxsize=256)
def _is_length(text: str) -> bool:
    try:
        length(text, 1)
    except InputError:
        return False
    return True


@lru_cache(maxsize=256)
def _declarations(text: str) -> _Declarations:
    return tuple(
        (item.lower_name, tinycss2.serialize(item.value).strip(), item.important)
        for item in tinycss2.parse_blocks_contents(text, True, True)
        if item.type == "declaration" and item.lower_name in _USED
    )


@lru_cache(maxsize=256)
def is_transparent(opacity: str) -> bool:
    return length(opacity, 1) <= 0


def paint(style: Style, part: str) -> Paint:
    """How the "stroke" or the "fill" looks on a white page."""
    colour = style[part].lower()
    if colour == "none" or is_transparent(style[f"{part}-opacity"]):
        return "none"
    return _shade(style["color"] if colour == "currentcolor" else colour)


@lru_cache(maxsize=256)
def _shade(text: str) -> Paint:
    colour = tinycss2.color4.parse_color(text)
    if not isinstance(colour, tinycss2.color4.Color):
        return "colour"  # a gradient or a pattern
    if not colour.alpha:
        return "none"
    if colour.space not in ("srgb", "hsl", "hwb"):
        return "colour"
    channels = [channel or 0 for channel in colour.to("srgb").coordinates]
    return "white" if min(channels) > 0.98 else "black" if max(channels) < 0.02 else "colour"
