"""SVG's lengths, transforms, viewports and basic shapes."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import tinycss2
from fontTools.misc.transform import Identity, Transform

from plumbing import InputError

Size = tuple[float, float]

_PIXELS = {"px": 1, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "q": 96 / 101.6, "pt": 96 / 72}
_PIXELS |= {"pc": 16, "em": 16, "rem": 16, "ex": 8}
_DEGREES = {"deg": 1, "rad": 180 / math.pi, "grad": 0.9, "turn": 360}
_ALIGNMENT = {"min": 0.0, "mid": 0.5, "max": 1.0}
_PLACES = {"left": "0%", "top": "0%", "center": "50%", "right": "100%", "bottom": "100%"}

SHAPES = frozenset({"path", "line", "polyline", "polygon", "rect", "circle", "ellipse"})


@lru_cache(maxsize=1024)
def length(text: str, whole: float) -> float:
    """A length in CSS pixels. A percentage is of `whole`."""
    token = tinycss2.parse_one_component_value(text, skip_comments=True)
    value = token.value * whole / 100 if token.type == "percentage" else _value(token, _PIXELS)
    if value is None:
        raise InputError(f"{text[:40]!r} is not a length.")
    return value


def is_relative(text: str) -> bool:
    """Whether a page's side depends on a window, which a file does not have."""
    return text in ("", "auto") or text.endswith(("%", "vw", "vh", "vmin", "vmax"))


def _value(token: tinycss2.ast.Node, units: Mapping[str, float]) -> float | None:
    if token.type == "number":
        return token.value
    if token.type == "dimension" and token.lower_unit in units:
        return token.value * units[token.lower_unit]
    return None


def _numbers(tokens: list[tinycss2.ast.Node], wholes: Sequence[float] = ()) -> list[float | None]:
    """`wholes` are what the first few may be percentages of."""
    kept = (token for token in tokens if token.type != "whitespace" and token != ",")
    return [
        token.value * wholes[at] / 100
        if token.type == "percentage" and at < len(wholes)
        else _value(token, _PIXELS | _DEGREES)
        for at, token in enumerate(kept)
    ]


@lru_cache(maxsize=1024)
def parse_transform(text: str, size: Size) -> Transform:
    """A transform list as one map. The last in the list acts first."""
    result = Identity
    for token in tinycss2.parse_component_value_list(re.sub(r"\s+\(", "(", text), True):
        if token.type == "whitespace" or token == "," or text.strip() == "none":
            continue
        wholes = size[::-1] if getattr(token, "lower_name", "") == "translatey" else size
        values = _numbers(token.arguments, wholes) if token.type == "function" else [None]
        numbers = [value for value in values if value is not None and math.isfinite(value)]
        match (token.lower_name, *numbers) if len(numbers) == len(values) else ():
            case "matrix", a, b, c, d, e, f:
                result = result.transform((a, b, c, d, e, f))
            case ("translate", x, y) | ("translate3d", x, y, _):
                result = result.translate(x, y)
            case ("translate" | "translatex", x):
                result = result.translate(x, 0)
            case "translatey", y:
                result = result.translate(0, y)
            case "scale", x:
                result = result.scale(x)
            case "scalex", x:
                result = result.scale(x, 1)
            case "scaley", y:
                result = result.scale(1, y)
            case "scale", x, y:
                result = result.scale(x, y)
            case "rotate", angle:
                result = result.rotate(math.radians(float(angle)))
            case "rotate", angle, x, y:
                result = result.translate(x, y).rotate(math.radians(float(angle)))
                result = result.translate(-float(x), -float(y))
            case "skewx", angle:
                result = result.skew(math.radians(float(angle)), 0)
            case "skewy", angle:
                result = result.skew(0, math.radians(float(angle)))
            case _:
                raise InputError(f"{text[:60]!r} is not a transform.")
    return result


def own_transform(style: Mapping[str, str], size: Size) -> Transform:
    """An element's transform, about its `transform-origin`."""
    transform = parse_transform(style["transform"], size)
    if "transform-origin" not in style:
        return transform
    words = [*style["transform-origin"].lower().split(), "center"][:2]
    if words[0] in ("top", "bottom") or words[1] in ("left", "right"):
        words.reverse()
    x, y = (length(_PLACES.get(word, word), size[axis]) for axis, word in enumerate(words))
    return Identity.translate(x, y).transform(transform).translate(-x, -y)


@lru_cache(maxsize=64)
def parse_view_box(text: str) -> tuple[float, ...] | None:
    """(x, y, width, height), or None where a browser would ignore it. Brackets are forgiven."""
    values = _numbers(tinycss2.parse_component_value_list(text.strip().strip("[]()")))
    box = tuple(value for value in values if value is not None and math.isfinite(value))
    return box if len(values) == len(box) == 4 and min(box[2:]) > 0 else None


def view_transform(box: tuple[float, ...], size: Size, aspect: str) -> Transform:
    """The map from a viewBox to a viewport of some size, under `preserveAspectRatio`."""
    scales = size[0] / box[2], size[1] / box[3]
    if "none" not in aspect:
        scales = ((max if "slice" in aspect else min)(scales),) * 2
    found = re.search("x(min|mid|max)y(min|mid|max)", aspect.lower())
    x, y = (
        (size[axis] - box[2 + axis] * scales[axis]) * _ALIGNMENT[word] - box[axis] * scales[axis]
        for axis, word in enumerate(found.groups() if found else ("mid", "mid"))
    )
    return Transform(scales[0], 0, 0, scales[1], x, y)


def diagonal(size: Size) -> float:
    """What a percentage refers to when it is neither horizontal nor vertical."""
    return math.hypot(*size) / math.sqrt(2)


def keeps_circles(matrix: Transform) -> bool:
    """Whether a round pen stays round."""
    across, down = complex(matrix.xx, matrix.xy), complex(matrix.yx, matrix.yy)
    return min(abs(across * 1j - down), abs(across * 1j + down)) <= 0.01 * abs(across)


def spelled(matrix: Transform) -> str:
    return "matrix({:.9g} {:.9g} {:.9g} {:.9g} {:.9g} {:.9g})".format(*matrix)


def shape_path(
    tag: str, attributes: Mapping[str, str], size: Size, length: Callable[[str, float], float]
) -> str:
    """Path data for a shape, from the start and in the direction that SVG gives it."""
    if tag == "path":
        data = attributes.get("d", "")
        return "" if data == "none" else data
    if tag in ("polyline", "polygon"):
        points = attributes.get("points", "").strip()
        return points and f"M{points}{'Z' if tag == 'polygon' else ''}"

    def get(name: str, default: float = 0.0) -> float:
        whole = diagonal(size) if name == "r" else size["y" in name or name == "height"]
        text = attributes.get(name, "auto")
        return default if text in ("auto", "") else length(text, whole)

    if tag == "line":
        return f"M{get('x1')} {get('y1')}L{get('x2')} {get('y2')}"
    rx, ry = (get("r"),) * 2 if tag == "circle" else (get("rx", get("ry")), get("ry", get("rx")))
    if tag != "rect":
        x, y, arc = get("cx"), get("cy"), f"A{rx} {ry} 0 0 1"
        around = f"M{x + rx} {y}{arc} {x - rx} {y}{arc} {x + rx} {y}Z"
        return around if min(rx, ry) > 0 else ""
    x, y, width, height = get("x"), get("y"), get("width"), get("height")
    if min(width, height) <= 0:
        return ""
    if min(rx, ry) <= 0:
        return f"M{x} {y}h{width}v{height}H{x}Z"
    rx, ry = min(rx, width / 2), min(ry, height / 2)
    right, bottom, arc = x + width, y + height, f"A{rx} {ry} 0 0 1"
    return (
        f"M{x + rx} {y}H{right - rx}{arc} {right} {y + ry}V{bottom - ry}{arc} {right - rx} {bottom}"
        f"H{x + rx}{arc} {x} {bottom - ry}V{y + ry}{arc} {x + rx} {y}Z"
    )
