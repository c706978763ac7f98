"""The parts that a report is made of. All text is escaped, except in `Html`."""

import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd
from markupsafe import Markup

from .page import render_template
from .style import GREY, STYLE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAST_TEXT_PIXELS = 9
# Journals ask for text of at least 5 points, in a column of 85 mm.
_LEAST_TEXT_POINTS = 5
_COLUMN_POINTS = 85 / 25.4 * 72


@dataclass
class Text:
    """A paragraph."""

    text: str


@dataclass
class Findings:
    """What a report opens with: a plain sentence for each finding, with its size and interval."""

    sentences: Sequence[str]


@dataclass
class Note:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass
class Methods:
    """A paragraph for a paper, with a button that copies it."""

    text: str


@dataclass
class Tabulation:
    """A table for reading. Long ones scroll, and very long ones are cut, saying so."""

    frame: pd.DataFrame
    caption: str = ""


@dataclass
class Html:
    """Markup from one of our own templates: see `render_template`."""

    markup: Markup


@dataclass
class Gallery:
    """Messages to look through by game and by object, with mouse, finger or keyboard.

    messages : `id` and `view` and, as known, `pair`, `target`, `repetition`, `sender`, `score` (a
        caption), `series` (the same for messages in one row) and `limit` (of its colour scale)
    pictures : data URLs of the objects, by name
    scale : colours by place, from -1 to 1
    first_menu : whether it opens on one "Game" or on one "Object"
    """

    messages: pd.DataFrame
    pictures: Mapping[str, str] = field(default_factory=dict)
    scale: Mapping[float, str] = field(default_factory=dict)
    first_menu: str = "Game"

    @property
    def markup(self) -> Markup:
        known = ["id", "view", "pair", "target", "repetition", "sender", "score", "series", "limit"]
        table = self.messages.reindex(columns=known).astype(object).fillna("")
        if table["sender"].nunique() == 1:
            table["sender"] = ""
        table["game_number"], games = table["pair"].factorize(sort=True)
        table["object_number"], objects = table["target"].factorize(sort=True)
        menus = {
            name: found for name, found in [("Game", games), ("Object", objects)] if any(found)
        }
        rows: dict[tuple[int, ...], list[object]] = {}
        for one in table.to_dict("records"):
            rows.setdefault((one["game_number"], one["object_number"], one["series"]), []).append(
                one
            )
        return render_template(
            "reporting/templates/gallery.html",
            gallery=self,
            rows=[rows[key] for key in sorted(rows)],
            menus=menus,
            first_menu=self.first_menu if self.first_menu in menus else next(iter(menus), ""),
        )


@dataclass
class Plot:
    """A figure, saved as `<name>.svg`. `draw` is called under the shared style, when needed."""

    name: str
    draw: Callable[[], "Figure"]
    caption: str = ""
    stamp: str = ""

    @cached_property
    def figure(self) -> "Figure":
        from matplotlib import rc_context

        with rc_context(STYLE):
            figure = self.draw()
            if self.stamp:
                # A figure travels without its report, so it carries its own label.
                figure.supxlabel(self.stamp, x=0.995, ha="right", color=GREY, fontsize=8)
        return figure

    @cached_property
    def svg(self) -> str:
        from matplotlib import rc_context

        stream = io.StringIO()
        with rc_context(STYLE):
            self.figure.savefig(stream, format="svg", metadata={"Date": None}, dpi=144)
        return stream.getvalue()

    @cached_property
    def least_width(self) -> int:
        """The width in pixels below which the smallest text could not be read on a screen."""
        sizes = re.findall(r"font(?:-size)?:[^;\"]*?([\d.]+)px", self.svg)
        smallest = min(map(float, sizes), default=math.inf)
        return math.ceil(self.figure.get_figwidth() * 72 * _LEAST_TEXT_PIXELS / smallest)

    @property
    def fits_one_column(self) -> bool:
        return self.least_width / _LEAST_TEXT_PIXELS * _LEAST_TEXT_POINTS <= _COLUMN_POINTS

    def _repr_svg_(self) -> str:
        return self.svg


Block = Text | Findings | Note | Methods | Tabulation | Html | Gallery | Plot


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]
