"""The look that all figures share."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8C8C8C"
_UNLABELLED = re.compile(r"|_nolegend_|_(child|container)\d+")

STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "sketchcomm",
    # A dollar sign in a user's label is a dollar sign.
    "text.parse_math": False,
}


def add_legend(axes: Any, on: Any = None, **options: Any) -> None:
    """A legend of all that is labelled in `axes`, placed on them or `on` another, or a figure.

    matplotlib's own leaves out a label that starts with an underscore, as a user's may.
    """
    drawn = [*axes.lines, *axes.patches, *axes.collections, *axes.containers]
    handles = [one for one in drawn if not _UNLABELLED.fullmatch(one.get_label() or "")]
    (on or axes).legend(handles, [one.get_label() for one in handles], **options)


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (5.0, 3.4), **options: Any
) -> tuple["Figure", Any]:
    """A figure of `size` inches and its axes, as `pyplot.subplots` gives, without global state."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)
