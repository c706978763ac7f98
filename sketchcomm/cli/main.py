"""The entry point: gathers the commands, and turns failures into one message."""

import atexit
import gc
import importlib
import os
import pkgutil
import signal
import sys
from pathlib import Path

import click

from plumbing import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="sketchcomm")
def cli() -> None:
    """Design, run and analyse studies of how drawings become conventions."""


for _file in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if _file.name not in ("main", "options"):
        for _command in importlib.import_module(f".{_file.name}", __package__).COMMANDS:
            cli.add_command(_command)


def main() -> None:
    # By default the collector walks the libraries' many objects again and again as they
    # load, and once more at exit, which is a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A scheduler's SIGTERM unwinds like Ctrl-C, so that no scratch folder is left.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        cli(prog_name="sketchcomm")
    except Exception as error:
        if os.environ.get("SKETCHCOMM_TRACEBACK"):
            raise
        from plumbing import say

        say(f"Error: {_describe(error)}")
        sys.exit(1)


def _describe(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "out of memory."
    return (
        f"unexpected {type(error).__name__}: {error}. This is a fault in sketchcomm;"
        " set SKETCHCOMM_TRACEBACK=1 to see where."
    )
