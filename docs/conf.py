"""The manual as a site: `make docs`."""

import re

import click

from sketchcomm.cli.main import cli

project = html_title = "sketchcomm"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_click"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
smartquotes = False  # they would turn the -- of a flag into a dash
default_role = "code"  # docstrings and help texts put code in single backticks
autodoc_typehints = "none"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"
# Docstrings are plain text, and need not be valid reStructuredText.
suppress_warnings = ["docutils"]


def _list_arguments(app, what, name, public, options, lines):
    """Turn each `name : meaning` of a docstring into an entry of its list of parameters."""
    text = "\n".join(lines)
    text = re.sub(r"^Parameters\n-+\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^([\w*]+(?:, [\w*]+)*) : ", _as_field, text, flags=re.MULTILINE)
    lines[:] = text.split("\n")


def _as_field(match):
    # With a plain space, Sphinx would take all but the last of several names for a type.
    return ":param {}: ".format(match[1].replace("*", r"\*").replace(", ", ","))


def _show_defaults(command):
    """`--help` takes this from the group's settings, which sphinx-click does not read."""
    for option in command.params:
        if isinstance(option, click.Option) and option.show_default is None:
            option.show_default = type(option.default) in (str, int, float)
    for inner in getattr(command, "commands", {}).values():
        _show_defaults(inner)


def setup(app):
    _show_defaults(cli)
    app.connect("autodoc-process-docstring", _list_arguments)
