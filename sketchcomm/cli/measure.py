"""`measure`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@options.out_file
@options.labelling
@options.exclude
@click.option("--spelling", type=options.EXISTING_FILE, help=options.SPELLING_HELP)
def measure(source: Path, out: Path, **settings: Any) -> None:
    """Write a table of every message's labels, size and time.

    INPUT is sketches in any format, a table with a column of text, or an export's or RefBank's
    folder. Drawings get strokes, length and ink, and text gets words.
    """
    import experiments
    from plumbing import write_table

    table = experiments.measure(source, **settings)
    write_table(table, out, "measure", overwrite=options.overwriting())
    click.echo(f"Wrote the measures of {len(table):,} message{'s' * (len(table) != 1)} to {out}")


COMMANDS = [measure]
