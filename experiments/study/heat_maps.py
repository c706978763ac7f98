"""Drawings with each stroke coloured by its importance, as SVG and PNG."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from markupsafe import Markup
from PIL import Image, ImageDraw, ImageFont

from experiments.reporting import render_template
from sketches import Sketch, path_data
from vision import encode_png

# Blue to red holds up under colour blindness. The middle is grey, to stay visible on white.
# Most strokes matter far less than the strongest, so colour comes quickly near the middle.
SCALE = {-1: "#08306b", -0.3: "#3b8bc2", 0: "#bdbdbd", 0.3: "#ee8040", 1: "#8e0b1e"}
# A series in which no stroke matters should look grey, not magnify its rounding errors.
SMALLEST_LIMIT = 0.01

SIDE = 300
_LEGEND_HEIGHT = 44
_BAR = (50, 6, 200, 10)  # left, top, width, height
_FRACTION_BITS = 4
_VIEW = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>')
_PATH = Markup('<path stroke="{}" stroke-width="{:g}" d="{}"><title>{}</title></path>')
_STOPS = np.array([list(bytes.fromhex(colour[1:])) for colour in SCALE.values()])


@dataclass(frozen=True)
class HeatMap:
    """A drawing and its strokes' importances, on a scale from -limit to +limit.

    `importance` is None for a drawing that only served as a reference.
    """

    sketch: Sketch
    importance: np.ndarray | None
    limit: float
    simulated: bool = False

    def view(self) -> Markup:
        side = max(self.sketch.canvas)
        paths = Markup().join(
            _PATH.format(colour, max(pen, side / 60), path, caption)
            for path, colour, pen, caption in self.strokes(0 if side >= 200 else 2)
        )
        return _VIEW.format(*self.sketch.canvas, self.sketch.id, paths)

    def files(self) -> dict[str, bytes]:
        return {".svg": self.svg().encode(), ".png": self.png()}

    def strokes(self, decimals: int = 1) -> list[tuple[str, str, float, str]]:
        """Each stroke's path data, colour, pen width and caption."""
        count = len(self.sketch.strokes)
        values = [""] * count
        if self.importance is not None:
            values = [f": {value + 0.0:+.4f}" for value in self.importance.round(4)]
        colours = [f"#{colour.tobytes().hex()}" for colour in self._colours()]
        return [
            (path_data(stroke, decimals), colours[n], stroke.width, f"stroke {n}{values[n]}")
            for n, stroke in enumerate(self.sketch.strokes)
        ]

    def svg(self) -> str:
        """A whole SVG document, with the legend."""
        sizes = {"side": SIDE, "legend_height": _LEGEND_HEIGHT, "bar": _BAR}
        labels = _legend_labels(self.limit, self.simulated)
        return str(
            render_template("study/heat_map.svg", map=self, scale=SCALE, labels=labels, **sizes)
        )

    _repr_svg_ = _repr_html_ = svg

    def png(self) -> bytes:
        """The same picture as `svg`."""
        canvas = np.array(self.sketch.canvas)
        # At twice the size and then halved, since OpenCV's antialiasing thickens a line.
        zoom = 2 * SIDE / canvas.max()
        width, height = np.maximum(1, canvas * zoom / 2).round().astype(int)
        fine = np.full((2 * height, 2 * width, 3), 255, np.uint8)
        for stroke, colour in zip(self.sketch.strokes, self._colours().tolist(), strict=True):
            points = ((stroke.points * zoom - 0.5) * 2**_FRACTION_BITS).clip(-1e9, 1e9)
            # A lone point draws nothing, so the last is repeated.
            line = np.vstack([points, points[-1:]]).round().astype(np.int32)
            pen = int(np.clip(round(stroke.width * zoom) - 1, 2, 4 * SIDE))
            cv2.polylines(fine, [line], False, colour, pen, cv2.LINE_8, _FRACTION_BITS)
        picture = np.full((SIDE + _LEGEND_HEIGHT, SIDE, 3), 255, np.uint8)
        top, left = (SIDE - height) // 2, (SIDE - width) // 2
        picture[top : top + height, left : left + width] = cv2.resize(
            fine, (width, height), interpolation=cv2.INTER_AREA
        )
        picture[SIDE:] = _draw_legend(self.limit, self.simulated)
        return encode_png(picture)

    def _colours(self) -> np.ndarray:
        if self.importance is None:
            return np.zeros((len(self.sketch.strokes), 3), np.uint8)
        return colour_of(self.importance / self.limit)


def colour_of(shares: np.ndarray) -> np.ndarray:
    """RGB (n, 3) uint8 for values from -1 to 1."""
    channels = [np.interp(shares, list(SCALE), channel) for channel in _STOPS.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def _legend_labels(limit: float, simulated: bool) -> list[tuple[int, str]]:
    """The centre and the text of each label under the bar."""
    left, _, width, _ = _BAR
    middle = "importance (simulated)" if simulated else "importance"
    return [(left, f"{-limit:.3f}"), (left + width // 2, middle), (left + width, f"{limit:+.3f}")]


@lru_cache(maxsize=16)
def _draw_legend(limit: float, simulated: bool) -> np.ndarray:
    left, top, width, height = _BAR
    pixels = np.full((_LEGEND_HEIGHT, SIDE, 3), 255, np.uint8)
    pixels[top : top + height, left : left + width] = colour_of(np.linspace(-1, 1, width))
    legend = Image.fromarray(pixels)
    pen, font = ImageDraw.Draw(legend), ImageFont.load_default(12)
    for centre, text in _legend_labels(limit, simulated):
        pen.text((centre, top + height + 16), text, "#333333", font, anchor="ms")
    return np.asarray(legend)
