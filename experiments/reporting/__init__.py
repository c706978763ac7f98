"""One way to show a result: in the terminal, in a notebook and as an analysis folder."""

from .analysis import Analysis, Provenance
from .blocks import Block, Findings, Gallery, Html, Methods, Note, Plot, Section, Tabulation, Text
from .formats import format_effect, format_interval, format_number, format_p, plural
from .models import describe_features, model_tables
from .page import image_url, picture_urls, render_template, thumbnail_url
from .style import COLOURS, GREY, add_legend, new_figure

__all__ = [
    "COLOURS",
    "GREY",
    "Analysis",
    "Block",
    "Findings",
    "Gallery",
    "Html",
    "Methods",
    "Note",
    "Plot",
    "Provenance",
    "Section",
    "Tabulation",
    "Text",
    "add_legend",
    "describe_features",
    "format_effect",
    "format_interval",
    "format_number",
    "format_p",
    "image_url",
    "model_tables",
    "new_figure",
    "picture_urls",
    "plural",
    "render_template",
    "thumbnail_url",
]
