"""The parts that a report is made of. All text is escaped, except in `Html`."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd
from markupsafe import Markup

from .style import GREY, STYLE

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Text:
    """A paragraph."""

    text: str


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

    def _repr_svg_(self) -> str:
        return self.svg


Block = Text | Note | Methods | Tabulation | Html | Plot


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]
